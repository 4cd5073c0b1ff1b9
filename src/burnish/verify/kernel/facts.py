"""The facts of one run, and proofs from them that show the solver as little of the term graph as will do.

The facts are that the source has no undefined behaviour, the induction hypotheses, and all that has been proved. Each
query takes only some of them, and leaves most terms opaque, so an answer of "unsatisfiable" always holds.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from enum import IntEnum
from functools import cached_property
from itertools import product
from typing import NamedTuple

from burnish.smt.bdd import Cond, Demand
from burnish.smt.solver import Answer
from burnish.verify.kernel.queries import Queries, View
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


class _Tier(NamedTuple):
    #: How many levels of the goal are opened.
    depth: int
    #: How often the view grows by the comparisons that touch it. Those that it covers are always taken.
    hops: int
    unfolds: bool
    #: In the solver's polls.
    work: int | None
    opens_seams: bool = False


_TIERS = (
    _Tier(3, 0, False, 1500),
    _Tier(7, 0, False, 3000),
    _Tier(7, 1, False, 5000),
    _Tier(12, 1, True, 8000),
    _Tier(1000, 3, True, None),
    _Tier(1000, 3, True, None, opens_seams=True),
)
_MOST_NEIGHBOURS = 24
_PATIENCE = 30
_SIFTING_WORK = 5000
_REACH = 3
_SHORT_CLAUSE = 3
_SHORT_SERIES = 3
_MOST_PROVISOS = 6
_MOST_SPLITS = 8
#: These agree where neither operand is negative.
_SIGNED_AND_UNSIGNED = ({"sdiv", "udiv"}, {"srem", "urem"})
#: Offsets below this cannot carry an address round the end of memory and back into its object.
_NEAR = 1 << 30


class Facts:
    def __init__(self, queries: Queries) -> None:
        self.queries, self.terms = queries, queries.terms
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
        tier, question, view = _TIERS[Effort.SEARCH - 1], _Question(self, guard), View(self.terms)
        atoms = list(dict.fromkeys(atom for goal in goals.values() for atom in goal.atoms()))
        view.open_all(atoms, tier.depth)
        question.widen(view, tier, max(atoms, key=lambda atom: atom.level))
        answers = self.queries.sift(question.premises(view, is_glance=True), view, list(goals.values()), _SIFTING_WORK)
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
        if not is_met and not self._refutes(failure, atom, _TIERS[:effort]):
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

    def _refutes(self, failure: Cond, focus: Node, tiers: tuple[_Tier, ...]) -> bool:
        question = _Question(self, failure)
        if tiers and all(operand.kind == "cases" for operand in focus.operands):
            view = View(self.terms, is_skeleton=True)
            view.open(focus, _TIERS[1].depth)
            if self.queries.check([failure.projected(view.depths)], view, _TIERS[1].work) is Answer.UNSAT:
                return True
        for tier in tiers:
            view = View(self.terms, tier.unfolds, opens_seams=tier.opens_seams)
            view.open(focus, tier.depth)
            if tier.work is None:
                view.open_all(question.atoms, 3 * _REACH)
            question.widen(view, tier, focus)
            premises = list(question.premises(view, is_glance=not tier.unfolds))
            answer = self.queries.check(premises, view, tier.work)
            # A small view that is hard is more promising than a large one.
            if answer is Answer.UNKNOWN and tier.work and tiers[-1].work is None:
                answer = self.queries.check(premises, view, _PATIENCE * tier.work)
            if answer is Answer.UNSAT or (answer is Answer.UNKNOWN and tiers[-1].work):
                return answer is Answer.UNSAT
        return False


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


def _shape_of(atom: Node) -> Hashable:
    """The same for comparisons that differ only in the constant parts of sums."""
    return atom.kind, *(tuple(linear_form(each)[0].items()) or each for each in atom.operands)


class _Question:
    """Whether `failure` can hold: which facts bear on that, in as simple a form as it allows."""

    def __init__(self, facts: Facts, failure: Cond) -> None:
        self._facts, self._terms, self._failure = facts, facts.terms, failure
        self._regions: dict[tuple[Node, bool], Cond] = {}
        self._lemmas: list[Cond] = []

    @cached_property
    def atoms(self) -> list[Node]:
        return self._failure.atoms()

    def region(self, atom: Node, truth: bool) -> Cond:
        """Where within the failure the atom is known to have this truth value."""
        if (atom, truth) not in self._regions:
            facts, failure = self._facts, self._failure
            parts = [
                part
                for part in (facts.where(atom, truth), *facts.provisos.get((atom, truth), ()))
                if failure.meets(part)
            ]
            is_sure = any(map(failure.implies, parts))
            simpler = (facts.simplified(failure, part) for part in parts[:_MOST_PROVISOS])
            self._regions[atom, truth] = self._terms.true if is_sure else self._terms.any(*simpler)
        return self._regions[atom, truth]

    def _is_stated(self, atom: Node) -> bool:
        return not (self.region(atom, False).never and self.region(atom, True).never)

    def _is_sure(self, atom: Node) -> bool:
        """Whether it is on the path, or known on all of it."""
        return atom in self.atoms or self.region(atom, False).always or self.region(atom, True).always

    def widen(self, view: View, tier: _Tier, focus: Node) -> None:
        """Bring in the comparisons, from the path and from the facts, that bear on what is seen."""
        for hop in range(tier.hops + 1):
            is_last = hop == tier.hops
            foreign, bears = ~view.leaves if is_last else 0, view.covers if is_last else view.touches
            near = [atom for atom in self.atoms if not atom.leaves & foreign and bears(atom, _REACH)]
            known = (atom for atom in self._facts.known if not atom.leaves & foreign and bears(atom, _REACH))
            stated = self._outermost(list(filter(self._is_stated, self._thinned(known, view))))
            near = [atom for atom in self._thinned(near, view) + stated if atom not in view.depths]
            near.sort(key=lambda atom: (not self._is_sure(atom), abs(atom.level - focus.level)))
            for atom in near[: _MOST_NEIGHBOURS if tier.work else None]:
                view.attach(atom, _REACH)
        # A fact may hold only where some other comparison does.
        for atom in self._conditions([node for node in view.depths if not node.bits]):
            if view.covers(atom, _REACH):
                view.attach(atom, _REACH)
        self._lemmas = list(self._counting_lemmas(view))
        for atom in (atom for lemma in self._lemmas for atom in lemma.atoms()):
            view.attach(atom, _REACH)

    def _counting_lemmas(self, view: View) -> Iterator[Cond]:
        """The solver takes long to see that `i < n` and `i + 1 != n` give `i + 1 < n`, on which most loops rest."""
        shapes: dict[Hashable, list[Node]] = defaultdict(list)
        for atom in (node for node in view.depths if node.kind in ("ult", "slt") and not node.operands[1].is_constant):
            shapes[_shape_of(atom)].append(atom)
        for atom in (atom for series in shapes.values() if len(series) > 1 for atom in series):
            for other, lemma in self._terms.neighbours(atom):
                if other.level >= 0 and other.atom in view.depths:
                    yield lemma

    def _conditions(self, atoms: list[Node]) -> list[Node]:
        regions = dict.fromkeys(self.region(atom, truth) for atom in atoms for truth in (False, True))
        return [atom for region in regions for atom in region.atoms()]

    def _thinned(self, atoms: Iterable[Node], view: View) -> list[Node]:
        """Unrolling repeats a comparison with other constants. Of a long series, the ends and the seen ones will do."""
        series: dict[Hashable, list[Node]] = defaultdict(list)
        for atom in atoms:
            series[atom if atom.kind == "inside" else _shape_of(atom)].append(atom)
        return [
            atom
            for each in series.values()
            for atom in each
            if len(each) <= _SHORT_SERIES
            or atom in (each[0], each[-1])
            or any(part.kind == "sum" and part in view.depths for part in atom.operands)
        ]

    def _outermost(self, atoms: list[Node]) -> list[Node]:
        """Without the `inside` atoms that surely hold, and lie between two others that surely do."""
        kept: list[Node] = []
        spans: dict[int, dict[int, Node]] = defaultdict(dict)
        for atom in atoms:
            if atom.kind == "inside" and self.region(atom, True).always:
                span, offset = self._facts.span_of(atom)
                spans[id(span)][offset] = atom
            else:
                kept.append(atom)
        return kept + [span[end(span)] for span in spans.values() for end in (min, max)]

    def premises(self, view: View, is_glance: bool) -> Iterator[Cond]:
        """At a glance, what is said of atoms out of view is dropped. Otherwise they are there, but opaque."""
        failure, atoms = self._failure, [node for node in view.depths if not node.bits]
        yield from self._lemmas
        if is_glance:
            yield failure.projected(view.depths)
        else:
            yield from (failure, ~self._facts.impossible.given(failure))
            atoms += self.atoms
            atoms += self._conditions(atoms)
        for atom, truth in product(dict.fromkeys(atoms), (False, True)):
            elsewhere = ~self.region(atom, truth)
            if not elsewhere.always:
                literal = self._terms.bdd.literal(atom, truth)
                yield literal | ((failure & elsewhere).projected(view.depths) if is_glance else elsewhere)
