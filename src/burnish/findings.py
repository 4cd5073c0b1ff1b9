"""`Finding`, the result type of every pass and analysis, so that each output format is written once."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from burnish.errors import Position


class Severity(StrEnum):
    NOTE = "note"
    REMARK = "remark"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Something that Burnish learned or did, at a place in the user's source.

    A command subclasses it to add typed fields; in JSON each becomes a key of the same name.
    """

    kind: ClassVar[str] = "finding"

    position: Position
    function: str
    message: str
    severity: Severity = Severity.NOTE
    #: How much acting on it is worth, from 0 (only information) to 1. Reports rank by it.
    priority: float = 0.0

    def __str__(self) -> str:
        return f"{self.position}: {self.severity}: {self.message}"


@dataclass(frozen=True, kw_only=True)
class Remark(Finding):
    """What a pass did, or did not do and why."""

    kind: ClassVar[str] = "remark"

    pass_name: str
    applied: bool
    severity: Severity = Severity.REMARK
    #: The proof rules that justified an applied change.
    proof: str = ""
    #: The function's IR on both sides of an applied change, when the caller asked for it.
    before: str = ""
    after: str = ""
