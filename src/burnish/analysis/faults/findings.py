"""A survey's bounds as findings: one for each site, or one for each source line."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

from burnish.analysis.faults.hyperball import Norm
from burnish.analysis.faults.model import Bounds, Hazard, Method
from burnish.analysis.faults.survey import Survey
from burnish.analysis.frequency import Frequencies
from burnish.errors import Position
from burnish.findings import Finding
from burnish.ir.debuginfo import position
from burnish.ir.model import Instruction

_HAZARDS = {
    Hazard.OUT_OF_BOUNDS: "may lead to an access that is out of bounds or misaligned",
    Hazard.CRASH: "may lead to a crash",
    Hazard.HANG: "may keep a loop running past the limit of unrolling",
    Hazard.CALLS: "may change which calls are made",
}
_NORMS = {Norm.L1: "L1", Norm.L2: "L2", Norm.LINF: "L-infinity"}
#: The radius, in bits, at which a site has half the priority of the least among the unbounded ones.
_MIDDLING_BITS = 8


@dataclass(frozen=True, kw_only=True)
class FaultSite(Finding):
    """What flips in one instruction's result can do."""

    kind: ClassVar[str] = "fault"

    #: The result's name in the IR.
    value: str
    #: Proved: the function does exactly what it does without the flips.
    masked: bool
    #: Proved: no output moves further than this. Infinite if there is a hazard, or no bound was found.
    radius: float
    #: Proved: a flip that is not masked stops at a check of hardened code, before any wrong output.
    caught: bool
    #: The solver has a run that reaches the radius or the hazard.
    exact: bool
    hazard: Hazard | None
    method: Method
    flips: int
    distance: Norm


@dataclass(frozen=True, kw_only=True)
class FaultLine(FaultSite):
    """The most dangerous site of a source line. It is masked only if they all are."""

    kind: ClassVar[str] = "fault-line"

    sites: int
    masked_sites: int


def report(survey: Survey) -> list[FaultSite]:
    frequency = Frequencies(survey.cfg).block
    busiest = max(frequency.values())
    return [_finding(survey, site, bounds, frequency[site.block] / busiest) for site, bounds in survey.bounds.items()]


def _finding(survey: Survey, site: Instruction, bounds: Bounds, share_of_runs: float) -> FaultSite:
    model = survey.model
    radius = math.inf if bounds.upper is None else model.distance.radius(bounds.upper)
    is_exact = radius == 0 or (bounds.is_settled and not survey.approximates and bounds.hazard is not Hazard.HANG)
    finding = FaultSite(
        position=position(site),
        function=survey.function.name,
        message="",
        priority=_priority(radius, model.distance.norm, share_of_runs),
        value=repr(site),
        masked=radius == 0 and not bounds.may_alarm,
        radius=radius,
        caught=radius == 0 and bounds.may_alarm,
        exact=is_exact,
        hazard=bounds.hazard if bounds.upper is None else None,
        method=Method.UNROLLING if bounds.is_settled else bounds.method,
        flips=model.flips,
        distance=model.distance.norm,
    )
    return replace(finding, message=_message(finding, site, survey.obstacle))


def _priority(radius: float, norm: Norm, share_of_runs: float) -> float:
    """Unbounded sites take the upper half, by how often they run; the others the lower half, by radius."""
    if radius == math.inf:
        return round(0.5 + 0.5 * share_of_runs, 4)
    bits = radius if norm is Norm.HAMMING else math.log2(1 + radius)
    return round(0.5 * bits / (bits + _MIDDLING_BITS), 4)


def _message(finding: FaultSite, site: Instruction, obstacle: str) -> str:
    flips = "a flip" if finding.flips == 1 else f"up to {finding.flips} flips"
    subject = f"{flips} in {finding.value} ({site.opcode})"
    if finding.radius == 0:
        return f"{subject}: {'masked' if finding.masked else 'caught by a check, or masked'}"
    if finding.hazard:
        return f"{subject} {_HAZARDS[finding.hazard]}"
    if finding.radius == math.inf:
        claim = f"{subject} may do anything: no bound was found"
    elif finding.distance is Norm.HAMMING:
        claim = f"{subject} can change at most {finding.radius} output bit{'s' * (finding.radius != 1)}"
    else:
        claim = f"{subject} can move the outputs by at most {finding.radius} in {_NORMS[finding.distance]}"
    return claim if finding.exact else f"{claim} ({_caveat(finding, obstacle)})"


def _caveat(finding: FaultSite, obstacle: str) -> str:
    if finding.method is Method.FIXPOINT:
        return "a bound for any number of iterations"
    if obstacle:
        return f"a cheaper bound, as the solver cannot follow {obstacle}"
    return "a cheaper bound, as the solver ran out of time or does not model all of the arithmetic"


def most_dangerous_first(findings: Iterable[FaultSite]) -> list[FaultSite]:
    return sorted(findings, key=lambda finding: (-finding.radius, -finding.priority, finding.masked))


def faults_by_line(findings: Iterable[FaultSite]) -> list[FaultLine]:
    lines: dict[tuple[Position, str], list[FaultSite]] = {}
    for finding in most_dangerous_first(findings):
        lines.setdefault((finding.position._replace(column=0), finding.function), []).append(finding)
    return [_line(at, sites) for (at, _), sites in lines.items()]


def _line(at: Position, sites: list[FaultSite]) -> FaultLine:
    worst, masked = sites[0], sum(site.masked for site in sites)
    message = f"{masked} of {len(sites)} results masked" + ("" if worst.masked else f"; at worst, {worst.message}")
    return FaultLine(**vars(worst) | {"position": at, "message": message}, sites=len(sites), masked_sites=masked)
