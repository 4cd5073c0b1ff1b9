"""Finds the changes that are losses once LLVM has optimised them, so that the runner can back out.

A pass weighs a change before LLVM has seen it. LLVM may then not unroll the loop whose trip count is now known, or may
vectorise it badly. So the function that comes back is compared with clang's own, on one typical input.
"""

from collections.abc import Iterable
from typing import NamedTuple

from burnish.analysis.throughput import estimate_cycles
from burnish.analysis.typical_run import Input, TypicalRun
from burnish.ir.model import Function
from burnish.ir.values import Constant
from burnish.pass_manager import Guess

#: In cycles. Less is the cost of a guard on a path that the typical input happens to take.
_LEAST_LOSS = 20


class Loss(NamedTuple):
    """Cycles for one call."""

    before: float
    after: float

    def __str__(self) -> str:
        return f"once LLVM had optimised it, it would take {self.after / max(self.before, 1):.2f} times as long"


def find_loss(original: Function, changed: Function, guesses: Iterable[Guess], margin: float) -> Loss | None:
    """Both functions are fully optimised. `guesses` are what the changes took to be likely.

    An estimate that has grown by less than the factor `margin` is no loss.
    """
    likely: dict[Input, Constant] = {}
    for guess in guesses:
        if name := TypicalRun(guess.function, likely).inputs.get(guess.value):
            likely[name] = guess.constant
    before, after = TypicalRun(original, likely), TypicalRun(changed, likely)
    # Each uncounted loop gets the same guessed trip count, so their number must agree for the estimates to compare.
    if len(before.uncounted) != len(after.uncounted) or not before.reaches_deepest_loop:
        return None
    loss = Loss(estimate_cycles(before.frequencies), estimate_cycles(after.frequencies))
    return loss if loss.after > margin * loss.before + _LEAST_LOSS else None
