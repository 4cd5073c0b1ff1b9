"""Runs the preprocessor of a build's compiler, and finds the flags that give clang the same macros."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from tempfile import TemporaryDirectory
from typing import NamedTuple

#: For each name, what follows it in a `-D` flag: any parameters, `=` and the body.
Macros = Mapping[str, str]

#: The options that may choose macros. None can name another folder, a program, a plugin or a precompiled header.
_HARMLESS = re.compile(
    r"(?!.*(plugin|pch|module))(-[mfO][\w-]*|--?std|--target|--?ansi|-pthread|-undef)(=\w[\w,+.:=-]*)?"
)
_LONGEST_WAIT_SECONDS = 20
#: Before release 10, GCC lists `__has_include` as a macro for an operator of its own.
_DEFINITION = re.compile(r"^#define (?!__has_include)(\w+)(\S*) ?(.*)", re.MULTILINE)
_LAYOUT = re.compile(r"__(SIZEOF_(SHORT|INT|LONG|LONG_LONG|POINTER|DOUBLE|LONG_DOUBLE|WCHAR_T)|BYTE_ORDER)__")


class Difference(NamedTuple):
    """One macro, as the build's compiler and as clang define it. None is undefined."""

    name: str
    built: str | None
    read: str | None

    @property
    def changes_types(self) -> bool:
        """Then no `-D` can make up for it."""
        return self.name == "__CHAR_UNSIGNED__" or (None not in self and bool(_LAYOUT.fullmatch(self.name)))

    def is_named_in(self, words: frozenset[str]) -> bool:
        """The C library derives `FP_FAST_FMA` from `__FP_FAST_FMA`, and so on. Clang's headers need clang's macros."""
        return self.name in words or (self.read is None and self.name.strip("_") in words)

    @property
    def flags(self) -> tuple[str, ...]:
        flags = [f"-U{self.name}"]
        if self.built is not None:
            flags.append(f"-D{self.name}{self.built}")
        if self.name == "__STDC_VERSION__" and (self.built, self.read) == ("=202311L", "=201710L"):
            flags.append("-std=gnu23")  # The default of GCC 15. The branches that it selects use its keywords.
        return tuple(flags)


def harmless(options: Iterable[str]) -> list[str]:
    return list(filter(_HARMLESS.fullmatch, options))


def predefined(compiler: Sequence[str], options: Sequence[str] = ()) -> Macros | None:
    """None if it refuses the options, or hangs. It gets only harmless ones, and an empty file."""
    return _ask((*compiler, *harmless(options)))


@cache
def _ask(command: tuple[str, ...]) -> Macros | None:
    definitions = _DEFINITION.findall(os.fsdecode(output_of([*command, "-w", "-dM", "-E", "-xc", os.devnull]) or b""))
    return {name: f"{parameters}={body}" for name, parameters, body in definitions} or None


def output_of(command: Sequence[str], given: str = "") -> bytes | None:
    """None if it fails, or hangs. It runs in an empty folder, which takes any file that an option makes it write."""
    with TemporaryDirectory() as scratch:
        try:
            done = subprocess.run(
                command, cwd=scratch, input=os.fsencode(given), capture_output=True, timeout=_LONGEST_WAIT_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
    return None if done.returncode else done.stdout


def differences(built: Macros, read: Macros) -> tuple[Difference, ...]:
    pairs = (Difference(name, built.get(name), read.get(name)) for name in sorted({*built, *read}))
    return tuple(each for each in pairs if each.built != each.read)
