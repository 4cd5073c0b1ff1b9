"""Examines one pair of functions."""

from dataclasses import replace

from burnish.verify.frontend.judging import judge_pair
from burnish.verify.frontend.pairs import Pair
from burnish.verify.verdict import Assumptions, Judgement, Verdict


def examine(pair: Pair, assumptions: Assumptions, deadline: float | None) -> Judgement:
    """The verdict on one pair. That on a `static` function of C is `refuted` only for a call from another file."""
    judgement = judge_pair(pair, assumptions, deadline)
    if judgement.verdict is Verdict.REFUTED and pair.tables and pair.source_name not in pair.entries:
        return Judgement(Verdict.UNKNOWN, f"{judgement.reason}, but perhaps only in calls that its file never makes")
    if judgement.verdict is Verdict.PROVED and pair.preconditions:
        stated = (f"`{each}` in {name}" for name, conditions in pair.preconditions.items() for each in conditions)
        return replace(judgement, reason=f"{judgement.reason}, assuming {' and '.join(stated)}")
    return judgement
