"""The clang that Burnish drives: the one inside the `ziglang` wheel, or the one that BURNISH_CLANG names.

`zig cc` is not clang (it defines NDEBUG, targets the host's CPU and adds debug information), so compiling goes
through `zig clang`, which needs to be told where its headers are and what the host is.
"""

import functools
import os
import re
import subprocess
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from burnish.errors import InputError
from burnish.toolchain.bundle import (
    ZIG_LIBRARY,
    bundled_clang,
    driver_mode,
    host_triple,
    optional_flags,
)

#: Burnish reads and writes the IR of this release of LLVM.
LLVM_MAJOR = 22

#: The release of glibc whose interface cross builds for `-gnu` targets use.
_GLIBC_MINOR = 31

_LIBC_HEADERS = f"{ZIG_LIBRARY}/libc/include"
#: Systems whose types differ from those of Linux on the same processor.
_OTHER_SYSTEMS = re.compile("windows|win32|uefi|bsd|solaris|aix|ios")

#: For each spelling of an architecture: Zig's name for it, the family of its musl headers, that of its kernel headers.
_ARCHITECTURES = (
    (r"x86_64|amd64", "x86_64", "x86_64", "x86"),
    (r"i[3-6]86|x86", "x86", "x86", "x86"),
    (r"aarch64|arm64", "aarch64", "aarch64", "aarch64"),
    (r"aarch64_be", "aarch64_be", "aarch64", "aarch64"),
    (r"armeb(v.*)?", "armeb", "arm", "arm"),
    (r"thumbeb(v.*)?", "thumbeb", "arm", "arm"),
    (r"arm(v.*)?", "arm", "arm", "arm"),
    (r"thumb(v.*)?", "thumb", "arm", "arm"),
    (r"riscv64", "riscv64", "riscv64", "riscv"),
    (r"riscv32", "riscv32", "riscv32", "riscv"),
    (r"(powerpc|ppc)64le", "powerpc64le", "powerpc64", "powerpc"),
    (r"(powerpc|ppc)64", "powerpc64", "powerpc64", "powerpc"),
    (r"powerpc|ppc", "powerpc", "powerpc", "powerpc"),
    (r"mips", "mips", "mips", "mips"),
    (r"mipsel", "mipsel", "mips", "mips"),
    (r"mips64", "mips64", "mips64", "mips"),
    (r"mips64el", "mips64el", "mips64", "mips"),
    (r"loongarch64", "loongarch64", "loongarch64", "loongarch"),
    (r"sparc64|sparcv9", "sparc64", "sparc64", "sparc"),
    (r"s390x", "s390x", "s390x", "s390x"),
)

#: The bundled libc++ has no `__config_site`; these say how `zig c++` builds the library.
_LIBCXX_SETTINGS = (
    *("ABI_VERSION=1", "ABI_NAMESPACE=__1", "HAS_THREADS=1", "HAS_MONOTONIC_CLOCK", "HAS_TERMINAL", "HAS_FILESYSTEM=1"),
    *("HAS_RANDOM_DEVICE", "HAS_LOCALIZATION", "HAS_UNICODE", "HAS_WIDE_CHARACTERS", "HAS_TIME_ZONE_DATABASE"),
    *("HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0", "DISABLE_VISIBILITY_ANNOTATIONS", "PSTL_BACKEND_SERIAL"),
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)


class _Architecture(NamedTuple):
    zig_name: str
    musl_headers: str
    kernel_headers: str


def clang_command(target: str | None = None, cxx: bool = False) -> list[str]:
    """The start of a command line that behaves as `clang` (or `clang++`) does, for the host or for `target`."""
    chosen = users_clang()
    if chosen:
        return [chosen, *driver_mode(cxx), *([f"--target={target}"] if target else [])]
    command = bundled_clang(target, cxx)
    if target and not is_host(target):
        command += optional_flags(*_cross_header_flags(target), *(_cross_cxx_flags(target) if cxx else []))
    return command


def users_clang() -> str | None:
    """The clang that BURNISH_CLANG names, if it is set."""
    name = os.environ.get("BURNISH_CLANG")
    if name:
        _check_version(name)
    return name or None


@functools.cache
def _check_version(name: str) -> None:
    try:
        banner = subprocess.run([name, "--version"], capture_output=True, text=True, check=False).stdout
    except OSError as error:
        raise InputError(f"BURNISH_CLANG names '{name}', which cannot be run: {error.strerror}") from error
    version = re.search(r"clang version (\d+)", banner)
    if version is None:
        raise InputError(f"BURNISH_CLANG names '{name}', which is not clang")
    if int(version[1]) != LLVM_MAJOR:
        raise InputError(f"BURNISH_CLANG names clang {version[1]}, but Burnish needs clang {LLVM_MAJOR}")


def named_target(flags: Sequence[str]) -> str | None:
    """The target that these flags of clang's choose, if they do."""
    target = None
    for previous, flag in pairwise(["", *flags]):
        if previous == "-target" or flag.startswith("--target="):
            target = flag.removeprefix("--target=")
    return target


def is_host(target: str) -> bool:
    """Whether this machine's own headers and libraries serve `target`, however its vendor is spelt."""
    architecture, *rest = target.split("-")
    host_architecture, _vendor, *host_system = host_triple().split("-")
    if host_system[0].startswith("darwin"):
        return "apple" in rest
    return architecture == host_architecture and (rest[-2:] == host_system or rest[-1:] == host_system[:1])


def zig_target(target: str) -> str:
    """How `zig cc`, which builds the libraries of other targets and links with them, spells a triple."""
    *system, abi = target.split("-")
    architecture = _architecture(target).zig_name
    if "linux" not in target:
        return f"{architecture}-freestanding-{abi if abi.startswith('eabi') else 'none'}"
    if "linux" not in system or abi.startswith("gnu"):
        return f"{architecture}-linux-{abi.replace('linux', 'gnu')}.2.{_GLIBC_MINOR}"
    return f"{architecture}-linux-{abi}"


def _architecture(target: str) -> _Architecture:
    name = target.partition("-")[0]
    known = (_Architecture(*names) for pattern, *names in _ARCHITECTURES if re.fullmatch(pattern, name))
    return next(known, _Architecture(name, name, name))


def _cross_header_flags(target: str) -> list[str]:
    """Flags that replace the host's C library headers by the bundled ones."""
    flags = ["-nostdlibinc"]
    if "-gnu" in zig_target(target):
        flags.append(f"-D__GLIBC_MINOR__={_GLIBC_MINOR}")
    for folder in _header_folders(target):
        flags += ["-idirafter", f"{_LIBC_HEADERS}/{folder}"]
    return flags


def _header_folders(target: str) -> list[str]:
    """Bare metal gets musl's declarations. A target that has no headers of its own gets none.

    Another target's would have the wrong types. Clang's freestanding headers, such as <stdint.h>, are always right.
    """
    _, musl, kernel = _architecture(target)
    if "mingw" in target or "windows-gnu" in target:
        return ["any-windows-any"]
    if re.search("darwin|macos", target):
        return ["any-darwin-any"]
    if target.startswith("wasm32"):
        return ["wasm-wasi-musl", "generic-musl"] if "wasi" in target else ["generic-musl"]
    if "-gnu" in zig_target(target):
        folders = [f"{kernel}-linux-gnu", "generic-glibc"]
    else:
        folders = [f"{musl}-linux-musl{'x32' if target.endswith('x32') else ''}", "generic-musl"]
    if _OTHER_SYSTEMS.search(target) or not Path(_LIBC_HEADERS, folders[0]).is_dir():
        return []
    return [*folders, f"{kernel}-linux-any", "any-linux-any"]


def _cross_cxx_flags(target: str) -> list[str]:
    settings = [*_LIBCXX_SETTINGS, f"HAS_MUSL_LIBC={int('-gnu' not in zig_target(target))}"]
    flags = [f"-D_LIBCPP_{setting}" for setting in settings]
    for library in ("libcxx", "libcxxabi"):
        flags += ["-stdlib++-isystem", f"{ZIG_LIBRARY}/{library}/include"]
    return flags
