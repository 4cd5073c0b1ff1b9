"""Finds the negations that code generation for Arm may merge with a fused product.

It makes one instruction of `-(a * b + c)`, which computes `-a * b - c`. Where the sum cancels, that is 0 and not -0.
It does so only for scalars within one block, so the sign depends on how LLVM has unrolled or vectorised the code.
"""

from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.values import Value
from burnish.passes.floating_point.operations import floating_operands, operation_name

ARM = ("aarch64", "arm", "thumb")
#: Code generation may see through these.
_MOVES = ("select", "freeze", "extractelement", "insertelement", "shufflevector")


def may_merge_a_negation(function: Function) -> bool:
    """LLVM must be done with the function, since it may yet bring the two together or part them."""
    if not function.module.triple.startswith(ARM):
        return False
    negations = (item for item in function.having(["fneg"]) if "nsz" not in item.flags)
    return any(_may_share_block(product, item) for item in negations for product in _negated_products(item))


def is_fused_on_arm(item: Instruction) -> bool:
    """Or may be, on a processor that has the instruction."""
    return operation_name(item) in ("fma", "fmuladd") and item.block.function.module.triple.startswith(ARM)


def _negated_products(negation: Instruction) -> list[Instruction]:
    sources = reachable(negation.operands, _moved)
    return [each for each in sources if isinstance(each, Instruction) and is_fused_on_arm(each)]


def _may_share_block(product: Instruction, negation: Instruction) -> bool:
    """Code generation merges some blocks, but moves no product out of its loop."""
    loop = CFG.of(product.block.function).loop_of.get(product.block)
    return loop is None or negation.block in loop


def _moved(value: Value) -> list[Value]:
    return floating_operands(value) if isinstance(value, Instruction) and value.opcode in _MOVES else []
