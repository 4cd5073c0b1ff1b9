"""In C, a store to a member gives the padding of its structure an unspecified value. Here that value is zero.

IR leaves those bytes uninitialised, which would stop a program that hashes or compares the structure as bytes.
"""

from collections.abc import Iterator

from burnish.ir.layout import DataLayout
from burnish.ir.model import Instruction
from burnish.ir.types import I8, ArrayType, StructType
from burnish.ir.values import ConstInt, Value
from burnish.semantics.interpreter.data import Datum, Indeterminate
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.typed_memory import Storer


def storer_for(machine: Machine, store: Instruction) -> Storer:
    """It also sets the padding, unless the run is held to the rules of IR."""
    memory = machine.memory
    storer = machine.typed.storer(store.operands[0].type, store.align or 1)
    distances = list(_padding_around(machine.layout, store.operands[1])) if memory.tolerated else []
    if not distances:
        return storer
    first = distances[0]

    def store_member(datum: Datum, pointer: Datum) -> None:
        storer(datum, pointer)
        block, offset = pointer if pointer[0].address else memory.resolve(pointer)
        if 0 <= offset + first < block.size and not block.unknown[offset + first]:
            return
        for place in (offset + distance for distance in distances):
            if 0 <= place < block.size and not memory.special_bytes(block, place, place + 1):
                block.data[place] &= ~block.unknown[place]
                block.unknown[place] = 0

    return store_member


def may_be_padding(machine: Machine, datum: Datum) -> bool:
    """Whether C allows it, since it comes from a single byte: that may lie beside a bit-field or end a union."""
    read = datum.origin.at if type(datum) is Indeterminate and not datum.is_poison else None
    return machine.memory.tolerated is not None and read is not None and read.opcode == "load" and read.type is I8


def _padding_around(layout: DataLayout, member: Value) -> Iterator[int]:
    """How far from a member each byte of padding is, in its own structure and then in those that hold that."""
    start = 0
    while True:
        match member:
            case Instruction(
                opcode="getelementptr",
                element_type=StructType() as structure,
                operands=[member, ConstInt(value=0), ConstInt(value=index)],
            ):
                start -= layout.member_offset(structure, index)
                yield from (start + place for place in _padding_of(layout, structure))
            case _:
                return


def _padding_of(layout: DataLayout, structure: StructType) -> Iterator[int]:
    """What follows a flexible array member, or its older form with one element, is no padding."""
    offsets = layout.field_offsets(structure)
    for field, start, following in zip(structure.fields, offsets, offsets[1:], strict=False):
        if not (following == offsets[-1] and isinstance(field, ArrayType) and field.count <= 1):
            yield from range(start + layout.size(field), following)
