"""Known-bits analysis as an algebra, with which the interpreter tracks uninitialised bits.

`(uninitialised & ~7) | 5` has three known bits, and that is how a bit-field is first written.
"""

from collections.abc import Callable
from enum import Enum
from typing import Final, NamedTuple

from burnish.semantics.algebra import Algebra
from burnish.semantics.concrete import INTEGERS, Word, float_function
from burnish.semantics.softfloat import Arithmetic


class Unknown(Enum):
    """The value of a condition that depends on unknown bits."""

    UNKNOWN = "unknown"


UNKNOWN: Final = Unknown.UNKNOWN
Maybe = bool | Unknown


class Bits(NamedTuple):
    #: Zero in the unknown places.
    value: int
    unknown: int
    bits: int

    @property
    def greatest(self) -> int:
        return self.value | self.unknown


def _bits(value: int, unknown: int, bits: int) -> Bits:
    mask = (1 << bits) - 1
    return Bits(value & ~unknown & mask, unknown & mask, bits)


def _arithmetic(exact: Callable[[Word, Word], Word], a: Bits, b: Bits, carries_upward: bool) -> Bits:
    unknown = a.unknown | b.unknown
    reached = -(unknown & -unknown) if carries_upward else -bool(unknown)
    return _bits(exact(Word(a.value, a.bits), Word(b.value, b.bits)).value, reached, a.bits)


def _shift(exact: Callable[[Word, Word], Word], a: Bits, b: Bits) -> Bits:
    value, unknown = (exact(Word(part, a.bits), Word(b.value, b.bits)).value for part in (a.value, a.unknown))
    return _bits(value, -1 if b.unknown else unknown, a.bits)


class KnownBitsAlgebra(Algebra[Bits, Maybe]):
    """A bit that it calls known has that value whatever the unknown bits are."""

    true = True
    false = False

    def const(self, value: int, bits: int) -> Bits:
        return _bits(value, 0, bits)

    def bits(self, a: Bits) -> int:
        return a.bits

    def add(self, a: Bits, b: Bits) -> Bits:
        return _arithmetic(INTEGERS.add, a, b, carries_upward=True)

    def sub(self, a: Bits, b: Bits) -> Bits:
        return _arithmetic(INTEGERS.sub, a, b, carries_upward=True)

    def mul(self, a: Bits, b: Bits) -> Bits:
        return _arithmetic(INTEGERS.mul, a, b, carries_upward=True)

    def udiv(self, a: Bits, b: Bits) -> Bits:
        return _arithmetic(INTEGERS.udiv, a, b, carries_upward=False)

    def urem(self, a: Bits, b: Bits) -> Bits:
        return _arithmetic(INTEGERS.urem, a, b, carries_upward=False)

    def sdiv(self, a: Bits, b: Bits) -> Bits:
        return _arithmetic(INTEGERS.sdiv, a, b, carries_upward=False)

    def srem(self, a: Bits, b: Bits) -> Bits:
        return _arithmetic(INTEGERS.srem, a, b, carries_upward=False)

    def and_(self, a: Bits, b: Bits) -> Bits:
        return _bits(a.value & b.value, (a.unknown | b.unknown) & a.greatest & b.greatest, a.bits)

    def or_(self, a: Bits, b: Bits) -> Bits:
        return _bits(a.value | b.value, (a.unknown | b.unknown) & ~(a.value | b.value), a.bits)

    def xor(self, a: Bits, b: Bits) -> Bits:
        return _bits(a.value ^ b.value, a.unknown | b.unknown, a.bits)

    def shl(self, a: Bits, b: Bits) -> Bits:
        return _shift(INTEGERS.shl, a, b)

    def lshr(self, a: Bits, b: Bits) -> Bits:
        return _shift(INTEGERS.lshr, a, b)

    def ashr(self, a: Bits, b: Bits) -> Bits:
        return _shift(INTEGERS.ashr, a, b)

    def zext(self, a: Bits, bits: int) -> Bits:
        return Bits(a.value, a.unknown, bits)

    def sext(self, a: Bits, bits: int) -> Bits:
        return _bits(Word(a.value, a.bits).signed, Word(a.unknown, a.bits).signed, bits)

    def extract(self, a: Bits, low: int, bits: int) -> Bits:
        return _bits(a.value >> low, a.unknown >> low, bits)

    def ite(self, condition: Maybe, a: Bits, b: Bits) -> Bits:
        if condition is UNKNOWN:
            return _bits(a.value, a.unknown | b.unknown | (a.value ^ b.value), a.bits)
        return a if condition else b

    def eq(self, a: Bits, b: Bits) -> Maybe:
        unknown = a.unknown | b.unknown
        if (a.value ^ b.value) & ~unknown:
            return False
        return UNKNOWN if unknown else True

    def ult(self, a: Bits, b: Bits) -> Maybe:
        if a.greatest < b.value:
            return True
        return False if a.value >= b.greatest else UNKNOWN

    def not_(self, condition: Maybe) -> Maybe:
        return UNKNOWN if condition is UNKNOWN else not condition

    def all(self, *conditions: Maybe) -> Maybe:
        if False in conditions:
            return False
        return UNKNOWN if UNKNOWN in conditions else True

    def any(self, *conditions: Maybe) -> Maybe:
        return self.not_(self.all(*map(self.not_, conditions)))

    def arithmetic(self, operation: Arithmetic, *operands: Bits) -> Bits:
        value = float_function(operation)(*(operand.value for operand in operands))
        return _bits(value, -any(operand.unknown for operand in operands), operation.type.bits)


KNOWN_BITS = KnownBitsAlgebra()
