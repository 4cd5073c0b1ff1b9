"""A loop on the bits of one word, as expressions for one iteration that any algebra can run.

Straight code that LLVM has unrolled from such a loop is the case with no state and one iteration.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple

from burnish.ir.graph import reachable
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.expressions import Evaluation, Expr, Input
from burnish.semantics.table import Lane

#: Iterations beyond one for each bit of the widest value.
_SPARE_ITERATIONS = 2


class Recurrence(NamedTuple):
    variable: Input
    start: Expr
    next: Expr


class LoopOutput(NamedTuple):
    """If the loop is left in an iteration in which `when` holds, this is the result. Otherwise nobody sees one."""

    when: Expr
    value: Expr


class OutputValue(NamedTuple, Generic[T, B]):
    value: T
    #: Whether the program can see the value, and it is no poison. Elsewhere any value will do.
    matters: B


class BitLoopRun(NamedTuple, Generic[T, B]):
    outcomes: list[OutputValue[T, B]]
    #: Whether the loop is still going when the iterations run out, and may yet end, or must be left to run for ever.
    is_unfinished: B
    iterations: int


@dataclass(frozen=True)
class BitLoop:
    word: Input
    outputs: tuple[LoopOutput, ...]
    goes_on: Expr
    state: tuple[Recurrence, ...] = ()
    #: What dominating branches have established about the word.
    assumptions: tuple[Expr, ...] = ()
    #: Whether it is undefined for the loop to run for ever.
    must_end: bool = False
    #: The expressions of the word that the program has computed before the loop.
    given: Sequence[Expr] = field(default=(), compare=False)

    def run(self, alg: Algebra[T, B], word: T) -> BitLoopRun[T, B]:
        fixed: Mapping[Expr, Lane[T, B]] = {self.word: Lane(word, alg.false)}
        before = Evaluation(alg, fixed)
        running = alg.all(*(_holds(alg, before.of(assumption)) for assumption in self.assumptions))
        state = [before.of(carried.start) for carried in self.state]
        outcomes = [OutputValue(alg.const(0, output.value.bits), alg.false) for output in self.outputs]
        limit = max([self.word.bits, *(carried.variable.bits for carried in self.state)]) + _SPARE_ITERATIONS
        iterations = 0
        while running != alg.false and iterations < limit:
            iterations += 1
            now = Evaluation(alg, {**before.lanes, **dict(zip((c.variable for c in self.state), state, strict=True))})
            for index, (output, (value, matters)) in enumerate(zip(self.outputs, outcomes, strict=True)):
                leaves = alg.all(running, _holds(alg, now.of(output.when)))
                if leaves != alg.false:
                    lane = now.of(output.value)
                    outcomes[index] = OutputValue(
                        alg.ite(leaves, lane.value, value), alg.branch(leaves, alg.not_(lane.poison), matters)
                    )
            running = alg.all(running, _holds(alg, now.of(self.goes_on)))
            earlier, state = state, [now.of(carried.next) for carried in self.state]
        if self.must_end and running != alg.false:
            running = alg.all(running, alg.not_(self._is_stuck(alg, earlier, state)))
        return BitLoopRun(outcomes, running, iterations)

    def _is_stuck(self, alg: Algebra[T, B], earlier: Sequence[Lane[T, B]], later: Sequence[Lane[T, B]]) -> B:
        """Whether the last iteration left alone all that decides if the loop goes on, so that it always will."""
        deciding = _deciding_state(self.state, self.goes_on)
        pairs = (pair for carried, *pair in zip(self.state, earlier, later, strict=True) if carried in deciding)
        return alg.all(*(alg.all(alg.eq(a.value, b.value), alg.not_(a.poison)) for a, b in pairs))


def _deciding_state(state: Sequence[Recurrence], root: Expr) -> set[Recurrence]:
    """The variables that `root` depends on, in this iteration or through later ones."""
    nexts: dict[Expr, list[Expr]] = {carried.variable: [carried.next] for carried in state}
    reached = reachable([root], lambda node: nexts.get(node, node.operands))
    return {carried for carried in state if carried.variable in reached}


def _holds(alg: Algebra[T, B], condition: Lane[T, B]) -> B:
    """To branch on poison is undefined, so such a run goes nowhere and anything may stand for it."""
    return alg.all(alg.not_(condition.poison), alg.to_condition(condition.value))
