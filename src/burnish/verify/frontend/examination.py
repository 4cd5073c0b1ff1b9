"""Examines one pair of functions."""

import time
from dataclasses import replace
from typing import NamedTuple

from burnish.errors import InputError, Position
from burnish.ir.cfg import CFG
from burnish.ir.model import instruction_count
from burnish.verify.frontend.judging import functions_of, judge_pair
from burnish.verify.frontend.pairs import Pair
from burnish.verify.frontend.witnesses import Witnesses, removed_undefined_behaviour
from burnish.verify.testing.comparison import Refutation
from burnish.verify.verdict import Assumptions, Judgement, Verdict

#: The share of the time that goes to the question whether preconditions can hold.
_PROBE_SHARE = 0.25


class _Turn(NamedTuple):
    """A search toward the edits, and then a proof. The search goes on where it ended, and the proof begins anew."""

    #: The search's steps, how often it tries one branch, and its share of the time that is left.
    work: int
    attempts: int
    share: float
    #: The proof's seconds, if it is only to try what is cheap.
    patience: float | None = None


#: Most differences that are found at all, and most proofs, take no more than the first.
_TURNS = _Turn(2500, 1, 0.2, patience=1.0), _Turn(25_000, 3, 0.3)
_NO_SEARCH, _LAST_SEARCH = _Turn(0, 0, 0), _Turn(600_000, 6, 1)
#: The share of a proof: as a rule, and if the search has reached all edits of a function that is not large.
_PROOF_SHARE, _LIKELY_PROOF_SHARE = 0.4, 0.85
#: In instructions. A proof of a larger function that does not come soon, from its edited regions, seldom comes at all.
_LARGE = 400
#: A proof that fails within this share of its patience has not been cut short.
_UNHURRIED = 0.15
#: The last search from a `static` function leaves some time for the proofs of its callers.
_STATIC_SHARE = 0.7
#: In instructions. A function without loops that is no larger is decided sooner by the solver.
_SMALL = 40


def examine(pair: Pair, assumptions: Assumptions, deadline: float | None, is_repeated: bool = False) -> Judgement:
    """The verdict on one pair. That on a `static` function of C is `refuted` only for a call from another file.

    One that `is_repeated` under other flags is likely to be proved again.
    """
    if pair.probe:
        _check_satisfiable(pair.probe, assumptions, deadline)
    if not pair.tables or not pair.target_text:
        return judge_pair(pair, assumptions, deadline)
    judgement = _tested_and_judged(pair, assumptions, deadline, is_repeated)
    if pair.ignores_preconditions and judgement.verdict is not Verdict.PROVED:
        return Judgement(Verdict.UNKNOWN, f"it is recursive, and without its preconditions {judgement.reason}")
    is_first_proof = judgement.verdict is Verdict.PROVED and not is_repeated
    if is_first_proof and (fix := removed_undefined_behaviour(pair, _share(deadline, 1 / 2))):
        return replace(judgement, reason=f"{judgement.reason}, and only removes undefined behaviour {fix}")
    return judgement


def _tested_and_judged(pair: Pair, assumptions: Assumptions, deadline: float | None, is_repeated: bool) -> Judgement:
    """The search toward the edits and the proof take turns, each about ten times as long as the last."""
    witnesses, is_entry = Witnesses(pair), pair.source_name in pair.entries
    searches_first = witnesses.is_edited and not is_repeated and not (is_entry and _is_small(pair))
    found, has_failed = None, False
    for work, attempts, share, patience in _TURNS if searches_first else [_NO_SEARCH]:
        found = found or witnesses.refutation(work, attempts, _share(deadline, share))
        if found and (is_entry or witnesses.is_only_cause(found)):
            return found
        if has_failed:
            break
        started, is_likely = time.process_time(), not work or not (witnesses.unreached() or _is_large(pair))
        proof_deadline = _share(deadline, _LIKELY_PROOF_SHARE if is_likely else _PROOF_SHARE)
        judgement = judge_pair(pair, assumptions, proof_deadline, patience)
        if isinstance(judgement, Refutation) and is_entry:
            return witnesses.plainest(judgement, 1, deadline)
        if judgement.verdict is Verdict.PROVED or (judgement.verdict is Verdict.REFUTED and is_entry):
            return judgement
        was_hurried = patience is not None and time.process_time() - started > _UNHURRIED * patience
        gains_hazard = bool(pair.hazards[1] - pair.hazards[0])
        has_failed = judgement.verdict is Verdict.REFUTED or gains_hazard or not was_hurried
    work, attempts, share, _ = _NO_SEARCH if witnesses.is_searched_elsewhere else _LAST_SEARCH
    found = found or witnesses.refutation(work, attempts, _share(deadline, share if is_entry else _STATIC_SHARE))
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


def _is_large(pair: Pair) -> bool:
    return any(instruction_count(each.blocks) > _LARGE for each in functions_of(pair))


def _share(deadline: float | None, share: float) -> float | None:
    now = time.process_time()
    return deadline and now + share * (deadline - now)


def _check_satisfiable(probe: Pair, assumptions: Assumptions, deadline: float | None) -> None:
    name, found = probe.source_name, judge_pair(probe, assumptions, _share(deadline, _PROBE_SHARE))
    if found.verdict is Verdict.PROVED or found.is_vacuous:
        conditions = " and ".join(f"`{each}`" for each in probe.preconditions[name])
        raise InputError(f"no input of {name} satisfies {conditions}", Position(str(probe.path)))
