"""scanf and its kin."""

import io
import os
import re
import sys

from burnish.errors import Unsupported
from burnish.ir.types import DOUBLE, FLOAT, I64, PTR, Type
from burnish.semantics.interpreter.data import Pointer
from burnish.semantics.interpreter.libc import host
from burnish.semantics.interpreter.libc.calls import Arguments, Call, model
from burnish.semantics.interpreter.libc.printing import integer_type
from burnish.semantics.interpreter.libc.streams import EOF, Stream, standard, stream_at

_DIRECTIVE = re.compile(
    rb"%(?P<skip>\*?)(?P<width>\d*)(?P<length>hh|ll|[hljztLq]?)(?P<letter>\[\^?\]?[^\]]*\]|.?)|\s+|.", re.DOTALL
)
_BASES = {b"d": 10, b"u": 10, b"i": 0, b"o": 8, b"x": 16, b"X": 16}
# Each matches all that a number may start with, which is what scanf consumes.
_INTEGER_STARTS = {
    10: rb"[-+]?\d*",
    8: rb"[-+]?[0-7]*",
    16: rb"(?i)[-+]?(0x)?[\da-f]*",
    0: rb"(?i)[-+]?(0x[\da-f]*|0[0-7]*|[1-9]\d*|)",
}
_FLOAT_START = (
    rb"(?i)[-+]?(0x[\da-f]*\.?[\da-f]*(p[-+]?\d*)?|(\d+\.?\d*|\.\d+)(e[-+]?\d*)?|\.?"
    rb"|i(n(f(i(n(i(ty?)?)?)?)?)?)?|n(an?)?)"
)


class _Scanner:
    def __init__(self, call: Call, stream: Stream, arguments: Arguments) -> None:
        self._call, self._stream, self._arguments = call, stream, arguments
        self._consumed = self._assigned = 0
        self._ran_out = False

    def scan(self, template: bytes) -> int:
        for directive in _DIRECTIVE.finditer(template):
            if not self._follow(directive):
                return EOF if self._ran_out and not self._assigned else self._assigned
        return self._assigned

    def _take(self, pattern: bytes, most: int = sys.maxsize, is_per_byte: bool = True) -> bytes:
        """The longest input of which each byte, or else each prefix, matches."""
        fits, text = re.compile(pattern, re.DOTALL).fullmatch, bytearray()
        while len(text) < most:
            byte = self._stream.read(self._call, 1)
            if not byte or not fits(byte if is_per_byte else bytes(text) + byte):
                self._stream.pushed_back = byte + self._stream.pushed_back
                self._ran_out = not byte and not text
                break
            text += byte
        self._consumed += len(text)
        return bytes(text)

    def _follow(self, directive: re.Match[bytes]) -> bool:
        letter = directive["letter"]
        if directive[0].isspace() or (letter and letter[:1] not in b"c[n"):
            self._take(rb"\s")
        if letter is None or letter == b"%":
            return directive[0].isspace() or bool(self._take(re.escape(directive[0][-1:]), 1))
        width = int(directive["width"] or (1 if letter == b"c" else sys.maxsize))
        if letter == b"n":
            self._store(directive, integer_type(self._call, directive["length"]), self._consumed)
            return True
        is_text = letter[:1] in (b"c", b"s", b"[") and not directive["length"]
        is_read = self._text(directive, width) if is_text else self._number(directive, width)
        self._assigned += is_read and not directive["skip"]
        return is_read

    def _text(self, directive: re.Match[bytes], width: int) -> bool:
        letter = directive["letter"]
        # In a scanset only `-` and a leading `^` are special.
        members = b"[" + re.sub(rb"[\\\[\]&|~]", rb"\\\g<0>", letter[1:-1]) + b"]"
        text = self._take({b"c": rb".", b"s": rb"\S"}.get(letter, members), width)
        if text and not directive["skip"]:
            self._call.write(self._place(directive), text if letter == b"c" else text + b"\0")
        return bool(text)

    def _number(self, directive: re.Match[bytes], width: int) -> bool:
        call, letter, length = self._call, directive["letter"], directive["length"]
        type: Type
        if letter in _BASES:
            text, type = self._take(_INTEGER_STARTS[_BASES[letter]], width, False), integer_type(call, length)
            value, used = host.parsed(call, "strtoll" if letter in b"di" else "strtoull", I64, text, _BASES[letter])
        elif letter and letter in b"aAeEfFgG":
            type = {b"": FLOAT, b"l": DOUBLE}.get(length) or host.long_double(call)
            name = "strtof" if type is FLOAT else "strtod" if type is DOUBLE else "strtold"
            value, used = host.parsed(call, name, type, self._take(_FLOAT_START, width, False))
        else:
            raise Unsupported(f"the format '{os.fsdecode(directive[0])}' of {call.name}")
        if used:
            self._store(directive, type, value)
        return bool(used)

    def _place(self, directive: re.Match[bytes]) -> Pointer:
        place: Pointer = self._arguments.take(PTR, f"'{os.fsdecode(directive[0])}'")
        return place

    def _store(self, directive: re.Match[bytes], type: Type, value: int) -> None:
        if not directive["skip"]:
            machine = self._call.machine
            machine.typed.store(type, value % (1 << machine.layout.bits(type)), self._place(directive))


@model("fscanf", with_va_list="vfscanf")
def fscanf(call: Call, file: Pointer, template: Pointer, arguments: Arguments) -> int:
    return _Scanner(call, stream_at(call, file), arguments).scan(call.string(template))


@model("scanf", with_va_list="vscanf")
def scanf(call: Call, template: Pointer, arguments: Arguments) -> int:
    return fscanf(call, standard(call, "stdin"), template, arguments)


@model("sscanf", with_va_list="vsscanf")
def sscanf(call: Call, text: Pointer, template: Pointer, arguments: Arguments) -> int:
    return _Scanner(call, Stream(io.BytesIO(call.string(text)), is_ours=True), arguments).scan(call.string(template))
