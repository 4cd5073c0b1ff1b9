"""Hardening: what it costs in run time and build time, and how much silent corruption it prevents.

A gain is the plain program's corruption rate over the upper end of the hardened one's 95% interval, divided by the
slowdown and, for memory, by the growth in exposed bits.
"""

import shutil
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import BURNISH_CC, CLANG, Command, Row, Settings, build, compare, run
from burnish import api
from burnish.inject.summary import Tally

MODES = ("detect", "correct")
#: Qemu's name for the processor, and the compiler's flags.
CROSS_TARGETS = {
    "aarch64": ["--target=aarch64-linux-musl"],
    "arm": ["--target=thumb-linux-musleabi", "-mcpu=cortex-m4"],
    "riscv64": ["--target=riscv64-linux-musl"],
}


@dataclass(frozen=True)
class Kernel:
    name: str
    #: Arguments for timing, for flips in registers (about 1 ms), and for flips in memory (most of the arrays in use).
    timed: str
    short: str
    full: str

    def source(self, settings: Settings) -> Path:
        return settings.shared / "cases" / "harden" / f"{self.name}.c"

    def build(self, settings: Settings, *flags: str) -> Path:
        binary = settings.scratch / f"{self.name}-{len(list(settings.scratch.iterdir()))}"
        build(BURNISH_CC if flags else CLANG, [self.source(settings)], binary, ["-O2", *flags])
        return binary

    def slowdowns(self, plain: Path, others: Sequence[Path], repeats: int) -> list[float]:
        first, *runs = compare([Command([binary, *self.timed.split()]) for binary in (plain, *others)], 2 * repeats)
        if any(each.stdout != first.stdout for each in runs):
            raise RuntimeError(f"a hardened {self.name} gives a wrong answer")
        return [each.seconds / first.seconds for each in runs]


KERNELS = [
    Kernel("matmul", "128 200", "32 120", "256 1"),
    Kernel("jacobi", "128 6000", "64 300", "512 8"),
    Kernel("crc32", "65536 400", "4096 100", "1048576 2"),
]


def rows(settings: Settings) -> Iterator[Row]:
    trials = 500 if settings.quick else 4000
    plain = {kernel: kernel.build(settings) for kernel in KERNELS}
    rates = {kernel: _campaign(plain[kernel], kernel.short, trials // 2).corruption.rate for kernel in KERNELS}
    for mode in MODES:
        yield from _register_rows(settings, mode, plain, rates, trials)
    yield from _memory_rows(settings, plain, trials // 8)
    yield from _cross_rows(settings, plain)


def _campaign(binary: Path, arguments: str, trials: int) -> Tally:
    return api.inject(api.experiment(binary, arguments.split()), trials=trials).summaries[0].total


def _register_rows(
    settings: Settings, mode: str, plain: dict[Kernel, Path], rates: dict[Kernel, float], trials: int
) -> Iterator[Row]:
    slowdowns, gains = [], []
    for kernel in KERNELS:
        binary = kernel.build(settings, f"-fharden={mode}")
        slowdowns += kernel.slowdowns(plain[kernel], [binary], settings.repeats)
        hardened = api.inject(api.experiment(binary, kernel.short.split()), trials=trials).summaries[0]
        total = hardened.total
        gains.append(rates[kernel] / total.corruption.high / slowdowns[-1])
        note = f"plain {rates[kernel]:.1%}; {total.corruption.count} of {trials}; crashes {total.crash.rate:.1%}"
        yield Row(f"{kernel.name} {mode}: time", slowdowns[-1], unit="x")
        yield Row(f"{kernel.name} {mode}: gain at least", gains[-1], unit="x", note=note, higher_is_better=True)
        if total.corrected and mode == "correct":
            # A run that stopped, hung or went wrong may have seen the fault too, so all of those count against it.
            seen = total.corrected.count + total.detected.count + total.hang.count + total.corruption.count
            note = f"{total.corrected.count / (seen + total.crash.count):.1%} if crashes count too"
            yield Row(f"{kernel.name} {mode}: ends right", 100 * total.corrected.count / seen, unit="%", note=note)
    yield Row(f"{mode}: time", statistics.geometric_mean(slowdowns), 3.2, "x", "geometric mean; ASPIS, as recorded")
    yield Row(f"{mode}: gain at least", statistics.geometric_mean(gains), 4.6, "x", "the same", higher_is_better=True)


def _memory_rows(settings: Settings, plain: dict[Kernel, Path], trials: int) -> Iterator[Row]:
    for kernel in KERNELS:
        binary = kernel.build(settings, "-fharden=detect", "-fharden-memory")
        (slowdown,) = kernel.slowdowns(plain[kernel], [binary], settings.repeats)
        pair = [api.experiment(each, kernel.full.split(), targets=["static"]) for each in (plain[kernel], binary)]
        result = api.inject(*pair, trials=trials)
        before, after = (summary.total.corruption for summary in result.summaries)
        assert result.gain
        weighted = before.rate / after.high / slowdown / result.gain.bits_ratio
        note = f"{before.count} to {after.count} of {trials}; {slowdown:.1f}x time; by time and bits {weighted:.0f}x"
        case = f"{kernel.name} memory: rate falls at least"
        yield Row(case, before.rate / after.high, unit="x", note=note, higher_is_better=True)


def _cross_rows(settings: Settings, plain: dict[Kernel, Path]) -> Iterator[Row]:
    for processor, flags in CROSS_TARGETS.items():
        if emulator := shutil.which(f"qemu-{processor}"):
            for kernel in KERNELS:
                expected = run(Command([plain[kernel]])).stdout
                for mode in MODES:
                    binary = kernel.build(settings, *flags, f"-fharden={mode}", "-fharden-memory")
                    if run(Command([emulator, binary])).stdout != expected:
                        raise RuntimeError(f"{kernel.name} under -fharden={mode} is wrong on {processor}")
            yield Row(f"{processor}: right under qemu", len(KERNELS) * len(MODES), unit="programs")
