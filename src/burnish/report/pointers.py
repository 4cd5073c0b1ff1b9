"""The report's share of pointer analysis: targets, what they mean for loops, and the busiest functions' graphs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from burnish.analysis.callgraph import CallGraph, whole_programs
from burnish.analysis.loop_dependence.parallel import parallel_loops_of
from burnish.analysis.loop_dependence.reloads import reloads_of
from burnish.analysis.pointers.alias_probability import Dependences
from burnish.analysis.pointers.analysis import PointsTo
from burnish.analysis.pointers.findings import OTHERS, PointerTargets, Reporter
from burnish.analysis.pointers.graph import PointsToGraphs
from burnish.analysis.pointers.program import FRONT_END
from burnish.inputs import parse_file, read_text
from burnish.ir.debuginfo import function_position
from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.report.graphs import to_records
from burnish.report.model import Drawing
from burnish.report.partial_results import PartialResult
from burnish.report.project import Project

_MOST_TARGETS = 6
_MOST_DRAWINGS = 200
_MOST_ARROWS = 30


def report_pointers(project: Project, found: PartialResult) -> None:
    """The analysis edits the IR that it reads, and names values as a profile does, so it loads its own."""
    programs = whole_programs(project.modules)
    if len(programs) > 1:
        found.omit(f"the files are taken as {len(programs)} programs", "some define the same function")
    called: set[tuple[str, str]] = set()
    for members in programs:
        units = [project.units[index] for index in members]
        modules = [parse_file(unit.path, read_text(unit, FRONT_END)) for unit in units]
        analysis = PointsTo(modules, project.counts)
        uncalled = {} if analysis.provenance.has_stray_calls else _uncalled(analysis, modules)
        called.update(map(_place, analysis.instances))
        found.uncalled = {place: runs for place, runs in (found.uncalled | uncalled).items() if place not in called}
        _report(analysis, _busiest_first(analysis, project), found)


def _uncalled(analysis: PointsTo, modules: Sequence[Module]) -> dict[tuple[str, str], bool]:
    """A file without `main` may be a library, whose other users call what it exports or hands out."""
    uncalled = [function for function in analysis.program.procedures if function not in analysis.instances]
    graph = CallGraph(modules)
    offered = [each for each in uncalled if graph.has_unseen_callers(each) and "main" not in each.module.functions]
    usable = set(map(_place, reachable(offered, graph.callees)))
    return {place: place in usable for place in map(_place, uncalled)}


def _place(function: Function) -> tuple[str, str]:
    """The same for each copy of a header's function."""
    return function_position(function).file, function.name


def _busiest_first(analysis: PointsTo, project: Project) -> list[Function]:
    """Without the inline functions of the C library, which only this form of the IR has."""
    ranks = {function.name: rank for rank, function in enumerate(project.functions)}
    functions = (function for function in analysis.program.procedures if function.name in ranks)
    return sorted(functions, key=lambda function: ranks[function.name])


def _report(analysis: PointsTo, functions: Sequence[Function], found: PartialResult) -> None:
    reporter = Reporter(analysis)

    def targets(function: Function) -> Iterator[PointerTargets]:
        return (_shortened(reporter.finding(site)) for site in analysis.program.procedures[function].dereferences)

    found.visit(functions, targets)
    dependences = Dependences(analysis)
    found.visit(functions, partial(reloads_of, dependences), "the needless reads of ")
    found.unfinished = "some graphs, and which loops can run in parallel, are left out"
    _draw(analysis, functions, found)
    found.visit(functions, partial(parallel_loops_of, dependences), "the parallel loops of ")
    found.unfinished = "some of the programs are left out"


def _draw(analysis: PointsTo, functions: Sequence[Function], found: PartialResult) -> None:
    graphs = PointsToGraphs(analysis)
    if arrows := graphs.arrows(None, _MOST_ARROWS):
        found.drawings.append(Drawing(to_records(arrows)))
    with_pointers = [function for function in functions if analysis.program.procedures[function].dereferences]
    for function in with_pointers[:_MOST_DRAWINGS]:
        if arrows := graphs.arrows(function.name, _MOST_ARROWS):
            found.drawings.append(Drawing(to_records(arrows), function.name, function_position(function).file))
    if len(with_pointers) > _MOST_DRAWINGS:
        why = "of the page's size; burnish analyze pointers --function F --graph F.svg draws any"
        found.omit(f"only the {_MOST_DRAWINGS} busiest functions have a points-to graph", why)


def _shortened(finding: PointerTargets) -> PointerTargets:
    if len(finding.targets) <= _MOST_TARGETS:
        return finding
    named = ((name, share) for name, share in finding.targets.items() if name != OTHERS)
    likeliest = dict(islice(named, _MOST_TARGETS - 1))
    return replace(finding, targets=likeliest | {OTHERS: max(1 - sum(likeliest.values()), 0.0)})
