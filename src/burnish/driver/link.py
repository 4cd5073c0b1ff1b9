"""The link step, where the bundled clang needs help: it comes without a linker path, C libraries or runtimes."""

import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from burnish.driver import bare_metal, processes
from burnish.driver.command_line import CompilerInvocation
from burnish.errors import InputError
from burnish.options import with_values
from burnish.toolchain.bundle import ZIG_EXECUTABLE, has_fat_object, host_triple
from burnish.toolchain.clang import users_clang, zig_target
from burnish.toolchain.jobs import Job

_REMEDY = "install clang 22 with its runtimes and name it in BURNISH_CLANG"
#: A link that has not ended by then is building the target's C library.
_PATIENCE_SECONDS = 5
#: `zig cc` reads these differently from clang, or builds its C library anew for each value of them.
_NOT_FOR_ZIG = (
    *("--target=", "-target", "-march=", "-mcpu=", "-mtune=", "-mfpu="),
    *("-O", "-x", "-save-temps", "-fuse-ld=", "-M"),
)


def is_link(job: Job) -> bool:
    """Whether the job runs a linker, rather than clang itself, an assembler or objcopy."""
    name = Path(job.command[0]).name
    return not job.command[1].startswith("-cc1") and not name.endswith(("as", "objcopy", "dsymutil", "ar"))


def hardens_memory(invocation: CompilerInvocation) -> bool:
    """A makefile need not repeat the compiler's flags for the link, so the objects speak too."""
    return invocation.options.harden_memory or has_fat_object(invocation.words)


def needs_help(job: Job, invocation: CompilerInvocation) -> bool:
    """Whether clang's driver, left to itself, would fail to run this link job."""
    return bare_metal.is_bare_metal(invocation) or links_with_zig(job, invocation) or job.command[0] == ZIG_EXECUTABLE


def check_runtimes(job: Job, invocation: CompilerInvocation) -> None:
    """Name the remedy where the linker would only say that a file is missing."""
    if users_clang():
        return
    has_builtins = invocation.cross_target or bare_metal.is_bare_metal(invocation)
    for word in job.command:
        runtime = re.search(r"libclang_rt\.([a-z]+)", word)
        if runtime and not Path(word).exists() and not (runtime[1] == "builtins" and has_builtins):
            raise InputError(f"the bundled clang has no '{runtime[1]}' runtime library; {_REMEDY}")
    folders = [Path(word[2:]) for word in job.command if word.startswith("-L")]
    if "-lomp" in job.command and not any(any(folder.glob("libomp.*")) for folder in folders):
        raise InputError(f"the bundled clang has no OpenMP runtime library; {_REMEDY}")


def link(job: Job, invocation: CompilerInvocation, objects: Mapping[str, str]) -> int:
    """Run a link job. `objects` maps each source file on the command line to what was made of it."""
    if bare_metal.is_bare_metal(invocation):
        return bare_metal.link(job, invocation)
    if links_with_zig(job, invocation):
        return _link_with_zig(invocation, objects)
    if job.command[0] == ZIG_EXECUTABLE:
        return processes.run([job.command[0], "ld.lld", *job.command[1:]]).returncode
    return processes.run(job.command).returncode


def links_with_zig(job: Job, invocation: CompilerInvocation) -> bool:
    return invocation.cross_target is not None or not (users_clang() or shutil.which(job.command[0]))


def _link_with_zig(invocation: CompilerInvocation, objects: Mapping[str, str]) -> int:
    target = invocation.cross_target or host_triple()
    command = [ZIG_EXECUTABLE, "c++" if invocation.cxx else "cc", "-target", zig_target(target), "-O2"]
    command += _link_words(invocation.words, objects)
    with processes.started(command) as process:
        try:
            return process.wait(_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            processes.tell(
                f"burnish: note: the first link for {target} builds its libraries; that takes a minute or two\n"
            )
            return process.wait()


def _link_words(words: list[str], objects: Mapping[str, str]) -> Iterator[str]:
    for word, *value in with_values(words):
        if not word.startswith(_NOT_FOR_ZIG):
            yield from (objects.get(word, word), *value)
