"""Verifies what has changed between two versions of a project: two folders, or revisions of a git repository."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from burnish.errors import InputError, Position
from burnish.inputs import Sources
from burnish.projects import Project, database_in, files_below
from burnish.revisions import exported, repository_root, working_files
from burnish.verify.frontend.batch import Request, verify_reports
from burnish.verify.frontend.pairs import compare_c
from burnish.verify.frontend.reports import ChangeReport, verification, with_reason
from burnish.verify.frontend.trees import Comparison, Group, linked
from burnish.verify.verdict import Counterexample, Judgement, Verdict, Verification
from burnish.workers import Resources

_Result = Verification | InputError
_WORST_FIRST = (Verdict.REFUTED, Verdict.UNKNOWN, Verdict.BOUNDED, Verdict.PROVED)
#: Clang's syntax trees are large, so only this many files are compared at once.
_BATCH = 8


def verify_folders(sources: Sources, request: Request, resources: Resources) -> list[_Result]:
    """Each folder's own compilation database serves it; failing that, the other's does."""
    homes = [Path(each) for each in sources.files]
    databases = [sources.database or database_in(home) for home in homes]
    old, new = (
        Project(home, files_below(home), homes, sources.cflags, own or next(filter(None, databases), None))
        for home, own in zip(homes, databases, strict=True)
    )
    if not any(path.suffix == ".c" for path in (*old.files, *new.files)):
        raise InputError(f"nothing to compare: there is no C file below {homes[0]} or {homes[1]}")
    return _verify(Comparison(old, new, lambda path: True), request, resources, new.root)


def verify_revisions(
    old: str, new: str | None, sources: Sources, request: Request, resources: Resources
) -> list[_Result]:
    """Without `new`, the working tree is the target. Only changes at or below the files of `sources` count."""
    root = repository_root(Path.cwd())
    paths = [Path(os.path.relpath(each, root)) for each in sources.files]
    database = sources.database or database_in(root)
    with ExitStack() as stack:
        before = stack.enter_context(exported(root, old))
        after = stack.enter_context(exported(root, new)) if new else (root, working_files(root))
        for path in paths:
            if not any(file.is_relative_to(path) for file in (*before[1], *after[1])):
                raise InputError("neither version has this file or folder", Position(str(path)))
        projects = [Project(*side, [root], sources.cflags, database) for side in (before, after)]
        comparison = Comparison(
            projects[0], projects[1], lambda path: not paths or any(map(path.is_relative_to, paths))
        )
        results = _verify(comparison, request, resources, after[0])
    up = os.path.relpath(root) + os.sep if root != Path.cwd() else ""
    names = {f"{before[0]}{os.sep}": f"{old}:", f"{after[0]}{os.sep}": up}
    places = {f"{side[0]}{os.sep}": up for side in (before, after)}
    files = {str(side[0]): str(root) for side in (before, after)}
    return [_respelled(each, *(partial(_replaced, table) for table in (names, places, files))) for each in results]


def _verify(comparison: Comparison, request: Request, resources: Resources, root: Path) -> list[_Result]:
    """The worst verdict on each symbol, since a header's function is part of many files. Refutations come first."""
    results: list[_Result] = []
    with TemporaryDirectory() as folder:
        empty = Path(folder, "absent.c")
        empty.touch()
        outcomes = _compiled_files(comparison, empty, resources)
        groups = {path: each for path, each in outcomes.items() if isinstance(each, list) and each}
        results += [
            _unreadable(comparison, root, path, each) for path, each in outcomes.items() if isinstance(each, InputError)
        ]
        waiting = list(linked(comparison, groups, empty))
        del outcomes, groups
        while waiting:
            batch, waiting = waiting[:_BATCH], waiting[_BATCH:]
            obligations = (compare_c(each.old, each.new, request.both_ways, request.assumed) for each in batch)
            results += verify_reports([ChangeReport(each, request.names) for each in obligations], request, resources)
    for path in comparison.unread() if not request.names else ():
        cause = "no C file that is compiled includes it" if path.suffix == ".h" else "it is not C"
        results.append(_unknown_file(root / path, f"it has changed, and {cause}; try naming only the other paths"))
    worst: dict[tuple[Position, str], Verification] = {}
    verdicts = (each for each in results if isinstance(each, Verification))
    for result in sorted(verdicts, key=lambda each: _WORST_FIRST.index(each.verdict)):
        worst.setdefault(
            (result.position._replace(file=os.path.normpath(result.position.file)), result.function), result
        )
    return [*worst.values(), *(each for each in results if isinstance(each, InputError))]


def _compiled_files(comparison: Comparison, empty: Path, resources: Resources) -> dict[Path, list[Group] | InputError]:
    """A file that does not compile alone is judged as a part of those that include it."""
    with ThreadPoolExecutor(resources.processes) as pool:
        work, paths = partial(_compiled, comparison, empty), comparison.candidates()
        outcomes = dict(zip(paths, pool.map(work, paths), strict=True))
        failed = (path for path in paths if isinstance(outcomes[path], InputError) and path in comparison.changed)
        if fragments := list(filter(comparison.is_included, failed)):
            paths = [path for path in comparison.candidates(fragments) if path not in outcomes]
            outcomes |= zip(paths, pool.map(work, paths), strict=True)
    return {path: each for path, each in outcomes.items() if not (path in fragments and comparison.was_read(path))}


def _compiled(comparison: Comparison, empty: Path, path: Path) -> list[Group] | InputError:
    try:
        return list(comparison.compiled(path, empty))
    except InputError as error:
        return error


def _unreadable(comparison: Comparison, root: Path, path: Path, error: InputError) -> _Result:
    """A file that the change has not touched is no bad input. Most likely it is for another platform."""
    if path in comparison.changed:
        return error
    reason = f"it may include what has changed, and does not compile: {error.cause} (at {error.position})"
    return _unknown_file(root / path, f"{reason}; try -p or --cflags, or naming only the other paths")


def _unknown_file(path: Path, reason: str) -> Verification:
    return verification(Position(str(path), 1), "<file>", Judgement(Verdict.UNKNOWN, reason))


def _replaced(table: dict[str, str], text: str) -> str:
    for old, new in table.items():
        text = text.replace(old, new)
    return text


def _respelled(result: _Result, *spellings: Callable[[str], str]) -> _Result:
    """Without the temporary folders: `REV:file` in text, and the working tree's file where a tool is to open it."""
    name, place, file = spellings
    if isinstance(result, InputError):
        return InputError(
            name(result.cause), result.position and result.position._replace(file=name(result.position.file))
        )
    if shown := result.counterexample:
        texts = map(name, (shown.source, shown.target, shown.divergence))
        shown = Counterexample(shown.arguments, tuple(map(name, shown.memory)), *texts)
    position = result.position._replace(file=os.path.normpath(place(result.position.file)))
    test = file(result.test) if isinstance(result.test, str) else result.test
    return replace(with_reason(result, name(result.reason)), position=position, counterexample=shown, test=test)
