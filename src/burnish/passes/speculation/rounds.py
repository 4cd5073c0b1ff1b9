"""Drives one kind of speculation over a function, one wager at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from burnish.analysis.frequency import entry_count
from burnish.findings import Remark
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Function, Mirror
from burnish.manager import Context, Proposal
from burnish.passes.speculation.likelihood import Likelihood
from burnish.verify.checker.witness import Step

_MOST_CHANGES = 4


@dataclass(frozen=True)
class Change:
    steps: Sequence[Step]
    #: They lead from the function to the last step's.
    mirrors: Sequence[Mirror]
    #: New blocks in which there is nothing more to try.
    settled: Sequence[Block] = ()


@dataclass(frozen=True)
class Offer:
    #: Where the wager is made. No second one is made there.
    blocks: Sequence[Block]
    remark: Remark
    make: Callable[[], Change]


def play(
    function: Function, context: Context, offers: Callable[[Likelihood], Iterator[Offer]]
) -> Iterator[Proposal | Remark]:
    if entry_count(function) == 0:
        return
    closed: set[Block] = set()
    declined: dict[str, Remark] = {}
    for _ in range(_MOST_CHANGES):
        for offer in offers(Likelihood(CFG.of(function), context.options)):
            if closed.isdisjoint(offer.blocks):
                if offer.remark.applied:
                    break
                declined[str(offer.remark.position)] = offer.remark
        else:
            break
        closed.update(offer.blocks)
        change = offer.make()
        yield Proposal(change.steps, [offer.remark])
        if context.latest(function) is not function:
            function = context.latest(function)
            for mirror in change.mirrors:
                closed = set(map(mirror.block, closed))
            closed.update(change.settled)
    yield from declined.values()
