"""Tells whether a C file that includes changed C files need be compared, where those are compared by themselves."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from burnish.ir.graph import reachable
from burnish.toolchain.preprocessed_text import passages
from burnish.verify.frontend.c.compiled import Compiled
from burnish.verify.frontend.c.tokens import TOKEN, tokens

_Declaration = tuple[bytes, ...]
#: An amalgamation may give the same code another linkage.
_LINKAGE = (b"static", b"extern")
_VISIBILITY = re.compile(rb'__attribute__\(\(visibility\("\w+"\)\)\)|#pragma (GCC|clang) (visibility|diagnostic).*')
_DEPTH = dict.fromkeys((b"(", b"{"), 1) | dict.fromkeys((b")", b"}"), -1)


def adds_nothing(whole: Sequence[bytes], parts: Sequence[tuple[Compiled, Compiled]]) -> bool:
    """Of its two preprocessed versions, and of those of each changed file that it includes.

    Only functions may have changed. It must read each part as the part alone does, and its other code must be the
    same in both versions, and name nothing that the part's verdicts take to be the part's alone.
    """
    if not parts or any(old.declarations != new.declarations for old, new in parts):
        return False
    others = []
    for side, text in enumerate(whole):
        own = list(_declarations(text))
        theirs = {each for part in parts for each in _declarations(part[side].preprocessed)}
        if not all(map(_may_be_left_out, theirs.difference(own))):
            return False
        others.append([each for each in own if each not in theirs])
    words = {word.strip(b'"').decode(errors="replace") for each in others[0] for word in each}
    private = {name for old, new in parts for name in _private_names(old, new)}
    return others[0] == others[1] and words.isdisjoint({*private, "pragma"})


def _declarations(text: bytes) -> Iterator[_Declaration]:
    """Those at file scope outside the system's headers, as tokens without their linkage."""
    code = _VISIBILITY.sub(b"", b"".join(each.text for each in passages(text) if not each.is_system))
    current: list[bytes] = []
    depth, is_body = 0, False
    for token in TOKEN.findall(code):
        if token == b"{" and not depth:
            is_body = current[-1:] in ([], [b")"])
        depth += _DEPTH.get(token, 0)
        if depth or token not in _LINKAGE:
            current.append(token)
        if not depth and (token == b";" or (token == b"}" and is_body)):
            yield tuple(current)
            current = []
    yield tuple(current)


def _may_be_left_out(declaration: _Declaration) -> bool:
    """Whether it only declares a variable."""
    is_function = b"(" in takewhile(lambda token: token != b"[", declaration)
    return not is_function and {b"typedef", b"{", b"="}.isdisjoint(declaration)


def _private_names(old: Compiled, new: Compiled) -> Iterator[str]:
    """The `static` functions that lead to an edit, the `static` variables, and the functions that one side lacks."""
    before, after = (
        {name: tokens(file.syntax.source(span)) for name, span in file.syntax.spans.items()} for file in (old, new)
    )
    yield from before.keys() ^ after.keys()
    mentioned = {name: {*before.get(name, ()), *after.get(name, ())} for name in before | after}
    edited = [name for name in mentioned if before.get(name) != after.get(name)]
    leading = reachable(edited, lambda callee: [name for name in mentioned if callee.encode() in mentioned[name]])
    yield from leading - set(old.exported).intersection(new.exported)
    for variable in (each for file in (old, new) for each in file.module.variables.values()):
        if variable.is_local and variable.definition.kind != "constant":
            yield variable.name
