"""The k-fault domain: an element (D_0, ..., D_k) of another domain for each number of flips.

A step that flips nothing takes D_j to D_j, and one that flips a bit takes it to D_(j+1). The state counts its flips, so
the fixpoint engine computes D'_j = F(D_j) ⊔ flip(F(D_(j-1))) with no rule of its own, and D_0 is the golden run.
"""

from burnish.analysis.faults.lattice import Domain, E, ProductState
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.concrete import Word


class KFault(Domain[tuple[E, ...]]):
    def __init__(self, inner: Domain[E], flips: int) -> None:
        self._inner = inner
        self.bottom = (inner.bottom,) * (flips + 1)

    def of(self, state: ProductState[Word]) -> tuple[E, ...]:
        flips = state.flips.value
        return (*self.bottom[:flips], self._inner.of(state), *self.bottom[flips + 1 :])

    def join(self, a: tuple[E, ...], b: tuple[E, ...]) -> tuple[E, ...]:
        return tuple(map(self._inner.join, a, b))

    def contains(self, alg: Algebra[T, B], element: tuple[E, ...], state: ProductState[T]) -> B:
        levels = (self._inner.contains(alg, level, state) for level in element)
        return alg.any(*(alg.all(alg.equals(state.flips, flips), level) for flips, level in enumerate(levels)))

    def leq(self, a: tuple[E, ...], b: tuple[E, ...]) -> bool:
        return all(map(self._inner.leq, a, b))

    def widen(self, old: tuple[E, ...], new: tuple[E, ...]) -> tuple[E, ...]:
        return tuple(map(self._inner.widen, old, new))
