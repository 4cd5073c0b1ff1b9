"""Where the user has given no flags, compares a change that is proved under others too, until one comparison fails."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from burnish.errors import InputError
from burnish.verify.frontend.build_options import DIALECT
from burnish.verify.frontend.footprint import Footprint
from burnish.verify.frontend.reports import unknown_file, with_reason
from burnish.verify.frontend.trees import Comparison
from burnish.verify.verdict import Verdict, Verification

Result = Verification | InputError
#: Code that so many macros select is compared under each setting of them.
_MOST_SWITCHES = 3


class Rerun(NamedTuple):
    results: list[Result]
    #: The files that compile only without its flags.
    failed: list[Path]


def are_proved(results: Sequence[Result]) -> bool:
    return all(isinstance(each, Verification) and each.verdict is Verdict.PROVED for each in results)


@dataclass(frozen=True)
class OtherFlags:
    comparison: Comparison
    rerun: Callable[[Comparison], Rerun]
    #: The folder of the new version.
    root: Path
    #: It stands for a file that one side lacks.
    empty: Path

    def switched(self, macros: Sequence[str]) -> list[Result] | None:
        """The verdicts under each setting of the macros. None if those do not settle it."""
        if not 0 < len(macros) <= _MOST_SWITCHES:
            return None
        found: list[Result] = []
        for chosen in (each for size in range(len(macros)) for each in combinations(macros, size + 1)):
            results, failed = self._under([f"-D{macro}" for macro in chosen])
            if failed:
                return None
            found += results
            if not are_proved(results):
                break
        return found

    def as_scripts_say(self, decided: Collection[str]) -> Iterator[Result]:
        """The verdicts under those options of the build scripts that bear on the change."""
        footprint = cache(lambda path: Footprint(self.comparison.preprocessed(path, self.empty), decided))
        tried: set[tuple[frozenset[object], ...]] = {(frozenset(), frozenset())}
        for setting in self.comparison.build_settings():
            other = self.comparison.with_flags(setting.usable)
            texts = ((path, other.preprocessed(path, self.empty)) for path in other.candidates())
            differences = (footprint(path).differences(each) for path, each in texts if any(each))
            effect = frozenset().union(*differences), frozenset(filter(DIALECT.fullmatch, setting.flags))
            if effect in tried:
                continue
            tried.add(effect)
            results, failed = self._under(setting.usable)
            broken = [path for path in failed if other.compiled_before(path, self.empty)]
            if setting.is_computed or broken:
                cause = f"with which {broken[0]} no longer compiles" if broken else "whose values it computes"
                reason = f"it has options that bear on the change, {cause}; try --cflags or -p"
                results = [unknown_file(self.root / setting.script.relative_to(self.root.absolute()), reason)]
            yield from results
            if not are_proved(results):
                return

    def _under(self, flags: Sequence[str]) -> Rerun:
        """Each reason begins with the flags."""
        results, failed = self.rerun(self.comparison.with_flags(flags))
        spelled = " ".join(flags).replace(f"{self.root.absolute()}{os.sep}", "")
        marked = [
            with_reason(each, f"with {spelled}, {each.reason}") if isinstance(each, Verification) else each
            for each in results
        ]
        return Rerun(marked, failed)
