"""A program held at its entry point, its fault-free (golden) run, and the judging of faulty forks against that run."""

import hashlib
import resource
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inject.binary import Binary
from burnish.inject.experiment import CodeScope, Command
from burnish.inject.golden_run import CORRECTIONS, DEFAULT_TIMEOUT, DETECTION, HANG_FACTOR, Golden, Verdict
from burnish.inject.intervals import FEWEST_SAMPLES
from burnish.inject.native.filesystem import STDERR, STDOUT
from burnish.inject.native.instruction_counter import UNLIMITED, InstructionCounter
from burnish.inject.native.process import ConfinedProcess, CpuLimitPassed, Ending, describe, ending_of, start
from burnish.inject.native.system import Exited, Stuck
from burnish.inject.native.translate import CACHE_SIZE

SLACK_INSTRUCTIONS, SLACK_CALLS, SLACK_BYTES = 20_000_000, 1000, 1 << 20
# Trials run natively, where only CPU time can be measured. One that takes this long is run again, and counted.
SUSPECT_FACTOR, SUSPECT_SLACK_SECONDS = 2.0, 0.0005
# Counted code is slower, and first has to be translated. This limit only stops what counting cannot see.
COUNTED_FACTOR, COUNTED_SLACK_SECONDS = 100.0, 10.0
SLACK_MEMORY = CACHE_SIZE + (1 << 28)
# The golden run is timed for about this long, up to so many times.
TIMING_SECONDS, MOST_TIMINGS = 0.3, 11


@dataclass(frozen=True)
class NativeRun:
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

    def difference(self, other: "NativeRun") -> str | None:
        """Words that complete "the program ...", unless both runs leave the same behind."""
        if describe(self.ending) != describe(other.ending):
            return describe(self.ending)
        for name in sorted({*self.outputs, *other.outputs}):
            if self.outputs.get(name, ...) != other.outputs.get(name, ...):
                return f"writes something else to {name}"
        return None


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    detail: str
    run: NativeRun

    @property
    def corrected(self) -> bool:
        return self.verdict is Verdict.MASKED and self.run.corrections > 0


class Harness:
    """Use it in a `with` statement, from one thread."""

    def __init__(
        self,
        program: Command,
        scope: CodeScope,
        watch: Mapping[str, int] | None = None,
        timeout: float | None = None,
    ) -> None:
        """`watch` gives the names and sizes of variables to read at exit; `timeout` limits the golden run."""
        self.program, self.binary = program, Binary(program.path)
        self._timeout = timeout or DEFAULT_TIMEOUT
        with ExitStack() as cleanup:
            self.counter = InstructionCounter(str(Path(program.path).resolve()))
            cleanup.callback(self.counter.close)
            self.origin = cleanup.enter_context(start(program, self.counter.descriptor))
            self._loaded = self.origin.tracee.mappings()
            self.base = next(each.start for each in self._loaded if each.path == self.counter.executable)
            sizes = {CORRECTIONS: 8, **(watch or {})}
            self._watched = {name: size for name, size in sizes.items() if self.binary.variable(name) is not None}
            self._limit_scope(scope)
            self._run_golden()
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    def address_of(self, variable: str) -> int:
        offset = self.binary.variable(variable)
        assert offset is not None
        return self.base + offset

    def judge(self, spawn: Callable[[], ConfinedProcess]) -> Judgement:
        """Run a faulty process to its end. `spawn` must make the same one each time."""
        with spawn() as process:
            process.limit_cpu(SUSPECT_FACTOR * self.golden.seconds + SUSPECT_SLACK_SECONDS)
            ending = ending_of(process.run)
            assert ending
            # A process that was killed has no CPU clock left to read; the timer vouches for it.
            suspect = isinstance(ending, CpuLimitPassed) or (isinstance(ending, Exited) and process.overdue())
            run = self._collect(process, ending)
        if suspect:
            with spawn() as process:
                budget = HANG_FACTOR * (self.golden.inside + self.golden.outside) + SLACK_INSTRUCTIONS
                run = self._run_counted(process, self.golden.seconds, budget)
        return self._classify(run)

    def _classify(self, run: NativeRun) -> Judgement:
        if alarm := DETECTION.search(run.outputs.get(STDERR) or b""):
            return Judgement(Verdict.DETECTED, alarm[0].decode(errors="replace")[:200], run)
        if not isinstance(run.ending, Exited):
            return Judgement(
                Verdict.HANG if isinstance(run.ending, Stuck) else Verdict.CRASH, describe(run.ending), run
            )
        difference = run.difference(self.golden_run)
        return Judgement(Verdict.CORRUPTION if difference else Verdict.MASKED, difference or "", run)

    def _run_counted(self, process: ConfinedProcess, native_seconds: float, budget: int) -> NativeRun:
        self.counter.attach(process)
        process.limit_cpu(COUNTED_FACTOR * native_seconds + COUNTED_SLACK_SECONDS)
        ending = ending_of(lambda: self.counter.run(process, budget, budget))
        return self._collect(process, ending or Stuck("runs for too long"))

    def _collect(self, process: ConfinedProcess, ending: Ending) -> NativeRun:
        watched = self._watched if isinstance(ending, Exited) else {}
        variables = {name: process.tracee.peek(self.address_of(name), size) for name, size in watched.items()}
        return NativeRun(ending, process.system.files.outputs(), variables)

    def _limit_scope(self, scope: CodeScope) -> None:
        spans = [span for name in scope.functions for span in self.binary.function_spans(name)]
        if spans or scope.own_code:
            self.counter.in_scope = lambda address: any(
                address - self.base in each for each in spans or [self.binary.extent]
            )

    def _run_golden(self) -> None:
        self.golden_run, seconds, peak_memory = self._run_natively()
        # The gain between two programs is weighted by their times, and its bound by their spread.
        timings = [seconds]
        while len(timings) < max(FEWEST_SAMPLES, min(MOST_TIMINGS, TIMING_SECONDS / seconds)):
            again, again_seconds, _ = self._run_natively()
            self._expect_golden(again, "run again")
            timings.append(again_seconds)
        seconds = min(timings)
        with self.origin.fork() as process:
            self._expect_golden(self._run_counted(process, seconds, UNLIMITED), "run with its instructions counted")
            inside, outside = (UNLIMITED - left for left in self.counter.counters(process))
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
            timings=tuple(timings),
            base=self.base,
        )
        self.origin.system.most_calls = HANG_FACTOR * system.calls + SLACK_CALLS
        self.origin.system.most_bytes = HANG_FACTOR * system.bytes_written + SLACK_BYTES
        self._limit_memory(2 * peak_memory + SLACK_MEMORY)

    def _run_natively(self) -> tuple[NativeRun, float, int]:
        """A fault-free run, its CPU seconds and its peak of address space."""
        with self.origin.fork() as process:
            process.limit_cpu(self._timeout)
            started = process.tracee.cpu_seconds()
            ending = ending_of(process.run)
            assert ending
            if isinstance(ending, CpuLimitPassed):
                raise self._error(f"without any fault, the program takes more than {self._timeout:g} s; see --timeout")
            run = self._collect(process, ending)
            if DETECTION.search(run.outputs.get(STDERR) or b"") or run.corrections:
                raise self._error("the program reports a fault though none was injected")
            if not isinstance(ending, Exited):
                raise self._error(f"cannot inject faults: without any, the program {describe(ending)}")
            return run, process.tracee.cpu_seconds() - started, process.tracee.peak_memory()

    def _expect_golden(self, run: NativeRun, how: str) -> None:
        if difference := run.difference(self.golden_run):
            raise self._error(f"the program is not deterministic: {how} with no fault, it {difference}")

    def _limit_memory(self, size: int) -> None:
        pid = self.origin.tracee.pid
        inherited, _ = resource.prlimit(pid, resource.RLIMIT_AS)
        if inherited == resource.RLIM_INFINITY or size < inherited:
            resource.prlimit(pid, resource.RLIMIT_AS, (size, size))

    def _error(self, cause: str) -> InputError:
        return InputError(cause, Position(self.program.path))
