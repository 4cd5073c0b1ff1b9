"""The conditions under which a bound holds, and how they are printed."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from burnish.analysis.affine import Affine
from burnish.analysis.growth.polynomial import Quantity
from burnish.analysis.pointers.call_promotion import ASSUMPTION


class Inequality(NamedTuple):
    """The form is not negative. Its variables are parameters, with their signs."""

    form: Affine[Quantity]

    def holds(self, values: Mapping[str, int]) -> bool:
        return sum(factor * values[each.name] for each, factor in self.form.terms.items()) + self.form.constant >= 0

    def __str__(self) -> str:
        terms = sorted(self.form.terms.items())
        larger = " + ".join(_product(factor, each) for each, factor in terms if factor > 0)
        smaller = " + ".join(_product(-factor, each) for each, factor in terms if factor < 0)
        constant = self.form.constant
        if not larger or not smaller:
            return f"{larger} >= {-constant}" if larger else f"{smaller} <= {constant}"
        return f"{larger} >= {smaller}" + (f" {'-' if constant > 0 else '+'} {abs(constant)}" if constant else "")


class Claim(StrEnum):
    """What is assumed of a run where no inequality on the parameters would ensure it."""

    NO_UNSIGNED_WRAP = "the unsigned arithmetic at {} does not wrap"
    NO_SIGNED_WRAP = "the arithmetic at {} stays in the signed range"
    NOT_TRUNCATED = "no conversion at {} changes a value"
    NOT_NEGATIVE = "no negative number from {} is used as unsigned"
    MEETS_LIMIT = "no counter at {} starts beyond its limit"
    EXACT = "the floating-point arithmetic at {} is exact"
    CALLEE = "each call at {} meets the conditions of its callee"
    NO_INDEX_WRAP = "no index of a loop at {} wraps"
    ADVANCES = "each iteration at {} moves its pointer"
    NO_ALIAS = "no call or alias changes the position of a loop at {}"
    WHOLE_NUMBERS = "no write at {} changes just a part of a number"
    ALLOCATES = "no allocation at {} fails"
    # These name no line, and so pass unchanged to callers.
    NO_NODE_TWICE = "its links lead to no node twice"
    LINKS_STAY = "no link changes ahead of a walk"
    OWN_CALLEES = ASSUMPTION

    @property
    def names_lines(self) -> bool:
        return "{}" in self


class LineCondition(NamedTuple):
    claim: Claim
    line: int = 0


Condition = Inequality | LineCondition


def inequality(form: Affine[Quantity]) -> Inequality:
    """In lowest terms."""
    divisor = math.gcd(*form.terms.values())
    return Inequality(
        Affine({each: factor // divisor for each, factor in form.terms.items()}, form.constant // divisor)
    )


def simplified(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """In a fixed order, and with only the strongest of the inequalities that differ in their constants."""
    assumptions: set[LineCondition] = set()
    strongest: dict[tuple[tuple[Quantity, int], ...], Inequality] = {}
    for each in conditions:
        if isinstance(each, LineCondition):
            assumptions.add(each)
        else:
            key = tuple(sorted(each.form.terms.items()))
            strongest[key] = min(each, strongest.get(key, each), key=lambda known: known.form.constant)
    return (*(strongest[key] for key in sorted(strongest)), *sorted(assumptions))


def sentences(conditions: Iterable[Condition]) -> tuple[str, ...]:
    """One for each inequality, and one for each claim with all of its lines."""
    found: list[str] = []
    lines: dict[Claim, list[str]] = {}
    for each in conditions:
        if isinstance(each, LineCondition):
            lines.setdefault(each.claim, []).append(str(each.line))
        else:
            found.append(str(each))
    return (*found, *(claim.format(f"line{'s' * (len(at) > 1)} {', '.join(at)}") for claim, at in lines.items()))


def clause(conditions: Iterable[Condition]) -> str:
    """What follows a bound, such as ` for n >= 1`."""
    listed = list(conditions)
    inequalities = sentences(each for each in listed if isinstance(each, Inequality))
    assumptions = sentences(each for each in listed if isinstance(each, LineCondition))
    text = f" for {' and '.join(inequalities)}" if inequalities else ""
    return text + (f"{',' * bool(text)} if {' and '.join(assumptions)}" if assumptions else "")


def _product(factor: int, variable: Quantity) -> str:
    return variable.name if factor == 1 else f"{factor}·{variable.name}"
