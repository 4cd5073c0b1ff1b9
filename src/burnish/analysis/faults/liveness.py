"""Liveness: a function's control flow, with the values that are live on entry to each block."""

from burnish.errors import Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.graph import postorder
from burnish.ir.model import Argument, Block, Function, Instruction
from burnish.ir.values import Value


class Liveness:
    def __init__(self, function: Function) -> None:
        self.cfg = CFG(function)
        if not self.cfg.is_reducible:
            raise Unsupported("loops with several entries")
        #: For each block, the values from earlier blocks that it or a later one uses. Its phis are not among them.
        self.live: dict[Block, list[Value]] = {block: [] for block in self.cfg.order}
        for value, blocks in self._uses().items():
            home = {value.block} if isinstance(value, Instruction) else set()
            for block in postorder(blocks, self.cfg.predecessors.__getitem__, seen=home):
                self.live[block].append(value)

    def _uses(self) -> dict[Value, list[Block]]:
        """A phi uses each operand at the end of the block that it arrives from."""
        uses: dict[Value, list[Block]] = {}
        for block in self.cfg.order:
            for user in block.instructions:
                places = user.targets if user.opcode == "phi" else [block] * len(user.operands)
                for operand, place in zip(user.operands, places, strict=True):
                    if isinstance(operand, Instruction | Argument) and place in self.live:
                        uses.setdefault(operand, []).append(place)
        return uses
