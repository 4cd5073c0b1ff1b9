"""The three ways in which an item of work ends. Match on them, or call `unwrap` for the value or an exception."""

from dataclasses import dataclass
from typing import Generic, NoReturn, TypeAlias, TypeVar

T = TypeVar("T")


class WorkerError(Exception):
    """An item of work gave no value."""


@dataclass(frozen=True)
class Done(Generic[T]):
    value: T
    seconds: float

    def unwrap(self) -> T:
        return self.value


@dataclass(frozen=True)
class TimedOut:
    seconds: float

    def unwrap(self) -> NoReturn:
        raise WorkerError(f"out of time after {self.seconds:.3g} s")


@dataclass(frozen=True)
class Crashed:
    """The function raised `error`; or `error` is None, and the process died or ran out of memory."""

    reason: str
    seconds: float
    #: Its traceback in the worker is attached as a note.
    error: Exception | None = None

    def unwrap(self) -> NoReturn:
        raise self.error or WorkerError(self.reason)


Outcome: TypeAlias = Done[T] | TimedOut | Crashed
