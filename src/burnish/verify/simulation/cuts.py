"""Cutting a loop: going on from an arbitrary iteration, in which what the loop changes is unknown."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from burnish.analysis.induction import inductions, trip_bound
from burnish.ir.cfg import Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Instruction
from burnish.ir.types import PointerType
from burnish.ir.values import ConstInt, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import intrinsic_name, operands_of, operation_of
from burnish.semantics.table import Lane
from burnish.verify.simulation.agreement import known_place
from burnish.verify.simulation.calls import is_event
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import State, Values
from burnish.verify.simulation.frames import is_ordered
from burnish.verify.simulation.memory import Footprint, Place
from burnish.verify.simulation.nodes import Cell, Cells, Node
from burnish.verify.simulation.walker import Arrival, Position, Walker

COUNT_BITS = 64


class Slot(NamedTuple):
    """One number within a value: a lane, or a pointer's object or address."""

    value: Value
    lane: int
    is_object: bool = False

    def of(self, values: Values) -> Cell:
        value, poison = values[self.value][self.lane]
        return Lane(value.operands[not self.is_object] if value.kind == "pointer" else value, poison)


def slots(value: Value, cells: Cells) -> Iterator[Slot]:
    for lane, cell in enumerate(cells):
        if cell.value.kind == "pointer":
            yield Slot(value, lane, is_object=True)
        yield Slot(value, lane)


@dataclass
class Cut:
    """A loop at the same place in its first iteration, in an arbitrary one, and in the one after that."""

    loop: Loop
    #: Names its unknowns.
    number: int
    first: Position
    #: The constant by which each counter moves from one of these iterations to the next.
    strides: dict[Slot, int]
    #: How many of them have gone before the arbitrary one.
    count: Node
    #: What the loop's comparisons test against, that the loop does not change.
    limits: list[Node] = field(default_factory=list)
    #: Where it may write memory that is not private.
    footprints: list[Footprint] = field(default_factory=list)
    any: Position = field(init=False)
    next: Position | None = None

    def is_signed(self, counter: Slot) -> bool:
        """Whether it seems to count as a signed number."""
        return "nsw" in inductions(self.loop)[counter.value].next.flags

    @property
    def header_slots(self) -> list[Slot]:
        return [slot for phi in self.loop.header.phis for slot in slots(phi, self.first.values[phi])]


def keeps_object(loop: Loop, phi: Value) -> bool:
    """Whether a pointer phi only ever moves within the object that it enters the loop with."""
    assert isinstance(phi, Instruction)

    def bases(value: Value) -> list[Value]:
        if not isinstance(value, Instruction) or value is phi or not loop.defines(value):
            return []
        return {"getelementptr": value.operands[:1], "phi": value.operands, "select": value.operands[1:]}.get(
            value.opcode, []
        )

    again = [value for value, origin in zip(phi.operands, phi.targets, strict=True) if origin in loop]
    return isinstance(phi.type, PointerType) and all(value is phi or bases(value) for value in reachable(again, bases))


def phis_behind(loop: Loop, value: Value) -> set[Value]:
    """The loop's variables that it is computed from, and not merely read through."""
    phis = loop.header.phis

    def inputs(value: Value) -> list[Value]:
        if not isinstance(value, Instruction) or not loop.defines(value) or value in phis:
            return []
        return [] if value.opcode in ("load", "call") else value.operands

    return reachable([value], inputs).intersection(phis)


def is_quiet(item: Instruction) -> bool:
    """Whether it leaves the state as it is."""
    return not is_event(item) and not effects_of(item).writes_memory


def has_events(loop: Loop) -> bool:
    return any(map(is_event, loop.instructions()))


class LoopWalker(Walker):
    #: While set, instructions are only evaluated: they neither assume nor require anything.
    is_peeking = False

    def begin_cut(self, loop: Loop, first: Position, factor: int = 1) -> Cut:
        number = self.round.visit(loop)
        counters = (each for each in inductions(loop).values() if self.objects.layout.bits(each.phi.type) <= COUNT_BITS)
        strides = {Slot(each.phi, 0): each.stride * factor for each in counters if each.stride is not None}
        cut = Cut(loop, number, first, strides, self._count(loop, number, factor))
        self.resume(first)
        known = self._peeker(loop, first, fixed_only=True)
        for item in loop.instructions():
            if item.opcode == "icmp" and any(phis_behind(loop, value) for value in item.operands):
                cut.limits += [self.parts(cells[0].value)[-1] for value in item.operands if (cells := known(value))]
        return cut

    def _count(self, loop: Loop, number: int, factor: int) -> Node:
        """The header has run more than `count * factor` times, which a constant trip count limits."""
        bound = trip_bound(self.side.cfg, loop)
        most = (bound - 1) // factor if bound else 1 << COUNT_BITS
        count = self.terms.unknown(("count", number, most), COUNT_BITS)
        count.most = min(count.most, most)
        count.ones &= (1 << count.most.bit_length()) - 1
        return count

    def counted(self, cut: Cut, slot: Slot, count: Node) -> Node:
        """A counter's value after `count` iterations."""
        start = slot.of(cut.first.values).value
        return self.terms.scaled_sum(start, self.terms.resize(count, start.bits), cut.strides[slot])

    def unknown_slot(self, cut: Cut, slot: Slot) -> Cell:
        """A slot of which nothing is guessed."""
        start, name = slot.of(cut.first.values).value, (cut.number, self.world.number(slot.value), slot.lane)
        if slot.is_object and keeps_object(cut.loop, slot.value):
            return Lane(start, self.terms.false)
        return Lane(self.terms.unknown((name, slot.is_object), start.bits), self.terms.flag(("poison in", name)))

    def assemble(self, cut: Cut, cells: dict[Slot, Cell]) -> Values:
        """The header's phis, from their slots."""
        values: Values = dict.fromkeys(cut.loop.header.phis, ())
        for slot, cell in cells.items():
            if not slot.is_object:
                if object := cells.get(slot._replace(is_object=True)):
                    cell = Lane(self.terms.pointer(object.value, cell.value), object.poison | cell.poison)
                values[slot.value] += (cell,)
        return values

    def arbitrary_state(self, cut: Cut, guard: Cond) -> State:
        """The state at the header, with all that the loop may change unknown."""
        state, loop = cut.first.state.under(guard), cut.loop
        self.resume(cut.first)
        known = self._peeker(loop, cut.first, fixed_only=True)
        written: dict[bool, list[Footprint]] = {False: [], True: []}
        for item in loop.instructions():
            state.exposed |= self.side.frame.exposers.get(item, set())
            if intrinsic_name(item) == "lifetime.end" and item.arguments[-1] in self.side.frame.pointers:
                state.dead |= {self.side.frame.pointers[item.arguments[-1]].operands[0]}
            if is_event(item):
                written[False].append(Footprint(None, None, None, self.world.withheld))
                state.epoch = self.world.event(cut.number)
                continue
            for access in effects_of(item).writes:
                footprint = self._footprint(item, access.pointer, access.size, known)
                written[access.pointer in self.side.frame.private].append(footprint)
        cut.footprints = written[False]
        if written[False]:
            state.memory = self.memories.base(cut.number, state.memory, tuple(written[False]))
        if written[True]:
            state.private = self.memories.base(("private", cut.number), state.private, tuple(written[True]))
        return state

    def _footprint(self, writer: Instruction, pointer: Value, size: object, known: _Peeker) -> Footprint:
        tag = self.side.tags.of(writer) if writer.opcode == "store" and self.side is self.world.source else None
        if (cells := known(pointer)) and isinstance(size, ConstInt):
            place = Place.at(cells[0].value, self.objects.size(size.value), tag)
            return Footprint(place.object, place, tag)
        while isinstance(pointer, Instruction) and pointer.opcode == "getelementptr" and not known(pointer):
            pointer = pointer.operands[0]
        return Footprint(cells[0].value.operands[0] if (cells := known(pointer)) else None, None, tag)

    def enter_arbitrary(
        self, cut: Cut, block: Block, state: State, values: Values, before_assuming: Callable[[], None] = lambda: None
    ) -> Position | None:
        """Run from the header to the cut. That control gets there is then assumed, and stays out of the guard."""
        taken = len(self.open[-1].taken)
        self.scope = -cut.number
        self.resume(Position(state, values))
        position: Position | None = Position(state, values)
        if block is not cut.loop.header:
            self.pending[cut.loop.header] = [Arrival(state, values)]
            position = self.to_cut(cut.loop, block)
        del self.open[-1].taken[taken:]
        self.scope = cut.number
        before_assuming()
        self.facts.assume(state.guard, position.state.guard if position else self.terms.false)
        return position.under(state.guard) if position else None

    def foreseen(self, loop: Loop, position: Position) -> Position:
        """With the loop's later values that can be worked out already, which the target may have moved up."""
        self.resume(position)
        known = self._peeker(loop, position, fixed_only=False)
        found = {item: cells for item in loop.instructions() if (cells := known(item))}
        return Position(position.state, position.values | found)

    def _peeker(self, loop: Loop, position: Position, fixed_only: bool) -> _Peeker:
        return _Peeker(self, loop, {} if fixed_only else dict(position.values), reads=not fixed_only)


class _Peeker:
    """Evaluates values of a loop ahead of their place, from the values given and those outside the loop."""

    def __init__(self, walker: LoopWalker, loop: Loop, given: Values, reads: bool) -> None:
        self._walker, self._loop, self._reads = walker, loop, reads
        self._known: dict[Value, Cells | None] = dict(given)

    def __call__(self, value: Value) -> Cells | None:
        if not isinstance(value, Instruction) or not self._loop.defines(value):
            return (
                self._walker.get(value) if not isinstance(value, Instruction) or value in self._walker.values else None
            )
        if value not in self._known:
            self._known[value] = self._evaluate(value)
        return self._known[value]

    def _evaluate(self, item: Instruction) -> Cells | None:
        walker = self._walker
        is_load = self._reads and item.opcode == "load" and not is_ordered(item) and item.type is item.type.scalar
        is_exact = not any(
            each.name.startswith("f") or each.name == "sqrt" for each in filter(None, [operation_of(item)])
        )
        is_pure = item.opcode in ("getelementptr", "ptrtoint") or (operation_of(item) and is_exact and not item.site)
        if not (is_load and len(walker.world.lane_types(item.type)) == 1) and not is_pure:
            return None
        operands = [cells for operand in operands_of(item) if (cells := self(operand))]
        if len(operands) < len(operands_of(item)) or walker.side.looseness.is_loose(item):
            return None
        if is_load:
            size = walker.objects.size(walker.objects.layout.store_size(item.type))
            place = known_place(walker.round, walker.state.guard, Place.at(operands[0][0].value, size))
            cell = walker.cell_at(walker.memory_of(item.operands[0]), place, item.type)
            return (Lane(cell.value, cell.poison | operands[0][0].poison),)
        walker.is_peeking = True
        cells = walker.compute(item, operands)
        walker.is_peeking = False
        return cells and walker.respelled(item, cells, self)
