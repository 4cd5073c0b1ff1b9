"""Splits preprocessed C into its declarations at file scope, without parsing them."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from burnish.toolchain.preprocessed_text import passages
from burnish.verify.frontend.c.tokens import TOKEN

STATIC, EXTERN = b"static", b"extern"
_ASSEMBLY = frozenset([b"asm", b"__asm", b"__asm__"])
_VISIBILITY = re.compile(rb'__attribute__\(\(visibility\("\w+"\)\)\)|#pragma (GCC|clang) (visibility|diagnostic).*')
_DEPTH = dict.fromkeys((b"(", b"{"), 1) | dict.fromkeys((b")", b"}"), -1)
_AFTER_NAME = frozenset([b";", b",", b"=", b"[", b"(", b":", b"{", b"}", b"__attribute__"])
#: Any word but a keyword that may stand where a declared name does.
_NAME = re.compile(
    rb"(?!(?:struct|union|enum|void|char|short|int|long|unsigned|float|double|__attribute__)$)[^\W\d]\w*"
)


class Declaration(NamedTuple):
    #: `static`, `extern` or nothing.
    linkage: bytes
    tokens: tuple[bytes, ...]

    @property
    def made_static(self) -> "Declaration":
        return self._replace(linkage=STATIC)

    @property
    def head(self) -> tuple[bytes, ...]:
        """Without an initialiser or a body."""
        return tuple(takewhile(lambda token: token not in (b"=", b"{", b";"), self.tokens))

    @property
    def has_body(self) -> bool:
        return self.tokens[-1:] == (b"}",)

    @property
    def words(self) -> set[str]:
        """An attribute names a symbol by a whole string, and assembly anywhere in one."""
        is_assembly = not _ASSEMBLY.isdisjoint(self.tokens)
        found = re.findall(rb"\w+", re.sub(rb"\\.", b" ", b" ".join(self.tokens))) if is_assembly else ()
        return decoded([*found, *(token.strip(b'"') for token in self.tokens)])

    @property
    def names(self) -> set[str]:
        """All that it declares, with members and enumerators but no parameters. There may be a few more words."""
        return decoded(_declared((*self.head, b";") if self.has_body else self.tokens))

    @property
    def members(self) -> set[str]:
        """Those of a struct or union that it defines, or its enumerators."""
        start = len(self.head) + 1
        end = max((at for at, token in enumerate(self.tokens) if token == b"}"), default=0)
        return decoded(_declared(self.tokens[start : end + 1])) if self.tokens[start - 1 : start] == (b"{",) else set()

    def defines_one_of(self, functions: Collection[bytes]) -> bool:
        named = (name for name, following in pairwise(self.head) if following == b"(")
        return self.has_body and any(name in functions for name in named)


def _declared(tokens: tuple[bytes, ...]) -> Iterator[bytes]:
    brackets, is_initialiser, braces = 0, False, 0
    for at, (token, following) in enumerate(pairwise(tokens)):
        brackets += (token == b"(") - (token == b")")
        braces += (token == b"{") - (token == b"}")
        if not brackets and not braces and token in (b"=", b","):
            is_initialiser = token == b"="
        is_pointer = brackets == 1 and tokens[at - 2 : at] == (b"(", b"*")
        is_name = is_pointer or (not brackets and following in _AFTER_NAME)
        if is_name and not is_initialiser and _NAME.fullmatch(token):
            yield token


def decoded(words: Iterable[bytes]) -> set[str]:
    return {word.decode(errors="replace") for word in set(words)}


@lru_cache(maxsize=16)
def declarations(text: bytes, is_system: bool = False) -> list[Declaration]:
    """Those in the system's headers, or those outside them."""
    code = _VISIBILITY.sub(b"", b"".join(each.text for each in passages(text) if each.is_system == is_system))
    found, current, linkage = list[Declaration](), list[bytes](), b""
    depth, is_body = 0, False
    for token in TOKEN.findall(code):
        if token == b"{" and not depth:
            is_body = current[-1:] in ([], [b")"])
        depth += _DEPTH.get(token, 0)
        if not depth and token in (STATIC, EXTERN):
            linkage = token
        else:
            current.append(token)
        if not depth and (token == b";" or (token == b"}" and is_body)):
            found.append(Declaration(linkage, tuple(current)))
            current, linkage = [], b""
    return [*found, Declaration(linkage, tuple(current))]
