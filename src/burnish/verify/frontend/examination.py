"""Examines one pair of functions."""

import time
from dataclasses import replace

from burnish.errors import InputError, Position
from burnish.ir.cfg import CFG
from burnish.ir.model import instruction_count
from burnish.verify.frontend.judging import functions_of, judge_pair
from burnish.verify.frontend.pairs import Pair
from burnish.verify.frontend.witnesses import Witnesses, removed_undefined_behaviour
from burnish.verify.verdict import Assumptions, Judgement, Verdict

#: The share of the time that goes to the question whether preconditions can hold.
_PROBE_SHARE = 0.25
#: The shares of the first search, and of the proof: if that search has not reached an edit, and if it has reached all.
_FIRST_SHARE, _PROOF_SHARE, _LIKELY_PROOF_SHARE = 0.3, 0.4, 0.75
#: The interpreter's steps in each of the two searches, and how often the second tries one branch.
_FIRST_WORK, _MORE_WORK, _ATTEMPTS = 15_000, 500_000, 6
#: In instructions. A function without loops that is no larger is decided sooner by the solver.
_SMALL = 40


def examine(pair: Pair, assumptions: Assumptions, deadline: float | None) -> Judgement:
    """The verdict on one pair. That on a `static` function of C is `refuted` only for a call from another file."""
    if pair.probe:
        _check_satisfiable(pair.probe, assumptions, deadline)
    if not pair.tables or not pair.target_text:
        return judge_pair(pair, assumptions, deadline)
    judgement = _tested_and_judged(pair, assumptions, deadline)
    if pair.ignores_preconditions and judgement.verdict is not Verdict.PROVED:
        return Judgement(Verdict.UNKNOWN, f"it is recursive, and without its preconditions {judgement.reason}")
    if judgement.verdict is Verdict.PROVED and (fix := removed_undefined_behaviour(pair, _share(deadline, 1 / 2))):
        return replace(judgement, reason=f"{judgement.reason}, and only removes undefined behaviour {fix}")
    return judgement


def _tested_and_judged(pair: Pair, assumptions: Assumptions, deadline: float | None) -> Judgement:
    """A short search toward the edits comes before the proof, and a longer one after it has failed."""
    witnesses, is_entry = Witnesses(pair), pair.source_name in pair.entries
    work = _FIRST_WORK if witnesses.is_edited and not (is_entry and _is_small(pair)) else 0
    found = witnesses.refutation(work, 1, _share(deadline, _FIRST_SHARE))
    if found and (is_entry or witnesses.is_only_cause(found)):
        return found
    share = _PROOF_SHARE if work and witnesses.unreached() else _LIKELY_PROOF_SHARE
    judgement = judge_pair(pair, assumptions, _share(deadline, share))
    if judgement.verdict is Verdict.PROVED or (judgement.verdict is Verdict.REFUTED and is_entry):
        return judgement
    # The proofs of a static function's callers have what is left.
    work = 0 if witnesses.is_searched_elsewhere else _MORE_WORK
    found = found or witnesses.refutation(work, _ATTEMPTS, _share(deadline, 1 if is_entry else 0.7))
    if judgement.verdict is Verdict.REFUTED:
        judgement = Judgement(
            Verdict.UNKNOWN, f"{judgement.reason}, but perhaps only in calls that its file never makes"
        )
    if not found and work and judgement.verdict is Verdict.UNKNOWN and (line := witnesses.unreached()):
        return replace(judgement, reason=f"{judgement.reason}; the edit at {line} was not reached")
    return found or judgement


def _is_small(pair: Pair) -> bool:
    return all(
        instruction_count(each.blocks) <= _SMALL and not CFG.of(each).retreating_edges for each in functions_of(pair)
    )


def _share(deadline: float | None, share: float) -> float | None:
    now = time.process_time()
    return deadline and now + share * (deadline - now)


def _check_satisfiable(probe: Pair, assumptions: Assumptions, deadline: float | None) -> None:
    name, found = probe.source_name, judge_pair(probe, assumptions, _share(deadline, _PROBE_SHARE))
    if found.verdict is Verdict.PROVED or found.is_vacuous:
        conditions = " and ".join(f"`{each}`" for each in probe.preconditions[name])
        raise InputError(f"no input of {name} satisfies {conditions}", Position(str(probe.path)))
