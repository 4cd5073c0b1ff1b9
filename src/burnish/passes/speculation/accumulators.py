"""Finds the accumulators that a loop keeps in memory, which run-time alias checks could move to registers."""

from burnish.ir.cfg import Loop
from burnish.ir.model import Instruction
from burnish.semantics.operations import intrinsic_name


def totals_in_memory(loop: Loop) -> list[Instruction]:
    """The stores that each iteration of an innermost loop without calls makes to one and the same place."""
    if loop.children or any(item.site and not intrinsic_name(item) for item in loop.instructions()):
        return []
    stores = (item for item in loop.latches[0].instructions if item.opcode == "store" and not item.flags)
    return [store for store in stores if not loop.defines(store.operands[1]) and loop.defines(store.operands[0])]
