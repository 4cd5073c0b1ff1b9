"""Puts a tiled group of iterations in front of a loop, which stays as it is and runs whatever the groups leave."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from burnish.analysis.polyhedral.conditions import RuntimeGuard
from burnish.analysis.polyhedral.dependences import tiling_guard
from burnish.analysis.polyhedral.tiling import Tiling
from burnish.checker.loop_nest.tiles import TiledLoop, Tiles, Window
from burnish.checker.witness import Step
from burnish.errors import Unsupported
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I64
from burnish.ir.values import Value, const_int
from burnish.pass_manager import Benefit, Revision
from burnish.passes.loop_nest.frame import PrefixFrame
from burnish.passes.loop_nest.guards import advanced
from burnish.passes.loop_nest.plan import model
from burnish.passes.loop_nest.restart import close_loop, new_counter, restart
from burnish.passes.loop_nest.small_sizes import SizeTest
from burnish.passes.loop_nest.tile_search import TileChoice, least_trips, worthwhile
from burnish.passes.loop_nest.widening import copied


def revise(choice: TileChoice, where: Mapping[Block, Block]) -> Revision:
    """`where` gives each block's place in the current function, in which another nest may have changed."""
    loop = choice.tiling.nest.loop
    if where[loop.header] is not loop.header:
        cfg = CFG(where[loop.header].function)
        tiling = replace(choice.tiling, nest=model(cfg, cfg.loop_of[where[loop.header]]))
        choice = TileChoice(tiling, tiling_guard(tiling))
    return _put_tiles(choice.tiling, choice.guard)


def _put_tiles(tiling: Tiling, guard: RuntimeGuard) -> Revision:
    body, frame = tiling.nest.body, PrefixFrame(tiling.nest)
    tiles = _TilesWriter(tiling, frame).write()
    witness = TiledLoop(*frame.close([(guard, worthwhile(tiling))], [tiles.start]), body.untaken, tiles)
    sizes = SizeTest(body.cfg, None, [least_trips(tiling)])
    return Revision([Step(frame.function, witness)], [frame.value_map], benefit=Benefit(sizes.on_arguments()))


class _TilesWriter:
    def __init__(self, tiling: Tiling, frame: PrefixFrame) -> None:
        self._tiling, self._frame, self._writer = tiling, frame, frame.writer
        self._body, self._add_block = tiling.nest.body, frame.function.add_block
        self._start, next_tile, next_lane = map(self._add_block, ("tiles", "tile", "lane"))
        self._tile, self._lane = new_counter(next_tile, self._start), new_counter(next_lane, next_tile)
        self._input = cache(self._make_input)

    def write(self) -> Tiles:
        tiling, next_tile, next_lane = self._tiling, self._tile.block, self._lane.block
        chain = [self._add_block("window") for _ in tiling.parts]
        lane_latch, tile_latch, end = map(self._add_block, ("lane.end", "tile.end", "tiles.end"))
        afters = [*chain[1:], lane_latch]
        windows = [self._write_window(index, block, afters[index]) for index, block in enumerate(chain)]
        builder = Builder(self._start)
        last_tile = builder.binary("udiv", self._writer.value(tiling.extent), tiling.size)
        builder.jump(next_tile)
        Builder(next_tile).jump(next_lane)
        Builder(next_lane).jump(chain[0])
        close_loop(self._lane, lane_latch, const_int(I64, tiling.lanes - 1), tile_latch)
        close_loop(self._tile, tile_latch, last_tile, end)
        self._frame.advance(end, const_int(I64, tiling.lanes))
        shape = (tiling.lanes, tiling.size, tiling.skew)
        return Tiles(*shape, self._start, next_tile, next_lane, windows, lane_latch, tile_latch, end)

    def _write_window(self, index: int, block: Block, after: Block) -> Window:
        tiling, builder = self._tiling, Builder(block)
        inner, part = tiling.loops[index], tiling.parts[index]
        offset = builder.binary("add", builder.binary("mul", self._lane, tiling.skew), part.shift)
        low = builder.binary("sub", builder.binary("mul", self._tile, tiling.size), offset)
        high = builder.binary("add", low, tiling.size - 1)
        first = builder.intrinsic("smax", I64, low, const_int(I64, 0))
        last = builder.intrinsic("smin", I64, high, self._writer.value(tiling.span(index)))
        length = builder.binary("sub", last, first)
        starts = {
            phi: advanced(builder, self._arriving(phi), first, self._writer.value(tiling.steps[phi]))
            for phi in inner.header.phis
        }
        count = length if part.is_cut else self._writer.value(tiling.nest.last_of(inner))
        copies = restart(self._body, inner, block, starts, count, after, self._input)
        builder.branch(builder.icmp("sge", length, 0), copies.block(inner.header), after)
        return Window(part, block, copies)

    def _arriving(self, phi: Instruction) -> Value:
        """On the one way from the code before it."""
        rank = self._body.cfg.rank
        return self._input(next(value for value, source in self._body.arrivals(phi) if rank[source] < rank[phi.block]))

    def _make_input(self, source: Value) -> Value:
        """What a lane computes between its inner loops is computed again for each tile."""
        if not isinstance(source, Instruction) or not self._body.loop.defines(source):
            return self._frame.copy(source)
        if source in self._tiling.nest.inductions:
            return self._frame.in_lane(Builder(self._lane.block), source, self._lane)
        if self._body.loops_around(source.block) or source.opcode == "freeze":
            raise Unsupported("a value that one inner loop leaves to the next")
        if source.opcode == "phi":
            return self._arriving(source)
        operands = list(map(self._input, source.operands))
        return copied(Builder(self._lane.block), source, operands, source.type)
