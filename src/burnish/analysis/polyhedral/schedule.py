"""The lock-step schedule of a group of iterations, which covers outer-loop vectorisation and unroll-and-jam.

    for each lane:  A; for k: B; C        becomes        A*; for k: B*; for each lane: C

where a starred part runs for all lanes before the next part starts. The *tail*, `C`, is what the lanes still do one
after the other: it starts at a block that every iteration reaches, and may be empty. If that block heads an inner loop,
the lanes may share that loop's first iterations, and each does the rest of its own in the tail.

With a *skew*, each lane runs that loop a few iterations ahead of the next, as a wavefront. Its *lead-in*, which it
runs alone, is then all that comes before the shared iterations:

    for each lane: A; its first B;    for k: B*;    for each lane: its last B; C
"""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import pairwise

from burnish.analysis.polyhedral.assertions import Premises, premises_of
from burnish.analysis.polyhedral.body import Conditional
from burnish.analysis.polyhedral.nest import LANE, Nest, is_pure
from burnish.analysis.polyhedral.polynomial import Polynomial
from burnish.errors import Unsupported
from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.values import Value


class Stage(IntEnum):
    """In the order in which they run."""

    LEAD_IN = 0
    LOCKSTEP = 1
    TAIL = 2


@dataclass(frozen=True)
class Schedule:
    nest: Nest
    lanes: int
    tail_start: Block | None = None
    #: The inner loop that `tail_start` heads, if the lanes share its first iterations.
    split_loop: Loop | None = None
    #: Stores to one place throughout their loop, which the lock-step part makes once after it or leaves to the tail.
    sunk: Collection[Instruction] = ()
    #: If-converted: all lanes run both arms, and those that the source would not send there make no access.
    predicated: Collection[Conditional] = ()
    #: By how many iterations of the split loop each lane is ahead of the next.
    skew: int = 0

    def __post_init__(self) -> None:
        body, start, split = self.nest.body, self.tail_start, self.split_loop
        if self.lanes < 2 or (start is not None and not self.can_start_tail(self.nest, start)):
            raise Unsupported("a tail that not every iteration reaches")
        if split is not None and (split.header is not start or split not in body.inner_loops):
            raise Unsupported("a split loop that does not start the tail")
        if self.skew and (self.skew < 0 or not split or self.may_stop_early or self.sunk or self.predicated):
            raise Unsupported("a loop that cannot be skewed")
        if not all(self.can_predicate(self.nest, each) and each.join in self.lockstep for each in self.predicated):
            raise Unsupported("a condition that cannot become a mask")
        if not all(self.can_sink(store) for store in self.sunk):
            raise Unsupported("a store that cannot leave its loop")

    @staticmethod
    def can_start_tail(nest: Nest, block: Block) -> bool:
        body = nest.body
        is_outermost = all(inner.header is block for inner in body.loops_around(block))
        return block is not nest.loop.header and is_outermost and body.dominators.dominates(block, body.latch)

    @staticmethod
    def can_predicate(nest: Nest, conditional: Conditional) -> bool:
        code = (item for arm in conditional.arms for item in arm.instructions[:-1])
        is_plain = all(item.opcode in ("load", "store") or (is_pure(item) and item.opcode != "freeze") for item in code)
        return is_plain and nest.body.conditional(conditional.branch.block) == conditional

    @property
    def last_continuing_lane(self) -> int:
        """The last after which the loop is sure to go on."""
        return self.lanes - (1 if self.nest.body.is_prefix else 2)

    @cached_property
    def probed(self) -> list[Instruction]:
        """The loads that all lanes make once more, before all else, to see whether any of them leaves the loop."""
        return self.nest.loads_feeding(self.nest.votes)

    @cached_property
    def premises(self) -> Premises:
        return premises_of(self.nest)

    @cached_property
    def conditionals(self) -> dict[Block, Conditional]:
        """By their arms and joins."""
        return {block: each for each in self.predicated for block in (*each.arms, each.join)}

    @cached_property
    def jumps(self) -> dict[Block, Block]:
        """Where each block of a predicated conditional leads instead."""
        paths = ([each.branch.block, *each.arms, each.join] for each in self.predicated)
        return {block: following for path in paths for block, following in pairwise(path)}

    def mask_of(self, block: Block) -> tuple[Value, bool] | None:
        """For a predicated arm: the condition, and its value in the lanes that run the arm."""
        conditional = self.conditionals.get(block)
        if conditional is None or block is conditional.join:
            return None
        return conditional.branch.operands[0], block is conditional.branch.targets[0]

    @cached_property
    def tail(self) -> list[Block]:
        reached = self.nest.body.reached_from(self.tail_start) if self.tail_start else set()
        return [block for block in self.nest.body.blocks if block in reached]

    @cached_property
    def lockstep(self) -> list[Block]:
        split = self.split_loop or ()
        return [block for block in self.nest.body.blocks if block in split or not (self.skew or block in self.tail)]

    @cached_property
    def lead_in(self) -> list[Block]:
        blocks = self.nest.body.blocks if self.skew else []
        return [block for block in blocks if block in self.lockstep or block not in self.tail]

    def blocks_of(self, stage: Stage) -> list[Block]:
        return (self.lead_in, self.lockstep, self.tail)[stage]

    def latest_stage(self, block: Block, now: Stage) -> Stage:
        """The one in which a lane has last run the block."""
        return max((stage for stage in Stage if stage <= now and block in self.blocks_of(stage)), default=now)

    @property
    def head_start(self) -> Polynomial:
        """The iterations of the split loop in a lane's lead-in."""
        return (-Polynomial.of(LANE) + (self.lanes - 1)) * self.skew

    @cached_property
    def shared_iterations(self) -> Polynomial:
        """Of the split loop, at most. Every lane then has at least one left."""
        assert self.split_loop
        last = self.nest.last_of(self.split_loop) - self.head_start
        return last.substituted(LANE, 0 if last.coefficient(LANE).offset >= 0 else self.lanes - 1)

    @property
    def may_stop_early(self) -> bool:
        """Whether the lanes part as soon as one of them is about to take an early exit from the split loop."""
        return self.split_loop is not None and bool(self.nest.early_exits(self.split_loop))

    def can_sink(self, store: Instruction) -> bool:
        """Every iteration of its loop makes it, at the same address, and the loop ends in one known place."""
        body, access = self.nest.body, self.nest.accesses.get(store)
        inner = body.cfg.loop_of[store.block]
        if access is None or access.address is None or store.opcode != "store" or inner is self.nest.loop:
            return False
        if store.block not in self.lockstep or self.nest.counters[inner] in access.address.counters:
            return False
        if self.nest.early_exits(inner) or not body.dominators.dominates(store.block, inner.latches[0]):
            return False
        after = self.block_after(inner)
        return inner is self.split_loop or (after in self.lockstep and body.predecessors[after] == inner.latches)

    @staticmethod
    def block_after(inner: Loop) -> Block:
        return next(block for block in inner.latches[0].successors if block not in inner)
