"""A machine whose memory comes from a Scenario, and the translation of data to and from its terms."""

from collections.abc import Callable, Iterable
from errno import ENOMEM
from typing import cast

from burnish.errors import Unsupported
from burnish.ir.model import Function, Instruction
from burnish.ir.types import I32, Type
from burnish.semantics import scenario as script
from burnish.semantics.interpreter.data import (
    NOWHERE,
    Allocation,
    Datum,
    Indeterminate,
    Maker,
    Pointer,
    PointerByte,
    PoisonByte,
    Storage,
    from_lanes,
    lanes_of,
    poison,
)
from burnish.semantics.interpreter.exceptions import note
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.memory import Memory, MemoryAccess
from burnish.semantics.scenario import Scenario, Special, Visit
from burnish.semantics.table import lane_types

#: The most bytes that one access may touch. Objects may be far larger.
_MAX_ACCESS = 1 << 16
_GIVEN = note("it was given")


class _SparseBytes:
    """As much of a bytearray as the memory's general rules use."""

    def __init__(self, default: int) -> None:
        self._default = default
        self._bytes: dict[int, int] = {}

    def __getitem__(self, span: slice) -> bytearray:
        return bytearray(self._bytes.get(offset, self._default) for offset in range(span.start, span.stop))

    def __setitem__(self, span: slice, data: bytes) -> None:
        self._bytes.update(enumerate(data, span.start))

    def count(self, byte: int, start: int, end: int) -> int:
        return self[start:end].count(byte)

    def find(self, byte: int, start: int, end: int) -> int:
        offsets = range(start, min(end, start + _MAX_ACCESS))
        return next((offset for offset in offsets if self._bytes.get(offset, self._default) == byte), -1)


class SparseAllocation(Allocation):
    def begin(self) -> None:
        self.data, self.unknown = cast(bytearray, _SparseBytes(0)), cast(bytearray, _SparseBytes(0xFF))
        self.pointers, self.irregular, self.is_live = {}, {}, True

    def zero(self) -> None:
        self.unknown = cast(bytearray, _SparseBytes(0))


class ScriptedMemory(Memory):
    """Each block has a key, by which a Scenario and a Behaviour name it."""

    block_type: type[Allocation] = SparseAllocation

    def __init__(self, function: Function, scenario: Scenario) -> None:
        super().__init__(function.module.layout)
        self._null_is_valid = "null_pointer_is_valid" in function.attributes
        self.blocks: dict[int, Allocation] = {}
        self.keys: dict[Allocation, int] = {}
        self._reserved = [pointer.address for pointer in scenario.allocations.values()]

    def place(self, key: int, storage: Storage, maker: Maker, address: int, size: int) -> Allocation:
        block = self.blocks[key] = self.expose(self.block_type(storage, maker, address, size))
        self.keys[block] = key
        return block

    def allocate(self, storage: Storage, maker: Maker, size: int, align: int) -> Allocation:
        """What the scenario does not place goes to the lowest free address, under a negative key."""
        taken = [(block.address, block.address + block.size) for block in self.keys]
        address = align
        for start, end in sorted([*taken, *((start, start + _MAX_ACCESS) for start in self._reserved)]):
            if start <= address + size and address <= end:
                address = end + 1 + -(end + 1) % align
        if address + size > self.address_mask:
            raise Unsupported("a block for which the scenario leaves no address")
        return self.place(min([0, *self.blocks]) - 1, storage, maker, address, size)

    def from_integer(self, address: int) -> Pointer:
        return self.pointer_to(NOWHERE, address)

    def resolve(self, pointer: Pointer) -> Pointer:
        if pointer[0] is NOWHERE and self._null_is_valid:
            return next((block for block in self.keys if not block.address), NOWHERE), pointer[1]
        return super().resolve(pointer)


class ScriptedMachine(Machine):
    memory: ScriptedMemory

    def __init__(self, function: Function, scenario: Scenario, memory: ScriptedMemory | None = None) -> None:
        super().__init__(function.module, memory or ScriptedMemory(function, scenario))
        self.scenario = scenario
        #: Called before each block is freed; it may raise Undefined.
        self.on_free: Callable[[Allocation], None] = lambda block: None
        self.freed: set[int] = set()
        #: The blocks that the run has allocated, each with its place in their order.
        self.allocated: dict[Allocation, int] = {}
        self.errno: Allocation | None = None
        self.visit: Visit | None = None
        self._written: set[tuple[Allocation, int]] = set()
        self._place_objects()
        self.memory.watchers.append(self._record)

    def _place_objects(self) -> None:
        module, objects = self.module, self.scenario.objects
        for key, region in objects.items():
            maker = module.variables.get(region.symbol or "") or module.functions.get(region.symbol or "")
            storage = Storage.GLOBAL if region.symbol else Storage.HEAP if region.heap else Storage.GIVEN
            block = self.memory.place(key, storage, maker or f"object {key}", region.address, region.size)
            block.zero()
            if key == self.scenario.errno:
                self.errno = block
            if region.symbol is not None:
                self.constants.symbols[region.symbol] = block, 0
        for key, region in objects.items():
            block, variable = self.memory.blocks[key], module.variables.get(region.symbol or "")
            for offset, byte in region.contents.items():
                self.put_byte(block, offset, byte)
            is_constant = variable is not None and variable.definition.kind == "constant"
            may_be_replaced = variable is not None and variable.is_interposable
            if variable and is_constant and not may_be_replaced and variable.definition.initializer is not None:
                self.constants.initialise(block, variable.definition.initializer)
            block.is_writable = region.writable and not is_constant
            if not region.alive:
                block.end()
        self.constants.settle()

    def _record(self, access: MemoryAccess) -> None:
        if access.size > _MAX_ACCESS:
            raise Unsupported(f"an access of {access.size} bytes")
        if access.writes:
            self._written.update(access.places)

    def allocate(self, storage: Storage, at: Instruction, size: int, align: int) -> Allocation | None:
        placed = self.scenario.allocations.get(self.visit) if self.visit else None
        if storage is Storage.HEAP and (size > self.memory.address_mask >> 1 or (placed and placed.region is None)):
            if self.errno is not None:
                self.typed.store(I32, ENOMEM, (self.errno, 0))
            return None
        if placed is None or placed.region is None:
            block = self.memory.allocate(storage, at, size, align)
        else:
            block = self.memory.place(placed.region, storage, at, placed.address, size)
        self.allocated[block] = len(self.allocated)
        return block

    def copy_argument(self, name: str, type: Type, align: int, pointer: Datum) -> Pointer:
        copy = super().copy_argument(name, type, align, pointer)
        self.allocated[copy[0]] = len(self.allocated)
        return copy

    def leaked(self, roots: Iterable[Datum]) -> frozenset[int]:
        """The live heap blocks of the run's own that neither `roots` nor any other kind of block can reach."""
        lost = {block for block in self.allocated if block.storage is Storage.HEAP and block.is_live}
        if not lost:
            return frozenset()
        waiting = [lane[0] for root in roots for lane in lanes_of(root) if type(lane) is tuple]
        waiting += [block for block in self.memory.keys if block not in lost]
        seen = set()
        while waiting:
            if (block := waiting.pop()) not in seen:
                seen.add(block)
                waiting += [pointer[0] for pointer in block.pointers.values()]
                waiting += [byte.provenance for byte in block.irregular.values() if isinstance(byte, PointerByte)]
        return frozenset(self.memory.keys[block] for block in lost - seen)

    def free(self, block: Allocation, at: Instruction) -> None:
        self.on_free(block)
        self.freed.add(self.memory.keys[block])
        super().free(block, at)

    def take_in(self, data: script.Data, type: Type) -> Datum:
        return from_lanes(type, [self.lane_in(*pair) for pair in zip(data, lane_types(type), strict=True)])

    def lane_in(self, lane: script.Datum, type: Type) -> Datum:
        if lane is Special.POISON:
            return poison(_GIVEN)
        if lane is Special.UNDEF:
            return Indeterminate(_GIVEN, (1 << self.layout.bits(type)) - 1)
        return self.memory.pointer_to(self._provenance(lane), lane.address) if isinstance(lane, tuple) else lane

    def _provenance(self, pointer: script.Pointer) -> Allocation:
        return NOWHERE if pointer.region is None else self.block(pointer.region)

    def block(self, key: int) -> Allocation:
        if key not in self.memory.blocks:
            raise Unsupported(f"a pointer to object {key}, which does not exist")
        return self.memory.blocks[key]

    def give_out(self, datum: Datum) -> script.Data:
        return (datum,) if type(datum) is int else tuple(map(self._lane_out, lanes_of(datum)))

    def _lane_out(self, lane: Datum) -> script.Datum:
        if isinstance(lane, Indeterminate):
            return Special.POISON if lane.is_poison else Special.UNDEF
        if isinstance(lane, tuple):
            return script.Pointer(self.memory.address_of(lane), self.memory.keys.get(self.memory.resolve(lane)[0]))
        return int(lane)

    def put_byte(self, block: Allocation, offset: int, byte: script.Datum) -> None:
        if isinstance(byte, int):
            self.memory.put(block, offset, bytes([byte]))
            return
        self.memory.put(block, offset, b"\0", b"\xff")
        if byte is Special.POISON:
            block.irregular[offset] = PoisonByte(0xFF, _GIVEN)
        elif isinstance(byte, script.Pointer):
            block.irregular[offset] = PointerByte(self._provenance(byte), byte.address)

    def has_written(self, place: tuple[Allocation, int]) -> bool:
        return place in self._written

    def written(self) -> script.Writes:
        """Of the blocks that are still live."""
        live = ((block, offset) for block, offset in self._written if block.is_live)
        return dict(sorted(((self.memory.keys[block], offset), self.byte(block, offset)) for block, offset in live))

    def byte(self, block: Allocation, offset: int) -> script.Datum:
        if not block.unknown[offset : offset + 1][0]:
            return block.data[offset : offset + 1][0]
        special = self.memory.special_bytes(block, offset, offset + 1).get(offset)
        if isinstance(special, PointerByte):
            key = self.memory.keys.get(special.provenance)
            return special.bits if key is None else script.Pointer(special.bits, key)
        if special is not None:
            return Special.POISON
        return Special.UNDEF
