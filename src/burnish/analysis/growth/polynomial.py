"""Upper bounds as polynomials with natural coefficients. Each variable stands for a magnitude of at least 1."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

#: Past these sizes a bound is made coarser, so that none grows faster than the program is long.
_MOST_TERMS = 24
_LARGEST_COEFFICIENT = 1 << 128
#: The rank of the variables that stand for something in memory. Parameters come before them.
IN_MEMORY = 1000


class Quantity(NamedTuple):
    #: Variables print in this order: parameters by their place, and then the others.
    rank: int
    name: str
    #: It stands for the number of binary digits of the named quantity.
    is_logarithm: bool = False
    #: For the size of some data, how it is measured, and the place of the parameter that leads to it if one does.
    measure: str = ""
    parameter: int = -1

    def __str__(self) -> str:
        return f"log {self.name}" if self.is_logarithm else self.name


Monomial = tuple[tuple[Quantity, int], ...]


@dataclass(frozen=True)
class PolynomialBound:
    #: A coefficient is an integer, or infinite where it is finite but too large to keep.
    terms: Mapping[Monomial, float]

    @staticmethod
    def constant(value: float) -> PolynomialBound:
        return _normal({(): value})

    @staticmethod
    def of(variable: Quantity) -> PolynomialBound:
        return PolynomialBound({((variable, 1),): 1})

    @property
    def variables(self) -> set[Quantity]:
        return {variable for monomial in self.terms for variable, _ in monomial}

    @property
    def degree(self) -> tuple[int, int]:
        """Of the term that grows fastest when all variables grow alike: in them, and in their logarithms."""

        def degrees(monomial: Monomial) -> tuple[int, int]:
            logarithms = sum(exponent for variable, exponent in monomial if variable.is_logarithm)
            return sum(exponent for _, exponent in monomial) - logarithms, logarithms

        return max(map(degrees, self.terms), default=(0, 0))

    def __add__(self, other: PolynomialBound) -> PolynomialBound:
        return _normal({m: self.terms.get(m, 0) + other.terms.get(m, 0) for m in (*self.terms, *other.terms)})

    def __or__(self, other: PolynomialBound) -> PolynomialBound:
        """A bound on whichever is larger."""
        return _normal({m: max(self.terms.get(m, 0), other.terms.get(m, 0)) for m in (*self.terms, *other.terms)})

    def __mul__(self, other: PolynomialBound) -> PolynomialBound:
        terms: dict[Monomial, float] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                monomial = _product(left, right)
                terms[monomial] = terms.get(monomial, 0) + a * b
        return _normal(terms)

    def __pow__(self, exponent: int) -> PolynomialBound:
        result, square = ONE, self
        while exponent:
            result = result * square if exponent & 1 else result
            exponent >>= 1
            square = square * square if exponent else square
        return result

    def logarithm(self) -> PolynomialBound:
        """A bound on the number of binary digits."""
        total = sum(self.terms.values())
        digits = PolynomialBound.constant(int(total).bit_length() if total < math.inf else total)
        for variable, exponent in _common_multiple(self.terms):
            digits += PolynomialBound({((variable._replace(is_logarithm=True), 1),): exponent})
        return digits

    def substitute(self, bound: Callable[[Quantity], PolynomialBound]) -> PolynomialBound:
        """With each variable replaced by a bound on the quantity that it names."""

        def at_least_one(variable: Quantity) -> PolynomialBound:
            plain = bound(variable._replace(is_logarithm=False))
            return (plain.logarithm() if variable.is_logarithm else plain) if plain.terms else ONE

        products = (
            math.prod(
                (at_least_one(variable) ** exponent for variable, exponent in monomial),
                start=PolynomialBound.constant(c),
            )
            for monomial, c in self.terms.items()
        )
        return sum(products, ZERO)

    def evaluate(self, quantities: Mapping[str, int]) -> float:
        def size(variable: Quantity) -> int:
            magnitude = max(abs(quantities[variable.name]), 1)
            return magnitude.bit_length() if variable.is_logarithm else magnitude

        return sum(c * math.prod(size(v) ** exponent for v, exponent in monomial) for monomial, c in self.terms.items())

    def order(self) -> str:
        """Such as `O(n·m + k)`."""
        leading = [m for m in self.terms if not any(other != m and _divides(m, other) for other in self.terms)]
        return f"O({' + '.join(_spell(monomial, 1) for monomial in _sorted(leading)) or 1})"

    def __str__(self) -> str:
        if math.inf in self.terms.values():
            return self.order()
        return " + ".join(_spell(monomial, self.terms[monomial]) for monomial in _sorted(self.terms)) or "0"


def _monomial(exponents: Mapping[Quantity, int]) -> Monomial:
    return tuple(sorted(exponents.items()))


def _product(left: Monomial, right: Monomial) -> Monomial:
    exponents = dict(left)
    for variable, exponent in right:
        exponents[variable] = exponents.get(variable, 0) + exponent
    return _monomial(exponents)


def _common_multiple(monomials: Iterable[Monomial]) -> Monomial:
    return _monomial(reduce(Counter.__or__, (Counter(dict(monomial)) for monomial in monomials), Counter()))


def _normal(terms: Mapping[Monomial, float]) -> PolynomialBound:
    if len(terms) > _MOST_TERMS:
        terms = {_common_multiple(terms): sum(terms.values())}
    return PolynomialBound({m: c if c <= _LARGEST_COEFFICIENT else math.inf for m, c in terms.items() if c})


def _divides(small: Monomial, large: Monomial) -> bool:
    """Whether `small` grows no faster than `large`. Any power of a logarithm grows more slowly than its argument."""
    mine, theirs = Counter(dict(small)), Counter(dict(large))

    def is_outgrown(variable: Quantity) -> bool:
        plain = variable._replace(is_logarithm=False)
        return mine[variable] <= theirs[variable] or mine[plain] < theirs[plain]

    return all(map(is_outgrown, list(mine)))


def _sorted(monomials: Iterable[Monomial]) -> list[Monomial]:
    return sorted(monomials, key=lambda monomial: (-sum(exponent for _, exponent in monomial), monomial))


def _spell(monomial: Monomial, coefficient: float) -> str:
    def power(variable: Quantity, exponent: int) -> str:
        base = f"({variable})" if variable.is_logarithm else str(variable)
        return str(variable) if exponent == 1 else f"{base}^{exponent}"

    factors = [power(*factor) for factor in sorted(monomial, key=lambda factor: factor[0].is_logarithm)]
    return "·".join([str(coefficient), *factors] if coefficient != 1 or not factors else factors)


ZERO = PolynomialBound({})
ONE = PolynomialBound({(): 1})
