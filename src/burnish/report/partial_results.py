"""What an analysis has found within its time limit, and a note of what it has not."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from burnish.errors import InputError, Position, Unsupported
from burnish.findings import Finding
from burnish.ir.debuginfo import function_position
from burnish.ir.model import Function
from burnish.report.model import Drawing, Omission

#: An analysis of one function, in SSA form with debug information.
Analysis = Callable[[Function], Iterable[Finding]]


@dataclass
class PartialResult:
    """What one analysis has given so far."""

    analysis: str
    #: The place of a note that is about no function.
    position: Position
    findings: list[Finding] = field(default_factory=list)
    drawings: list[Drawing] = field(default_factory=list)
    #: The functions that the given program never calls, by file and name, and whether another program could.
    uncalled: dict[tuple[str, str], bool] = field(default_factory=dict)
    #: What the report would lack if the analysis ended now.
    unfinished: str = "all is left out"

    def omit(self, what: str, why: str, function: Function | None = None) -> None:
        where, name = (function_position(function), function.name) if function else (self.position, "")
        message = f"{self.analysis}: {what}, because {why}"
        self.findings.append(Omission(position=where, function=name, message=message, analysis=self.analysis))

    def visit(self, functions: Sequence[Function], analysis: Analysis, part: str = "") -> None:
        """A failure costs one function. Running out of time costs those that come last."""
        for done, function in enumerate(functions):
            self.unfinished = (
                f"{part}the {len(functions) - done:,} coldest of {len(functions):,} functions are left out"
            )
            try:
                self.findings += list(analysis(function))
            except Exception as error:
                self.omit(f"{function.name} is left out", failure_reason(error), function)


def failure_reason(error: Exception) -> str:
    """It completes "because"."""
    if isinstance(error, InputError):
        return f"{error.position}: {error.cause}" if error.position else error.cause
    if isinstance(error, Unsupported):
        return f"it has no model of {error}"
    return f"it failed with {error!r}"
