"""The exact radius of a site, where the golden run's loops are bounded: unroll both runs, and find the worst."""

import time
from dataclasses import dataclass
from itertools import compress

from burnish.analysis.faults import outputs
from burnish.analysis.faults.context import World
from burnish.analysis.faults.enumeration import Enumeration
from burnish.analysis.faults.execution import Execution
from burnish.analysis.faults.hyperball import Distance, at_most
from burnish.analysis.faults.model import Bounds, Hazard, Method
from burnish.analysis.faults.runs import Faults, Flips
from burnish.analysis.faults.simplifier import Oracle, OutOfTime
from burnish.errors import Unsupported
from burnish.ir.model import Instruction
from burnish.smt.solver import Term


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

    def __init__(self, world: World, limit: int, most: int) -> None:
        self._world, self._alg, self.limit, self._most = world, world.alg, limit, most
        self._golden = Execution(world).whole(limit)
        self._is_defined = outputs.is_defined(self._alg, self._golden)
        #: For each site, how far its faulty run has had to be unrolled.
        self._reached: dict[Instruction, int] = {}
        #: The sites on which the solver has run out of time.
        self._hard: set[Instruction] = set()

    @classmethod
    def completely(cls, world: World, most: int) -> "Unrolled":
        """Far enough for all golden runs, as `refine` needs. Raises Unsupported if `most` is not enough."""
        for limit in limits(most):
            unrolled = cls(world, limit, most)
            oracle = Oracle(world.alg, unrolled._is_defined)
            if not oracle.is_possible(world.alg.any(*unrolled._golden.overruns)):
                if not oracle.is_possible():
                    raise Unsupported("a function that is undefined for all inputs")
                return unrolled
        raise Unsupported(f"more than {most} iterations one by one")

    def probe(self, site: Instruction, flips: int, distance: Distance, bounds: Bounds) -> None:
        """Look among these runs for one that shows that no bound can be better than the present one."""
        alg, questions = self._alg, self._ask(site, flips, distance, self._most)
        oracle = Oracle(alg, self._is_defined, alg.not_(alg.any(*self._golden.overruns)))
        if bounds.upper is None:
            bounds.hazard = _first_hazard(oracle, questions)
        elif oracle.is_possible(
            alg.not_(questions.overruns), alg.not_(at_most(alg, questions.error, bounds.upper - 1))
        ):
            bounds.lower = bounds.upper

    def refine(self, site: Instruction, flips: int, distance: Distance, bounds: Bounds, to_the_end: bool) -> None:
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
        faults = Faults(self._golden, Flips(alg, site, flips, sum(self._world.widths(site.type))))
        faulty = Execution(self._world, faults).whole(limit)
        endings = outputs.endings(self._world, self._golden, faulty)
        return _Questions(
            hazards=endings.hazards,
            overruns=alg.any(*faulty.overruns),
            stops=endings.stops,
            differs=faulty.disturbed(alg),
            error=outputs.error(alg, distance, faulty),
        )

    def _answer(self, site: Instruction, questions: _Questions, bounds: Bounds, to_the_end: bool) -> bool:
        """False if the faulty run must be unrolled further."""
        if site in self._hard and (enumeration := self._affordable(questions)):
            return _by_enumeration(enumeration, questions, bounds)
        return _by_solver(Oracle(self._alg, self._is_defined), questions, bounds, to_the_end)

    def _affordable(self, questions: _Questions) -> Enumeration | None:
        asked = [questions.error, questions.stops, questions.overruns, *questions.hazards.values()]
        try:
            enumeration = Enumeration(self._alg, self._is_defined, asked)
        except Unsupported:
            return None
        return enumeration if time.process_time() + enumeration.seconds < self._alg.deadline else None


def _by_enumeration(enumeration: Enumeration, questions: _Questions, bounds: Bounds) -> bool:
    error = stops = 0
    for error, stops, overruns, *hazards in enumeration.greatest():  # noqa: B007 - the last values are the result
        if any(hazards):
            bounds.hazard = next(compress(questions.hazards, hazards))
            return True
        if overruns:
            return False
    bounds.tighten(error, Method.UNROLLING)
    bounds.lower, bounds.may_stop = error, bool(stops)
    return True


def _by_solver(oracle: Oracle, questions: _Questions, bounds: Bounds, to_the_end: bool) -> bool:
    """A site that has a bound already is known to have no hazard."""
    if bounds.upper is None and (hazard := _first_hazard(oracle, questions)):
        bounds.hazard = hazard
        return True
    if oracle.is_possible(questions.overruns):
        return not to_the_end and oracle.is_possible(questions.differs)
    if bounds.upper is None:
        bounds.may_stop = oracle.is_possible(questions.stops)
    narrow(oracle, questions.differs, questions.error, bounds, Method.UNROLLING, to_the_end)
    return True


def _first_hazard(oracle: Oracle, questions: _Questions) -> Hazard | None:
    return next((hazard for hazard, condition in questions.hazards.items() if oracle.is_possible(condition)), None)


def narrow(oracle: Oracle, differs: Term, error: Term, bounds: Bounds, method: Method, to_the_end: bool = True) -> None:
    """Close in on the greatest value of `error`, which is positive when `differs` holds."""
    alg = oracle.alg
    bounds.tighten((1 << alg.bits(error)) - 1, method)
    # The best so far is often the worst case, so every other question is whether anything exceeds it.
    bisects = False
    while bounds.upper is not None and bounds.lower < bounds.upper and (to_the_end or not bounds.lower):
        limit = (bounds.lower + bounds.upper) // 2 if bisects else bounds.lower
        if oracle.is_possible(alg.not_(at_most(alg, error, limit)) if limit else differs):
            bounds.lower = oracle.value(error)
        else:
            bounds.tighten(limit, method)
        bisects = bool(limit) and not bisects
