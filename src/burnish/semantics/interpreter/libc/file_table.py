"""The program's table of file descriptors, with no buffering. Its methods raise OSError as system calls fail.

The numbers are the program's own, so it cannot reach the interpreter's files by guessing.
"""

import errno
import fcntl
import io
import os
from dataclasses import dataclass
from itertools import count
from typing import IO, Protocol


@dataclass(frozen=True)
class Console:
    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]


def system_error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class OpenFile(Protocol):
    def read(self, size: int) -> bytes: ...

    def write(self, data: bytes) -> int: ...

    def seek(self, offset: int, origin: int) -> int: ...

    def status(self) -> os.stat_result: ...

    def is_terminal(self) -> bool: ...

    def flags(self) -> int:
        """As `open` was given them."""

    def start_appending(self) -> None: ...

    def close(self) -> None: ...


class HostFile:
    """A file that the program has opened."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def read(self, size: int) -> bytes:
        return os.read(self.descriptor, size)

    def write(self, data: bytes) -> int:
        return os.write(self.descriptor, data)

    def seek(self, offset: int, origin: int) -> int:
        return os.lseek(self.descriptor, offset, origin)

    def status(self) -> os.stat_result:
        return os.fstat(self.descriptor)

    def is_terminal(self) -> bool:
        return os.isatty(self.descriptor)

    def flags(self) -> int:
        return fcntl.fcntl(self.descriptor, fcntl.F_GETFL)

    def start_appending(self) -> None:
        fcntl.fcntl(self.descriptor, fcntl.F_SETFL, self.flags() | os.O_APPEND)

    def close(self) -> None:
        os.close(self.descriptor)


class _ConsoleFile:
    """One of the standard streams that the run was given. It stays open for the interpreter."""

    def __init__(self, file: IO[bytes], flags: int) -> None:
        self._file, self._flags = file, flags

    def read(self, size: int) -> bytes:
        if self._flags != os.O_RDONLY:
            raise system_error(errno.EBADF)
        # `read1` does not wait for more than has been typed.
        return self._file.read1(size) if isinstance(self._file, io.BufferedIOBase) else self._file.read(size)

    def write(self, data: bytes) -> int:
        if self._flags != os.O_WRONLY:
            raise system_error(errno.EBADF)
        size = self._file.write(data)
        self._file.flush()
        return size

    def seek(self, offset: int, origin: int) -> int:
        if not self._file.seekable():
            raise system_error(errno.ESPIPE)
        if origin not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END) or (origin == os.SEEK_SET and offset < 0):
            raise system_error(errno.EINVAL)
        return self._file.seek(offset, origin)

    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def is_terminal(self) -> bool:
        return self._file.isatty()

    def flags(self) -> int:
        return self._flags

    def start_appending(self) -> None:
        pass

    def close(self) -> None:
        pass


class FileTable:
    def __init__(self, console: Console) -> None:
        self._files: dict[int, OpenFile] = {
            0: _ConsoleFile(console.stdin, os.O_RDONLY),
            1: _ConsoleFile(console.stdout, os.O_WRONLY),
            2: _ConsoleFile(console.stderr, os.O_WRONLY),
        }

    def __getitem__(self, number: int) -> OpenFile:
        if number not in self._files:
            raise system_error(errno.EBADF)
        return self._files[number]

    def open(self, path: bytes, flags: int, permissions: int = 0o666) -> int:
        return self.add(HostFile(os.open(path, flags, permissions)))

    def add(self, file: OpenFile) -> int:
        """It gets the lowest number that is free."""
        number = next(number for number in count() if number not in self._files)
        self._files[number] = file
        return number

    def renumber(self, old: int, new: int) -> None:
        if old != new:
            if new in self._files:
                self.close(new)
            self._files[new] = self._files.pop(old)

    def close(self, number: int) -> None:
        file = self[number]
        del self._files[number]
        file.close()

    def close_all(self) -> None:
        for number in list(self._files):
            self.close(number)
