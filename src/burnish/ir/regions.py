"""Single-entry single-exit (SESE) regions of a control-flow graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import postorder
from burnish.ir.model import Block, Instruction


@dataclass(frozen=True, eq=False)
class Region:
    """All that runs from the terminator of `head` to the phis of `join`, with no other way in or out."""

    head: Block
    #: In reverse postorder, without `head` and `join`.
    blocks: tuple[Block, ...]
    join: Block

    def instructions(self) -> Iterator[Instruction]:
        yield self.head.terminator
        for block in self.blocks:
            yield from block.instructions
        yield from self.join.phis


class Enclosure(NamedTuple):
    """A chunk (a memoised part of a loop) in canonical form: one unconditional branch into it, and dedicated exits."""

    #: Of the loop within which results are kept.
    header: Block
    #: It jumps to the first of `blocks`, and nothing else does.
    lookup: Block
    blocks: Sequence[Block]
    #: Each is reached only from the chunk, and its phis are the only uses of the chunk's values outside it.
    exits: Sequence[Block]


def region_between(cfg: CFG, head: Block, join: Block) -> Region | None:
    inside = postorder(cfg.predecessors[join], cfg.predecessors.__getitem__, seen={head})
    members = {head, *inside}
    if join in members or not cfg.dominators.dominates(head, join):
        return None
    for block in members:
        if not block.successors or any(to is head or (to not in members and to is not join) for to in block.successors):
            return None
    return Region(head, tuple(sorted(inside, key=cfg.rank.__getitem__)), join)


def spine(cfg: CFG, loop: Loop) -> list[Block]:
    """The blocks outside inner loops that every complete iteration of `loop` runs, in order."""
    last = loop.latches[0]
    for latch in loop.latches[1:]:
        last = cfg.dominators.common(last, latch)
    return [block for block in cfg.dominators.ancestors(last) if cfg.loop_of.get(block) is loop][::-1]
