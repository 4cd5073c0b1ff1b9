"""Generated numeric nests print clang's bits, and no mutant of their proofs is accepted wrongly. Seeds count from 0."""

from collections.abc import Iterator
from contextlib import nullcontext

from benchmarks.harness import Row, Settings
from tests.support.false_proofs import Tally
from tests.support.nest_mutants import try_mutants
from tests.support.numeric_nests import compare_with_clang, without_cost_model

_NESTS, _QUICK_NESTS, _NESTS_IN_A_FILE = 10_000, 300, 50
_BUILDS = (("-O3", "-march=x86-64-v3"), ("-O2",), ("-O2", "-march=x86-64-v3", "-fburnish-parallel"))
_MUTANTS_OF_A_STEP = 40


def rows(settings: Settings) -> Iterator[Row]:
    """Files take turns among the builds, and in two rounds of three the cost model is off."""
    seeds, builds = range(settings.count or (_QUICK_NESTS if settings.quick else _NESTS)), settings.builds or _BUILDS
    results, compared = [], 0
    for number, first in enumerate(seeds[::_NESTS_IN_A_FILE]):
        with without_cost_model() if number // len(builds) % 3 else nullcontext():
            batch = seeds[first : first + _NESTS_IN_A_FILE]
            if result := compare_with_clang(settings.scratch, batch, builds[number % len(builds)]):
                results.append(result)
                compared += len(batch)
    different = [name for result in results for name in result.different]
    complaints = [text for result in results for text in result.complaints]
    yield Row("compared", compared, unit="nests", note=f"clang did not finish for {len(seeds) - compared} more")
    yield Row("transformed", sum(len(result.transformed) for result in results), unit="nests")
    yield Row("of those, on threads", sum(len(result.parallel) for result in results), unit="nests")
    yield Row("different from clang's", len(different), unit="nests", note=" ".join(different))
    yield Row("not proved, or failed", len(complaints), unit="changes", note="; ".join(complaints))
    tally = Tally()
    for seed in seeds[: len(seeds) // 50]:
        for name in ("nests", "parallel"):
            try_mutants(settings.scratch, seed, _MUTANTS_OF_A_STEP, tally, name)
    yield Row("mutants", tally.tried.total(), unit="mutants")
    yield Row("accepted, and run", tally.accepted.total(), unit="mutants")
    yield Row("false proofs", len(tally.false_proofs), unit="mutants", note="; ".join(tally.false_proofs))
