"""Groups a campaign's corruptions by what let them through, which says what to harden next."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import ClassVar

from burnish.errors import Position
from burnish.findings import Finding, Severity
from burnish.inject.binary import Binaries
from burnish.inject.faults import MEMORY, FaultTarget
from burnish.inject.golden_run import Verdict
from burnish.inject.record import Campaign
from burnish.inject.trials import Trial
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS

#: The registers that say where a function returns to.
_LINKAGE = ("sp", "rsp", "ra")
_EXAMPLES = 5


class CorruptionCause(StrEnum):
    OBJECT = "object"
    CONTROL_FLOW = "control flow"
    LIBRARY = "library"
    CALL_BOUNDARY = "call boundary"
    COMPUTATION = "computation"


@dataclass(frozen=True, kw_only=True)
class CauseTally(Finding):
    """The corruptions with one cause, in one object or function."""

    kind: ClassVar[str] = "cause"

    program: str
    cause: CorruptionCause
    #: The object, the kind of control state, or the function.
    name: str
    corruptions: int
    #: Of all the program's corruptions.
    share: float
    #: The numbers of the first few, for `--replay`.
    examples: tuple[int, ...]


def group_by_cause(campaign: Campaign, binaries: Binaries) -> list[CauseTally]:
    """The largest group comes first."""
    corrupting = [trial for trial in campaign.trials.values() if trial.verdict is Verdict.CORRUPTION and trial.flip]
    groups = defaultdict(list)
    for trial in corrupting:
        groups[_cause(trial, campaign, binaries)].append(trial.number)
    program = campaign.experiment.program.path
    return [
        CauseTally(
            position=Position(program),
            function="" if cause in (CorruptionCause.OBJECT, CorruptionCause.CONTROL_FLOW) else name,
            message=f"{len(numbers)} of {len(corrupting)} corruptions: {cause}, {name}",
            severity=Severity.WARNING,
            program=program,
            cause=cause,
            name=name,
            corruptions=len(numbers),
            share=len(numbers) / len(corrupting),
            examples=tuple(numbers[:_EXAMPLES]),
        )
        for (cause, name), numbers in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    ]


def _cause(trial: Trial, campaign: Campaign, binaries: Binaries) -> tuple[CorruptionCause, str]:
    assert trial.flip
    target, program = trial.flip.target, campaign.experiment.program.path
    if target is FaultTarget.STATIC:
        variable = binaries.symbol_at(program, int(trial.flip.location, 16) - campaign.golden.base)
        return CorruptionCause.OBJECT, variable.name if variable else "(unnamed data)"
    if target in MEMORY:
        return CorruptionCause.OBJECT, f"({target})"
    if target is FaultTarget.PC or trial.flip.location in _LINKAGE:
        return CorruptionCause.CONTROL_FLOW, trial.flip.location
    function, _ = binaries.place(trial.module, trial.offset)
    if Path(trial.module).resolve() != Path(program).resolve() or _is_library_function(function):
        return CorruptionCause.LIBRARY, function
    if target is FaultTarget.FLAGS:
        return CorruptionCause.CONTROL_FLOW, target
    return CorruptionCause.CALL_BOUNDARY if trial.crosses_call else CorruptionCause.COMPUTATION, function


def _is_library_function(name: str) -> bool:
    """In a statically linked program: the C library's names, and those that C reserves for it and the compiler."""
    return name in LIBRARY_FUNCTIONS or (name.startswith("_") and not name.startswith(("_Z", "_start", "__burnish")))
