"""Real programs, built a file at a time by `burnish-cc` and by clang: are they right, and what does the build cost?

Builds with `-g` have their positions anyway, so it is in those that the remarks are asked for and listed.
Among the flags, `-fburnish-profile-use` without a file stands for a profile of the program's own check.
"""

import compileall
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import burnish
from benchmarks.harness import BURNISH_CC, CLANG, Command, Program, Row, Run, Settings, build, compare, programs, run
from burnish.options import split_flags

_BUILDS = [(level, *debug) for level in ("-O3", "-O2", "-O0") for debug in ((), ("-g",))]
_TRAINED = "-fburnish-profile-use"

#: The budget for compiling: this many times clang's CPU time, and these seconds for each file.
_BUDGET_FACTOR = 1.4
_BUDGET_SECONDS = 0.1


@dataclass(frozen=True)
class Built:
    binary: Path
    objects: list[Path]
    compiles: list[Run]

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.compiles)

    @property
    def megabytes(self) -> float:
        return max(each.peak_bytes for each in self.compiles) / 1e6

    @property
    def code_kilobytes(self) -> float:
        sections = map(str.split, run(Command(["size", "-A", self.binary])).stdout.splitlines())
        return sum(int(words[1]) for words in sections if words[:1] == [".text"]) / 1e3

    @property
    def messages(self) -> list[str]:
        return [line for each in self.compiles for line in each.stderr.splitlines()]


def rows(settings: Settings) -> Iterator[Row]:
    # An installed package has its byte code, and a checkout should not be timed without.
    compileall.compile_dir(Path(burnish.__file__).parent, quiet=1)
    for flags in settings.builds or (_BUILDS[:1] if settings.quick else _BUILDS):
        totals = []
        chosen = programs(settings)[: settings.count]
        for program in chosen:
            ours, theirs = _build_both(program, flags, settings.scratch)
            totals.append((ours.seconds, theirs.seconds))
            yield from _program_rows(program, f"{program.name} {' '.join(flags)}", ours, theirs, settings.repeats)
        ours_total, theirs_total = map(sum, zip(*totals, strict=True))
        files = sum(len(program.files) for program in chosen)
        yield _compile_row(f"all {' '.join(flags)}", ours_total, theirs_total, files)


def _build_both(program: Program, flags: Sequence[str], scratch: Path) -> tuple[Built, Built]:
    """The compilers take turns, so that a change in the machine's load hits both alike."""
    if _TRAINED in flags:
        flags = _with_profile(program, [flag for flag in flags if flag != _TRAINED], scratch)
    commands = {
        "burnish": [*BURNISH_CC, *flags, *(["-Rburnish"] if "-g" in flags else [])],
        "clang": [*CLANG, *split_flags(flags)[1]],
    }
    builds = {name: Built(scratch / name, [], []) for name in commands}
    for number, file in enumerate(program.files):
        for name, command in commands.items():
            builds[name].objects.append(scratch / f"{name}-{number}.o")
            words = [*command, *program.flags, "-w", "-c", file, "-o", builds[name].objects[-1]]
            builds[name].compiles.append(run(Command(words)))
    for name, command in commands.items():
        build(command, builds[name].objects, builds[name].binary, [])
    return builds["burnish"], builds["clang"]


def _with_profile(program: Program, flags: Sequence[str], scratch: Path) -> list[str]:
    profile, trainer = scratch / f"{program.name}.profile", scratch / "trainer"
    profile.unlink(missing_ok=True)
    program.build(BURNISH_CC, trainer, [*flags, f"-fburnish-profile-generate={profile}"])
    program.check(trainer)
    return [*flags, f"{_TRAINED}={profile}"]


def _program_rows(program: Program, case: str, ours: Built, theirs: Built, repeats: int) -> Iterator[Row]:
    if faults := [line for line in ours.messages if "Burnish failed" in line]:
        raise RuntimeError("\n".join(faults))
    changed = sum(a.read_bytes() != b.read_bytes() for a, b in zip(ours.objects, theirs.objects, strict=True))
    yield _compile_row(case, ours.seconds, theirs.seconds, len(program.files))
    yield Row(f"{case}: peak memory", ours.megabytes, theirs.megabytes, "MB", "largest process")
    yield Row(f"{case}: code", ours.code_kilobytes, theirs.code_kilobytes, "kB")
    our_run, their_run = compare([program.command(built.binary) for built in (ours, theirs)], repeats if changed else 1)
    if program.answer(our_run) != program.answer(their_run):
        raise RuntimeError(f"{case} does not give the answer of clang's build")
    note = f"check passed; {changed} of {len(ours.objects)} objects differ from clang's"
    yield Row(f"{case}: run", our_run.seconds, their_run.seconds, note=note)
    for line in ours.messages:
        print(f"    {line}")


def _compile_row(case: str, ours: float, theirs: float, files: int) -> Row:
    budget = _BUDGET_FACTOR * theirs + _BUDGET_SECONDS * files
    return Row(
        f"{case}: compile", ours, theirs, note=f"{files} files; {ours / budget:.0%} of the budget of {budget:.1f} s"
    )
