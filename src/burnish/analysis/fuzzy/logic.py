"""Degrees of truth and their connectives.

A type-1 degree is a number from 0 to 1. A type-2 degree is an interval of them, whose width is the uncertainty: [0, 0],
[1, 1] and [0, 1] are the values of three-valued logic.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from operator import mul
from typing import Generic, NamedTuple, TypeVar

D = TypeVar("D")


class TNorm(Enum):
    """What AND means."""

    MINIMUM = "minimum"
    PRODUCT = "product"
    LUKASIEWICZ = "lukasiewicz"


class Join(Enum):
    """What happens where paths meet: the common case, or the worst one for a fact that may or that must hold."""

    AVERAGE = "average"
    MAXIMUM = "maximum"
    MINIMUM = "minimum"
    #: For type 2: from the least low end to the greatest high end, as three-valued logic joins.
    HULL = "hull"


_Connective = Callable[[float, float], float]
#: Each t-norm and its dual.
_CONNECTIVES: Mapping[TNorm, tuple[_Connective, _Connective]] = {
    TNorm.MINIMUM: (min, max),
    TNorm.PRODUCT: (mul, lambda a, b: a + b * (1 - a)),
    TNorm.LUKASIEWICZ: (lambda a, b: max(a - (1 - b), 0.0), lambda a, b: min(a + b, 1.0)),
}


class Logic(ABC, Generic[D]):
    def __init__(self, norm: TNorm = TNorm.MINIMUM) -> None:
        self._and, self._or = _CONNECTIVES[norm]
        self.false, self.true = self.of(0.0), self.of(1.0)

    @abstractmethod
    def of(self, number: float) -> D: ...

    @abstractmethod
    def maybe(self, guess: float, most: float = 1.0) -> D:
        """What is only known to be at most `most`. Type 1 takes the guess, and type 2 keeps the interval."""

    @abstractmethod
    def both(self, a: D, b: D) -> D: ...

    @abstractmethod
    def either(self, a: D, b: D) -> D: ...

    @abstractmethod
    def negate(self, a: D) -> D: ...

    @abstractmethod
    def join(self, join: Join, degrees: Sequence[D], weights: Sequence[float]) -> D:
        """The weights sum to 1."""

    @abstractmethod
    def ends(self, a: D) -> Sequence[float]:
        """The one or two numbers of a degree."""

    @abstractmethod
    def from_ends(self, ends: Sequence[float]) -> D: ...

    def unless(self, a: D, b: D) -> D:
        return self.both(a, self.negate(b))


def _join(join: Join, numbers: Sequence[float], weights: Sequence[float]) -> float:
    if join is Join.AVERAGE:
        return min(sum(map(mul, numbers, weights)), max(numbers))
    if join is Join.HULL:
        raise ValueError("the hull of degrees is an interval, so it needs Type2")
    return max(numbers) if join is Join.MAXIMUM else min(numbers)


class Type1(Logic[float]):
    def of(self, number: float) -> float:
        return float(number)

    def maybe(self, guess: float, most: float = 1.0) -> float:
        return guess * most

    def both(self, a: float, b: float) -> float:
        return self._and(a, b)

    def either(self, a: float, b: float) -> float:
        return self._or(a, b)

    def negate(self, a: float) -> float:
        return 1 - a

    def join(self, join: Join, degrees: Sequence[float], weights: Sequence[float]) -> float:
        return _join(join, degrees, weights)

    def ends(self, a: float) -> Sequence[float]:
        return (a,)

    def from_ends(self, ends: Sequence[float]) -> float:
        return ends[0]


class Interval(NamedTuple):
    low: float
    high: float


class Type2(Logic[Interval]):
    def of(self, number: float) -> Interval:
        return Interval(float(number), float(number))

    def maybe(self, guess: float, most: float = 1.0) -> Interval:
        return Interval(0.0, most)

    def both(self, a: Interval, b: Interval) -> Interval:
        return Interval(*map(self._and, a, b))

    def either(self, a: Interval, b: Interval) -> Interval:
        return Interval(*map(self._or, a, b))

    def negate(self, a: Interval) -> Interval:
        return Interval(1 - a.high, 1 - a.low)

    def join(self, join: Join, degrees: Sequence[Interval], weights: Sequence[float]) -> Interval:
        if join is Join.HULL:
            return Interval(min(each.low for each in degrees), max(each.high for each in degrees))
        return Interval(*(_join(join, ends, weights) for ends in zip(*degrees, strict=True)))

    def ends(self, a: Interval) -> Sequence[float]:
        return a

    def from_ends(self, ends: Sequence[float]) -> Interval:
        return Interval(*ends)
