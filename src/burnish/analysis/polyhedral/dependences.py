"""Dependence analysis: the guard under which a schedule reverses no two accesses to one byte, one of them a write."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, product

from burnish.analysis.alias import Aliasing
from burnish.analysis.polyhedral.conditions import FALSE, Conditions, Domain, RuntimeGuard, is_at_most
from burnish.analysis.polyhedral.nest import ERRNO, LANE, LARGEST, Access, Assumption, Nest
from burnish.analysis.polyhedral.overlap import Pairs, require_apart
from burnish.analysis.polyhedral.polynomial import ZERO, Polynomial, is_counter
from burnish.analysis.polyhedral.schedule import Schedule, Stage
from burnish.analysis.polyhedral.tiling import Tiling
from burnish.errors import Unsupported
from burnish.ir.debuginfo import position
from burnish.ir.model import Instruction
from burnish.ir.types import ArrayType
from burnish.ir.values import Symbol
from burnish.semantics.effects import ERRNO_SIZE, errno_locator

#: For each access of the lock-step part that is not sunk: for each lane, when it runs within its block.
Times = Mapping[Instruction, Sequence[int]]

#: Marks the counters of a pair's second instance.
_SECOND = "_second"


def guard_of(schedule: Schedule, times: Times) -> RuntimeGuard:
    """It also establishes all that the model assumes. Raises Unsupported if it could never hold."""
    return _Dependences(schedule, times).guard()


def independence_guard(nest: Nest, count: Polynomial) -> RuntimeGuard:
    """Under it, the loop goes on after each of its next `count` iterations, and those may run in any order."""
    return _Independence(nest, count).guard()


def tiling_guard(tiling: Tiling) -> RuntimeGuard:
    """Under it, the loop goes on after each lane, and the lanes may run tile by tile."""
    return _Tiles(tiling).guard()


def path_guard(nest: Nest) -> RuntimeGuard:
    """Under it, the first lane makes every load that the model reads as a parameter, if its calls return."""
    return _Dependences(Schedule(nest, 2), {}).path_guard()


def callee_guard(nest: Nest) -> RuntimeGuard:
    """Under it, each call through a pointer leads to a function that the model has looked at."""
    return replace(RuntimeGuard.of((), ()), equalities=tuple(nest.callees.values()))


@dataclass(frozen=True)
class _Instances:
    """Those of an access in one stage."""

    access: Access
    stage: Stage

    @property
    def in_tail(self) -> bool:
        return self.stage is Stage.TAIL


@dataclass(frozen=True)
class _Range:
    """The first address, and the one after the last."""

    start: Polynomial
    end: Polynomial


class _Dependences:
    def __init__(self, schedule: Schedule, times: Times) -> None:
        self._schedule, self._times = schedule, times
        self._nest, self._body = schedule.nest, schedule.nest.body
        self._aliasing = Aliasing(self._body.cfg.function, list(self._nest.loop.instructions()), by_type=False)
        self._conditions = Conditions()
        self._domain = {LANE: (ZERO, Polynomial.of(schedule.lanes - 1))}
        self._domain |= {counter: (ZERO, last) for counter, last in self._nest.last.items()}
        self._continuing = Polynomial.of(schedule.last_continuing_lane)
        self._ranges: dict[Access, _Range] = {}
        self._scanned = [row.access for row in schedule.premises.rows]
        self._tested: set[object] = set()

    def path_guard(self) -> RuntimeGuard:
        self._domain[LANE], self._continuing = (ZERO, ZERO), ZERO
        for assumption in self._nest.path_assumptions:
            self._establish(assumption)
        return RuntimeGuard.of(self._conditions.clauses, _parameters(self._nest.path_assumptions))

    def guard(self) -> RuntimeGuard:
        for assumption in (*self._nest.assumptions, *map(Assumption, self._schedule.premises.bounds)):
            self._establish(assumption)
        for load in self._schedule.probed:
            self._keep_within_object(self._nest.accesses[load])
        if self._schedule.skew:
            self._conditions.require(self._schedule.shared_iterations)
        if FALSE in self._conditions.clauses:
            raise Unsupported("too few iterations")
        accesses = self._nest.accesses.values()
        staged = (_Instances(access, stage) for stage in Stage for access in accesses)
        parts = [each for each in staged if each.access.block in self._schedule.blocks_of(each.stage)]
        if self._nest.has_reading_call and any(each.access.writes and not each.in_tail for each in parts):
            raise Unsupported("a call that may read what is stored")
        apart: dict[tuple[Polynomial, Polynomial], list[tuple[Access, Access]]] = {}
        for first, second in product(parts, parts):
            a, b = first.access, second.access
            if (a.writes or b.writes) and (orders := list(self._reversals(first, second))) and self._may_meet(a, b):
                if a.address is None or b.address is None:
                    raise Unsupported(f"the address at line {_line(b if a.address else a)}, which is not affine")
                if a.address.pointers == b.address.pointers:
                    self._separate(first, second, orders)
                else:
                    apart.setdefault((a.address.pointers, b.address.pointers), []).append((a, b))
        for pairs in apart.values():
            for one, other in product(self._hulls([a for a, _ in pairs]), self._hulls([b for _, b in pairs])):
                self._conditions.require(one.start - other.end, other.start - one.end)
        parameters = [*_parameters(self._nest.assumptions), *self._continuing.symbols]
        guard = RuntimeGuard.of(self._conditions.clauses, parameters)
        return replace(guard, equalities=callee_guard(self._nest).equalities)

    def _keep_within_object(self, access: Access) -> None:
        """The source may leave the loop first, so a probe reads only what is known to be there."""
        address, nest = access.address, self._nest
        if address is not None and not address.counters and nest.is_loaded_first(access.instruction):
            return
        size = object_size(nest, address)
        if address is None or size is None:
            raise Unsupported(f"the load at line {_line(access)}, which may lie past its array once the loop is left")
        whole = self._range(access)
        self._conditions.require(whole.start - address.pointers)
        self._conditions.require(address.pointers + size - whole.end)

    def _establish(self, assumption: Assumption) -> None:
        domain = dict(self._domain)
        if assumption.between_lanes:
            domain[LANE] = (ZERO, self._continuing)
        low = self._conditions.lower_bound(assumption.polynomial, domain)
        if assumption.nonzero:
            self._conditions.require(low - 1, -self._conditions.upper_bound(assumption.polynomial, domain) - 1)
        else:
            self._conditions.require(low)

    def _may_meet(self, a: Access, b: Access) -> bool:
        """A call's access is to `errno`, which alias analysis does not count among addresses."""
        if (a.is_square_root and b.is_square_root) or a.only_reads or b.only_reads:
            return False
        first, second = a.instruction, b.instruction
        return bool(first.site or second.site) or self._aliasing.may_meet([first], [second])

    def _reversals(self, first: _Instances, second: _Instances) -> Iterator[list[Polynomial]]:
        """Constraints for each way in which an instance of `second` that came later in the source comes earlier now."""
        a, b = first.access, second.access
        later_lane = _gap(LANE) - 1
        if a.writes and (b.instruction in self._nest.invariant_loads or b in self._scanned):
            # What it gave before the group is taken to hold throughout, so no order at all will do.
            yield []
        if a.writes and b.instruction in self._schedule.probed:
            yield [_gap(LANE) - (0 if self._precedes(a, b) else 1)]
        yield from self._crossed_by_sinking(first, second)
        if second.stage < first.stage:
            yield [later_lane]
        if first.stage is not Stage.LOCKSTEP or second.stage is not Stage.LOCKSTEP:
            return
        same: list[Polynomial] = []
        for inner in self._body.loops_around(a.block):
            if b.block in inner:
                skew = self._schedule.skew if inner is self._schedule.split_loop else 0
                gap = _gap(self._nest.counters[inner]) + _gap(LANE) * skew
                yield [later_lane, *same, -gap - 1]
                same += [gap, -gap]
        if self._overtakes(b, a):
            yield [later_lane, *same]
        if self._is_reordered(a, b):
            yield [_gap(LANE), -_gap(LANE), *same]

    def _precedes(self, a: Access, b: Access) -> bool:
        """In the source, within one iteration of the loops around both."""
        if a.block is not b.block:
            return self._body.runs_before(a.block, b.block)
        return self._body.cfg.index[a.instruction] < self._body.cfg.index[b.instruction]

    def _is_reordered(self, a: Access, b: Access) -> bool:
        """Whether some lane makes its own two accesses of one block the other way round."""
        is_sunk = a.instruction in self._schedule.sunk or b.instruction in self._schedule.sunk
        if a.block is not b.block or is_sunk or not self._precedes(a, b):
            return False
        return any(x >= y for x, y in zip(self._times[a.instruction], self._times[b.instruction], strict=True))

    def _overtakes(self, later: Access, earlier: Access) -> bool:
        """Whether, in one iteration of the loops around both, some lane's `later` precedes an earlier lane's other."""
        if later.block is not earlier.block:
            return self._body.runs_before(later.block, earlier.block)
        if later.instruction in self._schedule.sunk or earlier.instruction in self._schedule.sunk:
            return False
        latest = accumulate(self._times[earlier.instruction], max)
        return any(time < before for time, before in zip(self._times[later.instruction][1:], latest, strict=False))

    def _crossed_by_sinking(self, first: _Instances, second: _Instances) -> Iterator[list[Polynomial]]:
        """Nothing else in the same run of its loop may touch the place of a sunk store.

        The tail of the store's own lane makes it anew, and until then is the only tail that can tell: an earlier lane's
        is reversed with the store anyway, and a later lane's runs afterwards.
        """
        store, other = first.access, second.access
        inner = self._body.cfg.loop_of[store.block]
        if first.in_tail or store.instruction not in self._schedule.sunk or other.block not in inner:
            return
        gaps = [_gap(self._nest.counters[outer]) for outer in self._body.loops_around(store.block)[:-1]]
        same_run, lanes = [*gaps, *(-gap for gap in gaps)], _gap(LANE)
        if other is not store:
            yield [lanes, -lanes] if second.in_tail else same_run
        elif not second.in_tail:
            yield [*same_run, lanes - 1]

    def _separate(self, first: _Instances, second: _Instances, orders: Sequence[Sequence[Polynomial]]) -> None:
        a, b = first.access, second.access
        assert a.address and b.address
        names = {counter: counter + _SECOND for counter in self._domain}
        domain = dict(self._domain_of(first))
        for counter, (low, high) in self._domain_of(second).items():
            domain[names[counter]] = (low.renamed(names), high.renamed(names))
        distance = a.address - b.address.renamed(names)
        for order in orders:
            if (key := (distance, a.size, b.size, *domain.items(), *order)) not in self._tested:
                self._tested.add(key)
                require_apart(Pairs(distance, (a.size, b.size), domain, order), self._conditions)
        if FALSE in self._conditions.clauses:
            raise Unsupported(f"a dependence between the accesses at lines {_line(a)} and {_line(b)}")

    def _domain_of(self, instances: _Instances) -> Domain:
        schedule, around = self._schedule, self._body.loops_around(instances.access.block)
        domain = {each: self._domain[each] for each in (LANE, *(self._nest.counters[inner] for inner in around))}
        if schedule.split_loop is not None and schedule.split_loop in around:
            counter = self._nest.counters[schedule.split_loop]
            joining, parting = schedule.head_start, schedule.head_start + schedule.shared_iterations
            if instances.stage is Stage.LEAD_IN:
                domain[counter] = (ZERO, joining - 1)
            elif instances.stage is Stage.LOCKSTEP:
                domain[counter] = (joining, parting - 1)
            elif not schedule.may_stop_early:
                domain[counter] = (parting, domain[counter][1])
        return domain

    def _hulls(self, accesses: Sequence[Access]) -> list[_Range]:
        """Ranges that cover the accesses. Two become one where it is plain which starts first and which ends last."""
        hulls: list[_Range] = []
        for new in map(self._range, dict.fromkeys(accesses)):
            for index, old in enumerate(hulls):
                starts, ends = _ordered(old.start, new.start), _ordered(old.end, new.end)
                if starts and ends:
                    hulls[index] = _Range(starts[0], ends[1])
                    break
            else:
                hulls.append(new)
        return hulls

    def _range(self, access: Access) -> _Range:
        if access not in self._ranges:
            assert access.address
            start = self._conditions.lower_bound(access.address, self._domain)
            self._ranges[access] = _Range(
                start, self._conditions.upper_bound(access.address, self._domain) + access.size
            )
        return self._ranges[access]


class _Independence(_Dependences):
    """The lanes are as many as a polynomial says, and any two of them may be reversed."""

    def __init__(self, nest: Nest, count: Polynomial) -> None:
        super().__init__(Schedule(nest, 2), {})
        if count.counters or count.pointers:
            raise Unsupported("a loop that is not counted")
        self._continuing = count - 1
        self._domain[LANE] = (ZERO, self._continuing)
        self._conditions.require(self._continuing)
        for access in nest.accesses.values():
            if not access.instruction.site and self._aliasing.may_touch_errno(access.instruction):
                self._keep_from_errno(access)

    def _keep_from_errno(self, access: Access) -> None:
        """The threads' runtime uses it meanwhile."""
        if access.address is None or errno_locator(self._body.cfg.function.module) is None:
            raise Unsupported(f"the address at line {_line(access)}, which is not affine")
        whole, errno = self._range(access), Polynomial.of(ERRNO)
        self._conditions.require(whole.start - errno - ERRNO_SIZE.value, errno - whole.end)

    def _reversals(self, first: _Instances, second: _Instances) -> Iterator[list[Polynomial]]:
        is_parameter = first.access.writes and second.access.instruction in self._nest.invariant_loads
        yield [] if is_parameter else [_gap(LANE) - 1]


class _Tiles(_Dependences):
    """Within a tile the source's order holds. So only an instance with a lower position can overtake another."""

    def __init__(self, tiling: Tiling) -> None:
        super().__init__(Schedule(tiling.nest, tiling.lanes), {})
        self._tiling, self._continuing = tiling, Polynomial.of(tiling.lanes - 1)
        self._conditions.require(-tiling.extent + LARGEST)

    def _reversals(self, first: _Instances, second: _Instances) -> Iterator[list[Polynomial]]:
        a, b = first.access, second.access
        own, other = self._tiling.part_of(a.block), self._tiling.part_of(b.block)
        if a.writes and (other is None or b.instruction in self._nest.invariant_loads):
            # A load between the parts is made again for each tile.
            yield []
        elif own is not None and other is not None:
            later = self._tiling.position(other).renamed({counter: counter + _SECOND for counter in self._domain})
            yield [_gap(LANE) - (0 if own < other else 1), self._tiling.position(own) - later - 1]


def object_size(nest: Nest, address: Polynomial | None) -> int | None:
    """In bytes, if the address is an offset in a global or local array."""
    names = address.pointers.symbols if address else []
    base = nest.parameters.get(names[0]) if address and names and address.pointers == Polynomial.of(names[0]) else None
    module, type = nest.body.cfg.function.module, None
    if isinstance(base, Instruction) and base.opcode == "alloca" and not base.operands:
        type = base.element_type
    elif isinstance(base, Symbol) and (variable := module.variables.get(base.name)) and not variable.is_interposable:
        type = variable.definition.value_type if variable.definition.kind in ("global", "constant") else None
    return module.layout.store_size(type) if isinstance(type, ArrayType) else None


def _parameters(assumptions: Iterable[Assumption]) -> Iterator[str]:
    """Those of every address and bound. The signs of coefficients prove something only if none is negative."""
    return (symbol for each in assumptions for symbol in each.polynomial.symbols if not is_counter(symbol))


def _gap(counter: str) -> Polynomial:
    """How much greater the counter is in the second instance."""
    return Polynomial.of(counter + _SECOND) - Polynomial.of(counter)


def _ordered(a: Polynomial, b: Polynomial) -> tuple[Polynomial, Polynomial] | None:
    return (a, b) if is_at_most(a, b) else (b, a) if is_at_most(b, a) else None


def _line(access: Access) -> int:
    return position(access.instruction).line
