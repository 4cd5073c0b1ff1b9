"""One version of a C project: its files, and the flags with which each of them reads that version's own headers."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from burnish.errors import InputError, Position
from burnish.inputs import Unit
from burnish.toolchain.build_compiler import BuildCompiler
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
    + ["dirent", "dlfcn", "netdb", "poll", "pthread", "sched", "setjmp", "syslog", "termios", "wchar", "wctype"]
)


def _entries_below(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", ".hg", ".svn")]
        yield from (Path(parent, name) for name in (*folders, *names))


def files_below(folder: Path) -> list[Path]:
    """Relative to it."""
    return sorted(path.relative_to(folder) for path in _entries_below(folder) if path.is_file())


def database_in(folder: Path) -> Path | None:
    return next((folder / name for name in _DATABASES if (folder / name).is_file()), None)


class Configuration(NamedTuple):
    """One way in which a C file is compiled."""

    unit: Unit
    build: CompileCommand | None

    @property
    def compiler(self) -> tuple[object, ...] | None:
        """What its predefined macros depend on, besides the unit's flags."""
        if self.build is None:
            return None
        return *BuildCompiler.of(self.build.words).identity(self.build.directory), self.build.macros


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
        own = {path: each for file, each in commands.items() if (path := self.relative(file))}
        if self.database and not own:
            raise InputError("it lists no C file of this project; name another with -p", Position(str(self.database)))
        return own

    @cached_property
    def folder_links(self) -> dict[Path, Path]:
        """Where each symbolic link to a folder leads."""
        links = (path for path in _entries_below(self.root) if path.is_symlink() and path.is_dir())
        return {path.relative_to(self.root): self.relative(path) or path.resolve() for path in links}

    def foreign_files(self) -> Iterator[Path]:
        """Those in its folder that are not its own, and those outside it to which the user's flags lead."""
        yield from (self.root.absolute() / path for path in sorted({*files_below(self.root)} - {*self.files}))
        options = ((_PATH_OPTION.fullmatch(flag), following) for flag, following in pairwise([*self.cflags, ""]))
        named = (match[2] or following for match, following in options if match and "sysroot" not in match[1])
        for path in (Path(name).absolute() for name in named if name and not self.relative(Path(name))):
            yield from [path] if path.is_file() else (path / each for each in files_below(path))

    def is_built(self, path: Path) -> bool:
        return self.database is None or path in self._commands

    def words(self, path: Path) -> list[str]:
        """Of the commands that the database has for a file."""
        return [word for command in self._commands.get(path, ()) for word in command.words]

    def spelled_builds(self, path: Path) -> list[object]:
        """Its compilers and flags, with no mention of where this version lies."""
        root = re.compile(rf"^(--[\w-]+=|-fmacro-prefix-map=)?{re.escape(str(self.root))}(?=/|$)")
        return [
            (each.compiler, [root.sub(r"\1", flag) for flag in each.unit.cflags]) for each in self.configurations(path)
        ]

    def configurations(self, path: Path) -> list[Configuration]:
        """Each that is distinct."""
        own = [*self._rerooted(self.cflags, Path.cwd()), f"-fmacro-prefix-map={self.root}{os.sep}="]
        found = [
            Configuration(Unit(self.root / path, (*self._rerooted(each.flags(), each.directory), *own)), each)
            for each in self._commands.get(path, ())
        ]
        distinct = {(each.unit.cflags, each.compiler): each for each in found}
        return [*distinct.values()] or [
            Configuration(Unit(self.root / path, (*own, *self._guessed_includes(path))), None)
        ]

    def relative(self, path: Path) -> Path | None:
        """To the version that it really lies in."""
        real = path.resolve()
        return next((real.relative_to(home) for home in self._real_homes if real.is_relative_to(home)), None)

    @cached_property
    def _real_homes(self) -> list[Path]:
        """The innermost first."""
        return sorted((home.resolve() for home in self.homes), reverse=True)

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
        options = [self.root / (self.relative(directory / path) or path), directory / path]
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
