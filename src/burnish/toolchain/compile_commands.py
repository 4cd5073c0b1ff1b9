"""Reading a compilation database: how a project's own build compiles each of its C files."""

import json
import os
import re
import shlex
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import Any

from burnish.errors import InputError, Position
from burnish.files import read_bytes

#: Flags that choose the output, write other files or add instrumentation, and the flags of `burnish cc`.
_DROPPED = re.compile(
    r"-[cSE]|--|-M.*|-Wp,-M.*|-o.+|--?save-temps.*|--?coverage|-gsplit-dwarf.*|-Rburnish|-f(no-)?burnish.*"
    r"|-f(lto|sanitize|profile|test-coverage|coverage|time-trace|save-optimization|stack-usage|syntax-only).*"
    r"|-f(harden|superopt|debug-prefix-map|file-prefix-map).*"
)
_DROPPED_WITH_VALUE = {"-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics"}


@dataclass(frozen=True)
class CompileCommand:
    #: Absolute.
    file: Path
    directory: Path
    #: The flags that bear on what the file means.
    flags: tuple[str, ...]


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
            commands.setdefault(command.file.resolve(), command)
    return commands


def _command(entry: Any, base: Path) -> CompileCommand:
    directory = base / entry["directory"]
    file = (directory / entry["file"]).resolve()
    words = entry["arguments"] if "arguments" in entry else shlex.split(entry["command"] or "")
    if "\0" in "".join(words):
        raise ValueError(words)
    # The compiler comes first, perhaps behind a launcher such as ccache.
    arguments = dropwhile(lambda word: not word.startswith(("-", "@")), words)
    flags: list[str] = []
    for word in arguments:
        if word in _DROPPED_WITH_VALUE:
            next(arguments, None)
        elif not _DROPPED.fullmatch(word) and not _is_source(word, file, directory, flags):
            flags.append(word)
    return CompileCommand(file, directory, tuple(flags))


def _is_source(word: str, file: Path, directory: Path, earlier: list[str]) -> bool:
    """Whether a word names an input. A command that compiles several files has an entry for each."""
    if word.startswith("-") or earlier[-1:] == ["-include"]:
        return False
    return word.endswith(".c") or os.path.realpath(directory / word) == str(file)
