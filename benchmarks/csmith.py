"""Random programs from Csmith: `burnish-cc` must give the checksum that clang gives.

The seeds are 1, 2, 3 and so on, so `csmith --seed N` gives a failing program again.
"""

import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path

from benchmarks.harness import BURNISH_CC, CLANG, Command, Row, Settings, Skipped, build, run
from burnish.options import split_flags
from burnish.workers import Resources, map_items

_PROGRAMS = 300
_QUICK_PROGRAMS = 10
#: Nearly every program ends within milliseconds, or never. Ours gets far longer, so that a time-out means a hang.
_CLANG_SECONDS = 1
_BURNISH_SECONDS = 30


class Result(StrEnum):
    IDENTICAL = "clang's own object"
    AGREES = "transformed, same checksum"
    ENDLESS = "transformed, clang's build crashes or runs too long"
    FAULT = "Burnish failed"
    WRONG = "wrong result"


def rows(settings: Settings) -> Iterator[Row]:
    generator = shutil.which("csmith")
    if generator is None:
        raise Skipped("needs csmith")
    seeds = range(1, 1 + (settings.count or (_QUICK_PROGRAMS if settings.quick else _PROGRAMS)))
    for flags in settings.builds or [("-O3",)]:
        trial = partial(_try_seed, generator=Path(generator), flags=flags, scratch=settings.scratch)
        results = [outcome.unwrap() for outcome in map_items(trial, seeds, Resources())]
        counts = Counter(results)
        for kind in Result:
            yield Row(str(kind), counts[kind], unit="programs", note=" ".join(flags))
        failed = [seed for seed, kind in zip(seeds, results, strict=True) if kind in (Result.FAULT, Result.WRONG)]
        if failed:
            raise RuntimeError(f"these seeds fail: {failed}")


def _try_seed(seed: int, generator: Path, flags: Sequence[str], scratch: Path) -> Result:
    source, ours, theirs = (scratch / f"{seed}{suffix}" for suffix in (".c", "-burnish.o", "-clang.o"))
    run(Command([generator, "--seed", str(seed), "-o", source], scratch))
    common = ["-w", f"-I{generator.parent.parent / 'include' / 'csmith'}", "-c", source, "-o"]
    run(Command([*CLANG, *split_flags(flags)[1], *common, theirs]))
    compiled = run(Command([*BURNISH_CC, *flags, *common, ours], statuses=(0, 1)))
    if compiled.status or "Burnish failed" in compiled.stderr:
        return Result.FAULT
    if ours.read_bytes() == theirs.read_bytes():
        return Result.IDENTICAL
    expected = _behaviour(CLANG, theirs, _CLANG_SECONDS)
    # Clang may delete a loop that never ends, and the program then runs off the end of its function.
    if expected is None or expected[0] < 0:
        return Result.ENDLESS
    return Result.AGREES if _behaviour(BURNISH_CC, ours, _BURNISH_SECONDS) == expected else Result.WRONG


def _behaviour(linker: Sequence[str], object_file: Path, seconds: float) -> tuple[int, bytes] | None:
    """The program's exit status and output, or None if it does not end in time."""
    program = object_file.with_suffix("")
    build(linker, [object_file], program, ["-w"])
    try:
        done = subprocess.run([program], cwd=program.parent, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return None
    return done.returncode, done.stdout
