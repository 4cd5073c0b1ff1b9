"""Multivariate polynomials with integer coefficients, in which addresses, bounds and guards are written.

A symbol is a name that isl can read. Its first letter gives its kind, and none but a pointer is ever negative:

    k   a counter: the number of an iteration, from 0
    n   an integer parameter
    p   a pointer parameter
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from math import prod

#: A sorted product of symbols. The empty one is 1.
Monomial = tuple[str, ...]
#: Dependence analysis forms the same few sums for every pair of accesses.
_memoised = lru_cache(maxsize=1 << 14)


def is_counter(symbol: str) -> bool:
    return symbol[0] == "k"


def is_pointer(symbol: str) -> bool:
    return symbol[0] == "p"


class Polynomial:
    """Immutable. `terms` has no zero coefficient, and is in graded lexicographic order, the constant first."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: Iterable[tuple[Monomial, int]] = ()) -> None:
        total: dict[Monomial, int] = {}
        for monomial, factor in terms:
            total[monomial] = total.get(monomial, 0) + factor
        self.terms = {each: total[each] for each in sorted(total, key=_graded) if total[each]}
        self._hash = hash(tuple(self.terms.items()))

    @staticmethod
    @_memoised
    def of(value: Polynomial | int | str) -> Polynomial:
        if isinstance(value, Polynomial):
            return value
        return Polynomial([((), value) if isinstance(value, int) else ((value,), 1)])

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return _sum(self, other, 1)

    def __neg__(self) -> Polynomial:
        return _sum(ZERO, self, -1)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return _sum(self, other, -1)

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        return _product(self, other)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return self._hash

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __repr__(self) -> str:
        return " + ".join("*".join([str(factor), *monomial]) for monomial, factor in self.terms.items()) or "0"

    @property
    def offset(self) -> int:
        return self.terms.get((), 0)

    @property
    def constant(self) -> int | None:
        return self.offset if self.terms.keys() <= {()} else None

    @property
    def leading(self) -> tuple[Monomial, int]:
        return next(reversed(self.terms.items()), ((), 0))

    @property
    def symbols(self) -> list[str]:
        return sorted({symbol for monomial in self.terms for symbol in monomial})

    @property
    def counters(self) -> list[str]:
        return list(filter(is_counter, self.symbols))

    @property
    def is_affine(self) -> bool:
        """In its counters, whose coefficients may be any polynomials in the parameters."""
        return all(sum(map(is_counter, monomial)) <= 1 for monomial in self.terms)

    @property
    def is_never_negative(self) -> bool:
        """As far as the signs of its coefficients show."""
        return all(factor > 0 for factor in self.terms.values()) and not self.pointers

    @property
    def pointers(self) -> Polynomial:
        """The terms that have a pointer."""
        return Polynomial(term for term in self.terms.items() if any(map(is_pointer, term[0])))

    def coefficient(self, symbol: str) -> Polynomial:
        """Of a symbol in which it is linear."""
        having = (term for term in self.terms.items() if symbol in term[0])
        return Polynomial((tuple(each for each in monomial if each != symbol), factor) for monomial, factor in having)

    def substituted(self, symbol: str, value: Polynomial | int) -> Polynomial:
        """For a symbol in which it is linear."""
        coefficient = self.coefficient(symbol)
        return self + coefficient * (Polynomial.of(value) - Polynomial.of(symbol)) if coefficient else self

    def renamed(self, names: Mapping[str, str]) -> Polynomial:
        terms = self.terms.items()
        return Polynomial((tuple(sorted(names.get(each, each) for each in product)), c) for product, c in terms)

    def wrapped(self, bits: int) -> Polynomial:
        """The same modulo 2 ** bits, with each coefficient as a signed number of that width."""
        half = 1 << (bits - 1)
        return Polynomial((monomial, (factor + half) % (2 * half) - half) for monomial, factor in self.terms.items())

    def exact_quotient(self, divisor: int) -> Polynomial | None:
        if any(factor % divisor for factor in self.terms.values()):
            return None
        return Polynomial((monomial, factor // divisor) for monomial, factor in self.terms.items())

    def divided(self, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """A quotient and a remainder, by long division with each coefficient rounded to the nearest."""
        lead, scale = divisor.leading
        quotient, remainder, rest = ZERO, ZERO, self
        while rest:
            monomial, factor = rest.leading
            cofactor = _cofactor(monomial, lead)
            if cofactor is not None:
                part = Polynomial([(cofactor, (2 * factor + scale) // (2 * scale))])
                quotient, rest = quotient + part, rest - part * divisor
            left = Polynomial([(monomial, rest.terms.get(monomial, 0))])
            remainder, rest = remainder + left, rest - left
        return quotient, remainder

    def value(self, symbol_value: Callable[[str], int]) -> int:
        return sum(factor * prod(map(symbol_value, monomial)) for monomial, factor in self.terms.items())

    def interval(self, limit: int) -> tuple[int, int]:
        """Bounds that hold when every symbol is between 0 and `limit`."""
        extremes = [factor * limit ** len(monomial) for monomial, factor in self.terms.items() if monomial]
        return self.offset + sum(min(each, 0) for each in extremes), self.offset + sum(
            max(each, 0) for each in extremes
        )


@_memoised
def _sum(first: Polynomial, second: Polynomial | int, sign: int) -> Polynomial:
    others = ((monomial, sign * factor) for monomial, factor in Polynomial.of(second).terms.items())
    return Polynomial([*first.terms.items(), *others])


@_memoised
def _product(first: Polynomial, second: Polynomial | int) -> Polynomial:
    others = Polynomial.of(second).terms.items()
    return Polynomial((tuple(sorted(a + b)), x * y) for a, x in first.terms.items() for b, y in others)


def _graded(monomial: Monomial) -> tuple[int, Monomial]:
    return len(monomial), monomial


def _cofactor(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    rest = list(monomial)
    for symbol in divisor:
        if symbol not in rest:
            return None
        rest.remove(symbol)
    return tuple(rest)


ZERO = Polynomial()
