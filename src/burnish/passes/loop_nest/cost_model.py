"""The cost model: the cycles that a loop takes as clang would compile it, and in lock step.

Each loop's iteration costs the most of three bounds: its instructions over the machine's width, the latency of its
longest recurrence, and the cache lines that it brings in. The figures are those of a recent out-of-order core.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from math import ceil, inf, prod

from burnish.analysis.polyhedral.body import Conditional
from burnish.analysis.polyhedral.nest import DIVISIONS, LANE, Access, Nest, is_hint
from burnish.checker.dispatch import AVX2, features_of
from burnish.ir.cfg import Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.types import FloatType
from burnish.ir.values import Value
from burnish.passes.loop_nest.innermost import needs_reordering
from burnish.passes.loop_nest.plan import NestPlan
from burnish.passes.loop_nest.prefetch import LINE, leading_accesses
from burnish.passes.loop_nest.sample import SampleSizes
from burnish.semantics.operations import intrinsic_name

#: How many of each kind start in one cycle.
_THROUGHPUT = {"all": 4, "load": 2, "store": 1, "float": 2, "shuffle": 1.5, "divide": 0.22, "call": 0.04}
_LATENCY = {"float": 3.5, "divide": 13, "call": 25, "load": 4, "store": 0, "free": 0}
_FORWARDING_LATENCY = 8
#: Instructions in flight. A shorter inner loop overlaps with its own next run.
_WINDOW = 150
#: Cycles for a cache line that follows the one before, and for one that a column walk jumps to.
_STREAMED_LINE, _STRIDED_LINE = 2.5, 4.0
_FIRST_CACHE, _SECOND_CACHE = 32 << 10, 512 << 10
#: Down the columns of so large an array, each step misses the TLB and leaves the second cache, at so many cycles.
_DISTANT_ARRAY, _DISTANT_ROW = 2 << 20, 10
_LOOP_START, _LONG_ROW = 4, 200
#: The share of iterations that run an arm of an `if`. It is set low, since with masks all of them do.
_ARM_RUNS = 0.35
_MASK, _MASKED_STORE = 3, 8
_EARLY_EXIT_TRIPS = 60
#: To test the exponents of a number, or of a vector of them.
_SCAN = 1.25
_GUARD, _GUARD_PER_ACCESS = 8, 2


@dataclass(frozen=True)
class VectorUnit:
    vector_bytes: int
    registers: int
    has_masked_accesses: bool = False

    @staticmethod
    def of(function: Function, adds_avx2: bool = False) -> "VectorUnit | None":
        """None where there are no vectors, or where the model's figures do not hold."""
        features = features_of(function) | ({AVX2} if adds_avx2 else set())
        if "noimplicitfloat" in function.attributes or "strictfp" in function.attributes:
            return None
        if function.module.triple.startswith("x86_64") and "+sse2" in features:
            return VectorUnit(32 if AVX2 in features else 16, 32 if "+avx512vl" in features else 16, AVX2 in features)
        if function.module.triple.startswith(("aarch64", "arm64")) and "+neon" in features:
            return VectorUnit(16, 32)
        return None


@dataclass(frozen=True)
class Jam:
    """The loop around is jammed too: each of the `varying` values stands `lanes` times."""

    lanes: int = 1
    varying: Collection[Value] = ()

    def copies(self, item: Instruction) -> int:
        return self.lanes if item in self.varying else 1


NO_JAM = Jam()


class Costs:
    """Of one run of a nest's loop, in cycles."""

    def __init__(self, nest: Nest, machine: VectorUnit, sample: SampleSizes) -> None:
        self.nest, self._machine, self.sample = nest, machine, sample
        body = nest.body
        self._layout = body.cfg.function.module.layout
        self._trips = {inner: max(sample.estimate(nest, nest.last_of(inner)) + 1, 1) for inner in body.inner_loops}
        self._trips |= {inner: min(n, _EARLY_EXIT_TRIPS) for inner, n in self._trips.items() if nest.early_exits(inner)}
        self.trips = sample.trips(nest.loop)
        self._code: dict[Loop, list[Instruction]] = {loop: [] for loop in (nest.loop, *body.inner_loops)}
        for item in self._working():
            self._code[body.cfg.loop_of[item.block]].append(item)
        self._arms = {arm for each in map(body.conditional, body.blocks) if each for arm in _unsure_arms(each)}
        self._latency = {loop: self._recurrence(loop) for loop in self._code}

    @property
    def fewest_trips(self) -> int:
        return min([self.trips, *self._trips.values()])

    @cached_property
    def element_bytes(self) -> int:
        """Of the widest data in the innermost loops."""
        values = (item for loop, code in self._code.items() if not loop.children for item in code)
        data = (item for item in values if item in self.nest.accesses or isinstance(item.type, FloatType))
        return max(map(self._bytes, data), default=4)

    @cached_property
    def original(self) -> float:
        return self.trips * sum(self._runs(loop) * self._plain_iteration(loop, self._code[loop]) for loop in self._code)

    def share(self, inner: Loop) -> float:
        """Of the original's time, the part that an inner loop takes."""
        within = (loop for loop in self._code if loop.header in inner)
        return (
            self.trips
            * sum(self._runs(each) * self._plain_iteration(each, self._code[each]) for each in within)
            / self.original
        )

    @property
    def is_predictable(self) -> bool:
        """With table look-ups or early exits, only the latency of floating point is a sure cause of slowness."""
        unsure = {self.nest.body.cfg.loop_of[each.block] for each in self.nest.accesses.values() if not each.address}
        unsure.update(inner for inner in self._trips if self.nest.early_exits(inner))
        return all(any(map(_is_ordered, self._cycles(loop))) for loop in unsure if not loop.children)

    @cached_property
    def defeats_clang(self) -> bool:
        """Whether the loop, an innermost one, stays scalar for a reason that does not hold for lock step.

        LLVM tests for overlap only once, keeps the order of the accesses, peels nothing, and takes an early exit only
        without stores.
        """
        nest = self.nest
        accesses = list(nest.accesses.values())
        if nest.body.is_prefix:
            gains = not self._shifts_elements if nest.votes else needs_reordering(nest)
            return gains and any(each.writes for each in accesses)
        directions = {(each.address.pointers, nest.direction(each)) for each in accesses if each.address}
        stores = ((each.address.pointers, -nest.direction(each)) for each in accesses if each.writes and each.address)
        is_mirrored = any(direction and (base, direction) in directions for base, direction in stores)
        return is_mirrored or bool(nest.wrap_around) or self._feeds_itself(nest.loop, accesses)

    @property
    def _shifts_elements(self) -> bool:
        """As an insertion does, which mostly ends soon, and whose next run reads across the vectors that it stored."""
        arrays = {item: access.address.pointers for item, access in self.nest.accesses.items() if access.address}
        stores = (item for item in arrays if item.opcode == "store")
        return any(item.operands[0] is load and arrays[item] == arrays[load] for item in stores for load in arrays)

    @property
    def has_vector_rows(self) -> bool:
        """Whether clang vectorises its one inner loop."""
        return len(self._trips) == 1 and all(self._clang_lanes(inner) > 1 for inner in self._trips)

    @property
    def is_wavefront(self) -> bool:
        """Whether its one inner loop is a recurrence that also reads what the loop around it has stored."""
        if len(self._trips) != 1 or not all(self._latency[inner] for inner in self._trips):
            return False
        (inner,) = self._trips
        places = [(each, each.address) for each in self.nest.accesses.values() if each.address and each.block in inner]
        stored = {address - address.offset for each, address in places if each.writes}
        read = {address - address.offset for each, address in places if not each.writes}
        return any(a.pointers == b.pointers and a.coefficient(LANE) for a in stored for b in read)

    def gains_from_prefetches(self, plan: NestPlan) -> bool:
        """An array outgrows the second cache. A prefetch would keep LLVM from vectorising a jammed loop."""
        is_scalar = all(self._clang_lanes(inner) == 1 for inner in self._trips)
        is_large = any(self._footprint(each) > _SECOND_CACHE for each in self.nest.accesses.values())
        return is_large and not plan.schedule.skew and (plan.vectorised or is_scalar)

    @cached_property
    def row_visits(self) -> float:
        """The cycles that walks down distant columns take to reach their rows. Adjacent lanes share them."""
        total = 0
        for access in leading_accesses(self.nest):
            loop = self.nest.body.cfg.loop_of[access.block]
            is_column = self._stride(access, LANE) < LINE <= self._stride(access, self.nest.counters.get(loop, LANE))
            if is_column and self._footprint(access) > _DISTANT_ARRAY:
                total += self.trips * self._runs(loop) * _DISTANT_ROW
        return total

    def of(self, plans: Iterable[NestPlan], jam: Jam = NO_JAM) -> float:
        """Each plan takes what the wider ones leave, and the original the rest."""
        total, left = 0.0, self.trips
        for plan in plans:
            total += left // plan.lanes * self._group(plan, jam) / jam.lanes
            left %= plan.lanes
        return total + left * self.original / self.trips

    def _group(self, plan: NestPlan, jam: Jam) -> float:
        schedule = plan.schedule
        total: float = _GUARD + _GUARD_PER_ACCESS * sum(map(jam.copies, self.nest.accesses))
        if not self.nest.loop.children:
            total = _GUARD / 2
        for row in schedule.premises.rows:
            total += self._scan(row.access) * (1 if row.is_shared else plan.lanes) * jam.lanes
        for loop, code in self._code.items():
            together = [item for item in code if item.block in schedule.lockstep]
            apart = [item for item in code if item.block in schedule.tail or item.block in schedule.lead_in]
            alone: float = self._runs(loop)
            if together:
                total += self._runs(loop) * self._lockstep_iteration(loop, together, plan, jam)
            if (split := schedule.split_loop) and loop.header in split:
                last = self.nest.last_of(split)
                left = 1 + abs(last.coefficient(LANE).offset) * plan.lanes / 2 + schedule.skew * (plan.lanes - 1)
                alone *= min(left / self._trips[split] + schedule.may_stop_early * plan.lanes / 64, 1)
            if apart:
                total += (
                    alone * plan.lanes * jam.lanes * (self._plain_iteration(loop, apart) + (loop is self.nest.loop))
                )
        return total

    def _scan(self, access: Access) -> float:
        loop = self.nest.body.cfg.loop_of[access.block]
        is_contiguous = self._stride(access, self.nest.counters.get(loop, LANE)) == access.size
        issue = _SCAN * access.size / self._machine.vector_bytes if is_contiguous else _SCAN
        return _LOOP_START + self._runs(loop) * max(issue, 0 if is_contiguous else self._lines(access, loop, 1, 1))

    def _runs(self, loop: Loop) -> int:
        """Its iterations in one of the nest's loop."""
        return prod(self._trips[each] for each in self.nest.body.loops_around(loop.header))

    def _plain_iteration(self, loop: Loop, code: list[Instruction]) -> float:
        uses = Counter(_unit(item) for item in code if item.block not in self._arms)
        rare = Counter(_unit(item) for item in code if item.block in self._arms)
        lanes = self._clang_lanes(loop)
        memory = sum(self._lines(self.nest.accesses[item], loop, 1, 1) for item in code if item in self.nest.accesses)
        latency = self._latency[loop] if lanes == 1 else 0
        issue = _issue(uses) + _ARM_RUNS * (_issue(uses + rare) - _issue(uses))
        return self._iteration(loop, issue / lanes, latency * (_ARM_RUNS if rare else 1), memory, uses.total())

    def _lockstep_iteration(self, loop: Loop, code: list[Instruction], plan: NestPlan, jam: Jam) -> float:
        uses: Counter[str] = Counter()
        memory, live = 0.0, 0
        for item in code:
            if item in plan.schedule.sunk:
                continue
            copies = jam.copies(item) * self._copies(item, plan)
            access = self.nest.accesses.get(item)
            if item in plan.forwarded or (plan.vectorised and item in plan.varying and not plan.has_vector_form(item)):
                uses["shuffle"] += copies
            if access and plan.schedule.mask_of(item.block):
                is_native = plan.has_vector_form(item) and self._machine.has_masked_accesses and access.size >= 4
                is_uniform = item not in plan.varying and not access.writes
                uses["shuffle"] += _MASK * (copies if is_native or is_uniform else plan.lanes * jam.lanes)
                uses["store"] += _MASKED_STORE * copies * access.writes
            if access and plan.has_vector_form(item) and self.nest.direction(access) < 0:
                uses["shuffle"] += copies
            if item.opcode == "phi" and self.nest.body.is_prefix:
                uses["shuffle"] += 2 * copies
            elif item.opcode == "phi" and item.block is not loop.header:
                uses["shuffle"] += copies * (item.block in plan.schedule.conditionals)
            elif item.opcode == "phi":
                live += copies
            elif access and not plan.vectorised and self._is_forwarded(access, plan):
                copies = jam.copies(item)
            uses[_unit(item)] += copies
            if access:
                memory += jam.copies(item) * self._lines(access, loop, plan.lanes, jam.lanes)
        spilled = max(live + 3 - self._machine.registers, 0)
        if spilled and jam.lanes > 1:
            # A register block has no registers to spare, so LLVM's spills halve its speed.
            return inf
        uses.update(load=spilled, store=spilled)
        lanes = 1 if plan.vectorised else self._clang_lanes(loop)
        if lanes > 1 and loop is not self.nest.loop and self.nest.last_of(loop).offset < _LONG_ROW:
            # LLVM's tests for overlap grow with the jam, and only a row that is known to be long repays them.
            return plan.lanes * jam.lanes * self._plain_iteration(loop, code)
        latency = self._latency[loop] * (lanes == 1) + _FORWARDING_LATENCY * bool(spilled)
        return self._iteration(loop, _issue(uses) / lanes, latency, memory, uses.total())

    def _iteration(self, loop: Loop, issue: float, latency: float, memory: float, size: int) -> float:
        if loop is self.nest.loop:
            return max(issue, latency, memory)
        trips = self._trips[loop]
        return max(issue, latency * min(trips * size / _WINDOW, 1), memory) + _LOOP_START / trips

    def _copies(self, item: Instruction, plan: NestPlan) -> int:
        if item not in plan.varying:
            return 1
        if plan.has_vector_form(item) or item in plan.forwarded:
            return ceil(plan.lanes * self._bytes(item) / self._machine.vector_bytes)
        return plan.lanes

    def _is_forwarded(self, access: Access, plan: NestPlan) -> bool:
        """All lanes use one place in turn, so LLVM keeps it in a register."""
        stores = (each for each in self.nest.accesses.values() if each.writes and each.block is access.block)
        is_stored = any(each.address == access.address for each in stores)
        return is_stored and access.address is not None and not access.address.coefficient(LANE)

    def _lines(self, access: Access, loop: Loop, lanes: int, jammed: int) -> float:
        """The cycles spent on new cache lines in one iteration of `loop`. A store finds those of its load."""
        if access.address is None or access in self._followers or self._footprint(access) <= _FIRST_CACHE:
            return 0
        step, across = (self._stride(access, each) for each in (self.nest.counters.get(loop, LANE), LANE))
        if loop is self.nest.loop:
            return lanes * (_STRIDED_LINE if step >= LINE else _STREAMED_LINE * step / LINE)
        if step < LINE and self._reuse_distance(access) * (lanes if across else 1) <= _FIRST_CACHE:
            return 0
        if step >= LINE:
            # On a diagonal, each lane finds the line that its neighbour had an iteration ago.
            across = min(across, abs(across - step))
        lines = max(1.0, lanes * min(across, LINE) / LINE)
        if step < LINE:
            return (lines if across >= LINE else 1) * _STREAMED_LINE * step / LINE
        return lines * _STRIDED_LINE if across >= LINE else _STRIDED_LINE + (lines - 1) * _STREAMED_LINE

    @cached_property
    def _followers(self) -> set[Access]:
        """The accesses that are next to an earlier one of their loop."""
        return set(self.nest.accesses.values()) - set(leading_accesses(self.nest))

    def _footprint(self, access: Access) -> int:
        """The bytes that one run of the nest's loop touches."""
        trips = {LANE: self.trips} | {self.nest.counters[inner]: count for inner, count in self._trips.items()}
        return access.size * prod(trips[each] for each in access.address.counters) if access.address else 0

    def _reuse_distance(self, access: Access) -> float:
        """The bytes that it touches before an inner loop brings it back to the same place."""
        assert access.address
        distance = access.size
        for inner in reversed(self.nest.body.loops_around(access.block)):
            if self.nest.counters[inner] not in access.address.counters:
                return distance
            distance *= self._trips[inner]
        return inf

    def _stride(self, access: Access, counter: str) -> int:
        return abs(self.sample.estimate(self.nest, access.address.coefficient(counter))) if access.address else LINE

    def _clang_lanes(self, loop: Loop) -> int:
        """How wide LLVM's vectoriser is likely to make the loop. In doubt it is taken to succeed."""
        code, counter = self._code[loop], self.nest.counters.get(loop, LANE)
        accesses = [self.nest.accesses[item] for item in code if item in self.nest.accesses]
        cycles = self._cycles(loop)
        steps = {item.opcode for item in cycles}
        is_ordered = any(map(_is_ordered, cycles)) or ("mul" in steps and not steps.isdisjoint(["add", "xor"]))
        is_plain = all(self._stride(each, counter) <= 4 * each.size and each.address for each in accesses)
        is_ordered |= any(
            _is_ordered(load) or store.operands[1] is not load.operands[0] for store, load in self._reloads(loop)
        )
        is_ordered |= any(each.instruction.site for each in accesses)
        if loop.children or len(loop.exits) > 1 or is_ordered or not is_plain:
            return 1
        if self.defeats_clang if loop is self.nest.loop else self._feeds_itself(loop, accesses):
            return 1
        return max(self._machine.vector_bytes // max((each.size for each in accesses), default=4), 1)

    def _feeds_itself(self, loop: Loop, accesses: list[Access]) -> bool:
        """Whether an invariant load reads what the loop stores, which LLVM's run-time checks refuse."""
        counter, trips = self.nest.counters.get(loop, LANE), self._trips.get(loop, self.trips)
        symbols = self.sample.symbols(self.nest, at_start=True)
        for load in accesses:
            if not load.writes and load.address and not load.address.coefficient(counter):
                for store, address in ((each, each.address) for each in accesses if each.writes and each.address):
                    distance = (load.address - address.substituted(counter, 0)).value(symbols)
                    if 0 <= distance <= self._stride(store, counter) * (trips - 1):
                        return True
        return False

    def _working(self) -> list[Instruction]:
        """Without the arithmetic of affine addresses and counters, which strength reduction makes nearly free."""
        nest = self.nest

        def inputs(item: Instruction) -> list[Instruction]:
            is_affine = item in nest.accesses and nest.accesses[item].address and item.site is None
            operands = item.operands[:-1] if is_affine else item.operands
            return [each for each in operands if isinstance(each, Instruction) and each.block in nest.loop]

        latches = {loop.latches[0] for loop in self._code}
        branches = [b.terminator for b in nest.body.blocks if b not in latches and len(nest.body.successors(b)) == 2]
        votes = [each for each in nest.votes if isinstance(each, Instruction)]
        needed = reachable([*nest.accesses, *branches, *nest.carried, *votes], inputs)
        return [item for item in nest.body.instructions() if item in needed and not is_hint(item)]

    def _cycles(self, loop: Loop) -> set[Instruction]:
        """The instructions of the loop's own recurrences."""
        code = set(self._code[loop])

        def inputs(item: Instruction) -> list[Instruction]:
            return [each for each in item.operands if isinstance(each, Instruction) and each in code]

        phis = [phi for phi in loop.header.phis if phi in code]
        feeding = {phi: reachable(inputs(phi), inputs) for phi in phis}
        return {item for phi in phis for item in feeding[phi] if phi in reachable(inputs(item), inputs)}

    def _reloads(self, loop: Loop) -> list[tuple[Instruction, Instruction]]:
        """Pairs of a store and a load that reads its value in the next iteration."""
        counter = self.nest.counters.get(loop, LANE)
        accesses = [self.nest.accesses[item] for item in self._code[loop] if item in self.nest.accesses]
        ahead = {each: each.address + each.address.coefficient(counter) for each in accesses if each.address}
        loads, stores = ([each for each in ahead if each.writes == writes] for writes in (False, True))
        return [(a.instruction, b.instruction) for a in stores for b in loads if a.address == ahead[b]]

    def _recurrence(self, loop: Loop) -> float:
        """The latency of the longest chain from one iteration to the next, through registers or memory."""
        phis = (phi for phi in loop.header.phis if phi in self._code[loop])
        chains = [self._chain(loop, phi, phi.incoming(loop.latches[0])) for phi in phis]
        chains += [_FORWARDING_LATENCY + self._chain(loop, load, store) for store, load in self._reloads(loop)]
        return max([0, *chains])

    def _chain(self, loop: Loop, start: Instruction, end: Value) -> float:
        """The latency from one value to another within an iteration. It is -inf if there is no such path."""
        depth: dict[Value, float] = {start: 0}
        for item in self._code[loop]:
            if item not in loop.header.phis and (inputs := [depth[each] for each in item.operands if each in depth]):
                depth[item] = max(inputs) + _LATENCY.get(_unit(item), 1)
        return depth.get(end, -inf)

    def _bytes(self, item: Instruction) -> int:
        values = item.operands[:1] if item.opcode in ("store", "icmp", "fcmp", "br") else [item]
        return max((self._layout.store_size(each.type) for each in values), default=1)


def _unsure_arms(conditional: Conditional) -> list[Block]:
    """Two variables, as in `if (i != j)`, are nearly always unequal."""
    test, targets = conditional.branch.operands[0], conditional.branch.targets
    if isinstance(test, Instruction) and test.predicate in ("eq", "ne") and isinstance(test.operands[1], Instruction):
        return [arm for arm in conditional.arms if arm is not targets[test.predicate == "eq"]]
    return conditional.arms


def _unit(item: Instruction) -> str:
    name = "sqrt" if item.callee in ("sqrt", "sqrtf") else intrinsic_name(item) or item.opcode
    if name in ("load", "store", "call"):
        return name
    if name in ("fdiv", "sqrt", *DIVISIONS):
        return "divide"
    if name in ("phi", "fneg", "freeze"):
        return "free"
    if name in ("exp", "log", "pow", "sin", "cos", "frem"):
        return "call"
    return "float" if isinstance(item.type, FloatType) or name == "mul" else "other"


def _is_ordered(item: Instruction) -> bool:
    """Whether LLVM may not reassociate this part of a recurrence."""
    return isinstance(item.type, FloatType) and item.opcode != "phi" and "reassoc" not in item.flags


def _issue(uses: Counter[str]) -> float:
    counts = {**uses, "all": uses.total() - uses["free"] + 1}
    return max(counts.get(unit, 0) / rate for unit, rate in _THROUGHPUT.items())
