"""Splits preprocessed C into tokens."""

import re

from burnish.toolchain.preprocessed_text import without_line_markers

TOKEN = re.compile(
    rb"""(?:u8|[uUL])?(?:R"\((?s:.*?)\)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
    rb"|\.?\d(?:[eEpP][-+]|[\w.]|'\w)*|[\w$\x80-\xff]+|\.\.\.|<<=?|>>=?|\+\+|--|->|&&|\|\||[-+*/%&|^<>=!]=|\S"
)


def tokens(text: bytes) -> list[bytes]:
    return TOKEN.findall(without_line_markers(text))
