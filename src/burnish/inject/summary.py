"""Trials as findings: rates with confidence intervals, overall and by place, and the gain between two programs."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean, mode
from typing import ClassVar

from burnish.errors import InputError, Position
from burnish.findings import Finding, Severity
from burnish.inject.binary import Binary
from burnish.inject.golden_run import Verdict
from burnish.inject.intervals import Rate
from burnish.inject.record import Campaign
from burnish.inject.trials import Trial


@dataclass(frozen=True, kw_only=True)
class Strike(Finding):
    """One trial, at its place in the source."""

    kind: ClassVar[str] = "trial"

    number: int
    #: A kind of machine state, or an IR value.
    target: str
    outcome: Verdict
    corrected: bool


@dataclass(frozen=True, kw_only=True)
class Tally(Finding):
    """The outcomes of the trials that struck one part of a program."""

    kind: ClassVar[str] = "injection"

    program: str
    #: What the part is: `program`, `target`, `function` or `line`.
    by: str
    target: str = ""
    trials: int
    masked: Rate
    detected: Rate
    crash: Rate
    hang: Rate
    corruption: Rate
    #: The share of the masked trials in which the program corrected a fault, if it counts corrections.
    corrected: Rate | None


@dataclass(frozen=True, kw_only=True)
class Gain(Finding):
    """How many times less often the second program corrupts its output, for the same rate of faults."""

    kind: ClassVar[str] = "gain"

    baseline: str
    #: The second program's run time, and the number of bits that it exposes, over the first's.
    time_ratio: float
    bits_ratio: float
    gain: float
    #: With the upper end of the second program's interval in place of its rate.
    gain_at_least: float


@dataclass(frozen=True)
class Summary:
    total: Tally
    #: Within each list, the parts with the most corruptions come first.
    targets: list[Tally]
    functions: list[Tally]
    lines: list[Tally]
    strikes: list[Strike]


def summarise(program: str, strikes: list[Strike], counts_corrections: bool) -> Summary:
    corruptions = sum(strike.outcome is Verdict.CORRUPTION for strike in strikes)

    def tally(by: str, group: Sequence[Strike], position: Position, function: str = "", target: str = "") -> Tally:
        counts = Counter(strike.outcome for strike in group)
        rates = {verdict.value: Rate.of(counts[verdict], len(group)) for verdict in Verdict}
        corrected = Rate.of(sum(strike.corrected for strike in group), counts[Verdict.MASKED])
        silent = rates[Verdict.CORRUPTION]
        return Tally(
            position=position,
            function=function,
            message=f"{silent.count} of {len(group)} trials corrupted the output in silence: {silent}",
            severity=Severity.WARNING if silent.count else Severity.NOTE,
            priority=silent.count / corruptions if corruptions and by == "line" else 0.0,
            program=program,
            by=by,
            target=target,
            trials=len(group),
            corrected=corrected if counts_corrections else None,
            **rates,
        )

    whole = Position(program)
    targets = _grouped((each for each in strikes if each.target), lambda each: each.target)
    functions = _grouped(strikes, lambda each: each.function)
    lines = _grouped((each for each in strikes if each.position.line), lambda each: (each.function, each.position[:2]))
    return Summary(
        tally("program", strikes, whole),
        [tally("target", group, whole, target=group[0].target) for group in targets],
        [tally("function", group, _home(group), group[0].function) for group in functions],
        [tally("line", group, Position(*group[0].position[:2]), group[0].function) for group in lines],
        strikes,
    )


def _home(strikes: Sequence[Strike]) -> Position:
    """The file in which most of them lie. Others may have no line, or lie in code inlined from a header."""
    return Position(mode([each.position.file for each in strikes if each.position.line] or [strikes[0].position.file]))


def _grouped(strikes: Iterable[Strike], key: Callable[[Strike], object]) -> list[list[Strike]]:
    groups = defaultdict(list)
    for strike in strikes:
        groups[key(strike)].append(strike)
    return sorted(
        groups.values(), key=lambda group: (-sum(each.outcome is Verdict.CORRUPTION for each in group), -len(group))
    )


def place_trials(trials: Iterable[Trial]) -> list[Strike]:
    """Each trial at the function and line of the instruction that was about to run."""

    @cache
    def binary(path: str) -> Binary:
        return Binary(path)

    @cache
    def place(module: str, offset: int) -> tuple[str, Position]:
        unnamed = f"({Path(module).name})"
        try:
            symbol, position = binary(module).symbol_at(offset), binary(module).position_at(offset)
        except InputError:  # a library that only a cluster's workers have, or debug information that we cannot read
            return unnamed, Position(module)
        return symbol.source_name if symbol else unnamed, position or Position(module)

    strikes = []
    for trial in trials:
        function, position = place(trial.module, trial.offset)
        flip = f"bit {trial.flip.bit} of {trial.flip.location}" if trial.flip else "nothing"
        strikes.append(
            Strike(
                position=position,
                function=function,
                message=f"trial {trial.number} flips {flip} in {function} after {trial.moment} instructions: "
                + outcome_text(trial.verdict, trial.detail, trial.corrected),
                number=trial.number,
                target=trial.flip.target if trial.flip else "",
                outcome=trial.verdict,
                corrected=trial.corrected,
            )
        )
    return strikes


def outcome_text(verdict: Verdict, detail: str, corrected: bool) -> str:
    remark = "corrected" if corrected else detail
    return f"{verdict} ({remark})" if remark else verdict


def compare(baseline: Campaign, other: Campaign) -> Gain:
    """Faults arrive at some rate per bit and second, so a run's risk is its corruption rate times both of those."""
    time_ratio = _ratio(exposed_seconds(other), exposed_seconds(baseline))
    bits_ratio = _ratio(_exposed_bits(other), _exposed_bits(baseline))
    before, after = _corruption(baseline), _corruption(other)
    gain = _ratio(before.rate, after.rate * time_ratio * bits_ratio)
    at_least = _ratio(before.rate, after.high * time_ratio * bits_ratio)
    exposure = f"{time_ratio:.2f}x the time" + (f" and {bits_ratio:.2f}x the bits" if round(bits_ratio, 2) != 1 else "")
    observed = f"gain {gain:.1f}x" if after.count else "no corruption seen"
    result = f"{observed}; {at_least:.1f}x with the 95% upper bound of its rate"
    return Gain(
        position=Position(other.experiment.program.path),
        function="",
        message=f"at {exposure}: {result if before.count else 'no gain to measure, as the first never corrupted'}",
        baseline=baseline.experiment.program.path,
        time_ratio=time_ratio,
        bits_ratio=bits_ratio,
        gain=gain,
        gain_at_least=at_least,
    )


def exposed_seconds(campaign: Campaign) -> float:
    """The scope's part of the run time, going by its part of the instructions."""
    golden = campaign.golden
    return golden.seconds * golden.inside / (golden.inside + golden.outside)


def _exposed_bits(campaign: Campaign) -> float:
    return fmean([trial.bits for trial in campaign.trials.values() if trial.bits] or [1])


def _corruption(campaign: Campaign) -> Rate:
    return Rate.of(sum(trial.verdict is Verdict.CORRUPTION for trial in campaign.trials.values()), len(campaign.trials))


def _ratio(numerator: float, denominator: float) -> float:
    if denominator:
        return numerator / denominator
    return math.inf if numerator else math.nan
