"""`burnish analyze loops`: invariant work, and which loops can run in parallel."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from burnish import api
from burnish.cli.options import JsonFlag, ProgramOptions, SourceOptions
from burnish.cli.output import Output


def loops(
    *files: Path,
    parallel: Annotated[bool | None, Parameter(negative="--no-parallel")] = None,
    profile: Path | None = None,
    source: SourceOptions = SourceOptions(),
    work: ProgramOptions = ProgramOptions(),
    json: JsonFlag = False,
) -> None:
    """Find the work that each loop repeats, the line that holds it there, and whether the loop can run in parallel.

    Parameters
    ----------
    files
        C, LLVM IR or bitcode.
    parallel
        Whether to analyse the program's pointers for that last answer. By default, unless the program is very large.
    profile
        A profile of the program, for the probabilities of dependences.
    """
    with Output(json) as output, work.limit():
        output.emit_all(api.analyze_loops(source.sources(files, work.jobs), parallel=parallel, profile=profile))
