"""Runs LLVM's passes, in clang, in the user's `opt` or in the bundled linker, and gives the module after each."""

import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from burnish.errors import InputError, Position
from burnish.toolchain import llvm
from burnish.toolchain.bundle import ZIG_EXECUTABLE
from burnish.toolchain.clang import LLVM_MAJOR

#: LLVM prints nothing after such a pass, so its change shows only in the next dump, or in the output.
UNANNOUNCED = "a pass that removes a loop"
_PRINTING = ("-print-changed", "-print-module-scope")
_BANNER = re.compile(r"\*\*\* IR Dump (?:At Start|After (.+?) on (.+?)) \*\*\*")
_RUN_LINE = re.compile(r"RUN:((?:.*\\\n)*.*)")
#: What a test's command says of its input, its output and its reports.
_PLUMBING = re.compile(r".*%|\d?[<>]|-$|--?(S$|o$|disable-output|debug|stats|pass-remarks|print-)")
#: The options that `opt` has of its own, as the linker spells them. All others are LLVM's.
_IN_THE_LINKER = {"passes": "--lto-newpm-passes=", "aa-pipeline": "--lto-aa-pipeline=", "mcpu": "--plugin-opt=mcpu="}


class Dump(NamedTuple):
    #: The pass after which it was taken, and what that ran on.
    name: str
    scope: str
    text: str


def clang_dumps(command: Sequence[str], file: Path, directory: Path | None) -> Iterator[Dump]:
    """The whole module at the start, after each pass that changed it, and at the end."""
    with TemporaryDirectory() as folder:
        output = Path(folder) / "optimised.ll"
        flags = ["-w", "-g0", "-fno-discard-value-names", *_for_llvm(_PRINTING), "-S", "-emit-llvm", "-o", str(output)]
        yield from _printed([*command, *flags, file.absolute()], file, directory)
        yield Dump(UNANNOUNCED, "", output.read_text(encoding="utf-8", errors="replace"))


def opt_dumps(text: str, flags: Sequence[str], file: Path, opt: str | None) -> Iterator[Dump]:
    """The same of a module under these flags of `opt`. With no `opt`, the bundled linker runs the passes."""
    with TemporaryDirectory() as folder:
        given, output = Path(folder) / "input", Path(folder) / "output"
        if opt is None:
            yield from _printed([*_linker(text, flags, given), "-o", output], file)
            yield Dump(UNANNOUNCED, "", llvm.canonicalise(output.read_bytes(), str(file)))
            return
        given.write_text(text, encoding="utf-8", errors="surrogateescape")
        version = _version(opt)
        for dump in _printed([opt, *flags, *_PRINTING, given, "-S", "-o", output], file):
            yield dump if version == LLVM_MAJOR else dump._replace(text=_converted(dump.text, file, version))
        yield Dump(UNANNOUNCED, "", _converted(output.read_bytes(), file, version))


def lit_flags(test: str) -> list[list[str]]:
    """Of each distinct command in a test's RUN lines that gives the test itself to `opt`."""
    found: dict[tuple[str, ...], None] = {}
    for line in _RUN_LINE.findall(test):
        lexer = shlex.shlex(re.sub(r"\\\n.*?RUN:", " ", line), posix=True, punctuation_chars="|")
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            words = list(takewhile(lambda word: not word.startswith("|"), lexer))
        except ValueError as error:
            raise InputError(f"cannot read the line RUN:{line}: {error}") from None
        if words[:1] == ["opt"] and any(word.lstrip("<") == "%s" for word in words):
            found[tuple(word for word in words[1:] if not _PLUMBING.match(word))] = None
    return list(map(list, found))


def _for_llvm(flags: Sequence[str]) -> list[str]:
    return [word for flag in flags for word in ("-mllvm", flag)]


def _linker(text: str, flags: Sequence[str], bitcode: Path) -> list[str | Path]:
    """A relocatable link keeps all that is exported. Only with `--save-temps` does it keep the names of values."""
    command: list[str | Path] = [ZIG_EXECUTABLE, "ld.lld", "-r", bitcode, "--lto-emit-llvm", "--save-temps=opt"]
    settings = {}
    for flag in re.split(r"\0(?=-)", "\0".join(flags)):
        name, _, value = flag.replace("\0", "=").lstrip("-").partition("=")
        name, value = ("passes", f"default<{name}>") if re.fullmatch("O[0-3sz]", name) else (name, value)
        settings[name := "passes" if name == "p" else name] = value
        if name in _IN_THE_LINKER:
            command.append(_IN_THE_LINKER[name] + value)
        elif name not in ("mtriple", "data-layout", "verify-each"):
            command += _for_llvm([f"-{name}={value}" if value else f"-{name}"])
    if not settings.get("passes"):
        raise InputError(f"`opt {shlex.join(flags)}` names no pipeline")
    bitcode.write_bytes(llvm.targeted_bitcode(text, settings.get("mtriple", ""), settings.get("data-layout", "")))
    return [*command, *_for_llvm(_PRINTING)]


def _version(opt: str) -> int:
    try:
        banner = subprocess.run([opt, "--version"], capture_output=True, text=True, check=False).stdout
    except OSError as error:
        raise InputError(f"cannot run {opt}: {error.strerror}") from None
    if (found := re.search(r"LLVM version (\d+)", banner)) is None:
        raise InputError(f"{opt} is not LLVM's opt")
    return int(found[1])


def _converted(text: str | bytes, file: Path, version: int) -> str:
    try:
        return llvm.canonicalise(text, str(file))
    except InputError as error:
        raise InputError(llvm.with_version(error.cause, version), Position(str(file))) from None


def _printed(command: Sequence[str | Path], file: Path, directory: Path | None = None) -> Iterator[Dump]:
    with subprocess.Popen(
        command,
        cwd=directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        banner, lines = None, list[str]()
        for line in process.stderr or ():
            if line.startswith("*** "):
                if banner and lines:
                    yield Dump(banner[1] or "", banner[2] or "", "".join(lines))
                banner, lines = _BANNER.match(line), []
            else:
                lines.append(line)
    if process.returncode:
        complaints = (line.strip() for line in lines if re.search(r"(?i)error|unknown|assert", line))
        cause = next(complaints, f"status {process.returncode}")
        raise InputError(f"LLVM failed while it ran the passes: {cause}", Position(str(file)))
    if banner and lines:
        yield Dump(banner[1] or "", banner[2] or "", "".join(lines))
