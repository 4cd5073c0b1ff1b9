"""Whether two accesses from one base address meet in different iterations of a loop, judged by their subscripts.

An address is read as a polynomial in values, so `a[i * n + j]` is understood. Arithmetic is taken not to wrap.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from burnish.analysis.induction import exit_tests, inductions, trip_bound
from burnish.analysis.pointers.strided_intervals import UNBOUNDED
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import BINARY, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import CASTS, ConstExpr, ConstInt, Value

#: A product of values, in a fixed order; the empty one is 1.
Term = tuple[Value, ...]
Polynomial = Mapping[Term, int]

#: The chance that subscripts meet when they are not understood, and when only a stride of 0 would make them.
UNDECIDED = 0.5
_ZERO_STRIDE = 0.001
_DEEPEST = 12
#: Narrower counters are often meant to wrap.
_INT_BITS = 32
_REPEATABLE = BINARY | CASTS | {"getelementptr", "load"}


def _sum(first: Polynomial, second: Polynomial, sign: int = 1) -> Polynomial:
    total = {term: first.get(term, 0) + sign * second.get(term, 0) for term in (*first, *second)}
    return {term: factor for term, factor in total.items() if factor}


def _product(first: Polynomial, second: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for term, factor in first.items():
        total = _sum(total, {tuple(sorted(term + other, key=id)): factor * each for other, each in second.items()})
    return total


def _constant(number: int) -> Polynomial:
    return {(): number} if number else {}


def _number(polynomial: Polynomial) -> int | None:
    return polynomial.get((), 0) if polynomial.keys() <= {()} else None


@dataclass(frozen=True)
class Subscript:
    """The address `fixed + stride * iteration + inner`."""

    fixed: Polynomial
    stride: Polynomial
    #: What else varies within the loop.
    inner: Polynomial
    size: int
    #: Whether the access is in the body of each inner loop whose counter it uses.
    is_in_body: bool

    @property
    def base(self) -> Value | None:
        """The pointer that it starts from, if that is the same throughout the loop."""
        return next((term[0] for term in self.fixed if len(term) == 1 and term[0].type is PTR), None)

    def __hash__(self) -> int:
        return hash(frozenset(self.fixed.items()))


class _Sweep(NamedTuple):
    """In bytes: how an inner loop moves an address, and the room that it covers."""

    step: Polynomial
    extent: Polynomial


class Subscripts:
    def __init__(self, cfg: CFG, loop: Loop, is_private: Callable[[Instruction], bool]) -> None:
        """`is_private` tells whether a load may read a variable that each iteration has for itself."""
        self._cfg, self._loop = cfg, loop
        self._layout = cfg.function.module.layout
        self._counters = {
            phi: each for phi, each in inductions(loop).items() if self._layout.bits(phi.type) >= _INT_BITS
        }
        #: Stands for the number of the iteration.
        self._iteration: Value = loop.header.terminator
        #: For each instruction that gives one value throughout the loop, the first that gives that value. A load from
        #: a fixed address counts: if the loop changes what it reads, that is a dependence of its own.
        self._same_value: dict[Value, Value] = {}
        firsts: dict[object, Value] = {}
        for item in loop.instructions():
            if item.opcode in _REPEATABLE and not any(map(self._varies, item.operands)):
                if item.opcode == "load" and (item.flags or is_private(item)):
                    continue
                operands = (self._same_value.get(each, each) for each in item.operands)
                self._same_value[item] = firsts.setdefault((item.opcode, item.type, item.element_type, *operands), item)

    def rebased(self, subscript: Subscript, base: Value, offset: int) -> Subscript | None:
        """With this number in the place of the pointer `base`. None if that pointer varies."""
        if self._varies(base):
            return None
        return replace(subscript, fixed=_sum(_sum(subscript.fixed, self._polynomial(base), -1), _constant(offset)))

    def subscript(self, access: Instruction, operand: int, size: int) -> Subscript:
        fixed: dict[Term, int] = {}
        stride: dict[Term, int] = {}
        inner: dict[Term, int] = {}
        for term, factor in self._polynomial(access.operands[operand]).items():
            moving = [value for value in term if self._varies(value)]
            if not moving:
                fixed[term] = factor
            elif moving == [self._iteration]:
                stride[tuple(value for value in term if value is not self._iteration)] = factor
            else:
                inner[term] = factor
        counters = [value for term in inner for value in term if self._varies(value)]
        return Subscript(fixed, stride, inner, size, all(self._has_passed_test(each, access) for each in counters))

    def _has_passed_test(self, counter: Value, access: Instruction) -> bool:
        """Before the test of its loop, and after that loop, a counter may have reached its bound."""
        loop = self._cfg.loop_of.get(counter.block) if isinstance(counter, Instruction) else None
        return loop is not None and access.block in loop and access.block is not loop.header

    def _varies(self, value: Value) -> bool:
        return self._loop.defines(value) and value not in self._same_value

    def _polynomial(self, value: Value, depth: int = 0) -> Polynomial:
        if isinstance(value, ConstInt):
            return _constant(value.signed)
        if counter := self._counters.get(value):
            step = _product(
                self._polynomial(counter.amount) if counter.amount else _constant(1), _constant(counter.scale)
            )
            return _sum(self._polynomial(counter.start), _product(step, {(self._iteration,): 1}))
        if (
            isinstance(value, Instruction | ConstExpr)
            and depth < _DEEPEST
            and (found := self._operation(value, depth + 1)) is not None
        ):
            return found
        return {(self._same_value.get(value, value),): 1}

    def _operation(self, value: Instruction | ConstExpr, depth: int) -> Polynomial | None:
        opcode, operands = value.opcode, value.operands
        if opcode in ("sext", "zext"):
            return self._polynomial(operands[0], depth)
        if opcode in ("add", "sub", "mul"):
            left, right = (self._polynomial(operand, depth) for operand in operands)
            return _product(left, right) if opcode == "mul" else _sum(left, right, 1 if opcode == "add" else -1)
        if opcode == "shl" and isinstance(operands[1], ConstInt) and operands[1].value < 64:
            return _product(self._polynomial(operands[0], depth), _constant(1 << operands[1].value))
        if opcode != "getelementptr" or value.element_type is None:
            return None
        address = self._polynomial(operands[0], depth)
        for step in self._layout.steps(value.element_type, operands[1:]):
            offset = _product(self._polynomial(step.index, depth), _constant(step.scale))
            address = _sum(address, _sum(offset, _constant(step.offset)))
        return address

    def meet(self, first: Subscript, second: Subscript) -> float:
        """The chance that they touch the same byte in two different iterations."""
        if first.stride != second.stride:
            return UNDECIDED
        distance = _number(_sum(first.fixed, second.fixed, -1))
        if distance is None:
            return UNDECIDED
        if UNBOUNDED in (first.size, second.size):
            return UNDECIDED if first.stride else 1.0
        if first.inner or second.inner:
            return self._meet_in_nest(first, second, distance)
        stride = _number(first.stride)
        if stride is None:
            return UNDECIDED if distance else _ZERO_STRIDE
        return float(self._meet_at_distance(distance, abs(stride), first.size, second.size))

    def _meet_at_distance(self, distance: int, stride: int, size: int, other_size: int) -> bool:
        """Whether -size < distance + k * stride < other_size for some k that is not 0, and that the trips allow."""
        if not stride:
            return -size < distance < other_size
        lowest, highest = (-size - distance) // stride + 1, -((distance - other_size) // stride) - 1
        if (trips := trip_bound(self._cfg, self._loop)) is not None:
            lowest, highest = max(lowest, 1 - trips), min(highest, trips - 1)
        return lowest <= highest and (lowest, highest) != (0, 0)

    def _meet_in_nest(self, first: Subscript, second: Subscript, distance: int) -> float:
        """Iterations stay apart if each has rows of its own, or columns."""
        one, other = self._sweep(first), self._sweep(second)
        if one is None or other is None or distance:
            return UNDECIDED
        if not first.stride:
            return 1.0
        own_extent = _product(first.stride, self._count(self._loop) or {})
        fits_stride = all(_holds(first.stride, _constant(each.size)) for each in (first, second))
        is_column = bool(own_extent) and fits_stride and one.step == other.step and _holds(one.step, own_extent)
        is_row = _holds(first.stride, one.extent) and _holds(first.stride, other.extent)
        return 0.0 if is_column or is_row else UNDECIDED

    def _sweep(self, subscript: Subscript) -> _Sweep | None:
        """None unless what varies within an iteration is a multiple of one inner loop's counter."""
        inner = subscript.inner
        counters = {value for term in inner for value in term if self._varies(value)}
        if len(counters) != 1 or not subscript.is_in_body:
            return None if counters else _Sweep({}, _constant(subscript.size))
        counter = counters.pop()
        loop = self._cfg.loop_of.get(counter.block) if isinstance(counter, Instruction) else None
        count = self._count(loop, counter) if loop and all(term.count(counter) == 1 for term in inner) else None
        if count is None or any(self._varies(value) for term in count for value in term):
            return None
        step = {tuple(value for value in term if value is not counter): factor for term, factor in inner.items()}
        is_forward = all(factor >= subscript.size for factor in step.values())
        return _Sweep(step, _product(step, count)) if is_forward else None

    def _count(self, loop: Loop, phi: Value | None = None) -> Polynomial | None:
        """The `n` of a loop whose counter stays in [0, n)."""
        for test in exit_tests(self._cfg, loop):
            start = test.counter.start
            is_upward = test.counter.stride == 1 and isinstance(start, ConstInt) and start.signed >= 0 <= test.offset
            is_tested_first = test.branch.block is loop.header and test.predicate in ("slt", "ult")
            if is_upward and is_tested_first and phi in (None, test.counter.phi):
                return self._polynomial(test.bound)
        return None


def _holds(room: Polynomial, extent: Polynomial) -> bool:
    """A value that scales a stride is taken to be positive."""
    return all(factor >= 0 for factor in _sum(room, extent, -1).values())
