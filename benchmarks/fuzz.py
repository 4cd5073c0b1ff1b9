"""Mutants of each file format. A reader that crashes, or reads one unsoundly, ends the run and names the seed."""

from collections.abc import Iterator

from benchmarks.harness import Row, Settings
from tests.support.fuzzing import BITCODE, FORMATS, IR, fuzz


def rows(settings: Settings) -> Iterator[Row]:
    count = settings.count or (2000 if settings.quick else 20_000)
    for format in FORMATS:
        # Each mutant of IR costs a process.
        counts = fuzz(format, settings.scratch, range(count // 10 if format in (IR, BITCODE) else count))
        note = f"{counts['accepted']:,} accepted, {counts['refused']:,} refused"
        yield Row(f"{format.name}: handled", counts.total(), unit="mutants", note=note)
