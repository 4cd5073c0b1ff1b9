"""Objects that carry their IR beside their code, as LLVM's fat LTO objects do, and LLD's merging of that IR."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from burnish.toolchain.bundle import FAT_OBJECT_MARK, ZIG_EXECUTABLE
from burnish.toolchain.jobs import Job
from burnish.toolchain.reoptimise import LlvmFailure, codegen_job

SECTION = ".llvm.lto"
#: The variable that holds the flags of a file's code generator.
FLAGS_VARIABLE = FAT_OBJECT_MARK.decode()

#: Resolve symbols and merge, and stop before anything is optimised, removed or made internal.
_ONLY_MERGE = (
    *("--fat-lto-objects", "--lto-O0", "--lto-emit-llvm", "--save-temps=preopt", "--save-temps=resolution"),
    *("--no-fatal-warnings", "--undefined-version"),
)
#: Follows an object's last byte. `ar` keeps it, and a tool that rewrites the object, such as `ld -r`, does not.
_SEAL = b"\0burnish: the IR stands for all this object\0"
_MEMBER = re.compile(r"(.*)\((.*) at \d+\)")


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


def to_bitcode(text: str, like: Job) -> bytes:
    return _convert(like, "-emit-llvm-bc", text.encode(errors="surrogateescape"))


def to_text(bitcode: bytes, like: Job) -> str:
    return _convert(like, "-emit-llvm", bitcode).decode(errors="surrogateescape")


def _convert(like: Job, action: str, module: bytes) -> bytes:
    command = [*codegen_job(like).command, action, "-disable-llvm-passes", "-w", "-o", "-", "-x", "ir", "-"]
    done = subprocess.run(command, input=module, capture_output=True, check=False)
    if done.returncode:
        raise LlvmFailure(os.fsdecode(done.stderr).strip())
    return done.stdout


def merge(arguments: Sequence[str], output: Path) -> Merged:
    """Merge the IR of those objects that a link with these arguments would take."""
    command = [ZIG_EXECUTABLE, "ld.lld", *arguments, *_ONLY_MERGE, "-o", str(output)]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        raise LlvmFailure(os.fsdecode(done.stderr).strip())
    merged, resolutions = Merged(Path(f"{output}.0.0.preopt.bc")), Path(f"{output}.resolution.txt")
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
    return merged


def _part(name: str) -> Part:
    member = _MEMBER.fullmatch(name)
    return Part(member[1], member[2]) if member else Part(name, None)


def seal(file: Path) -> None:
    """Mark a file that the compiler has just written, if it is an object that carries IR."""
    content = file.read_bytes() if file.is_file() else b""
    if content.startswith(b"\x7fELF") and FAT_OBJECT_MARK in content:
        with file.open("ab") as end:
            end.write(_SEAL)


def is_altered(content: bytes) -> bool:
    """Whether an object, or a member of an archive, may have other code than its IR."""
    return FAT_OBJECT_MARK in content and content.count(f"{SECTION}\0".encode()) != content.count(_SEAL)


def without_ir(content: bytes) -> bytes:
    """An object or an archive in which LLD finds only code."""
    return content.replace(f"{SECTION}\0".encode(), f"{SECTION.upper()}\0".encode())
