"""Gives `__LINE__` one value wherever a file only logs it, so that moved lines are no difference."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from burnish.semantics.libcall_types import Termination
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.verify.frontend.c.tokens import TOKEN, tokens
from burnish.verify.verdict import ANY_LINE

_MARK = str(ANY_LINE).encode()
_NO_CALLEES = (b"if", b"while", b"switch", b"for", b"return", b"case", b"else", b"do", b"sizeof", b"_Static_assert")
_DEPTH = dict.fromkeys((b"(", b"[", b"{"), 1) | dict.fromkeys((b")", b"]", b"}"), -1)


def without_logged_lines(plain: bytes, marked: bytes) -> bytes:
    """Of a preprocessed file, and the same with `ANY_LINE`. A number that the file computes with keeps its value."""
    lines = plain.split(b"\n"), marked.split(b"\n")
    if plain == marked or len(lines[0]) != len(lines[1]):
        return plain
    code, at, result = _Code(tokens(plain)), 0, []
    for old, new in zip(*lines, strict=True):
        before = tokens(old)
        if old != new and not old.startswith(b"#") and len(before) == len(after := tokens(new)):
            chosen = [
                mark if _MARK in mark and (mark.endswith(b'"') or code.is_logged(at + index)) else token
                for index, (token, mark) in enumerate(zip(before, after, strict=True))
            ]
            old = _respelled(old, iter(chosen))
        result.append(old)
        at += len(before)
    return b"\n".join(result) if at == len(code.tokens) else plain


def _respelled(line: bytes, chosen: Iterator[bytes]) -> bytes:
    return TOKEN.sub(lambda _: next(chosen), line)


def _computes(callee: bytes) -> bool:
    """Whether it is a library function like `abs` or `memset`, and unlike `printf` or `__assert_fail`."""
    row = LIBRARY_FUNCTIONS.get(callee.decode(errors="replace"))
    return row is not None and not row.is_variadic and row.termination is not Termination.NEVER_RETURNS


class _Code:
    def __init__(self, tokens: Sequence[bytes]) -> None:
        self.tokens = tokens
        self._passed_on: dict[tuple[bytes, int], bool] = {}

    def is_logged(self, at: int) -> bool:
        """Whether a token is all of an argument, which goes unchanged to a function of another file or to none."""
        words, start, end = self.tokens, at - 1, at + 1
        while start > 0 and words[start] == b"(" and words[end : end + 1] == [b")"] and words[start - 1] in b"(,":
            start, end = start - 1, end + 1
        if words[start - 2 : start + 1] == [b"(", b"void", b")"]:
            return words[end : end + 1] == [b";"]
        if start < 1 or words[start] not in b"(," or words[end : end + 1] not in ([b","], [b")"]):
            return False
        number = 0
        while start > 0 and _DEPTH.get(words[start], 0) <= 0:
            number += words[start] == b","
            start = self._partners.get(start, start) - 1
        callee = words[start - 1]
        is_name = callee.decode(errors="replace").isidentifier() and not callee.startswith(b"__builtin")
        return words[start] == b"(" and is_name and callee not in _NO_CALLEES and self._passes_on(callee, number)

    def _passes_on(self, callee: bytes, number: int) -> bool:
        if callee not in self._definitions:
            return callee not in self._values and not _computes(callee)
        if (callee, number) not in self._passed_on:
            self._passed_on[callee, number] = False
            head, body = self._definitions[callee]
            ends = [at for at in head[1:] if self.tokens[at] in b"(,)"]
            if number < len(ends) and b"(" not in (self.tokens[at] for at in ends):
                name = self.tokens[ends[number] - 1]
                uses = (at for at in body if self.tokens[at] == name and self.tokens[at - 1] not in (b".", b"->"))
                self._passed_on[callee, number] = name != b"..." and all(map(self.is_logged, uses))
        return self._passed_on[callee, number]

    @cached_property
    def _values(self) -> set[bytes]:
        """The names that are not only ever called. Such a one may be a pointer to a function of this file."""
        return {word for word, following in pairwise(self.tokens) if following != b"("}

    @cached_property
    def _partners(self) -> dict[int, int]:
        """From each closing bracket to the one that opens it."""
        found, opened = {}, []
        for at, word in enumerate(self.tokens):
            if _DEPTH.get(word) == 1:
                opened.append(at)
            elif word in _DEPTH and opened:
                found[at] = opened.pop()
        return found

    @cached_property
    def _definitions(self) -> dict[bytes, tuple[range, range]]:
        """Where the parameters and the body of each function are."""
        blocks = ((start, end) for end, start in self._partners.items() if self.tokens[start] == b"{")
        heads = ((self._partners[start - 1], start, end) for start, end in blocks if start - 1 in self._partners)
        return {self.tokens[head - 1]: (range(head, start), range(start, end)) for head, start, end in heads}
