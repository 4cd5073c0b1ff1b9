"""The lock-step rule: behind a guard, several iterations of a loop run at once, in vectors or side by side.

The checker builds the polyhedral model of the source itself, matches each lane of the target with an iteration, reads
the order of the accesses from the target, and derives the guard that this order needs. `witness` shows the target.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from burnish.analysis.polyhedral.body import Body
from burnish.analysis.polyhedral.nest import Nest
from burnish.checker.loop_nest.group import GroupCheck
from burnish.checker.loop_nest.guard import GuardReader
from burnish.checker.loop_nest.guarded_loop import GuardedLoop
from burnish.checker.loop_nest.scan import check_scan
from burnish.checker.loop_nest.witness import Group
from burnish.checker.side_conditions import is_bare, require_kept
from burnish.checker.witness import require
from burnish.ir.cfg import CFG, Edge, Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.values import Value


@dataclass(frozen=True)
class LockstepNest(GuardedLoop):
    """In the copy of the source, the loop's phis have moved to the first of `guards`."""

    rule = "lock step"

    #: The edges of the source that the guards rule out.
    untaken: Collection[Edge]
    groups: Sequence[Group]
    #: Stands on the loop's exit edge, with a phi for each of its values that is used later.
    exit: Block
    live_out: Mapping[Value, Instruction]

    def _model(self, cfg: CFG, loop: Loop) -> Nest:
        return Nest(Body(cfg, loop, self.untaken))

    def _check_groups(self, nest: Nest, target: CFG, guard: GuardReader) -> list[list[Block]]:
        return [self._check_group(nest, group, target, guard) for group in self.groups]

    def _check_group(self, nest: Nest, group: Group, target: CFG, guard: GuardReader) -> list[Block]:
        require(group.probe is None, "only a prefix has a probe")
        check = GroupCheck(nest, group, target, self._copy, guard)
        blocks = check.blocks()
        require((group.scan is None) == (not check.schedule.premises.rows), "an assertion may fail in a group")
        if group.scan:
            fallback = self.value_map.block(self.header)
            blocks = [*check_scan(check.schedule, group.scan, guard, blocks[0], fallback), *blocks]
        check.check(self._results(nest.loop, group.end), blocks[0])
        return blocks

    def _entry(self, block: Block, loop: Loop, source: Block) -> Block:
        """Where the edge from `source` to the block leads in the target."""
        if block is loop.header:
            return self.guards[0]
        return self.exit if source in loop.latches and block not in loop else self.value_map.block(block)

    def _check_source_kept(self, nest: Nest) -> tuple[Block, Block]:
        source, loop = self.header.function, nest.loop
        copy, latch = self.value_map.value, loop.latches[0]
        require(list(map(copy, loop.header.phis)) == self.guards[0].phis, "the loop's phis have changed")
        for block in source.blocks:
            own = [item for item in block.instructions if item.opcode != "phi" or block is not loop.header]
            require(list(map(copy, own)) == self.value_map.block(block).instructions, "an instruction is missing")
            for item in block.instructions:
                self._require_instruction_kept(item, loop, inside=block in loop or block in nest.body.failures)
        jump = self.exit.terminator
        require(set(self.exit.instructions) == {*self.live_out.values(), jump}, "the exit has an effect")
        is_jump = jump.opcode == "br" and is_bare(jump) and not jump.operands
        require(
            is_jump and jump.targets[0] is self.value_map.block(nest.body.exits(loop)[0][1]), "the exit leads astray"
        )
        for value, phi in self.live_out.items():
            is_plain = phi.opcode == "phi" and not phi.flags and is_bare(phi) and loop.defines(value)
            require(
                is_plain and phi.incoming(self.value_map.block(latch)) is copy(value), "a result of the loop is lost"
            )
        return self.value_map.block(self.header), self.exit

    def _require_instruction_kept(self, item: Instruction, loop: Loop, inside: bool) -> None:
        """Code that is `inside` is reached only from the source's own iteration, and sees its values."""

        def value(operand: Value) -> Value:
            if inside or not loop.defines(operand):
                return self.value_map.value(operand)
            require(operand in self.live_out, "a result of the loop is lost")
            return self.live_out[operand]

        def predecessor(block: Block) -> Block:
            return self.exit if block in loop.latches and not inside else self.value_map.block(block)

        successor = lambda block: self._entry(block, loop, item.block)  # noqa: E731
        require_kept(item, self.value_map.instruction(item), value, predecessor if item.opcode == "phi" else successor)

    def _results(self, loop: Loop, end: Block) -> list[tuple[Value, Value]]:
        """A group ends as its last iteration does."""
        latch, branch = loop.latches[0], end.terminator
        expected = [self._entry(each, loop, latch) for each in latch.successors]
        require(branch.opcode == "br" and list(branch.targets) == expected, "a group ends in the wrong place")
        phis = [*self.guards[0].phis, *self.live_out.values()]
        require(all(end in phi.targets for phi in phis), "a group ends in the wrong place")
        results = [(latch.terminator.operands[0], branch.operands[0])]
        results += [(phi.incoming(latch), self.value_map.instruction(phi).incoming(end)) for phi in loop.header.phis]
        return results + [(value, phi.incoming(end)) for value, phi in self.live_out.items()]
