"""Splits preprocessed C into tokens."""

import re

_LINE_MARKER = re.compile(rb"^# \d+ .*", re.MULTILINE)
TOKEN = re.compile(
    rb"""(?:u8|[uUL])?(?:R"\((?s:.*?)\)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
    rb"|\.?\d(?:[eEpP][-+]|[\w.]|'\w)*|[\w$\x80-\xff]+|\.\.\.|<<=?|>>=?|\+\+|--|->|&&|\|\||[-+*/%&|^<>=!]=|\S"
)


def tokens(text: bytes) -> list[bytes]:
    return TOKEN.findall(_LINE_MARKER.sub(b"", text))
