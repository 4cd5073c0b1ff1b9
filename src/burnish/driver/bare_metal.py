"""Bare-metal links: clang's own link command, run by the bundled LLD, with the compiler's support routines.

The bundled clang has no compiler-rt. Zig builds one for any processor, but as a single object, which a link without
`--gc-sections` would take whole and whose weak `memcpy` and `sin` would shadow the C library's. So a trial link lists
the symbols that stay undefined, and a partial link cuts just their routines out of that object.
"""

import os
import re
import tempfile
from pathlib import Path

from burnish.driver import processes
from burnish.driver.command_line import CompilerInvocation
from burnish.driver.multilib import with_multilib
from burnish.errors import InputError
from burnish.options import with_values
from burnish.toolchain.bundle import RUNTIME, ZIG_EXECUTABLE
from burnish.toolchain.clang import named_target, users_clang, zig_target
from burnish.toolchain.jobs import Job, sample_job

_LLD = (ZIG_EXECUTABLE, "ld.lld")
_TRIPLE = re.compile(r"(?!wasm)[\w.]+(-(none|unknown|elf|eabi|eabihf))*")
_UNDEFINED = re.compile(rb"undefined (?:hidden |protected )?symbol: (\S+)")
_LIST_UNDEFINED = ("--no-demangle", "--error-limit=0", "--unresolved-symbols=report-all")
#: What clang asks for by default, and what a link with no C library does without.
_C_LIBRARY = ("crt0.o", "-lc", "-lm")
#: The files of `runtime/` with what GCC supplies and Zig does not, and the symbols that each defines.
_OWN_ROUTINES = {
    "riscv_save_restore.S": re.compile(r"__riscv_(save|restore)_\d+"),
    "init_fini.c": re.compile("_init|_fini"),
}
#: The Arm features with which `-mfpu` makes the floating-point unit smaller than the processor's default one.
_FPU_FEATURE = re.compile(r"[+-](vfp\w+|fp-armv8\w*|fp64|d32|neon)")
#: Zig takes RISC-V's calling convention from the features, so these must go, by the last letter of the ABI's name.
_RISCV_FLOAT = ("+f", "+d", "+zcf", "+zcd", "+zf", "+v", "+zv")
_BEYOND_RISCV_ABI = {"f": ("+d", "+zcd", "+v", "+zv"), "d": ()}


def is_bare_metal(invocation: CompilerInvocation) -> bool:
    """Whether the bundled clang is building for a target with no operating system."""
    return not users_clang() and bool(_TRIPLE.fullmatch(named_target(invocation.words) or ""))


def link(job: Job, invocation: CompilerInvocation) -> int:
    if "-m" not in job.command:  # Clang has no linker options for this target, and hands the link to GCC.
        return processes.run(job.command).returncode
    linker = [job.command[0]] if _names_another_linker(invocation.words) else list(_LLD)
    arguments = linker_arguments(job, invocation)
    if "-r" in arguments:
        return processes.run([*linker, *arguments]).returncode
    with tempfile.TemporaryDirectory(prefix="burnish-") as folder:
        routines = _support_routines(_undefined_symbols(arguments), invocation, Path(folder))
        return processes.run([*linker, *arguments, *routines]).returncode


def linker_arguments(job: Job, invocation: CompilerInvocation) -> list[str]:
    arguments = [word for word in job.command[1:] if not _is_absent_default(word, job, invocation)]
    return with_multilib(arguments, _clang_for_machine(invocation))


def _names_another_linker(words: list[str]) -> bool:
    choices = [word for word in words if word.startswith("-fuse-ld=")]
    return any(word.startswith("--ld-path=") for word in words) or choices[-1:] not in ([], ["-fuse-ld=lld"])


def _is_absent_default(word: str, job: Job, invocation: CompilerInvocation) -> bool:
    """Whether the word names a support library or, with no sysroot, a part of the C library, that is not there."""
    if word != "-lgcc" and "libclang_rt.builtins" not in word and not (invocation.cross_target and word in _C_LIBRARY):
        return False
    folders = [each[2:] for each in job.command if each.startswith("-L")] + job.values("-L")
    paths = [Path(folder, f"lib{word[2:]}.a") for folder in folders] if word.startswith("-l") else [Path(word)]
    return not any(path.exists() for path in paths)


def _undefined_symbols(arguments: list[str]) -> list[str]:
    trial = processes.run([*_LLD, *arguments, *_LIST_UNDEFINED, "-o", os.devnull], capture=True)
    return sorted({os.fsdecode(name) for name in _UNDEFINED.findall(trial.stderr)})


def _clang_for_machine(invocation: CompilerInvocation) -> list[str]:
    options = (each for each in with_values(invocation.words) if each[0].startswith("-m") and each[0] != "-mllvm")
    machine_flags = [word for option in options for word in option]
    return [*invocation.clang, f"--target={named_target(invocation.words)}", *machine_flags]


def _support_routines(symbols: list[str], invocation: CompilerInvocation, folder: Path) -> list[str]:
    """Objects that define those of the symbols that are compiler support routines."""
    if not symbols:
        return []
    clang = _clang_for_machine(invocation)
    sample = sample_job(clang)
    empty, library, routines = (str(folder / name) for name in ("empty.zig", "all.a", "rt.o"))
    Path(empty).touch()
    target = ["-target", zig_target(sample.value("-triple") or ""), f"-mcpu={_zig_cpu(sample)}"]
    options = ["-fcompiler-rt", "-OReleaseFast", "-fstrip", "-fno-unwind-tables", f"-femit-bin={library}"]
    _build([ZIG_EXECUTABLE, "build-lib", empty, *target, *options])
    # With no member to read, LLD would give its output contradictory properties.
    roots = [f"--undefined={name}" for name in symbols]
    _build([*_LLD, "-r", "--gc-sections", *roots, "--whole-archive", library, "-o", routines])
    objects = [routines]
    for file, pattern in _OWN_ROUTINES.items():
        if any(map(pattern.fullmatch, symbols)):
            objects.append(str(folder / f"{file}.o"))
            _build([*clang, "-c", f"{RUNTIME}/{file}", "-o", objects[-1]])
    return objects


def _zig_cpu(sample: Job) -> str:
    """Zig's spelling of the processor and its features. On bare metal there is no baseline to fall back on."""
    features = sample.values("-target-feature")
    if (sample.value("-triple") or "").startswith("riscv"):
        unwanted = _BEYOND_RISCV_ABI.get((sample.value("-target-abi") or "")[-1:], _RISCV_FLOAT)
        features = [feature for feature in features if feature.startswith("+") and not feature.startswith(unwanted)]
    else:
        features = list(filter(_FPU_FEATURE.fullmatch, features)) if sample.value("-mfloat-abi") == "hard" else []
    cpu = (sample.value("-target-cpu") or "generic").replace("-", "_")
    return cpu + "".join(feature[0] + feature[1:].replace("-", "_") for feature in features)


def _build(command: list[str]) -> None:
    done = processes.run(command, capture=True)
    if done.returncode:
        raise InputError(f"cannot build the compiler's support routines: {os.fsdecode(done.stderr).strip()}")
