"""<stdio.h>: opening, reading, writing and positioning streams."""

import errno
import os
import tempfile

from burnish.ir.types import I64, PTR, IntType
from burnish.semantics.interpreter.data import NULL, Allocation, Pointer, Storage
from burnish.semantics.interpreter.exceptions import Undefined, history
from burnish.semantics.interpreter.libc.buffering import Buffering, Stream
from burnish.semantics.interpreter.libc.calls import Byte, Call, Library, Signed, model
from burnish.semantics.interpreter.libc.file_table import FileTable, HostFile, system_error
from burnish.semantics.interpreter.libc.heap import allocate_for_program
from burnish.semantics.interpreter.libc.process import error_text, fails_with
from burnish.semantics.interpreter.memory import MAX_ALLOCATION

EOF = -1
_STANDARD = ("stdin", "stdout", "stderr")
_MODES = {b"r": 0, b"w": os.O_CREAT | os.O_TRUNC, b"a": os.O_CREAT | os.O_APPEND}
_BUFSIZ = 8192
#: The size of the first buffer that `getline` allocates.
_FIRST_LINE_SIZE = 120


class Streams:
    """The open `FILE`s. Each is a block of no bytes, so that the program cannot look inside."""

    def __init__(self, library: Library) -> None:
        self._library, self._memory = library, library.machine.memory
        self.open: dict[Allocation, Stream] = {}
        #: The program's own `stdin`, `stdout` and `stderr`, to which it may assign.
        self.variables: dict[str, Allocation] = {}
        self.standard = {
            name: self.add(descriptor, os.O_WRONLY if descriptor else os.O_RDONLY)
            for descriptor, name in enumerate(_STANDARD)
        }
        self.open[self.standard["stderr"][0]].buffering = Buffering.NONE

    def add(self, descriptor: int, flags: int, block: Allocation | None = None) -> Pointer:
        block = block or self._memory.allocate(Storage.GIVEN, "a FILE", 0, 8)
        self.open[block] = stream = Stream(self._library, descriptor, flags)
        stream.show_prompt = self._show_prompt
        return block, 0

    def _show_prompt(self) -> None:
        stdout = self.open.get(self.standard["stdout"][0])
        if stdout and stdout.buffering is Buffering.LINE:
            stdout.flush_output()

    def provide(self, name: str, variable: Allocation) -> bool:
        if name in _STANDARD:
            self._memory.put_pointer(variable, 0, self.standard[name])
            self.variables[name] = variable
        return name in _STANDARD

    def flush_all(self) -> bool:
        """The newest first, which shows when two streams write to one file."""
        failures = [stream for stream in reversed(self.open.values()) if not stream.flush_output()]
        return not failures


def stream_at(call: Call, file: Pointer) -> Stream:
    block, offset = call.memory.resolve(file)
    stream = call.state(Streams).open.get(block)
    if stream is None or offset:
        what = "a null pointer" if call.is_null(file) else "no open stream" if block.is_live else "a closed stream"
        raise Undefined(f"{call.name} is given {what}", *history(block))
    return stream


def standard(call: Call, name: str) -> Pointer:
    streams = call.state(Streams)
    if name not in streams.variables:
        return streams.standard[name]
    file: Pointer = call.load(PTR, (streams.variables[name], 0))
    return file


def _flags_of_mode(call: Call, mode: Pointer) -> int:
    letters = call.string(mode)
    if letters[:1] not in _MODES:
        raise system_error(errno.EINVAL)
    access = os.O_RDWR if b"+" in letters else os.O_RDONLY if letters.startswith(b"r") else os.O_WRONLY
    return access | _MODES[letters[:1]] | (os.O_EXCL if b"x" in letters else 0)


def _start_at_end(call: Call, descriptor: int, flags: int) -> None:
    """A stream that only appends starts at the end. One that also reads starts where the descriptor is."""
    if flags & os.O_APPEND and flags & os.O_ACCMODE == os.O_WRONLY:
        try:
            call.state(FileTable)[descriptor].seek(0, os.SEEK_END)
        except OSError as error:
            if error.errno != errno.ESPIPE:
                raise


@model("fopen", "fopen64")
@fails_with(NULL)
def fopen(call: Call, path: Pointer, mode: Pointer) -> Pointer:
    flags = _flags_of_mode(call, mode)
    descriptor = call.state(FileTable).open(call.string(path), flags)
    _start_at_end(call, descriptor, flags)
    return call.state(Streams).add(descriptor, flags)


@model("fdopen")
@fails_with(NULL)
def fdopen(call: Call, descriptor: Signed, mode: Pointer) -> Pointer:
    flags, file = _flags_of_mode(call, mode), call.state(FileTable)[descriptor]
    if file.flags() & os.O_ACCMODE not in (os.O_RDWR, flags & os.O_ACCMODE):
        raise system_error(errno.EINVAL)
    if flags & os.O_APPEND and not file.flags() & os.O_APPEND:
        file.start_appending()
        _start_at_end(call, descriptor, flags)
    return call.state(Streams).add(descriptor, flags)


@model("freopen", "freopen64")
@fails_with(NULL)
def freopen(call: Call, path: Pointer, mode: Pointer, file: Pointer) -> Pointer:
    """The new stream takes the old one's `FILE` and descriptor. With no path, it is the same file in another mode."""
    old, files, block = stream_at(call, file), call.state(FileTable), call.memory.resolve(file)[0]
    old.flush()
    if not call.is_null(path):
        name = call.string(path)
    elif isinstance(old.file, HostFile):
        name = b"/dev/fd/%d" % old.file.descriptor
    else:
        return file
    try:
        flags = _flags_of_mode(call, mode)
        files.renumber(files.open(name, flags), old.descriptor)
    except OSError:
        fclose(call, file)
        raise
    _start_at_end(call, old.descriptor, flags)
    return call.state(Streams).add(old.descriptor, flags, block)


@model("tmpfile", "tmpfile64")
@fails_with(NULL)
def tmpfile(call: Call) -> Pointer:
    with tempfile.TemporaryFile(buffering=0) as file:
        descriptor = call.state(FileTable).add(HostFile(os.dup(file.fileno())))
    return call.state(Streams).add(descriptor, os.O_RDWR)


@model("fclose")
@fails_with(EOF)
def fclose(call: Call, file: Pointer) -> int:
    stream, block = stream_at(call, file), call.memory.resolve(file)[0]
    is_flushed = stream.flush_output()
    del call.state(Streams).open[block]
    block.end()
    call.state(FileTable).close(stream.descriptor)
    return 0 if is_flushed else EOF


@model("fileno")
def fileno(call: Call, file: Pointer) -> int:
    return stream_at(call, file).descriptor


@model("fflush")
def fflush(call: Call, file: Pointer) -> int:
    is_flushed = call.state(Streams).flush_all() if call.is_null(file) else stream_at(call, file).flush()
    return 0 if is_flushed else EOF


@model("setvbuf")
def setvbuf(call: Call, file: Pointer, buffer: Pointer, mode: int, size: int) -> int:
    """Only the size of the program's buffer is used."""
    stream = stream_at(call, file)
    if mode not in list(Buffering) or not stream.flush():
        return EOF
    stream.buffering = Buffering(mode)
    if size and not call.is_null(buffer):
        stream.lent_buffer, stream.buffer_size = buffer, size
    return 0


@model("setbuf")
def setbuf(call: Call, file: Pointer, buffer: Pointer) -> None:
    setvbuf(call, file, buffer, Buffering.NONE if call.is_null(buffer) else Buffering.FULL, _BUFSIZ)


@model("setlinebuf")
def setlinebuf(call: Call, file: Pointer) -> None:
    setvbuf(call, file, NULL, Buffering.LINE, 0)


@model("fwrite")
def fwrite(call: Call, data: Pointer, size: int, count: int, file: Pointer) -> int:
    """The bytes need not be initialised, since programs write whole structures with their padding."""
    stream = stream_at(call, file)
    return count if size and stream.write(call.machine.typed.read_padded(data, size * count)) else 0


@model("fread")
def fread(call: Call, place: Pointer, size: int, count: int, file: Pointer) -> int:
    data = stream_at(call, file).read_block(enough_to_overflow(call, place, size * count))
    call.write(place, data)
    return len(data) // size if size else 0


def enough_to_overflow(call: Call, place: Pointer, size: int) -> int:
    """How much of a request to read. One byte more than the block has is enough to show an overflow."""
    return min(size, call.memory.resolve(place)[0].size + 1)


@model("fputc", "putc")
def fputc(call: Call, byte: Byte, file: Pointer) -> int:
    return byte & 0xFF if stream_at(call, file).write(bytes([byte & 0xFF])) else EOF


@model("putchar")
def putchar(call: Call, byte: Byte) -> int:
    return fputc(call, byte, standard(call, "stdout"))


@model("fputs")
def fputs(call: Call, text: Pointer, file: Pointer) -> int:
    return 1 if stream_at(call, file).write(call.string(text)) else EOF


@model("puts")
def puts(call: Call, text: Pointer) -> int:
    line = call.string(text) + b"\n"
    return len(line) if stream_at(call, standard(call, "stdout")).write(line) else EOF


@model("perror")
def perror(call: Call, prefix: Pointer) -> None:
    text = b"" if call.is_null(prefix) else call.string(prefix)
    stream_at(call, standard(call, "stderr")).write((text + b": " if text else b"") + error_text(call) + b"\n")


@model("fgetc", "getc")
def fgetc(call: Call, file: Pointer) -> int:
    data = stream_at(call, file).read(1)
    return data[0] if data else EOF


@model("getchar")
def getchar(call: Call) -> int:
    return fgetc(call, standard(call, "stdin"))


@model("ungetc")
def ungetc(call: Call, byte: Signed, file: Pointer) -> int:
    stream = stream_at(call, file)
    if byte == EOF:
        return EOF
    stream.push_back(byte & 0xFF)
    return byte & 0xFF


@model("fgets")
def fgets(call: Call, place: Pointer, size: Signed, file: Pointer) -> Pointer:
    line = stream_at(call, file).read(size - 1, ord("\n"))
    if not line and size != 1:
        return NULL
    call.write(place, line + b"\0")
    return place


@model("getline")
def getline(call: Call, buffer_place: Pointer, size_place: Pointer, file: Pointer) -> int:
    return getdelim(call, buffer_place, size_place, ord("\n"), file)


@model("getdelim", "__getdelim")
@fails_with(EOF)
def getdelim(call: Call, buffer_place: Pointer, size_place: Pointer, delimiter: int, file: Pointer) -> int:
    stream, size_type = stream_at(call, file), IntType(8 * call.memory.pointer_size)
    if call.is_null(buffer_place) or call.is_null(size_place):
        raise system_error(errno.EINVAL)
    if stream.failed:
        return EOF
    line, buffer = stream.read(MAX_ALLOCATION - 1, delimiter & 0xFF), call.load(PTR, buffer_place)
    old_size = 0 if call.is_null(buffer) else call.load(size_type, size_place)
    size = old_size or _FIRST_LINE_SIZE
    if size <= len(line):
        size = min(max(len(line) + 1, 2 * size), MAX_ALLOCATION)
    if size != old_size:
        request = ("realloc", buffer, size) if old_size else ("malloc", size)
        buffer = allocate_for_program(call, *request)
        if buffer is NULL:
            raise system_error(errno.ENOMEM)
        call.store_pointer(buffer_place, buffer)
        call.machine.typed.store(size_type, size, size_place)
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
@fails_with(-1)
def ftell(call: Call, file: Pointer) -> int:
    return stream_at(call, file).tell()


@model("fseek", "fseeko", "fseeko64")
@fails_with(-1)
def fseek(call: Call, file: Pointer, offset: Signed, origin: Signed) -> int:
    return stream_at(call, file).seek(offset, origin)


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
