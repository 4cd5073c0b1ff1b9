"""Where nothing says how the files are built, compares a proved change under other flags too, until one fails."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

from burnish.errors import InputError
from burnish.toolchain.gcc_macros import gcc_identities
from burnish.verify.frontend.build_options import DIALECT, Setting
from burnish.verify.frontend.coverage import Gap
from burnish.verify.frontend.footprint import Versions
from burnish.verify.frontend.reports import unknown_file, with_reason
from burnish.verify.frontend.trees import Comparison, is_deliberate
from burnish.verify.verdict import Verdict, Verification

Result = Verification | InputError
#: Code that so many macros select is compared under each setting of them.
_MOST_SWITCHES = 3
_Flags = tuple[str, ...]


class Basis(NamedTuple):
    """What the verdicts of one comparison rest on."""

    #: The functions that are decided for any caller.
    decided: frozenset[str]
    #: The files that were linked with others.
    linked: tuple[Path, ...]
    #: The files that compile only without its flags, and so have no verdicts.
    failed: Sequence[Path] = ()


class Rerun(NamedTuple):
    results: list[Result]
    basis: Basis
    #: The branches that it does not select, and that only its flags let the change reach.
    gaps: list[Gap]


def are_proved(results: Sequence[Result]) -> bool:
    return all(isinstance(each, Verification) and each.verdict is Verdict.PROVED for each in results)


class OtherFlags:
    def __init__(
        self, comparison: Comparison, basis: Basis, rerun: Callable[[Comparison], Rerun], root: Path, empty: Path
    ) -> None:
        """`root` is the folder of the new version, and `empty` stands for a file that one side lacks."""
        self._comparison, self._rerun, self._root, self._empty = comparison, rerun, root, empty
        #: The comparisons so far, by their flags.
        self._bases: dict[_Flags, Basis] = {(): basis}
        self._footprint = cache(self._own_footprint)
        #: The options of the build scripts with which the files can be read.
        self._accepted: list[_Flags] = []

    def switched(self, macros: Sequence[str]) -> list[Result] | None:
        """The verdicts under each setting of the macros. None if those do not settle it."""
        if not 0 < len(macros) <= _MOST_SWITCHES:
            return None
        found: list[Result] = []
        for chosen in (each for size in range(len(macros)) for each in combinations(macros, size + 1)):
            results, basis, gaps = self._under(tuple(f"-D{macro}" for macro in chosen))
            found += results
            if not basis.failed and not are_proved(results):
                break
            if basis.failed or not all(gap.macros and gap.macros.issubset(macros) for gap in gaps):
                return None
        return found

    def as_scripts_say(self) -> Iterator[Result]:
        """The verdicts under those options of the build scripts that bear on the change, with each switch so far."""
        waiting = list(product(self._bases, self._comparison.build_settings()))
        for switches, setting in waiting:
            results, is_refused = self._as_set(switches, setting)
            yield from results
            if not are_proved(results):
                return
            # An option that needs a library which is not here must not hide the others.
            singles = ((switches, Setting(setting.script, (flag,))) for flag in setting.flags if is_refused)
            waiting += [each for each in singles if each not in waiting]

    def as_gcc_reads(self) -> Iterator[Result]:
        """The verdicts with the macros of each GCC that the code tells apart, with the switches and options too."""
        for options in dict.fromkeys([*self._bases, *self._accepted]):
            own_code, readings = cache(self._own_code), set()
            for flags in self._with_identities(options):
                if (code := own_code(flags)) != own_code(options) and code not in readings:
                    readings.add(code)
                    yield from (results := self._as_gcc(options, flags))
                    if not are_proved(results):
                        return

    def _with_identities(self, options: _Flags) -> Iterator[_Flags]:
        """To read the files as one GCC may lead to a further header, which tells others apart."""
        texts: list[bytes] = []
        while texts != (texts := self._comparison.involved_texts()):
            yield from ((*options, *each) for each in gcc_identities(b"\n".join([*texts, *map(os.fsencode, options)])))

    def _as_gcc(self, options: _Flags, flags: _Flags) -> list[Result]:
        """GCC may accept what clang cannot read with its macros, unless that is an `#error`."""
        is_new, is_refused = self._survey(flags)
        results, has_failed = self._compared(flags) if is_new else ([], False)
        as_clang, as_gcc = map(self._comparison.with_flags, (options, flags))
        for path in self._paths(as_gcc) if is_refused or has_failed else ():
            error = as_gcc.old_error(path, self._empty)
            if error and not is_deliberate(error) and not as_clang.old_error(path, self._empty):
                reason = "clang cannot read it; try -p with a compile_commands.json that names your compiler"
                results += self._marked(flags, [unknown_file(self._root / path, reason)])
        return results

    def _own_code(self, flags: _Flags) -> tuple[tuple[bytes, ...], ...]:
        other = self._comparison.with_flags(flags)
        return tuple(other.own_words(text) for path in self._paths(other) for text in other.texts(path, self._empty))

    def _paths(self, comparison: Comparison) -> list[Path]:
        """The files that may differ, and those that have been linked with them."""
        return sorted({*comparison.candidates(), *(path for basis in self._bases.values() for path in basis.linked)})

    def _as_set(self, switches: _Flags, setting: Setting) -> tuple[list[Result], bool]:
        """With whether the old version of some file does not compile so."""
        flags = (*switches, *setting.usable)
        is_new, is_refused = self._survey(flags)
        if setting.is_computed:
            reason = "it has options that bear on the change, whose values it computes; try --cflags or -p"
            line = unknown_file(self._root / setting.script.relative_to(self._root.absolute()), reason)
            return [line] if is_new or (is_refused and len(setting.flags) == 1) else [], is_refused
        results, has_failed = self._compared(flags) if is_new else ([], False)
        self._accepted += [] if is_refused or has_failed else [flags]
        return results, is_refused or has_failed

    def _compared(self, flags: _Flags) -> tuple[list[Result], bool]:
        """With whether some file does not compile so."""
        (results, basis, gaps), other = self._under(flags), self._comparison.with_flags(flags)
        broken = (path for path in basis.failed if not other.old_error(path, self._empty))
        lines = [unknown_file(self._root / path, "it no longer compiles") for path in broken]
        lines += (unknown_file(self._root / each.path, each.reason, each.line) for each in gaps)
        return [*results, *self._marked(flags, lines)], bool(basis.failed)

    def _survey(self, flags: _Flags) -> tuple[bool, bool]:
        """Whether the files read as in no comparison so far, and whether the flags keep one from being read."""
        other = self._comparison.with_flags(flags)
        alike, is_refused = [each for each in self._bases if _dialect(each) == _dialect(flags)], False
        links = {basis.linked for basis in self._bases.values() if basis.linked}
        for paths in (*((path,) for path in other.candidates()), *links):
            if (versions := self._versions(other, paths)) is None:
                is_refused |= self._footprint((), paths) is not None
                continue
            footprint = cache(versions.footprint)
            bases = ((each, self._bases[each]) for each in alike)
            alike = [each for each, at in bases if footprint(at.decided) == self._footprint(each, paths)]
        return not alike, is_refused

    def _own_footprint(self, flags: _Flags, paths: Sequence[Path]) -> bytes | None:
        """In a comparison that has been made."""
        basis, versions = self._bases[flags], self._versions(self._comparison.with_flags(flags), paths)
        is_read = set(paths).isdisjoint(basis.failed)
        return versions.footprint(basis.decided) if versions and is_read else None

    def _versions(self, comparison: Comparison, paths: Sequence[Path]) -> Versions | None:
        """Of one file, or of several as one. None if an old version cannot be read."""
        old, new = zip(*(comparison.texts(path, self._empty) for path in paths), strict=True)
        return Versions([b"".join(old), b"".join(new)]) if all(old) else None

    def _under(self, flags: _Flags) -> Rerun:
        rerun = self._rerun(self._comparison.with_flags(flags))
        self._bases[flags] = rerun.basis
        return rerun._replace(results=self._marked(flags, rerun.results))

    def _marked(self, flags: _Flags, results: Sequence[Result]) -> list[Result]:
        """Each reason begins with the flags."""
        spelled = " ".join(flags).replace(f"{self._root.absolute()}{os.sep}", "")
        spelled = re.sub(r"-fgnuc-version=(\S+).*", r"the macros of GCC \1", spelled)
        return [
            with_reason(each, f"with {spelled}, {each.reason}") if isinstance(each, Verification) else each
            for each in results
        ]


def _dialect(flags: _Flags) -> set[str]:
    return set(filter(DIALECT.fullmatch, flags))
