"""Tells whether a change to what no C file shows may still change the program."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from burnish.files import read_bytes
from burnish.ir.graph import reachable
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
#: The options that bear on what C means, and the commands of CMake, Autoconf and Bazel that set such options.
_OPTION = re.compile(
    rb"(?<![\w-])-(?:[DUI] ?|i(?:nclude|macros|system|quote|dirafter) ?|std=|-target=|[fmO](?=\w))[^\s,]+"
    rb"|\bc_std=\w+|\bAC_DEFINE\w*\([^)]*|\b(?:local_)?defines\s*=\s*\[[^]]*"
    rb"|(?i:\b(?:\w+_definitions|(?:target_)?include_directories)\s*\([^)]*|\b(?:CMAKE_)?C_STANDARD\s+\w+)"
)
#: A line, and those over which its brackets stay open.
_STATEMENT = re.compile(rb"(?:\([^()]*\)|\[[^][]*\]|.)+")
_VARIABLE = re.compile(rb"\$[({]?(\w+)")
_ASSIGNMENT = re.compile(rb"\w+(?=\s*[:?+]*=)|(?i:\b(?:set|option))\s*\(\s*\w+")
_CONDITION = re.compile(rb"(?i)\s*(if|ifn?eq|ifn?def|el(?:se)?if|else|endif|fi)\b")
_DIAGNOSTIC = re.compile(rb"(?<!\S)-(?:W[\w=-]+|g\w*|pedantic)(?!\S)")
_PART = re.compile(rb"[\w./-]+\.(?:[coS]|lo|obj)\b")
#: Before a colon it is a target, which may have options of its own.
_LISTED_PART = re.compile(_PART.pattern + rb"(?![^:]*:)")
_DIRECTIVE = re.compile(rb"\s*#\s*(if|el|endif)")
_WORD = re.compile(rb"\w+")


def without_comments(text: bytes) -> bytes:
    return _COMMENT.sub(rb"\1 ", text)


def spliced(text: bytes) -> bytes:
    """With each line that ends in a backslash joined to the next."""
    return re.sub(rb"\\[ \t]*\r?\n", b"", text)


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
    defining = b" ".join(each for each in options if re.match(rb"-D|(?i:\w*defin)", each))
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
    return spliced(match[0]) + b"\n" * match[0].count(b"\n")


def _code(path: Path) -> list[tuple[bytes, ...]]:
    """Line by line, since the end of one also ends a directive, or an instruction in assembly."""
    text = read_bytes(path)
    # In a raw string every byte counts. In assembly a comment ends with its line, whatever comes last on it.
    if _RAW_STRING.search(text) or re.search(rb"//.*\\\r?\n", text):
        return [(text,)]
    return list(filter(None, map(words_of, without_comments(spliced(text)).splitlines())))


def _without_remarks(script: bytes) -> bytes:
    return re.sub(rb"(?m)(^|\s)#.*", b"", script)


def _parts(script: bytes) -> set[bytes]:
    """The sources and objects that it names."""
    return set(_PART.findall(script))


def _options(script: bytes) -> list[bytes]:
    """The statements that give some, or that set a variable which those use, without what only bears on diagnostics."""
    statements = list(_statements(script))
    setters: dict[bytes, list[bytes]] = {}
    for statement in statements:
        for assignment in _ASSIGNMENT.findall(statement):
            setters.setdefault(_WORD.findall(assignment)[-1], []).append(statement)

    def needed(statement: bytes) -> list[bytes]:
        return [each for name in _VARIABLE.findall(statement) for each in setters.get(name, ())]

    relevant = reachable(filter(_OPTION.search, statements), needed)
    kept = (_LISTED_PART.sub(b"", _DIAGNOSTIC.sub(b"", each)) for each in statements if each in relevant)
    return [b" ".join(words_of(each)) for each in kept]


def _statements(script: bytes) -> Iterator[bytes]:
    """Each after the conditions that it stands under."""
    conditions: list[bytes] = []
    for statement in _STATEMENT.findall(spliced(script)):
        word = match[1].lower() if (match := _CONDITION.match(statement)) else b""
        if word in (b"endif", b"fi"):
            conditions = conditions[:-1]
        yield b" ".join([*conditions, statement])
        if word.startswith(b"if"):
            conditions.append(statement)
        elif word.startswith(b"el") and conditions:
            conditions[-1] += b" " + statement
