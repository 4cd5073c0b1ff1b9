"""Finds the negations that code generation for Arm may merge with a fused product.

It makes one instruction of `-(a * b + c)`, which computes `-a * b - c`. Where the sum cancels, that is 0 and not -0.
It does so only for scalars within one block, so the sign depends on how LLVM has unrolled or vectorised the code.
"""

from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.values import Value
from burnish.passes.floating_point.operations import floating_operands
from burnish.semantics.operations import intrinsic_name

_ARM = ("aarch64", "arm", "thumb")
#: Code generation may see through these.
_MOVES = ("select", "freeze", "extractelement", "insertelement", "shufflevector")


def may_merge_a_negation(function: Function) -> bool:
    """LLVM must be done with the function, since it may yet bring the two together or part them."""
    if not function.module.triple.startswith(_ARM):
        return False
    negations = (item for item in function.having(["fneg"]) if "nsz" not in item.flags)
    return any(_may_meet(item, each) for item in negations for each in reachable(item.operands, _moved))


def is_fused_on_arm(item: Instruction) -> bool:
    """Or may be, on a processor that has the instruction."""
    return intrinsic_name(item) in ("fma", "fmuladd") and item.block.function.module.triple.startswith(_ARM)


def _may_meet(negation: Instruction, value: Value) -> bool:
    """Code generation merges some blocks, but none in a loop with one after it."""
    if not isinstance(value, Instruction) or not is_fused_on_arm(value):
        return False
    loop = CFG.of(value.block.function).loop_of.get(value.block)
    return loop is None or negation.block in loop


def _moved(value: Value) -> list[Value]:
    return floating_operands(value) if isinstance(value, Instruction) and value.opcode in _MOVES else []
