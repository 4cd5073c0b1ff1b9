"""What the topics share. A topic is a module `benchmarks/<topic>.py` with `rows(settings) -> Iterator[Row]`."""

from benchmarks.harness.build import BURNISH, BURNISH_CC, CLANG, build
from benchmarks.harness.corpus import Program, programs
from benchmarks.harness.rows import Row, Settings, Skipped, geometric_mean
from benchmarks.harness.timing import Command, Run, compare, cpu_seconds, run

__all__ = [
    "BURNISH",
    "BURNISH_CC",
    "CLANG",
    "Command",
    "Program",
    "Row",
    "Run",
    "Settings",
    "Skipped",
    "build",
    "compare",
    "cpu_seconds",
    "geometric_mean",
    "programs",
    "run",
]
