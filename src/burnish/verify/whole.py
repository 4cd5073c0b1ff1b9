"""Decides a pair by encoding each function whole, with its loops unrolled."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from burnish.ir.model import Function
from burnish.smt.search import Search
from burnish.smt.solver import Answer, Budget
from burnish.verify.encoding.boundary import encode
from burnish.verify.encoding.folding import FoldingTerms
from burnish.verify.encoding.run import Run
from burnish.verify.encoding.world import World
from burnish.verify.question import Question
from burnish.verify.shrinking import shrink
from burnish.verify.verdict import Assumptions, Judgement, Verdict

#: The solver's work on a query before products and quotients are tried as uninterpreted functions, and then.
_FIRST_WORK = 1500
_ABSTRACT_WORK = 5000
#: Its work on a query that only makes the answer more precise.
_SIDE_WORK = 1000

OUT_OF_TIME = Judgement(Verdict.UNKNOWN, "out of time")


@dataclass(frozen=True)
class Attempt:
    source: Function
    target: Function
    assumptions: Assumptions
    #: On the clock of `time.monotonic`.
    deadline: float | None = None
    #: How many times each loop may go back to its header.
    unroll: int = 0
    #: Which defined callees to execute. The others count as outside code, which serves a proof only.
    inlines: Callable[[Function], bool] = lambda callee: True

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() > self.deadline

    def ask(self, *, abstract: bool = False) -> Question:
        world = World(self.source, self.target, self.assumptions, FoldingTerms(abstract))
        target = encode(Run(world, self.target, is_source=False, inlines=self.inlines), self.unroll)
        source = encode(Run(world, self.source, is_source=True, inlines=self.inlines), self.unroll)
        return Question(source, target)

    def find(self, search: Search, work: int | None = None) -> Answer:
        return search.find(budget=Budget(work, self.deadline))


def decide(attempt: Attempt) -> Judgement:
    """Inputs that are undef cost far more than others and seldom matter, so they come last. May raise Unsupported."""
    plain = replace(attempt, assumptions=replace(attempt.assumptions, undef_inputs=False))
    question = plain.ask()
    judgement = _judge(plain, question)
    if judgement.verdict not in (Verdict.PROVED, Verdict.BOUNDED) or not _may_be_undef(attempt):
        return judgement
    harder = attempt.ask()
    if _draws_once(harder):
        return judgement
    further = _judge(attempt, harder, undef_only=True)
    if further.verdict is Verdict.UNKNOWN:
        return replace(further, reason=f"{further.reason}, though there is no difference unless an argument is undef")
    return judgement if further.verdict is Verdict.PROVED else further


def _may_be_undef(attempt: Attempt) -> bool:
    world = World(attempt.source, attempt.target, attempt.assumptions)
    return any(flag != world.alg.false for argument in world.arguments for flag in argument.undef)


def _draws_once(question: Question) -> bool:
    """If the target draws just once from each undef argument, the source can draw the same value every time.

    That is an execution on defined arguments. But it may not base a frozen choice on what an observer draws later.
    """
    drawn = [choice for choice in question.target.choices if choice.origin.startswith("argument") and choice.path]
    if len({choice.origin for choice in drawn}) < len(drawn):
        return False
    return all(choice.frozen for choice in drawn) or not any(choice.frozen for choice in question.source.choices)


def _judge(attempt: Attempt, question: Question, undef_only: bool = False) -> Judgement:
    def given(question: Question) -> list[object]:
        flags = (flag for argument in question.world.arguments for flag in argument.undef)
        return [question.alg.any(*flags)] if undef_only else []

    search = question.any_difference(*given(question))
    answer = attempt.find(search, _FIRST_WORK if question.alg.has_hard_arithmetic else None)
    if answer is Answer.UNKNOWN and not attempt.is_late:
        abstract = attempt.ask(abstract=True)
        if attempt.find(abstract.any_difference(*given(abstract)), _ABSTRACT_WORK) is Answer.UNSAT:
            return _no_difference(attempt, abstract, undef_only)
        answer = attempt.find(search)
    if answer is Answer.SAT:
        obstacle = next((each.what for each in question.failures if search.value(each.condition)), "where blocks lie")
        refutation = _refute(attempt, question, question.real_difference(*given(question)), obstacle)
        if refutation.verdict is Verdict.REFUTED or not question.has_details:
            return refutation
        answer = attempt.find(question.any_difference(*given(question), details=True))
        if answer is Answer.SAT:
            return refutation
    return _no_difference(attempt, question, undef_only) if answer is Answer.UNSAT else OUT_OF_TIME


def _no_difference(attempt: Attempt, question: Question, undef_only: bool) -> Judgement:
    if question.cut != question.alg.false and attempt.find(question.longer_run(), _SIDE_WORK) is not Answer.UNSAT:
        reason = f"no difference within {attempt.unroll} iterations of each loop"
        return Judgement(Verdict.BOUNDED, reason, bound=attempt.unroll)
    if not undef_only and question.source.faults and attempt.find(question.defined_run(), _SIDE_WORK) is Answer.UNSAT:
        causes = " or ".join(dict.fromkeys(question.source.faults.values()))
        return Judgement(Verdict.PROVED, f"but only because the source always goes wrong: {causes}")
    return Judgement(Verdict.PROVED, "the target refines the source")


def _refute(attempt: Attempt, question: Question, search: Search, obstacle: str) -> Judgement:
    from burnish.verify.comparison import Inconclusive, confirm
    from burnish.verify.scenarios import Model

    inexact = sorted(question.alg.approximated) + [
        f"@{each.name}" for each in question.source.opaque_callees | question.target.opaque_callees
    ]
    if inexact:
        return Judgement(Verdict.UNKNOWN, f"not modelled exactly: {', '.join(inexact)}")
    answer = attempt.find(search)
    if answer is Answer.UNSAT:
        return Judgement(Verdict.UNKNOWN, f"cannot justify {obstacle}, nor show it to be wrong")
    if answer is Answer.UNKNOWN or not shrink(search, question.source, question.target, attempt.deadline):
        return OUT_OF_TIME
    try:
        difference = confirm(question.refinement, Model(question.world, search.solver))
    except Inconclusive as gap:
        return Judgement(Verdict.UNKNOWN, f"not modelled: {gap}")
    if difference is None:
        return Judgement(Verdict.UNKNOWN, f"cannot justify {obstacle}, and the interpreter sees no difference")
    return Judgement(Verdict.REFUTED, difference.reason, difference.counterexample)
