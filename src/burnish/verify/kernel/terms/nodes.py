"""The nodes of the term graph, their value ranges and known bits, and what each kind of node means."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, TypeAlias

from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.table import Lane, Lanes
from burnish.smt.bdd import Cond


class Node:
    """A bit-vector, or with a width of 0 a comparison. Equal expressions are the same object.

    const       `data` is the value
    unknown     `data` names an uninterpreted function of the operands; with none, a variable
    sum         `data` holds a coefficient for each operand, and then a constant
    cases       `data` holds a condition for each operand, of which exactly one holds
    extract     `data` is the lowest bit
    arithmetic  `data` is a floating-point operation
    pointer     an object and an address
    inside      whether the third operand lies between the first two

    Any other kind is the name of a method of the algebra.
    """

    __slots__ = ("bits", "data", "kind", "least", "leaves", "level", "most", "number", "ones", "operands")

    def __init__(self, number: int, kind: str, bits: int, operands: tuple[Node, ...], data: Any) -> None:
        self.number, self.kind, self.bits, self.operands, self.data = number, kind, bits, operands, data
        #: A bit for each unknown that it depends on.
        self.leaves = 0
        #: Its place in the variable order of the BDDs.
        self.level = 0
        #: Unsigned bounds, and the bits that may be set.
        self.least, self.most, self.ones = 0, (1 << bits) - 1, (1 << bits) - 1

    @property
    def is_constant(self) -> bool:
        return self.kind == "const"

    @property
    def is_nonnegative(self) -> bool:
        return not self.most >> self.bits - 1

    @property
    def parts(self) -> Sequence[Node]:
        """Its operands, and the comparisons that choose among them."""
        if self.kind != "cases":
            return self.operands
        return [*self.operands, *dict.fromkeys(atom for condition in self.data for atom in condition.atoms())]

    def __repr__(self) -> str:
        return f"<{self.kind} {self.number}>"


Cell: TypeAlias = Lane[Node, Cond]
Cells: TypeAlias = Lanes[Node, Cond]


def parts_of(value: Node) -> tuple[Node, ...]:
    """A pointer's object and address, or a number alone."""
    return value.operands if value.kind == "pointer" else (value,)


def signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


def meaning(alg: Algebra[T, B], node: Node, operands: Sequence[T], condition: Callable[[Cond], B]) -> Any:
    """The value or the truth of any node but an unknown, in another algebra."""
    match node.kind:
        case "const":
            return alg.const(node.data, node.bits)
        case "sum":
            return weighted_sum(alg, zip(node.data, operands, strict=False), node.data[-1], node.bits)
        case "cases":
            result = operands[-1]
            for test, operand in zip(node.data[:-1], operands, strict=False):
                result = alg.ite(condition(test), operand, result)
            return result
        case "extract":
            return alg.extract(operands[0], node.data, node.bits)
        case "zext" | "sext":
            return alg.resize(operands[0], node.bits, signed=node.kind == "sext")
        case "arithmetic":
            return alg.arithmetic(node.data, *operands)
        case "inside":
            start, end, address = operands
            return alg.not_(alg.any(alg.ult(address, start), alg.ult(end, address)))
    return getattr(alg, node.kind)(*operands)


def weighted_sum(alg: Algebra[T, B], summands: Iterable[tuple[int, T]], constant: int, bits: int) -> T:
    """Terms with one coefficient are added up first, so that an address shares its index with the tests of it."""
    added: list[T] = []
    subtracted: list[T] = []
    groups: dict[int, list[T]] = {}
    for coefficient, operand in summands:
        groups.setdefault(signed(coefficient % (1 << bits), bits), []).append(operand)
    for factor, group in groups.items():
        operand, size = reduce(alg.add, group), abs(factor)
        if size.bit_count() > 1:
            operand = alg.mul(operand, alg.like(operand, size))
        elif size > 1:
            operand = alg.shl(operand, alg.like(operand, size.bit_length() - 1))
        (added if factor > 0 else subtracted).append(operand)
    if constant or not added:
        added.append(alg.const(constant, bits))
    return reduce(alg.sub, subtracted, reduce(alg.add, added))


def narrow_bounds(node: Node) -> None:
    """Set the bounds and possible bits of a new node from those of its operands."""
    least, most, ones = _bounds(node) or (0, node.most, node.ones)
    node.least, node.most = least, min(most, ones & node.ones)
    node.ones &= ones & (1 << node.most.bit_length()) - 1


def _bounds(node: Node) -> tuple[int, int, int] | None:
    operands = node.operands
    a, b = operands[0], operands[-1]
    match node.kind:
        case "sum":
            return _sum_bounds(node)
        case "cases":
            ones = reduce(int.__or__, (operand.ones for operand in operands))
            return min(operand.least for operand in operands), max(operand.most for operand in operands), ones
        case "zext":
            return a.least, a.most, a.ones
        case "extract" if a.most >> node.data <= node.most:
            return a.least >> node.data, a.most >> node.data, a.ones >> node.data
        case "extract":
            return 0, node.most, a.ones >> node.data
        case "and_":
            return 0, min(a.most, b.most), a.ones & b.ones
        case "or_" | "xor":
            return max(a.least, b.least) if node.kind == "or_" else 0, node.most, a.ones | b.ones
        case "mul" if a.most * b.most <= node.most:
            return a.least * b.least, a.most * b.most, -1
        case "shl" if b.most < node.bits and a.most << b.most <= node.most:
            return a.least << b.least, a.most << b.most, -1
        case "lshr":
            return 0, a.most >> min(b.least, node.bits), -1
        case "udiv" if b.least:
            return a.least // b.most, a.most // b.least, -1
        case "urem" if b.least:
            return 0, min(a.most, b.most - 1), -1
        case "popcount" | "leading_zeros" | "trailing_zeros":
            return 0, node.bits, -1
    return None


def _sum_bounds(node: Node) -> tuple[int, int, int]:
    least = most = ones = node.data[-1]
    disjoint = True
    for coefficient, operand in zip(node.data, node.operands, strict=False):
        factor = signed(coefficient, node.bits)
        ends = factor * operand.least, factor * operand.most
        least, most = least + min(ends), most + max(ends)
        product = operand.ones * coefficient
        disjoint = disjoint and coefficient.bit_count() == 1 and not ones & product
        ones |= product if disjoint else (coefficient & -coefficient) * (operand.ones & -operand.ones)
    ones = ones if disjoint else -(ones & -ones)
    if least >> node.bits != most >> node.bits:
        return 0, node.most, ones
    return least & node.most, most & node.most, ones
