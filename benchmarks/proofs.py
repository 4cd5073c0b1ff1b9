"""Mutants of the passes' proposals: each that the checker accepts must behave as its source does."""

from collections import Counter
from collections.abc import Iterator

from benchmarks.harness import Row, Settings
from burnish.workers import Resources, map_items
from tests.support.false_proofs import KERNELS, Tally, try_mutants

_NESTS, _QUICK_NESTS = 100, 10
#: For each step of a proposal: of a generated nest, and of a written kernel for each nest that is asked for.
_MUTANTS, _MUTANTS_OF_A_KERNEL = 100, 10


def rows(settings: Settings) -> Iterator[Row]:
    nests = settings.count or (_QUICK_NESTS if settings.quick else _NESTS)
    work = [*((name, _MUTANTS_OF_A_KERNEL * nests) for name in KERNELS), *((seed, _MUTANTS) for seed in range(nests))]
    tallies = [outcome.unwrap() for outcome in map_items(_try, work, Resources())]
    accepted = sum((tally.accepted for tally in tallies), Counter[str]())
    for rule, count in sum((tally.tried for tally in tallies), Counter[str]()).items():
        yield Row(rule, count, unit="mutants", note=f"{accepted[rule]} accepted and run")
    false_proofs = [description for tally in tallies for description in tally.false_proofs]
    yield Row("false proofs", len(false_proofs), unit="mutants")
    if false_proofs:
        raise RuntimeError("\n".join(false_proofs))


def _try(item: tuple[str | int, int]) -> Tally:
    tally = Tally()
    try_mutants(*item, tally)
    return tally
