"""Symbolic execution of loads, stores, copies and lifetime markers."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from functools import reduce
from itertools import pairwise
from operator import or_

from burnish.errors import Unsupported
from burnish.ir.alias_scopes import has_scopes
from burnish.ir.model import Argument, Instruction
from burnish.ir.types import I8, IntType, Type
from burnish.ir.values import Poison, Value
from burnish.semantics.table import Lane
from burnish.semantics.value_attributes import misaligned, result_value_attributes
from burnish.smt.bdd import Cond
from burnish.verify.kernel.codec import scalar_types
from burnish.verify.kernel.frames import base_pointer
from burnish.verify.kernel.memory import Chunk, Content, Fill, Memory, Place
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node
from burnish.verify.kernel.values import ValueExecutor


class MemoryExecutor(ValueExecutor):
    #: How many writes so far may have put undef in memory.
    undef_writes = 0
    #: Those through a `dead_on_return` parameter, each with its guard.
    _dead_writes: tuple[tuple[Cond, Place], ...] = ()

    #: The tied leaves that each store or fill has put in memory, with its guard.
    _stored: tuple[tuple[Cond, int], ...] = ()
    #: Whether a copy may have put any of them there.
    has_copied = False

    def locate(self, pointer: Value, place: Place, writes: bool) -> Place:
        """The terms by which the place of an access is to be known."""
        return place

    @abstractmethod
    def read(self, pointer: Value, place: Place) -> Chunk: ...

    @abstractmethod
    def note_access(self, pointer: Value, place: Place, writes: bool, chunk: Chunk | None = None) -> Chunk | None:
        """Of all but `read`. It gives the terms by which stored bytes are to be known."""

    def note_scopes(self, accessed: Hashable, writes: bool) -> None:
        """The running instruction's alias scopes speak of this. Those of an event are checked when it is matched."""
        item, guard, implies = self.at, self.state.guard, self.context.scopes.implies
        if item is None or not has_scopes(item):
            return
        if self.is_source:
            self.run.scoped[accessed].append((guard, item, writes))
            return
        alike = self.run.scoped[accessed]
        vouched = (where for where, other, has_written in alike if has_written >= writes and implies(other, item))
        self.owe_that(guard, self.terms.any(*vouched), "an access's alias scopes do not follow from the source's")

    def memory_of(self, pointer: Value) -> Memory:
        memory = self.state.private if pointer in self.side.frame.private else self.state.memory
        return self.memories.given(memory, self.state.guard)

    def write(self, pointer: Value, place: Place, content: Content) -> None:
        memory = self.memories.write(self.memory_of(pointer), place, content)
        if pointer in self.side.frame.private:
            self.state.private = memory
        else:
            self.state.memory = memory

    def _write_data(self, pointer: Value, place: Place, content: Content) -> None:
        self.undef_writes += self.memories.varies(content)
        if isinstance(base := base_pointer(pointer), Argument) and "dead_on_return" in base.attributes:
            self._dead_writes += ((self.state.guard, place),)
        self.write(pointer, place, content)

    def poison_dead_writes(self) -> None:
        """On return, what was written through a `dead_on_return` parameter becomes poison."""
        state, memories = self.state, self.memories
        for guard, place in self._dead_writes:
            test = guard.given(state.guard)
            poisoned = memories.write(state.memory, place.untagged, memories.poison)
            state.memory = memories.merge([(test, poisoned), (~test, state.memory)])

    def _places(self, access: Instruction, pointer: Value, type: Type) -> list[tuple[Type, Place]]:
        """Where each lane of a load or store lies."""
        terms, writes, layout = self.terms, access.opcode == "store", self.objects.layout
        scalar_types(type)
        object, address = self.defined(self.get(pointer)[0], "an address").operands
        tag, places = self.side.tags.of(access), []
        for lane, offset in self.context.codec.scalars(type):
            place = Place(object, terms.plus(address, offset), self.objects.size(layout.store_size(lane)), tag)
            places.append((lane, self.locate(pointer, place, writes)))
            self.require_valid(places[-1][1], writes)
            self.note_scopes(places[-1][1].untagged, writes)
        first = terms.pointer(*places[0][1][:2]) if places else terms.pointer(object, address)
        self.require(~misaligned(terms, self.objects.number(first, pointer.type), access.align), "misaligned access")
        if sum(place.size.data for _, place in places) != layout.store_size(type):
            whole = Place(object, address, self.objects.size(layout.store_size(type)))
            self.require_valid(whole, writes)
            self.note_scopes(whole, writes)
            self.note_access(pointer, whole, writes)
            if writes:
                self._write_data(pointer, whole, self.memories.uninitialised)
        return places

    def require_valid(self, place: Place, writes: bool) -> None:
        """In IR, a read of a stack object outside its lifetime gives poison."""
        self.require_dereferenceable(self.terms.pointer(place.object, place.address), place.size, writes=writes)
        is_empty = self.terms.equals(place.size, 0)
        if writes:
            self.require(is_empty | self.objects.is_writable(place.object), "a constant may be written")
        if writes or self.context.assumptions.from_c:
            self.require(is_empty | self.is_alive(place.object), "an object may be used outside its lifetime")

    def value_of(self, chunk: Chunk, type: Type) -> Cell:
        """What a load makes of these bytes."""
        terms = self.terms
        data, object, poison = self._narrowed(chunk.data), self._narrowed(chunk.object), chunk.poison
        if not self.certificate.quantifies and chunk.leaves & terms.varying:
            data, object, bit = map(self.undef.sample, (data, object, terms.from_condition(poison)))
            poison = terms.to_condition(bit)
        return self.context.codec.decode(Chunk(data, object, poison), type, self.state.last)

    def _narrowed(self, value: Node) -> Node:
        """Without the cases that the path or the facts rule out."""
        value = self.terms.given(value, guard := self.state.guard)
        if value.kind != "cases" or self.certificate.quantifies:
            return value
        excluded = (test for test in value.data if self.facts.contradict(guard & test, test.atoms()))
        return self.terms.given(value, guard & ~self.terms.any(*excluded))

    def load(self, instruction: Instruction) -> Cells:
        pointer, cells = instruction.operands[0], tuple[Cell, ...]()
        places = self._places(instruction, pointer, instruction.type)
        for at, (lane, place) in enumerate(places):
            value, poison = self.undef.in_lane(self.value_of(self.read(pointer, place), lane), at)
            cells += (Lane(value, poison | ~self.is_alive(place.object)),)
        if len(cells) > 1:
            cells = self.loaded(pointer, [place.untagged for _, place in places], cells)
        return self.constrained(result_value_attributes(instruction), instruction.type, cells)

    def loaded(self, pointer: Value, places: Sequence[Place], cells: Cells) -> Cells:
        """The lanes of one load, which are one reading of memory."""
        self.undef.ties.relate(self.undef.from_memory(self.undef.leaves_in(cells)))
        return cells

    def store(self, instruction: Instruction) -> None:
        value, pointer = instruction.operands
        places = self._places(instruction, pointer, value.type)
        for (lane, place), cell in zip(places, self._read_for_memory(self.use(value)), strict=True):
            chunk = self.context.codec.encode(cell, lane)
            if self.is_source and self.kin([cell]):
                size = self.objects.size(self.objects.layout.store_size(value.type))
                self.run.stored_with[place.untagged, chunk.data] = places[0][1]._replace(size=size)
            self._write_data(pointer, place, self.note_access(pointer, place, True, chunk) or chunk)

    def _read_for_memory(self, cells: Cells) -> Cells:
        """What is about to be written, as a separate reading from all that memory holds."""
        guard = self.state.guard
        taken = reduce(or_, (leaves for where, leaves in self._stored if where.meets(guard)), 0)
        taken |= self.undef.ties.tied if self.has_copied else 0
        [cells] = self.apart([cells], taken)
        if self.undef.ties.tied:
            self._stored += ((guard, self.kin(cells) | self.undef.from_memory(self.undef.leaves_in(cells))),)
        return cells

    def transfer(self, call: Instruction, name: str, arguments: Sequence[Cells]) -> None:
        """`memcpy`, `memmove` or `memset`."""
        terms, size = self.terms, self.byte_count(arguments[2][0])
        destination = self.range(call, 0, arguments[0][0], size, writes=True)
        if self.is_source and "tail" in call.flags:
            self.require(terms.equals(size, 0) | ~self.is_in_frame(destination.object), "")
        if name.startswith("memset"):
            [(value, poison)] = self._read_for_memory(arguments[1])
            is_undef = self.undef.is_constant(value)
            byte = Lane(self.undef.constant(8) if is_undef else terms.extract(value, 0, 8), poison)
            self._write_data(call.arguments[0], destination, Fill(self.context.codec.encode(byte, I8)))
            return
        origin = self.range(call, 1, arguments[1][0], size, writes=False)
        if name != "memmove":
            gap = terms.sub(origin.address, destination.address)
            apart = terms.ule(size, gap) & terms.ule(size, terms.neg(gap))
            # Only the intrinsic may copy bytes onto themselves. Clang makes it of a `memcpy` in C.
            allows_same = self.context.assumptions.from_c or (call.callee or "").startswith("llvm.memcpy.")
            # That the destination is no constant has been required already.
            may_share = self.may_share(origin.object, destination.object) & self.objects.is_writable(origin.object)
            harmless = apart | (terms.equals(gap, 0) & terms.truth(allows_same)) | ~may_share
            self.require(harmless, "the two ranges of a memcpy may overlap")
        copy = self.memories.copy_of(self.memory_of(call.arguments[1]), origin)
        self.has_copied |= self.memories.varies(copy)
        self._write_data(call.arguments[0], destination, copy)
        self._skip_padding(call, destination, origin)

    def _skip_padding(self, call: Instruction, destination: Place, origin: Place) -> None:
        """A copy may leave anything in the gaps of its `!tbaa.struct`. The source does if the target has its like."""
        fields, size = self.side.padded_copies.get(call), destination.size
        other = self.context.target if self.is_source else self.context.source
        is_shared = size.is_constant and fields in other.padded_copies.values()
        if not fields or (self.is_source and not is_shared):
            return
        ends = zip(call.arguments, (destination, origin), strict=False)
        key = [None if pointer in self.side.frame.private else place.address.number for pointer, place in ends]
        for (offset, length), (following, _) in pairwise([(0, 0), *fields, (size.most, 0)]):
            if (width := following - offset - length) > 0:
                start = self.terms.plus(destination.address, offset + length)
                content: Content = self.memories.uninitialised
                if is_shared:
                    choice = self.choose(f"padding before {following} of {fields} {key}", 8 * width, self.state.last)
                    content = self.context.codec.encode(Lane(choice, self.terms.false), IntType(choice.bits))
                self._write_data(call.arguments[0], Place(destination.object, start, self.objects.size(width)), content)

    def byte_count(self, cell: Cell) -> Node:
        count = self.defined(cell, "a size")
        size = self.terms.resize(count, self.objects.bits)
        self.require(self.terms.eq(self.terms.resize(size, count.bits), count), "a size may exceed all memory")
        return size

    def may_share(self, a: Node, b: Node) -> Cond:
        """Whether two objects may be one piece of memory. A `noalias` parameter's number does not rule that out."""
        is_restricted = self.context.has_noalias and any(n.is_constant and n not in self.objects.named for n in (a, b))
        return self.terms.true if is_restricted else self.terms.eq(a, b)

    def range(self, call: Instruction, index: int, pointer: Cell, size: Node, writes: bool) -> Place:
        """The bytes that a call accesses through one argument, which need not be valid if there are none."""
        terms, argument, state = self.terms, call.arguments[index], self.state
        self.state = state.under(state.guard & terms.nonzero(size))
        object, address = self.defined(pointer, "an address").operands
        self.state = state
        place = self.locate(argument, Place(object, address, size, self.side.tags.of(call)), writes)
        self.require_valid(place, writes)
        if not self.is_source:
            self.require(terms.equals(size, 0) | self.is_alive(place.object), "an object may be outside its lifetime")
        self.note_access(argument, place, writes)
        self.note_scopes(place.untagged, writes)
        for offset, length, tag in self.side.tags.fields_of(call):
            part = Place(place.object, terms.plus(place.address, offset), self.objects.size(length), tag)
            self.note_access(argument, part, writes)
        return place.untagged

    def mark(self, pointer: Value, starts: bool) -> None:
        """A lifetime marker. A dead object holds poison, so that nothing stored in it need be kept."""
        if isinstance(pointer, Poison):
            return
        if pointer not in self.side.frame.pointers:
            raise Unsupported("a lifetime marker on an alloca of variable size")
        object = self.side.frame.pointers[pointer].operands[0]
        self.note_scopes((object, starts), True)
        self.state.alive = {**self.state.alive, object: self.terms.truth(starts)}
        self.write(pointer, self.objects.whole(object), self.memories.uninitialised if starts else self.memories.poison)
