"""LLVM's quoting of names and strings."""

import re

_PLAIN = re.compile(r"[-a-zA-Z$._][-a-zA-Z$._0-9]*|\d+")
_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")
_SPECIAL = re.compile(rb'[^ -~]|["\\]')


def unescape(text: str) -> bytes:
    """The bytes of a string, given what stands between its quotes."""
    return _ESCAPE.sub(lambda match: b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)]), _encode(text))


def escape(data: bytes) -> str:
    return _SPECIAL.sub(lambda match: b"\\%02X" % match[0][0], data).decode("ascii")


def unquote(token: str) -> str:
    """The name that a token spells, given without its sigil."""
    return unescape(token[1:-1]).decode(errors="surrogateescape") if token.startswith('"') else token


def quote(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else f'"{escape(_encode(name))}"'


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
