"""Finds the products that are exact whenever LLVM knows their factors, and so are the same whether fused or not.

Above all, these are the first steps of a recurrence that starts from 0 or 1, and products of small counters.
"""

import math
import struct

from burnish.analysis.induction import inductions, split_offset, trip_bound
from burnish.ir.graph import reachable
from burnish.ir.model import Instruction
from burnish.ir.types import DOUBLE, FLOAT, IntType
from burnish.ir.values import ConstFloat, ConstInt, Value
from burnish.passes.floating_point.known_values import KnownValues, is_floating
from burnish.semantics.formats import FORMATS
from burnish.semantics.operations import intrinsic_name, operands_of

_LAYOUTS = {FLOAT: ">f", DOUBLE: ">d"}


class ExactProducts:
    def __init__(self, known: KnownValues) -> None:
        self._known = known
        #: The values that LLVM may know to be something other than zero.
        self._nonzero: set[Value] = set()
        while found := {each for each in known.values - self._nonzero if self._may_give_nonzero(each)}:
            self._nonzero |= found

    def __contains__(self, call: Instruction) -> bool:
        if call.type not in _LAYOUTS:
            return False
        widths = [max(map(self._width, self._sources(factor)), default=0) for factor in call.arguments[:2]]
        return 0 in widths or sum(widths) <= FORMATS[call.type].fraction_bits + 1

    def _may_be_nonzero(self, value: Value, user: Instruction) -> bool:
        if value in self._known.values:
            return value in self._nonzero
        return self._known.may_know(value, user) and _number(value) != 0

    def _may_give_nonzero(self, value: Value) -> bool:
        if not isinstance(value, Instruction):
            return True
        inputs = [self._may_be_nonzero(each, value) for each in operands_of(value) if is_floating(each)]
        match intrinsic_name(value) or value.opcode:
            case "phi" | "select" | "fadd" | "fsub" | "fneg" | "fpext" | "fptrunc":
                return any(inputs)
            case "fmul":
                return all(inputs)
            case "fmuladd":
                return all(inputs[:2]) or inputs[2]
        return True

    def _sources(self, factor: Value) -> list[Value]:
        """What it may be known as, other than a computed zero."""

        def choices(value: Value) -> list[Value]:
            if not isinstance(value, Instruction) or value.opcode not in ("phi", "select"):
                return []
            return [each for each in value.operands if is_floating(each) and self._known.may_know(each, value)]

        zeros = self._known.values - self._nonzero
        return [each for each in reachable([factor], choices) - zeros if not choices(each)]

    def _width(self, value: Value) -> float:
        """The bits that it may add to a product. Those of a denominator count too, so that nothing underflows."""
        if isinstance(value, Instruction) and value.opcode in ("sitofp", "uitofp"):
            return self._integer_width(value.operands[0])
        number = _number(value)
        if number is None or not math.isfinite(number):
            return math.inf
        return 0 if abs(number) in (0, 1) else max(each.bit_length() for each in number.as_integer_ratio())

    def _integer_width(self, value: Value) -> int:
        """That of its type, or less for a counter that rises from zero or more in a counted loop, and never wraps."""
        outer = _conversions(value)
        base, offset = split_offset(outer[-1])
        inner = _conversions(base)
        counter, cfg = inner[-1], self._known.cfg
        loop = cfg.loop_of.get(counter.block) if isinstance(counter, Instruction) else None
        induction = inductions(loop).get(counter) if loop else None
        if loop and induction and isinstance(induction.start, ConstInt) and (count := trip_bound(cfg, loop)):
            start, stride = induction.start.signed, induction.stride or 0
            width = (start + max(offset, 0) + stride * count).bit_length()
            if start + min(offset, 0) >= 0 and stride > 0 and width < min(map(_bits, [*outer, *inner])):
                return width
        return _bits(value)


def _conversions(value: Value) -> list[Value]:
    """The integer, and then what it was before each change of its width."""
    if isinstance(value, Instruction) and value.opcode in ("zext", "sext", "trunc"):
        return [value, *_conversions(value.operands[0])]
    return [value]


def _bits(integer: Value) -> int:
    assert isinstance(integer.type, IntType)
    return integer.type.bits


def _number(value: Value) -> float | None:
    if not isinstance(value, ConstFloat) or value.type not in _LAYOUTS:
        return None
    (number,) = struct.unpack(_LAYOUTS[value.type], value.bits.to_bytes(value.type.bits // 8))
    return float(number)
