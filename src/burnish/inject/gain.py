"""The gain of one program over another: the ratio of their risks of silent corruption, at one rate of faults.

Faults arrive at some rate for each bit and unit of time. So a run's risk is its time, multiplied by the mean number of
its bits whose flip corrupts the output, which the trials estimate.
"""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar, NamedTuple

from burnish.errors import Position
from burnish.findings import Finding
from burnish.inject.faults import FaultTarget
from burnish.inject.golden_run import Verdict
from burnish.inject.intervals import clopper_pearson, median_interval
from burnish.inject.record import Campaign


@dataclass(frozen=True, kw_only=True)
class Gain(Finding):
    """How many times less often the second program corrupts its output."""

    kind: ClassVar[str] = "gain"

    baseline: str
    #: The second program's run time, and the number of bits that it exposes, over the first's.
    time_ratio: float
    bits_ratio: float
    #: What the noise of the timing allows.
    time_ratio_at_most: float
    gain: float
    #: With that, the lower end of the first program's interval and the upper end of the second's.
    gain_at_least: float


@dataclass(frozen=True, kw_only=True)
class TargetGain(Gain):
    """The same for the faults in one kind of location."""

    kind: ClassVar[str] = "target-gain"

    target: str
    #: Its part of the second program's corruptions.
    share: float


class _Estimate(NamedTuple):
    value: float
    low: float
    high: float


def compare(baseline: Campaign, other: Campaign) -> Gain:
    """The gain over all the campaigns' targets."""
    return _gain(baseline, other, None)


def compare_targets(baseline: Campaign, other: Campaign) -> list[TargetGain]:
    """The gain for each target that a trial has hit."""
    hit = {trial.flip.target for each in (baseline, other) for trial in each.trials.values() if trial.flip}
    whole, gains = _harmful_bits(other, None).value, []
    for target in (target for target in FaultTarget if target in hit):
        gain = _gain(baseline, other, target)
        fields = {**vars(gain), "message": f"{target}: {gain.message}"}
        share = _harmful_bits(other, target).value / whole if whole else 0.0
        gains.append(TargetGain(**fields, target=target, share=share))
    return gains


def _gain(baseline: Campaign, other: Campaign, target: FaultTarget | None) -> Gain:
    first, second = _exposed_time(baseline), _exposed_time(other)
    time_ratio = _ratio(second.value, first.value)
    slowest = max(time_ratio, _ratio(second.high, first.low))
    bits_ratio = _ratio(_exposed_bits(other, target), _exposed_bits(baseline, target))
    before, after = _harmful_bits(baseline, target), _harmful_bits(other, target)
    gain, at_least = _ratio(before.value, after.value * time_ratio), _ratio(before.low, after.high * slowest)
    exposure = f"{time_ratio:.2f}x the time" + (f" (at most {slowest:.2f}x)" if slowest > time_ratio else "")
    exposure += f" and {bits_ratio:.2f}x the bits" if round(bits_ratio, 2) != 1 else ""
    result = (f"gain {gain:.1f}x" if after.value else "no corruption seen") + f"; at least {at_least:.1f}x"
    return Gain(
        position=Position(other.experiment.program.path),
        function="",
        message=f"at {exposure}: {result if before.value else 'no gain to measure, as the first never corrupted'}",
        baseline=baseline.experiment.program.path,
        time_ratio=time_ratio,
        time_ratio_at_most=slowest,
        bits_ratio=bits_ratio,
        gain=gain,
        gain_at_least=at_least,
    )


def _exposed_time(campaign: Campaign) -> _Estimate:
    """On an emulator, instructions. Natively, CPU time, of which the scope has as much as of the instructions."""
    golden = campaign.golden
    if campaign.experiment.board is not None:
        return _Estimate(golden.inside, golden.inside, golden.inside)
    share = golden.inside / (golden.inside + golden.outside)
    low, high = median_interval(golden.timings or [golden.seconds])
    return _Estimate(share * golden.seconds, share * low, share * high)


def _exposed_bits(campaign: Campaign, target: FaultTarget | None) -> float:
    trials = campaign.trials.values()
    return fmean(each.bits if target in (None, each.flip and each.flip.target) else 0 for each in trials) or 1.0


def _harmful_bits(campaign: Campaign, target: FaultTarget | None) -> _Estimate:
    """A corruption counts for as many bits as were exposed at its moment, since a stack and a heap grow and shrink."""
    trials = campaign.trials.values()
    most = max(trial.bits for trial in trials) or 1
    corrupting = (each for each in trials if each.verdict is Verdict.CORRUPTION and each.flip)
    weight = sum(each.bits for each in corrupting if target in (None, each.flip and each.flip.target)) / most
    low, high = clopper_pearson(weight, len(trials))
    return _Estimate(most * weight / len(trials), most * low, most * high)


def _ratio(numerator: float, denominator: float) -> float:
    if denominator:
        return numerator / denominator
    return math.inf if numerator else math.nan
