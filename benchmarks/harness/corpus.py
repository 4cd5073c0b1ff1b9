"""The real programs that `corpus/programs.toml` describes: building one, and running its check."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.build import build
from benchmarks.harness.rows import Settings
from benchmarks.harness.timing import Command, Run, run
from burnish.inputs import Sources

_QUICK_PROGRAMS = 2


@dataclass(frozen=True)
class Program:
    name: str
    #: Absolute, as are the include folders among the flags.
    files: tuple[Path, ...]
    flags: tuple[str, ...]
    arguments: tuple[str, ...]
    cwd: Path
    #: Picks the part of the output on which all builds must agree.
    compare: str

    @property
    def sources(self) -> Sources:
        return Sources(self.files, self.flags)

    def build(self, compiler: Sequence[str], output: Path, flags: Sequence[str]) -> Run:
        return build(compiler, self.files, output, [*flags, *self.flags])

    def command(self, binary: Path) -> Command:
        """The program's own check, which fails with a status other than 0."""
        return Command([binary, *self.arguments], self.cwd)

    def answer(self, finished: Run) -> list[str]:
        found = re.findall(self.compare, finished.stdout)
        if not found:
            raise RuntimeError(f"the output of {self.name} lacks {self.compare!r}")
        return found

    def check(self, binary: Path) -> list[str]:
        return self.answer(run(self.command(binary)))


def programs(settings: Settings) -> list[Program]:
    """The corpus; in a quick run, its first programs."""
    root = settings.corpus
    manifest = tomllib.loads((settings.shared / "corpus" / "programs.toml").read_text())
    found = [
        Program(
            name=name,
            files=tuple(file for pattern in entry["files"] for file in sorted(root.glob(pattern))),
            flags=tuple(f"-I{root / flag[2:]}" if flag.startswith("-I") else flag for flag in entry.get("flags", ())),
            arguments=tuple(entry.get("args", ())),
            cwd=root / entry.get("cwd", "."),
            compare=entry.get("compare", "(?s).*"),
        )
        for name, entry in manifest.items()
    ]
    return found[:_QUICK_PROGRAMS] if settings.quick else found
