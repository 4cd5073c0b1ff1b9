"""One forked worker, which runs numbered tasks until it is killed.

The worker inherits its task through `fork`, so only numbers go down and only results are pickled. It leads a process
group, so killing it also kills what it started. It holds the read end of a *lifeline*, a pipe on which nothing is
written: when the parent dies, in whatever way, the kernel signals the group. So nested workers leave no orphan.
"""

import contextlib
import faulthandler
import fcntl
import gc
import math
import os
import pickle
import resource
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, NoReturn, TypeVar

from burnish.workers.outcome import Crashed, Done, Outcome, TimedOut, WorkerError

T = TypeVar("T")

_WORD = 8
_STDERR_TAIL = 2000
_TICK = 1 / os.sysconf("SC_CLK_TCK")

#: This process's ends of all workers' pipes. A new worker closes its copies, or the far ends would not see EOF.
_pipe_ends: set[int] = set()
#: Reentrant, since the collector may end abandoned work, and so kill its workers, while the lock is held.
_pipe_lock = threading.RLock()


class Worker(Generic[T]):
    """The parent's handle on a worker. `fileno` becomes readable when `finish` has an outcome."""

    def __init__(self, task: Callable[[int], T], memory: int | None) -> None:
        self.alive = True
        self.number = 0
        self.started = 0.0
        #: The earliest moment, by `time.monotonic`, at which the task can have run out of time.
        self.deadline = math.inf
        self._cpu_deadline = math.inf
        # What a library prints as it crashes belongs in the outcome, not on the user's terminal.
        self._stderr = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        _flush_streams()
        with _pipe_lock:
            requests, self._requests = os.pipe()
            self._replies, replies = os.pipe()
            lifeline, self._lifeline = os.pipe()
            _pipe_ends.update((self._requests, self._replies, self._lifeline))
            self._pid = os.fork()
            if self._pid == 0:
                try:
                    _detach(lifeline, self._stderr.fileno(), memory)
                    _serve(task, requests, replies)
                finally:
                    os._exit(1)
            for end in (requests, replies, lifeline):
                os.close(end)
        # The child does the same; whichever comes first, the group exists before it can be killed.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.setpgid(self._pid, self._pid)

    def fileno(self) -> int:
        return self._replies

    def start(self, number: int, timeout: float | None) -> None:
        self.number = number
        self.started = time.monotonic()
        if timeout is not None:
            self.deadline, self._cpu_deadline = self.started + timeout, _usage(self._pid)[1] + timeout
        with contextlib.suppress(BrokenPipeError):  # `finish` reports a worker that has died.
            os.write(self._requests, number.to_bytes(_WORD))

    def finish(self) -> Outcome[T]:
        try:
            reply = _read_exactly(self._replies, int.from_bytes(_read_exactly(self._replies, _WORD)))
        except EOFError:
            stderr = self._take_stderr().strip()[-_STDERR_TAIL:]
            cause = _describe_exit(self.kill())
            return Crashed(f"{cause}: {stderr}" if stderr else cause, time.monotonic() - self.started)
        if printed := self._take_stderr():
            sys.stderr.write(printed)
        outcome: Outcome[T] = pickle.loads(reply)
        if isinstance(outcome, Crashed) and outcome.error is None:
            self.kill()  # It ran out of memory, and the next item should not start from there.
        return outcome

    def is_out_of_time(self) -> bool:
        """The limit counts CPU time, so load changes no outcome. A worker that is idle past it gets no extension."""
        if time.monotonic() < self.deadline:
            return False
        is_runnable, used = _usage(self._pid)
        if not is_runnable:
            # Work may have passed from a child to its parent between our looks at the two.
            is_runnable, used = _usage(self._pid)
        self.deadline = time.monotonic() + max(self._cpu_deadline - used, _TICK)
        return not is_runnable or used + _TICK >= self._cpu_deadline

    def expire(self) -> TimedOut:
        seconds = time.monotonic() - self.started
        self.kill()
        return TimedOut(seconds)

    def kill(self) -> int:
        """End the worker and all that it started, and give its wait status."""
        self.alive = False
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal.SIGKILL)
        with _pipe_lock:
            for end in (self._requests, self._replies, self._lifeline):
                _pipe_ends.discard(end)
                os.close(end)
        self._stderr.close()
        return os.waitpid(self._pid, 0)[1]

    def _take_stderr(self) -> str:
        if not self._stderr.tell():
            return ""
        self._stderr.seek(0)
        printed = self._stderr.read()
        self._stderr.seek(0)
        self._stderr.truncate()
        return printed.decode(errors="replace")


def _usage(pid: int) -> tuple[bool, float]:
    """Whether any thread of a process or of its descendants is runnable, and the CPU seconds of them all."""
    is_runnable, seconds = False, 0.0
    # Any of them may end while it is read.
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        seconds = sum(map(int, _status(Path(f"/proc/{pid}"))[11:15])) * _TICK
        for thread in Path(f"/proc/{pid}/task").iterdir():
            is_runnable |= _status(thread)[0] in (b"R", b"D")
            for child in (thread / "children").read_text().split():
                is_child_runnable, child_seconds = _usage(int(child))
                is_runnable, seconds = is_runnable or is_child_runnable, seconds + child_seconds
    return is_runnable, seconds


def _status(folder: Path) -> list[bytes]:
    """The fields of proc_pid_stat(5), from the state on."""
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()


def _detach(lifeline: int, stderr: int, memory: int | None) -> None:
    """Turn a fresh fork into a worker."""
    global _pipe_lock
    _pipe_lock = threading.RLock()
    os.setpgid(0, 0)
    for handled in (signal.SIGIO, signal.SIGINT, signal.SIGTERM):
        signal.signal(handled, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    while _pipe_ends:
        os.close(_pipe_ends.pop())
    os.dup2(stderr, 2)
    faulthandler.disable()
    gc.freeze()  # Collecting the parent's objects would copy their pages.
    _lower_limit(resource.RLIMIT_CORE, 0)
    if memory is not None:
        inherited = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        _lower_limit(resource.RLIMIT_AS, inherited + memory)


def _lower_limit(kind: int, limit: int) -> None:
    soft, hard = resource.getrlimit(kind)
    if soft == resource.RLIM_INFINITY or limit < soft:
        resource.setrlimit(kind, (limit, hard))


def _serve(task: Callable[[int], object], requests: int, replies: int) -> NoReturn:
    _pipe_ends.update((requests, replies))
    stream = os.fdopen(replies, "wb")
    while True:
        reply = _attempt(task, int.from_bytes(_read_exactly(requests, _WORD)))
        _flush_streams()
        stream.write(len(reply).to_bytes(_WORD))
        stream.write(reply)
        stream.flush()


def _attempt(task: Callable[[int], object], number: int) -> bytes:
    """The pickled outcome of one task."""
    started = time.monotonic()
    try:
        return pickle.dumps(Done(task(number), time.monotonic() - started))
    except MemoryError:
        crash = Crashed("out of memory", time.monotonic() - started)
    except Exception as error:
        crash = Crashed(f"{type(error).__name__}: {error}", time.monotonic() - started, _portable(error))
    return pickle.dumps(crash)


def _portable(error: Exception) -> Exception:
    """The exception in a form that survives pickling, traceback included."""
    import traceback

    note = "In a worker:\n" + "".join(traceback.format_exception(error)).rstrip()
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = WorkerError(f"{type(error).__name__}: {error}")
    copy.add_note(note)
    return copy


def _read_exactly(descriptor: int, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        piece = os.read(descriptor, min(size - len(data), 1 << 16))
        if not piece:
            raise EOFError
        data += piece
    return data


def _flush_streams() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def _describe_exit(status: int) -> str:
    code = os.waitstatus_to_exitcode(status)
    return f"exited with status {code}" if code >= 0 else f"ended by signal {-code} ({signal.strsignal(-code)})"
