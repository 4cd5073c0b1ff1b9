"""Chunk motion on kernels that repeat work: run time beside `clang -O3`, and beside the motion written out."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import BURNISH_CC, CLANG, Command, Row, Settings, build, compare


def rows(settings: Settings) -> Iterator[Row]:
    for source in sorted((settings.shared / "cases" / "loops").glob("*.c")):
        if not source.stem.endswith("_twin"):
            yield _kernel(source, settings)


def _kernel(source: Path, settings: Settings) -> Row:
    builds = [(BURNISH_CC, source), (CLANG, source), (CLANG, source.with_stem(f"{source.stem}_twin"))]
    programs = [settings.scratch / f"{source.stem}-{index}" for index in range(len(builds))]
    for (compiler, file), program in zip(builds, programs, strict=True):
        build(compiler, [file], program, ["-O3"])
    ours, theirs, twin = compare([Command([program]) for program in programs], 2 * settings.repeats)
    if ours.stdout != theirs.stdout:
        raise RuntimeError(f"{source.name} prints {ours.stdout!r}, not {theirs.stdout!r}")
    return Row(source.stem, ours.seconds, theirs.seconds, note=f"clang -O3; twin {theirs.seconds / twin.seconds:.3g}x")
