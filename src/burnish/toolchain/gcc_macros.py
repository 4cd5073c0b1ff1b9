"""Has clang read the branches that the build's compiler would, in a file that tests `__clang__` or another such macro.

Some answers of a GCC are not known: its version, unless it is installed, and what it says to `__has_builtin`. Each
answer that gives other code is a reading of its own.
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
from burnish.toolchain.predefined_macros import Difference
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
_ANY_MACRO = re.compile("|".join(["__GNUC_", "__VERSION__", *_CLANG_ONLY, *_CLANG_TESTS, *_SHARED_TESTS]))

Flags = tuple[str, ...]


class Preprocessing(NamedTuple):
    #: Clang, its flags and one file, with no action.
    command: Sequence[str]
    directory: Path | None
    #: Each is made up for once the project names it.
    differences: Sequence[Difference]


class _OwnCode(NamedTuple):
    """What the preprocessor takes from outside the system's headers."""

    #: The further flags with which it was read.
    flags: Flags
    #: None if the file has an error.
    words: tuple[bytes, ...] | None
    #: The identifiers of the files that it comes from, and of the command.
    names: frozenset[str]


def readings(files: Sequence[Preprocessing], compiler: BuildCompiler, directory: Path) -> list[list[Flags]]:
    """Further flags for each file, once for each distinct code that the compiler may see in them."""
    family, version = compiler.identity(directory)
    if family != "clang":
        files = [_without_identity(file) for file in files]
    elif not any(file.differences for file in files):
        return [[() for _ in files]]
    as_clang = [_as_built(file, ()) for file in files]
    plain = [code.flags for code in as_clang]
    if family == "clang" or not any(_ANY_MACRO.search(name) for code in as_clang for name in code.names):
        return [plain]
    versions = [version] if version else _ANY_GCC
    own = tuple(code.words for code in as_clang)
    distinct: dict[object, list[Flags]] = {} if family == "gcc" else {own: plain}
    for flags in _identities(versions):
        codes = [_as_built(file, flags) for file in files]
        # A compiler that the first file refuses is not the build's.
        if codes[0].words is not None:
            words = tuple(code.words for code in codes)
            distinct.setdefault(words, plain if words == own else [code.flags for code in codes])
    return list(distinct.values()) or [[_as_built(file, next(_identities(versions))).flags for file in files]]


def _without_identity(file: Preprocessing) -> Preprocessing:
    """Those macros change only all together, since the system's headers test them too."""
    return file._replace(differences=[each for each in file.differences if not _ANY_MACRO.search(each.name)])


def _identities(versions: Sequence[str]) -> Iterator[Flags]:
    for version in versions:
        flags = [f"-fgnuc-version={version}", f'-D__VERSION__="{version}"', *(f"-U{name}" for name in _CLANG_ONLY)]
        flags += ["-isystem", f"{RUNTIME}/gcc", *(f"-D{test}(x)=0" for test in _CLANG_TESTS)]
        yield tuple(flags)
        yield (*flags, *(f"-D{test}(x)=0" for test in _SHARED_TESTS))


def _as_built(file: Preprocessing, flags: Flags) -> _OwnCode:
    """One macro may lead to a header that names another. What the command itself defines has the last word."""
    code = _own_code(file, flags)
    commanded = re.findall(r"(?:^|[ ,])-[DU][ ,]?(\w+)", " ".join([*file.command, *flags]))
    named = [each for each in file.differences if each.is_named_in(code.names) and each.name not in commanded]
    return _as_built(file, (*flags, *(flag for each in named for flag in each.flags))) if named else code


def _own_code(file: Preprocessing, flags: Flags) -> _OwnCode:
    """What the command itself calls system headers may well be the project's."""
    command = ["-I" + word.removeprefix("-isystem") if word.startswith("-isystem") else word for word in file.command]
    command += [*flags, "-E", "-w"]
    done = subprocess.run(command, cwd=file.directory, stdin=subprocess.DEVNULL, capture_output=True)
    own = [each for each in passages(done.stdout) if not each.is_system]
    paths = (Path(file.directory or "", marked_file(name)) for name in {each.file for each in own})
    texts = [*(os.fsdecode(read_bytes(path)) for path in paths if path.is_file()), *file.command]
    names = frozenset(re.findall(r"\w+", " ".join(texts)))
    return _OwnCode(flags, None if done.returncode else words_of(b" ".join(each.text for each in own)), names)
