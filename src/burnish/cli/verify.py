"""`burnish verify`: does the target refine the source?"""

import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from burnish import api
from burnish.cli.options import JsonFlag, SourceOptions, Words, WorkOptions
from burnish.cli.output import Output
from burnish.cli.status import Status, worst
from burnish.errors import InputError, Position
from burnish.files import write_atomically
from burnish.verify.verdict import Assumptions, Verdict, Verification

_DEFAULT_SECONDS = 10
_STATUSES = {Verdict.PROVED: Status.OK, Verdict.REFUTED: Status.REFUTED}


def verify(
    *files: Path,
    function: Words = (),
    equivalent: bool = False,
    pipeline: str | None = None,
    tests: Path | None = None,
    unroll: int | None = None,
    no_undef_inputs: bool = False,
    no_poison_inputs: bool = False,
    dump_queries: Path | None = None,
    source: SourceOptions = SourceOptions(),
    work: WorkOptions = WorkOptions(),
    json: JsonFlag = False,
) -> Status:
    """Prove that the target does only what the source may do, or show an input on which it does not.

    Parameters
    ----------
    files
        A source and a target; one file that defines src and tgt; or a folder of such files and X.src.ll/X.tgt.ll pairs.
    function
        Of a source and a target, give a verdict only on this function or variable. May be repeated.
    equivalent
        Prove that the source refines the target too.
    pipeline
        O1, O2, O3, Os or Oz: validate each of LLVM's passes at that level, on each function of the C files.
    tests
        For two C files, write each counterexample to this folder as a C program that fails.
    unroll
        Where a loop is not proved, compare exactly this many iterations. By default 2 to 32, as far as is cheap.
    no_undef_inputs
        Assume that no argument, no byte of memory and no result of a call is undef.
    no_poison_inputs
        Assume that no argument is poison.
    dump_queries
        Write each query to the solver into this folder, in SMT-LIB.
    """
    assumptions = Assumptions(
        unroll=unroll, undef_inputs=not no_undef_inputs, poison_inputs=not no_poison_inputs, query_log=dump_queries
    )
    if pipeline is not None and (equivalent or tests):
        raise InputError("--pipeline goes with neither --equivalent nor --tests")
    if dump_queries:
        _make_folder(dump_queries)
    statuses, verdicts = [], Counter[Verdict]()
    with Output(json) as output:
        resources = work.resources(output.progress, default_timeout=_DEFAULT_SECONDS)
        sources = source.sources(files)
        results: Iterator[Verification | InputError] = (
            api.verify(
                sources,
                assumptions=assumptions,
                functions=function,
                equivalent=equivalent,
                resources=resources,
                on_note=output.note,
            )
            if pipeline is None
            else api.verify_pipeline(
                sources, pipeline, assumptions=assumptions, functions=function, resources=resources
            )
        )
        for result in results:
            if isinstance(result, InputError):
                output.note(result)
                statuses.append(Status.BAD_INPUT)
                continue
            output.emit(result)
            if tests and result.verdict is Verdict.REFUTED:
                output.note(_write_test(result, tests))
            verdicts[result.verdict] += 1
            statuses.append(Status.INTERNAL_ERROR if result.error else _STATUSES.get(result.verdict, Status.UNDECIDED))
            if result.error:
                output.note("".join(traceback.format_exception(result.error)))
        if verdicts.total() > 1 and not json:
            output.note(", ".join(f"{verdicts[verdict]} {verdict}" for verdict in Verdict if verdicts[verdict]))
    return worst(statuses)


def _write_test(result: Verification, folder: Path) -> str:
    if not isinstance(result.test, str):
        return f"no test for {result.function}: {result.test or 'that takes a counterexample to a rewrite in C'}"
    path = folder / f"test_{result.function}.c"
    _make_folder(folder)
    write_atomically(path, result.test)
    return f"wrote {path}"


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder: {error.strerror}", Position(str(folder))) from None
