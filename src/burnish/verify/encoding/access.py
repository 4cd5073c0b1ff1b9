"""Allocates, reads, writes and frees blocks on behalf of one run, and says when doing so is undefined."""

from collections.abc import Callable

from bitwuzla import Kind

from burnish.ir.model import Instruction
from burnish.ir.types import PointerType, Type
from burnish.semantics.value_attributes import misaligned
from burnish.smt.solver import Term
from burnish.verify.encoding import conduct
from burnish.verify.encoding.allocations import alignment_of
from burnish.verify.encoding.contracts import ADDRESS, WHOLE
from burnish.verify.encoding.lifetimes import FreedHere
from burnish.verify.encoding.memory import Cleared, Contents, Copied, Filled, History, Place, Stored, Unknown, union
from burnish.verify.encoding.pointers import FIRST_CONSTANT, FIRST_LOCAL, FIRST_PRIVATE, NUMBER, OUTSIDE, Byte, Pointer
from burnish.verify.encoding.run import Access, Local, Run
from burnish.verify.encoding.state import State
from burnish.verify.encoding.values import Choice, Symbolic
from burnish.verify.encoding.world import Extent

#: A copy or a fill of at most this many bytes is treated like a load and a store.
_SHORT = 32


class Memory:
    def __init__(self, run: Run) -> None:
        self._run, self._world, self._alg, self._pointers = run, run.world, run.alg, run.pointers
        self._extents: dict[Term, Extent] = {}

    def size(self, count: int) -> Term:
        return self._alg.const(count, self._pointers.address_bits)

    def extent(self, block: Term) -> Extent:
        if block not in self._extents:
            local = self._run.locals.get(self._alg.number(block) or 0)
            if block.kind() == Kind.ITE:
                arms = zip(self.extent(block[1]), self.extent(block[2]), strict=True)
                self._extents[block] = Extent(*(self._alg.ite(block[0], a, b) for a, b in arms))
            else:
                self._extents[block] = local.extent if local else self._world.extent(block)
        return self._extents[block]

    def _test(self, block: Term, local: Callable[[Local], Term], outside: Callable[[Term], Term]) -> Term:
        """A condition on a block, from what it is for each case that the block's term distinguishes."""
        answers: dict[Term, Term] = {}

        def answer(case: Term) -> Term:
            if case not in answers:
                own = self._run.locals.get(self._alg.number(case) or 0)
                if case.kind() == Kind.ITE:
                    answers[case] = self._alg.branch(case[0], answer(case[1]), answer(case[2]))
                else:
                    answers[case] = local(own) if own else outside(case)
            return answers[case]

        return answer(block)

    def is_alive(self, state: State, block: Term) -> Term:
        alg = self._alg
        return self._test(
            block,
            lambda local: state.alive.get(local.number, alg.false),
            lambda case: alg.all(self._world.traits(case).alive, alg.not_(state.frees.freed(case))),
        )

    def is_writable(self, block: Term) -> Term:
        return self._test(block, lambda local: self._alg.true, lambda case: self._world.traits(case).writable)

    def is_on_heap(self, block: Term) -> Term:
        return self._test(block, lambda local: self._alg.truth(local.heap), lambda case: self._world.traits(case).heap)

    def is_any_on_stack(self, blocks: list[Term]) -> Term:
        alg = self._alg
        return alg.any(
            *(self._test(block, lambda own: alg.truth(not own.heap), lambda _: alg.false) for block in blocks)
        )

    def is_dereferenceable(self, state: State, pointer: Pointer, size: Term) -> Term:
        inside = self.extent(pointer.block).holds(self._alg, pointer.address, size)
        return self._alg.all(inside, self.is_alive(state, pointer.block))

    def check(self, state: State, pointer: Pointer, size: Term, align: int, is_write: bool) -> None:
        """Note when an access is undefined. One of no bytes never is."""
        alg, run = self._alg, self._run
        state = state.under(alg.all(state.guard, alg.nonzero(size)))
        run.fault(state, alg.not_(self.is_dereferenceable(state, pointer, size)), "an access outside any live object")
        run.fault(state, misaligned(alg, pointer.address, align), "a misaligned access")
        if is_write:
            run.fault(state, alg.not_(self.is_writable(pointer.block)), "a write to a constant")
        if not self._is_private(pointer.block):
            conduct.check_access(run, state, pointer, is_write)
        run.accesses.append(Access(state.guard, pointer, size, is_write, run.step.instruction))
        run.step.accesses.append(run.accesses[-1])

    def check_volatile(self, state: State, pointer: Pointer, type: Type, is_write: bool) -> None:
        """Its address need not lie in any object, but it is held to all promises like another access."""
        run, instruction = self._run, self._run.step.instruction
        run.fault(state, misaligned(self._alg, pointer.address, instruction.align), "a misaligned access")
        conduct.check_access(run, state, pointer, is_write)
        conduct.check_capture(run, state, pointer, ADDRESS)
        size = self.size(self._world.layout.store_size(type))
        run.accesses.append(Access(state.guard, pointer, size, is_write, instruction))

    def _is_private(self, block: Term) -> bool:
        return max(self._pointers.origins(block)) >= FIRST_PRIVATE

    def history(self, state: State, block: Term) -> History:
        if all(FIRST_CONSTANT <= origin < FIRST_LOCAL for origin in self._pointers.origins(block)):
            return self._world.share(Unknown, "memory")
        return state.private_memory if self._is_private(block) else state.memory

    def _record(self, state: State, block: Term, kind: Callable[..., History], *fields: object) -> None:
        if self._is_private(block):
            state.private_memory = self._world.share(kind, state.private_memory, *fields)
        else:
            state.memory = self._world.share(kind, state.memory, *fields)

    def read(self, state: State, pointer: Pointer, size: int, align: int = 1) -> Contents:
        """One draw from some bytes, with no check. Those that are uninitialised become undef."""
        run, alg = self._run, self._alg
        place = Place(pointer.block, pointer.address, size, align)
        contents = run.sample_contents(self.history(state, pointer.block).read(place))
        if all(byte.uninitialised == alg.false for byte in contents.data):
            return contents
        garbage = run.undef("undef", 8 * size)
        data = []
        for index, byte in enumerate(contents.data):
            lowest = 8 * (size - 1 - index if self._world.layout.big_endian else index)
            drawn = Byte(alg.extract(garbage.variable, lowest, 8), self._pointers.no_provenance, alg.false, alg.false)
            data.append(self._pointers.choose(byte.uninitialised, drawn, byte._replace(uninitialised=alg.false)))
        return Contents(tuple(data), (*contents.undefs, garbage))

    def load(self, state: State, pointer: Pointer, type: Type, align: int) -> Symbolic:
        world, size = self._world, self._world.layout.store_size(type)
        self.check(state, pointer, self.size(size), align, is_write=False)
        if not size:
            return Symbolic(())
        contents = self.read(state, pointer, size, align)
        lanes = world.codec.from_bytes(
            type, contents.data, lambda data, address: self._pointer_in(state, data, address)
        )
        self._note_punning(state, pointer, type, contents.data)
        return Symbolic(lanes, contents.undefs, spent=False)

    def _pointer_in(self, state: State, data: list[Byte], address: Term) -> Term:
        """Bytes that agree give their provenance, and those of a number act as `inttoptr` does."""
        alg, pointers = self._alg, self._pointers
        whole = alg.all(*(alg.eq(byte.provenance, data[0].provenance) for byte in data[1:]))
        pointer = pointers.with_provenance(alg.ite(whole, data[0].provenance, pointers.no_provenance), address)
        self._run.avoid(state, alg.not_(whole))
        if NUMBER not in pointers.origins(pointer.block):
            return pointers.pack(pointer)
        was_number = alg.eq(pointers.provenance(pointer), pointers.number)
        self._run.avoid(state, alg.all(was_number, alg.nonzero(address)))
        made = self._world.pointer_at(address, state.reachable_locals)
        return alg.ite(was_number, pointers.pack(made), pointers.pack(pointer))

    def _note_punning(self, state: State, pointer: Pointer, type: Type, data: tuple[Byte, ...]) -> None:
        """LLVM has not settled what part of a pointer is as a number, nor what the spare bits of an i1 are."""
        alg, layout = self._alg, self._world.layout
        for part, offset in self._world.codec.scalars(type):
            own = data[offset : offset + layout.store_size(part)]
            if not isinstance(part, PointerType):
                is_pointer = alg.any(*(alg.ult(self._pointers.number, byte.provenance) for byte in own))
                self._run.puns.append(alg.all(state.guard, is_pointer))
            if layout.bits(part) % 8 and (retyped := self._written_as_another(pointer, type)) != alg.false:
                if self._run.is_source:
                    alg.approximated.add(f"a load of {part} from bytes that another type wrote")
                elif self._pointers.locals_of(pointer.block):
                    self._run.doubt(state, retyped, f"having stored {part} where it loads one")

    def _written_as_another(self, pointer: Pointer, type: Type) -> Term:
        """Whether the pointer's block has been written by anything but a store of this type."""
        alg, writes = self._alg, (access for access in self._run.accesses if access.is_write)
        others = (
            access
            for access in writes
            if access.instruction.opcode != "store" or access.instruction.operands[0].type is not type
        )
        return alg.any(
            *(alg.all(each.guard, self._pointers.same_block(each.pointer.block, pointer.block)) for each in others)
        )

    def put(self, state: State, pointer: Pointer, type: Type, value: Symbolic, align: int) -> None:
        """Store a value, with no check."""
        run, codec = self._run, self._world.codec
        spare: list[Choice] = []

        def spare_bits(bits: int) -> Term:
            if self._world.layout.big_endian and type is type.scalar:
                self._alg.approximated.add(f"where the spare bits of {type} lie")
            spare.append(run.undef("spare bits", bits))
            return spare[-1].variable

        data = codec.to_bytes(type, value.lanes, spare_bits)
        self.write(state, pointer, Contents(data, union(value.undefs, tuple(spare))), align)
        for lane_type, lane in zip(codec.lane_types(type), value.lanes, strict=True):
            if isinstance(lane_type, PointerType):
                stored = self._pointers.unpack(lane.value)
                conduct.check_capture(run, state, stored, WHOLE, surely=not self._pointers.locals_of(pointer.block))
                self.escape(state, stored, surely=not self._pointers.locals_of(pointer.block))

    def write(self, state: State, pointer: Pointer, contents: Contents, align: int = 1) -> None:
        if contents.data:
            place = Place(pointer.block, pointer.address, len(contents.data), align)
            self._record(state, pointer.block, Stored, place, contents)

    def fill(self, state: State, pointer: Pointer, size: Term, byte: Contents, align: int = 1) -> None:
        count = self._alg.number(size)
        if count is not None and count <= _SHORT:
            self.write(state, pointer, Contents(byte.data * count, byte.undefs), align)
        else:
            self._record(state, pointer.block, Filled, pointer.block, pointer.address, size, byte)

    def copy(self, state: State, destination: Pointer, source: Pointer, size: Term, aligns: tuple[int, int]) -> None:
        count, history = self._alg.number(size), self.history(state, source.block)
        if count is not None and count <= _SHORT:
            contents = history.read(Place(source.block, source.address, count, aligns[1])) if count else Contents(())
            self.write(state, destination, self._run.sample_contents(contents), aligns[0])
        else:
            span = destination.block, destination.address, size
            self._record(state, destination.block, Copied, *span, history, source.block, source.address)

    def escape(self, state: State, pointer: Pointer, surely: bool) -> None:
        """From now on outside code may be able to reach the pointer's block."""
        alg = self._alg
        for number in self._pointers.locals_of(pointer.block):
            escaped = alg.any(state.escaped.get(number, alg.false), self._pointers.is_block(pointer.block, number))
            state.escaped = state.escaped | {number: escaped}
            self._run.overstates_escapes |= not surely

    def allocate(self, state: State, site: Instruction, size: Term, succeeds: Term, contents: Byte) -> Pointer:
        """A new block, on the stack for `alloca` and else on the heap. It must be smaller than half of memory."""
        run, alg, sites = self._run, self._alg, self._world.sites
        run.executions[site] += 1
        number, align, heap = sites.number(site, run.executions[site]), alignment_of(site), site.opcode != "alloca"
        placement = None if sites.is_private(site) else run.choose("address", self._pointers.address_bits, number)
        start = placement.variable if placement else self.size(1 << self._pointers.address_bits - 2)
        extent, marked = Extent(start, alg.add(start, size)), sites.has_lifetime_markers(site)
        exists = alg.all(state.guard, succeeds)
        run.locals[number] = Local(number, extent, size, align, heap, exists, heap or marked, placement)
        if not marked:
            self.revive(state, number, succeeds, contents)
        return self._pointers.to(number, start)

    def revive(self, state: State, number: int, when: Term, contents: Byte) -> None:
        alg = self._alg
        others = ((other, alive) for other, alive in state.alive.items() if other != number and other < FIRST_PRIVATE)
        self._run.locals[number].neighbours += [(alg.all(state.guard, when, alive), other) for other, alive in others]
        state.alive = state.alive | {number: when}
        self._record(state, self._pointers.block(number), Cleared, number, contents)

    def kill(self, state: State, block: Term, when: Term) -> None:
        alg, pointers = self._alg, self._pointers
        for number in pointers.locals_of(block):
            spared = alg.not_(alg.all(when, pointers.is_block(block, number)))
            state.alive = state.alive | {number: alg.all(state.alive.get(number, alg.false), spared)}
        if OUTSIDE in pointers.origins(block):
            state.frees = self._world.share(FreedHere, state.frees, when, block)
