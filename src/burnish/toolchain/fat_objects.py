"""Objects that carry their IR beside their code, as LLVM's fat LTO objects do, and LLD's merging of that IR."""

import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from burnish.toolchain.bundle import FAT_OBJECT_MARK, THIN_ARCHIVE, ZIG_EXECUTABLE
from burnish.toolchain.jobs import Job
from burnish.toolchain.reoptimise import LlvmFailure, codegen_job

SECTION = ".llvm.lto"
#: The variable that holds the flags of a file's code generator.
FLAGS_VARIABLE = "burnish.code_generator"

#: Resolve symbols and merge, and stop before anything is optimised, removed or made internal.
_ONLY_MERGE = (
    *("--fat-lto-objects", "--lto-O0", "--lto-emit-llvm", "--save-temps=preopt", "--save-temps=resolution"),
    *("--no-fatal-warnings", "--undefined-version", "--thinlto-single-module=<none>"),
)
#: Follows an object's last byte. `ar` keeps it, and a tool that rewrites the object, such as `ld -r`, does not.
_SEAL = b"\0burnish: the IR stands for all this object\0"
_MEMBER = re.compile(r"(.*)\((.*?)(?: at \d+)?\)")
_TRACED = re.compile(r"(?m)^(.*): (?:shared |common )?(definition of|reference to) (\S+)$")
_UNKNOWN_OPTION = re.compile(r"unknown argument '([^']*)'")
_STANDARD_LIBRARY = re.compile(
    r"lib([cgm]|pthread|rt|dl|(std|sup)?c\+\+(abi)?|gcc(_s|_eh)?)(_nano|_nonshared|-[\d.]+)?\.(a|so[.\d]*)|ld-linux.*"
)


class Part(NamedTuple):
    """An object; or an archive, and one of its members."""

    file: str
    member: str | None


@dataclass
class Merged:
    bitcode: Path
    #: For each part that went into it, the symbols that it defines or uses.
    parts: dict[Part, set[str]] = field(default_factory=dict)
    #: The symbols that other inputs, the loader or the linker's options refer to.
    visible: set[str] = field(default_factory=set)
    #: The parts that define a symbol to which the linker gives another meaning.
    redefined: set[Part] = field(default_factory=set)
    #: The traced names that inputs other than the parts and the standard libraries define, and those that they use.
    defined_by_others: set[str] = field(default_factory=set)
    used_by_others: set[str] = field(default_factory=set)


def to_bitcode(text: str, like: Job) -> bytes:
    return _convert(like, "-emit-llvm-bc", text.encode(errors="surrogateescape"))


def to_text(bitcode: bytes, like: Job) -> str:
    return _convert(like, "-emit-llvm", bitcode).decode(errors="surrogateescape")


def _convert(like: Job, action: str, module: bytes) -> bytes:
    command = [*codegen_job(like).command, action, "-disable-llvm-passes", "-w", "-o", "-", "-x", "ir", "-"]
    return _run(command, module)


def _run(command: Sequence[str], input: bytes = b"") -> bytes:
    done = subprocess.run(command, input=input, capture_output=True, close_fds=False)
    if done.returncode:
        raise LlvmFailure(os.fsdecode(done.stderr).strip())
    return done.stdout


def merge(arguments: Sequence[str], traced: Collection[str], output: Path) -> Merged:
    """Merge the IR of those objects that a link with these arguments would take, and see who has the traced names."""
    options = [*_ONLY_MERGE, *(f"--trace-symbol={name}" for name in traced), "-o", str(output)]
    merged = Merged(Path(f"{output}.0.0.preopt.bc"))
    trace = _run_linker(arguments, options)
    resolutions = Path(f"{output}.resolution.txt")
    for line in os.fsdecode(resolutions.read_bytes()).splitlines() if resolutions.exists() else ():
        if not line.startswith("-r="):
            merged.parts.setdefault(_part(line), set())
            continue
        name, symbol, flags = line.removeprefix("-r=").rsplit(",", 2)
        merged.parts[_part(name)].add(symbol)
        if "x" in flags or "r" in flags:
            merged.visible.add(symbol)
        if "p" in flags and "r" in flags:
            merged.redefined.add(_part(name))
    for name, role, symbol in _TRACED.findall(trace):
        if (part := _part(name)) not in merged.parts and not _STANDARD_LIBRARY.fullmatch(Path(part.file).name):
            (merged.used_by_others if role == "reference to" else merged.defined_by_others).add(symbol)
    return merged


def _run_linker(arguments: Sequence[str], options: Sequence[str]) -> str:
    """Gives what LLD prints. Options that only the user's linker knows are left to the final link."""
    try:
        return os.fsdecode(_run([ZIG_EXECUTABLE, "ld.lld", *arguments, *options]))
    except LlvmFailure as failure:
        if unknown := set(_UNKNOWN_OPTION.findall(str(failure))).intersection(arguments):
            return _run_linker([word for word in arguments if word not in unknown], options)
        raise


def _part(name: str) -> Part:
    member = _MEMBER.fullmatch(name)
    return Part(member[1], member[2]) if member else Part(name, None)


def archive_with_mark(like: Job, folder: Path) -> str:
    """With it a link can take the own code of such an object. A link that takes none draws nothing from it."""
    code, archive = folder / "mark.o", str(folder / "burnish-mark.a")
    code.write_bytes(_convert(like, "-emit-obj", b"@%s = weak hidden constant i8 0" % FAT_OBJECT_MARK))
    _run([ZIG_EXECUTABLE, "ar", "rcs", archive, str(code)])
    return archive


def seal(file: Path) -> None:
    """Mark a file that the compiler has just written, if it is an object that carries IR."""
    content = file.read_bytes() if file.is_file() else b""
    if content.startswith(b"\x7fELF") and FAT_OBJECT_MARK in content:
        with file.open("ab") as end:
            end.write(_SEAL)


def read(file: str) -> bytes:
    """A thin archive is read as one that holds its members."""
    content = Path(file).read_bytes()
    if not content.startswith(THIN_ARCHIVE):
        return content
    with tempfile.TemporaryDirectory(prefix="burnish-") as folder:
        whole = Path(folder, "whole.a")
        _run([ZIG_EXECUTABLE, "ar", "qcsL", str(whole), file])
        return whole.read_bytes()


def has_unsealed_ir(content: bytes) -> bool:
    """Whether the IR of an object, or of an archive's member, is not Burnish's, may not be all its code, or is gone."""
    sections = content.count(f"{SECTION}\0".encode())
    return sections != content.count(_SEAL) or (not sections and FAT_OBJECT_MARK in content)


def is_bitcode(content: bytes) -> bool:
    return content.startswith(b"BC\xc0\xde")


def without_ir(content: bytes, like: Job) -> bytes:
    """An object or an archive with the same symbols, in which LLD finds only code."""
    if is_bitcode(content):
        return _convert(like, "-emit-obj", content)
    return content.replace(f"{SECTION}\0".encode(), f"{SECTION.upper()}\0".encode())
