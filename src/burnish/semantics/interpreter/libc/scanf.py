"""The scanf family."""

import errno
import os
import re
import sys
from collections.abc import Callable
from typing import Protocol

from burnish.errors import Unsupported
from burnish.ir.types import DOUBLE, FLOAT, I64, PTR, Type
from burnish.semantics.interpreter.data import NULL, Pointer
from burnish.semantics.interpreter.exceptions import Undefined
from burnish.semantics.interpreter.libc import host
from burnish.semantics.interpreter.libc.calls import Arguments, Call, model
from burnish.semantics.interpreter.libc.printf import integer_type, wide_type
from burnish.semantics.interpreter.libc.process import set_errno
from burnish.semantics.interpreter.libc.stdio import EOF, standard, stream_at
from burnish.semantics.interpreter.libc.strings import duplicate

_DIRECTIVE = re.compile(
    rb"%(?:(?P<place>[1-9]\d*)\$)?(?P<skip>\*?)'?(?P<width>\d*)(?P<allocates>m?)(?P<length>hh|ll|[hljztLq]?)"
    rb"(?P<letter>\[\^?+\]?+[^\]]*\]|.?)|\s+|.",
    re.DOTALL,
)
_NIL = b"(nil)"
_BASES = {b"d": 10, b"u": 10, b"i": 0, b"o": 8, b"x": 16, b"X": 16, b"p": 16}
# Each matches all that a number may start with, which is what scanf consumes.
_INTEGER_STARTS = {
    10: re.compile(rb"[-+]?\d*"),
    8: re.compile(rb"[-+]?[0-7]*"),
    16: re.compile(rb"(?i)[-+]?(0x)?[\da-f]*"),
    0: re.compile(rb"(?i)[-+]?(0x[\da-f]*|0[0-7]*|[1-9]\d*|)"),
}
_FLOAT_START = re.compile(
    rb"(?i)[-+]?((?P<hexadecimal>0x)(([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[-+]?\d*)?|\.?)"
    rb"|(\d+\.?\d*|\.\d+)(e[-+]?\d*)?|\.?)"
)


class _Input(Protocol):
    def read(self, size: int) -> bytes: ...

    def push_back(self, byte: int) -> None: ...


class _String:
    """The input of `sscanf`."""

    def __init__(self, text: bytes) -> None:
        self._text, self._position = text, 0

    def read(self, size: int) -> bytes:
        data = self._text[self._position : self._position + size]
        self._position += len(data)
        return data

    def push_back(self, byte: int) -> None:
        self._position -= 1


def _scanset(letter: bytes) -> Callable[[bytearray], bool]:
    """A `-` makes a range only between two bytes that are in order."""
    is_negated = letter.startswith(b"[^")
    listed, members = letter[1 + is_negated : -1], set[int]()
    for index, byte in enumerate(listed):
        is_range = byte == ord("-") and 0 < index < len(listed) - 1 and listed[index - 1] <= listed[index + 1]
        members.update(range(listed[index - 1], listed[index + 1]) if is_range else [byte])
    return lambda text: (text[-1] in members) != is_negated


class _Scanner:
    def __init__(self, call: Call, source: _Input, arguments: Arguments) -> None:
        self._call, self._source, self._arguments = call, source, arguments
        self._consumed = self._assigned = 0
        self._ran_out = False
        #: The arguments that were taken, and whether the format numbers them, as in `%2$d`.
        self._places: list[Pointer] = []
        self._is_numbered: bool | None = None

    def scan(self, template: bytes) -> int:
        for directive in _DIRECTIVE.finditer(template):
            start = self._skip_space(directive)
            if not self._follow(directive):
                is_input_failure = self._ran_out and self._consumed == start
                return EOF if is_input_failure and not self._assigned else self._assigned
        return self._assigned

    def _take(self, fits: Callable[[bytearray], object], most: int = sys.maxsize) -> bytes:
        """The longest input of which each prefix fits."""
        text = bytearray()
        while len(text) < most and not self._ran_out:
            byte = self._source.read(1)
            self._ran_out = not byte
            text += byte
            if byte and not fits(text):
                self._source.push_back(text.pop())
                break
        self._consumed += len(text)
        return bytes(text)

    def _skip_space(self, directive: re.Match[bytes]) -> int:
        letter = directive["letter"]
        if directive[0].isspace() or (letter and letter[:1] not in b"cC[n"):
            self._take(lambda text: text[-1:].isspace())
        return self._consumed

    def _follow(self, directive: re.Match[bytes]) -> bool:
        letter, length = directive["letter"], directive["length"]
        if letter is None or letter == b"%":
            return directive[0].isspace() or bool(self._take(lambda text: text == directive[0][-1:], 1))
        if letter == b"n":
            self._store(directive, integer_type(self._call, length), self._consumed)
            return True
        width = int(directive["width"] or 0) or (1 if letter in (b"c", b"C") else sys.maxsize)
        is_text = letter.lower() in (b"c", b"s") or len(letter) > 1
        if is_text and length not in (b"", b"l"):
            raise Unsupported(f"the format '{os.fsdecode(directive[0])}' of {self._call.name}")
        if is_text:
            is_read = self._text(directive, width)
        elif letter in _BASES:
            is_read = self._integer(directive, width)
        elif letter and letter in b"aAeEfFgG":
            is_read = self._floating(directive, width)
        else:
            raise Undefined(f"{self._call.name} is given the format '{os.fsdecode(directive[0])}', which is not valid")
        self._assigned += is_read and not directive["skip"]
        return is_read

    def _text(self, directive: re.Match[bytes], width: int) -> bool:
        letter = directive["letter"]
        is_string = letter.lower() != b"c"
        if letter.startswith(b"["):
            text = self._take(_scanset(letter), width)
        else:
            text = self._take(lambda text: not is_string or not text[-1:].isspace(), width)
        if directive["skip"]:
            return bool(text)
        stored = text + b"\0" * is_string
        if directive["length"] or letter in (b"C", b"S"):
            if directive["allocates"] or not text.isascii():
                raise Unsupported(f"'{os.fsdecode(directive[0])}' of {self._call.name} on this input")
            size = wide_type(self._call).bits // 8
            stored = b"".join(byte.to_bytes(size, self._call.memory.order) for byte in stored)
        if directive["allocates"]:
            self._call.store_pointer(self._place(directive), duplicate(self._call, text) if text else NULL)
        elif text:
            self._call.write(self._place(directive), stored)
        return bool(text)

    def _integer(self, directive: re.Match[bytes], width: int) -> bool:
        letter = directive["letter"]
        text = self._take(_INTEGER_STARTS[_BASES[letter]].fullmatch, width)
        # It looks at one more byte even when the field is full, which may set the end-of-file indicator.
        self._take(lambda _: False)
        if letter == b"p" and not text and width >= len(_NIL):
            word = self._take(lambda text: _NIL.startswith(text.lower()), len(_NIL))
            text = b"0" if word.lower() == _NIL else b""
        value, used = host.parsed(self._call, "strtoll" if letter in b"di" else "strtoull", I64, text, _BASES[letter])
        if used:
            self._store(directive, integer_type(self._call, b"z" if letter == b"p" else directive["length"]), value)
        return bool(used)

    def _floating(self, directive: re.Match[bytes], width: int) -> bool:
        def fits(text: bytearray) -> bool:
            found = _FLOAT_START.fullmatch(text)
            return found is not None and found.end("hexadecimal") != width

        text = self._take(fits, width)
        if text in (b"", b"+", b"-"):
            text += self._infinity_or_nan(width - len(text))
        if text.lower().endswith(b"0x"):
            return False
        type = {b"": FLOAT, b"l": DOUBLE}.get(directive["length"]) or host.long_double(self._call)
        name = "strtof" if type is FLOAT else "strtod" if type is DOUBLE else "strtold"
        value, used = host.parsed(self._call, name, type, text)
        if used:
            self._store(directive, type, value)
        return bool(used)

    def _infinity_or_nan(self, width: int) -> bytes:
        """Empty unless the whole word is there."""
        start = self._consumed
        if self._word(b"nan", width):
            return b"nan"
        if self._consumed > start or not self._word(b"inf", width):
            return b""
        return b"inf" if self._word(b"inity", width - 3) or self._consumed == start + 3 else b""

    def _word(self, word: bytes, width: int) -> bool:
        """Once its first letter is found, even a byte that does not match is consumed."""
        if not self._take(lambda text: text.lower() == word[:1], min(width, 1)):
            return False
        return all(
            index < width and self._take(lambda _: True, 1).lower() == word[index : index + 1]
            for index in range(1, len(word))
        )

    def _place(self, directive: re.Match[bytes]) -> Pointer:
        purpose, is_numbered = f"'{os.fsdecode(directive[0])}'", bool(directive["place"])
        if self._is_numbered not in (None, is_numbered):
            raise Undefined(f"{self._call.name} is given {purpose} in a format that numbers only some arguments")
        self._is_numbered, number = is_numbered, int(directive["place"] or len(self._places) + 1)
        while len(self._places) < number:
            self._places.append(self._arguments.take(PTR, purpose))
        return self._places[number - 1]

    def _store(self, directive: re.Match[bytes], type: Type, value: int) -> None:
        if not directive["skip"]:
            machine = self._call.machine
            machine.typed.store(type, value % (1 << machine.layout.bits(type)), self._place(directive))


@model("fscanf", with_va_list="vfscanf")
def fscanf(call: Call, file: Pointer, template: Pointer, arguments: Arguments) -> int:
    stream = stream_at(call, file)
    if not stream.can_read:
        set_errno(call, errno.EBADF)
        return EOF
    return _Scanner(call, stream, arguments).scan(call.string(template))


@model("scanf", with_va_list="vscanf")
def scanf(call: Call, template: Pointer, arguments: Arguments) -> int:
    return fscanf(call, standard(call, "stdin"), template, arguments)


@model("sscanf", with_va_list="vsscanf")
def sscanf(call: Call, text: Pointer, template: Pointer, arguments: Arguments) -> int:
    return _Scanner(call, _String(call.string(text)), arguments).scan(call.string(template))
