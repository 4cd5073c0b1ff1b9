"""Examines one pair of functions."""

import time

from burnish.errors import InputError, Position
from burnish.verify.frontend.judging import judge_pair
from burnish.verify.frontend.pairs import Pair
from burnish.verify.verdict import Assumptions, Judgement, Verdict

#: The share of the time that goes to the question whether preconditions can hold.
_PROBE_SHARE = 0.25


def examine(pair: Pair, assumptions: Assumptions, deadline: float | None) -> Judgement:
    """The verdict on one pair. That on a `static` function of C is `refuted` only for a call from another file."""
    if pair.probe:
        _check_satisfiable(pair.probe, assumptions, deadline)
    judgement = judge_pair(pair, assumptions, deadline)
    if pair.ignores_preconditions and judgement.verdict is not Verdict.PROVED:
        return Judgement(Verdict.UNKNOWN, f"it is recursive, and without its preconditions {judgement.reason}")
    if judgement.verdict is Verdict.REFUTED and pair.tables and pair.source_name not in pair.entries:
        return Judgement(Verdict.UNKNOWN, f"{judgement.reason}, but perhaps only in calls that its file never makes")
    return judgement


def _check_satisfiable(probe: Pair, assumptions: Assumptions, deadline: float | None) -> None:
    now, name = time.process_time(), probe.source_name
    found = judge_pair(probe, assumptions, deadline and now + _PROBE_SHARE * (deadline - now))
    if found.verdict is Verdict.PROVED or found.is_vacuous:
        conditions = " and ".join(f"`{each}`" for each in probe.preconditions[name])
        raise InputError(f"no input of {name} satisfies {conditions}", Position(str(probe.path)))
