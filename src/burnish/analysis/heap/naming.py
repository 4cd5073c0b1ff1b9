"""What the name of a function suggests that it does with memory. A name alone never makes a finding."""

import re
from functools import cache

from burnish.analysis.access_paths import is_load, place_name
from burnish.ir.model import Instruction

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_RELEASES = re.compile(
    r"\b(free(?!z)\w*|\w*free|destroy|delete|release|unref|decref|close|dispose|cleanup|fini|finalize|deinit)\b"
)
_WRAPS_MALLOC = re.compile(r"\b([mc]alloc|realloc\w*|strn?dup)$")
_ALLOCATES = re.compile(r"\b(new(?!line|est)\w*|\w*alloc(ate)?|\w*dup|create|clone)\b")
_ACQUIRES = re.compile(
    r"\b(\w*open|init|copy|make|build|parse|read|load|compile|\w*printf|concat|join|append|add\w?)\b"
)


def callee_name(call: Instruction) -> str:
    """For a call through a pointer, that of the member or global variable which holds it."""
    pointer = call.operands[0]
    return (place_name(pointer.operands[0]) if is_load(pointer) else call.callee or "").strip("@'")


def sounds_like_release(call: Instruction) -> bool:
    return _RELEASES.search(_words(callee_name(call))) is not None


def sounds_like_malloc(name: str) -> bool:
    return _WRAPS_MALLOC.search(_words(name)) is not None


def sounds_like_allocation(call: Instruction) -> bool:
    """As of a function that fails only for want of memory."""
    return _ALLOCATES.search(_words(callee_name(call))) is not None


def sounds_like_acquisition(call: Instruction) -> bool:
    return sounds_like_allocation(call) or _ACQUIRES.search(_words(callee_name(call))) is not None


def sounds_like_setter(name: str) -> bool:
    return "set" in _words(name).split()


@cache
def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()
