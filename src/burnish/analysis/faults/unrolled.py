"""Bounded model checking for a site's exact radius: unroll the golden and the faulty run, and maximise the error."""

import time
from dataclasses import dataclass
from itertools import compress

from burnish.analysis.faults import outputs
from burnish.analysis.faults.context import SharedContext
from burnish.analysis.faults.enumeration import ExhaustiveEvaluation
from burnish.analysis.faults.execution import SymbolicExecution
from burnish.analysis.faults.hyperball import Distance, at_most
from burnish.analysis.faults.model import BoundMethod, Hazard, SiteBounds
from burnish.analysis.faults.runs import Faults, Flips
from burnish.analysis.faults.simplifier import CachedSolver
from burnish.errors import Unsupported
from burnish.ir.model import Instruction
from burnish.smt.solver import Term
from burnish.workers.cpu_timeout import OutOfTime


def limits(most: int) -> list[int]:
    """The numbers of iterations to try in turn."""
    return [*(limit for limit in (2, 4, 8, 12, 16, 32, 64) if limit < most), most]


@dataclass(frozen=True)
class _Questions:
    """Conditions on the inputs and the flips, and the measure of the error."""

    hazards: dict[Hazard, Term]
    overruns: Term
    stops: Term
    differs: Term
    error: Term


class Unrolled:
    """The golden runs that end within `limit` iterations of each loop. A faulty one is followed for up to `most`."""

    def __init__(self, context: SharedContext, limit: int, most: int) -> None:
        self._context, self._alg, self.limit, self._most = context, context.alg, limit, most
        self._golden = SymbolicExecution(context).whole(limit)
        self._is_defined = outputs.is_defined(self._alg, self._golden)
        #: For each site, how far its faulty run has had to be unrolled.
        self._reached: dict[Instruction, int] = {}
        #: The sites on which the solver has run out of time.
        self._hard: set[Instruction] = set()

    @classmethod
    def completely(cls, context: SharedContext, most: int) -> "Unrolled":
        """Far enough for all golden runs, as `refine` needs. Raises Unsupported if `most` is not enough."""
        for limit in limits(most):
            unrolled = cls(context, limit, most)
            solver = CachedSolver(context.alg, unrolled._is_defined)
            if not solver.is_possible(context.alg.any(*unrolled._golden.overruns)):
                if not solver.is_possible():
                    raise Unsupported("a function that is undefined for all inputs")
                return unrolled
        raise Unsupported(f"more than {most} iterations one by one")

    def probe(self, site: Instruction, flips: int, distance: Distance, bounds: SiteBounds) -> None:
        """Look among these runs for one that shows that no bound can be better than the present one."""
        alg, questions = self._alg, self._ask(site, flips, distance, self._most)
        solver = CachedSolver(alg, self._is_defined, alg.not_(alg.any(*self._golden.overruns)))
        if bounds.upper is None:
            bounds.hazard = _first_hazard(solver, questions)
        elif solver.is_possible(
            alg.not_(questions.overruns), alg.not_(at_most(alg, questions.error, bounds.upper - 1))
        ):
            bounds.lower = bounds.upper

    def refine(self, site: Instruction, flips: int, distance: Distance, bounds: SiteBounds, to_the_end: bool) -> None:
        """Record in `bounds` each thing that is learnt. Without `to_the_end`, stop once a flip is known to matter."""
        try:
            for limit in limits(self._most):
                if limit >= self._reached.get(site, self.limit):
                    self._reached[site] = limit
                    if self._answer(site, self._ask(site, flips, distance, limit), bounds, to_the_end):
                        return
        except OutOfTime:
            self._hard.add(site)
            raise
        bounds.hazard = Hazard.HANG

    def _ask(self, site: Instruction, flips: int, distance: Distance, limit: int) -> _Questions:
        alg = self._alg
        faults = Faults(self._golden, Flips(alg, site, flips, sum(self._context.widths(site.type))))
        faulty = SymbolicExecution(self._context, faults).whole(limit)
        endings = outputs.endings(self._context, self._golden, faulty)
        return _Questions(
            hazards=endings.hazards,
            overruns=alg.any(*faulty.overruns),
            stops=endings.stops,
            differs=faulty.disturbed(alg),
            error=outputs.error(alg, distance, faulty),
        )

    def _answer(self, site: Instruction, questions: _Questions, bounds: SiteBounds, to_the_end: bool) -> bool:
        """False if the faulty run must be unrolled further."""
        if site in self._hard and (enumeration := self._affordable(questions)):
            return _by_enumeration(enumeration, questions, bounds)
        return _by_solver(CachedSolver(self._alg, self._is_defined), questions, bounds, to_the_end)

    def _affordable(self, questions: _Questions) -> ExhaustiveEvaluation | None:
        asked = [questions.error, questions.stops, questions.overruns, *questions.hazards.values()]
        try:
            enumeration = ExhaustiveEvaluation(self._alg, self._is_defined, asked)
        except Unsupported:
            return None
        return enumeration if time.process_time() + enumeration.seconds < self._alg.deadline else None


def _by_enumeration(enumeration: ExhaustiveEvaluation, questions: _Questions, bounds: SiteBounds) -> bool:
    error = stops = 0
    for error, stops, overruns, *hazards in enumeration.greatest():  # noqa: B007 - the last values are the result
        if any(hazards):
            bounds.hazard = next(compress(questions.hazards, hazards))
            return True
        if overruns:
            return False
    bounds.tighten(error, BoundMethod.UNROLLING)
    bounds.lower, bounds.may_stop = error, bool(stops)
    return True


def _by_solver(solver: CachedSolver, questions: _Questions, bounds: SiteBounds, to_the_end: bool) -> bool:
    """A site that has a bound already is known to have no hazard."""
    if bounds.upper is None and (hazard := _first_hazard(solver, questions)):
        bounds.hazard = hazard
        return True
    if solver.is_possible(questions.overruns):
        return not to_the_end and solver.is_possible(questions.differs)
    if bounds.upper is None:
        bounds.may_stop = solver.is_possible(questions.stops)
    narrow(solver, questions.differs, questions.error, bounds, BoundMethod.UNROLLING, to_the_end)
    return True


def _first_hazard(solver: CachedSolver, questions: _Questions) -> Hazard | None:
    return next((hazard for hazard, condition in questions.hazards.items() if solver.is_possible(condition)), None)


def narrow(
    solver: CachedSolver, differs: Term, error: Term, bounds: SiteBounds, method: BoundMethod, to_the_end: bool = True
) -> None:
    """Close in on the greatest value of `error`, which is positive when `differs` holds."""
    alg = solver.alg
    bounds.tighten((1 << alg.bits(error)) - 1, method)
    # The best so far is often the worst case, so every other question is whether anything exceeds it.
    bisects = False
    while bounds.upper is not None and bounds.lower < bounds.upper and (to_the_end or not bounds.lower):
        limit = (bounds.lower + bounds.upper) // 2 if bisects else bounds.lower
        if solver.is_possible(alg.not_(at_most(alg, error, limit)) if limit else differs):
            bounds.lower = solver.value(error)
        else:
            bounds.tighten(limit, method)
        bisects = bool(limit) and not bisects
