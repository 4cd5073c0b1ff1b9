"""Runs clang's preprocessor so that two versions of a file can be compared: the time and logged lines are the same."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from subprocess import CompletedProcess, run

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inputs import Form, Unit, read_text
from burnish.toolchain.gcc_macros import gcc_identities
from burnish.toolchain.preprocessed_text import marked_file, passages
from burnish.toolchain.source_text import spliced, without_comments
from burnish.verify.frontend.c.line_numbers import ANY_FILE, with_marked_lines
from burnish.verify.verdict import ANY_LINE

#: The string that marks a precondition. The text of its condition follows.
ASSUMPTION = "burnish.assume "
_DEFINITION = f'BURNISH_ASSUME(c)=((c) ? __builtin_assume(1) : ((void)"{ASSUMPTION}" #c, __builtin_unreachable()))'
#: The date and time are strings of their usual lengths that start so, which no program has in their place.
CLOCK = r"\177time\177"
_CLOCKS = [f'-D__{name}__="{CLOCK}{"?" * (size - 6)}"' for name, size in (("DATE", 11), ("TIME", 8), ("TIMESTAMP", 24))]
_FLAGS = ("-E", f"-D{_DEFINITION}", *_CLOCKS, "-Wno-builtin-macro-redefined")
_ANY_PLACE = (f"-D__LINE__={ANY_LINE}", f'-D__FILE__="{ANY_FILE}"', f'-D__BASE_FILE__="{ANY_FILE}"')
#: One whose flags say that a system header follows.
_LINE_MARKER = re.compile(rb'(#|%:|\?\?=)\s*\d+\s*".*"[\s12]*3')
_DIAGNOSTIC_FLAG = re.compile(r"-w|--no-warnings|-W(?![pal],).*|--?pedantic.*|-fno-diagnostics-show-option")


def clang(unit: Unit, *flags: str, given: str = "") -> CompletedProcess[bytes]:
    """It gives only the warnings that `flags` ask for, and none is an error."""
    own = [word for word in unit.clang_command() if not _DIAGNOSTIC_FLAG.fullmatch(word)]
    quiet = [] if any(flag.startswith("-W") and not flag.startswith("-Wno-") for flag in flags) else ["-w"]
    command = [*own, *quiet, "-Wno-everything", "-fno-color-diagnostics", "-fno-crash-diagnostics", *flags]
    result = run(command, cwd=unit.directory, input=given.encode(), capture_output=True)
    if result.returncode:
        # This names what is wrong with the file or the flags.
        read_text(unit, Form(users_level=True, flags=_FLAGS[1:]))
        cause = re.search("error: (.*)|$", result.stderr.decode(errors="replace"))
        raise InputError(f"clang failed: {cause and cause[1]}", Position(str(unit.path)))
    return result


def preprocessed(unit: Unit) -> bytes:
    """With a mark on each number and string that `__LINE__` or `__FILE__` gave."""
    text = with_marked_lines(unmarked(unit), unmarked(unit, *_ANY_PLACE))
    is_posing = _has_posing_header(text) or _LINE_MARKER.search(without_comments(spliced(_own_source(unit, text))))
    return _without_system_headers(text) if is_posing else text


def unmarked(unit: Unit, *flags: str) -> bytes:
    # Without the GNU C library's macros, <ctype.h> declares the functions that they stand for.
    return clang(unit, *flags, *_FLAGS, "-D__NO_CTYPE", unit.operand).stdout


def _own_source(unit: Unit, text: bytes) -> bytes:
    """The files that a preprocessed text comes from, other than the system's."""
    names = {each.file for each in passages(text) if not each.is_system}
    paths = (Path(unit.directory or "", marked_file(name)) for name in sorted(names))
    return b"\n".join(read_bytes(path) for path in paths if path.is_file())


def _has_posing_header(text: bytes) -> bool:
    """Whether a pragma makes a system header of a file that began as none."""
    kinds = {(each.file, each.is_system) for each in passages(text) if not each.file.startswith(b"<")}
    return len(dict(kinds)) < len(kinds)


def _without_system_headers(text: bytes) -> bytes:
    """They are trusted, and a line marker or a pragma lets any text pass for one."""
    return re.sub(rb'^(# \d+ ".*"(?: [12])?) 3(?: 4)?$', rb"\1", text, flags=re.MULTILINE)


def readings_by_compiler(units: Sequence[Unit], texts: Sequence[bytes]) -> Iterator[list[bytes]]:
    """If their own files test which compiler it is, the units as clang reads them, and then as each GCC may."""
    identities = gcc_identities(b"\n".join(map(_own_source, units, texts)))
    for flags in [(), *identities] if identities else ():
        yield [_read_if_accepted(unit, flags) for unit in units]


def _read_if_accepted(unit: Unit, flags: Sequence[str]) -> bytes:
    try:
        return unmarked(unit, *flags, f"-D__LINE__={ANY_LINE}")
    except InputError:
        return b""


def dependencies(unit: Unit) -> set[str]:
    """The last part of the name of each file that it includes or embeds, if that has no white space or quoting."""
    rule = clang(unit, *_FLAGS[1:], "-D__NO_CTYPE", "-M", unit.operand).stdout
    return {Path(os.fsdecode(word)).name for word in rule.split()}


def expanded(unit: Unit, text: str) -> bytes:
    """One line of C, under the macros that are defined at the end of the file."""
    file = Path(unit.directory or "", unit.path).absolute()
    output = clang(unit, *_FLAGS, "-D__NO_CTYPE", "-P", "-imacros", str(file), "-x", "c", "-", given=text).stdout
    return output.strip().rpartition(b"\n")[2]
