"""Induction variables and trip counts, against running the loop."""

import operator
import random

from burnish.analysis.induction import exit_tests, inductions, trip_bound
from burnish.ir.cfg import CFG
from burnish.semantics.integers import NEGATED
from tests.support.compile import c_to_module, ir_to_module

LOOP = """
define void @f{number}() {{
entry: br label %loop
loop:
  %i = phi i5 [{start}, %entry], [%next, %loop]
  %next = add i5 %i, {stride}
  %c = icmp {predicate} i5 %next, {bound}
  br i1 %c, label %loop, label %out
out: ret void
}}"""


def run_loop(start, stride, predicate, bound):
    def read(value):
        return (value + 16) % 32 - 16 if predicate[0] == "s" else value % 32

    holds = getattr(operator, predicate[-2:])
    return next((trip for trip in range(1, 40) if not holds(read(start + trip * stride), read(bound))), None)


def test_a_trip_count_is_what_running_the_loop_gives():
    generator = random.Random(1)
    loops = [
        {key: generator.randrange(-16, 16) for key in ("start", "stride", "bound")}
        | {"predicate": generator.choice(sorted(NEGATED))}
        for _ in range(600)
    ]
    module = ir_to_module("".join(LOOP.format(number=number, **loop) for number, loop in enumerate(loops)))
    counts = [trip_bound(cfg, cfg.loops[0]) for cfg in map(CFG, module.definitions())]
    assert all(count in (None, run_loop(**loop)) for count, loop in zip(counts, loops, strict=True))
    assert counts.count(None) < len(loops) / 3


def test_pointers_variable_steps_and_early_exits():
    module = c_to_module("""
        void f(int *p, int *end, long step) { for (long k = 0; p != end; p += 2, k -= step) *p = k; }
        void g(int *p) { for (int i = 0; 8 > i; i++) if (p[i]) break; }""")
    cfg = CFG(module.functions["f"])
    _, end, step = cfg.function.arguments
    assert {(each.amount, each.scale) for each in inductions(cfg.loops[0]).values()} == {(None, 8), (step, -1)}
    assert [(test.predicate, test.bound, test.runs) for test in exit_tests(cfg, cfg.loops[0])] == [("ne", end, None)]
    cfg = CFG(module.functions["g"])
    assert trip_bound(cfg, cfg.loops[0]) == 9
