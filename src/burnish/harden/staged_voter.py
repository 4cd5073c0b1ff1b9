"""The exact failure probability and cost of the 1-m.n voter, whose runs are independently wrong with probability p.

All wrong results are taken to be the same, which is the worst case: wrong runs that differ can neither agree nor form
a majority. The functions work on NumPy arrays of probabilities, and add only positive terms, so tiny ones stay exact.
"""

from dataclasses import dataclass
from math import comb

import numpy as np
from numpy.typing import NDArray

from burnish.harden.policy import Staged

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class VoterStatistics:
    #: The probability that the voter returns a wrong value.
    failure: Vector
    #: The expected number of runs.
    runs: Vector


def staged_statistics(voter: Staged, p: Vector) -> VoterStatistics:
    def wrong(runs: int, least: int, most: int) -> Vector:
        terms = (comb(runs, k) * p**k * (1 - p) ** (runs - k) for k in range(least, most + 1))
        return sum(terms, np.zeros_like(p))

    m, half, first = voter.m, voter.m // 2, voter.first_runs
    # After each stage: wrong for good, or undecided with a majority that is right or wrong.
    failed, right, misled = p ** (m + 1), wrong(m + 1, 1, half), wrong(m + 1, half + 1, m)
    runs = first + (m + 1 - first) * wrong(first, 1, first - 1)
    for _ in range(voter.n - 1):
        runs = runs + m * (right + misled)
        failed = failed + misled * p**m
        right, misled = (
            right * wrong(m, 1, half) + misled * wrong(m, 0, half - 1),
            right * wrong(m, half + 1, m) + misled * wrong(m, half, m - 1),
        )
    return VoterStatistics(failed + misled, runs)
