"""The compiler that a build's command runs, and the flags that give clang its target, defaults and C library.

A database is not trusted to name programs. Only a compiler that the user's own PATH has is run, as a preprocessor.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import dropwhile
from pathlib import Path

from burnish.errors import Unsupported
from burnish.options import with_values
from burnish.toolchain.bundle import RUNTIME
from burnish.toolchain.clang import clang_command, is_host, named_target
from burnish.toolchain.predefined_macros import predefined

#: The names of compilers that take GCC's options, such as `cc`, `clang-18` and `arm-none-eabi-gcc-12.2`.
_COMPILER = re.compile(
    r"(?:(?P<prefix>.+)-)?(?P<family>g?cc|c[89]9|clang|(?:[gc]|clang|em)\+\+|emcc)"
    r"(?:-?[\d.]+)?(?:-\w+)*(?i:\.(?:exe|cmd|bat|sh|py|bin|orig|(?:br_)?real))?"
)
#: Those of them that are safe to run, with the prefix of a target: not `clang-format`, `gcc-config` or `update-gcc`.
_DRIVER = re.compile(r"(.+-)?(g?cc|c[89]9|clang|([gc]|clang)\+\+)(-?[\d.]+)?(-posix|-win32)?")
#: Compilers whose options and types are not GCC's: Microsoft's, Arm's, IAR's, TI's, Microchip's, QNX's, SDCC.
_FOREIGN_COMPILER = re.compile(
    r"(?i)(cl|clang-cl|armcc|icc(arm|avr|rx|rl78|430|8051|stm8|riscv)|armcl|tiarmclang|cl(430|2000|6x)|xc(8|16|32).*"
    r"|qcc|sdcc)(\.exe)?"
)
_SHELL = re.compile(r"(ba|da|z)?sh")
#: Programs that may take options of their own before the command that they run.
_LAUNCHER = re.compile(
    rf"{_SHELL.pattern}|python[\d.]*|perl|env|nice|time|timeout|cmake|xcrun|g?libtool|s?ccache|distcc|icecc"
)
#: Before the compiler, these end a command or leave the entry's folder.
_OTHER_COMMAND = re.compile(r".*[;&|]|-C.*|--chdir.*|chdir")
#: After it, these end its command, unless they end the value of a macro.
_LAST_WORD = re.compile(r"(?!-D|-Wp,).*[;&|]|#.*")
#: What only a shell could expand. Automake's `test -f` merely finds the source.
_EXPANSION = re.compile(r"\$[\w{(].*|`(?!test$).*")
#: These replace the compiler or its options.
_OVERRIDE = re.compile(r"(CCACHE_(?:COMPILER|CC)|CCC_OVERRIDE_OPTIONS)=.+", re.DOTALL)
_INCLUDE_VARIABLES = {"CPATH": "-I", "C_INCLUDE_PATH": "-isystem"}
#: Where toolchains keep the C library's headers, below the folder that holds `bin`.
_HEADER_FOLDERS = ("{}/libc/usr/include", "{}/sysroot/usr/include", "{}/include", "lib/{}/include")
_OTHER_LIBRARY = re.compile(r"--?specs=.*picolibc.*")
#: The targets for which GCC has the integer types of newlib.
_BARE_METAL = re.compile(r"(?!avr|msp430)(?!.*-linux).*-(elf|eabi(hf)?)")
_WIDE_ENUMS = frozenset(["-fno-short-enums", "-mabi=aapcs-linux"])
_IA32 = re.compile(r"i[3-6]86-.*")


@dataclass(frozen=True)
class BuildCompiler:
    path: str
    arguments: Sequence[str]
    #: The words before it: launchers, and assignments to the environment.
    prefix: Sequence[str] = ()

    @staticmethod
    def of(words: Sequence[str]) -> "BuildCompiler":
        """A command that names no known compiler runs a wrapper of the host's."""
        if expansion := next(filter(_EXPANSION.fullmatch, words[1:]), None):
            raise Unsupported(f"only a shell knows what {expansion} stands for")
        later = dropwhile(lambda option: not _LAST_WORD.fullmatch(" ".join(option)), with_values(words))
        # As in automake's `&& mv -f`, another command does no harm if clang would not take its options.
        if stray := next((word for word, *_ in later if word.startswith(("-", "@")) and word != "-f"), None):
            raise Unsupported(f"it is more than one command, and {stray} may not be the compiler's")
        is_launched = False
        for index, word in enumerate(words):
            name = _name(word)
            if override := _OVERRIDE.fullmatch(word):
                raise Unsupported(f"{override[1]} changes what it runs; name the files, with --cflags")
            if "=" in word and not word.startswith("-"):
                continue
            if _FOREIGN_COMPILER.fullmatch(name):
                raise Unsupported(f"{name} does not take the options of GCC and clang; name the files, with --cflags")
            if _COMPILER.fullmatch(name) and not word.startswith("-"):
                if other := next(filter(_OTHER_COMMAND.fullmatch, words[:index]), None):
                    raise Unsupported(f"with {other}, it is more than one run of a compiler in the entry's directory")
                return BuildCompiler(word, words[index + 1 :], words[:index])
            if _SHELL.fullmatch(name) and "-c" in words[index + 1 : index + 2]:
                raise Unsupported(f"it is a script for {name}, and not one run of a compiler")
            is_launched = is_launched or bool(_LAUNCHER.fullmatch(name))
            if word.startswith(("-", "@")) and not is_launched:
                break
        if hidden := next((word for word in words[1:] if _is_cross_compiler(word)), None):
            raise Unsupported(f"{_name(words[0])} is no known launcher, so its options cannot be told from {hidden}'s")
        return BuildCompiler(words[0], words[1:])

    def behind_links(self, directory: Path) -> "BuildCompiler":
        """A cross GCC keeps its target under any name, unlike clang."""
        program = self._program(directory)
        if self._triple or program is None or "clang" in program.name or not _is_cross_compiler(str(program)):
            return self
        return replace(self, path=str(program))

    @property
    def is_burnish(self) -> bool:
        return _name(self.path) == "burnish-cc" or (self.path == "cc" and "burnish" in map(_name, self.prefix[-1:]))

    def _part(self, group: str) -> str:
        found = _COMPILER.fullmatch(_name(self.path))
        return found[group] or "" if found else ""

    @property
    def _triple(self) -> str | None:
        """A prefix of several parts is a triple, even one that clang will refuse. A single word may name a wrapper."""
        if self._part("family").startswith("em"):
            return "wasm32-unknown-emscripten"
        prefix = self._part("prefix")
        return prefix if prefix and ("-" in prefix or _is_architecture(prefix)) else None

    def driver_flags(self, directory: Path) -> list[str]:
        """The language and the target that its name gives, and where a clang finds its configuration files."""
        flags = ["--driver-mode=g++"] if self._part("family").endswith("++") else []
        if self._triple and not named_target(self.arguments):
            flags.append(f"--target={_for_clang(self._triple)}")
        elif "-arch" in self.arguments[:-1] and self._part("family") and not named_target(self.arguments):
            flags.append(f"--target={self.arguments[self.arguments.index('-arch') + 1]}-apple-macos")
        if (program := self._program(directory)) and "clang" in program.name:
            flags.append(f"--config-system-dir={program.parent}")
        return flags

    def identity(self, directory: Path) -> tuple[str | None, str | None]:
        """`gcc` or `clang`, and the version of a GCC: as it says itself, or else as far as names and files tell."""
        if self.is_burnish or named_target(self.arguments):
            return "clang", None
        macros = predefined([installed]) if (installed := self.installed(directory)) else None
        if macros and "__GNUC__" in macros:
            version = ".".join(macros.get(f"__GNUC{part}__", "=0")[1:] for part in ("", "_MINOR", "_PATCHLEVEL"))
            return ("clang", None) if "__clang__" in macros else ("gcc", version)
        program = self._program(directory)
        names = [_name(self.path), *([program.name] if program else [])]
        if any(re.search(r"clang|emcc|em\+\+", name) for name in names):
            return "clang", None
        if not any(re.search(r"gcc|g\+\+", name) for name in names):
            return None, None
        named = [found[1] for name in names if (found := re.search(r"(?:cc|\+\+)-?(\d+(\.\d+)*)$", name))]
        folders = program.parent.parent.glob(f"lib/gcc/{self._triple}/[0-9]*") if program else ()
        versions = named[:1] or [folder.name for folder in folders if re.fullmatch(r"[\d.]+", folder.name)]
        return "gcc", versions[0] if len(versions) == 1 else None

    def installed(self, directory: Path) -> str | None:
        """How to run it, if the user would get the same program by typing its name."""
        name, prefix = _name(self.path), self._part("prefix")
        is_driver = _DRIVER.fullmatch(name) and (not prefix or _is_architecture(_for_clang(prefix)))
        found = shutil.which(name) if is_driver and not self.is_burnish else None
        is_same = found and Path(found).is_absolute() and Path(found).resolve() == self._program(directory)
        return found if is_same else None

    def _program(self, directory: Path) -> Path | None:
        if self.path in ("cc", "c++") and any(map(_may_have_subcommands, self.prefix[-1:])):
            return None
        program = shutil.which(directory / self.path if "/" in self.path else self.path)
        return Path(program).resolve() if program else None

    def implicit_flags(self, flags: Sequence[str], directory: Path) -> list[str]:
        """What follows the command's own `flags`: the environment's include paths, and its own defaults."""
        implicit = []
        environment = dict(word.split("=", 1) for word in self.prefix if "=" in word)
        for variable, option in _INCLUDE_VARIABLES.items():
            for folder in environment[variable].split(":") if environment.get(variable) else ():
                implicit += [option, folder or "."]
        if self._is_named_gcc(directory) and not named_target(self.arguments):
            implicit += _gcc_defaults(self._triple or "", flags)
        if self._part("family") in ("c89", "c99") and not any(flag.startswith("-std=") for flag in flags):
            implicit.append(f"-std={self._part('family')}")
        if not any(flag.startswith(("--sysroot", "-nostdinc")) for flag in flags):
            implicit += self._library_flags(directory)
        return implicit

    def _is_named_gcc(self, directory: Path) -> bool:
        """`cc` is mostly a link to it."""
        program = self._program(directory)
        names = (_COMPILER.fullmatch(name) for name in (_name(self.path), program.name if program else ""))
        return any(name and name["family"] in ("gcc", "g++") for name in names)

    def _library_flags(self, directory: Path) -> list[str]:
        """The headers of an installed cross toolchain replace the bundled ones, unless a specs file chooses others."""
        program = self._program(directory)
        if program is None or self._triple is None or any(map(_OTHER_LIBRARY.fullmatch, self.arguments)):
            return []
        root = program.parent.parent
        folders = (root / folder.format(self._triple) for folder in _HEADER_FOLDERS)
        found = next((folder for folder in folders if (folder / "stdio.h").exists()), None)
        return ["-nostdlibinc", "-idirafter", str(found)] if found else []


def _name(path: str) -> str:
    """Windows ignores case."""
    name = re.split(r"[/\\]", path)[-1]
    return name.lower() if name.lower().endswith(".exe") else name


def _for_clang(triple: str) -> str:
    """With `-march=rv64...` clang makes it 64 bits wide."""
    return re.sub("^riscv-", "riscv32-", triple)


def _may_have_subcommands(word: str) -> bool:
    """The `cc` of `zig cc` is no program."""
    return "=" not in word and not _LAUNCHER.fullmatch(_name(word))


def _is_cross_compiler(word: str) -> bool:
    found = None if word.startswith("-") or "=" in word else _COMPILER.fullmatch(_name(word))
    prefix = found and found["prefix"]
    return bool(prefix and _is_architecture(prefix) and not is_host(prefix))


def _gcc_defaults(triple: str, flags: Sequence[str]) -> list[str]:
    """Where GCC's types and arithmetic differ from clang's for the same target."""
    defaults = []
    if _BARE_METAL.fullmatch(triple):
        defaults += ["-isystem", f"{RUNTIME}/newlib"]
        if triple.startswith("arm") and _WIDE_ENUMS.isdisjoint(flags):
            defaults.append("-fshort-enums")
    elif "-ffreestanding" in flags and (not triple or "-linux-gnu" in triple):
        defaults += ["-isystem", f"{RUNTIME}/glibc"]
    width = next((flag for flag in reversed(flags) if flag in ("-m32", "-mx32", "-m64")), None)
    is_x86 = (triple or os.uname().machine).startswith("x86_64")
    is_ia32 = width == "-m32" if is_x86 else _IA32.fullmatch(triple) and width in (None, "-m32")
    if is_ia32:
        defaults += ["-isystem", f"{RUNTIME}/ia32"]
        defaults += [] if "-mfpmath=sse" in flags else ["-ffp-eval-method=extended"]
    return defaults


@cache
def _is_architecture(name: str) -> bool:
    command = [*clang_command(), f"--target={name}", "-E", "-xc", os.devnull]
    return subprocess.run(command, capture_output=True).returncode == 0
