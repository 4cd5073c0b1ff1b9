"""Bit-level dependence: an algebra over which the opcode table gives the operand bits behind each bit of a result."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import accumulate
from operator import or_
from typing import TYPE_CHECKING, TypeAlias

from burnish.ir.values import Constant
from burnish.semantics.algebra import Algebra
from burnish.semantics.concrete import constant_lanes
from burnish.semantics.operations import apply
from burnish.semantics.table import Lane, Lanes, Operation

if TYPE_CHECKING:
    from burnish.semantics.softfloat import Arithmetic

#: 0 and 1 are those constants. Any other is even: the set of input bits that it depends on, counted from bit 1.
Bit: TypeAlias = int
#: Least significant first.
Bits: TypeAlias = tuple[Bit, ...]


def _union(bits: Iterable[Bit]) -> Bit:
    return reduce(or_, bits, 0) & ~1


def _number(a: Bits) -> int | None:
    return None if _union(a) else sum(bit << place for place, bit in enumerate(a))


class DependenceAlgebra(Algebra[Bits, Bit]):
    """Two runs that agree on the input bits in a bit's set agree on that bit."""

    true = 1
    false = 0

    def const(self, value: int, bits: int) -> Bits:
        return tuple(value >> place & 1 for place in range(bits))

    def bits(self, a: Bits) -> int:
        return len(a)

    def _upward(self, a: Bits, b: Bits, on_constants: int) -> Bits:
        """Carries move up only, so the bits below the first unknown one are those of `on_constants`."""
        unknown = accumulate(((x | y) & ~1 for x, y in zip(a, b, strict=True)), or_)
        return tuple(inputs or on_constants >> place & 1 for place, inputs in enumerate(unknown))

    def _known(self, a: Bits) -> int:
        return sum((bit & 1) << place for place, bit in enumerate(a))

    def add(self, a: Bits, b: Bits) -> Bits:
        return self._upward(a, b, self._known(a) + self._known(b))

    def sub(self, a: Bits, b: Bits) -> Bits:
        return self._upward(a, b, self._known(a) - self._known(b))

    def mul(self, a: Bits, b: Bits) -> Bits:
        if any(b) and not b[0]:
            return (0, *self.mul(a[:-1], b[1:]))
        return self._upward(a, b, self._known(a) * self._known(b))

    def _mixed(self, bits: int, *operands: Bits) -> Bits:
        """Of constants this gives the unused input bit `_SOME_CONSTANT`, so that it claims no value."""
        return (_union(map(_union, operands)) or _SOME_CONSTANT,) * bits

    def udiv(self, a: Bits, b: Bits) -> Bits:
        return self._mixed(len(a), a, b)

    urem = sdiv = srem = udiv

    def and_(self, a: Bits, b: Bits) -> Bits:
        return tuple(map(self.all, a, b))

    def or_(self, a: Bits, b: Bits) -> Bits:
        return tuple(map(self.any, a, b))

    def xor(self, a: Bits, b: Bits) -> Bits:
        return tuple((x | y) & ~1 or x ^ y for x, y in zip(a, b, strict=True))

    def shl(self, a: Bits, b: Bits) -> Bits:
        return self._shift_down(a[::-1], b, 0)[::-1]

    def lshr(self, a: Bits, b: Bits) -> Bits:
        return self._shift_down(a, b, 0)

    def ashr(self, a: Bits, b: Bits) -> Bits:
        return self._shift_down(a, b, a[-1])

    def _shift_down(self, a: Bits, b: Bits, fill: Bit) -> Bits:
        amount = _number(b)
        if amount is None:
            return self._mixed(len(a), a, b)
        return a[amount:] + (fill,) * min(amount, len(a))

    def zext(self, a: Bits, bits: int) -> Bits:
        return a + (0,) * (bits - len(a))

    def sext(self, a: Bits, bits: int) -> Bits:
        return a + a[-1:] * (bits - len(a))

    def extract(self, a: Bits, low: int, bits: int) -> Bits:
        return a[low : low + bits]

    def ite(self, condition: Bit, a: Bits, b: Bits) -> Bits:
        if condition <= 1:
            return a if condition else b
        return tuple(x if x == y <= 1 else (condition | x | y) & ~1 for x, y in zip(a, b, strict=True))

    def eq(self, a: Bits, b: Bits) -> Bit:
        return self.not_(self.any(*self.xor(a, b)))

    def ult(self, a: Bits, b: Bits) -> Bit:
        less = 0
        for x, y in zip(a, b, strict=True):
            less = self.any(self.all(self.not_(x), y), self.all(self.any(self.not_(x), y), less))
        return less

    def not_(self, condition: Bit) -> Bit:
        return condition if condition > 1 else 1 - condition

    def all(self, *conditions: Bit) -> Bit:
        return 0 if 0 in conditions else _union(conditions) or 1

    def any(self, *conditions: Bit) -> Bit:
        return 1 if 1 in conditions else _union(conditions)

    def approximate(self, name: str, exact: Bits, *operands: Bits) -> Bits:
        return self._mixed(len(exact), *operands)

    def arithmetic(self, operation: "Arithmetic", *operands: Bits) -> Bits:
        return self._mixed(operation.type.bits, *operands)


DEPENDENCE = DependenceAlgebra()
_SOME_CONSTANT = 2
_FIRST_INPUT = 2


@dataclass(frozen=True, eq=False)
class Transfer:
    """What one operation does with its operands' bits, which are numbered through all operands and lanes."""

    #: For each bit of the result, the set of operand bits that it depends on.
    sources: tuple[int, ...]
    #: The set of operand bits that decide whether the operation traps.
    trapping: int


@lru_cache(maxsize=8192)
def transfer(op: Operation, widths: tuple[tuple[int, ...], ...], constants: tuple[Constant | None, ...]) -> Transfer:
    """`widths` holds the width of each lane of each operand, and `constants` those operands that are known."""
    operands: list[Lanes[Bits, Bit]] = []
    place = _FIRST_INPUT
    for lanes, constant in zip(widths, constants, strict=True):
        unknown = []
        for width in lanes:
            unknown.append(Lane(tuple(1 << bit for bit in range(place, place + width)), 0))
            place += width
        known = constant_lanes(DEPENDENCE, constant) if constant else None
        operands.append(known if known and not any(lane.poison for lane in known) else tuple(unknown))
    result = apply(DEPENDENCE, op, operands)
    sources = tuple((bit | lane.poison) >> _FIRST_INPUT for lane in result.lanes for bit in lane.value)
    return Transfer(sources, result.undefined >> _FIRST_INPUT)
