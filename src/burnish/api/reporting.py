"""`burnish report`, called from Python."""

import contextlib
import io
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from burnish import projects
from burnish.api.compiling import cc
from burnish.driver.command_line import header_flags
from burnish.errors import InputError, Position
from burnish.findings import Remark
from burnish.gc_tuning import collecting_seldom
from burnish.inputs import Sources, Unit, find_units
from burnish.options import is_own_flag, split_flags, with_values
from burnish.report.driver import run_analyses
from burnish.report.model import Report
from burnish.report.partial_results import Analysis
from burnish.report.project import Project
from burnish.report.since import only_new
from burnish.revisions import exported, repository_root
from burnish.workers import Resources


@collecting_seldom()
def report(
    sources: Sources,
    *,
    profile: Path | None = None,
    analyses: Sequence[Analysis] = (),
    resources: Resources = Resources(),
    faults: bool = False,
    since: str | None = None,
) -> Report:
    """Run the passes and every analysis, and each of `analyses` on each function. `to_html` makes the page.

    `resources.timeout` is the CPU time of each analysis. A cluster's workers need the files, under the same paths.
    Fault heat comes with `faults`, or with `-fharden`. With `since`, a git revision, only new findings are kept.
    """
    given = sources.cflags
    options, clang_flags = split_flags(given)
    sources = replace(sources, cflags=[*header_flags(options), *clang_flags])
    units = find_units(sources)
    profile = profile or options.profile_use
    flags = [*given, *([f"-fburnish-profile-use={Path(profile).absolute()}"] if profile else [])]
    analyse = partial(run_analyses, analyses=analyses, faults=faults or options.harden is not None)
    if since is None:
        return analyse(Project(units, profile, resources), partial(_remarks, flags), resources=resources)
    root = repository_root(units[0].path.resolve().parent).resolve()
    with exported(root, since) as (folder, files):
        present = analyse(Project(units, profile, resources), partial(_remarks, flags), resources=resources)
        version = projects.Project(folder, files, [root], sources.cflags, sources.database)
        local = replace(resources, cluster=None)  # A cluster cannot see the exported files.
        old = Project(_counterparts(units, version), profile, local, is_past=True)
        earlier = old.notes
        if old.units:
            own = [flag for flag, *_ in with_values(flags) if is_own_flag(flag)]
            past = analyse(old, partial(_past_remarks, own), resources=local)
            earlier = [*past.findings, *past.omissions]
        return only_new(present, root, earlier, folder, since)


def _counterparts(units: Sequence[Unit], version: projects.Project) -> list[Unit]:
    """Those of the files that the other version has too."""
    paths = filter(None, (version.relative(unit.path) for unit in units))
    return [version.configurations(path)[0].unit for path in paths if (version.root / path).is_file()]


def _past_remarks(flags: Sequence[str], unit: Unit) -> list[Remark]:
    """The unit's own flags lead to its revision's headers."""
    return _remarks([*unit.cflags, *flags], unit)


def _remarks(flags: Sequence[str], unit: Unit) -> list[Remark]:
    """What `burnish cc -O3` does to a file. This runs in a worker, which may change its folder."""
    words = [*unit.build_flags, "-O3", *flags, "-Rburnish", "-w", "-fno-discard-value-names", "-S", "-emit-llvm"]
    with (
        tempfile.TemporaryDirectory(prefix="burnish-") as scratch,
        contextlib.chdir(unit.directory or Path.cwd()),
        io.TextIOWrapper(printed := io.BytesIO()) as console,
        contextlib.redirect_stdout(console),
        contextlib.redirect_stderr(console),
    ):
        built = cc([*words, "-o", Path(scratch, "module.ll"), unit.operand], with_text=True)
        if built.status or built.faults:
            raise InputError(f"burnish cc failed: {os.fsdecode(printed.getvalue()).strip()}")
    return [replace(remark, position=_seen_from_here(remark.position, unit)) for remark in built.remarks]


def _seen_from_here(position: Position, unit: Unit) -> Position:
    return position._replace(file=str(Path(unit.directory or "", position.file)))
