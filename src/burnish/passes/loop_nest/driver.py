"""The pass `nests`: runs several iterations of an outer loop at once, with the same operations in the same order.

    for (j...) { s = 0; for (k...) s += a[k] * b[k * n + j]; c[j] = s; }

waits for each addition and walks down a column. Eight values of `j` at a time make one vector addition, and walk along
rows. This is outer-loop vectorisation (Nuzman and Zaks), or with scalars unroll-and-jam (Callahan, Carr and Kennedy).
"""

from collections.abc import Iterator

from burnish.findings import Remark
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Function
from burnish.ir.types import FloatType
from burnish.options import Options
from burnish.pass_manager import Context, Proposal
from burnish.passes.allowance import Allowance


def wanted(function: Function, options: Options) -> bool:
    """Some innermost loop calls only intrinsics and `sqrt`, and is in a loop with one exit or has stayed scalar."""
    kernels = (loop for loop in CFG.of(function).loops if not loop.children and _is_kernel(loop))
    return any((loop.parent and _has_one_exit(loop.parent)) or _is_scalar_numeric(loop) for loop in kernels)


def _has_one_exit(loop: Loop) -> bool:
    """Failed assertions aside."""
    return sum(target.terminator.opcode != "unreachable" for _, target in loop.exits) <= 1


def _is_scalar_numeric(loop: Loop) -> bool:
    """It loads floating-point numbers one by one, and is not what LLVM has left over from a loop of vectors."""
    if any("isvectorized" in each for each in loop.properties(loop.latches[0])):
        return False
    return any(item.opcode == "load" and isinstance(item.type, FloatType) for item in loop.instructions())


def _is_kernel(loop: Loop) -> bool:
    callees = (item.callee or "" for item in loop.instructions() if item.site)
    return all(name.startswith("llvm.") or name in ("sqrt", "sqrtf") for name in callees)


def run(function: Function, context: Context, allowance: Allowance | None = None) -> Iterator[Proposal | Remark]:
    # Few functions are wanted, and only they need the model.
    from burnish.passes.loop_nest.selection import optimise

    return optimise(function, context, is_limited=allowance is not None)
