"""Asks the prover for its verdict on a pair, and checks that against judges that share no code with it."""

import re
import time
import traceback
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import product
from unittest.mock import patch

from burnish.ir.parser import parse_module
from burnish.ir.types import IntType
from burnish.semantics.interpreter.replay.stepper import replay
from burnish.semantics.scenario import Ending, Scenario, Special
from burnish.verify import strategy
from burnish.verify.frontend import examination
from burnish.verify.testing import find_difference
from burnish.verify.verdict import Verdict
from tests.verify.fuzz import exhaustive
from tests.verify.fuzz.pairs import Pair

FALSE_PROOF, FALSE_ALARM, INTERNAL_ERROR = "false proof", "false alarm", "internal error"
#: The interpreter's steps for a check of a proof, and for a search for LLVM's own mistake.
_WORK, _WORK_AGAINST_LLVM = 700, 20_000
#: Functions whose arguments are no wider than this are run on every input, for at most so many steps.
_MOST_BITS, _FUEL = 3, 300
_NOT_ENUMERATED = re.compile(r"\b(undef|freeze|ptr|speculatable)\b")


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
    with (
        patch.object(strategy, "find_difference", lambda *_, **__: None, create=True),
        patch.object(examination, "_TURNS", [examination._NO_SEARCH]),
    ):
        yield


def _without_refuting():
    return patch.object(strategy, "refute", lambda _: None)


def _can_judge_refutation(pair, source):
    """The search for a counterexample is a fifth of the work, and in vain where nothing could show it wrong."""
    return pair.is_right or pair.programs or _is_enumerable(pair, source)


def judged(pair: Pair, seconds: float) -> Outcome:
    """`seconds` of CPU time are for the prover."""
    source, target = (parse_module(text).functions[pair.name] for text in (pair.source, pair.target))
    verdict = "error"
    try:
        with without_testing(), nullcontext() if _can_judge_refutation(pair, source) else _without_refuting():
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
    exact = exhaustive.refines(*pair.programs) if pair.programs else _on_every_input(pair, source, target)
    is_right = pair.is_right if exact is None else exact
    is_surely_right = exact or (is_right and not pair.trusts_llvm)
    if judgement.verdict is Verdict.REFUTED:
        if is_surely_right or (is_right and not _tested(pair, source, target, _WORK_AGAINST_LLVM)):
            return FALSE_ALARM, f"{judgement.reason}\n{judgement.counterexample}"
        return "", ""
    if exact is False:
        return FALSE_PROOF, "exhaustive execution finds a difference"
    if evidence := _tested(pair, source, target, None if is_right else _WORK):
        return (
            (FALSE_ALARM, f"testing, not the prover, says: {evidence}") if is_surely_right else (FALSE_PROOF, evidence)
        )
    return "", ""


def _is_enumerable(pair, source):
    """Whether both sides are deterministic functions of a few bits."""
    is_narrow = all(isinstance(each.type, IntType) and each.type.bits <= _MOST_BITS for each in source.arguments)
    may_be_undef = pair.assumptions.undef_inputs and any("noundef" not in each.attributes for each in source.arguments)
    return is_narrow and not may_be_undef and not _NOT_ENUMERATED.search(pair.source + pair.target)


def _on_every_input(pair, source, target):
    """Whether the target refines the source; or None, if that cannot be enumerated."""
    if not _is_enumerable(pair, source):
        return None
    types = [each.type for each in source.arguments]
    for arguments in product(*([*range(1 << type.bits), Special.POISON] for type in types)):
        scenario = Scenario(tuple((each,) for each in arguments))
        before = replay(source, scenario, _FUEL)
        if before.ending is Ending.UNDEFINED:
            continue
        after = replay(target, scenario, _FUEL)
        if Ending.OUT_OF_FUEL in (before.ending, after.ending):
            return None
        if after.ending is Ending.UNDEFINED or before.result not in (after.result, (Special.POISON,)):
            return False
    return True


def _tested(pair, source, target, work):
    found = find_difference(source, target, pair.assumptions, work=work)
    return f"{found.reason}\n{found.counterexample}" if found else ""
