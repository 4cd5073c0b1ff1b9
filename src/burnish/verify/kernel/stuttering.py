"""Stuttering steps: loops that one side runs while the other waits, and the `memset`, `memcpy` and `strlen` idioms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I8
from burnish.ir.values import Value
from burnish.smt.bdd import Cond
from burnish.verify.kernel.access_refinement import access_goals
from burnish.verify.kernel.certificate import Lockstep, Stuttering, Treatment, Unrolled
from burnish.verify.kernel.control import Position
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.induction import Cut, Iteration
from burnish.verify.kernel.loops import LoopExecutor, has_events, is_quiet, must_progress
from burnish.verify.kernel.memory import Chunk, Content, Copy, Fill, Memory, Place
from burnish.verify.kernel.memory_refinement import chunk_goals, memory_goals
from burnish.verify.kernel.run import State, Values
from burnish.verify.kernel.terms.nodes import Node


class Scanned(NamedTuple):
    """A string whose length a loop of the source works out, in this state."""

    state: State
    string: Node
    length: Node


@dataclass(frozen=True)
class Sweep:
    """An invariant of memory: the loop has filled or copied an array, an element in each iteration."""

    executor: LoopExecutor
    store: Instruction
    before: Memory
    #: The element that is written first, and the byte that fills it or the element that it is copied from.
    first: Place
    origin: Fill | Place
    is_downward: bool

    def element(self, first: Place, count: Node) -> Place:
        """The one that is `count` elements on."""
        terms, step = self.executor.terms, -first.size.data if self.is_downward else first.size.data
        return first._replace(address=terms.scaled_sum(first.address, terms.resize(count, first.size.bits), step))

    def stretch(self, first: Place, count: Node) -> Place:
        """The first `count` elements together."""
        terms = self.executor.terms
        lowest = self.element(first, terms.plus(count, -1)) if self.is_downward else first
        return lowest._replace(size=terms.times(terms.resize(count, first.size.bits), first.size.data))

    def memory(self, count: Node) -> Memory:
        """After `count` iterations."""
        origin = self.origin
        content = Copy(self.before, *self.stretch(origin, count)[:2]) if isinstance(origin, Place) else origin
        return self.executor.memories.write(self.before, self.stretch(self.first, count).untagged, content)

    def is_extended(self, count: Node, place: Place, content: Chunk) -> bool:
        """Whether `memory(count + 1)` refines what a store makes of `memory(count)`, where control now is.

        It does if the store is to the next element, the invariant's element refines what is stored, and the size of
        the stretch does not wrap round.
        """
        executor, size = self.executor, self.first.size
        terms, element, guard = executor.terms, self.element(self.first, count), executor.state.guard
        if place.size is not size or place.object is not element.object:
            return False
        expected = executor.memories.read(self.memory(terms.like(count, 1)), self.first.untagged)
        if isinstance(self.origin, Place):
            expected = executor.memories.read(self.before, self.element(self.origin, count).untagged)
        fits = ~terms.uadd_overflows(self.stretch(self.first, count).size, size)
        is_next = executor.facts.proves(guard, terms.eq(place.address, element.address) & fits, Effort.SEARCH)
        return is_next and executor.run.proves(chunk_goals(executor.run, guard, content, expected), Effort.UNFOLD)

    def pointer(self, writes: bool) -> Value:
        """That of the store, or of the load whose result it stores."""
        value, pointer = self.store.operands
        return value.operands[0] if isinstance(value, Instruction) and not writes else pointer

    def accesses(self) -> list[tuple[Place, bool]]:
        """Those of the first iteration, each with whether it writes."""
        return [(self.first, True), *([(self.origin, False)] if isinstance(self.origin, Place) else [])]


class StutteringExecutor(LoopExecutor):
    #: The sweep that the source's present iteration belongs to, and how many have gone before it.
    _sweeping: tuple[Sweep, Node] | None = None

    def look_ahead(self, loop: Loop, block: Block, first: Position) -> None:
        """Learn from the loop's coming iteration."""

    def note_scans(self, scans: Iterator[Scanned]) -> None:
        """The target may call `strlen` for these."""

    def run_alone(self, loop: Loop, treatment: Treatment) -> None:
        self.latest = loop
        if isinstance(treatment, Unrolled):
            self.unroll(loop, treatment)
        elif not isinstance(treatment, Stuttering) or has_events(loop) or self.certificate.quantifies:
            raise self.mismatch(loop, "a loop that makes calls has no partner")
        elif first := self.to_cut(loop, treatment.cut):
            self._stutter(loop, treatment.cut, first)

    def begin_cut(self, loop: Loop, first: Position, step: Lockstep | None = None, partner: Cut | None = None) -> Cut:
        if self.is_source and step and step.foresees_end:
            self._foresee_end(loop, step.cut, first)
        return super().begin_cut(loop, first, step, partner)

    def _foresee_end(self, loop: Loop, block: Block, first: Position) -> None:
        """With no event on the way, the source is undefined already if its loop's last iteration will be."""
        if not has_events(loop) and all(self.side.cfg.loop_of[each] is loop for each in loop.blocks):
            taken, latest = len(self.open[-1].taken), self.latest
            self._stutter(loop, block, first)
            self.latest = latest
            del self.open[-1].taken[taken:]

    def _stutter(self, loop: Loop, block: Block, first: Position) -> None:
        """An arbitrary iteration shows the invariants, and that the loop ends. Only then is a last one assumed."""
        self.look_ahead(loop, block, first)
        cut, taken, entry = self.begin_cut(loop, first), len(self.open[-1].taken), first.state.guard
        guard, undef_writes = entry & self.terms.flag(("iterates", cut.number)), self.undef_writes
        sweep = self._sweep(cut) if self.is_quiet_before(loop, block) else None
        self.hypothesise(cut, entry, guard)
        following = self._once_round(cut, block, guard, cut.variables, sweep)
        del self.open[-1].taken[taken:]
        self.latest, goes_round = loop, following.state.guard if following else self.terms.false
        if following:
            self.owe_step(cut, goes_round, following, undef_writes)
        if following and sweep:
            memories = following.state.memory, sweep.memory(self.terms.plus(cut.count, 1))
            goals = partial(memory_goals, self.run, goes_round, *(memories if self.is_source else memories[::-1]))
            self.owe(goals, "a loop may not fill an array", 0, invariant=(loop, "sweep"))
        self.conclude()
        is_excused = self.is_source and must_progress(loop, all)
        if following and not is_excused and not self.terminates(cut, goes_round, following.values):
            raise self.mismatch(loop, "a loop that has no partner may run for ever")
        self._last_iteration(cut, block, guard, goes_round, sweep)

    def _last_iteration(self, cut: Cut, block: Block, guard: Cond, goes_round: Cond, sweep: Sweep | None) -> None:
        last, entry = self.begin_cut(cut.loop, cut.first), cut.first.state.guard
        last.definitions, last.clauses, last.well_defined = cut.definitions, cut.clauses, cut.well_defined
        last.count = self.terms.bounded(("count", last.number), cut.count.bits, 0, cut.count.most)
        for expression in self.certificate.final_counts(cut):
            count = cut.evaluate(expression, cut.on_entry).term
            if not self.undef.leaves(count) and self.facts.proves(
                guard & ~goes_round, self.terms.eq(cut.count, count), Effort.SEARCH
            ):
                last.count = count
                break
        last.variables = last.choose_variables(last.count)
        last.assume_clauses(entry, Iteration(last.variables, last.count))
        swept = (
            [each for each in sweep.accesses() if self._always_accesses(sweep, cut, goes_round, *each)] if sweep else []
        )
        if further := self._once_round(last, block, entry, last.variables, sweep):
            self.facts.assume(further.state.guard, self.terms.false)
        if not goes_round.never:
            self.note_scans(self._scans(cut, goes_round, last.count))
        for first, writes in swept:
            assert sweep is not None
            self._note_stretch(sweep, last, first, writes)

    def _once_round(self, cut: Cut, block: Block, guard: Cond, values: Values, sweep: Sweep | None) -> Position | None:
        state = self.arbitrary_state(cut, guard, block)
        if sweep:
            state.memory = sweep.memory(cut.count)
        outer, self._sweeping = self._sweeping, (sweep, cut.count) if sweep and self.is_source else None
        following = self.iterate(cut.loop, block, self.enter_arbitrary(cut, block, Position(state, values)))
        self._sweeping = outer
        return following

    def _sweep(self, cut: Cut) -> Sweep | None:
        store, is_downward = self.certificate.fills(cut) or (None, False)
        if store is None or store.opcode != "store" or store.operands[1] in self.side.frame.private:
            return None
        (value, pointer), tags = store.operands, self.side.tags
        known = self.foreseen(cut.loop, cut.first).values
        stored, at = (known.get(each) if cut.loop.defines(each) else self.get(each) for each in (value, pointer))
        if not stored or not at or len(stored) != 1:
            return None
        size, chunk = (
            self.objects.size(self.objects.layout.store_size(value.type)),
            self.context.codec.encode(stored[0], value.type.scalar),
        )
        origin: Fill | Place = Fill(chunk._replace(data=self.terms.extract(chunk.data, 0, 8)))
        if isinstance(value, Instruction) and value.opcode == "load" and (read := known.get(value.operands[0])):
            origin = Place.at(read[0].value, size, tags.of(value))
        # The target's iterations are separate readings of undef, and a sweep is one write.
        if not self.is_source and self.undef.leaves_in(stored):
            return None
        return Sweep(
            self, store, cut.first.state.memory, Place.at(at[0].value, size, tags.of(store)), origin, is_downward
        )

    def write(self, pointer: Value, place: Place, content: Content) -> None:
        """The source's store of the next element joins the stretch before it, which spares the solver the seam."""
        if self._sweeping and isinstance(content, Chunk) and pointer not in self.side.frame.private:
            sweep, count = self._sweeping
            if self.state.memory is sweep.memory(count) and sweep.is_extended(count, place, content):
                self.state.memory = sweep.memory(self.terms.plus(count, 1))
                return
        super().write(pointer, place, content)

    def _always_accesses(self, sweep: Sweep, cut: Cut, goes_round: Cond, first: Place, writes: bool) -> bool:
        region = self.region_of(cut.first.state) if writes else None
        goals = access_goals(self.run, goes_round, sweep.element(first, cut.count), writes, region)
        return self.is_source and not goes_round.never and self.run.proves(goals, Effort.SEARCH)

    def _note_stretch(self, sweep: Sweep, last: Cut, first: Place, writes: bool) -> None:
        """The iterations before the last access a whole stretch, and one element more where the last does so too."""
        element, state = sweep.element(first, last.count), last.first.state
        same = (each for each in self.run.accesses[element.address] if each.place == element and each.writes == writes)
        goes_on = self.terms.any(*(each.guard for each in same if each.last is state.last))
        for guard, count in ((self.terms.true, last.count), (goes_on, self.terms.plus(last.count, 1))):
            self.state = state.under(state.guard & guard)
            self.note_access(sweep.pointer(writes), sweep.stretch(first, count), writes)

    def _scans(self, cut: Cut, goes_round: Cond, count: Node) -> Iterator[Scanned]:
        """If each iteration that goes round reads the next byte and finds it neither zero nor poison, and the last
        finds it zero, then `strlen` reads the same bytes, is defined, and gives the count of iterations.
        """
        terms, loop, state = self.terms, cut.loop, cut.first.state
        if not all(map(is_quiet, loop.instructions())) or count.bits != self.objects.bits:
            return
        known = self.foreseen(loop, cut.first).values

        def reads(string: Node, offset: Node, is_zero: bool) -> Cond:
            place = Place(string.operands[0], terms.add(string.operands[1], offset), self.objects.size(1))
            same = (each for each in self.run.accesses.get(place.address, ()) if each.place.untagged == place)
            byte = self.value_of(self.memories.read(state.memory, place), I8)
            fits = terms.equals(byte.value, 0) if is_zero else terms.nonzero(byte.value)
            return terms.any(*(each.guard for each in same if each.last is state.last)) & fits & ~byte.poison

        for pointer in (item.operands[0] for item in loop.instructions() if item.opcode == "load" and item.type is I8):
            if pointer in known and pointer not in self.side.frame.private:
                string = known[pointer][0].value
                if self.facts.proves(goes_round, reads(string, cut.count, is_zero=False), Effort.SEARCH):
                    yield Scanned(state.under(state.guard & reads(string, count, is_zero=True)), string, count)
