"""Graph algorithms without recursion: traversals and strongly connected components (Kosaraju)."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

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
