"""Equality lemmas for conditions: finds the source's test for each of the target's, so that their guards agree."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from burnish.smt.bdd import Cond
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.run import Run
from burnish.verify.kernel.terms.nodes import Node
from burnish.verify.search.samples import Samples

#: How many candidates are put to the solver for one condition.
_TRIES = 3


def _subject(atom: Node) -> Node | None:
    """The term that it tests for one value, as a case of a `switch` does."""
    return atom.operands[0] if atom.kind == "eq" and atom.operands[1].is_constant else None


class ConditionMatcher:
    def __init__(self, run: Run, samples: Samples) -> None:
        self._run, self._terms, self._samples = run, run.context.terms, samples
        #: The source's tests, each with where it computes them.
        self._tests: dict[Cond, Cond] = {}
        self._guards: dict[Cond, None] = {}
        self._atoms: dict[Node, None] = {}
        #: The atoms that test a term for one value, by that term.
        self._cases: dict[Node | None, list[Node]] = defaultdict(list)

    def offer_guard(self, guard: Cond) -> None:
        if guard not in self._guards:
            self._guards[guard] = None
            self._add_atoms(guard)

    def offer_test(self, guard: Cond, test: Cond) -> None:
        if test not in self._tests:
            self._add_atoms(test)
        self._tests[test] = self._tests.get(test, self._terms.false) | guard

    def _add_atoms(self, condition: Cond) -> None:
        for atom in condition.atoms():
            if atom not in self._atoms:
                self._atoms[atom] = None
                self._cases[_subject(atom)].append(atom)

    def knows(self, test: Cond) -> bool:
        return all(atom in self._atoms for atom in test.atoms())

    def comparison(self, guard: Cond, test: Cond) -> Cond:
        if self.knows(test := self._atom_by_atom(guard, test, is_branch=False)):
            return test
        others = (other for other, where in self._tests.items() if other.leaves == test.leaves and where.meets(guard))
        truths = self._samples.truths(test)
        alike = (option for other in others for option in (other, ~other) if self._samples.truths(option) == truths)
        return self._first_equivalent(guard, test, alike, Effort.GLANCE)

    def branch(self, guard: Cond, test: Cond, expected: Cond | None) -> Cond:
        """A condition under which the target's successors have guards that the source has too, if there is one.

        `expected` is the guard that one of them most likely has.
        """
        if test.level < 0 or self._splits(guard, test):
            return test
        if self.knows(test := self._atom_by_atom(guard, test, is_branch=True)):
            return self._first_equivalent(guard, test, self._said_otherwise(guard, test), Effort.GLANCE)
        likely = [expected] if expected else self._run.remainders
        undecided = (each.given(guard) for each in likely if each.meets(guard) and not guard.implies(each))
        options = {option: -1 for each in islice(undecided, 1) if each.leaves & test.leaves for option in (each, ~each)}
        truths = self._samples.truths(test)
        for option in self._ways_on(guard, test):
            misses = sum(map(int.__ne__, self._samples.truths(option), truths))
            strangers = (option.leaves ^ test.leaves).bit_count()
            if self._has_same_shape(test, option):
                options.setdefault(option, 0)
            elif not misses or not strangers:
                options.setdefault(option, misses + 3 * strangers)
        found = self._first_equivalent(guard, test, sorted(options, key=options.__getitem__), Effort.SEARCH)
        if found is test:
            return self._first_equivalent(guard, test, (self._terms.true, self._terms.false), Effort.PEEK)
        return found

    def _splits(self, guard: Cond, test: Cond) -> bool:
        return guard & test in self._guards and guard & ~test in self._guards

    def _ways_on(self, guard: Cond, test: Cond) -> Iterator[Cond]:
        """What takes the source from `guard` to each of its later guards, and the opposite, if it bears on the test."""
        for other in self._guards:
            if other.level >= 0 and other.newest.leaves & test.leaves and other.meets(guard):
                relative = other.given(guard)
                yield from (relative, ~relative) if relative.leaves & test.leaves else ()

    def _atom_by_atom(self, guard: Cond, test: Cond, is_branch: bool) -> Cond:
        """With the source's atoms for those that only the target has."""
        bdd = self._terms.bdd
        for atom in (atom for atom in test.atoms() if atom not in self._atoms):
            alike = list(islice(self._with_same_margins(atom), _TRIES))
            # If the source branches on one just here, there is no proof without this lemma.
            sure = [each for each in alike if is_branch and self._splits(guard, each)][:1]
            effort = Effort.FULL if sure else Effort.SEARCH if is_branch else Effort.GLANCE
            other = self._first_equivalent(guard, bdd.literal(atom), sure or alike, effort)
            test = bdd.branch(other, test.restricted({atom: True}), test.restricted({atom: False}))
        return test

    def _with_same_margins(self, atom: Node) -> Iterator[Cond]:
        if (margins := self._samples.margins(atom)) is None:
            return
        is_equality, opposite = atom.kind == "eq", self._samples.margins(atom, is_reversed=True)
        near = (other for other in self._atoms if other.leaves & atom.leaves and (other.kind == "eq") == is_equality)
        for other in sorted(near, key=lambda other: (other.leaves ^ atom.leaves).bit_count()):
            if (found := self._samples.margins(other)) in (margins, opposite):
                yield self._terms.bdd.literal(other, is_equality or found == margins)

    def _said_otherwise(self, guard: Cond, test: Cond) -> Iterator[Cond]:
        """For a test whose atoms the source has, though not here.

        A chain of `if` and a `switch` try values in their own orders, and guards do not know that one at most fits.
        And what a test is rewritten to may occur elsewhere in the source by chance.
        """
        if guard & test in self._guards:
            return
        subjects = dict.fromkeys(filter(None, map(_subject, test.atoms())))
        rivals = [self._cases[subject] for subject in subjects if len(self._cases[subject]) > 1]
        possible = self._terms.all(guard, *map(self._at_most_one, rivals))
        options = list(dict.fromkeys(self._ways_on(guard, test))) if rivals or guard in self._guards else []
        yield from (option for option in options if option & possible is test & possible)
        yield from (option for option in options if option.leaves == test.leaves and self._splits(guard, option))

    def _at_most_one(self, atoms: list[Node]) -> Cond:
        none = at_most_one = self._terms.true
        for holds in map(self._terms.bdd.literal, sorted(atoms, key=lambda atom: -atom.level)):
            none, at_most_one = none & ~holds, self._terms.bdd.branch(holds, none, at_most_one)
        return at_most_one

    def _has_same_shape(self, test: Cond, option: Cond) -> bool:
        """Whether they join the atoms that both sides have in the same way, each with as many others."""
        shared = {atom for atom in test.atoms() if atom in self._atoms}
        if not shared or len(option.atoms()) != len(test.atoms()) or not shared.issubset(option.atoms()):
            return False
        return all(a.projected(shared) is b.projected(shared) for a, b in ((test, option), (~test, ~option)))

    def _first_equivalent(self, guard: Cond, test: Cond, candidates: Iterable[Cond], effort: Effort) -> Cond:
        for other in islice(candidates, _TRIES):
            if self._run.proves([(guard & other, test), (guard & ~other, ~test)], effort):
                return other
        return test
