"""Typed loads and stores: the general rules, and fast paths for plain numbers and whole pointers."""

import struct
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from burnish.ir.model import Instruction
from burnish.ir.types import ArrayType, PointerType, StructType, Type, VectorType, member_types
from burnish.semantics.interpreter.data import (
    NULL,
    Allocation,
    Datum,
    Indeterminate,
    Origin,
    PointerByte,
    PoisonByte,
    Storage,
    from_lanes,
    is_compound,
    lanes_of,
    poison,
)
from burnish.semantics.interpreter.exceptions import bad_use
from burnish.semantics.interpreter.memory import Memory, uninitialised

Loader = Callable[[Instruction | None, Datum], Datum]
Storer = Callable[[Datum, Datum], None]

_CODES: dict[int, Literal["B", "H", "I", "Q"]] = {8: "B", 16: "H", 32: "I", 64: "Q"}
#: How a fast path finds that it does not apply.
_MISSES = (TypeError, KeyError, struct.error)


class Slot(NamedTuple):
    """Where one lane lies: `bits` bits, from bit `low` of the integer of `size` bytes at `offset`."""

    offset: int
    size: int
    low: int
    bits: int
    is_pointer: bool


class Field(NamedTuple):
    """A getelementptr by a constant distance, done as part of the load that follows it.

    An access that is in bounds, from a base that is, shows that the step meets its flags. Any other takes `move`.
    """

    distance: int
    move: Callable[[Datum], Datum]


_IN_PLACE = Field(0, lambda pointer: pointer)


class Window(NamedTuple):
    """Views of one number each, into the `data` and the `unknown` of a block."""

    data: memoryview
    unknown: memoryview


class _Image(NamedTuple):
    """Some bytes as integers."""

    value: int
    unknown: int
    poison: int
    poison_origin: Origin | None


class TypedMemory:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._layout = memory.layout
        self.slots = cache(self._slot_list)
        self.loader = cache(self._loader)
        self.storer = cache(self._storer)

    def _slot_list(self, type: Type) -> list[Slot]:
        return list(self._slots(type, 0))

    def _slots(self, type: Type, offset: int) -> Iterator[Slot]:
        layout = self._layout
        if isinstance(type, ArrayType | StructType):
            for index, member in enumerate(member_types(type)):
                yield from self._slots(member, offset + layout.member_offset(type, index))
            return
        bits, is_pointer = layout.bits(type.scalar), isinstance(type.scalar, PointerType)
        if not isinstance(type, VectorType):
            yield Slot(offset, layout.store_size(type), 0, bits, is_pointer)
        elif bits % 8 == 0:
            yield from (Slot(offset + lane * bits // 8, bits // 8, 0, bits, is_pointer) for lane in range(type.count))
        else:
            lanes = reversed(range(type.count)) if layout.big_endian else range(type.count)
            yield from (Slot(offset, layout.store_size(type), lane * bits, bits, False) for lane in lanes)

    def load(self, type: Type, pointer: Datum, align: int = 1, at: Instruction | None = None) -> Datum:
        block, offset = self._memory.locate(pointer, self._layout.store_size(type), align)
        return from_lanes(type, [self._read(block, offset + slot.offset, slot, at) for slot in self.slots(type)])

    def _read(self, block: Allocation, start: int, slot: Slot, at: Instruction | None) -> Datum:
        end = start + slot.size
        if not slot.is_pointer and block.unknown.count(0, start, end) == slot.size:
            return int.from_bytes(block.data[start:end], self._memory.order) >> slot.low & (1 << slot.bits) - 1
        special = self._memory.special_bytes(block, start, end)
        provenances = [byte.provenance for byte in special.values() if isinstance(byte, PointerByte)]
        if slot.is_pointer and len(provenances) == slot.size and len(set(provenances)) == 1:
            return self._memory.pointer_to(provenances[0], self._image(block, start, slot.size, special).value)
        for provenance in provenances:
            self._memory.expose(provenance)
        image, mask = self._image(block, start, slot.size, special), (1 << slot.bits) - 1
        if image.poison_origin and image.poison >> slot.low & mask:
            return poison(image.poison_origin)
        value, unknown = image.value >> slot.low & mask, image.unknown >> slot.low & mask
        if unknown:
            return Indeterminate(uninitialised(block, start, at), unknown, value & ~unknown)
        return self._memory.from_integer(value) if slot.is_pointer else value

    def _image(self, block: Allocation, start: int, size: int, special: dict[int, PointerByte | PoisonByte]) -> _Image:
        """A byte of a pointer reads as that byte of its address."""
        memory = self._memory
        data, unknown, poisoned = block.data[start : start + size], block.unknown[start : start + size], bytearray(size)
        origin = None
        for offset, byte in special.items():
            if isinstance(byte, PoisonByte):
                poisoned[offset - start], origin = byte
            else:
                data[offset - start], unknown[offset - start] = byte.bits, 0
        value, unknown_bits, poison_bits = (int.from_bytes(part, memory.order) for part in (data, unknown, poisoned))
        return _Image(value, unknown_bits, poison_bits, origin)

    def read_bytes(self, pointer: Datum, size: int, use: str) -> bytes:
        """Bytes that must all be initialised."""
        if not size:
            return b""
        block, start = self._memory.locate(pointer, size)
        if block.unknown.count(0, start, start + size) == size:
            return bytes(block.data[start : start + size])
        byte = Slot(0, 1, 0, 8, False)
        found = [self._read(block, offset, byte, None) for offset in range(start, start + size)]
        for item in found:
            if type(item) is Indeterminate:
                raise bad_use(use, item)
        return bytes(found)

    def read_padded(self, pointer: Datum, size: int) -> bytes:
        """Bytes of which those that are not initialised read as zero. A pointer among them may be read back later."""
        if not size:
            return b""
        block, start = self._memory.locate(pointer, size)
        special = self._memory.special_bytes(block, start, start + size)
        for byte in special.values():
            if isinstance(byte, PointerByte):
                self._memory.expose(byte.provenance)
        image = self._image(block, start, size, special)
        if image.poison_origin:
            raise bad_use("the program's output has", poison(image.poison_origin))
        return (image.value & ~image.unknown).to_bytes(size, self._memory.order)

    def store(self, type: Type, datum: Datum, pointer: Datum, align: int = 1) -> None:
        size = self._layout.store_size(type)
        block, offset = self._memory.locate(pointer, size, align, writes=True)
        if is_compound(type):
            self._memory.put(block, offset, bytes(size), b"\xff" * size)
        self.write(block, offset, type, datum)

    def write(self, block: Allocation, offset: int, type: Type, datum: Datum) -> None:
        """Store with no check, and leave the padding as it is."""
        places: dict[int, list[tuple[Slot, Datum]]] = {}
        for slot, lane in zip(self.slots(type), lanes_of(datum), strict=True):
            places.setdefault(offset + slot.offset, []).append((slot, lane))
        for start, lanes in places.items():
            slot, lane = lanes[0]
            if isinstance(lane, tuple) and slot.size == self._memory.pointer_size:
                self._memory.put_pointer(block, start, lane)
            else:
                self._put_image(block, start, slot.size, self._packed(lanes))

    def _packed(self, lanes: list[tuple[Slot, Datum]]) -> _Image:
        value = unknown = poisoned = 0
        origin = None
        for slot, lane in lanes:
            if type(lane) is not Indeterminate:
                value |= (self._memory.to_integer(lane) if slot.is_pointer else lane) << slot.low
            elif lane.is_poison:
                poisoned, origin = poisoned | (1 << slot.bits) - 1 << slot.low, lane.origin
            else:
                value, unknown = value | lane.value << slot.low, unknown | lane.unknown << slot.low
        return _Image(value, unknown | poisoned, poisoned, origin)

    def _put_image(self, block: Allocation, start: int, size: int, image: _Image) -> None:
        order = self._memory.order
        self._memory.put(block, start, image.value.to_bytes(size, order), image.unknown.to_bytes(size, order))
        if image.poison_origin:
            masks = enumerate(image.poison.to_bytes(size, order), start)
            block.irregular.update({offset: PoisonByte(mask, image.poison_origin) for offset, mask in masks if mask})

    def window(self, type: Type, align: int, pointer: Datum, writes: bool) -> Window | None:
        """If this is a number's place in a global variable, where it may always be accessed."""
        codec = self._codec(type)
        if codec is None or isinstance(type, PointerType) or self._memory.order != sys.byteorder:
            return None
        if not isinstance(pointer, tuple) or pointer[0].storage is not Storage.GLOBAL:
            return None
        block, offset = pointer
        is_inside = 0 <= offset <= block.size - codec.size
        if not is_inside or (block.address + offset) % align or (writes and not block.is_writable):
            return None
        views = (memoryview(part)[offset : offset + codec.size] for part in (block.data, block.unknown))
        return Window(*(view.cast(_CODES[8 * codec.size]) for view in views))

    def _codec(self, type: Type) -> struct.Struct | None:
        code = None if is_compound(type) else _CODES.get(self._layout.bits(type))
        return struct.Struct((">" if self._layout.big_endian else "<") + code) if code else None

    def _loader(self, type: Type, align: int, field: Field = _IN_PLACE) -> Loader:
        """`load` for one type and alignment. Its fast paths are not seen by the memory's watchers."""
        codec, low_bits, (distance, move) = self._codec(type), align - 1, field

        def load(at: Instruction | None, pointer: Datum) -> Datum:
            return self.load(type, move(pointer), align, at)

        if codec is None or (isinstance(type, PointerType) and codec.size != self._memory.pointer_size):
            return load
        unpack = codec.unpack_from

        def load_number(at: Instruction | None, pointer: Datum) -> Datum:
            try:
                block, offset = pointer
                if offset >= 0:
                    offset += distance
                    if not (block.address + offset) & low_bits and not unpack(block.unknown, offset)[0]:
                        return unpack(block.data, offset)[0]
            except _MISSES:
                pass
            return load(at, pointer)

        def load_pointer(at: Instruction | None, pointer: Datum) -> Datum:
            try:
                block, offset = pointer
                if offset >= 0 and not (block.address + (offset := offset + distance)) & low_bits:
                    if offset in block.pointers:
                        return block.pointers[offset]
                    if not unpack(block.unknown, offset)[0] and not unpack(block.data, offset)[0]:
                        return NULL
            except _MISSES:
                pass
            return load(at, pointer)

        return load_pointer if isinstance(type, PointerType) else load_number

    def _storer(self, type: Type, align: int) -> Storer:
        """`store` for one type and alignment. Its fast paths are not seen by the memory's watchers."""
        codec, low_bits, store, memory = self._codec(type), align - 1, self.store, self._memory
        if codec is None or (isinstance(type, PointerType) and codec.size != memory.pointer_size):
            return lambda datum, pointer: store(type, datum, pointer, align)
        unpack, pack, size = codec.unpack_from, codec.pack_into, codec.size

        def store_number(datum: Datum, pointer: Datum) -> None:
            try:
                block, offset = pointer
                if offset >= 0 and not (block.address + offset) & low_bits and block.is_writable:
                    if not unpack(block.unknown, offset)[0]:
                        return pack(block.data, offset, +datum)
                    if block.pointers or block.irregular:
                        return memory.put(block, offset, codec.pack(+datum))
                    pack(block.data, offset, +datum)
                    return pack(block.unknown, offset, 0)
            except _MISSES:
                pass
            return store(type, datum, pointer, align)

        def store_pointer(datum: Datum, pointer: Datum) -> None:
            if datum.__class__ is tuple and pointer.__class__ is tuple:
                block, offset = pointer
                if offset not in block.pointers or (block.address + offset) & low_bits or not block.is_writable:
                    return memory.put_pointer(*memory.locate(pointer, size, align, writes=True), datum)
                block.pointers[offset] = datum
                return None
            return store(type, datum, pointer, align)

        return store_pointer if isinstance(type, PointerType) else store_number
