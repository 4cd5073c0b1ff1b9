"""Proves that an expression meets a Goal, for every input, poison and undef among them.

An input that may be undef can have another value at each use. If the replacement uses it only once, the source can
take that same value everywhere, so a proof for plain values is enough. Otherwise, whatever values the replacement's
uses take, the source's uses must be able to take some of them and give the same result.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache

from burnish.checker.straightline.goal import Goal, in_range
from burnish.semantics.expressions import (
    ANY_VALUE,
    Apply,
    Evaluation,
    Expr,
    Facts,
    Input,
    build,
    inputs_of,
    instructions_in,
    substitute,
    walk,
)
from burnish.semantics.symbolic import Terms
from burnish.semantics.table import COMMUTATIVE, Lane
from burnish.smt.solver import Answer, Budget, Solver, Term

#: For proofs during a compilation: a second or two of the solver's work.
DEFAULT_BUDGET = Budget(work=500_000)

_SHORTCUT_WORK = 10_000
_NONLINEAR = ("mul", "udiv", "sdiv", "urem", "srem")
_MAX_USES = 64
_MAX_MATCHINGS = 24


class ProofStatus(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    #: Right unless an input is undef, and not shown to be right then.
    NEEDS_FREEZE = "needs freeze"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Proof:
    status: ProofStatus
    #: When refuted, each input's value, or None for poison.
    counterexample: Mapping[Input, int | None] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.status is ProofStatus.PROVED

    def __str__(self) -> str:
        if self.status is ProofStatus.REFUTED:
            values = (f"{node} = {'poison' if value is None else value}" for node, value in self.counterexample.items())
            return f"it is wrong for {', '.join(values) or 'every input'}"
        if self.status is ProofStatus.NEEDS_FREEZE:
            return "it reads more than once an input that may be undef"
        return "it is right" if self else "the solver reached its limit"


@lru_cache(maxsize=1024)
def prove(goal: Goal, replacement: Expr, budget: Budget = DEFAULT_BUDGET) -> Proof:
    """Each query gets the whole budget. The source must hold no `freeze`: make that an input.

    Answers are remembered, since inlined code asks the same many times, and the checker asks what a pass has asked.
    """
    assert replacement.bits == goal.source.bits
    assert not any(map(_is_freeze, walk(goal.source, *goal.assumptions)))
    for old, new in _operands_of_products(goal.source, replacement):
        if proof := prove(Goal(old, goal.assumptions), new, budget):
            return proof
    if shared := _shared_parts(goal, replacement):
        brief = replace(budget, work=min(budget.work or _SHORTCUT_WORK, _SHORTCUT_WORK))
        if proof := _prove(goal.substitute(shared), substitute(replacement, shared), brief):
            return proof
    return _prove(goal, replacement, budget)


def justify(goal: Goal, replacement: Expr, budget: Budget = DEFAULT_BUDGET) -> tuple[Expr, Proof]:
    """The replacement with a `freeze` on the inputs whose undef would make it wrong, and its proof."""
    proof = prove(goal, replacement, budget)
    if proof.status is ProofStatus.NEEDS_FREEZE:
        replacement = with_frozen(replacement, _reread(replacement))
        proof = prove(goal, replacement, budget)
    return replacement, proof


def with_frozen(expression: Expr, inputs: Sequence[Input]) -> Expr:
    freezes: dict[Expr, Expr] = {node: build("freeze", node) for node in inputs}
    return substitute(expression, freezes | {freeze: freeze for freeze in freezes.values()})


def differing_operands(old: Expr, new: Expr) -> tuple[Expr, Expr] | None:
    """If the two are one instruction on operands that differ in one place: those. To refine there is to refine all."""
    if not isinstance(old, Apply) or not isinstance(new, Apply):
        return None
    if not new.op.flags <= old.op.flags or new.op != old.op._replace(flags=new.op.flags):
        return None
    for others in [new.operands, new.operands[::-1]] if old.name in COMMUTATIVE else [new.operands]:
        pairs = [(one, other) for one, other in zip(old.operands, others, strict=True) if one is not other]
        if len(pairs) == 1:
            return pairs[0]
    return None


def _operands_of_products(old: Expr, new: Expr) -> Iterator[tuple[Expr, Expr]]:
    """The solver is slow to see that products and quotients of equal operands are equal, so it is asked of those."""
    while pair := differing_operands(old, new):
        if isinstance(old, Apply) and old.name in _NONLINEAR:
            yield pair
            return
        old, new = pair


def _is_freeze(node: Expr) -> bool:
    return isinstance(node, Apply) and node.op.name == "freeze"


def _shared_parts(goal: Goal, replacement: Expr) -> dict[Expr, Expr]:
    """An input for each largest part that both sides have, so that the solver need not look inside it."""
    old = set(instructions_in(goal.source))
    parts: dict[Expr, Expr] = {}
    for node in walk(replacement, stop=old):
        if node in old:
            may_be_undef = any(leaf.facts.may_be_undef for leaf in inputs_of(node))
            parts[node] = Input(f"shared.{len(parts)}", node.bits, ANY_VALUE if may_be_undef else Facts(True, False))
    return parts


def _uses(root: Expr) -> Counter[Expr]:
    """How often each node would stand in `root` written out as a tree. A `freeze` reads its operand just once."""
    uses = Counter({root: 1})
    for node in reversed(walk(root)):
        for operand in node.operands:
            uses[operand] += 1 if _is_freeze(node) else uses[node]
    return uses


def _reread(root: Expr) -> list[Input]:
    uses = _uses(root)
    return [node for node in inputs_of(root) if node.facts.may_be_undef and uses[node] > 1]


class _Symbolic(Evaluation[Term, Term]):
    def __init__(self, terms: Terms, given: Mapping[Expr, Lane[Term, Term]]) -> None:
        super().__init__(terms, given)
        self.terms = terms
        self.choices: list[Term] = []

    def frozen(self, lane: Lane[Term, Term]) -> Term:
        self.choices.append(self.terms.variable("frozen", self.terms.bits(lane.value)))
        return self.terms.ite(lane.poison, self.choices[-1], lane.value)


def unknown_lane(terms: Terms, node: Input) -> Lane[Term, Term]:
    poison = terms.condition(f"{node}.poison") if node.facts.may_be_poison else terms.false
    return Lane(terms.variable(node.name, node.bits), poison)


def _prove(goal: Goal, replacement: Expr, budget: Budget) -> Proof:
    terms = Terms()
    inputs = inputs_of(goal.source, *goal.assumptions, replacement)
    lanes: dict[Expr, Lane[Term, Term]] = {node: unknown_lane(terms, node) for node in inputs}
    solver = terms.solver()
    solver.add(goal.is_missed(_Symbolic(terms, lanes), _Symbolic(terms, lanes), replacement))
    answer = solver.check(budget=budget)
    if answer is Answer.SAT:
        values = {
            node: None if solver.value(lanes[node].poison) else solver.value(lanes[node].value) for node in inputs
        }
        return Proof(ProofStatus.REFUTED, values)
    if answer is Answer.UNKNOWN:
        return Proof(ProofStatus.UNKNOWN)
    reread = _reread(replacement)
    if reread and not _holds_for_undef(goal, replacement, reread, budget):
        return Proof(ProofStatus.NEEDS_FREEZE)
    return Proof(ProofStatus.PROVED)


def _split_uses(root: Expr, inputs: Sequence[Input], side: str) -> tuple[Expr, dict[Input, list[Input]]]:
    """`root` with an input of its own for each use of one of `inputs`, and those that stand for each."""
    picks: dict[Input, list[Input]] = {node: [] for node in inputs}
    affected: set[Expr] = set(inputs)
    for node in walk(root):
        if not affected.isdisjoint(node.operands):
            affected.add(node)
    freezes: dict[Expr, Expr] = {}

    def split(node: Expr) -> Expr:
        if node not in affected or node in freezes:
            return freezes.get(node, node)
        if isinstance(node, Input):
            picks[node].append(Input(f"{node}.{side}{len(picks[node])}", node.bits, node.facts))
            return picks[node][-1]
        assert isinstance(node, Apply)
        copy = Apply(node.op, tuple(map(split, node.operands)), node.bits)
        return freezes.setdefault(node, copy) if _is_freeze(node) else copy

    return split(root), picks


def _holds_for_undef(goal: Goal, replacement: Expr, reread: Sequence[Input], budget: Budget) -> bool:
    counts = _uses(goal.source) + _uses(replacement)
    uses = sum(counts[node] for node in reread)
    return uses <= _MAX_USES and _UndefMatching(goal, replacement, reread).exists(budget)


class _UndefMatching:
    """CEGIS: gathers ways to match the source's uses of undef with the replacement's, until no values defeat all."""

    def __init__(self, goal: Goal, replacement: Expr, reread: Sequence[Input]) -> None:
        self.terms = terms = Terms()
        source, source_uses = _split_uses(goal.source, reread, "old")
        self.goal = Goal(source, (), goal.demanded)
        self.replacement, picks = _split_uses(replacement, reread, "new")
        self.offers = {use: picks[node] for node in reread for use in source_uses[node]}
        inputs = inputs_of(goal.source, *goal.assumptions, self.replacement)
        self.lanes: dict[Expr, Lane[Term, Term]] = {node: unknown_lane(terms, node) for node in inputs}
        self.target = _Symbolic(terms, self.lanes)
        self.known = [in_range(terms, node, self.lanes[node].value) for node in inputs]
        # A branch on undef is undefined, so an assumption holds whichever value is picked.
        for index in range(max(map(len, picks.values()))):
            given = dict(self.lanes)
            given.update((node, self.lanes[picks[node][index % len(picks[node])]]) for node in reread)
            self.known.append(goal.is_reached(Evaluation(terms, given)))

    def exists(self, budget: Budget) -> bool:
        terms = self.terms
        selectors = {use: terms.variable("pick", _MAX_USES.bit_length()) for use in self.offers}
        refuter, chooser = terms.solver(), terms.solver()
        refuter.add(*self.known)
        chooser.add(terms.not_(self._fails(selectors)))
        chosen = {use: terms.like(selector, 0) for use, selector in selectors.items()}
        for _ in range(_MAX_MATCHINGS):
            refuter.add(self._fails(chosen))
            answer = refuter.check(budget=budget)
            if answer is not Answer.SAT:
                return answer is Answer.UNSAT
            if chooser.check(*self._picks_in(refuter), budget=budget) is not Answer.SAT:
                return False
            chosen = {use: chooser.model_term(selector) for use, selector in selectors.items()}
        return False

    def _fails(self, selectors: Mapping[Input, Term]) -> Term:
        terms, given = self.terms, dict(self.lanes)
        for use, (first, *others) in self.offers.items():
            lane = self.lanes[first]
            for index, other in enumerate(others, 1):
                taken, offer = terms.equals(selectors[use], index), self.lanes[other]
                lane = Lane(terms.ite(taken, offer.value, lane.value), terms.branch(taken, offer.poison, lane.poison))
            given[use] = lane
        return self.goal.is_missed(Evaluation(terms, given), self.target, self.replacement)

    def _picks_in(self, refuter: Solver) -> list[Term]:
        unknowns = [*(part for lane in self.lanes.values() for part in lane), *self.target.choices]
        return [self.terms.eq(unknown, refuter.model_term(unknown)) for unknown in unknowns]
