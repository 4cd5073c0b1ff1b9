"""Solves exists-forall formulas by counterexample-guided inductive synthesis (CEGIS) of Skolem terms.

The question has the form: are there inputs such that, for all *early* choices, there are *late* inputs such that, for
all remaining choices, the goal holds? The universal choices are instantiated with Skolem terms. If the goal cannot hold
under even a few instantiations, the answer is no. If it can, a second query looks for choices that refute the model. If
there are none, the answer is yes; else the model becomes an example from which a better instantiation is learnt.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bitwuzla import Kind

from burnish.smt.solver import UNLIMITED, Answer, Budget, Solver, Term
from burnish.smt.synthesis import Synthesis, TermSource

#: When this many instantiations have been kept, the solver's own quantifier engine gets one try.
_PATIENCE = 3
_QUANTIFIER_WORK = 3000
_MOST_INSTANTIATIONS = 24
_MOST_ROUNDS = 32
_BUDGETED_ROUNDS = 8


@dataclass(frozen=True)
class SkolemTerms:
    """A term for each of the universal choices. Those for early choices mention no late input."""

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
    instantiations: list[SkolemTerms]
    #: For each choice, the terms that it may well need.
    candidates: Mapping[Term, Sequence[Term]] = field(default_factory=dict)


class Cegis:
    """`facts` hold whatever is chosen. With `wanted`, a model satisfies that too, and shows the first instantiation."""

    def __init__(
        self,
        alg: TermSource,
        problem: ExistsForall,
        goal: Term,
        facts: Sequence[Term],
        wanted: Sequence[Term] | None = None,
    ) -> None:
        self._alg, self._problem, self._goal = alg, problem, goal
        self._facts = list(facts)
        first = dict(problem.instantiations[0].terms)
        self._depends_on_choices = alg.substitute([goal], first)[0] != goal
        self._fixed = [*alg.substitute(list(wanted or ()), first)]
        self._fixed += [] if wanted is None else [alg.eq(*pair) for pair in first.items()]
        self._reserves = problem.instantiations[1:]
        #: The instantiations that the goal must hold under. The last is on trial while a synthesis is under way.
        self._instantiations = [problem.instantiations[0]]
        self._synthesis: Synthesis | None = None
        self._keeps_first = wanted is not None or bool(self._reserves)
        self._tried_quantifiers = False
        #: Equations that fix the inputs to those of a model which no choices refute.
        self._witness: list[Term] = []
        self._restart()

    def find(self, *assumptions: Term, budget: Budget = UNLIMITED) -> Answer:
        """After SAT, `solver` holds the model. A budget of work is for each query, and allows only a few."""
        if not self._depends_on_choices:
            return self.solver.check(*assumptions, budget=budget)
        if self._witness and self._try(*assumptions, *self._witness, budget=budget) is Answer.SAT:
            return Answer.SAT
        for _ in range(_MOST_ROUNDS if budget.work is None else _BUDGETED_ROUNDS):
            answer = self._try(*assumptions, budget=budget)
            if answer is not None:
                return answer
            if self._reserves:
                self._add(self._reserves.pop(0))
            elif budget.is_late or len(self._instantiations) >= _MOST_INSTANTIATIONS or not self._learn(budget):
                break
            if len(self._instantiations) > _PATIENCE and not self._tried_quantifiers:
                answer = self._ask_quantifiers(assumptions, budget)
                if answer is Answer.UNSAT or (
                    answer is Answer.SAT and self._try(*assumptions, *self._witness, budget=budget) is answer
                ):
                    return answer
        return Answer.UNKNOWN

    def _try(self, *assumptions: Term, budget: Budget) -> Answer | None:
        """None if there is a model, but some choices refute it."""
        answer = self.solver.check(*assumptions, budget=budget)
        if answer is not Answer.SAT:
            return answer
        refuted = self._can_be_refuted(budget)
        if refuted is Answer.UNSAT:
            self._remember(self.solver)
            return Answer.SAT
        return None if refuted is Answer.SAT else Answer.UNKNOWN

    def _remember(self, solver: Solver) -> None:
        inputs = (*self._problem.inputs, *self._problem.late_inputs)
        self._witness = [self._alg.eq(each, solver.model_term(each)) for each in inputs]

    def value(self, term: Term) -> int:
        """In the last model, under the first instantiation."""
        return self.solver.value(self._alg.substitute([term], dict(self._problem.instantiations[0].terms))[0])

    def _restart(self) -> None:
        self.solver: Solver = self._alg.solver()
        self.solver.add(*self._fixed)
        #: A copy of the late inputs for each way of making the early choices; the latest instantiation's comes last.
        self._copies: dict[tuple[Term, ...], dict[Term, Term]] = {}
        instantiations, self._instantiations = self._instantiations, []
        for instantiation in instantiations:
            self._add(instantiation)

    def _add(self, instantiation: SkolemTerms) -> None:
        alg, problem = self._alg, self._problem
        self._instantiations.append(instantiation)
        early = tuple(instantiation.terms[choice] for choice in problem.early_choices)
        fresh = {late: self._like(late) if self._copies else late for late in problem.late_inputs}
        copy = self._copies[early] = self._copies.pop(early, fresh)
        instance = alg.substitute([self._goal, *self._facts, *instantiation.given], dict(instantiation.terms))
        self.solver.add(*alg.substitute(instance, {late: other for late, other in copy.items() if late != other}))

    def _like(self, variable: Term) -> Term:
        return self._alg.manager.mk_const(variable.sort())

    def _examples(self) -> list[dict[Term, Term]]:
        """The model, once with each copy of the late inputs."""
        model = self.solver.model_term
        fixed = {term: model(term) for term in (*self._problem.inputs, *self._alg.functions())}
        return [fixed | {late: model(other) for late, other in copy.items()} for copy in self._copies.values()]

    def _can_be_refuted(self, budget: Budget) -> Answer:
        """The late choices are made for each copy of the late inputs separately."""
        alg, refuter = self._alg, self._alg.solver()
        for example in self._examples():
            apart = {choice: self._like(choice) for choice in self._problem.late_choices}
            refuter.add(alg.not_(alg.substitute([self._goal], example | apart)[0]))
        return refuter.check(budget=budget)

    def _learn(self, budget: Budget) -> bool:
        """Mend the latest instantiation so that it refutes this model too. If none refutes them all, begin another."""
        alg, problem = self._alg, self._problem
        example = self._examples()[-1]
        renaming = {late: other for late, other in list(self._copies.values())[-1].items() if late != other}
        terms = list(dict.fromkeys(term for options in problem.candidates.values() for term in options))
        values = dict(zip(terms, map(self.solver.model_term, alg.substitute(terms, renaming)), strict=True))
        refutation = alg.not_(alg.substitute([self._goal], example)[0])
        latest = self._instantiations[-1].terms
        mended = self._synthesis.learn(refutation, values, latest, budget) if self._synthesis else None
        replaces = mended is not None or (self._synthesis is None and not self._keeps_first)
        if mended is None:
            self._synthesis = Synthesis(alg, problem.candidates)
            mended = self._synthesis.learn(refutation, values, problem.instantiations[-1].terms, budget)
        if mended is None:
            return False
        if replaces:
            self._instantiations[-1] = SkolemTerms(mended)
            self._restart()
        else:
            self._add(SkolemTerms(mended))
        return True

    def _ask_quantifiers(self, assumptions: Sequence[Term], budget: Budget) -> Answer:
        """The engine can solve for a choice, which picking among terms never will: `undef + x` may be any number."""
        self._tried_quantifiers = True
        alg, problem, formula = self._alg, self._problem, self._goal
        layers = [(Kind.FORALL, problem.late_choices)]
        if problem.early_choices:
            layers += [(Kind.EXISTS, problem.late_inputs), (Kind.FORALL, problem.early_choices)]
        for kind, constants in layers:
            bound = {constant: alg.manager.mk_var(constant.sort()) for constant in constants}
            if bound:
                formula = alg.manager.mk_term(kind, [*bound.values(), *alg.substitute([formula], bound)])
        solver = alg.solver()
        solver.add(
            formula, *assumptions, *self._fixed, *alg.substitute(self._facts, dict(problem.instantiations[0].terms))
        )
        answer = solver.check(budget=Budget(_QUANTIFIER_WORK, budget.deadline))
        if answer is Answer.SAT:
            self._remember(solver)
        return answer
