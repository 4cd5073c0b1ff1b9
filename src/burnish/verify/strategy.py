"""The verdict on one pair of functions: test, then prove, then look for a counterexample, then bound."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from burnish.ir.cfg import CFG
from burnish.ir.model import Function, instruction_count
from burnish.verify.bmc import refute
from burnish.verify.kernel.check import Proof, conclude, prove_unchanged
from burnish.verify.prover import NoProof, Problem, prove, unrolled
from burnish.verify.testing import find_difference
from burnish.verify.testing.trials import has_room
from burnish.verify.verdict import Assumptions, Judgement, Verdict

#: The bounds that are tried in turn when the user gives none, each only if the last was cheap.
_BOUNDS = (2, 4, 8, 16, 32)
_CHEAP_SECONDS = 0.15
#: A bound after the first is given up after so long.
_MOST_SECONDS = 1.0
#: In instructions. Only for a function that is not large is time kept back from the proof.
_SMALL, _LARGE = 40, 150
#: The interpreter's steps on more inputs: before a proof with loops, and after any other has failed.
_MORE_TESTING = 3000
#: Reading through the log of memory recurses once for each write.
_RECURSION_LIMIT = 100_000


class _Shares(NamedTuple):
    """Of the time that is left when each step begins."""

    proof: float
    refutation: float
    bounding: float


def _shares(size: int, has_loops: bool, from_c: bool) -> _Shares:
    if from_c:
        # It has had a directed search too.
        return _Shares(0.85 if size <= _LARGE else 1, 0.6 if has_loops else 1, 1)
    if size <= _SMALL:
        return _Shares(0.6, 0.6 if has_loops else 1, 1)
    # In more IR than that, the solver finds a counterexample soon or not at all.
    return _Shares(0.65 if size <= _LARGE else 1, 0.25, 0.3)


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Only for the proof: left raised, the limit would let deeply nested input overflow the stack of C code."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


@deep_recursion()
def judge(source: Function, target: Function, assumptions: Assumptions, deadline: float | None = None) -> Judgement:
    """Does `target` refine `source`? `deadline` is on the clock of `time.process_time`, and is kept only roughly."""
    if source.signature is not target.signature:
        return Judgement(Verdict.UNKNOWN, f"the types differ: {source.signature} and {target.signature}")
    assumptions = _for_inputs(assumptions)
    if proof := prove_unchanged(source, target):
        return _proved(proof, assumptions, "it is unchanged, as is all that it refers to")
    has_loops = any(CFG(function).retreating_edges for function in (source, target))
    # A proof with loops is slow to fail.
    difference: Judgement | None
    if difference := find_difference(source, target, assumptions, work=_MORE_TESTING if has_loops else None):
        return difference
    problem = Problem(source, target, assumptions, deadline)
    size = max(instruction_count(function.blocks) for function in (source, target))
    shares = _shares(size, has_loops, assumptions.from_c)
    try:
        return _proved(prove(problem.with_share(shares.proof)), assumptions)
    except NoProof as failure:
        reason = str(failure)
    if not has_room(source.module):
        reason += ", and with such narrow pointers no counterexample is sought"
    if not problem.is_late:
        difference = None if has_loops else find_difference(source, target, assumptions, work=_MORE_TESTING)
        difference = difference or refute(problem.with_share(shares.refutation))
    if has_loops and not difference:
        difference = _bounded(problem.with_share(shares.bounding), reason)
    return difference or Judgement(Verdict.UNKNOWN, reason)


@deep_recursion()
def judge_by_proof(source: Function, target: Function, assumptions: Assumptions, deadline: float | None) -> Judgement:
    """For edited copies, which the interpreter need not be able to run."""
    try:
        return _proved(prove(Problem(source, target, _for_inputs(assumptions), deadline)), assumptions)
    except NoProof as failure:
        return Judgement(Verdict.UNKNOWN, str(failure))


def _for_inputs(assumptions: Assumptions) -> Assumptions:
    """In C only the proofs of a function's callees allow for undef, which it may leave in their memory."""
    return replace(assumptions, undef_inputs=False) if assumptions.from_c else assumptions


def _proved(proof: Proof, assumptions: Assumptions, reason: str = "the target refines the source") -> Judgement:
    if proof.is_vacuous and assumptions.from_c:
        return Judgement(Verdict.UNKNOWN, "the source always has undefined behaviour", is_vacuous=True)
    if proof.is_vacuous:
        reason = "but only because the source always has undefined behaviour"
    elif proof.parts:
        others = f" and {len(proof.parts) - 1} more" if len(proof.parts) > 1 else ""
        reason = f"modularly, with a proof of @{min(proof.parts)}{others}"
    return Judgement(Verdict.PROVED, reason, executed=proof.executed)


def _bounded(problem: Problem, reason: str) -> Judgement | None:
    best, unroll = None, problem.assumptions.unroll
    for bound in _BOUNDS if unroll is None else (unroll,):
        started = time.process_time()
        if (refinement := unrolled(problem.within(_MOST_SECONDS) if best else problem, bound)) is None:
            break
        if proof := conclude(refinement, {}):
            return _proved(proof, problem.assumptions)
        if not refinement.assumed:
            found = f"no difference within {bound} iterations of each loop; for a proof, {reason}"
            best = Judgement(Verdict.BOUNDED, found, bound=bound)
        if time.process_time() - started > _CHEAP_SECONDS:
            break
    return best
