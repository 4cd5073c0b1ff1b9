"""What the name of a function suggests that it does with memory. A name alone never makes a finding."""

import re
from functools import cache

from burnish.analysis.access_paths import is_load, place_name
from burnish.ir.model import Instruction


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(patterns.split())})\b")


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_RELEASES = _any_of(
    r"free(?!z|list|type)\w* (?!lock|wait)\w*free dealloc\w* destroy delete release unref decref close dispose"
    r" cleanup fini finalize deinit"
)
_ALLOCATES = _any_of(r"new(?!line|est)\w* (?!de)\w*alloc(ate)? (?!de|round|speed)\w*dup create clone")
_ACQUIRES = _any_of(r"\w*open init copy make build parse read load compile \w*printf concat join append add[cfs]?")
_WRAPS_MALLOC = re.compile(r"\b([mc]alloc|realloc\w*|strn?dup)$")
#: As in `is_free` and `get_free_space`.
_ASKS = _any_of("is has can should get")


def callee_name(call: Instruction) -> str:
    """For a call through a pointer, that of the member or global variable which holds it."""
    pointer = call.operands[0]
    return (place_name(pointer.operands[0]) if is_load(pointer) else call.callee or "").strip("@'")


def sounds_like_release(call: Instruction) -> bool:
    words = _words(callee_name(call))
    return _RELEASES.search(words) is not None and not _ASKS.search(words)


def sounds_like_malloc(name: str) -> bool:
    return _WRAPS_MALLOC.search(_words(name)) is not None


def sounds_like_allocation(call: Instruction) -> bool:
    """As of a function that fails only for want of memory."""
    return _ALLOCATES.search(_words(callee_name(call))) is not None


def sounds_like_acquisition(call: Instruction) -> bool:
    return sounds_like_allocation(call) or _ACQUIRES.search(_words(callee_name(call))) is not None


@cache
def _words(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()
