"""The heaviest paths through a weighted control-flow graph, by Bellman and Ford's algorithm."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from burnish.ir.cfg import CFG
from burnish.ir.model import Block


@dataclass(frozen=True)
class HeaviestPaths:
    #: The heaviest weight on arrival at each block. It means nothing if there is a cycle.
    weights: Mapping[Block, float]
    #: The blocks of a cycle of positive weight, in order, if there is one.
    cycle: list[Block]


def heaviest_paths(cfg: CFG, weight: Callable[[Block, Block], float]) -> HeaviestPaths:
    """`weight` is that of running a block and leaving it for a successor. Minus infinity closes an edge."""
    best = dict.fromkeys(cfg.order, -math.inf) | {cfg.order[0]: 0}
    parents: dict[Block, Block] = {}
    edges = [(source, to, weight(source, to)) for source in cfg.order for to in dict.fromkeys(source.successors)]
    while True:
        improved = []
        for source, to, own in edges:
            if own > -math.inf and best[source] > -math.inf and best[source] + own > best[to]:
                best[to], parents[to] = best[source] + own, source
                if cfg.rank[to] <= cfg.rank[source]:
                    improved.append(to)
        cycle = next(filter(None, (_cycle_behind(block, parents) for block in improved)), [])
        if cycle or not improved:
            return HeaviestPaths(best, cycle)


def _cycle_behind(block: Block, parents: Mapping[Block, Block]) -> list[Block]:
    trail: dict[Block, int] = {}
    while block in parents and block not in trail:
        trail[block] = len(trail)
        block = parents[block]
    return list(trail)[trail[block] :][::-1] if block in trail else []
