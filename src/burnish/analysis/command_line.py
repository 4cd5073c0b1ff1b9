"""The code that reads a program's options, of which there are few."""

import re

from burnish.ir.cfg import Loop
from burnish.ir.model import Instruction

#: A program's own copy mostly has a prefix.
_GETOPT = re.compile(r"getopt(_long|_long_only)?\b")


def reads_an_option(item: Instruction) -> bool:
    return _GETOPT.search(item.callee or "") is not None


def is_option_loop(loop: Loop) -> bool:
    return any(map(reads_an_option, loop.header.instructions))
