"""Chooses a tiling for a loop whose every iteration sweeps the same arrays, which are too large for the cache."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import mul
from typing import NamedTuple

from burnish.analysis.polyhedral.conditions import Clause, RuntimeGuard
from burnish.analysis.polyhedral.nest import LANE, Nest
from burnish.analysis.polyhedral.polynomial import ZERO, Polynomial
from burnish.analysis.polyhedral.tiling import Part, Tiling
from burnish.errors import Unsupported
from burnish.ir.cfg import Loop
from burnish.passes.loop_nest.search import LEAST_GAIN, Search
from burnish.passes.loop_nest.small_sizes import LeastTrips

_LANES = 8
#: In bytes: what an iteration must sweep to outgrow the second cache, what a tile should, and what repays its start.
_LEAST_SWEEP, _TILE, _LEAST_TILE = 4 << 20, 128 << 10, 4 << 10
_LEAST_ROWS = 32
#: What one core gets from memory in a cycle.
_BANDWIDTH = 4
#: How far a stencil may reach.
_RADII = (0, 1, 2)


class TileChoice(NamedTuple):
    tiling: Tiling
    guard: RuntimeGuard


def choose_tiles(search: Search, loop: Loop) -> TileChoice | None:
    costs = search.costs(loop) if loop.children else None
    if costs is None or costs.trips <= _LANES:
        return None
    nest, loops = costs.nest, Tiling.loops_of(costs.nest)
    repeated, fresh = (sum((_swept(nest, each, again) for each in loops), ZERO) for again in (True, False))
    sweep, other = (costs.sample.estimate(nest, each) for each in (repeated, fresh))
    if sweep < (1 if repeated.constant is None else _LEAST_SWEEP):
        return None
    cycles = max(costs.original / costs.trips, (sweep / _LANES + other) / _BANDWIDTH)
    if (sweep + other) / _BANDWIDTH < LEAST_GAIN * cycles:
        return None
    # Only a nest that looks profitable pays for loading isl.
    from burnish.analysis.polyhedral.dependences import tiling_guard

    longest = max(costs.sample.estimate(nest, nest.last_of(each)) for each in loops)
    size = max(_TILE * longest // sweep, 1)
    with suppress(Unsupported):
        for tiling in tilings(nest, _LANES, size):
            with suppress(Unsupported):
                guard = tiling_guard(tiling)
                if any(guard.holds(each.symbols(nest, at_start=True)) for each in search.samples):
                    return TileChoice(tiling, guard)
    return None


def worthwhile(tiling: Tiling) -> list[Clause]:
    """The arrays are large, and so is each tile."""
    sweep = sum((_swept(tiling.nest, each, again=True) for each in tiling.loops), ZERO)
    return [frozenset([sweep - _LEAST_SWEEP]), frozenset([sweep * tiling.size - tiling.extent * _LEAST_TILE])]


def least_trips(tiling: Tiling) -> LeastTrips:
    """With fewer rows, all the group's tiles are in use at once."""
    inner = next(inner for inner, part in zip(tiling.loops, tiling.parts, strict=True) if part.is_cut)
    return [(tiling.nest.loop, tiling.lanes + 1), (inner, _LEAST_ROWS + tiling.size)]


def tilings(nest: Nest, lanes: int, size: int) -> Iterator[Tiling]:
    """Each inner loop trails the one before by the stencil's radius. One that only treats a boundary is not cut."""
    loops = Tiling.loops_of(nest)
    is_flat = not any(each.children for each in loops)
    for radius in _RADII:
        parts = [Part(radius * index, is_flat or bool(inner.children)) for index, inner in enumerate(loops)]
        yield Tiling(nest, lanes, size, radius * len(loops), parts)


def _swept(nest: Nest, inner: Loop, again: bool) -> Polynomial:
    """In bytes, the arrays along which an inner loop moves: those that each lane sweeps `again`, or the rest."""
    arrays: dict[Polynomial, Polynomial] = {}
    for access in nest.accesses.values():
        address = access.address
        if address and nest.counters[inner] in address.counters and again == (LANE not in address.counters):
            trips = [nest.last[each] + 1 for each in address.counters if each != LANE]
            if not any(each.counters for each in trips):
                arrays.setdefault(address.pointers, reduce(mul, trips) * access.size)
    return sum(arrays.values(), ZERO)
