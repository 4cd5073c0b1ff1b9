"""The interpreter's machine for one side of a trial: its outside memory comes from the trial's inputs."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from burnish.errors import Unsupported
from burnish.ir.model import Function, Instruction
from burnish.ir.types import I8, I32, PointerType, Type
from burnish.semantics.concrete import Integers, Word
from burnish.semantics.floating import REWRITE_FLAGS
from burnish.semantics.interpreter.constants import Constants
from burnish.semantics.interpreter.data import (
    NULL,
    Allocation,
    Datum,
    Indeterminate,
    Maker,
    Pointer,
    Storage,
    from_lanes,
    is_poison,
    lanes_of,
    poison,
)
from burnish.semantics.interpreter.exceptions import note
from burnish.semantics.interpreter.memory import Memory, MemoryAccess
from burnish.semantics.interpreter.replay.machine import ScriptedMachine, ScriptedMemory
from burnish.semantics.interpreter.replay.shadow import is_undef
from burnish.semantics.scenario import Pointer as Address
from burnish.semantics.scenario import Scenario, Visit
from burnish.semantics.table import Operation, lane_types
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, result_value_attributes
from burnish.verify.testing.inputs import CAPACITY, TrialInputs

#: A side's own blocks lie above all the objects of the inputs. Their keys are negative, and differ between the sides.
_OWN_ADDRESSES = 1 << 28
#: The heap lies apart from them, so that the same requests get the same addresses on both sides.
_HEAP_ADDRESSES = 1 << 30
_FIRST_KEYS = {True: -1, False: -(1 << 20)}
_LARGEST_BLOCK = 1 << 20
#: Without flags, these never give poison for operands that are not poison.
_TOTAL = frozenset(["add", "sub", "mul", "and", "or", "xor", "icmp", "trunc", "zext", "sext", "bitcast", "select"])
#: A `freeze` of at most so many bits is enumerated. A wider one stays unknown.
_NARROW = 8


@lru_cache(maxsize=256)
def probes_of(function: Function) -> set[Instruction]:
    """The loads of a byte that only show it to be there. To choose it would spoil a pointer that it is a part of."""
    users = function.users()
    return {item for item in function.having(("load",)) if item.type is I8 and not item.flags and not users.get(item)}


class _TrialMemory(ScriptedMemory):
    block_type = Allocation

    def __init__(self, function: Function, scenario: Scenario, is_source: bool) -> None:
        super().__init__(function, scenario)
        self._next_address, self._next_key, self._is_source = _OWN_ADDRESSES, _FIRST_KEYS[is_source], is_source
        #: Whether a number has become a pointer, so that provenance may have been lost.
        self.has_punned = False
        self._next_on_heap = _HEAP_ADDRESSES
        #: Whether the address of a block that the run has allocated on the heap has become a number.
        self.has_seen_heap = False
        self.on_need: Callable[[Allocation, int], None] = lambda block, end: None

    def allocate(self, storage: Storage, maker: Maker, size: int, align: int) -> Allocation:
        if size > _LARGEST_BLOCK:
            raise Unsupported("so large a block")
        self._next_key -= 1
        address = self.reserve(size, align)
        if storage is Storage.HEAP:
            address, self._next_on_heap = (
                self._next_on_heap + align,
                self._next_on_heap + (size // align + 3 & -2) * align,
            )
        return self.place(self._next_key, storage, maker, address, size)

    def expose(self, block: Allocation) -> Allocation:
        """The source may place its stack and its constants anywhere, so it has no one behaviour once it sees where."""
        if self._is_source and self.keys.get(block, 0) < 0:
            if block.storage is not Storage.HEAP:
                raise Unsupported("the address of a local block")
            self.has_seen_heap = True
        return super().expose(block)

    def from_integer(self, address: int) -> Pointer:
        self.has_punned |= bool(address)
        return Memory.from_integer(self, address)

    def is_dereferenceable(self, pointer: Pointer, size: int) -> bool:
        self.on_need(pointer[0], pointer[1] + size)
        return super().is_dereferenceable(pointer, size)


class _TrialConstants(Constants):
    def __init__(self, machine: "TrialMachine") -> None:
        super().__init__(machine.module, machine.memory, machine.typed)
        self._machine = machine

    def _symbol(self, name: str) -> Pointer:
        if name not in self.symbols and (block := self._machine.shared_symbol(name)):
            self.symbols[name] = block, 0
        return super()._symbol(name)


class _Deterministic(Integers):
    def vary(self, native: Word, reason: str, bits: int, outcome: Callable[[Word], Word]) -> Word:
        if any(outcome(self.const(choice, bits)) != native for choice in (0, -1)):
            raise Unsupported(f"a choice of {reason}")
        return native


class TrialMachine(ScriptedMachine):
    """The source's over-approximates undef by known bits. The target's makes one possible choice each time."""

    memory: _TrialMemory

    def __init__(self, function: Function, inputs: TrialInputs, is_source: bool, tape: int = 0) -> None:
        scenario = Scenario(tuple(inputs.arguments))
        super().__init__(function, scenario, _TrialMemory(function, scenario, is_source))
        self.inputs, self.is_source, self._may_grow = inputs, is_source, is_source and not inputs.is_fixed
        self.constants, self.rounding = _TrialConstants(self), inputs.rounding
        self._is_generous = inputs.has_whole_structs and not inputs.is_fixed
        #: The bits from which the source's narrow `freeze` instructions choose, and how many of them are used.
        self._tape, self.tape_used = tape, 0
        #: The size of each request for heap memory, and the answer to each request of any kind.
        self.requests: list[int] = []
        self.placements: dict[Visit, Address] = {}
        #: The bytes of the inputs that have been read, by key and offset.
        self.read: set[tuple[int, int]] = set()
        self._touched: set[tuple[Allocation, int]] = set()
        if is_source:
            self.algebra, self.memory.on_need = _Deterministic(), self.need
        self.memory.watchers.append(self._supply)

    def block(self, key: int) -> Allocation:
        if key not in self.memory.blocks:
            found = self.inputs.objects[key]
            maker = self.module.variables.get(found.symbol or "") or self.module.functions.get(found.symbol or "")
            is_open = self._may_grow and found.may_grow
            storage = Storage.GLOBAL if found.symbol else Storage.HEAP if found.is_heap or is_open else Storage.GIVEN
            size = CAPACITY if is_open else found.size
            block = self.memory.place(key, storage, maker or "an object of the caller's", found.address, size)
            block.zero()
            block.is_writable = found.is_writable or ((is_open or self._is_generous) and not found.symbol)
        return self.memory.blocks[key]

    def shared_symbol(self, name: str) -> Allocation | None:
        key = self.inputs.symbol(self.module, name)
        return None if key is None else self.block(key)

    def need(self, block: Allocation, end: int) -> None:
        found = self.inputs.objects.get(self.memory.keys.get(block, 0))
        if self._may_grow and found and found.may_grow and found.size < end <= CAPACITY:
            found.size = end

    def need_untouched(self, block: Allocation, start: int, size: int) -> None:
        """For the target, make an object of which the source has needed nothing as large as a struct."""
        found = self.inputs.objects[self.memory.keys[block]]
        is_untouched = found.may_grow and block.is_live and 0 <= block.size == start and not found.contents
        if is_untouched and self._is_generous and start + size <= CAPACITY:
            found.size = block.size = start + size
            block.begin()
            block.zero()

    def _supply(self, access: MemoryAccess) -> None:
        """Give an outside object the bytes that are about to be read."""
        block, start, size, writes = access
        if (key := self.memory.keys[block]) < 0:
            return
        self.need(block, start + size)
        found = self.inputs.objects[key]
        found.is_writable |= writes and (self._may_grow or self._is_generous)
        at = self.visit.instruction if self.visit else None
        if self.inputs.from_c and at is not None and at in probes_of(at.block.function):
            return
        fresh = [place for place in access.places if place not in self._touched]
        self._touched.update(fresh)
        if fresh and not writes:
            if at is not None and at.opcode == "load":
                self.inputs.fill(key, start, size, at.type, result_value_attributes(at))
            else:
                self.inputs.fill(key, start, size, I32 if size == 4 else None, NO_VALUE_ATTRIBUTES)
            for _, offset in fresh:
                self.put_byte(block, offset, found.contents[offset])
                self.read.add((key, offset))

    def allocate(self, storage: Storage, at: Instruction, size: int, align: int) -> Allocation | None:
        assert self.visit is not None
        if storage is Storage.HEAP and size <= self.memory.address_mask >> 1:
            self.requests.append(size)
            if len(self.requests) - 1 == self.inputs.failing_allocation:
                self.scenario = Scenario((), allocations={self.visit: Address(0)})
            elif not size or size > _LARGEST_BLOCK:
                raise Unsupported("an allocation of nothing, or of very much")
        block = super().allocate(storage, at, size, align)
        self.placements[self.visit] = Address(block.address, self.memory.keys[block]) if block else Address(0)
        return block

    def free(self, block: Allocation, at: Instruction) -> None:
        if self._may_grow and (found := self.inputs.objects.get(self.memory.keys[block])):
            found.is_heap = found.is_writable = True
        super().free(block, at)

    def choose(self, at: Instruction, lane: int, type: Type) -> Datum:
        bits = self.layout.bits(type)
        if not self.is_source:
            return NULL if isinstance(type, PointerType) else self.inputs.integer(bits)
        if bits > _NARROW:
            return Indeterminate(note("it is frozen"), (1 << bits) - 1)
        self.tape_used += bits
        return self._tape >> self.tape_used - bits & (1 << bits) - 1

    def compute(self, op: Operation, data: Sequence[Datum], at: Instruction) -> Datum:
        if self.is_source and op.flags & REWRITE_FLAGS:
            raise Unsupported("arithmetic that may be rewritten")
        result = super().compute(op, data, at)
        if type(result) is int or not self.is_source:
            return result
        if op.name == "mul" and not op.flags and is_undef(result):
            zeros = max((each & -each) - 1 if type(each) is int else 0 for each in data)
            unknown = result.unknown & ~zeros
            return Indeterminate(result.origin, unknown, result.value) if unknown else result.value
        lanes = [lane for each in data for lane in lanes_of(each)]
        is_total = op.name in _TOTAL and not op.flags and not any(map(is_poison, lanes))
        return result if is_total else self.at_worst(result, op.type)

    def at_worst(self, datum: Datum, type: Type) -> Datum:
        """For a result that some choice of undef may make poison. Known bits show that no choice does."""
        whole = [(1 << self.layout.bits(lane)) - 1 for lane in lane_types(type)]
        lanes = zip(lanes_of(datum), whole, strict=True)
        return from_lanes(type, [poison(a.origin) if is_undef(a) and a.unknown == mask else a for a, mask in lanes])
