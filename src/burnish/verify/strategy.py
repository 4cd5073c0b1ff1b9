"""The order in which the ways of deciding a pair are tried."""

import sys
import time
from dataclasses import replace

from burnish.errors import Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.model import Function
from burnish.verify.callees import Callees
from burnish.verify.verdict import Assumptions, Judgement, Verdict
from burnish.verify.whole import Attempt, decide

#: The bounds that are tried in turn when the user gives none, each only if the last was cheap.
_BOUNDS = (2, 4, 8, 16, 32)
_CHEAP_SECONDS = 0.15
#: The shares of the time that is left which the first bound and each later one may take.
_FIRST_SHARE = 0.5
_DEEPER_SHARE = 0.6
#: Reading through a history of memory recurses once for each write.
_RECURSION_LIMIT = 100_000


def judge(source: Function, target: Function, assumptions: Assumptions, deadline: float | None = None) -> Judgement:
    """Does `target` refine `source`? `deadline` is on the clock of `time.monotonic`, and is kept only roughly."""
    if source.signature is not target.signature:
        return Judgement(Verdict.UNKNOWN, f"the types differ: {source.signature} and {target.signature}")
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    attempt = Attempt(source, target, assumptions, deadline)
    if assumptions.unroll is not None:
        return _at_bound(attempt, assumptions.unroll)
    has_loops = any(CFG(function).retreating_edges for function in (source, target))
    hurried = _with_share(attempt, _FIRST_SHARE) if has_loops else attempt
    first = _at_bound(hurried, _BOUNDS[0])
    if first.verdict is Verdict.BOUNDED or (has_loops and first.verdict is Verdict.UNKNOWN and hurried.is_late):
        return _deepen(attempt, first)
    return first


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
    """A difference is often quicker to find than its absence is to prove, so one more bound is always tried."""
    for unroll in _BOUNDS[1:]:
        started = time.process_time()
        judgement = _at_bound(_with_share(attempt, _DEEPER_SHARE), unroll)
        if judgement.verdict is not Verdict.BOUNDED:
            return best if judgement.verdict is Verdict.UNKNOWN else judgement
        best = judgement
        if time.process_time() - started > _CHEAP_SECONDS:
            break
    return best


def _with_share(attempt: Attempt, share: float) -> Attempt:
    """With only a part of the time that is left."""
    now = time.monotonic()
    return attempt if attempt.deadline is None else replace(attempt, deadline=now + share * (attempt.deadline - now))
