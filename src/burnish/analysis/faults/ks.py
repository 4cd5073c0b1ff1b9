"""The KS domain of King and Søndergaard: affine congruences between words, modulo 2 ** w.

    {(1, 2), (3, 6)} in 4 bits      y = 2x, and 8x = 8

An element is the set of all affine combinations of some points. Its matrix is in Howell form, which is canonical.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, reduce
from typing import TypeAlias

from burnish.analysis.faults.lattice import Domain, ProductState
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.concrete import INTEGERS, Word

Row: TypeAlias = tuple[int, ...]


def _twos(number: int) -> int:
    return (number & -number).bit_length() - 1


def howell(rows: Iterable[Row], bits: int) -> tuple[Row, ...]:
    """The canonical rows with the same span modulo 2 ** bits.

    They are in echelon form, each pivot is a power of two and exceeds the entries above it, and each vector of the span
    that starts with zeros is a combination of the rows that start with as many.
    """
    modulus = 1 << bits

    def cleared(row: Row, pivot: Row, column: int) -> Row:
        factor = row[column] // pivot[column]
        return tuple((x - factor * y) % modulus for x, y in zip(row, pivot, strict=True)) if factor else row

    pending = list(rows)
    done: list[Row] = []
    for column in range(len(pending[0]) if pending else 0):
        candidates = [row for row in pending if row[column]]
        if not candidates:
            continue
        chosen = min(candidates, key=lambda row: _twos(row[column]))
        twos = _twos(chosen[column])
        inverse = pow(chosen[column] >> twos, -1, modulus)
        pivot = tuple(x * inverse % modulus for x in chosen)
        # A multiple of the pivot row that vanishes in this column still says something of the later ones.
        pending.append(tuple((x << bits - twos) % modulus for x in pivot))
        pending = [rest for row in pending if any(rest := cleared(row, pivot, column))]
        done = [*(cleared(row, pivot, column) for row in done), pivot]
    return tuple(done)


@dataclass(frozen=True, order=True)
class AffineSpace:
    """The vectors x for which (1, x) is in the span of `rows`. A narrow word stands in the top bits of its column."""

    widths: tuple[int, ...] = ()
    rows: tuple[Row, ...] = ()

    @property
    def bits(self) -> int:
        return max(self.widths, default=1)

    @cached_property
    def size(self) -> int:
        """How many vectors it holds."""
        pivots = (next(filter(None, row)) for row in self.rows[1:])
        return 1 << sum(self.bits - _twos(pivot) for pivot in pivots) if self.rows else 0

    @cached_property
    def congruences(self) -> tuple[Row, ...]:
        """Rows c such that it holds just those x for which each c · (x, 1) is 0, with each word at its own width."""
        count, modulus = len(self.widths) + 1, 1 << self.bits
        columns = list(zip(*((*row[1:], row[0]) for row in self.rows), strict=True))
        units = [tuple(int(place == index) for place in range(count)) for index in range(count)]
        reduced = howell((column + unit for column, unit in zip(columns, units, strict=True)), self.bits)
        kernel = (row[len(self.rows) :] for row in reduced if not any(row[: len(self.rows)]))
        shifts = [*(self.bits - width for width in self.widths), 0]
        scaled = (tuple((c << shift) % modulus for c, shift in zip(row, shifts, strict=True)) for row in kernel)
        return tuple(filter(any, scaled))


class Projection(Enum):
    """Which words of a state the congruences relate."""

    GOLDEN = auto()
    #: Each faulty word less the golden one.
    DIFFERENCE = auto()
    #: The bits in which each faulty word differs from the golden one.
    SYNDROME = auto()

    def words(self, alg: Algebra[T, B], state: ProductState[T]) -> Sequence[T]:
        if self is Projection.GOLDEN:
            return state.golden
        compare = alg.sub if self is Projection.DIFFERENCE else alg.xor
        return [compare(faulty, golden) for golden, faulty in state.pairs()]


class KS(Domain[AffineSpace]):
    """Each step up at least doubles an element's size, so the height is at most the number of bits in a state."""

    bottom = AffineSpace()

    def __init__(self, view: Projection) -> None:
        self._view = view

    def of(self, state: ProductState[Word]) -> AffineSpace:
        words = self._view.words(INTEGERS, state)
        bits = max((word.bits for word in words), default=1)
        return AffineSpace(
            tuple(word.bits for word in words), ((1, *(word.value << bits - word.bits for word in words)),)
        )

    def join(self, a: AffineSpace, b: AffineSpace) -> AffineSpace:
        if not a.rows or not b.rows:
            return a if a.rows else b
        return AffineSpace(a.widths, howell(a.rows + b.rows, a.bits))

    def contains(self, alg: Algebra[T, B], element: AffineSpace, state: ProductState[T]) -> B:
        if not element.rows:
            return alg.false
        words = self._view.words(alg, state)
        return alg.all(*(_satisfies(alg, row, element.bits, words) for row in element.congruences))


def _satisfies(alg: Algebra[T, B], congruence: Row, bits: int, words: Sequence[T]) -> B:
    """In the narrowest width, and with negative terms moved across, so that `x = y` reaches the solver as just that."""
    twos = min(map(_twos, filter(None, congruence)))
    bits -= twos
    *coefficients, constant = (Word(c >> twos, bits).signed for c in congruence)
    left, right = [alg.const(0, bits)], [alg.const(-constant, bits)]
    for coefficient, word in zip(coefficients, words, strict=True):
        if coefficient:
            product = alg.mul(alg.resize(word, bits), alg.const(abs(coefficient), bits))
            (left if coefficient > 0 else right).append(product)
    return alg.eq(reduce(alg.add, left), reduce(alg.add, right))
