"""Sugiyama's layered layout for control-flow graphs, which may have thousands of blocks and must read top to bottom.

Nodes are numbered in reverse postorder, so an edge to a number that is no higher closes a cycle.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter

_SWEEPS = 4


@dataclass(eq=False, slots=True)
class LayoutNode:
    """A node of the graph or, with a size of 0, a lane by which edges cross a layer."""

    layer: int
    #: Its extent along its layer, and the place of its middle there.
    size: float
    place: float = 0.0
    wish: float = 0.0
    above: list[LayoutNode] = field(default_factory=list)
    below: list[LayoutNode] = field(default_factory=list)
    is_of_back_edge: bool = False
    #: For the first lane of a back edge, that edge's source and target.
    ends: tuple[LayoutNode, LayoutNode] | None = None


@dataclass(frozen=True)
class Route:
    source: int
    target: int
    #: From the source through lanes to the target, or else to a lane that another edge to the target goes on from.
    path: list[LayoutNode]
    joins_another: bool


class Layout:
    """Places start at 0 and end at `breadth`."""

    def __init__(self, successors: Sequence[Sequence[int]], sizes: Sequence[float], gap: float) -> None:
        self._gap = gap
        self.nodes = [LayoutNode(layer, size) for layer, size in zip(_layer_numbers(successors), sizes, strict=True)]
        self.layers: list[list[LayoutNode]] = [[] for _ in range(1 + max(node.layer for node in self.nodes))]
        for node in self.nodes:
            self.layers[node.layer].append(node)
        self._lanes: dict[tuple[int, int], LayoutNode] = {}
        self.routes = [self._route(source, target) for source, own in enumerate(successors) for target in own]
        self._sweep(downwards=True)
        for _ in range(_SWEEPS if any(len(layer) > 1 for layer in self.layers) else 0):
            self._sweep(downwards=False)
            self._sweep(downwards=True)
        start = min(layer[0].place - layer[0].size / 2 for layer in self.layers)
        for node in (node for layer in self.layers for node in layer):
            node.place -= start
        self.breadth = max(layer[-1].place + layer[-1].size / 2 for layer in self.layers)

    def _route(self, source: int, target: int) -> Route:
        """Edges to one node share their lanes, which keeps a thousand jumps to an exit both small and legible."""
        first, last = self.nodes[source], self.nodes[target]
        is_back = target <= source
        # A back edge runs beside both of its ends, as it leaves one from below and enters the other from above.
        crossed = range(first.layer, last.layer - 1, -1) if is_back else range(first.layer + 1, last.layer)
        path, joins_another = [first], False
        for layer in crossed:
            joins_another = (target, layer) in self._lanes
            if not joins_another:
                self._lanes[target, layer] = LayoutNode(layer, 0, is_of_back_edge=is_back)
                self.layers[layer].append(self._lanes[target, layer])
            path.append(self._lanes[target, layer])
            if joins_another:
                break
        else:
            path.append(last)
        for one, other in pairwise(path):
            if one.layer != other.layer:
                upper, lower = (one, other) if one.layer < other.layer else (other, one)
                upper.below.append(lower)
                lower.above.append(upper)
        if is_back:
            path[1].ends = first, last
        return Route(source, target, path, joins_another)

    def _sweep(self, downwards: bool) -> None:
        """The barycentre heuristic: each node wishes to be at the mean of its neighbours in the layer before."""
        for layer in self.layers if downwards else reversed(self.layers):
            for node in layer:
                follows_below = not downwards or (node.is_of_back_edge and node.below)
                neighbours = node.below if follows_below else node.above
                node.wish = sum([each.place for each in neighbours]) / len(neighbours) if neighbours else node.place
            for node in layer:
                if node.ends:
                    # It starts on the side of its source that is away from its target, and so from the loop's body.
                    source, target = node.ends
                    node.wish = source.wish + (-1 if source.wish < target.place else 1) * (source.size / 2 + self._gap)
            if len(layer) == 1:
                layer[0].place = layer[0].wish
            else:
                layer.sort(key=attrgetter("wish"))
                self._pack(layer)

    def _pack(self, layer: list[LayoutNode]) -> None:
        """Puts the nodes, in order, as near to their wishes as their sizes allow: isotonic regression."""
        #: For each run of nodes that touch: how many they are, and the sum of the shifts that they wish for.
        runs: list[tuple[int, float]] = []
        end = 0.0
        for node in layer:
            node.place = end + node.size / 2
            end += node.size + self._gap
            count, total = 1, node.wish - node.place
            while runs and runs[-1][1] / runs[-1][0] > total / count:
                earlier_count, earlier_total = runs.pop()
                count, total = count + earlier_count, total + earlier_total
            runs.append((count, total))
        first = 0
        for count, total in runs:
            for node in layer[first : first + count]:
                node.place += total / count
            first += count


def _layer_numbers(successors: Sequence[Sequence[int]]) -> list[int]:
    """Each node lies below all that come before it on a forward edge, and what follows a loop lies below the loop."""
    layers = [0] * len(successors)
    for source, own in enumerate(successors):
        for target in own:
            followers = [target] if target > source else [each for each in successors[target] if each > source]
            for follower in followers:
                layers[follower] = max(layers[follower], layers[source] + 1)
    return layers
