"""File descriptors. They are the program's own numbers for its streams, so it cannot reach the interpreter's files."""

import errno
import io
import os
import struct
from collections.abc import Callable
from fcntl import F_GETFL, F_SETFL, fcntl
from itertools import count

from burnish.errors import Unsupported
from burnish.ir.types import I32
from burnish.semantics.interpreter.data import NULL, Pointer
from burnish.semantics.interpreter.libc.calls import Arguments, Call, Library, Signed, model
from burnish.semantics.interpreter.libc.process import set_errno
from burnish.semantics.interpreter.libc.streams import Stream, Streams, fseek, ftell, opened, read_into, stream_at

_MODES = {os.O_RDONLY: "rb", os.O_WRONLY: "wb", os.O_RDWR: "r+b"}
_PLACEHOLDER = b"XXXXXX"
#: For each architecture, the format of `struct stat` and the fields that come before its three times.
_STATUS_LAYOUTS = {
    "x86_64": ("<3Q3I4xQ9q24x", "dev ino nlink mode uid gid rdev size blksize blocks"),
    "aarch64": ("<2Q4IQ8xqi4x7q8x", "dev ino mode nlink uid gid rdev size blksize blocks"),
}


class _Descriptors:
    def __init__(self, library: Library) -> None:
        self._streams = library.state(Streams)
        self._files = dict(enumerate(self._streams.standard))

    def file(self, number: int) -> "Pointer | None":
        stream = self._stream(number)
        return self._files[number] if stream and not stream.file.closed else None

    def number(self, file: Pointer) -> int:
        """A stream that has none yet gets the lowest that is free."""
        stream = self._streams.open[file[0]]
        number = next((number for number in self._files if self._stream(number) is stream), None)
        if number is None:
            number = self._lowest_free()
            self._files[number] = file
        return number

    def adopt(self, new: Pointer) -> int:
        """A `FILE` whose descriptor was closed, such as `stdin` after `close(0)`, gets the number's next file."""
        number = self._lowest_free()
        if self._stream(number):
            self._streams.open[self._files[number][0]] = self._streams.open.pop(new[0])
        else:
            self._files[number] = new
        return number

    def _stream(self, number: int) -> Stream | None:
        return self._streams.open.get(self._files[number][0]) if number in self._files else None

    def _lowest_free(self) -> int:
        return next(number for number in count() if self.file(number) is None)


def _file(call: Call, descriptor: int) -> "Pointer | None":
    file = call.state(_Descriptors).file(descriptor)
    if file is None:
        set_errno(call, errno.EBADF)
    return file


def described(call: Call, descriptor: int) -> Stream | None:
    """None, with errno set, if it is not open."""
    file = _file(call, descriptor)
    return stream_at(call, file) if file else None


@model("open", "open64")
def open_file(call: Call, path: Pointer, flags: int, arguments: Arguments) -> int:
    name = call.string(path)
    permissions = arguments.take(I32, "the permissions of a new file") if flags & os.O_CREAT else 0
    return _open(call, name, flags, permissions)


def _open(call: Call, name: bytes, flags: int, permissions: int) -> int:
    mode = _MODES.get(flags & os.O_ACCMODE, "rb")
    if mode == "rb" and os.path.isdir(name):  # noqa: PTH112
        raise Unsupported("a descriptor of a directory")
    file = opened(call, lambda: io.FileIO(os.open(name, flags, permissions), mode))
    return -1 if file is NULL else call.state(_Descriptors).adopt(file)


@model("mkstemp", "mkstemp64")
def mkstemp(call: Call, template: Pointer) -> int:
    """It takes the first name that is free, so that a run stays deterministic."""
    name = call.string(template)
    if not name.endswith(_PLACEHOLDER):
        set_errno(call, errno.EINVAL)
        return -1
    names = (name.removesuffix(_PLACEHOLDER) + b"%06d" % number for number in count())
    name = next(each for each in names if not os.path.lexists(each))
    call.write(template, name)
    return _open(call, name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)


@model("close")
def close(call: Call, descriptor: Signed) -> int:
    stream = described(call, descriptor)
    return 0 if stream and stream.close(call) else -1


@model("fileno")
def fileno(call: Call, file: Pointer) -> int:
    stream_at(call, file)
    return call.state(_Descriptors).number(call.memory.resolve(file))


@model("fdopen")
def fdopen(call: Call, descriptor: Signed, mode: Pointer) -> Pointer:
    stream, letters = described(call, descriptor), call.string(mode)
    if stream is None:
        return NULL
    reads, writes = b"r" in letters or b"+" in letters, b"r" not in letters or b"+" in letters
    if stream.is_ours and ((reads and not stream.file.readable()) or (writes and not stream.file.writable())):
        set_errno(call, errno.EINVAL)
        return NULL
    if stream.is_ours and letters.startswith(b"a"):
        fcntl(stream.file, F_SETFL, fcntl(stream.file, F_GETFL) | os.O_APPEND)
    stream.at_end = stream.failed = False
    return call.state(Streams).add(stream)


@model("isatty")
def isatty(call: Call, descriptor: Signed) -> int:
    stream = described(call, descriptor)
    if stream and not stream.file.isatty():
        set_errno(call, errno.ENOTTY)
        return 0
    return stream is not None


@model("write")
def write(call: Call, descriptor: Signed, data: Pointer, size: int) -> int:
    stream = described(call, descriptor)
    return size if stream and stream.write(call, call.machine.typed.read_padded(data, size)) else -1


@model("read")
def read(call: Call, descriptor: Signed, place: Pointer, size: int) -> int:
    stream = described(call, descriptor)
    if stream is None:
        return -1
    stream.failed = False
    data = read_into(call, stream, place, size)
    return -1 if stream.failed else len(data)


@model("lseek", "lseek64")
def lseek(call: Call, descriptor: Signed, offset: Signed, origin: Signed) -> int:
    file = _file(call, descriptor)
    return ftell(call, file) if file and not fseek(call, file, offset, origin) else -1


@model("stat", "stat64", "lstat", "lstat64")
def stat(call: Call, path: Pointer, place: Pointer) -> int:
    return _store_status(call, place, lambda: os.stat(call.string(path), follow_symlinks=call.name[0] != "l"))  # noqa: PTH116


@model("fstat", "fstat64")
def fstat(call: Call, descriptor: Signed, place: Pointer) -> int:
    stream = described(call, descriptor)
    return _store_status(call, place, lambda: os.fstat(stream.file.fileno())) if stream else -1


def _store_status(call: Call, place: Pointer, find: Callable[[], os.stat_result]) -> int:
    architecture, *system = call.machine.module.triple.split("-")
    if architecture not in _STATUS_LAYOUTS or "linux" not in system:
        raise Unsupported(f"the function '{call.name}' on this target")
    try:
        status = find()
    except OSError as error:
        set_errno(call, error.errno or errno.EBADF)
        return -1
    layout, fields = _STATUS_LAYOUTS[architecture]
    numbers = [getattr(status, f"st_{field}") for field in fields.split()]
    for nanoseconds in (status.st_atime_ns, status.st_mtime_ns, status.st_ctime_ns):
        numbers += divmod(nanoseconds, 10**9)
    call.write(place, struct.pack(layout, *numbers))
    return 0
