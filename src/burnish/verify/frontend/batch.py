"""Verifies many pairs in worker processes, so that a time-out or a crash costs one function and no more."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from burnish.errors import InputError, Position, Unsupported
from burnish.findings import Severity
from burnish.ir.debuginfo import function_position
from burnish.verify.frontend.files import Files
from burnish.verify.frontend.judging import functions_of, judge_pair, needs, settle
from burnish.verify.frontend.pairs import Obligations, Pair, exchanged, read_obligations
from burnish.verify.verdict import Assumptions, Judgement, Verdict, Verification
from burnish.workers import Crashed, Done, Outcome, Resources, map_items

#: The solver keeps a time limit only roughly. It is asked to stop at this share of it, and killed at the limit.
_SOFT_SHARE = 0.95
_SEVERITIES = {Verdict.PROVED: Severity.NOTE, Verdict.REFUTED: Severity.ERROR}


class _Report:
    """The verdicts on one file or two. Each is given as soon as the proofs that it rests on have ended."""

    def __init__(self, files: Files, obligations: Obligations, names: Sequence[str]) -> None:
        self._path, self.obligations = files.source.path, obligations
        self._results: dict[str, Verification] = {}
        self._bodies: dict[str, Judgement] = {}
        self.waiting = list(dict.fromkeys(names if names and files.target else _reported(files, obligations)))
        if files.target and not any(map(self._is_known, self.waiting)):
            cause = f"{files.target.path} and it define no such symbol" if names else "it defines no symbol"
            raise InputError(f"nothing to compare: {cause}", Position(str(self._path)))

    def _is_known(self, name: str) -> bool:
        return name in self.obligations.pairs or name in self.obligations.symbols

    def _missing(self, name: str) -> set[str]:
        return needs(self.obligations, name, self._bodies) - self._bodies.keys() if self._is_known(name) else set()

    def pairs_to_judge(self) -> list[Pair]:
        missing = {each for name in self.waiting for each in self._missing(name)}
        return [pair for name, pair in self.obligations.pairs.items() if name in missing]

    def add(self, result: Verification) -> None:
        self._results[result.function] = result
        self._bodies[result.function] = Judgement(result.verdict, result.reason, result.counterexample, result.bound)

    def settled(self) -> Iterator[Verification]:
        """In the order of the file, so that the output does not depend on the number of workers."""
        while self.waiting and not self._missing(self.waiting[0]):
            name = self.waiting.pop(0)
            if not self._is_known(name):
                yield _verification(self._path, name, Judgement(Verdict.UNKNOWN, "it is not defined in both files"))
                continue
            judgement, result = settle(self.obligations, name, self._bodies), self._results.get(name)
            if result is None:
                yield _verification(self._path, name, judgement)
            elif judgement is self._bodies[name]:
                yield result
            else:
                settled = _verification(self._path, name, judgement, result.seconds)
                yield replace(settled, position=result.position, error=result.error)


def _reported(files: Files, obligations: Obligations) -> Iterator[str]:
    """Functions cut from a module of IR carry all its data along, so there only data that has changed is reported."""
    yield from obligations.pairs
    is_terse = files.source.path.suffix != ".c" and bool(obligations.pairs)
    for name, symbol in obligations.symbols.items():
        if not is_terse or not symbol.is_proved:
            yield name


def verify_files(
    found: Sequence[Files],
    assumptions: Assumptions,
    resources: Resources,
    names: Sequence[str] = (),
    both_ways: bool = False,
    on_note: Callable[[str], None] = lambda note: None,
) -> Iterator[Verification | InputError]:
    """A file that cannot be read gives its error, and the others go on."""
    reports, has_errors = [], False
    for outcome in _read_all(found, partial(_read, names=names, both_ways=both_ways), resources):
        if isinstance(outcome, Crashed) and isinstance(outcome.error, InputError):
            has_errors = True
            yield outcome.error
        else:
            reports.append(outcome.unwrap())
            for note in reports[-1].obligations.notes:
                on_note(note)
    if not has_errors and not any(report.waiting for report in reports):
        raise InputError("nothing to compare: no file defines src and tgt, and there is no X.src.ll with an X.tgt.ll")
    work = partial(verify_pair, assumptions=assumptions, timeout=resources.timeout, both_ways=both_ways)
    while jobs := [(report, pair) for report in reports for pair in report.pairs_to_judge()]:
        for (report, pair), result in zip(jobs, map_items(work, [pair for _, pair in jobs], resources), strict=True):
            report.add(verification_of(pair, result))
            yield from report.settled()
    for report in reports:
        yield from report.settled()


def _read(files: Files, names: Sequence[str], both_ways: bool) -> _Report:
    return _Report(files, read_obligations(files, both_ways), names)


def _read_all(
    found: Sequence[Files], read: Callable[[Files], _Report], resources: Resources
) -> Iterator[Outcome[_Report]]:
    if len(found) == 1:
        return iter([Done(read(found[0]), 0.0)])
    return map_items(read, found, Resources(jobs=resources.jobs))


def verify_pair(pair: Pair, assumptions: Assumptions, timeout: float | None, both_ways: bool = False) -> Verification:
    started = time.process_time()
    source, _ = functions_of(pair)
    deadline = None if timeout is None else started + _SOFT_SHARE * timeout
    judgement = judge_pair(pair, assumptions, deadline)
    test = _test(pair, judgement)
    if both_ways and judgement.verdict is not Verdict.REFUTED:
        judgement = _equivalence(judgement, judge_pair(pair.reversed(), assumptions, deadline))
    line = function_position(source).line if pair.path.suffix == ".c" else 0
    result = _verification(pair.path, pair.source_name, judgement, time.process_time() - started)
    return replace(result, position=Position(str(pair.path), line), test=test)


def _equivalence(forward: Judgement, backward: Judgement) -> Judgement:
    if forward.verdict is backward.verdict is Verdict.PROVED:
        return Judgement(Verdict.PROVED, "each refines the other")
    if backward.verdict is not Verdict.REFUTED and forward.verdict is Verdict.UNKNOWN:
        return forward
    if backward.verdict is Verdict.PROVED:
        return forward
    return exchanged(backward)


def _test(pair: Pair, judgement: Judgement) -> str | Unsupported | None:
    if not judgement.scenario or not pair.target_path or {pair.path.suffix, pair.target_path.suffix} != {".c"}:
        return None
    from burnish.verify.frontend.reproducer import failing_test

    try:
        return failing_test(functions_of(pair)[0], judgement.scenario, pair.path, pair.target_path)
    except Unsupported as obstacle:
        return obstacle


def verification_of(pair: Pair, outcome: Outcome[Verification]) -> Verification:
    if isinstance(outcome, Done):
        return outcome.value
    reason, error = "out of time", None
    if isinstance(outcome, Crashed):
        error = outcome.error
        reason = f"internal error: {error!r}" if error else f"the solver crashed: {outcome.reason}"
    result = _verification(pair.path, pair.source_name, Judgement(Verdict.UNKNOWN, reason), outcome.seconds)
    return replace(result, error=error)


def _verification(path: Path, name: str, judgement: Judgement, seconds: float = 0.0) -> Verification:
    return Verification(
        position=Position(str(path)),
        function=name,
        message=f"{judgement.verdict}: {judgement.reason}",
        severity=_SEVERITIES.get(judgement.verdict, Severity.WARNING),
        priority=1.0 if judgement.verdict is Verdict.REFUTED else 0.0,
        verdict=judgement.verdict,
        reason=judgement.reason,
        seconds=round(seconds, 3),
        bound=judgement.bound,
        counterexample=judgement.counterexample,
    )
