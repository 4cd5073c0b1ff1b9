"""Splits source text at white space, except for that inside a string or character literal."""

import re

_WORD = re.compile(rb"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\S)+""")


def words_of(text: bytes) -> tuple[bytes, ...]:
    return tuple(_WORD.findall(text))
