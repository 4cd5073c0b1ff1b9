"""File descriptors. They are the program's own numbers for its streams, so it cannot reach the interpreter's files."""

import errno
import io
import os
from itertools import count

from burnish.ir.types import I32
from burnish.semantics.interpreter.data import NULL, Pointer
from burnish.semantics.libc.calls import Arguments, Call, Library, Signed, model
from burnish.semantics.libc.process import set_errno
from burnish.semantics.libc.streams import Stream, Streams, fclose, fseek, ftell, opened, read_into, stream_at

_MODES = {os.O_RDONLY: "rb", os.O_WRONLY: "wb", os.O_RDWR: "r+b"}


class _Descriptors:
    def __init__(self, library: Library) -> None:
        self._streams = library.state(Streams)
        self._files = dict(enumerate(self._streams.standard))

    def file(self, number: int) -> "Pointer | None":
        file = self._files.get(number)
        return file if file and file[0] in self._streams.open else None

    def number(self, file: Pointer) -> int:
        """A stream that has none yet gets the lowest that is free."""
        number = next((number for number, each in self._files.items() if each == file), None)
        if number is None:
            number = next(free for free in count() if self.file(free) is None)
            self._files[number] = file
        return number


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
    mode = _MODES.get(flags & os.O_ACCMODE, "rb")
    file = opened(call, lambda: io.FileIO(os.open(name, flags, permissions), mode))
    return -1 if file is NULL else call.state(_Descriptors).number(file)


@model("close")
def close(call: Call, descriptor: Signed) -> int:
    file = _file(call, descriptor)
    return fclose(call, file) if file else -1


@model("fileno")
def fileno(call: Call, file: Pointer) -> int:
    stream_at(call, file)
    return call.state(_Descriptors).number(call.memory.resolve(file))


@model("fdopen")
def fdopen(call: Call, descriptor: Signed, mode: Pointer) -> Pointer:
    return _file(call, descriptor) or NULL


@model("isatty")
def isatty(call: Call, descriptor: Signed) -> int:
    stream = described(call, descriptor)
    return stream is not None and stream.file.isatty()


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
