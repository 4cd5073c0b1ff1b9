"""The nodes of the mwp matrix, and the rules that bound each node by others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from burnish.analysis.growth.conditions import Condition
from burnish.analysis.growth.polynomial import ZERO, PolynomialBound, Quantity
from burnish.errors import Position
from burnish.ir.cfg import Loop
from burnish.ir.debuginfo import position
from burnish.ir.model import Block, Instruction
from burnish.ir.values import Value


@dataclass(frozen=True)
class Gap:
    """Something that has no bound here. `reason` completes "no bound is known, because"."""

    position: Position
    reason: str
    #: It is no mere lack of a model: the calculus finds growth beyond any polynomial.
    is_exponential: bool = False


@dataclass(frozen=True)
class Unsigned:
    """A value read as an unsigned number."""

    value: Value
    #: It is a subtraction, and a guard before its use shows that it has not wrapped.
    is_guarded: bool = False


@dataclass(frozen=True)
class LargestStored:
    """The largest number that a load like `reader` could see before the instruction at `place` in `block`."""

    reader: Instruction
    is_signed: bool
    block: Block
    place: int


#: A value stands for its magnitude as a signed number, and a loop for the number of runs of its header.
Node = Value | Unsigned | Loop | LargestStored | Quantity | Gap


@dataclass(frozen=True)
class MwpRule:
    """At most `polynomial`, whose variable of rank i is `operands[i]`. Without one, at most the largest operand."""

    operands: Sequence[Node]
    polynomial: PolynomialBound | None = None
    conditions: Sequence[Condition] = ()


@dataclass(frozen=True)
class GrowthSummary:
    """What a caller needs of a function. Parameters are the variables of their own rank."""

    result: PolynomialBound | Gap
    cost: PolynomialBound | Gap
    result_conditions: tuple[Condition, ...] = ()
    cost_conditions: tuple[Condition, ...] = ()
    #: The bounds take these parameters, and perhaps the result, as unsigned numbers.
    unsigned_parameters: frozenset[int] = frozenset()
    has_unsigned_result: bool = False
    #: The cost by the sizes of data, as far as possible: for a caller that has no bound on the numbers in `cost`.
    coarse_cost: PolynomialBound | Gap = ZERO
    coarse_conditions: tuple[Condition, ...] = ()


def instruction_of(node: Node) -> Instruction | None:
    value = node.value if isinstance(node, Unsigned) else node
    return value if isinstance(value, Instruction) else None


def operand(index: int) -> PolynomialBound:
    return PolynomialBound.of(Quantity(index, ""))


def at_most(value: int) -> MwpRule:
    return MwpRule([], PolynomialBound.constant(value))


def gap_at(instruction: Instruction, reason: str, is_exponential: bool = False) -> MwpRule:
    """`{}` in the reason stands for the instruction's line."""
    where = position(instruction)
    return MwpRule([Gap(where, reason.replace("{}", f"line {where.line}"), is_exponential)])
