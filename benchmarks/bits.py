"""Loops on the bits of a word: run time beside clang's."""

from collections.abc import Iterator

from benchmarks.harness import BURNISH_CC, CLANG, Command, Row, Settings, build, compare


def rows(settings: Settings) -> Iterator[Row]:
    for source in sorted((settings.shared / "cases" / "bits").glob("*.c")):
        programs = {BURNISH_CC: settings.scratch / "burnish", CLANG: settings.scratch / "clang"}
        for compiler, program in programs.items():
            build(compiler, [source], program, ["-O3", "-march=x86-64-v3"])
        ours, theirs = compare([Command([program]) for program in programs.values()], settings.repeats)
        if ours.stdout != theirs.stdout:
            raise RuntimeError(f"{source.name} prints {ours.stdout!r}, not {theirs.stdout!r}")
        yield Row(source.stem, ours.seconds, theirs.seconds, note="clang")
