"""Where the bundled clang is, and what the host is. A link pays for every import here, so paths are plain strings."""

import os
from collections.abc import Collection

import ziglang

#: The bundled binary. It holds clang, LLD and the `zig cc` that builds C libraries for other targets.
ZIG_EXECUTABLE = f"{ziglang.__path__[0]}/zig"
#: The folder of the bundled headers and library sources.
ZIG_LIBRARY = f"{ziglang.__path__[0]}/lib"
#: The folder of `burnish.h`, and of the C files that are linked into users' programs.
RUNTIME = os.path.normpath(f"{__file__}/../../runtime")
#: A name in the IR that an object carries under `-fharden-memory`, by which a link knows it.
FAT_OBJECT_MARK = b"burnish.code_generator"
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


def has_fat_object(words: Collection[str]) -> bool:
    """Whether a word names an object or an archive from `-fharden-memory`."""
    for word in words:
        if word.endswith((".o", ".obj", ".a")) and os.path.isfile(word) and os.access(word, os.R_OK):  # noqa: PTH113
            with open(word, "rb") as file:  # noqa: PTH123
                if FAT_OBJECT_MARK in file.read():
                    return True
    return False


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
