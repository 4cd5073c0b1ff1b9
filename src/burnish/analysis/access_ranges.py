"""The addresses that a loop nest may touch, as expressions that can be evaluated before it starts.

Bounds are intervals over mathematical integers, with each value read as signed. Where the program could wrap round
or a loop could miss its bound, a condition is noted instead: the intervals hold whenever all the conditions do.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from burnish.analysis.induction import ExitTest, Induction, exit_tests, inductions
from burnish.errors import Unsupported
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Instruction
from burnish.ir.types import PTR, IntType, Type
from burnish.ir.values import ConstInt, Value

WORD_BITS = 64
#: No sum or product of two words overflows here, and each result must fit a word before it is used again.
WIDE = IntType(2 * WORD_BITS)


class Formula(NamedTuple):
    """`operator` is an LLVM opcode, intrinsic or predicate."""

    operator: str
    left: "Expression"
    right: "Expression"


#: A Value is one that the nest does not compute, sign-extended; a pointer stands for its address.
Expression = int | Value | Formula

_FOLDED = {"add": int.__add__, "mul": int.__mul__, "smin": min, "smax": max, "sle": int.__le__}
_NEUTRAL = {"add": 0, "mul": 1, "ashr": 0}


def combine(operator: str, left: Expression, right: Expression) -> Expression:
    if isinstance(left, int) and isinstance(right, int) and operator in _FOLDED:
        return int(_FOLDED[operator](left, right))  # type: ignore[operator]
    if right == _NEUTRAL.get(operator) or (left == right and operator in ("smin", "smax")):
        return left
    if operator in ("add", "mul") and isinstance(left, int):
        return combine(operator, right, left)
    return 0 if operator == "mul" and right == 0 else Formula(operator, left, right)


@dataclass(frozen=True)
class SymbolicRange:
    low: Expression
    high: Expression

    def __add__(self, other: "SymbolicRange") -> "SymbolicRange":
        return SymbolicRange(combine("add", self.low, other.low), combine("add", self.high, other.high))

    def __or__(self, other: "SymbolicRange") -> "SymbolicRange":
        return SymbolicRange(combine("smin", self.low, other.low), combine("smax", self.high, other.high))

    def shifted(self, amount: int) -> "SymbolicRange":
        return self + SymbolicRange(amount, amount)

    def scaled(self, factor: int) -> "SymbolicRange":
        low, high = (combine("mul", end, factor) for end in (self.low, self.high))
        return SymbolicRange(low, high) if factor >= 0 else SymbolicRange(high, low)

    def is_apart_from(self, other: "SymbolicRange") -> Expression:
        return Formula("or", Formula("slt", self.high, other.low), Formula("slt", other.high, self.low))


class AccessRanges:
    """Raises Unsupported for an address that it cannot bound."""

    def __init__(self, cfg: CFG, nest: Loop) -> None:
        self._cfg, self._nest = cfg, nest
        self._layout = cfg.function.module.layout
        if (self._layout.pointer_bits(), self._layout.index_bits()) != (WORD_BITS, WORD_BITS):
            raise Unsupported("pointers that are not 64 bits wide")
        self._intervals: dict[Value, SymbolicRange | None] = {}
        self.conditions: dict[Expression, None] = {}

    def bytes_of(self, accesses: Iterable[Instruction]) -> SymbolicRange:
        """From the first to the last byte that any of these loads and stores may touch."""
        spans = []
        for access in accesses:
            type = access.type if access.opcode == "load" else access.operands[0].type
            span = self.interval(access.operands[-1]) + SymbolicRange(0, self._layout.store_size(type) - 1)
            spans.append(self._fitting(span, PTR))
        return reduce(SymbolicRange.__or__, dict.fromkeys(spans))

    def interval(self, value: Value) -> SymbolicRange:
        if value not in self._intervals:
            self._intervals[value] = None
            self._intervals[value] = self._derive(value)
        interval = self._intervals[value]
        if interval is None:
            raise Unsupported("a value that the loop computes from itself")
        return interval

    def _derive(self, value: Value) -> SymbolicRange:
        if value.type is not PTR and not (isinstance(value.type, IntType) and value.type.bits <= WORD_BITS):
            raise Unsupported(f"a value of type {value.type}")
        if isinstance(value, ConstInt):
            return SymbolicRange(value.signed, value.signed)
        if not isinstance(value, Instruction) or value.block not in self._nest:
            return SymbolicRange(value, value)
        loop = self._cfg.loop_of[value.block]
        if value.opcode == "phi" and value.block is loop.header:
            return self._fitting(self._carried(loop, value), value.type)
        return self._fitting(self._computed(value), value.type)

    def _computed(self, instruction: Instruction) -> SymbolicRange:
        operands = instruction.operands
        constant = operands[-1] if operands and isinstance(operands[-1], ConstInt) else None
        match instruction.opcode:
            case "getelementptr" if instruction.element_type:
                address = self.interval(operands[0])
                for step in self._layout.steps(instruction.element_type, operands[1:]):
                    address = self._fitting(
                        (address + self.interval(step.index).scaled(step.scale)).shifted(step.offset), PTR
                    )
                return address
            case "add":
                return self.interval(operands[0]) + self.interval(operands[1])
            case "or" if "disjoint" in instruction.flags:
                return self.interval(operands[0]) + self.interval(operands[1])
            case "sub":
                return self.interval(operands[0]) + self.interval(operands[1]).scaled(-1)
            case "mul":
                return self._product(self.interval(operands[0]), self.interval(operands[1]))
            case "shl" if constant and constant.value < constant.type.bits:
                return self.interval(operands[0]).scaled(1 << constant.value)
            case "and" if constant and constant.signed >= 0:
                return SymbolicRange(0, constant.value)
            case "zext" if isinstance(narrow := operands[0].type, IntType) and narrow.bits <= 8:
                return SymbolicRange(0, (1 << narrow.bits) - 1)
            case "zext":
                return self._natural(self.interval(operands[0]))
            case "sext" | "trunc":
                return self.interval(operands[0])
            case "phi" | "select":
                return reduce(SymbolicRange.__or__, map(self.interval, operands[instruction.opcode == "select" :]))
        raise Unsupported(f"an address that depends on a {instruction.opcode}")

    def _product(self, a: SymbolicRange, b: SymbolicRange) -> SymbolicRange:
        if isinstance(b.low, int) and b.low == b.high:
            return a.scaled(b.low)
        a, b = self._natural(a), self._natural(b)
        return SymbolicRange(combine("mul", a.low, b.low), combine("mul", a.high, b.high))

    def _carried(self, loop: Loop, phi: Instruction) -> SymbolicRange:
        counter = inductions(loop).get(phi)
        test = next((test for test in exit_tests(self._cfg, loop) if test.counter.stride), None)
        if counter is None or test is None:
            raise Unsupported("a loop that is not counted")
        return self._counted(test) if test.counter.phi is phi else self._following(counter, test)

    def _counted(self, test: ExitTest) -> SymbolicRange:
        """The tested counter. It is worked out counting upward, and mirrored if it counts down."""
        stride = test.counter.stride or 0
        sign, step = (1 if stride > 0 else -1), abs(stride)
        bound = self.interval(test.bound)
        start, limit = self.interval(test.counter.start).scaled(sign), bound.shifted(-test.offset).scaled(sign)
        relation = test.predicate.lstrip("su")
        if relation == "ne":
            self._require_arrival(start, limit, step)
            last = limit.high
        elif relation in (("lt", "le") if sign > 0 else ("gt", "ge")):
            last = combine("smax", start.high, combine("add", limit.high, step - relation.endswith("t")))
        else:
            raise Unsupported("a counter that runs away from its bound")
        values = SymbolicRange(start.low, last).scaled(sign)
        tested = self._fitting(values.shifted(test.offset), test.bound.type)
        if test.predicate[0] == "u":
            self._natural(tested)
            self._natural(bound)
        return values

    def _require_arrival(self, start: SymbolicRange, limit: SymbolicRange, step: int) -> None:
        """A counter that stops only on equality must start below its limit and not step over it."""
        if limit.low != limit.high or (step > 1 and (start.low != start.high or step & (step - 1))):
            raise Unsupported("a counter that may step over its bound")
        self._assume(combine("sle", start.high, limit.low))
        if step > 1:
            distance = (limit + start.scaled(-1)).low
            self._assume(Formula("eq", Formula("and", distance, step - 1), 0))

    def _following(self, counter: Induction, test: ExitTest) -> SymbolicRange:
        """Another counter of the loop, which moves once for each step of the tested one."""
        tested = self.interval(test.counter.phi)
        distance = (tested + tested.scaled(-1)).high
        trips = SymbolicRange(0, combine("ashr", distance, abs(test.counter.stride or 1).bit_length() - 1))
        travel = self._fitting(trips, PTR)
        if counter.amount is not None:
            travel = self._fitting(self._product(travel, self.interval(counter.amount)), PTR)
        return self.interval(counter.start) + travel.scaled(counter.scale)

    def _natural(self, interval: SymbolicRange) -> SymbolicRange:
        self._assume(combine("sle", 0, interval.low))
        return interval

    def _fitting(self, interval: SymbolicRange, type: Type) -> SymbolicRange:
        half = 1 << (self._layout.bits(type) - 1)
        self._assume(combine("sle", -half, interval.low))
        self._assume(combine("sle", interval.high, half - 1))
        return interval

    def _assume(self, condition: Expression) -> None:
        if condition == 0:
            raise Unsupported("arithmetic that wraps round")
        if condition != 1:
            self.conditions[condition] = None
