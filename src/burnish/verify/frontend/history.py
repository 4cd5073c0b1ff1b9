"""Verifies what has changed between two versions of a project: two folders, or revisions of a git repository."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from burnish.errors import InputError, Position
from burnish.inputs import Sources
from burnish.projects import Project, database_in, files_below
from burnish.revisions import exported, link_new_headers, moved_submodules, repository_root, working_files
from burnish.toolchain.preprocessed_text import passages
from burnish.verify.frontend.batch import Request, verify_reports
from burnish.verify.frontend.c.compiled import Compiled
from burnish.verify.frontend.c.tokens import tokens
from burnish.verify.frontend.coverage import Coverage, Gap
from burnish.verify.frontend.interface import SymbolVerdict
from burnish.verify.frontend.other_flags import Basis, OtherFlags, Rerun, Result, are_proved
from burnish.verify.frontend.pairs import Obligations, compare_c
from burnish.verify.frontend.reports import ChangeReport, unknown_file, with_reason
from burnish.verify.frontend.trees import Comparison, Group, Parts, linked
from burnish.verify.verdict import Counterexample, Judgement, Verdict, Verification
from burnish.workers import Resources

_WORST_FIRST = (Verdict.REFUTED, Verdict.UNKNOWN, Verdict.BOUNDED, Verdict.PROVED)
#: Clang's syntax trees are large, so only this many files are compared at once.
_BATCH = 8


def verify_folders(sources: Sources, request: Request, resources: Resources) -> list[Result]:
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
) -> list[Result]:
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
        reason = "it is a submodule that has moved to another commit, and is not checked out; try checking it out"
        moved = filter(is_wanted, moved_submodules(root, old, new))
        results += (unknown_file(after[0] / path, reason) for path in moved)
    up = os.path.relpath(root) + os.sep if root != Path.cwd() else ""
    names = {f"{before[0]}{os.sep}": f"{old}:", f"{after[0]}{os.sep}": up}
    places = {f"{side[0]}{os.sep}": up for side in (before, after)}
    files = {str(side[0]): str(root) for side in (before, after)}
    return [_respelled(each, *(partial(_replaced, table) for table in (names, places, files))) for each in results]


def _verify(
    comparison: Comparison, request: Request, resources: Resources, root: Path, mend: Callable[[], None] | None = None
) -> list[Result]:
    """The worst verdict on each symbol, since a header's function is part of many files. Refutations come first."""
    for name in (*request.names, *(each.function for each in request.assumed)):
        if not comparison.mentions(name):
            raise InputError(f"no C file of either version has the name {name}")
    with TemporaryDirectory() as folder:
        empty = Path(folder, "absent.c")
        empty.touch()
        results = list(_Review(comparison, request, resources, root, empty, mend).results())
    worst: dict[tuple[Position, str], Verification] = {}
    verdicts = (each for each in results if isinstance(each, Verification))
    for result in sorted(verdicts, key=lambda each: _WORST_FIRST.index(each.verdict)):
        worst.setdefault(
            (result.position._replace(file=os.path.normpath(result.position.file)), result.function), result
        )
    return [*worst.values(), *(each for each in results if isinstance(each, InputError))]


@dataclass
class _Review:
    """One run over the files that a change may reach."""

    comparison: Comparison
    request: Request
    resources: Resources
    #: The folder of the new version.
    root: Path
    #: It stands for a file that one side lacks.
    empty: Path
    #: A file that does not compile gets a second try after this.
    mend: Callable[[], None] | None

    def __post_init__(self) -> None:
        self._coverage = Coverage(self.comparison)
        self._errors: dict[Path, InputError] = {}
        self._has_failed = False

    def results(self) -> Iterator[Result]:
        found = [*self._compared(), *self._unseen()]
        gaps = self._coverage.gaps()
        others = OtherFlags(self.comparison, self._basis(), self._rerun, self.root, self.empty)
        if are_proved(found) and not self.comparison.has_flags:
            if (switched := others.switched(self._coverage.switches(gaps))) is not None:
                found, gaps = found + switched, []
            if are_proved(found):
                found += others.as_scripts_say()
        if are_proved(found) and not self.comparison.has_database:
            found += others.as_gcc_reads()
        yield from found
        first: dict[Path, Gap] = {}
        for gap in gaps:
            first.setdefault(gap.path, gap)
        yield from (unknown_file(self.root / each.path, each.reason, each.line) for each in first.values())

    def _rerun(self, comparison: Comparison) -> Rerun:
        is_repeated = bool(self._coverage.decided)
        review = replace(self, comparison=comparison, request=replace(self.request, is_repeated=is_repeated))
        results = list(review._compared())
        failed = sorted(review._errors.keys() - self._errors.keys())
        return Rerun(results, review._basis()._replace(failed=failed), review._coverage.gaps_beyond(self._coverage))

    def _basis(self) -> Basis:
        return Basis(self._coverage.decided, tuple(sorted(self.comparison.linked)))

    def _unseen(self) -> Iterator[Result]:
        """The files that do not compile, and the changed ones that none includes."""
        comparison = self.comparison
        # A file that does not compile by itself is judged as a part of those that include it.
        errors = {path: error for path, error in sorted(self._errors.items()) if not comparison.was_read(path)}
        edited = {path for path in errors if path in comparison.changed and comparison.is_wanted(path)}
        yield from (error for path, error in errors.items() if path in edited)
        if bystanders := {path: errors[path] for path in errors if path not in edited and self._may_be_affected(path)}:
            yield _unreadable(self.root, bystanders)
        yield from (unknown_file(self.root / path, reason) for path, reason in comparison.unread())

    def _may_be_affected(self, path: Path) -> bool:
        """Of a file that does not compile. With a header missing, nothing shows which names it uses."""
        return self._coverage.may_reach(path) or not self.comparison.lacks_headers(path, self.empty)

    def _compared(self) -> Iterator[Result]:
        """Amalgamations and tests that include compared files come last, since most only repeat them."""
        comparison, candidates = self.comparison, self.comparison.candidates()
        groups = self._compiled([path for path in candidates if path in comparison.changed])
        others = [path for path in candidates if path not in comparison.changed]
        parts = {path: {each for each in comparison.included(path) if each.suffix == ".c"} for path in others}
        groups |= self._compiled([path for path in others if not parts[path] or comparison.is_listed(path)])
        wholes = [path for path in others if parts[path] and not comparison.is_listed(path)]
        repeating = [path for path in wholes if _may_repeat(parts[path], groups, self._errors)]
        groups |= self._compiled([path for path in wholes if path not in repeating])
        included = sorted({part for path in repeating for part in parts[path] if len(groups.get(part, ())) == 1})
        files = {part: (each.old[0], each.new[0]) for part in included for each in groups[part]}
        waiting = list(linked(comparison, dict(sorted(groups.items())), self.empty))
        del groups
        yield from self._judged(waiting)
        if self._has_failed and not self.request.names:
            yield from self._left_out(repeating)
        else:
            groups = self._compiled(repeating, files)
            yield from self._judged([each for found in groups.values() for each in found])

    def _left_out(self, wholes: Sequence[Path]) -> Iterator[Verification]:
        """Their own code can differ only through a header."""
        for path in wholes:
            if any(each.suffix != ".c" for each in self.comparison.changed_in(path)):
                reason = "it includes C files and a changed header, and was left out since a change is not proved"
                yield unknown_file(self.root / path, f"{reason}; try --function for one of its own")
                return

    def _compiled(self, paths: Sequence[Path], parts: Parts | None = None) -> dict[Path, list[Group]]:
        """Those that differ."""

        def attempt(path: Path) -> list[Group] | InputError:
            try:
                return list(self.comparison.compiled(path, self.empty, parts))
            except InputError as error:
                return error

        with ThreadPoolExecutor(self.resources.processes) as pool:
            outcomes = dict(zip(paths, pool.map(attempt, paths), strict=True))
            if self.mend and (failed := [path for path in paths if isinstance(outcomes[path], InputError)]):
                self.mend()
                outcomes.update(zip(failed, pool.map(attempt, failed), strict=True))
        self._errors |= {path: each for path, each in outcomes.items() if isinstance(each, InputError)}
        return {path: each for path, each in outcomes.items() if isinstance(each, list) and each}

    def _judged(self, waiting: list[Group]) -> Iterator[Result]:
        """It empties `waiting`."""
        for old, new in (files for each in waiting for files in zip(each.old, each.new, strict=True)):
            self._coverage.add_file(old, new)
        for result in _verify_groups(self.comparison, waiting, self.request, self.resources):
            if isinstance(result, Verification):
                self._has_failed |= result.verdict is not Verdict.PROVED
                self._coverage.add_verdict(result.function, not result.is_conditional, result.constants)
            yield result


def _may_repeat(parts: Collection[Path], compared: Collection[Path], failed: Collection[Path]) -> bool:
    return any(each in compared for each in parts) and not any(each in failed for each in parts)


def _verify_groups(
    comparison: Comparison, waiting: list[Group], request: Request, resources: Resources
) -> Iterator[Result]:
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


def _unreadable(root: Path, errors: dict[Path, InputError]) -> Verification:
    """Files that the change has not touched are no bad input. Most likely they need another platform or a generator."""
    (path, error), *others = errors.items()
    reason = f"it may include what has changed, and does not compile: {error.cause} (at {error.position})"
    if others:
        reason += f"; the same goes for {len(others)} more file{'s' * (len(others) > 1)}"
    advice = "try -p with a compile_commands.json, so that only the files that you build are read, or --cflags"
    return unknown_file(root / path, f"{reason}; {advice}")


def _replaced(table: dict[str, str], text: str) -> str:
    for old, new in table.items():
        text = text.replace(old, new)
    return text


def _respelled(result: Result, *spellings: Callable[[str], str]) -> Result:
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
