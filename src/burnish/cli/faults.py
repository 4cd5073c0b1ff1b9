"""`burnish analyze faults`: where bit flips matter, and how much."""

import math
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from burnish import api
from burnish.cli.options import JsonFlag, SourceOptions, Words, WorkOptions
from burnish.cli.output import Output


def faults(
    *files: Path,
    function: Words = (),
    flips: Annotated[int, Parameter(name=("--flips", "-k"))] = 1,
    distance: Literal["hamming", "l1", "l2", "linf"] = "hamming",
    signed: bool = False,
    scale: int = 4,
    unroll: int = 300,
    lines: bool = False,
    source: SourceOptions = SourceOptions(),
    work: WorkOptions = WorkOptions(),
    json: JsonFlag = False,
) -> None:
    """For each instruction, prove that bit flips in its result are masked, or bound the error in the outputs.

    Parameters
    ----------
    files
        C, LLVM IR or bitcode. IR is taken as it is; C is not optimised.
    function
        Only this function; may be repeated.
    flips
        At most this many bits flip in the instruction's results, during one call.
    distance
        How the error is measured.
    signed
        Read the outputs as signed numbers, for l1, l2 and linf.
    scale
        The most alternatives that the fixpoint keeps apart at a loop's header.
    unroll
        The most iterations that are followed one by one. With 0, all loops are left to the fixpoint.
    lines
        One result for each source line.
    """
    model = api.FaultModel(flips=flips, distance=api.Distance(api.Norm(distance), signed), scale=scale, unroll=unroll)
    with Output(json) as output:
        resources = work.resources(output.progress)
        sources = source.sources(files, work.jobs)
        sites = api.analyze_faults(sources, model, functions=function, resources=resources)
        output.emit_all(api.faults_by_line(sites) if lines else sites)
        masked, caught = sum(site.masked for site in sites), sum(site.caught for site in sites)
        unbounded = sum(site.radius == math.inf and not site.caught for site in sites)
        bounded = len(sites) - masked - caught - unbounded
        output.note(f"{len(sites)} sites: {masked} masked, {caught} caught, {bounded} bounded, {unbounded} unbounded")
