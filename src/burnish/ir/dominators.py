"""Dominator trees and dominance frontiers, by the iterative algorithm of Cooper, Harvey and Kennedy."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Generic

from burnish.ir.graph import N


class DominatorTree(Generic[N]):
    """`order` is a reverse postorder from the root."""

    def __init__(self, order: Sequence[N], predecessors: Mapping[N, Sequence[N]]) -> None:
        self.root = order[0]
        self._predecessors = predecessors
        self._rank = {node: rank for rank, node in enumerate(order)}
        sources = [[self._rank[other] for other in predecessors[node] if other in self._rank] for node in order]
        parents = _immediate_dominators(sources)
        #: The immediate dominator of every node but the root.
        self.parent: dict[N, N] = {node: order[parent] for node, parent in zip(order[1:], parents[1:], strict=True)}
        # In a preorder of the tree, a node's descendants are the run that starts at it.
        self._sizes = [1] * len(order)
        for rank in range(len(order) - 1, 0, -1):
            self._sizes[parents[rank]] += self._sizes[rank]
        self._starts, free = [0] * len(order), [1] * len(order)
        for rank in range(1, len(order)):
            start = self._starts[rank] = free[parents[rank]]
            free[parents[rank]], free[rank] = start + self._sizes[rank], start + 1

    @cached_property
    def children(self) -> dict[N, list[N]]:
        children: dict[N, list[N]] = {node: [] for node in self._rank}
        for node, parent in self.parent.items():
            children[parent].append(node)
        return children

    def common(self, first: N, second: N) -> N:
        """The nearest node that dominates both."""
        while first != second:
            if self._rank[first] > self._rank[second]:
                first = self.parent[first]
            else:
                second = self.parent[second]
        return first

    def __contains__(self, node: N) -> bool:
        return node in self._rank

    def dominates(self, above: N, below: N) -> bool:
        """Every node dominates itself. A node outside the tree neither dominates nor is dominated."""
        high, low = self._rank.get(above), self._rank.get(below)
        return high is not None and low is not None and 0 <= self._starts[low] - self._starts[high] < self._sizes[high]

    def ancestors(self, node: N) -> Iterator[N]:
        """`node`, and then its dominators from the nearest to the root."""
        yield node
        while node in self.parent:
            node = self.parent[node]
            yield node

    def frontiers(self) -> dict[N, list[N]]:
        frontiers: dict[N, list[N]] = {node: [] for node in self._rank}
        for node, parent in self.parent.items():
            for runner in self._predecessors[node]:
                while runner in self._rank and runner != parent and node not in frontiers[runner][-1:]:
                    frontiers[runner].append(node)
                    runner = self.parent[runner]
        return frontiers


def _immediate_dominators(sources: Sequence[Sequence[int]]) -> list[int]:
    """Nodes are their places in a reverse postorder, and `sources` holds the predecessors of each."""
    unknown = -1
    parents = [0] + [unknown] * (len(sources) - 1)
    changed = True
    while changed:
        changed = False
        for node in range(1, len(sources)):
            common = unknown
            # Latest first: the walk from a long chain of them then passes each node once.
            for other in reversed(sources[node]):
                if parents[other] == unknown:
                    continue
                while common != other and common != unknown:
                    if common > other:
                        common = parents[common]
                    else:
                        other = parents[other]
                common = other
            if parents[node] != common:
                parents[node], changed = common, True
    return parents
