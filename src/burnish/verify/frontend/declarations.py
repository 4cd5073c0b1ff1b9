"""Splits preprocessed C into its declarations at file scope, without parsing them."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

from burnish.toolchain.preprocessed_text import passages
from burnish.verify.frontend.c.tokens import TOKEN

STATIC, EXTERN = b"static", b"extern"
_ASSEMBLY = frozenset([b"asm", b"__asm", b"__asm__"])
_VISIBILITY = re.compile(rb'__attribute__\(\(visibility\("\w+"\)\)\)|#pragma (GCC|clang) (visibility|diagnostic).*')
_DEPTH = dict.fromkeys((b"(", b"[", b"{"), 1) | dict.fromkeys((b")", b"]", b"}"), -1)
_AFTER_NAME = frozenset([b";", b",", b"=", b"[", b"(", b":", b"{", b"}", b"__attribute__", *_ASSEMBLY])
_QUALIFIERS = frozenset([b"const", b"volatile", b"restrict", b"__restrict", b"_Atomic"])
#: In tokens with a space between them: the start of a definition in the old style.
_OLD_STYLE = re.compile(rb"\( \w+(?: , \w+)* \)(?: \)(?: \( \))?)* (?!__attribute__|__asm|asm )\w")
_TOKEN_OR_PRAGMA = re.compile(rb"(?m:^[ \t]*#[ \t]*pragma\b.*)|" + TOKEN.pattern)
#: Likewise, with only the opening bracket left of each pair.
_ATTRIBUTE = re.compile(rb"__attribute(?:__)? \(|\b(?:struct|union|enum)(?: \[| __attribute(?:__)? \()+")
_END_OF_DECLARATOR = re.compile(rb"[(\[] *$")
_AFTER_BRACKETED_NAME = (b")", b"("), (b")", b"["), (b")", b"=")
_TYPES = (b"void", b"char", b"short", b"int", b"long", b"unsigned", b"float", b"double")
#: Any word but a keyword that may stand where a declared name does.
_NAME = re.compile(rb"(?!(?:struct|union|enum|__attribute__|%b)$)[^\W\d]\w*" % b"|".join([*_TYPES, *_ASSEMBLY]))


class Declaration(NamedTuple):
    #: `static`, `extern` or nothing.
    linkage: bytes
    tokens: tuple[bytes, ...]

    @property
    def made_static(self) -> "Declaration":
        return self._replace(linkage=STATIC)

    @property
    def without_visibility(self) -> "Declaration":
        """Without such an attribute in its head."""
        at = self.head.index(b"visibility") - 3 if b"visibility" in self.head else 0
        is_attribute = _VISIBILITY.fullmatch(b"".join(self.tokens[at : at + 9]))
        return self._replace(tokens=self.tokens[:at] + self.tokens[at + 9 :]) if is_attribute else self

    @property
    def head(self) -> tuple[bytes, ...]:
        """Without an initialiser or a body."""
        return tuple(takewhile(lambda token: token not in (b"=", b"{", b";"), self.tokens))

    @property
    def has_body(self) -> bool:
        return self.tokens[-1:] == (b"}",)

    @property
    def words(self) -> frozenset[str]:
        return _words(self.tokens)

    @property
    def names(self) -> frozenset[str]:
        """All that it declares, with members and enumerators but no parameters. There may be a few more words."""
        if not self.has_body:
            return _names(self.tokens)
        head = self.head
        # In the old style the declaration of a parameter follows, and ends the head.
        if self.tokens[len(head) :][:1] == (b";",) and (old_style := _OLD_STYLE.search(b" ".join(head))):
            head = tuple(old_style.string[: old_style.end() - 1].split())
        return _names((*head, b";"))

    @property
    def members(self) -> frozenset[str]:
        """Those of a struct or union that it defines, or its enumerators."""
        start = len(self.head) + 1
        end = max((at for at, token in enumerate(self.tokens) if token == b"}"), default=0)
        return _names(self.tokens[start : end + 1] if self.tokens[start - 1 : start] == (b"{",) else ())

    def defines_one_of(self, functions: Collection[bytes]) -> bool:
        named = (name for name, following in pairwise(self.head) if following == b"(")
        return self.has_body and any(name in functions for name in named)


@lru_cache(maxsize=1 << 13)
def _words(tokens: tuple[bytes, ...]) -> frozenset[str]:
    """An attribute names a symbol by a whole string, and assembly anywhere in one."""
    is_assembly = not _ASSEMBLY.isdisjoint(tokens)
    found = re.findall(rb"\w+", re.sub(rb"\\.", b" ", b" ".join(tokens))) if is_assembly else ()
    return frozenset(decoded([*found, *(token.strip(b'"') for token in tokens)]))


@lru_cache(maxsize=1 << 13)
def _names(tokens: tuple[bytes, ...]) -> frozenset[str]:
    return frozenset(decoded(_declared(tokens)))


def _declared(tokens: tuple[bytes, ...]) -> Iterator[bytes]:
    brackets, is_initialiser, braces = 0, False, 0
    for at, (token, following) in enumerate(pairwise(tokens)):
        brackets += (token == b"(") - (token == b")")
        braces += (token == b"{") - (token == b"}")
        if not brackets and not braces and token in (b"=", b","):
            is_initialiser = token == b"="
        is_name = _is_in_declarator(tokens, at, brackets) if brackets else following in _AFTER_NAME
        if is_name and not is_initialiser and _NAME.fullmatch(token):
            yield token


def _is_in_declarator(tokens: tuple[bytes, ...], at: int, brackets: int) -> bool:
    """Whether a word within so many brackets stands as `f` does in `(*const f)(void)`, or in `(f)(void)`."""
    start = at
    while start and (tokens[start - 1] in (b"(", b"*") or tokens[start - 1] in _QUALIFIERS):
        start -= 1
    before = tokens[start:at]
    is_bracketed = tokens[at + 1 : at + 3] in _AFTER_BRACKETED_NAME or tokens[start - 1] in _TYPES
    is_declarator = (b"(", b"*") in pairwise(before) or is_bracketed
    return before.count(b"(") == brackets and tokens[at] not in _QUALIFIERS and is_declarator


def decoded(words: Iterable[bytes]) -> set[str]:
    return {word.decode(errors="replace") for word in set(words)}


@lru_cache(maxsize=16)
def declarations(text: bytes, is_system: bool = False, keeps_visibility: bool = False) -> list[Declaration]:
    """Those in the system's headers, or those outside them."""
    code = b"".join(each.text for each in passages(text) if each.is_system == is_system)
    return _split(code if keeps_visibility else _VISIBILITY.sub(b"", code))


@lru_cache(maxsize=16)
def _split(code: bytes) -> list[Declaration]:
    found, current, linkage = list[Declaration](), list[bytes](), b""
    depth, is_body = 0, False
    for token in _TOKEN_OR_PRAGMA.findall(code):
        if b"pragma" in token and token.lstrip().startswith(b"#"):
            if current:
                current += TOKEN.findall(token)
            else:
                found.append(Declaration(b"", tuple(TOKEN.findall(token))))
            continue
        if token == b"{" and not depth:
            is_body = not current or _is_head_of_function(current)
            if not current:
                linkage, current = _take_old_style_head(found)
        depth += _DEPTH.get(token, 0)
        if not depth and token in (STATIC, EXTERN):
            linkage = token
        else:
            current.append(token)
        if not depth and (token == b";" or (token == b"}" and is_body)):
            found.append(Declaration(linkage, tuple(current)))
            current, linkage = [], b""
    return [*found, Declaration(linkage, tuple(current))]


def _is_head_of_function(tokens: Sequence[bytes]) -> bool:
    """Of what comes before a brace, which otherwise opens a struct, an initialiser or a compound literal."""
    depths = accumulate((_DEPTH.get(token, 0) for token in tokens), initial=0)
    outermost = b" ".join(token for token, depth in zip(tokens, depths, strict=False) if not depth)
    return b"=" not in outermost and bool(_END_OF_DECLARATOR.search(_ATTRIBUTE.sub(b"", outermost)))


def _take_old_style_head(found: list[Declaration]) -> tuple[bytes, list[bytes]]:
    """Removes `int f(a, b) int a; int b;`, which has passed for two declarations, and gives its linkage and tokens."""
    heads = (at for at in reversed(range(len(found))) if _OLD_STYLE.search(b" ".join(found[at].tokens)))
    start = next(heads, len(found))
    parts, found[start:] = found[start:], []
    return b"".join(each.linkage for each in parts[:1]), [token for each in parts for token in each.tokens]
