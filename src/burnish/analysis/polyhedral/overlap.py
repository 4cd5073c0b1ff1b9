"""When two accesses from one base never meet: delinearisation of their distance, then an exact test in isl.

    distance = stride * rows + rest

is a small number only if `rows` is 0, provided that `rest` stays within one stride. That proviso becomes a condition,
as in Grosser et al., "Optimistic Delinearization of Parametrically Sized Arrays". What is left is affine, and isl
projects it on the parameters. Each product of parameters counts there as one more parameter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import islpy as isl

from burnish.analysis.polyhedral.conditions import Conditions, Domain
from burnish.analysis.polyhedral.polynomial import Monomial, Polynomial, is_counter


@dataclass(frozen=True)
class Pairs:
    """A set of pairs of instances, the first access's bytes starting `distance` after the second's."""

    distance: Polynomial
    sizes: tuple[int, int]
    domain: Domain
    #: Affine polynomials that are at least 0 for these pairs.
    constraints: Sequence[Polynomial]


def require_apart(pairs: Pairs, conditions: Conditions) -> None:
    """Add conditions under which no pair shares a byte."""
    distance, (size, other_size) = pairs.distance, pairs.sizes
    strides = [each if each.leading[1] > 0 else -each for each in map(distance.coefficient, distance.counters)]
    stride = max(strides, key=_coarseness, default=Polynomial.of(0))
    if stride.constant is not None:
        meeting = _project(pairs, [distance + (size - 1), -distance + (other_size - 1)])
        if not meeting.is_strided or len({each.constant for each in strides}) <= 1:
            return meeting.exclude(conditions)
    rows, rest = distance.divided(stride)
    if not rows.counters or any(rows.coefficient(each).constant is None for each in rows.counters):
        return _require_disjoint_hulls(pairs, conditions)
    low, high = conditions.lower_bound(rest, pairs.domain), conditions.upper_bound(rest, pairs.domain)
    # A row that is walked backwards starts one stride up, which the division has counted among the rows.
    excess = int(((low + high).divided(stride)[0].constant or 0) / 2)
    rows, rest, low, high = rows + excess, *(each - stride * excess for each in (rest, low, high))
    conditions.require(stride - high - size)
    conditions.require(stride + low - other_size)
    conditions.require(stride)
    if any(_coarseness(rest.coefficient(each)) >= _coarseness(stride) for each in rest.counters):
        return _project(pairs, [rows, -rows]).exclude(conditions)
    return require_apart(replace(pairs, distance=rest, constraints=[*pairs.constraints, rows, -rows]), conditions)


def _coarseness(stride: Polynomial) -> tuple[int, int, Monomial, int]:
    """Of the strides of one degree, a row's is plainer than a diagonal's."""
    monomial, factor = stride.leading
    return len(monomial), -len(stride.terms), monomial, abs(factor)


def _require_disjoint_hulls(pairs: Pairs, conditions: Conditions) -> None:
    low, high = (bound(pairs.distance, pairs.domain) for bound in (conditions.lower_bound, conditions.upper_bound))
    conditions.require(low - pairs.sizes[1], -high - pairs.sizes[0])


@dataclass(frozen=True)
class _ParameterSet:
    #: For each convex part, polynomials of which one is at least 0 wherever the parameters lie outside it.
    outsides: Sequence[Sequence[Polynomial]]
    is_strided: bool

    def exclude(self, conditions: Conditions) -> None:
        for outside in self.outsides:
            conditions.require(*outside)


def _project(pairs: Pairs, more: Sequence[Polynomial]) -> _ParameterSet:
    """The parameters for which some pair also has `more` at least 0."""
    constraints = [*pairs.constraints, *more]
    for counter, (first, last) in pairs.domain.items():
        constraints += [Polynomial.of(counter) - first, last - Polynomial.of(counter)]
    return _parameters_of(tuple(constraints), tuple(pairs.domain))


@lru_cache(maxsize=1 << 12)
def _parameters_of(constraints: Sequence[Polynomial], counters: Sequence[str]) -> _ParameterSet:
    """The search, the code generator and the checker all ask the same questions."""
    products = {monomial for each in constraints for monomial in each.terms if monomial}
    monomials = sorted(each for each in products if not any(map(is_counter, each)))
    names = {monomial: f"m{number}" for number, monomial in enumerate(monomials)}
    names |= {(counter,): counter for counter in counters}

    def spell(polynomial: Polynomial) -> str:
        terms = (f"{factor}*{names[monomial]}" for monomial, factor in polynomial.terms.items() if monomial)
        return f"{' + '.join([str(polynomial.offset), *terms])} >= 0"

    parameters = [names[each] for each in monomials]
    formula = " and ".join([*map(spell, constraints), *(f"{each} >= 0" for each in parameters)])
    instances = isl.Set(f"[{', '.join(parameters)}] -> {{ [{', '.join(counters)}] : {formula} }}")
    parts = [] if instances.is_empty() else instances.params().get_basic_sets()
    return _ParameterSet([_outside(each, monomials) for each in parts], any(e.dim(isl.dim_type.div) for e in parts))


def _outside(part: isl.BasicSet, monomials: Sequence[Monomial]) -> list[Polynomial]:
    """isl's parameters stand for the monomials. To drop the part's existential variables only enlarges it."""
    outside = []
    for constraint in part.remove_divs().get_constraints():
        factors = (constraint.get_coefficient_val(isl.dim_type.param, at) for at in range(len(monomials)))
        terms = zip(monomials, (factor.to_python() for factor in factors), strict=True)
        inside = Polynomial(terms) + constraint.get_constant_val().to_python()
        outside += [-inside - 1, inside - 1] if constraint.is_equality() else [-inside - 1]
    return outside
