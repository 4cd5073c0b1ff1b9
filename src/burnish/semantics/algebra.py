"""The abstract algebra of bit-vectors and conditions over which the table of operations is written."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from burnish.semantics.softfloat import Arithmetic

#: A bit-vector, which knows its width.
T = TypeVar("T")
#: A condition.
B = TypeVar("B")


class Algebra(ABC, Generic[T, B]):
    """Bit-vectors and conditions. An implementation gives the primitives, and overrides what it can do faster.

    Every operation is total. Division by zero and a shift by the width or more may give any value of the right
    width but must not fail: the table marks those cases as undefined or poison.
    """

    true: B
    false: B

    @abstractmethod
    def const(self, value: int, bits: int) -> T:
        """`value` modulo 2 ** bits."""

    @abstractmethod
    def bits(self, a: T) -> int: ...
    @abstractmethod
    def add(self, a: T, b: T) -> T: ...
    @abstractmethod
    def sub(self, a: T, b: T) -> T: ...
    @abstractmethod
    def mul(self, a: T, b: T) -> T: ...
    @abstractmethod
    def udiv(self, a: T, b: T) -> T: ...
    @abstractmethod
    def urem(self, a: T, b: T) -> T: ...
    @abstractmethod
    def sdiv(self, a: T, b: T) -> T: ...
    @abstractmethod
    def srem(self, a: T, b: T) -> T: ...
    @abstractmethod
    def and_(self, a: T, b: T) -> T: ...
    @abstractmethod
    def or_(self, a: T, b: T) -> T: ...
    @abstractmethod
    def xor(self, a: T, b: T) -> T: ...
    @abstractmethod
    def shl(self, a: T, b: T) -> T: ...
    @abstractmethod
    def lshr(self, a: T, b: T) -> T: ...
    @abstractmethod
    def ashr(self, a: T, b: T) -> T: ...
    @abstractmethod
    def zext(self, a: T, bits: int) -> T: ...
    @abstractmethod
    def sext(self, a: T, bits: int) -> T: ...

    @abstractmethod
    def extract(self, a: T, low: int, bits: int) -> T:
        """`bits` bits of `a`, from bit `low` upward."""

    @abstractmethod
    def ite(self, condition: B, a: T, b: T) -> T: ...
    @abstractmethod
    def eq(self, a: T, b: T) -> B: ...
    @abstractmethod
    def ult(self, a: T, b: T) -> B: ...
    @abstractmethod
    def not_(self, condition: B) -> B: ...
    @abstractmethod
    def all(self, *conditions: B) -> B: ...
    @abstractmethod
    def any(self, *conditions: B) -> B: ...

    def vary(self, native: T, reason: str, bits: int, outcome: Callable[[T], T]) -> T:
        """A result that LLVM leaves open: `outcome` of any choice of `bits` bits. Native code gives `native`."""
        return native

    def approximate(self, name: str, exact: T, *operands: T) -> T:
        """A result of which it is known only that it follows from the operands. `exact` is one that it may be."""
        return exact

    def arithmetic(self, operation: "Arithmetic", *operands: T) -> T:
        """Floating-point arithmetic on bit patterns."""
        return operation.exactly(self, *operands)

    def like(self, a: T, value: int) -> T:
        return self.const(value, self.bits(a))

    def signed_min(self, a: T) -> T:
        return self.like(a, 1 << (self.bits(a) - 1))

    def equals(self, a: T, value: int) -> B:
        return self.eq(a, self.like(a, value))

    def slt(self, a: T, b: T) -> B:
        """Flipping the sign bits maps the signed order onto the unsigned one."""
        return self.ult(self.xor(a, self.signed_min(a)), self.xor(b, self.signed_min(b)))

    def ne(self, a: T, b: T) -> B:
        return self.not_(self.eq(a, b))

    def nonzero(self, a: T) -> B:
        return self.not_(self.equals(a, 0))

    def negative(self, a: T) -> B:
        return self.slt(a, self.like(a, 0))

    def from_condition(self, condition: B) -> T:
        return self.ite(condition, self.const(1, 1), self.const(0, 1))

    def to_condition(self, bit: T) -> B:
        return self.equals(bit, 1)

    def branch(self, condition: B, then: B, otherwise: B) -> B:
        """`ite` on conditions."""
        return self.any(self.all(condition, then), self.all(self.not_(condition), otherwise))

    def neg(self, a: T) -> T:
        return self.sub(self.like(a, 0), a)

    def invert(self, a: T) -> T:
        return self.xor(a, self.like(a, -1))

    def concat(self, *parts: T) -> T:
        """The first part is the most significant."""

        def join(high: T, low: T) -> T:
            bits = self.bits(high) + self.bits(low)
            return self.or_(self.shl(self.zext(high, bits), self.const(self.bits(low), bits)), self.zext(low, bits))

        return reduce(join, parts)

    def resize(self, a: T, bits: int, signed: bool = False) -> T:
        if bits == self.bits(a):
            return a
        if bits < self.bits(a):
            return self.extract(a, 0, bits)
        return self.sext(a, bits) if signed else self.zext(a, bits)

    # The overflow tests stay within their operands' width, which an algebra of machine words needs.
    def uadd_overflows(self, a: T, b: T) -> B:
        return self.ult(self.add(a, b), a)

    def usub_overflows(self, a: T, b: T) -> B:
        return self.ult(a, b)

    def sadd_overflows(self, a: T, b: T) -> B:
        total = self.add(a, b)
        return self.negative(self.and_(self.xor(a, total), self.xor(b, total)))

    def ssub_overflows(self, a: T, b: T) -> B:
        return self.negative(self.and_(self.xor(a, b), self.xor(a, self.sub(a, b))))

    def umul_overflows(self, a: T, b: T) -> B:
        return self.all(self.nonzero(a), self.ne(self.udiv(self.mul(a, b), a), b))

    def smul_overflows(self, a: T, b: T) -> B:
        inexact = self.all(self.nonzero(a), self.ne(self.sdiv(self.mul(a, b), a), b))
        return self.any(inexact, self.sdiv_overflows(b, a))

    def sdiv_overflows(self, a: T, b: T) -> B:
        return self.all(self.eq(a, self.signed_min(a)), self.equals(b, -1))

    def popcount(self, a: T) -> T:
        counts = [self.extract(a, index, 1) for index in range(self.bits(a))]
        while len(counts) > 1:
            bits = self.bits(counts[0]) + 1
            wide = [self.zext(count, bits) for count in counts]
            counts = [reduce(self.add, wide[index : index + 2]) for index in range(0, len(wide), 2)]
        return self.resize(counts[0], self.bits(a))

    def leading_zeros(self, a: T) -> T:
        return self._first_set(a, list(reversed(range(self.bits(a)))))

    def trailing_zeros(self, a: T) -> T:
        return self._first_set(a, list(range(self.bits(a))))

    def _first_set(self, a: T, order: list[int]) -> T:
        bits = len(order).bit_length()
        count = self.const(len(order), bits)
        for place, index in reversed(list(enumerate(order))):
            count = self.ite(self.to_condition(self.extract(a, index, 1)), self.const(place, bits), count)
        return self.resize(count, self.bits(a))

    def reverse(self, a: T, unit: int) -> T:
        """`a` with its groups of `unit` bits in the opposite order."""
        return self.concat(*(self.extract(a, low, unit) for low in range(0, self.bits(a), unit)))
