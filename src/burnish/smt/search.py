"""Looks for inputs on which a formula holds whatever an opponent chooses, with no quantifier in any query.

The question has the form: are there inputs such that, for all *early* choices, there are *late* inputs such that, for
all remaining choices, `goal` holds? The opponent's choices are replaced by terms over the inputs. If the goal cannot
hold against even those few replies, the answer is no. If it can, a second query looks for a reply that defeats the
model; that reply is generalised from values to terms, and joins the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from bitwuzla import Kind

from burnish.smt.solver import UNLIMITED, Answer, Budget, Solver, Term, TermManager

#: After this many replies of our own the solver's quantifier engine gets one try.
_PATIENCE = 4
_QUANTIFIER_WORK = 3000


class TermSource(Protocol):
    manager: TermManager

    def solver(self, **options: object) -> Solver: ...
    def substitute(self, terms: list[Term], replacements: dict[Term, Term]) -> list[Term]: ...
    def functions(self) -> list[Term]: ...
    def any(self, *conditions: Term) -> Term: ...
    def not_(self, condition: Term) -> Term: ...
    def eq(self, a: Term, b: Term) -> Term: ...


@dataclass(frozen=True)
class Reply:
    """A term for each of the opponent's choices. Those for early choices mention no late input."""

    terms: Mapping[Term, Term]
    #: What may be assumed of inputs that only these terms mention.
    given: tuple[Term, ...] = ()


@dataclass
class Game:
    """All but the goal."""

    inputs: list[Term]
    late_inputs: list[Term]
    early_choices: list[Term]
    late_choices: list[Term]
    #: The first is used at once, and the others when it has failed. A search adds those that it finds.
    replies: list[Reply]
    #: For each choice, the terms that it is most likely to need, best first.
    likely: Mapping[Term, Sequence[Term]] = field(default_factory=dict)
    #: Other terms that a choice may need: those that an early one may take, and those that only a late one may.
    early_pool: Sequence[Term] = ()
    late_pool: Sequence[Term] = ()


class Search:
    """`facts` hold whatever is chosen. `wanted` must hold under the first reply, as which the choices read in a model."""

    def __init__(
        self, alg: TermSource, game: Game, goal: Term, facts: Sequence[Term], wanted: Sequence[Term] | None = None
    ) -> None:
        self._alg, self._game, self._goal, self._facts = alg, game, goal, list(facts)
        self.solver = alg.solver()
        self._used = 0
        #: A copy of the late inputs for each way of making the early choices.
        self._copies: dict[tuple[Term, ...], dict[Term, Term]] = {}
        self._tried_quantifiers = False
        first = dict(game.replies[0].terms)
        self._is_contested = alg.substitute([goal], first)[0] != goal
        self._face_next_reply()
        if wanted is not None:
            self.solver.add(*alg.substitute(list(wanted), first), *(alg.eq(*pair) for pair in first.items()))

    def find(self, *assumptions: Term, budget: Budget = UNLIMITED) -> Answer:
        """After SAT, `solver` holds the model."""
        while True:
            answer = self.solver.check(*assumptions, budget=budget)
            if answer is not Answer.SAT or not self._is_contested:
                return answer
            if self._used == len(self._game.replies):
                defeated = self._look_for_reply(budget)
                if defeated is not Answer.SAT:
                    return Answer.SAT if defeated is Answer.UNSAT else Answer.UNKNOWN
            if self._used >= _PATIENCE and self._quantifiers_say_no(budget):
                return Answer.UNSAT
            if budget.work is not None and self._used > 4 * _PATIENCE:
                return Answer.UNKNOWN
            self._face_next_reply()

    def value(self, term: Term) -> int:
        """In the last model, under the first reply."""
        return self.solver.value(self._alg.substitute([term], dict(self._game.replies[0].terms))[0])

    def _face_next_reply(self) -> None:
        alg, game = self._alg, self._game
        reply = game.replies[self._used]
        self._used += 1
        early = tuple(reply.terms[choice] for choice in game.early_choices)
        if early not in self._copies:
            self._copies[early] = {late: self._like(late) if self._copies else late for late in game.late_inputs}
        instance = alg.substitute([self._goal, *self._facts, *reply.given], dict(reply.terms))
        renaming = {late: copy for late, copy in self._copies[early].items() if late != copy}
        self.solver.add(*alg.substitute(instance, renaming))

    def _like(self, variable: Term) -> Term:
        return self._alg.manager.mk_const(variable.sort())

    def _look_for_reply(self, budget: Budget) -> Answer:
        """SAT, with one more reply in the game, if some choices defeat the present model."""
        alg, game, model = self._alg, self._game, self.solver.model_term
        fixed = {term: model(term) for term in (*game.inputs, *alg.functions())}
        opponent = alg.solver()
        # The late choices answer each copy of the late inputs separately. Those for the last copy keep their names.
        *others, last = self._copies.values()
        for copy in (*others, last):
            values = {late: model(renamed) for late, renamed in copy.items()}
            apart = {} if copy is last else {choice: self._like(choice) for choice in game.late_choices}
            opponent.add(alg.not_(alg.substitute([self._goal], fixed | values | apart)[0]))
        answer = opponent.check(budget=budget)
        if answer is Answer.SAT:
            game.replies.append(self._generalise(opponent, last, budget))
        return answer

    def _generalise(self, opponent: Solver, copy: dict[Term, Term], budget: Budget) -> Reply:
        """Prefer choices that equal likely terms, then those that equal any known term; keep the rest as constants."""
        alg, game = self._alg, self._game
        renaming = {late: renamed for late, renamed in copy.items() if late != renamed}

        def by_value(terms: Sequence[Term]) -> dict[Term, Term]:
            values = map(self.solver.model_term, alg.substitute(list(terms), renaming))
            return dict(reversed(list(zip(values, terms, strict=True))))

        early_pool = by_value(game.early_pool)
        pools = dict.fromkeys(game.early_choices, early_pool)
        pools |= dict.fromkeys(game.late_choices, early_pool | by_value(game.late_pool))
        likely = {choice: by_value(game.likely.get(choice, ())) for choice in pools}
        known = {choice: pool | likely[choice] for choice, pool in pools.items()}
        found = {choice: opponent.model_term(choice) for choice in pools}
        for options in (likely, known):
            fitting = {
                choice: [value for value in options[choice] if value.sort() == choice.sort()] for choice in pools
            }
            wishes = [
                alg.any(*(alg.eq(choice, value) for value in values)) for choice, values in fitting.items() if values
            ]
            if wishes and opponent.check(*wishes, budget=budget) is Answer.SAT:
                found = {choice: opponent.model_term(choice) for choice in pools}
                break
        return Reply({choice: known[choice].get(value, value) for choice, value in found.items()})

    def _quantifiers_say_no(self, budget: Budget) -> bool:
        """The engine can solve for a choice, which matching values never will: `undef + x` may be any number."""
        if self._tried_quantifiers:
            return False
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
        solver.add(formula, *alg.substitute(self._facts, dict(game.replies[0].terms)))
        return solver.check(budget=Budget(_QUANTIFIER_WORK, budget.deadline)) is Answer.UNSAT
