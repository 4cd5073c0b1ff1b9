"""Comparisons that place a term in an interval of constants, as `n == i + 3` and `q - p + 4 <u 8` do."""

from __future__ import annotations

from typing import NamedTuple

from burnish.verify.kernel.terms.graph import Graph, linear_form
from burnish.verify.kernel.terms.nodes import Node, signed


class Interval(NamedTuple):
    """That `term` is one of the `length` values from `low` upward, which may wrap round."""

    term: Node
    low: int
    length: int

    def includes(self, other: Interval) -> bool:
        return self.term is other.term and (other.low - self.low) % (1 << self.term.bits) + other.length <= self.length


def interval_of(terms: Graph, atom: Node) -> Interval | None:
    """Its term has no constant part, and the first coefficient is positive."""
    if atom.kind == "eq":
        value, length = terms.sub(*atom.operands), 1
    elif atom.kind == "ult" and atom.operands[1].is_constant:
        value, length = atom.operands[0], atom.operands[1].data
    else:
        return None
    coefficients, constant = linear_form(value)
    term = terms.plus(value, -constant)
    if signed(next(iter(coefficients.values()), 0), value.bits) < 0:
        return Interval(terms.neg(term), constant - length + 1, length)
    return Interval(term, -constant, length)
