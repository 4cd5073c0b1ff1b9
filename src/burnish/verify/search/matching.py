"""Equality lemmas, as in SAT sweeping: finds the source's term for each of the target's.

All that is computed from it is then the same term on both sides, so a difference costs one small query where it
arises, and none afterwards.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from burnish.smt.bdd import Cond
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.memory import Chunk, Memory, Place
from burnish.verify.kernel.memory_refinement import chunk_goals, memory_goals
from burnish.verify.kernel.run import Access, Run, State
from burnish.verify.kernel.terms.graph import linear_form
from burnish.verify.kernel.terms.nodes import Node, parts_of
from burnish.verify.search.conditions import ConditionMatcher
from burnish.verify.search.samples import Samples

#: How many candidates are put to the solver for one value.
_TRIES = 3


class Matcher:
    def __init__(self, run: Run, samples: Samples) -> None:
        self._run, self._terms, self._samples = run, run.context.terms, samples
        self._offered: set[Node] = set()
        #: By width and unknowns.
        self._values: dict[tuple[int, int], list[Node]] = defaultdict(list)
        self.conditions = ConditionMatcher(run, samples)
        #: The source's counters after the last iteration of the loop that was left last.
        self.finals: list[Node] = []
        #: Its reductions that the target splits over lanes, after the last iterations of their loops.
        self.totals: list[Node] = []
        self._found: dict[tuple[Cond, Node], Node] = {}
        #: The memories of the two sides that have been compared in vain.
        self._unlike: set[tuple[Memory, Memory]] = set()

    def offer(self, guard: Cond, value: Node | None) -> None:
        self.conditions.offer_guard(guard)
        for part in parts_of(value) if value else ():
            if part.bits == 1:
                self.conditions.offer_test(guard, self._terms.to_condition(part))
            elif part not in self._offered:
                self._offered.update((part, *(arm for _, arm in self._terms.arms(part))))
                self._values[part.bits, part.leaves].append(part)

    def knows(self, value: Node) -> bool:
        """Whether the source computes it, or chooses it on some path."""
        if value.bits == 1:
            return self.conditions.knows(self._terms.to_condition(value))
        return parts_of(value)[-1] in self._offered

    def value(self, guard: Cond, value: Node) -> Node:
        if value.kind == "pointer":
            return self._terms.pointer(*(self.value(guard, part) for part in value.operands))
        if value.bits == 1:
            return self._terms.from_condition(self.conditions.comparison(guard, self._terms.to_condition(value)))
        if value in self._offered or value.is_constant:
            return value
        if value.kind == "extract" and (part := self._part_of_read(value)) in self._offered:
            return part
        if value.kind == "sum" and (joined := self._joined_lanes(guard, value)):
            return joined
        if totals := [each for each in self.totals if self._folds_same_elements(value, each)]:
            return self._first_equal(guard, value, totals)
        if (guard, value) not in self._found:
            others = self._values.get((value.bits, value.leaves), ())
            alike = (other for other in others if self._samples.of(other) == self._samples.of(value))
            self._found[guard, value] = self._first_equal(guard, value, alike)
        return self._found[guard, value]

    def _folds_same_elements(self, value: Node, total: Node) -> bool:
        """Whether it takes in all that the source's reduction does in one step, but for its earlier value."""
        return any(rest.kind == "unknown" for _, rest in self._terms.folds.without_common_members(value, total))

    def _joined_lanes(self, guard: Cond, total: Node) -> Node | None:
        """Accumulators that have met at one merge, and are then added up, as one choice among sums."""
        terms, parts = self._terms, total.operands
        if len(parts) < 2 or any(part.kind != "cases" or part in self._offered for part in parts):
            return None
        if len({frozenset(part.data) for part in parts}) > 1 or not all(guard.meets(test) for test in parts[0].data):
            return None
        return terms.cases((test, terms.given(total, guard & test)) for test in parts[0].data)

    def _part_of_read(self, part: Node) -> Node:
        """As a narrower read of its own, which is how the source may have a lane of what the target reads whole."""
        terms = self._terms
        while part.kind == "extract" and part.operands[0] in terms.definitions and not part.leaves & terms.varying:
            part = terms.extract(terms.definitions[part.operands[0]](), part.data, part.bits)
        return part

    def well_defined(self, guard: Cond, value: Node) -> Iterable[Node]:
        """Terms over the same undef that the source needs to be well defined; and for a test, their opposites."""
        terms, own = self._terms, self._run.context.undef.leaves(value)
        regions = self._run.well_defined.regions.items()
        near = [term for term, where in regions if term.leaves & own and where.meets(guard)]
        near.sort(key=lambda term: (term.leaves ^ value.leaves).bit_count())
        tests = (terms.from_condition(term) for term in near if isinstance(term, Cond))
        values = (term for term in near if isinstance(term, Node) and term.bits == value.bits)
        return islice(tests if value.bits == 1 else values, 2 * _TRIES)

    def final_value(self, guard: Cond, value: Node) -> Node:
        """An optimiser works out what a counter ends at, where the source counts up to it."""
        if value.is_constant or value.kind == "pointer" or value.leaves & ~guard.leaves or self.knows(value):
            return value
        counters = (each for each in self.finals if each.bits == value.bits > 1 and each.leaves & guard.leaves)
        return self._first_equal(guard, value, counters)

    def _first_equal(self, guard: Cond, value: Node, candidates: Iterable[Node]) -> Node:
        proves, eq = self._run.facts.proves, self._terms.eq
        equal = (other for other in islice(candidates, _TRIES) if proves(guard, eq(value, other), Effort.SEARCH))
        return next(equal, value)

    def place(self, guard: Cond, place: Place, writes: bool) -> Place:
        """An address matters enough to try the source's accesses that merely resemble it."""
        known = place._replace(address=self.value(guard, place.address))
        if any(access.guard.meets(guard) for access in self._run.likeliest(known.address, guard)):
            return known
        distances = {}
        for access in (access for group in self._run.accesses.values() for access in group):
            if (access.place.size, access.writes) == (place.size, writes) and guard.implies(access.guard):
                other = self._run.context.memories.place_given(access.place, guard)
                if other == place.untagged:
                    return access.place
                gap = self._terms.sub(other.address, known.address)
                if other.object is place.object and not gap.is_constant:
                    strangers = (other.address.leaves ^ known.address.leaves).bit_count()
                    distances[access.place] = -2 if self._vanishes(guard, gap) else strangers - (access.guard is guard)
        for other in sorted(distances, key=distances.__getitem__)[:_TRIES]:
            if self._first_equal(guard, place.address, [self._terms.given(other.address, guard)]) is not place.address:
                return other
        return known

    def _vanishes(self, guard: Cond, gap: Node) -> bool:
        """Whether it is zero in each case of a choice within it, as when two counters start from one merge."""
        terms = self._terms
        choices = {part: factor for part, factor in linear_form(gap)[0].items() if part.kind == "cases"}

        def in_case(region: Cond) -> Node:
            total = gap
            for choice, factor in choices.items():
                arm = next((arm for test, arm in terms.arms(choice) if region.implies(test)), choice)
                total = terms.scaled_sum(total, terms.sub(arm, choice), factor)
            return total

        regions = (guard & test for choice in islice(choices, 1) for test in choice.data if guard.meets(test))
        return bool(choices) and not any(in_case(region).most for region in regions)

    def access(self, state: State, place: Place, writes: bool, chunk: Chunk) -> Access | None:
        """The source's access of the same place, if the target's bytes are proved to refine its bytes."""
        guard, run = state.guard, self._run
        others = [
            (access, access.chunk)
            for access in run.likeliest(place.address, guard)
            if access.chunk
            and (access.writes, access.place.untagged) == (writes, place.untagged)
            and guard.meets(access.guard & self._terms.eq(access.last, state.last))
        ]
        if any(other[:3] == chunk[:3] for _, other in others) or (not writes and self._was_read(chunk.data)):
            return None
        others.sort(
            key=lambda pair: (not guard.implies(pair[0].guard), (pair[1].data.leaves ^ chunk.data.leaves).bit_count())
        )
        for access, other in others[: 2 if writes else 1]:
            if run.proves(
                chunk_goals(run, guard & access.guard, other, chunk), Effort.SEARCH if writes else Effort.UNFOLD
            ):
                return access
        return None

    def _was_read(self, data: Node) -> bool:
        return self.knows(data) or self.knows(self._run.context.undef.sample(data))

    def memory(self, state: State, address: Node, writes: bool) -> Memory | None:
        """The source's memory at the same access, if the target's plainly refines it."""
        guard, run = state.guard, self._run
        alike = (each for each in run.likeliest(address, guard) if each.writes == writes and not each.is_private)
        sure = (each for each in alike if guard.implies(each.guard))
        memories = list({each.memory for each in sure if guard.implies(self._terms.eq(each.last, state.last))})
        if len(memories) != 1 or memories[0] is run.context.memories.given(state.memory, guard):
            return None
        pair = memories[0], state.memory
        goals = memory_goals(run, guard, *pair)
        if pair not in self._unlike and all(
            not goal.never and run.facts.proves(at, goal, Effort.PEEK) for at, goal in goals
        ):
            return memories[0]
        self._unlike.add(pair)
        return None
