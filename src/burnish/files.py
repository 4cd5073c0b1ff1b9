"""Reading and writing users' files: a write is whole or absent, and a failure names its cause."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from burnish.errors import InputError, Position

MAX_FILE_BYTES = 1 << 30

#: Names for a stream that is already open. Replacing the file behind one would lose what else was sent there.
_DESCRIPTORS = {"-": 1, "/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2, "/dev/fd/2": 2}
#: What `keeping_pipes` has read.
_piped: dict[Path, bytes] = {}


def read_bytes(path: Path) -> bytes:
    """The content of a file that the user named."""
    if path in _piped:
        return _piped[path]
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 30} GiB", Position(str(path)))
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", Position(str(path))) from None


def is_pipe(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_fifo()


@contextmanager
def keeping_pipes(paths: Iterable[Path]) -> Iterator[None]:
    """Let the body, and each process that it forks, read these files again although they are pipes."""
    _piped.update({path: read_bytes(path) for path in set(paths) if is_pipe(path)})
    try:
        yield
    finally:
        _piped.clear()


def check_destination(path: Path) -> None:
    """Refuse, before any long work, a place to which its result could not be written."""
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else "its folder does not exist"
        raise InputError(f"cannot write: {cause}", Position(str(path)))


def check_module_destination(path: Path) -> None:
    """The same for IR, which must not take the place of the user's C."""
    if path.suffix in (".c", ".h"):
        raise InputError("the output is LLVM IR, so it may not have the name of a C file", Position(str(path)))
    check_destination(path)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Give `path` this content, or raise `InputError` and leave it as it was.

    An existing file keeps its mode and a symbolic link is followed. Devices and pipes are written in place;
    `-` is standard output.
    """
    data = content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
    try:
        if str(path) in _DESCRIPTORS:
            sys.stdout.flush()
            with open(_DESCRIPTORS[str(path)], "wb", closefd=False) as stream:
                stream.write(data)
        elif path.exists() and not path.is_file():
            path.write_bytes(data)
        else:
            _replace(Path(os.path.realpath(path)), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", Position(str(path))) from None


def _replace(target: Path, data: bytes) -> None:
    draft = target.with_name(f".burnish-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            stream.write(data)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
