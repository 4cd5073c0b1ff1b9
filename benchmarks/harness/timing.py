"""Measuring CPU time, which the machine's other load disturbs less than it does the clock."""

import os
import resource
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Command:
    words: Sequence[str | Path]
    cwd: Path | None = None
    #: The exit statuses that are no failure.
    statuses: Sequence[int] = (0,)


@dataclass(frozen=True)
class Run:
    #: User and system time, of the command and of all processes that it waited for.
    seconds: float
    wall_seconds: float
    #: Of the largest single process. Linux counts from the fork, so it is at least this process's own size.
    peak_bytes: int
    status: int
    stdout: str
    stderr: str


def run(command: Command) -> Run:
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        started = time.perf_counter()
        child = subprocess.Popen(command.words, cwd=command.cwd, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        _, wait_status, usage = os.wait4(child.pid, 0)
        wall_seconds = time.perf_counter() - started
        status = child.returncode = os.waitstatus_to_exitcode(wait_status)
        stdout.seek(0)
        stderr.seek(0)
        output, errors = stdout.read().decode(errors="replace"), stderr.read().decode(errors="replace")
    if status not in command.statuses:
        raise RuntimeError(f"{shlex.join(map(str, command.words))} ended with status {status}:\n{errors}")
    return Run(usage.ru_utime + usage.ru_stime, wall_seconds, usage.ru_maxrss * 1024, status, output, errors)


def compare(commands: Sequence[Command], repeats: int = 3) -> list[Run]:
    """Each command's fastest run. The commands take turns, so that a change in load hits all alike."""
    rounds = [[run(command) for command in commands] for _ in range(repeats)]
    return [min(runs, key=lambda each: each.seconds) for runs in zip(*rounds, strict=True)]


def cpu_seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """The least CPU time of a call in this process, its workers included."""
    times = []
    for _ in range(repeats):
        before = _cpu_clock()
        function()
        times.append(_cpu_clock() - before)
    return min(times)


def _cpu_clock() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
