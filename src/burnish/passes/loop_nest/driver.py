"""The pass `nests`: runs several iterations of an outer loop at once, with the same operations in the same order.

    for (j...) { s = 0; for (k...) s += a[k] * b[k * n + j]; c[j] = s; }

waits for each addition and walks down a column. Eight values of `j` at a time make one vector addition, and walk along
rows. This is outer-loop vectorisation (Nuzman and Zaks), or with scalars unroll-and-jam (Callahan, Carr and Kennedy).
"""

from collections.abc import Iterator

from burnish.findings import Remark
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Function
from burnish.options import Options
from burnish.pass_manager import Context, Proposal


def wanted(function: Function, options: Options) -> bool:
    """Some loop with one exit has an inner loop that calls nothing but intrinsics and `sqrt`."""
    inner_loops = (loop for loop in CFG.of(function).loops if loop.parent and len(loop.parent.exits) == 1)
    return any(not loop.children and _is_kernel(loop) for loop in inner_loops)


def _is_kernel(loop: Loop) -> bool:
    callees = (item.callee or "" for item in loop.instructions() if item.site)
    return all(name.startswith("llvm.") or name in ("sqrt", "sqrtf") for name in callees)


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    # Few functions are wanted, and only they need the model.
    from burnish.passes.loop_nest.selection import optimise

    return optimise(function, context)
