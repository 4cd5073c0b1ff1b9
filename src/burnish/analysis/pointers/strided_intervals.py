"""Strided intervals of offsets within an object, and how address arithmetic moves them. Fields need no types."""

from math import gcd
from typing import NamedTuple

from burnish.ir.layout import DataLayout
from burnish.ir.model import Instruction
from burnish.ir.types import ArrayType, StructType, Type, VectorType, member_type
from burnish.ir.values import ConstExpr, ConstInt, Value

UNBOUNDED = 1 << 62


class Move(NamedTuple):
    """Adds `offset`, and then any multiple of `stride` up to `span`. If it `roams`, any multiple, up or down."""

    offset: int = 0
    stride: int = 0
    span: int = 0
    roams: bool = False

    def then(self, other: "Move") -> "Move":
        if self is STAY:
            return other
        span = min(self.span + other.span, UNBOUNDED)
        return Move(self.offset + other.offset, gcd(self.stride, other.stride), span, self.roams or other.roams)


STAY = Move()
ROAM = Move(0, 1, 0, True)


class StridedInterval(NamedTuple):
    """The offsets `low`, `low + stride`, ... up to `high`. A single offset has stride 0."""

    low: int
    high: int
    stride: int

    def moved(self, move: Move) -> "StridedInterval":
        stride = gcd(self.stride, move.stride)
        low = self.low + move.offset
        if move.roams or (self.high == UNBOUNDED and self.low < self.stride):
            return StridedInterval(low % stride, UNBOUNDED, stride)
        is_unbounded = self.high == UNBOUNDED or move.span == UNBOUNDED
        return StridedInterval(low, UNBOUNDED if is_unbounded else self.high + move.offset + move.span, stride)

    def overlaps(self, size: int, other: "StridedInterval", other_size: int) -> bool:
        """Whether `size` bytes at one of these offsets can meet `other_size` bytes at one of the other's."""
        if self.low >= other.high + other_size or other.low >= self.high + size:
            return False
        period = gcd(self.stride, other.stride)
        if not period:
            return True
        distance = (other.low - self.low) % period
        return distance < size or distance > period - other_size


START = StridedInterval(0, 0, 0)
ANYWHERE = StridedInterval(0, UNBOUNDED, 1)


def exactly(offset: int) -> StridedInterval:
    return StridedInterval(offset, offset, 0)


def move_of(address: Instruction | ConstExpr, layout: DataLayout, *, is_kept: bool, may_be_end: bool = False) -> Move:
    """What a getelementptr does. A result that `is_kept` may be one past the end, or go round a loop as in `p++`."""
    assert address.element_type is not None
    current: Type = address.element_type
    _, *indices = address.operands
    if not indices:
        return STAY
    move = _pointer_arithmetic(indices[0], layout.size(current), is_kept)
    may_overrun = _is_last_member(address.operands[0])
    for index in indices[1:]:
        if isinstance(current, StructType):
            if not isinstance(index, ConstInt):
                return ROAM
            move = move.then(Move(layout.field_offsets(current)[index.value]))
            may_overrun, current = index.value == len(current.fields) - 1, current.fields[index.value]
        else:
            count = current.count if isinstance(current, ArrayType | VectorType) and not may_overrun else 0
            current = member_type(current, 0)
            move = move.then(_subscript(index, layout.size(current), count, is_kept or may_be_end))
            may_overrun = False
    return move


def member_size(pointer: Value, layout: DataLayout) -> int | None:
    """The size of the struct member that a pointer names, or whose array decays to it. None if there may be more."""
    if not isinstance(pointer, Instruction) or pointer.opcode != "getelementptr" or len(pointer.operands) != 3:
        return None
    base, _, index = pointer.operands
    if not isinstance(index, ConstInt):
        return None
    if isinstance(pointer.element_type, StructType):
        member = pointer.element_type.fields[index.value]
        return None if isinstance(member, ArrayType) and _is_last_member(pointer) else layout.size(member)
    return member_size(base, layout) if isinstance(pointer.element_type, ArrayType) and not index.value else None


def _pointer_arithmetic(index: Value, size: int, is_kept: bool) -> Move:
    if not size or (isinstance(index, ConstInt) and not index.value):
        return STAY
    if isinstance(index, ConstInt):
        return Move(0, abs(index.signed) * size, 0, True) if is_kept else Move(index.signed * size)
    return Move(0, size, 0, True)


def _subscript(index: Value, size: int, count: int, may_be_end: bool) -> Move:
    """A count of 0 is not known."""
    if isinstance(index, ConstInt):
        return Move(index.signed * size)
    return Move(0, size, (count - 1 + may_be_end) * size if count else UNBOUNDED) if size else STAY


def _is_last_member(pointer: Value) -> bool:
    """Programs allocate room beyond an array that ends a struct or is in a union, whatever length it declares."""
    if not isinstance(pointer, Instruction) or not isinstance(pointer.element_type, StructType):
        return False
    index = pointer.operands[-1] if pointer.opcode == "getelementptr" else None
    return isinstance(index, ConstInt) and index.value == len(pointer.element_type.fields) - 1
