"""Verifies many pairs in worker processes, so that a time-out or a crash costs one function and no more."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from burnish.errors import InputError, Position, Unsupported
from burnish.verify.frontend.c.preconditions import Assumed
from burnish.verify.frontend.examination import examine
from burnish.verify.frontend.files import Files
from burnish.verify.frontend.pairs import Pair, exchanged, read_obligations
from burnish.verify.frontend.reports import FileReport, Report, verification
from burnish.verify.testing.comparison import Refutation
from burnish.verify.verdict import Assumptions, Judgement, Verdict, Verification
from burnish.workers import Crashed, Done, Outcome, Resources, map_items

#: The solver keeps a time limit only roughly. It is asked to stop at this share of it, and killed at the limit.
_SOFT_SHARE = 0.95


@dataclass(frozen=True)
class Request:
    """What the user asks of each pair of files."""

    assumptions: Assumptions
    #: The symbols that get a verdict; by default all.
    names: Sequence[str] = ()
    both_ways: bool = False
    assumed: Sequence[Assumed] = ()
    #: Whether the change has been proved under other flags.
    is_repeated: bool = False


def verify_files(
    found: Sequence[Files], request: Request, resources: Resources, on_note: Callable[[str], None] = lambda note: None
) -> Iterator[Verification | InputError]:
    """A file that cannot be read gives its error, and the others go on."""
    reports, has_errors = [], False
    for outcome in _read_all(found, partial(_read, request=request), resources):
        if isinstance(outcome, Crashed) and isinstance(outcome.error, InputError):
            has_errors = True
            yield outcome.error
        else:
            reports.append(outcome.unwrap())
            for note in reports[-1].notes:
                on_note(note)
    if not has_errors and not any(report.waiting for report in reports):
        raise InputError("nothing to compare: no file defines src and tgt, and there is no X.src.ll with an X.tgt.ll")
    yield from verify_reports(reports, request, resources)


def verify_reports(
    reports: Sequence[Report], request: Request, resources: Resources
) -> Iterator[Verification | InputError]:
    work = partial(_verify_job, request=request, timeout=resources.timeout)
    while jobs := [(report, job) for report in reports for job in report.jobs(resources.timeout)]:
        for (report, (pair, _)), result in zip(jobs, map_items(work, [job for _, job in jobs], resources), strict=True):
            report.add(pair, verification_of(pair, result))
            yield from report.settled()
    for report in reports:
        yield from report.settled()


def _read(files: Files, request: Request) -> FileReport:
    return FileReport(read_obligations(files, request.both_ways, request.assumed), request.names)


def _read_all(
    found: Sequence[Files], read: Callable[[Files], FileReport], resources: Resources
) -> Iterator[Outcome[FileReport]]:
    """C is read here, since much of what clang says of it is parsed only if it is needed."""
    if len(found) == 1:
        yield Done(read(found[0]), 0.0)
        return
    in_ir = [
        files for files in found if ".c" not in (files.source.path.suffix, (files.target or files.source).path.suffix)
    ]
    texts = dict(zip(map(id, in_ir), map_items(read, in_ir, Resources(jobs=resources.jobs)), strict=True))
    for files in found:
        try:
            yield texts.get(id(files)) or Done(read(files), 0.0)
        except InputError as error:
            yield Crashed(str(error), 0.0, error)


def _verify_job(job: tuple[Pair, float], request: Request, timeout: float | None) -> Verification:
    """A job is a pair, and its share of the time limit."""
    return verify_pair(
        job[0], request.assumptions, timeout and job[1] * timeout, request.both_ways, request.is_repeated
    )


def verify_pair(
    pair: Pair, assumptions: Assumptions, timeout: float | None, both_ways: bool = False, is_repeated: bool = False
) -> Verification:
    started = time.process_time()
    deadline = None if timeout is None else started + _SOFT_SHARE * timeout
    judgement = examine(pair, assumptions, deadline, is_repeated)
    test = _test(pair, judgement)
    if both_ways and judgement.verdict is not Verdict.REFUTED:
        judgement = _equivalence(judgement, examine(pair.reversed(), assumptions, deadline))
    result = verification(Position(str(pair.path)), pair.source_name, judgement, time.process_time() - started)
    involved = judgement.executed if judgement.verdict is Verdict.REFUTED else ()
    names = {getattr(each, "name", "") for function in involved for each in (function, *function.users())}
    return replace(result, test=test, involved=frozenset(names))


def _equivalence(forward: Judgement, backward: Judgement) -> Judgement:
    if forward.verdict is backward.verdict is Verdict.PROVED:
        return Judgement(Verdict.PROVED, "each refines the other")
    if backward.verdict is not Verdict.REFUTED and forward.verdict is Verdict.UNKNOWN:
        return forward
    if backward.verdict is Verdict.PROVED:
        return forward
    return exchanged(backward)


def _test(pair: Pair, judgement: Judgement) -> str | Unsupported | None:
    if (
        not isinstance(judgement, Refutation)
        or not pair.target_path
        or {pair.path.suffix, pair.target_path.suffix} != {".c"}
    ):
        return None
    from burnish.verify.frontend.reproducer import failing_test

    try:
        return failing_test(judgement, pair.path, pair.target_path)
    except Unsupported as obstacle:
        return obstacle


def verification_of(pair: Pair, outcome: Outcome[Verification]) -> Verification:
    if isinstance(outcome, Done):
        return outcome.value
    reason, error = "out of time", None
    if isinstance(outcome, Crashed):
        if isinstance(error := outcome.error, InputError):
            raise error
        reason = f"internal error: {error!r}" if error else f"the solver crashed: {outcome.reason}"
    result = verification(
        Position(str(pair.path)), pair.source_name, Judgement(Verdict.UNKNOWN, reason), outcome.seconds
    )
    return replace(result, error=error)
