"""The kernel that a confined program sees. Its answers depend on nothing but the calls made so far and the real files.

Time, process numbers and random bytes are made up, and files live in `filesystem`. So a run repeats exactly, its whole
state can be forked, and no call that could change the world reaches the real kernel.
"""

import ctypes
import errno
import os
import random
import struct
from dataclasses import dataclass, replace

from burnish.inject.binary import PAGE
from burnish.inject.native.filesystem import FileDescription, FileSystem, failure
from burnish.inject.native.tracee import Tracee

EPOCH_NS = 1_700_000_000 * 10**9
#: How far time moves whenever the program reads it.
TICK_NS = 10**6
AT_FDCWD = -100


class Exited(Exception):
    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class Forbidden(Exception):
    """The program did something that cannot be confined or repeated. The message completes "the program ..."."""


class Stuck(Exception):
    """The program has passed one of its limits, or waits for something that cannot come."""


@dataclass
class System:
    tracee: Tracee
    files: FileSystem
    executable: str
    has_stdin: bool
    ticks: int = 0
    calls: int = 0
    bytes_written: int = 0
    most_calls: int = 1 << 62
    most_bytes: int = 1 << 30
    #: Calls that failed with ENOSYS because they are not modelled.
    refused: frozenset[int] = frozenset()

    def fork(self, tracee: Tracee) -> "System":
        return replace(self, tracee=tracee, files=self.files.fork())

    def count_call(self) -> None:
        """Account for a system call or a signal. Either takes far longer than its few instructions suggest."""
        self.calls += 1
        if self.calls > self.most_calls:
            raise Stuck("enters the kernel too often")

    def now(self) -> int:
        self.ticks += 1
        return EPOCH_NS + self.ticks * TICK_NS

    def random_bytes(self, size: int) -> bytes:
        return random.Random(self.now()).randbytes(size)

    def opened(self, descriptor: int, unless: int = -1) -> FileDescription:
        """The open file behind a descriptor, which must not have the access mode `unless`."""
        opened = self.files.opened(as_int(descriptor))
        if opened.flags & os.O_ACCMODE == unless:
            raise failure(errno.EBADF)
        return opened

    def text(self, address: int) -> str:
        text, terminator, _ = self.tracee.peek(address, PAGE).partition(b"\0")
        if not terminator:
            raise failure(errno.EFAULT)
        return os.fsdecode(text)

    def path(self, directory: int, address: int) -> str:
        start = self.files.directory if as_int(directory) == AT_FDCWD else self.opened(directory).file.path
        return self.files.resolve(self.text(address), start)

    def give(self, address: int, data: bytes | bytearray) -> int:
        self.tracee.store(address, data)
        return len(data)

    def give_struct(self, address: int, layout: str, *values: int) -> int:
        if address:
            self.tracee.store(address, struct.pack(layout, *values))
        return 0

    def reserve(self, size: int) -> None:
        """Account for bytes that Burnish is about to hold on the program's behalf."""
        if self.bytes_written + size > self.most_bytes:
            raise Stuck("writes too much")
        self.bytes_written += size


def as_int(register: int) -> int:
    """An `int` argument: the upper half of its register is junk."""
    return ctypes.c_int(register).value
