"""Algorithms on directed graphs of any kind of node. None recurses, so depth is no limit."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

N = TypeVar("N", bound=Hashable)
Edges = Callable[[N], Iterable[N]]


def postorder(roots: Iterable[N], successors: Edges[N], seen: set[N] | None = None) -> list[N]:
    """The nodes that `roots` reach without entering `seen`, each after those it discovered. They join `seen`."""
    seen = set() if seen is None else seen
    order = []
    path: list[N] = []
    pending: list[Iterator[N]] = [iter(roots)]
    while pending:
        for node in pending[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                pending.append(iter(successors(node)))
                break
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order


def reverse_postorder(root: N, successors: Edges[N]) -> list[N]:
    return postorder([root], successors)[::-1]


def reachable(roots: Iterable[N], successors: Edges[N]) -> set[N]:
    seen: set[N] = set()
    postorder(roots, successors, seen)
    return seen


def invert(nodes: Sequence[N], successors: Edges[N]) -> dict[N, list[N]]:
    """Each node's predecessors among `nodes`, without repeats."""
    predecessors: dict[N, list[N]] = {node: [] for node in nodes}
    for node in nodes:
        for successor in dict.fromkeys(successors(node)):
            if successor in predecessors:
                predecessors[successor].append(node)
    return predecessors


def strongly_connected(roots: Iterable[N], successors: Edges[N]) -> list[list[N]]:
    """The components that `roots` reach, in topological order: edges never lead to an earlier one."""
    order = postorder(roots, successors)
    predecessors = invert(order, successors)
    seen: set[N] = set()
    return [postorder([node], predecessors.__getitem__, seen) for node in reversed(order) if node not in seen]


class DominatorTree(Generic[N]):
    """By the iterative algorithm of Cooper, Harvey and Kennedy. `order` is a reverse postorder from the root."""

    def __init__(self, order: Sequence[N], predecessors: Mapping[N, Sequence[N]]) -> None:
        self.root = order[0]
        self._predecessors = predecessors
        self._rank = {node: rank for rank, node in enumerate(order)}
        #: The immediate dominator of every node but the root.
        self.parent: dict[N, N] = {}
        while self._improve(order):
            pass
        self.children: dict[N, list[N]] = {node: [] for node in order}
        for node in order[1:]:
            self.children[self.parent[node]].append(node)
        # In a postorder of the tree, a node's descendants are the run that ends at it.
        self._span: dict[N, range] = {}
        for number, node in enumerate(postorder([self.root], self.children.__getitem__)):
            children = self.children[node]
            self._span[node] = range(self._span[children[0]].start if children else number, number + 1)

    def _improve(self, order: Sequence[N]) -> bool:
        changed = False
        for node in order[1:]:
            known = [other for other in self._predecessors[node] if other in self.parent or other == self.root]
            common = known[0]
            for other in known[1:]:
                common = self.common(common, other)
            if node not in self.parent or self.parent[node] != common:
                self.parent[node] = common
                changed = True
        return changed

    def common(self, first: N, second: N) -> N:
        """The nearest node that dominates both."""
        while first != second:
            if self._rank[first] > self._rank[second]:
                first = self.parent[first]
            else:
                second = self.parent[second]
        return first

    def __contains__(self, node: N) -> bool:
        return node in self._span

    def dominates(self, above: N, below: N) -> bool:
        """Every node dominates itself. A node outside the tree neither dominates nor is dominated."""
        return above in self._span and below in self._span and self._span[below][-1] in self._span[above]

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
