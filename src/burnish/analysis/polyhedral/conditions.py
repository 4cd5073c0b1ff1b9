"""Conditions on parameters in conjunctive normal form, and symbolic bounds of polynomials over an iteration domain."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from burnish.analysis.polyhedral.polynomial import Polynomial, is_pointer
from burnish.errors import Unsupported

#: At least one of these is at least 0. Its pointers, `p`, `-p` or `p - q`, are together read as a signed word.
Clause = frozenset[Polynomial]
FALSE: Clause = frozenset()
#: The first and last value of each counter, in terms of the counters before it.
Domain = Mapping[str, tuple[Polynomial, Polynomial]]

#: The widths to which a guard may confine the integer parameters, so that its own arithmetic cannot wrap.
_PARAMETER_BITS = range(30, 11, -1)
_WORD_LIMIT = 1 << 62
#: Within it, the model's assumptions that no address wraps round follow from the widths, and need no test.
_ADDRESS_LIMIT = 1 << 59


class Conditions:
    """A conjunction under construction."""

    def __init__(self) -> None:
        self.clauses: dict[Clause, None] = {}

    def require(self, *alternatives: Polynomial) -> None:
        if not any(each.is_never_negative for each in alternatives):
            self.clauses[frozenset(each for each in alternatives if not (-each - 1).is_never_negative)] = None

    def lower_bound(self, polynomial: Polynomial, domain: Domain) -> Polynomial:
        """Counters are eliminated from the innermost. The sign of a symbolic stride is guessed, and then required."""
        for counter, (first, last) in reversed(list(domain.items())):
            if stride := polynomial.coefficient(counter):
                rises = stride.leading[1] > 0
                self.require(stride if rises else -stride)
                polynomial = polynomial.substituted(counter, first if rises else last)
        assert not polynomial.counters, polynomial
        return polynomial

    def upper_bound(self, polynomial: Polynomial, domain: Domain) -> Polynomial:
        return -self.lower_bound(-polynomial, domain)


@dataclass(frozen=True)
class RuntimeGuard:
    """Each of the integer `parameters` is below `2 ** bits` as an unsigned number, and all the clauses hold."""

    parameters: tuple[str, ...]
    bits: int
    clauses: tuple[Clause, ...]
    #: In each of these, some distance between two pointers is 0.
    equalities: tuple[Clause, ...] = ()

    @staticmethod
    def of(clauses: Iterable[Clause], parameters: Iterable[str]) -> "RuntimeGuard":
        """With the widest parameters for which no clause can overflow a word, and without the clauses that follow."""
        needed = _without_implied(list(clauses))
        for bits in _PARAMETER_BITS:
            limit = (1 << bits) - 1
            if all(_fits(each, limit) for clause in needed for each in clause):
                left = (c for c in needed if not any(not each.pointers and _span(each, limit)[0] >= 0 for each in c))
                return RuntimeGuard(
                    tuple(sorted(each for each in set(parameters) if not is_pointer(each))), bits, tuple(left)
                )
        raise Unsupported("addresses whose bounds could overflow")

    def holds(self, value: Callable[[str], int]) -> bool:
        in_range = all(0 <= value(each) < 1 << self.bits for each in self.parameters)
        return in_range and all(any(each.value(value) >= 0 for each in clause) for clause in self.clauses)


def _fits(polynomial: Polynomial, limit: int) -> bool:
    ends = _span(polynomial, limit)
    return all(abs(end) < _WORD_LIMIT and abs(end - polynomial.offset) < _ADDRESS_LIMIT for end in ends)


def _span(polynomial: Polynomial, limit: int) -> tuple[int, int]:
    return (polynomial - polynomial.pointers).interval(limit)


def _without_implied(clauses: list[Clause]) -> list[Clause]:
    kept: list[Clause] = []
    for clause in sorted(clauses, key=lambda each: (len(each), sorted(map(repr, each)))):
        if not any(_implies(other, clause) for other in kept):
            kept = [*(other for other in kept if not _implies(clause, other)), clause]
    return kept


def _implies(first: Clause, second: Clause) -> bool:
    return all(any(is_at_most(stronger, weaker) for weaker in second) for stronger in first)


@lru_cache(maxsize=1 << 14)
def is_at_most(low: Polynomial, high: Polynomial) -> bool:
    """Whether the coefficients show that `low <= high`."""
    for monomial in low.terms.keys() | high.terms.keys():
        difference = high.terms.get(monomial, 0) - low.terms.get(monomial, 0)
        if difference < 0 or (difference and any(map(is_pointer, monomial))):
            return False
    return True
