"""Pointer arithmetic and the casts between pointers and integers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from burnish.ir.layout import IndexStep
from burnish.ir.model import Instruction
from burnish.ir.types import PTR, PointerType, VectorType
from burnish.ir.values import ConstExpr, ConstInt
from burnish.semantics.concrete import INTEGERS, Word
from burnish.semantics.interpreter.data import (
    ANYWHERE,
    NOWHERE,
    Datum,
    Indeterminate,
    Origin,
    Pointer,
    from_lanes,
    lanes_of,
    poison,
)
from burnish.semantics.interpreter.exceptions import describe
from burnish.semantics.interpreter.memory import Memory
from burnish.semantics.value_attributes import element_address


def _steps(memory: Memory, gep: Instruction | ConstExpr) -> list[IndexStep]:
    assert gep.element_type is not None
    return memory.layout.steps(gep.element_type, gep.operands[1:])


def element_pointer(memory: Memory, gep: Instruction | ConstExpr, operands: Sequence[Datum]) -> Datum:
    """The result of a getelementptr."""
    count = gep.type.count if isinstance(gep.type, VectorType) else 1
    columns = [operand if type(operand) is list else [operand] * count for operand in operands]
    steps = _steps(memory, gep)
    return from_lanes(gep.type, [_moved(memory, gep, steps, lanes) for lanes in zip(*columns, strict=True)])


def _moved(memory: Memory, gep: Instruction | ConstExpr, steps: list[IndexStep], operands: Sequence[Datum]) -> Datum:
    indeterminate = [lane for lane in operands if type(lane) is Indeterminate]
    if indeterminate:
        worst = max(indeterminate, key=lambda lane: lane.is_poison)
        return worst if worst.is_poison else Indeterminate(worst.origin, memory.address_mask)
    base, *indices = operands
    assert isinstance(gep.type.scalar, PointerType)
    bits, layout = memory.layout.index_bits(gep.type.scalar.address_space), memory.layout
    block = memory.resolve(base)[0] if "inbounds" in gep.flags else base[0]
    start = memory.address_of(base)
    high = start >> bits << bits

    def in_bounds(address: Word) -> bool:
        return block is ANYWHERE or 0 <= high + address.value - block.address <= block.size

    words = [
        (step, Word(index, layout.bits(step.index.type.scalar))) for step, index in zip(steps, indices, strict=True)
    ]
    address, is_poison = element_address(INTEGERS, gep.flags, INTEGERS.const(start, bits), words, in_bounds)
    result = memory.pointer_to(block, high + address.value)
    if not is_poison:
        return result
    at = gep if isinstance(gep, Instruction) else None

    def broken_flags() -> list[str]:
        base = INTEGERS.const(start, bits)
        alone = {flag: element_address(INTEGERS, frozenset([flag]), base, words, in_bounds) for flag in gep.flags}
        return sorted(flag for flag, lane in alone.items() if lane.poison)

    if memory.tolerated is None:
        return poison(Origin(lambda: f"it comes from {_violation(result)}", at, broken_flags))
    memory.tolerated.found.setdefault(
        gep, Origin(lambda: _violation(result), at) if in_bounds(Word(start - high, bits)) else None
    )
    return result


def _violation(pointer: Pointer) -> str:
    block, offset = pointer
    if block is NOWHERE:
        return "arithmetic on a null pointer"
    if block is ANYWHERE or 0 <= offset <= block.size:
        return "pointer arithmetic that wraps around, or that starts or passes outside its object"
    return f"pointer arithmetic that goes out of bounds, to offset {offset} of {describe(block)}"


class FastGep(NamedTuple):
    run: Callable[..., Datum]
    #: Of the operands that it takes.
    places: list[int]
    #: What it adds, if that is always the same. It is never negative.
    distance: int | None = None


def fast_gep(memory: Memory, gep: Instruction | ConstExpr) -> FastGep | None:
    """A fast getelementptr for the usual shapes.

    Steps that stay inside the block and all go one way meet every flag. Others take the general rule.
    """
    layout = memory.layout
    if gep.type is not PTR or layout.index_bits() != layout.pointer_bits():
        return None
    steps = _steps(memory, gep)
    fixed = [step.index.value if isinstance(step.index, ConstInt) else None for step in steps]
    moving = [at for at, step in enumerate(steps) if not isinstance(step.index, ConstInt) or step.index.signed < 0]
    distance = sum((fixed[at] or 0) * step.scale + step.offset for at, step in enumerate(steps) if at not in moving)

    def advance(pointer: Datum) -> Datum:
        try:
            block, offset = pointer
            if 0 <= offset <= block.size - distance:
                return block, offset + distance
        except TypeError:
            pass
        return element_pointer(memory, gep, [pointer, *fixed])

    if not moving:
        return FastGep(advance, [0], distance)
    place = moving[0]
    scale, bits = steps[place].scale, layout.bits(steps[place].index.type)
    if len(moving) > 1 or bits > layout.index_bits():
        return None
    sign, may_turn_back = 1 << bits - 1, not distance and "nuw" not in gep.flags

    def advance_by(pointer: Datum, index: Datum) -> Datum:
        try:
            block, offset = pointer
            if index < sign:
                moved = offset + distance + index * scale
                if offset >= 0 and moved <= block.size:
                    return block, moved
            elif may_turn_back:
                moved = offset + (index - 2 * sign) * scale
                if moved >= 0 and offset <= block.size:
                    return block, moved
            if not gep.flags or (memory.tolerated and gep in memory.tolerated.found):
                address = block.address + offset + distance + (index if index < sign else index - 2 * sign) * scale
                return memory.pointer_to(block, address)
        except TypeError:
            pass
        return element_pointer(memory, gep, [pointer, *fixed[:place], index, *fixed[place + 1 :]])

    return FastGep(advance_by, [0, place + 1])


def cast(memory: Memory, instruction: Instruction | ConstExpr, operand: Datum) -> Datum:
    """ptrtoint, ptrtoaddr, inttoptr, and the casts from one pointer to another."""
    opcode, mask = instruction.opcode, (1 << memory.layout.bits(instruction.type.scalar)) - 1

    def converted(lane: Datum) -> Datum:
        if type(lane) is Indeterminate:
            if lane.is_poison or lane.unknown & mask:
                return Indeterminate(lane.origin, lane.unknown & mask, lane.value & mask, lane.is_poison)
            return memory.from_integer(lane.value & mask) if opcode == "inttoptr" else lane.value & mask
        if opcode == "inttoptr":
            return memory.from_integer(lane & mask)
        if opcode == "ptrtoint":
            return memory.to_integer(lane) & mask
        return memory.address_of(lane) & mask if opcode == "ptrtoaddr" else lane

    return from_lanes(instruction.type, list(map(converted, lanes_of(operand))))


def addresses(memory: Memory, datum: Datum) -> Datum:
    """A pointer or a vector of them as integers, without exposing anything."""
    if type(datum) is list:
        return [addresses(memory, lane) for lane in datum]
    return memory.address_of(datum) if type(datum) is tuple else datum
