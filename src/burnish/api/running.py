"""Running a program in the reference interpreter."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from burnish import inputs
from burnish.errors import InputError
from burnish.gc_tuning import collecting_seldom
from burnish.semantics.interpreter.execution import Event, Execution, Limits
from burnish.semantics.interpreter.exploration import Invocation
from burnish.semantics.interpreter.libc.file_table import Console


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

    Unless `strict`, a leak gets only a warning, as does a pointer in C that leaves its object or is to a packed member.
    A `seed` makes the open choices as that run of `explore` does. `on_event` is shown the trace as it happens.
    """
    invocation = _invocation(sources, arguments, limits, strict)
    return invocation.run(console, seed, on_event) if console else invocation.capture(stdin, seed, on_event)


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
    yield from _invocation(sources, arguments, limits, strict).explore(stdin, runs)


def _invocation(sources: inputs.Sources, arguments: Sequence[str], limits: Limits, strict: bool) -> Invocation:
    name = Path(sources.files[0]).stem if sources.files else "program"
    words = [os.fsencode(word) for word in (name, *arguments)]
    # IR is always held to its flags and alignments.
    is_tolerant = not strict and all(Path(file).suffix == ".c" for file in sources.files)
    return Invocation(inputs.load_linked(sources, inputs.MEMORY), words, limits, is_tolerant, fails_on_leaks=strict)
