"""The interpreter's C library against the GNU C library, on generated calls."""

from collections.abc import Iterator

from benchmarks.harness import Row, Settings, Skipped
from tests.support.library_calls import HOST_HAS_MODELLED_LIBRARY, TOPICS, differences, generate

_CASES_PER_PROGRAM = 500
#: The tests use lower seeds.
_FIRST_SEED = 2000


def rows(settings: Settings) -> Iterator[Row]:
    if not HOST_HAS_MODELLED_LIBRARY:
        raise Skipped("needs glibc 2.36")
    programs = settings.count or (1 if settings.quick else 10)
    for topic in TOPICS:
        found = [
            difference
            for seed in range(_FIRST_SEED, _FIRST_SEED + programs)
            for difference in differences(generate(seed, _CASES_PER_PROGRAM, [topic]), settings.scratch)
        ]
        if found:
            print(*found[0], sep="\n  ", flush=True)
        yield Row(f"{topic}: differences", len(found), unit="cases", note=f"of {programs * _CASES_PER_PROGRAM:,}")
