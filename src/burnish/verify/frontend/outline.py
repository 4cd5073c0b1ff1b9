"""Reads a C file as it is written: its macros and includes, and the branches of `#if`, whichever are selected."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from burnish.toolchain.preprocessed_text import words_of
from burnish.toolchain.source_text import spliced, without_comments
from burnish.verify.frontend.c.tokens import TOKEN
from burnish.verify.frontend.declarations import decoded

_HASH = rb"(?:#|%:|\?\?=)\s*"
_DIRECTIVE = re.compile(rb"\s*" + _HASH + rb"(\w+)\s*(\w*)")
#: It gives the name of a file, or else that of a macro, or neither.
_INCLUDE = re.compile(
    rb"(?:%b(?:include(?:_next)?|import|embed)\b(?:\s*(?P<macro>\w+))?|__has_(?:include|embed)\w*\s*\()" % _HASH
    + rb'\s*(?:[<"](?P<file>[^>"\n]*))?'
)
_IS_DEFINED = re.compile(rb"(?:%b(?:el)?ifn?def\b|\bdefined\b\s*\(?)\s*(\w+)" % _HASH)
_NAMED_BY_STRING = re.compile(rb'(?:alias|weakref|ifunc|asm)_*\s*\(\s*"(\w+)"')
_IDENTIFIER = re.compile(rb"[^\W\d]\w*")


def identifiers(text: bytes) -> set[str]:
    return decoded(filter(_IDENTIFIER.fullmatch, set(TOKEN.findall(text))))


class Includes(NamedTuple):
    #: The last parts of their names.
    files: set[str]
    #: Those that give a name. The empty one stands for any.
    macros: set[bytes]


def includes(text: bytes) -> Includes:
    found = list(_INCLUDE.finditer(without_comments(spliced(text))))
    files = {Path(os.fsdecode(each["file"])).name for each in found if each["file"]}
    return Includes(files, {each["macro"] or b"" for each in found if each["macro"] or not each["file"]})


def may_define(text: bytes, macro: bytes) -> bool:
    return bool(re.search(rb"define\s+%b\b" % macro, without_comments(spliced(text))))


class Branch(NamedTuple):
    #: Those between its directive and the next of the same `#if`.
    lines: range
    #: Its own directive, after those of the branches before it.
    tests: bytes
    #: With the tests.
    words: tuple[bytes, ...]

    @property
    def macros(self) -> set[str]:
        """Those that decide whether it is selected in C."""
        return identifiers(re.sub(_HASH + rb"\w+", b" ", self.tests)) - {"defined", "__cplusplus"}


class Outline:
    def __init__(self, text: bytes) -> None:
        blanked = without_comments(text, lambda comment: b" " + b"\\\n" * comment.count(b"\n"))
        joined = re.sub(rb"(?m)^(?:.*\\[ \t]*\r?\n)+.*", _on_first_line, blanked)
        #: By number. One that a backslash or a comment continues is whole, and those after it are empty.
        self.lines = dict(enumerate(joined.split(b"\n"), 1))
        found = {number: _DIRECTIVE.match(line) for number, line in self.lines.items()}
        self._directives = {number: (match[1], match[2]) for number, match in found.items() if match}

    @cached_property
    def macros(self) -> dict[str, list[bytes]]:
        """The lines that define or undefine each, with their white space made uniform."""
        found: dict[str, list[bytes]] = {}
        for number, (kind, name) in self._directives.items():
            if kind in (b"define", b"undef"):
                found.setdefault(name.decode(), []).append(b" ".join(words_of(self.lines[number])))
        return found

    @property
    def other_directives(self) -> list[tuple[bytes, ...]]:
        numbers = (number for number, (kind, _) in self._directives.items() if kind not in (b"define", b"undef"))
        return [words_of(self.lines[number]) for number in numbers]

    def used(self, lines: range | None = None) -> set[str]:
        """The names in these lines, or in all, other than in the definitions of macros."""
        numbers = (each for each in (self.lines if lines is None else lines) if not self._is_definition(each))
        text = b"\n".join(map(self.lines.__getitem__, numbers))
        return identifiers(text) | decoded(_NAMED_BY_STRING.findall(text))

    @cached_property
    def probed(self) -> set[str]:
        """The macros of which it asks whether they are defined."""
        return decoded(name for number in self._directives for name in _IS_DEFINED.findall(self.lines[number]))

    @cached_property
    def valued(self) -> set[str]:
        """The names that it has anywhere else than in such a question."""
        lines = (_IS_DEFINED.sub(b"", line) if at in self._directives else line for at, line in self.lines.items())
        return identifiers(b"\n".join(lines))

    def _is_definition(self, number: int) -> bool:
        return number in self._directives and self._directives[number][0] == b"define"

    @cached_property
    def branches(self) -> list[Branch]:
        """Each comes before those within it."""
        return sorted(self._closed_branches(), key=lambda branch: branch.lines.start)

    def _closed_branches(self) -> Iterator[Branch]:
        #: For each `#if` that is open, the first line of its present branch and its tests so far.
        opened: list[tuple[int, bytes]] = []
        for number, (kind, _) in self._directives.items():
            tests = b""
            if kind.startswith((b"el", b"endif")) and opened:
                start, tests = opened.pop()
                lines = range(start, number)
                code = filter(bytes.strip, map(self.lines.__getitem__, lines))
                yield Branch(lines, tests, words_of(b" ; ".join([tests, *code])))
            if kind.startswith((b"if", b"el")):
                opened.append((number + 1, b" ".join([*tests.split(), *self.lines[number].split()])))


def _on_first_line(match: re.Match[bytes]) -> bytes:
    return spliced(match[0]) + b"\n" * match[0].count(b"\n")
