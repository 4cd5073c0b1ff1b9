"""What hardening gains on firmware, and what it costs in instructions, RAM and flash.

`--corpus` is as for `firmware`. `--count` sets about how many trials on each hardened image hit live bits.
"""

from collections.abc import Iterator
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from benchmarks.firmware_suites.images import PICOLIBC, PROCESSORS, PROGRAMS, Processor, build
from benchmarks.harness import Row, Settings, Skipped
from burnish import api
from burnish.inject.emulated.injector import EmulatedInjector
from burnish.inject.gain import compare
from burnish.workers import Resources

SEED = 5
#: For each choice of targets, the builds that are meant for it.
BUILDS = {
    "registers,pc": ["-fharden=detect -fharden-control-flow"],
    "all": [f"-fharden={mode} -fharden-memory=single-core" for mode in ("detect -fharden-control-flow", "correct")],
}
_LIVE_TRIALS = {"registers,pc": 9000, "all": 3000}
_PILOT_TRIALS, _PLAIN_LIVE_TRIALS, _MOST_TRIALS = 400, 1500, 100_000


def rows(settings: Settings) -> Iterator[Row]:
    if not PICOLIBC.exists() or not (settings.corpus / "coremark").exists():
        raise Skipped("needs picolibc, and the suites in --corpus")
    for processor in PROCESSORS:
        for program in PROGRAMS[:1] if settings.quick else PROGRAMS:
            yield from gain_rows(program, processor, settings)
            yield from flash_rows(program, processor, settings)


def gain_rows(program: str, processor: Processor, settings: Settings) -> Iterator[Row]:
    plain = _build(program, processor, "", settings)
    for targets, builds in BUILDS.items():
        live = 1 - _inject(plain, targets, _PILOT_TRIALS).summaries[0].total.pruned / _PILOT_TRIALS
        trials = min(_MOST_TRIALS, int((settings.count or (500 if settings.quick else _LIVE_TRIALS[targets])) / live))
        before = _inject(plain, targets, int(min(_MOST_TRIALS, _PLAIN_LIVE_TRIALS / live)))
        for flags in builds:
            image = _build(program, processor, flags, settings)
            _require_same_output(plain, image)
            after = _inject(image, targets, trials)
            gain, summary = compare(before.campaigns[0], after.campaigns[0]), after.summaries[0]
            spared = 1 - (1 - summary.total.masked.rate) / (1 - before.summaries[0].total.masked.rate)
            causes = ", ".join(f"{each.name} {each.corruptions}" for each in summary.causes[:4])
            note = f"{flags}; {gain.message}; {summary.total.corruption.count} of {trials} corrupt ({causes})"
            note += f"; {spared:.0%} of the harmful flips end right" if "correct" in flags else ""
            yield Row(f"{program}-{processor.name}: {targets}", gain.gain_at_least, unit="x", note=note)


def flash_rows(program: str, processor: Processor, settings: Settings) -> Iterator[Row]:
    plain = _build(program, processor, "-Os", settings)
    for mode in ("detect", "correct"):
        image = _build(program, processor, f"-Os -fharden={mode}", settings)
        _require_same_output(plain, image)
        note = f"of {_flash(plain)} bytes at -Os"
        yield Row(f"{program}-{processor.name}: flash, {mode}", _flash(image) / _flash(plain), unit="x", note=note)


def _build(program: str, processor: Processor, flags: str, settings: Settings) -> Path:
    image = settings.scratch / f"{program}-{processor.name}{flags.replace(' ', '')}"
    build(program, processor, flags.split(), settings.corpus, settings.shared / "cases" / "firmware", image)
    return image


def _inject(image: Path, targets: str, trials: int) -> api.Injection:
    experiment = api.experiment(image, targets=targets.split(","), seed=SEED)
    return api.inject(experiment, trials=trials, resources=Resources(jobs=1))


def _require_same_output(plain: Path, hardened: Path) -> None:
    injectors = (EmulatedInjector(api.experiment(image, targets=["none"]), None) for image in (plain, hardened))
    before, after = ((injector.golden.status, injector.replay(0)[1]) for injector in injectors)
    if before != after:
        raise RuntimeError(f"{hardened.name} gives another answer than {plain.name}")


def _flash(image: Path) -> int:
    with image.open("rb") as file:
        stored = (each for each in ELFFile(file).iter_sections() if each["sh_type"] != "SHT_NOBITS")
        return sum(each["sh_size"] for each in stored if each["sh_flags"] & SH_FLAGS.SHF_ALLOC)
