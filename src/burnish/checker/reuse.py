"""The rule of reuse, for redundancy elimination: a read-only chunk that repeats an earlier one is dropped.

The source, run again on the same inputs and unchanged memory, may choose as it did before: for `undef`, for `freeze`
and for a NaN's bits. The claims may depend on each other round a loop; they hold together by induction on the run.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from burnish.analysis.alias import Aliasing
from burnish.analysis.fp_environment import environment_barriers, uses_environment
from burnish.checker.side_conditions import (
    adds_no_metadata,
    require_kept,
    require_one_to_one,
    require_scopes_unused,
    require_well_formed,
    same_operation,
)
from burnish.checker.witness import Rejected, Witness, require
from burnish.ir.cfg import CFG
from burnish.ir.graph import postorder
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.regions import Region, region_between
from burnish.ir.values import Value
from burnish.semantics.effects import effects_of


@dataclass(frozen=True)
class RepeatedRegion:
    head: Block
    join: Block
    #: For the head, the join and each block between, the block of the earlier region.
    earlier: Mapping[Block, Block]


@dataclass(frozen=True)
class Reuse(Witness):
    rule = "reuse"

    value_map: ValueMap
    #: In the source: each dropped instruction, those of the regions included, and the earlier one that it repeats.
    #: A phi outside the regions may repeat any value.
    repeats: Mapping[Instruction, Value]
    regions: Sequence[RepeatedRegion]

    def check(self, source: Function, target: Function) -> None:
        require_one_to_one(source, target, self.value_map)
        require_well_formed(CFG(target))
        claims = _Claims(CFG(source), self.repeats)
        regions = [claims.require_region(region) for region in self.regions]
        inside = [item for region in regions for item in region.instructions()]
        require(len(set(inside)) == len(inside), "two dropped regions overlap")
        for instruction in self.repeats.keys() - set(inside):
            claims.require_instruction(instruction)
        self._require_rest_kept(source, claims, regions)
        require_scopes_unused(target, self.repeats)

    def _require_rest_kept(self, source: Function, claims: "_Claims", regions: Sequence[Region]) -> None:
        gone = {block for region in regions for block in region.blocks}
        joins = {region.head: region.join for region in regions}
        for block in source.blocks:
            if block in gone:
                continue
            kept = [item for item in block.instructions if item not in self.repeats]
            copies = list(self.value_map.block(block).instructions)
            if block in joins:
                jump = copies.pop()
                is_jump = jump.opcode == "br" and list(jump.targets) == [self.value_map.block(joins[block])]
                require(is_jump and "llvm.loop" not in jump.metadata, "a dropped region is not bridged")
            require(list(map(self.value_map.value, kept)) == copies, "an instruction is missing, new or out of order")
            for item, copy in zip(kept, copies, strict=True):
                require_kept(item, copy, lambda value: self.value_map.value(claims.leader(value)), self.value_map.block)


class _Claims:
    def __init__(self, cfg: CFG, repeats: Mapping[Instruction, Value]) -> None:
        self._cfg = cfg
        self._repeats = repeats
        self._aliasing = Aliasing(cfg.function, (), by_type=False)
        claimed = (item for pair in repeats.items() for item in pair if isinstance(item, Instruction))
        require(all(item in cfg.index for item in claimed), "a claim is about foreign code")

    def _earlier(self, instruction: Instruction) -> Instruction:
        earlier = self._repeats[instruction]
        if not isinstance(earlier, Instruction):
            raise Rejected("an instruction does not repeat the earlier one")
        return earlier

    def leader(self, value: Value) -> Value:
        """The first computation of a value, which is the one that stays."""
        for _ in range(len(self._repeats) + 1):
            if not isinstance(value, Instruction) or value not in self._repeats:
                return value
            value = self._repeats[value]
        raise Rejected("two instructions claim to repeat each other")

    def require_instruction(self, instruction: Instruction) -> None:
        require(not instruction.is_terminator, "a branch is dropped without its region")
        at = instruction.block.instructions[0] if instruction.opcode == "phi" else instruction
        require(self._cfg.is_available(self._repeats[instruction], at), "the earlier value is not always there first")
        if instruction.opcode == "phi":
            arrivals = {self.leader(value) for value in instruction.operands}
            require(arrivals == {self.leader(instruction)}, "a variable is not invariant yet")
            return
        earlier = self._earlier(instruction)
        self._require_alike(instruction, earlier)
        self._require_same_inputs(instruction.operands, earlier.operands)
        self._require_read_only([instruction], earlier.block, instruction.block)

    def require_region(self, claim: RepeatedRegion) -> Region:
        twin = claim.earlier
        require(
            all(block in self._cfg.rank for pair in twin.items() for block in pair), "a claim is about foreign code"
        )
        require(claim.head in twin and claim.join in twin, "a region has no earlier one")
        region = region_between(self._cfg, claim.head, claim.join)
        earlier = region_between(self._cfg, twin[claim.head], twin[claim.join])
        if region is None or earlier is None:
            raise Rejected("a chunk has more than one entry or exit")
        require(
            self._cfg.dominators.dominates(earlier.join, region.head), "the earlier region does not always run first"
        )
        require(len(set(twin.values())) == len(twin) == len(region.blocks) + 2, "the regions differ in shape")
        members = dict.fromkeys(region.instructions())
        require(all(item in self._repeats for item in members), "part of a dropped region is not accounted for")
        self._require_same_layout(region, twin)
        earlier_members = set(earlier.instructions())
        for instruction in members:
            self._require_same_step(instruction, members, earlier_members, twin)
        self._require_read_only(members, earlier.head, region.head, region.blocks)
        return region

    def _require_same_layout(self, region: Region, twin: Mapping[Block, Block]) -> None:
        repeats = self._repeats
        require(repeats[region.head.terminator] is twin[region.head].terminator, "the regions differ in shape")
        for block in region.blocks:
            alike = block in twin and [repeats[item] for item in block.instructions] == twin[block].instructions
            require(alike, "the regions differ in shape")
        require(
            all(self._earlier(phi).block is twin[region.join] for phi in region.join.phis),
            "the regions differ in shape",
        )

    def _require_same_step(
        self,
        instruction: Instruction,
        members: Collection[Instruction],
        earlier_members: Collection[Value],
        twin: Mapping[Block, Block],
    ) -> None:
        """Inside a region, operands must correspond exactly: equal final values say nothing of earlier iterations."""
        earlier = self._earlier(instruction)
        self._require_alike(instruction, earlier)
        targets = [twin.get(block) for block in instruction.targets]
        if instruction.opcode == "phi":
            require(set(targets) == set(earlier.targets), "the regions differ in shape")
            operands = [earlier.incoming(twin[block]) for block in instruction.targets]
        else:
            require(targets == list(earlier.targets), "the regions differ in shape")
            operands = earlier.operands
        for later, first in zip(instruction.operands, operands, strict=True):
            if isinstance(later, Instruction) and later in members:
                require(self._repeats[later] is first, "the regions compute different things")
            else:
                require(first not in earlier_members, "the regions compute different things")
                self._require_same_inputs([later], [first])

    def _require_alike(self, instruction: Instruction, earlier: Instruction) -> None:
        alike = same_operation(instruction, earlier) and adds_no_metadata(
            instruction, earlier, but=frozenset(["llvm.loop"])
        )
        require(alike, "an instruction does not repeat the earlier one")

    def _require_same_inputs(self, later: Sequence[Value], first: Sequence[Value]) -> None:
        require(list(map(self.leader, later)) == list(map(self.leader, first)), "an input is not invariant yet")

    def _require_read_only(
        self, chunk: Collection[Instruction], since: Block, until: Block, own: Sequence[Block] = ()
    ) -> None:
        """The chunk writes nothing, and nothing on a path from `since` to `until` writes what it reads."""
        require(all(effects_of(item).is_read_only for item in chunk), "a dropped chunk has an effect")
        readers = [item for item in chunk if effects_of(item).reads_memory]
        if not readers and not uses_environment(chunk):
            return
        predecessors = self._cfg.predecessors
        between = postorder(predecessors[until], predecessors.__getitem__, seen={since}) if since is not until else []
        extent = [item for block in {since, until, *own, *between} for item in block.instructions]
        aliasing = self._aliasing.within(extent)
        writers = [item for item in extent if not aliasing.effects(item).is_read_only]
        changed = any(aliasing.may_change(writer, reader) for reader in readers for writer in writers)
        require(not changed, "a write may change what the chunk reads")
        require(not environment_barriers(writers, chunk), "a call may set or test the floating-point environment")
