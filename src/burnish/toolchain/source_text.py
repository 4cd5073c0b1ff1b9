"""Finds the comments and literals in the text of C as it is written."""

import re
from collections.abc import Callable

#: A quote between two digits only separates them.
_COMMENT_OR_LITERAL = re.compile(
    rb"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?<=\w')\w+'?|'(?:\\.|[^'\\\n])*'""", re.DOTALL
)
_SPLICE = re.compile(rb"\\[ \t]*\r?\n")


def spliced(text: bytes) -> bytes:
    """With each line that ends in a backslash joined to the next."""
    return _SPLICE.sub(b"", text)


def without_comments(text: bytes, replacement: Callable[[bytes], bytes] = lambda comment: b" ") -> bytes:
    return _COMMENT_OR_LITERAL.sub(lambda match: replacement(match[0]) if match[0][:1] == b"/" else match[0], text)


def without_comments_or_literals(text: bytes) -> bytes:
    return _COMMENT_OR_LITERAL.sub(b" ", text)
