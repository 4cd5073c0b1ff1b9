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
from burnish.checker.loop_nest.witness import Group
from burnish.checker.side_conditions import is_bare, require_kept, require_one_to_one, require_well_formed
from burnish.checker.witness import Rejected, Witness, require
from burnish.errors import Unsupported
from burnish.ir.cfg import CFG, Edge, Loop
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.values import Value


@dataclass(frozen=True)
class LockstepNest(Witness):
    rule = "lock step"

    #: To the target's own copy of the source, in which the loop's phis have moved to the first of `guards`.
    value_map: ValueMap
    #: In the source: the loop's header, and the edges that the guards rule out.
    header: Block
    untaken: Collection[Edge]
    guards: Sequence[Block]
    groups: Sequence[Group]
    #: Stands on the loop's exit edge, with a phi for each of its values that is used later.
    exit: Block
    live_out: Mapping[Value, Instruction]

    def check(self, source: Function, target: Function) -> None:
        require_one_to_one(source, target, self.value_map)
        cfg, target_cfg = CFG(source), CFG(target)
        require_well_formed(target_cfg)
        loop = cfg.loop_of.get(self.header)
        if loop is None or loop.header is not self.header or not self.guards or not self.groups:
            raise Rejected("there is no such loop")
        try:
            self._check_loop(Nest(Body(cfg, loop, self.untaken)), target_cfg)
        except Unsupported as error:
            raise Rejected(f"the model cannot show it, because of {error}") from None

    def _check_loop(self, nest: Nest, target: CFG) -> None:
        source, loop = nest.body.cfg.function, nest.loop
        originals = {copy: original for original, copy in self.value_map.values.items()}
        guard = GuardReader(nest, target, self.guards, originals)
        checks = [GroupCheck(nest, group, target, self.value_map.value, guard) for group in self.groups]
        parts = [check.blocks() for check in checks]
        blocks = [*map(self.value_map.block, source.blocks), *self.guards, self.exit, *(b for p in parts for b in p)]
        is_partition = len(blocks) == len(target.function.blocks) and set(blocks) == set(target.function.blocks)
        require(is_partition, "the blocks do not correspond")
        self._require_source_kept(source, loop)
        entries = [self.value_map.block(loop.header), *(part[0] for part in parts)]
        for index, block in enumerate(self.guards):
            require(set(block.successors) <= {*self.guards[index + 1 :], *entries}, "a guard leads astray")
        for group, check in zip(self.groups, checks, strict=True):
            require(group.probe is None, "only a prefix has a probe")
            check.check(self._results(loop, group.end), check.blocks()[0])

    def _entry(self, block: Block, loop: Loop, inside: bool) -> Block:
        """Where an edge to the block leads in the target."""
        if block is loop.header:
            return self.guards[0]
        return self.exit if inside and block not in loop else self.value_map.block(block)

    def _require_source_kept(self, source: Function, loop: Loop) -> None:
        copy, latch = self.value_map.value, loop.latches[0]
        require(list(map(copy, loop.header.phis)) == self.guards[0].phis, "the loop's phis have changed")
        for block in source.blocks:
            own = [item for item in block.instructions if item.opcode != "phi" or block is not loop.header]
            require(list(map(copy, own)) == self.value_map.block(block).instructions, "an instruction is missing")
            for item in block.instructions:
                self._require_instruction_kept(item, loop)
        jump = self.exit.terminator
        require(set(self.exit.instructions) == {*self.live_out.values(), jump}, "the exit has an effect")
        is_jump = jump.opcode == "br" and is_bare(jump) and not jump.operands
        require(is_jump and jump.targets[0] is self.value_map.block(loop.exits[0][1]), "the exit leads astray")
        for value, phi in self.live_out.items():
            is_plain = phi.opcode == "phi" and not phi.flags and is_bare(phi) and loop.defines(value)
            require(
                is_plain and phi.incoming(self.value_map.block(latch)) is copy(value), "a result of the loop is lost"
            )

    def _require_instruction_kept(self, item: Instruction, loop: Loop) -> None:
        inside = item.block in loop

        def value(operand: Value) -> Value:
            if inside or not loop.defines(operand):
                return self.value_map.value(operand)
            require(operand in self.live_out, "a result of the loop is lost")
            return self.live_out[operand]

        def predecessor(block: Block) -> Block:
            return self.exit if block in loop and not inside else self.value_map.block(block)

        successor = lambda block: self._entry(block, loop, inside)  # noqa: E731
        require_kept(item, self.value_map.instruction(item), value, predecessor if item.opcode == "phi" else successor)

    def _results(self, loop: Loop, end: Block) -> list[tuple[Value, Value]]:
        """A group ends as its last iteration does."""
        latch, branch = loop.latches[0], end.terminator
        expected = [self._entry(each, loop, inside=True) for each in latch.successors]
        require(branch.opcode == "br" and list(branch.targets) == expected, "a group ends in the wrong place")
        results = [(latch.terminator.operands[0], branch.operands[0])]
        results += [(phi.incoming(latch), self.value_map.instruction(phi).incoming(end)) for phi in loop.header.phis]
        return results + [(value, phi.incoming(end)) for value, phi in self.live_out.items()]
