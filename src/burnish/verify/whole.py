"""Decides a pair by encoding each function whole, with its loops unrolled."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

from burnish.errors import Unsupported
from burnish.ir.model import Function
from burnish.smt.cegis import Cegis
from burnish.smt.solver import Answer, Budget, Term
from burnish.verify.encoding.boundary import encode
from burnish.verify.encoding.folding import FoldingTerms
from burnish.verify.encoding.run import Run
from burnish.verify.encoding.values import AGAIN
from burnish.verify.encoding.world import World
from burnish.verify.question import Question
from burnish.verify.shrinking import ordinary_inputs, shrink
from burnish.verify.verdict import Assumptions, Judgement, Verdict

#: In instructions. There is little hope of encoding a larger function whole.
HUGE = 150
#: The solver's work on a query in which products and quotients are uninterpreted.
_ABSTRACT_WORK = 100_000
#: Its work on a query that only makes the answer more precise.
_SIDE_WORK = 1000
_ORDINARY_WORK = 100_000
_MOST_LANES_SPLIT = 3
_ONLY_IN_LLVM = (
    "the only difference found is in padding, or in the provenance or poison of bytes, which C does not show"
)


@dataclass(frozen=True)
class Attempt:
    source: Function
    target: Function
    assumptions: Assumptions
    #: On the clock of `time.process_time`.
    deadline: float | None = None
    #: How many times each loop may go back to its header.
    unroll: int = 0
    #: Which defined callees to execute. The others count as outside code, which serves a proof only.
    inlines: Callable[[Function], bool] = lambda callee: True
    #: The lanes of arguments that are undef. None leaves it to the solver.
    undef_lanes: tuple[tuple[int, int], ...] | None = None
    undef_outside: bool = False

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.process_time() > self.deadline

    def ask(self, *, abstract: bool = False) -> Question:
        world = World(self.source, self.target, self.assumptions, FoldingTerms(abstract))
        world.undef_lanes, world.undef_outside = self.undef_lanes, self.undef_outside
        target = encode(Run(world, self.target, is_source=False, inlines=self.inlines), self.unroll)
        source = encode(Run(world, self.source, is_source=True, inlines=self.inlines), self.unroll)
        return Question(source, target)

    def find(self, search: Cegis, work: int | None = None) -> Answer:
        return search.find(budget=Budget(work, self.deadline))


def decide(attempt: Attempt) -> Judgement:
    """Arguments that are undef cost far more than others and seldom matter, so they come last.

    Raises Unsupported for what is not modelled.
    """
    plain = replace(attempt, undef_lanes=())
    judgement = _judge(plain, plain.ask())
    if judgement.verdict not in (Verdict.PROVED, Verdict.BOUNDED):
        return judgement
    for case in _undef_cases(attempt):
        question = case.ask()
        further = judgement if _draws_once(question) else _judge(case, question)
        if further.verdict is Verdict.UNKNOWN:
            return replace(
                further, reason=f"{further.reason}, though there is no difference unless an argument is undef"
            )
        if further.verdict is Verdict.REFUTED:
            return further
        judgement = further if further.verdict is Verdict.BOUNDED else judgement
    return judgement


def _undef_cases(attempt: Attempt) -> Iterator[Attempt]:
    """Each set of lanes that may be undef, if there are few; else one case that leaves it to the solver."""
    world = World(attempt.source, attempt.target, attempt.assumptions)
    used = attempt.source.users().keys() | attempt.target.users().keys()
    lanes = [
        (index, place)
        for index, argument in enumerate(world.arguments)
        for place, flag in enumerate(argument.undef)
        if flag != world.alg.false
        and any(
            each in used or each.attributes
            for each in (attempt.source.arguments[index], attempt.target.arguments[index])
        )
    ]
    if len(lanes) > _MOST_LANES_SPLIT:
        yield replace(attempt, undef_lanes=None)
        return
    for count in range(1, len(lanes) + 1):
        yield from (replace(attempt, undef_lanes=chosen) for chosen in combinations(lanes, count))


def _draws_once(question: Question) -> bool:
    """If the target draws just once from each undef argument, the source can draw the same value every time.

    That is an execution on defined arguments. But it may not base a frozen choice on what an observer draws later.
    """
    drawn = [choice for choice in question.target.choices if choice.origin.startswith("argument") and choice.path]
    if len({choice.origin for choice in drawn}) < len(drawn) or any(AGAIN in choice.path for choice in drawn):
        return False
    return all(choice.frozen for choice in drawn) or not any(choice.frozen for choice in question.source.choices)


def _judge(attempt: Attempt, question: Question) -> Judgement:
    if question.alg.has_hard_arithmetic:
        abstract = attempt.ask(abstract=True)
        if attempt.find(abstract.any_difference(), _ABSTRACT_WORK) is Answer.UNSAT:
            return _no_difference(attempt, question)
    search = question.any_difference()
    # Unrolled loops over memory make the hardest queries, and their bugs seldom need unusual inputs.
    ordinary = ordinary_inputs(question.source) if question.source.cuts and question.source.accesses else []
    if ordinary and search.find(*ordinary, budget=Budget(_ORDINARY_WORK, attempt.deadline)) is Answer.SAT:
        answer = Answer.SAT
    else:
        answer, ordinary = attempt.find(search), []
    if answer is Answer.SAT:
        obstacle = next((each.what for each in question.failures if search.value(each.condition)), "where blocks lie")
        refutation = _refute(attempt, question, obstacle, ordinary)
        if refutation.verdict is Verdict.REFUTED or not question.has_details:
            return refutation
        answer = attempt.find(question.any_difference(details=True))
        if answer is Answer.SAT:
            return refutation
    return _no_difference(attempt, question) if answer is Answer.UNSAT else _gave_up(attempt)


def _gave_up(attempt: Attempt) -> Judgement:
    reason = "out of time" if attempt.is_late else "cannot find the choices with which the source matches the target"
    return Judgement(Verdict.UNKNOWN, reason)


def _no_difference(attempt: Attempt, question: Question) -> Judgement:
    if question.cut != question.alg.false and attempt.find(question.longer_run(), _SIDE_WORK) is not Answer.UNSAT:
        reason = f"no difference within {attempt.unroll} iterations of each loop"
        return Judgement(Verdict.BOUNDED, reason, bound=attempt.unroll)
    vacuous = _vacuous(attempt, question) if attempt.undef_lanes == () else None
    return vacuous or Judgement(Verdict.PROVED, "the target refines the source")


def vacuous_proof(attempt: Attempt) -> Judgement | None:
    """A judgement that says so, if the source goes wrong on every input before any loop goes round."""
    try:
        return _vacuous(attempt, replace(attempt, target=attempt.source, undef_lanes=()).ask())
    except Unsupported:
        return None


def harm_from_undef(attempt: Attempt) -> Judgement | None:
    """A refutation, if only the target goes wrong on an undef that is in memory or that a call returns.

    Proofs allow for poison there. That leaves a source that goes wrong on poison and yet masks undef away.
    """
    attempt = replace(attempt, undef_lanes=(), undef_outside=True)
    try:
        question = attempt.ask()
    except Unsupported:
        return None
    is_exposed = any(AGAIN in choice.path for choice in question.target.choices)
    if not is_exposed or attempt.find(question.any_difference(details=True), _ORDINARY_WORK) is not Answer.SAT:
        return None
    return _refute(attempt, question, "a use of what may be undef", [])


def _vacuous(attempt: Attempt, question: Question) -> Judgement | None:
    faults = question.source.faults
    if not faults or attempt.find(question.defined_run(), _SIDE_WORK) is not Answer.UNSAT:
        return None
    causes = " or ".join(dict.fromkeys(faults.values()))
    return Judgement(Verdict.PROVED, f"but only because the source always goes wrong: {causes}")


def _refute(attempt: Attempt, question: Question, obstacle: str, given: list[Term]) -> Judgement:
    from burnish.verify.comparison import Inconclusive, confirm
    from burnish.verify.scenarios import Model

    opaque = question.source.opaque_callees | question.target.opaque_callees
    inexact = sorted(question.alg.approximated | {f"@{callee.name}" for callee in opaque})
    if inexact:
        return Judgement(Verdict.UNKNOWN, f"not modelled exactly: {', '.join(inexact)}")
    from_c = attempt.assumptions.from_c
    search = question.real_difference(*given, as_c=from_c)
    answer = attempt.find(search)
    if answer is Answer.UNSAT and from_c and attempt.find(question.real_difference(*given)) is Answer.SAT:
        return Judgement(Verdict.UNKNOWN, _ONLY_IN_LLVM)
    if answer is Answer.UNSAT:
        return Judgement(Verdict.UNKNOWN, f"cannot justify {obstacle}, nor show it to be wrong")
    if answer is Answer.UNKNOWN or not shrink(search, question.source, question.target, attempt.deadline):
        return _gave_up(attempt)
    try:
        difference = confirm(question.refinement, Model(question.world, search.solver))
    except Inconclusive as gap:
        return Judgement(Verdict.UNKNOWN, f"not modelled: {gap}")
    if difference is None:
        return Judgement(Verdict.UNKNOWN, f"cannot justify {obstacle}, and the interpreter sees no difference")
    return Judgement(Verdict.REFUTED, difference.reason, difference.counterexample, scenario=difference.scenario)
