"""Rewrites open operations into exact ones, with the result that code generation gives them in clang's code.

llvm.fmuladd(a, b, c)    =>    llvm.fma(a, b, c),  or  a * b + c  where the processor cannot fuse
llvm.maxnum(a, b)        =>    isnan(a) || b > a ? b : a          on x86
"""

from collections.abc import Callable

from burnish.ir.builder import Builder
from burnish.ir.edit import remove, replace_uses
from burnish.ir.model import TAIL_MARKERS, Function, Instruction
from burnish.ir.types import I1, shaped_like
from burnish.ir.values import Constant, Value, zero
from burnish.passes.floating_point.operations import is_fused, may_be_fused_or_not
from burnish.passes.floating_point.signed_zeros import may_choose_a_zero, tie_winner, winner_first
from burnish.semantics.operations import intrinsic_name


def with_pinned_products(function: Function) -> Function:
    """The function, or a copy in which each `llvm.fmuladd` is fused or split."""
    return _rewritten(function, lambda call: may_be_fused_or_not(call) and is_fused(call) is not None, _pin_product)


def with_pinned_extrema(function: Function, guesses: bool = False) -> Function:
    """The function, or a copy with comparisons for `fmin` and `fmax`. It must be as clang left it."""

    def is_open(call: Instruction) -> bool:
        return may_choose_a_zero(call) and tie_winner(call, guesses) is not None

    return _rewritten(function, is_open, _pin_extremum)


def _rewritten(
    function: Function, is_open: Callable[[Instruction], bool], pin: Callable[[Instruction], Value]
) -> Function:
    calls = list(filter(is_open, function.having(["call"])))
    if not calls:
        return function
    copy, value_map = function.copy()
    calls = list(map(value_map.instruction, calls))
    replace_uses(copy, {call: pin(call) for call in calls})
    remove(calls)
    return copy


def _pin_product(call: Instruction) -> Value:
    builder, (left, right, addend) = Builder.before(call), call.arguments
    if is_fused(call):
        made = [builder.intrinsic("fma", call.type, left, right, addend)]
    else:
        product = builder.binary("fmul", left, right)
        made = [product, builder.binary("fadd", product, addend)]
    for item in made:
        item.flags, item.metadata = call.flags - TAIL_MARKERS, dict(call.metadata)
    return made[-1]


def _pin_extremum(call: Instruction) -> Value:
    builder, (kept, other) = Builder.before(call), winner_first(call)

    def test(predicate: str, left: Value, right: Value) -> Value:
        return builder.insert(Instruction("fcmp", shaped_like(call.type, I1), [left, right], predicate=predicate))

    best = builder.select(test("ogt" if intrinsic_name(call) == "maxnum" else "olt", other, kept), other, kept)
    return best if isinstance(kept, Constant) else builder.select(test("uno", kept, zero(kept.type)), other, best)
