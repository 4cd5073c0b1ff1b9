"""The memory model: blocks with provenance, their addresses, and the checks on each access."""

from bisect import bisect_right, insort
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Literal, NamedTuple

from burnish.errors import Unsupported
from burnish.ir.layout import DataLayout
from burnish.ir.model import Instruction
from burnish.semantics.interpreter.data import (
    ANYWHERE,
    NOWHERE,
    NULL,
    Allocation,
    Datum,
    Indeterminate,
    Maker,
    Origin,
    Pointer,
    PointerByte,
    PoisonByte,
    Storage,
)
from burnish.semantics.interpreter.exceptions import Undefined, bad_use, count, describe, history, is_dynamic
from burnish.semantics.interpreter.tolerated_ub import ToleratedUB

#: Each byte costs the interpreter two.
MAX_ALLOCATION = 1 << 30

Bytes = bytes | bytearray
_ADDRESS = attrgetter("address")


class MemoryAccess(NamedTuple):
    block: Allocation
    offset: int
    size: int
    writes: bool

    @property
    def places(self) -> list[Pointer]:
        return [(self.block, self.offset + index) for index in range(self.size)]


class Memory:
    def __init__(self, layout: DataLayout) -> None:
        self.layout = layout
        self.order: Literal["big", "little"] = "big" if layout.big_endian else "little"
        self.pointer_size = layout.pointer_bits() // 8
        self.address_mask = (1 << layout.pointer_bits()) - 1
        #: Each sees every access that goes through `locate`, and may raise Undefined.
        self.watchers: list[Callable[[MemoryAccess], None]] = []
        #: None if all undefined behaviour stops the run.
        self.tolerated: ToleratedUB | None = None
        #: The blocks whose addresses the program has seen as integers, in the order of those.
        self._exposed: list[Allocation] = []
        self._next_address = 1 << 16 if layout.pointer_bits() >= 32 else 1

    def allocate(self, storage: Storage, maker: Maker, size: int, align: int) -> Allocation:
        """A new block, uninitialised."""
        return Allocation(storage, maker, self._room_for(size, align), size)

    def grown(self, old: Allocation, maker: Maker, size: int, align: int) -> Allocation:
        """A new block that has taken the contents of `old`, which must be ended. The watchers see no access."""
        block = Allocation(old.storage, maker, self._room_for(size, align), 0)
        block.take_over(old, size)
        return block

    def _room_for(self, size: int, align: int) -> int:
        address = self.reserve(size, align)
        if size > MAX_ALLOCATION or address + size > self.address_mask:
            raise Unsupported(f"a block of {count(size, 'byte')}, for which the interpreter has no room")
        return address

    def reserve(self, size: int, align: int) -> int:
        """An address with no more alignment than is asked for, at which a block touches no other.

        Its low bits depend on nothing else, so the order of allocation does not decide whether an access is misaligned.
        """
        period = max(2 * align, 16)
        address = (self._next_address + period - 1 & -period) + align
        self._next_address = address + size + 1
        return address

    def holding(self, name: str, contents: bytes, align: int = 1, is_writable: bool = False) -> Pointer:
        block = self.allocate(Storage.GIVEN, name, len(contents), align)
        self.put(block, 0, contents)
        block.is_writable = is_writable
        return block, 0

    def expose(self, block: Allocation) -> Allocation:
        if not block.is_exposed and block is not NOWHERE and block is not ANYWHERE:
            block.is_exposed = True
            insort(self._exposed, block, key=_ADDRESS)
        return block

    def address_of(self, pointer: Pointer) -> int:
        return (pointer[0].address + pointer[1]) & self.address_mask

    def to_integer(self, pointer: Pointer) -> int:
        self.expose(pointer[0])
        return self.address_of(pointer)

    def from_integer(self, address: int) -> Pointer:
        """The pointer that `inttoptr` gives, and that plain bytes are read as."""
        return self.pointer_to(ANYWHERE, address) if address else NULL

    def resolve(self, pointer: Pointer) -> Pointer:
        """For a pointer made from an integer, one to the exposed block that it points into or just past."""
        if pointer[0] is not ANYWHERE:
            return pointer
        address = self.address_of(pointer)
        index = bisect_right(self._exposed, address, key=_ADDRESS)
        # Dead blocks may share their addresses with a live one.
        nearby = [block for block in self._exposed[max(index - 4, 0) : index] if address <= block.address + block.size]
        block = max(nearby, key=lambda block: (block.is_live, block.address), default=ANYWHERE)
        return block, address - block.address

    def is_dereferenceable(self, pointer: Pointer, size: int) -> bool:
        block, offset = self.resolve(pointer)
        return not size or (block.is_live and 0 <= offset <= block.size - size)

    def is_aligned(self, pointer: Pointer, align: int) -> bool:
        """Or is excused."""
        block, offset = pointer
        if (block.address + offset) % align == 0:
            return True
        return self.tolerated is not None and self.tolerated.excuse_misalignment(block, offset, align)

    def locate(self, pointer: Datum, size: int, align: int = 1, writes: bool = False) -> Pointer:
        """The block and offset of an access, if it is defined."""
        if type(pointer) is Indeterminate:
            raise bad_use(f"a {_verb(writes)} goes through", pointer)
        block, offset = pointer if pointer[0].address else self.resolve(pointer)
        if not block.is_live or offset < 0 or offset + size > block.size:
            raise _invalid_access(block, offset, size, writes)
        if (block.address + offset) % align and not self.is_aligned((block, offset), align):
            place = f"at offset {offset} of {describe(block)}"
            raise Undefined(f"misaligned {_verb(writes)} {place}: it needs an alignment of {align}", *history(block))
        if writes and not block.is_writable:
            raise Undefined(f"write to {describe(block)}, which is read-only")
        for watcher in self.watchers:
            watcher(MemoryAccess(block, offset, size, writes))
        return block, offset

    def put(self, block: Allocation, offset: int, data: Bytes, unknown: Bytes | None = None) -> None:
        """Overwrite bytes, with no check."""
        end = offset + len(data)
        if (block.pointers or block.irregular) and block.unknown.count(0, offset, end) < end - offset:
            self._forget(block, offset, end)
        block.data[offset:end] = data
        block.unknown[offset:end] = bytes(len(data)) if unknown is None else unknown

    def put_pointer(self, block: Allocation, offset: int, pointer: Pointer) -> None:
        if offset not in block.pointers:
            self.put(block, offset, bytes(self.pointer_size), b"\xff" * self.pointer_size)
        block.pointers[offset] = pointer

    def _forget(self, block: Allocation, start: int, end: int) -> None:
        """Drop the pointers and irregular bytes in a range. What remains of a pointer is kept byte by byte."""
        for offset in _keys_in(block.pointers, start - self.pointer_size + 1, end):
            pointer = block.pointers.pop(offset)
            if offset < start or offset + self.pointer_size > end:
                block.irregular.update(enumerate(self._bytes_of(pointer), offset))
        for offset in _keys_in(block.irregular, start, end):
            del block.irregular[offset]

    def special_bytes(self, block: Allocation, start: int, end: int) -> dict[int, PointerByte | PoisonByte]:
        """The bytes of a range that are poison or part of a pointer."""
        found = {offset: block.irregular[offset] for offset in _keys_in(block.irregular, start, end)}
        for first in _keys_in(block.pointers, start - self.pointer_size + 1, end):
            parts = enumerate(self._bytes_of(block.pointers[first]), first)
            found.update((offset, byte) for offset, byte in parts if start <= offset < end)
        return found

    def _bytes_of(self, pointer: Pointer) -> list[PointerByte]:
        return [
            PointerByte(pointer[0], bits) for bits in self.address_of(pointer).to_bytes(self.pointer_size, self.order)
        ]

    def pointer_to(self, provenance: Allocation, address: int) -> Pointer:
        """Its offset is the one of least size that gives the address."""
        half = (self.address_mask >> 1) + 1
        offset = (address - provenance.address) & self.address_mask
        return provenance, offset if offset < half or offset <= provenance.size else offset - 2 * half

    def copy(self, target: Datum, source: Datum, size: int, may_overlap: bool = True) -> None:
        """Copy bytes of any kind. Copying nothing is defined for any pointers."""
        if not size:
            return
        (origin, start), (block, offset) = self.locate(source, size), self.locate(target, size, writes=True)
        if not may_overlap and origin is block and 0 < abs(start - offset) < size:
            cause = f"memcpy of {count(size, 'byte')} from offset {start} to offset {offset} of {describe(block)}"
            raise Undefined(f"{cause}: the ranges overlap", *history(block))
        end, shift = start + size, offset - start
        whole, parts = {}, {}
        if (origin.pointers or origin.irregular) and origin.unknown.count(0, start, end) < size:
            firsts = _keys_in(origin.pointers, start, end - self.pointer_size + 1)
            whole = {at + shift: origin.pointers[at] for at in firsts}
            if origin.unknown.count(0, start, end) + len(whole) * self.pointer_size < size:
                parts = self._loose_bytes(origin, start, end)
        self.put(block, offset, origin.data[start:end], origin.unknown[start:end])
        block.pointers.update(whole)
        if parts:
            block.irregular.update({at + shift: byte for at, byte in parts.items()})

    def _loose_bytes(self, block: Allocation, start: int, end: int) -> dict[int, PointerByte | PoisonByte]:
        """The special bytes of a range, but for those of the pointers that lie wholly in it."""
        loose = {offset: block.irregular[offset] for offset in _keys_in(block.irregular, start, end)}
        for edge in (start, end):
            for first in _keys_in(block.pointers, edge - self.pointer_size + 1, edge):
                loose |= self.special_bytes(block, max(first, start), min(first + self.pointer_size, end))
        return loose

    def fill(self, target: Datum, byte: Datum, size: int) -> None:
        if not size:
            return
        block, offset = self.locate(target, size, writes=True)
        if type(byte) is not Indeterminate:
            self.put(block, offset, bytes([byte]) * size)
        elif byte.is_poison:
            self.put(block, offset, bytes(size), b"\xff" * size)
            block.irregular.update(dict.fromkeys(range(offset, offset + size), PoisonByte(0xFF, byte.origin)))
        else:
            self.put(block, offset, bytes([byte.value]) * size, bytes([byte.unknown]) * size)

    def write_bytes(self, target: Datum, data: Bytes) -> None:
        if data:
            self.put(*self.locate(target, len(data), writes=True), data)


def uninitialised(block: Allocation, offset: int, at: Instruction | None) -> Origin:
    return Origin(lambda: f"it was read from offset {offset} of {describe(block)}, which is not initialised", at)


def _keys_in(table: Mapping[int, object], start: int, end: int) -> list[int]:
    if not table:
        return []
    if len(table) < end - start:
        return [key for key in table if start <= key < end]
    return [key for key in range(start, end) if key in table]


def _verb(writes: bool) -> str:
    return "write" if writes else "read"


def _invalid_access(block: Allocation, offset: int, size: int, writes: bool) -> Undefined:
    access = f"{_verb(writes)} of {count(size, 'byte')}"
    if block is NOWHERE:
        return Undefined(f"null pointer dereference: {access}" + (f" at offset {offset}" if offset else ""))
    if block is ANYWHERE:
        return Undefined(f"{access} at address {offset % 2**64:#x}, where there is no object")
    if block.is_live:
        return Undefined(f"out of bounds: {access} at offset {offset} of {describe(block)}", *history(block))
    kind = "use after free" if is_dynamic(block) else "use after scope"
    return Undefined(f"{kind}: {access} in {describe(block)}", *history(block))
