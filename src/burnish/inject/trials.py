"""From a trial's number to its result.

A trial is a function of the experiment and its number alone. One counted process, the walker, goes through the run and
stops at each trial's moment in turn. There it forks; the fork takes the flip and runs on natively.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial
from random import Random

from burnish.errors import InputError, Position
from burnish.inject.faults import REGISTERS, Flip, Surface, Target
from burnish.inject.golden_run import Bench, Result, Scope, Verdict
from burnish.inject.process import Process, ending_of
from burnish.inject.sandbox import Program


@dataclass(frozen=True)
class Experiment:
    program: Program
    scope: Scope = Scope()  # noqa: RUF009
    #: With none, nothing is flipped, and every trial must come out masked.
    targets: tuple[Target, ...] = REGISTERS
    seed: int = 0


@dataclass(frozen=True)
class Trial:
    number: int
    #: How many instructions of the scope ran before the flip.
    moment: int
    #: The file that holds the next instruction, and that instruction's offset from the file's first mapping.
    module: str
    offset: int
    flip: Flip | None
    #: How many bits could have been hit.
    bits: int
    verdict: Verdict
    detail: str
    corrected: bool


class Injector:
    def __init__(self, experiment: Experiment, bench: Bench) -> None:
        if not bench.golden.inside:
            names = ", ".join(experiment.scope.functions)
            raise InputError(f"this run never enters {names}; it may have been inlined", Position(bench.program.path))
        self._seed, self._bench = experiment.seed, bench
        vectors = copy(bench.clock.translator.vector_use)  # faulty runs may go on to reveal more
        self._surface = Surface(experiment.targets, bench.origin.tracee, bench.binary, bench.base, vectors)

    def run(self, numbers: Iterable[int]) -> Iterator[tuple[Trial, Result]]:
        """The trials with these numbers, in the order of their moments."""
        bench, clock = self._bench, self._bench.clock
        randoms = {number: Random(f"{self._seed}/{number}") for number in numbers}
        moments = sorted((random.randrange(bench.golden.inside), number) for number, random in randoms.items())
        with bench.origin.fork() as walker:
            clock.attach(walker)
            walked = 0
            for moment, number in moments:
                # The walker stops at the start of a block; its fork goes the rest of the way.
                if ending_of(partial(clock.run, walker, moment - walked)):
                    raise InputError("the program is not deterministic: it ended early", Position(bench.program.path))
                addresses = clock.translator.blocks[walker.tracee.registers().rip].addresses
                into_block = clock.counters(walker)[0] + len(addresses)
                walked, address = moment - into_block, addresses[into_block]
                spawner = _Spawner(walker, address, self._surface, randoms[number])
                result = bench.judge(spawner)
                module, offset = clock.locate(walker, address)
                flip, bits = spawner.flip, spawner.bits
                trial = Trial(
                    number, moment, module, offset, flip, bits, result.verdict, result.detail, result.corrected
                )
                yield trial, result


@dataclass
class _Spawner:
    """Forks the walker, runs the fork up to `address` and flips a bit: the same one on every call."""

    walker: Process
    address: int
    surface: Surface
    random: Random
    flip: Flip | None = None
    bits: int = 0

    def __call__(self) -> Process:
        process = self.walker.fork()
        if process.tracee.registers().rip != self.address:
            process.run_to(self.address)
        if self.flip is None:
            self.flip, self.bits = self.surface.choose(process.tracee, self.random)
        if self.flip:
            self.flip.apply(process.tracee)
        return process
