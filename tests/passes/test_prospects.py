"""An ordinary small file is not parsed, and one in which a pass changes something is."""

import pytest

from burnish import api
from burnish.ir.cfg import CFG
from burnish.ir.parser import parse_module
from burnish.options import Options
from burnish.passes import prospects
from burnish.passes.pipeline import EARLY, LATE, may_have_work
from burnish.passes.sketch import Sketch
from burnish.rules.loading import built_in_rules
from burnish.semantics.expressions import PREDICATES
from tests.support.compile import c_to_ir, write

ORDINARY = """
#include <stdio.h>
#include <string.h>
struct node { struct node *next; char *key; };
struct node *find(struct node *p, char *key) { while (p && strcmp(p->key, key)) p = p->next; return p; }
long sum(int *a, unsigned long n) { long s = 0; for (unsigned long i = 0; i < n; i++) s += a[i]; return s; }
void axpy(int n, float a, float *x, float *y) { for (int i = 0; i < n; i++) y[i] += a * x[i]; }
void hashes(int n, char **v) {
  for (int i = 0; i < n; i++) { unsigned h = 1; for (char *s = v[i]; *s; s++) h = h * 33 + *s; printf("%u", h); }
}
void copies(FILE *in, FILE *out) { for (int c; (c = getc(in)) != EOF;) putc(c, out); }
void jumps(int n) { if (n & 1) goto odd; even: puts("a"); odd: asm("# label %%eax" :); if (--n > 0) goto even; }
"""
CHANGED = """
#include <math.h>
int bits(unsigned x) { int c = 0; while (x) { c += x & 1; x >>= 1; } return c; }
int all_bits(unsigned x) { int c = 0; for (int i = 0; i < 32; i++) c += x >> i & 1; return c; }
void shares(int n, double *restrict a, double *restrict b) {
  for (int i = 0; i < n; i++) { double s = 0; for (int j = 0; j < n; j++) s += a[j]; b[i] = a[i] / s; }
}
int remainders(int *a, int n, int v) {
  int s = 0, m = __builtin_expect(v, 1009) == 1009 ? v : v + 2;
  for (int i = 0; i < n; i++) s += a[i] % m;
  return s;
}
void rows(int n, long *sums, long *table) {
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) sums[i] += table[i * n + j];
}
double steps(int n, int *a, double b) {
  double s = 0;
  for (int i = 0; i < n; i++) { s += exp(b); if (__builtin_expect(a[i] == 7, 0)) b += 1; }
  return s;
}
"""


@pytest.mark.parametrize("names", ["-fdiscard-value-names", "-fno-discard-value-names"])
def test_ordinary_loops_are_sketched_rightly_and_offer_nothing(names):
    text = c_to_ir(ORDINARY, "-O2", "-g", names)
    for function in parse_module(text).definitions():
        sizes = sorted((len(loop.blocks), len(loop.children)) for loop in Sketch(function.text, text).loops)
        assert sizes == sorted((len(loop.blocks), len(loop.children)) for loop in CFG(function).loops)
    assert not may_have_work(text, Options(level=2))
    assert may_have_work(text, Options(level=2, remarks=True))


def test_each_pass_has_a_prospect_in_the_functions_that_it_changes(tmp_path):
    text = c_to_ir(CHANGED, "-O2")
    functions, entries = parse_module(text).functions, {entry.name: entry for entry in (*EARLY, *LATE)}
    remarks = api.cc(["-O2", "-c", write(tmp_path, "a.c", CHANGED), "-o", tmp_path / "a.o"]).remarks
    changes = {(each.pass_name, each.function) for each in remarks if each.applied and each.pass_name in entries}
    assert len({name for name, _ in changes}) >= 4
    for name, function in changes:
        assert entries[name].may_change(Sketch(functions[function].text, text)), (name, function)


def test_every_built_in_rule_has_a_shape():
    for rule in built_in_rules():
        names = {term: term.name if term.is_constant else f"%{at}" for at, term in enumerate(rule.pattern.walk())}
        lines = (
            f"  {name} = {'icmp' if term.name in PREDICATES else term.name} {', '.join(map(names.get, term.operands))}"
            for term, name in names.items()
            if term.operands and not term.is_constant
        )
        assert prospects.rule(Sketch("\n".join(["define void @f() {", *lines, "}"]), "")), rule.name
