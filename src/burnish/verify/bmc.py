"""Bounded model checking: looks for a counterexample, with each loop unrolled."""

from dataclasses import replace

from burnish.errors import Unsupported
from burnish.ir.cfg import CFG
from burnish.verify.prover import Problem
from burnish.verify.verdict import Judgement, Verdict
from burnish.verify.whole import Attempt, decide, harm_from_undef

_BOUNDS = (2, 4, 8)


def refute(problem: Problem) -> Judgement | None:
    """A judgement of `refuted`, or None."""
    assumptions = replace(problem.assumptions, stores_retype=True)
    attempt = Attempt(problem.source, problem.target, assumptions, problem.deadline)
    has_loops = any(CFG(function).retreating_edges for function in (problem.source, problem.target))
    for bound in (assumptions.unroll,) if assumptions.unroll is not None else _BOUNDS[: 3 if has_loops else 1]:
        try:
            judgement = decide(replace(attempt, unroll=bound))
        except Unsupported:
            return None
        if judgement.verdict is Verdict.PROVED and assumptions.undef_inputs and not assumptions.from_c:
            judgement = harm_from_undef(attempt) or judgement
        if judgement.verdict is not Verdict.BOUNDED:
            return judgement if judgement.verdict is Verdict.REFUTED else None
    return None
