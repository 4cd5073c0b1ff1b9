"""A program held at its entry point, its fault-free (golden) run, and the judging of faulty forks against that run."""

import hashlib
import re
import resource
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Self

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inject.binary import Binary
from burnish.inject.filesystem import STDERR, STDOUT
from burnish.inject.instruction_counter import UNLIMITED, Clock
from burnish.inject.process import Ending, OutOfTime, Process, describe, ending_of, start
from burnish.inject.sandbox import Program
from burnish.inject.system import Exited, Stuck
from burnish.inject.translate import CACHE_SIZE

DETECTION = re.compile(rb"^burnish: fault detected.*", re.MULTILINE)
CORRECTIONS = "__burnish_corrected"

# A trial hangs if it does this many times the golden run's work, plus the slack.
HANG_FACTOR = 8
SLACK_INSTRUCTIONS, SLACK_CALLS, SLACK_BYTES = 20_000_000, 1000, 1 << 20
# Trials run natively, where only CPU time can be measured. One that takes this long is run again, and counted.
SUSPECT_FACTOR, SUSPECT_SLACK_SECONDS = 2.0, 0.0005
# Counted code is slower, and first has to be translated. This limit only stops what counting cannot see.
COUNTED_FACTOR, COUNTED_SLACK_SECONDS = 100.0, 10.0
SLACK_MEMORY = CACHE_SIZE + (1 << 28)
DEFAULT_TIMEOUT = 60.0


class Verdict(StrEnum):
    MASKED = "masked"
    DETECTED = "detected"
    CRASH = "crash"
    HANG = "hang"
    CORRUPTION = "corruption"


@dataclass(frozen=True)
class Scope:
    """The code in which faults strike: named functions, the executable without its libraries, or everything."""

    functions: tuple[str, ...] = ()
    own_code: bool = False


@dataclass(frozen=True)
class Run:
    """One run to its end."""

    ending: Ending
    outputs: dict[str, bytes | None]
    #: The contents of the watched variables, if the program exited.
    variables: dict[str, bytes]

    @property
    def stdout(self) -> bytes:
        return self.outputs.get(STDOUT) or b""

    @property
    def corrections(self) -> int:
        return int.from_bytes(self.variables.get(CORRECTIONS, b""), "little")

    def difference(self, other: "Run") -> str | None:
        """Words that complete "the program ...", unless both runs leave the same behind."""
        if describe(self.ending) != describe(other.ending):
            return describe(self.ending)
        for name in sorted({*self.outputs, *other.outputs}):
            if self.outputs.get(name, ...) != other.outputs.get(name, ...):
                return f"writes something else to {name}"
        return None


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    detail: str
    run: Run

    @property
    def corrected(self) -> bool:
        return self.verdict is Verdict.MASKED and self.run.corrections > 0


@dataclass(frozen=True)
class Golden:
    """What identifies a fault-free run. Two benches with equal ones give equal trials."""

    binary: str
    #: A digest of the outputs and of the addresses at which things were loaded.
    behaviour: str
    status: int
    #: The number of instructions executed in the scope, and elsewhere.
    inside: int
    outside: int
    refused_calls: tuple[int, ...]
    counts_corrections: bool
    #: Native CPU time. It is the one measured figure.
    seconds: float = field(compare=False)


class Bench:
    """Use it in a `with` statement, from one thread."""

    def __init__(
        self,
        program: Program,
        scope: Scope,
        watch: Mapping[str, int] | None = None,
        timeout: float | None = None,
    ) -> None:
        """`watch` gives the names and sizes of variables to read at exit; `timeout` limits the golden run."""
        self.program, self.binary = program, Binary(program.path)
        self._timeout = timeout or DEFAULT_TIMEOUT
        with ExitStack() as cleanup:
            self.clock = Clock(str(Path(program.path).resolve()))
            cleanup.callback(self.clock.close)
            self.origin = cleanup.enter_context(start(program, self.clock.descriptor))
            self._loaded = self.origin.tracee.mappings()
            self.base = next(each.start for each in self._loaded if each.path == self.clock.executable)
            sizes = {CORRECTIONS: 8, **(watch or {})}
            self._watched = {name: size for name, size in sizes.items() if self.binary.variable(name) is not None}
            self._limit_scope(scope)
            self._run_golden()
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def address_of(self, variable: str) -> int:
        offset = self.binary.variable(variable)
        assert offset is not None
        return self.base + offset

    def judge(self, spawn: Callable[[], Process]) -> Result:
        """Run a faulty process to its end. `spawn` must make the same one each time."""
        with spawn() as process:
            process.limit_cpu(SUSPECT_FACTOR * self.golden.seconds + SUSPECT_SLACK_SECONDS)
            ending = ending_of(process.run)
            assert ending
            # A process that was killed has no CPU clock left to read; the timer vouches for it.
            suspect = isinstance(ending, OutOfTime) or (isinstance(ending, Exited) and process.overdue())
            run = self._collect(process, ending)
        if suspect:
            with spawn() as process:
                budget = HANG_FACTOR * (self.golden.inside + self.golden.outside) + SLACK_INSTRUCTIONS
                run = self._run_counted(process, self.golden.seconds, budget)
        return self._classify(run)

    def _classify(self, run: Run) -> Result:
        if alarm := DETECTION.search(run.outputs.get(STDERR) or b""):
            return Result(Verdict.DETECTED, alarm[0].decode(errors="replace")[:200], run)
        if not isinstance(run.ending, Exited):
            return Result(Verdict.HANG if isinstance(run.ending, Stuck) else Verdict.CRASH, describe(run.ending), run)
        difference = run.difference(self.golden_run)
        return Result(Verdict.CORRUPTION if difference else Verdict.MASKED, difference or "", run)

    def _run_counted(self, process: Process, native_seconds: float, budget: int) -> Run:
        self.clock.attach(process)
        process.limit_cpu(COUNTED_FACTOR * native_seconds + COUNTED_SLACK_SECONDS)
        ending = ending_of(lambda: self.clock.run(process, budget, budget))
        return self._collect(process, ending or Stuck("runs for too long"))

    def _collect(self, process: Process, ending: Ending) -> Run:
        watched = self._watched if isinstance(ending, Exited) else {}
        variables = {name: process.tracee.peek(self.address_of(name), size) for name, size in watched.items()}
        return Run(ending, process.system.files.outputs(), variables)

    def _limit_scope(self, scope: Scope) -> None:
        spans = [span for name in scope.functions for span in self.binary.function_spans(name)]
        if spans or scope.own_code:
            self.clock.in_scope = lambda address: any(
                address - self.base in each for each in spans or [self.binary.extent]
            )

    def _run_golden(self) -> None:
        self.golden_run, seconds, peak_memory = self._run_natively()
        # Short runs are timed several times, because the gain between two programs is weighted by the result.
        for _ in range(max(2, min(10, int(0.3 / seconds)))):
            again, again_seconds, _ = self._run_natively()
            self._expect_golden(again, "run again")
            seconds = min(seconds, again_seconds)
        with self.origin.fork() as process:
            self._expect_golden(self._run_counted(process, seconds, UNLIMITED), "run with its instructions counted")
            inside, outside = (UNLIMITED - left for left in self.clock.counters(process))
            system = process.system
        assert isinstance(self.golden_run.ending, Exited)
        layout = [(each.start, each.end) for each in self._loaded], self.origin.tracee.registers().rsp
        self.golden = Golden(
            binary=hashlib.sha256(read_bytes(Path(self.program.path))).hexdigest(),
            behaviour=hashlib.sha256(repr((layout, sorted(self.golden_run.outputs.items()))).encode()).hexdigest(),
            status=self.golden_run.ending.status,
            inside=inside,
            outside=outside,
            refused_calls=tuple(sorted(system.refused)),
            counts_corrections=CORRECTIONS in self._watched,
            seconds=seconds,
        )
        self.origin.system.most_calls = HANG_FACTOR * system.calls + SLACK_CALLS
        self.origin.system.most_bytes = HANG_FACTOR * system.bytes_written + SLACK_BYTES
        self._limit_memory(2 * peak_memory + SLACK_MEMORY)

    def _run_natively(self) -> tuple[Run, float, int]:
        """A fault-free run, its CPU seconds and its peak of address space."""
        with self.origin.fork() as process:
            process.limit_cpu(self._timeout)
            started = process.tracee.cpu_seconds()
            ending = ending_of(process.run)
            assert ending
            if isinstance(ending, OutOfTime):
                raise self._error(f"without any fault, the program takes more than {self._timeout:g} s; see --timeout")
            run = self._collect(process, ending)
            if DETECTION.search(run.outputs.get(STDERR) or b"") or run.corrections:
                raise self._error("the program reports a fault though none was injected")
            if not isinstance(ending, Exited):
                raise self._error(f"cannot inject faults: without any, the program {describe(ending)}")
            return run, process.tracee.cpu_seconds() - started, process.tracee.peak_memory()

    def _expect_golden(self, run: Run, how: str) -> None:
        if difference := run.difference(self.golden_run):
            raise self._error(f"the program is not deterministic: {how} with no fault, it {difference}")

    def _limit_memory(self, size: int) -> None:
        pid = self.origin.tracee.pid
        inherited, _ = resource.prlimit(pid, resource.RLIMIT_AS)
        if inherited == resource.RLIM_INFINITY or size < inherited:
            resource.prlimit(pid, resource.RLIMIT_AS, (size, size))

    def _error(self, cause: str) -> InputError:
        return InputError(cause, Position(self.program.path))
