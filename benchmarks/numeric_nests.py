"""Generated numeric nests print clang's bits. Seeds count from 0."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, Settings
from burnish.workers import Resources, TimedOut, map_items
from tests.support.numeric_nests import Comparison, compare_with_clang, without_cost_model

_NESTS, _QUICK_NESTS, _NESTS_IN_A_FILE = 10_000, 600, 100
_BUILDS = (("-O3", "-march=x86-64-v3"), ("-O2",), ("-O2", "-march=x86-64-v3", "-fburnish-parallel"))
#: They halve LLVM's time, and have no bearing on whether a schedule is legal.
_PLAIN_LOOPS = ("-fno-unroll-loops", "-fno-vectorize", "-fno-slp-vectorize")
#: LLVM's vectoriser takes exponential time on a few nests. The first link for another target builds its C library.
_SECONDS_FOR_A_FILE, _CROSS_SECONDS = 30, 400


def rows(settings: Settings) -> Iterator[Row]:
    """A file on which LLVM does not finish is made up for by another."""
    wanted, builds = settings.count or (_QUICK_NESTS if settings.quick else _NESTS), settings.builds or _BUILDS
    files, compare = -(-wanted // _NESTS_IN_A_FILE), partial(_compare, settings.scratch, builds)
    is_cross = any("--target" in flag for build in builds for flag in build)
    resources = Resources(timeout=_CROSS_SECONDS if is_cross else _SECONDS_FOR_A_FILE)
    results: list[Comparison] = []
    unfinished: list[int] = []
    while len(results) < files and len(unfinished) < files:
        numbers = range(len(results) + len(unfinished), files + len(unfinished))
        for number, outcome in zip(numbers, map_items(compare, numbers, resources), strict=True):
            if isinstance(outcome, TimedOut):
                unfinished.append(number * _NESTS_IN_A_FILE)
            else:
                results.append(outcome.unwrap())
    different = [name for result in results for name in result.different]
    complaints = [text for result in results for text in result.complaints]
    yield Row("compared", len(results) * _NESTS_IN_A_FILE, unit="nests")
    yield Row("out of time", len(unfinished), unit="files", note=" ".join(f"from seed {each}" for each in unfinished))
    yield Row("transformed", sum(len(result.transformed) for result in results), unit="nests")
    yield Row("of those, on threads", sum(len(result.parallel) for result in results), unit="nests")
    yield Row("different from clang's", len(different), unit="nests", note=" ".join(different))
    yield Row("not proved, or failed", len(complaints), unit="changes", note="; ".join(complaints))


def _compare(scratch: Path, builds: Sequence[Sequence[str]], number: int) -> Comparison:
    """Files take turns among the builds. In four rounds of five, any legal schedule is taken, with plain loops."""
    seeds = range(number * _NESTS_IN_A_FILE, (number + 1) * _NESTS_IN_A_FILE)
    is_forced = number // len(builds) % 5 > 0
    with without_cost_model() if is_forced else nullcontext():
        return compare_with_clang(
            scratch / str(number), seeds, [*builds[number % len(builds)], *_PLAIN_LOOPS * is_forced]
        )
