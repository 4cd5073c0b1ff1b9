"""The costs that every command pays: starting, handing items to workers, and turning C files into IR."""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks.harness import CLANG, Command, Row, Settings, compare, cpu_seconds, programs, run
from burnish import inputs
from burnish.toolchain import llvm
from burnish.workers import Resources, map_items

ITEMS = 5000
IDENTITY = "define i32 @f(i32 %x) {\n  ret i32 %x\n}\n"


def rows(settings: Settings) -> Iterator[Row]:
    yield _start_up(settings)
    yield _dispatch(settings)
    reading = cpu_seconds(lambda: llvm.canonicalise(IDENTITY), 20)
    yield Row("read a small IR file in a child", 1000 * reading, unit="ms")
    for program in programs(settings):
        front_end = [*CLANG, "-w", "-g", "-S", "-emit-llvm", *program.flags, *program.files]
        ours = cpu_seconds(partial(inputs.load, program.sources, inputs.SSA), settings.repeats)
        theirs = min(run(Command(front_end, settings.scratch)).seconds for _ in range(settings.repeats))
        yield Row(f"load {program.name} as SSA", ours, theirs, note="clang -g -S -emit-llvm alone")


def _start_up(settings: Settings) -> Row:
    plumbing = "import burnish.cli.commands, burnish.cli.options, burnish.cli.output, burnish.inputs"
    [started] = compare([Command([sys.executable, "-c", plumbing])], 3 * settings.repeats)
    return Row("start, with the command line and LLVM loaded", 1000 * started.seconds, unit="ms")


def _dispatch(settings: Settings) -> Row:
    def with_executor() -> None:
        with ProcessPoolExecutor(2) as executor:
            list(executor.map(abs, range(ITEMS)))

    ours = cpu_seconds(lambda: list(map_items(abs, range(ITEMS), Resources(jobs=2, timeout=10))), settings.repeats)
    theirs = cpu_seconds(with_executor, settings.repeats)
    return Row("one item to a worker and back", 1e6 * ours / ITEMS, 1e6 * theirs / ITEMS, "µs", "ProcessPoolExecutor")
