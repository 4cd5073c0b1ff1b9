"""Pairs the source's draws of undef with the target's.

Each draw reaches an observer along a path of uses, so the draws form a tree on each side. The two trees are walked
together from the root: a source value that equals a target value on sample inputs takes over that value's draws.
"""

import random
from collections.abc import Hashable
from functools import cached_property

from burnish.ir.model import Instruction
from burnish.ir.values import Value
from burnish.smt.solver import Term
from burnish.verify.encoding.run import Run
from burnish.verify.encoding.values import Choice, Use

_SAMPLES = 8


def sample_value(generator: random.Random, bits: int) -> int:
    """Small numbers come up as often as large ones, so that comparisons go both ways."""
    magnitude = generator.getrandbits(generator.choice([min(bits, 3), min(bits, 7), bits, bits]))
    return -magnitude if generator.random() < 0.25 else magnitude


class Alignment:
    def __init__(self, source: Run, target: Run) -> None:
        self._source, self._target = source, target

    def partner(self, choice: Choice, peers: list[Choice]) -> Choice:
        """The draw among `peers` that plays the part of `choice`."""
        depth = 0
        for use in reversed(choice.path):
            if len(peers) == 1:
                break
            # The nearest draws of an equal value, each named by its path from the root.
            found = {}
            for peer in peers:
                path = peer.path[::-1]
                at = next((at for at in range(depth, len(path)) if self._carry_equals(use, path[at])), None)
                if at is not None:
                    found[path[: at + 1]] = (self._likeness(use, path[at]), -at)
            if found:
                best = max(found, key=found.__getitem__)
                peers, depth = [peer for peer in peers if peer.path[::-1][: len(best)] == best], len(best)
        return min(peers, key=lambda peer: len(peer.path))

    def _carry_equals(self, mine: Use, theirs: Use) -> bool:
        if mine.user is None or theirs.user is None:
            return mine == theirs
        return self._signature(mine.user.operands[mine.operand]) == self._signature(
            theirs.user.operands[theirs.operand]
        )

    def _likeness(self, mine: Use, theirs: Use) -> int:
        if mine.user is None or theirs.user is None:
            return 0
        same_result = self._signature(mine.user) == self._signature(theirs.user)
        same_role = _is_test(mine.user) == _is_test(theirs.user)
        return (
            8 * same_result
            + 4 * same_role
            + 2 * (mine.user.opcode == theirs.user.opcode)
            + (mine.operand == theirs.operand)
        )

    def _signature(self, value: Value) -> Hashable:
        """What it was on the sample inputs. All values from outside are alike: a draw's origin tells them apart."""
        return self._signatures.get(value) if isinstance(value, Instruction) else None

    @cached_property
    def _signatures(self) -> dict[Value, tuple[Term, ...]]:
        alg, generator, runs = self._source.alg, random.Random(0), (self._source, self._target)
        steps = {step.instruction: step for run in runs for step in reversed(run.steps) if step.value}
        terms = [step.value[0].value for step in steps.values()]
        numbers = [term for term in self._source.world.inputs if term.sort().is_bv()]
        solver, columns = alg.solver(), []
        solver.check()
        for _ in range(_SAMPLES):
            values = {term: alg.like(term, sample_value(generator, alg.bits(term))) for term in numbers}
            by_origin: dict[Hashable, Term] = {}
            for choice in (choice for run in runs for choice in run.choices):
                drawn = alg.like(choice.variable, sample_value(generator, alg.bits(choice.variable)))
                values[choice.variable] = by_origin.setdefault((choice.origin, drawn.sort()), drawn)
            columns.append([solver.model_term(term) for term in alg.substitute(terms, values)])
        return dict(zip(steps, zip(*columns, strict=True), strict=True))


def _is_test(instruction: Instruction) -> bool:
    return instruction.opcode in ("icmp", "fcmp")
