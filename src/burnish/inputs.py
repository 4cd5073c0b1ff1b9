"""Loads the files that users name (C, LLVM IR, bitcode, a compilation database) as IR modules.

`Sources` says what the user named and a `Form` what the caller needs. `load` gives a module for each file and
`load_linked` one for all. To load in workers, send them the `Unit`s of `find_units`, or the text of `read_text`.
"""

import codecs
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import accumulate, pairwise
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.ir.graph import postorder
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.toolchain.build_compiler import BuildCompiler
from burnish.toolchain.bundle import RUNTIME, host_triple, optional_flags
from burnish.toolchain.clang import clang_command, named_target
from burnish.toolchain.compile_commands import CompileCommand, read_compile_commands
from burnish.toolchain.gcc_macros import Preprocessing, readings
from burnish.workers import Resources, map_items

SUFFIXES = (".c", ".ll", ".bc")
CXX_SUFFIXES = (".cpp", ".cc", ".cxx")
#: What stands for the file `-`, which is IR on standard input.
STANDARD_INPUT = Path("<stdin>")

#: How deep brackets may nest in one type or constant. Our readers recurse on them.
MAX_NESTING = 128


@dataclass(frozen=True)
class Sources:
    """What the user named."""

    files: Sequence[Path | str] = ()
    #: Flags for compiling each C file; they follow those of the database.
    cflags: Sequence[str] = ()
    #: A `compile_commands.json` or its folder. With no `files`, all of its C files are meant.
    database: Path | None = None
    #: How many files are read at once; None is one for each core.
    jobs: int | None = None

    def __post_init__(self) -> None:
        # A string is a sequence too, of letters.
        if isinstance(self.files, str | Path) or isinstance(self.cflags, str):
            raise TypeError('files and cflags are lists, as in Sources(["a.c"], ["-DNDEBUG"])')


@dataclass(frozen=True)
class Unit:
    """One file, with all that is needed to read it."""

    path: Path
    cflags: Sequence[str] = ()
    #: How the project's build compiles it, if a database says so.
    build: CompileCommand | None = None
    #: The database's later entries for it.
    other_builds: Sequence[CompileCommand] = ()
    #: Its contents, if it is no file.
    given: bytes | None = None

    @property
    def directory(self) -> Path | None:
        """Where clang must run for the flags to have their meaning."""
        return self.build.directory if self.build else None

    @property
    def data(self) -> bytes:
        return read_bytes(self.path) if self.given is None else self.given

    @cached_property
    def build_flags(self) -> Sequence[str]:
        """The flags from the database. Clang's driver is run to find them."""
        return self.build.flags() if self.build else ()

    def configurations(self) -> list["Unit"]:
        """The file in each distinct way that the build compiles it."""
        if not self.other_builds:
            return [self]
        distinct: dict[object, Unit] = {}
        for unit in (self, *(replace(self, path=build.file, build=build) for build in self.other_builds)):
            distinct.setdefault((unit.path, unit.directory, *unit.build_flags, unit.build and unit.build.macros), unit)
        return list(distinct.values())

    def clang_command(self) -> list[str]:
        """Clang for the file's target, with the database's flags and then the user's. It names no input or action."""
        flags = [*self.build_flags, *self.cflags, *optional_flags("-idirafter", RUNTIME)]
        if self.path.suffix in CXX_SUFFIXES:
            return [*clang_command(named_target(flags), cxx=True), *flags]
        if self._brings_headers(flags):
            return [*clang_command(), *flags]
        target = named_target(flags)
        width = next((flag for flag in reversed(flags) if flag in ("-m32", "-mx32", "-m64")), "-m64")
        if width != "-m64" and (triple := target or host_triple()).startswith("x86_64-") and "-linux" in triple:
            # Few machines have the C library's 32-bit headers. Other libraries' headers serve both widths.
            triple = triple.replace("x86_64", "i686") if width == "-m32" else triple.removesuffix("x32") + "x32"
            return [*clang_command(triple), *flags, "-idirafter", "/usr/include"]
        return [*clang_command(target), *flags]

    def _brings_headers(self, flags: Sequence[str]) -> bool:
        """Whether the flags choose the C library's headers, so that the bundled ones must stay out of the way."""
        roots = [flag.removeprefix("--sysroot=") for flag in flags if flag.startswith("--sysroot=")]
        roots += [root for flag, root in pairwise(flags) if flag in ("--sysroot", "-isysroot")]
        has_sysroot = any(Path(self.directory or "", root).is_dir() for root in roots)
        return has_sysroot or "-nostdinc" in flags or "-nostdlibinc" in flags

    @property
    def operand(self) -> str:
        """Its path, spelled so that clang takes it for no option."""
        return f"./{self.path}" if str(self.path).startswith(("-", "@")) else str(self.path)


def as_built(units: Sequence[Unit], build: CompileCommand | None) -> list[list[Unit]]:
    """Versions of one file, with the macros of the build's compiler: once for each distinct code that it may see."""
    if build is None:
        return [list(units)]
    builds = [unit.build or build for unit in units]
    units = [
        replace(unit, cflags=[*own.macros.instrumentation, *unit.cflags])
        for unit, own in zip(units, builds, strict=True)
    ]
    files = [_preprocessing(unit, own) for unit, own in zip(units, builds, strict=True)]
    return [
        [replace(unit, cflags=[*unit.cflags, *flags]) for unit, flags in zip(units, way, strict=True)]
        for way in readings(files, BuildCompiler.of(build.words), build.directory)
    ]


def _preprocessing(unit: Unit, build: CompileCommand) -> Preprocessing:
    directory = Path(unit.directory or "")
    own = build.preprocessor([*unit.build_flags, *unit.cflags], directory)
    command = [*unit.clang_command(), unit.operand]
    return Preprocessing(command, directory, build.macros.differences, build.macros.is_known, own)


@dataclass(frozen=True, kw_only=True)
class Form:
    """The kind of IR that a caller needs. C values keep their source names, and TBAA unless the user turns it off."""

    #: What follows `-O` when C is compiled, with line positions only. None is the front end alone, with full debug
    #: information. IR files are never optimised.
    level: str | None = None
    #: Whether local variables move to registers, in C files and in IR files.
    promote_c: bool = False
    promote_ir: bool = False
    #: Whether unoptimised C marks where locals live. The markers cost a `switch` at each early exit from a scope.
    lifetimes: bool = False
    #: Whether unoptimised C sees the C library's macros and inline functions as an optimised build does.
    library_inlines: bool = False
    #: Whether, after promotion, LLVM notes on each function what memory it touches.
    summaries: bool = False
    #: Whether unoptimised C keeps the `-O` level of the user's flags, with the macros that come with it. No LLVM pass
    #: runs even so. It replaces `library_inlines`.
    users_level: bool = False
    #: Whether C may pass and return an indeterminate `char`, as it does when it copies padding. Clang says `noundef`.
    indeterminate_bytes: bool = False
    #: Whether C++ is taken too.
    takes_cxx: bool = False
    #: Further flags for clang, which come after all others.
    flags: tuple[str, ...] = ()


#: For analyses that speak of source variables.
SSA = Form(promote_c=True, promote_ir=True)
#: The same, with each function saying what memory it touches.
SUMMARISED = Form(promote_c=True, promote_ir=True, summaries=True)
#: The same as SSA for C, while IR files stay as written: promotion refines a function, which a prover must not do.
SSA_KEEPING_IR = Form(promote_c=True)
#: For the interpreter: every variable in memory, and IR files as written.
MEMORY = Form(lifetimes=True, indeterminate_bytes=True)
#: C as `clang -O3` leaves it, and IR files as written.
OPTIMISED = Form(level="3")


@dataclass(frozen=True)
class Loaded:
    path: Path
    module: Module


def load(sources: Sources, form: Form) -> list[Loaded]:
    """A module for each file."""
    units = find_units(sources)
    texts = read_texts(units, form, sources.jobs)
    return [Loaded(unit.path, parse_file(unit.path, text)) for unit, text in zip(units, texts, strict=True)]


def load_file(path: Path, form: Form, cflags: Sequence[str] = ()) -> Module:
    return parse_file(path, read_text(Unit(path, cflags), form))


def parse_file(path: Path, text: str) -> Module:
    """The module of a file's `read_text`. The source that an IR file names may be long gone, or no file at all."""
    module = parse_module(text)
    if path.suffix != ".c":
        module.file = str(path)
    return module


def load_linked(sources: Sources, form: Form) -> Module:
    """All files as one module. Static names that clash get a suffix, and keep their debug information."""
    return parse_file(find_units(sources)[0].path, read_linked_text(sources, form))


def find_units(sources: Sources) -> list[Unit]:
    """The files meant, each once, with their flags."""
    named: dict[Path, Path] = {}
    for path in map(Path, sources.files):
        named.setdefault(path.resolve(), path)
    if sources.database is None:
        if not named:
            raise InputError("no input files")
        return [_standard_input() if str(path) == "-" else Unit(path, sources.cflags) for path in named.values()]
    commands = read_compile_commands(Path(sources.database))
    if not named and not commands:
        raise InputError("the compilation database lists no C file", Position(str(sources.database)))
    units = []
    for real, path in (named or {real: real for real in commands}).items():
        if real in commands:
            first, *others = commands[real]
            units.append(Unit(first.file, sources.cflags, first, tuple(others)))
        elif path.suffix == ".c" and path.exists():
            raise InputError(f"the compilation database {sources.database} does not list it", Position(str(path)))
        else:
            units.append(Unit(path))
    return units


@cache
def _standard_input() -> Unit:
    return Unit(STANDARD_INPUT, given=sys.stdin.buffer.read() if sys.stdin else b"")


def read_text(unit: Unit, form: Form) -> str:
    """One file as IR in LLVM's canonical printed form, which `parse_module` reads."""
    is_cxx = form.takes_cxx and unit.path.suffix in CXX_SUFFIXES
    data, is_c = unit.data if is_cxx else _read_checked(unit), is_cxx or unit.path.suffix == ".c"
    text = _compile(unit, form) if is_c else _canonical(data, unit.path)
    _check_nesting(text, unit.path)
    promote = form.promote_c if is_c else form.promote_ir
    if not (form.summaries or (promote and " = alloca " in text)):
        return text

    from burnish.toolchain import llvm

    try:
        return llvm.promote_to_ssa(text, form.summaries)
    except llvm.LlvmError as error:
        if is_c:
            raise
        # The verifier lets some malformed metadata through.
        raise InputError(f"LLVM's passes cannot process this file: {error}", Position(str(unit.path))) from None


def _canonical(data: bytes, path: Path) -> str:
    from burnish.toolchain import llvm

    if path.suffix.lower() == ".bc" and not llvm.is_bitcode(data):
        raise InputError("this is not LLVM bitcode", Position(str(path)))
    return llvm.canonicalise(data, str(path))


def read_texts(units: Sequence[Unit], form: Form, jobs: int | None = None) -> list[str]:
    """`read_text` of each file, by default on all cores."""
    if len(units) == 1:
        return [read_text(units[0], form)]
    return [outcome.unwrap() for outcome in map_items(partial(read_text, form=form), units, Resources(jobs=jobs))]


def read_linked_text(sources: Sources, form: Form) -> str:
    texts = read_texts(find_units(sources), form, sources.jobs)
    if len(texts) == 1:
        return texts[0]

    from burnish.toolchain import llvm

    return llvm.link(texts)


def _read_checked(unit: Unit) -> bytes:
    position = Position(str(unit.path))
    suffix = unit.path.suffix.lower()
    if unit.path.is_dir():
        raise InputError("this is a folder; name the files in it, or give its compilation database with -p", position)
    if unit.path.suffix == ".C":
        raise InputError("to compilers a capital .C means C++; if this is C, rename it to .c", position)
    if suffix not in SUFFIXES and unit.path.exists():
        raise InputError("expected C (.c), LLVM IR (.ll) or bitcode (.bc)", position)
    data = unit.data
    # A build may well compile an empty file, but a user who names one has made a mistake.
    if unit.directory is None and not data.removeprefix(codecs.BOM_UTF8).strip():
        raise InputError("the file is empty", position)
    if suffix == ".c" and b"\0" in data[:1024]:
        raise InputError("this is not C source: it is binary, or saved as UTF-16", position)
    return data


_STRING_OR_BRACKET = re.compile(r'"[^"]*"|[][(){}<>]')
_TYPE_DEFINITION = re.compile(r'\n(%(?:"[^"]*"|\S+)) = type (.*)')
_TYPE_NAME = re.compile(r'%(?:"[^"]*"|[-\w$.]+)')
_DEPTH_CHANGE = dict.fromkeys("[({<", 1) | dict.fromkeys("])}>", -1)


def _check_nesting(text: str, path: Path) -> None:
    """LLVM prints a type or a constant on one line, so only long lines can nest deeply."""
    long_lines = (line for line in text.split("\n") if len(line) >= 2 * MAX_NESTING)
    suspects = (line for line in long_lines if sum(map(line.count, "[({<")) > MAX_NESTING)
    if max([*map(_bracket_depth, suspects), *_named_type_depths(text)], default=0) > MAX_NESTING:
        raise InputError(f"a type or constant nests deeper than the limit of {MAX_NESTING}", Position(str(path)))


def _bracket_depth(line: str) -> int:
    return max(accumulate(_DEPTH_CHANGE.get(token, 0) for token in _STRING_OR_BRACKET.findall(line)), default=0)


def _named_type_depths(text: str) -> Iterable[int]:
    """A named type hides the brackets of its definition from the lines that use it."""
    definitions = dict(_TYPE_DEFINITION.findall(text))
    members = {name: definitions.keys() & _TYPE_NAME.findall(body) for name, body in definitions.items()}
    depths: dict[str, int] = {}
    for name in postorder(definitions, members.__getitem__):
        inner = max((depths.get(member, 0) for member in members[name]), default=0)
        depths[name] = _bracket_depth(definitions[name]) + inner
    return depths.values()


_SIGNATURE = re.compile(r"^(?:define|declare|  )[^\n]*noundef.*", re.MULTILINE)
_NOUNDEF_BYTE = re.compile(r"(?<=\bi8) noundef\b| noundef(?=(?: signext| zeroext)? i8 )")
_DIAGNOSTIC = re.compile(r"^(?:(.+?):(\d+):(\d+)|[^:\n]+): (?:fatal )?error: (.*)", re.MULTILINE)


def _compile(unit: Unit, form: Form) -> str:
    result = _run_clang(unit, form)
    if result.returncode != 0:
        raise _clang_error(result.stderr, unit)
    if not result.stdout.startswith("; ModuleID"):
        raise InputError("with these flags clang gives no IR", Position(str(unit.path)))
    # With no directory before it, a position spells the path as the user did.
    text = result.stdout.replace(', directory: "."', ', directory: ""')
    if form.indeterminate_bytes:
        return _SIGNATURE.sub(lambda line: _NOUNDEF_BYTE.sub("", line[0]), text)
    return text


def _run_clang(unit: Unit, form: Form) -> subprocess.CompletedProcess[str]:
    command = [*unit.clang_command(), *_form_flags(form), *form.flags]
    if unit.directory is None:
        command.append("-fdebug-compilation-dir=.")
    command += ["-w", "-fno-color-diagnostics", "-fno-crash-diagnostics", "-S", "-emit-llvm", "-o", "-"]
    command.append(unit.operand)
    try:
        return subprocess.run(
            command,
            cwd=unit.directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise InputError(f"cannot run clang: {error.strerror}: {error.filename}", Position(str(unit.path))) from None


def _form_flags(form: Form) -> list[str]:
    if form.level is not None:
        return [f"-O{form.level}", "-gline-tables-only", "-fno-discard-value-names"]
    flags = ["-Xclang", "-disable-llvm-passes"]
    if form.users_level:
        flags += ["-Xclang", "-disable-O0-optnone"]
    else:
        # At -O1 the front end writes TBAA and no `optnone`. The macros keep the C library's inline versions away.
        flags += ["-O1", "-U_FORTIFY_SOURCE"]
        flags += [] if form.library_inlines else ["-U__OPTIMIZE__", "-D__NO_INLINE__"]
    if not form.lifetimes:
        flags += ["-Xclang", "-disable-lifetime-markers"]
    return [*flags, "-g", "-Xclang", "-fexperimental-assignment-tracking=disabled", "-fno-discard-value-names"]


def _clang_error(diagnostics: str, unit: Unit) -> InputError:
    """Clang's first error; the later ones often only follow from it."""
    found = _DIAGNOSTIC.search(diagnostics)
    if found is None:
        return InputError(f"clang failed: {diagnostics.strip()}", Position(str(unit.path)))
    file, line, column, cause = found.groups()
    if file is None:
        return InputError(cause, Position(str(unit.path)))
    return InputError(cause, Position(str(unit.directory / file) if unit.directory else file, int(line), int(column)))
