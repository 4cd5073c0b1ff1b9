"""Running clang's jobs so that an interrupted build leaves neither a process nor a file behind."""

import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import IO

from burnish.driver.handover import STOP_SIGNALS


class _Stopped(BaseException):
    """Unwinds the stack, and with it every clean-up, when a signal arrives."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


@contextmanager
def cleaning_up_on_signals() -> Iterator[None]:
    """Let a stop signal unwind the body, then die of that signal, as `make` expects of a compiler."""

    def stop(number: int, _frame: FrameType | None) -> None:
        for each in STOP_SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        raise _Stopped(number)

    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        yield
    except _Stopped as stopped:
        signal.signal(stopped.number, signal.SIG_DFL)
        signal.raise_signal(stopped.number)


@contextmanager
def started(
    command: Sequence[str], stdin: IO[bytes] | int | None = None, stdout: int | None = None, stderr: int | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """A child process that is asked to end, and so to delete its unfinished output, if the body is interrupted."""
    # Descriptors stay open: they may be the user's (`/dev/fd/63`) or those of make's job server.
    with subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, close_fds=False) as process:
        try:
            yield process
        except BaseException:
            process.terminate()
            process.wait()
            raise


def run(
    command: Sequence[str],
    stdin: bytes | IO[bytes] | None = None,
    *,
    capture: bool = False,
    capture_errors: bool = False,
) -> subprocess.CompletedProcess[bytes]:
    """`capture` keeps both output streams, and `capture_errors` only standard error."""
    source = subprocess.PIPE if isinstance(stdin, bytes) else stdin
    output = subprocess.PIPE if capture else None
    with started(command, source, output, subprocess.PIPE if capture_errors else output) as process:
        stdout, stderr = process.communicate(stdin if isinstance(stdin, bytes) else None)
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def tell(message: str | bytes) -> None:
    """Write to standard error in one piece, so that the messages of parallel builds do not mix."""
    sys.stderr.buffer.write(message.encode(errors="surrogateescape") if isinstance(message, str) else message)
    sys.stderr.buffer.flush()
