"""FILE streams, on the console that the run was given and on real files."""

import contextlib
import errno
import io
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, TypeVar

from burnish.ir.types import I64, PTR, IntType
from burnish.semantics.interpreter.data import NULL, Allocation, Pointer, Storage
from burnish.semantics.interpreter.exceptions import Undefined, history
from burnish.semantics.interpreter.libc.calls import Call, Library, Signed, model
from burnish.semantics.interpreter.libc.heap import realloc
from burnish.semantics.interpreter.libc.process import error_text, set_errno

EOF = -1
R = TypeVar("R")
_STANDARD = ("stdin", "stdout", "stderr")


@dataclass(frozen=True)
class Console:
    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]


class Stream:
    """Its methods fail as C's do: they set `failed` and errno. Several `FILE`s may share it, and outlive its file."""

    def __init__(self, file: IO[bytes], is_ours: bool, before_use: Callable[[], object] = lambda: None) -> None:
        self.file, self.is_ours, self._before_use = file, is_ours, before_use
        self.pushed_back = b""
        self.at_end = self.failed = False
        self.is_prompt = file.isatty()

    def attempt(self, call: Call, action: Callable[[], R]) -> R | None:
        self._before_use()
        try:
            if self.file.closed:
                raise OSError(errno.EBADF, "closed")
            return action()
        except BrokenPipeError:
            raise
        except OSError as error:
            self.failed = True
            set_errno(call, error.errno or errno.EBADF)
            return None

    def read(self, call: Call, size: int, to_newline: bool = False) -> bytes:
        if to_newline and b"\n" in self.pushed_back[:size]:
            size = self.pushed_back.index(b"\n") + 1
        data, self.pushed_back = self.pushed_back[:size], self.pushed_back[size:]
        if len(data) < size:
            read = self.file.readline if to_newline else self.file.read
            more = self.attempt(call, lambda: read(size - len(data)))
            data += more or b""
            self.at_end |= more is not None and len(data) < size and not (to_newline and data.endswith(b"\n"))
        return data

    def write(self, call: Call, data: bytes) -> bool:
        is_written = self.attempt(call, lambda: self.file.write(data)) is not None
        return is_written and (not self.is_prompt or self.flush(call))

    def flush(self, call: Call) -> bool:
        return self.file.closed or self.attempt(call, lambda: self.file.flush() or True) is not None

    def close(self, call: Call) -> bool:
        """The console stays open for the interpreter."""
        is_flushed = self.flush(call)
        if not self.is_ours and not self.file.closed:
            self.file = io.BytesIO()
        return self.attempt(call, lambda: self.file.close() or True) is not None and is_flushed


class Streams:
    def __init__(self, library: Library, console: Console) -> None:
        self._memory = library.machine.memory
        self.open: dict[Allocation, Stream] = {}
        self._console = console
        # What goes to the console appears in the order in which it was written, and before any input is awaited.
        flush = console.stdout.flush
        streams = [
            Stream(console.stdin, False, flush),
            Stream(console.stdout, False),
            Stream(console.stderr, False, flush),
        ]
        streams[2].is_prompt = True
        self.standard = [self.add(stream) for stream in streams]

    def add(self, stream: Stream) -> Pointer:
        block = self._memory.allocate(Storage.GIVEN, "a FILE", 0, 8)
        self.open[block] = stream
        return block, 0

    def provide(self, name: str, variable: Allocation) -> bool:
        if name in _STANDARD:
            self._memory.put_pointer(variable, 0, self.standard[_STANDARD.index(name)])
        return name in _STANDARD

    def close(self) -> None:
        """The run is over."""
        for stream in self.open.values():
            if stream.is_ours:
                with contextlib.suppress(OSError):
                    stream.file.close()
        self._console.stdout.flush()


def stream_at(call: Call, file: Pointer) -> Stream:
    block, offset = call.memory.resolve(file)
    stream = call.state(Streams).open.get(block)
    if stream is None or offset:
        what = "a null pointer" if call.is_null(file) else "no open stream" if block.is_live else "a closed stream"
        raise Undefined(f"{call.name} is given {what}", *history(block))
    return stream


def standard(call: Call, name: str) -> Pointer:
    return call.state(Streams).standard[_STANDARD.index(name)]


def opened(call: Call, opener: Callable[[], IO[bytes]]) -> Pointer:
    try:
        return call.state(Streams).add(Stream(opener(), is_ours=True))
    except OSError as error:
        set_errno(call, error.errno or errno.EINVAL)
        return NULL


@model("fopen", "fopen64")
def fopen(call: Call, path: Pointer, mode: Pointer) -> Pointer:
    name, letters = call.string(path), call.string(mode).decode("latin-1")
    if not re.match("[rwa]", letters):
        set_errno(call, errno.EINVAL)
        return NULL
    how = ("x" if letters[0] == "w" and "x" in letters else letters[0]) + ("+b" if "+" in letters else "b")
    return opened(call, lambda: open(name, how))  # noqa: PTH123


@model("freopen", "freopen64")
def freopen(call: Call, path: Pointer, mode: Pointer, file: Pointer) -> Pointer:
    """The new stream takes the old one's `FILE`."""
    if call.is_null(path):
        return file if stream_at(call, file).flush(call) else NULL
    stream_at(call, file).close(call)
    streams, block = call.state(Streams).open, call.memory.resolve(file)[0]
    del streams[block]
    new = fopen(call, path, mode)
    if new is NULL:
        block.end()
        return NULL
    streams[block] = streams.pop(new[0])
    return file


@model("tmpfile", "tmpfile64")
def tmpfile(call: Call) -> Pointer:
    return opened(call, tempfile.TemporaryFile)


@model("fclose")
def fclose(call: Call, file: Pointer) -> int:
    is_closed, block = stream_at(call, file).close(call), call.memory.resolve(file)[0]
    del call.state(Streams).open[block]
    block.end()
    return 0 if is_closed else EOF


@model("remove", "unlink")
def remove(call: Call, path: Pointer) -> int:
    return _on_paths(call, os.unlink, path)


@model("access")
def access(call: Call, path: Pointer, mode: int) -> int:
    if _on_paths(call, os.stat, path):
        return -1
    if os.access(call.string(path), mode):
        return 0
    set_errno(call, errno.EACCES)
    return -1


@model("rename")
def rename(call: Call, old: Pointer, new: Pointer) -> int:
    return _on_paths(call, os.rename, old, new)


def _on_paths(call: Call, action: Callable[..., object], *paths: Pointer) -> int:
    try:
        action(*map(call.string, paths))
    except OSError as error:
        set_errno(call, error.errno or errno.EINVAL)
        return -1
    return 0


@model("fflush")
def fflush(call: Call, file: Pointer) -> int:
    streams = call.state(Streams).open.values() if call.is_null(file) else [stream_at(call, file)]
    failures = [stream for stream in streams if not stream.flush(call)]
    return EOF if failures else 0


@model("setvbuf", "setbuf", "setlinebuf")
def setvbuf(call: Call, file: Pointer) -> int:
    stream_at(call, file).is_prompt = True
    return 0


@model("fwrite")
def fwrite(call: Call, data: Pointer, size: int, count: int, file: Pointer) -> int:
    """The bytes need not be initialised, since programs write whole structures with their padding."""
    stream = stream_at(call, file)
    return count if size and stream.write(call, call.machine.typed.read_padded(data, size * count)) else 0


@model("fread")
def fread(call: Call, place: Pointer, size: int, count: int, file: Pointer) -> int:
    data = read_into(call, stream_at(call, file), place, size * count)
    return len(data) // size if size else 0


def read_into(call: Call, stream: Stream, place: Pointer, size: int) -> bytes:
    # One byte more than the block has is enough to show an overflow.
    data = stream.read(call, min(size, call.memory.resolve(place)[0].size + 1))
    call.write(place, data)
    return data


@model("fputc", "putc")
def fputc(call: Call, byte: int, file: Pointer) -> int:
    return byte & 0xFF if stream_at(call, file).write(call, bytes([byte & 0xFF])) else EOF


@model("putchar")
def putchar(call: Call, byte: int) -> int:
    return fputc(call, byte, standard(call, "stdout"))


@model("fputs")
def fputs(call: Call, text: Pointer, file: Pointer) -> int:
    return 1 if stream_at(call, file).write(call, call.string(text)) else EOF


@model("puts")
def puts(call: Call, text: Pointer) -> int:
    line = call.string(text) + b"\n"
    return len(line) if stream_at(call, standard(call, "stdout")).write(call, line) else EOF


@model("perror")
def perror(call: Call, prefix: Pointer) -> None:
    text = b"" if call.is_null(prefix) else call.string(prefix)
    stream_at(call, standard(call, "stderr")).write(call, (text + b": " if text else b"") + error_text(call) + b"\n")


@model("fgetc", "getc")
def fgetc(call: Call, file: Pointer) -> int:
    data = stream_at(call, file).read(call, 1)
    return data[0] if data else EOF


@model("getchar")
def getchar(call: Call) -> int:
    return fgetc(call, standard(call, "stdin"))


@model("ungetc")
def ungetc(call: Call, byte: Signed, file: Pointer) -> int:
    stream = stream_at(call, file)
    if byte == EOF:
        return EOF
    stream.pushed_back, stream.at_end = bytes([byte & 0xFF]) + stream.pushed_back, False
    return byte & 0xFF


@model("fgets")
def fgets(call: Call, place: Pointer, size: Signed, file: Pointer) -> Pointer:
    line = stream_at(call, file).read(call, max(size - 1, 0), to_newline=True)
    if not line and size != 1:
        return NULL
    call.write(place, line + b"\0")
    return place


@model("getline")
def getline(call: Call, buffer_place: Pointer, size_place: Pointer, file: Pointer) -> int:
    return _hand_over(call, stream_at(call, file).read(call, 1 << 30, to_newline=True), buffer_place, size_place)


@model("getdelim", "__getdelim")
def getdelim(call: Call, buffer_place: Pointer, size_place: Pointer, delimiter: int, file: Pointer) -> int:
    stream, line = stream_at(call, file), bytearray()
    while not line.endswith(bytes([delimiter & 0xFF])) and (byte := stream.read(call, 1)):
        line += byte
    return _hand_over(call, bytes(line), buffer_place, size_place)


def _hand_over(call: Call, line: bytes, buffer_place: Pointer, size_place: Pointer) -> int:
    size_type, buffer = IntType(8 * call.memory.pointer_size), call.load(PTR, buffer_place)
    if call.is_null(buffer) or call.load(size_type, size_place) <= len(line):
        buffer = realloc(call, buffer, 2 * len(line) + 120)
        call.store_pointer(buffer_place, buffer)
        call.machine.typed.store(size_type, 2 * len(line) + 120, size_place)
    if line:
        call.write(buffer, line + b"\0")
    return len(line) or EOF


@model("feof")
def feof(call: Call, file: Pointer) -> int:
    return stream_at(call, file).at_end


@model("ferror")
def ferror(call: Call, file: Pointer) -> int:
    return stream_at(call, file).failed


@model("clearerr")
def clearerr(call: Call, file: Pointer) -> None:
    stream = stream_at(call, file)
    stream.at_end = stream.failed = False


@model("ftell", "ftello", "ftello64")
def ftell(call: Call, file: Pointer) -> int:
    stream = stream_at(call, file)
    position = stream.attempt(call, stream.file.tell)
    return -1 if position is None else position - len(stream.pushed_back)


@model("fseek", "fseeko", "fseeko64")
def fseek(call: Call, file: Pointer, offset: Signed, origin: Signed) -> int:
    stream = stream_at(call, file)
    distance = offset - len(stream.pushed_back) if origin == os.SEEK_CUR else offset
    if origin not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END) or (origin == os.SEEK_SET and offset < 0):
        set_errno(call, errno.EINVAL)
        return -1
    if stream.attempt(call, lambda: stream.file.seek(distance, origin)) is None:
        return -1
    stream.pushed_back, stream.at_end = b"", False
    return 0


@model("fgetpos", "fgetpos64")
def fgetpos(call: Call, file: Pointer, place: Pointer) -> int:
    position = ftell(call, file)
    if position >= 0:
        call.machine.typed.store(I64, position, place)
    return min(position, 0)


@model("fsetpos", "fsetpos64")
def fsetpos(call: Call, file: Pointer, place: Pointer) -> int:
    return fseek(call, file, call.load(I64, place), Signed(os.SEEK_SET))


@model("rewind")
def rewind(call: Call, file: Pointer) -> None:
    fseek(call, file, Signed(0), Signed(os.SEEK_SET))
    clearerr(call, file)
