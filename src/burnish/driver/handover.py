"""Leaves a command line to clang. Most runs of the driver end here, so it does without `subprocess`."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence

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
    """Give clang's status, or die of its signal. It keeps our streams, and its log says whether a hint must follow."""
    reader, writer = os.pipe()
    log = f"/dev/fd/{writer}"
    if not os.access(log, os.W_OK):
        become(command)
    os.set_inheritable(writer, True)
    environment = {"CC_LOG_DIAGNOSTICS": "1", "CC_LOG_DIAGNOSTICS_FILE": log, **os.environ}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    child = os.posix_spawnp(command[0], list(command), environment, setsigmask=mask, setsigdef=_IGNORED_BY_PYTHON)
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
        import html

        from burnish.driver.hints import hint_for

        if hint := hint_for(os.fsencode(html.unescape(os.fsdecode(messages)))):
            os.write(sys.stderr.fileno(), hint)
    if status < 0:
        signal.raise_signal(-status)
    return status
