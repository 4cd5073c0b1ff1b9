"""Lazy code motion of one expression, with degrees for truth values and any join for the intersection.

In a loop of 1,000 iterations whose operand changes with probability 0.001, the classical analysis moves nothing. Here
`delete` is 0.998, and so is `insert` before the loop and after the change.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Generic, NamedTuple

from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.fuzzy.flow import Paths, Place, SingleFactFlow
from burnish.analysis.fuzzy.logic import D, Join, Logic
from burnish.ir.cfg import Edge, Loop
from burnish.ir.model import Block


class BlockPredicates(NamedTuple, Generic[D]):
    """What one block does with the expression."""

    #: It computes it before it changes an operand; it does so after the last change; it changes an operand.
    upward: D
    downward: D
    kills: D


class CodeMotion(Generic[D]):
    def __init__(
        self,
        frequencies: Frequencies,
        blocks: Mapping[Block, BlockPredicates[D]],
        logic: Logic[D],
        join: Join = Join.AVERAGE,
        within: Loop | None = None,
    ) -> None:
        self._blocks, self._logic, self._join = blocks, logic, join
        self._forward, self._backward = Paths(frequencies, False, within), Paths(frequencies, True, within)
        self._idle = BlockPredicates(logic.false, logic.false, logic.false)

    def redundant(self, block: Block) -> D:
        """How nearly the block's first computation repeats one whose result is at hand."""
        return self._logic.both(self.available.arriving(block), self._local(block).upward)

    def insert(self, edge: Edge) -> D:
        return self._logic.unless(self.later.leaving(edge), self.later.arriving(edge[1]))

    def delete(self, block: Block) -> D:
        return self._logic.unless(self._local(block).upward, self.later.arriving(block))

    def earliest(self, edge: Edge) -> D:
        logic, (source, target) = self._logic, edge
        needed = logic.unless(self.anticipated.leaving(target), self.available.leaving(source))
        if needed == logic.false:
            return needed
        could_rise = logic.unless(self.anticipated.arriving(source), self._local(source).kills)
        return logic.unless(needed, could_rise)

    @cached_property
    def available(self) -> SingleFactFlow[D]:
        def step(place: Place, degree: D) -> D:
            return self._through(self._local(place).downward, place, degree)

        return SingleFactFlow(self._forward, self._logic, self._join, step, self._logic.false)

    @cached_property
    def anticipated(self) -> SingleFactFlow[D]:
        def step(place: Place, degree: D) -> D:
            return self._through(self._local(place).upward, place, degree)

        return SingleFactFlow(self._backward, self._logic, self._join, step, self._logic.false)

    @cached_property
    def later(self) -> SingleFactFlow[D]:
        logic = self._logic

        def step(place: Place, degree: D) -> D:
            if isinstance(place, tuple):
                return logic.either(self.earliest(place), degree)
            return logic.unless(degree, self._local(place).upward)

        # The function's entry is the earliest place for all that is anticipated there.
        at_entry = self.anticipated.leaving(self._forward.frequencies.cfg.function.entry)
        return SingleFactFlow(self._forward, logic, self._join, step, at_entry)

    def _local(self, place: Place) -> BlockPredicates[D]:
        return self._idle if isinstance(place, tuple) else self._blocks.get(place, self._idle)

    def _through(self, computes: D, place: Place, degree: D) -> D:
        local = self._local(place)
        return degree if local is self._idle else self._logic.either(computes, self._logic.unless(degree, local.kills))
