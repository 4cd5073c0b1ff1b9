"""The verifier of counterexample-guided inductive synthesis (CEGIS), to which every search hands its candidates.

A candidate meets the cost model, then the tests, then the prover, then LLVM's code generator.
"""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from burnish.checker.straightline.prover import ProofStatus, justify, with_frozen
from burnish.semantics.expressions import (
    Apply,
    Expr,
    build,
    folded,
    instructions_in,
    literal,
    rebuild,
    with_flags,
)
from burnish.semantics.integers import EDGE_POISON
from burnish.smt.solver import Budget
from burnish.superopt.local_search import is_short
from burnish.superopt.machine import machine_cost
from burnish.superopt.problem import Discovery, MachineCosts, Method, Problem
from burnish.superopt.testset import TestSet
from burnish.workers.cpu_timeout import OutOfTime

#: Of the time that is left, so that one hard candidate does not end the search.
_PROOF_SHARE = 0.6
_CHEAPENING_FLAGS = {"ctlz": EDGE_POISON, "cttz": EDGE_POISON, "udiv": "exact", "sdiv": "exact"}


class Verifier:
    """Holds the best replacement so far. The prover's counterexamples join the tests."""

    def __init__(self, problem: Problem, patience: float = math.inf) -> None:
        self.problem = problem
        #: On the clock of `time.process_time`.
        self.deadline = math.inf
        self.best = problem.goal.source
        #: What a candidate has to beat.
        self.bound = problem.cost(self.best)
        self.discovery: Discovery | None = None
        #: The cheapest candidate that passed the tests and that the prover could not decide.
        self.unproved: Expr | None = None
        #: The costs of those that were turned down although no test tells them from a right one.
        self.set_aside: list[int] = []
        #: The seconds of work after finding a short program, without a better one, at which to give up.
        self._patience = patience
        self._gives_up_at = math.inf
        #: When the work would have begun, had it never been interrupted, and how long it has been so far.
        self._started = time.process_time()
        self._seconds = 0.0
        self._seen: set[Expr] = set()

    @cached_property
    def tests(self) -> TestSet:
        return TestSet(self.problem.goal)

    @contextmanager
    def working_until(self, deadline: float) -> Iterator[None]:
        self.deadline, self._started = deadline, time.process_time() - self._seconds
        try:
            yield
        finally:
            self._seconds = time.process_time() - self._started

    @property
    def is_out_of_patience(self) -> bool:
        return self._seconds > self._gives_up_at

    def check_time(self) -> None:
        """End the search wherever it is, if its time is up. What has been accepted stands."""
        now = time.process_time()
        self._seconds = now - self._started
        if now > self.deadline or self.is_out_of_patience:
            raise OutOfTime

    def has_tests(self, method: Method) -> bool:
        """If no drawn input reaches the source, the prover finds one, or shows that any result will do."""
        if not len(self.tests):
            self.offer(literal(0, self.best.bits), method)
        return len(self.tests) > 0

    def plain(self, expression: Expr) -> Expr:
        """Without flags and freezes, as the searches work on it. Free parts stay as they are."""

        def strip(node: Apply) -> Expr:
            return node.operands[0] if node.name == "freeze" else with_flags(node, ()) if node.op.flags else node

        return rebuild(expression, strip, {node: node for node in self.problem.free})

    def offer_all(self, candidates: Iterable[Expr], method: Method) -> bool:
        """The cheapest first, until one is accepted."""
        return any(self.offer(candidate, method) for candidate in sorted(candidates, key=self.problem.cost))

    def offer(self, candidate: Expr, method: Method) -> bool:
        """Whether it, or a variant that differs only in how it treats poison, is now the best."""
        self.check_time()
        candidate = folded(candidate)
        if candidate in self._seen or self.problem.cost(self._eager(candidate)) >= self.bound:
            return False
        if not self.tests.passes(candidate):
            return False
        self._seen.add(candidate)
        if (proved := self._proved_variant(candidate)) and self._accept(proved, method):
            return True
        if self.tests.passes(candidate, learn=False):
            self.set_aside.append(self.problem.cost(candidate))
        return False

    def _proved_variant(self, candidate: Expr) -> Expr | None:
        """The tests hold no poison, so a candidate that passes them may still let an input's poison through."""
        variants = [self._eager(self._with_source_flags(candidate)), self._with_source_flags(candidate), candidate]
        pending = [variant for variant in dict.fromkeys(variants) if self.tests.passes(variant, learn=False)]
        tried: set[Expr] = set()
        for variant in pending:
            if variant in tried or self.problem.cost(variant) >= self.bound:
                continue
            tried.add(variant)
            variant, proof = justify(self.problem.goal, variant, self._proof_budget())
            if proof:
                return variant
            if proof.status is not ProofStatus.REFUTED:
                self._note_unproved(variant)
                return None
            if poisoned := [node for node, value in proof.counterexample.items() if value is None]:
                pending += [*_short_circuits(variant), with_frozen(variant, poisoned)]
            else:
                self.tests.add(proof.counterexample)
                if not self.tests.passes(candidate, learn=False):
                    return None
        return None

    def _proof_budget(self) -> Budget:
        now = time.process_time()
        return Budget(deadline=now + _PROOF_SHARE * (self.deadline - now))

    def _note_unproved(self, candidate: Expr) -> None:
        if self.unproved is None or self.problem.cost(candidate) < self.problem.cost(self.unproved):
            self.unproved = candidate

    def _accept(self, replacement: Expr, method: Method) -> bool:
        """A replacement whose machine code is worse than the source's is no gain, whatever the model says."""
        if (cost := self.problem.cost(replacement)) >= self.bound:
            return False
        before, after = self._source_machine_cost, machine_cost(replacement, self.problem)
        machine = None if before is None or after is None else MachineCosts(before, after)
        if machine and machine.after + self.problem.is_for_build > machine.before:
            return False
        self.best, self.bound = replacement, cost
        self.discovery = Discovery(replacement, method, time.process_time() - self._started, machine)
        if is_short(replacement, self.problem):
            self._gives_up_at = self.discovery.seconds + self._patience
        if self.unproved and self.problem.cost(self.unproved) >= cost:
            self.unproved = None
        return True

    @cached_property
    def _source_machine_cost(self) -> int | None:
        return machine_cost(self.problem.goal.source, self.problem)

    @cached_property
    def _source_parts(self) -> dict[Expr, Expr]:
        return {self.plain(node): node for node in instructions_in(self.problem.goal.source)}

    def _with_source_flags(self, candidate: Expr) -> Expr:
        """The parts that the source has too keep their flags, which tell LLVM something."""
        return rebuild(candidate, lambda node: node, self._source_parts)

    def _eager(self, candidate: Expr) -> Expr:
        """With each poison flag that makes an instruction cheaper."""
        model = self.problem.model

        def flagged(node: Apply) -> Expr:
            flag = _CHEAPENING_FLAGS.get(node.name)
            return min(node, with_flags(node, {flag}), key=model.weight) if flag else node

        return rebuild(candidate, flagged, {node: node for node in self.problem.free})


def _short_circuits(candidate: Expr) -> Iterator[Expr]:
    """With `and` and `or` of conditions as selects, which stop the poison of the side that does not matter."""

    def as_select(node: Apply, step: int) -> Expr:
        if node.bits > 1 or node.name not in ("and", "or"):
            return node
        first, second = node.operands[::step]
        return build("select", first, second, 0) if node.name == "and" else build("select", first, 1, second)

    yield rebuild(candidate, lambda node: as_select(node, 1), {})
    yield rebuild(candidate, lambda node: as_select(node, -1), {})
