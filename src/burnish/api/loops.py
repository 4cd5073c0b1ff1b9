"""`burnish analyze loops`, called from Python."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from burnish.analysis.callgraph import whole_programs
from burnish.analysis.invariance_findings import analyse_loops
from burnish.errors import Position
from burnish.findings import Finding
from burnish.inputs import SUMMARISED, Sources, load
from burnish.ir.model import instruction_count

#: In instructions. Beyond this, the pointer analysis takes several times as long as all the rest.
_LARGEST_PROGRAM = 100_000


def analyze_loops(sources: Sources, *, parallel: bool | None = None, profile: Path | None = None) -> Iterator[Finding]:
    """For each loop: its chunks' invariance degrees or the lines that hold them, and whether it can run in parallel.

    The last, and what a loop reads again in vain, need the whole program's pointers. Unless `parallel` says, they are
    left out for a very large program.
    """
    files = load(sources, SUMMARISED)
    functions = [function for loaded in files for function in loaded.module.definitions()]
    for function in functions:
        yield from analyse_loops(function)
    size = sum(instruction_count(function.blocks) for function in functions)
    if parallel or (parallel is None and (profile or size <= _LARGEST_PROGRAM)):
        for members in whole_programs([loaded.module for loaded in files]):
            program = replace(sources, files=[files[index].path for index in members])
            yield from _by_pointers(program, profile)
    elif parallel is None:
        message = "this program is large, so which of its loops can run in parallel is found only with --parallel"
        yield Finding(position=Position(str(files[0].path)), function="", message=message)


def _by_pointers(program: Sources, profile: Path | None) -> Iterator[Finding]:
    from burnish.analysis.loop_dependence.parallel import parallel_loops_of
    from burnish.analysis.loop_dependence.reloads import reloads_of
    from burnish.analysis.pointers.alias_probability import Dependences
    from burnish.api.pointers import points_to

    dependences = Dependences(points_to(program, profile=profile))
    for function in dependences.analysis.program.procedures:
        yield from parallel_loops_of(dependences, function)
        yield from reloads_of(dependences, function)
