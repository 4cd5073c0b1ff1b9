"""Verifies many pairs in worker processes, so that a time-out or a crash costs one function and no more."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from burnish.errors import InputError, Position, Unsupported
from burnish.findings import Severity
from burnish.ir.debuginfo import function_position
from burnish.ir.model import Function
from burnish.verify.frontend.pairs import Files, Pair, Pairing, read_pairs
from burnish.verify.strategy import judge
from burnish.verify.verdict import Assumptions, Judgement, Verdict, Verification
from burnish.workers import Crashed, Done, Outcome, Resources, TimedOut, map_items

#: The solver keeps a time limit only roughly. It is asked to stop at this share of it, and killed at the limit.
_SOFT_SHARE = 0.95
_SEVERITIES = {Verdict.PROVED: Severity.NOTE, Verdict.REFUTED: Severity.ERROR}


def verify_files(
    found: Sequence[Files],
    assumptions: Assumptions,
    resources: Resources,
    names: Sequence[str] = (),
    both_ways: bool = False,
    on_note: Callable[[str], None] = lambda note: None,
) -> Iterator[Verification | InputError]:
    """A file that cannot be read gives its error, and the others go on."""
    pairs: list[Pair] = []
    has_answered = False
    for outcome in _read_all(found, resources, names):
        if isinstance(outcome, Crashed) and isinstance(outcome.error, InputError):
            has_answered = True
            yield outcome.error
            continue
        pairing = outcome.unwrap()
        pairs += pairing.pairs
        for note in pairing.notes:
            on_note(note)
        for pair, reason in pairing.undecided.items():
            has_answered = True
            yield _report(pair, Judgement(Verdict.UNKNOWN, reason), 0.0)
    if not pairs and not has_answered:
        raise InputError("nothing to compare: no file defines src and tgt, and there is no X.src.ll with an X.tgt.ll")
    work = partial(verify_pair, assumptions=assumptions, timeout=resources.timeout, both_ways=both_ways)
    for pair, result in zip(pairs, map_items(work, pairs, resources), strict=True):
        yield verification_of(pair, result)


def _read_all(found: Sequence[Files], resources: Resources, names: Sequence[str]) -> Iterator[Outcome[Pairing]]:
    if len(found) == 1:
        return iter([Done(read_pairs(found[0], names), 0.0)])
    return map_items(partial(read_pairs, names=names), found, Resources(jobs=resources.jobs))


def verify_pair(pair: Pair, assumptions: Assumptions, timeout: float | None, both_ways: bool = False) -> Verification:
    started = time.process_time()
    before, after = pair.modules()
    source, target = before.functions[pair.source_name], after.functions[pair.target_name]
    deadline = None if timeout is None else started + _SOFT_SHARE * timeout
    assumptions = replace(assumptions, from_c={pair.path.suffix, (pair.target_path or pair.path).suffix} == {".c"})
    # Only a pass of LLVM's has a second text and no second file.
    is_pass = pair.target_text is not None and pair.target_path is None
    assumptions = replace(assumptions, stores_retype=assumptions.from_c and not is_pass)
    judgement = judge(source, target, assumptions, deadline)
    test = _test(pair, source, judgement)
    if both_ways and judgement.verdict is not Verdict.REFUTED:
        judgement = _equivalence(judgement, judge(target, source, assumptions, deadline))
    line = function_position(source).line if pair.path.suffix == ".c" else 0
    report = _report(pair, judgement, time.process_time() - started)
    return replace(report, position=Position(str(pair.path), line), test=test)


def _equivalence(forward: Judgement, backward: Judgement) -> Judgement:
    if forward.verdict is backward.verdict is Verdict.PROVED:
        return Judgement(Verdict.PROVED, "each refines the other")
    if backward.verdict is not Verdict.REFUTED and forward.verdict is Verdict.UNKNOWN:
        return forward
    if backward.verdict is Verdict.PROVED:
        return forward
    return replace(backward, reason=f"with source and target exchanged, {backward.reason}")


def _test(pair: Pair, source: Function, judgement: Judgement) -> str | Unsupported | None:
    if not judgement.scenario or not pair.target_path or {pair.path.suffix, pair.target_path.suffix} != {".c"}:
        return None
    from burnish.verify.frontend.reproducer import failing_test

    try:
        return failing_test(source, judgement.scenario, pair.path, pair.target_path)
    except Unsupported as obstacle:
        return obstacle


def verification_of(pair: Pair, outcome: Outcome[Verification]) -> Verification:
    if isinstance(outcome, TimedOut):
        return _report(pair, Judgement(Verdict.UNKNOWN, "out of time"), outcome.seconds)
    if isinstance(outcome, Crashed):
        reason = f"internal error: {outcome.error!r}" if outcome.error else f"the solver crashed: {outcome.reason}"
        return replace(_report(pair, Judgement(Verdict.UNKNOWN, reason), outcome.seconds), error=outcome.error)
    return outcome.value


def _report(pair: Pair, judgement: Judgement, seconds: float) -> Verification:
    return Verification(
        position=Position(str(pair.path)),
        function=pair.source_name,
        message=f"{judgement.verdict}: {judgement.reason}",
        severity=_SEVERITIES.get(judgement.verdict, Severity.WARNING),
        priority=1.0 if judgement.verdict is Verdict.REFUTED else 0.0,
        verdict=judgement.verdict,
        reason=judgement.reason,
        seconds=round(seconds, 3),
        bound=judgement.bound,
        counterexample=judgement.counterexample,
    )
