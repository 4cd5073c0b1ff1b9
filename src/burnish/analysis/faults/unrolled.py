"""The exact radius of a site, where the golden run's loops are bounded: unroll both runs, and ask for the worst case."""

from burnish.analysis.faults import outputs
from burnish.analysis.faults.execution import Execution, TooLong
from burnish.analysis.faults.hyperball import Distance, at_most
from burnish.analysis.faults.model import Bounds, Hazard, Method
from burnish.analysis.faults.runs import Flips
from burnish.analysis.faults.solving import Oracle
from burnish.analysis.faults.world import World
from burnish.errors import Unsupported
from burnish.ir.model import Instruction
from burnish.smt.solver import Term


def limits(most: int) -> list[int]:
    """The numbers of iterations to try in turn."""
    return [*(limit for limit in (4, 8, 16, 32, 64) if limit < most), most]


class Unrolled:
    """Raises Unsupported unless the golden run always ends within `most` iterations of each loop."""

    def __init__(self, world: World, most: int) -> None:
        self._world, self._alg, self._most = world, world.alg, most
        for self.limit in limits(most):
            self._golden = Execution(world, self.limit).whole()
            self._is_defined = outputs.is_defined(self._alg, self._golden)
            oracle = Oracle(self._alg, self._is_defined)
            if not oracle.is_possible(self._alg.any(*self._golden.overruns)):
                break
        else:
            raise TooLong(f"more than {most} iterations")
        if not oracle.is_possible():
            raise Unsupported("a function that is undefined for all inputs")

    def refine(self, site: Instruction, flips: int, distance: Distance, bounds: Bounds, to_the_end: bool) -> None:
        """Record in `bounds` each thing that is learnt. Without `to_the_end`, stop once a flip is known to matter."""
        alg = self._alg
        for limit in (limit for limit in limits(self._most) if limit >= self.limit):
            faults = Flips(alg, site, flips, sum(self._world.widths(site.type)))
            faulty = Execution(self._world, limit, self._golden, faults).whole()
            oracle = Oracle(alg, self._is_defined)
            if bounds.upper is not None and not faulty.overruns:
                break
            bounds.hazard = _first_possible(oracle, outputs.hazards(alg, self._golden, faulty))
            if bounds.hazard or not oracle.is_possible(alg.any(*faulty.overruns)):
                break
            if not to_the_end and oracle.is_possible(faulty.disturbed(alg)):
                return
        else:
            bounds.hazard = Hazard.HANG
        if bounds.hazard:
            bounds.is_settled = True
            return
        if bounds.upper is None:
            bounds.may_alarm = oracle.is_possible(alg.any(*faulty.alarms))
        error = outputs.error(alg, distance, faulty)
        narrow(oracle, faulty.disturbed(alg), error, bounds, Method.UNROLLING, to_the_end)
        bounds.is_settled = bounds.upper is not None and bounds.lower >= bounds.upper


def _first_possible(oracle: Oracle, hazards: dict[Hazard, Term]) -> Hazard | None:
    return next((hazard for hazard, condition in hazards.items() if oracle.is_possible(condition)), None)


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
