"""Runs every analysis on a project, each in a worker of its own and within a budget, and ranks what they find."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from burnish.analysis.faults.vulnerability import FaultHeat, fault_heat, with_program_shares
from burnish.analysis.fuzzy.findings import LikelyAnalysis
from burnish.analysis.growth.findings import analyse_growth
from burnish.analysis.heap.allocators import Allocators
from burnish.analysis.heap.findings import analyse_heap
from burnish.analysis.invariance_findings import analyse_loops
from burnish.analysis.pointers.call_promotion import PromotedCallGraph
from burnish.errors import Position
from burnish.findings import Finding, Remark
from burnish.inputs import Unit
from burnish.report.model import Omission, Report
from burnish.report.outline import FunctionIndex, Outline
from burnish.report.partial_results import Analysis, PartialResult, failure_reason
from burnish.report.pointers import report_pointers
from burnish.report.project import Project
from burnish.report.ranking import most_worth_acting_on
from burnish.workers import Crashed, Done, Outcome, Resources, map_items
from burnish.workers.cpu_timeout import OutOfTime, cpu_timeout

#: The CPU time of each analysis.
DEFAULT_SECONDS = 60.0
#: A worker that waits on clang, or is stuck in a library, is killed after so many times its budget by the clock.
_PATIENCE, _LEAST_WAIT = 10, 600.0

#: What `burnish cc` says of a file.
Compiler = Callable[[Unit], Iterable[Remark]]


@dataclass(frozen=True)
class _Task:
    analysis: str
    position: Position
    run: Callable[[PartialResult], None]


def run_analyses(
    project: Project, compiler: Compiler, analyses: Sequence[Analysis], resources: Resources, *, faults: bool
) -> Report:
    """`analyses` are the caller's own. They run in its process, without a budget."""
    seconds = resources.timeout or DEFAULT_SECONDS
    tasks = list(_tasks(project, compiler, faults, is_remote=resources.cluster is not None))
    limits = replace(resources, timeout=max(_PATIENCE * seconds, _LEAST_WAIT))
    results = list(map(_collect, tasks, map_items(partial(_run, Path.cwd(), seconds), tasks, limits)))
    for analysis in analyses:
        results.append(PartialResult(getattr(analysis, "__name__", "your analysis"), tasks[0].position))
        results[-1].visit(project.functions, analysis)

    outlines = _without_dead_calls(project.outlines.values(), results)
    index = FunctionIndex(outlines)
    found = _each_once([*project.notes, *(finding for each in results for finding in each.findings)], index)
    findings = [finding for finding in found if not isinstance(finding, Omission)]
    return Report(
        files=[unit.path for unit in project.units],
        profile=project.profile,
        top=most_worth_acting_on(findings, index, is_profiled=project.profile is not None),
        findings=findings,
        omissions=[finding for finding in found if isinstance(finding, Omission)],
        functions=outlines,
        drawings=[drawing for each in results for drawing in each.drawings],
    )


def _without_dead_calls(outlines: Iterable[Outline], results: Iterable[PartialResult]) -> list[Outline]:
    """The estimate of calls knows nothing of pointers, and the points-to analysis knows what cannot run."""
    resolved = cache(lambda file: Path(file).resolve())
    uncalled = {(resolved(file), name): runs for each in results for (file, name), runs in each.uncalled.items()}

    def corrected(each: Outline) -> Outline:
        can_run = uncalled.get((resolved(each.position.file), each.name))
        return each if can_run is None else replace(each, calls=0.0, can_run=can_run)

    return sorted(map(corrected, outlines), key=lambda each: -each.peak)


def _tasks(project: Project, compiler: Compiler, faults: bool, is_remote: bool) -> Iterator[_Task]:
    """The longest first, so that the workers end together."""

    def on_project(name: str, analysis: Callable[[Project, PartialResult], None]) -> _Task:
        run = partial(_on_a_copy, analysis, project.units, project.profile) if is_remote else partial(analysis, project)
        return _Task(name, Position(str(project.units[0].path)), run)

    yield on_project("pointers", report_pointers)
    yield on_project("growth and heap", _growth_and_heap)
    for unit in project.units:
        yield _Task(f"changes in {unit.path.name}", Position(str(unit.path)), partial(_changes, compiler, unit))
    yield on_project("likely", _likely)
    if faults:
        yield on_project("fault heat", _fault_heat)
    yield on_project("loops", _loops)


def _on_a_copy(
    analysis: Callable[[Project, PartialResult], None],
    units: Sequence[Unit],
    profile: Path | None,
    found: PartialResult,
) -> None:
    """A cluster's worker inherits nothing, and so loads the project for itself."""
    project = Project(units, profile, Resources(jobs=1))
    found.findings += project.notes
    analysis(project, found)


def _changes(compiler: Compiler, unit: Unit, found: PartialResult) -> None:
    found.findings.extend(compiler(unit))


def _likely(project: Project, found: PartialResult) -> None:
    analysis_of = cache(lambda module: LikelyAnalysis(module, project.evidence))
    found.visit(project.functions, lambda function: analysis_of(function.module).findings_of(function))


def _fault_heat(project: Project, found: PartialResult) -> None:
    found.visit(project.functions, lambda function: fault_heat(function, project.outlines[function].calls))
    heats = [each for each in found.findings if isinstance(each, FaultHeat)]
    found.findings = [
        *with_program_shares(heats),
        *(each for each in found.findings if not isinstance(each, FaultHeat)),
    ]


def _loops(project: Project, found: PartialResult) -> None:
    found.visit(project.functions, analyse_loops)


def _growth_and_heap(project: Project, found: PartialResult) -> None:
    """They share the resolving of calls through pointers. A leak or a quadratic loop is a finding of its own here."""
    graph = PromotedCallGraph(project.modules)
    try:
        for heap in analyse_heap(graph, Allocators()):
            found.findings += [replace(heap, leaks=()), *heap.leaks]
    except Exception as error:
        found.omit("the heap is left out", failure_reason(error))
    found.unfinished = "growth is left out"
    for growth in analyse_growth(graph):
        found.findings += [replace(growth, quadratic=()), *growth.quadratic]


def _run(folder: Path, seconds: float, task: _Task) -> PartialResult:
    found = PartialResult(task.analysis, task.position)
    try:
        with contextlib.chdir(folder), cpu_timeout(seconds):
            task.run(found)
    except (OutOfTime, Exception) as error:
        found.omit(found.unfinished, failure_reason(error) if isinstance(error, Exception) else str(error))
    return found


def _collect(task: _Task, outcome: Outcome[PartialResult]) -> PartialResult:
    if isinstance(outcome, Done):
        return outcome.value
    lost = PartialResult(task.analysis, task.position)
    ending = f"failed: {outcome.reason}" if isinstance(outcome, Crashed) else f"took over {outcome.seconds:.0f} s"
    lost.omit(lost.unfinished, f"its process {ending}")
    return lost


def _each_once(findings: Iterable[Finding], index: FunctionIndex) -> list[Finding]:
    """In the order of the source. Headers, macros and inlining make analyses say the same thing many times."""
    distinct: dict[tuple[str, int, int, str, str, str], Finding] = {}
    for finding in findings:
        file, line, column = finding.position
        function = "" if line else finding.function
        distinct.setdefault((index.path(file), line, column, function, finding.kind, finding.message), finding)
    return [distinct[key] for key in sorted(distinct)]
