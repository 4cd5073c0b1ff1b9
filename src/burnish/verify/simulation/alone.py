"""Loops that have no partner on the other side: steps that the other side sits out."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product

from burnish.ir.cfg import Loop
from burnish.ir.model import Block
from burnish.ir.values import Value
from burnish.semantics.table import Lane
from burnish.verify.simulation.agreement import memory_refines
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import Round, Side, State, Values
from burnish.verify.simulation.cuts import Cut, LoopWalker, has_events
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.invariants import Bounds, Check, Guesses, Pruned, terminates
from burnish.verify.simulation.memory import Chunk, Copy, Fill, Place
from burnish.verify.simulation.nodes import Node
from burnish.verify.simulation.plans import Plan, Silent, Treatment, Unrolled
from burnish.verify.simulation.scans import measured
from burnish.verify.simulation.sweeps import Sweep, guess_sweep
from burnish.verify.simulation.tagging import source_accesses
from burnish.verify.simulation.walker import Position


class Mismatch(Exception):
    """The plan for a loop does not fit."""

    def __init__(self, loop: Loop, reason: str, leaves: int = 0) -> None:
        super().__init__(reason)
        self.loop, self.reason, self.leaves = loop, reason, leaves


def must_progress(loop: Loop, on_latches: Callable[[Iterable[bool]], bool] = any) -> bool:
    """Whether it is undefined for the loop to run for ever without an event.

    LLVM may spread one latch's promise to the whole loop, but that is sure only if `all` of them make it.
    """
    function = loop.header.function
    metadata = function.module.metadata

    def is_marked(latch: Block) -> bool:
        items = metadata[node].items if (node := latch.terminator.metadata.get("llvm.loop")) else ()
        return any('"llvm.loop.mustprogress"' in metadata.definitions.get(item, "") for item in items[1:])

    is_promised = "mustprogress" in function.attributes or "willreturn" in function.attributes
    return is_promised or on_latches(map(is_marked, loop.latches))


class PlannedWalker(LoopWalker):
    def __init__(self, round: Round, side: Side, plan: Plan, guesses: Guesses) -> None:
        super().__init__(round, side)
        self.plan, self.guesses = plan, guesses
        #: The loop whose treatment was begun last.
        self.latest: Loop | None = None
        #: The sweep that the present iteration belongs to, and how many have gone before it.
        self._sweeping: tuple[Sweep, Node] | None = None

    @abstractmethod
    def conclude(self) -> None:
        """Settle all that is outstanding, before a fact is assumed that rests on it."""

    def run_alone(self, loop: Loop, treatment: Treatment) -> None:
        self.latest = loop
        if isinstance(treatment, Unrolled):
            position = self.to_cut(loop, loop.header)
            for _ in range(treatment.passes):
                position = self.iterate(loop, loop.header, position)
                if position and not treatment.is_exact and self.facts.excludes(position.state.guard, Effort.GLANCE):
                    return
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
        sweep = guess_sweep(self, cut) if self.guesses.stands(loop, "sweep") else None
        values = self._arbitrary_values(cut)
        bounds.assume(first.state.guard, guard, values, [*bounds.unwrapped(), *bounds.ranges(values)])
        following = self._once_round(cut, block, guard, values, sweep)
        del self.open[-1].taken[taken:]
        if following:
            self._check_iteration(cut, bounds, values, following, sweep)
        last = self.begin_cut(loop, first)
        last.count = self._final_count(cut, guard & ~following.state.guard if following else guard) or last.count
        values = self._arbitrary_values(last)
        bounds.restate(first.state.guard, values, last.count)
        swept = self._surely_swept(sweep, cut, following.state.guard) if sweep and following else []
        if further := self._once_round(last, block, first.state.guard, values, sweep):
            self.facts.assume(further.state.guard, self.terms.false)
        if following and self.side is self.world.source and "strlen" in self.world.target.function.module.functions:
            self.round.strings += measured(self, cut, following.state.guard, last.count)
        if sweep:
            self._note_stretches(sweep, last, swept)

    def _final_count(self, cut: Cut, leaves: Cond) -> Node | None:
        """How many iterations go before the one that leaves the loop, if a counter's limit says."""
        terms = self.terms
        for (slot, stride), limit, short in product(cut.strides.items(), cut.limits, (1, 0)):
            start = slot.of(cut.first.values).value
            if abs(stride) == 1 and limit.bits == start.bits:
                ends = (terms.resize(end, cut.count.bits, cut.is_signed(slot)) for end in (limit, start))
                count = terms.plus(terms.times(terms.sub(*ends), stride), -short)
                if self.facts.proves(leaves, terms.eq(cut.count, count), Effort.SEARCH):
                    return count
        return None

    def _check_iteration(
        self, cut: Cut, bounds: Bounds, values: Values, following: Position, sweep: Sweep | None
    ) -> None:
        loop, guard = cut.loop, following.state.guard
        bounds.check(guard, following.values)
        if sweep:
            memories = following.state.memory, sweep.memory(self.terms.plus(cut.count, 1))
            ordered = memories if self.side is self.world.source else memories[::-1]
            self.guesses.checks.append(
                Check(loop, "sweep", partial(memory_refines, self.round, guard, *ordered, Effort.FULL))
            )
        if self.guesses.prune():
            raise Pruned
        self.conclude()
        is_excused = self.side is self.world.source and must_progress(loop, all)
        if not is_excused and not terminates(self.round, guard, cut, values, following.values):
            raise Mismatch(loop, "a loop that has no partner may run for ever")

    def _arbitrary_values(self, cut: Cut) -> Values:
        cells = {slot: self.unknown_slot(cut, slot) for slot in cut.header_slots}
        cells |= {slot: Lane(self.counted(cut, slot, cut.count), cells[slot].poison) for slot in cut.strides}
        return self.assemble(cut, cells)

    def _once_round(self, cut: Cut, block: Block, guard: Cond, values: Values, sweep: Sweep | None) -> Position | None:
        state: State = self.arbitrary_state(cut, guard)
        if sweep:
            state.memory = sweep.memory(cut.count)
        outer, self._sweeping = self._sweeping, (sweep, cut.count) if sweep and self.side is self.world.source else None
        following = self.iterate(cut.loop, block, self.enter_arbitrary(cut, block, state, values))
        self._sweeping = outer
        return following

    def write(self, pointer: Value, place: Place, content: Chunk | Fill | Copy) -> None:
        """The source's store of the next element joins the stretch before it, which spares the solver the seam."""
        if self._sweeping and isinstance(content, Chunk) and pointer not in self.side.frame.private:
            sweep, count = self._sweeping
            if self.state.memory is sweep.memory(count) and sweep.is_extended(count, place, content):
                super().write(pointer, place, content)
                self.state.memory = sweep.memory(self.terms.plus(count, 1))
                return
        super().write(pointer, place, content)

    def _surely_swept(self, sweep: Sweep, cut: Cut, goes_round: Cond) -> list[tuple[Place, bool]]:
        """The sweep's accesses that each iteration of the source makes, if it goes round."""
        return [
            (first, writes)
            for first, writes in (sweep.accesses() if self.side is self.world.source else ())
            if source_accesses(self.round, goes_round, sweep.element(first, cut.count), writes, Effort.SEARCH)
        ]

    def _note_stretches(self, sweep: Sweep, last: Cut, swept: list[tuple[Place, bool]]) -> None:
        """The iterations before the last access a whole stretch, and one element more where the last does so too."""
        for first, writes in swept:
            element = sweep.element(first, last.count)
            same = (each for each in self.round.accesses[element.address] if each.place == element)
            goes_on = self.terms.any(*(each.guard for each in same if each.writes == writes))
            for guard, count in ((self.terms.true, last.count), (goes_on, self.terms.plus(last.count, 1))):
                self.state = last.first.state.under(last.first.state.guard & guard)
                self.exchange(sweep.stretch(first, count), writes, None)
