"""`burnish analyze faults`, called from Python."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from burnish import inputs
from burnish.analysis.faults.driver import FaultAnalysis, FaultModel
from burnish.analysis.faults.findings import FaultSite, most_dangerous_first, report
from burnish.api.opt import optimise
from burnish.errors import InputError, Position
from burnish.gc_tuning import collecting_seldom
from burnish.ir.parser import parse_module
from burnish.options import split_flags
from burnish.toolchain import llvm
from burnish.workers import Done, Resources, map_items
from burnish.workers.outcome import Crashed

#: For the solver, on each function.
DEFAULT_SECONDS = 8.0

_parsed = lru_cache(maxsize=1)(parse_module)


@dataclass(frozen=True)
class _Job:
    #: Its index among the files.
    file: int
    function: str


@collecting_seldom()
def analyze_faults(
    sources: inputs.Sources,
    model: FaultModel | None = None,
    *,
    functions: Collection[str] = (),
    resources: Resources = Resources(),
) -> list[FaultSite]:
    """What flips can do in each instruction with a result, the most dangerous first.

    `resources.timeout` is the solver's time for each function. Sites that it has not reached keep a cheaper bound.
    """
    units = inputs.find_units(sources)
    texts = _texts(sources, units)
    jobs = _jobs(texts, functions)
    seconds = resources.timeout or DEFAULT_SECONDS
    analyse = partial(_analyse, texts, model or FaultModel())
    # The solver's own limit is soft, so a worker that overstays it by far is killed.
    outcomes = map_items(partial(analyse, seconds), jobs, replace(resources, timeout=1.5 * seconds + 5))
    findings: list[FaultSite] = []
    for job, outcome in zip(jobs, outcomes, strict=True):
        if isinstance(outcome, Crashed) and outcome.error:
            raise outcome.error
        unplaced = Position(str(units[job.file].path))
        found = outcome.value if isinstance(outcome, Done) else analyse(0, job)
        findings += (finding if finding.position.line else replace(finding, position=unplaced) for finding in found)
    return most_dangerous_first(findings)


def _texts(sources: inputs.Sources, units: Sequence[inputs.Unit]) -> list[str]:
    """With a hardening flag, the code is what `burnish cc` would make of it."""
    if not split_flags(sources.cflags)[0].hardens:
        return inputs.read_texts(units, inputs.SSA_KEEPING_IR, sources.jobs)
    hardened = (optimise(unit.path, cflags=sources.cflags, database=sources.database).ir for unit in units)
    return [llvm.canonicalise(text) for text in hardened]


def _jobs(texts: Sequence[str], wanted: Collection[str]) -> list[_Job]:
    jobs = [_Job(file, function.name) for file, text in enumerate(texts) for function in _parsed(text).definitions()]
    if missing := sorted(set(wanted) - {job.function for job in jobs}):
        raise InputError(f"no function named {missing[0]} is defined in the input")
    return [job for job in jobs if not wanted or job.function in wanted]


def _analyse(texts: Sequence[str], model: FaultModel, seconds: float, job: _Job) -> list[FaultSite]:
    survey = FaultAnalysis(_parsed(texts[job.file]).functions[job.function], model)
    if seconds:
        survey.refine(seconds)
    return report(survey)
