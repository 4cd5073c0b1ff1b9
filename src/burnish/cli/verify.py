"""`burnish verify`: does the target refine the source?"""

import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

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
    git: bool = False,
    function: Words = (),
    equivalent: bool = False,
    assume: Words = (),
    sarif: Path | None = None,
    pipeline: str | None = None,
    passes: str | None = None,
    lit: bool = False,
    opt: str | None = None,
    source_function: str | None = None,
    target_function: str | None = None,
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
        A source and a target, as two files or two folders; one file that defines src and tgt; or a folder of such files
        and X.src.ll/X.tgt.ll pairs. The file - is IR on standard input.
    git
        Take the arguments for REV [REV] [PATH...], and compare a revision with the working tree or with a second one.
    function
        Of a source and a target, give a verdict only on this function or variable. May be repeated.
    equivalent
        Prove that the source refines the target too.
    assume
        A precondition of a C function, as 'FUNCTION: CONDITION'. May be repeated.
    sarif
        Write all that is not proved to this file, in SARIF.
    pipeline
        O1, O2, O3, Os or Oz: validate each of LLVM's passes at that level, on each function of the C or C++ files.
    passes
        Run this pipeline, in the syntax of opt, on the IR, C or C++ files, and validate each pass.
    lit
        The same for the pipelines that the files' RUN lines give to opt.
    opt
        The opt that runs the passes, in place of the bundled LLVM.
    source_function
        In one file, the function to take for the source, in place of src.
    target_function
        And the one to take for the target, in place of tgt.
    tests
        For C, write each counterexample to this folder as a C program that fails.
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
    pair = (source_function or "src", target_function or "tgt") if source_function or target_function else None
    ways = {"--pipeline": pipeline is not None, "--passes": passes is not None, "--lit": lit}
    others = {"--equivalent": equivalent, "--tests": tests, "--git": git, "--assume": assume, "a chosen function": pair}
    given = [name for name, value in (ways | others).items() if value]
    if any(ways.values()) and len(given) > 1:
        raise InputError(f"{given[0]} does not go with {given[1]}")
    if opt and passes is None and not lit:
        raise InputError("--opt needs --passes or --lit")
    if pair and git:
        raise InputError("--git does not go with a chosen function")
    if dump_queries:
        _make_folder(dump_queries)
    statuses, found, written = [], list[Verification](), Counter[str]()
    with Output(json) as output:
        resources = work.resources(output.progress, default_timeout=_DEFAULT_SECONDS)
        sources = source.sources(files)
        shared: dict[str, Any] = {"assumptions": assumptions, "functions": function, "resources": resources}
        results: Iterator[Verification | InputError]
        if pipeline is not None:
            results = api.verify_pipeline(sources, pipeline, **shared)
        elif passes is not None or lit:
            results = api.verify_passes(sources, passes, opt=opt, **shared)
        elif git:
            old, new, paths = _revisions(files)
            results = api.verify_git(old, new, source.sources(paths), equivalent=equivalent, assume=assume, **shared)
        else:
            results = api.verify(
                sources, equivalent=equivalent, assume=assume, pair=pair, on_note=output.note, **shared
            )
        for result in results:
            if isinstance(result, InputError):
                output.note(result)
                statuses.append(Status.BAD_INPUT)
                continue
            output.emit(result)
            if tests and result.verdict is Verdict.REFUTED:
                output.note(_write_test(result, tests, written))
            found.append(result)
            statuses.append(Status.INTERNAL_ERROR if result.error else _STATUSES.get(result.verdict, Status.UNDECIDED))
            if result.error:
                output.note("".join(traceback.format_exception(result.error)))
        is_history = git or (len(files) == 2 and files[0].is_dir())
        if (len(found) > 1 or (is_history and (found or not statuses))) and not json:
            counts = Counter(result.verdict for result in found)
            output.note(
                ", ".join(f"{counts[each]} {each}" for each in Verdict if counts[each]) or "no C code has changed"
            )
    if sarif:
        _write_sarif(found, sarif)
    return worst(statuses)


def _revisions(words: Sequence[Path]) -> tuple[str, str | None, Sequence[Path]]:
    """As for `git diff`, the second word is a revision unless it is a path."""
    from burnish.revisions import repository_root, tree_of

    if not words:
        raise InputError("--git needs a revision, such as HEAD")
    old, dots, new = str(words[0]).partition("..")
    if new.startswith("."):
        raise InputError(f"for {words[0]}, give the result of `git merge-base` as the first revision")
    if dots:
        return old or "HEAD", new or "HEAD", words[1:]
    if not words[1:] or not tree_of(repository_root(Path.cwd()), str(words[1])):
        return old, None, words[1:]
    if words[1].exists():
        raise InputError(f"{words[1]} is both a revision and a path; write {old}..{words[1]}, or an absolute path")
    return old, str(words[1]), words[2:]


def _write_sarif(found: Sequence[Verification], path: Path) -> None:
    """A code host shows only the message, so that has all of the text."""
    from burnish.report.sarif import sarif_log

    whole = (replace(each, message=str(each).removeprefix(f"{each.position}: ")) for each in found)
    write_atomically(path, sarif_log(whole))


def _write_test(result: Verification, folder: Path, written: Counter[str]) -> str:
    """Static functions of two files may have one name."""
    if not isinstance(result.test, str):
        return f"no test for {result.function}: {result.test or 'that takes a counterexample to a rewrite in C'}"
    name = result.function.partition(" ")[0]
    written[name] += 1
    path = folder / (f"test_{name}.c" if written[name] == 1 else f"test_{name}.{written[name]}.c")
    _make_folder(folder)
    write_atomically(path, result.test)
    return f"wrote {path}"


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder: {error.strerror}", Position(str(folder))) from None
