"""The fault analysis's bounds as findings: one for each site, or one for each source line."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.faults.driver import FaultAnalysis
from burnish.analysis.faults.hyperball import Norm
from burnish.analysis.faults.model import BoundMethod, Hazard, SiteBounds
from burnish.errors import Position
from burnish.findings import Finding
from burnish.ir.debuginfo import position
from burnish.ir.model import Instruction

_HAZARDS = {
    Hazard.OUT_OF_BOUNDS: "may lead to an access that is out of bounds or misaligned",
    Hazard.CRASH: "may lead to a crash",
    Hazard.HANG: "may keep a loop running past the limit of unrolling",
    Hazard.CALLS: "may change which calls are made, or the inputs of one that is not followed",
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
    #: Proved: no output moves further than this. Infinite if the run may stop or meet a hazard, or no bound was found.
    radius: float
    #: Proved, of hardened code: a flip that is not masked stops the program before any wrong output.
    caught: bool
    #: The solver has a run that reaches the radius or the hazard.
    exact: bool
    hazard: Hazard | None
    method: BoundMethod
    flips: int
    distance: Norm


@dataclass(frozen=True, kw_only=True)
class FaultLine(FaultSite):
    """The most dangerous site of a source line. It is masked only if they all are."""

    kind: ClassVar[str] = "fault-line"

    sites: int
    masked_sites: int


def report(analysis: FaultAnalysis) -> list[FaultSite]:
    frequency = Frequencies(analysis.cfg).block
    busiest = max(frequency.values())
    return [
        _finding(analysis, site, bounds, frequency[site.block] / busiest) for site, bounds in analysis.bounds.items()
    ]


def _finding(analysis: FaultAnalysis, site: Instruction, bounds: SiteBounds, share_of_runs: float) -> FaultSite:
    model = analysis.model
    error = math.inf if bounds.upper is None else model.distance.radius(bounds.upper)
    radius = math.inf if bounds.may_stop else error
    is_reached = bounds.hazard not in (None, Hazard.HANG) if bounds.upper is None else bounds.lower == bounds.upper
    is_exact = radius == 0 or (is_reached and not analysis.approximates and not bounds.may_stop)
    finding = FaultSite(
        position=position(site),
        function=analysis.function.name,
        message="",
        priority=_priority(error, model.distance.norm, share_of_runs),
        value=repr(site),
        masked=radius == 0,
        radius=radius,
        caught=error == 0 and bounds.may_stop,
        exact=is_exact,
        hazard=bounds.hazard if bounds.upper is None else None,
        method=BoundMethod.UNROLLING if bounds.hazard and bounds.upper is None else bounds.method,
        flips=model.flips,
        distance=model.distance.norm,
    )
    return replace(finding, message=_message(finding, site, error, analysis))


def _priority(radius: float, norm: Norm, share_of_runs: float) -> float:
    """Unbounded sites take the upper half, by how often they run; the others the lower half, by radius."""
    if radius == math.inf:
        return round(0.5 + 0.5 * share_of_runs, 4)
    bits = radius if norm is Norm.HAMMING else math.log2(1 + radius)
    return round(0.5 * bits / (bits + _MIDDLING_BITS), 4)


def _message(finding: FaultSite, site: Instruction, error: float, analysis: FaultAnalysis) -> str:
    """`error` bounds the outputs that the run gives, whether or not it then stops."""
    flips = "a flip" if finding.flips == 1 else f"up to {finding.flips} flips"
    subject = f"{flips} in {finding.value} ({site.opcode})"
    if error == 0:
        return f"{subject}: {'masked' if finding.masked else 'masked, or caught before any wrong output'}"
    if finding.hazard:
        return f"{subject} {_HAZARDS[finding.hazard]}"
    if error == math.inf:
        return f"{subject} may do anything: no bound was found, {_reason_for_bound(analysis)}"
    if finding.distance is Norm.HAMMING:
        claim = f"{subject} can change at most {error} output bit{'s' * (error != 1)}"
    else:
        claim = f"{subject} can move the outputs by at most {error} in {_NORMS[finding.distance]}"
    if finding.radius == math.inf:
        return f"{claim}, or stop the program"
    if finding.method is BoundMethod.FIXPOINT:
        return f"{claim}, in any number of iterations"
    return claim if finding.exact else f"{claim}; this is a cheaper bound, {_reason_for_bound(analysis)}"


def _reason_for_bound(analysis: FaultAnalysis) -> str:
    if analysis.obstacle:
        return f"as the solver cannot follow {analysis.obstacle}"
    if analysis.approximates:
        return "as the solver ran out of time or knows too little of some calls or of floating point"
    return "as the solver ran out of time"


def most_dangerous_first(findings: Iterable[FaultSite]) -> list[FaultSite]:
    return sorted(findings, key=lambda finding: (-finding.priority, -finding.radius))


def faults_by_line(findings: Iterable[FaultSite]) -> list[FaultLine]:
    lines: dict[tuple[Position, str], list[FaultSite]] = {}
    for finding in most_dangerous_first(findings):
        lines.setdefault((finding.position._replace(column=0), finding.function), []).append(finding)
    return [_line(at, sites) for (at, _), sites in lines.items()]


def _line(at: Position, sites: list[FaultSite]) -> FaultLine:
    worst, masked = sites[0], sum(site.masked for site in sites)
    message = f"{masked} of {len(sites)} results masked" + ("" if worst.masked else f"; at worst, {worst.message}")
    return FaultLine(**vars(replace(worst, position=at, message=message)), sites=len(sites), masked_sites=masked)
