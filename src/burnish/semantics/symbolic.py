"""The algebra of solver terms, which makes the table a prover."""

from collections.abc import Callable
from functools import cache

import bitwuzla
from bitwuzla import Kind

from burnish.semantics.algebra import Algebra
from burnish.semantics.softfloat import Arithmetic
from burnish.smt.solver import Solver, Term


class Terms(Algebra[Term, Term]):
    """Equal terms are shared, so `==` on two of them is a cheap test that they are the same expression."""

    def __init__(self) -> None:
        self.manager = bitwuzla.TermManager()
        self.true = self.manager.mk_true()
        self.false = self.manager.mk_false()
        self.sort = cache(self.manager.mk_bv_sort)
        self._constants: dict[tuple[int, int], Term] = {}
        self._functions: dict[tuple[str, tuple[int, ...]], Term] = {}
        self._arithmetic: dict[tuple[Arithmetic, tuple[Term, ...]], Term] = {}
        #: The variables that stand for what LLVM leaves open, in the order in which they were asked for.
        self.choices: list[Term] = []
        #: The names of the results that were approximated. If there is one, a model may be no real execution.
        self.approximated: set[str] = set()

    def solver(self, **options: object) -> Solver:
        return Solver(self.manager, **options)

    def term(self, kind: Kind, *operands: Term, indices: tuple[int, ...] = ()) -> Term:
        return self.manager.mk_term(kind, list(operands), list(indices))

    def variable(self, name: str, bits: int) -> Term:
        """Always a new one: the name is only for reading."""
        return self.manager.mk_const(self.sort(bits), name)

    def condition(self, name: str) -> Term:
        return self.manager.mk_const(self.manager.mk_bool_sort(), name)

    def opaque(self, name: str, bits: int, *operands: Term) -> Term:
        """The uninterpreted function called `name`, applied to bit-vectors."""
        widths = (*map(self.bits, operands), bits)
        if (name, widths) not in self._functions:
            sort = self.manager.mk_fun_sort([self.sort(width) for width in widths[:-1]], self.sort(bits))
            self._functions[name, widths] = self.manager.mk_const(sort, name)
        return self.term(Kind.APPLY, self._functions[name, widths], *operands)

    def functions(self) -> list[Term]:
        return list(self._functions.values())

    def substitute(self, terms: list[Term], replacements: dict[Term, Term]) -> list[Term]:
        return list(self.manager.substitute_terms(terms, replacements)) if terms and replacements else terms

    def choice(self, reason: str, bits: int) -> Term:
        self.choices.append(self.variable(reason, bits))
        return self.choices[-1]

    def vary(self, native: Term, reason: str, bits: int, outcome: Callable[[Term], Term]) -> Term:
        return outcome(self.choice(reason, bits))

    def approximate(self, name: str, exact: Term, *operands: Term) -> Term:
        self.approximated.add(name)
        return self.opaque(name, self.bits(exact), *operands)

    def arithmetic(self, operation: Arithmetic, *operands: Term) -> Term:
        # The order of commuting operands decides only which NaN results, and `vary` replaces that.
        if operation.name in ("fadd", "fmul", "fma"):
            operands = (*sorted(operands[:2], key=lambda operand: operand.id()), *operands[2:])
        if (operation, operands) not in self._arithmetic:
            self._arithmetic[operation, operands] = self.float_circuit(operation, *operands)
        return self._arithmetic[operation, operands]

    def float_circuit(self, operation: Arithmetic, *operands: Term) -> Term:
        """A prover overrides this to try an uninterpreted function first."""
        return operation.exactly(self, *operands)

    def const(self, value: int, bits: int) -> Term:
        key = value & ((1 << bits) - 1), bits
        if key not in self._constants:
            self._constants[key] = self.manager.mk_bv_value(self.sort(bits), f"{key[0]:x}", 16)
        return self._constants[key]

    def bits(self, a: Term) -> int:
        return int(a.sort().bv_size())

    def add(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_ADD, a, b)

    def sub(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_SUB, a, b)

    def mul(self, a: Term, b: Term) -> Term:
        """A choice with a constant arm is multiplied arm by arm, so that the other product can be shared."""
        for choice, factor in ((a, b), (b, a)):
            if choice.kind() == Kind.ITE and not factor.is_value() and (choice[1].is_value() or choice[2].is_value()):
                return self.ite(choice[0], self._times(choice[1], factor), self._times(choice[2], factor))
        return self.term(Kind.BV_MUL, a, b)

    def _times(self, arm: Term, factor: Term) -> Term:
        """An optimiser shrinks -1 to the bits that are demanded. A run of ones takes one subtraction."""
        if arm.is_value() and (ones := int(arm.value(10))) and not ones & ones + 1:
            return self.sub(self.shl(factor, self.like(factor, ones.bit_length())), factor)
        return self.term(Kind.BV_MUL, arm, factor)

    def udiv(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_UDIV, a, b)

    def urem(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_UREM, a, b)

    def sdiv(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_SDIV, a, b)

    def srem(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_SREM, a, b)

    def and_(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_AND, a, b)

    def or_(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_OR, a, b)

    def xor(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_XOR, a, b)

    def shl(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_SHL, a, b)

    def lshr(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_SHR, a, b)

    def ashr(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_ASHR, a, b)

    def zext(self, a: Term, bits: int) -> Term:
        return self.term(Kind.BV_ZERO_EXTEND, a, indices=(bits - self.bits(a),))

    def sext(self, a: Term, bits: int) -> Term:
        return self.term(Kind.BV_SIGN_EXTEND, a, indices=(bits - self.bits(a),))

    def extract(self, a: Term, low: int, bits: int) -> Term:
        return a if bits == self.bits(a) else self.term(Kind.BV_EXTRACT, a, indices=(low + bits - 1, low))

    def concat(self, *parts: Term) -> Term:
        return parts[0] if len(parts) == 1 else self.term(Kind.BV_CONCAT, *parts)

    def ite(self, condition: Term, a: Term, b: Term) -> Term:
        if condition == self.true or a == b:
            return a
        return b if condition == self.false else self.term(Kind.ITE, condition, a, b)

    def branch(self, condition: Term, then: Term, otherwise: Term) -> Term:
        return self.ite(condition, then, otherwise)

    def eq(self, a: Term, b: Term) -> Term:
        if a == b:
            return self.true
        return self.false if a.is_value() and b.is_value() else self.term(Kind.EQUAL, a, b)

    def ult(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_ULT, a, b)

    def slt(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_SLT, a, b)

    def not_(self, condition: Term) -> Term:
        if condition.is_value():
            return self.false if condition == self.true else self.true
        return self.term(Kind.NOT, condition)

    def all(self, *conditions: Term) -> Term:
        return self._connect(Kind.AND, conditions, self.true, self.false)

    def any(self, *conditions: Term) -> Term:
        return self._connect(Kind.OR, conditions, self.false, self.true)

    def _connect(self, kind: Kind, conditions: tuple[Term, ...], neutral: Term, absorbing: Term) -> Term:
        distinct = dict.fromkeys(conditions)
        distinct.pop(neutral, None)
        if absorbing in distinct:
            return absorbing
        return self.term(kind, *distinct) if len(distinct) > 1 else next(iter(distinct), neutral)

    def implies(self, premise: Term, conclusion: Term) -> Term:
        return self.any(self.not_(premise), conclusion)

    def umul_overflows(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_UMUL_OVERFLOW, a, b)

    def smul_overflows(self, a: Term, b: Term) -> Term:
        return self.term(Kind.BV_SMUL_OVERFLOW, a, b)
