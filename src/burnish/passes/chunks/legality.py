"""The legality test of chunk motion: it refuses loops that cannot be cloned, and loops that poll memory.

C leaves polling undefined unless the memory is volatile or atomic, and so the checker would allow the change. But such
loops are common, and they work under compilers that never move an inner loop.
"""

import math

from burnish.analysis.flow.dependence import Invariance
from burnish.analysis.induction import inductions
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import loop_obstacle
from burnish.ir.model import Instruction


def reuse_obstacle(cfg: CFG, loop: Loop) -> str | None:
    """What the loop has that forbids peeling it or saving results in it, if anything does."""
    if _polls(cfg, loop):
        return "an exit that waits for another thread or a signal handler to write what it reads"
    return loop_obstacle(cfg, loop)


def _polls(cfg: CFG, loop: Loop) -> bool:
    """With its reads gone, such a loop would never end, or would always reach its limit of tries."""
    invariance = Invariance(cfg, loop)
    readers = [item for item in loop.instructions() if invariance.aliasing.effects(item).reads_memory]
    if not readers:
        return False
    invariant_exits = [invariance.degree(block.terminator) < math.inf for block, _ in loop.exits]
    return any(invariant_exits) and (all(invariant_exits) or _only_counts(invariance, readers))


def _only_counts(invariance: Invariance, readers: list[Instruction]) -> bool:
    """Whether the loop writes nothing, reads the same each time, and changes no variable but its counters."""
    counters = inductions(invariance.loop)
    variables = [phi for phi in invariance.loop.header.phis if phi not in counters]
    return not invariance.writers and all(invariance.degree(item) < math.inf for item in (*readers, *variables))
