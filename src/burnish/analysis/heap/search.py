"""Follows one block along the paths of a function, as a typestate, to see where it ends up.

Whenever the search cannot tell what happens to the block, it takes it to have escaped.
"""

import math
from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from burnish.analysis.heap.bodies import Body
from burnish.analysis.heap.ownership import RESULT, Cell, Ending, Fate, Outcome, Slot, State, Trail
from burnish.analysis.heap.path_facts import ANY, NONZERO, ZERO, Facts, Key, Range
from burnish.analysis.pointers.call_promotion import is_one_of_several
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.types import I1, PTR
from burnish.ir.values import Constant, ConstInt, Undef, Value

#: The search gives up after so many states.
_MOST_STATES = 2000
#: Further paths that reach a block with the same holders go on as one, without their facts.
_MOST_PATHS = 3
#: In a state machine, a path may have to go through many states.
_MOST_PATHS_IN_A_LOOP = 12
#: Each edge copies the facts, so a path with more goes on without them too.
_MOST_FACTS = 100


class Callees(Protocol):
    def outcomes(self, call: Instruction, given: Slot) -> Sequence[Outcome]:
        """For a call that gets the block in this slot."""

    def results(self, call: Instruction) -> Range | None:
        """None if it never returns."""

    def needs(self, call: Instruction) -> Sequence[tuple[int, Range]]:
        """What holds of the arguments, by their places, if it returns."""

    def is_library(self, call: Instruction) -> bool: ...

    def freed(self, call: Instruction) -> Value | None: ...

    def is_private(self, base: Key, at: Instruction) -> bool:
        """Whether it is a local variable or a new block, of which no other code has the address."""


class Search:
    """Breadth first, so that each ending comes with a short path."""

    def __init__(
        self,
        body: Body,
        callees: Callees,
        *,
        ends_when_taken: bool = False,
        always: Facts | None = None,
        fates: Mapping[Instruction, Fate] | None = None,
    ) -> None:
        """What holds `always` is kept when paths merge. `fates` overrule the summaries of calls that get the block."""
        self._body, self._cfg, self._facts, self._callees = body, body.cfg, body.facts, callees
        self._ends_when_taken, self._always = ends_when_taken, always or {}
        self._fates = fates or {}
        self._endings: list[Ending] = []
        self.gave_up = False
        self.calls_met: set[Instruction] = set()

    def known_at(self, block: Block, avoiding: Container[Block] = ()) -> Facts | None:
        """From the branches that dominate it, if no path goes through the blocks to avoid. None if they conflict."""
        known = {} if avoiding else self._body.known_at
        for current in self._cfg.order[len(known) : self._cfg.rank[block] + 1]:
            parent = self._cfg.dominators.parent.get(current)
            facts = known[parent] if parent else {}
            sources = [each for each in self._cfg.predecessors[current] if each not in avoiding]
            if facts is not None and len(sources) == 1:
                taken = [state.facts for _, state in self._branches(sources[0].terminator, State(facts), current)]
                facts = taken[0] if len(taken) == 1 else facts if taken else None
                if facts and (shown := self._behind_flags(sources[0], facts, known)):
                    facts = {**shown, **facts}
            known[current] = facts
        return known[block]

    def _behind_flags(self, tester: Block, facts: Facts, known: Mapping[Block, Facts | None]) -> Facts:
        """After `fast = 0; if (!slow) fast = able();`, a test that finds `fast` set shows that `slow` is not."""
        shown: dict[Key, Range] = {}
        for flag in self._facts.tested_keys(tester):
            if isinstance(flag, Instruction) and flag.opcode == "phi" and flag in facts:
                arrivals = zip(flag.operands, flag.targets, strict=True)
                sources = [source for value, source in arrivals if self._facts.range({}, value).meet(facts[flag])]
                if len(sources) == 1 and self._cfg.rank.get(sources[0], math.inf) < self._cfg.rank[flag.block]:
                    shown |= known[sources[0]] or {}
        return shown

    def run(self, start: State, after: Instruction | None) -> list[Ending]:
        """From the function's entry, or from just after an instruction."""
        first = (after.block, self._cfg.index[after] + 1) if after else (self._cfg.order[0], 0)
        pending, seen, paths = deque([(*first, start)]), set[object](), Counter[object]()
        while pending and len(seen) < _MOST_STATES:
            block, index, state = pending.popleft()
            states = [state]
            for item in block.instructions[index:-1]:
                if item.opcode != "phi":
                    states = [following for each in states for following in self._step(item, each)]
            for target, each in (move for state in states for move in self._leave(block, state)):
                place = target, each.values, each.cells, each.fate
                if (place, each.is_unsure, frozenset(each.facts.items())) in seen:
                    continue
                most = _MOST_PATHS_IN_A_LOOP if target in self._body.state_machines else _MOST_PATHS
                is_laden = len(each.facts) > len(self._always) + _MOST_FACTS
                if (paths[place] >= most or is_laden) and target.successors:
                    each = each._replace(facts=self._always, is_unsure=True)
                if (key := (place, each.is_unsure, frozenset(each.facts.items()))) not in seen:
                    seen.add(key)
                    paths[place] += 1
                    pending.append((target, 0, each))
        self.gave_up = bool(pending)
        return self._endings

    def returns(self, facts: Facts, after: Instruction | None) -> list[Ending]:
        """The same, with no block to follow."""
        return self.run(State(facts, fate=Fate.ESCAPED), after)

    def _step(self, item: Instruction, state: State) -> Iterable[State]:
        if item in self._body.repeated:
            state = self._redefining(item, state)
            if self._is_lost(item, state):
                return ()
        if item.site:
            self.calls_met.add(item)
            return self._call(item, state)
        if (pointer := self._body.dereferenced.get(item)) and state.facts.get(pointer) == ZERO:
            return ()
        if item.opcode == "store":
            state = self._store(item, state)
            return () if self._is_lost(item, state) else (state,)
        if item.opcode == "select":
            return self._select(item, state)
        if not state.cells and state.values.isdisjoint(item.operands):
            return (state,)
        return (self._use(item, state),)

    def _redefining(self, item: Instruction, state: State) -> State:
        if any(item in self._facts.leaves(cell.base) for cell in state.cells):
            state = state.taken()
        facts = self._facts.without(state.facts, item) if self._facts.key(item) is item else state.facts
        if facts is state.facts and item not in state.values:
            return state
        return state._replace(facts=facts, values=state.values - {item})

    def _use(self, item: Instruction, state: State) -> State:
        first = item.operands[0] if item.operands else item
        if item.opcode == "load":
            if self._body.cell(first) not in state.cells:
                return state
            holding = state._replace(values=state.values | {item})
            return holding.knowing(self._facts.key(item), NONZERO) if item.type is PTR else state.taken()
        if item.opcode in ("getelementptr", "freeze"):
            if self._cells_at(first, state) and not self._cells_at(item, state):
                return state.taken()
            return state._replace(values=state.values | {item}) if first in state.values else state
        if item.opcode == "icmp" or item.name.startswith("sub.ptr."):
            return state
        return (
            state.taken()
            if any(each in state.values or self._cells_at(each, state) for each in item.operands)
            else state
        )

    def _is_lost(self, at: Instruction, state: State) -> bool:
        if is_lost := state.fate is Fate.HELD and not state.values and not state.cells:
            self._endings.append(Ending(at, state))
        return is_lost

    def _cells_at(self, pointer: Value, state: State) -> list[Cell]:
        base = self._body.cell(pointer).base if state.cells and pointer.type is PTR else None
        return [cell for cell in state.cells if cell.base == base]

    def _store(self, store: Instruction, state: State) -> State:
        value, address = store.operands
        cell = self._body.cell(address)
        key = "load", cell.offset, cell.base
        if self._facts.is_asked(key) and (known := self._facts.range(state.facts, value)) != state.facts.get(key, ANY):
            state = state.knowing(key, known)
        if value in state.values and state.fate is Fate.HELD:
            is_followed = address not in state.values and self._can_follow(cell, store, state)
            return state._replace(cells=state.cells | {cell}) if is_followed else state.taken()
        if not state.cells:
            return state
        if self._cells_at(value, state) or any(key == each.base for each in state.cells):
            return state.taken()
        return state._replace(cells=state.cells - {cell})

    def _can_follow(self, cell: Cell, at: Instruction, state: State) -> bool:
        return isinstance(cell.base, Argument) or cell in state.cells or self._callees.is_private(cell.base, at)

    def _select(self, select: Instruction, state: State) -> Iterator[State]:
        if select.operands[0].type is not I1:
            yield state
            return
        for holds, chosen in zip((True, False), select.operands[1:], strict=True):
            if (facts := self._facts.assume(state.facts, select.operands[0], holds)) is not None:
                yield self._copied(state._replace(facts=facts), {select: chosen})

    def _copied(self, state: State, copies: dict[Instruction, Value]) -> State:
        """All at once, as phis take their values."""
        leaves = self._facts.leaves
        facts = {key: known for key, known in state.facts.items() if leaves(key).isdisjoint(copies)}
        cells = {cell for cell in state.cells if leaves(cell.base).isdisjoint(copies)}
        for copy, value in copies.items():
            if self._facts.is_asked(copy) and (known := self._facts.range(state.facts, value)) != ANY:
                facts[copy] = known
            for cell in self._cells_at(value, state):
                cells.add(Cell(copy, cell.offset - self._body.cell(value).offset))
        values = state.values.difference(copies) | {copy for copy, value in copies.items() if value in state.values}
        copied = state._replace(values=values, cells=frozenset(cells), facts=facts)
        # The object with the cell may live on under another name.
        return copied.taken() if state.cells and not cells else copied

    def _call(self, call: Instruction, state: State) -> Iterable[State]:
        if (results := self._callees.results(call)) is None:
            return ()
        for index, needed in self._callees.needs(call):
            if (narrowed := self._facts.range(state.facts, call.arguments[index]).meet(needed)) is None:
                return ()
            state = state.knowing(self._facts.key(call.arguments[index]), narrowed)
        slots = []
        for index, argument in enumerate(call.arguments if state.fate is Fate.HELD else ()):
            slots += [Slot(index)] * (argument in state.values)
            for cell in self._cells_at(argument, state):
                slots.append(Slot(index, cell.offset - self._body.cell(argument).offset))
        state = self.forgetting(call, state)
        if state.cells and not state.is_unsure and not self._callees.is_library(call):
            passed = {self._body.cell(each).base for each in call.arguments}
            unseen = (cell.base for cell in state.cells if cell.base not in passed)
            state = state._replace(is_unsure=not all(self._callees.is_private(base, call) for base in unseen))
        if slots and self._fates.get(call, Fate.HELD) is not Fate.HELD:
            return (state.taken(self._fates[call]),)
        if not slots or call in self._fates:
            key = self._facts.key(call)
            return (
                state if results == ANY else state.knowing(key, state.facts.get(key, ANY).meet(results) or results),
            )
        if slots[0].offset is not None and self._callees.freed(call) is call.arguments[slots[0].argument or 0]:
            if is_one_of_several(self._cfg, call):
                return (state.taken(),)
            state = self._without_cells_at(call, slots[0], state)._replace(trail=Trail(call, state.trail))
            return () if self._is_lost(call, state) else (state,)
        if len(slots) > 1 and not self._callees.is_library(call):
            return (state.taken(),)
        summaries = (self._callees.outcomes(call, slot) for slot in slots)
        worst = max(summaries, key=lambda outcomes: any(each.fate is not Fate.HELD for each in outcomes))
        return self._returned_from(call, state, worst, slots[0])

    def _without_cells_at(self, call: Instruction, slot: Slot, state: State) -> State:
        return state._replace(cells=state.cells.difference(self._cells_at(call.arguments[slot.argument or 0], state)))

    def forgetting(self, call: Instruction, state: State) -> State:
        """Without the facts on the local variables whose addresses the call gets."""
        facts = state.facts
        for base in (self._body.cell(each).base for each in call.arguments if facts and each.type is PTR):
            if isinstance(base, Instruction) and base.opcode == "alloca":
                facts = self._facts.without(facts, base)
        return state if facts is state.facts else state._replace(facts=facts)

    def _returned_from(
        self, call: Instruction, state: State, summary: Sequence[Outcome], given: Slot
    ) -> Iterator[State]:
        possible = [each for each in summary if self.meets(call, each, state.facts)]
        if any(each.result != ZERO for each in possible) and self._body.is_unchecked(call):
            possible = [each for each in possible if each.result != ZERO]
        taking = [each for each in possible if each.fate is not Fate.HELD or each.slots - {given, RESULT}]
        is_tested = call in self._body.users
        for fate, result, slots in dict.fromkeys(each[:3] for each in possible):
            after = state if result == ANY else state.knowing(self._facts.key(call), result)
            if fate is not Fate.HELD:
                yield after._replace(values=after.values | {call} if RESULT in slots else after.values).taken(fate)
            # Where the caller cannot tell that the block was not taken, it relies on something that is not seen here.
            elif slots - {given, RESULT} or not any(not is_tested or result.meet(each.result) for each in taking):
                if given.offset is not None and given not in slots and not self._callees.is_library(call):
                    after = self._without_cells_at(call, given, after)
                yield self.holding(call, after._replace(trail=Trail(call, after.trail)) if taking else after, slots)
        if not possible:
            yield state.taken()

    def meets(self, call: Instruction, outcome: Outcome, facts: Facts) -> bool:
        """A callee's check for a null argument is taken to be defensive, unless the argument is known to be null."""
        for slot, needed in outcome.needs:
            argument = call.arguments[slot.argument or 0]
            if slot.offset is None:
                known = self._facts.range(facts, argument)
                known = NONZERO if known == ANY and argument.type is PTR else known
            else:
                base, offset = self._body.cell(argument)
                known = facts.get(("load", offset + slot.offset, base), ANY)
            if not known.meet(needed):
                return False
        return True

    def holding(self, call: Instruction, state: State, slots: Iterable[Slot]) -> State:
        """With the block in these slots of the call."""
        for slot in slots:
            pointer = call if slot.argument is None else call.arguments[slot.argument]
            if slot.offset is None:
                state = state._replace(values=state.values | {pointer})
                continue
            base, offset = self._body.cell(pointer)
            cell = Cell(base, offset + slot.offset)
            if slot.argument is not None and not self._can_follow(cell, call, state):
                return state.taken()
            state = state._replace(cells=state.cells | {cell})
        return state

    def _leave(self, block: Block, state: State) -> Iterator[tuple[Block, State]]:
        end = block.terminator
        if end.opcode not in ("ret", "br", "switch", "unreachable"):
            state = state.taken()
        if end.opcode == "ret" or (self._ends_when_taken and state.fate is not Fate.HELD):
            self._endings.append(Ending(end, state))
            return
        for target, each in self._branches(end, state):
            if each.fate is Fate.HELD and (len(block.successors) > 1 or not target.successors):
                each = each._replace(trail=Trail(end, each.trail))
            each = self._entered(block, target, each)
            if not self._is_lost(end, each):
                yield target, each

    def _entered(self, source: Block, target: Block, state: State) -> State:
        if phis := target.phis:
            state = self._copied(state, {phi: phi.incoming(source) for phi in phis})
        lasting = state.values - self._body.short_lived
        values = lasting if lasting or state.cells or state.fate is not Fate.HELD else state.values
        return state._replace(facts=self._facts.carried(state.facts, source, target), values=values)

    def _branches(self, end: Instruction, state: State, only: Block | None = None) -> Iterator[tuple[Block, State]]:
        if end.opcode == "switch":
            yield from self._cases(end, state, only)
        elif end.opcode != "br" or not end.operands or isinstance(end.operands[0], Undef):
            yield from ((target, state) for target in end.targets if only in (None, target))
        else:
            for target, holds in zip(end.targets, (True, False), strict=True):
                facts = self._facts.assume(state.facts, end.operands[0], holds)
                if facts is not None and only in (None, target) and _is_consistent(end.operands[0], holds, state):
                    yield target, state._replace(facts=facts)

    def _cases(self, switch: Instruction, state: State, only: Block | None) -> Iterator[tuple[Block, State]]:
        key, known = self._facts.key(switch.operands[0]), self._facts.range(state.facts, switch.operands[0])
        cases = [each.signed for each in switch.operands[1:] if isinstance(each, ConstInt)]
        for target, case in zip(switch.targets, [None, *cases], strict=True):
            if only not in (None, target):
                continue
            if narrowed := known.meet(Range(holes=frozenset(cases)) if case is None else Range(case, case)):
                yield target, state if isinstance(key, Constant) else state.knowing(key, narrowed)


def _is_consistent(test: Value, holds: bool, state: State) -> bool:
    """The block is new, so a pointer that holds it equals none that does not."""
    if not isinstance(test, Instruction) or test.opcode != "icmp" or test.predicate not in ("eq", "ne"):
        return True
    differs = state.fate is Fate.HELD and sum(each in state.values for each in test.operands) == 1
    return not differs or holds == (test.predicate == "ne")
