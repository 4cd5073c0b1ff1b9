"""Finds the changes after which LLVM has constant-folded inexact floating-point arithmetic.

A version for `n == 3`, or a peeled first iteration, lets LLVM compute `1.0 / n` at compile time. It rounds to nearest,
while clang's own code divides at run time in whatever mode the program has set. LLVM keeps no record of what it folds,
so the results are found by their form: a new constant with a long significand.
"""

import re
from collections.abc import Iterable

from burnish.ir.model import Function
from burnish.ir.printer import print_function
from burnish.ir.types import DOUBLE, FP128, X86_FP80
from burnish.ir.values import parse_float

#: LLVM writes a `float` as the double of the same value, and marks wider types by a letter.
_CONSTANT = re.compile(r"\b(?:0x([KLM]?)[0-9A-F]+|\d\.\d+e[-+]\d+)\b")
#: For each letter, the type and the bits of the significand that follow the leading 1.
_FORMATS = {"": (DOUBLE, 52), "K": (X86_FP80, 63), "L": (FP128, 112), "M": (FP128, 112)}
#: A result with no more significant bits than this, such as 7 or 0.375, counts as exact.
_SHORT = 12
#: With one of these flags, the program has left the rounding to the compiler.
_APPROXIMATE = frozenset(["reassoc", "arcp", "afn"])


def has_new_rounded_constant(changed: Function, earlier_texts: Iterable[str]) -> bool:
    """`earlier_texts` are the IR that LLVM made `changed` from, with its tables and callees, and clang's own result."""
    new = _long_significands(print_function(changed))
    if not new or any(not _APPROXIMATE.isdisjoint(item.flags) for item in changed.instructions()):
        return False
    return bool(new.difference(*map(_long_significands, earlier_texts)))


def _long_significands(text: str) -> set[int]:
    """Without trailing zeros, so that a constant is the same after an exact change of its sign, scale or type."""
    found = set()
    for constant in _CONSTANT.finditer(text):
        type, fraction_bits = _FORMATS[constant[1] or ""]
        significand = 1 << fraction_bits | parse_float(type, constant[0]).bits % (1 << fraction_bits)
        found.add(significand // (significand & -significand))
    return {significand for significand in found if significand.bit_length() > _SHORT}
