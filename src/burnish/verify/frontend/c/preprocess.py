"""Runs clang's preprocessor so that two versions of a file can be compared: the time and logged lines are the same."""

import os
import re
from pathlib import Path
from subprocess import CompletedProcess, run

from burnish.errors import InputError, Position
from burnish.inputs import Form, Unit, read_text
from burnish.verify.frontend.c.line_numbers import with_marked_lines
from burnish.verify.verdict import ANY_LINE

#: The string that marks a precondition. The text of its condition follows.
ASSUMPTION = "burnish.assume "
_DEFINITION = f'BURNISH_ASSUME(c)=((c) ? __builtin_assume(1) : ((void)"{ASSUMPTION}" #c, __builtin_unreachable()))'
#: The date and time are strings of their usual lengths that start so, which no program has in their place.
CLOCK = r"\177time\177"
_CLOCKS = [f'-D__{name}__="{CLOCK}{"?" * (size - 6)}"' for name, size in (("DATE", 11), ("TIME", 8), ("TIMESTAMP", 24))]
_FLAGS = ("-E", f"-D{_DEFINITION}", *_CLOCKS, "-Wno-builtin-macro-redefined")


def clang(unit: Unit, *flags: str, given: str = "") -> CompletedProcess[bytes]:
    command = [
        *unit.clang_command(),
        "-w",
        "-Wno-everything",
        "-fno-color-diagnostics",
        "-fno-crash-diagnostics",
        *flags,
    ]
    result = run(command, cwd=unit.directory, input=given.encode(), capture_output=True)
    if result.returncode:
        # This names what is wrong with the file or the flags.
        read_text(unit, Form(users_level=True, flags=_FLAGS[1:]))
        cause = re.search("error: (.*)|$", result.stderr.decode(errors="replace"))
        raise InputError(f"clang failed: {cause and cause[1]}", Position(str(unit.path)))
    return result


def preprocessed(unit: Unit) -> bytes:
    """With a mark on each number and string that `__LINE__` gave."""
    # Without the GNU C library's macros, <ctype.h> declares the functions that they stand for.
    flags = [*_FLAGS, "-D__NO_CTYPE", unit.operand]
    plain, marked = clang(unit, *flags).stdout, clang(unit, f"-D__LINE__={ANY_LINE}", *flags).stdout
    return with_marked_lines(plain, marked)


def dependencies(unit: Unit) -> set[str]:
    """The last part of the name of each file that it includes or embeds, if that has no white space or quoting."""
    rule = clang(unit, *_FLAGS[1:], "-D__NO_CTYPE", "-M", unit.operand).stdout
    return {Path(os.fsdecode(word)).name for word in rule.split()}


def expanded(unit: Unit, text: str) -> bytes:
    """One line of C, under the macros that are defined at the end of the file."""
    file = Path(unit.directory or "", unit.path).absolute()
    output = clang(unit, *_FLAGS, "-D__NO_CTYPE", "-P", "-imacros", str(file), "-x", "c", "-", given=text).stdout
    return output.strip().rpartition(b"\n")[2]
