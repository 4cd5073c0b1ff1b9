"""The facts of one run, and proofs from them that show the solver as little of the term graph as will do.

The facts are that the source has no undefined behaviour, the induction hypotheses, and all that has been proved. A
query takes some of them and leaves terms opaque, as the certificate chooses, so "unsatisfiable" always holds.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import product

from burnish.smt.bdd import Cond, Demand
from burnish.smt.solver import Answer
from burnish.verify.kernel.certificate import Views
from burnish.verify.kernel.queries import Queries, Seen
from burnish.verify.kernel.terms.comparisons import Terms
from burnish.verify.kernel.terms.graph import linear_form
from burnish.verify.kernel.terms.intervals import Interval, interval_of
from burnish.verify.kernel.terms.nodes import Node, signed


class Effort(IntEnum):
    """How many of the tiers are tried."""

    NONE = 0
    PEEK = 1
    GLANCE = 2
    SEARCH = 3
    UNFOLD = 4
    FULL = 6


_SIFTING_WORK = 5000
_SHORT_CLAUSE = 3
_MOST_PROVISOS = 6
_MOST_SPLITS = 8
#: These agree where neither operand is negative.
_SIGNED_AND_UNSIGNED = ({"sdiv", "udiv"}, {"srem", "urem"})
#: Offsets below this cannot carry an address round the end of memory and back into its object.
_NEAR = 1 << 30


class Facts:
    def __init__(self, queries: Queries, views: Views) -> None:
        self.queries, self.terms, self._views = queries, queries.terms, views
        #: For each atom, where it is known to be false and where to be true.
        self.known: dict[Node, list[Cond]] = {}
        #: Further such regions, which are more than path conditions. Their union could be huge, so it is not built.
        self.provisos: dict[tuple[Node, bool], dict[Cond, None]] = {}
        #: The `inside` atoms that differ only in a constant offset, by that offset.
        self._spans: dict[tuple[Node, Node], dict[int, Node]] = defaultdict(dict)
        #: The atoms that place a term in an interval of several values, by that term.
        self._intervals: dict[Node, dict[Node, Interval]] = defaultdict(dict)
        self.impossible = self.terms.false
        #: The last few assumptions that were more than a list of atoms, each with its guard.
        self._latest: deque[tuple[Cond, Cond]] = deque(maxlen=3)
        self._assumed: dict[Cond, Cond] = {}
        self._proved: set[tuple[Cond, Cond]] = set()
        #: All that was assumed, each with its guard.
        self.assumptions: list[tuple[Cond, Cond]] = []

    def assume(self, guard: Cond, condition: Cond) -> None:
        if condition.always or guard.never:
            return
        self.assumptions.append((guard, condition))
        whole, condition = condition, self.simplified(guard, condition)
        if condition.never:
            self.impossible |= guard
            for demand in (~guard).demands(self.terms.true) if guard.level >= 0 else ():
                self._learn(demand, is_plain=False)
        elif not condition.always:
            self._assumed[whole] = self._assumed.get(whole, guard) | guard
            if any(demand.region is not guard for demand in condition.demands(guard)):
                self._latest.append((guard, condition))
            for demand in condition.demands(guard):
                self._learn(demand, is_plain=demand.region is guard)
                self._learn_converses(guard, demand)

    def _learn_converses(self, guard: Cond, demand: Demand) -> None:
        """A short clause is filed under each of its atoms, so that a question about any of them finds it."""
        literal, premise = self.terms.bdd.literal, demand.region.given(guard)
        if not 0 < len(atoms := premise.atoms()) <= _SHORT_CLAUSE:
            return
        clause = ~premise | literal(demand.atom, demand.truth)
        for atom, truth in product(atoms, (False, True)):
            if not (region := guard & ~clause.restricted({atom: not truth})).never:
                self._learn(Demand(region, atom, truth), is_plain=False)

    def abbreviate(self, guard: Cond, flag: Cond) -> None:
        """Let a new flag stand for a long guard, with all that is known there."""
        for regions in self.known.values():
            regions[:] = [where | flag if guard.implies(where) else where for where in regions]
        self.assume(guard, flag)

    def simplified(self, guard: Cond, condition: Cond) -> Cond:
        """`condition` without the atoms whose truth is known under `guard`."""
        if condition.level < 0:
            return condition
        if (opposite := ~condition) in self._assumed and guard.implies(self._assumed[opposite]):
            return self.terms.false
        if any(guard.implies(where) and not condition.meets(sure) for where, sure in self._latest):
            self._assumed[opposite] = self._assumed.get(opposite, guard) | guard
            return self.terms.false
        if guard.level >= 0:
            condition = condition.given(guard)
        settled = {
            atom: truth
            for atom in condition.atoms()
            for truth, where in zip((False, True), self.known.get(atom, ()), strict=False)
            if not where.never and guard.implies(where)
        }
        return condition.restricted(settled)

    def _learn(self, demand: Demand, is_plain: bool) -> None:
        if demand.atom not in self.known:
            self.known[demand.atom] = [self.terms.false, self.terms.false]
            if demand.atom.kind == "inside":
                span, offset = self.span_of(demand.atom)
                span[offset] = demand.atom
            elif demand.atom.kind == "ult" and (interval := interval_of(self.terms, demand.atom)):
                self._intervals[interval.term][demand.atom] = interval
        if is_plain:
            self.known[demand.atom][demand.truth] |= demand.region
        else:
            self.provisos.setdefault((demand.atom, demand.truth), {})[demand.region] = None

    def span_of(self, atom: Node) -> tuple[dict[int, Node], int]:
        start, _, address = atom.operands
        offset = signed(linear_form(address)[1], address.bits)
        offset = offset if abs(offset) < min(_NEAR, 1 << address.bits - 2) else 0
        return self._spans[start, self.terms.plus(address, -offset)], offset

    def where(self, atom: Node, truth: bool) -> Cond:
        return self.known[atom][truth] if atom in self.known else self.terms.false

    def contradict(self, region: Cond, atoms: Iterable[Node]) -> bool:
        """Whether what is plainly known of these atoms leaves nothing of the region."""
        for atom, truth in product(filter(self.known.__contains__, atoms), (False, True)):
            region &= ~self.where(atom, truth) | self.terms.bdd.literal(atom, truth)
        return region.never

    def proves(self, guard: Cond, goal: Cond, effort: Effort = Effort.FULL) -> bool:
        """Whether `goal` holds wherever `guard` does."""
        if goal.always or (guard, goal) in self._proved or guard.implies(goal):
            return True
        if self._proves(guard, goal, effort):
            self._proved.add((guard, goal))
        return (guard, goal) in self._proved

    def _proves(self, guard: Cond, goal: Cond, effort: Effort) -> bool:
        goal = self.simplified(guard, goal)
        if goal.never:
            return self.excludes(guard, effort)
        return all(self._meets(demand, effort) for demand in goal.demands(guard))

    def holding(self, guard: Cond, claims: Iterable[Cond]) -> set[Cond]:
        """Those of many claims that hold wherever `guard` does. Most do not, so they share one view and its models."""
        goals = {claim: self.simplified(guard, claim) for claim in claims}
        sure = {claim for claim, goal in goals.items() if guard.implies(goal)}
        goals = {claim: goal for claim, goal in goals.items() if claim not in sure and not goal.never}
        if not goals:
            return sure
        question = Question(self, guard)
        seen = self._views.of_claims(question, list(goals.values()))
        answers = self.queries.sift(question.premises(seen, is_glance=True), seen, list(goals.values()), _SIFTING_WORK)
        for claim, goal in goals.items():
            if answers[goal] is Answer.UNSAT or (
                answers[goal] is Answer.UNKNOWN and self.proves(guard, goal, Effort.GLANCE)
            ):
                sure.add(claim)
                self._proved.add((guard, claim))
        return sure

    def excludes(self, guard: Cond, effort: Effort = Effort.FULL) -> bool:
        """Whether `guard` never holds."""
        if guard.always:
            return self.impossible.always
        return all(self._meets(demand, effort) for demand in (~guard).demands(self.terms.true))

    def _meets(self, demand: Demand, effort: Effort) -> bool:
        region, atom, truth = demand
        if self._is_known(*demand) or (not truth and self._is_outside_wider_interval(region, atom)):
            return True
        known = self.where(atom, truth)
        if truth and atom.kind == "inside":
            known |= self._between(atom)
        failure = region & ~known & self.terms.bdd.literal(atom, not truth)
        by_parts = truth and atom.kind == "eq" and effort >= Effort.SEARCH
        is_met = self._is_ruled_out(failure) or (by_parts and self._are_congruent(region, *atom.operands))
        is_met = is_met or (truth and atom.kind == "inside" and self._is_inside_by_cases(region, atom, effort))
        if not is_met:
            self._views.try_to_refute(question := Question(self, failure), atom, effort)
            if not question.is_refuted:
                return False
        self._learn(demand, is_plain=False)
        return True

    def _is_known(self, region: Cond, atom: Node, truth: bool) -> bool:
        return region.implies(self.where(atom, truth)) or any(map(region.implies, self.provisos.get((atom, truth), ())))

    def _is_outside_wider_interval(self, region: Cond, atom: Node) -> bool:
        if (interval := interval_of(self.terms, atom)) is None:
            return False
        others = self._intervals[interval.term].items()
        return any(wider.includes(interval) and self._is_known(region, other, False) for other, wider in others)

    def _are_congruent(self, guard: Cond, a: Node, b: Node) -> bool:
        """Whether they apply one operation to equal operands. The solver then never sees that operation."""
        rests = self.terms.folds.without_common_members(a, b)
        if any(self.proves(guard, self.terms.eq(*pair), Effort.PEEK) for pair in list(rests)):
            return True
        if {a.kind, b.kind} in _SIGNED_AND_UNSIGNED and a.operands == b.operands:
            return self.proves(guard, ~self.terms.any(*map(self.terms.negative, a.operands)), Effort.GLANCE)
        if a.kind != b.kind or a.kind in ("const", "unknown") or len(a.operands) != len(b.operands):
            return False
        if (pairs := _paired_operands(guard, a, b)) is None:
            return False
        return all(
            x is y
            or (
                x.bits == y.bits
                and (self._are_congruent(where, x, y) or self.proves(where, self.terms.eq(x, y), Effort.PEEK))
            )
            for where, x, y in pairs
        )

    def _is_inside_by_cases(self, guard: Cond, atom: Node, effort: Effort) -> bool:
        """Whether it is for each arm of a choice within the address, which is then most often a known fact."""
        terms, (start, end, address) = self.terms, atom.operands
        parts = linear_form(address)[0]
        choice = next((part for part in parts if part.kind == "cases"), None)
        if choice is None or len(choice.operands) > _MOST_SPLITS:
            return False
        rest = terms.scaled_sum(address, choice, -parts[choice])
        arms = ((test, terms.scaled_sum(rest, arm, parts[choice])) for test, arm in terms.arms(choice))
        return all(
            self.proves(guard & test, terms.atom("inside", start, end, each), min(effort, Effort.GLANCE))
            for test, each in arms
        )

    def _between(self, atom: Node) -> Cond:
        """Where an address is inside its object because one below it and one above it are."""
        span, offset = self.span_of(atom)
        below = self.terms.any(*(self.where(other, True) for at, other in span.items() if at < offset))
        return below & self.terms.any(*(self.where(other, True) for at, other in span.items() if at > offset))

    def _is_ruled_out(self, failure: Cond) -> bool:
        if failure.never or failure.implies(self.impossible):
            return True
        literal = self.terms.bdd.literal
        return any(
            failure.implies(self.where(atom, truth)) and failure.implies(literal(atom, not truth))
            for atom in failure.atoms()
            if atom in self.known
            for truth in (False, True)
        )


def _paired_operands(guard: Cond, a: Node, b: Node) -> list[tuple[Cond, Node, Node]] | None:
    """Of two nodes of one kind: the operands that must be equal for the nodes to be, each with where."""
    if a.kind == "cases":
        by_test = dict(zip(b.data, b.operands, strict=True))
        arms = zip(a.data, a.operands, strict=True)
        return [(guard & test, x, by_test[test]) for test, x in arms] if by_test.keys() == set(a.data) else None
    if a.kind != "sum":
        return [(guard, x, y) for x, y in zip(a.operands, b.operands, strict=True)] if a.data == b.data else None
    (firsts, constant), (others, same) = linear_form(a), linear_form(b)
    left, right = (
        sorted((term for term in one if other.get(term) != one[term]), key=one.__getitem__)
        for one, other in ((firsts, others), (others, firsts))
    )
    if constant != same or [firsts[term] for term in left] != [others[term] for term in right]:
        return None
    return [(guard, x, y) for x, y in zip(left, right, strict=True)]


@dataclass(frozen=True, eq=False)
class Question:
    """Whether `failure` can hold: which facts bear on that, in as simple a form as it allows.

    The search is handed it, and can neither change the question nor answer it.
    """

    facts: Facts
    failure: Cond
    _regions: dict[tuple[Node, bool], Cond] = field(default_factory=dict)
    _lemmas: list[Cond] = field(default_factory=list)
    _answers: set[Answer] = field(default_factory=set)

    @property
    def _terms(self) -> Terms:
        return self.facts.terms

    @property
    def is_refuted(self) -> bool:
        return Answer.UNSAT in self._answers

    @cached_property
    def atoms(self) -> list[Node]:
        return self.failure.atoms()

    def region(self, atom: Node, truth: bool) -> Cond:
        """Where within the failure the atom is known to have this truth value."""
        if (atom, truth) not in self._regions:
            facts, failure = self.facts, self.failure
            parts = [
                part
                for part in (facts.where(atom, truth), *facts.provisos.get((atom, truth), ()))
                if failure.meets(part)
            ]
            is_sure = any(map(failure.implies, parts))
            simpler = (facts.simplified(failure, part) for part in parts[:_MOST_PROVISOS])
            self._regions[atom, truth] = self._terms.true if is_sure else self._terms.any(*simpler)
        return self._regions[atom, truth]

    def relate_neighbours(self, atoms: Iterable[Node], seen: Seen) -> list[Cond]:
        """From now on, state the lemmas that relate these comparisons to their neighbours that are seen."""
        pairs = (pair for atom in atoms for pair in self._terms.neighbours(atom))
        self._lemmas[:] = [lemma for other, lemma in pairs if other.level >= 0 and other.atom in seen]
        return list(self._lemmas)

    def ask(self, seen: Seen, work: int | None, is_glance: bool = True, with_facts: bool = True) -> Answer:
        premises = self.premises(seen, is_glance) if with_facts else [self.failure.projected(seen)]
        answer = self.facts.queries.check(premises, seen, work)
        self._answers.add(answer)
        return answer

    def conditions(self, atoms: list[Node]) -> list[Node]:
        regions = dict.fromkeys(self.region(atom, truth) for atom in atoms for truth in (False, True))
        return [atom for region in regions for atom in region.atoms()]

    def premises(self, seen: Seen, is_glance: bool) -> Iterator[Cond]:
        """At a glance, what is said of atoms out of view is dropped. Otherwise they are there, but opaque."""
        failure, atoms = self.failure, [node for node in seen if not node.bits]
        yield from self._lemmas
        if is_glance:
            yield failure.projected(seen)
        else:
            yield from (failure, ~self.facts.impossible.given(failure))
            atoms += self.atoms
            atoms += self.conditions(atoms)
        for atom, truth in product(dict.fromkeys(atoms), (False, True)):
            elsewhere = ~self.region(atom, truth)
            if not elsewhere.always:
                literal = self._terms.bdd.literal(atom, truth)
                yield literal | ((failure & elsewhere).projected(seen) if is_glance else elsewhere)
