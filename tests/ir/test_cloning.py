"""Peeling with SSA repair, against native runs."""

import pytest

from burnish.ir.cfg import CFG
from burnish.ir.clone import cloning_obstacle, peel
from burnish.ir.parser import parse_module
from burnish.toolchain import llvm
from tests.support.compile import build, c_to_ir, c_to_module, run_program

SOURCE = """
int printf(const char *, ...);
int walk(int n, int a, int b) {
  int last = -1;
  for (int i = 0; i < n; i++) {
    int swap = a; a = b; b = swap;
    switch (a % 5) { case 0: case 1: continue; case 2: if (i > 2) goto out; }
    for (int j = 0; j < i; j++) { last = last * 3 + j; if (last == 7) return b; }
    a += last;
  }
  a++;
out:
  return a * 100 + last;
}
int main(void) { for (int k = 0; k < 300; k++) printf("%d ", walk(k % 7, k % 11, k % 13)); }
"""


@pytest.mark.parametrize(("loop", "count"), [(0, 1), (0, 3), (1, 2)])
def test_a_peeled_loop_computes_the_same(tmp_path, loop, count):
    module = c_to_module(SOURCE)
    cfg = CFG(module.functions["walk"].edit())
    peel(cfg, cfg.loops[loop], count)
    peeled = build(tmp_path, llvm.canonicalise(str(module)), suffix=".ll", name="peeled")
    assert run_program(peeled).stdout == run_program(build(tmp_path, SOURCE)).stdout


def test_copies_do_not_share_an_alias_scope():
    source = """
        static void move(int *restrict to, int *restrict from) { *to = *from + 1; to[2] = from[2]; }
        void f(int **rows, int n) { for (int i = 0; i < n; i++) move(rows[i], rows[i + 1]); }"""
    module = parse_module(c_to_ir(source, "-O1"))
    assert "!noalias" in str(module)
    cfg = CFG(module.functions["f"].edit())
    peel(cfg, cfg.loops[0], 1)
    assert "!noalias" not in str(module)


def test_a_block_whose_address_is_taken_is_not_cloned():
    module = c_to_module("void *kept; void f(int n) { while (n--) { here: kept = &&here; } goto *kept; }")
    assert cloning_obstacle(module.functions["f"].blocks) == "a label whose address is taken"
