"""Looks for false proofs of the lock-step rule. Each mutant that the checker accepts is run beside its source."""

import random
import subprocess
from pathlib import Path

from burnish.ir.model import Function
from burnish.ir.parser import parse_module
from burnish.options import Options
from tests.support.compile import build, c_to_ir
from tests.support.false_proofs import Tally, accepted_mutants, proposed_steps
from tests.support.numeric_nests import program, without_cost_model

_SIMPLIFIED = ["-O2", "-w", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops", "-fno-strict-aliasing"]


def try_mutants(folder: Path, seed: int, count: int, tally: Tally) -> None:
    """Mutants of the schedules, bounds, guards and witness of each step for the generated nest with this seed."""
    function = parse_module(c_to_ir(program([seed]), *_SIMPLIFIED)).functions[f"kernel{seed}"]
    with without_cost_model():
        steps = proposed_steps(function, Options(level=3, only=frozenset(["nests"])))
    for source, step in steps:
        honest = _output(folder, source)
        for description in accepted_mutants(source, step, random.Random(seed), count, tally):
            expected = _output(folder, source) if description.endswith("both sides") else honest
            if expected is not None and _output(folder, step.target) != expected:
                tally.false_proofs.append(f"{seed}: {description}")


def _output(folder: Path, function: Function) -> bytes | None:
    """None if the program crashes or does not end."""
    function.module.replace(function)
    binary = build(folder, str(function.module), "-O0", suffix=".ll")
    try:
        done = subprocess.run([binary], capture_output=True, timeout=10, check=False)
    except subprocess.TimeoutExpired:
        return None
    return None if done.returncode else done.stdout
