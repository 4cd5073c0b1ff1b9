"""Drives one kind of speculation over a function, one wager at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from burnish.analysis.block_frequency import entry_count
from burnish.findings import Remark
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Function
from burnish.pass_manager import Context, Proposal, Revision, TrackedFunction
from burnish.passes.speculation.likelihood import Likelihood

_MOST_CHANGES = 4


class Offer(NamedTuple):
    #: Where the wager is made. No second one is made there.
    blocks: Sequence[Block]
    remark: Remark
    make: Callable[[], Revision]


def play(
    function: Function, context: Context, offers: Callable[[Likelihood], Iterator[Offer]]
) -> Iterator[Proposal | Remark]:
    if entry_count(function) == 0:
        return
    tracked = TrackedFunction(function, context)
    closed = tracked.note()
    declined: dict[str, Remark] = {}
    for _ in range(_MOST_CHANGES):
        for offer in offers(Likelihood(CFG.of(tracked.function), context.options)):
            if closed.keys().isdisjoint(offer.blocks):
                if offer.remark.applied:
                    break
                declined[str(offer.remark.position)] = offer.remark
        else:
            break
        closed.update(dict.fromkeys(offer.blocks))
        yield from tracked.propose(offer.make(), [offer.remark])
    yield from declined.values()
