"""`burnish report`, called from Python."""

import contextlib
import io
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from burnish.api.compiling import cc
from burnish.driver.command_line import header_flags
from burnish.errors import InputError, Position
from burnish.findings import Remark
from burnish.gc_tuning import collecting_seldom
from burnish.inputs import Sources, Unit, find_units
from burnish.options import split_flags
from burnish.report.driver import run_analyses
from burnish.report.model import Report
from burnish.report.partial_results import Analysis
from burnish.report.project import Project
from burnish.workers import Resources


@collecting_seldom()
def report(
    sources: Sources,
    *,
    profile: Path | None = None,
    analyses: Sequence[Analysis] = (),
    resources: Resources = Resources(),
) -> Report:
    """Run the passes and every analysis, and each of `analyses` on each function. `to_html` makes the page.

    `resources.timeout` is the CPU time of each analysis. A cluster's workers need the files, under the same paths.
    """
    options, clang_flags = split_flags(sources.cflags)
    units = find_units(replace(sources, cflags=[*header_flags(options), *clang_flags]))
    profile = profile or options.profile_use
    flags = [*sources.cflags, *([f"-fburnish-profile-use={Path(profile).absolute()}"] if profile else [])]
    return run_analyses(Project(units, profile, resources), partial(_remarks, flags), analyses, resources)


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
