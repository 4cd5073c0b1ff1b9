"""Enumerates the ways to run a loop in lock step, and ranks them by the cost model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

from burnish.analysis.polyhedral.assertions import premises_of
from burnish.analysis.polyhedral.extremum import Extremum
from burnish.analysis.polyhedral.nest import Nest
from burnish.errors import Unsupported
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Instruction, instruction_count
from burnish.ir.types import FloatType, VectorType
from burnish.passes.loop_nest.cost_model import NO_JAM, Costs, Jam, VectorUnit
from burnish.passes.loop_nest.innermost import meets_in_passing
from burnish.passes.loop_nest.plan import NestPlan, model, plan
from burnish.passes.loop_nest.sample import samples

#: The model is rough, so a smaller gain may be a loss.
LEAST_GAIN = 1.6
#: A wider group makes more code, and leaves more iterations over.
_PRICE_OF_WIDTH = 1.04
_LARGEST_LOOP, _LARGEST_GROUP = 250, 1500
_MOST_LANES = 64
_BLOCK_ROWS = 4
#: With more than the dependences need, a lane does not wait for what the one before has just stored.
_SKEWS = (2, 4)
_LONG_LOOP = 32
#: The widths of the groups that find a minimum or maximum, and the time that they take at best.
_WINNER_VECTORS, _WINNER_FRACTION = (8, 2), 0.25
_LEAST_INNERMOST_GROUPS = 12
_PRAGMAS = ('!{!"llvm.loop.vectorize.width", i32 1}', '!{!"llvm.loop.unroll_and_jam.disable"}')


@dataclass(frozen=True)
class Choice:
    #: Of one loop, the widest first.
    plans: Sequence[NestPlan]
    #: Jams the loop around it first, which makes a register block.
    outer: NestPlan | None
    #: The loop's new time over its old.
    fraction: float

    @property
    def loop(self) -> Loop:
        return self.plans[0].nest.loop

    @property
    def least_trips(self) -> int:
        """With fewer, the guards cost more than the groups gain. An innermost loop has little work to repay them."""
        return self.plans[-1].lanes * (1 if self.loop.children else _LEAST_INNERMOST_GROUPS)


class Search:
    def __init__(self, cfg: CFG, machine: VectorUnit) -> None:
        self.cfg, self._machine = cfg, machine
        self.samples = samples(cfg)
        self._nest = cache(self._model)
        self.costs = cache(self._costs)
        #: Why loops that looked promising cannot be modelled.
        self.obstacles: dict[Loop, str] = {}
        #: Those of them that would have gained.
        self.declined: set[Loop] = set()

    def choices(self, loop: Loop) -> list[Choice]:
        """For this loop itself, the best first. No dependence has been looked at yet."""
        nest, costs = self._nest(loop), self.costs(loop)
        if nest and costs and nest.body.is_prefix and (extremum := Extremum.of(nest)):
            return self._winners(nest, extremum, costs)
        if nest is None or costs is None or not costs.is_predictable or not (loop.children or costs.defeats_clang):
            return []
        found = []
        for outer in (None, *self._outer_jams(loop, costs)):
            jam = Jam(outer.lanes, outer.varying) if outer else NO_JAM
            kinds = [partial(plan, nest, vectorised=True)]
            if loop.children and outer is None:
                kinds += [partial(plan, nest, vectorised=False)]
                kinds += [partial(plan, nest, vectorised=True, together=each) for each in range(1, len(loop.children))]
                kinds += [partial(plan, nest, vectorised=False, skew=each) for each in _SKEWS if costs.is_wavefront]
            elif outer and costs.has_vector_rows:
                kinds += [partial(plan, nest, vectorised=False)]
            for kind in kinds:
                with suppress(Unsupported):
                    base = kind()
                    base = replace(base, prefetches=costs.gains_from_prefetches(base))
                    options = () if _has_invariant_loop(base) else self._widths(base, costs, jam)
                    plans = min(options, key=partial(_rank_of_width, costs, jam), default=None)
                    if plans and costs.original >= LEAST_GAIN * costs.of(plans, jam):
                        found.append(Choice(plans, outer, _priced(costs, plans, jam) / costs.original))
        return sorted(found, key=lambda each: each.fraction)

    def _winners(self, nest: Nest, extremum: Extremum, costs: Costs) -> list[Choice]:
        """Under `nnan` and `nsz`, LLVM reduces in vectors by itself. It does not record a place."""
        tests = [item for item in nest.loop.instructions() if item.opcode == "fcmp"]
        if (
            extremum.is_alone and all("nnan" in each.flags for each in tests)
        ) or self.cfg.function.module.layout.big_endian:
            return []
        try:
            base = plan(nest, vectorised=True)
        except Unsupported:
            return []
        narrow = self._machine.vector_bytes // costs.element_bytes
        widths = [min(vectors * narrow, _MOST_LANES) for vectors in _WINNER_VECTORS]
        is_data = extremum.key in base.data and all(map(base.has_vector_form, _computed(base)))
        return [Choice([base.with_lanes(each) for each in widths], None, _WINNER_FRACTION)] if is_data else []

    def _costs(self, loop: Loop) -> Costs | None:
        """Under the first sample for which no loop is short."""
        if (nest := self._nest(loop)) is None:
            return None
        best = None
        for sample in self.samples:
            costs = Costs(nest, self._machine, sample)
            if best is None or costs.fewest_trips > best.fewest_trips:
                best = costs
            if best.fewest_trips >= _LONG_LOOP:
                break
        return best

    def _model(self, loop: Loop) -> Nest | None:
        if instruction_count(loop.blocks) > _LARGEST_LOOP or _is_withheld(loop) or _has_vectors(loop):
            return None
        try:
            if loop.children:
                nest = model(self.cfg, loop)
                premises_of(nest)  # For the remark, if there are none.
                return nest
            # A prefix ends at the first group that fails, so it would lose all that follows a passing failure.
            prefix = model(self.cfg, loop, is_prefix=True)
            return model(self.cfg, loop) if meets_in_passing(prefix) or prefix.wrap_around else prefix
        except Unsupported as error:
            self.obstacles[loop] = str(error)
            return None

    def _outer_jams(self, loop: Loop, costs: Costs) -> Iterator[NestPlan]:
        """Where rows are updated in vectors, the loop around may have another such row, as one that clears it."""
        others = [each for each in loop.parent.children if each is not loop] if loop.parent else []
        is_main = not others or (costs.has_vector_rows and not any(each.children for each in others))
        if loop.children and loop.parent and is_main and (nest := self._nest(loop.parent)):
            with suppress(Unsupported):
                outer = plan(nest, vectorised=False)
                if (
                    not outer.schedule.tail
                    and not _has_invariant_loop(outer)
                    and self.samples[0].trips(loop.parent) >= 4 * _BLOCK_ROWS
                ):
                    yield outer.with_lanes(_BLOCK_ROWS)

    def _widths(self, base: NestPlan, costs: Costs, jam: Jam) -> Iterator[list[NestPlan]]:
        """A group of several vectors is followed by one of a single vector, for the iterations that it leaves."""
        narrow = max(self._machine.vector_bytes // costs.element_bytes, 2) if base.vectorised else 2
        size = instruction_count(base.nest.body.blocks) * jam.lanes
        if base.vectorised:
            counts = [1, 2, 4, 8] if base.nest.loop.children else [1, 2, 4]
        else:
            counts = [2, 4, 8] if costs.row_visits else [2, 4]
        for lanes in (narrow * count for count in counts):
            if lanes <= min(_MOST_LANES, costs.trips) and size * lanes // narrow <= _LARGEST_GROUP:
                has_narrow = base.vectorised and lanes > narrow
                yield [base.with_lanes(each) for each in ((lanes, narrow) if has_narrow else (lanes,))]


def _computed(chosen: NestPlan) -> Iterator[Instruction]:
    items = chosen.nest.loop.instructions()
    return (
        item for item in items if item in chosen.data and isinstance(item.type, FloatType) and item.opcode != "load"
    )


def _is_withheld(loop: Loop) -> bool:
    """By `#pragma clang loop vectorize(disable)` or `#pragma nounroll_and_jam`."""
    return any(each in _PRAGMAS for each in loop.properties(loop.latches[0]))


def _has_vectors(loop: Loop) -> bool:
    """LLVM or the programmer has vectorised it already, so there is nothing to remark on."""
    return any(isinstance(item.type, VectorType) for item in loop.instructions())


def _has_invariant_loop(chosen: NestPlan) -> bool:
    """An inner loop that does the same in every lane gains far more from chunk motion, which a guard would hinder."""
    inner_loops = (each for each in chosen.nest.loop.children if each.header in chosen.schedule.lockstep)
    return any(not any(item in chosen.varying for item in each.instructions()) for each in inner_loops)


def _rank_of_width(costs: Costs, jam: Jam, plans: Sequence[NestPlan]) -> float:
    """Visits to rows favour a wide group. They are too uncertain to decide whether a loop is changed at all."""
    return _priced(costs, plans, jam) + costs.row_visits / (plans[0].lanes * jam.lanes)


def _priced(costs: Costs, plans: Sequence[NestPlan], jam: Jam) -> float:
    return costs.of(plans, jam) * _PRICE_OF_WIDTH ** (plans[0].lanes * jam.lanes).bit_length()
