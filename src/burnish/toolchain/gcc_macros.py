"""Has clang read the branches that the build's compiler would, in a file that tests `__clang__` or another such macro.

An installed GCC preprocesses the file itself, and clang must select the same text. Some answers of any other are not
known: its version, its own macros, and what it says to `__has_builtin`. Each that gives other code is a reading.
"""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice, pairwise, zip_longest
from pathlib import Path
from typing import NamedTuple

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.toolchain.build_compiler import BuildCompiler
from burnish.toolchain.bundle import RUNTIME, ZIG_LIBRARY
from burnish.toolchain.bundled_library import doubtful_name
from burnish.toolchain.clang import named_target
from burnish.toolchain.gcc_releases import ANY_GCC, WITHOUT_VALUE, distinct_releases
from burnish.toolchain.predefined_macros import Difference, output_of
from burnish.toolchain.preprocessed_text import passages
from burnish.toolchain.selected_text import SELECTING, Macro, Meaning, Selection, is_made_of, may_paste, tokens_of
from burnish.toolchain.source_text import spliced, without_comments_or_literals
from burnish.toolchain.uncertain_macros import Flags, clang_guesses, gcc_guesses, pasted_macro

_MOST_GUESSES = 72

_CLANG_ONLY = (
    *("__clang__", "__clang_major__", "__clang_minor__", "__clang_patchlevel__", "__clang_version__", "__llvm__"),
    *("__clang_literal_encoding__", "__clang_wide_literal_encoding__", "__is_identifier"),
)
#: GCC 13 lacks these tests, but clang's own headers need them to be defined.
_CLANG_TESTS = ("__has_feature", "__has_extension", "__has_warning")
_SHARED_TESTS = ("__has_builtin", "__has_attribute", "__has_c_attribute")
_GCC_TEST = "__has_cpp_attribute"
_HEADER_TESTS = ("__has_include", "__has_include_next", "__has_embed")
_TESTS = (*_CLANG_TESTS, *_SHARED_TESTS, _GCC_TEST, *_HEADER_TESTS)
_TESTS_AS_MACROS = "".join(f"#define {test}(x) 0\n" for test in (*_SHARED_TESTS, _GCC_TEST))
_ANY_MACRO = re.compile(
    "|".join(["__GNUC_", "__VERSION__", "__has_embed", _GCC_TEST, *_CLANG_ONLY, *_CLANG_TESTS, *_SHARED_TESTS])
)
#: With these, the C library's headers still choose only what clang can compile.
_COMPILABLE = ("-isystem", f"{RUNTIME}/gcc")
_NO_ANSWERS = ("-U__has_embed", *(f"-D{test}(x)=0" for test in _SHARED_TESTS))
#: Under `-fdirectives-only` clang prints each `-U`, but not the `-D` that may follow it.
_COMMANDED_UNDEFS = re.compile(rb'^(# \d+ "<.*\n)(?:(?:#undef .*)?\n)+', re.MULTILINE)


class Preprocessing(NamedTuple):
    #: Clang, its flags and one file, with no action.
    command: Sequence[str]
    directory: Path
    #: Each is made up for once the project names it.
    differences: Sequence[Difference]
    #: Whether the build's own compiler has listed its macros.
    is_known: bool
    #: The build's own compiler and its flags, if it is installed.
    preprocessor: Sequence[str] | None


class _OwnCode(NamedTuple):
    """What the preprocessor takes from outside the system's headers."""

    #: The further flags with which it was read.
    flags: Flags
    selection: Selection
    #: None if the file has an error.
    meaning: Meaning | None
    #: The identifiers of the files that it comes from and of the command, of which it asks whether they are defined.
    tested: frozenset[str]
    #: Those of which it may use more, and all that their macros lead to.
    evaluated: frozenset[str]

    @property
    def names(self) -> frozenset[str]:
        return self.tested | self.evaluated


def readings(files: Sequence[Preprocessing], compiler: BuildCompiler, directory: Path) -> list[list[Flags]]:
    """Further flags for each file, once for each distinct code that the compiler may see in them."""
    family, version = compiler.identity(directory)
    if family != "clang":
        files = [_without_identity(file) for file in files]
    elif all(file.is_known and not file.differences and "-nostdlibinc" not in file.command for file in files):
        return [[() for _ in files]]
    plain = [_as_built(file, ()) for file in files]
    for file, code in () if compiler.is_burnish else zip(files, plain, strict=True):
        _require_own_library(file, code)
    built = [each for each in map(_selected_by_gcc, files, plain) if each] if family == "gcc" else []
    if version and len(built) == len(files):
        return [_as_gcc_reads(files, plain, built, version)]
    names = frozenset[str]().union(*(code.names for code in plain))
    if family == "clang" and files[-1].preprocessor and not names.isdisjoint(_SHARED_TESTS):
        answers = _answers(files[-1].preprocessor, names)
        return [[_as_built(file, answers).flags for file in files]]
    versions = () if family == "clang" else [version] if version else ANY_GCC
    return _possible_readings(files, family, versions)


def _require_own_library(file: Preprocessing, code: _OwnCode) -> None:
    if name := doubtful_name(code.selection, code.names, named_target(file.command) or ""):
        cause = f"it depends on {name}, and the headers of the build's C library were not found"
        raise InputError(f"{cause}; install its toolchain, or give --sysroot in --cflags", Position(file.command[-1]))


def _selected_by_gcc(file: Preprocessing, code: _OwnCode) -> Selection | None:
    """None if it cannot be asked, or cannot read the file. Its front end would expand a name that starts with `@`."""
    source = (file.directory / file.command[-1]).absolute()
    if not file.preprocessor or source.name.startswith("@"):
        return None
    if (output := output_of([*file.preprocessor, *SELECTING, "-xc", str(source)])) is None:
        return None
    selection = Selection.of(output, file.directory, _own_folders(file), code.selection.own_files)
    # Outside a directive their answers stay unseen, so there they must count as a difference.
    return replace(selection, macros={**selection.macros, **dict.fromkeys(_TESTS, Macro((), None))})


def _as_gcc_reads(
    files: Sequence[Preprocessing], codes: Sequence[_OwnCode], built: Sequence[Selection], version: str
) -> list[Flags]:
    """The flags with which clang selects what the build's GCC has. `codes` are what it selects by itself."""
    if any(map(_difference, files, codes, built)):
        names = frozenset().union(
            *(code.names for code in codes), *(tokens_of(_text_of(each.own_files)) for each in built)
        )
        flags = (*_identity(version), *_COMPILABLE, "-U__has_embed", *_answers(files[-1].preprocessor or (), names))
        codes = [_as_built(file, flags) for file in files]
    for file, code, selection in zip(files, codes, built, strict=True):
        # An error is clang's to report.
        if code.meaning and (difference := _difference(file, code, selection)):
            cause = f"clang cannot be made to read it as the build's compiler does: they differ in {difference}"
            raise InputError(cause, Position(file.command[-1]))
    return [code.flags for code in codes]


def _difference(file: Preprocessing, code: _OwnCode, other: Selection) -> str | None:
    """The first line or macro that tells what clang has selected from what GCC has."""
    if code.meaning is None:
        return "an error"
    standard = code.selection.standard_macros | other.standard_macros
    ours, theirs = code.selection.meaning(standard), other.meaning(standard)
    for one, another in zip_longest(ours.lines, theirs.lines):
        if one != another:
            return f"`{' '.join((one or another).tokens)}`"
    names = {name for name, _ in ours.macros ^ theirs.macros}
    spelled = code.selection.used(standard, pastes=False) | other.used(standard, pastes=False) if names else ()
    # In a large file, the tokens could be pasted into almost any name. `-dU` shows the macros that its text uses.
    listing = [*(file.preprocessor or ()), "-E", "-dU", "-w", "-xc", "-"]
    if (unspelled := names.difference(spelled)) and (expanded := output_of(listing, _TESTS_AS_MACROS + other.own_text)):
        names -= unspelled.difference(tokens_of(os.fsdecode(expanded)))
    return min(names, default=None)


def _answers(compiler: Sequence[str], names: Iterable[str]) -> Flags:
    """The flags that make clang answer `__has_builtin` and its like as this compiler does, for each of the names."""
    asked = sorted(name for name in names if name.isidentifier() and name != "defined")
    question = "#if defined {0} && !defined {1}\n#if {0}({1})\nburnish{0}_{1}\n#endif\n#endif\n"
    text = "".join(question.format(test, name) for test in _SHARED_TESTS for name in asked)
    granted = re.findall(
        r"^burnish__has_\w+", os.fsdecode(output_of([*compiler, "-E", "-w", "-xc", "-"], text) or b""), re.M
    )
    tests = (f"-D{test}(x)=burnish{test}_##x" for test in _SHARED_TESTS)
    return *tests, *(f"-D{each}" for each in granted)


def _possible_readings(
    files: Sequence[Preprocessing], family: str | None, versions: Sequence[str]
) -> list[list[Flags]]:
    """For a compiler that has not read the files itself. `versions` are those of GCC that it may be."""
    as_clang = _guessed(files, (), versions, may_be_clang=family != "gcc")
    for file, code in zip(files, as_clang[0], strict=True) if versions else ():
        if code.meaning:
            _require_independence(file, code, versions)
    plain = _distinct(as_clang)
    names = {name for codes in as_clang for code in codes for name in code.names}
    if family == "clang" or not any(map(_ANY_MACRO.search, names)):
        return list(plain.values()) or [[code.flags for code in as_clang[0]]]
    identities = [
        (each, (*_identity(each), *_COMPILABLE, *answers)) for each in versions for answers in ((), _NO_ANSWERS)
    ]
    as_gcc = [codes for version, flags in identities for codes in _guessed(files, flags, [version])]
    distinct = {code: plain.get(code, flags) for code, flags in _distinct(as_gcc).items()}
    distinct = distinct if family == "gcc" else plain | distinct
    return list(distinct.values()) or [[code.flags for code in as_gcc[0]]]


def _require_independence(file: Preprocessing, code: _OwnCode, versions: Sequence[str]) -> None:
    """Refuse a file that asks what no reading answers: which headers there are, and what the library makes of GCC."""
    if not code.evaluated.isdisjoint(_HEADER_TESTS):
        raise _too_uncertain(file, "which headers there are")
    for version in {versions[0], versions[-1]} if code.selection.headers else ():
        ours, theirs = code.selection, _own_code(file, (*code.flags, *_identity(version))).selection
        standard = (ours.standard_macros | theirs.standard_macros) - code.tested
        for name in sorted(code.names - standard):
            macros = [each.macros.get(name, Macro(None, None)) for each in (ours, theirs)]
            if macros[0].tokens != macros[1].tokens and any(macro.header for macro in macros):
                raise _too_uncertain(file, f"the value of {name}")


def _distinct(ways: Sequence[Sequence[_OwnCode]]) -> dict[object, list[Flags]]:
    """The first for each code. A compiler that the first file refuses is not the build's."""
    found: dict[object, list[Flags]] = {}
    for codes in ways:
        if codes[0].meaning is not None:
            found.setdefault(tuple(code.meaning for code in codes), [code.flags for code in codes])
    return found


def _guessed(
    files: Sequence[Preprocessing], flags: Flags, versions: Sequence[str], may_be_clang: bool = False
) -> list[list[_OwnCode]]:
    """The files under each guess at the uncertain macros that they name. `versions` are those of GCC."""

    def ways(guessed: Flags, settled: frozenset[str]) -> Iterator[list[_OwnCode]]:
        codes = [_as_built(file, flags if file.is_known else (*flags, *guessed)) for file in files]
        for file, code in zip(files, codes, strict=True):
            is_uncertain = versions and not file.is_known
            if is_uncertain and (pasted := pasted_macro(code.evaluated - _commanded(file.command), file.command)):
                raise _too_uncertain(file, f"a name that `##` may make, {pasted}")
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


def gcc_identities(text: bytes) -> list[Flags]:
    """The flags with which clang passes for each GCC that this source text may tell from it."""
    code = os.fsdecode(without_comments_or_literals(spliced(text)))
    ways = [(), _NO_ANSWERS] if "__has_" in code else [()]
    identities = [(*_identity(each), *_COMPILABLE, *answers) for each in distinct_releases(code) for answers in ways]
    names = sorted(set(re.findall(r"\w+", code)) - {"__STDC_VERSION__"})
    guesses = [flags for name in names for flags in gcc_guesses(name, False, (), ANY_GCC) or ()]
    guesses += [(f"-D__has_include(x)={answer}",) for answer in (0, 1) if "__has_include" in names]
    return (identities if _ANY_MACRO.search(code) else []) + guesses


def _identity(version: str) -> Flags:
    flags = [f"-fgnuc-version={version}", f'-D__VERSION__="{version}"', *(f"-U{name}" for name in _CLANG_ONLY)]
    return *flags, *(f"-D{test}(x)=0" for test in (*_CLANG_TESTS, _GCC_TEST))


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
    done = subprocess.run([*command, *flags, *SELECTING], cwd=file.directory, input=b"", capture_output=True)
    output = _predefinitions((*command[:-1], *flags), file.directory) + _COMMANDED_UNDEFS.sub(rb"\1", done.stdout)
    selection = Selection.of(output, file.directory, _own_folders(file))
    text = " ".join([_text_of(selection.own_files), *file.command])
    evaluated = selection.reach(tokens_of(WITHOUT_VALUE.sub(" ", text)), selection.standard_macros)
    if may_paste(evaluated):
        known = (*_TESTS, *(each.name for each in file.differences))
        evaluated |= {name for name in known if is_made_of(name, evaluated)}
    meaning = None if done.returncode else selection.meaning(selection.standard_macros)
    return _OwnCode(flags, selection, meaning, frozenset(WITHOUT_VALUE.findall(text)), evaluated)


@cache
def _predefinitions(clang: tuple[str, ...], directory: Path) -> bytes:
    """The macros of the compiler and the command, which clang leaves out under `-fdirectives-only`."""
    done = subprocess.run([*clang, "-E", "-dD", "-w", "-xc", os.devnull], cwd=directory, capture_output=True)
    return b'# 1 "<built-in>"' + b"".join(each.text for each in passages(done.stdout) if each.file.startswith(b"<"))


def _text_of(files: Iterable[Path]) -> str:
    written = b"\n".join(read_bytes(path) for path in files if path.is_file())
    return os.fsdecode(without_comments_or_literals(spliced(written)))


def _own_folders(file: Preprocessing) -> list[Path]:
    """Those of `-idirafter`, which makes system headers of the project's, unless they hold a C library."""
    joined = (word + after if word == "-idirafter" else word for word, after in pairwise(file.command))
    late = (file.directory / word.removeprefix("-idirafter") for word in joined if word.startswith("-idirafter"))
    own = (each for each in late if not each.is_relative_to(ZIG_LIBRARY) and not (each / "stdio.h").exists())
    return [each.resolve() for each in own]
