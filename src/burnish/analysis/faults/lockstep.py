"""A sound radius for any number of iterations, where a flip never changes which loop headers a run passes.

Both runs go from header to header together. There KS relates the golden values to each other, and
KFault(Scale(KS) × Hyperball) relates the faulty values to the golden ones. Memory must be the same in both.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from burnish.analysis.faults import outputs
from burnish.analysis.faults.execution import Execution
from burnish.analysis.faults.fixpoint import Point, Transition, holds, least_fixpoint
from burnish.analysis.faults.hyperball import Distance, Hyperball, Norm
from burnish.analysis.faults.kfault import KFault
from burnish.analysis.faults.ks import KS, View
from burnish.analysis.faults.lattice import Product, State
from burnish.analysis.faults.model import Bounds, Method
from burnish.analysis.faults.runs import Cursor, Flips, Run
from burnish.analysis.faults.scale import Scale
from burnish.analysis.faults.solving import Oracle
from burnish.analysis.faults.unrolled import narrow
from burnish.analysis.faults.world import Words, World
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.values import Value
from burnish.semantics.table import Lane
from burnish.smt.solver import Term

#: For the loops of the functions that a segment calls.
_CALLEE_LIMIT = 8
_COUNT_BITS = 8

Values = dict[Value, Words]


@dataclass
class _Segment:
    """A golden run from one block to the next headers."""

    start: Block
    values: Values
    run: Run
    #: What may be assumed of it.
    is_defined: Term


@dataclass
class _Pair:
    """A faulty run beside a golden one. `values` are those that may differ at the start."""

    golden: _Segment
    values: Values
    run: Run
    flips_before: Term
    flips_after: Term


class Lockstep:
    def __init__(self, world: World) -> None:
        self._world, self._alg = world, world.alg
        self._flow = world.flow(world.function)
        starts = [world.function.entry, *(loop.header for loop in self._flow.cfg.loops)]
        self._segments = [self._golden_segment(start) for start in starts]

    def _golden_segment(self, start: Block) -> _Segment:
        world = self._world
        values = {
            value: world.argument(value) if isinstance(value, Argument) else world.unknown("golden", value.type)
            for value in [*self._flow.live[start], *start.phis]
        }
        run = self._execute(Execution(world, _CALLEE_LIMIT), start, values)
        return _Segment(start, values, run, outputs.is_defined(self._alg, run))

    def _execute(self, execution: Execution, start: Block, values: Values) -> Run:
        lanes = {value: tuple(Lane(word, self._alg.false) for word in words) for value, words in values.items()}
        return execution.segment(start, lanes)

    def learn_invariants(self) -> None:
        """Find the congruences between golden values at each header, and assume them from now on."""
        alg, domain = self._alg, KS(View.GOLDEN)

        def point(block: Block, values: Values) -> Point:
            return Point(block, State(_flat(values.values()), (), alg.const(0, 1)))

        sources = [None, *(point(segment.start, segment.values) for segment in self._segments[1:])]
        transitions = [
            Transition(source, alg.all(segment.is_defined, end.path.condition), point(header, _values(end)))
            for source, segment in zip(sources, self._segments, strict=True)
            for header, end in segment.run.arrivals.items()
        ]
        # A golden run that is cut short may go on to any state.
        cut_short = (alg.any(*segment.run.overruns) for segment in self._segments)
        transitions += (Transition(source, cut, None) for source, cut in zip(sources, cut_short, strict=True))
        oracle = Oracle(alg)
        elements = least_fixpoint(oracle, domain, transitions)
        if elements is not None:
            for source, segment in zip(sources, self._segments, strict=True):
                segment.is_defined = alg.all(segment.is_defined, holds(oracle, domain, elements, source))

    def refine(self, site: Instruction, flips: int, distance: Distance, scale: int, bounds: Bounds) -> None:
        alg = self._alg
        view = View.SYNDROME if distance.norm is Norm.HAMMING else View.DIFFERENCE
        domain = KFault(Product(Scale(KS(view), scale), Hyperball(distance)), flips)
        pairs = self._pairs(site, flips)
        oracle = Oracle(alg)
        transitions = [transition for pair in pairs.values() for transition in self._transitions(pair, pairs, flips)]
        elements = least_fixpoint(oracle, domain, transitions)
        if elements is None:
            return
        differs, errors, alarms = [], [], []
        for pair in pairs.values():
            happens = alg.all(self._is_allowed(pair, flips), holds(oracle, domain, elements, self._source(pair)))
            error = outputs.error(alg, distance, pair.run)
            differs.append(alg.all(happens, pair.run.disturbed(alg)))
            errors.append(alg.ite(happens, error, alg.like(error, 0)))
            alarms.append(alg.all(happens, alg.any(*pair.run.alarms)))
        if bounds.upper is None:
            bounds.may_alarm = oracle.is_possible(alg.any(*alarms))
        # The solver's runs start from abstract states, so they are no lower bound on the real ones.
        own = Bounds(bounds.upper, bounds.method)
        try:
            narrow(oracle, alg.any(*differs), Distance(Norm.LINF).total(alg, errors), own, Method.FIXPOINT)
        finally:
            bounds.upper, bounds.method = own.upper, own.method

    def _pairs(self, site: Instruction, flips: int) -> dict[Hashable, _Pair]:
        """A value gets a faulty twin at a header only if some segment may bring two different terms there."""
        differing: dict[Block, set[Value]] = {segment.start: set() for segment in self._segments}
        pairs: dict[Hashable, _Pair] = {}
        while stale := [
            segment
            for segment in self._segments
            if segment.start not in pairs or len(pairs[segment.start].values) < len(differing[segment.start])
        ]:
            segment = stale[0]
            pair = pairs[segment.start] = self._pair(segment, differing[segment.start], site, flips)
            for header in segment.run.arrivals.keys() & pair.run.arrivals.keys():
                golden, faulty = _values(segment.run.arrivals[header]), _values(pair.run.arrivals[header])
                differing[header].update(value for value in golden if golden[value] != faulty[value])
        return pairs

    def _pair(self, golden: _Segment, differing: set[Value], site: Instruction, flips: int) -> _Pair:
        alg, world = self._alg, self._world
        values = {value: world.unknown("faulty", value.type) for value in golden.values if value in differing}
        faults = Flips(alg, site, flips, sum(world.widths(site.type)))
        run = self._execute(Execution(world, _CALLEE_LIMIT, golden.run, faults), golden.start, golden.values | values)
        is_entry = golden.start is world.function.entry
        before = alg.const(0, _COUNT_BITS) if is_entry else alg.variable("flips", _COUNT_BITS)
        return _Pair(golden, values, run, before, faults.spent(before))

    def _is_allowed(self, pair: _Pair, flips: int) -> Term:
        alg = self._alg
        return alg.all(pair.golden.is_defined, alg.ult(pair.flips_after, alg.const(flips + 1, _COUNT_BITS)))

    def _source(self, pair: _Pair) -> Point | None:
        if pair.golden.start is self._world.function.entry:
            return None
        golden = _flat(pair.golden.values[value] for value in pair.values)
        return Point(pair.golden.start, State(golden, _flat(pair.values.values()), pair.flips_before))

    def _transitions(self, pair: _Pair, pairs: dict[Hashable, _Pair], flips: int) -> Iterable[Transition]:
        alg, golden, faulty = self._alg, pair.golden.run, pair.run
        source, is_allowed = self._source(pair), self._is_allowed(pair, flips)
        goes_on = alg.any(*(end.path.condition for end in faulty.arrivals.values()))
        escapes = [*outputs.hazards(alg, golden, faulty).values(), *golden.overruns, *faulty.overruns]
        yield Transition(source, alg.all(is_allowed, alg.any(*escapes, alg.all(goes_on, faulty.disturbed(alg)))), None)
        for header, end in golden.arrivals.items():
            if twin := faulty.arrivals.get(header):
                words = (_flat(map(_values(cursor).__getitem__, pairs[header].values)) for cursor in (end, twin))
                target = Point(header, State(next(words), next(words), pair.flips_after))
                yield Transition(source, alg.all(is_allowed, end.path.condition, twin.path.condition), target)


def _values(cursor: Cursor) -> Values:
    return {value: tuple(lane.value for lane in lanes) for value, lanes in cursor.values.items()}


def _flat(values: Iterable[Words]) -> Words:
    return tuple(word for words in values for word in words)
