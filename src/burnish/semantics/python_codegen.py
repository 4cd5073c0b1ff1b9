"""The table of operations over Python source, from which the interpreter's fast paths are generated.

    a, b = variable("a", 8), variable("b", 8)
    total = PYTHON.add(a, b)
    render([total, PYTHON.ult(total, a)])    # statements ["t0 = ((a + b) & 255)"], expressions ["t0", "(t0 < a)"]

At run time a bit-vector is a non-negative `int` (one bit may be a `bool`) and a condition is a `bool`. The source
runs with `HELPERS` among its globals.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from burnish.ir.graph import postorder
from burnish.semantics.algebra import Algebra
from burnish.semantics.concrete import INTEGERS, Word, float_function
from burnish.semantics.softfloat import Arithmetic

#: Python's parser refuses parentheses that nest 200 deep.
_MAX_NESTING = 40


class PythonExpr:
    """A node of an expression graph. A condition has width 0."""

    __slots__ = ("bits", "constant", "operands", "template")

    def __init__(self, template: str, bits: int, *operands: "PythonExpr", constant: int | None = None) -> None:
        #: Python source, with `{0}`, `{1}`... for the operands.
        self.template = template
        self.bits = bits
        self.operands = operands
        self.constant = constant


def variable(name: str, bits: int) -> PythonExpr:
    return PythonExpr(name, bits)


class Rendered(NamedTuple):
    #: Assignments to temporaries, which must run before the expressions.
    statements: list[str]
    expressions: list[str]


def render(roots: Sequence[PythonExpr], prefix: str = "t") -> Rendered:
    """Source for each root. What is needed twice is computed once, in a temporary whose name starts with `prefix`."""
    texts: dict[PythonExpr, str] = {}
    first: dict[tuple[object, ...], PythonExpr] = {}
    same: dict[PythonExpr, PythonExpr] = {}
    uses: Counter[PythonExpr] = Counter()
    for node in postorder(roots, lambda node: node.operands):
        operands = [same[operand] for operand in node.operands]
        same[node] = first.setdefault((node.template, *operands), node)
        if same[node] is node:
            for index, operand in enumerate(operands):
                uses[operand] += node.template.count(f"{{{index}}}")
    uses.update(same[root] for root in roots)

    statements: list[str] = []
    nesting: dict[PythonExpr, int] = {}
    for node in first.values():
        text = node.template.format(*(texts[same[operand]] for operand in node.operands))
        depth = 1 + max((nesting[same[operand]] for operand in node.operands), default=0)
        if node.operands and (uses[node] > 1 or depth > _MAX_NESTING):
            name = f"{prefix}{len(statements)}"
            statements.append(f"{name} = {text}")
            text, depth = name, 0
        texts[node], nesting[node] = text, depth
    return Rendered(statements, [texts[same[root]] for root in roots])


def _mask(a: PythonExpr) -> str:
    return _literal((1 << a.bits) - 1)


def _sign(a: PythonExpr) -> int:
    return 1 << (a.bits - 1)


def _literal(value: int) -> str:
    # Python limits the length of decimal literals.
    return str(value) if value.bit_length() <= 32 else hex(value)


def _word(a: PythonExpr) -> Word:
    assert a.constant is not None
    return Word(a.constant, a.bits)


class PythonCodegen(Algebra[PythonExpr, PythonExpr]):
    """Folds constants, and drops what cannot change a result."""

    true = PythonExpr("True", 0, constant=True)
    false = PythonExpr("False", 0, constant=False)

    def const(self, value: int, bits: int) -> PythonExpr:
        value &= (1 << bits) - 1
        return PythonExpr(_literal(value), bits, constant=value)

    def bits(self, a: PythonExpr) -> int:
        return a.bits

    def _build(self, fold: Callable[..., Word | bool], template: str, bits: int, *operands: PythonExpr) -> PythonExpr:
        if any(operand.constant is None for operand in operands):
            return PythonExpr(template, bits, *operands)
        folded = fold(*map(_word, operands))
        if isinstance(folded, Word):
            return self.const(folded.value, bits)
        return self.true if folded else self.false

    def signed(self, a: PythonExpr) -> PythonExpr:
        """`a` as a Python integer that may be negative, and so is no bit-vector."""
        if a.constant is not None:
            return PythonExpr(f"({_literal(_word(a).signed)})", a.bits)
        return PythonExpr(f"({{0}} if {{0}} < {_literal(_sign(a))} else {{0}} - {_literal(1 << a.bits)})", a.bits, a)

    def _on_signed(
        self, fold: Callable[..., Word | bool], template: str, bits: int, *operands: PythonExpr
    ) -> PythonExpr:
        if any(operand.constant is None for operand in operands):
            return PythonExpr(template, bits, *map(self.signed, operands))
        return self._build(fold, template, bits, *operands)

    def add(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return a if b.constant == 0 else self._build(INTEGERS.add, f"(({{0}} + {{1}}) & {_mask(a)})", a.bits, a, b)

    def sub(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return a if b.constant == 0 else self._build(INTEGERS.sub, f"(({{0}} - {{1}}) & {_mask(a)})", a.bits, a, b)

    def mul(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return a if b.constant == 1 else self._build(INTEGERS.mul, f"(({{0}} * {{1}}) & {_mask(a)})", a.bits, a, b)

    def udiv(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return self._build(INTEGERS.udiv, "({0} // {1})" if b.constant else "({0} // ({1} or 1))", a.bits, a, b)

    def urem(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return self._build(INTEGERS.urem, "({0} % {1})" if b.constant else "({0} % ({1} or 1))", a.bits, a, b)

    def sdiv(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return self._on_signed(INTEGERS.sdiv, f"(quotient({{0}}, {{1}}) & {_mask(a)})", a.bits, a, b)

    def srem(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return self._on_signed(INTEGERS.srem, f"(({{0}} - quotient({{0}}, {{1}}) * {{1}}) & {_mask(a)})", a.bits, a, b)

    def and_(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return self._build(INTEGERS.and_, "({0} & {1})", a.bits, a, b)

    def or_(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return a if b.constant == 0 else self._build(INTEGERS.or_, "({0} | {1})", a.bits, a, b)

    def xor(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return a if b.constant == 0 else self._build(INTEGERS.xor, "({0} ^ {1})", a.bits, a, b)

    def shl(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        shifted = f"({{0}} << {{1}}) & {_mask(a)}"
        in_range = b.constant is not None and b.constant < a.bits
        template = f"({shifted})" if in_range else f"({shifted} if {{1}} < {a.bits} else 0)"
        return a if b.constant == 0 else self._build(INTEGERS.shl, template, a.bits, a, b)

    def lshr(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return a if b.constant == 0 else self._build(INTEGERS.lshr, "({0} >> {1})", a.bits, a, b)

    def ashr(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        if a.constant is not None and b.constant is not None:
            return self.const(INTEGERS.ashr(_word(a), _word(b)).value, a.bits)
        return PythonExpr(f"(({{0}} >> {{1}}) & {_mask(a)})", a.bits, self.signed(a), b)

    def zext(self, a: PythonExpr, bits: int) -> PythonExpr:
        return PythonExpr(a.template, bits, *a.operands, constant=a.constant)

    def sext(self, a: PythonExpr, bits: int) -> PythonExpr:
        template = f"({{0}} if {{0}} < {_literal(_sign(a))} else {{0}} | {_literal((1 << bits) - (1 << a.bits))})"
        return self._build(lambda word: INTEGERS.sext(word, bits), template, bits, a)

    def extract(self, a: PythonExpr, low: int, bits: int) -> PythonExpr:
        shifted = self.lshr(a, self.like(a, low))
        if low + bits == a.bits:
            return self.zext(shifted, bits)
        return self.zext(self.and_(shifted, self.like(a, (1 << bits) - 1)), bits)

    def concat(self, *parts: PythonExpr) -> PythonExpr:
        joined = parts[0]
        for part in parts[1:]:
            template = f"({{0}} << {part.bits} | {{1}})"
            joined = self._build(INTEGERS.concat, template, joined.bits + part.bits, joined, part)
        return joined

    def ite(self, condition: PythonExpr, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        if condition.constant is not None:
            return a if condition.constant else b
        if a is b or (a.constant is not None and a.constant == b.constant):
            return a
        return PythonExpr("({1} if {0} else {2})", a.bits, condition, a, b)

    def branch(self, condition: PythonExpr, then: PythonExpr, otherwise: PythonExpr) -> PythonExpr:
        return self.ite(condition, then, otherwise)

    def eq(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return self._build(INTEGERS.eq, "({0} == {1})", 0, a, b)

    def ult(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return self._build(INTEGERS.ult, "({0} < {1})", 0, a, b)

    def slt(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return self._on_signed(INTEGERS.slt, "({0} < {1})", 0, a, b)

    def negative(self, a: PythonExpr) -> PythonExpr:
        return self.ult(self.like(a, _sign(a) - 1), a)

    def not_(self, condition: PythonExpr) -> PythonExpr:
        if condition.constant is not None:
            return self.false if condition.constant else self.true
        if condition.template in _OPPOSITES:
            return PythonExpr(_OPPOSITES[condition.template], 0, *condition.operands)
        return PythonExpr("(not {0})", 0, condition)

    def all(self, *conditions: PythonExpr) -> PythonExpr:
        return self._join(" and ", conditions, neutral=self.true)

    def any(self, *conditions: PythonExpr) -> PythonExpr:
        return self._join(" or ", conditions, neutral=self.false)

    def _join(self, word: str, conditions: Sequence[PythonExpr], neutral: PythonExpr) -> PythonExpr:
        kept = [condition for condition in dict.fromkeys(conditions) if condition.constant != neutral.constant]
        if any(condition.constant is not None for condition in kept):
            return self.not_(neutral)
        if len(kept) <= 1:
            return kept[0] if kept else neutral
        return PythonExpr("(" + word.join(f"{{{index}}}" for index in range(len(kept))) + ")", 0, *kept)

    def from_condition(self, condition: PythonExpr) -> PythonExpr:
        return self.zext(condition, 1) if condition.constant is None else self.const(condition.constant, 1)

    def sadd_overflows(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        if a.constant is not None or b.constant is None:
            return super().sadd_overflows(a, b)
        # Adding a constant overflows on one interval, which ends or starts at the sign bit.
        low, high = sorted([_sign(a), _sign(a) - _word(b).signed])
        return PythonExpr(f"({_literal(low)} <= {{0}} < {_literal(high)})", 0, a)

    def umul_overflows(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        return self._build(INTEGERS.umul_overflows, f"({{0}} * {{1}} > {_mask(a)})", 0, a, b)

    def smul_overflows(self, a: PythonExpr, b: PythonExpr) -> PythonExpr:
        limit = _literal(_sign(a))
        return self._on_signed(INTEGERS.smul_overflows, f"(not -{limit} <= {{0}} * {{1}} < {limit})", 0, a, b)

    def popcount(self, a: PythonExpr) -> PythonExpr:
        return self._build(INTEGERS.popcount, "int.bit_count({0})", a.bits, a)

    def leading_zeros(self, a: PythonExpr) -> PythonExpr:
        return self._build(INTEGERS.leading_zeros, f"({a.bits} - int.bit_length({{0}}))", a.bits, a)

    def trailing_zeros(self, a: PythonExpr) -> PythonExpr:
        template = f"(int.bit_length({{0}} & -{{0}}) - 1 if {{0}} else {a.bits})"
        return self._build(INTEGERS.trailing_zeros, template, a.bits, a)

    def arithmetic(self, operation: Arithmetic, *operands: PythonExpr) -> PythonExpr:
        name = f"{operation.name}_{operation.operand_type}_{operation.type}_{operation.rounding}"
        HELPERS[name] = float_function(operation)
        template = f"{name}({', '.join(f'{{{index}}}' for index in range(len(operands)))})"
        return self._build(partial(INTEGERS.arithmetic, operation), template, operation.type.bits, *operands)


_OPPOSITES = {"({0} == {1})": "({0} != {1})", "({0} < {1})": "({0} >= {1})"}
_OPPOSITES |= {opposite: template for template, opposite in _OPPOSITES.items()}


def _quotient(a: int, b: int) -> int:
    """Rounded toward zero."""
    return a // (b or 1) if (a < 0) == (b < 0) else -(-a // (b or 1))


PYTHON = PythonCodegen()
#: It gains a function for each kind of floating-point arithmetic that is emitted, so read it after emitting.
HELPERS: dict[str, Any] = {"quotient": _quotient}
