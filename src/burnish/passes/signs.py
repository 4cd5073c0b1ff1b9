"""Finds the functions in which LLVM, optimising them again, might give a number another sign than in clang's code.

Where two NaNs meet, LLVM may pass on either, and `signbit(a + b)` makes an ordinary number of that choice. It also
moves a negation through a product, and converts an unsigned integer by a subtraction. Both keep the bits only when
rounding to nearest.
"""

from collections.abc import Sequence

from burnish.analysis.fp_environment import rounds
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import I32, FloatType, IntType
from burnish.ir.values import Aggregate, ConstFloat, Value
from burnish.passes.rounding import is_approximate
from burnish.semantics.operations import intrinsic_name, operands_of

#: What writes the whole control register may also enable traps, so `exception_flags` objects to it.
_MODE_SETTERS = ("fesetround", "llvm.set.rounding")


def sign_objection(functions: Sequence[Function], module: Module) -> str | None:
    """To a change of the first, into which LLVM may inline the others."""
    code = [item for function in functions for item in function.instructions()]
    if any(map(_reads_sign_of_result, code)):
        return "the function uses the sign or bits of a result, which for a NaN depend on the code around it"
    sets_mode = any(name in module.functions for name in _MODE_SETTERS)
    if sets_mode and not is_approximate(functions[0]) and any(map(_assumes_symmetric_rounding, code)):
        return "this file sets the rounding mode, and the function's signs might then round differently"
    return None


def _reads_sign_of_result(item: Instruction) -> bool:
    """As `copysign` and `signbit` do. What is only loaded, passed in or chosen keeps its bits."""
    if intrinsic_name(item) != "copysign" and (item.opcode != "bitcast" or not isinstance(item.type.scalar, IntType)):
        return False

    def inputs(value: Value) -> list[Value]:
        operands = operands_of(value) if isinstance(value, Instruction) else ()
        return [each for each in operands if isinstance(each.type.scalar, FloatType)]

    sources = (each for each in reachable(inputs(item)[-1:], inputs) if isinstance(each, Instruction))
    return any(rounds(each) and inputs(each) and "nnan" not in each.flags for each in sources)


def _assumes_symmetric_rounding(item: Instruction) -> bool:
    if item.opcode == "uitofp":
        source = item.operands[0].type.scalar
        return isinstance(source, IntType) and source.bits >= I32.bits and "nneg" not in item.flags
    return item.opcode in ("fneg", "fsub") or (rounds(item) and any(map(_is_negative, item.operands)))


def _is_negative(value: Value) -> bool:
    if isinstance(value, Aggregate):
        return any(map(_is_negative, value.members))
    return isinstance(value, ConstFloat) and value.is_negative
