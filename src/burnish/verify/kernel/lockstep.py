"""The target's loops in lockstep with the source's: entry, step, exit and progress of the simulation."""

from collections.abc import Hashable
from functools import cached_property, partial

from burnish.ir.alias_scopes import has_scopes
from burnish.ir.cfg import Loop
from burnish.smt.bdd import Cond
from burnish.verify.kernel.certificate import Lockstep
from burnish.verify.kernel.control import Position
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.induction import Cut
from burnish.verify.kernel.loops import has_events, must_progress, reordering_hints
from burnish.verify.kernel.memory import Memory, Place
from burnish.verify.kernel.run import Goal, State
from burnish.verify.kernel.scope_extents import ScopeExtents
from burnish.verify.kernel.source import Rendezvous
from burnish.verify.kernel.target import TargetExecutor

_APART = "the two sides may not enter a loop together"


class LockstepExecutor(TargetExecutor):
    @cached_property
    def _extents(self) -> ScopeExtents:
        return ScopeExtents(self)

    def note_scopes(self, accessed: Hashable, writes: bool) -> None:
        item = self.at
        if item and has_scopes(item) and isinstance(accessed, Place) and (goals := self._extents.goals(item, accessed)):
            self.owe(goals, "an access may break its alias scopes", accessed.address.leaves)
        else:
            super().note_scopes(accessed, writes)

    def run_loop(self, loop: Loop) -> None:
        step = self.certificate.treatment(loop)
        if reordering_hints(loop) - (reordering_hints(step.source) if isinstance(step, Lockstep) else set()):
            raise self.mismatch(loop, "a request to vectorise may reorder floating-point arithmetic")
        if not isinstance(step, Lockstep):
            self.run_alone(loop, step)
        elif first := self.to_cut(loop, step.target_cut):
            self.latest, self.at = loop, loop.header.terminator
            meeting = self._rendezvous(loop, first.state)
            if meeting.step != step:
                raise self.mismatch(loop, _APART)
            self._run_with(meeting, first)

    def _arrival(self, target: State, source: State) -> Goal:
        return target.guard, source.guard & self.terms.eq(source.last, target.last)

    def _rendezvous(self, loop: Loop, state: State) -> Rendezvous:
        """Each is met once at most, for the target's branches are about to decide its choices."""
        waiting = self.source.rendezvous[loop]
        for meeting in waiting:
            if self.facts.proves(*self._arrival(state, meeting.cut.first.state), Effort.UNFOLD):
                waiting.remove(meeting)
                return meeting
        if len(waiting) != 1:
            raise self.mismatch(loop, _APART, state.guard.leaves)
        self.owe_that(*self._arrival(state, waiting[0].cut.first.state), _APART, is_structural=True)
        if len(self.open) == 1:
            self.conclude()
        return waiting.pop()

    def _decide_choice(self, choice: Cond) -> None:
        """The source makes this choice just where the target now is, so on all other paths it does not."""
        waiting = [arrival for arrivals in self.pending.values() for arrival in arrivals]
        for arrival in waiting + [arrival for exits in self.open for _, _, arrival, _ in exits.taken]:
            arrival.state.guard &= self.terms.true if choice.always else ~choice

    def _run_with(self, meeting: Rendezvous, first: Position) -> None:
        step, source = meeting.step, meeting.cut
        loop, block, undef_writes = step.target, step.target_cut, self.undef_writes
        self._decide_choice(meeting.enters)
        first = first.under(first.state.guard & source.first.state.guard & meeting.enters)
        entry, cut = first.state.guard, self.begin_cut(loop, first, step, source)
        state = self.arbitrary_state(cut, entry & source.any.state.guard, block)
        shares_memory = (
            state.memory is not first.state.memory or source.any.state.memory is not source.first.state.memory
        )
        state.last, self.scope = source.any.state.last, source.number
        masked = partial(self._masked, self._promoted(source, cut), first.state.memory)
        if shares_memory:
            self.owe_memory(entry, masked(source.first.state.memory), first.state.memory)
            state.memory = masked(source.any.state.memory)
        if has_events(source.loop):
            state.epoch = source.any.state.epoch
        self.hypothesise(cut, entry, state.guard)
        position: Position | None = Position(state, cut.variables)
        if block is not loop.header:
            position = self._past_test(cut, position)
        if position and meeting.midway:
            self.certificate.begin_step(cut, position.state.guard, meeting.midway[-1])
        following = self.iterate(loop, block, position and self._knowing(meeting.midway, position))
        self._decide_choice(meeting.repeats)
        self.latest, self.at = loop, loop.latches[0].terminator
        if following and source.next is None:
            self.abandon(following.state)
        if following is None or source.next is None:
            return
        apart = "the two sides may not go round a loop together"
        self.owe_that(*self._arrival(following.state, source.next.state), apart, is_structural=True)
        guard = following.state.guard & source.next.state.guard & meeting.repeats
        self.owe_step(cut, guard, following, undef_writes)
        if shares_memory:
            self.owe_memory(guard, masked(source.next.state.memory), following.state.memory)
        if self._must_end(source, cut):
            self.owe(
                partial(self._progress, guard, cut, following), "only the target says that a loop ends", guard.leaves
            )

    def _knowing(self, guards: list[Cond], position: Position) -> Position:
        """With the source's tests that the target leaves out, as far as they are proved to pass."""
        for guard in guards:
            if not self.facts.proves(position.state.guard, guard, Effort.SEARCH):
                break
            position = position.under(position.state.guard & guard)
        return position

    def _past_test(self, cut: Cut, header: Position | None) -> Position | None:
        """Run up to a cut that is not the header.

        Control is at the cut only after it has come this way with these variables. Nothing on the way may write or be
        an event, so that memory at the header was the memory at the cut.
        """
        assert cut.step is not None and header is not None
        block, scope = cut.step.target_cut, self.scope
        if not self.is_quiet_before(cut.loop, block):
            raise self.mismatch(cut.loop, "a loop's test has effects")
        position = self.enter_arbitrary(cut, block, header)
        self.scope = scope
        return position

    def _promoted(self, source: Cut, target: Cut) -> list[Place]:
        """The fixed places that only the source's loop writes. The target's seems to keep them in variables."""
        kept = {footprint.place.untagged for footprint in target.footprints if footprint.place}
        places = (footprint.place.untagged for footprint in source.footprints if footprint.place)
        return [] if has_events(source.loop) else [place for place in dict.fromkeys(places) if place not in kept]

    def _masked(self, places: list[Place], old: Memory, memory: Memory) -> Memory:
        """The source's memory, with what the target's held at the places when it entered the loop.

        That the target's memory refines this is an invariant like any other, shown on entry and after an iteration.
        """
        for place in places:
            memory = self.memories.write(memory, place, self.memories.copy_of(old, place))
        return memory

    def _must_end(self, source: Cut, target: Cut) -> bool:
        """The two loops run for ever together, which only the target may have declared undefined."""
        returns = ["willreturn" in side.function.attributes for side in (self.source.side, self.side)]
        if returns[0] or not must_progress(target.loop):
            return False
        return not must_progress(source.loop) or (returns[1] and has_events(source.loop))

    def _progress(self, guard: Cond, cut: Cut, following: Position) -> list[Goal]:
        return [] if self.terminates(cut, guard, following.values) else [(guard, self.terms.false)]
