"""Tells whether a change to a file that no C file includes may still change the program."""

import re
from collections.abc import Sequence
from pathlib import Path

from burnish.files import read_bytes
from burnish.toolchain.preprocessed_text import words_of

_COMMENT = re.compile(rb'("(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\')|/\*.*?\*/|//[^\n]*', re.DOTALL)
_RAW_STRING = re.compile(rb'R"[^\s()\\]*\(')
_HEADERS = frozenset([".h", ".inc", ".inl", ".def", ".tbl"])
OTHER_LANGUAGES = frozenset(
    [".cc", ".cpp", ".cxx", ".C", ".hpp", ".hh", ".m", ".cu", ".s", ".S", ".asm", ".y", ".l", ".re", ".ld", ".lds"]
)
_TEMPLATE = re.compile(r".*\.[ch]\.(in|cmake|cmakein|meson)")
_BUILD_SCRIPT = re.compile(
    r"(GNU)?[Mm]akefile.*|.*\.(mk|mak|cmake|ninja|bazel)|CMakeLists\.txt|meson\.build|configure(\.ac)?|Kbuild|BUILD"
)
#: The options that bear on what C means, and the commands of CMake and Meson that set such options.
_OPTION = re.compile(
    rb"(?<![\w-])-(?:[DUI] ?|include |std=|-target=|[fmO](?=\w))[^\s,]+|\bc_std=\w+"
    rb"|(?i:\b(?:\w+_definitions|(?:target_)?include_directories)\s*\([^)]*|\b(?:CMAKE_)?C_STANDARD\s+\w+)"
)
_VARIABLE = re.compile(rb"\$[({](\w+)")


def without_comments(text: bytes) -> bytes:
    return _COMMENT.sub(rb"\1 ", text)


def why_it_matters(versions: Sequence[Path], knows_flags: bool) -> str | None:
    """Of the one or two versions of a file. `knows_flags` says that each side has a database of its own."""
    path = versions[0]
    if path.suffix in _HEADERS | OTHER_LANGUAGES or _TEMPLATE.fullmatch(path.name):
        if versions[1:] and _code(versions[0]) == _code(versions[1]):
            return None
        cause = "no C file that is compiled includes it" if path.suffix in _HEADERS else "it is not C"
        return f"it has changed, and {cause}; try naming only the other paths"
    if knows_flags or not _BUILD_SCRIPT.fullmatch(path.name):
        return None
    old, new, *_ = [*(_options(read_bytes(each)) for each in versions), []]
    if old == new:
        return None
    example = min(set(old) ^ set(new) or old).decode(errors="replace")
    cause = f"it changes the compiler's options, such as `{example}`, and both versions were read with the same"
    return f"{cause}; try two folders with a compile_commands.json each, or naming only the other paths"


def _code(path: Path) -> list[tuple[bytes, ...]]:
    """Line by line, since the end of one also ends a directive, or an instruction in assembly."""
    text = read_bytes(path)
    # In a raw string every byte counts. In assembly a comment ends with its line, whatever comes last on it.
    if _RAW_STRING.search(text) or re.search(rb"//.*\\\r?\n", text):
        return [(text,)]
    return list(filter(None, map(words_of, without_comments(re.sub(rb"\\\r?\n", b"", text)).splitlines())))


def _options(script: bytes) -> list[bytes]:
    """With the lines that set the variables in them."""
    script = re.sub(rb"(?m)(^|\s)#.*", b"", script)
    found = _OPTION.findall(script)
    for name in sorted({name for option in found for name in _VARIABLE.findall(option)}):
        found += re.findall(rb"\b%b\s*[:?+]?=.*|(?i:\b(?:set|option))\s*\(\s*%b\s[^)]*" % (name, name), script)
    return [b" ".join(each.split()) for each in found]
