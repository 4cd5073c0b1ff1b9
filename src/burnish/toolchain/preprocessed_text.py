"""Reads the text of C as the preprocessor leaves it: its words, and the files that its line markers name."""

import os
import re
from pathlib import Path

_WORD = re.compile(rb"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\S)+""")


def words_of(text: bytes) -> tuple[bytes, ...]:
    """Split at white space, except for that inside a string or character literal."""
    return tuple(_WORD.findall(text))


def marked_file(name: bytes) -> Path:
    """In a line marker, clang writes other bytes than printable ASCII as octal escapes."""
    return Path(os.fsdecode(name.decode("unicode_escape").encode("latin-1")))
