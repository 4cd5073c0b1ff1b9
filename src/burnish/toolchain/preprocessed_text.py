"""Reads the text of C as the preprocessor leaves it: its words, and the files that its line markers name."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

_WORD = re.compile(rb"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\S)+""")
_LINE_MARKER = re.compile(rb'^# (\d+) "((?:\\.|[^"\\\n])*)"([ \d]*)$', re.MULTILINE)


class Passage(NamedTuple):
    """The text between one line marker and the next."""

    #: As the marker spells it, for `marked_file`.
    file: bytes
    #: The number of the line that follows the marker.
    line: int
    is_included_here: bool
    is_system: bool
    #: It begins with the end of the marker's own line.
    text: bytes
    #: The offset of that text.
    start: int


def passages(text: bytes) -> Iterator[Passage]:
    for marker, following in pairwise([*_LINE_MARKER.finditer(text), None]):
        assert marker is not None
        line, file, flags = marker.groups()
        code = text[marker.end() : following and following.start()]
        yield Passage(file, int(line), b"1" in flags.split(), b"3" in flags.split(), code, marker.end())


def only_line_markers(text: bytes) -> bytes:
    """Each on a line of its own."""
    return b"".join(b"\n" + marker[0] for marker in _LINE_MARKER.finditer(text)) + b"\n"


def without_line_markers(text: bytes) -> bytes:
    return _LINE_MARKER.sub(b"", text)


def words_of(text: bytes) -> tuple[bytes, ...]:
    """Split at white space, except for that inside a string or character literal."""
    return tuple(_WORD.findall(text))


def marked_file(name: bytes) -> Path:
    """In a line marker, clang writes other bytes than printable ASCII as octal escapes."""
    return Path(os.fsdecode(name.decode("unicode_escape").encode("latin-1")))
