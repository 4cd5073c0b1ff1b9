"""Leaves a command line to clang. Most runs of the driver end here, so it does without `subprocess`."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence

from burnish.toolchain.bundle import optional_flags

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
#: Clang must not inherit that.
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


def become(command: Sequence[str]) -> NoReturn:
    """Replace this process by `command`."""
    for number in _IGNORED_BY_PYTHON:
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], list(command))


def run_with_hint(command: Sequence[str]) -> int:
    """Give clang's status, or die of its signal. Its messages are passed on, with a hint if one applies."""
    reader, writer = os.pipe()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it were ignored, the status would be lost.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    to_pipe = [(os.POSIX_SPAWN_DUP2, writer, sys.stderr.fileno())]
    child = os.posix_spawnp(
        command[0], list(command), os.environ, file_actions=to_pipe, setsigmask=mask, setsigdef=_IGNORED_BY_PYTHON
    )
    os.close(writer)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _frame: os.kill(child, received))
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    with os.fdopen(reader, "rb") as pipe:
        messages = pipe.read()
    for number in (*STOP_SIGNALS, *_IGNORED_BY_PYTHON):
        signal.signal(number, signal.SIG_DFL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status > 0:
        from burnish.driver.hints import with_hint

        messages = with_hint(messages)
    sys.stderr.buffer.write(messages)
    sys.stderr.buffer.flush()
    if status < 0:
        signal.raise_signal(-status)
    return status


def colour_flags() -> list[str]:
    """What clang would have chosen had it seen the terminal."""
    coloured = sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb" and not os.environ.get("NO_COLOR")
    return optional_flags("-fcolor-diagnostics") if coloured else []
