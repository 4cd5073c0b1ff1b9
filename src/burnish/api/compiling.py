"""`burnish cc`, called from Python."""

from collections.abc import Sequence
from pathlib import Path

from burnish.driver import processes
from burnish.driver.build import BuildResult, build
from burnish.driver.command_line import read_command_line


def cc(arguments: Sequence[str | Path], *, cxx: bool = False) -> BuildResult:
    """Run a compiler command line, such as `["-O3", "-c", "sum.c"]`. Diagnostics go to standard error."""
    invocation = read_command_line([str(argument) for argument in arguments], cxx)
    return build(invocation) or BuildResult(processes.run(invocation.command()).returncode)
