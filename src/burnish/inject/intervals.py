"""Confidence intervals: Clopper-Pearson for a rate, and order statistics for a median. All are two-sided, at 95%."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, count

TAIL = 0.025
#: No fewer measurements give a 95% interval for their median.
FEWEST_SAMPLES = 6
_PRECISION = 1e-12
_TINY = 1e-300


@dataclass(frozen=True)
class Rate:
    """A share of trials, with its exact confidence interval."""

    count: int
    rate: float
    low: float
    high: float

    @classmethod
    def of(cls, count: int, trials: int) -> "Rate":
        return cls(count, count / trials if trials else 0.0, *clopper_pearson(count, trials))

    def __str__(self) -> str:
        return f"{self.rate:.2%} ({self.low:.2%} to {self.high:.2%})"


@lru_cache(maxsize=4096)
def clopper_pearson(successes: float, trials: int) -> tuple[float, float]:
    """The ends of the interval. The number of successes may be a sum of weights between 0 and 1."""
    failures = trials - successes
    low = _beta_quantile(successes, failures + 1, TAIL) if successes > 0 else 0.0
    high = _beta_quantile(successes + 1, failures, 1 - TAIL) if failures > 0 else 1.0
    return low, high


def median_interval(samples: Sequence[float]) -> tuple[float, float]:
    """The two order statistics that enclose the median, whatever the distribution; the extremes if there are few."""
    ordered, size = sorted(samples), len(samples)
    tails = accumulate(math.comb(size, below) / 2**size for below in range(size))
    rank = max(1, sum(tail <= TAIL for tail in tails))
    return ordered[rank - 1], ordered[-rank]


def _beta_quantile(a: float, b: float, probability: float) -> float:
    """Newton's method on the distribution function, with bisection wherever a step would leave the bracket."""
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    low, high, x = 0.0, 1.0, a / (a + b)
    while low < x < high:
        kernel = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta)
        # The continued fraction converges quickly only on one side of the mean.
        if x < (a + 1) / (a + b + 2):
            excess = kernel * _beta_fraction(a, b, x) / a - probability
        else:
            excess = 1 - kernel * _beta_fraction(b, a, 1 - x) / b - probability
        low, high = (low, x) if excess > 0 else (x, high)
        step = excess * x * (1 - x) / kernel if kernel else math.inf
        if abs(step) <= _PRECISION * x:
            break
        x = x - step if low < x - step < high else (low + high) / 2
    return x


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    value, forward, backward = 1.0, 1.0, 0.0
    for index in count(1):
        m = index // 2
        numerator = -(a + m) * (a + b + m) * x if index % 2 else m * (b - m) * x
        term = numerator / ((a + index - 1) * (a + index))
        backward = 1 / (1 + term * backward or _TINY)
        forward = 1 + term / forward or _TINY
        value *= forward * backward
        if abs(forward * backward - 1) < _PRECISION:
            break
    return 1 / value
