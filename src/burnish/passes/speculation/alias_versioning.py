"""Versions a loop nest on "these arrays do not overlap".

    for (i...) for (j...) rows[i] += table[i * n + j];

may have to store and load `rows[i]` in every pass, in case `table` holds it. Behind one test of the whole nest's
address ranges, a copy tells LLVM that it does not, and the total stays in a register.
"""

from collections.abc import Iterator

from burnish.analysis.induction import exit_tests
from burnish.findings import Remark
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Function, Instruction
from burnish.options import Options
from burnish.pass_manager import Context, Proposal
from burnish.passes.speculation.driver import play


def wanted(function: Function, options: Options) -> bool:
    cfg = CFG.of(function)
    return any(totals_in_memory(loop) and exit_tests(cfg, loop, truncated=True) for loop in cfg.loops)


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    # Few functions are wanted, and only they need the address ranges and their proof.
    from burnish.passes.speculation.runtime_checks import offers

    return play(function, context, offers)


def totals_in_memory(loop: Loop) -> list[Instruction]:
    """The stores that each pass of an innermost loop without calls makes to one and the same place."""
    if loop.children or any(item.site and not (item.callee or "").startswith("llvm.") for item in loop.instructions()):
        return []
    stores = (item for item in loop.latches[0].instructions if item.opcode == "store" and not item.flags)
    return [store for store in stores if not loop.defines(store.operands[1]) and loop.defines(store.operands[0])]
