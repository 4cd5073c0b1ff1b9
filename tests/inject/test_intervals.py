"""Confidence intervals, against SciPy."""

from random import Random

import pytest
from scipy.stats import beta, binomtest, quantile_test

from burnish.inject.intervals import Rate, clopper_pearson, median_interval


def test_rates_have_clopper_pearson_intervals():
    random = Random(0)
    sizes = [round(10 ** random.uniform(0, 7)) for _ in range(40)]
    for trials in sizes:
        for count in {0, 1, trials - 1, trials, random.randint(0, trials), random.randint(0, trials) // 100}:
            rate = Rate.of(count, trials)
            expected = binomtest(count, trials).proportion_ci()
            assert (rate.low, rate.high) == pytest.approx(tuple(expected), rel=1e-6, abs=1e-11)


@pytest.mark.parametrize("successes", [0.02, 0.5, 17.25, 99.9])
def test_successes_may_be_weighted(successes):
    expected = beta.ppf(0.025, successes, 101 - successes), beta.ppf(0.975, successes + 1, 100 - successes)
    assert clopper_pearson(successes, 100) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("size", [6, 9, 11, 30])
def test_the_median_lies_between_order_statistics(size):
    samples = Random(size).sample(range(1000), size)
    assert median_interval(samples) == tuple(quantile_test(samples).confidence_interval())
