"""Gathers from build scripts the options with which a project may compile its C. It runs none of them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from burnish.verify.frontend.unread import without_remarks

#: The options that change what C means. Each of the others acts only through the preprocessor.
DIALECT = re.compile(
    r"-f(?:wrapv|no-strict-(?:overflow|aliasing)|no-delete-null-pointer-checks|unsigned-char|no-signed-char"
    r"|short-(?:enums|wchar)|pack-struct(?:=\d+)?|fast-math|finite-math-only|unsigned-bitfields)|-Ofast"
)
_OPTION = re.compile(
    r"""(?<![\w$-])(?:-[DU]\s*[A-Za-z_]\w*(?:=(?:'[^'\s,][^']*'|"(?:\\"|[^"\s])(?:\\"|[^"])*")?"""
    r"""(?:\\"|\([^\s()]*\)|[^\s"');])*)?"""
    r"|(?:-(?:I|isystem|iquote)\s*[\w./-]+|-(?:include|imacros)\s+[\w./-]+\.h)(?![^\s\"')])"
    rf"|(?:{DIALECT.pattern}|-O[1-3sz]|-fopenmp|-std=(?:c|gnu)\d\w)(?![\w-]))"
)
#: Where CMake, Autoconf and Bazel list macros without `-D`.
_DEFINITIONS = re.compile(
    r"(?i)(?:target_compile_definitions\s*\(\s*\S+|compile_definitions\s*\(|defines\s*=\s*\[)([^)\]]*)"
    r"|AC_DEFINE\w*\(\[?(\w+)\]?(?:,\s*\[?(\w+))?"
)
_COMPUTED = re.compile(r"(?s)^(-D\w+)=.*[$`@].*")
_SCOPES = ("PRIVATE", "PUBLIC", "INTERFACE")
#: The macro through which each of these shows.
_PREDEFINING = {"-O[1-3sz]": "__OPTIMIZE", "-fopenmp": "_OPENMP", "-std=": "__STDC_VERSION__"}
#: The system's headers test these.
_FEATURE = re.compile(r"NDEBUG|_\w+_(SOURCE|BITS)")


class Setting(NamedTuple):
    """Options that one script may give together."""

    script: Path
    flags: tuple[str, ...]

    @property
    def is_computed(self) -> bool:
        return any(map(_COMPUTED.match, self.flags))

    @property
    def usable(self) -> tuple[str, ...]:
        """With a stand-in for each value that the script computes. It is no integer, so that an `#if` refuses it."""
        return tuple(_COMPUTED.sub(r"\1=0.577", flag) for flag in self.flags)


def settings(scripts: Mapping[Path, bytes], is_named: Callable[[str], bool]) -> list[Setting]:
    """A macro counts if it `is_named` by the C in question."""
    texts = {script: os.fsdecode(without_remarks(text)) for script, text in scripts.items()}
    lines = {
        script: [tuple(flag for flag in line if _may_matter(flag, is_named)) for line in _lines(text, script.parent)]
        for script, text in texts.items()
    }
    found: dict[tuple[str, ...], Path] = {}
    for script, text in texts.items():
        included = (each for each in texts if re.search(rf"(?i)include\b.*\b{re.escape(each.name)}", text))
        for flags in _combinations([line for each in (*included, script) for line in lines[each] if line]):
            found.setdefault(tuple(flag for flag in flags if not _COMPUTED.match(flag)), script)
            found.setdefault(flags, script)
    return [Setting(script, flags) for flags, script in found.items() if flags]


def _combinations(lines: Sequence[tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
    """The options of each line; all at once; and all with the last word for a line that another overrides."""
    yield from lines
    yield (everything := tuple(dict.fromkeys(flag for line in lines for flag in line)))
    last = {_macro(flag): flag for flag in everything}
    for line in lines:
        if any(_macro(flag) and last[_macro(flag)] != flag for flag in line):
            yield (*(flag for flag in everything if flag not in line), *line)


def _macro(flag: str) -> str | None:
    return match[1] if (match := re.match(r"-[DU](\w+)", flag)) else None


def _lines(text: str, folder: Path) -> Iterator[Iterable[str]]:
    for line in text.splitlines():
        yield [_as_flag(option, folder) for option in _OPTION.findall(line)]
    for listed, name, value in _DEFINITIONS.findall(text):
        macros = [f"{name}={value or 1}"] if name else re.findall(r'(?<![\w$-])[A-Za-z_]\w*(?:=[^\s",]+)?', listed)
        yield [f"-D{each}" for each in macros if each not in _SCOPES]


def _as_flag(option: str, folder: Path) -> str:
    """One word, as the compiler gets it from the shell."""
    if path := re.fullmatch(r"(-I|-isystem|-iquote|-include|-imacros)\s*(.*)", option):
        return f"{path[1]}{os.path.normpath(folder / path[2])}"
    return re.sub(r"(?<=^-[DU])\s+|'|\\(?=\")|(?<![\\'])\"(?!.*')", "", option)


def _may_matter(flag: str, is_named: Callable[[str], bool]) -> bool:
    if macro := _macro(flag):
        return bool(_FEATURE.fullmatch(macro)) or is_named(macro)
    return all(is_named(name) for option, name in _PREDEFINING.items() if re.match(option, flag))
