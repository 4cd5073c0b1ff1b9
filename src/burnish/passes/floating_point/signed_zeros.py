"""Finds each `fmin` and `fmax` that may have to choose between 0 and -0, and which of them clang's code gives.

C allows either. On x86, which one comes out depends on what LLVM knows of the operands, and so on how it has unrolled
or vectorised the code around them.
"""

from collections.abc import Collection

from burnish.ir.graph import postorder, reachable
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.types import DOUBLE, FLOAT, Type, VectorType
from burnish.ir.values import Aggregate, Constant, ConstFloat, Poison, Value
from burnish.passes.floating_point.operations import floating_operands, is_fused
from burnish.semantics.operations import intrinsic_name, operands_of

_EXTREMA = ("minnum", "maxnum")
_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "fma", "fmuladd")
#: These and the depth are those of LLVM's `SelectionDAG::isKnownNeverNaN`.
_KEEP_A_NUMBER = frozenset(
    ["fneg", "fpext", "fptrunc", "fabs", "copysign", "canonicalize", "exp", "exp2", "exp10", "ldexp"]
    + ["ftrunc", "floor", "ceil", "round", "roundeven", "rint", "nearbyint"]
)
_DEPTH = 6


def may_choose_a_zero(item: Instruction) -> bool:
    """The instructions of AArch64 and RISC-V take -0 to be less than 0, as LLVM's optimiser does."""
    if not may_give_either_zero(item):
        return False
    has_instruction = bool(is_fused(item))
    return item.block.function.module.triple.startswith("x86_64") or not has_instruction


def may_give_either_zero(item: Instruction) -> bool:
    """Unless the program has said that it does not care."""
    if intrinsic_name(item) not in _EXTREMA or "nsz" in item.flags:
        return False
    bound = _constant_bound(item)
    if bound is not None and bound.bits and not _is_negative_zero(bound):
        return False
    return any(_may_be_negative_zero(each) for each in reachable(_choices(item), _choices) if not _choices(each))


def is_rectifier(call: Instruction) -> bool:
    """`fmax(x, 0)` gives 0 when folded, and at run time too, unless it shares a vector with some other `fmax`."""
    bound = _constant_bound(call)
    return intrinsic_name(call) == "maxnum" and bound is not None and not bound.bits and tie_winner(call) == 1


def _constant_bound(call: Instruction) -> ConstFloat | None:
    """The second operand, if it is one constant in all lanes."""
    second = call.arguments[1]
    first_lane, *others = set(second.members) if isinstance(second, Aggregate) else [second]
    return first_lane if isinstance(first_lane, ConstFloat) and not others else None


def _choices(value: Value) -> list[Value]:
    """The values of which it is one, if it only chooses."""
    if not isinstance(value, Instruction):
        return []
    if value.opcode == "select":
        return value.operands[1:]
    return list(operands_of(value)) if value.opcode == "phi" or intrinsic_name(value) in _EXTREMA else []


def _may_be_negative_zero(value: Value) -> bool:
    if isinstance(value, ConstFloat):
        return _is_negative_zero(value)
    return not isinstance(value, Instruction) or intrinsic_name(value) != "fabs"


def _is_negative_zero(constant: ConstFloat) -> bool:
    return constant.is_negative and constant.bits.bit_count() == 1


def tie_winner(call: Instruction, guesses: bool = False) -> int | None:
    """Which operand x86's `fmin` or `fmax` gives for 0 and -0: the second, if that is known to be no NaN.

    Code generation may first rewrite an expression, or split its block at a select or a division, and then no longer
    know. So for all but a constant that answer is a guess.
    """
    function = call.block.function
    features = function.target_features
    uses_sse = "+sse2" in features and "+avx10.2" not in features and "minsize" not in function.attributes
    if not uses_sse or call.type.scalar not in (FLOAT, DOUBLE) or "nnan" in call.flags:
        return None
    first, second = call.arguments
    if isinstance(second, Constant):
        # LLVM has folded any call with a constant NaN.
        return None if _constant_bound(call) is None or _is_padded(call.type) else 1
    # Code generation sees one block at a time, and under `optnone` one instruction.
    if guesses and "optnone" not in function.attributes and _is_seen_as_number(second, call.block, _DEPTH):
        return 1
    is_direct = guesses or _is_legal(call.type, features)
    return 0 if is_direct and _is_opaque(second) and not isinstance(first, Constant) else None


def winner_first(call: Instruction) -> list[Value]:
    return call.arguments[::-1] if tie_winner(call, guesses=True) else call.arguments


def _is_legal(type: Type, features: Collection[str]) -> bool:
    """Any other vector is lowered late: after stores are forwarded, and `fmax(a, b)` is merged with `fmax(b, a)`."""
    if not isinstance(type, VectorType):
        return True
    bits = type.count * (32 if type.element is FLOAT else 64)
    return bits == 128 or (bits == 256 and "+avx" in features)


def _is_padded(type: Type) -> bool:
    """Code generation fills the rest of a register with undefined lanes, and takes those for possible NaNs."""
    if not isinstance(type, VectorType):
        return False
    return type.count.bit_count() != 1 or (type.count, type.element) == (2, FLOAT)


def _is_seen_as_number(value: Value, block: Block, depth: int) -> bool:
    if isinstance(value, Argument):
        return block is block.function.entry and "nan" in value.attributes.get("nofpclass", "").split()
    if not isinstance(value, Instruction) or value.block is not block or not depth:
        return isinstance(value, Constant) and bool(depth)
    name = intrinsic_name(value) or value.opcode
    numbers = (_is_seen_as_number(each, block, depth - 1) for each in operands_of(value)[name == "select" :])
    if name in _EXTREMA:
        return any(numbers)
    if name == "select":
        return value.operands[0].type.scalar is value.operands[0].type and all(numbers)
    return name in ("sitofp", "uitofp") or (name in _KEEP_A_NUMBER and next(numbers))


def _is_opaque(value: Value) -> bool:
    """Whether code generation is sure not to know that it is a number."""
    opaque: set[Value] = set()
    for each in postorder([value], _seen_operands):
        if _is_opaque_given(each, opaque):
            opaque.add(each)
    return value in opaque


def _is_opaque_given(value: Value, opaque: Collection[Value]) -> bool:
    """`opaque` has those of its operands that are."""
    if isinstance(value, Argument):
        return "nofpclass" not in value.attributes
    if not isinstance(value, Instruction) or "nnan" in value.flags or (value.site and "nofpclass" in value.site.result):
        return False
    verdicts = [each in opaque for each in _seen_operands(value)]
    if (intrinsic_name(value) or value.opcode) in _ARITHMETIC:
        return any(verdicts)
    return all(verdicts) if verdicts else _hides_operands(value)


def _seen_operands(value: Value) -> list[Value]:
    if not isinstance(value, Instruction) or _hides_operands(value):
        return []
    return [each for each in floating_operands(value) if not isinstance(each, Poison)]


def _hides_operands(item: Instruction) -> bool:
    return item.opcode in ("load", "phi") or (item.site is not None and intrinsic_name(item) is None)
