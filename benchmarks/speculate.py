"""Kernels with a likely case: run time beside clang's, on the usual run and when the guess is wrong.

Each kernel's first comment gives the argument of both runs, and `-DTWIN` has the speculation written out.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import BURNISH_CC, CLANG, Command, Row, Settings, build, compare, geometric_mean, run

_FLAGS = ["-O3", "-march=x86-64-v3"]
_RUNS = re.compile(r"Usual run: (\d+)\. Wrong guess: (\d+)")


def rows(settings: Settings) -> Iterator[Row]:
    usual = []
    for source in sorted((settings.shared / "cases" / "speculate").glob("*.c")):
        likely, unlikely = _kernel(source, settings)
        usual.append(likely)
        yield from (likely, unlikely)
    yield geometric_mean(usual, "usual runs, geometric mean")


def _kernel(source: Path, settings: Settings) -> tuple[Row, Row]:
    arguments = _RUNS.search(source.read_text())
    assert arguments, f"{source} does not say how to run it"
    trainer, ours, theirs, twin, profile = (settings.scratch / f"{source.stem}-{index}" for index in range(5))
    build(BURNISH_CC, [source], trainer, [*_FLAGS, f"-fburnish-profile-generate={profile}"])
    run(Command([trainer, arguments[1]]))
    build(BURNISH_CC, [source], ours, [*_FLAGS, f"-fburnish-profile-use={profile}"])
    build(CLANG, [source], theirs, _FLAGS)
    build(CLANG, [source], twin, [*_FLAGS, "-DTWIN"])

    def row(case: str, argument: str) -> Row:
        mine, peer, written = compare(
            [Command([each, argument]) for each in (ours, theirs, twin)], 2 * settings.repeats
        )
        if mine.stdout != peer.stdout:
            raise RuntimeError(f"{source.name} {argument} prints {mine.stdout!r}, not {peer.stdout!r}")
        return Row(case, mine.seconds, peer.seconds, note=f"clang; twin {peer.seconds / written.seconds:.3g}x")

    return row(source.stem, arguments[1]), row(f"{source.stem}, wrong guess", arguments[2])
