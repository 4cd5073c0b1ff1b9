"""Terms that simplify as they are built, and questions about them, both against a deadline."""

import math
import time
from collections.abc import Callable

from bitwuzla import Kind

from burnish.semantics.softfloat import Arithmetic
from burnish.semantics.symbolic import Terms
from burnish.smt.solver import Answer, Budget, Term


class OutOfTime(Exception):
    pass


class Simplified(Terms):
    """Constants fold, so a loop with a constant count unrolls with no question asked.

    Floating-point arithmetic is known only to give equal results for equal operands.
    """

    def __init__(self) -> None:
        super().__init__()
        #: On the clock of `time.monotonic`. Past it, building a term or asking a question raises OutOfTime.
        self.deadline = math.inf
        #: The variables for which only this many values, from 0 up, need be tried.
        self.ranges: dict[Term, int] = {}
        self._simplify = self.solver().simplified

    def term(self, kind: Kind, *operands: Term, indices: tuple[int, ...] = ()) -> Term:
        if time.monotonic() > self.deadline:
            raise OutOfTime
        return self._simplify(super().term(kind, *operands, indices=indices))

    def vary(self, native: Term, reason: str, bits: int, outcome: Callable[[Term], Term]) -> Term:
        return native

    def float_circuit(self, operation: Arithmetic, *operands: Term) -> Term:
        return self.approximate(str(operation), self.const(0, operation.type.bits), *operands)


class Oracle:
    """An incremental solver that gives a plain answer, or raises OutOfTime."""

    def __init__(self, alg: Simplified, *facts: Term) -> None:
        self.alg = alg
        self._solver = alg.solver()
        self._solver.add(*facts)
        self.value = self._solver.value

    def is_possible(self, *conditions: Term) -> bool:
        if self.alg.false in conditions:
            return False
        answer = self._solver.check(*conditions, budget=Budget(deadline=self.alg.deadline))
        if answer is Answer.UNKNOWN:
            raise OutOfTime
        return answer is Answer.SAT
