"""The fault model: what a site is, and what an instruction means once a flip may have broken its promises."""

from dataclasses import replace

from burnish.errors import Unsupported
from burnish.ir.layout import DataLayout
from burnish.ir.model import Function, Instruction
from burnish.ir.types import VOID, Type
from burnish.semantics.integers import EDGE_POISON
from burnish.semantics.operations import operation_of
from burnish.semantics.table import Operation, lane_types


def sites(function: Function) -> list[Instruction]:
    return [instruction for instruction in function.instructions() if instruction.type is not VOID]


def machine_operation(instruction: Instruction) -> Operation | None:
    """The instruction's entry in the table, without `nsw` and its kin: they promise nothing after a flip."""
    op = operation_of(instruction)
    return replace(op, flags=op.flags & {EDGE_POISON}) if op and op.flags else op


def lane_widths(layout: DataLayout, type: Type) -> tuple[int, ...]:
    """A value that has no fixed size, such as a token, counts as one bit."""
    try:
        return tuple(map(layout.bits, lane_types(type)))
    except Unsupported:
        return (1,)
