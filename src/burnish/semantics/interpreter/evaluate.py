"""Applies the table of operations to run-time values, and explains the poison and undefined behaviour that it finds."""

from collections.abc import Sequence

from burnish.ir.model import Instruction
from burnish.ir.types import FloatType, IntType, PointerType, Type
from burnish.ir.values import ConstFloat
from burnish.semantics.concrete import INTEGERS, Integers, Word
from burnish.semantics.integers import EDGE_POISON
from burnish.semantics.interpreter.data import (
    NULL,
    Datum,
    Indeterminate,
    Origin,
    from_lanes,
    is_poison,
    lanes_of,
    poison,
)
from burnish.semantics.interpreter.exceptions import Undefined, bad_use
from burnish.semantics.known_bits import KNOWN_BITS, UNKNOWN, Bits, Maybe
from burnish.semantics.operations import apply
from burnish.semantics.table import TRAPPING, Lane, Operation, lane_types

#: The table only moves pointers, so each stands in it as its place in a list, in this many bits.
_POINTER_STAND_IN = 64
_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "shl": "<<", "sdiv": "/", "srem": "%"}


def _width(type: Type) -> int:
    return type.bits if isinstance(type, IntType | FloatType) else _POINTER_STAND_IN


def compute(
    alg: Integers, op: Operation, operands: Sequence[Datum], pointer_bits: int, at: Instruction | None
) -> Datum:
    """The result of `op`. It raises Undefined if there is none."""
    pointers = [NULL]
    indeterminate = [lane for operand in operands for lane in lanes_of(operand) if type(lane) is Indeterminate]
    poisoned = next(filter(is_poison, indeterminate), None)
    unknown = next((lane for lane in indeterminate if not lane.is_poison), None)
    inputs = [
        [_lane(datum, type, pointers) for datum, type in zip(lanes_of(operand), lane_types(whole), strict=True)]
        for operand, whole in zip(operands, op.operand_types, strict=True)
    ]
    lanes, undefined = _apply(alg, op, inputs, exactly=unknown is None)
    if undefined is not False:
        raise _trap(op, operands)

    def broken_flags() -> list[str]:
        def poisons(*flags: str) -> list[Maybe]:
            results, _ = _apply(INTEGERS, op._replace(flags=frozenset(flags)), inputs, exactly=unknown is None)
            return [each.poison for each in results]

        edge = "is_int_min_poison" if op.name == "abs" else "is_zero_poison"
        return [edge if flag == EDGE_POISON else flag for flag in sorted(op.flags) if poisons(flag) != poisons()]

    def datum(lane: Lane[Bits, Maybe], type: Type) -> Datum:
        if lane.poison is True:
            own = Origin(lambda: _why_poison(op, operands), at, broken_flags)
            return poison(own if poisoned is None else poisoned.origin)
        if lane.poison is False and not lane.value.unknown:
            return pointers[lane.value.value] if isinstance(type, PointerType) else lane.value.value
        assert unknown is not None
        if lane.poison is UNKNOWN or isinstance(type, PointerType):
            return Indeterminate(
                unknown.origin, (1 << (pointer_bits if isinstance(type, PointerType) else _width(type))) - 1
            )
        return Indeterminate(unknown.origin, lane.value.unknown, lane.value.value)

    return from_lanes(op.type, list(map(datum, lanes, lane_types(op.type))))


def _lane(datum: Datum, type: Type, pointers: list[Datum]) -> Lane[Bits, Maybe]:
    bits = _width(type)
    if isinstance(datum, tuple):
        pointers.append(datum)
        return Lane(Bits(len(pointers) - 1, 0, bits), False)
    if not isinstance(datum, Indeterminate):
        return Lane(Bits(int(datum), 0, bits), False)
    if isinstance(type, PointerType):
        return Lane(Bits(0, 0 if datum.is_poison else (1 << bits) - 1, bits), datum.is_poison)
    return Lane(Bits(datum.value, datum.unknown, bits), datum.is_poison)


def _apply(
    alg: Integers, op: Operation, inputs: list[list[Lane[Bits, Maybe]]], exactly: bool
) -> tuple[Sequence[Lane[Bits, Maybe]], Maybe]:
    if not exactly:
        return apply(KNOWN_BITS, op, list(map(tuple, inputs)))
    words = [tuple(Lane(Word(a.value, a.bits), bool(flaw)) for a, flaw in lanes) for lanes in inputs]
    lanes, undefined = apply(alg, op, words)
    return [Lane(Bits(a.value, 0, a.bits), flaw) for a, flaw in lanes], undefined


def _trap(op: Operation, operands: Sequence[Datum]) -> Undefined:
    if op.name not in TRAPPING:
        return Undefined(f"the result of llvm.{op.name} does not fit its type")
    if any(type(lane) is not Indeterminate and not lane for lane in lanes_of(operands[1])):
        return Undefined("division by zero")
    for lane in [*lanes_of(operands[1]), *lanes_of(operands[0])]:
        if type(lane) is Indeterminate:
            return bad_use("a division depends on", lane)
    return Undefined(_overflow(op, operands))


def _shown(datum: Datum, type: Type) -> str:
    if isinstance(datum, list):
        return "<" + ", ".join(map(_shown, datum, lane_types(type))) + ">"
    if isinstance(datum, int) and isinstance(type, IntType):
        return str(Word(datum, type.bits).signed if type.bits > 1 else int(datum))
    return str(ConstFloat(type, datum)) if isinstance(datum, int) and isinstance(type, FloatType) else "..."


def _overflow(op: Operation, operands: Sequence[Datum]) -> str:
    calculation = f" {_SYMBOLS[op.name]} ".join(map(_shown, operands, op.operand_types))
    return f"signed integer overflow: {calculation} does not fit in {op.bits} bits"


def _why_poison(op: Operation, operands: Sequence[Datum]) -> str:
    shown = list(map(_shown, operands, op.operand_types))
    if op.name in ("shl", "lshr", "ashr") and isinstance(operands[1], int) and operands[1] >= op.bits:
        return f"it comes from a shift of a {op.bits}-bit value by {shown[1]} bits"
    if op.name in _SYMBOLS and op.flags == {"nsw"}:
        return f"it comes from {_overflow(op, operands)}"
    if op.name in ("fptosi", "fptoui"):
        return f"it comes from converting a floating-point number that does not fit in a {op.bits}-bit integer"
    words = " ".join(filter(None, [op.name, *sorted(op.flags), op.predicate, str(op.operand_types[0])]))
    return f"it comes from `{words} {', '.join(shown)}`"
