"""Replaces each of the target's values by the source's node for it, once the two are proved equal.

All that is computed from it is then the same node on both sides, so a difference costs one small question where it
arises, and none afterwards.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import Round
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.memory import Place
from burnish.verify.simulation.nodes import Node

#: How many candidates are put to the solver for one value.
_TRIES = 3


class Matcher:
    def __init__(self, round: Round) -> None:
        self._round, self._terms, self._samples = round, round.world.terms, round.world.samples
        self._offered: set[Node] = set()
        #: By width and unknowns.
        self._values: dict[tuple[int, int], list[tuple[Cond, Node]]] = defaultdict(list)
        self._tests: dict[Cond, Cond] = {}
        self._atoms: set[Node] = set()
        self._guards: dict[Cond, None] = {}
        #: Where the source is still in a loop, once the target's unrolled one is done.
        self.remainders: list[Cond] = []
        #: The source's counters after the last iteration of the loop that was left last.
        self.finals: list[Node] = []
        self._found: dict[tuple[Cond, Node], Node] = {}

    def offer(self, guard: Cond, value: Node) -> None:
        """A value that the source computes."""
        if value.kind == "pointer":
            for part in value.operands:
                self.offer(guard, part)
        elif value.bits == 1:
            self.offer_test(guard, self._terms.to_condition(value))
        elif value not in self._offered:
            self._offered.update((value, *(arm for _, arm in self._terms.arms(value))))
            self._values[value.bits, value.leaves].append((guard, value))

    def offer_test(self, guard: Cond, test: Cond) -> None:
        if test not in self._tests:
            self._atoms.update(test.atoms())
        self._tests[test] = self._tests.get(test, self._terms.false) | guard

    def offer_guard(self, guard: Cond) -> None:
        self._guards[guard] = None

    def knows(self, value: Node) -> bool:
        """Whether the source computes it, or chooses it on some path."""
        if value.bits == 1:
            return self._atoms.issuperset(self._terms.to_condition(value).atoms())
        return (value.operands[1] if value.kind == "pointer" else value) in self._offered

    def value(self, guard: Cond, value: Node) -> Node:
        if value.kind == "pointer":
            return self._terms.pointer(*(self.value(guard, part) for part in value.operands))
        if value.bits == 1:
            return self._terms.from_condition(self._comparison(guard, self._terms.to_condition(value)))
        if value in self._offered or value.is_constant:
            return value
        if (guard, value) not in self._found:
            others = (other for _, other in self._values.get((value.bits, value.leaves), ()))
            alike = (other for other in others if self._samples.of(other) == self._samples.of(value))
            self._found[guard, value] = self._first_equal(guard, value, alike, Effort.SEARCH)
        return self._found[guard, value]

    def final_value(self, guard: Cond, value: Node) -> Node:
        """An optimiser works out what a counter ends at, where the source counts up to it."""
        if value.is_constant or value.kind == "pointer" or value.leaves & ~guard.leaves or self.knows(value):
            return value
        counters = (each for each in self.finals if each.bits == value.bits and each.leaves & guard.leaves)
        return self._first_equal(guard, value, counters, Effort.SEARCH)

    def _first_equal(self, guard: Cond, value: Node, candidates: Iterable[Node], effort: Effort) -> Node:
        proves, eq = self._round.facts.proves, self._terms.eq
        return next((other for other in islice(candidates, _TRIES) if proves(guard, eq(value, other), effort)), value)

    def place(self, guard: Cond, place: Place, writes: bool) -> Place:
        """An address matters enough to try the source's accesses that merely resemble it."""
        accesses = self._round.accesses
        object, address = self.value(guard, place.object), self.value(guard, place.address)
        if not any(access.guard.meets(guard) for access in self._round.likeliest(address, guard)):
            alike = {
                access.place.address: (access.place.address.leaves ^ address.leaves).bit_count()
                - (access.guard is guard)
                for access in (access for group in accesses.values() for access in group)
                if (access.place.object, access.place.size, access.writes) == (object, place.size, writes)
                and guard.implies(access.guard)
                and not self._terms.sub(access.place.address, address).is_constant
            }
            address = self._first_equal(guard, address, sorted(alike, key=alike.__getitem__), Effort.SEARCH)
        return Place(object, address, place.size)

    def _comparison(self, guard: Cond, test: Cond) -> Cond:
        if test.level < 0 or self._atoms.issuperset(test.atoms()):
            return test
        others = (other for other, where in self._tests.items() if other.leaves == test.leaves and where.meets(guard))
        truths = self._samples.truths(test)
        alike = (option for other in others for option in (other, ~other) if self._samples.truths(option) == truths)
        return self._first_equivalent(guard, test, alike, Effort.GLANCE)

    def branch(self, guard: Cond, test: Cond, expected: Cond | None) -> Cond:
        """A condition under which the target's successors have guards that the source has too, if there is one.

        `expected` is the guard that one of them most likely has.
        """
        if test.level < 0 or (guard & test in self._guards and guard & ~test in self._guards):
            return test
        if self._atoms.issuperset(test.atoms()):
            return test
        likely = [expected] if expected else self.remainders
        undecided = (each.given(guard) for each in likely if each.meets(guard) and not guard.implies(each))
        options = {option: -1 for each in islice(undecided, 1) if each.leaves & test.leaves for option in (each, ~each)}
        truths = self._samples.truths(test)
        for other in self._guards:
            if other.level >= 0 and other.newest.leaves & test.leaves and other.meets(guard):
                relative = other.given(guard)
                for option in (relative, ~relative) if relative.leaves & test.leaves else ():
                    misses = sum(map(int.__ne__, self._samples.truths(option), truths))
                    strangers = (option.leaves ^ test.leaves).bit_count()
                    if not misses or not strangers:
                        options.setdefault(option, misses + 3 * strangers)
        found = self._first_equivalent(guard, test, sorted(options, key=options.__getitem__), Effort.SEARCH)
        if found is test:
            return self._first_equivalent(guard, test, (self._terms.true, self._terms.false), Effort.PEEK)
        return found

    def _first_equivalent(self, guard: Cond, test: Cond, candidates: Iterable[Cond], effort: Effort) -> Cond:
        proves = self._round.facts.proves
        for other in islice(candidates, _TRIES):
            if proves(guard & other, test, effort) and proves(guard & ~other, ~test, effort):
                return other
        return test
