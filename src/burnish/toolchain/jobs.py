"""The jobs that clang's driver would run for a command line, read from `clang -###`.

Burnish never interprets clang's user-facing flags. It asks for the jobs, in which every default is spelt out, and
derives its own commands from them.
"""

import os
import re
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from burnish.errors import InputError
from burnish.options import with_values

_QUOTED = r'"((?:[^"\\]|\\.)*+)"'
_JOB_LINE = re.compile(rf"^(?: \(in-process\)\n)?((?: {_QUOTED})++)\n", re.MULTILINE | re.DOTALL)
_FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
_ACTIONS = ("-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc")
_BEFORE_NAMES = ("-target-feature", "-o", "-MT", "-dependency-file")


class Job(NamedTuple):
    """One command. That of a front-end (`-cc1`) job ends with `-x LANGUAGE INPUT`."""

    command: tuple[str, ...]

    @property
    def is_cc1(self) -> bool:
        return self.command[1:2] == ("-cc1",)

    @property
    def action(self) -> str | None:
        """The flag that says which form of code the job writes. None if it only preprocesses, assembles or links."""
        return next((word for word in self.command if word in _ACTIONS), None) if self.is_cc1 else None

    @property
    def input(self) -> str:
        return self.command[-1]

    @property
    def output(self) -> str | None:
        return self.value("-o")

    def values(self, flag: str) -> list[str]:
        """The word after each `flag`."""
        return [value for word, value in zip(self.command, self.command[1:], strict=False) if word == flag]

    def value(self, flag: str) -> str | None:
        return next(reversed(self.values(flag)), None)

    def find(self, *prefixes: str) -> str | None:
        """The last word that starts with one of `prefixes`."""
        return next((word for word in reversed(self.command) if word.startswith(prefixes)), None)

    def adding(self, *flags: str) -> Self:
        """With `flags` ahead of the job's own, so that the user's have the last word."""
        return type(self)((*self.command[:2], *flags, *self.command[2:]))

    def setting(self, flag: str, value: str) -> Self:
        """With `value` after each `flag` that the job has."""
        before = ("", *self.command)
        return type(self)(tuple(value if before[i] == flag else word for i, word in enumerate(self.command)))

    def replacing(self, old: str | None, *new: str) -> Self:
        """A target's feature is no flag, although RISC-V spells one `-v`. Nor is an output's name."""
        words = zip(("", *self.command), self.command, strict=False)
        parts = (new if word == old and before not in _BEFORE_NAMES else (word,) for before, word in words)
        return type(self)(tuple(word for part in parts for word in part))

    def dropping(self, prefixes: tuple[str, ...] = (), with_value: Collection[str] = ()) -> Self:
        """Without the words that start with one of `prefixes`, nor the flags `with_value` and the word after each."""
        kept = []
        words = iter(self.command)
        for word in words:
            if word in with_value:
                next(words)
            elif not word.startswith(prefixes):
                kept.append(word)
        return type(self)(tuple(kept))

    def keeping(self, prefixes: tuple[str, ...], with_value: Collection[str]) -> Self:
        """A `-cc1` job of only the flags that `dropping` would drop. It has no action, input or output yet."""
        kept = list(self.command[:2])
        words = iter(self.command[2:])
        for word in words:
            if word in with_value:
                kept += [word, next(words)]
            elif word.startswith(prefixes):
                kept.append(word)
        return type(self)(tuple(kept))

    def reading(self, language: str, source: str) -> Self:
        return type(self)((*self.command[:-2], language, source))

    def writing_ir(self, output: Path) -> Self:
        """The job that stops at text IR. The order of use lists is kept, since code generation depends on it."""
        return self.replacing(self.action, "-emit-llvm", "-emit-llvm-uselists").setting("-o", str(output))


class JobPlan(NamedTuple):
    """What the driver answered: its jobs in order, everything else that it printed, and its exit status."""

    jobs: list[Job]
    messages: str
    status: int


def plan_jobs(command: Sequence[str], scratch: Path | None = None) -> JobPlan:
    """Ask `command`, a clang command line that has `-###`, for its jobs. Files between jobs lie in `scratch`."""
    environment = None if scratch is None else {**os.environ, "TMPDIR": str(scratch)}
    # The driver checks that each input exists, and one may be an open descriptor (`/dev/fd/63`).
    answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, close_fds=False)
    text = os.fsdecode(answer.stderr)
    jobs = [_job(line[1]) for line in _JOB_LINE.finditer(text)]
    return JobPlan(jobs, _JOB_LINE.sub("", text), answer.returncode)


def sample_job(command: Sequence[str]) -> Job:
    """The job with which `command`, clang and some flags, would compile a C file."""
    plan = plan_jobs([*command, "-###", "-c", "-x", "c", os.devnull])
    if plan.status:
        raise InputError("; ".join(re.findall(r"error: (.*)", plan.messages)))
    return next(job for job in plan.jobs if job.is_cc1)


def _job(line: str) -> Job:
    """`-I $(EMPTY) -O2` names a folder. Joined to its option, that cannot be taken for a flag."""
    words: list[str] = []
    for option in with_values(map(_unescape, re.findall(_QUOTED, line, re.DOTALL))):
        is_dashed = option[0] in _FOLDER_FLAGS and re.match("-.", option[-1])
        words += ["".join(option)] if is_dashed else option
    return Job(tuple(words))


def _unescape(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word) if "\\" in word else word
