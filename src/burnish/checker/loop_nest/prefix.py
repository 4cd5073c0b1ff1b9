"""The rule of a loop's prefix: groups run the first iterations of a loop, and the loop itself the others.

    dispatch:  the loop's phis;  guards;  a group, which leads back here;  or else resume
    resume:    the source's loop, untouched, from where the groups have got to

A group runs only if the loop would go on after each of its lanes. So every exit, and every value that is used after
the loop, is the source's own.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from burnish.analysis.polyhedral.body import Body
from burnish.analysis.polyhedral.nest import LANE, Nest
from burnish.checker.loop_nest.group import GroupCheck
from burnish.checker.loop_nest.guard import GuardReader
from burnish.checker.loop_nest.guarded_loop import GuardedLoop
from burnish.checker.loop_nest.patterns import require_harmless, require_jump, start_and_step
from burnish.checker.loop_nest.probe import check_votes
from burnish.checker.loop_nest.winner import WinnerCheck
from burnish.checker.loop_nest.witness import Group, Winner
from burnish.checker.side_conditions import is_bare, require_kept
from burnish.checker.witness import require
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.values import Value


@dataclass(frozen=True)
class Prefix(GuardedLoop):
    #: For each phi of the source's `header`, its counterpart in the first of `guards`.
    phis: Mapping[Value, Instruction]
    resume: Block

    def _copy(self, value: Value) -> Value:
        return self.phis.get(value) or self.value_map.value(value)

    def _check_advance(self, nest: Nest, end: Block, count: Value, guard: GuardReader) -> dict[Instruction, Value]:
        """A group ends by moving each induction variable on by `count` steps. Gives those steps."""
        require_jump(end, self.guards[0])
        steps = {}
        for phi, induction in nest.inductions.items():
            start, steps[phi] = start_and_step(phi.type, self.phis[phi].incoming(end), count)
            is_right = start is self.phis[phi] and guard.polynomial(steps[phi]) == induction.coefficient(LANE)
            require(is_right, "an induction variable has the wrong step")
        return steps

    def _check_source_kept(self, nest: Nest) -> tuple[Block, Block]:
        source, loop = self.header.function, nest.loop
        copy, block_copy, dispatch = self.value_map.value, self.value_map.block, self.guards[0]
        is_paired = set(self.phis) == set(self.header.phis) and len(set(self.phis.values())) == len(self.phis)
        require(is_paired and set(self.phis.values()) == set(dispatch.phis), "the loop's phis have changed")
        require_jump(self.resume, block_copy(self.header))
        require_harmless(self.resume, but=())
        for block in source.blocks:
            require(list(map(copy, block.instructions)) == block_copy(block).instructions, "an instruction is missing")
            for item in block.instructions:
                if item in self.phis:
                    self._require_phi_split(item, loop)
                elif item.opcode == "phi" or block in loop:
                    require_kept(item, self.value_map.instruction(item), copy, block_copy)
                else:
                    entry = lambda each: dispatch if each is self.header else block_copy(each)  # noqa: E731
                    require_kept(item, self.value_map.instruction(item), copy, entry)
        return self.resume, self.resume

    def _require_phi_split(self, phi: Instruction, loop: Loop) -> None:
        """The dispatch block takes its first value, and the loop takes over from that block."""
        ahead, own = self.phis[phi], self.value_map.instruction(phi)
        for each in (ahead, own):
            is_alike = (each.opcode, each.type) == ("phi", phi.type) and each.flags <= phi.flags and is_bare(each)
            require(is_alike, "the loop's phis have changed")
        arrivals = [(own, self.resume, ahead)] + [
            (own if block in loop else ahead, self.value_map.block(block), self.value_map.value(value))
            for value, block in zip(phi.operands, phi.targets, strict=True)
        ]
        is_right = all(block in each.targets and each.incoming(block) is value for each, block, value in arrivals)
        require(is_right, "a phi takes the wrong value")


@dataclass(frozen=True)
class LockstepPrefix(Prefix):
    """Of an innermost loop."""

    rule = "lock step"

    groups: Sequence[Group | Winner]
    #: The parameters that the guards find to be 1.
    unit_strides: Collection[str]

    def _model(self, cfg: CFG, loop: Loop) -> Nest:
        return Nest(Body(cfg, loop, is_prefix=True), self.unit_strides)

    def _check_groups(self, nest: Nest, target: CFG, guard: GuardReader) -> list[list[Block]]:
        return [self._check_group(nest, group, target, guard) for group in self.groups]

    def _check_group(self, nest: Nest, group: Group | Winner, target: CFG, guard: GuardReader) -> list[Block]:
        if isinstance(group, Winner):
            return WinnerCheck(nest, group, self._copy, guard).check(self.guards[0], self.resume)
        require_jump(group.end, self.guards[0])
        require(group.tail is None and (group.probe is None) == (not nest.votes), "a lane may leave the loop")
        check = GroupCheck(nest, group, target, self._copy, guard)
        blocks = check.blocks()
        if group.probe:
            check_votes(check.schedule, group.probe, self.resume, blocks[0], self._copy, guard)
            blocks = [group.probe.block, *blocks]
        results = [(phi.incoming(nest.body.latch), self.phis[phi].incoming(group.end)) for phi in self.header.phis]
        check.check(results, blocks[0])
        return blocks
