"""Trials as findings: rates with confidence intervals, overall and by place."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import mode
from typing import ClassVar

from burnish.errors import Position
from burnish.findings import Finding, Severity
from burnish.inject.binary import Binaries
from burnish.inject.causes import CauseTally, group_by_cause
from burnish.inject.golden_run import Verdict
from burnish.inject.intervals import Rate
from burnish.inject.record import Campaign
from burnish.inject.trials import Trial


@dataclass(frozen=True, kw_only=True)
class TrialFinding(Finding):
    """One trial, at its place in the source."""

    kind: ClassVar[str] = "trial"

    number: int
    #: A kind of machine state, or an IR value.
    target: str
    outcome: Verdict
    corrected: bool
    pruned: bool = False


@dataclass(frozen=True, kw_only=True)
class Tally(Finding):
    """The outcomes of the trials that hit one part of a program."""

    kind: ClassVar[str] = "injection"

    program: str
    #: What the part is: `program`, `target`, `function` or `line`.
    by: str
    target: str = ""
    trials: int
    #: How many of them hit a dead bit, and so count as masked without having run.
    pruned: int
    masked: Rate
    detected: Rate
    crash: Rate
    hang: Rate
    corruption: Rate
    #: The share of the masked trials in which the program corrected a fault, if it counts corrections.
    corrected: Rate | None


@dataclass(frozen=True)
class InjectionSummary:
    total: Tally
    #: Within each list, the parts with the most corruptions come first.
    targets: list[Tally]
    functions: list[Tally]
    lines: list[Tally]
    findings: list[TrialFinding]
    causes: Sequence[CauseTally] = ()


def summarise_campaign(campaign: Campaign) -> InjectionSummary:
    binaries = Binaries()
    findings = place_trials(campaign.trials.values(), binaries)
    summary = summarise(campaign.experiment.program.path, findings, campaign.golden.counts_corrections)
    return replace(summary, causes=group_by_cause(campaign, binaries))


def summarise(program: str, findings: list[TrialFinding], counts_corrections: bool) -> InjectionSummary:
    corruptions = sum(finding.outcome is Verdict.CORRUPTION for finding in findings)

    def tally(
        by: str, group: Sequence[TrialFinding], position: Position, function: str = "", target: str = ""
    ) -> Tally:
        counts = Counter(finding.outcome for finding in group)
        rates = {verdict.value: Rate.of(counts[verdict], len(group)) for verdict in Verdict}
        corrected = Rate.of(sum(finding.corrected for finding in group), counts[Verdict.MASKED])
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
            pruned=sum(each.pruned for each in group),
            corrected=corrected if counts_corrections else None,
            **rates,
        )

    whole = Position(program)
    targets = _grouped((each for each in findings if each.target), lambda each: each.target)
    functions = _grouped(findings, lambda each: each.function)
    lines = _grouped((each for each in findings if each.position.line), lambda each: (each.function, each.position[:2]))
    return InjectionSummary(
        tally("program", findings, whole),
        [tally("target", group, whole, target=group[0].target) for group in targets],
        [tally("function", group, _home(group), group[0].function) for group in functions],
        [tally("line", group, Position(*group[0].position[:2]), group[0].function) for group in lines],
        findings,
    )


def _home(findings: Sequence[TrialFinding]) -> Position:
    """The file in which most of them lie. Others may have no line, or lie in code inlined from a header."""
    return Position(
        mode([each.position.file for each in findings if each.position.line] or [findings[0].position.file])
    )


def _grouped(findings: Iterable[TrialFinding], key: Callable[[TrialFinding], object]) -> list[list[TrialFinding]]:
    groups = defaultdict(list)
    for finding in findings:
        groups[key(finding)].append(finding)
    return sorted(
        groups.values(), key=lambda group: (-sum(each.outcome is Verdict.CORRUPTION for each in group), -len(group))
    )


def place_trials(trials: Iterable[Trial], binaries: Binaries) -> list[TrialFinding]:
    """Each trial at the function and line of the instruction that was about to run."""
    findings = []
    for trial in trials:
        function, position = binaries.place(trial.module, trial.offset)
        flip = f"bit {trial.flip.bit} of {trial.flip.location}" if trial.flip else "nothing"
        findings.append(
            TrialFinding(
                position=position,
                function=function,
                message=f"trial {trial.number} flips {flip} in {function} after {trial.moment} instructions: "
                + outcome_text(trial.verdict, trial.detail, trial.corrected),
                number=trial.number,
                target=trial.flip.target if trial.flip else "",
                outcome=trial.verdict,
                corrected=trial.corrected,
                pruned=trial.pruned,
            )
        )
    return findings


def outcome_text(verdict: Verdict, detail: str, corrected: bool) -> str:
    remark = "corrected" if corrected else detail
    return f"{verdict} ({remark})" if remark else verdict
