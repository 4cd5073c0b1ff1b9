"""`burnish cc`, called from Python."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from burnish.driver import processes
from burnish.driver.build import BuildResult, build
from burnish.driver.command_line import read_command_line
from burnish.gc_tuning import collecting_seldom


@collecting_seldom()
def cc(arguments: Sequence[str | Path], *, cxx: bool = False, with_text: bool = False) -> BuildResult:
    """Run a compiler command line, such as `["-O3", "-c", "sum.c"]`. Diagnostics go to standard error.

    With `with_text`, the remark on each change carries the function's IR before and after it.
    """
    invocation = read_command_line([str(argument) for argument in arguments], cxx)
    invocation = invocation._replace(options=replace(invocation.options, with_text=with_text, keeps_remarks=True))
    return build(invocation) or BuildResult(processes.run(invocation.command()).returncode)
