"""Terms that simplify as they are built, and questions about them, both against a deadline in CPU time."""

import math
import time
from collections.abc import Callable
from functools import cache

from bitwuzla import Kind

from burnish.semantics.softfloat import Arithmetic
from burnish.semantics.symbolic import Terms
from burnish.smt.solver import Answer, Budget, Term
from burnish.workers.cpu_timeout import OutOfTime

_LITTLE_WORK = 200
_PRODUCTS = (Kind.BV_MUL, Kind.BV_UDIV, Kind.BV_UREM, Kind.BV_SDIV, Kind.BV_SREM)


class Simplified(Terms):
    """Constants fold, so a loop with a constant count unrolls with no question asked.

    Floating-point arithmetic is known only to give equal results for equal operands. With `hides_products`, so are
    multiplication and division, which is all that a proof about copies needs.
    """

    def __init__(self, hides_products: bool = False) -> None:
        super().__init__()
        self._hidden = _PRODUCTS if hides_products else ()
        #: On the clock of `time.process_time`. Past it, building a term or asking a question raises OutOfTime.
        self.deadline = math.inf
        #: The variables for which only this many values, from 0 up, need be tried.
        self.ranges: dict[Term, int] = {}
        self.is_plainly_false = cache(self._is_plainly_false)
        self._simplify = self.solver().simplified

    def term(self, kind: Kind, *operands: Term, indices: tuple[int, ...] = ()) -> Term:
        if time.process_time() > self.deadline:
            raise OutOfTime
        term = self._simplify(super().term(kind, *operands, indices=indices))
        if kind in self._hidden and not term.is_value() and not _is_power_of_two(operands[1]):
            return self.approximate(kind.name, term, *operands)
        return term

    def _is_plainly_false(self, condition: Term) -> bool:
        """Whether a little work shows it."""
        if condition.is_value():
            return bool(condition == self.false)
        solver = self.solver()
        solver.add(condition)
        return solver.check(budget=Budget(work=_LITTLE_WORK)) is Answer.UNSAT

    def vary(self, native: Term, reason: str, bits: int, outcome: Callable[[Term], Term]) -> Term:
        return native

    def float_circuit(self, operation: Arithmetic, *operands: Term) -> Term:
        return self.approximate(str(operation), self.const(0, operation.type.bits), *operands)


def _is_power_of_two(term: Term) -> bool:
    return bool(term.is_value() and term.value(2).count("1") <= 1)


class CachedSolver:
    """An incremental solver that gives a plain answer, or raises OutOfTime. It remembers what is impossible."""

    def __init__(self, alg: Simplified, *facts: Term) -> None:
        self.alg = alg
        self._facts = facts
        self._impossible: set[tuple[Term, ...]] = set()
        self.renew()

    def renew(self) -> None:
        """Drop the clauses of the earlier questions, which would slow unrelated ones."""
        self._solver = self.alg.solver()
        self._solver.add(*self._facts)

    def value(self, term: Term) -> int:
        """In the model of the last question."""
        return self._solver.value(term)

    def is_possible(self, *conditions: Term) -> bool:
        if self.alg.false in conditions or conditions in self._impossible:
            return False
        answer = self._solver.check(*conditions, budget=Budget(deadline=self.alg.deadline))
        if answer is Answer.UNKNOWN:
            raise OutOfTime
        if answer is Answer.UNSAT:
            self._impossible.add(conditions)
        return answer is Answer.SAT
