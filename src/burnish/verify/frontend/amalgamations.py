"""Tells whether a C file that includes changed C files need be compared, where those are compared by themselves."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from burnish.ir.graph import reachable
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.toolchain.preprocessed_text import passages
from burnish.verify.frontend.c.compiled import Compiled
from burnish.verify.frontend.c.statics import unwritten_statics
from burnish.verify.frontend.c.tokens import TOKEN, tokens
from burnish.verify.frontend.sides import Side

_STATIC, _EXTERN = b"static", b"extern"
_ASSEMBLY = frozenset([b"asm", b"__asm", b"__asm__"])
_VISIBILITY = re.compile(rb'__attribute__\(\(visibility\("\w+"\)\)\)|#pragma (GCC|clang) (visibility|diagnostic).*')
_DEPTH = dict.fromkeys((b"(", b"{"), 1) | dict.fromkeys((b")", b"}"), -1)


class _Declaration(NamedTuple):
    """One at file scope."""

    #: `static`, `extern` or nothing.
    linkage: bytes
    tokens: tuple[bytes, ...]

    @property
    def made_static(self) -> "_Declaration":
        return self._replace(linkage=_STATIC)

    @property
    def head(self) -> tuple[bytes, ...]:
        """Without an initialiser or a body."""
        return tuple(takewhile(lambda token: token not in (b"=", b"{", b";"), self.tokens))

    @property
    def words(self) -> set[str]:
        """An attribute names a symbol by a whole string, and assembly anywhere in one."""
        is_assembly = not _ASSEMBLY.isdisjoint(self.tokens)
        found = re.findall(rb"\w+", re.sub(rb"\\.", b" ", b" ".join(self.tokens))) if is_assembly else ()
        return _decoded([*found, *(token.strip(b'"') for token in self.tokens)])

    def defines_one_of(self, functions: Collection[bytes]) -> bool:
        named = (name for name, following in pairwise(self.head) if following == b"(")
        return self.tokens[-1:] == (b"}",) and any(name in functions for name in named)


def _decoded(words: Iterable[bytes]) -> set[str]:
    return {word.decode(errors="replace") for word in set(words)}


def further_words(whole: Sequence[bytes], parts: Sequence[tuple[Compiled, Compiled]]) -> set[str] | None:
    """The words of its other code, given its two preprocessed versions and those of each changed file in it.

    None unless only functions have changed, it reads each part as the part alone does, and that code is unchanged.
    """
    if not parts or any(old.declarations != new.declarations for old, new in parts):
        return None
    old, new = (_other_code(text, [part[side] for part in parts]) for side, text in enumerate(whole))
    if old is None or old != new:
        return None
    words = {word for each in old for word in each.words}
    return None if "pragma" in words else words


def _other_code(whole: bytes, parts: Sequence[Compiled]) -> list[_Declaration] | None:
    """None if it may give a part another meaning. It may make `static` what a part exports."""
    own = _declarations(whole, is_system=False)
    theirs = {each for part in parts for each in _declarations(part.preprocessed, is_system=False)}
    present, heads = set(own), {each.head for each in own}
    variables = {name for part in parts for name in part.module.variables}
    missing = (each for each in theirs if present.isdisjoint((each, each.made_static)))
    if not all(_may_be_left_out(each, heads, variables) for each in missing):
        return None
    theirs |= {each.made_static for each in theirs}
    others = [each for each in own if each not in theirs]
    library = {name.encode() for part in parts for name in part.syntax.declared if name in LIBRARY_FUNCTIONS}
    if any(each.defines_one_of(library) for each in others):
        return None
    shared = {each for part in parts for each in _declarations(part.preprocessed, is_system=True)}
    return others + [each for each in _declarations(whole, is_system=True) if each not in shared]


@lru_cache(maxsize=16)
def _declarations(text: bytes, is_system: bool) -> list[_Declaration]:
    """Those in the system's headers, or those outside them."""
    code = _VISIBILITY.sub(b"", b"".join(each.text for each in passages(text) if each.is_system == is_system))
    found, current, linkage = list[_Declaration](), list[bytes](), b""
    depth, is_body = 0, False
    for token in TOKEN.findall(code):
        if token == b"{" and not depth:
            is_body = current[-1:] in ([], [b")"])
        depth += _DEPTH.get(token, 0)
        if not depth and token in (_STATIC, _EXTERN):
            linkage = token
        else:
            current.append(token)
        if not depth and (token == b";" or (token == b"}" and is_body)):
            found.append(_Declaration(linkage, tuple(current)))
            current, linkage = [], b""
    return [*found, _Declaration(linkage, tuple(current))]


def _may_be_left_out(declaration: _Declaration, heads: Collection[tuple[bytes, ...]], used: set[str]) -> bool:
    """Whether it only declares a variable, which the whole defines with the same type or no part uses."""
    is_function = b"(" in takewhile(lambda token: token != b"[", declaration.tokens)
    is_variable = declaration.linkage == _EXTERN and not is_function and declaration.tokens == (*declaration.head, b";")
    return is_variable and (declaration.head in heads or used.isdisjoint(declaration.words))


@lru_cache(maxsize=8)
def private_names(old: Compiled, new: Compiled) -> set[str]:
    """What the verdicts on a file take to be its own.

    They are `static` functions that lead to an edit, those that one side lacks, variables whose value it takes for
    granted, and whatever names one of these and is not compiled because the file itself does not use it.
    """
    before, after = map(_definitions, (old, new))
    users: dict[str, set[str]] = {}
    for name, text in (*before.items(), *after.items()):
        for word in _decoded(text):
            users.setdefault(word, set()).add(name)
    edited = [name for name in before | after if before.get(name) != after.get(name)]
    leading = reachable(edited, lambda name: users.get(name, ()))
    constants = {
        name
        for file in (old, new)
        for name, each in file.module.variables.items()
        if each.definition.kind == "constant" and not each.definition.is_declaration
    }
    # No other declaration can give a constant a second initialiser.
    fixed = (constants | unwritten_statics(Side([old]).interface, Side([new]).interface)) - (constants & before.keys())
    private = (leading - set(old.exported).intersection(new.exported)).union(before.keys() ^ after.keys(), fixed)
    compiled = {*old.c_names.values(), *old.module.variables} & {*new.c_names.values(), *new.module.variables}
    return reachable(private, lambda name: users.get(name, set()) - compiled)


def _definitions(file: Compiled) -> dict[str, list[bytes]]:
    """The tokens of each function, and of each variable that has an initialiser."""
    syntax, spans = file.syntax, dict(file.syntax.spans)
    for name in syntax.declared.keys() - spans.keys():
        for declaration in syntax.declarations[name]:
            if b'"init":' in declaration.dump:
                spans[name] = syntax.parse(declaration.dump).span
    return {name: tokens(syntax.source(span)) for name, span in spans.items()}
