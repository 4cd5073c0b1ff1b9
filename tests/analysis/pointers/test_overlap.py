"""The quick guess at whether two accesses overlap."""

import pytest

from burnish import inputs
from burnish.analysis.pointers.overlap import SAME_OBJECT, UNRELATED, Overlap
from tests.support.compile import c_to_module

SOURCE = """
#define KERNEL(name) __attribute__((noinline)) void name(int *a, int *b, int n) { \\
  for (int i = 0; i < n; i++) a[i] = *b++; }
int A[99], B[99];
KERNEL(unused) static KERNEL(apart) static KERNEL(same) static KERNEL(pieces) static KERNEL(mostly_apart)
void caller(int *p, int n) {
  apart(A, B, n); apart(B, A, n); same(p, p, n); pieces(p, p + 50, n);
  mostly_apart(A, __builtin_expect_with_probability(n > 3, 1, 0.8) ? B : A, n);
}
"""


@pytest.fixture(scope="module")
def module():
    return c_to_module(SOURCE, inputs.SSA)


@pytest.mark.parametrize(
    ("name", "chance"),
    [("unused", UNRELATED), ("apart", 0), ("same", 1), ("pieces", SAME_OBJECT), ("mostly_apart", 0.2)],
)
def test_callers_decide_the_chance(module, name, chance):
    function = module.functions[name]
    load, store = (item for item in function.instructions() if item.opcode in ("load", "store"))
    found = Overlap(module).chance(function, load.operands[0], store.operands[1])
    assert found == pytest.approx(chance, abs=2e-3)
    assert found > 0


def test_a_pointer_that_a_loop_may_or_may_not_advance_is_traced_to_its_start():
    module = c_to_module(
        "void f(int *a, int *b, int n) { while (n--) { *a = 1; if (*b) a++; } }", inputs.Form(level="1")
    )
    function = module.functions["f"]
    store = next(item for item in function.instructions() if item.opcode == "store")
    assert Overlap(module).chance(function, store.operands[1], function.arguments[0]) == pytest.approx(1)
