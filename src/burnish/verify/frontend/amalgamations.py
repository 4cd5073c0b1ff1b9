"""Tells whether a C file that includes changed C files need be compared, where those are compared by themselves."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from burnish.ir.graph import reachable
from burnish.toolchain.preprocessed_text import passages
from burnish.verify.frontend.c.compiled import Compiled
from burnish.verify.frontend.c.statics import unwritten_statics
from burnish.verify.frontend.c.tokens import TOKEN, tokens
from burnish.verify.frontend.sides import Side

_Declaration = tuple[bytes, ...]
#: An amalgamation may give the same code another linkage.
_LINKAGE = (b"static", b"extern")
_VISIBILITY = re.compile(rb'__attribute__\(\(visibility\("\w+"\)\)\)|#pragma (GCC|clang) (visibility|diagnostic).*')
_DEPTH = dict.fromkeys((b"(", b"{"), 1) | dict.fromkeys((b")", b"}"), -1)


def further_words(whole: Sequence[bytes], parts: Sequence[tuple[Compiled, Compiled]]) -> set[str] | None:
    """The words of its other code, and of all that is `static` in a part but not in it.

    It is given its two preprocessed versions and those of each changed file in it. None unless only functions have
    changed, it reads each part as the part alone does, and that code is unchanged.
    """
    if not parts or any(old.declarations != new.declarations for old, new in parts):
        return None
    others, exposed = [], list[_Declaration]()
    for side, text in enumerate(whole):
        own = _declarations(text)
        theirs = dict(each for part in parts for each in _declarations(part[side].preprocessed).items())
        if not all(map(_may_be_left_out, theirs.keys() - own.keys())):
            return None
        exposed += [each for each, is_static in own.items() if theirs.get(each) and not is_static]
        others.append([each for each in own if each not in theirs])
    words = {word.strip(b'"').decode(errors="replace") for word in set().union(*others[0], *exposed)}
    return words if others[0] == others[1] and "pragma" not in words else None


@lru_cache(maxsize=8)
def _declarations(text: bytes) -> dict[_Declaration, bool]:
    """Those at file scope outside the system's headers, as tokens without their linkage, and if each is `static`."""
    code = _VISIBILITY.sub(b"", b"".join(each.text for each in passages(text) if not each.is_system))
    found, current = dict[_Declaration, bool](), list[bytes]()
    depth, is_body, is_static = 0, False, False
    for token in TOKEN.findall(code):
        if token == b"{" and not depth:
            is_body = current[-1:] in ([], [b")"])
        depth += _DEPTH.get(token, 0)
        is_static |= token == b"static" and not depth
        if depth or token not in _LINKAGE:
            current.append(token)
        if not depth and (token == b";" or (token == b"}" and is_body)):
            found[tuple(current)] = is_static
            current, is_static = [], False
    return found | {tuple(current): is_static}


def _may_be_left_out(declaration: _Declaration) -> bool:
    """Whether it only declares a variable."""
    is_function = b"(" in takewhile(lambda token: token != b"[", declaration)
    return not is_function and {b"typedef", b"{", b"="}.isdisjoint(declaration)


@lru_cache(maxsize=8)
def private_names(old: Compiled, new: Compiled) -> set[str]:
    """What the verdicts on a file take to be its own.

    They are `static` functions that lead to an edit, those that one side lacks, and variables it never writes.
    """
    before, after = (
        {name: tokens(file.syntax.source(span)) for name, span in file.syntax.spans.items()} for file in (old, new)
    )
    mentioned = {name: {*before.get(name, ()), *after.get(name, ())} for name in before | after}
    edited = [name for name in mentioned if before.get(name) != after.get(name)]
    leading = reachable(edited, lambda callee: [name for name in mentioned if callee.encode() in mentioned[name]])
    writable = {
        name
        for file in (old, new)
        for name, each in file.module.variables.items()
        if each.definition.kind != "constant"
    }
    constants = writable & unwritten_statics(Side([old]).interface, Side([new]).interface)
    return (leading - set(old.exported).intersection(new.exported)).union(before.keys() ^ after.keys(), constants)
