"""Asks the prover for its verdict on a pair, and checks that against judges that share no code with it."""

import time
import traceback
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

from burnish.ir.parser import parse_module
from burnish.verify import strategy
from burnish.verify.testing import find_difference
from burnish.verify.verdict import Verdict
from tests.verify.fuzz import exhaustive
from tests.verify.fuzz.pairs import Pair

FALSE_PROOF, FALSE_ALARM, INTERNAL_ERROR = "false proof", "false alarm", "internal error"
#: The interpreter's steps for a check of a proof, and for a search for LLVM's own mistake.
_WORK, _WORK_AGAINST_LLVM = 700, 20_000


@dataclass(frozen=True)
class Outcome:
    family: str
    verdict: str
    #: Empty unless the verdict is wrong. The other fields then say how.
    failure: str = ""
    kind: str = ""
    evidence: str = ""
    #: The text of each side, by the ending of its file's name.
    files: dict[str, str] = field(default_factory=dict)


@contextmanager
def without_testing():
    """The prover is judged alone, so the tests that come before a proof find nothing."""
    with patch.object(strategy, "find_difference", lambda *_, **__: None, create=True):
        yield


def judged(pair: Pair, seconds: float) -> Outcome:
    """`seconds` of CPU time are for the prover."""
    source, target = (parse_module(text).functions[pair.name] for text in (pair.source, pair.target))
    verdict = "error"
    try:
        with without_testing():
            judgement = strategy.judge(source, target, pair.assumptions, time.process_time() + seconds)
        verdict = judgement.verdict
        failure, evidence = _objection(pair, source, target, judgement)
    except Exception:
        failure, evidence = INTERNAL_ERROR, traceback.format_exc()
    if not failure:
        return Outcome(pair.family, str(verdict))
    options = "" if pair.assumptions.undef_inputs else " with --no-undef-inputs"
    evidence = f"@{pair.name}{options}, after: {'; '.join(pair.steps)}\n{evidence}"
    files = {".src.ll": pair.source, ".tgt.ll": pair.target}
    return Outcome(pair.family, str(verdict), failure, pair.steps[-1], evidence, files)


def _objection(pair, source, target, judgement):
    """The kind of failure and the evidence for it, or two empty strings."""
    if judgement.verdict not in (Verdict.PROVED, Verdict.REFUTED):
        return "", ""
    is_right = exhaustive.refines(*pair.programs) if pair.programs else pair.is_right
    is_surely_right = is_right and not pair.trusts_llvm
    if judgement.verdict is Verdict.REFUTED:
        if is_surely_right or (is_right and not _tested(pair, source, target, _WORK_AGAINST_LLVM)):
            return FALSE_ALARM, f"{judgement.reason}\n{judgement.counterexample}"
        return "", ""
    if pair.programs and not is_right:
        return FALSE_PROOF, "exhaustive execution finds a difference"
    if evidence := _tested(pair, source, target, None if is_right else _WORK):
        return (
            (FALSE_ALARM, f"testing, not the prover, says: {evidence}") if is_surely_right else (FALSE_PROOF, evidence)
        )
    return "", ""


def _tested(pair, source, target, work):
    found = find_difference(source, target, pair.assumptions, work=work)
    return f"{found.reason}\n{found.counterexample}" if found else ""
