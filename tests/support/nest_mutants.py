"""Looks for false proofs of the rules for loop nests. Each mutant that the checker accepts is run beside its source."""

import random
from collections.abc import Iterator
from pathlib import Path

from burnish.checker.loop_nest.parallel import ParallelLoop
from burnish.checker.witness import Rejected, Step, check
from burnish.ir.model import Function, ValueMap
from burnish.ir.parser import parse_module
from burnish.options import Options
from burnish.toolchain.reoptimise import RUNTIME_FOLDER
from tests.support.compile import build, c_to_ir
from tests.support.false_proofs import Tally, accepted_mutants, proposed_steps
from tests.support.mutations import Mutator, restored
from tests.support.numeric_nests import output_of, program, without_cost_model

_SIMPLIFIED = ["-O2", "-w", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops", "-fno-strict-aliasing"]


def try_mutants(folder: Path, seed: int, count: int, tally: Tally, name: str = "nests") -> None:
    """Mutants of the schedules, bounds, guards and witness of each step of a pass, for the nest with this seed."""
    function = parse_module(c_to_ir(program([seed]), *_SIMPLIFIED)).functions[f"kernel{seed}"]
    with without_cost_model():
        steps = proposed_steps(function, Options(level=3, parallel=True, only=frozenset([name])))
    for source, step in steps[:1] if name == "parallel" else steps:
        chance, worker = random.Random(seed), step.witness.worker if isinstance(step.witness, ParallelLoop) else None
        if worker:
            del source.module.functions[worker.name]
        honest = _output(folder, source)
        mutants = [accepted_mutants(source, step, chance, count, tally)]
        mutants += [_accepted_workers(source, step, worker, chance, count, tally)] if worker else []
        for description in (each for part in mutants for each in part):
            expected = _output(folder, source) if description.endswith("both sides") else honest
            if expected is not None and _output(folder, step.target, worker) != expected:
                tally.false_proofs.append(f"{seed}: {description}")


def _accepted_workers(
    source: Function, step: Step, worker: Function, chance: random.Random, count: int, tally: Tally
) -> Iterator[str]:
    mutator = Mutator(worker, chance)
    for _ in range(count):
        edit = mutator.edit()
        tally.tried[step.witness.rule] += 1
        with restored(worker):
            edit.make(ValueMap())
            try:
                check(source, [step])
            except Rejected:
                continue
            tally.accepted[step.witness.rule] += 1
            yield f"in the worker: {edit.description}"


def _output(folder: Path, function: Function, worker: Function | None = None) -> str | None:
    module = function.module
    module.replace(function)
    if worker:
        module.replace(worker)
    text, runtime = str(module), [str(RUNTIME_FOLDER / "parallel.c"), "-lgomp"] if worker else []
    if worker:
        del module.functions[worker.name]
    return output_of([build(folder, text, "-O0", *runtime, suffix=".ll")], seconds=10)
