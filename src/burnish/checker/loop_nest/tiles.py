"""The rule of tiling: a prefix whose group runs its lanes once for each tile, each time with a part of each inner loop.

    start;  next_tile;  next_lane: what stands between the inner loops
    for each inner loop:  window: which of its iterations lie in the tile;  if any do, a copy of the loop for those
    lane_latch;  tile_latch;  end

The windows of the tiles partition each inner loop, so every instance runs once. The guard justifies their new order.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from burnish.analysis.polyhedral.body import Body
from burnish.analysis.polyhedral.dependences import tiling_guard
from burnish.analysis.polyhedral.nest import DIVISIONS, Nest, is_pure
from burnish.analysis.polyhedral.tiling import Part, Tiling
from burnish.checker.loop_nest.guard import GuardReader
from burnish.checker.loop_nest.patterns import (
    counter_of,
    is_harmless,
    matched,
    promises_less,
    require_branch,
    require_jump,
    start_and_step,
)
from burnish.checker.loop_nest.prefix import Prefix
from burnish.checker.loop_nest.restart import check_restart
from burnish.checker.side_conditions import same_operation
from burnish.checker.witness import Rejected, require
from burnish.ir.cfg import CFG, Edge, Loop
from burnish.ir.model import Block, Instruction, ValueMap
from burnish.ir.types import I64
from burnish.ir.values import Value, const_int


@dataclass(frozen=True)
class Window:
    part: Part
    block: Block
    #: From the source's inner loop to the copy.
    copies: ValueMap


@dataclass(frozen=True)
class Tiles:
    lanes: int
    size: int
    skew: int
    start: Block
    next_tile: Block
    next_lane: Block
    windows: Sequence[Window]
    lane_latch: Block
    tile_latch: Block
    end: Block


@dataclass(frozen=True)
class TiledLoop(Prefix):
    rule = "tiling"

    #: The edges of the source that the guard rules out.
    untaken: Collection[Edge]
    tiles: Tiles

    def _model(self, cfg: CFG, loop: Loop) -> Nest:
        return Nest(Body(cfg, loop, self.untaken))

    def _check_groups(self, nest: Nest, target: CFG, guard: GuardReader) -> list[list[Block]]:
        tiles = self.tiles
        tiling = Tiling(nest, tiles.lanes, tiles.size, tiles.skew, [each.part for each in tiles.windows])
        steps = self._check_advance(nest, tiles.end, const_int(I64, tiles.lanes), guard)
        blocks = _TilesCheck(self, tiling, steps, guard).check()
        guard.require_safe_loads()
        guard.require_established(tiling_guard(tiling), tiles.start)
        return [blocks]


class _TilesCheck:
    def __init__(self, witness: TiledLoop, tiling: Tiling, steps: dict[Instruction, Value], guard: GuardReader) -> None:
        self._witness, self._tiling, self._steps, self._guard = witness, tiling, steps, guard
        self._tiles, self._body = witness.tiles, tiling.nest.body
        self._tile, self._last_tile = counter_of(
            self._tiles.next_tile, self._tiles.tile_latch, self._tiles.tile_latch.terminator
        )
        self._lane, self._last_lane = counter_of(
            self._tiles.next_lane, self._tiles.lane_latch, self._tiles.lane_latch.terminator
        )
        #: The source's instruction for each that stands between the inner loops.
        self._between: dict[Instruction, Instruction] = {}

    def check(self) -> list[Block]:
        """Gives the group's blocks, the entry first."""
        tiles, tiling = self._tiles, self._tiling
        chain = [*(each.block for each in tiles.windows), tiles.lane_latch]
        require_jump(tiles.start, tiles.next_tile)
        require_jump(tiles.next_tile, tiles.next_lane)
        require_jump(tiles.next_lane, chain[0])
        require_branch(tiles.lane_latch, tiles.tile_latch, tiles.next_lane)
        require_branch(tiles.tile_latch, tiles.end, tiles.next_tile)
        require(self._last_lane is _word(tiling.lanes - 1), "a tile does not run once for each lane")
        extent, size = matched(self._last_tile, "udiv", 2)
        require(self._guard.polynomial(extent) == tiling.extent and size is _word(tiling.size), "a tile is left out")
        copies = [block for at, after in enumerate(chain[1:]) for block in self._check_window(at, after)]
        own = [tiles.start, tiles.next_tile, tiles.next_lane, *chain, tiles.tile_latch, tiles.end]
        code = (item for block in own for item in block.instructions)
        require(all(is_harmless(item) or item in self._between for item in code), "new code may have an effect")
        return own + copies

    def _check_window(self, index: int, after: Block) -> list[Block]:
        window, inner = self._tiles.windows[index], self._tiling.loops[index]
        require_branch(window.block, window.copies.block(inner.header), after)
        length, nothing = matched(window.block.terminator.operands[0], "icmp", 2, "sge")
        require(nothing is _word(0), "a window has the wrong bounds")
        first = self._first_of(length, index)
        made = check_restart(self._body, inner, window.copies, window.block, self._require_input)
        is_whole = not window.part.is_cut and self._guard.polynomial(made.last) == self._tiling.nest.last_of(inner)
        require(is_whole or (window.part.is_cut and made.last is length), "a window has the wrong bounds")
        require(made.after is after, "a branch has the wrong target")
        for phi, value in made.starts.items():
            start, step = start_and_step(phi.type, value, first)
            require(self._guard.polynomial(step) == self._tiling.steps[phi], "an induction variable has the wrong step")
            for own, source in self._body.arrivals(phi):
                if source not in inner:
                    self._require_input(own, start)
        return made.blocks

    def _first_of(self, length: Value, index: int) -> Value:
        """The window is `max(low, 0)` to `min(low + size - 1, span)`, where `low` has the tile's first position."""
        tiling = self._tiling
        last, first = matched(length, "sub", 2)
        (low, floor), (high, span) = matched(first, "smax", 2), matched(last, "smin", 2)
        base, offset = matched(low, "sub", 2)
        slant, shift = matched(offset, "add", 2)
        found = [floor, shift, *matched(high, "add", 2), *matched(base, "mul", 2), *matched(slant, "mul", 2)]
        expected: list[Value] = [_word(0), _word(tiling.parts[index].shift), low, _word(tiling.size - 1)]
        expected += [self._tile, _word(tiling.size), self._lane, _word(tiling.skew)]
        is_right = found == expected and self._guard.polynomial(span) == tiling.span(index)
        require(is_right, "a window has the wrong bounds")
        return first

    def _require_input(self, source: Value, target: Value) -> None:
        """The target is what the present lane has computed before one of its inner loops."""
        if not isinstance(source, Instruction) or not self._body.loop.defines(source):
            require(target is self._witness.value_map.value(source), "a lane has the wrong invariant")
        elif source in self._steps:
            found = start_and_step(source.type, target, self._lane)
            require(found == (self._witness.phis[source], self._steps[source]), "a lane has another lane's variable")
        elif self._body.loops_around(source.block) or source.opcode == "freeze":
            raise Rejected("a tile needs a value that cannot be computed again")
        elif source.opcode == "phi":
            for own, _ in self._body.arrivals(source):
                self._require_input(own, target)
        elif not isinstance(target, Instruction) or target.block is not self._tiles.next_lane:
            raise Rejected("a lane's value comes from the wrong block")
        elif self._between.get(target) is not source:
            is_repeatable = is_pure(source) or source.opcode in ("load", *DIVISIONS)
            is_alike = same_operation(source, target) and promises_less(source, target)
            require(is_repeatable and is_alike, "a lane computes with another operation")
            self._between[target] = source
            for own, other in zip(source.operands, target.operands, strict=True):
                self._require_input(own, other)


def _word(number: int) -> Value:
    return const_int(I64, number)
