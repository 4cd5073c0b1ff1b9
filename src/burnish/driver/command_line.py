"""From the user's arguments to Burnish's options and a clang command line.

Only Burnish's own flags and the few that choose the toolchain (target, link-time optimisation) are looked at here.
"""

import codecs
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from burnish.files import is_pipe
from burnish.options import Options, is_own_flag, split_flags, with_values
from burnish.toolchain.bundle import ZIG_EXECUTABLE, burnish_header_flags, optional_flags, version_flags
from burnish.toolchain.clang import clang_command, is_host, named_target, users_clang
from burnish.toolchain.jobs import Job, plan_jobs

#: With one of these the user supplies the target's headers and libraries.
_OWN_SYSTEM_FLAGS = ("--sysroot", "--gcc-toolchain", "--gcc-install-dir")
_NO_HEADER_FLAGS = ("-nostdinc", "-nostdlibinc")
#: A quotation that is not closed runs to the end of the file.
_RESPONSE_QUOTING = r"""\\(.)|"((?:\\.|[^"\\])*)"?|'((?:\\.|[^'\\])*)'?"""
_RESPONSE_WORD = rf"""(?s)(?:{_RESPONSE_QUOTING}|[^\s"'\\])+"""


class CompilerInvocation(NamedTuple):
    options: Options
    cxx: bool
    #: Clang, and the flags that Burnish puts ahead of the user's.
    clang: list[str]
    #: The user's arguments for clang. A response file stays one unless a flag had to be taken out of it.
    arguments: list[str]
    #: The same with every response file expanded.
    words: list[str]
    #: The target, if it is not the host and only the bundled toolchain has its libraries.
    cross_target: str | None

    @property
    def flags(self) -> list[str]:
        return _without_values(self.words)

    def command(self, *flags: str) -> list[str]:
        return [*self.clang, *flags, *self.arguments]

    def job_for_c(self) -> Job:
        """How this command line would read a C file. A job on IR or preprocessed text is told of no headers."""
        plan = plan_jobs(self.command("-###", "-fsyntax-only", "-x", "c", os.devnull, "-x", "none"))
        return next(job for job in plan.jobs if job.is_cc1)


def read_command_line(arguments: Sequence[str], cxx: bool) -> CompilerInvocation:
    arguments = list(_without_pipes(arguments))
    options, words = split_flags(_expand(arguments))
    options = replace(options, threads="-lpthread" in words)

    def is_withheld(word: str) -> bool:
        # A link-time optimiser would merge the copies that hardening makes, so hardened code goes out as machine code.
        return is_own_flag(word) or (options.hardens and word.startswith("-flto"))

    target = _cross_target(words)
    wants_headers = not any(word in _NO_HEADER_FLAGS for word in _without_values(words))
    flags = header_flags(options) + (version_flags(words) if options.enabled else [])
    if _needs_bundled_linker(_without_values(words)):
        flags += ["-fuse-ld=lld", f"--ld-path={ZIG_EXECUTABLE}"]
    clang = [*clang_command(target if wants_headers else None, cxx), *optional_flags(*flags)]
    words = list(_withhold(words, is_withheld))
    libraries = ["-lgomp"] if options.parallel and not _links_openmp(words) else []
    kept = list(_withhold(arguments, is_withheld))
    end = kept.index("--") if "--" in kept else len(kept)
    kept[end:end] = optional_flags(*libraries) if libraries else []
    return CompilerInvocation(options, cxx, clang, kept, [*words, *libraries], target)


def _without_values(words: Sequence[str]) -> list[str]:
    return [flag for flag, *_ in with_values(words)]


def _links_openmp(words: Sequence[str]) -> bool:
    """Clang then adds a library. A second would answer the program's calls, and know nothing of its threads."""
    switches = [word for word in words if word.partition("=")[0] in ("-fopenmp", "-fno-openmp")]
    return bool(switches) and switches[-1] != "-fno-openmp"


def header_flags(options: Options) -> list[str]:
    return burnish_header_flags(enabled=options.enabled, hardens=options.hardens)


def planning_command(invocation: CompilerInvocation) -> list[str]:
    """With `-###`, and the colours that clang would have chosen had it seen the terminal."""
    if not sys.stderr.isatty() or os.environ.get("TERM", "dumb") == "dumb" or os.environ.get("NO_COLOR"):
        return invocation.command("-###")
    command = invocation.command("-###", *optional_flags("-fcolor-diagnostics"))
    return ["-fcolor-diagnostics" if word == "-fdiagnostics-color=auto" else word for word in command]


def _without_pipes(arguments: Sequence[str]) -> Iterator[str]:
    """A response file that is a pipe can be read only once, so its words take its place."""
    for argument in arguments:
        words = list(_expand([argument]))
        for word in words if any(map(_is_piped, words)) else [argument]:
            yield from _response_words(Path(word[1:]).read_bytes()) if _is_piped(word) else [word]


def _is_piped(word: str) -> bool:
    return word.startswith("@") and is_pipe(Path(word[1:]))


def _expand(arguments: Sequence[str], open_files: frozenset[str] = frozenset()) -> Iterator[str]:
    """Replace each `@FILE` by its words. One that is missing or includes itself is left for clang to report."""
    for argument in arguments:
        if argument.startswith("@") and argument not in open_files and os.access(argument[1:], os.R_OK):
            file = Path(argument[1:])
            if file.is_file():
                yield from _expand(_response_words(file.read_bytes()), open_files | {argument})
                continue
        yield argument


def _response_words(content: bytes) -> list[str]:
    """As in clang, the text may be UTF-16, and a zero byte ends its word."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16", "replace") if is_wide else content.decode("utf-8-sig", "surrogateescape")
    return [_unquote(word[0]).partition("\0")[0] for word in re.finditer(_RESPONSE_WORD, text)]


def _unquote(word: str) -> str:
    """Undo GNU quoting, in which, unlike the shell's, a backslash escapes inside single quotes too."""
    return re.sub(f"(?s){_RESPONSE_QUOTING}", lambda m: m[1] or re.sub(r"(?s)\\(.)", r"\1", m[2] or m[3] or ""), word)


def _withhold(arguments: Sequence[str], is_withheld: Callable[[str], bool]) -> Iterator[str]:
    expansions = [list(_expand([argument])) for argument in arguments]
    drops = (is_withheld(option[0]) for option in with_values(chain(*expansions)) for _ in option)
    for argument, words in zip(arguments, expansions, strict=True):
        kept = [word for word in words if not next(drops)]
        yield from [argument] if kept == words else kept


def _cross_target(words: list[str]) -> str | None:
    target = named_target(words)
    if not target or is_host(target) or users_clang() or any(word.startswith(_OWN_SYSTEM_FLAGS) for word in words):
        return None
    return target


def _needs_bundled_linker(words: list[str]) -> bool:
    """The system's linker cannot read LLVM 22's bitcode, and the system may have no LLD."""
    if users_clang():
        return False
    return any(word.startswith("-flto") for word in words) or ("-fuse-ld=lld" in words and not shutil.which("ld.lld"))
