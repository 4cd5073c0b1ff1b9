"""Each job on a program of the usual size and on one ten times as large, by its command and by its API call.

The peer is ten times the call's time at the usual size, so a ratio below 1 is a job that grows faster than its input.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.harness import BURNISH, CLANG, Command, Row, Settings, build, cpu_seconds, run
from benchmarks.harness.sized import SHAPES
from burnish import api

_TRIALS = 200
#: The searches and solvers spend what they are given, so they get next to nothing: the rest of their work is timed.
_INSTANT = 0.001


@dataclass(frozen=True)
class _Case:
    files: list[Path]

    @property
    def sources(self) -> api.Sources:
        return api.Sources(self.files)

    @property
    def program(self) -> Path:
        return self.files[0].with_name("program")

    @property
    def output(self) -> Path:
        return self.files[0].with_name("output")

    @property
    def edited(self) -> Path:
        """The first file, with its first function's result spelled in another way."""
        return self.files[0].with_name("edited.c")


@dataclass(frozen=True)
class _Job:
    name: str
    words: Callable[[_Case], list[str | Path]]
    call: Callable[[_Case], object]
    takes_many_files: bool = True


def _compiling(*flags: str) -> _Job:
    def arguments(case: _Case) -> list[str | Path]:
        return ["-w", *flags, *case.files, "-o", case.output]

    return _Job(" ".join(["cc", *flags]), lambda case: ["cc", *arguments(case)], lambda case: api.cc(arguments(case)))


def _on_sources(name: str, call: Callable[[api.Sources], object], *options: str) -> _Job:
    return _Job(name, lambda case: [*name.split(), *case.files, *options], lambda case: call(case.sources))


_HURRIED = api.Resources(timeout=_INSTANT)
_JOBS = (
    _compiling("-O3"),
    _compiling("-O2", "-fharden=correct"),
    _Job(
        "opt",
        lambda case: ["opt", *case.files, "-o", case.output],
        lambda case: api.optimise(*case.files),
        takes_many_files=False,
    ),
    _on_sources("run", api.run),
    _Job(
        "verify",
        lambda case: ["verify", *case.files, case.edited, "--timeout=600"],
        lambda case: list(api.verify(api.Sources([*case.files, case.edited]), resources=api.Resources(timeout=600))),
        takes_many_files=False,
    ),
    _on_sources("superopt", lambda each: list(api.superoptimise(each, resources=_HURRIED)), f"--timeout={_INSTANT}"),
    _on_sources("analyze loops", lambda each: list(api.analyze_loops(each))),
    _on_sources("analyze growth", lambda each: list(api.analyze_growth(each))),
    _on_sources("analyze heap", lambda each: list(api.analyze_heap(each))),
    _on_sources("analyze pointers", lambda each: list(api.analyze_pointers(api.points_to(each)))),
    _on_sources("analyze likely", lambda each: list(api.analyze_likely(each))),
    _on_sources("analyze faults", partial(api.analyze_faults, resources=_HURRIED), f"--timeout={_INSTANT}"),
    _Job(
        "inject",
        lambda case: ["inject", case.program, f"--trials={_TRIALS}"],
        lambda case: api.inject(api.experiment(case.program), trials=_TRIALS),
    ),
    _on_sources("report", lambda each: api.to_html(api.report(each)), "-o", "-"),
)


def rows(settings: Settings) -> Iterator[Row]:
    for shape, size in SHAPES.items():
        size //= 4 if settings.quick else 1
        least, usual, large = (
            _prepared(shape(settings.scratch / shape.__name__ / str(index), count))
            for index, count in enumerate((1, size, 10 * size))
        )
        for job in _JOBS:
            if job.takes_many_files or len(large.files) == 1:
                yield _measure(job, f"{job.name}, {shape.__name__.replace('_', ' ')}", least, usual, large)


def _prepared(files: list[Path]) -> _Case:
    case = _Case(files)
    build(CLANG, files, case.program, ["-O2"])
    case.edited.write_text(files[0].read_text().replace("return s;", "return ~(-s - 1);", 1))
    return case


def _measure(job: _Job, name: str, least: _Case, usual: _Case, large: _Case) -> Row:
    job.call(least)  # Its imports belong to the command's time alone.
    calls = [cpu_seconds(partial(job.call, case)) for case in (usual, large)]
    commands = [run(Command([*BURNISH, *job.words(case)], statuses=(0, 3))).seconds for case in (least, usual, large)]
    note = "the command at the least, the usual and ten times the size: " + ", ".join(f"{s:.2f}" for s in commands)
    return Row(name, calls[1], 10 * calls[0], note=note)
