"""Has clang read the branches that the build's compiler would, in a file that tests `__clang__` or another such macro.

Some answers of a GCC are not known: what it says to `__has_builtin`, and unless it is installed, its version and
its own macros. Each answer that gives other code is a reading of its own.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.toolchain.build_compiler import BuildCompiler
from burnish.toolchain.bundle import RUNTIME
from burnish.toolchain.predefined_macros import Difference
from burnish.toolchain.preprocessed_text import Passage, marked_file, passages, words_of
from burnish.toolchain.source_text import spliced, without_comments_or_literals
from burnish.toolchain.uncertain_macros import Flags, clang_guesses, gcc_guesses

#: Stand-ins for every release, where the build's is not known.
_ANY_GCC = ("4.9", *(f"{major}.2" for major in range(5, 17)))
_MOST_GUESSES = 72

_CLANG_ONLY = (
    *("__clang__", "__clang_major__", "__clang_minor__", "__clang_patchlevel__", "__clang_version__", "__llvm__"),
    *("__clang_literal_encoding__", "__clang_wide_literal_encoding__", "__is_identifier"),
)
#: GCC 13 lacks these tests, but clang's own headers need them to be defined.
_CLANG_TESTS = ("__has_feature", "__has_extension", "__has_warning")
_SHARED_TESTS = ("__has_builtin", "__has_attribute", "__has_c_attribute")
_GCC_TEST = "__has_cpp_attribute"
_ANY_MACRO = re.compile(
    "|".join(["__GNUC_", "__VERSION__", "__has_embed", _GCC_TEST, *_CLANG_ONLY, *_CLANG_TESTS, *_SHARED_TESTS])
)
_WITHOUT_VALUE = re.compile(r"(\bdefined\b[ \t(]*|#[ \t]*((el)?ifn?def|define|undef)[ \t]+)\w+")


class Preprocessing(NamedTuple):
    #: Clang, its flags and one file, with no action.
    command: Sequence[str]
    directory: Path | None
    #: Each is made up for once the project names it.
    differences: Sequence[Difference]
    #: Whether the build's own compiler has listed its macros.
    is_known: bool


class _OwnCode(NamedTuple):
    """What the preprocessor takes from outside the system's headers."""

    #: The further flags with which it was read.
    flags: Flags
    #: None if the file has an error.
    words: tuple[bytes, ...] | None
    #: The identifiers of the files that it comes from, and of the command.
    names: frozenset[str]
    #: Those of them of which it may use more than whether they are defined.
    evaluated: frozenset[str]


def readings(files: Sequence[Preprocessing], compiler: BuildCompiler, directory: Path) -> list[list[Flags]]:
    """Further flags for each file, once for each distinct code that the compiler may see in them."""
    family, version = compiler.identity(directory)
    if family != "clang":
        files = [_without_identity(file) for file in files]
    elif all(file.is_known and not file.differences for file in files):
        return [[() for _ in files]]
    versions = () if family == "clang" else [version] if version else _ANY_GCC
    as_clang = _guessed(files, (), versions, may_be_clang=family != "gcc")
    plain = _distinct(as_clang)
    names = {name for codes in as_clang for code in codes for name in code.names}
    if family == "clang" or not any(map(_ANY_MACRO.search, names)):
        return list(plain.values()) or [[code.flags for code in as_clang[0]]]
    as_gcc = [codes for each in versions for flags in _identities(each) for codes in _guessed(files, flags, [each])]
    distinct = {words: plain.get(words, flags) for words, flags in _distinct(as_gcc).items()}
    distinct = distinct if family == "gcc" else plain | distinct
    return list(distinct.values()) or [[code.flags for code in as_gcc[0]]]


def _distinct(ways: Sequence[Sequence[_OwnCode]]) -> dict[object, list[Flags]]:
    """The first for each code. A compiler that the first file refuses is not the build's."""
    found: dict[object, list[Flags]] = {}
    for codes in ways:
        if codes[0].words is not None:
            found.setdefault(tuple(code.words for code in codes), [code.flags for code in codes])
    return found


def _guessed(
    files: Sequence[Preprocessing], flags: Flags, versions: Sequence[str], may_be_clang: bool = False
) -> list[list[_OwnCode]]:
    """The files under each guess at the uncertain macros that they name. `versions` are those of GCC."""

    def ways(guessed: Flags, settled: frozenset[str]) -> Iterator[list[_OwnCode]]:
        codes = [_as_built(file, flags if file.is_known else (*flags, *guessed)) for file in files]
        for file, code in zip(files, codes, strict=True):
            for name in () if file.is_known else sorted(code.names - settled - _commanded(file.command)):
                guesses = gcc_guesses(name, name in code.evaluated, file.command, versions) if versions else []
                if guesses is None:
                    raise _too_uncertain(file, f"the value of {name}")
                if guesses := guesses or (clang_guesses(name) if may_be_clang else []):
                    for guess in guesses:
                        yield from ways((*guessed, *guess), settled | {name})
                    return
        yield codes

    found = list(islice(ways((), frozenset()), _MOST_GUESSES + 1))
    if len(found) > _MOST_GUESSES:
        raise _too_uncertain(files[0], "too many macros")
    return found


def _too_uncertain(file: Preprocessing, what: str) -> InputError:
    cause = f"it depends on {what}, which only the build's compiler knows; that is not on PATH, or refuses the options"
    return InputError(f"{cause}; install it, or give -D or -U in --cflags", Position(file.command[-1]))


def _without_identity(file: Preprocessing) -> Preprocessing:
    """Those macros change only all together, since the system's headers test them too."""
    return file._replace(differences=[each for each in file.differences if not _ANY_MACRO.search(each.name)])


def _identities(version: str) -> Iterator[Flags]:
    flags = [f"-fgnuc-version={version}", f'-D__VERSION__="{version}"', *(f"-U{name}" for name in _CLANG_ONLY)]
    flags += ["-isystem", f"{RUNTIME}/gcc", *(f"-D{test}(x)=0" for test in (*_CLANG_TESTS, _GCC_TEST))]
    yield tuple(flags)
    yield (*flags, "-U__has_embed", *(f"-D{test}(x)=0" for test in _SHARED_TESTS))


def _as_built(file: Preprocessing, flags: Flags) -> _OwnCode:
    """One macro may lead to a header that names another. What the command itself defines has the last word."""
    code = _own_code(file, flags)
    commanded = _commanded([*file.command, *flags])
    named = [each for each in file.differences if each.is_named_in(code.names) and each.name not in commanded]
    return _as_built(file, (*flags, *(flag for each in named for flag in each.flags))) if named else code


def _commanded(command: Sequence[str]) -> set[str]:
    return set(re.findall(r"(?:^|[ ,])-[DU][ ,]?(\w+)", " ".join(command)))


def _own_code(file: Preprocessing, flags: Flags) -> _OwnCode:
    """What the command itself calls system headers may well be the project's."""
    command = ["-I" + word.removeprefix("-isystem") if word.startswith("-isystem") else word for word in file.command]
    command += [*flags, "-E", "-w"]
    done = subprocess.run(command, cwd=file.directory, stdin=subprocess.DEVNULL, capture_output=True)
    found = list(passages(done.stdout))
    paths = _own_files(file, found)
    own = b" ".join(each.text for each in found if each.file in paths)
    written = b"\n".join(read_bytes(path) for path in paths.values() if path.is_file())
    text = " ".join([os.fsdecode(without_comments_or_literals(spliced(written))), *file.command])
    names, evaluated = (frozenset(re.findall(r"\w+", each)) for each in (text, _WITHOUT_VALUE.sub(" ", text)))
    return _OwnCode(flags, None if done.returncode else words_of(own), names, evaluated)


def _own_files(file: Preprocessing, found: Sequence[Passage]) -> dict[bytes, Path]:
    """`-idirafter` and `#pragma GCC system_header` make system headers of some. The pragma spreads to includes."""
    base = Path(file.directory or "")
    system, plain = ({each.file for each in found if each.is_system is flag} for flag in (True, False))
    paths = {name: base / marked_file(name) for name in system | plain}
    joined = (word + after if word == "-idirafter" else word for word, after in pairwise(file.command))
    late = [base / word.removeprefix("-idirafter") for word in joined if word.startswith("-idirafter")]
    folders = [each for each in late if each != Path(RUNTIME) and not (each / "stdio.h").exists()]
    folders += [paths[name].parent for name in system & plain if paths[name].is_file()]
    return {name: path for name, path in paths.items() if name in plain or any(map(path.is_relative_to, folders))}
