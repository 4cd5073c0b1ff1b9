"""Runs an analysis within a budget of CPU time, keeping what it has found and a note of what it has not.

The budget counts CPU time so that a busy machine gives the same report as an idle one.
"""

import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from burnish.errors import InputError, Position, Unsupported
from burnish.findings import Finding
from burnish.ir.debuginfo import function_position
from burnish.ir.model import Function
from burnish.report.model import Drawing, Omission

#: An analysis of one function, in SSA form with debug information.
Analysis = Callable[[Function], Iterable[Finding]]


class OutOfTime(BaseException):
    """No `Exception`, so that an analysis cannot take it for a failure of its own."""


@dataclass
class Yield:
    """What one analysis has given so far."""

    analysis: str
    #: The place of a note that is about no function.
    position: Position
    findings: list[Finding] = field(default_factory=list)
    drawings: list[Drawing] = field(default_factory=list)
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
                self.omit(f"{function.name} is left out", excuse(error), function)


def excuse(error: Exception) -> str:
    """It completes "because"."""
    if isinstance(error, InputError):
        return f"{error.position}: {error.cause}" if error.position else error.cause
    if isinstance(error, Unsupported):
        return f"it has no model of {error}"
    return f"it failed with {error!r}"


@contextmanager
def allowance(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` once, when this process has worked for so long. Only for a worker, which owns its signals."""

    def expire(*_: object) -> None:
        raise OutOfTime(f"its {seconds:g} s ran out; --timeout gives it more")

    signal.signal(signal.SIGPROF, expire)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
