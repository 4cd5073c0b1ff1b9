"""What a preprocessor selects of a project's own files, and the macros that this text leads to.

Under `-fdirectives-only`, GCC and clang obey directives and expand no other text, so their outputs can be compared,
although each spells the macros of the standard in its own way.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from burnish.toolchain.bundle import RUNTIME, ZIG_LIBRARY
from burnish.toolchain.preprocessed_text import Passage, marked_file, passages
from burnish.toolchain.source_text import spliced, without_comments

#: The flags that make a preprocessor write what `Selection.of` reads.
SELECTING = ("-E", "-dD", "-fdirectives-only", "-w")
#: Macros of the C library that stand for its functions, objects and attributes, or whose value the target fixes.
_STANDARD = re.compile(
    r"(?!math_errhandling)_?[a-z]\w*|NULL|EOF|EXIT_(SUCCESS|FAILURE)|SEEK_(SET|CUR|END)|NAN|INFINITY|HUGE_VAL[FL]?"
    r"|(U?INT(_LEAST)?\d+|U?INT(MAX|PTR)|SIZE|PTRDIFF)_(MIN|MAX|C)|(PRI|SCN)[a-zX]\w+|M_(E|PI\w*|SQRT\w+|L[NO]\w+)"
    r"|__(THROW|NTH|attr|nonnull|wur|inline|restrict)\w*"
)
_RUNTIME, _BUNDLED = os.path.realpath(RUNTIME), os.path.realpath(ZIG_LIBRARY)
_COMPILERS_HEADER = re.compile(
    rf"{re.escape(_BUNDLED)}/include/|{re.escape(_RUNTIME)}/|.*/lib\w*/(clang/\d+|gcc(-cross)?/[^/]+/\d[^/]*/include)/"
)
#: All of a path but the name by which it is included. Debian has a folder for each target.
_INCLUDE_FOLDER = re.compile(r"^.*/include/(\w+-linux-\w+/)?|^.*/")
#: A quote that follows a digit separates digits.
_TOKEN = re.compile(r""""(?:\\.|[^"\\\n])*"|(?<!\d)'(?:\\.|[^'\\\n])*'|\w+|##|%:%:|\+\+|--|&&|\S""")
_PASTING = frozenset(["##", "%:%:"])
_DEFINITION = re.compile(r"^ *#(define|undef) (\w+)(.*)", re.MULTILINE)
#: These pragmas change no code, and only one of the preprocessors prints them.
_IDLE_PRAGMA = re.compile(r"\s*#\s*pragma\s+((GCC|clang)\s+)?(diagnostic|message|warning|(end)?region|mark)")

Tokens = tuple[str, ...]


class Macro(NamedTuple):
    #: Any parameters, and the body. None if it has been undefined.
    tokens: Tokens | None
    #: The header that defines it. None for the compiler and the command.
    header: Path | None


class Line(NamedTuple):
    file: Path
    tokens: Tokens
    #: The macro that it defines or undefines.
    macro: str | None


class Meaning(NamedTuple):
    """Two selections with the same one give the same code."""

    lines: tuple[Line, ...]
    macros: frozenset[tuple[str, Tokens]]


@dataclass(frozen=True)
class Selection:
    own_files: frozenset[Path]
    lines: Sequence[Line]
    #: What the compiler, the command and the system's headers define.
    macros: Mapping[str, Macro]
    #: The text of each of those headers.
    headers: Mapping[Path, str]
    #: The text of the project's files, and of all others only the definitions.
    own_text: str

    @staticmethod
    def of(
        output: bytes, directory: Path, own_folders: Sequence[Path], own_files: Collection[Path] = ()
    ) -> "Selection":
        """The system's headers in `own_folders` or among `own_files` are the project's, as are other libraries'."""
        # GCC keeps the white space before a directive, even if a line marker takes that one's place.
        found = list(passages(re.sub(rb"\n[ \t]+#", b"\n#", output)))
        paths = {name: _real_path(directory, name) for name in {each.file for each in found}}
        own = _own_files(found, paths, own_folders).union(own_files)
        lines, macros, headers = list[Line](), dict[str, Macro](), dict[Path, str]()
        own_text = []
        for passage in found:
            path, text = paths[passage.file], os.fsdecode(without_comments(spliced(passage.text)))
            if path and path in own:
                lines += _lines(path, text)
                own_text.append(text)
            # What the stand-ins for GCC's headers define, they take back by a pragma.
            elif not (path and path.is_relative_to(f"{_RUNTIME}/gcc")):
                for action, name, body in _DEFINITION.findall(text):
                    macros[name] = Macro(tokens_of(body) if action == "define" else None, path)
                    own_text.append(f"#{action} {name}{body}")
                if path:
                    headers[path] = headers.get(path, "") + text
        return Selection(frozenset(own), lines, macros, headers, "\n".join(own_text))

    @cached_property
    def standard_macros(self) -> frozenset[str]:
        """Those that mean the same under any compiler, however they are spelled."""
        headers = {name: str(each.header) for name, each in self.macros.items() if each.header}
        return frozenset(
            name for name in headers if _STANDARD.fullmatch(name) or _COMPILERS_HEADER.match(headers[name])
        )

    def reach(self, tokens: Iterable[str], opaque: Collection[str], pastes: bool = True) -> frozenset[str]:
        """These tokens, and all that their expansion may give or paste together, without that of `opaque` macros."""
        reached, new = set[str](), set(tokens)
        while new:
            reached |= new
            new = {token for name in new if name not in opaque for token in self._bodies.get(name, ())} - reached
            if not new and pastes and may_paste(reached):
                new = {name for name in self._bodies.keys() - reached if is_made_of(name, reached)}
        return frozenset(reached)

    @cached_property
    def _bodies(self) -> dict[str, Tokens]:
        bodies = {name: each.tokens or () for name, each in self.macros.items()}
        for line in self.lines:
            if line.macro:
                bodies[line.macro] = bodies.get(line.macro, ()) + line.tokens
        return bodies

    def used(self, opaque: Collection[str], pastes: bool = True) -> frozenset[str]:
        """The `reach` of the text that defines no macro."""
        return self.reach((token for line in self.lines if not line.macro for token in line.tokens), opaque, pastes)

    def meaning(self, opaque: Collection[str]) -> Meaning:
        """Without the macros that no text uses."""
        used = self.used(opaque)
        lines = tuple(line for line in self.lines if not line.macro or line.macro in used)
        macros = ((name, self.macros[name].tokens) for name in used if name in self.macros and name not in opaque)
        return Meaning(lines, frozenset((name, tokens) for name, tokens in macros if tokens is not None))


def tokens_of(text: str) -> Tokens:
    """Most operators come in pieces."""
    return tuple(_TOKEN.findall(text))


def may_paste(tokens: Collection[str]) -> bool:
    return any(operator in tokens for operator in _PASTING)


def is_made_of(name: str, tokens: Collection[str]) -> bool:
    return len(name) in pasted_lengths(name, tokens)


def pasted_lengths(name: str, tokens: Collection[str]) -> list[int]:
    """Of the beginnings of `name` that pasting can make of these tokens."""
    lengths = [0]
    for start in lengths:
        lengths += [end for end in range(start + 1, len(name) + 1) if name[start:end] in tokens and end not in lengths]
    return lengths


def _lines(file: Path, text: str) -> Iterator[Line]:
    for line in text.split("\n"):
        if line.strip() and not _IDLE_PRAGMA.match(line):
            definition = _DEFINITION.match(line)
            yield Line(file, tokens_of(line), definition[2] if definition else None)


def _real_path(directory: Path, name: bytes) -> Path | None:
    """None for `<built-in>` and the like."""
    return None if name.startswith(b"<") or name.endswith(b"//") else (directory / marked_file(name)).resolve()


def _own_files(found: Sequence[Passage], paths: Mapping[bytes, Path | None], folders: Sequence[Path]) -> set[Path]:
    """`#pragma GCC system_header` makes system headers of some, and spreads to those that they include."""
    files = [(path, each.is_system) for each in found if (path := paths[each.file])]
    system, plain = ({path for path, is_system in files if is_system is flag} for flag in (True, False))
    folders = [*folders, *(path.parent for path in system & plain if path.is_file())]
    own = plain | {path for path in system if any(map(path.is_relative_to, folders))}
    # Another library's header may test the compiler to any effect, wherever it is installed.
    for before, passage in pairwise(found):
        path, includer = paths[passage.file], paths[before.file]
        is_asked_for = passage.is_included_here and (includer is None or includer in own)
        if path and is_asked_for and not _COMPILERS_HEADER.match(str(path)) and not _is_of_the_c_library(path):
            own.add(path)
    return {path for path in own if not _COMPILERS_HEADER.match(str(path))}


def _is_of_the_c_library(header: Path) -> bool:
    """Whether it is bundled, or Linux or a C library for it has a header of that name. Other systems have far more."""
    name = _INCLUDE_FOLDER.sub("", str(header))
    folders = Path(_BUNDLED, "libc/include").iterdir()
    namesakes = (each / name for each in folders if re.search("linux|glibc|musl", each.name))
    return header.is_relative_to(_BUNDLED) or any(map(Path.exists, namesakes))
