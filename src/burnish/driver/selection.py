"""Chooses which of clang's jobs Burnish takes part in, and with what options."""

import re
from dataclasses import replace
from typing import NamedTuple

from burnish.driver import processes
from burnish.options import Options, TargetMachine
from burnish.toolchain.jobs import Job

#: Makes clang track lines and columns, and, unlike any -g flag, changes nothing in the object.
TRACK_POSITIONS = "-Rpass=^$"

#: Jobs that instrument the code, or do more than optimise and generate it, and so cannot be cut in two at no cost.
_BEST_LEFT_WHOLE = (
    *("-fsanitize=", "-fsanitize-coverage", "-fprofile-instrument=", "-coverage-notes-file", "-coverage-data-file"),
    *("-fmemory-profile", "-fpseudo-probe", "-fembed-bitcode", "-ffat-lto-objects", "-fthinlto-index="),
    *("-fcuda-is-device", "-fopenmp-is-target-device", "-mlink-", "-fpass-plugin=", "-disable-llvm-passes"),
)
#: For each -O suffix, the level and the degree of size optimisation.
_LEVELS = {"0": (0, 0), "": (1, 0), "1": (1, 0), "g": (1, 0), "2": (2, 0), "s": (2, 1), "z": (2, 2)}


class SelectedJob(NamedTuple):
    job: Job
    #: None if the job runs as it is.
    options: Options | None = None


def choose(jobs: list[Job], options: Options) -> list[SelectedJob]:
    compiled_further = {job.input for job in jobs if job.action}
    choices = []
    for job in jobs:
        if not job.action or not options.enabled:
            choices.append(SelectedJob(job))
        elif job.output in compiled_further and job.output != "-":
            # Under -save-temps the front end is a job of its own, and only it can record positions.
            choices.append(SelectedJob(job.adding(TRACK_POSITIONS) if needs_positions(options) else job))
        else:
            job_options = options_for(job, replace(options, writes_ir=job.action.startswith("-emit-llvm")))
            choices.append(SelectedJob(job, job_options if _has_work(job, job_options) else None))
    return choices


def options_for(job: Job, options: Options) -> Options:
    """Complete Burnish's own flags with what the job says of the level and the target."""
    suffixes = [found[1] for word in job.command if (found := re.fullmatch(r"-O(\d*|[gsz]|fast)", word))]
    level, size = _LEVELS.get(suffixes[-1] if suffixes else "0", (3, 0))
    target = TargetMachine(
        triple=job.value("-triple") or "",
        cpu=job.value("-target-cpu") or "",
        features=tuple(job.values("-target-feature")),
        freestanding="-ffreestanding" in job.command,
    )
    if options.harden_memory:
        from burnish.toolchain.reoptimise import codegen_job

        options = replace(options, code_generator=codegen_job(job).command)
    return replace(options, level=level, size=size, target=target, threads=options.threads or "-pthread" in job.command)


def needs_positions(options: Options) -> bool:
    return options.remarks or options.is_mandatory or options.profile_use is not None


def _has_work(job: Job, options: Options) -> bool:
    if options.is_mandatory:
        return True
    obstacle = job.find(*_BEST_LEFT_WHOLE)
    if obstacle and options.remarks:
        processes.tell(f"{job.input}: remark: this file is left to clang, because of {obstacle}\n")
    return not obstacle and (options.level >= 2 or job.find("-save-temps=") is not None)
