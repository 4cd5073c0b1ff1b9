"""Finds the comparisons with zero that code generation for Arm may turn into an instruction with another result.

It makes `fminnm` of `x < 0 ? x : 0`, which gives -0 for -0 where C gives 0. Whether it does depends on the width of the
vector and on the comparison's other uses, and so on how LLVM has unrolled or vectorised the code.
"""

from burnish.ir.builder import Builder
from burnish.ir.model import Function, Instruction
from burnish.ir.values import Aggregate, ConstFloat, Value, Zero
from burnish.passes.floating_point.negations import ARM

#: By the predicate: the place of the zero among the select's operands, and whether the harmful one is -0.
_HARMFUL = {"olt": (2, False), "ogt": (2, True), "ult": (1, False), "ugt": (1, True)}


def may_clamp_to_other_zero(function: Function) -> bool:
    """LLVM must be done with the function, since it may yet make a select of a branch."""
    return function.module.triple.startswith(ARM) and any(map(_is_harmful, function.having(["select"])))


def with_exact_clamps(function: Function) -> Function:
    """The function, or a copy whose clamps give C's zero, since code generation does not see through a freeze."""
    if not may_clamp_to_other_zero(function):
        return function
    copy, _ = function.copy()
    for select in list(filter(_is_harmful, copy.having(["select"]))):
        select.operands[0] = Builder.before(select).freeze(select.operands[0])
    return copy


def _is_harmful(select: Instruction) -> bool:
    test = select.operands[0]
    if not isinstance(test, Instruction) or test.opcode != "fcmp" or test.predicate not in _HARMFUL:
        return False
    place, is_negative = _HARMFUL[test.predicate]
    is_clamp = select.operands[3 - place] is test.operands[0] and "nsz" not in select.flags
    return is_clamp and is_negative in _signs_of_zeros(select.operands[place])


def _signs_of_zeros(value: Value) -> set[bool]:
    if isinstance(value, Aggregate):
        return set().union(*map(_signs_of_zeros, value.members))
    if isinstance(value, ConstFloat) and value.bits.bit_count() == value.is_negative:
        return {value.is_negative}
    return {False} if isinstance(value, Zero) else set()
