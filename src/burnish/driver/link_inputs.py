"""What a link reads: its arguments, its files, and the names and patterns in its scripts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from burnish.driver import bare_metal, link
from burnish.driver.command_line import CompilerInvocation
from burnish.toolchain.bundle import archive_name
from burnish.toolchain.jobs import Job

_OWN_SECTION = re.compile(r"(\*|\.[sl]?(data|bss)\b)[^/]*\.[^.]*\w[^.]*$")
_SCRIPT_FLAG = re.compile(r"(?:-d?T|--?script=?|--default-script=?)(.*)")


class LinkInputs(NamedTuple):
    """The linker's arguments, and the words of its scripts."""

    arguments: list[str]
    script_words: set[str]
    #: Where it looks for libraries and scripts.
    folders: list[str]

    def files(self) -> Iterator[str]:
        """Those that the arguments name, but for the output."""
        for before, word in pairwise(["", *self.arguments]):
            paths = [word]
            if word.startswith("-l"):
                paths = [f"{folder}/{archive_name(word)}" for folder in self.folders]
            yield from [path for path in paths if before != "-o" and Path(path).is_file()][:1]

    def words_for(self, file: str) -> set[str]:
        """The arguments that may stand for a file."""
        library = re.fullmatch(r"lib(.*)\.a", Path(file).name)
        return {file, f"-l:{Path(file).name}", *([f"-l{library[1]}"] if library else [])}

    def may_name(self, symbol: str) -> bool:
        """Whether a script has it, or a pattern for the section that `-fdata-sections` gives it and not all others."""
        patterns = (word.rpartition(".")[2] for word in self.script_words if _OWN_SECTION.match(word))
        return symbol in self.script_words or any(fnmatchcase(symbol, each) for each in patterns)

    def may_place(self, *files: str) -> bool:
        """Whether a script has a pattern for one of these files that does not stand for all."""
        patterns = (word for word in self.script_words if not fnmatchcase("/any-other.o", word))
        return any(fnmatchcase(file, pattern) for pattern in patterns for file in files)


def read_inputs(job: Job, invocation: CompilerInvocation, objects: Mapping[str, str]) -> LinkInputs:
    arguments = list(job.command[1:])
    if bare_metal.is_bare_metal(invocation):
        arguments = bare_metal.linker_arguments(job, invocation)
    elif link.links_with_zig(job, invocation):
        arguments = list(_without_system_files(arguments, {*invocation.words, *objects.values()}))
    folders = [".", *(word[2:] for word in arguments if word.startswith("-L") and word[2:]), *job.values("-L")]
    flags = zip(map(_SCRIPT_FLAG.fullmatch, arguments), arguments[1:], strict=False)
    scripts, words = [flag[1] or following for flag, following in flags if flag], set()
    for name in scripts:
        path = next((path for folder in folders if (path := Path(folder, name)).is_file()), None)
        text = re.sub(r"(?s)/\*.*?\*/", " ", path.read_text(errors="replace")) if path else ""
        scripts += [each for each in re.findall(r'\bINCLUDE\s+"?([^\s";]+)', text) if each not in scripts]
        words.update(re.findall(r'[^\s(){};:=",]+', text))
    return LinkInputs(arguments, words, folders)


def _without_system_files(arguments: Sequence[str], own: set[str]) -> Iterator[str]:
    """Zig brings its own start-up files and libraries, where clang has guessed at the system's."""
    folders = [word[2:] for word in arguments if word.startswith("-L") and {word, word[2:]} & own]
    for word in arguments:
        if word.startswith("-l"):
            is_kept = any(any(Path(folder).glob(f"lib{word[2:]}.*")) for folder in folders)
        elif word.startswith("-L"):
            is_kept = word[2:] in folders
        else:
            is_kept = word in own or not word.endswith((".o", ".a"))
        if is_kept:
            yield word
