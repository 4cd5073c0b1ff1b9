"""Verifies what has changed between two versions of a project: two folders, or revisions of a git repository."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from burnish.errors import InputError, Position
from burnish.inputs import Sources
from burnish.projects import Project, database_in, files_below
from burnish.revisions import exported, link_new_headers, repository_root, working_files
from burnish.toolchain.preprocessed_text import passages
from burnish.verify.frontend.batch import Request, verify_reports
from burnish.verify.frontend.c.compiled import Compiled
from burnish.verify.frontend.c.tokens import tokens
from burnish.verify.frontend.interface import SymbolVerdict
from burnish.verify.frontend.pairs import Obligations, compare_c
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
    return _verify(Comparison(old, new, lambda path: True, request.names), request, resources, new.root)


def verify_revisions(
    old: str, new: str | None, sources: Sources, request: Request, resources: Resources
) -> list[_Result]:
    """Without `new`, the working tree is the target. Only changes at or below the files of `sources` count."""
    root = repository_root(Path.cwd())
    paths = [Path(os.path.relpath(each, root)) for each in sources.files]
    with ExitStack() as stack:
        before = stack.enter_context(exported(root, old))
        after = stack.enter_context(exported(root, new)) if new else (root, working_files(root))
        for path in paths:
            if not any(file.is_relative_to(path) for file in (*before[1], *after[1])):
                raise InputError("neither version has this file or folder", Position(str(path)))
        # A database that a revision tracks is its own.
        homes = [root, before[0], after[0]]
        source, target = (
            Project(*side, homes, sources.cflags, sources.database or database_in(side[0]) or database_in(root))
            for side in (before, after)
        )

        def add_new_headers() -> None:
            for side in (before, after) if new else (before,):
                link_new_headers(root, *side)

        def is_wanted(path: Path) -> bool:
            return not paths or any(map(path.is_relative_to, paths))

        comparison = Comparison(source, target, is_wanted, request.names)
        try:
            results = _verify(comparison, request, resources, after[0], add_new_headers)
        except InputError as error:
            results = [error]
    up = os.path.relpath(root) + os.sep if root != Path.cwd() else ""
    names = {f"{before[0]}{os.sep}": f"{old}:", f"{after[0]}{os.sep}": up}
    places = {f"{side[0]}{os.sep}": up for side in (before, after)}
    files = {str(side[0]): str(root) for side in (before, after)}
    return [_respelled(each, *(partial(_replaced, table) for table in (names, places, files))) for each in results]


def _verify(
    comparison: Comparison, request: Request, resources: Resources, root: Path, mend: Callable[[], None] | None = None
) -> list[_Result]:
    """The worst verdict on each symbol, since a header's function is part of many files. Refutations come first."""
    for name in (*request.names, *(each.function for each in request.assumed)):
        if not comparison.mentions(name):
            raise InputError(f"no C file of either version has the name {name}")
    with TemporaryDirectory() as folder:
        empty = Path(folder, "absent.c")
        empty.touch()
        outcomes = _compiled_files(comparison, empty, resources, mend)
        groups = {path: each for path, each in outcomes.items() if isinstance(each, list) and each}
        errors = {path: each for path, each in outcomes.items() if isinstance(each, InputError)}
        waiting = list(linked(comparison, groups, empty))
        del outcomes, groups
        results = list(_verify_groups(comparison, waiting, request, resources))
        # Further callers cannot mend what has failed.
        has_failed = bool(results) and all(getattr(each, "verdict", None) is not Verdict.PROVED for each in results)
        for path in () if has_failed else sorted(set(comparison.intruders)):
            if isinstance(outcome := _compiled(comparison, empty, {}, path), InputError):
                errors[path] = outcome
            else:
                results += _verify_groups(comparison, outcome, request, resources)
    results += (error for path, error in errors.items() if path in comparison.changed)
    if bystanders := {path: error for path, error in errors.items() if path not in comparison.changed}:
        results.append(_unreadable(root, bystanders))
    results += (_unknown_file(root / path, reason) for path, reason in comparison.unread())
    worst: dict[tuple[Position, str], Verification] = {}
    verdicts = (each for each in results if isinstance(each, Verification))
    for result in sorted(verdicts, key=lambda each: _WORST_FIRST.index(each.verdict)):
        worst.setdefault(
            (result.position._replace(file=os.path.normpath(result.position.file)), result.function), result
        )
    return [*worst.values(), *(each for each in results if isinstance(each, InputError))]


def _verify_groups(
    comparison: Comparison, waiting: list[Group], request: Request, resources: Resources
) -> Iterator[_Result]:
    """It empties `waiting`. A header's function that no file uses comes last, and is judged for any caller."""
    used, unused = set[tuple[str, ...]](), dict[tuple[str, ...], Group]()
    while waiting:
        batch, waiting[:_BATCH] = waiting[:_BATCH], []
        reports = [ChangeReport(_obligations(comparison, each, request), request.names) for each in batch]
        yield from verify_reports(reports, request, resources)
        for old, new in (files for each in batch for files in zip(each.old, each.new, strict=True)):
            for name in _edited_in_headers(old, new):
                key = name, *(" ".join(map(os.fsdecode, tokens(_text_of(file, name)))) for file in (old, new))
                if name in (*old.c_names.values(), *new.c_names.values()):
                    used.add(key)
                else:
                    unused.setdefault(key, Group([old], [new]))
    left = {key: group for key, group in unused.items() if key not in used and key[0] in (request.names or key[:1])}
    for old, new in dict.fromkeys((group.old[0], group.new[0]) for group in left.values()):
        names = [key[0] for key, group in left.items() if group.old[0] is old]
        kept = compare_c([old.keeping(names)], [new.keeping(names)], request.both_ways, request.assumed)
        yield from verify_reports([ChangeReport(kept, names)], request, resources)


def _text_of(file: Compiled, function: str) -> bytes:
    return file.syntax.source(file.syntax.spans[function])


def _in_headers(file: Compiled) -> list[bytes]:
    own = (each for each in passages(file.preprocessed) if not each.is_system and not each.file.endswith(b".c"))
    return tokens(b" ".join(each.text for each in own))


def _edited_in_headers(old: Compiled, new: Compiled) -> Iterator[str]:
    """Once the project's headers differ, any function in them may use what has changed."""
    headers = [_in_headers(file) for file in (old, new)]
    suspects = set(headers[1]) if headers[0] != headers[1] else set()
    for name in sorted(old.syntax.spans.keys() & new.syntax.spans.keys()):
        before, after = _text_of(old, name), _text_of(new, name)
        is_edited = before != after and tokens(before) != tokens(after)
        if (is_edited or name.encode() in suspects) and new.is_in_header(name):
            yield name


def _obligations(comparison: Comparison, group: Group, request: Request) -> Obligations:
    """A new symbol may replace a weak one of another file, or one that such a file takes from a library."""
    obligations, (old, new) = compare_c(group.old, group.new, request.both_ways, request.assumed), group.exported
    for name in sorted(new - old):
        symbol = obligations.symbols.get(name)
        if (symbol is None or symbol.is_proved) and (other := comparison.linking_with(name, group)):
            reason = f"it is new, and may replace the definition that {other} has used"
            obligations.symbols[name] = SymbolVerdict(Judgement(Verdict.UNKNOWN, reason))
    return obligations


def _compiled_files(
    comparison: Comparison, empty: Path, resources: Resources, mend: Callable[[], None] | None
) -> dict[Path, list[Group] | InputError]:
    """A file that does not compile gets a second try after `mend`, and is then judged as a part of its includers."""
    with ThreadPoolExecutor(resources.processes) as pool:
        outcomes: dict[Path, list[Group] | InputError] = {}

        def compiled(paths: Sequence[Path]) -> dict[Path, list[Group] | InputError]:
            done = {path: each for path, each in outcomes.items() if isinstance(each, list)}
            return dict(zip(paths, pool.map(partial(_compiled, comparison, empty, done), paths), strict=True))

        candidates = comparison.candidates()
        outcomes |= compiled([path for path in candidates if path in comparison.changed])
        outcomes |= compiled([path for path in candidates if path not in comparison.changed])
        if mend and (failed := [path for path, each in outcomes.items() if isinstance(each, InputError)]):
            mend()
            outcomes |= compiled(failed)
    return {
        path: each for path, each in sorted(outcomes.items()) if isinstance(each, list) or not comparison.was_read(path)
    }


def _compiled(
    comparison: Comparison, empty: Path, done: dict[Path, list[Group]], path: Path
) -> list[Group] | InputError:
    try:
        return list(comparison.compiled(path, empty, done))
    except InputError as error:
        return error


def _unreadable(root: Path, errors: dict[Path, InputError]) -> Verification:
    """Files that the change has not touched are no bad input. Most likely they need another platform or a generator."""
    (path, error), *others = errors.items()
    reason = f"it may include what has changed, and does not compile: {error.cause} (at {error.position})"
    if others:
        reason += f"; the same goes for {len(others)} more file{'s' * (len(others) > 1)}"
    advice = "try -p with a compile_commands.json, so that only the files that you build are read, or --cflags"
    return _unknown_file(root / path, f"{reason}; {advice}")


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
        source, target, divergence = map(name, (shown.source, shown.target, shown.divergence))
        shown = Counterexample(shown.arguments, tuple(map(name, shown.memory)), source, target, divergence)
    position = result.position._replace(file=os.path.normpath(place(result.position.file)))
    test = file(result.test) if isinstance(result.test, str) else result.test
    return replace(with_reason(result, name(result.reason)), position=position, counterexample=shown, test=test)
