"""The pass `chunks`: loop-invariant code motion of whole inner loops, calls and conditionals.

For each loop, from the outside in, it peels what is sure to become invariant, and then memoises what is likely to.
"""

from collections.abc import Iterator

from burnish.findings import Remark
from burnish.ir.cfg import CFG
from burnish.ir.model import Function
from burnish.pass_manager import Context, Proposal
from burnish.passes.allowance import Allowance
from burnish.passes.chunks.screening import is_promising


def run(function: Function, context: Context, allowance: Allowance | None = None) -> Iterator[Proposal | Remark]:
    if any(map(is_promising, CFG.of(function).loops)):
        # Many files have no such loop, and need none of the analyses.
        from burnish.passes.chunks.driver import move_chunks

        yield from move_chunks(function, context, allowance)
