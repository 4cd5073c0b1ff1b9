"""The printf family. Each argument is checked against its conversion."""

import errno
import os
import re

from burnish.errors import Unsupported
from burnish.ir.types import DOUBLE, I32, I64, PTR, IntType
from burnish.semantics.concrete import Word
from burnish.semantics.interpreter.data import Pointer
from burnish.semantics.interpreter.exceptions import Undefined
from burnish.semantics.interpreter.libc import host
from burnish.semantics.interpreter.libc.calls import Arguments, Call, Signed, model
from burnish.semantics.interpreter.libc.file_table import FileTable, system_error
from burnish.semantics.interpreter.libc.process import error_text, fails_with
from burnish.semantics.interpreter.libc.stdio import EOF, standard, stream_at
from burnish.semantics.interpreter.libc.strings import duplicate

_CONVERSION = re.compile(
    rb"%(?P<flags>[-+ #0'I]*)(?P<width>\*|\d*)(?:\.(?P<precision>\*|\d*))?(?P<length>hh|ll|[hljztLq]?)(?P<letter>.?)",
    re.DOTALL,
)
_LENGTH_BITS = {b"hh": 8, b"h": 16, b"ll": 64, b"j": 64, b"q": 64, b"L": 64}
_INT_MAX = 2**31 - 1


def integer_type(call: Call, length: bytes) -> IntType:
    """Of a conversion with this length modifier. `long`, `size_t` and `ptrdiff_t` are as wide as a pointer."""
    return IntType(_LENGTH_BITS.get(length, 8 * call.memory.pointer_size)) if length else I32


class _Printer:
    def __init__(self, call: Call, arguments: Arguments) -> None:
        self._call, self._arguments = call, arguments
        self._text = bytearray()
        self._purpose = ""

    def format(self, template: bytes) -> bytes:
        end = 0
        for match in _CONVERSION.finditer(template):
            self._text += template[end : match.start()]
            self._purpose, end = f"'{os.fsdecode(match[0])}'", match.end()
            self._text += self._convert(match)
        return bytes(self._text + template[end:])

    def _number(self, text: bytes | None) -> int | None:
        if text == b"*":
            return Word(self._arguments.take(I32, f"the * of {self._purpose}"), 32).signed
        return None if text is None else int(text or 0)

    def _convert(self, match: re.Match[bytes]) -> bytes:
        flags, length, letter = match["flags"], match["length"], match["letter"]
        width, precision = self._number(match["width"]) or 0, self._number(match["precision"])
        if width < 0:
            flags, width = flags + b"-", -width
        if precision is not None and precision < 0:
            precision = None
        if max(width, precision or 0) > _INT_MAX:
            raise system_error(errno.EOVERFLOW)
        head = b"%" + flags + (b"%d" % width if width else b"") + (b"" if precision is None else b".%d" % precision)
        if letter and letter in b"diouxXbB":
            return self._integer(head, length, letter)
        if letter and letter in b"aAeEfFgG":
            type = host.long_double(self._call) if length == b"L" else DOUBLE
            bits = self._arguments.take(type, self._purpose)
            return host.formatted(head + (b"" if type is DOUBLE else b"L") + letter, bits, type)
        if letter == b"%":
            return letter
        if letter == b"p":
            address = self._call.memory.to_integer(self._arguments.take(PTR, self._purpose))
            return host.formatted(head + letter, address, I64)
        text = self._characters(length, letter, precision)
        return text.ljust(width) if b"-" in flags else text.rjust(width)

    def _integer(self, head: bytes, length: bytes, letter: bytes) -> bytes:
        type = integer_type(self._call, length)
        word = Word(self._arguments.take(type if type.bits > 32 else I32, self._purpose) % (1 << type.bits), type.bits)
        if head == b"%" and letter in b"diu":
            return b"%d" % (word.value if letter == b"u" else word.signed)
        return host.formatted(head + b"ll" + letter, word.signed % 2**64 if letter in b"di" else word.value, I64)

    def _characters(self, length: bytes, letter: bytes, precision: int | None) -> bytes:
        call = self._call
        if letter == b"$" or letter in (b"C", b"S") or (length == b"l" and letter in (b"c", b"s")):
            raise Unsupported(f"the format {self._purpose}")
        if letter == b"c":
            return bytes([self._arguments.take(I32, self._purpose) & 0xFF])
        if letter == b"m":
            return error_text(call)[:precision]
        if letter not in (b"s", b"n"):
            raise Undefined(f"{call.name} is given the format {self._purpose}, which is not valid")
        pointer = self._arguments.take(PTR, self._purpose)
        if letter == b"s":
            return call.string(pointer, precision)
        type = integer_type(call, length)
        call.machine.typed.store(type, len(self._text) % (1 << type.bits), pointer)
        return b""


def _formatted(call: Call, template: Pointer, arguments: Arguments) -> bytes:
    return _Printer(call, arguments).format(call.string(template))


@model("fprintf", with_va_list="vfprintf")
@fails_with(EOF)
def fprintf(call: Call, file: Pointer, template: Pointer, arguments: Arguments) -> int:
    stream = stream_at(call, file)
    if not stream.can_write:
        stream.fail(system_error(errno.EBADF))
        return EOF
    text = _formatted(call, template, arguments)
    return len(text) if stream.write(text) else EOF


@model("printf", with_va_list="vprintf")
def printf(call: Call, template: Pointer, arguments: Arguments) -> int:
    return fprintf(call, standard(call, "stdout"), template, arguments)


@model("dprintf", with_va_list="vdprintf")
@fails_with(EOF)
def dprintf(call: Call, descriptor: Signed, template: Pointer, arguments: Arguments) -> int:
    file, text = call.state(FileTable)[descriptor], _formatted(call, template, arguments)
    return file.write(text) if text else 0


@model("snprintf", with_va_list="vsnprintf")
@fails_with(EOF)
def snprintf(call: Call, place: Pointer, size: int, template: Pointer, arguments: Arguments) -> int:
    text = _formatted(call, template, arguments)
    if size:
        call.write(place, text[: size - 1] + b"\0")
    return len(text)


@model("sprintf", with_va_list="vsprintf")
def sprintf(call: Call, place: Pointer, template: Pointer, arguments: Arguments) -> int:
    return snprintf(call, place, call.memory.address_mask, template, arguments)


@model("asprintf", with_va_list="vasprintf")
@fails_with(EOF)
def asprintf(call: Call, place: Pointer, template: Pointer, arguments: Arguments) -> int:
    text = _formatted(call, template, arguments)
    call.store_pointer(place, duplicate(call, text))
    return len(text)
