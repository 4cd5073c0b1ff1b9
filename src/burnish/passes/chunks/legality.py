"""Loops in which no result is reused, even where the checker would allow it.

C leaves these programs undefined, but they are common, and they work under compilers that never move an inner loop.
"""

import math

from burnish.analysis.flow.dependence import Invariance
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import loop_obstacle
from burnish.semantics.effects import effects_of

_FLOATING_POINT_ENVIRONMENT = (
    *("fesetround", "fesetenv", "fesetmode", "feupdateenv", "feholdexcept", "feclearexcept", "fetestexcept"),
    *("llvm.set.rounding", "llvm.x86.sse.ldmxcsr", "llvm.aarch64.set.fpcr"),
)


def reuse_obstacle(cfg: CFG, loop: Loop) -> str | None:
    """What the loop has that forbids peeling it or saving results in it, if anything does."""
    if _may_change_rounding(loop):
        return "a call that may change the floating-point environment"
    if _waits(cfg, loop):
        return "no way to end unless another thread or a signal handler writes what it reads"
    return loop_obstacle(cfg, loop)


def _may_change_rounding(loop: Loop) -> bool:
    """Without `#pragma STDC FENV_ACCESS`, which GCC ignores and so most programs lack."""
    if not any(name in loop.header.function.module.functions for name in _FLOATING_POINT_ENVIRONMENT):
        return False
    calls = (effects_of(item) for item in loop.instructions() if item.site)
    return not all(effects.is_read_only or effects.only_sets_errno for effects in calls)


def _waits(cfg: CFG, loop: Loop) -> bool:
    """It polls memory that is neither volatile nor atomic. With the reads gone, it would never end."""
    invariance = Invariance(cfg, loop)
    polls = any(invariance.aliasing.effects(item).reads_memory for item in loop.instructions())
    return polls and bool(loop.exits) and all(invariance.degree(block.terminator) < math.inf for block, _ in loop.exits)
