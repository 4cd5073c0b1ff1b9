"""Rewrites open operations into exact ones, with the result that code generation gives them in clang's code.

llvm.fmuladd(a, b, c)    =>    llvm.fma(a, b, c),  or  a * b + c  where the processor cannot fuse
llvm.maxnum(a, b)        =>    isnan(a) || b > a ? b : a          on x86
"""

from collections.abc import Callable

from burnish.ir.builder import Builder
from burnish.ir.edit import remove, replace_uses
from burnish.ir.model import TAIL_MARKERS, Argument, Function, Instruction
from burnish.ir.types import DOUBLE, FLOAT, I1, FloatType, shaped_like
from burnish.ir.values import Aggregate, Constant, Poison, Value, zero
from burnish.passes.floating_point.known_values import is_floating
from burnish.passes.floating_point.operations import Kind, kind_of
from burnish.passes.floating_point.signed_zeros import may_give_either_zero
from burnish.semantics.operations import intrinsic_name, operands_of

#: By the start of the triple: the features with which code generation fuses a `float`, and a `double`.
_FUSING_FEATURES = {
    ("x86_64",): {FLOAT: {"+fma", "+fma4"}, DOUBLE: {"+fma", "+fma4"}},
    ("aarch64", "arm64"): {FLOAT: {"+fp-armv8"}, DOUBLE: {"+fp-armv8"}},
    ("riscv",): {FLOAT: {"+f", "+zfinx"}, DOUBLE: {"+d", "+zdinx"}},
}
#: With one of these flags, the program has left the choice to the compiler wherever it could arise.
_FREE = frozenset(["contract", "reassoc"])
_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "fma", "fmuladd")


def with_pinned_products(function: Function) -> Function:
    """The function, or a copy in which each `llvm.fmuladd` is fused or split."""
    return _rewritten(function, lambda call: may_be_fused_or_not(call) and is_fused(call) is not None, _pin_product)


def with_pinned_extrema(function: Function) -> Function:
    """The function, or a copy with comparisons for `fmin` and `fmax`. It must be as clang left it."""
    return _rewritten(function, lambda call: may_choose_a_zero(call) and tie_winner(call) is not None, _pin_extremum)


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


def may_be_fused_or_not(item: Instruction) -> bool:
    return kind_of(item) is Kind.CONTRACTION and _FREE.isdisjoint(item.flags)


def is_fused(call: Instruction) -> bool | None:
    """None for a target or a type whose choice is not known here."""
    function = call.block.function
    features = function.target_features
    for triples, by_type in _FUSING_FEATURES.items():
        if function.module.triple.startswith(triples) and call.type.scalar in by_type and features:
            return not by_type[call.type.scalar].isdisjoint(features)
    return None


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


def may_choose_a_zero(item: Instruction) -> bool:
    """The instructions of AArch64 and RISC-V take -0 to be less than 0, as LLVM's optimiser does."""
    if not may_give_either_zero(item):
        return False
    has_instruction = bool(is_fused(item))
    return item.block.function.module.triple.startswith("x86_64") or not has_instruction


def tie_winner(call: Instruction) -> int | None:
    """Which operand x86's `fmin` or `fmax` gives for 0 and -0: the second, if that is known to be no NaN."""
    function = call.block.function
    features = function.target_features
    uses_sse = "+sse2" in features and "+avx10.2" not in features and "minsize" not in function.attributes
    if not uses_sse or call.type.scalar not in (FLOAT, DOUBLE) or "nnan" in call.flags:
        return None
    first, second = call.arguments
    if isinstance(second, Constant):
        # LLVM has folded any call with a constant NaN.
        return 1 if not isinstance(second, Aggregate) or len(set(second.members)) == 1 else None
    if isinstance(second, Instruction) and second.opcode == "sitofp" and isinstance(call.type, FloatType):
        # Code generation sees one block at a time, and under `optnone` one instruction.
        return 1 if second.block is call.block and "optnone" not in function.attributes else None
    return 0 if _is_opaque(second) and not isinstance(first, Constant) else None


def _is_opaque(value: Value) -> bool:
    """Whether code generation is sure not to know that it is a number."""
    if isinstance(value, Argument):
        return "nofpclass" not in value.attributes
    if not isinstance(value, Instruction) or "nnan" in value.flags or (value.site and "nofpclass" in value.site.result):
        return False
    if value.opcode in ("load", "phi") or (value.site and not intrinsic_name(value)):
        return True
    inputs = [each for each in operands_of(value) if is_floating(each) and not isinstance(each, Poison)]
    if (intrinsic_name(value) or value.opcode) in _ARITHMETIC:
        return any(map(_is_opaque, inputs))
    return bool(inputs) and all(map(_is_opaque, inputs))


def _pin_extremum(call: Instruction) -> Value:
    builder, winner = Builder.before(call), tie_winner(call)
    assert winner is not None
    kept, other = call.arguments[winner], call.arguments[1 - winner]

    def test(predicate: str, left: Value, right: Value) -> Value:
        return builder.insert(Instruction("fcmp", shaped_like(call.type, I1), [left, right], predicate=predicate))

    best = builder.select(test("ogt" if intrinsic_name(call) == "maxnum" else "olt", other, kept), other, kept)
    return best if isinstance(kept, Constant) else builder.select(test("uno", kept, zero(kept.type)), other, best)
