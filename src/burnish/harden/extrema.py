"""Keeps clang's choice between 0 and -0 in `fmin` and `fmax`, which C and the IR leave open.

Of equal operands, x86 code gives the first, unless the code generator sees within the block that the second is no NaN.
A check ends the block before the call. So hardened code passes such an operand first.
"""

from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.values import Constant, Value
from burnish.semantics.determinism import EXTREMA, is_extremum
from burnish.semantics.operations import intrinsic_name, operands_of

#: These and the depth are those of LLVM's `SelectionDAG::isKnownNeverNaN`.
_KEEP_A_NUMBER = frozenset(
    ["fneg", "fpext", "fptrunc", "fabs", "copysign", "canonicalize", "exp", "exp2", "exp10", "ldexp"]
    + ["ftrunc", "floor", "ceil", "round", "roundeven", "rint", "nearbyint"]
)
_DEPTH = 6


def prefers_second(call: Instruction) -> bool:
    """Whether it is an `fmin` or `fmax` that would lose its preference for the second operand."""
    if not is_extremum(call) or "nnan" in call.flags or isinstance(call.arguments[1], Constant):
        return False
    is_optimised = "optnone" not in call.block.function.attributes
    return is_optimised and _is_seen_as_number(call.arguments[1], call.block, _DEPTH)


def _is_seen_as_number(value: Value, block: Block, depth: int) -> bool:
    if isinstance(value, Argument):
        return block is block.function.entry and "nan" in value.attributes.get("nofpclass", "").split()
    if not isinstance(value, Instruction) or value.block is not block or not depth:
        return isinstance(value, Constant) and bool(depth)
    name = intrinsic_name(value) or value.opcode
    numbers = (_is_seen_as_number(each, block, depth - 1) for each in operands_of(value)[name == "select" :])
    if name in EXTREMA:
        return any(numbers)
    if name == "select":
        return value.operands[0].type.scalar is value.operands[0].type and all(numbers)
    return name in ("sitofp", "uitofp") or (name in _KEEP_A_NUMBER and next(numbers))
