"""The term simplifier: an algebra of hash-consed terms in normal form.

Sums are flattened and sorted, shifts and masks by constants become sums and extractions, and choices among values are
flattened. So most of what an optimiser rewrites comes out as the very node that the source built.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import reduce
from typing import Any

from burnish.semantics.algebra import Algebra
from burnish.semantics.concrete import INTEGERS, Word
from burnish.semantics.softfloat import Arithmetic
from burnish.smt.bdd import BddManager, Cond
from burnish.verify.kernel.terms.folds import Folds
from burnish.verify.kernel.terms.nodes import Node, narrow_bounds, signed

#: A choice among more values than this keeps the choices within it nested.
_MOST_CASES = 12
_NUMBER_BITS = 28


def word(constant: Node) -> Word:
    return Word(constant.data, constant.bits)


def is_table(node: Node) -> bool:
    """Whether it is a choice among constants."""
    return node.kind == "cases" and all(operand.is_constant for operand in node.operands)


def _is_literal(condition: Cond) -> bool:
    return condition.level >= 0 and condition.high.level == condition.low.level == -1


def linear_form(node: Node) -> tuple[dict[Node, int], int]:
    """The coefficient of each term, and the constant."""
    if node.kind == "sum":
        return dict(zip(node.operands, node.data, strict=False)), node.data[-1]
    return ({}, node.data) if node.is_constant else ({node: 1}, 0)


class Graph(Algebra[Node, Cond]):
    """The operations that give bit-vectors. `comparisons.Terms` completes it."""

    def __init__(self) -> None:
        self.bdd = BddManager()
        self.true, self.false = self.bdd.true, self.bdd.false
        #: How far the run has come. It keeps comparisons from one place together in the variable order.
        self.clock = 0
        #: What some unknowns stand for. Only the hardest questions look.
        self.definitions: dict[Node, Callable[[], Node]] = {}
        #: The reads that straddle the end of a write. Their definitions are large, and only misaligned code needs them.
        self.seams: set[Node] = set()
        #: What is always true of some unknowns.
        self.axioms: dict[Node, Cond] = {}
        #: The leaves that stand for one reading of a value that may be undef.
        self.varying = 0
        #: For each leaf that stands for a loaded value, the read of memory that it samples.
        self.sampled: dict[Node, Node] = {}
        #: What floating-point arithmetic depends on, unless that is the default environment.
        self.rounding_mode: Node | None = None
        self.folds = Folds()
        self._nodes: dict[Hashable, Node] = {}
        self._unknowns = 0

    def node(self, kind: str, bits: int, operands: tuple[Node, ...], data: Any = None) -> Node:
        key = kind, bits, operands, data
        found = self._nodes.get(key)
        if found is None:
            found = self._nodes[key] = Node(len(self._nodes), kind, bits, operands, data)
            self._complete(found)
        return found

    def _complete(self, node: Node) -> None:
        if node.is_constant:
            node.least = node.most = node.ones = node.data
            return
        level = self.clock << _NUMBER_BITS
        for part in node.operands:
            node.leaves |= part.leaves
            level = max(level, part.level)
        for test in node.data if node.kind == "cases" else ():
            node.leaves |= test.leaves
            level = max(level, test.newest.level)
        node.level = level >> _NUMBER_BITS << _NUMBER_BITS | node.number
        if node.kind == "unknown":
            node.leaves = 1 << self._unknowns
            self._unknowns += 1
        elif node.bits:
            narrow_bounds(node)

    def set_clock(self, guard: Cond, least: int = 0) -> None:
        self.clock = max(least, guard.newest.level >> _NUMBER_BITS if guard.level >= 0 else 0)

    def unknown(self, name: Hashable, bits: int, *operands: Node, varies: bool = False) -> Node:
        """An uninterpreted function. It varies with undef if its operands do, or by itself if `varies`."""
        count = self._unknowns
        node = self.node("unknown", bits, operands, name)
        if self._unknowns > count:
            self.varying |= node.leaves if varies else 0
            for operand in operands:
                node.leaves |= operand.leaves & self.varying
        return node

    def bounded(self, name: Hashable, bits: int, least: int, most: int, *operands: Node, varies: bool = False) -> Node:
        node = self.unknown((name, least, most), bits, *operands, varies=varies)
        node.least, node.most, node.ones = least, most, (1 << most.bit_length()) - 1
        return node

    def flag(self, name: Hashable, *operands: Node) -> Cond:
        return self.to_condition(self.unknown(name, 1, *operands))

    def pointer(self, object: Node, address: Node) -> Node:
        return self.node("pointer", object.bits + address.bits, (object, address))

    def const(self, value: int, bits: int) -> Node:
        return self.node("const", bits, (), value & (1 << bits) - 1)

    def bits(self, a: Node) -> int:
        return a.bits

    def not_(self, condition: Cond) -> Cond:
        return ~condition

    def all(self, *conditions: Cond) -> Cond:
        return reduce(Cond.__and__, conditions, self.true)

    def any(self, *conditions: Cond) -> Cond:
        return reduce(Cond.__or__, conditions, self.false)

    def ite(self, condition: Cond, a: Node, b: Node) -> Node:
        chosen = a if a is b else self.cases([(condition, a), (~condition, b)])
        if _is_literal(condition) and condition.atom.kind in ("ult", "slt") and set(condition.atom.operands) == {a, b}:
            takes_lesser = condition.high.always == (condition.atom.operands[0] is a)
            return self.folds.joined(condition.atom.kind[0] + ("min" if takes_lesser else "max"), a, b, chosen)
        return chosen

    def cases(self, arms: Iterable[tuple[Cond, Node]]) -> Node:
        """The value of the one arm whose condition holds."""
        chosen = self._gather(arms)
        first = next(iter(chosen))
        if len(chosen) == 1:
            return first
        if first.kind == "pointer":
            parts = (self.cases((test, arm.operands[part]) for arm, test in chosen.items()) for part in (0, 1))
            return self.pointer(*parts)
        offsets = {arm.data[-1] if arm.kind == "sum" else 0 for arm in chosen}
        if len(offsets) == 1 and (offset := offsets.pop()):
            return self.plus(self.cases((test, self.plus(arm, -offset)) for arm, test in chosen.items()), offset)
        inner = {part for arm in chosen for part in (arm.operands if arm.kind == "cases" else (arm,))}
        if len(inner) <= _MOST_CASES and inner != chosen.keys():
            chosen = self._gather((test & sub, part) for arm, test in chosen.items() for sub, part in self.arms(arm))
        values = tuple(sorted(chosen, key=lambda value: value.number))
        tests = tuple(chosen[value] for value in values)
        if len(values) == 2 and _is_literal(tests[0]):
            # A minimum or a maximum may test either way round, since a tie does not matter.
            atom = tests[0].atom
            if atom.kind in ("ult", "slt") and atom.operands == values[::-1]:
                takes_first = self.bdd.literal(self.node(atom.kind, 0, values), tests[0].high.never)
                tests = takes_first, ~takes_first
        return values[0] if len(values) == 1 else self.node("cases", first.bits, values, tests)

    @staticmethod
    def _gather(arms: Iterable[tuple[Cond, Node]]) -> dict[Node, Cond]:
        chosen: dict[Node, Cond] = {}
        for test, value in arms:
            if not test.never:
                chosen[value] = chosen[value] | test if value in chosen else test
        # Tests may overlap where no run can, as those of two cases of a `switch` do.
        return next(({value: test} for value, test in chosen.items() if test.always), chosen)

    def arms(self, a: Node) -> Iterable[tuple[Cond, Node]]:
        return zip(a.data, a.operands, strict=True) if a.kind == "cases" else [(self.true, a)]

    def each(self, a: Node, function: Callable[[Node], Node]) -> Node:
        return self.cases((test, function(value)) for test, value in self.arms(a))

    def where(self, a: Node, test_of: Callable[[Node], Cond]) -> Cond:
        return self.any(*(test & test_of(value) for test, value in self.arms(a)))

    def given(self, a: Node, guard: Cond) -> Node:
        """`a` without the cases that `guard` rules out."""
        if a.kind == "pointer":
            return self.pointer(self.given(a.operands[0], guard), self.given(a.operands[1], guard))
        if a.kind == "sum" and not guard.always and any(term.kind == "cases" for term in a.operands):
            total = self.like(a, a.data[-1])
            for coefficient, term in zip(a.data, a.operands, strict=False):
                total = self.scaled_sum(total, self.given(term, guard), coefficient)
            return total
        if a.kind != "cases" or guard.never or not a.leaves & guard.leaves:
            return a
        return self.cases((test.given(guard), value) for test, value in self.arms(a))

    def linear(self, terms: dict[Node, int], constant: int, bits: int) -> Node:
        mask = (1 << bits) - 1
        operands = tuple(sorted((term for term in terms if terms[term] & mask), key=lambda term: term.number))
        data = (*(terms[term] & mask for term in operands), constant & mask)
        if not operands:
            return self.const(constant, bits)
        if data == (1, 0):
            return operands[0]
        if len(operands) == 1 and is_table(operands[0]):
            return self.each(operands[0], lambda value: self.const(value.data * data[0] + constant, bits))
        return self.node("sum", bits, operands, data)

    def scaled_sum(self, a: Node, b: Node, factor: int) -> Node:
        """`a + b * factor`."""
        (terms, constant), (others, more) = linear_form(a), linear_form(b)
        for term, coefficient in others.items():
            terms[term] = terms.get(term, 0) + coefficient * factor
        return self.linear(terms, constant + more * factor, a.bits)

    def add(self, a: Node, b: Node) -> Node:
        return self.scaled_sum(a, b, 1)

    def sub(self, a: Node, b: Node) -> Node:
        """A number less its low bits is its high bits, and the other way round."""
        field = b.operands[0] if b.kind == "sum" and b.data[1:] == (0,) else b
        if field.kind == "zext" and field.leaves == a.leaves and b.ones:
            low = (b.ones & -b.ones) - 1 or (1 << b.ones.bit_length()) - 1
            halves = [self.and_(a, self.like(a, mask)) for mask in (low, ~low)]
            if b in halves:
                return halves[halves[0] is b]
        return self.scaled_sum(a, b, -1)

    def plus(self, a: Node, amount: int) -> Node:
        return self.add(a, self.like(a, amount)) if amount else a

    def times(self, a: Node, factor: int) -> Node:
        return self.scaled_sum(self.like(a, 0), a, factor)

    def mul(self, a: Node, b: Node) -> Node:
        if a.is_constant or b.is_constant:
            return self.times(b, a.data) if a.is_constant else self.times(a, b.data)
        for one, other in ((a, b), (b, a)):
            if one.kind == "sum" and len(one.operands) == 1:
                return self.scaled_sum(self.times(other, one.data[1]), self.mul(one.operands[0], other), one.data[0])
        return self._commuting("mul", a, b)

    def _commuting(self, kind: str, a: Node, b: Node) -> Node:
        a, b = (a, b) if a.number < b.number else (b, a)
        return self.folds.joined(kind, a, b, self._binary(kind, a, b))

    def _binary(self, kind: str, a: Node, b: Node) -> Node:
        if a.is_constant and b.is_constant:
            return self.const(*getattr(INTEGERS, kind)(word(a), word(b)))
        if is_table(a) and (b.is_constant or (is_table(b) and len(a.operands) * len(b.operands) <= _MOST_CASES)):
            return self.each(a, lambda value: self._binary(kind, value, b))
        if a.is_constant and is_table(b):
            return self.each(b, lambda value: self._binary(kind, a, value))
        return self.node(kind, a.bits, (a, b))

    def udiv(self, a: Node, b: Node) -> Node:
        if b.is_constant and b.data.bit_count() == 1:
            return self.lshr(a, self.like(a, b.data.bit_length() - 1))
        return self._binary("udiv", a, b)

    def urem(self, a: Node, b: Node) -> Node:
        if b.is_constant and b.data.bit_count() == 1:
            return self.and_(a, self.plus(b, -1))
        return self._binary("urem", a, b)

    def sdiv(self, a: Node, b: Node) -> Node:
        return self.udiv(a, b) if a.is_nonnegative and b.is_nonnegative else self._binary("sdiv", a, b)

    def srem(self, a: Node, b: Node) -> Node:
        return self.urem(a, b) if a.is_nonnegative and b.is_nonnegative else self._binary("srem", a, b)

    def and_(self, a: Node, b: Node) -> Node:
        a, b = (b, a) if a.is_constant else (a, b)
        if a.bits == 1:
            return self.from_condition(self.to_condition(a) & self.to_condition(b))
        if a is b or (b.is_constant and not a.ones & ~b.data):
            return a
        if not a.ones & b.ones:
            return self.like(a, 0)
        if b.is_constant:
            low = (b.data & -b.data).bit_length() - 1
            run = b.data >> low
            if not run & run + 1:
                return self.times(self.zext(self.extract(a, low, run.bit_length()), a.bits), 1 << low)
        return self._bitwise("and_", a, b)

    def _bitwise(self, kind: str, a: Node, b: Node) -> Node:
        """In the narrowest type, as an optimiser undoes C's promotions."""
        widths = [
            part.operands[0].bits if part.kind == "zext" else part.bits for part in (a, b) if not part.is_constant
        ]
        bits = max(widths, default=a.bits)
        if bits == a.bits or (a.most | b.most) >> bits:
            return self._commuting(kind, a, b)
        return self.zext(getattr(self, kind)(self.extract(a, 0, bits), self.extract(b, 0, bits)), a.bits)

    def or_(self, a: Node, b: Node) -> Node:
        if a.bits == 1:
            return self.from_condition(self.to_condition(a) | self.to_condition(b))
        if not a.ones & b.ones:
            return self.add(a, b)
        return a if a is b else self._bitwise("or_", a, b)

    def xor(self, a: Node, b: Node) -> Node:
        a, b = (b, a) if a.is_constant else (a, b)
        if a.bits == 1:
            return self.from_condition(self.ne(a, b))
        if not a.ones & b.ones:
            return self.add(a, b)
        if a is b or (b.is_constant and not a.ones & ~b.data):
            return self.sub(b, a)
        return self._bitwise("xor", a, b)

    def shl(self, a: Node, b: Node) -> Node:
        return self.times(a, 1 << min(b.data, a.bits)) if b.is_constant else self._binary("shl", a, b)

    def lshr(self, a: Node, b: Node) -> Node:
        if b.is_constant and b.data < a.bits:
            return self.zext(self.extract(a, b.data, a.bits - b.data), a.bits)
        return self._binary("lshr", a, b)

    def ashr(self, a: Node, b: Node) -> Node:
        if b.is_constant and b.data < a.bits:
            return self.sext(self.extract(a, b.data, a.bits - b.data), a.bits)
        return self.lshr(a, b) if a.is_nonnegative else self._binary("ashr", a, b)

    def zext(self, a: Node, bits: int) -> Node:
        if bits == a.bits:
            return a
        if a.is_constant:
            return self.const(a.data, bits)
        if a.kind == "cases":
            return self.each(a, lambda arm: self.zext(arm, bits))
        if a.kind == "zext" or (a.kind == "extract" and not a.data and not a.operands[0].most >> a.bits):
            return self.resize(a.operands[0], bits)
        if a.kind == "sum" and (widened := self._widened_sum(a, bits)):
            return widened
        return self.node("zext", bits, (a,))

    def _widened_sum(self, a: Node, bits: int) -> Node | None:
        """The same sum in a wider type, if it cannot wrap."""
        if a.least == 0 and a.most >> a.bits - 1:
            return None
        total = self.const(0, bits)
        for coefficient, term in zip(a.data, a.operands, strict=False):
            total = self.scaled_sum(total, self.zext(term, bits), signed(coefficient, a.bits))
        options = (self.plus(total, constant) for constant in (a.data[-1], a.data[-1] - (1 << a.bits)))
        return next((option for option in options if not option.most >> a.bits), None)

    def sext(self, a: Node, bits: int) -> Node:
        if bits == a.bits or a.is_nonnegative:
            return self.zext(a, bits)
        if a.is_constant:
            return self.const(word(a).signed, bits)
        if a.kind == "cases":
            return self.each(a, lambda arm: self.sext(arm, bits))
        return self.node("sext", bits, (a.operands[0] if a.kind == "sext" else a,))

    def extract(self, a: Node, low: int, bits: int) -> Node:
        if bits == a.bits:
            return a
        if a.is_constant:
            return self.const(a.data >> low, bits)
        if a.kind == "cases":
            return self.each(a, lambda arm: self.extract(arm, low, bits))
        if not a.ones >> low & (1 << bits) - 1:
            return self.const(0, bits)
        if a.kind == "extract":
            return self.extract(a.operands[0], a.data + low, bits)
        if a.kind in ("zext", "sext"):
            inner = a.operands[0]
            start = min(low, inner.bits - 1)
            return self.resize(self.extract(inner, start, min(bits, inner.bits - start)), bits, a.kind == "sext")
        if a.kind == "sum" and (part := self._part_of_sum(a, low, bits)):
            return part
        return self.node("extract", bits, (a,), low)

    def _part_of_sum(self, a: Node, low: int, bits: int) -> Node | None:
        """The sum of the terms' parts, if nothing can carry into them from below."""
        below = a.data[-1] & (1 << low) - 1
        total = self.const(a.data[-1] >> low, bits)
        for coefficient, term in zip(a.data, a.operands, strict=False):
            if coefficient & (1 << low) - 1:
                below += coefficient * term.most
            elif coefficient >> low & (1 << bits) - 1:
                total = self.scaled_sum(total, self.extract(term, 0, bits), coefficient >> low)
        return None if below >> low else total

    def popcount(self, a: Node) -> Node:
        return self._count("popcount", a)

    def leading_zeros(self, a: Node) -> Node:
        return self._count("leading_zeros", a)

    def trailing_zeros(self, a: Node) -> Node:
        return self._count("trailing_zeros", a)

    def _count(self, kind: str, a: Node) -> Node:
        return self.const(*getattr(INTEGERS, kind)(word(a))) if a.is_constant else self.node(kind, a.bits, (a,))

    def arithmetic(self, operation: Arithmetic, *operands: Node) -> Node:
        if operation.name == "fsub":
            # Only the sign of a NaN differs, and that is chosen afterwards.
            operation, (a, b) = operation._replace(name="fadd"), operands
            operands = a, self.xor(b, self.signed_min(b))
        if operation.name in ("fadd", "fmul", "fma"):
            operands = (*sorted(operands[:2], key=lambda operand: operand.number), *operands[2:])
        if self.rounding_mode:
            return self.unknown(operation, operation.type.bits, self.rounding_mode, *operands)
        if all(operand.is_constant for operand in operands):
            return self.const(*INTEGERS.arithmetic(operation, *map(word, operands)))
        return self.node("arithmetic", operation.type.bits, operands, operation)

    def approximate(self, name: str, exact: Node, *operands: Node) -> Node:
        return self.unknown(("approximation", name), exact.bits, *operands)
