"""The refinement condition for replacing an expression, stated once for every algebra."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.expressions import Evaluation, Expr, Input, inputs_of, substitute
from burnish.semantics.table import Lane

ALL_BITS = -1


@dataclass(frozen=True)
class Goal:
    """To compute `source`, wherever that is neither undefined nor poison."""

    source: Expr
    #: One-bit expressions that are true, and not poison, wherever the source runs.
    assumptions: tuple[Expr, ...] = ()
    #: The bits of the result that anything reads.
    demanded: int = ALL_BITS

    @cached_property
    def inputs(self) -> list[Input]:
        return inputs_of(self.source, *self.assumptions)

    def substitute(self, replacements: Mapping[Expr, Expr]) -> "Goal":
        assumptions = tuple(substitute(assumption, replacements) for assumption in self.assumptions)
        return Goal(substitute(self.source, replacements), assumptions, self.demanded)

    def is_reached(self, run: Evaluation[T, B]) -> B:
        """Whether the inputs are ones that the source can meet, and on which it is defined."""
        alg = run.alg
        run.of(self.source)
        conditions = [in_range(alg, node, run.of(node).value) for node in self.inputs]
        for lane in map(run.of, self.assumptions):
            conditions += [alg.to_condition(lane.value), alg.not_(lane.poison)]
        return alg.all(alg.not_(run.undefined), *conditions)

    def differs(self, alg: Algebra[T, B], old: Lane[T, B], new: Lane[T, B]) -> B:
        """Whether `new` is no right result where the source gives `old`."""
        values = [old.value, new.value]
        if self.demanded != ALL_BITS:
            values = [alg.and_(value, alg.like(value, self.demanded)) for value in values]
        return alg.all(alg.not_(old.poison), alg.any(new.poison, alg.ne(*values)))

    def is_missed(self, source: Evaluation[T, B], target: Evaluation[T, B], replacement: Expr) -> B:
        """Whether the two runs are a counterexample."""
        alg = source.alg
        wrong = self.differs(alg, source.of(self.source), target.of(replacement))
        return alg.all(self.is_reached(source), alg.any(target.undefined, wrong))


def in_range(alg: Algebra[T, B], node: Input, value: T) -> B:
    if node.facts.range is None:
        return alg.true
    low, high = node.facts.range
    return alg.ult(alg.sub(value, alg.like(value, low)), alg.like(value, high - low))
