"""`burnish run` against native runs: the same output, and how many IR instructions it runs in a CPU second."""

import itertools
import json
import re
import resource
import shutil
import statistics
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import BURNISH, CLANG, Command, Row, Settings, Skipped, build, programs, run
from burnish import inputs

_CSMITH_FLAGS = ["-I/usr/include/csmith"]
#: Some of Csmith's programs never end, and a few run for billions of instructions.
_NATIVE_SECONDS = 0.1
_FUEL = 10**10
_UNIT = "M instr/s"


@dataclass(frozen=True)
class Comparison:
    agrees: bool
    instructions: int
    #: Of the whole process: start-up, clang, parsing, compiling to Python, and running.
    seconds: float
    #: The part of that which is clang's, measured again on its own.
    clang_seconds: float
    has_warnings: bool


def rows(settings: Settings) -> Iterator[Row]:
    yield from _corpus(settings)
    yield from _csmith(settings)


def _compare(
    files: Sequence[Path], flags: Sequence[str], settings: Settings, seconds: float | None = None
) -> Comparison | None:
    """None if the native program does not end in time."""
    binary = settings.scratch / "native"
    build(CLANG, files, binary, ["-O0", *flags])
    try:
        native = subprocess.run([binary], capture_output=True, text=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return None
    finished = run(
        Command(
            [*BURNISH, "run", "--json", f"--fuel={_FUEL}", *files, *(f"--cflags={flag}" for flag in flags)],
            None,
            range(256),
        )
    )
    found = json.loads(finished.stdout or '{"instructions": 0}')
    agrees = (found.get("stdout"), finished.status) == (native.stdout, native.returncode)
    if not agrees:
        print(f"{files[0].name} differs: {found.get('message', finished.stderr)}", flush=True)
    clang_seconds = _clang_seconds(files, flags)
    return Comparison(agrees, found["instructions"], finished.seconds, clang_seconds, bool(found.get("warnings")))


def _clang_seconds(files: Sequence[Path], flags: Sequence[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for file in files:
        inputs.read_text(inputs.Unit(file, flags), inputs.MEMORY)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _corpus(settings: Settings) -> Iterator[Row]:
    for program in (each for each in programs(settings) if each.name in ("lz4", "bzip2")):
        driver, *library = program.files
        small = settings.scratch / driver.name
        # The drivers work on some MiB; here it is as many times 16 KiB.
        small.write_text(re.sub(r"<< 20\b", "<< 12" if settings.quick else "<< 14", driver.read_text()))
        found = _compare([small, *library], [*program.flags, f"-I{driver.parent}"], settings)
        assert found is not None
        verdict = "native output" if found.agrees else "WRONG OUTPUT"
        note = f"{verdict}; {found.instructions / 1e6:.0f} M instructions in {found.seconds:.1f} s"
        yield Row(f"{program.name}, small input", found.instructions / found.seconds / 1e6, unit=_UNIT, note=note)


def _csmith(settings: Settings) -> Iterator[Row]:
    if shutil.which("csmith") is None:
        raise Skipped("needs csmith")
    wanted, results = 10 if settings.quick else 200, []
    for seed in itertools.count(1):
        file = settings.scratch / f"csmith-{seed}.c"
        run(Command(["csmith", "--seed", str(seed), "-o", file], settings.scratch))
        if found := _compare([file], _CSMITH_FLAGS, settings, _NATIVE_SECONDS):
            results.append(found)
        if len(results) == wanted:
            break
    note = f"of {wanted}; seeds 1 to {seed}, less those that natively take over {_NATIVE_SECONDS} s"
    yield Row(
        "Csmith programs with the native output", sum(found.agrees for found in results), unit="programs", note=note
    )
    yield Row("Csmith programs with a warning", sum(found.has_warnings for found in results), unit="programs")
    instructions, seconds = sum(found.instructions for found in results), sum(found.seconds for found in results)
    note = f"{instructions / 1e6:.0f} M instructions in {seconds:.0f} s"
    yield Row("Csmith programs, whole process", instructions / seconds / 1e6, unit=_UNIT, note=note)
    longest = max(results, key=lambda found: found.instructions)
    note = f"the longest has {longest.instructions / 1e6:.0f} M instructions, in {longest.seconds:.1f} s"
    rest = (instructions - longest.instructions) / (seconds - longest.seconds)
    yield Row("Csmith programs, without the longest", rest / 1e6, unit=_UNIT, note=note)
    median = statistics.median(found.instructions for found in results)
    yield Row(
        "the median program", statistics.median(found.seconds for found in results), note=f"{median:,.0f} instructions"
    )
    seconds -= sum(found.clang_seconds for found in results)
    yield Row("Csmith programs, without clang", instructions / seconds / 1e6, unit=_UNIT, note=f"{seconds:.0f} s")
