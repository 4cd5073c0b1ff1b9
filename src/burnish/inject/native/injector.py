"""Runs fault-injection trials on a native program, each from its number alone.

One counted process, the walker, goes through the run and stops at each trial's moment in turn. There it forks; the fork
takes the flip and runs on natively.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial
from random import Random

from burnish.errors import InputError, Position
from burnish.inject.experiment import Experiment
from burnish.inject.faults import Flip
from burnish.inject.golden_run import Verdict
from burnish.inject.native.fault_space import FaultSpace, apply_flip, invert_vectors
from burnish.inject.native.harness import Harness, Judgement
from burnish.inject.native.liveness import RegisterLiveness
from burnish.inject.native.process import ConfinedProcess, ending_of
from burnish.inject.trials import Trial, trial_random


class NativeInjector:
    def __init__(self, experiment: Experiment, timeout: float | None) -> None:
        self._seed = experiment.seed
        self._harness = harness = Harness(experiment.program, experiment.scope, timeout=timeout)
        self.golden = harness.golden
        vectors = copy(harness.counter.translator.vector_use)  # faulty runs may go on to reveal more
        self._space = FaultSpace(experiment.targets, harness.origin.tracee, harness.binary, harness.base, vectors)
        self._liveness = RegisterLiveness(harness.counter, harness.origin.tracee, self._shows_unused_vectors())

    def _shows_unused_vectors(self) -> bool:
        """Whether the output depends on what the vector registers held at the entry point."""

        def spawn() -> ConfinedProcess:
            process = self._harness.origin.fork()
            invert_vectors(process.tracee)
            return process

        return self._harness.judge(spawn).verdict is not Verdict.MASKED

    def close(self) -> None:
        self._harness.close()

    def run(self, numbers: Iterable[int], prune: bool) -> Iterator[Trial]:
        return (trial for trial, _ in self._walk(numbers, prune))

    def replay(self, number: int) -> tuple[Trial, bytes]:
        [(trial, judgement)] = self._walk([number], prune=False)
        return trial, judgement.run.stdout

    def _walk(self, numbers: Iterable[int], prune: bool) -> Iterator[tuple[Trial, Judgement]]:
        """The trials with these numbers, in the order of their moments."""
        harness, counter = self._harness, self._harness.counter
        randoms = {number: trial_random(self._seed, number) for number in numbers}
        moments = sorted((random.randrange(self.golden.inside), number) for number, random in randoms.items())
        with harness.origin.fork() as walker:
            counter.attach(walker)
            walked = 0
            for moment, number in moments:
                # The walker stops at the start of a block; its fork goes the rest of the way.
                if ending_of(partial(counter.run, walker, moment - walked)):
                    raise InputError("the program is not deterministic: it ended early", Position(harness.program.path))
                addresses = counter.translator.blocks[walker.tracee.registers().rip].addresses
                index = counter.counters(walker)[0] + len(addresses)
                walked = moment - index
                spawner = _Spawner(walker, addresses[index], self._space, randoms[number])
                yield self._trial(number, moment, spawner, addresses[0], index, prune)

    def _trial(
        self, number: int, moment: int, spawner: "_Spawner", block: int, index: int, prune: bool
    ) -> tuple[Trial, Judgement]:
        harness = self._harness
        if self._space.is_fixed:
            spawner.choose(spawner.walker)
        is_pruned = prune and spawner.flip is not None and self._liveness.is_dead(spawner.flip, block, index)
        judgement = Judgement(Verdict.MASKED, "", harness.golden_run) if is_pruned else harness.judge(spawner)
        crosses_call = False
        if spawner.flip and judgement.verdict is Verdict.CORRUPTION:
            function = harness.binary.symbol_at(block - harness.base)
            starts_function = function is not None and function.start == block - harness.base
            crosses_call = self._liveness.crosses_call(spawner.flip, block, index, starts_function)
        module, offset = harness.counter.locate(spawner.walker, spawner.address)
        trial = Trial(
            number=number,
            moment=moment,
            module=module,
            offset=offset,
            flip=spawner.flip,
            bits=spawner.bits,
            verdict=judgement.verdict,
            detail=judgement.detail,
            corrected=judgement.corrected,
            pruned=is_pruned,
            crosses_call=crosses_call,
        )
        return trial, judgement


@dataclass
class _Spawner:
    """Forks the walker, runs the fork up to `address` and flips a bit: the same one on every call."""

    walker: ConfinedProcess
    address: int
    space: FaultSpace
    random: Random
    flip: Flip | None = None
    bits: int = 0

    def choose(self, process: ConfinedProcess) -> None:
        if self.flip is None:
            self.flip, self.bits = self.space.choose(process.tracee, self.random)

    def __call__(self) -> ConfinedProcess:
        process = self.walker.fork()
        if process.tracee.registers().rip != self.address:
            process.run_to(self.address)
        self.choose(process)
        if self.flip:
            apply_flip(self.flip, process.tracee)
        return process
