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
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.toolchain.clang import clang_command, named_target

#: The names of compilers that take GCC's options, such as `cc`, `clang-18` and `arm-none-eabi-gcc-12.2`.
_COMPILER = re.compile(
    r"(?:(?P<prefix>.+)-)?(?P<family>g?cc|clang|(?:[gc]|clang)\+\+)(?:-?[\d.]+)?(?:-posix|-win32)?(?:\.exe)?"
)
#: Compilers whose options and types are not GCC's: Microsoft's, Arm's, IAR's, TI's, Microchip's and SDCC.
_FOREIGN_COMPILER = re.compile(
    r"(?i)(cl|clang-cl|armcc|icc(arm|avr|rx|rl78|430|8051|stm8|riscv)|armcl|cl(430|2000|6x)|xc(8|16|32).*|sdcc)(\.exe)?"
)
#: Options that choose the action, write other files or add instrumentation, and the options of `burnish cc`.
_DROPPED = re.compile(
    r"-[cSE]|-Wp,-M.*|-save-(temps|stats).*|--?coverage|-gsplit-dwarf.*|-Rburnish|-f(no-)?burnish.*|--?specs=.*"
    r"|-f(lto|sanitize|(cs-|auto-|memory-)?profile|test-coverage|coverage|time-trace|stack-usage|syntax-only).*"
    r"|-f(save-optimization|optimization-record|proc-stat|plugin|harden|superopt|(debug|file)-prefix-map).*"
)
#: The same, for options that take the next word. A precompiled header serves only the compiler that made it.
_DROPPED_WITH_VALUE = {"--serialize-diagnostics", "-Xlinker", "-Xassembler", "-include-pch", "-dependency-file"}
#: Options of GCC that change what a program means, and that clang ignores or does not know.
_UNSUPPORTED = re.compile(r"-f(unsigned-bitfields|no-signed-bitfields|sso-struct=.*|short-double)|-mint8")
#: Options of GCC that clang ignores, but has under another name.
_TRANSLATED = {"-fsingle-precision-constant": ("-Xclang", "-cl-single-precision-constant")}

#: It stands on both sides of the command's own options, which sets them apart from those that we and the driver add.
_DRIVER_ONLY = "-fdriver-only"
_UNKNOWN_OPTION = re.compile(r"error: unknown argument:? '([^']+)'")
_UNREAD_RESPONSE_FILE = re.compile(r"error: no such file or directory: '@(.*)'")
#: `-MJ` writes YAML's escapes. These are the ones that Python spells otherwise.
_YAML_ESCAPES = {r"\e": r"\x1b", r"\N": r"\x85", r"\_": r"\xa0", r"\L": r"\u2028", r"\P": r"\u2029"}


@dataclass(frozen=True)
class CompileCommand:
    #: Absolute.
    file: Path
    directory: Path
    #: The command line, compiler included.
    words: tuple[str, ...]

    def flags(self) -> list[str]:
        """The options for clang that bear on what the file means."""
        compiler, arguments = self._split()
        entries, diagnostics = self._run_driver([*_implied_flags(compiler, arguments), *arguments])
        if missing := _UNREAD_RESPONSE_FILE.search(diagnostics):
            raise self._error(f"its response file {missing[1]} does not exist")
        if not entries:
            raise self._error(f"clang cannot parse it: {diagnostics.strip()}")
        own = (entry for entry in entries if (self.directory / entry["file"]).resolve() == self.file)
        _clang, language, *words = next(own, entries[0])["arguments"]
        marks = [index for index, word in enumerate(words) if word == _DRIVER_ONLY]
        flags = list(_relevant(words[marks[0] + 1 : marks[-1]], set(_UNKNOWN_OPTION.findall(diagnostics))))
        for flag in flags:
            if _UNSUPPORTED.fullmatch(flag):
                raise self._error(f"{flag} changes the meaning of C, and clang does not support it")
            if "\N{REPLACEMENT CHARACTER}" in flag:
                raise self._error(f"the argument '{flag}' is not UTF-8")
        return flags if language == "-xc" else [*flags, language]

    def _split(self) -> tuple[str, Sequence[str]]:
        """The compiler's name and its arguments. A launcher such as `ccache` or `env` may come first."""
        for index, word in enumerate(self.words):
            name = word.rpartition("/")[2]
            if _FOREIGN_COMPILER.fullmatch(name.rpartition("\\")[2]):
                raise self._error(f"{name} does not take the options of GCC and clang; name the files, with --cflags")
            if _COMPILER.fullmatch(name):
                return name, self.words[index + 1 :]
            if word.startswith(("-", "@")):
                break
        return self.words[0], self.words[1:]

    def _run_driver(self, arguments: Sequence[str]) -> tuple[list[dict[str, Any]], str]:
        """The entries that the driver writes, and its diagnostics. It writes them in spite of errors."""
        end = arguments.index("--") if "--" in arguments else len(arguments)
        with TemporaryDirectory() as scratch:
            entries = Path(scratch, "entries")
            # The driver itself writes these two files, and of each option the last counts.
            ours = [_DRIVER_ONLY, "-MJ", str(entries), "--serialize-diagnostics", f"{scratch}/diagnostics"]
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


def _implied_flags(compiler: str, arguments: Sequence[str]) -> list[str]:
    """What the compiler's name says: its target, its language, and its defaults that are not clang's."""
    name = _COMPILER.fullmatch(compiler)
    if name is None:
        return ["--target=wasm32-unknown-emscripten"] if compiler == "emcc" else []
    flags = ["--driver-mode=g++"] if name["family"].endswith("++") else []
    target = name["prefix"]
    # A prefix of several parts is a triple, even one that clang will refuse. A single word may name a wrapper.
    if target and not named_target(arguments) and ("-" in target or _is_architecture(target)):
        flags.append(f"--target={target}")
        if "clang" not in name["family"] and re.fullmatch(r"arm[^-]*(-none|-unknown|-zephyr)?-eabi(hf)?", target):
            flags.append("-fshort-enums")
    return flags


@cache
def _is_architecture(name: str) -> bool:
    command = [*clang_command(), f"--target={name}", "-E", "-xc", os.devnull]
    return subprocess.run(command, capture_output=True).returncode == 0


def _relevant(words: Sequence[str], unknown: Collection[str]) -> Iterator[str]:
    """Without the dropped options, nor those that only GCC knows."""
    rest = iter(words)
    for word in rest:
        is_forwarded = word in ("-Xclang", "-Xpreprocessor", "-mllvm")
        option = [word, next(rest, "")] if is_forwarded else [word]
        if option[-1] in _DROPPED_WITH_VALUE:
            for _ in option:
                next(rest, None)
        elif _UNSUPPORTED.fullmatch(word) or not (word in unknown or _DROPPED.fullmatch(option[-1])):
            yield from _TRANSLATED.get(word, option)


def read_compile_commands(path: Path) -> dict[Path, CompileCommand]:
    """The first command for each C file, by the file's real path. `path` is the database or its folder."""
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
    commands: dict[Path, CompileCommand] = {}
    for number, entry in enumerate(entries, 1):
        try:
            command = _command(entry, path.absolute().parent)
        except (KeyError, TypeError, ValueError, AttributeError):
            cause = f"entry {number} needs a 'directory', a 'file', and 'arguments' or a well-quoted 'command'"
            raise InputError(cause, Position(str(path))) from None
        if command.file.suffix == ".c":
            commands.setdefault(command.file, command)
    return commands


def _command(entry: Any, base: Path) -> CompileCommand:
    directory = base / entry["directory"]
    words = entry["arguments"] if "arguments" in entry else shlex.split(entry["command"] or "")
    if not isinstance(words, list) or not words or b"\0" in os.fsencode("".join(words)):
        raise ValueError(words)
    return CompileCommand((directory / entry["file"]).resolve(), directory, tuple(words))
