"""Affine forms, and the affine form that an instruction computes from its operands.

%q = getelementptr [4 x i32], ptr %p, i64 %i, i64 2       p + 16·i + 8
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Generic, TypeVar

from burnish.ir.model import Instruction
from burnish.ir.types import IntType, PointerType
from burnish.ir.values import ConstInt, Value

A = TypeVar("A", bound=Hashable)
B = TypeVar("B", bound=Hashable)


class Affine(Generic[A]):
    """An immutable sum of atoms with integer factors, none of them 0, and a constant."""

    __slots__ = ("constant", "terms")

    def __init__(self, terms: Mapping[A, int] | None = None, constant: int = 0) -> None:
        self.terms = {atom: factor for atom, factor in (terms or {}).items() if factor}
        self.constant = constant

    def __add__(self, other: Affine[A] | int) -> Affine[A]:
        if isinstance(other, int):
            return Affine(self.terms, self.constant + other)
        sums = {atom: self.terms.get(atom, 0) + factor for atom, factor in other.terms.items()}
        return Affine(self.terms | sums, self.constant + other.constant)

    def __mul__(self, scale: int) -> Affine[A]:
        return Affine({atom: factor * scale for atom, factor in self.terms.items()}, self.constant * scale)

    def __neg__(self) -> Affine[A]:
        return self * -1

    def __sub__(self, other: Affine[A] | int) -> Affine[A]:
        return self + -other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Affine) and (self.terms, self.constant) == (other.terms, other.constant)

    def __hash__(self) -> int:
        return hash((frozenset(self.terms.items()), self.constant))

    def __repr__(self) -> str:
        return " + ".join([*(f"{factor}·{atom!r}" for atom, factor in self.terms.items()), str(self.constant)])

    @property
    def shifted_atom(self) -> A | None:
        """The `x` of a form `x + constant`."""
        return next(iter(self.terms)) if list(self.terms.values()) == [1] else None

    def substitute(self, form_of: Callable[[A], Affine[B]]) -> Affine[B]:
        total: Affine[B] = Affine(constant=self.constant)
        for atom, factor in self.terms.items():
            total += form_of(atom) * factor
        return total


def affine_form(instruction: Instruction) -> Affine[Value] | None:
    """The result modulo 2 ** its width, whatever the flags. Constants and narrow indices are sign-extended."""
    opcode, operands = instruction.opcode, instruction.operands
    if not isinstance(instruction.type, IntType | PointerType):
        return None
    if opcode == "getelementptr" and instruction.element_type is not None:
        total = _leaf(operands[0])
        for step in instruction.block.function.module.layout.steps(instruction.element_type, operands[1:]):
            total += _leaf(step.index) * step.scale + step.offset
        return total
    if opcode not in ("add", "sub", "mul", "shl"):
        return None
    left, right = map(_leaf, operands)
    if opcode in ("add", "sub"):
        return left + right if opcode == "add" else left - right
    if opcode == "shl":
        is_in_range = isinstance(operands[1], ConstInt) and operands[1].value < operands[1].type.bits
        return left * (1 << abs(right.constant)) if is_in_range else None
    if left.terms and right.terms:
        return None
    return right * left.constant if right.terms else left * right.constant


def _leaf(value: Value) -> Affine[Value]:
    return Affine(constant=value.signed) if isinstance(value, ConstInt) else Affine({value: 1})
