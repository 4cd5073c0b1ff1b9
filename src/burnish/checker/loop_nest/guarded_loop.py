"""What the rules for loops share. Guards stand before a loop, and each leads to new code or to the source's own."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from burnish.analysis.polyhedral.nest import Nest
from burnish.checker.loop_nest.guard import GuardReader
from burnish.checker.side_conditions import require_one_to_one, require_well_formed
from burnish.checker.witness import Rejected, Witness, require
from burnish.errors import Unsupported
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Block, Function, ValueMap
from burnish.ir.values import Value


@dataclass(frozen=True)
class GuardedLoop(Witness):
    #: To the target's own copy of the source.
    value_map: ValueMap
    #: Of the loop, in the source.
    header: Block
    guards: Sequence[Block]

    def check(self, source: Function, target: Function) -> None:
        require_one_to_one(source, target, self.value_map)
        cfg, target_cfg = CFG(source), CFG(target)
        require_well_formed(target_cfg)
        loop = cfg.loop_of.get(self.header)
        if loop is None or loop.header is not self.header or not self.guards:
            raise Rejected("there is no such loop")
        try:
            self._check_loop(self._model(cfg, loop), target_cfg)
        except Unsupported as error:
            raise Rejected(f"the model cannot show it, because of {error}") from None

    def _check_loop(self, nest: Nest, target: CFG) -> None:
        fallback, joint = self._check_source_kept(nest)
        originals = {self._copy(original): original for original in self.value_map.values}
        groups = self._check_groups(nest, target, GuardReader(nest, target, self.guards, originals))
        blocks = [*map(self.value_map.block, self.header.function.blocks), *self.guards, joint]
        blocks += [block for group in groups for block in group]
        is_partition = len(blocks) == len(target.function.blocks) and set(blocks) == set(target.function.blocks)
        require(is_partition, "the blocks do not correspond")
        entries = [fallback, *(group[0] for group in groups)]
        for index, block in enumerate(self.guards):
            require(set(block.successors) <= {*self.guards[index + 1 :], *entries}, "a guard leads astray")

    def _copy(self, value: Value) -> Value:
        """A value of the source, as the guards and groups see it."""
        return self.value_map.value(value)

    @abstractmethod
    def _model(self, cfg: CFG, loop: Loop) -> Nest: ...

    @abstractmethod
    def _check_source_kept(self, nest: Nest) -> tuple[Block, Block]:
        """Gives the block to which a guard that fails leads, and the one new block that joins the copy to the rest."""

    @abstractmethod
    def _check_groups(self, nest: Nest, target: CFG, guard: GuardReader) -> list[list[Block]]:
        """Gives the blocks of each, the entry first."""
