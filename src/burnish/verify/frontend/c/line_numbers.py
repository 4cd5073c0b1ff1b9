"""Gives `__LINE__` one value wherever a file only logs it, so that moved lines are no difference."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.verify.frontend.c.tokens import TOKEN, tokens
from burnish.verify.verdict import ANY_LINE

_MARK = str(ANY_LINE).encode()
_NO_CALLEES = (b"if", b"while", b"switch", b"for", b"return", b"case", b"else", b"do", b"sizeof", b"_Static_assert")
_OPERATORS = (b"__extension__", b"__real__", b"__imag__", b"__real", b"__imag", b"static_assert")
#: Of the C library, only these may be given a line. Any other can hand it back, or make it the exit status.
_LOGGERS = re.compile(r"(__)?[fd]?printf(_chk)?|__assert_fail")
#: The kin of some others, which the table of library functions may lack.
_HANDS_BACK = re.compile(r"sn?printf|longjmp|[eE]xit$")
_ASM = (b"__asm__", b"__asm", b"asm")
_AFTER_PROTOTYPE = (b";", b",", *_ASM)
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


def _is_name(word: bytes) -> bool:
    return word.decode(errors="replace").isidentifier()


def _computes(callee: bytes) -> bool:
    name = callee.decode(errors="replace")
    return bool(_HANDS_BACK.search(name)) or (name in LIBRARY_FUNCTIONS and not _LOGGERS.fullmatch(name))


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
        is_name = _is_name(callee) and not callee.startswith(b"__builtin")
        is_call = words[start] == b"(" and is_name and callee not in (*_NO_CALLEES, *_OPERATORS)
        return is_call and self._passes_on(callee, number)

    def _passes_on(self, callee: bytes, number: int) -> bool:
        if callee in self._unresolved:
            return False
        if callee not in self._definitions:
            return callee in self._declared and not _computes(callee) and not self._has_alias
        if (callee, number) not in self._passed_on:
            self._passed_on[callee, number] = False
            head, body = self._definitions[callee]
            ends = [at for at in head[1:] if self.tokens[at] in b"(,)"]
            if number < len(ends) and b"(" not in (self.tokens[at] for at in ends):
                name = self.tokens[ends[number] - 1]
                uses = (at for at in body if self.tokens[at] == name and self.tokens[at - 1] not in (b".", b"->"))
                # A later parameter may have it as the length of an array.
                is_plain = _is_name(name) and [self.tokens[at] for at in head].count(name) == 1
                self._passed_on[callee, number] = is_plain and all(map(self.is_logged, uses))
        return self._passed_on[callee, number]

    @cached_property
    def _unresolved(self) -> set[bytes]:
        """The names whose calls may reach other code than `_definitions` shows, such as pointers and parameters.

        Any other is only ever called, given a plain prototype, or defined in the way that is recognised.
        """
        words, closers = self.tokens, {start: end for end, start in self._partners.items()}
        found = {word for word, following in pairwise(words) if following != b"("}
        bodies = {body.start for _, body in self._definitions.values()}
        for at, depth in self._outside_braces():
            if words[at + 1 : at + 2] == [b"("]:
                end = closers.get(at + 1, len(words)) + 1
                while words[end : end + 1] == [b"__attribute__"]:
                    end = closers.get(end + 1, len(words)) + 1
                is_prototype = end < len(words) and words[end] in _AFTER_PROTOTYPE
                is_definition = end in bodies and end == closers[at + 1] + 1
                if depth or not (is_prototype or is_definition):
                    found.add(words[at])
        return found

    @cached_property
    def _declared(self) -> set[bytes]:
        """Builtins, such as `__atomic_store_n`, are not among these."""
        return {self.tokens[at] for at, _ in self._outside_braces()}

    @cached_property
    def _has_alias(self) -> bool:
        """Whether a declaration names a function of this file in a string, as `alias` and `asm` do."""
        labels = (at + 2 for at, word in enumerate(self.tokens[:-2]) if word in _ASM)
        words = (self.tokens[at] for at in (*labels, *(at for at, _ in self._outside_braces())))
        strings = (word for word in words if word.endswith(b'"'))
        return any(each.strip(b'"') in self._definitions for each in strings)

    def _outside_braces(self) -> Iterator[tuple[int, int]]:
        """Each such token, and the number of brackets around it."""
        depth = braces = 0
        for at, word in enumerate(self.tokens):
            depth, braces = depth + _DEPTH.get(word, 0), braces + (word == b"{") - (word == b"}")
            if not braces:
                yield at, depth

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
