"""Looks for false proofs: it mutates the passes' real proposals, and runs each mutant that the checker accepts.

A mutant is an edit of a step's target, which tests what the rule compares, or the same edit of both source and target,
which tests its side conditions. The interpreter is the judge: until the source goes wrong, the target must do the same.
"""

import io
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from burnish.checker.side_conditions import require_well_formed
from burnish.checker.witness import Rejected, Step, check
from burnish.errors import InputError
from burnish.ir.cfg import CFG
from burnish.ir.model import Function, ValueMap
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.ir.values import FALSE, Poison
from burnish.options import Options
from burnish.pass_manager import Context, Proposal, run_passes
from burnish.passes.pipeline import EARLY, LATE, LOCAL, selected
from burnish.semantics.interpreter.execution import Limits, RunEnding, execute
from burnish.semantics.interpreter.libc.file_table import Console
from burnish.semantics.interpreter.machine import Machine
from tests.support.compile import c_to_ir
from tests.support.loop_nests import KERNEL_PRELUDE, kernel
from tests.support.mutations import Mutator, damaged, restored

_FUEL = 150_000
#: Bodies for the passes that generated nests do not call on.
KERNELS = {
    "bits": "U s = 0; for (U i = 0; i < n; i++) for (U w = a[i] >> i; w; w >>= 1) s += w & 1; return s;",
    "lowest bit": "U w = n ? a[x] << n : 0, k = 0; for (; k < 32; k++) if (w >> k & 1) return k + y; return m;",
    "peepholes": """U s = 0; for (U i = 0; i < n; i++) { U w = a[i] >> i; unsigned char c = w;
        note((w >> 1) + (w & 1)); note(c == 1 | !(c & 15)); note((int)w % 4 < 3); s += w; } return s;""",
    "divisor": "U s = 0, v = __builtin_expect(x == 1, 0) ? 9 : 7; for (U i = 0; i < n; i++) s += a[i] % v; return s;",
    "totals": """for (long i = 0; i < n / 4; i++) for (long j = 0; j < m / 8; j++) out[i] += a[i * 4 + j];
        return 0;""",
    "errno": """U s = 0; for (U i = 0; i < n; i++) { if (i % 10 == 9) x++; s = s * 3 + (log(x - 1.0) > 0) + errno;
        if (i % 30 == 5) errno = 0; } return s;""",
    "factorial": """U s = 0; for (U i = 0; i < n; i++) { U f = 1; for (U k = 1; k < y; k++) f *= k;
        note(f); y = x + x; } return s;""",
    "two norms": """U s = 0; for (U i = 0; i < n; i++) { U t = 0; for (U k = 0; k < m; k++) t = t * 3 + b[k];
        out[i] = t + s++; }
        for (U i = 0; i < n; i++) { U t = y; for (U k = 0; k < m; k++) t = t * 5 + b[k]; out[i] += t; } return s;""",
    "norm": """U s = 0; for (U i = 0; i < n; i++) { U t = 0; for (U k = 0; k < m; k++) t = t * 3 + b[k] / (y + 1);
        out[i] = t + s++; if (i == 6) y++; } return s;""",
}
_MAIN = """
int main(void) {
  static const U runs[][7] = {
    {0, 64, 128, 9, 17, 1, 3}, {8, 8, 8, 12, 9, 0, 5}, {0, 64, 0, 3, 0, 2, 0}, {0, 3, 4, 10, 16, 3, 1},
    {30, 0, 2, 8, 8, 1, 2}, {64, 0, 18, 1, 2, 0, 6}, {0, 64, 128, 0, 3, 2, 4}, {128, 64, 0, 11, 4, 0, 7}};
  for (U k = 0; k < 170; k++) arena[k] = k % 11 == 10 ? k % 2 * 4 : k * 2654435761u | 0x01010101u;
  for (const U *r = runs[0]; r != runs[8]; r += 7) {
    U apart = RESTRICTED, *a = arena + (apart ? 0 : r[0]), *b = arena + (apart ? 64 : r[1]);
    U *out = arena + (apart ? 128 : r[2]);
    errno = 0;
    note(subject(a, b, out, r[3], r[4], r[5], r[6]));
    for (U k = 0; k < 16; k++) note(a[k] + 3 * out[k]);
    note(ticks); note(level); note(errno);
    printf("%u ", hash);
  }
}
"""


@dataclass
class Tally:
    #: Mutants by rule.
    tried: Counter[str] = field(default_factory=Counter)
    accepted: Counter[str] = field(default_factory=Counter)
    #: A description of each that was accepted and behaves otherwise than its source.
    false_proofs: list[str] = field(default_factory=list)


def subject(name: str | int) -> Module:
    """A program around one of `KERNELS`, or around the generated nest with this seed."""
    if isinstance(name, str):
        text = f"OPAQUE U subject(U *a, U *b, U *out, U n, U m, U x, U y) {{ {KERNELS[name]} }}"
    else:
        text = kernel(name, "subject")
    main = _MAIN.replace("RESTRICTED", str(int("restrict" in text)))
    flags = ["-O2", "-w", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops", "-fno-strict-aliasing"]
    return parse_module(c_to_ir(KERNEL_PRELUDE + text + main, *flags))


def proposed_steps(function: Function, options: Options) -> list[tuple[Function, Step]]:
    """Each step that a pass proposes, with its source."""
    found = []

    def watched(run):
        def running(function, context):
            for item in run(function, context):
                if isinstance(item, Proposal):
                    sources = [context.latest(function), *(step.target for step in item.steps)]
                    found.extend(zip(sources, item.steps, strict=False))
                yield item

        return running

    passes = [watched(entry.load().run) for entry in selected([*EARLY, *LATE, *LOCAL], options)]
    run_passes(Context(function.module, options), passes, [function])
    return found


def accepted_mutants(source: Function, step: Step, chance: random.Random, count: int, tally: Tally) -> Iterator[str]:
    """Describes each while its edits stand."""
    source.edit()
    value_map = getattr(step.witness, "value_map", None)
    copies = set(value_map.values.values()) if value_map else step.witness.origins
    added = [item for item in step.target.instructions() if item not in copies]
    of_source, of_target = Mutator(source, chance), Mutator(step.target, chance)
    for _ in range(count):
        is_paired = value_map is not None and chance.random() < 0.5
        edit = of_source.edit() if is_paired else of_target.edit(added)
        witness = damaged(step.witness, chance) if chance.random() < 0.2 else step.witness
        tally.tried[witness.rule] += 1
        with restored(source, step.target):
            edit.make(ValueMap())
            if is_paired:
                edit.make(value_map)
            try:
                require_well_formed(CFG(source))
                check(source, [Step(step.target, witness)])
            except Rejected:
                continue
            tally.accepted[witness.rule] += 1
            if is_paired:
                _settle_free_choices(source, value_map)
            yield f"{witness.rule}: {edit.description}{', on both sides' * is_paired}"


def _settle_free_choices(source: Function, value_map: ValueMap) -> None:
    """An edit of one version of a loop makes it matter which version runs."""
    for item in source.instructions():
        if item.opcode == "freeze" and item.operands == [Poison(FALSE.type)]:
            item.operands = value_map.instruction(item).operands = [FALSE]


def try_mutants(name: str | int, count: int, tally: Tally, seed: int = 0) -> None:
    """Try `count` mutants of each step that the passes propose for a subject."""
    chance = random.Random(f"{name} {seed}")
    for source, step in proposed_steps(subject(name).functions["subject"], Options(level=3)):
        honest = _behaviour(source, _FUEL)
        for description in accepted_mutants(source, step, chance, count, tally):
            expected, ends = _behaviour(source, _FUEL) if description.endswith("both sides") else honest
            found = _behaviour(step.target, 8 * _FUEL if expected else 1)[0]
            if found != expected if ends else not found.startswith(expected):
                tally.false_proofs.append(f"{name}: {description}")


def _behaviour(function: Function, fuel: int) -> tuple[bytes, bool]:
    """What the program prints with this version of the function, and whether that is all it is bound to."""
    function.module.replace(function)
    output = io.BytesIO()
    try:
        run = execute(Machine(function.module), [b"subject"], Console(io.BytesIO(), output, output), Limits(fuel))
    except InputError:
        return output.getvalue(), False
    return output.getvalue(), run.ending is RunEnding.TERMINATES
