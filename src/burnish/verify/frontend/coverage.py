"""Finds the changes to C files and headers on which no verdict bears, since the code that they reach was not compiled.

It works on names. A macro, type or variable has changed if its definition has, or if that names one which has. So has a
`static` function, unless it was compiled: then its verdict speaks for it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from burnish.inputs import Unit
from burnish.ir.graph import reachable
from burnish.toolchain.preprocessed_text import marked_file, passages
from burnish.verify.frontend.c.compiled import Compiled
from burnish.verify.frontend.c.preprocess import clang
from burnish.verify.frontend.declarations import declarations, decoded
from burnish.verify.frontend.outline import Branch, Outline, identifiers
from burnish.verify.frontend.trees import Comparison
from burnish.verify.frontend.unread import ONLY_OTHER_PATHS, without_remarks

_OLD, _NEW = 0, 1
_OTHER_FLAGS = "try --cflags or -p, with the flags of a build that includes it"


class Gap(NamedTuple):
    path: Path
    line: int
    reason: str
    #: Of an `#if`, those that decide it.
    macros: frozenset[str] = frozenset()


class _Reading(NamedTuple):
    """What the preprocessor has selected in one unit."""

    #: By file, those that hold code or a directive other than `#if` and its kin.
    lines: dict[Path, set[int]]
    #: Those that the compiler or any file defines or undefines.
    macros: set[str]


class Coverage:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._outline = cache(lambda side, path: Outline(comparison.text(side, path)))
        self._reading = cache(_reading)
        #: The names in the declarations that have changed, and those among them that other programs may use.
        self._edited, self._offered = set[str](), set[str]()
        #: The names that compiled code defines or uses.
        self._used = set[str]()
        #: For each name, those whose declarations use it.
        self._users: dict[str, set[str]] = defaultdict(set)
        #: The compiled `static` functions are kept apart. Only a verdict for some calls passes a change on to them.
        self._static_callers: dict[str, set[str]] = defaultdict(set)
        #: The functions that have a verdict, and those whose verdict is only for the calls that were compiled.
        self._judged, self._conditional = set[str](), set[str]()
        #: The variables that a proof may take for constants, since their own file does not write them.
        self._statics = set[str]()
        #: Those that a verdict may rest on, and that other branches may write.
        self._constants = set[str]()

    def add_file(self, old: Compiled, new: Compiled) -> None:
        compiled = {*old.c_names.values(), *new.c_names.values()}
        exported = set(new.exported)
        before, after = (set(declarations(each.preprocessed)) for each in (old, new))
        self._used.update(compiled, new.module.variables)
        variables = new.module.variables.values()
        self._statics.update(each.name for each in variables if each.is_local and each.definition.kind == "global")
        for each in before | after:
            names, words = each.names, each.words
            self._used |= words - names
            is_compiled = each.has_body and not names.isdisjoint(compiled)
            users, own = (self._static_callers, names - exported) if is_compiled else (self._users, names)
            for word in words - names:
                users[word] |= own
            if not is_compiled and each not in after:
                self._edited |= names
                self._offered |= set() if each.has_body else each.members or names

    def add_verdict(self, function: str, holds_for_any_caller: bool, constants: Iterable[str]) -> None:
        self._constants.update(constants)
        self._judged.add(function)
        self._conditional.update(() if holds_for_any_caller else [function])

    @cached_property
    def decided(self) -> frozenset[str]:
        """Once all verdicts are added, the functions that are so for any caller, in each file that has the name."""
        return frozenset(self._judged - self._conditional)

    def gaps(self) -> list[Gap]:
        """Once all files and verdicts are added. Code that given flags do not select is no part of the question."""
        edited = [path for path in self._shown if self._comparison.is_wanted(path)]
        found: list[Gap] = []
        if not self._comparison.has_flags:
            found += (gap for path in edited for gap in self._in_edits(path))
            found += (
                gap for path in (self._involved if self._seeds else ()) for gap in self._in_users(path, self._affected)
            )
        return found + [gap for path in edited for gap in self._unused(path)]

    def gaps_beyond(self, other: "Coverage") -> list[Gap]:
        """Under further flags the change may reach further names, which a branch that is still not selected uses."""
        names = self._affected - other._affected if self._seeds - other._seeds else set()
        return [gap for path in (self._involved if names else ()) for gap in self._in_users(path, names)]

    def switches(self, gaps: Sequence[Gap]) -> list[str]:
        """The macros that decide the gaps, if nothing sets them and it only matters whether they are defined."""
        if not gaps or not all(gap.macros for gap in gaps):
            return []
        macros = sorted({macro for gap in gaps for macro in gap.macros})
        outlines = [self._outline(side, path) for side in (_OLD, _NEW) for path in {*self._involved, *self._shown}]
        taken = set[str]().union(*(each.valued for each in outlines), *(self._set_macros(gap.path) for gap in gaps))
        # To define one of the compiler's own does not make it another compiler.
        return [] if any(macro in taken or macro.startswith("_") for macro in macros) else macros

    def may_reach(self, includer: Path) -> bool:
        """Whether the change may alter a file that could not be read, in a way that no verdict shows."""
        changed = self._comparison.changed_in(includer)
        own = {includer, *self._comparison.included(includer)}.difference(changed)
        if any(self._outline(_NEW, path).used() & self._statics for path in own):
            return True
        for path in changed:
            old, new = (self._outline(side, path) for side in (_OLD, _NEW))
            names = old.used() | new.used() | old.macros.keys() | new.macros.keys()
            if path not in self._shown or old.other_directives != new.other_directives or names & self._affected:
                return True
            # With the includer's macros, a function that is decided may be another.
            outside = own - self._comparison.included(path)
            if any(names & self._outline(_NEW, each).macros.keys() for each in outside):
                return True
        return False

    @cached_property
    def _shown(self) -> list[Path]:
        """The changed files that the compiler has read: the new version, or the old one of a file that is gone."""
        comparison = self._comparison
        sides = {path: _NEW if comparison.has(_NEW, path) else _OLD for path in sorted(comparison.changed)}
        return [path for path, side in sides.items() if comparison.readers(side, path)]

    def _changed_macros(self, path: Path) -> set[str]:
        old, new = (self._outline(side, path).macros for side in (_OLD, _NEW))
        return {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}

    @cached_property
    def _seeds(self) -> set[str]:
        conditional = reachable(self._conditional, lambda name: self._static_callers[name] - self.decided)
        return (self._edited - self.decided).union(
            conditional, self._constants, *map(self._changed_macros, self._shown)
        )

    @cached_property
    def _involved(self) -> list[Path]:
        return self._comparison.involved()

    @cached_property
    def _macro_users(self) -> dict[str, set[str]]:
        users: dict[str, set[str]] = defaultdict(set)
        for path in self._involved:
            for name, lines in self._outline(_NEW, path).macros.items():
                for word in identifiers(b"\n".join(lines)) - {"define", "undef"}:
                    users[word].add(name)
        return users

    @cached_property
    def _affected(self) -> set[str]:
        return reachable(self._seeds, lambda name: (self._users[name] - self.decided) | self._macro_users[name])

    def _in_edits(self, path: Path) -> Iterator[Gap]:
        outlines = [self._outline(side, path) for side in (_OLD, _NEW)]
        for side in (_NEW, _OLD):
            others = Counter(each.words for each in outlines[1 - side].branches)
            added = Counter(each.words for each in outlines[side].branches) - others
            edited = (each for each in outlines[side].branches if each.words in added)
            for branch in self._unselected(side, path, edited):
                yield _gap(path, branch, "it changes a branch of #if that was not compiled")
        old, new = (Counter(branch.tests for branch in each.branches) for each in outlines)
        is_on_both_sides = self._comparison.text(_OLD, path) and self._comparison.has(_NEW, path)
        for branch in (*outlines[_NEW].branches, *outlines[_OLD].branches) if is_on_both_sides else ():
            if old[branch.tests] != new[branch.tests] and branch.macros and branch.macros - self._fixed_macros(path):
                yield _gap(path, branch, "it changes an #if, which other builds may decide otherwise")

    def _set_macros(self, path: Path) -> set[str]:
        readers = (unit for side in (_OLD, _NEW) for unit in self._comparison.readers(side, path))
        return set[str]().union(*(self._reading(unit).macros for unit in readers))

    def _fixed_macros(self, path: Path) -> set[str]:
        """Those that the project's files set, and that are neither defaults nor made of what its scripts name."""
        if not (scripts := self._comparison.scripts()):
            return set()
        text = without_remarks(b"\n".join(self._comparison.text(_NEW, each) for each in scripts))
        words = decoded(re.findall(rb"(?:-[DU])?(\w+)", text))
        outlines = [self._outline(_NEW, each) for each in self._involved]
        own = {name for each in outlines for name in each.macros}.difference(*(each.probed for each in outlines))
        return (own & self._set_macros(path)) - reachable(words, self._macro_users.__getitem__)

    def _in_users(self, path: Path, affected: set[str]) -> Iterator[Gap]:
        outline = self._outline(_NEW, path)
        if not (names := outline.used() & affected):
            return
        if not self._comparison.readers(_NEW, path):
            yield Gap(path, 1, f"it uses {self._described(names)}, and was not compiled; {_OTHER_FLAGS}")
            return
        used = {each: names & (outline.used(each.lines) | each.macros) for each in outline.branches}
        for branch in self._unselected(_NEW, path, (each for each in used if used[each] and outline.used(each.lines))):
            yield _gap(path, branch, f"a branch of #if that was not compiled uses {self._described(used[branch])}")

    def _described(self, affected: set[str]) -> str:
        name = min(affected)
        return f"{name}, which {'a proof takes for a constant' if name in self._constants else 'has changed'}"

    def _unused(self, path: Path) -> Iterator[Gap]:
        """What a header offers to other programs."""
        if path.suffix == ".c":
            return
        old, new = (self._outline(side, path) for side in (_OLD, _NEW))
        unused = (self._offered & old.used() & new.used()) - self._used
        for name in self._changed_macros(path) & old.macros.keys() & new.macros.keys():
            spellings = reachable([name], self._macro_users.__getitem__)
            if all(spellings.isdisjoint(self._outline(_NEW, each).used()) for each in self._involved):
                unused.add(name)
        if unused:
            cause = f"it changes {min(unused)}, which no compiled code uses, but another program may"
            yield Gap(path, 1, f"{cause}; {ONLY_OTHER_PATHS}")

    def _unselected(self, side: int, path: Path, branches: Iterable[Branch]) -> Iterator[Branch]:
        """But not those that no macro can select, or that lie in one."""
        file, dead = self._comparison.real_path(side, path), range(0)
        for branch in branches:
            selected = (self._reading(unit).lines[file] for unit in self._comparison.readers(side, path))
            if branch.lines.start in dead or not all(each.isdisjoint(branch.lines) for each in selected):
                continue
            if branch.macros:
                yield branch
            else:
                dead = branch.lines


def _gap(path: Path, branch: Branch, cause: str) -> Gap:
    advice = f"try --cflags or -p, with the flags of your build for {' and '.join(sorted(branch.macros))}"
    return Gap(path, branch.lines.start - 1, f"{cause}; {advice}", frozenset(branch.macros))


def _reading(unit: Unit) -> _Reading:
    text = clang(unit, "-E", "-fdirectives-only", "-dD", "-dI", unit.operand).stdout
    found: dict[Path, set[int]] = defaultdict(set)
    real = cache(lambda name: marked_file(name).resolve())
    for passage in passages(text):
        lines = enumerate(passage.text.split(b"\n"), passage.line - 1)
        found[real(passage.file)].update(number for number, line in lines if line.strip())
    return _Reading(found, decoded(re.findall(rb"(?m)^#(?:define|undef) (\w+)", text)))
