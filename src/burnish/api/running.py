"""Running a program in the reference interpreter."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from burnish import inputs
from burnish.errors import InputError
from burnish.gc_tuning import collecting_seldom
from burnish.ir.module import Module
from burnish.semantics.interpreter.execution import Event, Execution, Limits, execute
from burnish.semantics.interpreter.libc.file_table import Console
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.random_machine import RandomMachine
from burnish.semantics.interpreter.tolerated_ub import ToleratedUB


@collecting_seldom()
def run(
    sources: inputs.Sources,
    arguments: Sequence[str] = (),
    *,
    stdin: bytes = b"",
    console: Console | None = None,
    limits: Limits = Limits(),
    strict: bool = False,
    seed: int | None = None,
    on_event: Callable[[Event], None] | None = None,
) -> Execution:
    """Run `main`. Without a `console` it reads `stdin`, and its output is in the result.

    Unless `strict`, a pointer in C that leaves its object, or that points to a packed member, gets only a warning.
    A `seed` makes the open choices as that run of `explore` does. `on_event` is shown the trace as it happens.
    """
    module = inputs.load_linked(sources, inputs.MEMORY)
    machine = _machine(module, sources, strict, seed)
    words = _command_line(sources, arguments)
    if console is not None:
        return replace(execute(machine, words, console, limits, on_event), seed=seed)
    return replace(_captured(machine, words, stdin, limits, on_event), seed=seed)


def explore(
    sources: inputs.Sources,
    arguments: Sequence[str] = (),
    *,
    runs: int = 16,
    stdin: bytes = b"",
    limits: Limits = Limits(),
    strict: bool = False,
) -> Iterator[Execution]:
    """Run once as `run` does and `runs` times with other choices. Gives the first run with each behaviour."""
    if runs < 0:
        raise InputError("the number of runs cannot be negative")
    module, words = inputs.load_linked(sources, inputs.MEMORY), _command_line(sources, arguments)
    seen = set()
    for seed in [None, *range(1, runs + 1)]:
        found = _captured(_machine(module, sources, strict, seed), words, stdin, limits)
        behaviour = found.ending, found.status, found.position, found.stdout, found.stderr
        if behaviour not in seen:
            seen.add(behaviour)
            yield replace(found, seed=seed)


def _machine(module: Module, sources: inputs.Sources, strict: bool, seed: int | None) -> Machine:
    """IR is always held to its flags and alignments."""
    machine = Machine(module) if seed is None else RandomMachine(module, seed)
    if not strict and all(Path(file).suffix == ".c" for file in sources.files):
        machine.memory.lapses = ToleratedUB()
    return machine


def _command_line(sources: inputs.Sources, arguments: Sequence[str]) -> list[bytes]:
    name = Path(sources.files[0]).stem if sources.files else "program"
    return [os.fsencode(word) for word in (name, *arguments)]


def _captured(
    machine: Machine, words: list[bytes], stdin: bytes, limits: Limits, on_event: Callable[[Event], None] | None = None
) -> Execution:
    stdout, stderr = io.BytesIO(), io.BytesIO()
    found = execute(machine, words, Console(io.BytesIO(stdin), stdout, stderr), limits, on_event)
    return replace(found, stdout=os.fsdecode(stdout.getvalue()), stderr=os.fsdecode(stderr.getvalue()))
