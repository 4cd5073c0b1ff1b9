"""Keeps each `a * b + c` fused, or not, as it is in clang's code.

`llvm.fmuladd` leaves that choice to LLVM. Code generation makes it by the target alone, but two optimisations choose
otherwise: constant folding, and the vectoriser's in-order reductions, which split the product from the sum. A change
may enable or prevent either. So the target's choice is made explicit before LLVM sees a changed function again, and a
function in which clang's own pipeline may have chosen otherwise is left alone.
"""

import re

from burnish.ir.builder import Builder
from burnish.ir.model import TAIL_MARKERS, Function, Instruction
from burnish.ir.printer import print_function
from burnish.ir.types import DOUBLE, FLOAT
from burnish.ir.values import Value, parse_float
from burnish.passes.rounding import is_approximate

_PREFIX = "llvm.fmuladd."
#: By the start of the triple: the features with which code generation fuses a `float`, and a `double`.
_FUSING_FEATURES = {
    ("x86_64",): {FLOAT: {"+fma", "+fma4"}, DOUBLE: {"+fma", "+fma4"}},
    ("aarch64", "arm64"): {FLOAT: {"+fp-armv8"}, DOUBLE: {"+fp-armv8"}},
    ("riscv",): {FLOAT: {"+f", "+zfinx"}, DOUBLE: {"+d", "+zdinx"}},
}
_WITH_IN_ORDER_REDUCTIONS = ("aarch64", "arm64", "riscv")
_REDUCTIONS = ("llvm.vector.reduce.fadd.", "llvm.vp.reduce.fadd.")
#: With one of these flags, the program has left the choice to the compiler wherever it could arise.
_FREE = frozenset(["contract", "reassoc"])
#: LLVM writes a `float` as the double of the same value. No target fuses the wider types.
_CONSTANT = re.compile(r"\b(?:0x[0-9A-F]+|\d\.\d+e[-+]\d+)\b")
_FRACTION_BITS = 52
#: A result with no more significant bits than this, such as 7 or 0.375, counts as exact.
_SHORT = 12


def with_explicit_contraction(function: Function) -> Function:
    """The function, or a copy with `llvm.fma`, or a product and a sum, for each `llvm.fmuladd`."""
    if not _open_choices(function):
        return function
    copy, _ = function.copy()
    _make_explicit(copy)
    return copy


def may_have_chosen_otherwise(before: Function, after: Function, lifted: str) -> bool:
    """Whether clang's pipeline, from `before` to `after`, may have folded or split a `llvm.fmuladd`.

    `lifted` has the tables and callees from which constants may have come unchanged.
    """
    calls = _open_choices(before)
    if not calls:
        return False
    has_sum = any(_opcode(call.arguments[2]) == "phi" for call in calls)
    if has_sum and after.module.triple.startswith(_WITH_IN_ORDER_REDUCTIONS) and _may_have_split_sum(after):
        return True
    return has_folded_constant(before, after, lifted)


def has_folded_constant(before: Function, after: Function, lifted: str) -> bool:
    """LLVM keeps no record of what it folds, so the results are found by their form."""
    new = set() if is_approximate(after) else _long_significands(print_function(after))
    return bool(new and new - _long_significands(lifted) - _long_significands(print_function(before)))


def _long_significands(text: str) -> set[int]:
    """Without trailing zeros, so that a constant is the same after an exact change of its sign, scale or type."""
    found = set()
    for constant in _CONSTANT.findall(text):
        significand = 1 << _FRACTION_BITS | parse_float(DOUBLE, constant).bits % (1 << _FRACTION_BITS)
        found.add(significand // (significand & -significand))
    return {significand for significand in found if significand.bit_length() > _SHORT}


def _open_choices(function: Function) -> list[Instruction]:
    calls = function.having(["call"])
    return [call for call in calls if (call.callee or "").startswith(_PREFIX) and _FREE.isdisjoint(call.flags)]


def _is_fused(call: Instruction) -> bool | None:
    """None for a target or a type whose choice is not known here."""
    function = call.block.function
    features = function.target_features
    for triples, by_type in _FUSING_FEATURES.items():
        if function.module.triple.startswith(triples) and call.type.scalar in by_type and features:
            return not by_type[call.type.scalar].isdisjoint(features)
    return None


def _make_explicit(function: Function) -> None:
    replacements: dict[Value, Value] = {}
    for call in _open_choices(function):
        if (is_fused := _is_fused(call)) is None:
            continue
        builder, (left, right, addend) = Builder.before(call), call.arguments
        if is_fused:
            made = [builder.intrinsic("fma", call.type, left, right, addend)]
        else:
            product = builder.binary("fmul", left, right)
            made = [product, builder.binary("fadd", product, addend)]
        for item in made:
            item.flags, item.metadata = call.flags - TAIL_MARKERS, dict(call.metadata)
        made[0].records = call.records
        call.block.instructions.remove(call)
        replacements[call] = made[-1]
    for item in function.instructions():
        item.substitute(replacements, {})


def _may_have_split_sum(function: Function) -> bool:
    """It has an in-order reduction of vectors, or adds products as a loop does that was only interleaved."""
    reductions = (call for call in function.having(["call"]) if (call.callee or "").startswith(_REDUCTIONS))
    terms = (term for item in function.having(["fadd"]) for term in item.operands)
    return any("reassoc" not in call.flags for call in reductions) or any(_opcode(term) == "fmul" for term in terms)


def _opcode(value: Value) -> str | None:
    return value.opcode if isinstance(value, Instruction) else None
