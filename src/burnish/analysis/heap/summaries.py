"""What each function returns, which new blocks it gives its caller, and what it does with a block that it gets."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from burnish.analysis.callgraph import CallGraph
from burnish.analysis.heap.allocators import Allocators
from burnish.analysis.heap.bodies import Body
from burnish.analysis.heap.library_ownership import KEEPS, is_printed, library_outcomes, library_sources
from burnish.analysis.heap.ownership import (
    ESCAPES,
    RESULT,
    RETURNS_THE_BLOCK,
    Belief,
    Cell,
    Ending,
    Fate,
    Followed,
    Outcome,
    Slot,
    State,
)
from burnish.analysis.heap.path_facts import ANY, NONZERO, Facts, Key, Range
from burnish.analysis.heap.search import Search
from burnish.analysis.pointers.call_promotion import is_far_fetched, is_guessed
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.types import PTR, VOID
from burnish.ir.values import NULL, ConstInt, Undef, Value
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

#: Summaries are made on demand, to this depth of calls.
DEEPEST_CALL = 12
#: A recursive group of no more functions is searched again, in case they return each other's new blocks.
_LARGEST_GROUP = 16
_MOST_SOURCES = 6
#: Of a function such as `check(p)`, which returns only if `p` is not null.
_MOST_BLOCKS_OF_A_CHECK = 8


class Summaries:
    def __init__(self, graph: CallGraph, allocators: Allocators) -> None:
        self.graph, self.allocators = graph, allocators
        self.body, self.is_library, self.freed = cache(Body), cache(_is_library), cache(allocators.freed)
        #: The functions that can lead to an allocation.
        self.allocating: set[Function] = set()
        #: For each function, the ways in which it gives its caller a new block.
        self._sources: dict[Function, Sequence[Outcome]] = {}
        self._fates: dict[tuple[Function, Slot], Sequence[Outcome]] = {}
        self._results: dict[Function | None, Range | None] = {}
        self._needs: dict[Function | None, list[tuple[int, Range]]] = {}
        self._callee = cache(graph.callee)
        #: The summaries that are being made, and whether a recursive call has used each.
        self._under_way: dict[tuple[Function, Slot], bool] = {}
        #: Those that proved to do more than look at the block, in a recursion.
        self._takers: set[tuple[Function, Slot]] = set()

    def calls(self) -> Iterator[Instruction]:
        return (call for function in self.graph.functions for call in self.body(function).calls)

    @cached_property
    def sites(self) -> dict[Function | None, list[Instruction]]:
        """The calls of each function, resolved ones through pointers too."""
        sites: dict[Function | None, list[Instruction]] = {}
        for call in self.calls():
            sites.setdefault(self._callee(call), []).append(call)
        return sites

    def callers(self, function: Function) -> list[Function]:
        return [site.block.function for site in self.sites.get(function, ())]

    def solve(self, group: list[Function]) -> dict[Function, list[Followed]]:
        """For functions whose callees have been through it. Gives the searches for their new blocks."""
        for function in group:
            self._results[function] = self._find_results(self.body(function))
        calls = [call for function in group for call in self.body(function).calls]
        if any(self.sources(call) or self._callee(call) in self.allocating for call in calls):
            self.allocating.update(group)
        is_recursive = any(self._callee(call) in group for call in calls)
        if is_recursive and len(group) <= _LARGEST_GROUP:
            self._sources |= {function: [RETURNS_THE_BLOCK] for function in group if function.result_type is PTR}
        while True:
            before, found = list(map(self._returns_new, group)), {}
            for function in group:
                body, is_denied = self.body(function), is_recursive and not self._returns_new(function)
                found[function] = [each for call in body.calls for each in self.follow(body, call)]
                sources = self._find_sources(body, found[function])
                self._sources[function] = [each for each in sources if not (is_denied and RESULT in each.slots)]
            if not is_recursive or before == list(map(self._returns_new, group)):
                return found

    def _returns_new(self, function: Function) -> bool:
        return any(RESULT in each.slots for each in self._sources.get(function, ()))

    def _find_results(self, body: Body) -> Range | None:
        """Enough to know that `die` does not return, that `xmalloc` gives no null, and what a status may be."""
        stuck = {call.block for call in body.calls if self.results(call) is None}
        run = reachable([body.function.entry], lambda block: () if block in stuck else block.successors) - stuck
        ends = [block.terminator for block in run if block.terminator.opcode == "ret"]
        if not ends:
            return None
        if len(ends) == 1 and len(body.cfg.order) <= _MOST_BLOCKS_OF_A_CHECK:
            known = Search(body, self).known_at(ends[0].block, avoiding=stuck) or {}
            arguments = enumerate(body.function.arguments)
            self._needs[body.function] = [(index, known[each]) for index, each in arguments if each in known]
        if body.results and all(isinstance(each, ConstInt) for each in body.results):
            numbers = [body.facts.range({}, each).low for each in body.results]
            return Range(min(numbers), max(numbers))
        match ends, list(body.results):
            case [end], [Instruction() as call] if call.site and call.type is PTR:
                facts = Search(body, self).known_at(end.block, avoiding=stuck) or {}
                return body.facts.range(facts, call).meet(self.results(call) or ANY) or ANY
        return ANY

    def results(self, call: Instruction) -> Range | None:
        return self._results.get(self._callee(call), ANY)

    def needs(self, call: Instruction) -> Sequence[tuple[int, Range]]:
        return self._needs.get(self._callee(call), ())

    def hands_over(self, store: Instruction) -> bool:
        """Whether it stores a new block that goes nowhere else."""
        block = store.operands[0]
        if not isinstance(block, Instruction) or not self._gives_new(block):
            return False
        body = self.body(store.block.function)
        others = [user for user in body.users[block] if user is not store]
        return all(self._is_harmless(body, user, block, None) or self._frees(user, block) for user in others)

    def only_looks_at(self, load: Instruction) -> bool:
        return self._leaves_alone(self.body(load.block.function), load, None)

    def is_freed(self, pointer: Instruction) -> bool:
        users = self.body(pointer.block.function).users.get(pointer, ()) if pointer.type is PTR else ()
        return any(self._frees(user, pointer) for user in users)

    def _frees(self, call: Instruction, pointer: Value) -> bool:
        """On some path, and on none does it keep the block."""
        slots = [Slot(index) for index, each in enumerate(call.arguments if call.site else ()) if each is pointer]
        fates = {outcome.fate for slot in slots for outcome in self.outcomes(call, slot)}
        return Fate.FREED in fates and Fate.ESCAPED not in fates

    def is_private(self, base: Key, at: Instruction) -> bool:
        if not isinstance(base, Instruction):
            return False
        is_local = base.opcode == "alloca" or self._gives_new(base)
        return is_local and not self.body(at.block.function).is_stored_before(base, at)

    def outcomes(self, call: Instruction, given: Slot) -> Sequence[Outcome]:
        assert given.argument is not None
        if given.offset is None and self.freed(call) is call.arguments[given.argument]:
            return [Outcome(Fate.FREED)]
        if is_guessed(self.body(call.block.function).cfg, call):
            return ESCAPES
        callee = self._callee(call)
        if given.offset is None and is_printed(call, given.argument):
            return KEEPS
        if callee is None or self.is_library(call):
            return library_outcomes(call, given)
        if given.argument >= len(callee.arguments) or len(self._under_way) > DEEPEST_CALL:
            return ESCAPES
        if (callee, given) in self._takers:
            return ESCAPES
        if (callee, given) not in self._fates:
            self._summarise(callee, given)
        elif (callee, given) in self._under_way:
            self._under_way[callee, given] = True
        return self._fates[callee, given]

    def _summarise(self, function: Function, given: Slot) -> None:
        """A recursive call is taken to leave the block alone. If that proves false, all that rests on it is dropped."""
        key, known, kept = (function, given), len(self._fates), frozenset([given] if given.offset is not None else [])
        self._fates[key], self._under_way[key] = [Outcome(Fate.HELD, slots=kept)], False
        outcomes = self._find_outcomes(self.body(function), given)
        if self._under_way.pop(key) and any((each.fate, each.slots) != (Fate.HELD, kept) for each in outcomes):
            while len(self._fates) > known:
                self._fates.popitem()
            self._takers.add(key)
            outcomes = ESCAPES
        self._fates[key] = outcomes

    def _find_outcomes(self, body: Body, given: Slot) -> Sequence[Outcome]:
        parameter = body.function.arguments[given.argument or 0]
        if self._leaves_alone(body, parameter, given.offset):
            kept = frozenset([given] if given.offset is not None else [])
            return [Outcome(Fate.HELD, self._results.get(body.function) or ANY, kept)]
        start = State({parameter: NONZERO}, values=frozenset([parameter]))
        if given.offset is not None:
            start = State(start.facts, cells=frozenset([Cell(parameter, given.offset)]))
        search = Search(body, self, ends_when_taken=body.function.result_type is VOID)
        outcomes = list(dict.fromkeys(outcome_of(body, each) for each in search.run(start, None)))
        is_dropped = given.offset is not None and any(each.fate is Fate.HELD and not each.slots for each in outcomes)
        return ESCAPES if is_dropped or search.gave_up or not outcomes else outcomes

    def _leaves_alone(self, body: Body, pointer: Value, offset: int | None) -> bool:
        """A quick test, without paths, that a function only looks at the block or at what is around its cell."""
        return all(self._is_harmless(body, user, pointer, offset) for user in body.users.get(pointer, ()))

    def _is_harmless(self, body: Body, user: Instruction, pointer: Value, offset: int | None) -> bool:
        if user.opcode == "getelementptr":
            is_placed = offset is None or body.cell(user).base == body.cell(pointer).base
            return is_placed and self._leaves_alone(body, user, offset)
        if user.opcode in ("load", "store"):
            is_of_the_cell = offset is not None and body.cell(pointer).offset == offset
            return user.operands[-1] is pointer and not is_of_the_cell and user.operands[:-1] != [pointer]
        if user.site:
            relative = None if offset is None else offset - body.cell(pointer).offset
            slots = [Slot(index, relative) for index, each in enumerate(user.arguments) if each is pointer]
            return self.freed(user) is None and all(self._keeps(user, slot) for slot in slots)
        return user.opcode == "icmp"

    def _keeps(self, call: Instruction, given: Slot) -> bool:
        is_unused = call not in self.body(call.block.function).users
        allowed = {given, RESULT} if is_unused else {given}
        return all(each.fate is Fate.HELD and each.slots <= allowed for each in self.outcomes(call, given))

    def sources(self, call: Instruction) -> Sequence[Outcome]:
        """The ways in which the call gives a new block."""
        if self.allocators.size(call) is not None:
            return [RETURNS_THE_BLOCK]
        callee = self._callee(call)
        return self._sources.get(callee, ()) if callee else library_sources(call)

    def _gives_new(self, item: Instruction) -> bool:
        return item.site is not None and any(RESULT in each.slots for each in self.sources(item))

    def known_at(self, body: Body, call: Instruction) -> Facts | None:
        """None if no run gets there."""
        return Search(body, self).known_at(call.block)

    def follow(self, body: Body, call: Instruction) -> Iterator[Followed]:
        sources, old = self.sources(call), self.allocators.resized(call)
        if not sources or is_far_fetched(body.cfg, call) or (facts := self.known_at(body, call)) is None:
            return
        for source in sources:
            (slot,) = source.slots
            if slot.argument is not None and self._is_passed_over(body, call, slot):
                continue
            yield from self._follow_source(body, call, source, facts)
        if old and (failed := body.resized_in_place(call, old)):
            search = Search(body, self, ends_when_taken=True)
            endings = search.run(failed._replace(facts={**facts, **failed.facts}), call)
            yield Followed(call, None, [each for each in endings if each.at.opcode == "ret"])

    def follow_belief(self, body: Body, belief: Belief) -> Iterator[Followed]:
        if not is_far_fetched(body.cfg, belief.call) and (facts := self.known_at(body, belief.call)) is not None:
            yield from self._follow_source(body, belief.call, belief.source, facts, belief)

    def _follow_source(
        self, body: Body, call: Instruction, source: Outcome, facts: Facts, belief: Belief | None = None
    ) -> Iterator[Followed]:
        (slot,), fates = source.slots, belief.fates if belief else None
        search = Search(body, self, ends_when_taken=bool(belief) or body.function.result_type is not PTR, fates=fates)
        if search.meets(call, source, facts):
            start = search.forgetting(call, State(facts)).knowing(body.facts.key(call), source.result)
            start = search.holding(call, start, source.slots)
            endings = search.run(start, call) if start.fate is Fate.HELD else []
            yield Followed(call, slot, endings, not search.gave_up, belief)

    def _is_passed_over(self, body: Body, call: Instruction, slot: Slot) -> bool:
        """A buffer on fixed storage may never move to the heap. For any other, one search does for all that append."""
        assert slot.argument is not None and slot.offset is not None
        base, offset = body.cell(call.arguments[slot.argument])
        cell = Cell(base, offset + slot.offset)
        is_fixed = not self.is_library(call) and body.is_on_fixed_storage(cell, call)
        return is_fixed or body.first_to_fill.setdefault(cell, call) is not call

    def _find_sources(self, body: Body, followed: list[Followed]) -> list[Outcome]:
        outcomes = []
        for found in (each for each in followed if each.slot and each.is_complete):
            needs = _members_tested(body, self.known_at(body, found.call) or {})
            for ending in (each for each in found.endings if each.at.opcode == "ret"):
                outcome = outcome_of(body, ending)
                outcomes.append((ending.state, outcome._replace(needs=outcome.needs | needs)))
        returned = [(state, outcome) for state, outcome in outcomes if RESULT in outcome.slots]
        holders = {NULL}.union(*(state.values for state, _ in returned))
        is_new = all(each in holders or isinstance(each, Undef) for each in body.results)
        is_new &= not any(each.fate is Fate.ESCAPED or len(each.slots) > 1 for _, each in returned)
        computed = _computed_result(body)
        sources: dict[tuple[frozenset[Slot], Range], Outcome] = {}
        for _, outcome in outcomes:
            is_given = len(outcome.slots) == 1 and (is_new or next(iter(outcome.slots)).argument is not None)
            if outcome.fate is Fate.HELD and is_given:
                if RESULT in outcome.slots or outcome.result == ANY:
                    outcome = outcome._replace(result=NONZERO if RESULT in outcome.slots else computed)
                known = sources.setdefault((outcome.slots, outcome.result), outcome)
                sources[outcome.slots, outcome.result] = known._replace(needs=known.needs & outcome.needs)
        return sorted(sources.values(), key=lambda each: RESULT not in each.slots)[:_MOST_SOURCES]


def _members_tested(body: Body, facts: Facts) -> set[tuple[Slot, Range]]:
    """As when a function allocates only for one `type` of its argument."""
    arguments = body.function.arguments
    loads = ((key, known) for key, known in facts.items() if isinstance(key, tuple) and key[0] == "load")
    return {(Slot(arguments.index(key[2]), key[1]), known) for key, known in loads if key[2] in arguments}


def _computed_result(body: Body) -> Range:
    """A result such as a length is taken to differ from the constants that tell of failure, and in their sign too."""
    failures = {each.signed for each in body.results if isinstance(each, ConstInt)}
    failures.update([0] if NULL in body.results else [])
    return Range(low=0 if failures and min(failures) < 0 else ANY.low, holes=frozenset(failures)).meet(ANY) or ANY


def _is_library(call: Instruction) -> bool:
    row = library_function(call)
    return bool(intrinsic_name(call)) or (row is not None and not row.runs_other_code)


def outcome_of(body: Body, ending: Ending) -> Outcome:
    """What the caller sees of it."""
    state, arguments = ending.state, body.function.arguments
    returned = ending.at.operands[0] if ending.at.opcode == "ret" and ending.at.operands else None
    slots, fate = {RESULT} if returned in state.values else set(), state.fate
    for base, offset in state.cells:
        if isinstance(base, Argument):
            slots.add(Slot(arguments.index(base), offset))
        elif returned is not None and base == body.facts.key(returned):
            slots.add(Slot(None, offset))
    is_on_the_stack = all(isinstance(base, Instruction) and base.opcode == "alloca" for base, _ in state.cells)
    if not slots and not is_on_the_stack:
        fate = Fate.ESCAPED
    result = body.facts.range(state.facts, returned) if returned else ANY
    needs = frozenset((Slot(index), state.facts[each]) for index, each in enumerate(arguments) if each in state.facts)
    return Outcome(fate, result, frozenset(slots), needs)


def is_loss(body: Body, ending: Ending) -> bool:
    if ending.state.fate is not Fate.HELD or ending.state.is_unsure:
        return False
    if ending.at.opcode != "ret":
        return True
    outcome = outcome_of(body, ending)
    return outcome.fate is Fate.HELD and not outcome.slots
