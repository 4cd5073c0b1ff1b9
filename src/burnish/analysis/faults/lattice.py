"""The interface of an abstract domain: sets of states that can be joined, compared, and written as a condition.

A domain has no transformers of its own. `fixpoint` derives them from `of` and `contains`, and the table's semantics.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.concrete import Word

#: An element of a domain: an immutable value.
E = TypeVar("E")
F = TypeVar("F")


@dataclass(frozen=True)
class ProductState(Generic[T]):
    """The same variables in a golden run and in a faulty one, and how many flips the faulty run has suffered."""

    golden: tuple[T, ...]
    faulty: tuple[T, ...]
    flips: T
    #: The measure of the distance between the outputs that the two runs have given so far.
    error: T

    def pairs(self) -> Iterator[tuple[T, T]]:
        return zip(self.golden, self.faulty, strict=True)


class Domain(ABC, Generic[E]):
    #: The element that holds no state.
    bottom: E

    @abstractmethod
    def of(self, state: ProductState[Word]) -> E:
        """The least element that holds `state`."""

    @abstractmethod
    def join(self, a: E, b: E) -> E:
        """An element that holds the states of both."""

    @abstractmethod
    def contains(self, alg: Algebra[T, B], element: E, state: ProductState[T]) -> B: ...

    def leq(self, a: E, b: E) -> bool:
        return self.join(a, b) == b

    def widen(self, old: E, new: E) -> E:
        """In place of `new`, which is above `old`: an element from which the top is few steps away."""
        return new


class Product(Domain[tuple[E, F]]):
    """The states that two domains both hold."""

    def __init__(self, first: Domain[E], second: Domain[F]) -> None:
        self._first, self._second = first, second
        self.bottom = first.bottom, second.bottom

    def of(self, state: ProductState[Word]) -> tuple[E, F]:
        return self._first.of(state), self._second.of(state)

    def join(self, a: tuple[E, F], b: tuple[E, F]) -> tuple[E, F]:
        return self._first.join(a[0], b[0]), self._second.join(a[1], b[1])

    def contains(self, alg: Algebra[T, B], element: tuple[E, F], state: ProductState[T]) -> B:
        return alg.all(self._first.contains(alg, element[0], state), self._second.contains(alg, element[1], state))

    def leq(self, a: tuple[E, F], b: tuple[E, F]) -> bool:
        return self._first.leq(a[0], b[0]) and self._second.leq(a[1], b[1])

    def widen(self, old: tuple[E, F], new: tuple[E, F]) -> tuple[E, F]:
        return self._first.widen(old[0], new[0]), self._second.widen(old[1], new[1])
