"""One run of the driver: ask clang for its jobs, and run them, with Burnish's passes inside those that compile."""

import re
import shlex
import tempfile
from contextlib import chdir, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from burnish.driver import bare_metal, dependencies, hints, link, processes
from burnish.driver.command_line import CompilerInvocation, planning_command
from burnish.driver.selection import SelectedJob, choose
from burnish.files import keeping_pipes
from burnish.findings import Remark
from burnish.toolchain.jobs import Job, JobPlan, plan_jobs

#: What `-###` prints, besides the jobs, that a real run does not.
_BANNER = re.compile(
    r"^(.*clang version|Target:|Thread model:|InstalledDir:|Build config:|Configuration file:) .*\n", re.MULTILINE
)


@dataclass
class BuildResult:
    #: The exit status that clang would give.
    status: int = 0
    #: What the passes did and did not do, whether or not `-Rburnish` printed it.
    remarks: list[Remark] = field(default_factory=list)
    #: Why Burnish failed, for each file that got clang's own code instead.
    faults: list[str] = field(default_factory=list)


def build(invocation: CompilerInvocation) -> BuildResult | None:
    """Run the jobs of a command line. None, with nothing done, if there is no reason not to leave it all to clang."""
    if "-###" in invocation.flags:
        return None
    with tempfile.TemporaryDirectory(prefix="burnish-") as folder:
        scratch = Path(folder)
        plan = plan_jobs(planning_command(invocation), scratch)
        if plan.status and invocation.options.is_mandatory:
            # Should clang manage after all, its code would lack what was asked for.
            _speak_for_the_driver(plan, invocation)
            return BuildResult(status=1)
        if plan.status or not plan.jobs:
            return None
        # Clang's driver moves there itself, and its jobs inherit that.
        elsewhere = plan.jobs[0].value("-working-directory")
        with chdir(elsewhere) if elsewhere else nullcontext():
            return _carry_out(plan, invocation, scratch)


def _carry_out(plan: JobPlan, invocation: CompilerInvocation, scratch: Path) -> BuildResult | None:
    for job in filter(link.is_link, plan.jobs):
        link.check_runtimes(job, invocation)
    choices = choose(plan.jobs, invocation.options)
    runs_passes = any(choice.options for choice in choices)
    if not runs_passes and not any(_needs_help(choice.job, invocation) for choice in choices):
        return None
    _speak_for_the_driver(plan, invocation)
    _warn_of_missing_extras(choices, invocation)
    with keeping_pipes(invocation.options.input_files if runs_passes else ()):
        return _run_jobs(choices, invocation, scratch)


def _needs_help(job: Job, invocation: CompilerInvocation) -> bool:
    """Whether a job in which no pass runs still needs more than clang's driver would do for it."""
    if link.is_link(job):
        return link.needs_help(job, invocation) or link.hardens_memory(invocation)
    options = invocation.options
    return dependencies.needs_markers(job, options) or dependencies.needs_prerequisites(job, options)


def _speak_for_the_driver(plan: JobPlan, invocation: CompilerInvocation) -> None:
    """Print and write what clang's driver itself would have, before its first job."""
    processes.tell(plan.messages if "-v" in invocation.flags else _BANNER.sub("", plan.messages))
    if any(word.startswith(("-MJ", "-gen-cdb-fragment-path")) for word in invocation.flags):
        processes.run(invocation.command("-fdriver-only"), capture=True)


def _warn_of_missing_extras(choices: list[SelectedJob], invocation: CompilerInvocation) -> None:
    if any(choice.options and choice.options.superopt_seconds for choice in choices):
        from burnish.superopt import egraph

        if not egraph.has_egglog() and "-w" not in invocation.flags:
            processes.tell(f"{egraph.WARNING}\n")


def _run_jobs(choices: list[SelectedJob], invocation: CompilerInvocation, scratch: Path) -> BuildResult:
    """As in clang, a failure stops only the jobs that need its output."""
    result = BuildResult()
    missing: set[str | None] = set()
    for number, choice in enumerate(choices):
        job = choice.job
        if missing.intersection(job.command):
            missing.add(job.output)
            continue
        if "-v" in invocation.flags:
            processes.tell(f" {shlex.join(job.command)}\n")
        status = 1
        try:
            status = _run_job(choice, invocation, choices, scratch / str(number), result)
        finally:
            if status:
                _remove(job.output)
        if status:
            missing.add(job.output)
            result.status = 1
    return result


def _run_job(
    choice: SelectedJob, invocation: CompilerInvocation, choices: list[SelectedJob], folder: Path, result: BuildResult
) -> int:
    job, draft = choice.job, folder / "dependencies"
    folder.mkdir()
    if dependencies.needs_prerequisites(job, invocation.options):
        choice = choice._replace(job=dependencies.listing_to(job, draft))
    if choice.options:
        status = _compile(choice, invocation, folder, result)
    elif link.is_link(job) and link.hardens_memory(invocation):
        from burnish.driver.memory_link import link_program

        status, remarks = link_program(job, invocation, _objects(choices), folder)
        result.remarks += remarks
        _report(job, status)
    elif link.is_link(job) and invocation.options.harden and bare_metal.is_bare_metal(invocation):
        from burnish.driver.string_routines import with_hardened_routines

        job = with_hardened_routines(job, invocation, invocation.options.harden, folder)
        status = _run_plain(job, invocation, choices)
    else:
        status = _run_plain(choice.job, invocation, choices)
    if invocation.options.harden_memory and job.output and not link.is_link(job):
        from burnish.toolchain.fat_objects import seal

        seal(Path(job.output))
    if draft.exists():
        dependencies.add_prerequisites(job, invocation.options, draft)
    return status


def _compile(choice: SelectedJob, invocation: CompilerInvocation, folder: Path, result: BuildResult) -> int:
    # Imported here so that a link or a preprocessor run does not pay for the IR and the passes.
    from burnish.driver.compilation import Compilation

    assert choice.options is not None
    compilation = Compilation(choice.job, choice.options, folder, invocation.job_for_c)
    status = compilation.run()
    result.remarks += compilation.remarks
    result.faults += compilation.failures
    return _report(choice.job, status)


def _run_plain(job: Job, invocation: CompilerInvocation, choices: list[SelectedJob]) -> int:
    if link.is_link(job):
        return _report(job, link.link(job, invocation, _objects(choices)))
    done = processes.run(job.command, capture_errors=True)
    processes.tell(done.stderr + hints.hint_for(done.stderr))
    is_final = job.output == "-" or all(choice.job.input != job.output for choice in choices)
    if not done.returncode and is_final and dependencies.needs_markers(job, invocation.options):
        dependencies.append_markers(job, invocation.options)
    return _report(job, done.returncode)


def _objects(choices: list[SelectedJob]) -> dict[str, str]:
    """For each file that a job reads, the object that the chain of jobs makes of it."""
    objects: dict[str, str] = {}
    for job in reversed([choice.job for choice in choices]):
        if job.output and not link.is_link(job):
            objects[job.input] = objects.get(job.output, job.output)
    return objects


def _report(job: Job, status: int) -> int:
    """Say that a job failed, unless it is clang, which has said so itself."""
    tool = "linker" if link.is_link(job) else "clang frontend" if job.is_cc1 else "assembler"
    if status < 0:
        processes.tell(f"burnish: error: {tool} command failed due to signal {-status} (use -v to see invocation)\n")
    elif status and not job.command[1].startswith("-cc1"):
        processes.tell(f"burnish: error: {tool} command failed with exit code {status} (use -v to see invocation)\n")
    return status


def _remove(output: str | None) -> None:
    """A failed job leaves no output, not even an old one. Devices, and links such as /dev/stdout, stay."""
    if output and output != "-" and Path(output).is_file() and not Path(output).is_symlink():
        with suppress(OSError):
            Path(output).unlink()
