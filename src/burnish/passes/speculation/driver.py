"""Runs one speculative pass over a function, taking its opportunities one at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from burnish.analysis.block_frequency import entry_count
from burnish.findings import Remark
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Function
from burnish.pass_manager import Context, Proposal, Revision, TrackedFunction, settled_blocks
from burnish.passes.speculation.likelihood import Likelihood

_MOST_CHANGES = 4


class Opportunity(NamedTuple):
    #: The code that it changes. No second change is made there.
    blocks: Sequence[Block]
    remark: Remark
    make: Callable[[], Revision]


def speculate(
    function: Function, context: Context, opportunities: Callable[[Likelihood], Iterator[Opportunity]]
) -> Iterator[Proposal | Remark]:
    if entry_count(function) == 0:
        return
    tracked = TrackedFunction(function, context)
    closed = tracked.note(settled_blocks(function))
    declined: dict[str, Remark] = {}
    for _ in range(_MOST_CHANGES):
        for opportunity in opportunities(Likelihood(CFG.of(tracked.function), context.options)):
            if closed.keys().isdisjoint(opportunity.blocks):
                if opportunity.remark.applied:
                    break
                declined[str(opportunity.remark.position)] = opportunity.remark
        else:
            break
        closed.update(dict.fromkeys(opportunity.blocks))
        yield from tracked.propose(opportunity.make(), [opportunity.remark])
    yield from declined.values()
