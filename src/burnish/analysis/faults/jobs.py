"""Runs the fault analysis on workers, one job for each function."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from burnish.analysis.faults.driver import FaultAnalysis, FaultModel
from burnish.analysis.faults.findings import FaultSite, most_dangerous_first, report
from burnish.errors import InputError, Position
from burnish.ir.parser import parse_module
from burnish.workers import Done, Resources, map_items
from burnish.workers.outcome import Crashed

#: Of CPU time for the solver, on each function.
DEFAULT_SECONDS = 8.0

_parsed = lru_cache(maxsize=1)(parse_module)


@dataclass(frozen=True)
class _Job:
    #: Its index among the files.
    file: int
    function: str


def analyse_files(
    paths: Sequence[Path], texts: Sequence[str], model: FaultModel, functions: Collection[str], resources: Resources
) -> list[FaultSite]:
    """`texts` holds each file's IR. The most dangerous sites come first."""
    jobs = _jobs(texts, functions)
    seconds = resources.timeout or DEFAULT_SECONDS
    analyse = partial(_analyse, texts, model)
    # The solver's own limit is soft, so a worker that overstays it by far is killed.
    outcomes = map_items(partial(analyse, seconds), jobs, replace(resources, timeout=1.5 * seconds + 5))
    findings: list[FaultSite] = []
    for job, outcome in zip(jobs, outcomes, strict=True):
        if isinstance(outcome, Crashed) and outcome.error:
            raise outcome.error
        unplaced = Position(str(paths[job.file]))
        found = outcome.value if isinstance(outcome, Done) else analyse(0, job)
        findings += (finding if finding.position.line else replace(finding, position=unplaced) for finding in found)
    return most_dangerous_first(findings)


def _jobs(texts: Sequence[str], wanted: Collection[str]) -> list[_Job]:
    jobs = [_Job(file, function.name) for file, text in enumerate(texts) for function in _parsed(text).definitions()]
    if missing := sorted(set(wanted) - {job.function for job in jobs}):
        raise InputError(f"no function named {missing[0]} is defined in the input")
    return [job for job in jobs if not wanted or job.function in wanted]


def _analyse(texts: Sequence[str], model: FaultModel, seconds: float, job: _Job) -> list[FaultSite]:
    analysis = FaultAnalysis(_parsed(texts[job.file]).functions[job.function], model)
    if seconds:
        analysis.refine(seconds)
    return report(analysis)
