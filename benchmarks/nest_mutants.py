"""No mutant of a schedule, bound or guard of a generated nest gets a false proof. Seeds count from 0."""

from collections.abc import Iterator

from benchmarks.harness import Row, Settings
from tests.support.false_proofs import Tally
from tests.support.nest_mutants import try_mutants

_NESTS, _QUICK_NESTS = 24, 6
_MUTANTS_OF_A_STEP = 40


def rows(settings: Settings) -> Iterator[Row]:
    tally = Tally()
    for seed in range(settings.count or (_QUICK_NESTS if settings.quick else _NESTS)):
        for name in ("nests", "parallel"):
            try_mutants(settings.scratch, seed, _MUTANTS_OF_A_STEP, tally, name)
    yield Row("mutants", tally.tried.total(), unit="mutants")
    yield Row("accepted, and run", tally.accepted.total(), unit="mutants")
    yield Row("false proofs", len(tally.false_proofs), unit="mutants", note="; ".join(tally.false_proofs))
