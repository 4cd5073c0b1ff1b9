"""Constant folding: the table of operations over Python integers."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from burnish.ir.types import FloatType, IntType, Type, VectorType
from burnish.ir.values import Aggregate, Constant, ConstFloat, ConstInt, Poison, Value, members_of
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.hostfloat import accelerated
from burnish.semantics.operations import apply
from burnish.semantics.softfloat import Arithmetic
from burnish.semantics.table import Lane, Lanes, Operation


class Word(NamedTuple):
    value: int
    bits: int

    @property
    def signed(self) -> int:
        return self.value - (self.value >> (self.bits - 1) << self.bits)


class Integers(Algebra[Word, bool]):
    true = True
    false = False

    def const(self, value: int, bits: int) -> Word:
        return Word(value & ((1 << bits) - 1), bits)

    def bits(self, a: Word) -> int:
        return a.bits

    def add(self, a: Word, b: Word) -> Word:
        return self.const(a.value + b.value, a.bits)

    def sub(self, a: Word, b: Word) -> Word:
        return self.const(a.value - b.value, a.bits)

    def mul(self, a: Word, b: Word) -> Word:
        return self.const(a.value * b.value, a.bits)

    def udiv(self, a: Word, b: Word) -> Word:
        return Word(a.value // (b.value or 1), a.bits)

    def urem(self, a: Word, b: Word) -> Word:
        return Word(a.value % (b.value or 1), a.bits)

    def sdiv(self, a: Word, b: Word) -> Word:
        magnitude = abs(a.signed) // abs(b.signed or 1)
        return self.const(-magnitude if (a.signed < 0) != (b.signed < 0) else magnitude, a.bits)

    def srem(self, a: Word, b: Word) -> Word:
        return self.sub(a, self.mul(self.sdiv(a, b), b))

    def and_(self, a: Word, b: Word) -> Word:
        return Word(a.value & b.value, a.bits)

    def or_(self, a: Word, b: Word) -> Word:
        return Word(a.value | b.value, a.bits)

    def xor(self, a: Word, b: Word) -> Word:
        return Word(a.value ^ b.value, a.bits)

    def shl(self, a: Word, b: Word) -> Word:
        return self.const(a.value << min(b.value, a.bits), a.bits)

    def lshr(self, a: Word, b: Word) -> Word:
        return Word(a.value >> min(b.value, a.bits), a.bits)

    def ashr(self, a: Word, b: Word) -> Word:
        return self.const(a.signed >> min(b.value, a.bits), a.bits)

    def zext(self, a: Word, bits: int) -> Word:
        return Word(a.value, bits)

    def sext(self, a: Word, bits: int) -> Word:
        return self.const(a.signed, bits)

    def extract(self, a: Word, low: int, bits: int) -> Word:
        return self.const(a.value >> low, bits)

    def ite(self, condition: bool, a: Word, b: Word) -> Word:
        return a if condition else b

    def eq(self, a: Word, b: Word) -> bool:
        return a.value == b.value

    def ult(self, a: Word, b: Word) -> bool:
        return a.value < b.value

    def slt(self, a: Word, b: Word) -> bool:
        return a.signed < b.signed

    def not_(self, condition: bool) -> bool:
        return not condition

    def all(self, *conditions: bool) -> bool:
        return all(conditions)

    def any(self, *conditions: bool) -> bool:
        return any(conditions)

    def reverse(self, a: Word, unit: int) -> Word:
        digits = f"{a.value:0{a.bits}b}"
        groups = [digits[start : start + unit] for start in range(0, a.bits, unit)]
        return Word(int("".join(reversed(groups)), 2), a.bits)

    def popcount(self, a: Word) -> Word:
        return Word(a.value.bit_count(), a.bits)

    def leading_zeros(self, a: Word) -> Word:
        return Word(a.bits - a.value.bit_length(), a.bits)

    def trailing_zeros(self, a: Word) -> Word:
        return Word((a.value & -a.value).bit_length() - 1 if a.value else a.bits, a.bits)

    def arithmetic(self, operation: Arithmetic, *operands: Word) -> Word:
        return Word(float_function(operation)(*(operand.value for operand in operands)), operation.type.bits)


INTEGERS = Integers()


@cache
def float_function(operation: Arithmetic) -> Callable[..., int]:
    """`operation` on bit patterns that are plain integers."""
    bits = operation.operand_type.bits
    return accelerated(operation, lambda *values: operation.exactly(INTEGERS, *(Word(a, bits) for a in values)).value)


def constant_lanes(alg: Algebra[T, B], value: Value) -> Lanes[T, B] | None:
    """The lanes of a constant made of numbers and poison; None for any other value, `undef` included."""
    if isinstance(value, ConstInt):
        return (Lane(alg.const(value.value, value.type.bits), alg.false),)
    if isinstance(value, ConstFloat):
        return (Lane(alg.const(value.bits, value.type.bits), alg.false),)
    if isinstance(value.type, IntType | FloatType):
        return (Lane(alg.const(0, value.type.bits), alg.true),) if isinstance(value, Poison) else None
    if not isinstance(value, Constant) or not isinstance(value.type, VectorType):
        return None
    members = [constant_lanes(alg, member) for member in members_of(value) or ()]
    return tuple(lanes[0] for lanes in members if lanes) if members and all(members) else None


def fold(op: Operation, operands: Sequence[Value]) -> Constant | None:
    """The result of `op` on constants; None if an operand is not one, or running it would be undefined."""
    inputs = [constant_lanes(INTEGERS, operand) for operand in operands]
    if not all(inputs) or not isinstance(op.type.scalar, IntType | FloatType):
        return None
    result = apply(INTEGERS, op, [lanes for lanes in inputs if lanes])
    if result.undefined:
        return None
    members = tuple(_constant(op.type.scalar, lane) for lane in result.lanes)
    return Aggregate(op.type, members) if isinstance(op.type, VectorType) else members[0]


def _constant(type: Type, lane: Lane[Word, bool]) -> Constant:
    if lane.poison:
        return Poison(type)
    if isinstance(type, FloatType):
        return ConstFloat(type, lane.value.value)
    assert isinstance(type, IntType)
    return ConstInt(type, lane.value.value)
