"""Compares the open operations of the early snapshot with those of clang's finished function.

A change to the snapshot leaves each of them to run time. But clang, once it has unrolled or vectorised a loop, may have
computed `sinf(0.37f)` with its own library, made `exp2(3 * x)` of `pow(8, x)`, or split the products from a sum.
"""

import re
from typing import NamedTuple

from burnish.ir.cfg import CFG
from burnish.ir.model import Function, Instruction
from burnish.ir.printer import print_function
from burnish.ir.types import DOUBLE, Type, VectorType
from burnish.ir.values import Aggregate, Constant, Value, parse_float
from burnish.passes.floating_point.known_values import KnownValues
from burnish.passes.floating_point.operations import Kind, kind_of
from burnish.passes.floating_point.pinning import may_be_fused_or_not, may_choose_a_zero, tie_winner
from burnish.semantics.operations import intrinsic_name

_WITH_IN_ORDER_REDUCTIONS = ("aarch64", "arm64", "riscv")
_REDUCTIONS = ("llvm.vector.reduce.fadd.", "llvm.vp.reduce.fadd.")
#: LLVM writes a `float` as the double of the same value.
_CONSTANT = re.compile(r"\b(?:0x[0-9A-F]+|\d\.\d+e[-+]\d+)\b")
_FRACTION_BITS = 52
#: A result with no more significant bits than this, such as 7 or 0.375, counts as exact.
_SHORT = 12


class _Form(NamedTuple):
    """What stays the same of an open operation when it is only copied or vectorised."""

    name: str | None
    type: Type
    #: For each operand, if LLVM may know enough of them to fold it.
    constants: tuple[frozenset[Value], ...]


def may_have_chosen(before: Function, after: Function) -> bool:
    """Whether clang's pipeline, from `before` to `after`, may have given an open operation another result."""
    if all(kind_of(call) is Kind.EXACT for call in before.having(["call"])):
        return False
    forms = _forms(before)
    if forms != _forms(after) or _may_have_split_sum(before, after) or _may_have_reordered_extrema(before, after):
        return True
    # One copy of several may be gone. LLVM keeps no record of what it folds, so the results are found by their form.
    return any(each.constants for each in forms) and not _long_significands(after) <= _long_significands(before)


def _forms(function: Function) -> set[_Form]:
    known, forms = KnownValues(CFG.of(function), barriers=False), set()
    for call in function.having(["call"]):
        places = known.known_arguments(call)
        has_known_product = may_be_fused_or_not(call) and places[:2] == [1, 2]
        if has_known_product or kind_of(call) in (Kind.FOLDABLE, Kind.UNKNOWN):
            forms.add(_form(call, may_fold=bool(places)))
    return forms


def _form(call: Instruction, may_fold: bool = True) -> _Form:
    constants = tuple(map(_constants, call.arguments)) if may_fold else ()
    return _Form(intrinsic_name(call) or call.callee, call.type.scalar, constants)


def _constants(value: Value) -> frozenset[Value]:
    members = value.members if isinstance(value, Aggregate) else [value]
    return frozenset(each for each in members if isinstance(each, Constant))


def _long_significands(function: Function) -> set[int]:
    """Without trailing zeros, so that a constant is the same after an exact change of its sign, scale or type."""
    found = set()
    for constant in _CONSTANT.findall(print_function(function)):
        significand = 1 << _FRACTION_BITS | parse_float(DOUBLE, constant).bits % (1 << _FRACTION_BITS)
        found.add(significand // (significand & -significand))
    return {significand for significand in found if significand.bit_length() > _SHORT}


def _may_have_split_sum(before: Function, after: Function) -> bool:
    """A sum of products in order is no longer fused, even where the vectoriser has only interleaved it."""
    if not after.module.triple.startswith(_WITH_IN_ORDER_REDUCTIONS):
        return False
    addends = (call.arguments[2] for call in before.having(["call"]) if may_be_fused_or_not(call))
    reduces = any((call.callee or "").startswith(_REDUCTIONS) for call in after.having(["call"]))
    terms = (term for item in after.having(["fadd"]) for term in item.operands)
    return "phi" in map(_opcode, addends) and (reduces or "fmul" in map(_opcode, terms))


def _may_have_reordered_extrema(before: Function, after: Function) -> bool:
    """The vectorisers swap the operands of `fmin` and `fmax`, and split a running one."""
    if not any(map(may_choose_a_zero, before.having(["call"]))):
        return False
    old, new = ([call for call in each.having(["call"]) if kind_of(call) is Kind.EXTREMUM] for each in (before, after))
    loops = filter(None, (CFG.of(after).loop_of.get(call.block) for call in new))
    is_split = any("isvectorized" in each for loop in loops for each in loop.properties(loop.latches[0]))
    is_wide = any(isinstance(call.type, VectorType) for call in new)
    old_forms, new_forms = ({(_form(call), tie_winner(call)) for call in calls} for calls in (old, new))
    return is_split or is_wide or old_forms != new_forms


def _opcode(value: Value) -> str | None:
    return value.opcode if isinstance(value, Instruction) else None
