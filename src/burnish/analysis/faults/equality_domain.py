"""The equality domain: which words may differ at all. It asks the solver little, and is all that replication needs."""

from burnish.analysis.faults.lattice import Domain, ProductState
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.concrete import Word


class EqualityDomain(Domain[frozenset[int] | None]):
    """An element holds the places of the words that may differ."""

    bottom = None

    def of(self, state: ProductState[Word]) -> frozenset[int]:
        return frozenset(at for at, (golden, faulty) in enumerate(state.pairs()) if golden != faulty)

    def join(self, a: frozenset[int] | None, b: frozenset[int] | None) -> frozenset[int] | None:
        if a is None or b is None:
            return b if a is None else a
        return a | b

    def contains(self, alg: Algebra[T, B], element: frozenset[int] | None, state: ProductState[T]) -> B:
        if element is None:
            return alg.false
        return alg.all(*(alg.eq(*pair) for at, pair in enumerate(state.pairs()) if at not in element))
