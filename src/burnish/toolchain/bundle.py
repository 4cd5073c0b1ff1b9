"""Where the bundled clang is, and what the host is. A link pays for every import here, so paths are plain strings."""

import os
from collections.abc import Collection, Sequence

import ziglang

#: The bundled binary. It holds clang, LLD and the `zig cc` that builds C libraries for other targets.
ZIG_EXECUTABLE = f"{ziglang.__path__[0]}/zig"
#: The folder of the bundled headers and library sources.
ZIG_LIBRARY = f"{ziglang.__path__[0]}/lib"
#: The folder of `burnish.h`, and of the C files that are linked into users' programs.
RUNTIME = os.path.normpath(f"{__file__}/../../runtime")
#: The code of an object from `-fharden-memory` needs this symbol. A link knows such an object by it, and one by any
#: other driver fails on it.
FAT_OBJECT_MARK = b"__objects_from_fharden_memory_need_burnish_cc_and_that_flag_to_link"
#: Starts an archive that has only the paths of its members.
THIN_ARCHIVE = b"!<thin>"
_ELF_TYPE = slice(16, 18)
#: A header of one line marker, which names the release. It is the one place that says Burnish's version.
_VERSION_HEADER = "burnish-version.h"
#: The flags that list system headers as dependencies, and those that ask for preprocessed text.
_SHOWING_HEADERS = frozenset(["-M", "-MD", "--dependencies", "--write-dependencies", "-E", "--preprocess"])


def bundled_clang(target: str | None, cxx: bool) -> list[str]:
    triple = target or host_triple()
    return [ZIG_EXECUTABLE, "clang", *driver_mode(cxx), "-resource-dir", ZIG_LIBRARY, f"--target={triple}"]


def driver_mode(cxx: bool) -> list[str]:
    return ["--driver-mode=g++"] if cxx else []


def optional_flags(*flags: str) -> list[str]:
    """Flags of which clang does not warn when a job, such as a link, has no use for them."""
    return ["--start-no-unused-arguments", *flags, "--end-no-unused-arguments"]


def burnish_header_flags(*, enabled: bool, hardens: bool) -> list[str]:
    """What makes `#include <burnish.h>` work."""
    macros = {"-D__BURNISH__": enabled, "-D__BURNISH_HARDEN__": hardens}
    return ["-idirafter", RUNTIME, *(macro for macro, holds in macros.items() if holds)]


def version_flags(words: Collection[str]) -> list[str]:
    """What makes Burnish's version reach `make` and compiler caches, as a system header that every file includes.

    The driver's own `-include` would make it ignore a precompiled header, which must be the first.
    """
    is_shown = any(word in _SHOWING_HEADERS or word.startswith("-Wp,-MD,") for word in words)
    return ["-Xpreprocessor", "-include", "-Xpreprocessor", _VERSION_HEADER] if is_shown else []


def has_fat_object(words: Sequence[str]) -> bool:
    """Whether a link's word names an object or an archive from `-fharden-memory`, itself or by `-l` and a `-L`."""
    words = [part for word in words for part in (word.split(",") if word.startswith("-Wl,") else [word])]
    pairs = zip(["", *words], words, strict=False)
    joined = [before + word if before in ("-L", "-l") else word for before, word in pairs if before != "-o"]
    folders = [word[2:] for word in joined if word.startswith("-L")]
    libraries = [f"{folder}/{archive_name(word)}" for word in joined if word.startswith("-l") for folder in folders]
    return any(map(_is_fat, [*joined, *libraries]))


def _is_fat(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113
        return False
    with open(path, "rb") as file:  # noqa: PTH123
        header = file.read(_ELF_TYPE.stop)
        if header.startswith(THIN_ARCHIVE):
            members = (os.fsdecode(line[:-1]) for line in file.read().split(b"\n") if line.endswith(b"/"))
            return any(_is_fat(os.path.join(os.path.dirname(path), each)) for each in members)  # noqa: PTH118, PTH120
        is_relocatable = header.startswith(b"\x7fELF") and header[_ELF_TYPE] in (b"\1\0", b"\0\1")
        return (is_relocatable or header.startswith(b"!<arch>")) and FAT_OBJECT_MARK in file.read()


def archive_name(flag: str) -> str:
    """The static library that a `-l` flag may stand for."""
    return flag[3:] if flag.startswith("-l:") else f"lib{flag[2:]}.a"


def host_triple() -> str:
    """The target that this machine runs."""
    system = os.uname()
    if system.sysname == "Darwin":
        return f"{system.machine}-apple-darwin{system.release}"
    return f"{system.machine}-unknown-linux-{'gnu' if _host_has_glibc() else 'musl'}"


def _host_has_glibc() -> bool:
    try:
        return bool(os.confstr("CS_GNU_LIBC_VERSION"))
    except (ValueError, OSError):
        return False
