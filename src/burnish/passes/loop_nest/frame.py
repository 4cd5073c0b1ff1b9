"""What every prefix has: a dispatch block and guards in front of a loop, which stays as it is and runs the rest."""

from collections.abc import Sequence

from burnish.analysis.polyhedral.nest import LANE, Nest
from burnish.ir.builder import Builder
from burnish.ir.edit import drop_incoming
from burnish.ir.model import Block, Instruction, ValueMap
from burnish.ir.values import Value
from burnish.passes.loop_nest.guards import GuardWriter, advanced
from burnish.passes.loop_nest.transform import Tests, write_guards, write_path_guard

#: The fields that the checker's `Prefix` starts with.
Places = tuple[ValueMap, Block, list[Block], dict[Value, Instruction], Block]


class PrefixFrame:
    """In a copy of the nest's function. The caller writes the groups, and then closes it."""

    def __init__(self, nest: Nest) -> None:
        self._nest = nest
        self.function, self.value_map = nest.body.cfg.function.copy()
        self._dispatch, self.resume = map(self.function.add_block, ("dispatch", "resume"))
        #: For each phi of the loop, the one of the dispatch block, which has its value in a group's first lane.
        self.phis = self._split_phis()
        self.writer = GuardWriter(nest, self._dispatch, self.copy)
        self._guards = write_path_guard(nest, self._dispatch, self.resume, self.writer)

    def copy(self, value: Value) -> Value:
        """A value of the source, as the guards and groups see it."""
        return self.phis.get(value) or self.value_map.value(value)

    def step(self, induction: Instruction) -> Value:
        return self.writer.value(self._nest.inductions[induction].coefficient(LANE))

    def in_lane(self, builder: Builder, induction: Instruction, lane: Value) -> Value:
        return advanced(builder, self.phis[induction], lane, self.step(induction))

    def hand_on(self, end: Block, results: Sequence[Value]) -> None:
        """End a group, with the next value of each of the loop's phis."""
        for phi, result in zip(self.phis.values(), results, strict=True):
            phi.add_incoming(result, end)
        Builder(end).jump(self._dispatch)

    def advance(self, end: Block, count: Value) -> None:
        """End a group of so many iterations, in a loop that has only induction variables."""
        self.hand_on(end, [self.in_lane(Builder(end), phi, count) for phi in self._nest.inductions])

    def close(self, tests: Sequence[Tests], entries: Sequence[Block]) -> Places:
        """Put each group behind its guard."""
        guards = self._guards + write_guards(tests, entries, self._guards[-1], self.resume, self.writer)
        return self.value_map, self._nest.loop.header, guards, self.phis, self.resume

    def _split_phis(self) -> dict[Value, Instruction]:
        loop, value_map = self._nest.loop, self.value_map
        header, sources = value_map.block(loop.header), list(map(value_map.block, self._nest.body.cfg.entries(loop)))
        phis: dict[Value, Instruction] = {}
        for phi in loop.header.phis:
            own = value_map.instruction(phi)
            arrivals = [each for each in zip(own.operands, own.targets, strict=True) if each[1] in sources]
            phis[phi] = Builder(self._dispatch).phi(phi.type, arrivals)
            own.add_incoming(phis[phi], self.resume)
        for source in sources:
            source.terminator.substitute({}, {header: self._dispatch})
            drop_incoming(header, source)
        Builder(self.resume).jump(header)
        return phis
