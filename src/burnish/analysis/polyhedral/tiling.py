"""The tiled schedule of a group of iterations: the loops inside are cut into tiles, and the tile loop goes outermost.

    for each lane:  for i: B; for i: C        becomes        for each tile: for each lane:  B's part; C's part

Iteration `i` of a part has the *position* `i + skew * lane + shift`, and a tile is `size` consecutive positions. With
a size of 1 this is loop interchange, and with a skew it is time skewing (Wolf and Lam; Wonnacott).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from burnish.analysis.polyhedral.nest import LANE, Nest
from burnish.analysis.polyhedral.polynomial import ZERO, Polynomial
from burnish.errors import Unsupported
from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Instruction

#: Keeps the arithmetic of positions far from wrapping round.
_LIMIT = 1 << 20


class Part(NamedTuple):
    """How one of the loop's own inner loops is placed."""

    shift: int
    #: Otherwise all its iterations have the position of the first.
    is_cut: bool = True


@dataclass(frozen=True)
class Tiling:
    nest: Nest
    lanes: int
    size: int
    skew: int
    #: One for each of `loops`.
    parts: Sequence[Part]

    def __post_init__(self) -> None:
        nest, body = self.nest, self.nest.body
        numbers = [self.lanes - 2, self.size - 1, self.skew, *(each.shift for each in self.parts)]
        if not self.loops or len(self.parts) != len(self.loops) or not all(0 <= each < _LIMIT for each in numbers):
            raise Unsupported("tiles of a strange shape")
        between = [block for block in body.blocks if not body.loops_around(block)]
        if nest.assertions or any(len(body.successors(block)) > 1 for block in between):
            raise Unsupported("a branch between its inner loops")
        if any(each.writes and each.block in between for each in nest.accesses.values()):
            raise Unsupported("a store or a call between its inner loops")
        if any(nest.early_exits(inner) or nest.last_of(inner).counters for inner in self.loops):
            raise Unsupported("an inner loop whose length varies")
        if nest.carried or not self.steps:
            raise Unsupported("a value that each iteration must wait for")

    @staticmethod
    def loops_of(nest: Nest) -> list[Loop]:
        """In the order in which they run."""
        return [inner for inner in nest.body.inner_loops if inner.parent is nest.loop]

    @cached_property
    def loops(self) -> list[Loop]:
        return self.loops_of(self.nest)

    @cached_property
    def steps(self) -> dict[Instruction, Polynomial]:
        """Of the variables of `loops`, with which a tile can start at any iteration."""
        return {phi: self.nest.step(phi, inner) for inner in self.loops for phi in inner.header.phis}

    def part_of(self, block: Block) -> int | None:
        return next((index for index, inner in enumerate(self.loops) if block in inner), None)

    def position(self, index: int) -> Polynomial:
        counter = Polynomial.of(self.nest.counters[self.loops[index]]) if self.parts[index].is_cut else ZERO
        return counter + Polynomial.of(LANE) * self.skew + self.parts[index].shift

    def span(self, index: int) -> Polynomial:
        """How far a part's last position lies beyond its first."""
        return self.nest.last_of(self.loops[index]) if self.parts[index].is_cut else ZERO

    @cached_property
    def extent(self) -> Polynomial:
        """No position is greater, since no parameter is negative."""
        ends = [self.span(at) + (self.skew * (self.lanes - 1) + each.shift) for at, each in enumerate(self.parts)]
        monomials = {monomial for end in ends for monomial in end.terms}
        return Polynomial((each, max(end.terms.get(each, 0) for end in ends)) for each in monomials)
