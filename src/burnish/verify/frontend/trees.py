"""Finds the C files in which two versions of a project may differ, and those that must be linked to be compared."""

import filecmp
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product, starmap, takewhile, zip_longest
from operator import eq
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inputs import Unit, as_built
from burnish.ir.graph import reachable
from burnish.projects import Configuration, Project
from burnish.toolchain.gcc_macros import gcc_identities
from burnish.toolchain.preprocessed_text import marked_file, passages, without_line_markers, words_of
from burnish.toolchain.source_text import without_comments
from burnish.verify.frontend.amalgamations import further_words, private_names
from burnish.verify.frontend.build_options import Setting, settings
from burnish.verify.frontend.c.compiled import Compiled
from burnish.verify.frontend.c.preprocess import clang, dependencies, preprocessed, unmarked
from burnish.verify.frontend.c.tokens import TOKEN, tokens
from burnish.verify.frontend.interface import is_reserved
from burnish.verify.frontend.outline import Includes, Outline, identifiers, includes, may_define
from burnish.verify.frontend.unread import (
    ONLY_OTHER_PATHS,
    OTHER_LANGUAGES,
    Build,
    has_assembly,
    has_same_code,
    is_build_script,
    why_it_matters,
)

_FORCING = re.compile("-include|-imacros")
_POSITION_BUILTIN = re.compile(rb"__builtin_(LINE|COLUMN)")
_PLAIN_NAME = re.compile(r"[\w.+-]+", re.ASCII)
#: In characters. A longer function is taken for no helper that a change has moved, and stays external code.
_LONGEST_HELPER = 3000


@dataclass
class Group:
    """Files that are compared as one module. A side that lacks one has an empty file in its place."""

    old: list[Compiled]
    new: list[Compiled]

    @property
    def exported(self) -> list[set[str]]:
        return [{name for file in side for name in file.exported} for side in (self.old, self.new)]


#: The two versions of each C file that has been compared by itself, and that others include.
Parts = Mapping[Path, tuple[Compiled, Compiled]]


class Comparison:
    def __init__(self, old: Project, new: Project, wanted: Callable[[Path], bool], names: Collection[str]) -> None:
        """`wanted` chooses the paths that count, and `names`, unless it is empty, the symbols that get a verdict."""
        self._projects, self.is_wanted, self._names = (old, new), wanted, set(names)
        self._present = set(old.files), set(new.files)
        self._all = sorted(self._present[0] | self._present[1])
        self._included_by, self._text = cache(self._read_includes), cache(read_bytes)
        self._real = cache(lambda name: marked_file(name).resolve())
        #: The real paths of the headers that have been read under any flags, other than the system's.
        self._own_headers: set[Path] = set()
        self._forget_readings()

    def _forget_readings(self) -> None:
        #: The files that some compiled file has included.
        self._read: set[Path] = set()
        #: By side and real path, the units that have read it.
        self._readers: dict[tuple[int, Path], list[Unit]] = {}
        #: The C files that have been compared, or found to be the same.
        self._visited: list[Path] = []
        #: The C files that have been linked with others.
        self.linked: set[Path] = set()

    @property
    def has_flags(self) -> bool:
        """Whether the user or a database has said how the files are compiled."""
        return any(each.cflags or each.database for each in self._projects)

    @property
    def has_database(self) -> bool:
        return any(each.database for each in self._projects)

    def with_flags(self, flags: Sequence[str]) -> "Comparison":
        other = copy(self)
        old, new = (replace(each, cflags=[*each.cflags, *flags]) for each in self._projects)
        other._projects = old, new
        other._forget_readings()
        return other

    def scripts(self) -> list[Path]:
        """Those of the new version that lie above a file in question, or that such a one may include."""
        folders = {folder for path in (*self.changed, *self._visited) for folder in path.parents}
        found = filter(is_build_script, sorted(self._present[1]))
        return [path for path in found if path.parent in folders or path.suffix in (".mk", ".cmake")]

    def build_settings(self) -> list[Setting]:
        """A macro counts if a file in question names it, or if any file includes what it stands for."""
        if not (scripts := self.scripts()):
            return []
        code = (path for path in self._all if path.suffix in (".c", ".h"))
        texts = [macro for path in code for macro in self._included_by(path).macros]
        texts += self.involved_texts()
        is_named = cache(lambda name: any(name.encode() in text for text in texts))
        root = self._projects[1].root.absolute()
        return settings({root / path: self.text(1, path) for path in scripts}, is_named)

    @cached_property
    def changed(self) -> set[Path]:
        old, new = self._projects
        both = self._present[0] & self._present[1]
        same = {path for path in both if filecmp.cmp(old.root / path, new.root / path, shallow=False)}
        return set(self._all) - same

    @cached_property
    def _relinked(self) -> list[Path]:
        old, new = (each.folder_links for each in self._projects)
        return sorted(path for path in old.keys() & new.keys() if old[path] != new[path])

    def candidates(self) -> list[Path]:
        """The C files that have changed, that may include what has, or that are built otherwise."""
        sources = [path for path in self._all if path.suffix == ".c"]
        built = [path for path in sources if any(each.is_built(path) for each in self._projects)]
        names, wanted = ({path.name for path in each} for each in (self.changed, filter(self.is_wanted, self.changed)))

        def is_affected(path: Path) -> bool:
            if not self.is_wanted(path):
                return self._may_include(path, wanted)
            return bool(self._relinked) or self._may_include(path, names) or self._has_other_flags(path)

        edited = {path for path in sources if path in self.changed and self.is_wanted(path)}
        return sorted(edited.union(filter(is_affected, set(built) - edited)))

    @cached_property
    def _includable(self) -> list[Path]:
        """With the files of neither version, by their full paths. One of those may include one of the project's."""
        return [*self._all, *self._projects[0].foreign_files()]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in self._includable:
            found.setdefault(path.name, []).append(path)
        return found

    def _read_includes(self, path: Path) -> Includes:
        """Those of either version."""
        return includes(b"\n".join(self._texts_of(path)))

    def _texts_of(self, path: Path) -> Iterator[bytes]:
        return map(self._text, self._versions(path) or [path])

    def _included_files(self, path: Path) -> list[Path]:
        return [found for name in self._included_by(path).files for found in self._by_name.get(name, ())]

    def included(self, path: Path) -> set[Path]:
        """All that it names, directly or not, in any branch."""
        return reachable(self._included_files(path), self._included_files) - {path}

    def involved(self) -> list[Path]:
        """The visited files that may read a change, and all of the new version that they include."""
        return self._involved_on(1)

    def _involved_on(self, side: int) -> list[Path]:
        trees = [{path, *self.included(path)} for path in self._visited]
        reading = (tree for tree in trees if not tree.isdisjoint(self.changed))
        read = (self._projects[side].relative(real) for reader, real in self._readers if reader == side)
        return sorted(self._present[side].intersection(set(read).union(*reading)))

    def involved_texts(self) -> list[bytes]:
        """Of those files in either version, of other headers that are not the system's, and of the flags."""
        own = (self.text(side, path) for side in (0, 1) for path in self._involved_on(side))
        others = (self._text(path) for path in sorted(self._own_headers) if path.is_file())
        return list(dict.fromkeys([*own, *others, *map(os.fsencode, self._projects[1].cflags)]))

    def has(self, side: int, path: Path) -> bool:
        return path in self._present[side]

    def text(self, side: int, path: Path) -> bytes:
        """It is empty if that side lacks the file."""
        return self._text(self._projects[side].root / path) if path in self._present[side] else b""

    def real_path(self, side: int, path: Path) -> Path:
        return (self._projects[side].root / path).resolve()

    def readers(self, side: int, path: Path) -> Sequence[Unit]:
        return self._readers.get((side, self.real_path(side, path)), ())

    def _versions(self, path: Path) -> list[Path]:
        return [
            each.root / path for each, present in zip(self._projects, self._present, strict=True) if path in present
        ]

    def _may_include(self, path: Path, names: Collection[str]) -> bool:
        """A flag may name a header too, and a generated one may include any."""
        if not names:
            return False
        flags = " ".join([*self._projects[0].cflags, *(word for each in self._projects for word in each.words(path))])
        forced = [each for each in self._includable if each.name in flags] if _FORCING.search(flags) else []
        reached = reachable([path, *forced], self._included_files)
        macros = {macro for each in reached for macro in self._included_by(each).macros}
        is_open = " @" in f" {flags}" or any(self._may_name_file(macro, flags, reached) for macro in macros)
        may_generate = self._projects[0].database is not None and any(not name.endswith(".c") for name in names)
        return is_open or may_generate or any(each.name in names for each in reached - {path})

    def _may_name_file(self, macro: bytes, flags: str, reached: Collection[Path]) -> bool:
        """An `#include` of a macro that nothing defines lies in a branch that is not selected."""
        texts = (text for path in reached for text in self._texts_of(path) if macro in text)
        return not macro or os.fsdecode(macro) in flags or any(may_define(text, macro) for text in texts)

    def _has_other_flags(self, path: Path) -> bool:
        old, new = self._projects
        return old.database != new.database and old.spelled_builds(path) != new.spelled_builds(path)

    def _configurations(self, side: int, path: Path, empty: Path) -> list[Configuration]:
        """A side that lacks the file, or whose database alone does, has an empty one."""
        own, other = self._projects[side], self._projects[1 - side]
        is_there = path in self._present[side] and (own.is_built(path) or not other.is_built(path))
        found = (own if is_there else other).configurations(path)
        return found if is_there else [each._replace(unit=replace(each.unit, path=empty)) for each in found]

    def _units(self, path: Path, empty: Path) -> Iterator[Sequence[Unit]]:
        """The two versions, in each way that the build's compiler may read them."""
        old, new = (self._configurations(side, path, empty) for side in (0, 1))
        for before, after in zip(old, new, strict=True) if len(old) == len(new) else product(old, new):
            if before.compiler == after.compiler:
                yield from as_built([before.unit, after.unit], after.build)
            else:
                alone = (as_built([each.unit], each.build) for each in (before, after))
                yield from ([*first, *second] for first, second in product(*alone))

    def compiled(self, path: Path, empty: Path, parts: Parts | None = None) -> Iterator[Group]:
        """In each way that it is built, unless both versions come to the same tokens, or it only repeats `parts`."""
        for old, new in self._units(path, empty):
            is_built_alike = not self._has_other_flags(path)
            if is_built_alike and self._reads_no_change(path, new):
                continue
            texts = self._preprocessed(0, old), self._preprocessed(1, new)
            if is_built_alike and (_are_alike(*texts) or (parts and self._only_repeats(texts, parts))):
                continue
            before, after = Compiled(old, texts[0]), Compiled(new, texts[1])
            if not is_built_alike or not _are_alike(before.preprocessed, after.preprocessed):
                yield Group([before], [after])
        self._visited.append(path)

    def lacks_headers(self, path: Path, empty: Path) -> bool:
        """Whether not even its old version can be preprocessed, with flags that have not changed."""
        try:
            for old, _ in () if self._has_other_flags(path) or self._relinked else self._units(path, empty):
                dependencies(old)
        except InputError:
            return True
        return False

    def old_error(self, path: Path, empty: Path) -> InputError | None:
        """What keeps its old version from compiling, with clang's name for that kind of error."""
        try:
            for old, _ in self.with_flags(["-fdiagnostics-show-category=name"])._units(path, empty):
                clang(old, "-fsyntax-only", old.operand)
        except InputError as error:
            return error
        return None

    def own_words(self, text: bytes) -> tuple[bytes, ...]:
        """Those of a preprocessed text, without the system's headers. One of the project's may pass for such."""
        found = list(passages(text))
        names = {each.file for each in found if each.is_system}
        system = {name for name in names if not any(each.relative(self._real(name)) for each in self._projects)}
        return words_of(b" ".join(each.text for each in found if not each.is_system or each.file not in system))

    def texts(self, path: Path, empty: Path) -> list[bytes]:
        """Its two versions, preprocessed, where there is no database. From one that cannot be on, they are empty."""
        texts = [b"", b""]
        with suppress(InputError):
            for side, unit in enumerate(next(self._units(path, empty))):
                texts[side] = unmarked(unit)
                self._note_headers(texts[side])
        return texts

    def _note_headers(self, text: bytes) -> None:
        own = (each for each in passages(text) if each.is_included_here and not each.is_system)
        self._own_headers.update(self._real(each.file) for each in own)

    def changed_in(self, path: Path) -> list[Path]:
        """The changed files that it may include."""
        return [each for each in sorted(self.changed) if self._may_include(path, {each.name})]

    def _reads_no_change(self, path: Path, unit: Unit) -> bool:
        """A quick test for a file that is a candidate only because a macro or the build may name what it includes."""
        names = {each.name for each in self.changed}
        is_plain = (
            self._present[0] == self._present[1] and not self._relinked and all(map(_PLAIN_NAME.fullmatch, names))
        )
        if not is_plain or path in self.changed or any("-M" in flag or "depend" in flag for flag in unit.cflags):
            return False
        files = dependencies(unit)
        return path.name in files and names.isdisjoint(files)

    def _only_repeats(self, texts: Sequence[bytes], parts: Parts) -> bool:
        entered = {self._projects[1].relative(self._real(name)) for name in {each.file for each in passages(texts[1])}}
        files = [pair for path, pair in parts.items() if path in entered]
        words = further_words(texts, files)
        if words is None or (words & self._names).difference(*(new.syntax.spans for _, new in files)):
            return False
        return all(words.isdisjoint(private_names(*pair)) for pair in files)

    def _preprocessed(self, side: int, unit: Unit) -> bytes:
        """An absolute path may lead both sides to one version of a header, which would hide its change."""
        project, text = self._projects[side], preprocessed(unit)
        self._note_headers(text)
        entered = {self._real(each.file) for each in passages(text) if each.is_included_here}
        # A file that includes itself is not thereby a part of another.
        entered.discard(own := unit.path.resolve())
        self._read.update(path for path, real in self._real_changed[side].items() if real in entered)
        for real in (own, *entered):
            self._readers.setdefault((side, real), []).append(_frozen(unit))
        for real in sorted(entered):
            if path := project.relative(real):
                self._read.add(path)
            namesakes = self._present[side].intersection(self._by_name.get(real.name, ()))
            if path and namesakes and path in self.changed and real != project.root.resolve() / path:
                cause = f"it includes another version's {path}; a relative path or -I would lead to its own"
                raise InputError(cause, Position(str(unit.path)))
        return text

    @cached_property
    def _real_changed(self) -> list[dict[Path, Path]]:
        return [{path: (each.root / path).resolve() for path in self.changed} for each in self._projects]

    def whole(self, path: Path, empty: Path) -> Group | None:
        """A file that is needed only for a helper that it defines, if it compiles, and in just one way."""
        try:
            (old, new), *others = self._units(path, empty)
            if others:
                return None
            texts = self._preprocessed(0, old), self._preprocessed(1, new)
            before = Compiled(old, texts[0])
            return Group([before], [before if _are_alike(*texts) else Compiled(new, texts[1])])
        except InputError:
            return None

    def was_read(self, path: Path) -> bool:
        return path in self._read

    def unread(self) -> Iterator[tuple[Path, str]]:
        """Once all candidates have been compiled, the changes that no C file shows, each with a reason."""
        for path in filter(self.is_wanted, sorted(self.changed - self._read)):
            if reason := why_it_matters(self._versions(path), self._build):
                yield path, reason
        in_c = (path for path in self.changed if path in self._read or path.suffix == ".c")
        shared = {path for path in in_c if not has_same_code(self._versions(path))}
        for path in (path for path in self._all if shared and path.suffix in OTHER_LANGUAGES and self.is_wanted(path)):
            if headers := shared & self.included(path):
                yield path, f"it is not C, and includes {min(headers)}, which has changed; {ONLY_OTHER_PATHS}"
        for path in filter(self.is_wanted, self._relinked):
            yield path, "it is a link to another folder than it was; try comparing those two folders"

    @cached_property
    def _build(self) -> Build:
        files = [file for path in self._all for file in self._versions(path)]
        return Build(
            has_databases=self._projects[0].database != self._projects[1].database,
            scripts=list(filter(is_build_script, files)),
            assembly=list(filter(has_assembly, files)),
            new_stems={path.stem for path in self._present[1]} - {path.stem for path in self._present[0]},
        )

    def is_listed(self, path: Path) -> bool:
        """Whether a database says that the file is built."""
        return bool(self._projects[1].words(path))

    def _mentions(self, side: int, path: Path, name: str) -> bool:
        word, text = name.encode(), self._text(self._projects[side].root / path)
        return word in text and bool(re.search(rb"\b%b\b" % re.escape(word), without_comments(text)))

    def mentions(self, name: str) -> bool:
        """Whether a C file or header of either version has this word."""
        files = ((side, path) for side in (0, 1) for path in self._present[side] if path.suffix in (".c", ".h"))
        return any(self._mentions(side, path, name) for side, path in files)

    def linking_with(self, name: str, group: Group) -> Path | None:
        """An old file, other than the group's changed ones, that uses or defines the symbol, and may get a new one."""
        old = self._projects[0]
        own = {file.unit.path for file in group.old} & {old.root / path for path in self.changed}
        code = (path for path in old.files if path.suffix in {".c", ".h", *OTHER_LANGUAGES})
        naming = [path for path in code if old.root / path not in own and self._mentions(0, path, name)]
        headers = {path.name for path in naming if path.suffix == ".h"}
        for path in old.files if naming else ():
            if path.suffix in OTHER_LANGUAGES and path in naming:
                return path
            is_other = path.suffix == ".c" and old.is_built(path) and old.root / path not in own
            if is_other and (path in naming or self._may_include(path, headers)) and self._may_link(path, name):
                return path
        return None

    def _may_link(self, path: Path, name: str) -> bool:
        """An old file that does not compile may. So may one that has the name in lines that other macros select."""
        old = self._projects[0]
        try:
            ways = (way for each in old.configurations(path) for way in as_built([each.unit], each.build))
            files = [Compiled(unit) for [unit] in ways]
        except InputError:
            return True
        symbols = (each.module.functions.get(name) or each.module.variables.get(name) for each in files)
        if any(symbol and not symbol.is_local for symbol in symbols):
            return True
        parts = self._present[0].intersection([path, *self.included(path)])
        if self.has_database or (self.has_flags and not any(gcc_identities(self.text(0, part)) for part in parts)):
            return False
        written = {
            (self.real_path(0, part), line) for part in parts for line in _lines_with(name, self.text(0, part), 1)
        }
        read = {
            (self._real(each.file), line)
            for file in files
            for each in passages(file.preprocessed)
            for line in _lines_with(name, each.text, each.line - 1)
        }
        return not written <= read

    def helper_files(self, group: Group) -> list[Path]:
        """Those that define a function which only one side of the group calls or defines."""
        defined, declared = _symbols(group, is_defined=True), _symbols(group, is_defined=False)
        found = []
        for side, project in enumerate(self._projects):
            # Code that was only added is no part of a helper that was moved.
            moved = (declared[side] - declared[1 - side]) | (defined[1 - side] - defined[side])
            # A file that defines a name of the C library's may be for another platform.
            own = (name for name in moved if name in defined[1 - side] or not is_reserved(name))
            names = [name for name in own if name.isidentifier() and _loses_code(group, side)]
            sources = [path for path in project.files if path.suffix == ".c" and project.is_built(path)]
            others = [path for path in project.files if path.suffix in {".h", *OTHER_LANGUAGES}]
            texts = {path: self._text(project.root / path) for path in sources + others} if names else {}
            for name in sorted(map(str.encode, names)):
                # Of two definitions one may be a test's stub, and nothing shows which is linked.
                owners = [path for path, text in texts.items() if _may_define(text, name, path.suffix == ".h")]
                if len(owners) == 1 and owners[0] in sources and _defines_helper(texts[owners[0]], name):
                    found += owners
        return list(dict.fromkeys(found))


def is_deliberate(error: InputError) -> bool:
    """Whether one that `Comparison.old_error` gives is an `#error`."""
    return "[User-Defined Issue]" in error.cause


def _frozen(unit: Unit) -> Unit:
    """As the key of a cache."""
    return replace(unit, cflags=tuple(unit.cflags))


def _are_alike(old: bytes, new: bytes) -> bool:
    """Whether they have the same tokens, and those in the same places if a builtin makes a value of its place."""
    return old == new or (_have_same_tokens(old, new) and not _POSITION_BUILTIN.search(new))


def _have_same_tokens(old: bytes, new: bytes) -> bool:
    """Only the text from the first line that differs to the first token that does need be split."""
    lines = [without_line_markers(text).split(b"\n") for text in (old, new)]
    # Only a raw string spans lines.
    common = 0 if b'R"(' in old else sum(takewhile(bool, map(eq, *lines)))
    words = ((each[0] for each in TOKEN.finditer(b"\n".join(side[common:]))) for side in lines)
    return all(starmap(eq, zip_longest(*words)))


def _lines_with(name: str, text: bytes, first: int) -> list[int]:
    """By their numbers, from that of the first."""
    lines = Outline(text).lines if name.encode() in text else {}
    return [number + first - 1 for number, line in lines.items() if name in identifiers(line)]


def _symbols(group: Group, is_defined: bool) -> list[set[str]]:
    sides = ([each for file in side for each in file.module.functions.values()] for side in (group.old, group.new))
    return [{each.name for each in side if not each.is_local and each.is_definition == is_defined} for side in sides]


def _loses_code(group: Group, side: int) -> bool:
    """Whether the other side has tokens that this one lacks."""
    texts = [b" ".join(file.preprocessed for file in each) for each in (group.old, group.new)]
    own, other = tokens(texts[side]), tokens(texts[1 - side])
    rest = iter(own)
    return not all(token in rest for token in other)


def _may_define(text: bytes, name: bytes, is_header: bool) -> bool:
    """Whether it has a body for the function, or names it at the left margin other than in a plain prototype."""
    body = rb"^(?!static)[\w \t*]*\b%b\s*\([^;{}]*\)\s*\{" % name
    other = rb'^(?![\s#]|static)[^\n{}=]*\b%b\b(?!\s*\([^;{}"]*\)\s*;)' % name
    pattern = body if is_header else body + b"|" + other
    return name in text and bool(re.search(pattern, without_comments(text), re.MULTILINE))


def _defines_helper(text: bytes, name: bytes) -> bool:
    found = name in text and re.search(
        rb"^(?!static)(?:\w[^\n;{}]*?\b)?%b\s*\([^;{}]*\)\s*\{" % name, text, re.MULTILINE
    )
    return bool(found and len(text[found.end() :].partition(b"\n}")[0]) <= _LONGEST_HELPER)


def linked(comparison: Comparison, groups: dict[Path, list[Group]], empty: Path) -> Iterator[Group]:
    """The groups, with those joined that code or data has moved between. A file built in several ways stays alone."""
    single = {path: each[0] for path, each in groups.items() if len(each) == 1}
    exported = {path: group.exported for path, group in single.items()}
    gainers = {name: path for path, (old, new) in exported.items() for name in new - old}
    links = {path: {gainers[name] for name in old - new if name in gainers} for path, (old, new) in exported.items()}
    for path, others in links.items():
        [moved, *_] = _joined([single[each] for each in (path, *sorted(others))])
        links[path] = others.union(comparison.helper_files(moved)) - {path}
    for path, helpers in list(links.items()):
        for helper in helpers - groups.keys() - single.keys():
            if (group := comparison.whole(helper, empty)) is not None:
                single[helper], links[helper] = group, set()
        helpers.intersection_update(single)
        for helper in helpers:
            links[helper].add(path)
    seen: set[Path] = set()
    for path, each in groups.items():
        if path not in single:
            yield from each
        elif path not in seen:
            members = sorted(reachable([path], links.__getitem__))
            seen.update(members)
            comparison.linked.update(members if len(members) > 1 else ())
            yield from _joined([single[member] for member in members])


def _joined(parts: Sequence[Group]) -> Sequence[Group]:
    """Files that define one name twice belong to different programs."""
    whole = Group([file for part in parts for file in part.old], [file for part in parts for file in part.new])
    for side in (whole.old, whole.new):
        names = [name for file in side for name in file.exported]
        if len(names) != len(set(names)):
            return parts
    return [whole]
