"""Bounded model checking: asks the solver for inputs on which one of the kernel's obligations fails.

A failed obligation need not be a difference. The interpreter runs both sides on those inputs, and decides.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.semantics.expansions.library import has_expansion
from burnish.smt.cegis import Cegis
from burnish.smt.solver import Answer, Budget, Term
from burnish.verify.counterexample.formula import InputFormula
from burnish.verify.counterexample.model import Model, include_inputs
from burnish.verify.counterexample.replay import GuidedTargetRun, SampleSourceRun
from burnish.verify.counterexample.unrolling import Unrolling
from burnish.verify.kernel.check import Checker
from burnish.verify.kernel.run import Rejected
from burnish.verify.prover import Problem
from burnish.verify.search.layout import layouts
from burnish.verify.testing.comparison import Reason
from burnish.verify.testing.trials import Trials, is_testable
from burnish.verify.verdict import Judgement
from burnish.workers.cpu_timeout import OutOfTime

_BOUNDS = (1, 2, 4, 8, 16, 32, 64)
#: A bound above the usual is tried only if the one before it took less than so many seconds.
_USUAL_BOUND, _CHEAP_SECONDS = 4, 0.3
#: Undef inputs make the query far harder, and seldom need many iterations.
_BOUND_WITH_UNDEF = 2
#: Of the time that is left, where another kind of input is still to be tried.
_SHARE = 0.7
#: For each bound and each set of restrictions on the inputs.
_MOST_MODELS = 6
#: For one query. It seldom binds, but a budget of work also limits the rounds of the exists-forall search.
_SOLVER_WORK = 10_000_000
#: The interpreter's steps in one run.
_FUEL = 20_000
#: The obligations that compare what the two sides show, and how the interpreter then finds them to differ.
_DIFFERENCES = {
    "the result may differ": (Reason.RESULT, Reason.POISON),
    "an argument may differ": (Reason.ARGUMENTS,),
    "memory may differ": (Reason.MEMORY,),
}


def refute(problem: Problem) -> Judgement | None:
    """A judgement of `refuted`, or None."""
    if not is_testable(problem.source, problem.target, problem.assumptions):
        return None
    with suppress(Unsupported, Rejected, OutOfTime):
        for checker, unrolling, share in _unrollings(problem):
            if refutation := _Search(problem.with_share(share), checker, unrolling).refutation():
                return refutation
    return None


def _unrollings(problem: Problem) -> Iterator[tuple[Checker, Unrolling, float]]:
    """The cheapest first, each with its share of the time that is left."""
    assumptions = problem.assumptions
    plain = _checker(replace(problem, assumptions=replace(assumptions, undef_inputs=False)))
    needs_undef = assumptions.undef_inputs
    bounds = _BOUNDS if assumptions.unroll is None else (assumptions.unroll,)
    for bound in bounds:
        started, unrolling = time.process_time(), Unrolling(plain.context, bound)
        yield plain, unrolling, _SHARE if needs_undef else 1
        is_expensive = bound >= _USUAL_BOUND and time.process_time() - started > _CHEAP_SECONDS
        is_last = is_expensive or not unrolling.run.is_truncated or bound == bounds[-1]
        if needs_undef and (is_last or bound >= _BOUND_WITH_UNDEF):
            needs_undef, general = False, _checker(problem)
            yield general, Unrolling(general.context, bound), 1 if is_last else _SHARE
        if is_last:
            return


def _checker(problem: Problem) -> Checker:
    """The interpreter runs every callee that is defined, so all are inlined if they can be."""
    likeliest = replace(next(layouts(problem.source, problem.target)), folds_as_llvm=False)
    try:
        return problem.checker(replace(likeliest, inlined=None, elided=frozenset()))
    except Unsupported:
        return problem.checker(likeliest)


class _Failure(NamedTuple):
    condition: Term
    reasons: tuple[Reason, ...] = ()


class _Search:
    def __init__(self, problem: Problem, checker: Checker, unrolling: Unrolling) -> None:
        self._problem, self._formula = problem, InputFormula(unrolling)
        formula, run = self._formula, unrolling.run
        failures = [
            _Failure(formula.failure([goal]), _DIFFERENCES.get(each.failure, ()))
            for each in run.obligations
            for goal in each.goals()
        ]
        if checker.obstacle:
            # An attribute that the target adds may be broken on any path.
            paths = dict.fromkeys(step.guard for step in (*unrolling.target.observations, *unrolling.target.loads))
            failures += [_Failure(formula.of(guard)) for guard in (*paths, run.context.terms.true)]
        self._failures = [each for each in dict.fromkeys(failures) if each.condition != formula.alg.false]
        self._is_defined = formula.alg.not_(formula.failure(run.facts.assumptions))
        include_inputs(formula)
        self._levels = formula.restrictions()

    def refutation(self) -> Judgement | None:
        for restrictions in self._levels:
            waiting = self._failures
            for _ in range(_MOST_MODELS):
                if (search := self._solve(waiting, restrictions)) is None:
                    break
                failed = next(each for each in waiting if search.value(each.condition))
                if found := self._replay(search):
                    return found
                waiting = [each for each in waiting if each is not failed]
            if waiting is not self._failures and (found := self._replay_one_choice(restrictions)):
                return found
        return None

    def _solve(self, failures: list[_Failure], restrictions: list[Term]) -> Cegis | None:
        """Inputs on which, whatever the source chooses, it is defined and one of these fails."""
        formula, alg = self._formula, self._formula.alg
        if not failures:
            return None
        search = formula.query(alg.all(self._is_defined, alg.any(*(each.condition for each in failures))), restrictions)
        answer = search.find(budget=Budget(_SOLVER_WORK, self._problem.deadline))
        search.solver.write(self._problem.assumptions.query_log, answer)
        formula.run.context.queries.check_time()
        return search if answer is Answer.SAT else None

    def _model(self, search: Cegis) -> Model:
        return Model(self._formula, search.value, self._problem.source, self._problem.target)

    def _trials(self, model: Model, is_exact: bool) -> Trials:
        trials = Trials(self._problem.source, self._problem.target, _FUEL)
        trials.start_target = partial(GuidedTargetRun, choices=model.target_choices(), is_exact=is_exact)
        return trials

    def _replay(self, search: Cegis) -> Judgement | None:
        """The interpreter alone judges, and covers all the source's choices."""
        model = self._model(search)
        trials = self._trials(model, is_exact=False)
        refutation = trials.confirmed(model.inputs)
        return refutation and trials.shrunk(model.inputs, refutation)

    def _replay_one_choice(self, restrictions: list[Term]) -> Judgement | None:
        """Where the source has too many choices for that, the solver covers them and the interpreter runs one.

        So the formula must be exact, and the interpreter must find the kind of difference that the solver has shown.
        Undefined behaviour of the target always counts, since the source has none under any choice.
        """
        formula, source = self._formula, self._formula.unrolling.source
        is_deterministic = not formula.run.context.terms.varying and not formula.run.choices
        if is_deterministic or not formula.is_exact or formula.alg.approximated:
            return None
        # What a library function makes of undef is not the expansion's to say.
        calls = self._problem.source.having(("call",))
        if formula.is_undef and any(has_expansion(call.callee or "") for call in calls):
            return None
        # The kernel compares type tags too, and memory that a callee or the caller may be unable to reach.
        has_tags = any("tbaa" in each.metadata for each in formula.run.context.target.function.instructions())
        is_memory_exact = not (has_tags or source.calls or source.allocations)
        for reasons in dict.fromkeys(each.reasons for each in self._failures):
            alike = [each for each in self._failures if each.reasons == reasons]
            is_exact = is_memory_exact or Reason.MEMORY not in reasons
            if is_exact and (search := self._solve(alike, restrictions + formula.quiet_calls)):
                model = self._model(search)
                model.fix_objects()
                trials = self._trials(model, is_exact=bool(reasons))
                trials.start_source = lambda function, inputs, fuel, tape: SampleSourceRun(function, inputs, fuel)
                if (found := trials.confirmed(model.inputs)) and found.reason in (*reasons, Reason.UNDEFINED):
                    return found
        return None
