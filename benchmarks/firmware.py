"""`burnish inject` on firmware: against QEMU, and its speed.

`--corpus` names a folder with the repositories coremark, embench and FreeRTOS-Kernel.
"""

import json
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.firmware_suites import qemu
from benchmarks.firmware_suites.images import PICOLIBC, PROCESSORS, PROGRAMS, Processor, build
from benchmarks.harness import BURNISH, Command, Row, Settings, Skipped, run
from burnish import api
from burnish.inject.emulated.injector import EmulatedInjector

SEED, QEMU_SEED = 1, 71


def rows(settings: Settings) -> Iterator[Row]:
    tools = ["gdb-multiarch", *(processor.qemu[0] for processor in PROCESSORS)]
    folders = [settings.corpus / "coremark", *(PICOLIBC / processor.sysroot for processor in PROCESSORS)]
    if not all(map(shutil.which, tools)) or not all(map(Path.exists, folders)):
        raise Skipped("needs QEMU, gdb-multiarch, picolibc for both processors, and the suites in --corpus")
    for processor in PROCESSORS:
        for program in PROGRAMS[:1] if settings.quick else PROGRAMS:
            images = [settings.scratch / f"{program}-{processor.name}-{name}" for name in ("plain", "detect")]
            for image, flags in zip(images, ([], ["-fharden=detect"]), strict=True):
                build(program, processor, flags, settings.corpus, settings.shared / "cases" / "firmware", image)
            yield from golden_rows(processor, images, settings.scratch)
            if program == "coremark":
                yield from speed_rows(images[0], 2000 if settings.quick else 8000)
                yield from qemu_rows(processor, images[0], 10 if settings.quick else 100, settings.scratch)


def golden_rows(processor: Processor, images: list[Path], scratch: Path) -> Iterator[Row]:
    for image in images:
        injector = EmulatedInjector(api.experiment(image, targets=["none"]), None)
        is_same = qemu.boot(processor, image, scratch) == (injector.golden.status, injector.replay(0)[1])
        faults = sum(trial.verdict != "masked" for trial in injector.run(range(1000), prune=False))
        note = f"of 1,000; the output {'is' if is_same else 'IS NOT'} QEMU's"
        yield Row(f"{image.name}: no flip", faults, unit="faults", note=note)


def speed_rows(image: Path, trials: int) -> Iterator[Row]:
    """The unpruned campaign has `trials`, and the pruned one goes on until its interval is as narrow."""

    def campaign(*options: str) -> tuple[float, dict]:
        finished = run(Command([*BURNISH, "inject", image, "-j1", f"--seed={SEED}", "--json", *options]))
        return finished.seconds, json.loads(finished.stdout.splitlines()[0])

    for targets in ("registers", "all"):
        whole_seconds, whole = campaign(f"--targets={targets}", f"--trials={trials}", "--no-prune")
        width = whole["corruption"]["high"] - whole["corruption"]["low"]
        seconds, pruned = campaign(f"--targets={targets}", f"--width={width}")
        rates = " and ".join(f"{each['corruption']['rate']:.2%} of {each['trials']}" for each in (pruned, whole))
        yield Row(f"{image.name}: {targets}", seconds, whole_seconds, note=f"beside --no-prune; {rates} corrupt")
        speeds = pruned["trials"] / seconds, trials / whole_seconds
        yield Row(f"{image.name}: {targets}", *speeds, unit="trials/s", note="whole command", higher_is_better=True)


def qemu_rows(processor: Processor, image: Path, trials: int, scratch: Path) -> Iterator[Row]:
    """A quarter of the trials flip memory."""
    differing = {"the image's memory": Counter(), "QEMU's memory": Counter()}
    (scratch / "devices").write_text(processor.devices)
    boards = [api.board(), api.board(ram=processor.ram, mirrors=processor.mirrors, peripherals=scratch / "devices")]
    for targets, count in ((["registers", "pc"], trials - trials // 4), (["memory"], trials // 4)):
        injectors = [
            EmulatedInjector(api.experiment(image, targets=targets, seed=QEMU_SEED, board=each), None)
            for each in boards
        ]
        repeater = qemu.Repeater(processor, injectors[0], scratch)
        for pair in zip(*(each.run(range(count), prune=True) for each in injectors), strict=True):
            assert pair[0].flip == pair[1].flip
            verdict = repeater.repeat(pair[0])
            for counts, trial in zip(differing.values(), pair, strict=True):
                counts[f"{trial.verdict} ({trial.detail}) for {verdict}"] += trial.verdict != verdict
    for name, counts in differing.items():
        note = f"of {trials}, with {name}: {', '.join(+counts) or 'no difference'}"
        yield Row(f"{image.name}: as QEMU", trials - counts.total(), unit="trials", note=note)
