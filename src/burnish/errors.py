"""Source positions, and the two ways in which a job can fail without a bug in Burnish."""

from typing import NamedTuple


class Position(NamedTuple):
    """A place in a user's file. A line or column of 0 is not known."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        if not self.line:
            return self.file
        return f"{self.file}:{self.line}:{self.column}" if self.column else f"{self.file}:{self.line}"


class InputError(Exception):
    """Bad input or usage. Commands print it without a traceback and exit with status 2."""

    def __init__(self, cause: str, position: Position | None = None) -> None:
        super().__init__(cause, position)
        self.cause = cause
        self.position = position

    def __str__(self) -> str:
        return f"{self.position or 'burnish'}: error: {self.cause}"


class Unsupported(Exception):
    """A valid construct that Burnish does not model. The message names it; the answer becomes `unknown`."""
