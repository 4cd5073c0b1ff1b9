"""Comparisons in normal form: decided by bounds where they can be, and otherwise one atom for all their spellings."""

from collections.abc import Callable, Iterator

from burnish.smt.bdd import Cond
from burnish.verify.kernel.terms.graph import Graph, is_table, linear_form, word
from burnish.verify.kernel.terms.nodes import Node, signed


def signed_bounds(a: Node) -> tuple[int, int]:
    if a.kind == "sext":
        return signed_bounds(a.operands[0])
    if a.is_nonnegative or a.least >> a.bits - 1:
        return signed(a.least, a.bits), signed(a.most, a.bits)
    return -(1 << a.bits - 1), (1 << a.bits - 1) - 1


def _has_constant_arm(a: Node) -> bool:
    """A test of such a choice is made arm by arm, as an optimiser threads jumps past it."""
    return a.kind == "cases" and any(arm.is_constant for arm in a.operands)


class Terms(Graph):
    def __init__(self) -> None:
        super().__init__()
        #: Makes a choice that LLVM leaves open, from its reason, its width and the result that it varies.
        self.choose: Callable[[str, int, Node], Node] = lambda reason, bits, native: self.const(0, bits)

    def vary(self, native: Node, reason: str, bits: int, outcome: Callable[[Node], Node]) -> Node:
        return outcome(self.choose(reason, bits, native))

    def truth(self, holds: bool) -> Cond:
        return self.true if holds else self.false

    def atom(self, kind: str, *operands: Node) -> Cond:
        return self.bdd.literal(self.node(kind, 0, operands))

    def eq(self, a: Node, b: Node) -> Cond:
        if a is b:
            return self.true
        if a.kind == "pointer":
            return self.all(*map(self.eq, a.operands, b.operands))
        if a.most < b.least or b.most < a.least:
            return self.false
        if a.bits == 1 and not a.is_constant and not b.is_constant:
            return self.branch(self.to_condition(a), self.to_condition(b), ~self.to_condition(b))
        if is_table(a) and is_table(b):
            return self.where(a, lambda value: self.eq(b, value))
        if a.is_constant or b.is_constant:
            return self._equals(b, a.data) if a.is_constant else self._equals(a, b.data)
        if a.kind == b.kind and a.kind in ("zext", "sext") and a.operands[0].bits == b.operands[0].bits:
            return self.eq(a.operands[0], b.operands[0])
        return self._equals(self.sub(a, b), 0)

    def _equals(self, a: Node, value: int) -> Cond:
        if a.is_constant or not a.least <= value <= a.most or value & ~a.ones:
            return self.truth(a.is_constant and a.data == value)
        if _has_constant_arm(a) or (a.kind == "cases" and len(a.operands) == 2):
            return self.where(a, lambda arm: self._equals(arm, value))
        if a.kind in ("zext", "sext"):
            narrow = self.like(a.operands[0], value)
            fits = self.resize(narrow, a.bits, a.kind == "sext").data == value
            return self._equals(a.operands[0], narrow.data) if fits else self.false
        if a.kind == "sum":
            return self._sum_is_zero(self.plus(a, -value))
        if a.kind == "udiv" and not value:
            return self.ult(*a.operands)
        if a.kind == "xor" and not value:
            return self.eq(*a.operands)
        if a.bits == 1 and not value:
            return ~self._equals(a, 1)
        return self.atom("eq", a, self.like(a, value))

    def _sum_is_zero(self, total: Node) -> Cond:
        terms, constant = linear_form(total)
        bits, first = total.bits, next(iter(terms))
        if signed(terms[first], bits) < 0:
            terms, constant = linear_form(self.neg(total))
        if len(terms) == 1 and not constant and not terms[first] * first.most >> bits:
            return self._equals(first, 0)
        if terms == {first: 1}:
            return self._equals(first, -constant % (1 << bits))
        left = {term: factor for term, factor in terms.items() if signed(factor, bits) > 0}
        right = {term: -factor for term, factor in terms.items() if term not in left}
        return self.atom("eq", self.linear(left, 0, bits), self.linear(right, -constant, bits))

    def ule(self, a: Node, b: Node) -> Cond:
        return ~self.ult(b, a)

    def ult(self, a: Node, b: Node) -> Cond:
        if a is b or a.least >= b.most or a.most < b.least:
            return self.truth(a.most < b.least)
        if a.is_constant:
            return ~self.ult(b, self.plus(a, 1))
        if b.is_constant:
            return self._below(a, b)
        if a.kind == b.kind and a.kind in ("zext", "sext") and a.operands[0].bits == b.operands[0].bits:
            return self.ult(a.operands[0], b.operands[0])
        return self.atom("ult", a, b)

    def _pinned(self, a: Node) -> Node:
        """With a constant for each arm of a choice that its own test fixes, as `x == 11 ? x - 1 : x` has."""
        if a.kind != "cases":
            return a
        return self.cases((test, self._fixed_by(test, arm)) for test, arm in self.arms(a))

    def _fixed_by(self, test: Cond, a: Node) -> Node:
        terms, constant = linear_form(a)
        if test.level < 0 or not test.low.never or test.atom.kind != "eq":
            return a
        term, value = test.atom.operands
        return self.like(a, terms[term] * value.data + constant) if value.is_constant and list(terms) == [term] else a

    def _below(self, a: Node, limit: Node) -> Cond:
        if _has_constant_arm(pinned := self._pinned(a)):
            return self.where(pinned, lambda arm: self.ult(arm, limit))
        if a.kind == "zext":
            return self.ult(a.operands[0], self.like(a.operands[0], limit.data))
        if limit.data == a.least + 1:
            return self._equals(a, a.least)
        return ~self._equals(a, a.most) if limit.data == a.most else self.atom("ult", a, limit)

    def slt(self, a: Node, b: Node) -> Cond:
        (a_least, a_most), (b_least, b_most) = signed_bounds(a), signed_bounds(b)
        if a is b or a_least >= b_most or a_most < b_least:
            return self.truth(a_most < b_least)
        if a_least >= 0 and b_least >= 0:
            return self.ult(a, b)
        if a.is_constant:
            return ~self.slt(b, self.plus(a, 1))
        if a.kind == "sext" and (b.is_constant or (b.kind == "sext" and b.operands[0].bits == a.operands[0].bits)):
            return self.slt(a.operands[0], self.resize(b, a.operands[0].bits))
        if b.is_constant and _has_constant_arm(pinned := self._pinned(a)):
            return self.where(pinned, lambda arm: self.slt(arm, b))
        if b.is_constant and word(b).signed in (a_least + 1, a_most):
            return ~self.eq(a, b) if word(b).signed == a_most else self.equals(a, a_least)
        return ~self.ult(a, self.signed_min(a)) if b.is_constant and not b.data else self.atom("slt", a, b)

    def neighbours(self, atom: Node) -> Iterator[tuple[Cond, Cond]]:
        """For `a < b`: the comparisons `a + 1 < b` and `a < b - 1`, each with the lemma that relates it to this one."""
        if atom.kind in ("ult", "slt"):
            (a, b), holds = atom.operands, self.bdd.literal(atom)
            less, least = (self.ult, self.like(a, 0)) if atom.kind == "ult" else (self.slt, self.signed_min(a))
            for low, high, wraps in (
                (self.plus(a, 1), b, self.eq(self.plus(a, 1), least)),
                (a, self.plus(b, -1), self.eq(b, least)),
            ):
                stricter, is_equal = less(low, high), self.eq(low, high)
                lemma = self.branch(holds, ~wraps & (stricter | is_equal), wraps | ~(stricter | is_equal))
                yield stricter, lemma & ~(stricter & is_equal)

    def uadd_overflows(self, a: Node, b: Node) -> Cond:
        if a.is_constant or b.is_constant:
            return self.ult(self.invert(a), b) if a.is_constant else self.ult(self.invert(b), a)
        return self._overflow("uadd_overflows", a, b, (a.most + b.most) >> a.bits == 0)

    def umul_overflows(self, a: Node, b: Node) -> Cond:
        a, b = (b, a) if a.is_constant else (a, b)
        if b.is_constant and b.data:
            return self.ult(self.like(a, ((1 << a.bits) - 1) // b.data), a)
        return self._overflow("umul_overflows", a, b, (a.most * b.most) >> a.bits == 0)

    def sadd_overflows(self, a: Node, b: Node) -> Cond:
        a, b = (b, a) if a.is_constant else (a, b)
        if b.is_constant:
            return self._leaves_range(a, word(b).signed)
        return self._overflow("sadd_overflows", a, b, self._fits(a, b, int.__add__))

    def ssub_overflows(self, a: Node, b: Node) -> Cond:
        if b.is_constant:
            return self._leaves_range(a, -word(b).signed)
        return self.false if self._fits(a, b, int.__sub__) else self.atom("ssub_overflows", a, b)

    def smul_overflows(self, a: Node, b: Node) -> Cond:
        a, b = (b, a) if a.is_constant else (a, b)
        if b.is_constant and (factor := word(b).signed) > 0:
            half = 1 << a.bits - 1
            return self.slt(a, self.like(a, -(half // factor))) | self.slt(self.like(a, (half - 1) // factor), a)
        if a.is_constant and b.is_constant:
            return self.truth(not self._fits(a, b, int.__mul__))
        return self._overflow("smul_overflows", a, b, self._fits(a, b, int.__mul__))

    def _leaves_range(self, a: Node, amount: int) -> Cond:
        half = 1 << a.bits - 1
        if amount >= 0:
            return self.slt(self.like(a, half - 1 - amount), a)
        return self.slt(a, self.like(a, -half - amount))

    @staticmethod
    def _fits(a: Node, b: Node, operation: Callable[[int, int], int]) -> bool:
        half = 1 << a.bits - 1
        return all(-half <= operation(x, y) < half for x in signed_bounds(a) for y in signed_bounds(b))

    def _overflow(self, kind: str, a: Node, b: Node, fits: bool) -> Cond:
        return self.false if fits else self.atom(kind, *sorted((a, b), key=lambda operand: operand.number))
