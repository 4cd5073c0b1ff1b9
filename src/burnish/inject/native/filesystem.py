"""The files that a confined program sees: the real ones, read-only, under a layer in memory that takes all changes.

Nothing here opens a real file for writing. Errors are `OSError`s, which `syscalls` hands to the program.
"""

import errno
import os
import stat
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

STDIN, STDOUT, STDERR = "standard input", "standard output", "standard error"
#: Their contents change from run to run, or would describe Burnish rather than the program.
HIDDEN = ("/proc/", "/sys/", "/dev/")
NULL, ZERO, RANDOM = "/dev/null", "/dev/zero", ("/dev/random", "/dev/urandom")
STREAM_PATHS = {"/dev/stdin": STDIN, "/dev/stdout": STDOUT, "/dev/stderr": STDERR}
MOST_DESCRIPTORS = 1024


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


@dataclass(eq=False)
class File:
    path: str
    mode: int
    #: What the program has made of it; None while it is the real file.
    data: bytearray | None = None

    def size(self) -> int:
        return Path(self.path).stat().st_size if self.data is None else len(self.data)

    def read(self, offset: int, size: int) -> bytes | bytearray:
        if stat.S_ISDIR(self.mode):
            raise failure(errno.EISDIR)
        if self.data is not None:
            return self.data[offset : offset + size]
        with Path(self.path).open("rb") as real:
            real.seek(offset)
            return real.read(min(size, self.size()))

    def writable(self) -> bytearray:
        if self.data is None:
            self.data = bytearray(self.read(0, self.size()))
        return self.data

    def resize(self, size: int) -> None:
        data = self.writable()
        data[size:] = bytes(max(0, size - len(data)))


@dataclass(eq=False)
class FileDescription:
    """An open file description: duplicated descriptors share one."""

    file: File
    flags: int
    offset: int = 0
    #: For a directory: its paths when reading began, so that removing one does not skip another.
    entries: Sequence[str] = ()


@dataclass
class FileSystem:
    directory: str
    #: Every path that the program has opened, made or removed (None), and the standard streams.
    names: dict[str, File | None]
    descriptors: dict[int, FileDescription]

    @classmethod
    def initial(cls, directory: str, stdin: bytes) -> "FileSystem":
        contents = {STDIN: stdin, STDOUT: b"", STDERR: b""}
        streams = [File(name, stat.S_IFREG | 0o600, bytearray(data)) for name, data in contents.items()]
        flags = (os.O_RDONLY, os.O_WRONLY | os.O_APPEND, os.O_WRONLY | os.O_APPEND)
        descriptors = {number: FileDescription(file, flags[number]) for number, file in enumerate(streams)}
        return cls(directory, {file.path: file for file in streams}, descriptors)

    def fork(self) -> "FileSystem":
        reachable = {*self.names.values(), *(opened.file for opened in self.descriptors.values())}
        files = {file: File(file.path, file.mode, copy(file.data)) for file in reachable if file}
        opens = {opened: replace(opened, file=files[opened.file]) for opened in self.descriptors.values()}
        names = {path: file and files[file] for path, file in self.names.items()}
        return FileSystem(self.directory, names, {number: opens[old] for number, old in self.descriptors.items()})

    def outputs(self) -> dict[str, bytes | None]:
        """What a real run would have left behind: streams and files by name, with None for a removed file."""
        outputs: dict[str, bytes | None] = {}
        for path, file in self.names.items():
            if file is None and os.path.lexists(path):
                outputs[path] = None
            elif file and file.data is not None and path != STDIN:
                outputs[path] = bytes(file.data)
        return outputs

    def stderr(self) -> str:
        stream = self.existing(STDERR)
        return stream.writable().decode(errors="replace")

    def opened(self, descriptor: int) -> FileDescription:
        if descriptor not in self.descriptors:
            raise failure(errno.EBADF)
        return self.descriptors[descriptor]

    def resolve(self, path: str, directory: str) -> str:
        if not path:
            raise failure(errno.ENOENT)
        if path in STREAM_PATHS:
            return STREAM_PATHS[path]
        return path if path.startswith(HIDDEN) else os.path.realpath(Path(directory, path))

    def find(self, path: str) -> File | None:
        if path in self.names:
            return self.names[path]
        if path in (NULL, ZERO, *RANDOM):
            return File(path, stat.S_IFCHR | 0o666, bytearray())
        if path.startswith(HIDDEN) or not os.path.lexists(path):
            return None
        return File(path, Path(path).stat().st_mode)

    def existing(self, path: str) -> File:
        file = self.find(path)
        if file is None:
            raise failure(errno.ENOENT)
        return file

    def create(self, path: str, mode: int) -> File:
        if self.find(path):
            raise failure(errno.EEXIST)
        if not stat.S_ISDIR(self.existing(str(Path(path).parent)).mode):
            raise failure(errno.ENOTDIR)
        file = self.names[path] = File(path, mode, bytearray())
        return file

    def open(self, path: str, flags: int) -> int:
        if flags & os.O_CREAT and (flags & os.O_EXCL or not self.find(path)):
            file = self.create(path, stat.S_IFREG | 0o644)
        else:
            file = self.existing(path)
        if stat.S_ISREG(file.mode):
            if flags & os.O_DIRECTORY:
                raise failure(errno.ENOTDIR)
            self.names[path] = file
            if path in (STDOUT, STDERR):
                flags |= os.O_APPEND
            elif flags & os.O_TRUNC:
                file.data = bytearray()
        elif stat.S_ISDIR(file.mode):
            if flags & os.O_ACCMODE != os.O_RDONLY:
                raise failure(errno.EISDIR)
        elif file.data is None:  # a real device, pipe or socket: even reading it could have an effect
            raise failure(errno.EACCES)
        return self.attach(FileDescription(file, flags))

    def attach(self, opened: FileDescription, lowest: int = 0) -> int:
        for descriptor in range(lowest, MOST_DESCRIPTORS):
            if descriptor not in self.descriptors:
                self.descriptors[descriptor] = opened
                return descriptor
        raise failure(errno.EMFILE)

    def remove(self, path: str) -> None:
        if stat.S_ISDIR(self.existing(path).mode) and self.entries(path):
            raise failure(errno.ENOTEMPTY)
        self.names[path] = None

    def rename(self, old: str, new: str) -> None:
        file = self.existing(old)
        if not stat.S_ISREG(file.mode):
            raise failure(errno.EXDEV)
        self.existing(str(Path(new).parent))
        file.writable()
        self.names[old] = None
        self.names[new] = file

    def entries(self, directory: str) -> list[str]:
        """The paths in a directory, in a fixed order."""
        real = Path(directory).iterdir() if Path(directory).is_dir() else ()
        changed = (path for path in self.names if str(Path(path).parent) == directory)
        return sorted(path for path in {*map(str, real), *changed} if self.names.get(path, True))
