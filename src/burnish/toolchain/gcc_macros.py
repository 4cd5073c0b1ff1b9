"""Has clang read the branches that GCC would, in a file that asks which compiler it is: `#ifdef __clang__` and its kin.

The build's compiler is never run, so some of its answers are not known: its version, unless it is installed, and what
it says to `__has_builtin`. Each answer that gives other code is a reading of its own.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from burnish.files import read_bytes
from burnish.toolchain.build_compiler import BuildCompiler
from burnish.toolchain.bundle import RUNTIME
from burnish.toolchain.preprocessed_text import marked_file, passages, words_of

#: Stand-ins for every release, where the build's is not known.
_ANY_GCC = ("4.9", *(f"{major}.2" for major in range(5, 17)))

_CLANG_ONLY = (
    *("__clang__", "__clang_major__", "__clang_minor__", "__clang_patchlevel__", "__clang_version__", "__llvm__"),
    *("__clang_literal_encoding__", "__clang_wide_literal_encoding__"),
)
#: GCC 13 lacks these tests, but clang's own headers need them to be defined.
_CLANG_TESTS = ("__has_feature", "__has_extension", "__has_warning")
_SHARED_TESTS = ("__has_builtin", "__has_attribute", "__has_c_attribute")
_ANY_MACRO = re.compile("|".join(["__GNUC_", "__VERSION__", *_CLANG_ONLY, *_CLANG_TESTS, *_SHARED_TESTS]).encode())

Flags = tuple[str, ...]


class Preprocessing(NamedTuple):
    #: Clang, its flags and one file, with no action.
    command: Sequence[str]
    directory: Path | None


class _OwnCode(NamedTuple):
    """What the preprocessor takes from outside the system's headers."""

    words: tuple[bytes, ...]
    files: frozenset[Path]


def readings(files: Sequence[Preprocessing], compiler: BuildCompiler, directory: Path) -> list[Flags]:
    """Further flags for all the files, once for each distinct code that the compiler may see in them."""
    family, version = compiler.identity(directory)
    if family == "clang":
        return [()]
    as_clang = [_own_code(file, ()) for file in files]
    sources = [read_bytes(path) for code in as_clang if code for path in code.files if path.is_file()]
    sources += [os.fsencode(word) for file in files for word in file.command]
    if not any(map(_ANY_MACRO.search, sources)):
        return [()]
    versions = [version] if version else _ANY_GCC
    own = tuple(code and code.words for code in as_clang)
    distinct: dict[object, Flags] = {} if family == "gcc" else {own: ()}
    for flags in _identities(versions):
        codes = [_own_code(file, flags) for file in files]
        # A compiler that the first file refuses is not the build's.
        if codes[0] is not None:
            words = tuple(code and code.words for code in codes)
            distinct.setdefault(words, () if words == own else flags)
    return list(distinct.values()) or [next(_identities(versions))]


def _identities(versions: Sequence[str]) -> Iterator[Flags]:
    for version in versions:
        flags = [f"-fgnuc-version={version}", f'-D__VERSION__="{version}"', *(f"-U{name}" for name in _CLANG_ONLY)]
        flags += ["-isystem", f"{RUNTIME}/gcc", *(f"-D{test}(x)=0" for test in _CLANG_TESTS)]
        yield tuple(flags)
        yield (*flags, *(f"-D{test}(x)=0" for test in _SHARED_TESTS))


def _own_code(file: Preprocessing, flags: Flags) -> _OwnCode | None:
    """None if the file has an error. What the command itself calls system headers may well be the project's."""
    command = ["-I" + word.removeprefix("-isystem") if word.startswith("-isystem") else word for word in file.command]
    command += [*flags, "-E", "-w"]
    done = subprocess.run(command, cwd=file.directory, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        return None
    own = [each for each in passages(done.stdout) if not each.is_system]
    files = frozenset(Path(file.directory or "", marked_file(name)) for name in {each.file for each in own})
    return _OwnCode(words_of(b" ".join(each.text for each in own)), files)
