"""A sound radius for any number of iterations, where a flip never changes which loop headers a run passes.

Both runs go from header to header together. There KS relates the golden values to each other, and
KFault(Scale(KS) x Hyperball x Hyperball) bounds how the faulty values and the outputs so far differ from the golden.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from burnish.analysis.faults import outputs
from burnish.analysis.faults.execution import Execution
from burnish.analysis.faults.fixpoint import Point, Transition, holds, least_fixpoint
from burnish.analysis.faults.hyperball import Distance, Hyperball, Norm, at_most
from burnish.analysis.faults.kfault import KFault
from burnish.analysis.faults.ks import KS, View
from burnish.analysis.faults.lattice import Product, State
from burnish.analysis.faults.memory import Damage, Write
from burnish.analysis.faults.model import Bounds, Method
from burnish.analysis.faults.runs import Cursor, Faults, Flips, Run
from burnish.analysis.faults.scale import Scale
from burnish.analysis.faults.solving import Oracle
from burnish.analysis.faults.unrolled import narrow
from burnish.analysis.faults.world import Object, Values, Words, World
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.values import Value
from burnish.smt.solver import Term

#: For the loops of the functions that a segment calls.
_CALLEE_LIMIT = 8
_COUNT_BITS = 8
#: An error that outgrows this width is taken to grow for ever.
_ERROR_BITS = 160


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
    error_before: Term
    endings: outputs.Endings


class Lockstep:
    def __init__(self, world: World) -> None:
        self._world, self._alg = world, world.alg
        self._flow = world.flow(world.function)
        starts = [world.function.entry, *(loop.header for loop in self._flow.cfg.loops)]
        self._segments = [self._golden_segment(start) for start in starts]
        self._anywhere = Object(self._alg.variable("anywhere", world.layout.pointer_bits()))
        self._damageable = [] if world.is_hardened else self._written()

    def _golden_segment(self, start: Block) -> _Segment:
        world = self._world
        values = {
            value: world.argument(value) if isinstance(value, Argument) else world.unknown("golden", value.type)
            for value in [*self._flow.live[start], *start.phis]
        }
        run = Execution(world, _CALLEE_LIMIT).segment(start, values)
        return _Segment(start, values, run, outputs.is_defined(self._alg, run))

    def _written(self) -> list[Object]:
        """What may differ once an output has: all that is stored or can be changed from outside before some header."""
        objects: dict[Object, None] = {}
        for run in (segment.run for segment in self._segments if segment.run.arrivals):
            for entry in run.memory.log:
                # In later segments a local object is known only as some address.
                is_named = isinstance(entry, Write) and not entry.access.place.object.is_local
                objects[entry.access.place.object if isinstance(entry, Write) and is_named else self._anywhere] = None
        return list(objects)

    def learn_invariants(self) -> None:
        """Find the congruences between golden values at each header, and assume them from now on."""
        alg, domain = self._alg, KS(View.GOLDEN)

        def point(block: Block, values: Values) -> Point:
            return Point(block, State(_flat(values.values()), (), alg.const(0, 1), alg.const(0, 1)))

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
        domain = KFault(Product(Scale(KS(view), scale), Product(Hyperball(distance), Hyperball(None))), flips)
        pairs = self._pairs(site, flips)
        oracle = Oracle(alg)
        transitions = [step for pair in pairs.values() for step in self._transitions(pair, pairs, flips, distance)]
        elements = least_fixpoint(oracle, domain, transitions)
        if elements is None:
            return
        differs, errors, stops = [], [], []
        for pair in pairs.values():
            happens = alg.all(self._is_allowed(pair, flips), holds(oracle, domain, elements, self._source(pair)))
            error = outputs.error(alg, distance, pair.run)
            differs.append(alg.all(happens, pair.run.disturbed(alg)))
            errors.append(alg.ite(happens, error, alg.like(error, 0)))
            stops.append(alg.all(happens, pair.endings.stops))
        if bounds.upper is None:
            bounds.may_stop = oracle.is_possible(alg.any(*stops))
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
        before, error, damage = alg.const(0, _COUNT_BITS), alg.const(0, _ERROR_BITS), None
        if golden.start is not world.function.entry:
            before = alg.variable("flips", _COUNT_BITS)
            if self._damageable:
                error = alg.variable("error", _ERROR_BITS)
                damage = Damage(error, self._damageable)
        faults = Faults(golden.run, Flips(alg, site, flips, sum(world.widths(site.type))), damage)
        run = Execution(world, _CALLEE_LIMIT, faults).segment(golden.start, golden.values | values)
        endings = outputs.endings(world, golden.run, run)
        return _Pair(golden, values, run, before, faults.flips.spent(before), error, endings)

    def _is_allowed(self, pair: _Pair, flips: int) -> Term:
        alg = self._alg
        return alg.all(pair.golden.is_defined, alg.ult(pair.flips_after, alg.const(flips + 1, _COUNT_BITS)))

    def _source(self, pair: _Pair) -> Point | None:
        if pair.golden.start is self._world.function.entry:
            return None
        golden = _flat(pair.golden.values[value] for value in pair.values)
        return Point(
            pair.golden.start, State(golden, _flat(pair.values.values()), pair.flips_before, pair.error_before)
        )

    def _transitions(
        self, pair: _Pair, pairs: dict[Hashable, _Pair], flips: int, distance: Distance
    ) -> Iterable[Transition]:
        alg, golden, faulty = self._alg, pair.golden.run, pair.run
        source, is_allowed = self._source(pair), self._is_allowed(pair, flips)
        if self._can_carry_error(faulty):
            whole = outputs.error(alg, distance, faulty)
            error, is_lost = alg.resize(whole, _ERROR_BITS), alg.not_(at_most(alg, whole, (1 << _ERROR_BITS) - 1))
        else:
            error, is_lost = alg.const(0, _ERROR_BITS), faulty.disturbed(alg)
        goes_on = alg.any(*(end.path.condition for end in faulty.arrivals.values()))
        escapes = alg.any(*pair.endings.hazards.values(), *golden.overruns, *faulty.overruns, alg.all(goes_on, is_lost))
        yield Transition(source, alg.all(is_allowed, escapes), None)
        for header, end in golden.arrivals.items():
            if twin := faulty.arrivals.get(header):
                words = (_flat(map(_values(cursor).__getitem__, pairs[header].values)) for cursor in (end, twin))
                target = Point(header, State(next(words), next(words), pair.flips_after, error))
                yield Transition(source, alg.all(is_allowed, end.path.condition, twin.path.condition), target)

    def _can_carry_error(self, faulty: Run) -> bool:
        """Whether the later segments are ready for a difference in all that this one may write."""
        if self._anywhere in self._damageable:
            return True
        log = faulty.memory.log
        return bool(log) and all(isinstance(e, Write) and e.access.place.object in self._damageable for e in log)


def _values(cursor: Cursor) -> Values:
    return {value: tuple(lane.value for lane in lanes) for value, lanes in cursor.values.items()}


def _flat(values: Iterable[Words]) -> Words:
    return tuple(word for words in values for word in words)
