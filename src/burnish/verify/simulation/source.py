"""The source's run. It may assume that it does not go wrong, and leaves a record for the target to be matched with."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.types import VOID
from burnish.semantics.effects import argument_attributes, call_attributes
from burnish.semantics.table import Lane
from burnish.verify.simulation.alone import PlannedWalker
from burnish.verify.simulation.calls import Event, changes_memory
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import Access, Round, State
from burnish.verify.simulation.cuts import Cut, Slot
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.invariants import Bounds, Check, Guesses, Stage
from burnish.verify.simulation.library import assume_arguments, assume_result
from burnish.verify.simulation.matching import Matcher
from burnish.verify.simulation.memory import Footprint, Memory, Place
from burnish.verify.simulation.nodes import Cell, Cells, Node
from burnish.verify.simulation.plans import Lockstep, Plan, shares_names
from burnish.verify.simulation.walker import Position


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


class SourceWalker(PlannedWalker):
    def __init__(self, round: Round, plan: Plan, guesses: Guesses) -> None:
        super().__init__(round, round.world.source, plan, guesses)
        self.matcher = Matcher(round)
        self.events: dict[Hashable, list[Event]] = defaultdict(list)
        self.enquiries: list[Instruction] = []
        #: By the target's loop.
        self.rendezvous: dict[Loop, list[Rendezvous]] = defaultdict(list)
        #: The target's loops that the present iterations go with, outermost first.
        self._partners: list[Loop] = []
        self._is_looking_ahead = False
        #: The unknowns that have been frozen. A frozen value keeps its node, but its uses allow for undef in that.
        self._frozen = 0

    def require(self, condition: Cond, otherwise: str) -> None:
        if not self.is_peeking:
            self.facts.assume(self.state.guard, condition)

    def require_steady(self, value: Node) -> None:
        if not self.is_peeking:
            self.round.steady.append((self.state.guard, value))

    def note_whole(self, value: Node, is_promised: bool) -> None:
        for test, arm in self.terms.arms(self.parts(value)[-1]):
            if not arm.leaves & self._frozen:
                self.round.whole[arm].append(self.state.guard & test)

    def freeze(self, instruction: Instruction) -> Cells:
        for cell in self.get(instruction.operands[0]):
            self._frozen |= cell.value.leaves
        return super().freeze(instruction)

    def require_live(self, object: Node) -> None:
        for test, number in self.terms.arms(object):
            for dead in self.state.dead:
                self.round.avoided[number, dead].append(self.state.guard & test)

    def assume_bundles(self, call: Instruction) -> None:
        """Not assumed, which can only lose a proof."""

    def abandon(self, state: State) -> None:
        """A path that ends here has no more events, so no event of the target can match it."""

    def conclude(self) -> None:
        """The source has nothing to show."""

    def choose(self, reason: str, bits: int, varied: Node) -> Node:
        return self.shared_choice(reason, bits, varied)

    def freezes_reading(self, freeze: Instruction, value: Node) -> bool:
        """A frozen undef is one value, which no reading of it in the target can stand for."""
        return False

    def settle(self, value: Node) -> Node:
        self.matcher.offer(self.state.guard, value)
        return value

    def decide(self, test: Cond) -> Cond:
        return test

    def entered(self) -> None:
        self.matcher.offer_guard(self.state.guard)

    def locate(self, place: Place, writes: bool) -> Place:
        return place

    def exchange(self, place: Place, writes: bool, cell: Cell | None) -> Cell | None:
        state = self.state
        self.round.accesses[place.address].append(Access(state.guard, place, writes, state.last, cell, state.memory))
        return cell

    def consult(self, call: Instruction, is_defined: Cond) -> None:
        self.enquiries.append(call)
        self.require(is_defined, "")

    def call_outside(self, call: Instruction, arguments: list[Cells]) -> Cells:
        assume_arguments(self, call, arguments)
        result = super().call_outside(call, arguments)
        assume_result(self, call, arguments, result)
        return result

    def happen(self, event: Event) -> Cells:
        terms, call, state = self.terms, event.instruction, self.state
        if self._is_looking_ahead:
            self.state = state.under(terms.false)
            return ()
        number = self.round.visit(call)
        attributes = call_attributes(call) if call.site else {}
        returns = terms.flag(("returns", number)) if event.effects.may_not_return else terms.true
        after = state.under(
            terms.false if event.kind == "return" or "noreturn" in attributes else state.guard & returns
        )
        after.last = self.world.event(number)
        if changes_memory(event.effects):
            event.outcome = self._unknown_memory(number)
            after.memory = self.sparing(state.unseen, state.memory, event.outcome)
        if "nofree" not in attributes or (event.effects.ordered and changes_memory(event.effects)):
            after.epoch = after.last
        event.after, self.state = after.under(after.guard), after
        event.result = self._outcome(event, number)
        self.events[event.kind].append(event)
        self.entered()
        return event.result

    def _unknown_memory(self, number: int) -> Memory:
        """What outside code leaves. It cannot change what is accessed through a `noalias` pointer that it never gets.

        If it did, the source would go wrong at that access; and the target makes no access there that the source does
        not make.
        """
        if not self.world.withheld:
            return self.memories.base(number)
        return self.memories.base(number, self.state.memory, (Footprint(None, None, None, self.world.withheld),))

    def _outcome(self, event: Event, number: int) -> Cells:
        terms, call = self.terms, event.instruction
        if call.type is VOID:
            return ()
        if call.site is None:
            return self.world.unknown_cells(("result", number), call.type)
        for index, argument in enumerate(call.arguments):
            if "returned" in argument_attributes(call, index):
                return self.get(argument)
        cells = self.world.unknown_cells(("result", number), call.type)
        if counts := call_attributes(call).get("allocsize"):
            size = self.objects.size(1)
            for place in counts.split(","):
                size = terms.mul(size, terms.resize(self.get(call.arguments[int(place)])[0].value, size.bits))
            self.require_dereferenceable(cells[0].value, size, or_null=True)
            self.note_whole(cells[0].value, is_promised=True)
        return cells

    def run_loop(self, loop: Loop) -> None:
        if self._is_looking_ahead:
            self.to_cut(loop, loop.header)
            return
        steps = self.plan.partners(loop)
        if not steps:
            self.run_alone(loop, self.plan.treatment(loop))
            return
        around = self._partners[-1] if self._partners else None
        steps = [step for step in steps if step.target.parent is around] or steps
        block = steps[0].cut
        position = self.to_cut(loop, block)
        for step in steps:
            for _ in range(step.peeled):
                position = self.iterate(loop, block, position)
            if position and not position.state.guard.never:
                position = self._meet(step, block, position, has_choice=len(steps) > 1 or step.factor > 1)
            self.matcher.remainders += [position.state.guard] if position and step.factor > 1 else []
        # What is left over when the target's loop takes several iterations at a time.
        for _ in range(steps[-1].factor - 1):
            position = self.iterate(loop, block, position)
            self.matcher.remainders += [position.state.guard] if position else []

    def look_ahead(self, loop: Loop, block: Block, first: Position) -> None:
        """The target may do early what the coming iteration is sure to do before any event."""
        taken = len(self.open[-1].taken)
        self._is_looking_ahead = True
        self.finish_iteration(loop, block, first)
        self._is_looking_ahead = False
        self.pending.pop(loop.header, None)
        del self.open[-1].taken[taken:]

    def _meet(self, step: Lockstep, block: Block, first: Position, has_choice: bool) -> Position | None:
        """Cut the loop for one partner, and give the position from which the source goes on alone."""
        terms, loop, is_plain = self.terms, step.source, shares_names(step)
        if not is_plain:
            self.look_ahead(loop, block, first)

        def complete(position: Position) -> Position:
            return position if is_plain else self.foreseen(loop, position)

        cut = self.begin_cut(loop, complete(first), step.factor)
        enters, repeats = (
            terms.flag((name, cut.number)) if has_choice else terms.true for name in ("enters", "repeats")
        )
        guard = first.state.guard & enters & terms.flag(("iterates", cut.number))
        state = self.arbitrary_state(cut, guard)
        cells, twins = self._guess_variables(step, cut, is_plain)
        values, bounds = self.assemble(cut, cells), Bounds(self.round, self.guesses, step.target, [cut])
        bounds.assume(first.state.guard, guard, values, () if is_plain else bounds.unwrapped())
        position = self.enter_arbitrary(cut, block, state, values)
        if position is None:
            return first.under(first.state.guard & ~enters)
        position.state.last = self.world.event(cut.number)
        self.resume(position)
        self.entered()
        for cell in (cell for cells in position.values.values() for cell in cells):
            self.settle(cell.value)
        cut.any = position
        self._partners.append(step.target)
        guards = []
        for _ in range(step.factor):
            position = self.iterate(loop, block, position)
            guards.append(position.state.guard if position else terms.false)
        self._partners.pop()
        cut.any = complete(cut.any)
        self.rendezvous[step.target].append(Rendezvous(step, cut, enters, repeats, guards[:-1]))
        if position:
            if not is_plain:
                self.look_ahead(loop, block, position)
            cut.next = complete(position)
            bounds.check(position.state.guard, position.values)
            self._check_twins(step, cut.next, twins)
            position = position.under(position.state.guard & ~repeats)
        return self.join([first.under(first.state.guard & ~enters), position])

    def _guess_variables(self, step: Lockstep, cut: Cut, is_plain: bool) -> tuple[dict[Slot, Cell], dict[Slot, Slot]]:
        """Counters follow from the count of iterations. Other variables that start alike are taken to stay alike."""
        cells = {slot: self.unknown_slot(cut, slot) for slot in cut.header_slots}
        twins: dict[Slot, Slot] = {}
        leaders: list[Slot] = []
        for slot, cell in cells.items() if not is_plain else ():
            start = slot.of(cut.first.values).value
            alike = (other for other in leaders if other.of(cut.first.values).value is start)
            if slot in cut.strides:
                cells[slot] = Lane(self.counted(cut, slot, cut.count), cell.poison)
            elif twin := next((other for other in alike if self.guesses.stands(step.target, (slot, other))), None):
                twins[slot], cells[slot] = twin, Lane(cells[twin].value, cell.poison)
            elif cell.value is not start:
                leaders.append(slot)
        return cells, twins

    def _check_twins(self, step: Lockstep, following: Position, twins: dict[Slot, Slot]) -> None:
        for slot, twin in twins.items():
            (value, poison), other = slot.of(following.values), twin.of(following.values).value
            same = self.terms.eq(value, other)
            holds = partial(self.facts.proves, following.state.guard & ~poison, same, Effort.GLANCE)
            self.guesses.checks.append(Check(step.target, (slot, twin), holds, Stage.LINK))
