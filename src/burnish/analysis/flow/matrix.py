"""The algebraic path problem: how much each value of a program depends on each input, over any semiring.

In SSA form a whole region is one sparse matrix A, whose row for a value weighs the values that it is directly made
from. Sequence is then the product along a path, choice the sum at a phi, and a loop the star of a cycle, so the
region's flows are the closure A*. The shape of the control-flow graph plays no part.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import Generic, Protocol, TypeVar

from burnish.ir.graph import strongly_connected

N = TypeVar("N", bound=Hashable)
W = TypeVar("W")


class Semiring(Protocol[W]):
    """Zero, which is no flow at all, is an absent entry and is never passed in."""

    @property
    def one(self) -> W: ...

    def add(self, a: W, b: W) -> W:
        """The flow along either of two paths."""

    def multiply(self, a: W, b: W) -> W:
        """The flow along `b` and then along `a`."""

    def star(self, a: W) -> W:
        """The flow round a cycle of weight `a`, any number of times."""


class FlowMatrix(Generic[N, W]):
    """Rows are solved when first asked for, so the cost follows the question and not the program.

    `direct` gives a node's row of A, or None for an input. Within a cycle, the nodes that satisfy `is_carried` are
    eliminated last, which makes them the places where `star` is applied.
    """

    def __init__(
        self,
        semiring: Semiring[W],
        direct: Callable[[N], Mapping[N, W] | None],
        is_carried: Callable[[N], bool] = lambda _: False,
    ) -> None:
        self._semiring = semiring
        self._direct = direct
        self._is_carried = is_carried
        self._direct_rows: dict[N, Mapping[N, W] | None] = {}
        self._solved: dict[N, dict[N, W]] = {}

    def direct(self, node: N) -> Mapping[N, W] | None:
        if node not in self._direct_rows:
            self._direct_rows[node] = self._direct(node)
        return self._direct_rows[node]

    def is_solved(self, node: N) -> bool:
        return node in self._solved

    def row(self, node: N) -> Mapping[N, W]:
        """The flow into `node` from each input that reaches it."""
        if node not in self._solved:
            for component in reversed(strongly_connected([node], self._unsolved_sources)):
                self._solve(component)
        return self._solved[node]

    def _unsolved_sources(self, node: N) -> list[N]:
        return [source for source in self.direct(node) or () if source not in self._solved]

    def _solve(self, component: list[N]) -> None:
        """Gaussian elimination. Everything that the component depends on is solved already."""
        rows = {node: self._over_inputs(node) for node in sorted(component, key=self._is_carried)}
        readers: dict[N, dict[N, None]] = {node: {} for node in rows}
        for node, row in rows.items():
            for source in row.keys() & readers.keys():
                readers[source][node] = None
        for pivot, row in rows.items():
            if pivot in row and self.direct(pivot) is not None:
                turns = self._semiring.star(row.pop(pivot))
                row.update({source: self._semiring.multiply(turns, weight) for source, weight in row.items()})
            for reader in readers.pop(pivot):
                if reader in readers:
                    self._accumulate(rows[reader], rows[reader].pop(pivot), row)
                    for source in row.keys() & readers.keys():
                        readers[source][reader] = None
        for node, row in reversed(rows.items()):
            for later in [source for source in row if source in rows and source != node]:
                self._accumulate(row, row.pop(later), self._solved[later])
            self._solved[node] = row

    def _over_inputs(self, node: N) -> dict[N, W]:
        direct = self.direct(node)
        if direct is None:
            return {node: self._semiring.one}
        row: dict[N, W] = {}
        for source, weight in direct.items():
            self._accumulate(row, weight, self._solved.get(source, {source: self._semiring.one}))
        return row

    def _accumulate(self, row: dict[N, W], weight: W, other: Mapping[N, W]) -> None:
        for source, onward in other.items():
            flow = self._semiring.multiply(weight, onward)
            row[source] = self._semiring.add(row[source], flow) if source in row else flow
