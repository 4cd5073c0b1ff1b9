"""One version of a C project: its files, and the flags with which each of them reads that version's own headers."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from burnish.inputs import Unit
from burnish.toolchain.compile_commands import CompileCommand, read_compile_commands

_DATABASES = ("compile_commands.json", "build/compile_commands.json")
_PATH_OPTION = re.compile(
    r"(-I|-isystem|-iquote|-idirafter|-include|-imacros|-isysroot|--sysroot=?|--include(?:-directory)?(?:=|$))(.*)",
    re.DOTALL,
)
#: A folder that has one of these would hide the C library's header from `#include <...>`.
_LIBRARY_HEADERS = frozenset(
    ["assert", "ctype", "endian", "errno", "fcntl", "features", "float", "inttypes", "limits", "locale", "math"]
    + ["signal", "stdarg", "stdbool", "stddef", "stdint", "stdio", "stdlib", "string", "strings", "time", "unistd"]
)


def files_below(folder: Path) -> list[Path]:
    """Relative to it, and without hidden folders."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name).relative_to(folder) for name in names if Path(parent, name).is_file()]
    return sorted(found)


def database_in(folder: Path) -> Path | None:
    return next((folder / name for name in _DATABASES if (folder / name).is_file()), None)


@dataclass(frozen=True)
class Project:
    root: Path
    #: Relative to the root.
    files: Sequence[Path]
    #: The folders that hold a version of it. A path into one, in the flags or the database, means this version's.
    homes: Sequence[Path]
    cflags: Sequence[str] = ()
    database: Path | None = None

    @cached_property
    def _commands(self) -> dict[Path, list[CompileCommand]]:
        commands = read_compile_commands(self.database) if self.database else {}
        return {path: each for file, each in commands.items() if (path := self._relative(file))}

    def is_built(self, path: Path) -> bool:
        return self.database is None or path in self._commands

    def words(self, path: Path) -> list[str]:
        """Of the commands that the database has for a file."""
        return [word for command in self._commands.get(path, ()) for word in command.words]

    def spelled_flags(self, path: Path) -> list[list[str]]:
        """Its flags, with no mention of where this version lies."""
        return [[flag.replace(str(self.root), "") for flag in unit.cflags] for unit in self.units(path)]

    def units(self, path: Path) -> list[Unit]:
        """A C file, in each distinct way that it is compiled."""
        own = [*self._rerooted(self.cflags, Path.cwd()), f"-fmacro-prefix-map={self.root}{os.sep}="]
        builds = [(*self._rerooted(each.flags(), each.directory),) for each in self._commands.get(path, ())]
        ways = [(*flags, *own) for flags in dict.fromkeys(builds)] or [(*own, *self._guessed_includes(path))]
        return [Unit(self.root / path, flags) for flags in ways]

    def _relative(self, path: Path) -> Path | None:
        real, homes = path.resolve(), sorted((home.resolve() for home in self.homes), reverse=True)
        return next((real.relative_to(home) for home in homes if real.is_relative_to(home)), None)

    def _rerooted(self, flags: Sequence[str], directory: Path) -> Iterator[str]:
        rest = iter(flags)
        for flag in rest:
            if not (match := _PATH_OPTION.fullmatch(flag)):
                yield flag
                continue
            option, value = match[1], match[2] or next(rest, "")
            if value == "-Xclang":
                value, option = next(rest, ""), f"{option} -Xclang"
            path = str(self._own(value, directory))
            yield from [option + path] if option.endswith("=") else [*option.split(), path]

    def _own(self, path: str, directory: Path) -> Path:
        """A relative path that leads into no version is tried from the root. One that leads nowhere is left alone."""
        options = [self.root / (self._relative(directory / path) or path), directory / path]
        return next((each for each in options if each.exists()), Path(path))

    @cached_property
    def _header_folders(self) -> dict[Path, bool]:
        """Each with whether `#include <...>` may look there. One above them serves `#include "folder/header.h"`."""
        headers = [path for path in self.files if path.suffix == ".h"]
        hiding = {path.parent for path in headers if path.stem in _LIBRARY_HEADERS}
        hiding |= {path.parent.parent for path in headers if path.parent.name in ("sys", "bits")}
        folders = {folder for path in headers for folder in (path.parent, path.parent.parent, Path())}
        return {folder: folder not in hiding for folder in sorted(folders)}

    def _guessed_includes(self, path: Path) -> Iterator[str]:
        """Every folder with headers: those nearest to the file first, and of those the outermost."""

        def distance(folder: Path) -> tuple[int, int]:
            return -len({folder, *folder.parents} & {*path.parents}), len(folder.parts)

        for folder in sorted(self._header_folders, key=distance):
            yield from ("-I" if self._header_folders[folder] else "-idirafter", str(self.root / folder))
