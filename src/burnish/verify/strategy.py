"""The order in which the ways of deciding a pair are tried."""

import sys
import time
from dataclasses import replace

from burnish.errors import Unsupported
from burnish.ir.model import Function
from burnish.verify.callees import Callees
from burnish.verify.verdict import Assumptions, Judgement, Verdict
from burnish.verify.whole import Attempt, decide

#: The bounds that are tried in turn when the user gives none, each only if the last was cheap.
_BOUNDS = (2, 4, 8, 16, 32)
#: How many times the last bound's time must be left, and the seconds that it may have taken at most.
_HEADROOM = 8
_CHEAP_SECONDS = 0.15
#: Reading through a history of memory recurses once for each write.
_RECURSION_LIMIT = 100_000


def judge(source: Function, target: Function, assumptions: Assumptions, deadline: float | None = None) -> Judgement:
    """Does `target` refine `source`? `deadline` is on the clock of `time.monotonic`, and is kept only roughly."""
    if source.signature is not target.signature:
        return Judgement(Verdict.UNKNOWN, f"the types differ: {source.signature} and {target.signature}")
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    attempt = Attempt(source, target, assumptions, deadline)
    first = _at_bound(attempt, _BOUNDS[0] if assumptions.unroll is None else assumptions.unroll)
    if first.verdict is not Verdict.BOUNDED or assumptions.unroll is not None:
        return first
    return _deepen(attempt, first)


def _at_bound(attempt: Attempt, unroll: int) -> Judgement:
    """Callees that are the same on both sides are first taken for outside code, which is cheaper."""
    callees = Callees(attempt.source, attempt.target)
    attempt = replace(attempt, unroll=unroll)
    if callees.any_unchanged:
        judgement = _decide(replace(attempt, inlines=callees.is_changed))
        if judgement.verdict is not Verdict.UNKNOWN or attempt.is_late:
            return judgement
    return _decide(attempt)


def _decide(attempt: Attempt) -> Judgement:
    try:
        return decide(attempt)
    except Unsupported as construct:
        return Judgement(Verdict.UNKNOWN, f"not modelled: {construct}")


def _deepen(attempt: Attempt, best: Judgement) -> Judgement:
    for unroll in _BOUNDS[1:]:
        started = time.monotonic()
        limit = started + _HEADROOM * _CHEAP_SECONDS
        judgement = _at_bound(replace(attempt, deadline=min(limit, attempt.deadline or limit)), unroll)
        if judgement.verdict is not Verdict.BOUNDED:
            return best if judgement.verdict is Verdict.UNKNOWN else judgement
        best = judgement
        if time.monotonic() - started > _CHEAP_SECONDS:
            break
    return best
