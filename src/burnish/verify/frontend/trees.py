"""Finds the C files in which two versions of a project may differ, and those that must be linked to be compared."""

import filecmp
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

from burnish.errors import InputError
from burnish.files import read_bytes
from burnish.inputs import Unit
from burnish.ir.graph import reachable
from burnish.projects import Project
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.verify.frontend.c.compiled import Compiled
from burnish.verify.frontend.c.preprocess import preprocessed, tokens

_INCLUDE = re.compile(rb'(?:#|%:)\s*(?:include(?:_next)?|import|embed)\b\s*(?:[<"]([^>"\n]*))?')
_ENTERED = re.compile(rb'^# 1 "(?:[^"\n]*/)?([^"/\n]*)" 1', re.MULTILINE)
_COMMENT = re.compile(rb'("(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\')|/\*.*?\*/|//[^\n]*', re.DOTALL)
_OTHER_LANGUAGES = frozenset([".cc", ".cpp", ".cxx", ".C", ".hpp", ".hh", ".m", ".s", ".S", ".asm", ".y", ".l"])
#: In characters. A longer function is taken for no helper that a change has moved, and stays external code.
_LONGEST_HELPER = 3000


@dataclass
class Group:
    """Files that are compared as one module. A side that lacks one has an empty file in its place."""

    old: list[Compiled]
    new: list[Compiled]


class Comparison:
    def __init__(self, old: Project, new: Project, wanted: Callable[[Path], bool]) -> None:
        self._projects, self._wanted = (old, new), wanted
        self._present = set(old.files), set(new.files)
        self._all = sorted(self._present[0] | self._present[1])
        self._includes: dict[Path, set[str] | None] = {}
        #: The changed files that some compiled file has included.
        self._read: set[Path] = set()

    @cached_property
    def changed(self) -> set[Path]:
        old, new = self._projects
        both = self._present[0] & self._present[1]
        same = {path for path in both if filecmp.cmp(old.root / path, new.root / path, shallow=False)}
        return set(self._all) - same

    def candidates(self, fragments: Collection[Path] = ()) -> list[Path]:
        """The C files that have changed, that may include what has, or that are built otherwise.

        With no database, a file that includes other C files is taken for another way to build them. It is read only for
        those `fragments` that cannot be compiled alone.
        """
        sources = [path for path in self._all if path.suffix == ".c"]
        built = [path for path in sources if any(each.is_built(path) for each in self._projects)]
        has_database = self._projects[0].database is not None
        included = [path for path in self.changed if path.suffix != ".c" or has_database or path in fragments]
        names, wanted = ({path.name for path in each} for each in (included, filter(self._wanted, included)))

        def is_affected(path: Path) -> bool:
            is_amalgam = not has_database and sum(name.endswith(".c") for name in self._included_by(path) or ()) > 2
            causes = {each.name for each in fragments} if is_amalgam else names if self._wanted(path) else wanted
            return self._may_include(path, causes) or (self._wanted(path) and self._has_other_flags(path))

        edited = {path for path in sources if path in self.changed and self._wanted(path)}
        return sorted(edited.union(filter(is_affected, set(built) - edited)))

    def is_included(self, path: Path) -> bool:
        others = (each for each in self._all if each.suffix in (".c", ".h"))
        return any(path.name in (self._included_by(each) or ()) for each in others)

    @cached_property
    def _headers(self) -> list[Path]:
        return [path for path in self._all if path.suffix == ".h"]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in self._all:
            found.setdefault(path.name, []).append(path)
        return found

    def _included_by(self, path: Path) -> set[str] | None:
        """The last parts of the names that either version includes. None if a macro gives one."""
        if path not in self._includes:
            texts = (read_bytes(file).replace(b"\\\n", b"") for file in self._versions(path))
            found = [name for text in texts for name in _INCLUDE.findall(_COMMENT.sub(rb"\1 ", text))]
            self._includes[path] = {Path(os.fsdecode(name)).name for name in found} if all(found) else None
        return self._includes[path]

    def _versions(self, path: Path) -> list[Path]:
        return [
            each.root / path for each, present in zip(self._projects, self._present, strict=True) if path in present
        ]

    def _may_include(self, path: Path, names: Collection[str]) -> bool:
        """A flag may name a header too, and a generated one may include any."""
        if not names:
            return False
        flags = " ".join([*self._projects[0].cflags, *(word for each in self._projects for word in each.words(path))])
        forced = [each for each in self._headers if each.name in flags]

        def included(each: Path) -> list[Path]:
            return [found for name in self._included_by(each) or () for found in self._by_name.get(name, ())]

        reached = reachable([path, *forced], included)
        is_open = (
            any(self._included_by(each) is None for each in reached) or self._projects[0].database or " @" in flags
        )
        has_header = any(not name.endswith(".c") for name in names)
        return bool(is_open and has_header) or any(each.name in names for each in reached - {path})

    def _has_other_flags(self, path: Path) -> bool:
        old, new = self._projects
        return old.database != new.database and old.spelled_flags(path) != new.spelled_flags(path)

    def _units(self, path: Path, empty: Path) -> list[tuple[Unit, Unit]]:
        old, new = (
            [unit if path in present else Unit(empty, unit.cflags) for unit in project.units(path)]
            for project, present in zip(self._projects, self._present, strict=True)
        )
        return list(zip(old, new, strict=True) if len(old) == len(new) else product(old, new))

    def compiled(self, path: Path, empty: Path) -> Iterator[Group]:
        """In each way that it is built, unless both versions then come to the same tokens."""
        for old, new in self._units(path, empty):
            texts = preprocessed(old), preprocessed(new)
            names = {os.fsdecode(_unescaped(name)) for text in texts for name in _ENTERED.findall(text)}
            self._read.update(each for each in self.changed if each.name in names)
            if tokens(texts[0]) != tokens(texts[1]) or self._has_other_flags(path):
                yield Group([Compiled(old, texts[0])], [Compiled(new, texts[1])])

    def whole(self, path: Path, empty: Path) -> Group | None:
        """A file that is needed only for a helper that it defines, if it can be compiled."""
        try:
            [(old, new), *_] = self._units(path, empty)
            before, text = Compiled(old), preprocessed(new)
            return Group([before], [before if tokens(text) == tokens(before.preprocessed) else Compiled(new, text)])
        except InputError:
            return None

    def was_read(self, path: Path) -> bool:
        return path in self._read

    def unread(self) -> list[Path]:
        """The source files whose change no C file shows, once all candidates have been compiled."""
        sources = (path for path in self.changed - self._read if path.suffix in {".h", *_OTHER_LANGUAGES})

        def code(file: Path) -> list[bytes]:
            return _COMMENT.sub(rb"\1 ", read_bytes(file)).split()

        return sorted(
            path
            for path in sources
            if self._wanted(path) and (len(files := self._versions(path)) == 1 or code(files[0]) != code(files[1]))
        )

    def helper_files(self, group: Group) -> list[Path]:
        """Those that define a function which only one side of the group calls or defines."""
        defined, declared = _symbols(group, is_defined=True), _symbols(group, is_defined=False)
        found = []
        for side, project in enumerate(self._projects):
            # Code that was only added is no part of a helper that was moved.
            moved = (declared[side] - declared[1 - side]) | (defined[1 - side] - defined[side])
            names = [
                name for name in moved - LIBRARY_FUNCTIONS.keys() if name.isidentifier() and _loses_code(group, side)
            ]
            files = [path for path in project.files if path.suffix == ".c" and project.is_built(path)] if names else []
            texts = {path: read_bytes(project.root / path) for path in files}
            for name in sorted(names):
                owners = [path for path in files if _defines_helper(texts[path], name.encode())]
                found += owners if len(owners) == 1 else []
        return list(dict.fromkeys(found))


def _unescaped(name: bytes) -> bytes:
    """A line marker spells some bytes in octal."""
    return name.decode("unicode_escape").encode("latin-1")


def _symbols(group: Group, is_defined: bool) -> list[set[str]]:
    sides = ([each for file in side for each in file.module.functions.values()] for side in (group.old, group.new))
    return [{each.name for each in side if not each.is_local and each.is_definition == is_defined} for side in sides]


def _loses_code(group: Group, side: int) -> bool:
    """Whether the other side has tokens that this one lacks."""
    own, other = (
        tokens(b" ".join(file.preprocessed for file in each)) for each in (group.old, group.new)[:: 1 - 2 * side]
    )
    rest = iter(own)
    return not all(token in rest for token in other)


def _defines_helper(text: bytes, name: bytes) -> bool:
    found = name in text and re.search(
        rb"^(?!static)(?:\w[^\n;{}]*?\b)?%b\s*\([^;{}]*\)\s*\{" % name, text, re.MULTILINE
    )
    return bool(found and len(text[found.end() :].partition(b"\n}")[0]) <= _LONGEST_HELPER)


def linked(comparison: Comparison, groups: dict[Path, list[Group]], empty: Path) -> Iterator[Group]:
    """The groups, with those joined that a helper has moved between. A file built in several ways stays alone."""
    single = {path: each[0] for path, each in groups.items() if len(each) == 1}
    links = {path: set(comparison.helper_files(group)) - {path} for path, group in single.items()}
    for path, helpers in list(links.items()):
        for helper in helpers - groups.keys() - single.keys():
            if (group := comparison.whole(helper, empty)) is not None:
                single[helper], links[helper] = group, set()
        helpers &= single.keys()
        for helper in helpers:
            links[helper].add(path)
    seen: set[Path] = set()
    for path, each in groups.items():
        if path not in single:
            yield from each
        elif path not in seen:
            members = sorted(reachable([path], links.__getitem__))
            seen.update(members)
            yield from _joined([single[member] for member in members])


def _joined(parts: Sequence[Group]) -> Sequence[Group]:
    """Files that define one name twice belong to different programs."""
    whole = Group([file for part in parts for file in part.old], [file for part in parts for file in part.new])
    for side in (whole.old, whole.new):
        names = [name for file in side for name in file.exported]
        if len(names) != len(set(names)):
            return parts
    return [whole]
