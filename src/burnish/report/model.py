"""What a report holds, whichever format it is then written in."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from burnish.findings import Finding, Severity
from burnish.report.outline import Outline


@dataclass(frozen=True, kw_only=True)
class Omission(Finding):
    """Something that the report lacks, and why."""

    kind: ClassVar[str] = "omission"

    analysis: str
    function: str = ""
    severity: Severity = Severity.WARNING


@dataclass(frozen=True)
class Pick:
    """A finding that is worth acting on."""

    finding: Finding
    #: What other analyses say of the same line.
    related: Sequence[Finding]
    #: How often the line runs, on a logarithmic scale from never (0) to as often as any (1).
    hotness: float
    #: What to change and what that gains, where the finding's own message does not say.
    advice: str = ""


@dataclass(frozen=True)
class Drawing:
    """A points-to graph as DOT text: of one function's pointers or, with no function, of the program."""

    dot: str
    function: str = ""
    #: The file that defines the function.
    file: str = ""


@dataclass(frozen=True, kw_only=True)
class Report:
    files: Sequence[Path]
    #: The profile that says how often code runs. Without one, that is estimated.
    profile: Path | None
    #: The ten findings most worth acting on, or as many as there are.
    top: Sequence[Pick]
    #: In the order of the source.
    findings: Sequence[Finding]
    omissions: Sequence[Omission]
    functions: Sequence[Outline]
    drawings: Sequence[Drawing]
    #: The revision whose findings are left out.
    since: str | None = None
