"""Text prefilters that skip a pass without parsing the function. None of them may miss a case.

They take a fiftieth of the time of parsing, and a pass is imported only once some function gets through its prefilter.
"""

import re
from collections import Counter
from functools import lru_cache

from burnish.options import Options

#: A word from which this many bits are picked one by one may be the remains of a loop that LLVM has unrolled.
LEAST_PICKS = 7

_NEW_BLOCK = re.compile(r"\n(?=[^ \n])")
_TARGET = re.compile(r"label %([^\s,\]]+)")
_PICKED = r' = (?:and|lshr|shl|ashr) [^%\n]*%("[^"]*"|[^,]+), [^%]'
_WORTH_SPECIALISING = ("div ", "rem ", "@llvm.mem", "@memcmp", "@bcmp")
_INDIRECT_CALL = r'%(?:[-\w$.]++|"[^"]*")\('
#: What a built-in rule matches has all the opcodes of one of these groups. An overflow test's half may be any sum.
_PATTERNS = (
    *("and icmp", "or icmp", "add icmp", "srem icmp", "select icmp", "sext zext icmp"),
    *("add sub", "add lshr", "ashr trunc", "extractvalue"),
)


def always(text: str, options: Options) -> bool:
    return True


def cycle(text: str, options: Options) -> bool:
    return _branches_back(text)


@lru_cache(maxsize=1 << 12)
def _branches_back(text: str) -> bool:
    """Every cycle has a branch to a block that does not come later in the text."""
    if 'label %"' in text:
        return True
    earlier = set()
    for block in _NEW_BLOCK.split(text):
        earlier.add(block[: block.find(":")])
        if not earlier.isdisjoint(_TARGET.findall(block)):
            return True
    return False


def bit_loop(text: str, options: Options) -> bool:
    """A loop, or what LLVM has unrolled or vectorised one into."""
    return cycle(text, options) or "@llvm.vector.reduce." in text or picks_bits(text)


def picks_bits(text: str) -> bool:
    return any(picks >= LEAST_PICKS for picks in Counter(re.findall(_PICKED, text)).values())


def specialisable(text: str, options: Options) -> bool:
    """A loop, a division, a call with a size or an indirect call."""
    if cycle(text, options) or any(word in text for word in _WORTH_SPECIALISING):
        return True
    return re.search(_INDIRECT_CALL, text) is not None


def rule(text: str, options: Options) -> bool:
    """The instructions of a built-in rule. Those of a rules file may be any."""
    has_pattern = any(all(f" = {opcode} " in text for opcode in pattern.split()) for pattern in _PATTERNS)
    return has_pattern or bool(options.rules_files)


def annotations(text: str) -> bool:
    """Of a whole module: whether `burnish.h` may have annotated something."""
    return "llvm.global.annotations" in text and 'c"burnish.' in text


def nest(text: str, options: Options) -> bool:
    """A loop, and a store for its results or a comparison for a minimum."""
    return ("\n  store " in text or " = fcmp " in text) and cycle(text, options)
