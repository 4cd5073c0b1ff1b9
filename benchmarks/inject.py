"""`burnish inject`: trials for each CPU-second, the control campaign, and its moments against a real timer."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.harness import BURNISH, CLANG, Command, Row, Settings, build, run
from burnish import api
from burnish.inject.experiment import CodeScope
from burnish.inject.faults import REGISTERS, Flip
from burnish.inject.golden_run import Verdict
from burnish.inject.native.fault_space import FaultSpace, apply_flip
from burnish.inject.native.harness import Harness
from burnish.inject.native.process import ConfinedProcess, CpuLimitPassed, ending_of
from burnish.inject.native.syscall_numbers import Syscall
from burnish.inject.native.tracee import GATE_BUFFER

#: Each kernel's size. Its second argument, the number of rounds, is chosen to make it run for a millisecond.
KERNELS = {"crc32": 4096, "jacobi": 64, "matmul": 32}
PROBE_ROUNDS = 2000


def rows(settings: Settings) -> Iterator[Row]:
    trials = 500 if settings.quick else 3000
    for name, size in KERNELS.items():
        binary = settings.scratch / name
        build(CLANG, [settings.shared / "cases" / "harden" / f"{name}.c"], binary, ["-O2", "-g"])
        with Harness(api.experiment(binary, [str(size), str(PROBE_ROUNDS)]).program, CodeScope()) as harness:
            arguments = [str(size), str(round(PROBE_ROUNDS * 0.001 / harness.golden.seconds))]

        seconds, total = _campaign(binary, arguments, trials, "registers")
        note = "whole command, 1 ms program"
        yield Row(f"{name}: speed", trials / seconds, unit="trials/s", note=note, higher_is_better=True)
        by_timer = 100 * _corruption_rate_by_timer(binary, arguments, trials)
        note = "beside it: moments chosen by a real timer"
        yield Row(f"{name}: corruption", 100 * total["corruption"]["rate"], by_timer, unit="%", note=note)
        _, control = _campaign(binary, arguments, trials // 3, "none")
        faults = control["trials"] - control["masked"]["count"]
        yield Row(f"{name}: faults with no flip", faults, unit="trials", note=f"of {control['trials']}")


def _campaign(binary: Path, arguments: list[str], trials: int, targets: str) -> tuple[float, dict]:
    options = ["-n", str(trials), "--targets", targets, "--record", f"{binary}.{targets}", "--json"]
    finished = run(Command([*BURNISH, "inject", binary, *options, "--", *arguments]))
    return finished.seconds, json.loads(finished.stdout.splitlines()[0])


def _corruption_rate_by_timer(binary: Path, arguments: list[str], trials: int) -> float:
    """The same campaign with each run stopped after a random delay, which no replay could repeat."""
    random, verdicts = Random(0), []
    with Harness(api.experiment(binary, arguments).program, CodeScope()) as harness:
        space = FaultSpace(
            REGISTERS, harness.origin.tracee, harness.binary, harness.base, harness.counter.translator.vector_use
        )
        while len(verdicts) < trials:
            with harness.origin.fork() as process:
                process.limit_cpu(2 * random.uniform(0.05, 1) * harness.golden.seconds)  # it looks at half the limit
                process.deadline = 0
                if isinstance(ending_of(process.run), CpuLimitPassed):
                    _stop_timer(process)
                    flip, _ = space.choose(process.tracee, random)
                    verdicts.append(harness.judge(partial(_flipped_fork, process, flip)).verdict)
    return verdicts.count(Verdict.CORRUPTION) / trials


def _stop_timer(process: ConfinedProcess) -> None:
    """A timer that fires faster than the kernel can fork would make it start the fork again and again."""
    process.tracee.poke(GATE_BUFFER, bytes(32))
    process.tracee.call(Syscall.TIMER_SETTIME, 0, 0, GATE_BUFFER)


def _flipped_fork(process: ConfinedProcess, flip: Flip) -> ConfinedProcess:
    fork = process.fork()
    apply_flip(flip, fork.tracee)
    return fork
