"""Tells whether a change to a file that the compiler has not read may still change the program."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from burnish.files import read_bytes
from burnish.toolchain.preprocessed_text import words_of
from burnish.toolchain.source_text import spliced, without_comments

_RAW_STRING = re.compile(rb'R"[^\s()\\]*\(')
_HEADERS = frozenset([".h", ".inc", ".inl", ".def", ".tbl"])
OTHER_LANGUAGES = frozenset(
    [".cc", ".cpp", ".cxx", ".C", ".hpp", ".hh", ".m", ".cu", ".s", ".S", ".asm", ".y", ".l", ".re", ".ld", ".lds"]
    + [".c++", ".cp", ".hxx", ".h++", ".ipp", ".tcc", ".tpp", ".cuh", ".mm", ".sx", ".yy", ".icf", ".sct"]
)
ONLY_OTHER_PATHS = "try naming only the other paths"
_TEMPLATE = re.compile(r".*\.[ch]\.(in|cmake|cmakein|meson)")
_BUILD_SCRIPT = re.compile(
    r"(GNU)?[Mm]akefile.*|.*\.(mk|mak|cmake|ninja|bazel)|CMakeLists\.txt|meson\.build|configure(\.ac)?|Kbuild|BUILD"
)
_DOCUMENT = re.compile(
    r"(?i)(readme|change|news|licen[sc]e|copying|authors|install|todo|faq)\w*(\.txt)?|.*\.(md|rst|adoc|html|pdf|[1-9])"
)
_DIAGNOSTIC = re.compile(rb"(?<!\S)-(?:W[\w=-]+|g\d?|ggdb\d?|pedantic)(?!\S)")
#: A source or an object in a list. Before a colon it is a target, which may have options of its own.
_LISTED_PART = re.compile(rb'"?(?:[\w./-]*/)?([\w-]+)\.(?:[chS]|l?o|obj)\b(?!.*:)(?:",?)?')


class Build(NamedTuple):
    """What is known of how the two versions are built."""

    #: Whether each has a database of its own.
    has_databases: bool = False
    scripts: Sequence[Path] = ()
    assembly: Sequence[Path] = ()
    #: The stems of the files that only the new version has. Their code gets lines of its own.
    new_stems: Collection[str] = ()


def is_build_script(file: Path) -> bool:
    return bool(_BUILD_SCRIPT.fullmatch(file.name))


def without_remarks(script: bytes) -> bytes:
    return spliced(re.sub(rb"(?m)(^|\s)#.*", rb"\1", script))


def has_assembly(file: Path) -> bool:
    """Whether it is assembly, or C whose assembly may include a file."""
    is_including = file.suffix in (".c", ".h") and re.search(rb"(?i:incbin)|\.include\b", read_bytes(file))
    return file.suffix in (".s", ".S", ".sx", ".asm") or bool(is_including)


def has_same_code(versions: Sequence[Path]) -> bool:
    return len(versions) == 2 and _code(versions[0]) == _code(versions[1])


def why_it_matters(versions: Sequence[Path], build: Build) -> str | None:
    """Of the one or two versions of a file."""
    path = versions[0]
    if path.suffix in _HEADERS | OTHER_LANGUAGES or _TEMPLATE.fullmatch(path.name):
        if has_same_code(versions):
            return None
        cause = "no C file that is compiled includes it" if path.suffix in _HEADERS else "it is not C"
        return f"it has changed, and {cause}; {ONLY_OTHER_PATHS}"
    name, suffix = (re.escape(os.fsencode(each)) for each in (path.name, path.suffix or path.name))
    if includer := _first_with(rb"(?i)\binc(?:lude|bin)\b.*\b%b" % name, build.assembly):
        return f"it has changed, and {includer.name} includes it; {ONLY_OTHER_PATHS}"
    if is_build_script(path):
        old, new = [*(_statements(each, build.new_stems) for each in versions), []][:2]
        cause = "it may change how files are built, and both versions were read with the same flags"
        advice = "try two folders with a compile_commands.json each, or naming only the other paths"
        return None if build.has_databases or old == new else f"{cause}; {advice}"
    may_generate = path.suffix != ".c" and not _DOCUMENT.fullmatch(path.name)
    mention = rb"(?:(?<![\w.-])%b|[%%*]%b)(?![\w.])" % (name, suffix)
    if may_generate and (script := _first_with(mention, build.scripts)):
        return f"it has changed, and {script.name} may make sources with it; {ONLY_OTHER_PATHS}"
    return None


def _first_with(pattern: bytes, files: Sequence[Path]) -> Path | None:
    return next((each for each in files if re.search(pattern, read_bytes(each))), None)


def _statements(script: Path, new_stems: Collection[str]) -> list[tuple[bytes, ...]]:
    """Without remarks, options that bear only on diagnostics, and new files in its lists."""
    text = _DIAGNOSTIC.sub(b"", without_remarks(read_bytes(script)))
    text = _LISTED_PART.sub(lambda part: b"" if os.fsdecode(part[1]) in new_stems else part[0], text)
    return list(filter(None, map(words_of, re.sub(rb"\s+\)", b")", text).splitlines())))


def _code(path: Path) -> list[tuple[bytes, ...]]:
    """Line by line, since the end of one also ends a directive, or an instruction in assembly."""
    text = read_bytes(path)
    # In a raw string every byte counts. In assembly a comment ends with its line, whatever comes last on it.
    if _RAW_STRING.search(text) or re.search(rb"//.*\\\r?\n", text):
        return [(text,)]
    return list(filter(None, map(words_of, without_comments(spliced(text)).splitlines())))
