"""The source's run. It may assume that it has no undefined behaviour, and leaves a record for the target's."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

from burnish.ir.cfg import Loop
from burnish.ir.model import Argument, Block, Function, Instruction
from burnish.ir.types import PTR, VOID
from burnish.ir.values import ConstInt, Undef, Value, zero
from burnish.semantics.effects import argument_attributes, call_attributes, memory_permissions
from burnish.semantics.table import Lane
from burnish.semantics.value_attributes import misaligned, result_value_attributes
from burnish.smt.bdd import Cond
from burnish.verify.kernel.certificate import Lockstep
from burnish.verify.kernel.control import Position
from burnish.verify.kernel.events import Event
from burnish.verify.kernel.frames import base_pointer
from burnish.verify.kernel.induction import Cut
from burnish.verify.kernel.loops import has_events, must_progress
from burnish.verify.kernel.memory import FIRST_HEAP, Chunk, Footprint, Place
from burnish.verify.kernel.run import Access, Run, State
from burnish.verify.kernel.stuttering import Scanned, StutteringExecutor
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node


@dataclass
class Rendezvous:
    """Where the source waits for one of the target's loops."""

    step: Lockstep
    cut: Cut
    #: Where the source could also go on alone, these say that it does not. The target's branches decide them.
    enters: Cond
    repeats: Cond
    #: Where it is at the cut again, each time before the last, if the target takes several iterations at once.
    midway: list[Cond]


class SourceExecutor(StutteringExecutor):
    is_source = True

    def __init__(self, run: Run) -> None:
        super().__init__(run, run.context.source)
        self.events: dict[Hashable, list[Event]] = defaultdict(list)
        self.pure_calls: list[Instruction] = []
        self.scans: list[Scanned] = []
        #: The varying values that it freezes.
        self.frozen: set[Cell] = set()
        #: By the target's loop.
        self.rendezvous: dict[Loop, list[Rendezvous]] = defaultdict(list)
        #: Where a run may end, or go on for ever, other than by undefined behaviour.
        self.endings: list[Cond] = []
        #: The target's loops that the present iterations go with, outermost first.
        self._partners: list[Loop] = []
        self._is_looking_ahead = False

    def start(self) -> None:
        """A `writable` parameter is as if its dereferenceable bytes were read and written back on entry."""
        super().start()
        for argument in (each for each in self.side.function.arguments if "writable" in each.attributes):
            size = self.objects.size(int(argument.attributes.get("dereferenceable", 0)))
            place = Place.at(self.values[argument][0].value, size)
            self.require_valid(place, writes=True)
            self.run.accesses[place.address].append(self._access(argument, place, True, None))

    def require(self, condition: Cond, otherwise: str) -> None:
        if not self.is_peeking:
            self.facts.assume(self.state.guard, condition)

    def note_dereferenceable(self, guard: Cond, place: Place) -> None:
        self.run.dereferenced.append((guard, place, self.region_of(self.state)))

    def require_one_value(self, value: Node) -> None:
        self.run.well_defined.assume(self.state.guard, value)

    def abandon(self, state: State) -> None:
        """A path that ends here has no more events, so no event of the target can match it."""
        self.endings.append(state.guard)

    def may_end(self, guard: Cond) -> None:
        self.endings.append(guard)

    def choose(self, reason: str, bits: int, varied: Node) -> Node:
        """A NaN or a sign may follow what the instruction reads from undef, so that `x * 1.0` may be any `x`."""
        terms, choice = self.terms, super().choose(reason, bits, varied)
        may_follow = self.has_own_choices and reason in ("NaN", "zero sign") and self.at and self.at.opcode != "select"
        for operand, (_, use) in self.undef.readings.items() if may_follow else ():
            if use and use.user is self.at and operand.leaves & varied.leaves and operand.bits == varied.bits:
                follows = terms.to_condition(self.own_choice(f"{reason} follows", 1, varied))
                return terms.ite(follows, terms.xor(choice, terms.extract(operand, operand.bits - bits, bits)), choice)
        return choice

    def use(self, value: Value) -> Cells:
        if isinstance(value, Undef) and self.at and self.certificate.zeroes_undef(self.at):
            value, self.context.has_choices = zero(value.type), True
        return super().use(value)

    def takes_reading(self, readings: Iterable[Node], is_needed: bool) -> bool:
        return is_needed and self.at is not None and self.certificate.rereads(self.at)

    def fixes_undef(self, cell: Cell, varies: bool) -> bool:
        self.frozen.update([cell] * varies)
        return varies

    def settle(self, value: Node) -> Node:
        self.certificate.offer(self.state.guard, value)
        return value

    def decide(self, test: Cond) -> Cond:
        assert self.at is not None
        guard = self.state.guard
        return self.equivalent(guard, test, self.certificate.equal_source_test(guard, test, self.at))

    def entered(self) -> None:
        self.certificate.offer(self.state.guard, None)

    def arriving(self, phi: Instruction, arrivals: list[Position]) -> list[Cells]:
        """Undef may be any value, and so also that of another operand."""
        operands = [arrival.values[phi] for arrival in arrivals]
        if not any(isinstance(each, Undef) for each in phi.operands) or not self.certificate.resolves_undef(phi):
            return operands
        undef = self.get(Undef(phi.type))
        other = next((cells for cells in operands if cells != undef), undef)
        return [
            tuple(Lane(c.value, self.terms.false) for c in other) if cells == undef else cells for cells in operands
        ]

    def read(self, pointer: Value, place: Place) -> Chunk:
        chunk = self.memories.read(self.memory_of(pointer), place)
        self.note_access(pointer, place, False, chunk)
        return chunk

    def note_access(self, pointer: Value, place: Place, writes: bool, chunk: Chunk | None = None) -> Chunk | None:
        self.run.accesses[place.address].append(self._access(pointer, place, writes, chunk))
        if place.size.most and _is_forbidden(self.side.function, pointer, writes):
            reads_constant = self.terms.truth(not writes) & ~self.objects.is_writable(place.object)
            self.require(self.terms.equals(place.size, 0) | reads_constant, "")
        if place.size.least and place.object.kind == "cases":
            self._assume_one_choice(place.object)
        return chunk

    def _assume_one_choice(self, object: Node) -> None:
        """An address is well defined, so it shows which is accessed of several stack objects that are all alive."""
        if all(each in self.side.frame.objects and each not in self.side.frame.marked for each in object.operands):
            for test in object.data:
                self.require_one_value(self.terms.from_condition(test))

    def _access(self, pointer: Value, place: Place, writes: bool, chunk: Chunk | None) -> Access:
        state, is_private = self.state, pointer in self.side.frame.private
        memory = self.memory_of(pointer)
        return Access(state.guard, place, writes, state.last, self.region_of(state), memory, is_private, chunk)

    def before_pure_call(self, call: Instruction, reads: bool) -> None:
        if reads:
            self.note_access(call, self.pure_call_place(call), False)

    def note_pure_call(self, call: Instruction, is_defined: Cond) -> None:
        self.pure_calls.append(call)
        self.require(is_defined, "")

    def note_scans(self, scans: Iterator[Scanned]) -> None:
        self.scans += scans if "strlen" in self.context.target.function.module.functions else ()

    def happen(self, event: Event) -> Cells:
        terms, item, state = self.terms, event.instruction, self.state
        if self._is_looking_ahead:
            self.state = state.under(terms.false)
            return ()
        number = self.run.visit(item)
        event.number = self.context.event(number)
        event.returns = terms.flag(("returns", number)) if event.reach.may_not_return else terms.true
        if event.leaves_function or (item.site and "noreturn" in call_attributes(item)):
            self.require(terms.truth(event.leaves_function or event.reach.may_not_return), "")
            event.returns = terms.false
            self.endings.append(state.guard)
        if self.context.has_landing_pads and item.site and event.reach.may_unwind:
            self.run.unwinding[event.number] = unwinds = ~event.returns & terms.flag(("unwinds", number))
            event.returns |= unwinds
        older_objects = self.run.last_object
        event.result = self._result_of(event, number)
        # All that `malloc` leaves besides its block is `errno`.
        last_object = older_objects if event.kind[0] == "allocate" and event.reach.writes else self.run.last_object
        # Other code cannot change what is accessed through a `noalias` pointer that it never gets.
        kept = (
            (Footprint(spared=self.context.withheld),) if self.context.withheld and event.reach.writes is None else ()
        )
        before = state.memory if kept else None
        event.outcome = self.memories.base(number, self.context.undef_inputs, last_object, before, kept)
        self.state = self.after(state, event, self.surviving(event))
        for block in (each for each in event.hidden if each.least >= FIRST_HEAP):
            was, is_now = (self.objects.is_allocated(block, each.epoch) for each in (state, self.state))
            self.require(~was | is_now, "")
        self.events[event.kind].append(event)
        self._assume_allocated_size(event)
        self._assume_allocated_alignment(event)
        self.entered()
        return event.result

    def _result_of(self, event: Event, number: int) -> Cells:
        item = event.instruction
        if item.type is VOID:
            return ()
        if item.site and (returned := self.returned_argument(item, event.operands)):
            return returned
        varies = not event.allocates and self.may_return_undef(item) and not result_value_attributes(item).noundef
        cells = self.context.unknown_cells(("result", number), item.type, self.run.last_object, varies)
        if not event.allocates:
            return cells
        return (Lane(self.terms.pointer(self.run.new_object(), cells[0].value.operands[1]), cells[0].poison),)

    def _assume_allocated_size(self, event: Event) -> None:
        call, terms = event.instruction, self.terms
        places = call_attributes(call).get("allocsize") if call.site and event.kind[0] == "call" else None
        if places and call.type is PTR:
            counts = [self.get(call.arguments[int(place)])[0] for place in places.split(",")]
            if all(count.poison.never and not self.undef.leaves(count.value) for count in counts):
                size = reduce(terms.mul, (terms.resize(count.value, self.objects.bits) for count in counts))
                block = self.defined(event.result[0], "")
                self.require_dereferenceable(block, size, unless=terms.equals(block.operands[1], 0))

    def _assume_allocated_alignment(self, event: Event) -> None:
        call = event.instruction
        for index, align in enumerate(call.arguments) if event.kind[0] == "call" and call.type is PTR else ():
            is_stated = "allocalign" in argument_attributes(call, index)
            if is_stated and isinstance(align, ConstInt) and align.value.bit_count() == 1:
                [(pointer, poison)] = event.result
                self.require(poison | ~misaligned(self.terms, pointer.operands[1], align.value), "")

    def run_loop(self, loop: Loop) -> None:
        if self._is_looking_ahead:
            self.to_cut(loop, loop.header)
            return
        steps = [step for step in self.certificate.partners(loop) if step.source is loop and step.factor > 0]
        if not steps or self.certificate.quantifies:
            self.run_alone(loop, self.certificate.treatment(loop))
            return
        around = self._partners[-1] if self._partners else None
        steps = [step for step in steps if step.target.parent is around] or steps
        block = steps[0].cut
        if any(step.foresees_end and step.cut is not block for step in steps):
            raise self.mismatch(loop, "a loop is cut in two places")
        position = self.to_cut(loop, block)
        for step in steps:
            for _ in range(step.peeled):
                position = self.iterate(loop, block, position)
            if position and not position.state.guard.never:
                position = self._meet(step, block, position, has_choice=len(steps) > 1 or step.factor > 1)
            self.run.remainders += [position.state.guard] if position and step.factor > 1 else []
        # What is left over when the target's loop takes several iterations at a time.
        for _ in range(steps[-1].factor - 1):
            position = self.iterate(loop, block, position)
            self.run.remainders += [position.state.guard] if position else []

    def look_ahead(self, loop: Loop, block: Block, first: Position) -> None:
        """The target may do early what the coming iteration is sure to do before any event."""
        taken, self._is_looking_ahead = len(self.open[-1].taken), True
        self.finish_iteration(loop, block, first)
        self._is_looking_ahead = False
        self.pending.pop(loop.header, None)
        del self.open[-1].taken[taken:]

    def _meet(self, step: Lockstep, block: Block, first: Position, has_choice: bool) -> Position | None:
        """Cut the loop for one partner, and give the position from which the source goes on alone."""
        terms, loop, undef_writes = self.terms, step.source, self.undef_writes

        def complete(position: Position, is_new: bool) -> Position:
            if step.looks_ahead and is_new:
                self.look_ahead(loop, block, position)
            return self.foreseen(loop, position) if step.looks_ahead else position

        self.latest = step.target
        cut = self.begin_cut(loop, complete(first, is_new=True), step)
        enters, repeats = (
            terms.flag((name, cut.number)) if has_choice else terms.true for name in ("enters", "repeats")
        )
        guard = first.state.guard & enters & terms.flag(("iterates", cut.number))
        state = self.arbitrary_state(cut, guard, block)
        self.hypothesise(cut, first.state.guard, guard)
        position = self.enter_arbitrary(cut, block, Position(state, cut.variables))
        if position is None:
            return first.under(first.state.guard & ~enters)
        position.state.last = self.context.event(cut.number)
        self.endings.append(guard if not must_progress(loop, all) or has_events(loop) else terms.false)
        self.resume(position)
        self.entered()
        for cell in (cell for cells in position.values.values() for cell in cells):
            self.settle(cell.value)
        cut.any, guards = position, []
        self._partners.append(step.target)
        for _ in range(step.factor):
            position = self.iterate(loop, block, position)
            guards.append(position.state.guard if position else terms.false)
        self._partners.pop()
        cut.any = complete(cut.any, is_new=False)
        self.rendezvous[step.target].append(Rendezvous(step, cut, enters, repeats, guards[:-1]))
        if position:
            cut.next, self.latest = complete(position, is_new=True), step.target
            self.owe_step(cut, position.state.guard, position, undef_writes)
            position = position.under(position.state.guard & ~repeats)
        return self.join([first.under(first.state.guard & ~enters), position])


def _is_forbidden(function: Function, pointer: Value, writes: bool) -> bool:
    """Whether the function's own attributes forbid an access through a parameter. A constant may be read anyway."""
    pointer = base_pointer(pointer)
    if not isinstance(pointer, Argument):
        return False
    may = memory_permissions(function.attributes.get("memory"))["argmem"]
    is_denied = "readnone" in pointer.attributes or (writes and "readonly" in pointer.attributes)
    return is_denied or (writes and "write" not in may) or may == "none"
