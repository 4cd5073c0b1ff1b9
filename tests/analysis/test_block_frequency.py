"""Branch probabilities and frequencies, against dense linear algebra and counts worked out by hand."""

import random
import subprocess
import sys

import numpy as np
import pytest

from burnish.analysis.block_frequency import Frequencies, call_frequencies
from burnish.analysis.markov import ENDLESS_VISITS, expected_visits
from burnish.ir.cfg import CFG
from tests.support.compile import c_to_module, ir_to_module

SOURCE = """
void a(void), b(void); int more(void); _Noreturn void die(void);
void nest(void) { for (int i = 0; i < 10; i++) for (long j = 3000000000; j > 0; j -= 3) a(); b(); }
void expected(int x) { if (__builtin_expect(x, 0)) a(); else b(); }
void stated(int x) { if (__builtin_expect_with_probability(x, 1, 0.6)) a(); else b(); }
void fatal(int x) { if (x) { a(); die(); } b(); }
void endless(void) { b(); for (;;) for (int i = 0; i < 4; i++) a(); }
void leaf(void) { a(); }
void recursive(int n) { leaf(); while (more()) recursive(n - 1); }
void top(void) { for (int i = 0; i < 5; i++) leaf(); recursive(3); }
"""


@pytest.fixture(scope="module")
def module():
    return c_to_module(SOURCE)


@pytest.mark.parametrize(
    ("name", "a", "b"),
    [
        ("nest", 1e10, 1),
        ("expected", 1 / 2001, 2000 / 2001),
        ("stated", 0.6, 0.4),
        ("fatal", 1 / 2001, 2000 / 2001),
        ("endless", 4 * ENDLESS_VISITS, 1),
    ],
)
def test_calls_run_as_often_as_the_source_says(module, name, a, b):
    function = module.functions[name]
    frequencies = Frequencies(CFG(function))
    runs = {call.callee: frequencies.block[call.block] for call in function.instructions() if call.callee}
    assert (runs["a"], runs["b"]) == pytest.approx((a, b), rel=1e-6)


def test_call_frequencies_add_up_and_recursion_stays_finite(module):
    runs = call_frequencies({function: Frequencies(CFG(function)) for function in module.definitions()})
    by_name = {function.name: times for function, times in runs.items()}
    assert [by_name["top"], by_name["recursive"], by_name["leaf"]] == pytest.approx([1, 10, 15])


def test_weights_decide_an_irreducible_graph():
    function = ir_to_module("""
        define void @f(i1 %c) {
        entry: br i1 %c, label %x, label %y, !prof !0
        x: br label %y
        y: br i1 %c, label %x, label %out, !prof !0
        out: ret void
        dead: br label %x
        }
        !0 = !{!"branch_weights", i32 3, i32 1}""").functions["f"]
    runs = {block.name: times for block, times in Frequencies(CFG(function)).block.items()}
    assert runs == pytest.approx({"entry": 1, "x": 3.75, "y": 4, "out": 1, "dead": 0})


@pytest.mark.parametrize("seed", range(20))
def test_elimination_agrees_with_a_dense_solve(seed):
    generator = random.Random(seed)
    size = generator.randint(1, 30)
    matrix = np.zeros((size, size))
    for row in matrix:
        for _ in range(3):
            row[generator.randrange(size)] += generator.random() / 3
    moves = {i: {j: weight for j, weight in enumerate(row) if weight} for i, row in enumerate(matrix)}
    visits = expected_visits({0: 1.0}, moves)
    dense = np.linalg.solve(np.eye(size) - matrix.T, np.eye(size)[0])
    assert [visits.get(node, 0) for node in range(size)] == pytest.approx(dense)


def test_frequencies_need_no_numerical_library():
    check = "import sys, burnish.analysis.block_frequency; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
