"""The target's run. Each event must be one of the source's, and each way to go wrong must be ruled out."""

from collections.abc import Callable, Hashable, Set
from functools import partial
from itertools import product, takewhile

from burnish.errors import Unsupported
from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Instruction
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.table import Lane
from burnish.verify.simulation.agreement import known_place, memory_refines, stretch_refines
from burnish.verify.simulation.alone import Mismatch, PlannedWalker, must_progress
from burnish.verify.simulation.calls import Copied, Event, changes_memory
from burnish.verify.simulation.claims import CallClaims, promises_beyond_library
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import Obligation, State
from burnish.verify.simulation.cuts import Cut, has_events, is_quiet
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.invariants import Bounds, Pruned, terminates
from burnish.verify.simulation.library import is_strlen, known_name
from burnish.verify.simulation.links import Links
from burnish.verify.simulation.memory import Memory, Place
from burnish.verify.simulation.nodes import Cell, Cells, Node
from burnish.verify.simulation.plans import Lockstep, shares_names
from burnish.verify.simulation.source import Rendezvous, SourceWalker
from burnish.verify.simulation.tagging import source_accesses
from burnish.verify.simulation.walker import Position

_APART = "the two sides may not enter a loop together"


class Unproved(Exception):
    def __init__(self, obligation: Obligation) -> None:
        super().__init__(obligation.failure)
        self.obligation = obligation


class TargetWalker(PlannedWalker):
    def __init__(self, source: SourceWalker, claims: CallClaims) -> None:
        super().__init__(source.round, source.world.target, source.plan, source.guesses)
        self._source, self._matcher, self._claims = source, source.matcher, claims
        self.latest = source.latest
        #: Where each of the source's choices has been taken over.
        self._taken: dict[Hashable, Cond] = {}
        #: The memories of the two sides that have been compared in vain.
        self._unlike: set[tuple[Memory, Memory]] = set()
        #: For each latch, where the source goes round its loop.
        self._going_round: dict[Block, Cond] = {}
        is_restricted = any("noalias" in each.attributes for each in self.world.source.function.arguments)
        #: A `noalias` parameter has an object of its own only as far as the source's accesses vouch for that.
        self._relies_on_noalias = is_restricted and any(
            effects.writes_memory or effects.ordered for effects in map(effects_of, self.side.function.instructions())
        )

    def _owe(self, holds: Callable[[Effort], bool], failure: str, leaves: int, is_structural: bool = False) -> None:
        self.round.obligations.append(Obligation(holds, failure, self.at, leaves, self.latest, is_structural))

    def _show(self, guard: Cond, goal: Cond, failure: str, is_structural: bool = False) -> None:
        if not goal.always:
            self._owe(partial(self.facts.proves, guard, goal), failure, goal.leaves or guard.leaves, is_structural)

    def conclude(self) -> None:
        if self.guesses.prune():
            raise Pruned
        owed, self.round.obligations = self.round.obligations, []
        for obligation in sorted(owed, key=lambda obligation: not obligation.is_structural):
            if not obligation.holds(Effort.FULL):
                raise Unproved(obligation)

    def require(self, condition: Cond, otherwise: str) -> None:
        if not self.is_peeking:
            self._show(self.state.guard, condition, otherwise)

    def require_steady(self, value: Node) -> None:
        if not self.is_peeking and value.leaves:
            self._owe(partial(self._is_steady, self.state.guard, value), "a value may depend on undef", value.leaves)

    def _is_steady(self, guard: Cond, value: Node, effort: Effort) -> bool:
        """Whether it is always one that the source needs to be well defined, or always that one's opposite."""
        terms = self.terms
        for where, other in self.round.steady:
            if (other.bits, other.kind == "pointer") == (value.bits, value.kind == "pointer") and where.meets(guard):
                options = [other, terms.invert(other)] if other.bits == 1 else [other]
                likely = Effort.SEARCH if other.leaves & value.leaves else Effort.NONE
                if any(self.facts.proves(guard & where, terms.eq(value, option), likely) for option in options):
                    guard &= ~where
        return guard.never or self.facts.excludes(guard, effort)

    def note_whole(self, value: Node, is_promised: bool) -> None:
        """Memory and results may be undef in part, so a use of some bits in the source does not vouch for the rest."""
        for test, arm in self.terms.arms(self.parts(value)[-1]) if is_promised else ():
            if not arm.is_constant:
                self.require(
                    ~test | self.terms.any(*self.round.whole[arm]), "a value marked noundef may be partly undef"
                )

    def require_live(self, object: Node) -> None:
        """A pointer from outside may point to an object that was exposed."""
        terms, state = self.terms, self.state
        for (test, number), dead in product(terms.arms(object), state.dead):
            if number is dead or (dead in state.exposed and not number.is_constant):
                is_avoided = terms.false if number is dead else terms.any(*self.round.avoided[number, dead])
                self.require(is_avoided | ~test | terms.ne(number, dead), "an object may be used outside its lifetime")

    def assume_bundles(self, call: Instruction) -> None:
        if call.site and call.site.bundles:
            raise Unsupported("an assumption with operand bundles")

    def abandon(self, state: State) -> None:
        self._show(state.guard, self.terms.false, "a loop may run on for longer than was followed", is_structural=True)

    def choose(self, reason: str, bits: int, varied: Node) -> Node:
        """The source may make the same choice, but two choices of the target are never taken to agree."""
        key, guard = (reason, self.scope, varied), self.state.guard
        if self._taken.get(key, self.terms.false).meets(guard):
            return self.terms.unknown(("choice", self.round.visit(reason)), bits)
        self._taken[key] = self._taken.get(key, guard) | guard
        return self.shared_choice(reason, bits, varied)

    def freezes_reading(self, freeze: Instruction, value: Node) -> bool:
        if self.world.source.looseness.freezes:
            return False
        return self.side.looseness.is_only_reading(freeze) or self._is_steady(self.state.guard, value, Effort.NONE)

    def settle(self, value: Node) -> Node:
        return self._matcher.value(self.state.guard, value)

    def arriving(self, guard: Cond, cells: Cells) -> Cells:
        return tuple(cell._replace(value=self._matcher.final_value(guard, cell.value)) for cell in cells)

    def prefer(self, spellings: list[Node]) -> Node:
        return next(filter(self._matcher.knows, spellings), spellings[0])

    def decide(self, test: Cond) -> Cond:
        assert self.at is not None
        return self._matcher.branch(self.state.guard, test, self._going_round.get(self.at.block))

    def locate(self, place: Place, writes: bool) -> Place:
        guard = self.state.guard
        found = self._matcher.place(guard, place, writes)
        if place.tag and not place.tag.aliases_all:
            justified = partial(source_accesses, self.round, guard, found._replace(tag=place.tag), writes)
            self._owe(justified, "a type tag does not follow from the source's", found.address.leaves)
        elif writes or self._relies_on_noalias:
            self._owe_access(found, writes)
        self._adopt_memory(found, writes)
        known = known_place(self.round, guard, found, writes)
        return known if known.tag else known._replace(tag=place.tag)

    def _adopt_memory(self, place: Place, writes: bool) -> None:
        """Go on from the source's memory at the same access, if the target's plainly refines it.

        As with a value, what follows is then the same on both sides. Whatever the target is shown to do with the
        source's memory, it does with any that refines it.
        """
        state = self.state
        alike = (each for each in self.round.likeliest(place.address, state.guard) if each.writes == writes)
        sure = (each for each in alike if state.guard.implies(each.guard))
        memories = [each.memory for each in sure if state.guard.implies(self.terms.eq(each.last, state.last))]
        if len(memories) != 1 or (ours := memories[0]) is None or ours is state.memory:
            return
        if (ours, state.memory) not in self._unlike and memory_refines(
            self.round, state.guard, ours, state.memory, Effort.PEEK
        ):
            state.memory = ours
        else:
            self._unlike.add((ours, state.memory))

    def may_share(self, a: Node, b: Node) -> Cond:
        """The source must read the one end and write the other too, and `noalias` then forbids them to overlap."""
        return self.terms.eq(a, b) if self._relies_on_noalias else super().may_share(a, b)

    def _owe_access(self, place: Place, writes: bool) -> None:
        """The source must make the access too, unless it is of a constant or of one of the function's own objects."""
        terms, objects = self.terms, self.objects
        arms = (test for test, number in terms.arms(place.object) if number not in objects.locals)
        guard = self.state.guard & terms.any(*arms) & objects.writable(place.object)
        if not guard.never:
            failure = f"the target may {'write' if writes else 'read'} memory that the source leaves alone"
            self._owe(partial(source_accesses, self.round, guard, place, writes), failure, place.address.leaves)

    def exchange(self, place: Place, writes: bool, cell: Cell | None) -> Cell | None:
        """Take the source's value for the same access, where the target's is proved to refine it."""
        guard = self.state.guard
        others = [
            (access.guard, access.cell)
            for access in self.round.likeliest(place.address, guard)
            if access.cell
            and access.writes == writes
            and access.place[:3] == place[:3]
            and guard.meets(access.guard & self.terms.eq(access.last, self.state.last))
        ]
        if cell is None or any(other == cell for _, other in others):
            return cell
        others.sort(
            key=lambda other: (not guard.implies(other[0]), (other[1].value.leaves ^ cell.value.leaves).bit_count())
        )
        for where, other in others[:2] if writes or not self._matcher.knows(cell.value) else ():
            is_alike = (other.value.kind == "pointer") == (cell.value.kind == "pointer")
            if is_alike and self.facts.refines(guard & where, other, cell, Effort.SEARCH if writes else Effort.UNFOLD):
                test = where.given(guard)
                return self.world.choose([test, ~test], [(other,), (cell,)])[0]
        return cell

    def call_outside(self, call: Instruction, arguments: list[Cells]) -> Cells:
        """A `strlen` may stand for a loop of the source that reads the same bytes of the same memory."""
        state, terms = self.state, self.terms
        for ours, string, length in self.round.strings if is_strlen(call) and not promises_beyond_library(call) else ():
            is_same = ours.memory is state.memory and ours.epoch is state.epoch and ours.dead == state.dead
            same = terms.eq(string, arguments[0][0].value) & terms.eq(ours.last, state.last)
            if is_same and self.facts.proves(state.guard, ours.guard & same, Effort.SEARCH):
                self.defined(call.arguments[0], "an address")
                self.require(~arguments[0][0].poison, "an address may be poison")
                return (Lane(length, terms.false),)
        return super().call_outside(call, arguments)

    def consult(self, call: Instruction, is_defined: Cond) -> None:
        name = known_name(call) or call.callee
        alike = (other for other in self._source.enquiries if not name or (known_name(other) or other.callee) == name)
        if not intrinsic_name(call) and all(self._claims.unjustified(other, call) for other in alike):
            self.require(self.terms.false, "a call has attributes that the source does not give it")
        self.require(is_defined, "a call that the source does not make may be undefined")

    def happen(self, event: Event) -> Cells:
        terms, state = self.terms, self.state
        matches = self._counterparts(event)
        name = "a return" if event.kind == "return" else "a call"
        self._show(state.guard, terms.any(*(test for test, _ in matches)), f"{name} may have no match in the source")
        if not matches:
            self.state = state.under(terms.false)
            return ()
        states = []
        for test, other in matches:
            self._compare(state.guard & test, other, event)
            after = state.under(state.guard & test & other.after.guard)
            after.last = other.after.last
            after.epoch = state.epoch if other.after.epoch is other.state.epoch else other.after.epoch
            if changes_memory(other.effects):
                after.memory = self.sparing(other.state.unseen, state.memory, other.outcome)
            states.append(after)
        if all(after.guard.never for after in states):
            self.state = states[0]
            return ()
        self.state, tests = self.world.merge(states)
        return self.world.choose(tests, [other.result for _, other in matches])

    def _counterparts(self, event: Event) -> list[tuple[Cond, Event]]:
        """The source's events that this may be, each with when: they are of its kind, and follow the same event."""
        guard, found = self.state.guard, []
        events = self._source.events.get(event.kind, ())
        for other in sorted(events, key=lambda other: other.state.guard is not guard):
            test = other.state.guard & self.terms.eq(other.state.last, self.state.last)
            if guard.implies(test):
                return [(test, other)]
            if guard.meets(test):
                found.append((test, other))
        return [match for match in found if len(found) == 1 or not self.facts.excludes(guard & match[0], Effort.GLANCE)]

    def _compare(self, guard: Cond, ours: Event, theirs: Event) -> None:
        is_return = theirs.kind == "return"
        for given, passed in zip(ours.operands, theirs.operands, strict=True):
            if isinstance(given, Copied) or isinstance(passed, Copied):
                self._compare_copies(guard, given, passed)
                continue
            for cells in zip(given, passed, strict=True):
                if cells[0] != cells[1]:
                    leaves = cells[0].value.leaves | cells[1].value.leaves | cells[1].poison.leaves
                    self._owe(
                        partial(self.facts.refines, guard, *cells),
                        f"{'the result' if is_return else 'an argument'} may differ",
                        leaves,
                    )
        if ours.sees_memory:
            spared = self.objects.locals if is_return else ours.state.unseen
            self._same_memory(guard, ours.state.memory, theirs.state.memory, spared)
            self.require(
                self.terms.truth(is_return or spared.isdisjoint(theirs.state.exposed)), "an object escapes early"
            )
        if theirs.instruction.site and (claim := self._claims.unjustified(ours.instruction, theirs.instruction)):
            self._show(guard, self.terms.false, f"a call's {claim} does not follow from the source")

    def _compare_copies(self, guard: Cond, given: Cells | Copied, passed: Cells | Copied) -> None:
        if isinstance(given, Copied) and isinstance(passed, Copied) and given.place.size is passed.place.size:
            self._owe(
                partial(stretch_refines, self.round, guard, given, passed), "an argument may differ", guard.leaves
            )
        else:
            self._show(guard, self.terms.false, "an argument is passed in another way")

    def _same_memory(self, guard: Cond, ours: Memory, theirs: Memory, spared: Set[Node] = frozenset()) -> None:
        if ours is not theirs:
            holds = partial(memory_refines, self.round, guard, ours, theirs, spared=spared)
            self._owe(holds, "memory may differ", guard.leaves)

    def run_loop(self, loop: Loop) -> None:
        step = self.plan.treatment(loop)
        if not isinstance(step, Lockstep):
            self.run_alone(loop, step)
        elif first := self.to_cut(loop, step.target_cut):
            self.latest, self.at = loop, loop.header.terminator
            self._run_with(self._rendezvous(loop, first.state), first)

    def _rendezvous(self, loop: Loop, state: State) -> Rendezvous:
        """Each is met once at most, for the target's branches are about to decide its choices."""
        waiting = self._source.rendezvous[loop]
        for meeting in waiting:
            if self._arrives(state, meeting.cut.first.state, Effort.UNFOLD):
                waiting.remove(meeting)
                return meeting
        if len(waiting) == 1 and len(self.open) > 1:
            # A wrong guess in a loop around it may be to blame, and that shows only at the end of its iteration.
            self._owe(partial(self._arrives, state, waiting[0].cut.first.state), _APART, state.guard.leaves, True)
            return waiting.pop()
        # An earlier loop may be to blame.
        self.conclude()
        if len(waiting) == 1 and self._arrives(state, waiting[0].cut.first.state, Effort.FULL):
            return waiting.pop()
        raise Mismatch(loop, _APART, state.guard.leaves)

    def _arrives(self, theirs: State, ours: State, effort: Effort) -> bool:
        return self.facts.proves(theirs.guard, ours.guard & self.terms.eq(ours.last, theirs.last), effort)

    def _decide_choice(self, choice: Cond) -> None:
        """The source makes this choice just where the target now is, so on all other paths it does not."""
        if choice.always:
            return
        for arrivals in self.pending.values():
            for arrival in arrivals:
                arrival.state.guard &= ~choice
        for exits in self.open:
            for _, _, arrival, _ in exits.taken:
                arrival.state.guard &= ~choice

    def _run_with(self, meeting: Rendezvous, first: Position) -> None:
        loop, ours = meeting.step.target, meeting.cut
        self._decide_choice(meeting.enters)
        first = first.under(first.state.guard & ours.first.state.guard & meeting.enters)
        entry, theirs = first.state.guard, self.begin_cut(loop, first)
        state = self.arbitrary_state(theirs, entry & ours.any.state.guard)
        shares_memory = state.memory is not first.state.memory or ours.any.state.memory is not ours.first.state.memory
        state.last, self.scope = ours.any.state.last, ours.number
        masked = partial(self._masked, self._promoted(entry, ours, theirs), first.state.memory)
        if shares_memory:
            self._same_memory(entry, masked(ours.first.state.memory), first.state.memory)
            state.memory = masked(ours.any.state.memory)
        if has_events(ours.loop):
            state.epoch = ours.any.state.epoch
        links = Links(self.round, self.guesses, ours, theirs)
        slots = sorted(theirs.header_slots, key=lambda slot: slot.is_object)
        values = self.assemble(
            theirs, {slot: links.guess(entry, slot) or self.unknown_slot(theirs, slot) for slot in slots}
        )
        bounds = Bounds(self.round, self.guesses, loop, [ours, theirs])
        bounds.assume(entry, state.guard, ours.any.values | values, bounds.ranges(ours.any.values | values))
        self._going_round |= dict.fromkeys(loop.latches, ours.next.state.guard) if ours.next else {}
        block, now = meeting.step.target_cut, Position(state, values)
        position = now if block is loop.header else self._past_test(theirs, block, now)
        following = self.iterate(loop, block, position and self._knowing(meeting.midway, position))
        self._decide_choice(meeting.repeats)
        self.latest, self.at = loop, loop.latches[0].terminator
        if following is None:
            return
        if ours.next is None:
            self.abandon(following.state)
            return
        self._owe(
            partial(self._arrives, following.state, ours.next.state),
            "the two sides may not go round a loop together",
            following.state.guard.leaves,
            True,
        )
        guard = following.state.guard & ours.next.state.guard & meeting.repeats
        self._matcher.finals = [
            slot.of(ours.next.values).value for slot in ours.strides if not shares_names(meeting.step)
        ]
        links.check(guard, following.values)
        bounds.check(guard, ours.next.values | following.values)
        if shares_memory:
            self._same_memory(guard, masked(ours.next.state.memory), following.state.memory)
        self._owe_progress(guard, ours, theirs, now, following)

    def _knowing(self, guards: list[Cond], position: Position) -> Position:
        """With the source's tests that the target leaves out, as far as they are proved to pass."""
        for guard in guards:
            if not self.facts.proves(position.state.guard, guard, Effort.SEARCH):
                break
            position = position.under(position.state.guard & guard)
        return position

    def _past_test(self, cut: Cut, block: Block, header: Position) -> Position | None:
        """Run up to a cut that is not the header.

        Control is at the cut only after it has come this way with these variables. Nothing on the way may write or be
        an event, so that memory at the header was the memory at the cut. That the tests pass is assumed only once
        they are shown not to be poison, for a variable says nothing of the target's where the source's is poison.
        """
        before = takewhile(lambda each: each is not block, cut.loop.blocks)
        if not all(is_quiet(item) for each in before for item in each.instructions):
            raise Mismatch(cut.loop, "a loop's test has effects")
        scope = self.scope
        position = self.enter_arbitrary(cut, block, header.state, header.values, self.conclude)
        self.scope = scope
        return position

    def _promoted(self, entry: Cond, ours: Cut, theirs: Cut) -> list[Place]:
        """The fixed places that only the source's loop writes. The target's seems to keep them in variables.

        Only a type that the source is sure to write a place with keeps other types away from it.
        """
        if has_events(ours.loop):
            return []
        kept = {footprint.place[:3] for footprint in theirs.footprints if footprint.place}
        places = (footprint.place for footprint in ours.footprints if footprint.place)
        promoted = (known_place(self.round, entry, place, writes=True) for place in places if place[:3] not in kept)
        return list(dict.fromkeys(promoted))

    def _masked(self, places: list[Place], old: Memory, memory: Memory) -> Memory:
        """The source's memory, with what the target's held at the places when it entered the loop.

        That the target's memory refines this is an invariant like any other: it is shown on entry and after an
        iteration. So a wrong choice of places only loses the proof.
        """
        for place in places:
            memory = self.memories.write(memory, place, self.memories.copy_of(old, place._replace(tag=None)))
        return memory

    def _owe_progress(self, guard: Cond, ours: Cut, theirs: Cut, now: Position, following: Position) -> None:
        """The two loops run for ever together, which the target may have declared undefined."""
        source, target = self.world.source.function, self.side.function
        must_end = "willreturn" in target.attributes and "willreturn" not in source.attributes
        if not must_end and not must_progress(theirs.loop):
            return
        if must_progress(ours.loop) and not (must_end and has_events(ours.loop)):
            return
        following_ours = ours.next.values if ours.next else {}

        def ends(effort: Effort) -> bool:
            return terminates(self.round, guard, theirs, now.values, following.values) or terminates(
                self.round, guard, ours, ours.any.values, following_ours
            )

        self._owe(ends, "the target says that a loop ends, and the source may run for ever", guard.leaves)
