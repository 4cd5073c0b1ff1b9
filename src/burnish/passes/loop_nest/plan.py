"""Decides how the iterations of one loop would run in lock step: what they share, and where they must part."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from burnish.analysis.polyhedral.body import Body
from burnish.analysis.polyhedral.extremum import Extremum
from burnish.analysis.polyhedral.nest import DIVISIONS, ELEMENTWISE, LANE, Nest
from burnish.analysis.polyhedral.schedule import Schedule
from burnish.errors import Unsupported
from burnish.ir.cfg import CFG, Edge, Loop
from burnish.ir.graph import reachable
from burnish.ir.model import BINARY, Block, Instruction
from burnish.ir.types import PTR, FloatType
from burnish.ir.values import CASTS, Value
from burnish.passes.loop_nest.innermost import delayed_phis, forwarded_loads, in_dependence_order, unit_strides
from burnish.semantics.operations import intrinsic_name

_VECTORISABLE = (BINARY | CASTS | {"icmp", "fcmp", "fneg", "select", "freeze", "phi"}) - {"frem", *DIVISIONS}


class LaneAccess(NamedTuple):
    """One instruction of the target: an access, for these lanes."""

    access: Instruction
    lanes: range


@dataclass(frozen=True)
class NestPlan:
    schedule: Schedule
    #: Whether data is held in vectors. Otherwise each lane has its own instructions, which is unroll-and-jam.
    vectorised: bool
    #: The values that differ between the lanes, and of those the ones that are more than index arithmetic.
    varying: Collection[Value]
    data: Collection[Value]
    #: How many of the loop's inner loops, at most, run in lock step. To leave the others to the tail distributes it.
    together: int | None = None
    #: Whether the innermost loops fetch ahead what they will need.
    prefetches: bool = False

    @property
    def nest(self) -> Nest:
        return self.schedule.nest

    @property
    def lanes(self) -> int:
        return self.schedule.lanes

    def with_lanes(self, lanes: int) -> "NestPlan":
        return replace(self, schedule=replace(self.schedule, lanes=lanes))

    @cached_property
    def forwarded(self) -> Collection[Instruction]:
        """Loads that are made lane by lane, so that LLVM takes their elements from the vector that was stored."""
        return forwarded_loads(self.nest) if self.nest.body.is_prefix else ()

    def has_vector_form(self, item: Instruction) -> bool:
        if not self.vectorised:
            return False
        if item.site and item in self.nest.accesses:
            return True
        if item in self.forwarded:
            return False
        if item in self.nest.accesses:
            direction = self.nest.direction(self.nest.accesses[item])
            return direction == 1 or (direction == -1 and not self.schedule.mask_of(item.block))
        has_pointer = any(each.type is PTR for each in (item, *(item.arguments if item.site else item.operands)))
        return not has_pointer and (item.opcode in _VECTORISABLE or intrinsic_name(item) in ELEMENTWISE)

    def slots_of(self, access: Instruction) -> list[LaneAccess]:
        is_one = self.has_vector_form(access) or (access.opcode == "load" and access not in self.varying)
        parts = [range(self.lanes)] if is_one else [range(lane, lane + 1) for lane in range(self.lanes)]
        return [LaneAccess(access, part) for part in parts]

    def slots(self, block: Block) -> list[LaneAccess]:
        """The block's accesses in their new order. Jammed lanes take turns only where one may feed the next."""
        accesses = [
            item for item in block.instructions if item in self.nest.accesses and item not in self.schedule.sunk
        ]
        if self.nest.body.is_prefix:
            accesses = in_dependence_order(self.nest, block)
        in_turn = set() if self.vectorised else _entangled(self.nest, block, self.schedule.sunk)
        together = [slot for item in accesses if item not in in_turn for slot in self.slots_of(item)]
        apart = [
            LaneAccess(item, range(lane, lane + 1))
            for lane in range(self.lanes)
            for item in accesses
            if item in in_turn
        ]
        return together + apart

    @cached_property
    def times(self) -> dict[Instruction, list[int]]:
        times: dict[Instruction, list[int]] = {}
        for block in self.schedule.lockstep:
            for time, slot in enumerate(self.slots(block)):
                times.setdefault(slot.access, []).extend(time for _ in slot.lanes)
        return times


def model(cfg: CFG, loop: Loop, is_prefix: bool = False) -> Nest:
    """Where a test only skips an inner loop that would be empty, the guard sees to it that the loop runs.

    It also sees to it that no assertion fails.
    """
    untaken = [] if is_prefix else [*_bypasses(cfg, loop), *_failing_edges(cfg, loop)]
    nest = Nest(Body(cfg, loop, untaken, is_prefix))
    units = unit_strides(nest) if is_prefix else ()
    return Nest(nest.body, units) if units else nest


def _failing_edges(cfg: CFG, loop: Loop) -> Iterator[Edge]:
    """A failure that other code shares may not see the loop's values."""
    edges = [(a, b) for a, b in loop.exits if b.terminator.opcode == "unreachable" and a not in loop.latches]
    for source, target in edges:
        is_own = all((each, target) in edges for each in cfg.predecessors[target])
        if is_own or not any(loop.defines(each) for item in target.instructions for each in item.operands):
            yield source, target


def _bypasses(cfg: CFG, loop: Loop) -> Iterator[Edge]:
    headers = [each.header for each in cfg.loops if each.header in loop and each is not loop]
    for block in loop.blocks:
        branch, around = block.terminator, cfg.loop_of[block]
        if len(branch.targets) != 2 or not all(each in around and each is not around.header for each in branch.targets):
            continue
        guarding = [_leads_to_loop(cfg, block, each, headers) for each in branch.targets]
        test = branch.operands[0]
        if guarding.count(True) == 1 and isinstance(test, Instruction) and test.opcode == "icmp":
            # In a triangular nest, some run of the inner loop is empty.
            if around is not loop and any(each in around.header.phis for each in test.operands):
                continue
            yield block, branch.targets[guarding.index(False)]


def _leads_to_loop(cfg: CFG, source: Block, target: Block, headers: Iterable[Block]) -> bool:
    """Whether the edge is the only way to one of the headers."""
    dominates = cfg.dominators.dominates
    is_only_way = all(each is source or dominates(target, each) for each in cfg.predecessors[target])
    return is_only_way and any(dominates(target, header) for header in headers)


def plan(nest: Nest, vectorised: bool, together: int | None = None, skew: int = 0) -> NestPlan:
    """For two lanes. As much of the body as can runs in lock step, up to `together` inner loops."""
    if nest.body.is_prefix:
        return _prefix_plan(nest)
    if skew:
        return _skewed_plan(nest, skew)
    sunk = list(_overwritten_stores(nest))
    apart = [] if together is None else [inner.header for inner in nest.loop.children[together:]]
    while True:
        own = [] if vectorised else [item for block in nest.body.blocks for item in _entangled(nest, block, sunk)]
        calls = [item for item in nest.accesses if item.site]
        varying = _dependents(nest, [*nest.loop.header.phis, *own, *calls])
        schedule = _schedule(nest, varying, vectorised, apart)
        possible = [store for store in sunk if schedule.can_sink(store)]
        if possible == sunk:
            break
        sunk = possible
    return NestPlan(replace(schedule, sunk=sunk), vectorised, varying, _data(nest, varying), together)


def _data(nest: Nest, varying: Iterable[Instruction]) -> set[Instruction]:
    sources = (item for item in varying if item.opcode in ("load", "freeze") or isinstance(item.type, FloatType))
    return _dependents(nest, sources)


def _prefix_plan(nest: Nest) -> NestPlan:
    """All of the body runs in vectors."""
    body, extremum = nest.body, Extremum.of(nest)
    if any(len(body.successors(block)) > 1 or (block.phis and block is not nest.loop.header) for block in body.blocks):
        raise Unsupported("a condition in an innermost loop")
    if (nest.carried and not extremum and not delayed_phis(nest)) or any(item.site for item in nest.accesses):
        raise Unsupported("a value or a call that each iteration must wait for")
    for load in nest.loads_feeding([extremum.key] if extremum else nest.votes):
        access = nest.accesses[load]
        if access.address is None or (access.address.coefficient(LANE) and not nest.direction(access)):
            raise Unsupported("a condition on elements that are not contiguous")
    varying = _dependents(nest, nest.loop.header.phis)
    return NestPlan(Schedule(nest, 2), True, varying, _data(nest, varying))


def _skewed_plan(nest: Nest, skew: int) -> NestPlan:
    """No two lanes are at the same place in the inner loop, so they share no value."""
    body = nest.body
    if len(body.inner_loops) != 1:
        raise Unsupported("a loop that cannot be skewed")
    (inner,) = body.inner_loops
    schedule = Schedule(nest, 2, inner.header, inner, skew=skew)
    waits = any(item.block in schedule.lead_in for item in _dependents(nest, nest.carried).difference(nest.carried))
    has_call = any(item.site and item.block in inner for item in nest.accesses)
    branches = any(len(body.successors(block)) > 1 for block in schedule.lockstep if block not in inner.latches)
    if waits or has_call or branches:
        raise Unsupported("a value or a branch that each iteration must wait for")
    varying = dict.fromkeys(body.instructions())
    return NestPlan(schedule, False, varying, _data(nest, varying))


def _overwritten_stores(nest: Nest) -> Iterator[Instruction]:
    """A total that the source keeps in memory, and that LLVM must store on every iteration for fear of overlap."""
    for store in nest.accesses.values():
        inner = nest.body.cfg.loop_of[store.block]
        if store.writes and store.address and inner is not nest.loop:
            namesakes = [
                each for each in nest.accesses.values() if each.block in inner and each.address == store.address
            ]
            if nest.counters[inner] not in store.address.counters and len(namesakes) == 1:
                yield store.instruction


def _entangled(nest: Nest, block: Block, sunk: Collection[Instruction]) -> set[Instruction]:
    """The block's stores, the loads after one, and the loads of an array that it stores to."""
    accesses = [nest.accesses[item] for item in block.instructions if item in nest.accesses and item not in sunk]
    written = {each.address.pointers for each in accesses if each.writes and each.address}
    first_store = next((index for index, each in enumerate(accesses) if each.writes), len(accesses))
    related = (each for each in accesses[:first_store] if each.address and each.address.pointers in written)
    return {each.instruction for each in (*related, *accesses[first_store:])}


def _dependents(nest: Nest, sources: Iterable[Instruction]) -> set[Instruction]:
    users: dict[Value, list[Instruction]] = {}
    for item in nest.body.instructions():
        if item.opcode != "phi" or item.block is not nest.loop.header:
            for operand in item.operands:
                users.setdefault(operand, []).append(item)
    for block in nest.body.blocks:
        if conditional := nest.body.conditional(block):
            users[block.terminator] = conditional.join.phis
    return reachable(sources, lambda item: users.get(item, ()))


def _schedule(nest: Nest, varying: Collection[Value], vectorised: bool, apart: Collection[Block]) -> Schedule:
    """The tail starts as late as it can, and no later than the first block that the lanes cannot run together."""
    body = nest.body
    carried = _dependents(nest, nest.carried)

    calls = [each for each in nest.accesses.values() if each.instruction.site]
    ordered = () if vectorised and all(each.is_square_root for each in calls) else [each.instruction for each in calls]

    def is_serial(block: Block) -> bool:
        code = block.instructions[len(block.phis) :] if block is nest.loop.header else block.instructions
        return block in apart or any(item in carried or item in ordered for item in code)

    def diverges(block: Block) -> bool:
        return len(body.successors(block)) == 2 and block.terminator in varying

    # Outside inner loops, the tail is as cheap as a mask.
    branches = (block for block in body.blocks if vectorised and diverges(block) and body.loops_around(block))
    maskable = [each for each in map(body.conditional, branches) if each and Schedule.can_predicate(nest, each)]
    masked = {each.branch.block for each in maskable}
    obstacles = [block for block in body.blocks if is_serial(block) or (diverges(block) and block not in masked)]
    schedule = _parted(nest, obstacles, carried, is_serial) if obstacles else Schedule(nest, 2)
    return replace(schedule, predicated=[each for each in maskable if each.join in schedule.lockstep])


def _parted(
    nest: Nest, obstacles: list[Block], carried: set[Instruction], is_serial: Callable[[Block], bool]
) -> Schedule:
    body = nest.body
    for start in body.dominators.ancestors(body.latch):
        tail = body.reached_from(start)
        entering = (value for phi in start.phis for value, source in body.arrivals(phi) if source not in tail)
        if Schedule.can_start_tail(nest, start) and tail.issuperset(obstacles) and carried.isdisjoint(entering):
            inner = body.cfg.loop_of[start]
            within = [each for each in obstacles if each in inner]
            can_split = inner is not nest.loop and all(_may_part(nest, inner, b) and not is_serial(b) for b in within)
            return Schedule(nest, 2, start, inner if can_split and _exits_are_repeatable(nest, inner) else None)
    raise Unsupported("a value or a branch that each iteration must wait for")


def _may_part(nest: Nest, inner: Loop, block: Block) -> bool:
    return nest.body.cfg.loop_of[block] is inner and any(each not in inner for each in block.successors)


def _exits_are_repeatable(nest: Nest, inner: Loop) -> bool:
    """No iteration writes memory before an early exit."""
    body = nest.body
    exiting = nest.early_exits(inner)
    writing = [each.block for each in nest.accesses.values() if each.writes and each.block in inner]
    is_direct = all(body.cfg.loop_of[block] is inner for block in exiting)
    return is_direct and all(a is not b and body.dominators.dominates(a, b) for a in exiting for b in writing)
