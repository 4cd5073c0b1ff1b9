"""Reads a JSON compilation database (`compile_commands.json`): how a project's build compiles each of its C files.

Clang's driver parses each command. With `-fdriver-only -MJ` it writes the command back with response files expanded,
aliases resolved, and the inputs, the output and the dependency options left out.
"""

import ast
import json
import os
import re
import shlex
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from burnish.errors import InputError, Position, Unsupported
from burnish.files import read_bytes
from burnish.options import split_flags, takes_next, with_values
from burnish.toolchain.build_compiler import BuildCompiler
from burnish.toolchain.bundle import RUNTIME, burnish_header_flags, host_triple
from burnish.toolchain.clang import clang_command, named_target
from burnish.toolchain.predefined_macros import Difference, Macros, differences, harmless, predefined

#: Options that choose the action, write other files, add instrumentation or only tune, and those of `burnish cc`.
_DROPPED = re.compile(
    r"-[cSE]|-Wp,-M.*|-save-(temps|stats).*|--?coverage|-gsplit-dwarf.*|-Rburnish|-f(no-)?burnish.*|--?specs=.*"
    r"|-f(lto|sanitize|(cs-|auto-|memory-)?profile|test-coverage|coverage|time-trace|stack-usage|syntax-only).*"
    r"|-f(save-optimization|optimization-record|proc-stat|(pass-)?plugin|harden|superopt|(debug|file)-prefix-map).*"
    r"|-pg?|-m(fentry|record-mcount|nop-mcount|tune=.*|fpu=auto)|--config-(system|user)-dir=.*|--?load(-pass-plugin)?=.*"
    r"|--?(stats|info-output)-file=.*|-gen-reproducer.*|--analyze"
)
#: The same, for options that take the next word.
_DROPPED_WITH_VALUE = frozenset(
    ["--serialize-diagnostics", "-Xlinker", "-Xassembler", "-load", "-add-plugin", "-dependency-dot"]
    + ["-module-dependency-dir", "-dependency-file", "-header-include-file", "-diagnostic-log-file"]
    + ["-opt-record-file", "-serialize-diagnostic-file", "-stack-usage-file", "-split-dwarf-output"]
)
#: GCC takes the next word for these, and clang does not.
_GCCS_WITH_VALUE = frozenset(["-aux-info", "-dumpbase", "-dumpbase-ext", "-wrapper"])
_HANDING_ON = frozenset(["-Xclang", "-Xpreprocessor", "-Xarch_host", "-mllvm"])
_ADDS_TEXT = re.compile(r"-include|-imacros|-[DU].*", re.DOTALL)
_HEADER_OPTION = re.compile(r"(-[DUI]|-i(?:nclude|macros|system|quote|dirafter|sysroot)|--sysroot=?)(.*)", re.DOTALL)
#: The dependency options among those that `-Wp` hands to the preprocessor.
_PREPROCESSOR_DEPENDENCIES = re.compile(r",-(MM?D|M[FTQ]|[\w-]+-file),[^,]*|,-M[MPG]?(?=,|$)")
#: `-Wp` hands any option to the front end.
_HIDDEN_PLUGIN = re.compile(r"-Wp(,.*)?,(@|-load|-f(pass-)?plugin|-mllvm)", re.DOTALL)
#: Options of GCC that change what a program means, and that clang ignores, does not know or reads otherwise.
_UNSUPPORTED = re.compile(
    r"-f(unsigned-bitfields|no-signed-bitfields|sso-struct=.*|short-double|plan9-extensions|wide-exec-charset=.*)"
    r"|-m(int8|(96|128)bit-long-double|structure-size-boundary=(32|64)|abi=(apcs-gnu|atpcs)|fp16-format=alternative)"
    r"|-malign-double"
)
#: The same, of those that clang may not know. GCC reads `--name` as `-fname`, unless picolibc's specs file takes it.
_UNSUPPORTED_IF_UNKNOWN = re.compile(
    r"-m(short|int32|long(32|64)|31|large|long-double=.*|align-int)|-posix|--(?!specs|oslib|crt0|printf|scanf).+"
)
#: An option that clang does not know is dropped, but a shell may have made a known one of such a word.
_SHELL_SYNTAX = re.compile(r"[^=]*[;&|<>$`{\s].*", re.DOTALL)
#: In a specs file, an option that clang would have to be given too.
_MEANINGFUL_SPEC = re.compile(rb"(?<![\w-])-([DU]\w+|f(no-)?((un)?signed|short|pack|wrapv|strict)[\w-]*)")
#: Options of GCC that clang ignores or refuses, but has under another name.
_TRANSLATED = {
    "-fsingle-precision-constant": ("-Xclang", "-cl-single-precision-constant"),
    "-mfpmath=387": ("-ffp-eval-method=extended",),
    "-mbig": ("-mbig-endian",),
    "-mlittle": ("-mlittle-endian",),
}
#: In the front end's command line, the options that `__has_feature` can see.
_SANITISER = re.compile(r'"(-fsanitize=[\w,-]+|-fsanitize-coverage-[\w=-]+)"')
#: What clang and GCC add to the name of a header that they precompile.
_PRECOMPILED = (".pch", ".gch")
#: What `burnish.h` tells the compiler is no part of what a function does.
_NO_ANNOTATIONS = "-DBURNISH_ATTRIBUTE_(text)="
#: The build has compiled the file, so what only recent compilers refuse is no error.
_PERMISSIVE = ("implicit-int", "implicit-function-declaration", "int-conversion", "incompatible-pointer-types")

#: It stands on both sides of the command's own options, which sets them apart from those that we and the driver add.
_DRIVER_ONLY = "-fdriver-only"
#: It follows the options of configuration files, unless an unknown option has kept the driver from reading any.
_CONFIGURED = "-Wno-end-of-configuration"
_UNKNOWN_OPTION = re.compile(r"error: unknown argument:? '([^']+)'")
_UNREAD_RESPONSE_FILE = re.compile(r"error: no such file or directory: '@(.*)'")
#: `-MJ` writes YAML's escapes. These are the ones that Python spells otherwise.
_YAML_ESCAPES = {r"\e": r"\x1b", r"\N": r"\x85", r"\_": r"\xa0", r"\L": r"\u2028", r"\P": r"\u2029"}


def is_lost_on_clang(option: str) -> bool:
    """Whether it changes what a program means to GCC, and not, as it is spelled, to clang."""
    return bool(_UNSUPPORTED.fullmatch(option)) or option in _TRANSLATED


class _ParsedCommand(NamedTuple):
    compiler: BuildCompiler
    #: Such as `-xc`.
    language: str
    #: The options as the driver spells them, and those of them that it does not know.
    words: list[str]
    unknown: set[str]


class BuildMacros(NamedTuple):
    """What the preprocessor sees in the build, and not under a command's `flags` alone."""

    #: Further options, which show it the sanitisers and the hardening.
    instrumentation: tuple[str, ...]
    differences: tuple[Difference, ...]
    #: False if clang had to stand in for the build's compiler.
    is_known: bool


class _Option(NamedTuple):
    """With its value, and with each `-Xclang` or the like that hands it on."""

    name: str
    words: tuple[str, ...]


@dataclass(frozen=True)
class CompileCommand:
    #: Absolute. If it is a symbolic link, `#include "..."` looks beside the link.
    file: Path
    directory: Path
    #: The command line, compiler included.
    words: tuple[str, ...]
    #: For each precompiled header that the database makes, by its real path, the header that it is made from.
    precompiled: Mapping[Path, Path] = field(default_factory=dict, compare=False)

    def flags(self) -> list[str]:
        """The options for clang that bear on what the file means."""
        compiler, language, words, unknown = self._parsed
        for word in words:
            self._check(word, unknown)
        flags = list(_relevant(self._with_plain_headers(list(_options(words))), unknown))
        if (named_target(flags) or host_triple()).startswith("aarch64"):
            # It is the default, which clang calls `aapcs`.
            flags = [flag for flag in flags if flag != "-mabi=lp64"]
        flags += compiler.implicit_flags(flags, self.directory)
        flags += [f"-Wno-{warning}" for warning in _PERMISSIVE]
        return flags if language == "-xc" else [*flags, language]

    @cached_property
    def macros(self) -> BuildMacros:
        built = self._ask_compiler()
        is_known = bool(built) or self._parsed.compiler.is_burnish
        return BuildMacros(self._instrumentation(), self._differences(built), is_known)

    def _ask_compiler(self) -> Macros | None:
        installed = self._parsed.compiler.installed(self.directory)
        return predefined([installed], self._own_options()) if installed else None

    def _own_options(self) -> list[str]:
        """Without the target that clang's driver has added, if the compiler is GCC."""
        is_clang = self._parsed.compiler.identity(self.directory)[0] == "clang"
        return [each for each in _lone_options(self._parsed.words) if is_clang or not named_target([each])]

    def preprocessor(self, flags: Sequence[str], directory: Path) -> list[str] | None:
        """How to have the build's own compiler read a file as clang does with `flags`, if it is installed.

        `flags` are those of this command and of the user, and their paths start at `directory`.
        """
        compiler, _, words, _ = self._parsed
        installed = compiler.installed(self.directory)
        if not installed or named_target(flags) != named_target(words):
            return None
        built = self.flags()
        options = [*self._own_options(), *(each for each in _lone_options(flags) if each not in built)]
        return [installed, *harmless(options), *_header_options(flags, directory), "-idirafter", RUNTIME]

    def _instrumentation(self) -> tuple[str, ...]:
        compiler, _, words, unknown = self._parsed
        asked = [each for each in _options(words) if "sanitize" in each.name and each.name not in unknown]
        flags = list(_sanitisers(named_target(words), tuple(word for each in asked for word in each.words)))
        flags += [f"-fsanitize-ignorelist={RUNTIME}/everything.ignorelist"] if flags else []
        flags = [word for flag in flags for word in ("-Xclang", flag)]
        if compiler.is_burnish:
            options, _ = split_flags(words)
            flags += [*burnish_header_flags(enabled=options.enabled, hardens=options.hardens), _NO_ANNOTATIONS]
        return tuple(flags)

    def _differences(self, built: Macros | None) -> tuple[Difference, ...]:
        """Clang, with the dropped options, stands in for a compiler that cannot be asked."""
        compiler, _, words, unknown = self._parsed
        options, clang = _lone_options(words), clang_command()
        kept = _lone_options(self.flags())
        built = built or predefined(clang, [*(each for each in options if each not in unknown), *kept])
        read = predefined(clang, kept)
        found = differences(built, read) if built and read else ()
        if decisive := next((each.name for each in found if each.changes_types), None):
            raise self._error(f"{compiler.path} has other types than clang: they differ in {decisive}")
        return found

    def _with_plain_headers(self, options: Sequence[_Option]) -> Iterator[_Option]:
        """A precompiled header serves only the compiler that made it, so its source takes its place."""
        included = {(self.directory / each.words[-1]).resolve() for each in options if each.name == "-include"}
        headers = [self._source_of(each.words[-1]) for each in options if each.name == "-include-pch"]
        yield from (_Option("-include", ("-include", str(each))) for each in headers if each.resolve() not in included)
        folders = ["", *(each.words[-1].removeprefix("-I") for each in options if each.name.startswith("-I"))]
        for option in options:
            if option.name == "-include":
                yield option._replace(words=(*option.words[:-1], self._header(option.words[-1], folders)))
            elif option.name != "-include-pch":
                yield option

    def _source_of(self, precompiled: str) -> Path:
        path = self.directory / precompiled
        header = self.precompiled.get(path.resolve(), path.parent / path.stem)
        if not path.suffix or not header.is_file():
            raise self._error(f"it reads the precompiled header {precompiled}, and no entry says how that is made")
        return header.absolute()

    def _header(self, name: str, folders: Sequence[str]) -> str:
        """GCC takes `name.gch` from any folder that it searches, though the header itself may be in none."""
        paths = (self.directory / folder / f"{name}{suffix}" for folder in folders for suffix in _PRECOMPILED)
        return next((str(header) for path in paths if (header := self.precompiled.get(path.resolve()))), name)

    @cached_property
    def _parsed(self) -> _ParsedCommand:
        try:
            compiler = BuildCompiler.of(self.words).behind_links(self.directory)
        except Unsupported as error:
            raise self._error(str(error)) from None
        arguments = [*compiler.driver_flags(self.directory), *_for_clangs_driver(compiler.arguments)]
        entries, diagnostics = self._run_driver(arguments)
        if missing := _UNREAD_RESPONSE_FILE.search(diagnostics):
            raise self._error(f"its response file {missing[1]} does not exist")
        if not entries:
            raise self._error(f"clang cannot parse it: {diagnostics.strip()}")
        own = (entry for entry in entries if (self.directory / entry["file"]).resolve() == self.file.resolve())
        _clang, language, _file, *words = next(own, entries[0])["arguments"]
        marks = [index for index, word in enumerate(words) if word == _DRIVER_ONLY]
        configured = words[2 * (words[0] == "-o") : words.index(_CONFIGURED)] if _CONFIGURED in words else []
        if _CONFIGURED not in words and any(re.match("--config(=|$)", word) for word in arguments):
            raise self._error(f"clang cannot read its configuration file: {diagnostics.strip()}")
        words = configured + words[marks[0] + 1 : marks[-1]]
        return _ParsedCommand(compiler, language, words, set(_UNKNOWN_OPTION.findall(diagnostics)))

    def _check(self, word: str, unknown: Collection[str]) -> None:
        if _UNSUPPORTED.fullmatch(word) or (word in unknown and _UNSUPPORTED_IF_UNKNOWN.fullmatch(word)):
            raise self._error(f"{word} changes the meaning of C, and clang does not support it")
        if word in unknown and _SHELL_SYNTAX.fullmatch(word):
            raise self._error(f"only a shell knows what {word} stands for")
        if word == "-fmodules":
            raise self._error("-fmodules changes how headers are read; name the files, with --cflags")
        if _HIDDEN_PLUGIN.match(word):
            raise self._error(f"{word} may load a plugin")
        if "\N{REPLACEMENT CHARACTER}" in word:
            raise self._error(f"the argument '{word}' is not UTF-8")
        specs = self.directory / word.partition("=")[2]
        is_specs = word.startswith(("-specs=", "--specs=")) and specs.is_file()
        if is_specs and (option := _MEANINGFUL_SPEC.search(read_bytes(specs))):
            raise self._error(f"{specs.name} adds {option[0].decode()}, and clang reads no specs file")

    def _run_driver(self, arguments: Sequence[str]) -> tuple[list[dict[str, Any]], str]:
        """The entries that the driver writes, and its diagnostics. It writes them in spite of errors."""
        end = arguments.index("--") if "--" in arguments else len(arguments)
        with TemporaryDirectory() as scratch:
            entries, last_configuration = Path(scratch, "entries"), Path(scratch, "last.cfg")
            last_configuration.write_text(_CONFIGURED)
            # The driver itself writes these two files, and of each option the last counts.
            ours = [_DRIVER_ONLY, "-MJ", str(entries), "--serialize-diagnostics", f"{scratch}/diagnostics"]
            ours += [f"--config={last_configuration}", "-gen-reproducer=off"]
            command = [*clang_command(), _DRIVER_ONLY, *arguments[:end], *ours, *arguments[end:], str(self.file)]
            try:
                result = subprocess.run(command, cwd=self.directory, stdin=subprocess.DEVNULL, capture_output=True)
            except OSError as error:
                raise self._error(f"{error.strerror}: {error.filename}") from None
            text = entries.read_text(encoding="utf-8") if entries.exists() else ""
        text = re.sub(r"\\.", lambda escape: _YAML_ESCAPES.get(escape[0], escape[0]), text)
        return ast.literal_eval(f"[{text}]"), re.sub(r"\x1b\[[\d;]*m", "", os.fsdecode(result.stderr))

    def _error(self, cause: str) -> InputError:
        return InputError(f"cannot use its command in the compilation database: {cause}", Position(str(self.file)))


@cache
def _sanitisers(target: str | None, options: tuple[str, ...]) -> tuple[str, ...]:
    """What the driver makes of these options for the front end. It says so in spite of errors."""
    if not options:
        return ()
    command = [*clang_command(target), *options, "-###", "-E", "-xc", os.devnull]
    return tuple(_SANITISER.findall(os.fsdecode(subprocess.run(command, capture_output=True).stderr)))


def _for_clangs_driver(arguments: Sequence[str]) -> Iterator[str]:
    """Respells what it would misread."""
    words = iter(arguments)
    for word in words:
        if word in _GCCS_WITH_VALUE:
            next(words, "")
        elif word in ("-specs", "--specs"):
            yield f"{word}={next(words, '')}"
        elif takes_next(word):
            yield from (word, *islice(words, 1))
        elif word.startswith("-Wc,"):  # Libtool hands these to the compiler.
            yield from word.split(",")[1:]
        elif not word.startswith("-Wp,"):
            yield word
        # Clang would drop all that follows a dependency option in the same word.
        elif (kept := _PREPROCESSOR_DEPENDENCIES.sub("", word)) != "-Wp":
            yield kept


def _options(words: Sequence[str]) -> Iterator[_Option]:
    rest = with_values(words)
    for option in rest:
        if option[0] in _HANDING_ON:
            name = option[-1]
            has_value = takes_next(name) or name in _DROPPED_WITH_VALUE
            yield _Option(name, option + next(rest, ()) if has_value else option)
        else:
            yield _Option(option[0], option)


def _lone_options(words: Sequence[str]) -> list[str]:
    return [each.name for each in _options(words) if len(each.words) == 1]


def _header_options(flags: Sequence[str], directory: Path) -> Iterator[str]:
    """Those that define macros and find headers. No value starts with `@`, which GCC's front end would expand."""
    parts = (part for flag in flags for part in (flag.split(",")[1:] if flag.startswith("-Wp,") else [flag]))
    words = (word for word in parts if word not in ("-Xclang", "-Xpreprocessor"))
    for word in words:
        if word == "-nostdinc":
            yield word
        elif found := _HEADER_OPTION.fullmatch(word):
            option, value = found[1], found[2] or next(words, "")
            path = (directory / value).absolute()
            if option in ("-D", "-U"):
                yield from [option + value] if re.match(r"\w", value) else []
            elif option in ("-include", "-imacros") and not path.exists():
                yield from [option, value] if re.match(r"\w", value) else []
            elif not path.is_relative_to(RUNTIME):
                yield from ["-isysroot" if "sysroot" in option else option, str(path)]


def _relevant(options: Iterable[_Option], unknown: Collection[str]) -> Iterator[str]:
    """Without the dropped options, nor those that only GCC knows. The driver puts those behind `-Xclang` last."""
    for name, words in sorted(options, key=lambda each: each.words[0] == "-Xclang"):
        if words[0] in _TRANSLATED:
            yield from _TRANSLATED[name]
        elif _ADDS_TEXT.fullmatch(name):
            # Behind `-Xclang`, as CMake puts it, it would act again when preprocessed text is compiled.
            yield from ("-Xpreprocessor" if word == "-Xclang" else word for word in words)
        elif not (words[0] in unknown or name in _DROPPED_WITH_VALUE or _DROPPED.fullmatch(name)):
            yield from words


def read_compile_commands(path: Path) -> dict[Path, list[CompileCommand]]:
    """The commands for each C file, by the file's real path. `path` is the database or its folder."""
    if path.is_dir():
        path = path / "compile_commands.json"
    try:
        entries = json.loads(read_bytes(path).decode("utf-8-sig", "surrogateescape"))
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", Position(str(path), error.lineno, error.colno)) from None
    except RecursionError:
        raise InputError("not a compilation database: it is nested too deeply", Position(str(path))) from None
    except ValueError:
        raise InputError("not a compilation database: it holds a huge number", Position(str(path))) from None
    if not isinstance(entries, list):
        raise InputError("not a compilation database: expected a list of commands", Position(str(path)))
    commands: dict[Path, list[CompileCommand]] = {}
    precompiled: dict[Path, Path] = {}
    for number, entry in enumerate(entries, 1):
        try:
            command = _command(entry, path.absolute().parent, precompiled)
        except (KeyError, TypeError, ValueError, AttributeError):
            cause = f"entry {number} needs a 'directory', a 'file', and 'arguments' or a well-quoted 'command'"
            raise InputError(cause, Position(str(path))) from None
        # Bear may list clang's run of its own front end, and CMake lists the making of a precompiled header.
        if command.file.suffix == ".c" and {"-cc1", "c-header"}.isdisjoint(command.words):
            commands.setdefault(command.file.resolve(), []).append(command)
        elif command.file.suffix != ".c":
            outputs = (word for flag, word in pairwise(command.words) if flag == "-o" and word.endswith(_PRECOMPILED))
            precompiled |= {(command.directory / output).resolve(): command.file for output in outputs}
    return commands


def _shell_words(command: str) -> list[str]:
    return shlex.split(command.replace("\\\n", "").replace("\n", " ; "))


def _command(entry: Any, base: Path, precompiled: Mapping[Path, Path]) -> CompileCommand:
    directory = base / entry["directory"]
    words = entry["arguments"] if "arguments" in entry else _shell_words(entry["command"] or "")
    if not isinstance(words, list) or not words or b"\0" in os.fsencode("".join(words)):
        raise ValueError(words)
    file = directory / entry["file"]
    return CompileCommand(file.parent.resolve() / file.name, directory, tuple(words), precompiled)
