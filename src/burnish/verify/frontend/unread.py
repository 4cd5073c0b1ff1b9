"""Tells whether a change to what no C file shows may still change the program."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from burnish.files import read_bytes
from burnish.toolchain.preprocessed_text import words_of

_COMMENT = re.compile(rb'("(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\')|/\*.*?\*/|//[^\n]*', re.DOTALL)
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
#: The options that bear on what C means, and the commands of CMake and Meson that set such options.
_OPTION = re.compile(
    rb"(?<![\w-])-(?:[DUI] ?|include |std=|-target=|[fmO](?=\w))[^\s,]+|\bc_std=\w+"
    rb"|(?i:\b(?:\w+_definitions|(?:target_)?include_directories)\s*\([^)]*|\b(?:CMAKE_)?C_STANDARD\s+\w+)"
)
_VARIABLE = re.compile(rb"\$[({](\w+)")
_CONDITION = re.compile(rb"(?mi)^\s*(?:if|ifn?eq|ifn?def|el(?:se)?if|else|endif|fi)\b.*")
_PART = re.compile(rb"[\w./-]+\.(?:[coS]|lo|obj)\b")
_DIRECTIVE = re.compile(rb"\s*#\s*(if|el|endif)")
_WORD = re.compile(rb"\w+")


def without_comments(text: bytes) -> bytes:
    return _COMMENT.sub(rb"\1 ", text)


def has_assembly(file: Path) -> bool:
    """Whether it is assembly, or C whose assembly may include a file."""
    is_including = file.suffix in (".c", ".h") and re.search(rb"(?i:incbin)|\.include\b", read_bytes(file))
    return file.suffix in (".s", ".S", ".sx", ".asm") or bool(is_including)


def has_same_code(versions: Sequence[Path]) -> bool:
    return len(versions) == 2 and _code(versions[0]) == _code(versions[1])


def why_it_matters(versions: Sequence[Path], knows_flags: bool, assembly: Sequence[Path] = ()) -> str | None:
    """Of the one or two versions of a file. `knows_flags` says that each side has a database of its own."""
    path = versions[0]
    if path.suffix in _HEADERS | OTHER_LANGUAGES or _TEMPLATE.fullmatch(path.name):
        if has_same_code(versions):
            return None
        cause = "no C file that is compiled includes it" if path.suffix in _HEADERS else "it is not C"
        return f"it has changed, and {cause}; {ONLY_OTHER_PATHS}"
    inclusion = rb"(?i)\binc(?:lude|bin)\b.*\b%b" % re.escape(bytes(path).rpartition(b"/")[2])
    if includer := next((each for each in assembly if re.search(inclusion, read_bytes(each))), None):
        return f"it has changed, and {includer.name} includes it; {ONLY_OTHER_PATHS}"
    if knows_flags or not _BUILD_SCRIPT.fullmatch(path.name):
        return None
    scripts = [_without_remarks(read_bytes(each)) for each in versions] + [b""]
    (old, new), (before, after) = map(_options, scripts[:2]), map(_parts, scripts[:2])
    advice = "try two folders with a compile_commands.json each, or naming only the other paths"
    if old != new:
        example = min(set(old) ^ set(new) or old).decode(errors="replace")
        cause = f"it changes the compiler's options, such as `{example}`, and both versions were read with the same"
        return f"{cause}; {advice}"
    return f"`{min(before - after).decode()}` may have left the build; {advice}" if before - after else None


def build_macros(files: Iterable[Path], cflags: Sequence[str]) -> set[bytes]:
    """The words in the definitions that the build scripts among these files make, and that `cflags` do not have."""
    scripts = (_without_remarks(read_bytes(each)) for each in files if _BUILD_SCRIPT.fullmatch(each.name))
    options = (option for script in scripts for option in _OPTION.findall(script))
    defining = b" ".join(each for each in options if each.startswith(b"-D") or b"_definitions" in each.lower())
    given, named = (re.sub(rb"-[DU]|=\S*", b" ", text) for text in (" ".join(cflags).encode(), defining))
    return {word for word in _WORD.findall(named) if not word.isdigit()}.difference(_WORD.findall(given))


def why_a_branch_matters(versions: Sequence[Path], read: Sequence[set[int]], macros: Collection[bytes]) -> str | None:
    """Of the two versions of a file, and the lines of each from which code was taken."""
    old, new = (list(_unselected(read_bytes(file), lines, macros)) for file, lines in zip(versions, read, strict=True))
    if old == new:
        return None
    macro = min(set(old) ^ set(new) or old)[0].decode()
    cause = f"it changes a branch that was not compiled, and that depends on {macro}, which a build script defines"
    return f"{cause}; try -p, or --cflags with -D{macro} or -U{macro}"


def _unselected(text: bytes, read: set[int], macros: Collection[bytes]) -> Iterator[tuple[bytes, tuple[bytes, ...]]]:
    """Each branch of `#if` that gave no code and depends on one of the macros: that macro, and its tests and words."""
    blanked = _COMMENT.sub(lambda match: match[1] or b" " + b"\n" * match[0].count(b"\n"), text)
    lines = re.sub(rb"(?:.*\\\r?\n)+.*", _on_one_line, blanked).split(b"\n")
    #: For each `#if` that is open, the first line of its present branch and its tests so far.
    opened: list[tuple[int, bytes]] = []
    for number, line in enumerate(lines, 1):
        kind, tests = (match := _DIRECTIVE.match(line)) and match[1], b""
        if kind in (b"el", b"endif") and opened:
            start, tests = opened.pop()
            named = [word for word in _WORD.findall(tests) if word in macros]
            if named and read.isdisjoint(range(start, number)):
                yield named[0], words_of(b" ".join([tests, *lines[start - 1 : number - 1]]))
        if kind in (b"if", b"el"):
            opened.append((number + 1, tests + b" " + line))


def _on_one_line(match: re.Match[bytes]) -> bytes:
    return re.sub(rb"\\\r?\n", b"", match[0]) + b"\n" * match[0].count(b"\n")


def _code(path: Path) -> list[tuple[bytes, ...]]:
    """Line by line, since the end of one also ends a directive, or an instruction in assembly."""
    text = read_bytes(path)
    # In a raw string every byte counts. In assembly a comment ends with its line, whatever comes last on it.
    if _RAW_STRING.search(text) or re.search(rb"//.*\\\r?\n", text):
        return [(text,)]
    return list(filter(None, map(words_of, without_comments(re.sub(rb"\\\r?\n", b"", text)).splitlines())))


def _without_remarks(script: bytes) -> bytes:
    return re.sub(rb"(?m)(^|\s)#.*", b"", script)


def _parts(script: bytes) -> set[bytes]:
    """The sources and objects that it names."""
    return set(_PART.findall(script))


def _options(script: bytes) -> list[bytes]:
    """Each with the conditions that it stands under, and with the lines that set the variables in them."""
    found, conditions, position = [], list[bytes](), 0
    for option in _OPTION.finditer(script):
        for line in _CONDITION.findall(script, position, option.start()):
            word = _WORD.findall(line)[0].lower()
            outer = conditions if word.startswith(b"if") else conditions[:-1]
            conditions = outer if word in (b"endif", b"fi") else [*outer, b"".join([*conditions[len(outer) :], line])]
        found.append(b" ".join([*conditions, option[0]]))
        position = option.start()
    for name in sorted({name for option in found for name in _VARIABLE.findall(option)}):
        found += re.findall(rb"\b%b\s*[:?+]?=.*|(?i:\b(?:set|option))\s*\(\s*%b\s[^)]*" % (name, name), script)
    return [b" ".join(each.split()) for each in found]
