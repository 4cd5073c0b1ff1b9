"""The table of operations over NumPy arrays, which runs an operation on many inputs at once.

Operands broadcast, so a column of candidates against a row of tests gives every pair in one call.
"""

from functools import cache, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from burnish.errors import Unsupported
from burnish.semantics.algebra import Algebra

MAX_BITS = 64

Mask: TypeAlias = NDArray[np.bool_]
Numbers: TypeAlias = NDArray[Any]


class Words(NamedTuple):
    """Unsigned numbers below 2 ** bits, in the narrowest of NumPy's types that holds them."""

    values: Numbers
    bits: int


@cache
def storage(bits: int, signed: bool = False) -> np.dtype[Any]:
    if bits > MAX_BITS:
        raise Unsupported(f"integers of more than {MAX_BITS} bits")
    size = next(size for size in (1, 2, 4, 8) if bits <= 8 * size)
    return np.dtype(f"{'i' if signed else 'u'}{size}")


def words(values: ArrayLike, bits: int) -> Words:
    """The low bits of an array of integers."""
    narrow = np.asarray(values).astype(storage(bits), copy=False)
    return Words(narrow if bits == 8 * narrow.itemsize else narrow & ((1 << bits) - 1), bits)


def signed(a: Words) -> Numbers:
    spare = 8 * a.values.itemsize - a.bits
    kind = storage(a.bits, signed=True)
    return (a.values << spare).view(kind) >> spare if spare else a.values.view(kind)


def _magnitude(a: Words) -> Words:
    return words(np.abs(signed(a)), a.bits)


class Arrays(Algebra[Words, Mask]):
    """A constant is an array of one element, not a scalar, because NumPy warns when scalars wrap."""

    true = np.ones(1, np.bool_)
    false = np.zeros(1, np.bool_)

    def const(self, value: int, bits: int) -> Words:
        return Words(np.array([value & ((1 << bits) - 1)], storage(bits)), bits)

    def bits(self, a: Words) -> int:
        return a.bits

    def add(self, a: Words, b: Words) -> Words:
        return words(a.values + b.values, a.bits)

    def sub(self, a: Words, b: Words) -> Words:
        return words(a.values - b.values, a.bits)

    def mul(self, a: Words, b: Words) -> Words:
        return words(a.values * b.values, a.bits)

    def udiv(self, a: Words, b: Words) -> Words:
        return Words(a.values // np.maximum(b.values, 1), a.bits)

    def urem(self, a: Words, b: Words) -> Words:
        return Words(a.values % np.maximum(b.values, 1), a.bits)

    def sdiv(self, a: Words, b: Words) -> Words:
        quotient = self.udiv(_magnitude(a), _magnitude(b))
        return self.ite(self.negative(self.xor(a, b)), self.neg(quotient), quotient)

    def srem(self, a: Words, b: Words) -> Words:
        return self.sub(a, self.mul(self.sdiv(a, b), b))

    def and_(self, a: Words, b: Words) -> Words:
        return Words(a.values & b.values, a.bits)

    def or_(self, a: Words, b: Words) -> Words:
        return Words(a.values | b.values, a.bits)

    def xor(self, a: Words, b: Words) -> Words:
        return Words(a.values ^ b.values, a.bits)

    def shl(self, a: Words, b: Words) -> Words:
        return words(a.values << b.values, a.bits)

    def lshr(self, a: Words, b: Words) -> Words:
        return Words(a.values >> b.values, a.bits)

    def ashr(self, a: Words, b: Words) -> Words:
        amount = np.minimum(b.values, a.bits - 1).view(storage(a.bits, signed=True))
        return words(signed(a) >> amount, a.bits)

    def zext(self, a: Words, bits: int) -> Words:
        return Words(a.values.astype(storage(bits), copy=False), bits)

    def sext(self, a: Words, bits: int) -> Words:
        return words(signed(a), bits)

    def extract(self, a: Words, low: int, bits: int) -> Words:
        return words(a.values >> low if low else a.values, bits)

    def ite(self, condition: Mask, a: Words, b: Words) -> Words:
        # Several times faster than np.where, whose branches mispredict on test data.
        return Words(b.values ^ ((a.values ^ b.values) * condition), a.bits)

    def eq(self, a: Words, b: Words) -> Mask:
        return np.asarray(a.values == b.values)

    def ult(self, a: Words, b: Words) -> Mask:
        return a.values < b.values

    def slt(self, a: Words, b: Words) -> Mask:
        return signed(a) < signed(b)

    def not_(self, condition: Mask) -> Mask:
        return self.true if condition is self.false else ~condition

    def all(self, *conditions: Mask) -> Mask:
        if any(condition is self.false for condition in conditions):
            return self.false
        return reduce(
            np.logical_and, [condition for condition in conditions if condition is not self.true] or [self.true]
        )

    def any(self, *conditions: Mask) -> Mask:
        return reduce(
            np.logical_or, [condition for condition in conditions if condition is not self.false] or [self.false]
        )

    def from_condition(self, condition: Mask) -> Words:
        return Words(condition.view(np.uint8), 1)

    def popcount(self, a: Words) -> Words:
        return words(np.bitwise_count(a.values), a.bits)

    def leading_zeros(self, a: Words) -> Words:
        smeared = a.values
        for step in range((a.bits - 1).bit_length()):
            smeared = smeared | smeared >> (1 << step)
        return words(a.bits - np.bitwise_count(smeared), a.bits)

    def trailing_zeros(self, a: Words) -> Words:
        return self.popcount(words(~a.values & (a.values - 1), a.bits))

    def reverse(self, a: Words, unit: int) -> Words:
        if unit not in (1, 8):
            return super().reverse(a, unit)
        swapped = a.values.byteswap()
        if unit == 1:
            ones = (1 << 8 * swapped.itemsize) - 1
            for shift in (4, 2, 1):
                low = ones // ((1 << shift) + 1)
                swapped = (swapped & low) << shift | swapped >> shift & low
        return Words(swapped >> (8 * swapped.itemsize - a.bits), a.bits)


ARRAYS = Arrays()
