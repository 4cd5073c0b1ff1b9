"""Where the parts of a loop in lock step stand in the target. The checker verifies every claim made here.

The loop's phis move to a dispatch block, which starts the guards. Each path below ends at that block or at the exit.

    no guard holds      the source's own iteration
    a guard holds       a scan, each lane's lead-in, lock-step blocks, head, parting, for each lane its tail blocks, end
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from burnish.analysis.polyhedral.body import Conditional
from burnish.ir.model import Block, Instruction
from burnish.ir.values import Value


@dataclass(frozen=True)
class Tail:
    #: In the source.
    start: Block
    #: Holds the phis of `start` for all lanes. If `start` heads a split loop, it also counts the shared iterations.
    head: Block
    #: The one way from the lock-step part to the loop over the lanes.
    parting: Block
    #: That loop's header, its latch, and its counter.
    next_lane: Block
    latch: Block
    lane: Instruction
    blocks: Mapping[Block, Block]


@dataclass(frozen=True)
class Scan:
    """Looks at the numbers that the lanes will load. If one is not moderate, the source's own iteration runs."""

    start: Block
    #: For each load: a loop of one block over its row, and the block that tests what it has found.
    rows: Mapping[Instruction, tuple[Block, Block]]
    #: The header and the latch of the loop over the lanes.
    next_lane: Block
    latch: Block


@dataclass(frozen=True)
class LeadIn:
    """Of one lane."""

    #: Holds the phis of the split loop, and counts its iterations.
    head: Block
    blocks: Mapping[Block, Block]


@dataclass(frozen=True)
class Probe:
    """Computes, ahead of a group, what decides whether it may run."""

    block: Block
    #: For each load of the source that this needs, the one instruction that makes it for all lanes.
    loads: Mapping[Instruction, Instruction]


@dataclass(frozen=True)
class Winner:
    """A group of a running minimum or maximum, of which only one lane runs."""

    lanes: int
    probe: Probe
    #: Ends the group if no lane would change anything.
    idle: Block
    #: Looks for NaNs.
    screen: Block
    #: The number of the winning lane, and the block that runs it.
    lane: Value
    end: Block
    #: Where nothing is recorded beside the best key: a block that tests it for 0, and one that hands on any other.
    shortcut: tuple[Block, Block] | None


@dataclass(frozen=True)
class Group:
    """One version of the loop's body that runs `lanes` iterations. The keys of its maps are the source's."""

    lanes: int
    blocks: Mapping[Block, Block]
    #: For each load and store of the lock-step part, the instruction that makes it in each lane.
    accesses: Mapping[Instruction, Sequence[Instruction]]
    sunk: Collection[Instruction]
    predicated: Collection[Conditional]
    tail: Tail | None
    #: Tests the last lane's exit condition.
    end: Block
    #: In a prefix, asks the lanes whether any would leave the loop.
    probe: Probe | None = None
    scan: Scan | None = None
    skew: int = 0
    #: With a skew, one for each lane.
    lead_ins: Sequence[LeadIn] = ()

    def mirror(self, block: Block) -> Block:
        """Where the first lane first runs a block that comes before the tail."""
        return (self.lead_ins[0] if self.lead_ins else self).blocks[block]
