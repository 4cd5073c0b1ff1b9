"""Hardened `memcpy`, `strlen` and their kin, for a bare-metal link. Elsewhere the C library's are far faster."""

import re
from pathlib import Path

from burnish.driver import bare_metal, processes
from burnish.driver.command_line import CompilerInvocation
from burnish.driver.compilation import Compilation
from burnish.driver.link_inputs import read_inputs
from burnish.driver.selection import options_for
from burnish.errors import InputError
from burnish.options import HardenMode, Options
from burnish.toolchain.bundle import RUNTIME, ZIG_EXECUTABLE
from burnish.toolchain.jobs import Job
from burnish.toolchain.reoptimise import codegen_job

_C_LIBRARY = re.compile(r"-l[cg](_nano)?|(.*/)?lib[cg](_nano)?\.a")
#: A script that names one of these may need the library's routines in RAM, or near its start-up code.
_PLACED = ("libc.a", "/libc.a", "/libc_nano.a", "memcpy.c.o", "lib_a-memcpy.o", "libc_a-memcpy.o")
_FLAGS = ("-ffreestanding", "-ffunction-sections", "-fdata-sections", "-fno-unroll-loops", "-w", "-emit-obj")


def with_hardened_routines(job: Job, invocation: CompilerInvocation, mode: HardenMode, folder: Path) -> Job:
    """The link, with an archive of them just ahead of the C library."""
    words = job.command
    if not bare_metal.is_bare_metal(invocation) or "-m" not in words or "-r" in words:
        return job
    if read_inputs(job, invocation, {}).may_place(*_PLACED):
        return job
    scratch = folder / "routines"
    scratch.mkdir()
    code, archive = str(scratch / "strings.o"), str(scratch / "burnish-strings.a")
    machine = codegen_job(invocation.job_for_c())
    level = machine.find("-Os", "-Oz") or "-O2"
    source = (f"-fdebug-prefix-map={RUNTIME}/=", "-x", "c", f"{RUNTIME}/strings.c")
    compiler = Job((*machine.dropping(("-O",)).command, level, *_FLAGS, "-o", code, *source))
    options = options_for(compiler, Options(harden=mode, writes_ir=False))
    status = Compilation(compiler, options, scratch, invocation.job_for_c).run()
    if status or processes.run([ZIG_EXECUTABLE, "ar", "rcs", archive, code]).returncode:
        raise InputError("cannot build the hardened string routines")
    first = next((index for index, word in enumerate(words) if _C_LIBRARY.fullmatch(word)), len(words))
    return Job((*words[:first], archive, *words[first:]))
