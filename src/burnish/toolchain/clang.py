"""The clang that Burnish drives: the one inside the `ziglang` wheel, or the one that BURNISH_CLANG names.

`zig cc` is not clang (it defines NDEBUG, targets the host's CPU and adds debug information), so compiling goes
through `zig clang`, which needs to be told where its headers are and what the host is.
"""

import functools
import os
import re
import subprocess
from pathlib import Path

import ziglang

from burnish.errors import InputError

#: Burnish reads and writes the IR of this release of LLVM.
LLVM_MAJOR = 22

#: Zig's names for an architecture: that of its musl headers, then that of its kernel headers.
_HEADER_FAMILIES = (
    (r"x86_64|amd64", "x86_64", "x86"),
    (r"i[3-6]86|x86", "x86", "x86"),
    (r"aarch64.*|arm64", "aarch64", "aarch64"),
    (r"arm.*|thumb.*", "arm", "arm"),
    (r"riscv64", "riscv64", "riscv"),
    (r"riscv32", "riscv32", "riscv"),
    (r"(powerpc|ppc)64.*", "powerpc64", "powerpc"),
    (r"(powerpc|ppc).*", "powerpc", "powerpc"),
    (r"mips64.*", "mips64", "mips"),
    (r"mips.*", "mips", "mips"),
    (r"loongarch64", "loongarch64", "loongarch"),
    (r"s390x", "s390x", "s390x"),
)


def clang_command(target: str | None = None, cxx: bool = False) -> list[str]:
    """The start of a command line that behaves as `clang` (or `clang++`) does, for the host or for `target`."""
    mode = ["--driver-mode=g++"] if cxx else []
    chosen = users_clang()
    if chosen:
        return [chosen, *mode, *([f"--target={target}"] if target else [])]
    library = zig_library()
    command = [
        str(zig_executable()),
        "clang",
        *mode,
        "-resource-dir",
        str(library),
        f"--target={target or host_triple()}",
    ]
    if target and not is_host(target):
        # Without these brackets a job that only links or assembles would warn of the unused header flags.
        command += ["--start-no-unused-arguments", *_cross_header_flags(target), "--end-no-unused-arguments"]
    return command


def zig_executable() -> Path:
    """The bundled binary. It holds clang, LLD and the `zig cc` that builds C libraries for other targets."""
    return Path(ziglang.__file__).with_name("zig")


def zig_library() -> Path:
    """The folder of the bundled headers and library sources."""
    return Path(ziglang.__file__).with_name("lib")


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


def is_host(target: str) -> bool:
    """Whether this machine's own headers and libraries serve `target`, however its vendor is spelt."""
    architecture, *rest = target.split("-")
    host_architecture, _vendor, *host_system = host_triple().split("-")
    if host_system[0].startswith("darwin"):
        return "apple" in rest
    return architecture == host_architecture and (rest[-2:] == host_system or rest[-1:] == host_system[:1])


def _cross_header_flags(target: str) -> list[str]:
    """Flags that replace the host's C library headers by the bundled ones for `target`."""
    architecture, *rest = target.split("-")
    folders: list[str] = []
    for pattern, musl, kernel in _HEADER_FAMILIES:
        if re.fullmatch(pattern, architecture):
            if "linux" in rest and rest[-1].startswith("gnu"):
                folders = [f"{kernel}-linux-gnu", "generic-glibc"]
            else:
                folders = [f"{musl}-linux-musl", "generic-musl"]
            folders += [f"{kernel}-linux-any", "any-linux-any"]
            break
    flags = ["-nostdlibinc"]
    for folder in folders:
        flags += ["-idirafter", str(zig_library() / "libc" / "include" / folder)]
    return flags
