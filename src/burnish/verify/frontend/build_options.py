"""Gathers from build scripts the options with which a project may compile its C. It runs none of them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from burnish.verify.frontend.unread import without_remarks

#: The options that change what C means. Each of the others acts only through the preprocessor.
DIALECT = re.compile(
    r"-f(?:wrapv|no-strict-(?:overflow|aliasing)|no-delete-null-pointer-checks|unsigned-char|no-signed-char"
    r"|short-(?:enums|wchar)|pack-struct(?:=\d+)?|fast-math)"
)
_OPTION = re.compile(
    r"""(?<![\w$-])(?:-[DU]\s*[A-Za-z_]\w*(?:=(?:'[^']*'|\\"|\([^\s()]*\)|[^\s"');])*)?"""
    r"|(?:-I\s*[\w./-]+|-include\s+[\w./-]+\.h)(?![^\s\"')])"
    rf"|(?:{DIALECT.pattern}|-O[1-3sz]|-fopenmp|-std=(?:c|gnu)\d\w)(?![\w-]))"
)
#: Where CMake, Autoconf and Bazel list macros without `-D`.
_DEFINITIONS = re.compile(
    r"(?i)(?:target_compile_definitions\s*\(\s*\S+|compile_definitions\s*\(|defines\s*=\s*\[)([^)\]]*)"
    r"|AC_DEFINE\w*\(\[?(\w+)\]?(?:,\s*\[?(\w+))?"
)
_SCOPES = ("PRIVATE", "PUBLIC", "INTERFACE")
#: The macro through which each of these shows.
_PREDEFINING = {"-O": "__OPTIMIZE", "-fopenmp": "_OPENMP", "-std=": "__STDC_VERSION__"}
#: The system's headers test these.
_FEATURE = re.compile(r"NDEBUG|_\w+_(SOURCE|BITS)")


class Setting(NamedTuple):
    """Options that one script may give together."""

    script: Path
    flags: tuple[str, ...]

    @property
    def is_computed(self) -> bool:
        return any(re.search("[$`@]", flag) for flag in self.flags if flag.startswith("-D"))

    @property
    def usable(self) -> tuple[str, ...]:
        """With a stand-in for each value that the script computes."""
        return tuple(re.sub(r"(?s)^(-D\w+)=.*[$`@].*", r"\1=7", flag) for flag in self.flags)


def settings(script: Path, text: bytes, is_named: Callable[[str], bool]) -> list[Setting]:
    """The options of each line, and all of them at once. A macro counts if it `is_named` by the C in question."""
    lines = [
        tuple(flag for flag in line if _may_matter(flag, is_named))
        for line in _lines(os.fsdecode(without_remarks(text)), script.parent)
    ]
    everything = tuple(dict.fromkeys(flag for line in lines for flag in line))
    return [Setting(script, flags) for flags in dict.fromkeys([*lines, everything]) if flags]


def _lines(text: str, folder: Path) -> Iterator[Iterable[str]]:
    for line in text.splitlines():
        yield [_as_flag(option, folder) for option in _OPTION.findall(line)]
    for listed, name, value in _DEFINITIONS.findall(text):
        macros = [f"{name}={value or 1}"] if name else re.findall(r'(?<![\w$-])[A-Za-z_]\w*(?:=[^\s",]+)?', listed)
        yield [f"-D{each}" for each in macros if each not in _SCOPES]


def _as_flag(option: str, folder: Path) -> str:
    """One word, as the compiler gets it from the shell."""
    if path := re.fullmatch(r"(-I|-include)\s*(.*)", option):
        return f"{path[1]}{os.path.normpath(folder / path[2])}"
    return re.sub(r"(?<=^-[DU])\s+|'|\\(?=\")", "", option)


def _may_matter(flag: str, is_named: Callable[[str], bool]) -> bool:
    if macro := re.match(r"-[DU](\w+)", flag):
        return bool(_FEATURE.fullmatch(macro[1])) or is_named(macro[1])
    return all(is_named(name) for option, name in _PREDEFINING.items() if flag.startswith(option))
