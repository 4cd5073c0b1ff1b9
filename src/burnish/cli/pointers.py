"""`burnish analyze pointers`: where each dereference goes, and how likely."""

from pathlib import Path

from burnish import api
from burnish.cli.options import JsonFlag, ProgramOptions, SourceOptions
from burnish.cli.output import Output
from burnish.cli.status import Status
from burnish.errors import InputError
from burnish.files import write_atomically


def pointers(
    *files: Path,
    profile: Path | None = None,
    check: Path | None = None,
    graph: Path | None = None,
    function: str | None = None,
    source: SourceOptions = SourceOptions(),
    work: ProgramOptions = ProgramOptions(),
    json: JsonFlag = False,
) -> Status | None:
    """Give the objects that each dereference reaches, with their probabilities. The files are one program.

    Parameters
    ----------
    profile
        Take the frequencies of branches and calls from this profile.
    check
        Instead of the targets, print how well they fit a profile recorded with -fburnish-profile-pointers.
    graph
        Also draw the points-to graph, in a file that ends in .svg or .dot.
    function
        Show only this function's dereferences, and draw only what its pointers reach.
    """
    if graph is not None and graph.suffix not in (".svg", ".dot"):
        raise InputError(f"the name of the graph, {graph}, must end in .svg or .dot")
    with work.limit():
        return _show(
            api.points_to(source.sources(files, work.jobs), profile=profile), profile, check, graph, function, json
        )


def _show(
    analysis: "api.PointsTo",
    profile: Path | None,
    check: Path | None,
    graph: Path | None,
    function: str | None,
    json: bool,
) -> Status | None:
    if function is not None and all(each.name != function for each in analysis.program.procedures):
        raise InputError(f"no function '{function}' is defined in these files")
    if graph is not None:
        draw = api.to_svg if graph.suffix == ".svg" else api.to_dot
        write_atomically(graph, draw(api.points_to_graph(analysis, function)))
    with Output(json) as output:
        if check is None or check != profile:
            for mismatch in analysis.program.mismatches:
                output.note(mismatch)
        if check is None:
            output.emit_all(each for each in api.analyze_pointers(analysis) if function in (None, each.function))
            return None
        findings = list(api.check_pointers(analysis, check))
        for finding in findings:
            (output.note if finding.kind == "profile" else output.emit)(finding)
        return Status.REFUTED if any(isinstance(finding, api.Violation) for finding in findings) else None
