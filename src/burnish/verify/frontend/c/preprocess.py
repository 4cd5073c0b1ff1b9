"""Runs clang's preprocessor so that two versions of a file can be compared: the time and logged lines are the same."""

import re
from collections.abc import Iterator
from pathlib import Path
from subprocess import CompletedProcess, run

from burnish.errors import InputError, Position
from burnish.inputs import Form, Unit, read_text
from burnish.toolchain.bundle import RUNTIME
from burnish.verify.verdict import ANY_LINE

#: The string that marks a precondition. The text of its condition follows.
ASSUMPTION = "burnish.assume "
_DEFINITION = f'BURNISH_ASSUME(c)=((c) ? __builtin_assume(1) : ((void)"{ASSUMPTION}" #c, __builtin_unreachable()))'
_FLAGS = ("-E", f"-D{_DEFINITION}", "-idirafter", RUNTIME, "-Xclang", "-source-date-epoch", "-Xclang", "0")
_LINE_MARKER = re.compile(rb"^# \d+ .*", re.MULTILINE)
_TOKEN = re.compile(rb""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+|\S""")
_NO_CALLEES = (b"if", b"while", b"switch", b"for", b"return", b"case", b"else", b"sizeof", b"_Static_assert")


def clang(unit: Unit, *flags: str, given: str = "") -> CompletedProcess[bytes]:
    command = [word for word in unit.clang_command() if not word.startswith("-Werror") and word != "-w"]
    command += ["-Wno-everything", "-fno-color-diagnostics", "-fno-crash-diagnostics", *flags]
    result = run(command, cwd=unit.directory, input=given.encode(), capture_output=True)
    if result.returncode:
        # This names what is wrong with the file or the flags.
        read_text(unit, Form(users_level=True, flags=_FLAGS[1:]))
        cause = re.search("error: (.*)|$", result.stderr.decode(errors="replace"))
        raise InputError(f"clang failed: {cause and cause[1]}", Position(str(unit.path)))
    return result


def tokens(text: bytes) -> list[bytes]:
    return _TOKEN.findall(_LINE_MARKER.sub(b"", text))


def preprocessed(unit: Unit) -> bytes:
    """Where `__LINE__` is a whole argument of a call, or is in a string, it is `ANY_LINE`."""
    # Without the GNU C library's macros, <ctype.h> declares the functions that they stand for.
    flags = [*_FLAGS, "-D__NO_CTYPE", unit.operand]
    plain, marked = clang(unit, *flags).stdout, clang(unit, f"-D__LINE__={ANY_LINE}", *flags).stdout
    lines = plain.split(b"\n"), marked.split(b"\n")
    if len(lines[0]) != len(lines[1]):
        return plain
    return b"\n".join(old if old == new else _without_line_numbers(old, new) for old, new in zip(*lines, strict=True))


def expanded(unit: Unit, text: str) -> bytes:
    """One line of C, under the macros that are defined at the end of the file."""
    file = Path(unit.directory or "", unit.path).absolute()
    output = clang(unit, *_FLAGS, "-D__NO_CTYPE", "-P", "-imacros", str(file), "-x", "c", "-", given=text).stdout
    return output.strip().rpartition(b"\n")[2]


def _without_line_numbers(plain: bytes, marked: bytes) -> bytes:
    """A number that the program computes with keeps its value."""
    before, after = _TOKEN.findall(plain), _TOKEN.findall(marked)
    if len(before) != len(after) or plain.startswith(b"#"):
        return plain
    is_logged = (new.startswith(b'"') or _is_argument(after, at) for at, new in enumerate(after))
    chosen: Iterator[bytes] = (
        new if logged and str(ANY_LINE).encode() in new else old
        for old, new, logged in zip(before, after, is_logged, strict=True)
    )
    return _TOKEN.sub(lambda _: next(chosen), plain)


def _is_argument(line: list[bytes], at: int) -> bool:
    """Whether the token, perhaps in brackets, is all of one argument of a call."""
    start, end = at - 1, at + 1
    while start > 0 and line[start] == b"(" and line[end : end + 1] == [b")"] and line[start - 1] in b"(,":
        start, end = start - 1, end + 1
    if not line[at].isdigit() or start < 0 or line[start] not in b"(," or line[end : end + 1] not in ([b","], [b")"]):
        return False
    depth = 0
    for index in range(start, 0, -1):
        depth += (line[index] in b"([{") - (line[index] in b")]}")
        if depth > 0:
            callee = line[index - 1]
            is_name = callee.decode(errors="replace").isidentifier() and not callee.startswith(b"__builtin")
            return line[index] == b"(" and is_name and callee not in _NO_CALLEES
    # The call begins on an earlier line, where it cannot be told from a list of initialisers unless it ends here.
    return line[end] == b")"
