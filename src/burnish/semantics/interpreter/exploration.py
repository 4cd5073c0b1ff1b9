"""Runs a program under the default choices or under seeded random ones, and collects its distinct behaviours."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from burnish.ir.module import Module
from burnish.semantics.interpreter.execution import Event, Execution, Limits, execute
from burnish.semantics.interpreter.libc.file_table import Console
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.random_machine import RandomMachine
from burnish.semantics.interpreter.tolerated_ub import ToleratedUB


@dataclass(frozen=True)
class Invocation:
    module: Module
    #: The program's `argv`.
    arguments: Sequence[bytes]
    limits: Limits
    #: Whether the cases of `tolerated_ub` give only a warning.
    is_tolerant: bool
    fails_on_leaks: bool

    def run(self, console: Console, seed: int | None, on_event: Callable[[Event], None] | None = None) -> Execution:
        machine = Machine(self.module) if seed is None else RandomMachine(self.module, seed)
        if self.is_tolerant:
            machine.memory.tolerated = ToleratedUB()
        found = replace(execute(machine, self.arguments, console, self.limits, on_event), seed=seed)
        return found.failing_on_leaks() if self.fails_on_leaks else found

    def capture(self, stdin: bytes, seed: int | None, on_event: Callable[[Event], None] | None = None) -> Execution:
        """A run whose output is in the result."""
        stdout, stderr = io.BytesIO(), io.BytesIO()
        found = self.run(Console(io.BytesIO(stdin), stdout, stderr), seed, on_event)
        return replace(found, stdout=os.fsdecode(stdout.getvalue()), stderr=os.fsdecode(stderr.getvalue()))

    def explore(self, stdin: bytes, runs: int) -> Iterator[Execution]:
        """The first run with each behaviour, among the default one and those with the seeds 1 to `runs`."""
        seen = set()
        for seed in [None, *range(1, runs + 1)]:
            found = self.capture(stdin, seed)
            behaviour = found.ending, found.status, found.position, found.stdout, found.stderr
            if behaviour not in seen:
                seen.add(behaviour)
                yield found
