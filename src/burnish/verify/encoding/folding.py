"""Solver terms that fold constants and undo trivial wrappings as they are built.

The solver would do the same later. Doing it now lets the encoder see that a branch is never taken, that two
addresses differ by a constant, and that the two sides have built the same term.
"""

from collections.abc import Callable

from bitwuzla import Kind

from burnish.semantics.concrete import INTEGERS, Word
from burnish.semantics.softfloat import Arithmetic
from burnish.semantics.symbolic import Terms
from burnish.smt.solver import Term

_ARITHMETIC: dict[Kind, Callable[[Word, Word], Word]] = {
    Kind.BV_ADD: INTEGERS.add,
    Kind.BV_SUB: INTEGERS.sub,
    Kind.BV_MUL: INTEGERS.mul,
    Kind.BV_UDIV: INTEGERS.udiv,
    Kind.BV_UREM: INTEGERS.urem,
    Kind.BV_SDIV: INTEGERS.sdiv,
    Kind.BV_SREM: INTEGERS.srem,
    Kind.BV_AND: INTEGERS.and_,
    Kind.BV_OR: INTEGERS.or_,
    Kind.BV_XOR: INTEGERS.xor,
    Kind.BV_SHL: INTEGERS.shl,
    Kind.BV_SHR: INTEGERS.lshr,
    Kind.BV_ASHR: INTEGERS.ashr,
}
_TESTS: dict[Kind, Callable[[Word, Word], bool]] = {
    Kind.BV_ULT: INTEGERS.ult,
    Kind.BV_SLT: INTEGERS.slt,
    Kind.BV_UMUL_OVERFLOW: INTEGERS.umul_overflows,
    Kind.BV_SMUL_OVERFLOW: INTEGERS.smul_overflows,
}
_COMMUTATIVE = frozenset(
    [Kind.BV_ADD, Kind.BV_MUL, Kind.BV_AND, Kind.BV_OR, Kind.BV_XOR, Kind.EQUAL]
    + [Kind.BV_UMUL_OVERFLOW, Kind.BV_SMUL_OVERFLOW]
)
_NONLINEAR = frozenset(
    [Kind.BV_MUL, Kind.BV_UDIV, Kind.BV_UREM, Kind.BV_SDIV, Kind.BV_SREM, Kind.BV_UMUL_OVERFLOW, Kind.BV_SMUL_OVERFLOW]
)
_SCALINGS = frozenset([Kind.BV_MUL, Kind.BV_SHL, Kind.BV_UDIV, Kind.BV_UREM, Kind.BV_SDIV, Kind.BV_SREM])


class FoldingTerms(Terms):
    """With `abstract`, products, quotients and floating-point arithmetic of variables are uninterpreted."""

    def __init__(self, abstract: bool = False) -> None:
        super().__init__()
        self.abstract = abstract
        #: Whether there was any such operation.
        self.has_hard_arithmetic = False
        #: Makes the choices that the table asks for. The encoder sets it before each instruction.
        self.chooser: Callable[[str, int], Term] = super().choice
        self._numbers: dict[Term, int] = {}
        self._fields: dict[tuple[Term, int, int], Term] = {}

    def number(self, term: Term) -> int | None:
        """The value of a constant bit-vector."""
        if not term.is_value():
            return None
        if term not in self._numbers:
            self._numbers[term] = int(term.value(16), 16)
        return self._numbers[term]

    def choice(self, reason: str, bits: int) -> Term:
        return self.chooser(reason, bits)

    def truth(self, holds: bool) -> Term:
        return self.true if holds else self.false

    def term(self, kind: Kind, *operands: Term, indices: tuple[int, ...] = ()) -> Term:
        if len(operands) == 2 and not indices:
            a, b = operands
            if a.is_value() and b.is_value() and (kind in _ARITHMETIC or kind in _TESTS):
                left, right = self._word(a), self._word(b)
                if kind in _TESTS:
                    return self.truth(_TESTS[kind](left, right))
                return self.const(*_ARITHMETIC[kind](left, right))
            if kind in _COMMUTATIVE and (a.is_value() or (not b.is_value() and a.id() > b.id())):
                operands = b, a
            if operands[1].is_value() and (simpler := self._by_constant(kind, *operands)) is not None:
                return simpler
            if kind in _NONLINEAR and (not operands[1].is_value() or self._is_hard_divisor(kind, operands[1])):
                self.has_hard_arithmetic = True
                if self.abstract:
                    return self._uninterpreted(kind, a, b)
        return self.manager.mk_term(kind, list(operands), list(indices))

    def _by_constant(self, kind: Kind, a: Term, constant: Term) -> Term | None:
        """Gathers constant factors, as compilers do and the solver cannot afford to."""
        if kind not in _SCALINGS:
            return None
        word = self._word(constant)
        if a.kind() == Kind.ITE and (a[1].is_value() or a[2].is_value()):
            return self.ite(a[0], self.term(kind, a[1], constant), self.term(kind, a[2], constant))
        if kind == Kind.BV_SDIV and word.signed == -1:
            return self.mul(a, constant) if a.kind() == Kind.BV_MUL else self.neg(a)
        if a.kind() == Kind.BV_MUL and a[1].is_value() and kind in (Kind.BV_MUL, Kind.BV_SHL):
            return self.mul(a[0], self.term(kind, a[1], constant))
        return None

    def _is_hard_divisor(self, kind: Kind, constant: Term) -> bool:
        return kind not in _COMMUTATIVE and self._word(constant).value.bit_count() > 1

    def _word(self, constant: Term) -> Word:
        return Word(self.number(constant) or 0, self.bits(constant))

    def _uninterpreted(self, kind: Kind, a: Term, b: Term) -> Term:
        if kind in _COMMUTATIVE:
            a, b = (a, b) if a.id() < b.id() else (b, a)
            ordered = self.ult(a, b)
            a, b = self.ite(ordered, a, b), self.ite(ordered, b, a)
        if kind in _TESTS:
            return self.to_condition(self.opaque(kind.name, 1, a, b))
        return self.opaque(kind.name, self.bits(a), a, b)

    def float_circuit(self, operation: Arithmetic, *operands: Term) -> Term:
        if all(operand.is_value() for operand in operands):
            return self.const(*INTEGERS.arithmetic(operation, *map(self._word, operands)))
        self.has_hard_arithmetic = True
        if self.abstract:
            return self.opaque(str(operation), operation.type.bits, *operands)
        return super().float_circuit(operation, *operands)

    def split_offset(self, term: Term) -> tuple[Term | None, int]:
        """`term` as a part that varies plus a constant."""
        if term.is_value():
            return None, self.number(term) or 0
        if term.kind() == Kind.BV_ADD and term[1].is_value():
            return term[0], self.number(term[1]) or 0
        return term, 0

    def add(self, a: Term, b: Term) -> Term:
        if a.is_value():
            a, b = b, a
        if not b.is_value():
            return super().add(a, b)
        root, offset = self.split_offset(a)
        total = self.like(a, offset + (self.number(b) or 0))
        if root is None:
            return total
        return root if total.is_bv_value_zero() else super().add(root, total)

    def plus(self, a: Term, offset: int) -> Term:
        return self.add(a, self.like(a, offset)) if offset else a

    def distance(self, a: Term, b: Term) -> Term:
        """`a - b`, with the constant parts of both gathered."""
        (first, ahead), (second, behind) = self.split_offset(a), self.split_offset(b)
        if second is None:
            return self.plus(a, -behind)
        if first is not None and first == second:
            return self.like(a, ahead - behind)
        return self.plus(self.sub(self.like(a, 0) if first is None else first, second), ahead - behind)

    def zext(self, a: Term, bits: int) -> Term:
        return self.const(self._word(a).value, bits) if a.is_value() else super().zext(a, bits)

    def sext(self, a: Term, bits: int) -> Term:
        return self.const(self._word(a).signed, bits) if a.is_value() else super().sext(a, bits)

    def extract(self, a: Term, low: int, bits: int) -> Term:
        if a.is_value():
            return self.const(self._word(a).value >> low, bits)
        if bits == self.bits(a):
            return a
        if a.kind() == Kind.BV_CONCAT:
            boundary = self.bits(a[1])
            if low >= boundary:
                return self.extract(a[0], low - boundary, bits)
            if low + bits <= boundary:
                return self.extract(a[1], low, bits)
        return super().extract(a, low, bits)

    def field(self, a: Term, low: int, bits: int) -> Term:
        """Like `extract`, but taken from each arm of a choice between values."""
        if a.kind() == Kind.BV_CONCAT:
            boundary = self.bits(a[1])
            if low >= boundary:
                return self.field(a[0], low - boundary, bits)
            if low + bits <= boundary:
                return self.field(a[1], low, bits)
        if a.kind() != Kind.ITE or bits == self.bits(a):
            return self.extract(a, low, bits)
        if (a, low, bits) not in self._fields:
            self._fields[a, low, bits] = self.ite(a[0], self.field(a[1], low, bits), self.field(a[2], low, bits))
        return self._fields[a, low, bits]

    def concat(self, *parts: Term) -> Term:
        joined = parts[0]
        for part in parts[1:]:
            joined = self._join(joined, part)
        return joined

    def _join(self, high: Term, low: Term) -> Term:
        if high.is_value() and low.is_value():
            upper, lower = self._word(high), self._word(low)
            return self.const(upper.value << lower.bits | lower.value, upper.bits + lower.bits)
        if high.kind() == low.kind() == Kind.BV_EXTRACT and high[0] == low[0]:
            (top, middle), (below, bottom) = high.indices(), low.indices()
            if middle == below + 1:
                return self.extract(high[0], bottom, top - bottom + 1)
        return super().concat(high, low)

    def eq(self, a: Term, b: Term) -> Term:
        if b.is_value() and a.kind() == Kind.ITE and a[1].is_value() and a[2].is_value():
            return self.branch(a[0], self.truth(a[1] == b), self.truth(a[2] == b))
        return super().eq(a, b)

    def branch(self, condition: Term, then: Term, otherwise: Term) -> Term:
        if then.is_value():
            if then == self.true:
                return self.any(condition, otherwise)
            return self.all(self.not_(condition), otherwise)
        if otherwise.is_value():
            return self.implies(condition, then) if otherwise == self.true else self.all(condition, then)
        return self.ite(condition, then, otherwise)

    def not_(self, condition: Term) -> Term:
        return condition[0] if condition.kind() == Kind.NOT else super().not_(condition)

    def ule(self, a: Term, b: Term) -> Term:
        return self.true if a == b else self.not_(self.ult(b, a))

    def either(self, a: Term, b: Term) -> Term:
        """`any`, which also sees that the two arms of a branch have met again."""
        if a == self.not_(b):
            return self.true
        if a.kind() == b.kind() == Kind.AND and a.num_children() == b.num_children() == 2:
            for mine in (0, 1):
                for theirs in (0, 1):
                    if a[mine] == b[theirs] and a[1 - mine] == self.not_(b[1 - theirs]):
                        return a[mine]
        return self.any(a, b)

    def functions(self) -> list[Term]:
        return list(self._functions.values())

    def substitute(self, terms: list[Term], replacements: dict[Term, Term]) -> list[Term]:
        return list(self.manager.substitute_terms(terms, replacements)) if replacements and terms else terms
