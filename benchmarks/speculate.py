"""Kernels with a likely case: run time beside clang's, on the usual run and when the guess is wrong.

Each shared kernel's first comment gives the argument of both runs, and `-DTWIN` has the speculation written out.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import BURNISH_CC, CLANG, Command, Row, Settings, build, compare, geometric_mean, run

_FLAGS = ["-O3", "-march=x86-64-v3"]
_RUNS = re.compile(r"Usual run: (\d+)\. Wrong guess: (\d+)")
_OWN = Path(__file__).parent / "kernels" / "speculate.c"
#: The share of its twin's gain that a kernel should reach.
_GOAL = 0.7


@dataclass(frozen=True)
class Kernel:
    name: str
    source: Path
    usual: str
    wrong: str
    flags: Sequence[str] = ()


def rows(settings: Settings) -> Iterator[Row]:
    names = re.findall(r"(\w+)\(int wrong\)", _OWN.read_text())
    yield from _group([Kernel(name, _OWN, "0", "1", [f"-DKERNEL={name}"]) for name in names], "own", settings)
    sources = sorted((settings.shared / "cases" / "speculate").glob("*.c"))
    shared = [Kernel(source.stem, source, *_RUNS.findall(source.read_text())[0]) for source in sources]
    yield from _group(shared, "shared", settings)


def _group(kernels: list[Kernel], label: str, settings: Settings) -> Iterator[Row]:
    usual = []
    for kernel in kernels[: settings.count]:
        likely, unlikely = _measure(kernel, settings)
        usual.append(likely)
        yield from (likely, unlikely)
    yield geometric_mean(usual, f"{label} kernels, geometric mean")


def _measure(kernel: Kernel, settings: Settings) -> tuple[Row, Row]:
    profile = settings.scratch / f"{kernel.name}.profile"

    def built(compiler: Sequence[str], label: str, *flags: str) -> Path:
        program = settings.scratch / f"{kernel.name}-{label}"
        build(compiler, [kernel.source], program, [*_FLAGS, *kernel.flags, *flags])
        return program

    run(Command([built(BURNISH_CC, "trainer", f"-fburnish-profile-generate={profile}"), kernel.usual]))
    programs = [built(BURNISH_CC, "ours", f"-fburnish-profile-use={profile}"), built(CLANG, "clang")]
    programs.append(built(BURNISH_CC, "unprofiled"))
    if "TWIN" in kernel.source.read_text():
        programs.append(built(CLANG, "twin", "-DTWIN"))

    def row(case: str, argument: str) -> Row:
        ours, peer, unprofiled, *twins = compare([Command([each, argument]) for each in programs], 2 * settings.repeats)
        if not ours.stdout == unprofiled.stdout == peer.stdout:
            raise RuntimeError(f"{kernel.name} {argument} does not print what clang's build does")
        note = f"clang; without a profile {peer.seconds / unprofiled.seconds:.3g}x"
        for gain in (peer.seconds / twin.seconds for twin in twins if argument == kernel.usual):
            note += f"; twin {gain:.3g}x, goal {1 + _GOAL * (gain - 1):.3g}x"
        return Row(case, ours.seconds, peer.seconds, note=note)

    return row(kernel.name, kernel.usual), row(f"{kernel.name}, wrong guess", kernel.wrong)
