"""Finds each `fmin` and `fmax` that may have to choose between 0 and -0.

C allows either. On x86, which one comes out depends on what LLVM knows of the operands, and so on how it has unrolled
or vectorised the code around them.
"""

from burnish.ir.graph import reachable
from burnish.ir.model import Instruction
from burnish.ir.values import ConstFloat, Value
from burnish.semantics.determinism import EXTREMA
from burnish.semantics.operations import intrinsic_name, operands_of


def may_give_either_zero(item: Instruction) -> bool:
    """Unless the program has said that it does not care. `fmax(x, 0)` always gives 0, at run time and when folded."""
    name = intrinsic_name(item)
    if name not in EXTREMA or "nsz" in item.flags:
        return False
    bound = item.arguments[1]
    if isinstance(bound, ConstFloat) and not _is_negative_zero(bound) and (bound.bits or name == "maxnum"):
        return False
    return any(_may_be_negative_zero(each) for each in reachable(_choices(item), _choices) if not _choices(each))


def _choices(value: Value) -> list[Value]:
    """The values of which it is one, if it only chooses."""
    if not isinstance(value, Instruction):
        return []
    if value.opcode == "select":
        return value.operands[1:]
    return list(operands_of(value)) if value.opcode == "phi" or intrinsic_name(value) in EXTREMA else []


def _may_be_negative_zero(value: Value) -> bool:
    if isinstance(value, ConstFloat):
        return _is_negative_zero(value)
    return not isinstance(value, Instruction) or intrinsic_name(value) != "fabs"


def _is_negative_zero(constant: ConstFloat) -> bool:
    return constant.is_negative and constant.bits.bit_count() == 1
