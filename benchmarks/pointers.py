"""The cost of profiling, and the speed, safety and accuracy of the points-to analysis, on the corpus."""

import json
import shlex
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import BURNISH, BURNISH_CC, CLANG, Command, Program, Row, Settings, compare, programs, run
from burnish import api
from burnish.analysis.pointers.accuracy import error, observed_sites
from burnish.analysis.pointers.andersen import Andersen
from burnish.analysis.pointers.constraint_graph import UNKNOWN, SolverLimits
from burnish.analysis.pointers.contexts import ContextPlan
from burnish.analysis.pointers.objects import REBUILT, ObjectKind
from burnish.analysis.pointers.statements import Expose, Store
from burnish.gc_tuning import collect_seldom
from burnish.profile.format import Profile


class Svf(NamedTuple):
    """As recorded with pysvf 1.0.0.50 on the same machine. It reads LLVM 21, so it cannot run here."""

    seconds: float
    mebibytes: int
    analysis: str
    mean_set: float


_SVF = {
    "bzip2": Svf(0.6, 100, "flow-sensitive", 10.1),
    "yaml": Svf(3.7, 285, "flow-sensitive", 2.9),
    "lua": Svf(31, 607, "flow-sensitive", 151),
    "cmark": Svf(2.9, 319, "flow-sensitive", 4.1),
    "lz4": Svf(2.7, 293, "flow-sensitive", 2.9),
    "sqlite": Svf(102, 1804, "Andersen", 358),
}
#: Beyond this many locations a set of the baseline is widened to all escaped objects, or Lua would take minutes. An
#: even guess over so many objects is near the largest error that an even guess can have either way.
_BASELINE_LIMITS = SolverLimits(widest_set=256)


def rows(settings: Settings) -> Iterator[Row]:
    collect_seldom()
    # A child's peak memory counts this process's, so the commands are timed while it is still small.
    for program in programs(settings):
        yield from _speed(program)
    for program in programs(settings):
        edges, objects = (settings.scratch / f"{program.name}.{kind}" for kind in ("edges", "objects"))
        yield _overhead(program, edges, settings)
        flags = ["-O1", f"-fburnish-profile-generate={objects}", "-fburnish-profile-pointers"]
        program.build(BURNISH_CC, settings.scratch / "tracked", flags)
        program.check(settings.scratch / "tracked")
        yield from _accuracy(program, edges, objects)


def _speed(program: Program) -> Iterator[Row]:
    done = run(
        Command([*BURNISH, "analyze", "pointers", "--json", *program.files, "--cflags", shlex.join(program.flags)])
    )
    records = [each for each in map(json.loads, done.stdout.splitlines()) if each["targets"].keys() - {REBUILT.name}]
    sizes = [each["may_set"] for each in records]
    unknown = statistics.mean(REBUILT.name in each["targets"] for each in records)
    svf = _SVF[program.name]
    note = f"SVF {svf.analysis}, recorded, from IR; Burnish from C"
    yield Row(f"{program.name}: analysis", done.seconds, svf.seconds, "CPU s", note)
    yield Row(f"{program.name}: memory", done.peak_bytes / 2**20, svf.mebibytes, "MiB", note)
    yield Row(
        f"{program.name}: mean may-set", statistics.mean(sizes), svf.mean_set, "objects", "SVF Andersen, recorded"
    )
    yield Row(f"{program.name}: dereferences of unknown provenance", 100.0 * unknown, unit="%")


def _overhead(program: Program, profile: Path, settings: Settings) -> Row:
    plain, counting = settings.scratch / "plain", settings.scratch / "counting"
    program.build(CLANG, plain, ["-O2"])
    program.build(BURNISH_CC, counting, ["-O2", f"-fburnish-profile-generate={profile}"])
    before, after = compare([program.command(plain), program.command(counting)], settings.repeats + 2)
    if program.answer(before) != program.answer(after):
        raise RuntimeError(f"instrumenting {program.name} changed its output")
    return Row(
        f"{program.name}: run with edges and values", after.seconds / before.seconds, unit="x", note="of clang -O2"
    )


def _accuracy(program: Program, edges: Path, objects: Path) -> Iterator[Row]:
    baseline = None
    for label, profile in (("no profile", None), ("edge profile", edges)):
        analysis = api.points_to(program.sources, profile=profile)
        *problems, accuracy = api.check_pointers(analysis, objects)
        if problems:
            raise RuntimeError(f"{program.name}: {len(problems)} problems, such as {problems[0]}")
        if accuracy.rebuilt:
            raise RuntimeError(
                f"{program.name} rebuilds no address, yet only that accounts for {accuracy.rebuilt} targets"
            )
        baseline = baseline or _baseline_error(analysis, Profile.read(objects))
        note = f"an even guess over Andersen's sets; {accuracy.dereferences} dereferences, none unsafe"
        yield Row(f"{program.name}: mean error, {label}", accuracy.mean_error, baseline, "", note)


def _baseline_error(analysis: api.PointsTo, profile: Profile) -> float:
    """Field-sensitive, without flow or contexts. As is usual, and to its advantage, it ignores integers and puns.

    This uses up the analysis.
    """
    for body in analysis.bodies.values():
        body.numbers_read, body.numbers_written = [], []
        body.effects = [
            effect
            for effect in body.effects
            if not isinstance(effect, Expose) and not (isinstance(effect, Store) and effect.place.tag.is_integer)
        ]
    andersen = Andersen(analysis.program, analysis.bodies, ContextPlan({}, 0), _BASELINE_LIMITS)
    memory = andersen.memory
    escaped = {target.origin.key for target in memory.escaped if target.origin.storage is not ObjectKind.FUNCTION}
    errors = []
    for site, observed in observed_sites(analysis, profile):
        access = site.dereference
        place = analysis.place(access.instruction, access.operand)
        may = memory.sets[andersen.shared[access.instruction.block.function].base + place.node]
        origins = (target.origin for target, _ in memory.accessed(may, place.move))
        keys = {origin.key for origin in origins if origin.is_writable or not access.writes}
        keys |= escaped if UNKNOWN in may else set()
        errors.append(error(dict.fromkeys(keys, 1 / max(len(keys), 1)), observed))
    return statistics.mean(errors)
