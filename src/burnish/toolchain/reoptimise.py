"""LLVM's real optimiser and IR linker, set up as one of clang's jobs has them.

Only listed flags are taken over from the job. The rest would instrument the code a second time, write the user's
side files again, or apply the user's macros to Burnish's runtime.
"""

import re
import resource
import subprocess
from collections.abc import Iterable
from pathlib import Path
from tempfile import mkdtemp

from burnish.toolchain.bundle import RUNTIME
from burnish.toolchain.jobs import Job

RUNTIME_FOLDER = Path(RUNTIME)
#: It starts LLVM's vectorising half, under `-flto` too. To print the module there costs far less than a second compile.
LAST_BEFORE_VECTORISING = "rpo-function-attrs"
_NUMBERED_PASS, _LAST_PASS = re.compile(r"running pass \((\d+)\) (\S+)"), 2**31 - 1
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
    return _run([*_optimiser(like), *_IR_TO_IR], module).stdout


def run_only(name: str, module: str, like: Job) -> str:
    """Run one pass wherever the job's pipeline has it. Clang takes no list of passes, but can skip all the others."""
    command = [*_optimiser(like), "-disable-llvm-verifier"]
    others = _pass_numbers(command, module, "0").keys() - {name}
    return _run([*command, *_for_llvm(f"-opt-disable={','.join(others)}"), *_IR_TO_IR], module).stdout


class VectorisingHalf:
    """Runs the rest of the job's pipeline on some functions of a snapshot.

    Clang takes no list of passes, but can skip them by their numbers, which a run that skips them all prints.
    """

    def __init__(self, snapshot: str, like: Job, names: Iterable[str], analyses_statics: bool) -> None:
        """With `analyses_statics`, LLVM knows which `static` variables no pointer leads to, which takes longer."""
        self._command = [*_optimiser(like), "-disable-llvm-verifier"]
        numbers = _pass_numbers(self._command, snapshot, "0")
        early = [numbers["forceattrs"]]
        if analyses_statics:
            # That analysis comes with the inliner's pipeline, whose own passes then get numbers too.
            early.append(next(number for name, number in numbers.items() if name.startswith("inliner")))
            numbers = _pass_numbers(self._command, snapshot, str(early[-1]))
        passes = ",".join([*map(str, early), f"{numbers[LAST_BEFORE_VECTORISING] + 1}-{_LAST_PASS}"])
        self._command += _for_llvm(f"-opt-bisect={passes}", "-opt-bisect-verbose=false", "-force-attribute=optnone")
        self._command += _for_llvm(*(f"-force-remove-attribute={name}:optnone" for name in names))

    def run(self, snapshot: str, unfoldable: Iterable[str], scratch: Path) -> tuple[str, str]:
        """The module, and the same before LLVM has dropped the declarations that it no longer needs.

        The `unfoldable` functions get `nobuiltin`, which for an intrinsic LLVM would not take from the text.
        """
        folder = Path(mkdtemp(dir=scratch))
        marks = (f"-force-attribute={name}:nobuiltin" for name in unfoldable)
        flags = _for_llvm(*marks, "-print-before=globaldce", f"-ir-dump-directory={folder}")
        module = _run([*self._command, *flags, *_IR_TO_IR], snapshot).stdout
        return module, next(folder.glob("*GlobalDCEPass-before.ll")).read_text("utf-8", "surrogateescape")


def _pass_numbers(optimiser: list[str], module: str, running: str) -> dict[str, int]:
    command = [*optimiser, *_for_llvm(f"-opt-bisect={running}"), "-emit-llvm-only", "-x", "ir", "-"]
    return {name: int(number) for number, name in _NUMBERED_PASS.findall(_run(command, module).stderr)}


def _for_llvm(*options: str) -> list[str]:
    return [word for option in options for word in ("-mllvm", option)]


def _optimiser(like: Job) -> list[str]:
    job = like.keeping(_TARGET_FLAGS + _OPTIMISER_FLAGS, (*_TARGET_VALUES, "-mllvm"))
    # Without its assembler clang adds no call-graph profile, of which a profiled module has one and may not have two.
    return [*job.command, "-no-integrated-as"]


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
    return _run([*linker.command, *_IR_TO_IR], module).stdout


def _run(command: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
    pipe, seconds = subprocess.PIPE, _LEAST_SECONDS + len(text) // _CHARACTERS_A_SECOND
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", errors="surrogateescape"
    ) as clang:
        if resource.getrlimit(resource.RLIMIT_CPU)[0] == resource.RLIM_INFINITY:
            resource.prlimit(clang.pid, resource.RLIMIT_CPU, (seconds, seconds))
        output, messages = clang.communicate(text)
    if clang.returncode:
        raise LlvmFailure(messages.strip() or f"clang ended with status {clang.returncode}")
    return subprocess.CompletedProcess(command, 0, output, messages)
