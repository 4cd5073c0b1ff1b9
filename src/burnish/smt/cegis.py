"""Solves exists-forall formulas by counterexample-guided inductive synthesis (CEGIS) of Skolem terms.

The question has the form: are there inputs such that, for all *early* choices, there are *late* inputs such that, for
all remaining choices, the goal holds? The choices, seen as an opponent's, are replaced by Skolem terms: a reply. If the
goal cannot hold against even a few replies, the answer is no. If it can, a second query looks for choices that defeat
the model. If there are none, the answer is yes; else the model becomes an example from which a better reply is learnt.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bitwuzla import Kind

from burnish.smt.solver import UNLIMITED, Answer, Budget, Solver, Term
from burnish.smt.synthesis import Synthesis, TermSource

#: When this many replies have been kept, the solver's own quantifier engine gets one try.
_PATIENCE = 3
_QUANTIFIER_WORK = 3000
_MOST_REPLIES = 24
_MOST_ROUNDS = 32
_BUDGETED_ROUNDS = 8


@dataclass(frozen=True)
class SkolemTerms:
    """A term for each of the opponent's choices. Those for early choices mention no late input."""

    terms: Mapping[Term, Term]
    #: What may be assumed of inputs that only these terms mention.
    given: tuple[Term, ...] = ()


@dataclass
class ExistsForall:
    """All but the goal."""

    inputs: list[Term]
    late_inputs: list[Term]
    early_choices: list[Term]
    late_choices: list[Term]
    #: The first is used at once, and the others when it has failed.
    replies: list[SkolemTerms]
    #: For each choice, the terms that it may well need.
    candidates: Mapping[Term, Sequence[Term]] = field(default_factory=dict)


class Cegis:
    """`facts` hold whatever is chosen. With `wanted`, a model satisfies that too, and shows the first reply."""

    def __init__(
        self,
        alg: TermSource,
        game: ExistsForall,
        goal: Term,
        facts: Sequence[Term],
        wanted: Sequence[Term] | None = None,
    ) -> None:
        self._alg, self._game, self._goal = alg, game, goal
        self._facts = list(facts)
        first = dict(game.replies[0].terms)
        self._is_contested = alg.substitute([goal], first)[0] != goal
        self._fixed = [*alg.substitute(list(wanted or ()), first)]
        self._fixed += [] if wanted is None else [alg.eq(*pair) for pair in first.items()]
        self._reserves = game.replies[1:]
        #: The replies that the goal must withstand. The last is on trial while a synthesis is under way.
        self._replies = [game.replies[0]]
        self._synthesis: Synthesis | None = None
        self._keeps_first = wanted is not None or bool(self._reserves)
        self._tried_quantifiers = False
        #: Equations that fix the inputs to those of a model which no choices defeat.
        self._witness: list[Term] = []
        self._restart()

    def find(self, *assumptions: Term, budget: Budget = UNLIMITED) -> Answer:
        """After SAT, `solver` holds the model. A budget of work is for each query, and allows only a few."""
        if not self._is_contested:
            return self.solver.check(*assumptions, budget=budget)
        if self._witness and self._try(*assumptions, *self._witness, budget=budget) is Answer.SAT:
            return Answer.SAT
        for _ in range(_MOST_ROUNDS if budget.work is None else _BUDGETED_ROUNDS):
            answer = self._try(*assumptions, budget=budget)
            if answer is not None:
                return answer
            if self._reserves:
                self._add(self._reserves.pop(0))
            elif budget.is_late or len(self._replies) >= _MOST_REPLIES or not self._learn(budget):
                break
            if len(self._replies) > _PATIENCE and not self._tried_quantifiers:
                answer = self._ask_quantifiers(assumptions, budget)
                if answer is Answer.UNSAT or (
                    answer is Answer.SAT and self._try(*assumptions, *self._witness, budget=budget) is answer
                ):
                    return answer
        return Answer.UNKNOWN

    def _try(self, *assumptions: Term, budget: Budget) -> Answer | None:
        """None if there is a model, but the opponent can defeat it."""
        answer = self.solver.check(*assumptions, budget=budget)
        if answer is not Answer.SAT:
            return answer
        defeated = self._can_be_defeated(budget)
        if defeated is Answer.UNSAT:
            self._remember(self.solver)
            return Answer.SAT
        return None if defeated is Answer.SAT else Answer.UNKNOWN

    def _remember(self, solver: Solver) -> None:
        inputs = (*self._game.inputs, *self._game.late_inputs)
        self._witness = [self._alg.eq(each, solver.model_term(each)) for each in inputs]

    def value(self, term: Term) -> int:
        """In the last model, under the first reply."""
        return self.solver.value(self._alg.substitute([term], dict(self._game.replies[0].terms))[0])

    def _restart(self) -> None:
        self.solver: Solver = self._alg.solver()
        self.solver.add(*self._fixed)
        #: A copy of the late inputs for each way of making the early choices; the latest reply's comes last.
        self._copies: dict[tuple[Term, ...], dict[Term, Term]] = {}
        replies, self._replies = self._replies, []
        for reply in replies:
            self._add(reply)

    def _add(self, reply: SkolemTerms) -> None:
        alg, game = self._alg, self._game
        self._replies.append(reply)
        early = tuple(reply.terms[choice] for choice in game.early_choices)
        fresh = {late: self._like(late) if self._copies else late for late in game.late_inputs}
        copy = self._copies[early] = self._copies.pop(early, fresh)
        instance = alg.substitute([self._goal, *self._facts, *reply.given], dict(reply.terms))
        self.solver.add(*alg.substitute(instance, {late: other for late, other in copy.items() if late != other}))

    def _like(self, variable: Term) -> Term:
        return self._alg.manager.mk_const(variable.sort())

    def _examples(self) -> list[dict[Term, Term]]:
        """The model, once with each copy of the late inputs."""
        model = self.solver.model_term
        fixed = {term: model(term) for term in (*self._game.inputs, *self._alg.functions())}
        return [fixed | {late: model(other) for late, other in copy.items()} for copy in self._copies.values()]

    def _can_be_defeated(self, budget: Budget) -> Answer:
        """The late choices answer each copy of the late inputs separately."""
        alg, opponent = self._alg, self._alg.solver()
        for example in self._examples():
            apart = {choice: self._like(choice) for choice in self._game.late_choices}
            opponent.add(alg.not_(alg.substitute([self._goal], example | apart)[0]))
        return opponent.check(budget=budget)

    def _learn(self, budget: Budget) -> bool:
        """Mend the latest reply so that it defeats this model too. If none defeats them all, begin another."""
        alg, game = self._alg, self._game
        example = self._examples()[-1]
        renaming = {late: other for late, other in list(self._copies.values())[-1].items() if late != other}
        terms = list(dict.fromkeys(term for options in game.candidates.values() for term in options))
        values = dict(zip(terms, map(self.solver.model_term, alg.substitute(terms, renaming)), strict=True))
        defeat = alg.not_(alg.substitute([self._goal], example)[0])
        latest = self._replies[-1].terms
        mended = self._synthesis.learn(defeat, values, latest, budget) if self._synthesis else None
        replaces = mended is not None or (self._synthesis is None and not self._keeps_first)
        if mended is None:
            self._synthesis = Synthesis(alg, game.candidates)
            mended = self._synthesis.learn(defeat, values, game.replies[-1].terms, budget)
        if mended is None:
            return False
        if replaces:
            self._replies[-1] = SkolemTerms(mended)
            self._restart()
        else:
            self._add(SkolemTerms(mended))
        return True

    def _ask_quantifiers(self, assumptions: Sequence[Term], budget: Budget) -> Answer:
        """The engine can solve for a choice, which picking among terms never will: `undef + x` may be any number."""
        self._tried_quantifiers = True
        alg, game, formula = self._alg, self._game, self._goal
        layers = [(Kind.FORALL, game.late_choices)]
        if game.early_choices:
            layers += [(Kind.EXISTS, game.late_inputs), (Kind.FORALL, game.early_choices)]
        for kind, constants in layers:
            bound = {constant: alg.manager.mk_var(constant.sort()) for constant in constants}
            if bound:
                formula = alg.manager.mk_term(kind, [*bound.values(), *alg.substitute([formula], bound)])
        solver = alg.solver()
        solver.add(formula, *assumptions, *self._fixed, *alg.substitute(self._facts, dict(game.replies[0].terms)))
        answer = solver.check(budget=Budget(_QUANTIFIER_WORK, budget.deadline))
        if answer is Answer.SAT:
            self._remember(solver)
        return answer
