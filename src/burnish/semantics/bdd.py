"""The algebra of binary decision diagrams: each bit is its exact function of the input's bits.

Diagrams are canonical, so equal functions are equal numbers. They stay small for counting, scanning and moving bits,
which is where a SAT solver is slow, and blow up for multiplication, which the limit on work then stops.
"""

from collections.abc import Callable
from functools import reduce

from burnish.errors import Unsupported
from burnish.semantics.algebra import Algebra

#: A node's number. 0 and 1 are the constants.
Node = int
#: The least significant bit comes first.
Bits = tuple[Node, ...]


class BddAlgebra(Algebra[Bits, Node]):
    """Raises Unsupported after `work` steps."""

    false = 0
    true = 1

    def __init__(self, work: int) -> None:
        self._work = work
        #: For each node, the bit that it tests, and where it leads if that is set and if it is clear.
        self._nodes: list[tuple[int, Node, Node]] = [(-1, 0, 0), (-1, 1, 1)]
        self._numbers: dict[tuple[int, Node, Node], Node] = {}
        self._choices: dict[tuple[Node, Node, Node], Node] = {}

    def input(self, bits: int, high_first: bool) -> Bits:
        """The one input. Diagrams are small when the bits that steer others are tested before them."""
        return tuple(self._node(index if high_first else bits - index, 1, 0) for index in range(bits))

    def _node(self, bit: int, if_set: Node, if_clear: Node) -> Node:
        if if_set == if_clear:
            return if_set
        key = (bit, if_set, if_clear)
        number = self._numbers.get(key)
        if number is None:
            number = self._numbers[key] = len(self._nodes)
            self._nodes.append(key)
        return number

    def branch(self, condition: Node, then: Node, otherwise: Node) -> Node:
        if condition < 2:
            return then if condition else otherwise
        if then == otherwise:
            return then
        if then == 1 and otherwise == 0:
            return condition
        key = (condition, then, otherwise)
        result = self._choices.get(key)
        if result is None:
            if len(self._choices) > self._work:
                raise Unsupported("a decision diagram that is too large")
            nodes = self._nodes
            (c, c1, c0), (t, t1, t0), (o, o1, o0) = nodes[condition], nodes[then], nodes[otherwise]
            top = max(c, t, o)
            if_set = self.branch(c1 if c == top else condition, t1 if t == top else then, o1 if o == top else otherwise)
            if_clear = self.branch(
                c0 if c == top else condition, t0 if t == top else then, o0 if o == top else otherwise
            )
            result = self._choices[key] = self._node(top, if_set, if_clear)
        return result

    def not_(self, condition: Node) -> Node:
        return self.branch(condition, 0, 1)

    def all(self, *conditions: Node) -> Node:
        return reduce(lambda a, b: self.branch(a, b, 0), conditions, 1)

    def any(self, *conditions: Node) -> Node:
        return reduce(lambda a, b: self.branch(a, 1, b), conditions, 0)

    def _differ(self, a: Node, b: Node) -> Node:
        return self.branch(b, self.not_(a), a) if b else a

    def const(self, value: int, bits: int) -> Bits:
        return tuple(value >> index & 1 for index in range(bits))

    def bits(self, a: Bits) -> int:
        return len(a)

    def _sum(self, a: Bits, b: Bits, carry: Node) -> Bits:
        total = []
        for x, y in zip(a, b, strict=True):
            differ = self._differ(x, y)
            total.append(self._differ(differ, carry))
            carry = self.branch(differ, carry, y)
        return tuple(total)

    def add(self, a: Bits, b: Bits) -> Bits:
        return self._sum(a, b, 0)

    def sub(self, a: Bits, b: Bits) -> Bits:
        return self._sum(a, self.invert(b), 1)

    def mul(self, a: Bits, b: Bits) -> Bits:
        rows = (self.ite(bit, _moved(a, index, 0), self.like(a, 0)) for index, bit in enumerate(b) if bit)
        return reduce(self.add, rows, self.like(a, 0))

    def _divide(self, a: Bits, b: Bits) -> tuple[Bits, Bits]:
        quotient, remainder, divisor = [], self.const(0, len(a) + 1), (*b, 0)
        for bit in reversed(a):
            remainder = (bit, *remainder[:-1])
            quotient.append(self.not_(self.ult(remainder, divisor)))
            remainder = self.ite(quotient[-1], self.sub(remainder, divisor), remainder)
        return tuple(reversed(quotient)), remainder[:-1]

    def udiv(self, a: Bits, b: Bits) -> Bits:
        return self._divide(a, b)[0]

    def urem(self, a: Bits, b: Bits) -> Bits:
        return self._divide(a, b)[1]

    def _negated_if(self, condition: Node, a: Bits) -> Bits:
        return self.ite(condition, self.neg(a), a)

    def sdiv(self, a: Bits, b: Bits) -> Bits:
        magnitude = self.udiv(self._negated_if(a[-1], a), self._negated_if(b[-1], b))
        return self._negated_if(self._differ(a[-1], b[-1]), magnitude)

    def srem(self, a: Bits, b: Bits) -> Bits:
        return self._negated_if(a[-1], self.urem(self._negated_if(a[-1], a), self._negated_if(b[-1], b)))

    def and_(self, a: Bits, b: Bits) -> Bits:
        return tuple(self.branch(x, y, 0) for x, y in zip(a, b, strict=True))

    def or_(self, a: Bits, b: Bits) -> Bits:
        return tuple(self.branch(x, 1, y) for x, y in zip(a, b, strict=True))

    def xor(self, a: Bits, b: Bits) -> Bits:
        return tuple(map(self._differ, a, b))

    def _shifted(self, a: Bits, amount: Bits, move: Callable[[Bits, int], Bits]) -> Bits:
        for index, bit in enumerate(amount[: len(a).bit_length()]):
            a = self.ite(bit, move(a, 1 << index), a)
        return a

    def shl(self, a: Bits, b: Bits) -> Bits:
        return self._shifted(a, b, lambda bits, places: _moved(bits, places, 0))

    def lshr(self, a: Bits, b: Bits) -> Bits:
        return self.shl(a[::-1], b)[::-1]

    def ashr(self, a: Bits, b: Bits) -> Bits:
        return self._shifted(a[::-1], b, lambda bits, places: _moved(bits, places, a[-1]))[::-1]

    def zext(self, a: Bits, bits: int) -> Bits:
        return a + (0,) * (bits - len(a))

    def sext(self, a: Bits, bits: int) -> Bits:
        return a + a[-1:] * (bits - len(a))

    def extract(self, a: Bits, low: int, bits: int) -> Bits:
        return a[low : low + bits]

    def concat(self, *parts: Bits) -> Bits:
        return tuple(bit for part in reversed(parts) for bit in part)

    def ite(self, condition: Node, a: Bits, b: Bits) -> Bits:
        return tuple(self.branch(condition, x, y) for x, y in zip(a, b, strict=True))

    def eq(self, a: Bits, b: Bits) -> Node:
        return self.not_(self.any(*self.xor(a, b)))

    def ult(self, a: Bits, b: Bits) -> Node:
        less = 0
        for x, y in zip(a, b, strict=True):
            less = self.branch(self._differ(x, y), y, less)
        return less

    def slt(self, a: Bits, b: Bits) -> Node:
        return self.ult((*a[:-1], self.not_(a[-1])), (*b[:-1], self.not_(b[-1])))

    def negative(self, a: Bits) -> Node:
        return a[-1]

    def popcount(self, a: Bits) -> Bits:
        """One bit at a time, since the partial sums of a tree of adders make larger diagrams."""
        count = self.const(0, len(a).bit_length())
        for bit in a:
            count = self.ite(bit, self.add(count, self.like(count, 1)), count)
        return self.resize(count, len(a))


def _moved(bits: Bits, places: int, fill: Node) -> Bits:
    return ((fill,) * places + bits)[: len(bits)]
