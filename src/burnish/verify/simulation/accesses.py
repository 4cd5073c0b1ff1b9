"""Loads, stores, copies and lifetimes."""

from abc import abstractmethod
from collections.abc import Iterator

from burnish.errors import Unsupported
from burnish.ir.model import Instruction
from burnish.ir.types import ArrayType, PointerType, StructType, Type, VectorType, member_types
from burnish.ir.values import Poison, Value
from burnish.semantics.table import Lane
from burnish.semantics.value_attributes import misaligned, result_value_attributes
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.machine import Machine
from burnish.verify.simulation.memory import Chunk, Copy, Fill, Memory, Place
from burnish.verify.simulation.nodes import Cell, Cells, Node

#: The contents of objects that have not been written.
_FRESH = "fresh"


class MemoryMachine(Machine):
    @abstractmethod
    def locate(self, place: Place, writes: bool) -> Place:
        """The place as it is to be known, with a type that the source vouches for."""

    @abstractmethod
    def exchange(self, place: Place, writes: bool, cell: Cell | None) -> Cell | None:
        """Note an access, and give the cell by which its value is to be known."""

    def memory_of(self, pointer: Value) -> Memory:
        memory = self.state.private if pointer in self.side.frame.private else self.state.memory
        return self.memories.given(memory, self.state.guard)

    def write(self, pointer: Value, place: Place, content: Chunk | Fill | Copy) -> None:
        memory = self.memories.write(self.memory_of(pointer), place, content)
        if pointer in self.side.frame.private:
            self.state.private = memory
        else:
            self.state.memory = memory
            self.state.stored |= {place.object} & self.objects.locals

    def _scalars(self, type: Type, offset: int = 0) -> Iterator[tuple[Type, int]]:
        layout = self.objects.layout
        if isinstance(type, ArrayType | StructType | VectorType):
            for index, member in enumerate(member_types(type)):
                is_packed = isinstance(type, VectorType)
                at = index * layout.store_size(member) if is_packed else layout.member_offset(type, index)
                yield from self._scalars(member, offset + at)
        elif layout.bits(type) % 8:
            raise Unsupported(f"{type} in memory")
        else:
            yield type, offset

    def _places(self, access: Instruction, pointer: Value, type: Type) -> list[tuple[Type, Place]]:
        """Where each lane of a load or store lies, which must be a valid place."""
        terms, writes, layout = self.terms, access.opcode == "store", self.objects.layout
        self.world.lane_types(type)
        object, address = self.defined(pointer, "an address").operands
        tag, places = self.side.tags.of(access), []
        for lane, offset in self._scalars(type):
            place = Place(object, terms.plus(address, offset), self.objects.size(layout.store_size(lane)), tag)
            places.append((lane, self.locate(place, writes)))
            self._require_valid(places[-1][1], writes)
        if places:
            self.require(~misaligned(terms, places[0][1].address, access.align), "an access may be misaligned")
        if sum(place.size.data for _, place in places) != layout.store_size(type):
            raise Unsupported(f"an access of {type}, which has padding")
        return places

    def _require_valid(self, place: Place, writes: bool) -> None:
        self.require_dereferenceable(self.terms.pointer(place.object, place.address), place.size)
        if writes:
            is_empty = self.terms.equals(place.size, 0)
            self.require(is_empty | self.objects.writable(place.object), "a constant may be written")
        self.require_live(place.object)

    @abstractmethod
    def require_live(self, object: Node) -> None:
        """The object must not be one of the function's own that is outside its lifetime."""

    def cell_at(self, memory: Memory, place: Place, type: Type) -> Cell:
        chunk = self.memories.read(memory, place)
        if not isinstance(type, PointerType):
            return Lane(chunk.data, chunk.poison)
        if chunk.object is self.memories.no_object and chunk.data.most:
            raise Unsupported("a number that is read from memory as a pointer")
        return Lane(self.terms.pointer(chunk.object, chunk.data), chunk.poison)

    def load(self, instruction: Instruction) -> Cells:
        pointer, cells, is_joined = instruction.operands[0], [], False
        for lane, place in self._places(instruction, pointer, instruction.type):
            cell = self.cell_at(self.memory_of(pointer), place, lane)
            cell = Lane(self.terms.given(cell.value, self.state.guard), cell.poison)
            cells.append(self.exchange(place, False, cell) or cell)
            # The history of shared memory may be the source's, which says nothing of how the target stored it.
            is_own = pointer in self.side.frame.private
            is_joined |= not (is_own and self.memories.was_just_stored(self.memory_of(pointer), place))
        loaded = self.reread(instruction, [tuple(cells)], tuple(cells)) if is_joined else tuple(cells)
        is_loose = self.side.looseness.may_load_undef(instruction)
        return self.promised(result_value_attributes(instruction), instruction.type, loaded, is_loose, is_input=True)

    def store(self, instruction: Instruction) -> None:
        value, pointer = instruction.operands
        for (_, place), cell in zip(self._places(instruction, pointer, value.type), self.get(value), strict=True):
            self.write(pointer, place, self.chunk_of(self.exchange(place, True, cell) or cell))

    def chunk_of(self, cell: Cell) -> Chunk:
        if cell.value.kind == "pointer":
            return Chunk(cell.value.operands[1], cell.value.operands[0], cell.poison)
        return Chunk(cell.value, self.memories.no_object, cell.poison)

    def transfer(self, call: Instruction, name: str, arguments: list[Cells]) -> None:
        """`memcpy`, `memmove` or `memset`."""
        terms = self.terms
        size = terms.resize(self.defined(call.arguments[2], "a size"), self.objects.bits)
        destination = self._range(call, 0, arguments[0][0], size)
        if name.startswith("memset"):
            self.write(call.arguments[0], destination, Fill(self.chunk_of(arguments[1][0])))
            return
        origin = self._range(call, 1, arguments[1][0], size)
        if name != "memmove":
            gap = terms.sub(origin.address, destination.address)
            apart = terms.ule(size, gap) & terms.ule(size, terms.neg(gap))
            harmless = apart | terms.equals(gap, 0) | ~self.may_share(origin.object, destination.object)
            self.require(harmless, "the ends of a memcpy may overlap")
        self.write(call.arguments[0], destination, self.memories.copy_of(self.memory_of(call.arguments[1]), origin))

    def may_share(self, a: Node, b: Node) -> Cond:
        """Whether the two ends of a copy, which are in these objects, may be one piece of memory."""
        return self.objects.may_share(a, b)

    def _range(self, call: Instruction, index: int, pointer: Cell, size: Node) -> Place:
        terms, writes = self.terms, index == 0
        self.require(terms.equals(size, 0) | ~pointer.poison, "an address may be poison")
        if self.side.looseness.is_loose(call.arguments[index]):
            self.require_steady(pointer.value)
        object, address = pointer.value.operands
        place = self.locate(Place(object, address, size, self.side.tags.of(call)), writes)
        self._require_valid(place, writes)
        self.exchange(place, writes, None)
        for offset, length, tag in self.side.tags.fields_of(call):
            part = Place(object, terms.plus(place.address, offset), self.objects.size(length), tag)
            self.exchange(self.locate(part, writes), writes, None)
        return place._replace(tag=None)

    def mark(self, pointer: Value, starts: bool) -> None:
        """A lifetime marker. A dead object holds poison, so that nothing stored in it need be kept."""
        if isinstance(pointer, Poison):
            return
        object, address = self.side.frame.pointers[pointer].operands
        self.state.dead = self.state.dead - {object} if starts else self.state.dead | {object}
        poison = Fill(Chunk(self.terms.const(0, 8), self.memories.no_object, self.terms.true))
        fresh = Copy(self.memories.base(_FRESH), object, address)
        self.write(pointer, self.objects.whole(object), fresh if starts else poison)
        self.state.stored -= {object}
