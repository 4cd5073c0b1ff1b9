"""The algebra of binary decision diagrams: each bit is its exact function of the input's bits.

Diagrams are canonical, so equal functions are equal numbers. They stay small for counting, scanning and moving bits,
which is where a SAT solver is slow, and blow up for multiplication, which the limit on work then stops.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from burnish.semantics.algebra import Algebra
from burnish.smt.bdd import BddManager, Cond

#: The least significant bit comes first.
Bits = tuple[Cond, ...]


class _InputBit(NamedTuple):
    level: int
    leaves: int = 1


class BddAlgebra(Algebra[Bits, Cond]):
    """Raises Unsupported after `work` steps."""

    def __init__(self, work: int) -> None:
        self._manager = BddManager(work)
        self.false, self.true = self._manager.false, self._manager.true

    def input(self, bits: int, high_first: bool) -> Bits:
        """The one input. Diagrams are small when the bits that steer others are tested before them."""
        return tuple(self._manager.literal(_InputBit(bits - index if high_first else index)) for index in range(bits))

    def branch(self, condition: Cond, then: Cond, otherwise: Cond) -> Cond:
        return self._manager.branch(condition, then, otherwise)

    def not_(self, condition: Cond) -> Cond:
        return ~condition

    def all(self, *conditions: Cond) -> Cond:
        return reduce(Cond.__and__, conditions, self.true)

    def any(self, *conditions: Cond) -> Cond:
        return reduce(Cond.__or__, conditions, self.false)

    def _differ(self, a: Cond, b: Cond) -> Cond:
        return a if b.never else self.branch(b, ~a, a)

    def const(self, value: int, bits: int) -> Bits:
        return tuple(self.true if value >> index & 1 else self.false for index in range(bits))

    def bits(self, a: Bits) -> int:
        return len(a)

    def _sum(self, a: Bits, b: Bits, carry: Cond) -> Bits:
        total = []
        for x, y in zip(a, b, strict=True):
            differ = self._differ(x, y)
            total.append(self._differ(differ, carry))
            carry = self.branch(differ, carry, y)
        return tuple(total)

    def add(self, a: Bits, b: Bits) -> Bits:
        return self._sum(a, b, self.false)

    def sub(self, a: Bits, b: Bits) -> Bits:
        return self._sum(a, self.invert(b), self.true)

    def mul(self, a: Bits, b: Bits) -> Bits:
        rows = (
            self.ite(bit, _moved(a, index, self.false), self.like(a, 0)) for index, bit in enumerate(b) if not bit.never
        )
        return reduce(self.add, rows, self.like(a, 0))

    def _divide(self, a: Bits, b: Bits) -> tuple[Bits, Bits]:
        quotient, remainder, divisor = [], self.const(0, len(a) + 1), (*b, self.false)
        for bit in reversed(a):
            remainder = (bit, *remainder[:-1])
            quotient.append(self.not_(self.ult(remainder, divisor)))
            remainder = self.ite(quotient[-1], self.sub(remainder, divisor), remainder)
        return tuple(reversed(quotient)), remainder[:-1]

    def udiv(self, a: Bits, b: Bits) -> Bits:
        return self._divide(a, b)[0]

    def urem(self, a: Bits, b: Bits) -> Bits:
        return self._divide(a, b)[1]

    def _negated_if(self, condition: Cond, a: Bits) -> Bits:
        return self.ite(condition, self.neg(a), a)

    def sdiv(self, a: Bits, b: Bits) -> Bits:
        magnitude = self.udiv(self._negated_if(a[-1], a), self._negated_if(b[-1], b))
        return self._negated_if(self._differ(a[-1], b[-1]), magnitude)

    def srem(self, a: Bits, b: Bits) -> Bits:
        return self._negated_if(a[-1], self.urem(self._negated_if(a[-1], a), self._negated_if(b[-1], b)))

    def and_(self, a: Bits, b: Bits) -> Bits:
        return tuple(map(Cond.__and__, a, b))

    def or_(self, a: Bits, b: Bits) -> Bits:
        return tuple(map(Cond.__or__, a, b))

    def xor(self, a: Bits, b: Bits) -> Bits:
        return tuple(map(self._differ, a, b))

    def _shifted(self, a: Bits, amount: Bits, move: Callable[[Bits, int], Bits]) -> Bits:
        for index, bit in enumerate(amount[: len(a).bit_length()]):
            a = self.ite(bit, move(a, 1 << index), a)
        return a

    def shl(self, a: Bits, b: Bits) -> Bits:
        return self._shifted(a, b, lambda bits, places: _moved(bits, places, self.false))

    def lshr(self, a: Bits, b: Bits) -> Bits:
        return self.shl(a[::-1], b)[::-1]

    def ashr(self, a: Bits, b: Bits) -> Bits:
        return self._shifted(a[::-1], b, lambda bits, places: _moved(bits, places, a[-1]))[::-1]

    def zext(self, a: Bits, bits: int) -> Bits:
        return a + (self.false,) * (bits - len(a))

    def sext(self, a: Bits, bits: int) -> Bits:
        return a + a[-1:] * (bits - len(a))

    def extract(self, a: Bits, low: int, bits: int) -> Bits:
        return a[low : low + bits]

    def concat(self, *parts: Bits) -> Bits:
        return tuple(bit for part in reversed(parts) for bit in part)

    def ite(self, condition: Cond, a: Bits, b: Bits) -> Bits:
        return tuple(self.branch(condition, x, y) for x, y in zip(a, b, strict=True))

    def eq(self, a: Bits, b: Bits) -> Cond:
        return self.not_(self.any(*self.xor(a, b)))

    def ult(self, a: Bits, b: Bits) -> Cond:
        less = self.false
        for x, y in zip(a, b, strict=True):
            less = self.branch(self._differ(x, y), y, less)
        return less

    def slt(self, a: Bits, b: Bits) -> Cond:
        return self.ult((*a[:-1], self.not_(a[-1])), (*b[:-1], self.not_(b[-1])))

    def negative(self, a: Bits) -> Cond:
        return a[-1]

    def popcount(self, a: Bits) -> Bits:
        """One bit at a time, since the partial sums of a tree of adders make larger diagrams."""
        count = self.const(0, len(a).bit_length())
        for bit in a:
            count = self.ite(bit, self.add(count, self.like(count, 1)), count)
        return self.resize(count, len(a))


def _moved(bits: Bits, places: int, fill: Cond) -> Bits:
    return ((fill,) * places + bits)[: len(bits)]
