"""Recognises the everyday command lines that are all clang's: links, preprocessing, and compiling below `-O2`.

To ask clang for its jobs, and to import what reads them, takes twice as long as clang does for such work. Any flag
that is not listed here goes that longer way.
"""

import os
from collections.abc import Sequence

from burnish.toolchain.bundle import bundled_clang, burnish_header_flags, has_fat_object, optional_flags, version_flags

#: These choose no toolchain, bring in no other flags and need no runtime library. A test holds clang to that.
EVERYDAY_FLAGS = frozenset(
    ["-c", "-S", "-E", "-o", "-v", "-w", "-s", "-pipe", "-pthread", "-shared", "-static", "-pie", "-no-pie"]
    + ["-rdynamic", "-pedantic", "-isystem", "-iquote", "-include", "--version", "-dumpmachine", "-dumpversion"]
    + ["-fPIC", "-fpic", "-fPIE", "-fpie", "-fwrapv", "-fcommon", "-ffunction-sections", "-fdata-sections"]
    + ["-fno-common", "-fno-strict-aliasing", "-fno-omit-frame-pointer", "-fomit-frame-pointer", "-fexceptions"]
    + ["-g", "-g0", "-g1", "-g2", "-g3", "-ggdb", "-O0", "-O", "-O1", "-Og", "-O2", "-O3", "-Os", "-Oz"]
)
_EVERYDAY_PREFIXES = (
    *("-D", "-U", "-I", "-L", "-l", "-M", "-W", "-std=", "-march=", "-mtune=", "-print-"),
    *("-fvisibility", "-fstack-protector", "-fdiagnostics-color", "-ffile-prefix-map="),
)
#: The first hands any flag to the compiler proper, and the bundled clang may lack the library of the second.
_EXCEPTIONS = ("-Wp,", "-lomp", "@")
_OPTIMISING = frozenset(["-O2", "-O3", "-Os", "-Oz"])
_PREPROCESSING = frozenset(["-E", "-M", "-MM"])
_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ", "-I", "-L", "-D", "-isystem", "-iquote", "-include")


def plain_command(arguments: Sequence[str], cxx: bool) -> list[str] | None:
    """Clang's command line, if it is plain to see that Burnish has no part in it."""
    words = _without_values(arguments)
    if os.environ.get("BURNISH_CLANG") or "CCC_OVERRIDE_OPTIONS" in os.environ or not all(map(_is_everyday, words)):
        return None
    if _PREPROCESSING.isdisjoint(words):
        if not _OPTIMISING.isdisjoint(words) and has_source(arguments):
            return None
        if "-c" not in words and "-S" not in words and (not _has_linker() or has_fat_object(arguments)):
            return None
    header = optional_flags(*burnish_header_flags(enabled=True, hardens=False), *version_flags(arguments))
    return [*bundled_clang(None, cxx), *header, *arguments]


def has_source(arguments: Sequence[str]) -> bool:
    """False only if there surely is none, as in a link."""
    return any(map(_may_be_source, _without_values(arguments)))


def _without_values(arguments: Sequence[str]) -> list[str]:
    return [word for before, word in zip(["", *arguments], arguments, strict=False) if before not in _WITH_VALUE]


def _is_everyday(word: str) -> bool:
    is_listed = word in EVERYDAY_FLAGS or word.startswith(_EVERYDAY_PREFIXES) or not word.startswith("-")
    return is_listed and not word.startswith(_EXCEPTIONS)


def _may_be_source(word: str) -> bool:
    is_input = word == "-" or not word.startswith("-")
    return is_input and not word.rstrip(".0123456789").endswith((".o", ".a", ".so"))


def _has_linker() -> bool:
    return any(os.access(f"{folder}/ld", os.X_OK) for folder in os.environ.get("PATH", "").split(os.pathsep))
