"""Finds the indices by which a read looks up digits.

A program may spell an address by a table, as in `"0123456789abcdef"[address & 15]`, and read it back by another. What
is read then tells as much as the index does. To assume that of every array would let each length and offset carry
addresses into all data, so other indices leave only the weaker mark that `solver` describes.
"""

from collections.abc import Sequence

from burnish.ir.model import Instruction
from burnish.ir.module import Module
from burnish.ir.types import I8
from burnish.ir.values import ConstExpr, ConstInt, Symbol, Value
from burnish.semantics.operations import intrinsic_name

_KEEPS_DIGIT = ("zext", "sext", "trunc", "add", "sub", "or", "shl", "mul")
_MAKES_DIGIT = ("and", "lshr", "ashr", "urem", "srem")


def digits_looked_up(module: Module, address: Value) -> list[Value]:
    """Any index of a constant, and others that are a few bits of a number. A global may be a table of strings."""
    indices: list[Value] = []
    base = address
    while step := _step(base):
        base, *more = step
        indices += more
    table = module.variables.get(base.name) if isinstance(base, Symbol) else None
    if table and table.definition.kind == "constant":
        return indices
    return list(filter(_is_digit, indices if table else _step(address)[1:]))


def _step(pointer: Value) -> Sequence[Value]:
    """The pointer by which this one was found, and then the indices."""
    if isinstance(pointer, Instruction | ConstExpr) and pointer.opcode in ("getelementptr", "load"):
        return pointer.operands
    if isinstance(pointer, Instruction) and intrinsic_name(pointer) == "load.relative":
        return pointer.arguments
    return ()


def _is_digit(index: Value) -> bool:
    while index.type is not I8 and isinstance(index, Instruction) and index.opcode in _KEEPS_DIGIT:
        if not all(isinstance(each, ConstInt) for each in index.operands[1:]):
            return False
        index = index.operands[0]
    if not isinstance(index, Instruction) or index.opcode not in _MAKES_DIGIT:
        return index.type is I8
    # A negative mask rounds an offset, and keeps nearly all its bits.
    return not (isinstance(mask := index.operands[1], ConstInt) and mask.signed < 0)
