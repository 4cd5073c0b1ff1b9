"""A rule, and the expressions that it stands for at each of its widths."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from burnish.checker.straightline.goal import ALL_BITS, Goal
from burnish.errors import Position
from burnish.semantics.expressions import ANY_VALUE, WELL_DEFINED, Expr, Input, build, literal

#: A number of bits, or the name of one of the rule's widths.
Width = int | str
Widths = Mapping[str, int]

_NOWHERE = Position("<rule>")


def is_constant_name(name: str) -> bool:
    return name == "C" or (name.startswith("C") and name[1:].isdigit())


class Term(NamedTuple):
    """An operation with its operands; or without any, a number, a width, a symbolic constant or a variable."""

    name: str
    width: Width
    operands: tuple[Term, ...] = ()
    flags: frozenset[str] = frozenset()

    @property
    def is_variable(self) -> bool:
        return not self.operands and self.name[0].islower()

    @property
    def is_constant(self) -> bool:
        """Whether its value is known once the symbolic constants and widths are."""
        return not self.is_variable and all(operand.is_constant for operand in self.operands)

    def walk(self) -> Iterator[Term]:
        for operand in self.operands:
            yield from operand.walk()
        yield self

    def at(self, widths: Widths, given: Mapping[Term, Expr]) -> Expr:
        """The expression for these widths. A variable or symbolic constant that is not given becomes an input."""
        if self in given:
            return given[self]
        bits = widths[self.width] if isinstance(self.width, str) else self.width
        if self.operands:
            operands = (operand.at(widths, given) for operand in self.operands)
            return build(self.name, *operands, bits=bits, flags=self.flags)
        if self.is_variable or is_constant_name(self.name):
            return Input(self.name, bits, ANY_VALUE if self.is_variable else WELL_DEFINED)
        return literal(widths[self.name] if self.name in widths else int(self.name), bits)


@dataclass(frozen=True)
class Rule:
    name: str
    pattern: Term
    replacement: Term
    #: The values that each named width may take.
    widths: Mapping[str, tuple[int, ...]]
    #: On the symbolic constants.
    preconditions: tuple[Term, ...] = ()
    #: Patterns for conditions that a dominating branch must have established.
    guards: tuple[Term, ...] = ()
    #: The only bits of the result that the program may read.
    demanded: int = ALL_BITS
    position: Position = field(default=_NOWHERE, compare=False)

    def terms(self) -> Iterator[Term]:
        for root in (self.pattern, *self.guards, *self.preconditions, self.replacement):
            yield from root.walk()

    def instances(self) -> Iterator[Widths]:
        """Each choice of widths that makes every operation valid: `zext` must widen, for one."""
        for choice in product(*self.widths.values()):
            widths = dict(zip(self.widths, choice, strict=True))
            if self.allows(widths):
                yield widths

    def allows(self, widths: Widths) -> bool:
        listed = all(widths.get(name) in allowed for name, allowed in self.widths.items())
        return listed and all(_is_valid(term, widths) for term in self.terms() if term.operands)

    def goal(self, widths: Widths) -> Goal:
        assumptions = (term.at(widths, {}) for term in (*self.preconditions, *self.guards))
        return Goal(self.pattern.at(widths, {}), tuple(assumptions), self.demanded)


def _is_valid(term: Term, widths: Widths) -> bool:
    result, operand = (widths[w] if isinstance(w, str) else w for w in (term.width, term.operands[0].width))
    match term.name:
        case "zext" | "sext":
            return result > operand
        case "trunc":
            return result < operand
        case "ucmp" | "scmp":
            return result > 1
        case "bswap":
            return result % 16 == 0
    return True
