"""The target's run. Each event must be one of the source's, and all undefined behaviour must be ruled out."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial

from burnish.ir.alias_scopes import has_scopes
from burnish.ir.attributes import NO_ATTRIBUTES, Captures, captures_of
from burnish.ir.model import Instruction
from burnish.ir.values import Symbol, Value
from burnish.semantics.effects import argument_attributes, effects_of
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.table import Lane
from burnish.smt.bdd import Cond
from burnish.verify.kernel.access_refinement import access_goals, effective_type_goals, extent_goals, reads_same_bytes
from burnish.verify.kernel.call_attributes import may_hang_in, unjustified_by_library, unjustified_on_call
from burnish.verify.kernel.control import Position
from burnish.verify.kernel.events import Copied, Event, callee_name
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.frames import is_volatile
from burnish.verify.kernel.loops import call_must_progress
from burnish.verify.kernel.memory import Base, Chunk, Memory, Place
from burnish.verify.kernel.memory_refinement import chunk_goals, is_weaker, memory_goals, range_goals
from burnish.verify.kernel.pointer_uses import Uses
from burnish.verify.kernel.run import Goal, State
from burnish.verify.kernel.source import SourceExecutor
from burnish.verify.kernel.stuttering import StutteringExecutor
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node

#: How many of the source's loads of one place a load of the target is compared with.
_MOST_LOADS = 4


class TargetExecutor(StutteringExecutor):
    is_source = False

    def __init__(self, source: SourceExecutor) -> None:
        super().__init__(source.run, source.context.target)
        self.source, self.latest = source, source.latest
        #: The stack objects that the source does not have.
        self._own_objects = self.side.frame.objects.keys() - source.side.frame.objects.keys()
        #: What copies and fills with a type tag have written in private objects, each with its guard.
        self._typed_transfers: list[tuple[Cond, Place]] = []
        effects = map(effects_of, self.side.function.instructions()) if self.context.has_noalias else ()
        #: A `noalias` parameter has an object of its own only as far as the source's accesses vouch for that.
        self._relies_on_noalias = any(each.writes_memory or each.ordered for each in effects)

    def require(self, condition: Cond, otherwise: str) -> None:
        if not self.is_peeking:
            self.owe_that(self.state.guard, condition, otherwise)

    def note_dereferenceable(self, guard: Cond, place: Place) -> None:
        if self.run.is_proof_of_ir:
            goals = partial(extent_goals, self.run, guard, place, self.region_of(self.state))
            self.owe(goals, "a read may lie beyond all that the source shows to be there", place.address.leaves)

    def require_one_value(self, value: Node) -> None:
        if not self.certificate.quantifies:
            self.owe(partial(self.one_value_goals, self.state.guard, value), "a value may be undef", value.leaves)

    def abandon(self, state: State) -> None:
        self.owe_that(state.guard, self.terms.false, "a loop may run on for longer than was followed", True)

    def takes_reading(self, readings: Iterable[Node], is_needed: bool) -> bool:
        return is_needed or any(part in self.run.well_defined.rereads for part in readings)

    def fixes_undef(self, cell: Cell, varies: bool) -> bool:
        return cell in self.source.frozen or (varies and self.certificate.fixes_undef(cell.value))

    def settle(self, value: Node) -> Node:
        return self.lemma(self.state.guard, value, self.certificate.equal_value(self.state.guard, value))

    def arriving(self, phi: Instruction, arrivals: list[Position]) -> list[Cells]:
        def settled(guard: Cond, cell: Cell) -> Cell:
            return Lane(self.lemma(guard, cell.value, self.certificate.equal_incoming(guard, cell.value)), cell.poison)

        return [tuple(settled(each.state.guard, cell) for cell in each.values[phi]) for each in arrivals]

    def decide(self, test: Cond) -> Cond:
        assert self.at is not None
        return self.equivalent(
            self.state.guard, test, self.certificate.equal_test(self.state.guard, test, self.at.block)
        )

    def locate(self, pointer: Value, place: Place, writes: bool) -> Place:
        guard, place = self.state.guard, place._replace(object=self.settle(place.object))
        other = self.certificate.equal_place(guard, place, writes)
        object, address = self.lemma(guard, place.object, other.object), self.lemma(guard, place.address, other.address)
        place = place._replace(object=object, address=address)
        if pointer not in self.side.frame.private:
            self._adopt_memory(place.address, writes)
        return place

    def _adopt_memory(self, address: Node, writes: bool) -> None:
        """Go on from a memory of the source that the target's refines. What follows is then the same on both sides."""
        state = self.state
        memory = self.certificate.refined_memory(state, address, writes)
        if memory and self.run.proves(memory_goals(self.run, state.guard, memory, state.memory), Effort.PEEK):
            state.memory = memory

    def before_pure_call(self, call: Instruction, reads: bool) -> None:
        if reads:
            self._adopt_memory(self.pure_call_place(call).address, False)

    def read(self, pointer: Value, place: Place) -> Chunk:
        """Where the source's load passes writes of other types, this one may take its bytes. Else it passes none."""
        guard, memory = self.state.guard, self.memory_of(pointer)
        self._require_type_of_transfers(place)
        arms, rest = [], guard
        loads = (each for each in self.run.likeliest(place.address, guard) if each.chunk and not each.writes)
        typed = [each for each in loads if each.place.tag and each.place.untagged == place.untagged]
        for load in sorted(typed, key=lambda load: not guard.implies(load.guard))[:_MOST_LOADS]:
            region = rest & load.guard
            fits = not region.never and is_weaker(place.tag, load.place.tag)
            if fits and load.chunk and reads_same_bytes(self.run, region, load, memory, place):
                arms.append((region.given(guard), load.chunk))
                rest &= ~region
        if rest.never:
            return self.memories.choose(arms)
        chunk = self.memories.read(memory, place.untagged)
        if not is_weaker(place.tag, None):
            self.owe(
                partial(self._is_never_retyped, rest, memory, place), "a load may follow a store of another type", 0
            )
        state, self.state = self.state, self.state.under(rest)
        chunk, self.state = self.note_access(pointer, place, False, chunk) or chunk, state
        return self.memories.choose([*arms, (rest.given(guard), chunk)]) if arms else chunk

    def loaded(self, pointer: Value, places: Sequence[Place], cells: Cells) -> Cells:
        """What is read past writes may come from several readings, unless the source reads past just the same."""
        memories, memory = self.memories, self.memory_of(pointer)

        def is_one_reading(place: Place) -> bool:
            log = memories.relevant(memory, place)
            loads = (each for each in self.run.accesses.get(place.address, ()) if not each.writes)
            return any(memories.relevant(memories.given(each.memory, self.state.guard), place) is log for each in loads)

        if not self.undef.ties.tied or not (self.has_copied or self.undef.from_memory(self.undef.leaves_in(cells))):
            return cells
        if all(isinstance(memories.relevant(memory, each), Base) for each in places) or all(
            map(is_one_reading, places)
        ):
            return cells
        return tuple(cell for [cell] in self.apart([(cell,) for cell in cells]))

    def _is_never_retyped(self, guard: Cond, memory: Memory, place: Place) -> Iterator[Goal]:
        """That none of the writes of other types in the log overlaps the place."""
        terms = self.terms
        for region, written in self.memories.retyping_writes(guard, memory, place):
            if written is None:
                yield region, terms.false
                continue
            gap = terms.sub(place.address, written.address)
            yield (
                region,
                terms.ne(place.object, written.object)
                | (terms.ule(written.size, gap) & terms.ule(place.size, terms.neg(gap))),
            )

    def note_access(self, pointer: Value, place: Place, writes: bool, chunk: Chunk | None = None) -> Chunk | None:
        guard, objects = self.state.guard, self.objects
        # Outside the region in which the source uses them, another thread may own the bytes. In IR a read may race.
        may_race = writes or self.context.assumptions.is_strict_c
        region = self.region_of(self.state) if may_race and place.object not in self.context.withheld else None
        # Nothing writes a constant, so a tag on a read of one keeps nothing apart.
        is_constant = not writes and objects.is_writable(place.object).never
        if not is_weaker(place.tag, None) and pointer not in self.side.frame.private and not is_constant:
            goals = partial(access_goals, self.run, guard, place, writes, region)
            self.owe(goals, "an access or its type tag does not follow from the source's", place.address.leaves)
            if self.context.assumptions.from_c and not writes and place.object not in objects.named:
                # A call may give memory another type.
                then = None if place.object in self.context.withheld else self.region_of(self.state)
                goals = partial(effective_type_goals, self.run, guard, self.memory_of(pointer), place, then)
                self.owe(goals, "a load's type tag may not be that of the memory", place.address.leaves)
        elif may_race or self._relies_on_noalias:
            own = self.side.frame.objects.keys() - self.state.escaped
            is_own = self.terms.where(place.object, lambda each: self.terms.truth(each in own))
            if not (where := guard & ~is_own & objects.is_writable(place.object)).never:
                failure = f"the target may {'write' if writes else 'read'} memory that the source leaves alone"
                goals = partial(access_goals, self.run, where, place.untagged, writes, region)
                self.owe(goals, failure, place.address.leaves)
        if pointer in self.side.frame.private and not chunk and not is_weaker(place.tag, None):
            self._note_typed_transfer(pointer, place, writes)
        if objects.is_limited(place.address):
            goals = partial(access_goals, self.run, guard, place.untagged, writes)
            self.owe(goals, "an access may lie outside its pointer's inrange", place.address.leaves)
        other = self.certificate.refined_access(self.state, place, writes, chunk) if chunk else None
        if chunk is None or other is None or other.chunk is None or other.chunk.data.bits != chunk.data.bits:
            return chunk
        if not self.run.proves(chunk_goals(self.run, guard & other.guard, other.chunk, chunk), Effort.UNFOLD):
            return chunk
        test = other.guard.given(guard)
        return self.memories.choose([(test, other.chunk), (~test, chunk)])

    def _note_typed_transfer(self, pointer: Value, place: Place, writes: bool) -> None:
        """Of a private object. No access of the source vouches for its tag, and the log does not keep it."""
        if writes:
            self._typed_transfers.append((self.state.guard, place))
            return
        self._require_type_of_transfers(place)
        goals = partial(self._is_never_retyped, self.state.guard, self.memory_of(pointer), place)
        self.owe(goals, "a copy may follow a store of another type", 0)

    def _require_type_of_transfers(self, read: Place) -> None:
        for guard, written in self._typed_transfers:
            if written.object is read.object and written.tag and read.tag and written.tag.excludes(read.tag):
                is_apart = ~self.memories.overlap(written, read)
                self.owe_that(self.state.guard & guard, is_apart, "a read may follow a copy of another type")

    def may_share(self, a: Node, b: Node) -> Cond:
        """The source must read the one end and write the other too, and `noalias` then forbids them to overlap."""
        return self.terms.eq(a, b) if self._relies_on_noalias else super().may_share(a, b)

    def known_length(self, call: Instruction, string: Cell) -> Node | None:
        """A `strlen` may stand for a loop of the source that reads the same bytes of the same memory."""
        state, terms, length = self.state, self.terms, super().known_length(call, string)
        for scan in self.source.scans if length is None else ():
            is_same = (scan.state.memory, scan.state.epoch, scan.state.alive) == (
                state.memory,
                state.epoch,
                state.alive,
            )
            same = scan.state.guard & terms.eq(scan.string, string.value) & terms.eq(scan.state.last, state.last)
            if is_same and self.facts.proves(state.guard, same, Effort.SEARCH):
                length = scan.length
                self._require_no("alias scope" if has_scopes(call) else None, state.guard)
        if length is not None:
            self.defined(string, "an address")
            self._require_no(unjustified_by_library(call), state.guard)
        return length

    def _require_no(self, attribute: str | None, guard: Cond) -> None:
        if attribute:
            self.owe_that(guard, self.terms.false, f"a call's {attribute} does not follow from the source")

    def _require_as_patient(self, source: Instruction, call: Instruction, guard: Cond) -> None:
        """A callee that hangs is undefined where progress is promised, so the source must promise it too."""
        is_promised = may_hang_in(call) and call_must_progress(self.side.cfg, call)
        if is_promised and not call_must_progress(self.source.side.cfg, source):
            self.owe_that(guard, self.terms.false, "only the target says that a call makes progress")

    def note_pure_call(self, call: Instruction, is_defined: Cond) -> None:
        alike = [each for each in self.source.pure_calls if callee_name(each) == callee_name(call)]
        alike = [each for each in alike if each.site and call.site and each.site.signature is call.site.signature]
        for other in dict.fromkeys(alike) if not intrinsic_name(call) else ():
            self._require_no(unjustified_on_call(other, call, self.context.source.function), self.state.guard)
            self._require_as_patient(other, call, self.state.guard)
        if not alike:
            self._require_no(unjustified_on_call(None, call, self.context.source.function), self.state.guard)
        self.require(is_defined, "a call that the source does not make may be undefined")

    def happen(self, event: Event) -> Cells:
        terms, state = self.terms, self.state
        matches = self._counterparts(event)
        name = "a return" if event.leaves_function else "a call"
        self.owe_that(state.guard, terms.any(*(test for test, _ in matches)), f"{name} may have no match in the source")
        states = []
        for test, other in matches:
            self._compare(state.guard & test, other, event)
            own = self.surviving(event) & (self._own_objects | other.unwritten)
            states.append(self.after(state.under(state.guard & test), other, self.source.surviving(other) | own))
        if all(after.guard.never for after in states):
            self.state = state.under(terms.false)
            return ()
        self.state, tests = self.context.merge(states)
        return self.context.choose(tests, [other.result for _, other in matches])

    def _counterparts(self, event: Event) -> list[tuple[Cond, Event]]:
        """The source's events that this may be, each with when: they are of its kind, and follow the same event."""
        guard, found, name = self.state.guard, [], event.instruction.callee
        events = self.source.events.get(event.kind, [])
        if name and event.kind[0] == "call":
            events = [other for other in events if other.instruction.callee in (name, None)]
        for other in sorted(events, key=lambda other: other.state.guard is not guard):
            test = other.state.guard & self.terms.eq(other.state.last, self.state.last)
            if guard.implies(test):
                return [(test, other)]
            if guard.meets(test):
                found.append((test, other))
        return [match for match in found if len(found) == 1 or not self.facts.excludes(guard & match[0], Effort.GLANCE)]

    def _compare(self, guard: Cond, source: Event, target: Event) -> None:
        what = "the result" if target.leaves_function else "an argument"
        old, new = list(source.operands), list(target.operands)
        if len(old) != len(new):
            # One calls through a pointer, and the other by name.
            executor, event, operands = (self.source, source, old) if len(old) < len(new) else (self, target, new)
            callee = event.instruction.operands[0]
            assert isinstance(callee, Symbol)
            operands.append(executor.constant(executor.side.function.module, callee))
        if target.instruction.site and len(old) == len(target.instruction.operands):
            old[-1], new[-1] = ((Lane(each[-1][0].value.operands[1], self.terms.false),) for each in (old, new))  # type: ignore[union-attr]
        for given, passed in zip(old, new, strict=True):
            if isinstance(given, Copied) and isinstance(passed, Copied) and given.place.size is passed.place.size:
                self.owe(partial(range_goals, self.run, guard, given, passed), f"{what} may differ", guard.leaves)
            elif isinstance(given, Copied) or isinstance(passed, Copied):
                self.owe_that(guard, self.terms.false, "an argument is passed in another way")
            else:
                for cells in (pair for pair in zip(given, passed, strict=True) if pair[0] != pair[1]):
                    leaves = cells[0].value.leaves | cells[1].value.leaves | cells[1].poison.leaves
                    self.owe(partial(self.run.refinement, guard, *cells), f"{what} may differ", leaves)
        self._compare_memory(guard, source, target)
        if not self.context.scopes.implies(source.instruction, target.instruction):
            self._require_no("alias scope", guard)
        if target.instruction.site:
            function = self.context.source.function
            self._require_no(unjustified_on_call(source.instruction, target.instruction, function), guard)
            self._require_as_patient(source.instruction, target.instruction, guard)
            self._require_no_new_capture(guard, source, target.instruction)

    def _require_no_new_capture(self, guard: Cond, source: Event, call: Instruction) -> None:
        """That a callee keeps a parameter's `captures` is known only if the source passes it that, and not poison."""
        for at, (value, given) in enumerate(zip(call.operands[1:], source.operands, strict=False)):
            keeps_attributes = at < len(call.arguments) and not is_volatile(call)
            passed = captures_of(argument_attributes(call, at) if keeps_attributes else NO_ATTRIBUTES)
            limits = (limit for addresses, limit in self._capture_limits if value in addresses)
            if not isinstance(given, Copied) and any(passed.returned not in limit.elsewhere for limit in limits):
                for old, new in zip(given, self.get(value), strict=True):
                    self.owe_that(guard, ~old.poison | new.poison, "a parameter may be captured")

    @cached_property
    def _capture_limits(self) -> list[tuple[set[Value], Captures]]:
        """For each parameter with `captures`: all that is based on it, and what it allows."""
        function = self.side.function
        limited, users = [each for each in function.arguments if "captures" in each.attributes], function.users()
        return [(Uses(each, users).addresses, captures_of(each.attributes)) for each in limited]

    def _compare_memory(self, guard: Cond, source: Event, target: Event) -> None:
        terms, sees = self.terms, source.reach.sees
        stack = self.source.side.frame.objects.keys() | self.side.frame.objects.keys()
        hidden = source.hidden | (target.hidden & self._own_objects)
        if target.leaves_function:
            # In IR nothing can reach a block on the heap that has not escaped by now.
            hidden = frozenset(stack) | (set() if self.context.assumptions.from_c else source.hidden & target.hidden)
        elif sees != ():
            sources_own = self.source.side.frame.objects.keys() - self.side.frame.objects.keys()
            seen_early = source.hidden - sources_own - target.hidden
            # A block that only the source hides is compared, as if it had escaped there too.
            hidden -= seen_early - stack
            seen_early &= stack
            self.owe_that(guard, terms.truth(not seen_early), "an object escapes early")
            for object, alive in target.state.alive.items():
                if object not in hidden and not self.side.frame.objects[object]:
                    was_alive = source.state.alive.get(object, terms.true)
                    self.owe_that(guard & was_alive, alive, "an object that a callee can reach may be dead")

        def counts(object: Node) -> Cond:
            if sees is None or (source.reach.may_unwind and object not in stack):
                return terms.truth(object not in hidden)
            return terms.any(*(terms.eq(object, each) for each in sees))

        if sees != () or source.reach.may_unwind:
            kept = () if target.leaves_function or sees is not None else hidden
            self.owe_memory(guard, source.state.memory, target.state.memory, counts, kept)

    def owe_memory(
        self,
        guard: Cond,
        source: Memory,
        target: Memory,
        counts: Callable[[Node], Cond] | None = None,
        kept: Collection[Node] = (),
    ) -> None:
        if source is not target:
            self.owe(
                partial(memory_goals, self.run, guard, source, target, counts, kept), "memory may differ", guard.leaves
            )
