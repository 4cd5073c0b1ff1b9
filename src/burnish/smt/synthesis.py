"""The synthesiser of CEGIS: picks for each variable a candidate term, or a constant, that fits all examples so far."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from burnish.smt.solver import Answer, Budget, Solver, Term, TermManager

_SELECTOR_BITS = 6
_CONSTANT = (1 << _SELECTOR_BITS) - 1
#: The solver's work on each attempt to honour preferences.
_PREFERENCE_WORK = 2000


class TermSource(Protocol):
    manager: TermManager

    def solver(self, **options: object) -> Solver: ...
    def substitute(self, terms: list[Term], replacements: dict[Term, Term]) -> list[Term]: ...
    def functions(self) -> list[Term]: ...
    def variable(self, name: str, bits: int) -> Term: ...
    def ite(self, condition: Term, a: Term, b: Term) -> Term: ...
    def not_(self, condition: Term) -> Term: ...
    def eq(self, a: Term, b: Term) -> Term: ...
    def equals(self, a: Term, value: int) -> Term: ...
    def any(self, *conditions: Term) -> Term: ...


class Synthesis:
    def __init__(self, alg: TermSource, candidates: Mapping[Term, Sequence[Term]]) -> None:
        self._alg = alg
        self._candidates = {variable: options[:_CONSTANT] for variable, options in candidates.items()}
        self._selectors = {variable: alg.variable("selector", _SELECTOR_BITS) for variable in candidates}
        self._solver = alg.solver(produce_unsat_assumptions=True)

    def learn(
        self, example: Term, values: Mapping[Term, Term], preferred: Mapping[Term, Term], budget: Budget
    ) -> dict[Term, Term] | None:
        """A pick that satisfies `example`, in which the candidates have these values, and all earlier ones.

        It keeps as much of `preferred` as it easily can, and after that it avoids constants, which generalise least.
        """
        picked = {variable: self._picked(variable, values) for variable in self._candidates}
        self._solver.add(*self._alg.substitute([example], picked))
        preferences = [self._preferences(variable, preferred[variable]) for variable in self._candidates]
        while assumed := [ranked[0] for ranked in preferences if ranked]:
            answer = self._solver.check(*assumed, budget=Budget(_PREFERENCE_WORK, budget.deadline))
            if answer is Answer.SAT:
                return self._model()
            core = set(self._solver.failed_assumptions() if answer is Answer.UNSAT else assumed)
            if not core:
                return None
            # All preferences of the first rank that conflict are dropped before any of the second is.
            rank = max(len(ranked) for ranked in preferences if ranked and ranked[0] in core)
            preferences = [
                ranked[1:] if len(ranked) == rank and ranked[0] in core else ranked for ranked in preferences
            ]
        return self._model() if self._solver.check(budget=budget) is Answer.SAT else None

    def _picked(self, variable: Term, values: Mapping[Term, Term]) -> Term:
        """When no candidate is selected, the variable itself stands for the constant."""
        term = variable
        for index, candidate in enumerate(self._candidates[variable]):
            term = self._alg.ite(self._alg.equals(self._selectors[variable], index), values[candidate], term)
        return term

    def _preferences(self, variable: Term, preferred: Term) -> list[Term]:
        alg, options = self._alg, self._candidates[variable]
        selected = [alg.equals(self._selectors[variable], index) for index in range(len(options))]
        if not options:
            return []
        same = (test for test, option in zip(selected, options, strict=True) if option == preferred)
        return [next(same, alg.any(*selected)), alg.any(*selected)]

    def _model(self) -> dict[Term, Term]:
        pick = {}
        for variable, options in self._candidates.items():
            index = self._solver.value(self._selectors[variable])
            pick[variable] = options[index] if index < len(options) else self._solver.model_term(variable)
        return pick
