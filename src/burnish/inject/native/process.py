"""A confined program that can be run on, forked and stopped by a CPU-time limit."""

import signal
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, Self

from burnish.errors import InputError, Position
from burnish.inject.experiment import Command
from burnish.inject.native.filesystem import FileSystem
from burnish.inject.native.sandbox import launch
from burnish.inject.native.syscall_numbers import Syscall
from burnish.inject.native.syscalls import serve
from burnish.inject.native.system import Exited, Forbidden, Stuck, System
from burnish.inject.native.tracee import GATE_BUFFER, INT3, SECCOMP_STOP, Killed

RDTSC, RDTSCP = b"\x0f\x31", b"\x0f\x01\xf9"
LONGEST_TIMER_PERIOD = 0.1


class CpuLimitPassed(Stuck):
    """The CPU-time limit has passed. Unlike the other ways to end, this one depends on the machine."""


#: The ways in which a run ends.
Ending = Exited | Killed | Forbidden | Stuck


@dataclass(eq=False)
class ConfinedProcess:
    system: System
    deadline: float = float("inf")

    def __post_init__(self) -> None:
        self.tracee = self.system.tracee

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.tracee.kill()

    def fork(self) -> "ConfinedProcess":
        return ConfinedProcess(self.system.fork(self.tracee.fork()))

    def limit_cpu(self, seconds: float) -> None:
        """Make `advance` raise `CpuLimitPassed` after that much more CPU time.

        The kernel's CPU timers are as coarse as its tick, so a wall-clock timer stops the program and we look.
        Its signal is SIGSTOP, which the program can neither block nor see.
        """
        period = divmod(int(min(seconds / 2, LONGEST_TIMER_PERIOD) * 1e9), 10**9)
        event = struct.pack("=8xi52x", signal.SIGSTOP)
        schedule = struct.pack("=4q", *period, *period)
        self.tracee.poke(GATE_BUFFER, event + schedule)
        self.tracee.call(Syscall.TIMER_CREATE, time.CLOCK_MONOTONIC, GATE_BUFFER, GATE_BUFFER)
        timer = int.from_bytes(self.tracee.peek(GATE_BUFFER, 4), "little")
        self.tracee.call(Syscall.TIMER_SETTIME, timer, 0, GATE_BUFFER + len(event))
        self.deadline = self.tracee.cpu_seconds() + seconds

    def overdue(self) -> bool:
        return self.tracee.cpu_seconds() > self.deadline

    def advance(self, deliver: int = 0, step: bool = False) -> int:
        """Run until a signal is about to reach the program, and return it. An `Ending` is raised."""
        if deliver:
            self.system.count_call()
        while True:
            stop, deliver = self.tracee.resume(deliver, step), 0
            if stop == SECCOMP_STOP:
                serve(self.system)
            elif stop == signal.SIGSTOP:
                if self.overdue():
                    raise CpuLimitPassed("runs out of time")
            elif stop != signal.SIGSEGV or not self._emulate_time_stamp():
                return stop

    def run(self) -> NoReturn:
        """Run natively until an `Ending` is raised."""
        pending = 0
        while True:
            pending = self.advance(pending)

    def run_to(self, address: int) -> None:
        """Run natively until the instruction at `address` is next, or until it is clear that a fault comes first."""
        original = self.tracee.peek(address, 1)
        self.tracee.poke(address, INT3)
        stop = self.advance()
        self.tracee.poke(address, original)
        if stop == signal.SIGTRAP:
            self.tracee.jump(address)

    def _emulate_time_stamp(self) -> bool:
        registers = self.tracee.registers()
        code = self.tracee.peek(registers.rip, len(RDTSCP))
        if code == RDTSCP:
            registers.rcx = 0
        elif not code.startswith(RDTSC):
            return False
        registers.rdx, registers.rax = divmod(self.system.now(), 1 << 32)
        registers.rip += len(RDTSCP if code == RDTSCP else RDTSC)
        self.tracee.set_registers(registers)
        return True


def ending_of(run: Callable[[], object]) -> Ending | None:
    """How the program ended during `run`, if it did."""
    try:
        run()
    except (Exited, Killed, Forbidden, Stuck) as ending:
        return ending.with_traceback(None)
    return None


def describe(ending: Ending) -> str:
    """Words that complete "the program ..."."""
    if isinstance(ending, Exited):
        return f"exits with status {ending.status}"
    if isinstance(ending, Killed):
        return f"is killed by signal {ending.number} ({signal.strsignal(ending.number)})"
    return str(ending)


def start(program: Command, shared_descriptor: int) -> ConfinedProcess:
    """The program, confined, with its libraries loaded, and stopped at its entry point."""
    try:
        stdin = Path(program.stdin).read_bytes() if program.stdin else b""
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", Position(str(program.stdin))) from error
    tracee, entry = launch(program, shared_descriptor)
    files = FileSystem.initial(program.directory, stdin)
    process = ConfinedProcess(System(tracee, files, program.path, has_stdin=program.stdin is not None))
    ending = ending_of(lambda: process.run_to(entry))
    if ending is None and tracee.registers().rip == entry:
        return process
    tracee.kill()
    said = files.stderr().strip()
    cause = f"the program {describe(ending) if ending else 'faults'} before it reaches its entry point"
    raise InputError(f"{cause}: {said}" if said else cause, Position(program.path))
