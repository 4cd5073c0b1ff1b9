"""The sandbox: starts a program so that it can change nothing outside its own memory, and runs alike every time.

The seccomp filter denies by default: all but the few calls in `HARMLESS` stop the program and go to `syscalls`, which
answers them itself. Should Burnish die, the kernel kills the program. If any step here fails, nothing is run.
"""

import mmap
import platform
import resource
import signal
import struct
import subprocess
import sys
from collections.abc import Sequence

from burnish.errors import InputError, Position
from burnish.inject.binary import PAGE
from burnish.inject.experiment import Command
from burnish.inject.native.syscall_numbers import Syscall
from burnish.inject.native.tracee import (
    GATE,
    GATE_BUFFER,
    GATE_CODE,
    PTRACE_SETOPTIONS,
    PTRACE_TRACEME,
    Tracee,
    checked,
    libc,
)

#: Calls that touch only the caller, never block, and answer alike in every run.
HARMLESS = (
    *(Syscall.BRK, Syscall.MUNMAP, Syscall.MPROTECT, Syscall.MREMAP, Syscall.ARCH_PRCTL, Syscall.SET_ROBUST_LIST),
    *(Syscall.RT_SIGACTION, Syscall.RT_SIGPROCMASK, Syscall.RT_SIGRETURN, Syscall.SIGALTSTACK),
    *(Syscall.UNAME, Syscall.GETUID, Syscall.GETEUID, Syscall.GETGID, Syscall.GETEGID),
)

ADDR_NO_RANDOMIZE = 0x40000
PTRACE_O_TRACESECCOMP, PTRACE_O_EXITKILL = 0x80, 0x100000
PR_SET_TSC, PR_TSC_SIGSEGV, PR_SET_NO_NEW_PRIVS = 26, 2, 38
AT_NULL, AT_IGNORE, AT_ENTRY, AT_RANDOM, AT_SYSINFO_EHDR = 0, 1, 9, 25, 33
MAP_FIXED_NOREPLACE = 0x100000
SECCOMP_SET_MODE_FILTER = 1


def launch(program: Command, shared_descriptor: int) -> tuple[Tracee, int]:
    """The confined program, stopped before the loader's first instruction, and its own entry point."""
    if sys.platform != "linux" or platform.machine() != "x86_64":
        raise InputError(f"faults can be injected on x86-64 Linux only; this is {platform.machine()} {sys.platform}")
    tracee = _spawn(program, shared_descriptor)
    try:
        tracee.wait()
        checked(libc.ptrace(PTRACE_SETOPTIONS, tracee.pid, None, PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL))
        _map_gate(tracee)
        _install_filter(tracee)
        tracee.call(Syscall.PRCTL, PR_SET_TSC, PR_TSC_SIGSEGV)
        # The kernel reads a limit of 1 as "no core dump, not even to a pipe".
        no_core = min(1, abs(resource.getrlimit(resource.RLIMIT_CORE)[1]))
        resource.prlimit(tracee.pid, resource.RLIMIT_CORE, (no_core, no_core))
        return tracee, _fix_auxiliary_vector(tracee)
    except OSError as error:
        tracee.kill()
        raise InputError(f"this system cannot confine the program, so it was not run ({error.strerror})") from error


def _spawn(program: Command, shared_descriptor: int) -> Tracee:
    try:
        child = subprocess.Popen(
            [program.path, *program.arguments],
            env=dict(entry.split("=", 1) for entry in program.environment),
            cwd=program.directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[shared_descriptor],
            start_new_session=True,
            preexec_fn=_before_exec,
        )
    except OSError as error:
        raise InputError(f"cannot start it: {error.strerror}", Position(program.path)) from error
    except subprocess.SubprocessError as error:
        cause = "this system forbids ptrace or personality(ADDR_NO_RANDOMIZE), so the program was not run"
        raise InputError(f"{cause}; a container needs a seccomp profile that allows them") from error
    child.returncode = 0  # `Tracee` does the waiting from here on
    return Tracee(child.pid)


def _before_exec() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    checked(libc.personality(ADDR_NO_RANDOMIZE))
    checked(libc.ptrace(PTRACE_TRACEME, 0, None, None))


def _map_gate(tracee: Tracee) -> None:
    start = tracee.registers().rip
    original = tracee.peek(start, len(GATE_CODE))
    tracee.poke(start, GATE_CODE)
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_FIXED_NOREPLACE
    tracee.call(Syscall.MMAP, GATE, 2 * PAGE, mmap.PROT_READ | mmap.PROT_EXEC, flags, -1, gate=start)
    tracee.poke(start, original)
    tracee.poke(GATE, GATE_CODE)
    tracee.call(Syscall.MPROTECT, GATE_BUFFER, PAGE, mmap.PROT_READ | mmap.PROT_WRITE)


def _install_filter(tracee: Tracee) -> None:
    code = _filter(HARMLESS)
    header = struct.Struct("=QQ")  # sock_fprog
    tracee.poke(GATE_BUFFER, header.pack(len(code), GATE_BUFFER + header.size) + b"".join(code))
    tracee.call(Syscall.PRCTL, PR_SET_NO_NEW_PRIVS, 1)
    tracee.call(Syscall.SECCOMP, SECCOMP_SET_MODE_FILTER, 0, GATE_BUFFER)


def _filter(allowed: Sequence[Syscall]) -> list[bytes]:
    """Classic BPF. A call through the 32-bit gate, whose numbers differ, kills the program."""
    load, jump_if_equal, answer = 0x20, 0x15, 0x06
    number_field, architecture_field, x86_64 = 0, 4, 0xC000003E
    kill, trace, allow = 0x80000000, 0x7FF00000, 0x7FFF0000

    def instruction(opcode: int, operand: int, skip: int = 0) -> bytes:
        return struct.pack("=HBBI", opcode, skip, 0, operand)

    return [
        instruction(load, architecture_field),
        instruction(jump_if_equal, x86_64, skip=1),
        instruction(answer, kill),
        instruction(load, number_field),
        *(instruction(jump_if_equal, call, skip=len(allowed) - index) for index, call in enumerate(allowed)),
        instruction(answer, trace),
        instruction(answer, allow),
    ]


def _fix_auxiliary_vector(tracee: Tracee) -> int:
    """Fix the kernel's random seed, and hide the vDSO so that reading a clock is a system call. Returns the entry."""

    def word(address: int) -> int:
        return int.from_bytes(tracee.peek(address, 8), "little")

    stack = tracee.registers().rsp
    address = stack + 8 * (word(stack) + 2)  # past argc, argv and its null
    while word(address):  # the environment
        address += 8
    address += 8
    values = {}
    while (key := word(address)) != AT_NULL:
        values[key] = word(address + 8)
        if key == AT_SYSINFO_EHDR:
            tracee.poke(address, struct.pack("=Q", AT_IGNORE))
        address += 16
    tracee.poke(values[AT_RANDOM], bytes(range(0xA0, 0xB0)))
    return values[AT_ENTRY]
