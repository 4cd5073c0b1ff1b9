"""Looks for false proofs of the rules for loop nests. Each mutant that the checker accepts is run beside its source."""

import io
import random
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from burnish.checker.loop_nest.guarded_loop import GuardedLoop
from burnish.checker.loop_nest.parallel import RUNTIME, ParallelLoop
from burnish.checker.witness import Rejected, Step, check
from burnish.ir.model import Function, ValueMap
from burnish.ir.parser import parse_module
from burnish.options import Options
from burnish.semantics.interpreter.execution import Limits, RunEnding, execute
from burnish.semantics.interpreter.libc.file_table import Console
from burnish.semantics.interpreter.machine import Machine
from burnish.toolchain.reoptimise import RUNTIME_FOLDER
from tests.support.compile import build, c_to_ir, ir_to_module
from tests.support.false_proofs import Tally, accepted_mutants, proposed_steps
from tests.support.mutations import Mutator, restored
from tests.support.numeric_nests import output_of, program, without_cost_model

_SIMPLIFIED = ["-O2", "-w", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops", "-fno-strict-aliasing"]
#: In CPU time, so that a busy machine changes no verdict. A source that only just ends leaves its target room.
_SOURCE_SECONDS, _TARGET_SECONDS = 1, 20
_FUEL = 100_000_000


def try_mutants(folder: Path, seed: int, count: int, tally: Tally, name: str = "nests") -> None:
    """Mutants of the schedules, bounds, guards and witness of each step of a pass, for the nest with this seed."""
    function = parse_module(c_to_ir(program([seed]), *_SIMPLIFIED)).functions[f"kernel{seed}"]
    with without_cost_model():
        steps = proposed_steps(function, Options(level=3, parallel=True, only=frozenset([name])))
    output = cache(partial(_output, folder))
    steps = [(source, step) for source, step in steps if isinstance(step.witness, GuardedLoop)]
    for source, step in steps[:1] if name == "parallel" else steps:
        chance, worker = random.Random(seed), step.witness.worker if isinstance(step.witness, ParallelLoop) else None
        if worker:
            del source.module.functions[worker.name]
        mutants = [accepted_mutants(source, step, chance, count, tally)]
        mutants += [_accepted_workers(source, step, worker, chance, count, tally)] if worker else []
        for description in (each for part in mutants for each in part):
            before, after = _text(source), _text(step.target, worker)
            expected = output(before, _SOURCE_SECONDS)
            if expected is not None and output(after, _TARGET_SECONDS) != expected and not _is_undefined(before):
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


def _text(function: Function, worker: Function | None = None) -> str:
    """Of the program, with this version of the function."""
    module = function.module
    module.replace(function)
    if worker:
        module.replace(worker)
    text = str(module)
    if worker:
        del module.functions[worker.name]
    return text


def _output(folder: Path, text: str, cpu_seconds: int) -> str | None:
    runtime = [str(RUNTIME_FOLDER / "parallel.c"), "-lgomp"] if RUNTIME in text else []
    return output_of([build(folder, text, "-O0", *runtime, suffix=".ll")], cpu_seconds)


def _is_undefined(text: str) -> bool:
    """An edit of the source can make it branch on poison or leave its arrays, after which it may print anything."""
    console = Console(io.BytesIO(), io.BytesIO(), io.BytesIO())
    run = execute(Machine(ir_to_module(text)), [b"nest"], console, Limits(_FUEL))
    return run.ending is RunEnding.UNDEFINED_BEHAVIOUR
