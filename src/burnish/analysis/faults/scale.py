"""The scale domain: a union of at most s elements of KS. Past s, the two whose join adds the fewest states merge."""

from functools import lru_cache
from itertools import combinations
from typing import TypeAlias

from burnish.analysis.faults.ks import KS, AffineSpace
from burnish.analysis.faults.lattice import Domain, ProductState
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.concrete import Word

#: Sorted, and none lies within another.
Disjuncts: TypeAlias = tuple[AffineSpace, ...]


class Scale(Domain[Disjuncts]):
    """Its join is the least upper bound while that fits the bound, and an upper bound always."""

    bottom = ()

    def __init__(self, inner: KS, bound: int) -> None:
        self._inner = inner
        self._bound = bound
        self._joined = lru_cache(maxsize=1 << 14)(inner.join)

    def of(self, state: ProductState[Word]) -> Disjuncts:
        return (self._inner.of(state),)

    def join(self, a: Disjuncts, b: Disjuncts) -> Disjuncts:
        disjuncts = self._maximal(*a, *b)
        while len(disjuncts) > self._bound:
            closest = min(combinations(disjuncts, 2), key=self._added_states)
            disjuncts = self._maximal(*disjuncts, self._joined(*closest))
        return disjuncts

    def contains(self, alg: Algebra[T, B], element: Disjuncts, state: ProductState[T]) -> B:
        return alg.any(*(self._inner.contains(alg, disjunct, state) for disjunct in element))

    def _added_states(self, pair: tuple[AffineSpace, AffineSpace]) -> int:
        """Counted as if the two had no state in common."""
        return self._joined(*pair).size - pair[0].size - pair[1].size

    def _maximal(self, *disjuncts: AffineSpace) -> Disjuncts:
        distinct = sorted(set(disjuncts))
        return tuple(a for a in distinct if not any(a.size < b.size and self._joined(a, b) == b for b in distinct))
