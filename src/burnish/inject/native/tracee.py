"""A stopped x86-64 process under ptrace: its registers, its memory, and system calls made in its name."""

import ctypes
import errno
import os
import signal
import time
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from burnish.inject.binary import PAGE
from burnish.inject.native.syscall_numbers import Syscall

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p]

PTRACE_TRACEME, PTRACE_CONT, PTRACE_SINGLESTEP, PTRACE_GETREGS, PTRACE_SETREGS = 0, 7, 9, 12, 13
PTRACE_SETOPTIONS, PTRACE_GETREGSET, PTRACE_SETREGSET = 0x4200, 0x4204, 0x4205
NT_X86_XSTATE = 0x202
CLONE_PTRACE, CLONE_PARENT = 0x2000, 0x8000
LARGEST_XSAVE_AREA = 16384

#: What `resume` returns when the seccomp filter has handed over a system call.
SECCOMP_STOP = signal.SIGTRAP | 7 << 8
#: A value for `orig_rax` that makes the kernel skip the pending system call.
NO_CALL = -1
INT3 = b"\xcc"
#: Two pages in every tracee: `GATE_CODE`, then a writable one for the arguments and results of injected calls.
GATE = 0x6FFF_0000
GATE_CODE = b"\x0f\x05" + INT3
GATE_BUFFER = GATE + PAGE


class Registers(ctypes.Structure):
    """The kernel's `user_regs_struct`."""

    _fields_ = [
        (name, ctypes.c_uint64)
        for name in (
            *("r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx", "rsi", "rdi"),
            *("orig_rax", "rip", "cs", "eflags", "rsp", "ss", "fs_base", "gs_base", "ds", "es", "fs", "gs"),
        )
    ]

    @property
    def arguments(self) -> tuple[int, ...]:
        """Those of a system call."""
        return self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9

    @arguments.setter
    def arguments(self, values: tuple[int, ...]) -> None:
        self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9 = values


class IoVector(ctypes.Structure):
    _fields_ = (("base", ctypes.c_void_p), ("length", ctypes.c_size_t))


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str
    path: str


class Killed(Exception):
    """The tracee died of a signal."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


def checked(result: int) -> int:
    """The result of a libc call, or its `errno` as an exception."""
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


class Tracee:
    """Only the thread that started a tracee may use it: that is a rule of ptrace."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._alive = True

    def wait(self) -> int:
        """The signal with which it next stops, or `SECCOMP_STOP`."""
        _, status = os.waitpid(self.pid, 0)
        if os.WIFSTOPPED(status):
            return status >> 8
        self._alive = False
        raise Killed(os.WTERMSIG(status))

    def resume(self, deliver: int = 0, step: bool = False) -> int:
        checked(libc.ptrace(PTRACE_SINGLESTEP if step else PTRACE_CONT, self.pid, None, deliver))
        return self.wait()

    def kill(self) -> None:
        if "_memory" in vars(self):
            os.close(vars(self).pop("_memory"))
        if self._alive:
            self._alive = False
            os.kill(self.pid, signal.SIGKILL)
            while os.WIFSTOPPED(os.waitpid(self.pid, 0)[1]):
                pass

    def registers(self) -> Registers:
        registers = Registers()
        checked(libc.ptrace(PTRACE_GETREGS, self.pid, None, ctypes.byref(registers)))
        return registers

    def set_registers(self, registers: Registers) -> None:
        checked(libc.ptrace(PTRACE_SETREGS, self.pid, None, ctypes.byref(registers)))

    def jump(self, address: int) -> None:
        registers = self.registers()
        registers.rip = address
        self.set_registers(registers)

    def vector_state(self) -> bytearray:
        """The XSAVE area, in its standard (not compacted) form."""
        state = bytearray(LARGEST_XSAVE_AREA)
        vector = _io_vector(state)
        checked(libc.ptrace(PTRACE_GETREGSET, self.pid, NT_X86_XSTATE, ctypes.byref(vector)))
        return state[: vector.length]

    def set_vector_state(self, state: bytearray) -> None:
        checked(libc.ptrace(PTRACE_SETREGSET, self.pid, NT_X86_XSTATE, ctypes.byref(_io_vector(state))))

    @cached_property
    def _memory(self) -> int:
        return os.open(f"/proc/{self.pid}/mem", os.O_RDWR)

    def peek(self, address: int, size: int) -> bytes:
        """Up to `size` bytes, whatever their protection; fewer where the mapping ends."""
        try:
            return os.pread(self._memory, size, address)
        except (OSError, OverflowError):
            return b""

    def poke(self, address: int, data: bytes) -> None:
        """Write to private memory, whatever its protection."""
        os.pwrite(self._memory, data, address)

    def load(self, address: int, size: int) -> bytearray:
        """Read as a system call would: `OSError` unless the program itself may read all of it."""
        data = bytearray(size)
        self._transfer("process_vm_readv", address, data)
        return data

    def store(self, address: int, data: bytes | bytearray) -> None:
        """Write as a system call would: `OSError` unless the program itself may write all of it."""
        self._transfer("process_vm_writev", address, bytearray(data))

    def _transfer(self, call: str, address: int, data: bytearray) -> None:
        if not data:
            return
        local, remote = _io_vector(data), IoVector(address, len(data))
        one, no_flags = ctypes.c_ulong(1), ctypes.c_ulong(0)
        if getattr(libc, call)(self.pid, ctypes.byref(local), one, ctypes.byref(remote), one, no_flags) != len(data):
            raise OSError(errno.EFAULT, "bad address")

    def mappings(self) -> list[Mapping]:
        mappings = []
        for line in os.fsdecode(Path(f"/proc/{self.pid}/maps").read_bytes()).splitlines():
            span, permissions, _offset, _device, _inode, *path = line.split(maxsplit=5)
            start, end = span.split("-")
            mappings.append(Mapping(int(start, 16), int(end, 16), permissions, "".join(path)))
        return mappings

    def peak_memory(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_bytes()
        return 1024 * int(status.partition(b"VmPeak:")[2].split()[0])

    def cpu_seconds(self) -> float:
        scheduler_clock = ~self.pid << 3 | 2  # as `clock_getcpuclockid` encodes it
        return time.clock_gettime(scheduler_clock)

    def call(self, number: Syscall, *arguments: int, gate: int = GATE) -> int:
        """Make a system call in the tracee and return its result. A call that it was about to make is dropped."""
        saved = self.registers()
        saved.orig_rax = NO_CALL
        registers = Registers.from_buffer_copy(saved)
        registers.rip, registers.rax = gate, number
        registers.arguments = (*arguments, *[0] * (6 - len(arguments)))
        self.set_registers(registers)
        while (stop := self.resume()) != signal.SIGTRAP:
            # Only our own call may pass the filter, whatever a faulty program has done to the gate.
            if stop != signal.SIGSTOP and not (stop == SECCOMP_STOP and self._is_making(number, registers)):
                self.kill()
                raise Killed(signal.SIGSYS if stop == SECCOMP_STOP else stop)
        result = ctypes.c_int64(self.registers().rax).value
        self.set_registers(saved)
        if result < 0:
            raise OSError(-result, f"{number.name.lower()}: {os.strerror(-result)}")
        return result

    def _is_making(self, number: Syscall, expected: Registers) -> bool:
        actual = self.registers()
        return bool(actual.orig_rax == number and actual.arguments == expected.arguments)

    def fork(self) -> "Tracee":
        """A stopped copy. It is our child, not the tracee's, so the program never hears of it."""
        child = Tracee(self.call(Syscall.CLONE, CLONE_PARENT | CLONE_PTRACE | signal.SIGCHLD))
        child.wait()
        child.set_registers(self.registers())
        return child


def _io_vector(data: bytearray) -> IoVector:
    return IoVector(ctypes.addressof(ctypes.c_char.from_buffer(data)), len(data))
