"""The pass `separate`: loop versioning on run-time alias checks.

    for (i...) for (j...) rows[i] += table[i * n + j];

may have to store and load `rows[i]` in every iteration, in case `table` holds it. Behind one test of the whole nest's
address ranges, a copy tells LLVM that it does not, and the total stays in a register.
"""

from collections.abc import Iterator

from burnish.analysis.induction import exit_tests
from burnish.findings import Remark
from burnish.ir.cfg import CFG
from burnish.ir.model import Function
from burnish.options import Options
from burnish.pass_manager import Context, Proposal
from burnish.passes.speculation.accumulators import totals_in_memory
from burnish.passes.speculation.driver import speculate


def wanted(function: Function, options: Options) -> bool:
    cfg = CFG.of(function)
    return any(totals_in_memory(loop) and exit_tests(cfg, loop, truncated=True) for loop in cfg.loops)


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    # Few functions are wanted, and only they need the address ranges and their proof.
    from burnish.passes.speculation.runtime_checks import opportunities

    return speculate(function, context, opportunities)
