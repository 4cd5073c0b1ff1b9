"""Prints the IR after each pass and the CPU time that each takes, on request, to standard error as LLVM does."""

import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from burnish.findings import Remark
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.ir.printer import print_function
from burnish.options import ALL_PASSES, Options
from burnish.pass_manager import Context, Pass, Proposal


@dataclass
class Instrumentation:
    options: Options
    #: CPU seconds by the name of a pass or of another step, in the order of first use.
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        started = _cpu_seconds()
        try:
            yield
        finally:
            self.seconds[name] = self.seconds.get(name, 0.0) + _cpu_seconds() - started

    def run_pass(self, name: str, run: Pass, function: Function, context: Context) -> Iterator[Proposal | Remark]:
        """Run a function pass. The manager checks each proposal while this waits, so that time is the pass's too."""
        with self.timing(name):
            yield from run(function, context)
        if context.latest(function) is not function:
            self.print_after(name, context.latest(function))

    def print_after(self, name: str, result: Function | Module) -> None:
        if not self.options.print_after.isdisjoint([name, ALL_PASSES]):
            subject, text = (
                (result.name, print_function(result)) if isinstance(result, Function) else ("[module]", result)
            )
            _write(f"; *** IR Dump After {name} on {subject} ***\n{text}\n")

    def print_times(self, subject: str) -> None:
        if self.options.time_passes and self.seconds:
            rows = [*self.seconds.items(), ("total", sum(self.seconds.values()))]
            _write("".join([f"{subject}: CPU seconds by pass\n", *(f"{time:8.3f}  {name}\n" for name, time in rows)]))
        self.seconds.clear()


def _cpu_seconds() -> float:
    """With those of finished child processes, since LLVM runs in one."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _write(text: str) -> None:
    sys.stderr.write(text.encode(errors="surrogateescape").decode(errors="backslashreplace"))
    sys.stderr.flush()
