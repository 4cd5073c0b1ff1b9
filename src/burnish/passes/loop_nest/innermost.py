"""Statement reordering and node splitting (Allen and Kennedy), for the innermost loops that LLVM leaves scalar.

    for (i...) { a[i] = b[i] * c[i];  b[i] = a[i] * a[i + 1]; }

has no recurrence, yet in the source's order a vector of `a` would be stored before its old elements are read. Each load
and store is a node of its own here, so any dependence graph without a cycle gives an order in which vectors are right.
"""

from collections.abc import Iterator
from itertools import combinations

from burnish.analysis.polyhedral.nest import LANE, Access, Nest
from burnish.analysis.polyhedral.polynomial import Polynomial
from burnish.errors import Unsupported
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Instruction
from burnish.ir.values import Value

#: Iterations that lie further apart are never in one group.
_FURTHEST = 64


def delayed_phis(nest: Nest) -> list[Instruction]:
    """First-order recurrences: they hand a value to the next iteration, whose own does not depend on it."""
    if len(nest.body.blocks) > 1 or any(phi in _sources(nest, phi, through_loads=True) for phi in nest.carried):
        return []
    return nest.carried


def in_dependence_order(nest: Nest, block: Block) -> list[Instruction]:
    accesses = [nest.accesses[item] for item in block.instructions if item in nest.accesses]
    sources = {each.instruction: _sources(nest, each.instruction) for each in accesses}
    earlier = {item: [other for other in sources if other in sources[item]] for item in sources}
    for first, second in _dependences(accesses):
        earlier[second].append(first)
    order: list[Instruction] = []
    while earlier:
        ready = [item for item, needs in earlier.items() if earlier.keys().isdisjoint(needs)]
        if not ready:
            raise Unsupported("a dependence between its iterations")
        # Loads go first, so that no other store comes between one and the store whose elements it reads.
        order.append(min(ready, key=lambda item: item.opcode != "load"))
        del earlier[order[-1]]
    return order


def forwarded_loads(nest: Nest) -> set[Instruction]:
    """Those that read what an earlier lane has stored. The processor cannot take a vector from two stores at once."""
    loads, stores = ([each for each in nest.accesses.values() if each.writes == writes] for writes in (False, True))
    return {load.instruction for load in loads for store in stores if 0 < (_lag(store, load) or 0) < _FURTHEST}


def needs_reordering(nest: Nest) -> bool:
    """Whether some access must come before one that precedes it in the source, which LLVM's vectoriser never does."""
    place: dict[Value, int] = {item: index for index, item in enumerate(nest.body.instructions())}
    accesses = list(nest.accesses.values())
    stores = [each.instruction for each in accesses if each.writes]
    feeding = ((load, store) for store in stores for load in _sources(nest, store) if load in nest.accesses)
    pairs = (*_dependences(accesses), *feeding)
    return any(place[first] > place[second] for first, second in pairs)


def meets_in_passing(nest: Nest) -> bool:
    """Whether two accesses move through one array at different speeds, so that only the groups near one place fail."""
    pairs = combinations(nest.accesses.values(), 2)
    related = ((a.address, b.address) for a, b in pairs if (a.writes or b.writes) and a.address and b.address)
    return any(a.pointers == b.pointers and a.coefficient(LANE) != b.coefficient(LANE) for a, b in related)


def unit_strides(nest: Nest) -> set[str]:
    """The parameters that would make accesses contiguous if they were 1, as `incx` of the BLAS nearly always is."""
    strides = ((each.address.coefficient(LANE), each.size) for each in nest.accesses.values() if each.address)
    return {name for stride, size in strides for name in stride.symbols if stride == Polynomial.of(name) * size}


def _dependences(accesses: list[Access]) -> Iterator[tuple[Instruction, Instruction]]:
    """Pairs in the order that they need. The guard keeps different arrays apart, so those need none."""
    for a, b in combinations(accesses, 2):
        if not (a.writes or b.writes) or (a.address and b.address and a.address.pointers != b.address.pointers):
            continue
        lag = _lag(a, b)
        if lag is None or lag >= 0:
            yield a.instruction, b.instruction
        elif lag > -_FURTHEST:
            yield b.instruction, a.instruction


def _lag(a: Access, b: Access) -> float | None:
    """How many iterations later `b` gets to where `a` is, if that is a constant."""
    if a.address is None or b.address is None:
        return None
    distance, stride = (a.address - b.address).constant, a.address.coefficient(LANE).constant
    return distance / stride if distance is not None and stride and distance % stride == 0 else None


def _sources(nest: Nest, item: Instruction, through_loads: bool = False) -> set[Value]:
    """What its operands are computed from, in this iteration or an earlier one."""

    def inputs(value: Value) -> list[Value]:
        if not isinstance(value, Instruction) or not nest.loop.defines(value) or value in nest.inductions:
            return []
        return value.operands if through_loads or value not in nest.accesses else []

    return reachable(item.operands, inputs)
