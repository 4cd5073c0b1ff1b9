"""Abstract interpretation of the golden and the faulty run in lockstep: a radius for any number of iterations.

It applies where a flip never changes which loop headers a run passes. At each header, for each number of flips, one
element bounds how the faulty values differ from the golden ones, and a hyperball how the outputs so far do.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from burnish.analysis.faults import outputs
from burnish.analysis.faults.context import SharedContext, SymbolicObject, Values
from burnish.analysis.faults.equality_domain import EqualityDomain
from burnish.analysis.faults.execution import SymbolicExecution
from burnish.analysis.faults.fixpoint import NodeState, Transition, holds, least_fixpoint
from burnish.analysis.faults.hyperball import Distance, Hyperball, Norm, at_most
from burnish.analysis.faults.kfault import KFault
from burnish.analysis.faults.ks import KS, Projection
from burnish.analysis.faults.lattice import Domain, E, Product, ProductState
from burnish.analysis.faults.memory import PriorError, Write
from burnish.analysis.faults.model import BoundMethod, SiteBounds
from burnish.analysis.faults.runs import Faults, Flips, SymbolicRun
from burnish.analysis.faults.scale import Scale
from burnish.analysis.faults.segments import Segment, assume_congruences, flat, golden_segments
from burnish.analysis.faults.simplifier import CachedSolver
from burnish.analysis.faults.unrolled import narrow
from burnish.ir.model import Block, Instruction
from burnish.ir.values import Value
from burnish.smt.solver import Term

_COUNT_BITS = 8
#: An error that outgrows this width is taken to grow for ever.
_ERROR_BITS = 160


@dataclass(frozen=True)
class _Pair:
    """A faulty run beside a golden segment."""

    golden: Segment
    #: The faulty twins of the values that may differ at the start.
    twins: Values
    run: SymbolicRun
    endings: outputs.Endings
    #: None if no flip has come before it.
    source: NodeState | None
    flips_after: Term
    #: The measure of all errors up to its end.
    error: Term


class Lockstep:
    def __init__(self, context: SharedContext, flips: int, distance: Distance, scale: int) -> None:
        self._context, self._alg, self._flips, self._distance = context, context.alg, flips, distance
        view = Projection.SYNDROME if distance.norm is Norm.HAMMING else Projection.DIFFERENCE
        self.coarse = KFault(Product(EqualityDomain(), Hyperball(None)), flips)
        self.fine = KFault(Product(Product(Scale(KS(view), scale), Hyperball(distance)), Hyperball(None)), flips)
        self._segments = golden_segments(context)
        self._anywhere = SymbolicObject(self._alg.variable("anywhere", context.layout.pointer_bits()))
        self._corruptible = [] if context.is_hardened else self._written()
        self._solver = CachedSolver(self._alg)
        #: The pairs that no flip can hit, which many sites share.
        self._fault_free: dict[tuple[Block, frozenset[Value]], _Pair] = {}

    def learn_invariants(self) -> None:
        assume_congruences(self._context, self._segments)

    def _written(self) -> list[SymbolicObject]:
        """What may differ once an output has: all that is stored or can be changed from outside before some header."""
        objects: dict[SymbolicObject, None] = {}
        for run in (segment.run for segment in self._segments.values() if segment.run.arrivals):
            for entry in run.memory.log:
                object = entry.access.location.object if isinstance(entry, Write) else self._anywhere
                # In later segments a local object is known only as some address.
                objects[self._anywhere if object.is_local else object] = None
        return list(objects)

    def refine(self, site: Instruction, domain: Domain[E], bounds: SiteBounds) -> None:
        alg, solver = self._alg, self._solver
        solver.renew()
        first = [self._pair(own, None, site) for own in self._segments.values() if site.block in own.run.blocks]
        later = self._later_pairs(first, site)
        pairs = [*first, *later.values()]
        transitions = [transition for pair in pairs for transition in self._transitions(pair, later)]
        elements = least_fixpoint(solver, domain, transitions)
        if elements is None:
            return
        differs, errors, stops = [], [], []
        for pair in pairs:
            happens = alg.all(self._is_allowed(pair), holds(solver, domain, elements, pair.source))
            differs.append(alg.all(happens, pair.run.disturbed(alg)))
            errors.append(alg.ite(happens, pair.error, alg.like(pair.error, 0)))
            stops.append(alg.all(happens, pair.endings.stops))
        if bounds.upper is None:
            bounds.may_stop = solver.is_possible(alg.any(*stops))
        # The solver's runs start from abstract states, so they are no lower bound on the real ones.
        own = SiteBounds(bounds.upper, bounds.method)
        try:
            narrow(solver, alg.any(*differs), Distance(Norm.LINF).total(alg, errors), own, BoundMethod.FIXPOINT)
        finally:
            bounds.upper, bounds.method = own.upper, own.method

    def _later_pairs(self, first: list[_Pair], site: Instruction) -> dict[Block, _Pair]:
        """The segments after the first flip. A value has a twin only if some segment brings two terms for it."""
        differing: dict[Block, frozenset[Value]] = {}
        later: dict[Block, _Pair] = {}
        pending = list(first)
        while pending:
            pair = pending.pop()
            for header, end in pair.golden.run.arrivals.items():
                golden, faulty = end.words, pair.run.arrivals.get(header, end).words
                known = differing.get(header, frozenset())
                differing[header] = known.union(value for value in golden if golden[value] != faulty[value])
                if header not in later or differing[header] != known:
                    later[header] = self._later_pair(header, differing[header], site)
                    pending.append(later[header])
        return later

    def _later_pair(self, header: Block, differing: frozenset[Value], site: Instruction) -> _Pair:
        if self._flips > 1:
            return self._pair(self._segments[header], differing, site)
        if (header, differing) not in self._fault_free:
            self._fault_free[header, differing] = self._pair(self._segments[header], differing, site)
        return self._fault_free[header, differing]

    def _pair(self, golden: Segment, differing: frozenset[Value] | None, site: Instruction) -> _Pair:
        """With no `differing`, the segment of the first flip: it starts from D_0, the golden state itself."""
        alg, context = self._alg, self._context
        twins = {value: context.unknown("faulty", value.type) for value in golden.values if value in (differing or ())}
        spent, error, prior_error, source = alg.const(0, _COUNT_BITS), alg.const(0, _ERROR_BITS), None, None
        if differing is not None:
            spent = alg.variable("flips", _COUNT_BITS)
            if self._corruptible:
                error = alg.variable("error", _ERROR_BITS)
                prior_error = PriorError(error, self._corruptible)
            originals = flat(golden.values[value] for value in twins)
            source = NodeState(golden.start, ProductState(originals, flat(twins.values()), spent, error))
        flips = Flips(alg, site, self._flips - (differing is not None), sum(context.widths(site.type)))
        run = SymbolicExecution(context, Faults(golden.run, flips, prior_error)).segment(
            golden.start, golden.values | twins
        )
        endings, total = outputs.endings(context, golden.run, run), outputs.error(alg, self._distance, run)
        return _Pair(golden, twins, run, endings, source, flips.spent(spent), total)

    def _is_allowed(self, pair: _Pair) -> Term:
        alg = self._alg
        return alg.all(
            pair.golden.is_defined, alg.nonzero(pair.flips_after), at_most(alg, pair.flips_after, self._flips)
        )

    def _transitions(self, pair: _Pair, later: dict[Block, _Pair]) -> Iterator[Transition]:
        alg, golden, faulty, is_allowed = self._alg, pair.golden.run, pair.run, self._is_allowed(pair)
        if self._can_carry_error(faulty):
            error = alg.resize(pair.error, _ERROR_BITS)
            is_lost = alg.not_(at_most(alg, pair.error, (1 << _ERROR_BITS) - 1))
        else:
            error, is_lost = alg.const(0, _ERROR_BITS), faulty.disturbed(alg)
        goes_on = alg.any(*(end.path.condition for end in faulty.arrivals.values()))
        escapes = alg.any(*pair.endings.hazards.values(), alg.all(goes_on, is_lost))
        yield Transition(pair.source, alg.all(is_allowed, escapes), None)
        for header, end in golden.arrivals.items():
            if twin := faulty.arrivals.get(header):
                expected, found = (flat(map(state.words.__getitem__, later[header].twins)) for state in (end, twin))
                target = NodeState(header, ProductState(expected, found, pair.flips_after, error))
                yield Transition(pair.source, alg.all(is_allowed, end.path.condition, twin.path.condition), target)

    def _can_carry_error(self, faulty: SymbolicRun) -> bool:
        """Whether the later segments are ready for a difference in all that this one may write."""
        if not self._corruptible or self._anywhere in self._corruptible:
            return bool(self._corruptible)
        log = faulty.memory.log
        return all(isinstance(entry, Write) and entry.access.location.object in self._corruptible for entry in log)
