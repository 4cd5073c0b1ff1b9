"""POSIX's functions on file descriptors and on paths."""

import errno
import os
import struct
from itertools import count

from burnish.errors import Unsupported
from burnish.ir.types import I32
from burnish.semantics.interpreter.data import Pointer
from burnish.semantics.interpreter.libc import host
from burnish.semantics.interpreter.libc.calls import Arguments, Call, Signed, model
from burnish.semantics.interpreter.libc.file_table import FileTable, system_error
from burnish.semantics.interpreter.libc.process import fails_with
from burnish.semantics.interpreter.libc.stdio import enough_to_overflow

_PLACEHOLDER = b"XXXXXX"
#: For each architecture, the format of `struct stat` and the fields that come before its three times.
_STATUS_LAYOUTS = {
    "x86_64": ("<3Q3I4xQ9q24x", "dev ino nlink mode uid gid rdev size blksize blocks"),
    "aarch64": ("<2Q4IQ8xqi4x7q8x", "dev ino mode nlink uid gid rdev size blksize blocks"),
}


@model("open", "open64")
@fails_with(-1)
def open_file(call: Call, path: Pointer, flags: Signed, arguments: Arguments) -> int:
    name, creates = call.string(path), flags & os.O_CREAT or flags & os.O_TMPFILE == os.O_TMPFILE
    permissions = arguments.take(I32, "the permissions of a new file") & 0o7777 if creates else 0
    return call.state(FileTable).open(name, flags, permissions)


@model("mkstemp", "mkstemp64")
@fails_with(-1)
def mkstemp(call: Call, template: Pointer) -> int:
    """It takes the first name that is free, so that a run stays deterministic."""
    name = call.string(template)
    if not name.endswith(_PLACEHOLDER):
        raise system_error(errno.EINVAL)
    names = (name.removesuffix(_PLACEHOLDER) + b"%06d" % number for number in count())
    name = next(each for each in names if not os.path.lexists(each))
    call.write(template, name)
    return call.state(FileTable).open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)


@model("close")
@fails_with(-1)
def close(call: Call, descriptor: Signed) -> int:
    call.state(FileTable).close(descriptor)
    return 0


@model("isatty")
@fails_with(0)
def isatty(call: Call, descriptor: Signed) -> int:
    if not call.state(FileTable)[descriptor].is_terminal():
        raise system_error(errno.ENOTTY)
    return 1


@model("write")
@fails_with(-1)
def write(call: Call, descriptor: Signed, data: Pointer, size: int) -> int:
    return call.state(FileTable)[descriptor].write(call.machine.typed.read_padded(data, size))


@model("read")
@fails_with(-1)
def read(call: Call, descriptor: Signed, place: Pointer, size: int) -> int:
    data = call.state(FileTable)[descriptor].read(enough_to_overflow(call, place, size))
    call.write(place, data)
    return len(data)


@model("lseek", "lseek64")
@fails_with(-1)
def lseek(call: Call, descriptor: Signed, offset: Signed, origin: Signed) -> int:
    return call.state(FileTable)[descriptor].seek(offset, origin)


@model("remove", "unlink")
@fails_with(-1)
def remove(call: Call, path: Pointer) -> int:
    name = call.string(path)
    try:
        os.unlink(name)  # noqa: PTH108
    except IsADirectoryError:
        if call.name == "unlink":
            raise
        os.rmdir(name)  # noqa: PTH106
    return 0


@model("rename")
@fails_with(-1)
def rename(call: Call, old: Pointer, new: Pointer) -> int:
    os.rename(call.string(old), call.string(new))  # noqa: PTH104
    return 0


@model("access")
def access(call: Call, path: Pointer, mode: Signed) -> int:
    """Python's own does not say why it fails."""
    return host.invoke(call, "access", I32, call.string(path), mode)


@model("stat", "stat64", "lstat", "lstat64")
@fails_with(-1)
def stat(call: Call, path: Pointer, place: Pointer) -> int:
    find = os.lstat if call.name.startswith("lstat") else os.stat
    return _store_status(call, place, find(call.string(path)))


@model("fstat", "fstat64")
@fails_with(-1)
def fstat(call: Call, descriptor: Signed, place: Pointer) -> int:
    return _store_status(call, place, call.state(FileTable)[descriptor].status())


def _store_status(call: Call, place: Pointer, status: os.stat_result) -> int:
    architecture, *system = call.machine.module.triple.split("-")
    if architecture not in _STATUS_LAYOUTS or "linux" not in system:
        raise Unsupported(f"the function '{call.name}' on this target")
    layout, fields = _STATUS_LAYOUTS[architecture]
    numbers = [getattr(status, f"st_{field}") for field in fields.split()]
    for nanoseconds in (status.st_atime_ns, status.st_mtime_ns, status.st_ctime_ns):
        numbers += divmod(nanoseconds, 10**9)
    call.write(place, struct.pack(layout, *numbers))
    return 0
