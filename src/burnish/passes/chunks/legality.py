"""Loops in which no result is reused: those that cannot be copied, and those that poll memory.

C leaves polling undefined unless the memory is volatile or atomic, and so the checker would allow the change. But such
loops are common, and they work under compilers that never move an inner loop.
"""

import math

from burnish.analysis.flow.dependence import Invariance
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import loop_obstacle


def reuse_obstacle(cfg: CFG, loop: Loop) -> str | None:
    """What the loop has that forbids peeling it or saving results in it, if anything does."""
    if _polls(cfg, loop):
        return "no way to end unless another thread or a signal handler writes what it reads"
    return loop_obstacle(cfg, loop)


def _polls(cfg: CFG, loop: Loop) -> bool:
    """With its reads gone, such a loop would never end."""
    invariance = Invariance(cfg, loop)
    reads = any(invariance.aliasing.effects(item).reads_memory for item in loop.instructions())
    return reads and bool(loop.exits) and all(invariance.degree(block.terminator) < math.inf for block, _ in loop.exits)
