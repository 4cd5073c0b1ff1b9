"""Generated loop nests: `burnish-cc` must print what clang prints. The seeds are 0, 1, 2 and so on."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, Settings
from burnish.workers import Resources, map_items
from tests.support.loop_nests import Comparison, compare_with_clang

_NESTS, _QUICK_NESTS, _NESTS_IN_A_FILE = 5000, 100, 50


def rows(settings: Settings) -> Iterator[Row]:
    seeds = range(settings.count or (_QUICK_NESTS if settings.quick else _NESTS))
    batches = [seeds[first : first + _NESTS_IN_A_FILE] for first in seeds[::_NESTS_IN_A_FILE]]
    results = [outcome.unwrap() for outcome in map_items(partial(_try, settings.scratch), batches, Resources())]
    differences = [line.rpartition(" ")[2] for result in results for line in result.differences]
    yield Row("generated", len(seeds), unit="nests")
    yield Row("transformed", sum(len(result.transformed) for result in results), unit="nests")
    complaints = [complaint.replace("kernel", "seed ", 1) for result in results for complaint in result.complaints]
    yield Row("refused by the checker", len(complaints), unit="changes", note="; ".join(complaints))
    yield Row("different from clang", len(differences), unit="nests")
    if differences:
        raise RuntimeError(f"these seeds fail: {', '.join(differences)}")


def _try(scratch: Path, seeds: range) -> Comparison:
    return compare_with_clang(scratch / str(seeds.start), seeds)
