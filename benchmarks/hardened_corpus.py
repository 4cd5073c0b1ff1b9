"""The corpus, hardened whole: does each program pass its check, what does hardening cost, and what does it gain?

Times are those of the full checks. A campaign needs short runs, so for it each workload is cut to some milliseconds.
Flips hit the program's own code; the C library is not hardened. `--count` sets the trials on each plain program, and
a hardened one gets twice as many.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.harden import MODES
from benchmarks.harness import BURNISH_CC, CLANG, Command, Program, Row, Settings, build, compare, programs, run
from burnish import api
from burnish.inject.summary import Rate

#: For each driver, the size of its workload and a smaller one.
_SMALLER = {
    "lz4": ("4 << 20", "12 << 10"),
    "bzip2": ("3 << 20", "6 << 10"),
    "yaml": ("20000", "60"),
    "cmark": ("25000", "50"),
}
_LUA = """local t = {} for i = 1, 1500 do t[i] = ("%x"):format(i * 7919 % 1009) end
table.sort(t) print((table.concat(t):gsub("a+", string.upper)))"""
_SHORT_ARGUMENTS = {"lua": ("-e", _LUA), "sqlite": ("--memdb", "--size", "1", "--testset", "cte", "--verify")}


@dataclass(frozen=True)
class Build:
    #: With the full workload, and with the short one.
    binary: Path
    short: Path
    seconds: float


def rows(settings: Settings) -> Iterator[Row]:
    trials = settings.count or (50 if settings.quick else 300)
    totals = {mode: [0.0, 0.0] for mode in MODES}
    for program in programs(settings):
        plain = _build(program, CLANG, settings.scratch / "plain")
        builds = {mode: _build(program, [*BURNISH_CC, f"-fharden={mode}"], settings.scratch / mode) for mode in MODES}
        first, *runs = compare([program.command(each.binary) for each in (plain, *builds.values())], 1)
        before = _corruption(program, plain, trials)
        for (mode, hardened), finished in zip(builds.items(), runs, strict=True):
            if program.answer(finished) != program.answer(first):
                raise RuntimeError(f"{program.name} gives another answer under -fharden={mode}")
            case, slowdown = f"{program.name} {mode}", finished.seconds / first.seconds
            totals[mode] = [totals[mode][0] + hardened.seconds, totals[mode][1] + plain.seconds]
            yield Row(f"{case}: compile", hardened.seconds / plain.seconds, unit="x", note=f"of {plain.seconds:.1f} s")
            yield Row(f"{case}: time", slowdown, unit="x", note="check passed")
            after = _corruption(program, hardened, 2 * trials)
            note = f"{before.count} of {trials} to {after.count} of {2 * trials}"
            yield Row(f"{case}: gain at least", before.rate / after.high / slowdown, unit="x", note=note)
    for mode, (ours, theirs) in totals.items():
        yield Row(f"all {mode}: compile", ours / theirs, unit="x")


def _build(program: Program, compiler: Sequence[str], folder: Path) -> Build:
    folder.mkdir(exist_ok=True)
    objects = [folder / f"{number}.o" for number in range(len(program.files))]
    command = [*compiler, "-O2", "-w", *program.flags]
    seconds = sum(
        run(Command([*command, "-c", file, "-o", out])).seconds
        for file, out in zip(program.files, objects, strict=True)
    )
    built = Build(folder / "full", folder / "full", seconds)
    build(CLANG, objects, built.binary, [])
    if program.name not in _SMALLER:
        return built
    driver = folder / "driver.c"
    driver.write_text(program.files[0].read_text().replace(*_SMALLER[program.name]))
    build(command, [driver, *objects[1:]], folder / "short", [f"-I{program.files[0].parent}"])
    return replace(built, short=folder / "short")


def _corruption(program: Program, built: Build, trials: int) -> Rate:
    experiment = api.experiment(built.short, _SHORT_ARGUMENTS.get(program.name, ()), own_code=True)
    return api.inject(experiment, trials=trials).summaries[0].total.corruption
