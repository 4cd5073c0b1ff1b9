"""Runs fault-injection trials on emulated firmware, each from its number alone."""

from collections.abc import Iterable, Iterator

import numpy as np

from burnish.inject.binary import Binary
from burnish.inject.emulated.ending import Halted
from burnish.inject.emulated.fault_space import EmulatedFaultSpace
from burnish.inject.emulated.golden_run import GoldenRun
from burnish.inject.emulated.processor import NEVER, Register
from burnish.inject.experiment import Experiment
from burnish.inject.faults import Flip
from burnish.inject.golden_run import Golden, Verdict
from burnish.inject.trials import Trial, trial_random

#: About what the emulator does; it only decides the size of batches.
_INSTRUCTIONS_PER_SECOND = 1e8


class EmulatedInjector:
    def __init__(self, experiment: Experiment, timeout: float | None) -> None:
        assert experiment.board is not None
        self._experiment, self._binary = experiment, Binary(experiment.program.path)
        spans = [span for name in experiment.scope.functions for span in self._binary.function_spans(name)]
        self.golden_run = run = GoldenRun(self._binary, experiment.board, timeout)
        self._space = EmulatedFaultSpace(experiment.targets, run.machine.processor.registers, run.image, run.liveness)
        addresses = run.liveness.addresses
        in_scope = [(span.start <= addresses) & (addresses < span.stop) for span in spans]
        #: The moments in the scope, counted over the whole run.
        self._moments = np.flatnonzero(np.any(in_scope, axis=0)) if spans else range(run.length)
        (binary, behaviour), ending = run.fingerprints(), run.outcome.ending
        self.golden = Golden(
            binary=binary,
            behaviour=behaviour,
            status=run.status,
            inside=len(self._moments),
            outside=run.length - len(self._moments),
            refused_calls=(),
            counts_corrections=run.counter is not None,
            seconds=run.length / _INSTRUCTIONS_PER_SECOND,
            halts_at=self._binary.describe(ending.address) if isinstance(ending, Halted) else "",
        )

    def close(self) -> None:
        pass

    def run(self, numbers: Iterable[int], prune: bool) -> Iterator[Trial]:
        return (self._trial(number, prune, show=False)[0] for number in numbers)

    def replay(self, number: int) -> tuple[Trial, bytes]:
        return self._trial(number, prune=False, show=True)

    def whole_run_moment(self, moment: int) -> int:
        """The number of all the instructions that run before a trial's flip, given its moment in the scope."""
        return self.golden_run.liveness.boundary(int(self._moments[moment]))

    def _trial(self, number: int, prune: bool, show: bool) -> tuple[Trial, bytes]:
        run, random = self.golden_run, trial_random(self._experiment.seed, number)
        drawn = random.randrange(self.golden.inside)
        moment = self.whole_run_moment(drawn)
        flip, register = self._space.choose(random) if self._space.bits else (None, None)
        is_pruned = prune and flip is not None and self._is_dead(flip, register, moment)
        outcome = run.outcome
        if not is_pruned:
            run.go_to(moment)
            if flip and register:
                run.machine.processor.flip(register, flip.bit)
            elif flip:
                run.machine.engine.flip_byte(int(flip.location, 16), 1 << flip.bit)
            # A control trial is there to show that a whole run from its moment comes out right.
            outcome = run.finish(may_rejoin=prune and flip is not None)
        verdict, detail = run.judge(outcome)
        trial = Trial(
            number=number,
            moment=drawn,
            module=self._binary.path,
            offset=int(run.liveness.addresses[moment]),
            flip=flip,
            bits=self._space.bits,
            verdict=verdict,
            detail=detail,
            corrected=verdict is Verdict.MASKED and outcome.corrections > 0,
            pruned=is_pruned,
            crosses_call=verdict is Verdict.CORRUPTION and self._crosses_call(register, moment),
        )
        return trial, run.text(outcome.output) if show else b""

    def _is_dead(self, flip: Flip, register: Register | None, moment: int) -> bool:
        liveness = self.golden_run.liveness
        if register is None:
            return bool(liveness.next_reads(np.array([int(flip.location, 16)], np.uint32), moment)[0] == NEVER)
        return register.slot is not None and liveness.live_range(register.slot, moment) is None

    def _crosses_call(self, register: Register | None, moment: int) -> bool:
        """Whether the register holds an argument or a result: it is next used in another function than it last was."""
        run = self.golden_run
        if register is None or register.slot not in run.machine.processor.instruction_set.arguments:
            return False
        assert register.slot is not None
        uses = run.liveness.live_range(register.slot, moment) or ()
        return len({self._binary.symbol_at(int(run.liveness.addresses[use])) for use in uses}) > 1
