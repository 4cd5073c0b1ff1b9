"""The probability that two accesses from one base address meet in different iterations of a loop.

It reads the source as written, and takes arithmetic not to wrap and sizes not to be negative. The dependence test is
that of the loop-nest optimiser, `polyhedral.overlap`. The conditions that would be a guard there are weighed here.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from burnish.analysis.affine import affine_form
from burnish.analysis.induction import Induction, exit_tests, inductions, trip_bound
from burnish.analysis.pointers.strided_intervals import UNBOUNDED
from burnish.analysis.polyhedral.conditions import Clause, Conditions
from burnish.analysis.polyhedral.overlap import Pairs, require_apart
from burnish.analysis.polyhedral.polynomial import ZERO, Polynomial, is_counter
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import BINARY, Block, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import CASTS, ConstExpr, ConstInt, Value

#: The probability that subscripts meet when they are not understood, and when only a very small size would make them.
UNDECIDED = 0.5
_TINY_SIZE = 0.001
_DEEPEST = 12
#: Narrower counters are often meant to wrap.
_INT_BITS = 32
_REPEATABLE = BINARY | CASTS | {"getelementptr", "load"}
#: The counter of the loop's own iterations.
_ITERATION = "k"


@dataclass(frozen=True)
class Subscript:
    address: Polynomial
    size: int
    #: The pointer that it starts from, if that is the same throughout the loop.
    base: Value | None = field(compare=False)


class Subscripts:
    def __init__(self, cfg: CFG, loop: Loop, is_private: Callable[[Instruction], bool]) -> None:
        """`is_private` tells whether a load may read a variable that each iteration has for itself."""
        self._cfg, self._loop = cfg, loop
        self._layout = cfg.function.module.layout
        self._counters = {
            phi: each for phi, each in inductions(loop).items() if self._layout.bits(phi.type) >= _INT_BITS
        }
        self._symbols: dict[Value, str] = {}
        self._values: dict[str, Value] = {}
        #: The greatest value of each counter that has a known one.
        self._last: dict[str, Polynomial] = {}
        self._probabilities: dict[tuple[Polynomial, int, int], float] = {}
        #: For each instruction that gives one value throughout the loop, the first that gives that value. A load from
        #: a fixed address counts: if the loop changes what it reads, that is a dependence of its own.
        self._same_value: dict[Value, Value] = {}
        firsts: dict[object, Value] = {}
        for item in loop.instructions():
            if item.opcode in _REPEATABLE and not any(map(self._varies, item.operands)):
                if item.opcode == "load" and (item.flags or is_private(item)):
                    continue
                operands = (self._same_value.get(each, each) for each in item.operands)
                self._same_value[item] = firsts.setdefault((item.opcode, item.type, item.element_type, *operands), item)
        trips, count = trip_bound(cfg, loop), self._count(loop)
        # The header runs once more than the body, so the count bounds the accesses only if it has none that moves.
        is_moving = (
            each.opcode in ("load", "store") and each not in self._same_value for each in loop.header.instructions
        )
        if count is None or count.counters or any(is_moving) or loop.header in loop.latches:
            count = Polynomial.of(trips or "ntrips")
        self._last[_ITERATION] = count - 1

    def subscript(self, access: Instruction, operand: int, size: int) -> Subscript:
        address = self._polynomial(access.operands[operand], access.block)
        bases = (self._values[term[0]] for term in address.pointers.terms if len(term) == 1)
        return Subscript(address, size, next(bases, None))

    def rebased(self, subscript: Subscript, base: Value, offset: int) -> Subscript | None:
        """With this number in the place of the pointer `base`. None if that pointer varies."""
        if self._varies(base):
            return None
        return replace(subscript, address=subscript.address - self._polynomial(base, self._loop.header) + offset)

    def meet(self, first: Subscript, second: Subscript) -> float:
        """The probability that they touch the same byte in two different iterations."""
        distance = first.address - second.address.renamed({each: _second(each) for each in second.address.counters})
        key = (distance, first.size, second.size)
        if key not in self._probabilities:
            self._probabilities[key] = self._meet(first, second, distance)
        return self._probabilities[key]

    def _meet(self, first: Subscript, second: Subscript, distance: Polynomial) -> float:
        counters = {*first.address.counters, *second.address.counters}
        stride = first.address.coefficient(_ITERATION)
        has_fixed_start = all(not term or any(map(is_counter, term)) for term in distance.terms)
        is_understood = has_fixed_start and distance.is_affine and counters <= self._last.keys()
        if not is_understood or stride != second.address.coefficient(_ITERATION):
            return UNDECIDED
        if UNBOUNDED in (first.size, second.size):
            return UNDECIDED if stride else 1.0
        names = {each: _second(each) for each in self._last}
        domain = {each: (ZERO, last) for each, last in self._last.items() if each in (_ITERATION, *counters)}
        domain |= {names[each]: (ZERO, last.renamed(names)) for each, (_, last) in domain.items()}
        gap, conditions = Polynomial.of(_ITERATION) - Polynomial.of(names[_ITERATION]), Conditions()
        for order in (gap - 1, -gap - 1):
            require_apart(Pairs(distance, (first.size, second.size), domain, [order]), conditions)
        probability = max(map(_probability_of_failing, conditions.clauses), default=0.0)
        # Delinearisation may ask for more than is needed, so where it takes part no dependence is certain.
        is_exact = not stride or (counters == {_ITERATION} and stride.constant is not None)
        return probability if is_exact else min(probability, UNDECIDED)

    def _varies(self, value: Value) -> bool:
        return self._loop.defines(value) and value not in self._same_value

    def _polynomial(self, value: Value, block: Block, depth: int = 0) -> Polynomial:
        """As `block` sees it. Whatever varies in a way that is not understood becomes a counter without bounds."""
        if isinstance(value, ConstInt):
            return Polynomial.of(value.signed)
        if counter := self._counters.get(value):
            amount = self._polynomial(counter.amount, block) if counter.amount else Polynomial.of(1)
            return self._polynomial(counter.start, block) + amount * counter.scale * Polynomial.of(_ITERATION)
        if isinstance(value, Instruction | ConstExpr) and depth < _DEEPEST:
            found = self._operation(value, lambda operand: self._polynomial(operand, block, depth + 1))
            if found is not None:
                return found
        return Polynomial.of(self._inner_counter(value, block) or self._symbol(self._same_value.get(value, value)))

    def _operation(self, value: Instruction | ConstExpr, read: Callable[[Value], Polynomial]) -> Polynomial | None:
        if value.opcode in ("sext", "zext"):
            return read(value.operands[0])
        if value.opcode == "mul":
            return read(value.operands[0]) * read(value.operands[1])
        if isinstance(value, ConstExpr):
            stepped = value.element_type
            offset = self._layout.constant_offset(stepped, value.operands[1:]) if stepped else None
            return None if offset is None else read(value.operands[0]) + offset
        if (form := affine_form(value)) is None:
            return None
        return sum((read(atom) * factor for atom, factor in form.terms.items()), ZERO + form.constant)

    def _symbol(self, value: Value) -> str:
        if value not in self._symbols:
            kind = "k" if self._varies(value) else "p" if value.type is PTR else "n"
            self._symbols[value] = f"{kind}{len(self._symbols)}"
            self._values[self._symbols[value]] = value
        return self._symbols[value]

    def _inner_counter(self, value: Value, block: Block) -> str | None:
        """Before the test of its loop, and after that loop, a counter may have reached its bound."""
        loop = self._cfg.loop_of[value.block] if isinstance(value, Instruction) and self._varies(value) else None
        if loop is None or loop is self._loop or block not in loop or block is loop.header:
            return None
        count = self._count(loop, value)
        if count is None or not set(count.counters) <= {_ITERATION} or count.coefficient(_ITERATION).constant is None:
            return None
        name = f"{self._symbol(value)}_within"
        self._last[name] = count - 1
        return name

    def _count(self, loop: Loop, phi: Value | None = None) -> Polynomial | None:
        """The `n` of a loop whose counter stays in [0, n)."""
        for test in exit_tests(self._cfg, loop):
            is_tested_first = test.branch.block is loop.header and test.predicate in ("slt", "ult")
            if (
                _counts_upward(test.counter)
                and test.offset >= 0
                and is_tested_first
                and phi in (None, test.counter.phi)
            ):
                count = self._polynomial(test.bound, loop.header)
                return count if phi else count - self._polynomial(test.counter.start, loop.header)
        return None


def _counts_upward(counter: Induction) -> bool:
    return counter.stride == 1 and isinstance(counter.start, ConstInt) and counter.start.signed >= 0


def _second(counter: str) -> str:
    return f"{counter}_second"


def _probability_of_failing(clause: Clause) -> float:
    """Sizes are taken to be large, and to be in no known order."""
    signs = [{factor > 0 for term, factor in each.terms.items() if term} for each in clause]
    if {True} in signs:
        return _TINY_SIZE
    return 1.0 if all(each == {False} for each in signs) else UNDECIDED
