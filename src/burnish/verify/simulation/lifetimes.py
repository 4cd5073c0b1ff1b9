"""Whether two of a function's own objects may be seen to have one address.

They cannot if they are alive at once at any time. Both sides give an object the same unknown address, so the target
must keep apart all that the source may keep apart.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.values import Value
from burnish.semantics.operations import intrinsic_name

MARKERS = ("lifetime.start", "lifetime.end")


class Lifetime:
    """Where an object may be alive and where dead, each as the instructions that control is about to run."""

    def __init__(self, function: Function, origin: Value, exposers: Sequence[Instruction]) -> None:
        markers = [item for item in function.instructions() if item.site and origin in item.operands]
        starts, ends = ([item for item in markers if intrinsic_name(item) == name] for name in MARKERS)
        entry = function.entry.instructions[:1]
        self._births = starts or entry
        self._maybe_alive = _flood(function, self._births, ends)
        unborn = _flood(function, entry, starts) if starts else set()
        self._maybe_dead = unborn | _flood(function, ends, starts)
        self._is_seen_unborn = not unborn.isdisjoint(exposers)

    def may_overlap(self, other: Lifetime) -> bool:
        return any(not b._maybe_alive.isdisjoint(a._births) for a, b in ((self, other), (other, self)))

    def must_overlap(self, other: Lifetime) -> bool:
        """Whether it does in every run that shows both addresses."""
        return any(
            not a._is_seen_unborn and b._maybe_dead.isdisjoint(a._births) for a, b in ((self, other), (other, self))
        )


def _flood(function: Function, seeds: list[Instruction], stops: list[Instruction]) -> set[Instruction]:
    """The instructions that control may reach from the seeds, up to the first stop."""
    following: dict[Instruction, list[Instruction]] = {}
    for block in function.blocks:
        following |= {item: [after] for item, after in pairwise(block.instructions)}
        following[block.terminator] = [successor.instructions[0] for successor in block.successors]
    return reachable(seeds, lambda item: [] if item in stops else following[item])
