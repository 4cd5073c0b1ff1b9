"""LLVM's real optimiser and IR linker, set up as one of clang's jobs has them.

Only listed flags are taken over from the job. The rest would instrument the code a second time, write the user's
side files again, or apply the user's macros to Burnish's runtime.
"""

import resource
import subprocess
from collections.abc import Iterable
from pathlib import Path

from burnish.toolchain.bundle import RUNTIME
from burnish.toolchain.jobs import Job

RUNTIME_FOLDER = Path(RUNTIME)
#: LLVM never ends on a few loop nests. It gets these CPU seconds, and one more for so many characters of IR.
_LEAST_SECONDS, _CHARACTERS_A_SECOND = 60, 10_000

_TARGET_FLAGS = ("-mcmodel=", "-pic-is-pie", "-ffreestanding", "-msoft-float", "-fno-builtin")
_TARGET_VALUES = (
    *("-triple", "-target-cpu", "-tune-cpu", "-target-feature", "-target-abi"),
    *("-mfloat-abi", "-mrelocation-model", "-pic-level"),
)
_OPTIMISER_FLAGS = ("-O", "-vectorize-", "-funroll-loops", "-fno-unroll-loops", "-floop-", "-fveclib=", "-flto=")
#: What decides the C library's headers, the ABI, the module flags on which linked modules must agree, and mitigations.
_RUNTIME_FLAGS = (
    *("-fgnuc-version=", "-fwchar-type=", "-fno-signed-", "-fshort-enums", "-funwind-tables=", "-mframe-pointer="),
    *("-fcf-protection", "-msign-return-address", "-mbranch-target-enforce", "-mguarded-control-stack"),
    *("-disable-red-zone", "-no-implicit-float", "-mfunction-return=", "-mindirect-branch-cs-prefix"),
    *("-mspeculative-load-hardening", "-fzero-call-used-regs=", "-fstack-clash-protection"),
)
#: Not part of `codegen_job`, which compiles `memcpy` for firmware. That may copy the canary itself into place.
_CANARY_FLAGS, _CANARY_VALUES = ("-mstack-protector-guard",), ("-stack-protector", "-stack-protector-buffer-size")
_RUNTIME_VALUES = ("-resource-dir", "-isysroot", "-internal-isystem", "-internal-externc-isystem", "-idirafter")
#: What else decides the code for a module, and is no attribute of its functions.
_CODEGEN_FLAGS = (
    *("-O", "-ffunction-sections", "-fdata-sections", "-fno-unique-section-names", "-fno-zero-initialized-in-bss"),
    *("-fno-use-init-array", "-femulated-tls", "-exception-model=", "-faddrsig", "-fropi", "-frwpi", "-mrelax-"),
    *("-debug-info-kind=", "-dwarf-version=", "-debugger-tuning=", "-gdwarf64", "-fforce-dwarf-frame"),
    *("-fstack-size-section", "-ftrap-function=", "-mtls-size=", "-enable-tlsdesc", "-mlarge-data-threshold="),
)
_CODEGEN_VALUES = ("-meabi", "-mthread-model", "-mllvm")
_IR_TO_IR = ("-emit-llvm", "-w", "-o", "-", "-x", "ir", "-")


class LlvmFailure(Exception):
    """LLVM refused IR that Burnish made, or crashed on it."""


def optimise(module: str, like: Job) -> str:
    """Run the whole pipeline of the job's -O level, vectorisers included, on the text of a module."""
    job = like.keeping(_TARGET_FLAGS + _OPTIMISER_FLAGS, (*_TARGET_VALUES, "-mllvm"))
    # Without its assembler clang adds no call-graph profile, of which a profiled module has one and may not have two.
    return _run([*job.command, "-no-integrated-as", *_IR_TO_IR], module)


def runtime_flags(files: Iterable[str], like: Job, scratch: Path) -> list[str]:
    """Compile C files of `runtime/` for the job's target, and give the flags that link them into a job's module.

    Every object of a program may carry a copy, so whatever such a file does not keep `static` must be `weak`.
    """
    return [flag for name in files for flag in ("-mlink-bitcode-file", _compile_runtime(name, like, scratch))]


def private_runtime_flags(name: str, like: Job, scratch: Path, *flags: str) -> list[str]:
    """The same for a file of which the module takes only what it uses, as its own local symbols."""
    return ["-mlink-builtin-bitcode", _compile_runtime(name, like, scratch, *flags)]


def _compile_runtime(name: str, like: Job, scratch: Path, *flags: str) -> str:
    values = _TARGET_VALUES + _RUNTIME_VALUES + _CANARY_VALUES
    compiler = like.keeping(_TARGET_FLAGS + _RUNTIME_FLAGS + _CANARY_FLAGS, values)
    bitcode = str(scratch / f"{name}.bc")
    _run([*compiler.command, *flags, "-O2", "-emit-llvm-bc", "-o", bitcode, "-x", "c", str(RUNTIME_FOLDER / name)])
    return bitcode


def codegen_job(like: Job) -> Job:
    """What generates code as the job does, and names no file. It has no action, input or output yet."""
    return like.keeping(_TARGET_FLAGS + _RUNTIME_FLAGS + _CODEGEN_FLAGS, _TARGET_VALUES + _CODEGEN_VALUES)


def link_runtime(module: str, files: Iterable[str], like: Job, scratch: Path) -> str:
    """The module, not optimised, with files of `runtime/` linked into it."""
    linker = like.keeping(_TARGET_FLAGS, _TARGET_VALUES)
    linker = linker.adding("-disable-llvm-passes", *runtime_flags(files, like, scratch))
    return _run([*linker.command, *_IR_TO_IR], module)


def _run(command: list[str], text: str = "") -> str:
    pipe, seconds = subprocess.PIPE, _LEAST_SECONDS + len(text) // _CHARACTERS_A_SECOND
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", errors="surrogateescape"
    ) as clang:
        if resource.getrlimit(resource.RLIMIT_CPU)[0] == resource.RLIM_INFINITY:
            resource.prlimit(clang.pid, resource.RLIMIT_CPU, (seconds, seconds))
        output, messages = clang.communicate(text)
    if clang.returncode:
        raise LlvmFailure(messages.strip() or f"clang ended with status {clang.returncode}")
    return output
