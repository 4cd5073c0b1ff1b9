"""The printf family. Each argument is checked against its conversion."""

import errno
import os
import re
from collections.abc import Callable

from burnish.errors import Unsupported
from burnish.ir.types import DOUBLE, I16, I32, I64, PTR, IntType, Type
from burnish.semantics.concrete import Word
from burnish.semantics.interpreter.data import Datum, Pointer
from burnish.semantics.interpreter.exceptions import Undefined
from burnish.semantics.interpreter.libc import host
from burnish.semantics.interpreter.libc.calls import Arguments, Call, Signed, model, moved
from burnish.semantics.interpreter.libc.file_table import FileTable, system_error
from burnish.semantics.interpreter.libc.process import error_text, fails_with
from burnish.semantics.interpreter.libc.stdio import EOF, standard, stream_at
from burnish.semantics.interpreter.libc.strings import duplicate

_CONVERSION = re.compile(
    rb"%(?:(?P<place>[1-9]\d*)\$)?(?P<flags>[-+ #0'I]*)(?P<width>\*(?:[1-9]\d*\$)?|\d*)"
    rb"(?:\.(?P<precision>\*(?:[1-9]\d*\$)?|\d*))?(?P<length>hh|ll|[hljztLqZ]?)(?P<letter>.?)",
    re.DOTALL,
)
_LENGTH_BITS = {b"hh": 8, b"h": 16, b"ll": 64, b"j": 64, b"q": 64, b"L": 64}
_INT_MAX = 2**31 - 1
_INTEGERS, _REALS = frozenset(b"d i o u x X b B".split()), frozenset(b"a A e E f F g G".split())
_TAGS = range(0xE0000, 0xE0080)


def integer_type(call: Call, length: bytes) -> IntType:
    """Of a conversion with this length modifier. `long`, `size_t` and `ptrdiff_t` are as wide as a pointer."""
    return IntType(_LENGTH_BITS.get(length, 8 * call.memory.pointer_size)) if length else I32


def wide_type(call: Call) -> IntType:
    return I16 if "windows" in call.machine.module.triple else I32


def _narrow(character: int) -> bytes:
    """The C locale has only ASCII. It drops Unicode's tags."""
    if character in _TAGS:
        return b""
    if character > 0x7F:
        raise system_error(errno.EILSEQ)
    return bytes([character])


class _Printer:
    def __init__(self, call: Call, arguments: Arguments) -> None:
        self._call, self._arguments = call, arguments
        self.text = bytearray()
        self._purpose = ""
        #: The arguments by their numbers, if the format has any such as `%2$s`.
        self._numbered: dict[int, Datum] = {}

    def format(self, template: bytes) -> None:
        conversions, end = list(_CONVERSION.finditer(template)), 0
        if b"$" in template and any(b"$" in match[0] for match in conversions):
            self._take_numbered(conversions)
        for match in conversions:
            self.text += template[end : match.start()]
            self._purpose, end = _quoted(match), match.end()
            self.text += self._convert(match)
        self.text += template[end:]

    def _take_numbered(self, conversions: list[re.Match[bytes]]) -> None:
        name, uses = self._call.name, dict[int, tuple[Type, str]]()
        for match in conversions:
            stars = (each for each in (match["width"], match["precision"]) if each and each.startswith(b"*"))
            own = self._argument_type(match)
            for place, type in [*((star[1:-1], I32) for star in stars), *([(match["place"], own)] if own else [])]:
                if not place:
                    raise Undefined(f"{name} is given {_quoted(match)} in a format that numbers its arguments")
                if uses.setdefault(int(place), (type, _quoted(match)))[0] is not type:
                    raise Undefined(f"{name} is given a format that reads argument {int(place)} with two types")
        for number in range(1, len(uses) + 1):
            if number not in uses:
                raise Undefined(f"{name} is given a format that skips argument {number}")
            self._numbered[number] = self._arguments.take(*uses[number])

    def _argument_type(self, match: re.Match[bytes]) -> Type | None:
        length, letter = match["length"], match["letter"]
        if letter in (b"%", b"m"):
            return None
        if letter in _INTEGERS:
            return IntType(max(integer_type(self._call, length).bits, 32))
        if letter in _REALS:
            return host.long_double(self._call) if length == b"L" else DOUBLE
        if letter in (b"c", b"C"):
            return I32
        if letter in (b"s", b"S", b"p", b"n"):
            return PTR
        raise Undefined(f"{self._call.name} is given the format {_quoted(match)}, which is not valid")

    def _take(self, place: bytes | None, type: Type, purpose: str) -> Datum:
        return self._numbered[int(place)] if place else self._arguments.take(type, purpose)

    def _number(self, text: bytes | None) -> int | None:
        if text and text.startswith(b"*"):
            return Word(self._take(text[1:-1], I32, f"the * of {self._purpose}"), 32).signed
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
        type = self._argument_type(match)
        datum: Datum = self._take(match["place"], type, self._purpose) if type else None
        if letter in _INTEGERS:
            return self._integer(head, length, letter, datum)
        if type and letter in _REALS:
            return host.formatted(head + (b"" if type is DOUBLE else b"L") + letter, datum, type)
        if letter == b"%":
            return letter
        if letter == b"p":
            return host.formatted(head + letter, self._call.memory.to_integer(datum), I64)
        if letter == b"m" and b"#" in flags:
            raise Unsupported(f"the format {self._purpose}")
        text = self._characters(length, letter, precision, datum)
        return text.ljust(width) if b"-" in flags else text.rjust(width)

    def _integer(self, head: bytes, length: bytes, letter: bytes, number: int) -> bytes:
        type = integer_type(self._call, length)
        word = Word(number % (1 << type.bits), type.bits)
        if head == b"%" and letter in b"diu":
            return b"%d" % (word.value if letter == b"u" else word.signed)
        return host.formatted(head + b"ll" + letter, word.signed % 2**64 if letter in b"di" else word.value, I64)

    def _characters(self, length: bytes, letter: bytes, precision: int | None, datum: Datum) -> bytes:
        call, is_wide = self._call, length == b"l" or letter.isupper()
        if letter in b"cC":
            return _narrow(datum) if is_wide else bytes([datum & 0xFF])
        if letter in b"sS":
            return self._wide_string(datum, precision) if is_wide else call.string(datum, precision)
        if letter == b"m":
            return error_text(call)[:precision]
        type = integer_type(call, length)
        call.machine.typed.store(type, len(self.text) % (1 << type.bits), datum)
        return b""

    def _wide_string(self, pointer: Pointer, precision: int | None) -> bytes:
        type, text = wide_type(self._call), bytearray()
        while len(text) != precision and (character := self._call.load(type, pointer)):
            text += _narrow(character)
            pointer = moved(pointer, type.bits // 8)
        return bytes(text)


def _quoted(conversion: re.Match[bytes]) -> str:
    return f"'{os.fsdecode(conversion[0])}'"


def print_with(call: Call, template: Pointer, arguments: Arguments, write: Callable[[bytes], object]) -> int:
    """A conversion that fails leaves written what came before it. `write` says whether it succeeded."""
    printer = _Printer(call, arguments)
    try:
        printer.format(call.string(template))
    except OSError:
        write(bytes(printer.text))
        raise
    return len(printer.text) if write(bytes(printer.text)) else EOF


@model("fprintf", with_va_list="vfprintf")
@fails_with(EOF)
def fprintf(call: Call, file: Pointer, template: Pointer, arguments: Arguments) -> int:
    stream = stream_at(call, file)
    if not stream.can_write:
        stream.fail(system_error(errno.EBADF))
        return EOF
    return print_with(call, template, arguments, stream.write)


@model("printf", with_va_list="vprintf")
def printf(call: Call, template: Pointer, arguments: Arguments) -> int:
    return fprintf(call, standard(call, "stdout"), template, arguments)


@model("dprintf", with_va_list="vdprintf")
@fails_with(EOF)
def dprintf(call: Call, descriptor: Signed, template: Pointer, arguments: Arguments) -> int:
    file = call.state(FileTable)[descriptor]
    return print_with(call, template, arguments, lambda text: not text or file.write(text))


@model("snprintf", with_va_list="vsnprintf")
@fails_with(EOF)
def snprintf(call: Call, place: Pointer, size: int, template: Pointer, arguments: Arguments) -> int:
    def write(text: bytes) -> bool:
        if size:
            call.write(place, text[: size - 1] + b"\0")
        return True

    return print_with(call, template, arguments, write)


@model("sprintf", with_va_list="vsprintf")
def sprintf(call: Call, place: Pointer, template: Pointer, arguments: Arguments) -> int:
    return snprintf(call, place, call.memory.address_mask, template, arguments)


@model("asprintf", with_va_list="vasprintf")
@fails_with(EOF)
def asprintf(call: Call, place: Pointer, template: Pointer, arguments: Arguments) -> int:
    printer = _Printer(call, arguments)
    printer.format(call.string(template))
    call.store_pointer(place, duplicate(call, bytes(printer.text)))
    return len(printer.text)
