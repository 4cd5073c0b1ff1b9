"""The hyperball domain: the faulty states within some distance of the golden one, which is the centre."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from burnish.analysis.faults.lattice import Domain, ProductState
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.concrete import INTEGERS, Word

#: A small ball grows by what is needed. Widening then takes it to powers of two, and at last squares its radius.
_EXACT_UP_TO = 8
_DOUBLING_UP_TO = 256


class Norm(StrEnum):
    HAMMING = "hamming"
    L1 = "l1"
    L2 = "l2"
    LINF = "linf"


@dataclass(frozen=True)
class Distance:
    """Between two vectors of words. Its *measure* is an integer: the distance itself, or for L2 its square."""

    norm: Norm = Norm.HAMMING
    #: Whether L1, L2 and L∞ read a word of more than one bit in two's complement.
    signed: bool = False

    def measure(self, alg: Algebra[T, B], pairs: Iterable[tuple[T, T]]) -> T:
        return self.total(alg, (self.part(alg, a, b) for a, b in pairs))

    def part(self, alg: Algebra[T, B], a: T, b: T) -> T:
        """The measure between two words."""
        bits = alg.bits(a)
        if self.norm is Norm.HAMMING:
            return alg.resize(alg.popcount(alg.xor(a, b)), bits.bit_length())
        less = alg.slt(a, b) if self.signed else alg.ult(a, b)
        apart = alg.ite(less, alg.sub(b, a), alg.sub(a, b))
        wide = alg.zext(apart, 2 * bits)
        return alg.mul(wide, wide) if self.norm is Norm.L2 else apart

    def total(self, alg: Algebra[T, B], parts: Iterable[T]) -> T:
        """The measure of the whole, from that of each word. It is combined as a tree, wide enough never to wrap."""
        level = list(parts) or [alg.const(0, 1)]
        while len(level) > 1:
            combined = [self._combine(alg, a, b) for a, b in zip(level[::2], level[1::2], strict=False)]
            level = combined + level[2 * len(combined) :]
        return level[0]

    def _combine(self, alg: Algebra[T, B], a: T, b: T) -> T:
        bits = max(alg.bits(a), alg.bits(b)) + 1
        a, b = alg.zext(a, bits), alg.zext(b, bits)
        return alg.ite(alg.ult(a, b), b, a) if self.norm is Norm.LINF else alg.add(a, b)

    def radius(self, measure: int) -> float:
        """The distance that a measure stands for, rounded up."""
        root = math.isqrt(measure)
        if self.norm is not Norm.L2:
            return measure
        if root * root == measure:
            return root
        return math.nextafter(math.sqrt(measure), math.inf) if measure < 1 << 52 else root + 1


def at_most(alg: Algebra[T, B], measure: T, limit: int) -> B:
    if limit < 0:
        return alg.false
    return alg.true if limit + 1 >> alg.bits(measure) else alg.ult(measure, alg.like(measure, limit + 1))


class Hyperball(Domain[int]):
    """An element is the measure of the radius. Radius 0 holds only the states that no flip has changed.

    The ball is around the golden variables; or, with no distance, around the golden outputs so far.
    """

    bottom = -1

    def __init__(self, distance: Distance | None) -> None:
        self._distance = distance

    def _measure(self, alg: Algebra[T, B], state: ProductState[T]) -> T:
        return self._distance.measure(alg, state.pairs()) if self._distance else state.error

    def of(self, state: ProductState[Word]) -> int:
        return self._measure(INTEGERS, state).value

    def join(self, a: int, b: int) -> int:
        return max(a, b)

    def contains(self, alg: Algebra[T, B], element: int, state: ProductState[T]) -> B:
        if element == 0 and self._distance:
            return alg.all(*(alg.eq(golden, faulty) for golden, faulty in state.pairs()))
        return at_most(alg, self._measure(alg, state), element)

    def widen(self, old: int, new: int) -> int:
        if old == new or old < _EXACT_UP_TO:
            return new
        return 1 << (new - 1).bit_length() if old < _DOUBLING_UP_TO else max(new, old * old)
