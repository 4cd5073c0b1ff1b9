"""The commands under comparison, and building a program with one of them."""

import sysconfig
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness.timing import Command, Run, run
from burnish.toolchain.clang import clang_command

CLANG = tuple(clang_command())
BURNISH = (str(Path(sysconfig.get_path("scripts"), "burnish")),)
BURNISH_CC = (str(Path(sysconfig.get_path("scripts"), "burnish-cc")),)


def build(
    compiler: Sequence[str], files: Sequence[Path], output: Path, flags: Sequence[str], cwd: Path | None = None
) -> Run:
    """Compile and link, and give what that cost and printed."""
    return run(Command([*compiler, "-w", *flags, *files, "-o", output, "-lm"], cwd))
