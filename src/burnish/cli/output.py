"""What a command shows: findings on standard output, and a progress line on standard error if that is a terminal."""

import sys
import time
from collections.abc import Iterable
from typing import Self

from burnish.findings import Finding
from burnish.report.lines import format_line

_BAR_WIDTH = 24
_REDRAW_SECONDS = 0.1
_ERASE_LINE = "\r\x1b[K"


class Output:
    """A context manager, so that the progress line is gone before any error is printed."""

    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self._on_terminal = sys.stderr.isatty()
        self._started = time.monotonic()
        self._drawn_at = 0.0
        self._bar = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._erase()
        self._bar = ""

    def emit(self, finding: Finding) -> None:
        """Print a finding now, so that a reader at the end of a pipe sees each as it is found."""
        self._erase()
        print(format_line(finding, as_json=self.as_json), flush=True)
        self._draw()

    def emit_all(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.emit(finding)

    def note(self, message: object) -> None:
        """Print a summary, or one item's error, on standard error."""
        self._erase()
        print(message, file=sys.stderr)
        self._draw()

    def progress(self, done: int, total: int) -> None:
        """The callback for `Resources`."""
        now = time.monotonic()
        if not self._on_terminal or (done < total and now - self._drawn_at < _REDRAW_SECONDS):
            return
        self._erase()
        self._bar = ""
        if done < total:
            filled = "#" * (_BAR_WIDTH * done // total)
            self._bar = f"[{filled:.<{_BAR_WIDTH}}] {done}/{total}, {now - self._started:.0f} s"
        self._drawn_at = now
        self._draw()

    def _erase(self) -> None:
        if self._bar:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)

    def _draw(self) -> None:
        if self._bar:
            print(self._bar, end="", file=sys.stderr, flush=True)
