"""Loops that have no partner on the other side: steps that the other side sits out."""

from abc import abstractmethod
from functools import partial
from itertools import product

from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Instruction
from burnish.semantics.table import Lane
from burnish.verify.simulation.agreement import memory_refines
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import Round, Side, State, Values
from burnish.verify.simulation.cuts import Cut, LoopWalker, has_events
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.invariants import Bounds, Check, Guesses, Pruned, terminates
from burnish.verify.simulation.memory import Chunk, Copy, Fill, Memory, Place, Write
from burnish.verify.simulation.nodes import Node
from burnish.verify.simulation.plans import Plan, Silent, Treatment, Unrolled
from burnish.verify.simulation.walker import Position


class Mismatch(Exception):
    """The plan for a loop does not fit."""

    def __init__(self, loop: Loop, reason: str) -> None:
        super().__init__(reason)
        self.loop, self.reason = loop, reason


def must_progress(loop: Loop) -> bool:
    """Whether it is undefined for the loop to run for ever without an event."""
    function = loop.header.function
    metadata = function.module.metadata

    def is_marked(latch: Block) -> bool:
        items = metadata[node].items if (node := latch.terminator.metadata.get("llvm.loop")) else ()
        return any('"llvm.loop.mustprogress"' in metadata.definitions.get(item, "") for item in items[1:])

    is_promised = "mustprogress" in function.attributes or "willreturn" in function.attributes
    return is_promised or any(map(is_marked, loop.latches))


class PlannedWalker(LoopWalker):
    def __init__(self, round: Round, side: Side, plan: Plan, guesses: Guesses) -> None:
        super().__init__(round, side)
        self.plan, self.guesses = plan, guesses
        #: The loop whose treatment was begun last.
        self.latest: Loop | None = None

    @abstractmethod
    def conclude(self) -> None:
        """Settle all that is outstanding, before a fact is assumed that rests on it."""

    def run_alone(self, loop: Loop, treatment: Treatment) -> None:
        self.latest = loop
        if isinstance(treatment, Unrolled):
            position = self.to_cut(loop, loop.header)
            for _ in range(treatment.passes):
                position = self.iterate(loop, loop.header, position)
            if position:
                self.abandon(position.state)
        elif isinstance(treatment, Silent):
            if has_events(loop):
                raise Mismatch(loop, "a loop that makes calls has no partner")
            if first := self.to_cut(loop, treatment.cut):
                self._run_silent(loop, treatment.cut, first)

    def look_ahead(self, loop: Loop, block: Block, first: Position) -> None:
        """Learn from the loop's first iteration."""

    def _run_silent(self, loop: Loop, block: Block, first: Position) -> None:
        """An arbitrary iteration shows the invariants, and that the loop ends. Only then is a last one assumed."""
        self.look_ahead(loop, block, first)
        cut, taken = self.begin_cut(loop, first), len(self.open[-1].taken)
        bounds = Bounds(self.round, self.guesses, loop, [cut])
        guard = first.state.guard & self.terms.flag(("iterates", cut.number))
        sweep = self._sweep(cut, block, guard)
        values = self._arbitrary_values(cut)
        bounds.assume(first.state.guard, guard, values)
        following = self._once_round(cut, block, guard, values, sweep)
        del self.open[-1].taken[taken:]
        if following:
            self._check_iteration(cut, bounds, values, following, sweep)
        is_swept = sweep and following and self._stores_element(cut, sweep, following.state)
        last = self.begin_cut(loop, first)
        last.count = self._final_count(cut, guard & ~following.state.guard if following else guard) or last.count
        values = self._arbitrary_values(last)
        bounds.restate(first.state.guard, values, last.count)
        if sweep and is_swept:
            self.resume(first)
            self.exchange(self._swept_place(sweep, last.count), True, None)
        if following := self._once_round(last, block, first.state.guard, values, sweep):
            self.facts.assume(following.state.guard, self.terms.false)

    def _final_count(self, cut: Cut, leaves: Cond) -> Node | None:
        """How many iterations go before the one that leaves the loop, if a counter's limit says."""
        terms = self.terms
        for (slot, stride), limit, short in product(cut.strides.items(), cut.limits, (1, 0)):
            start = slot.of(cut.first.values).value
            if abs(stride) == 1 and limit.bits == start.bits:
                count = terms.zext(terms.plus(terms.times(terms.sub(limit, start), stride), -short), cut.count.bits)
                if self.facts.proves(leaves, terms.eq(cut.count, count), Effort.SEARCH):
                    return count
        return None

    def _check_iteration(
        self, cut: Cut, bounds: Bounds, values: Values, following: Position, sweep: Write | None
    ) -> None:
        loop, guard = cut.loop, following.state.guard
        bounds.check(guard, following.values)
        if sweep:
            memories = following.state.memory, self._swept(sweep, self.terms.plus(cut.count, 1))
            ordered = memories if self.side is self.world.source else memories[::-1]
            self.guesses.checks.append(
                Check(loop, "sweep", partial(memory_refines, self.round, guard, *ordered, Effort.FULL))
            )
        if self.guesses.prune():
            raise Pruned
        self.conclude()
        is_excused = self.side is self.world.source and must_progress(loop)
        if not is_excused and not terminates(self.round, guard, cut, values, following.values):
            raise Mismatch(loop, "a loop that has no partner may run for ever")

    def _arbitrary_values(self, cut: Cut) -> Values:
        cells = {slot: self.unknown_slot(cut, slot) for slot in cut.header_slots}
        cells |= {slot: Lane(self.counted(cut, slot, cut.count), cells[slot].poison) for slot in cut.strides}
        return self.assemble(cut, cells)

    def _once_round(self, cut: Cut, block: Block, guard: Cond, values: Values, sweep: Write | None) -> Position | None:
        state: State = self.arbitrary_state(cut, guard)
        if sweep:
            state.memory = self._swept(sweep, cut.count)
        return self.iterate(cut.loop, block, self.enter_arbitrary(cut, block, state, values))

    def _sweep(self, cut: Cut, block: Block, guard: Cond) -> Write | None:
        """If the loop seems to fill or copy an array, an element each time round: the write for the first element."""
        loop, terms = cut.loop, self.terms
        stores = [item for item in loop.instructions() if item.opcode == "store"]
        if (
            len(stores) != 1
            or not self.guesses.stands(loop, "sweep")
            or stores[0].operands[1] in self.side.frame.private
        ):
            return None
        known = self.foreseen(loop, cut.first).values
        value, pointer = stores[0].operands
        stored, at = (known.get(each) if loop.defines(each) else self.get(each) for each in (value, pointer))
        if not stored or not at or len(stored) != 1:
            return None
        place = Place.at(at[0].value, self.objects.size(self.objects.layout.store_size(value.type)))
        memory, chunk = cut.first.state.memory, self.chunk_of(stored[0])
        if isinstance(value, Instruction) and value.opcode == "load" and (origin := known.get(value.operands[0])):
            return Write(0, memory, place, Copy(memory, *origin[0].value.operands))
        return Write(0, memory, place, Fill(Chunk(terms.extract(chunk.data, 0, 8), chunk.object, chunk.poison)))

    def _stores_element(self, cut: Cut, sweep: Write, after: State) -> bool:
        """Whether each iteration is sure to write its element, even one that holds the right value already."""
        terms, write, done = self.terms, after.memory, self._swept_place(sweep, cut.count)
        if not isinstance(write, Write) or write.place.size is not sweep.place.size:
            return False
        is_next = terms.eq(write.place.address, terms.add(done.address, done.size))
        return self.facts.proves(after.guard, is_next & terms.eq(write.place.object, done.object), Effort.SEARCH)

    def _swept_place(self, sweep: Write, count: Node) -> Place:
        size = self.terms.times(self.terms.resize(count, self.objects.bits), sweep.place.size.data)
        return sweep.place._replace(size=size)

    def _swept(self, sweep: Write, count: Node) -> Memory:
        return self.memories.write(sweep.before, self._swept_place(sweep, count), sweep.content)
