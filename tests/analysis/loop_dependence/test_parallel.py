"""Dependences between accesses, and between the iterations of a loop."""

import pytest

from burnish.analysis.loop_dependence.parallel import parallel_loops
from burnish.analysis.pointers.alias_probability import Dependences
from burnish.analysis.pointers.analysis import PointsTo
from burnish.analysis.pointers.program import FRONT_END
from tests.support.compile import c_to_module

LOOPS = """
#include <stdio.h>
#include <stdlib.h>
#include <math.h>
#define LIKELY(c, p) __builtin_expect_with_probability(!!(c), 1, p)
#define EACH for (int i = 0; i < n; i++)
struct vector { int n; double *x; };
struct node { struct node *next; int value; };
int A[100], B[100], M[100][100], total;
static void copy(int *a, int *b, int n) { EACH a[i] = b[i] / 13; }
static void in_place(int *a, int *b, int n) { EACH a[i] = b[i] + 1; }
static void shifted(int *a, int *b, int n) { EACH a[i] = b[i] + 1; }
static void seldom(int *a, int *b, int n) { EACH a[i] = b[i + 1]; }
static void previous(int n) { EACH A[i + 1] = A[i]; }
static void interleaved(int n) { EACH A[2 * i] = A[2 * i + 1]; }
static void far_apart(void) { for (int i = 0; i < 10; i++) A[i + 50] = A[i]; }
static void scalar(int *sum, int n) { EACH *sum += A[i]; }
static int reduction(int n) { int s = 0, best = 0; EACH { s += A[i]; if (B[i] > best) best = B[i]; } return s + best; }
static int where(int n) { int at = 0, best = 0; EACH if (B[i] > best) best = B[i], at = i; return at; }
static int prefix(int n) { int s = 0; EACH { s += A[i]; B[i] = s; } return s; }
static int horner(int n) { int s = 0; EACH s = s * 31 + A[i]; return s; }
static void rows(int *m, int n) { EACH for (int j = 0; j < n; j++) m[i * n + j] += j; }
static void columns(int n) { for (int i = 0; i < 100; i++) for (int j = 0; j < n; j++) M[j][i]++; }
static void totals(int n) { EACH for (int j = 0; j < n; j++) A[j] += M[i][j]; }
static void scatter(int n) { EACH A[B[i]]++; }
static void wrapping(int n) { unsigned char k = 0; EACH ((char *)M)[k++] = i; }
static void fields(struct vector *v) { for (int i = 0; i < v->n; i++) v->x[i] = sqrt(v->x[i]); }
static void chase(struct node *p) { for (; p; p = p->next) p->value++; }
static void prints(int n) { EACH printf("%d", A[i]); }
static int search(int n) { EACH if (A[i]) return i; return 0; }
static void bump(void) { total++; }
static void calls(int n) { EACH bump(); }
static void fill(int *p) { p[0] = p[1] = 1; }
static void private(int n) {
  EACH {
    int t[2];
    fill(t);
    A[i] = t[1];
  }
}
int main(int n, char **argv) {
  struct vector v = {n, malloc(8 * n)};
  struct node last = {0}, first = {&last};
  copy(A, B, n); in_place(A, A, n); shifted(A + 1, A, n); seldom(A, LIKELY(n > 3, 0.9) ? B : A, n);
  previous(n); interleaved(n); far_apart(); scalar(&total, n); rows(calloc(n, 4 * n), n); columns(n); totals(n);
  scatter(n); wrapping(n); fields(&v); chase(&first); prints(n); calls(n); private(n);
  return reduction(n) + prefix(n) + horner(n) + search(n) + where(n);
}
"""
INDEPENDENT = [
    "copy",
    "in_place",
    "interleaved",
    "far_apart",
    "reduction",
    "rows",
    "columns",
    "fields",
    "private",
    "where",
]
DEPENDENT = ["shifted", "previous", "scalar", "prefix", "horner", "totals", "chase", "prints", "search", "calls"]


@pytest.fixture(scope="module")
def outer_loops():
    findings = parallel_loops(PointsTo([c_to_module(LOOPS, FRONT_END)]))
    return {finding.function: finding for finding in reversed(list(findings))}


@pytest.mark.parametrize(
    ("function", "chance"),
    [*((name, 0) for name in INDEPENDENT), *((name, 1) for name in DEPENDENT)]
    + [("seldom", 0.1), ("scatter", 0.5), ("wrapping", 0.5)],
)
def test_the_chance_that_iterations_depend_on_each_other(outer_loops, function, chance):
    assert outer_loops[function].probability == pytest.approx(chance, abs=1e-3 if chance else 0)


DISGUISED = {
    "rises": "int last = 0; EACH { B[i] = A[i] > last; last = A[i]; }",
    "records": "int best = 0; EACH if (A[i] > best) { best = A[i]; B[i] = 1; }",
    "counts_records": "int best = 0, count = 0; EACH if (A[i] > best) { best = A[i]; count++; } total = count;",
    "rounds": "int s = 0; EACH s += A[i] * 0.3; total = s;",
    "answers": 'EACH if (A[i]) { printf("%d", i); exit(0); }',
    "after_the_row": "int *m = M[0]; EACH { int j; for (j = 0; j < n; j++) m[i * n + j]++; m[i * n + j] = 0; }",
    "private_index": "EACH {\nint t[1];\nt[0] = -i;\nA[i + t[0]]++;\n}",
    "based_on_restrict": "int *q = n > 5 ? r + 1 : r + 2; EACH q[i] = r[i];",
    "long_clause": "for (int i = 0,\nt[1] = {0}; i < n; i++) {\nA[i] = t[0] += B[i];\n}",
    "port": "EACH A[i] = *(volatile int *)&total;",
    "clock_ticks": "EACH A[i] = __builtin_readcyclecounter();",
    "pure": "int peek(int) __attribute__((pure)); EACH A[i] = peek(i);",
    "outer_frame": "EACH {\nint part = 0;\nif (n > 1) outer_frame(&part, 0, n - 1);\n*p += part;\n}",
}


@pytest.mark.parametrize("name", DISGUISED)
def test_a_dependence_in_disguise_is_not_ruled_out(name):
    source = f"""{LOOPS.partition("static")[0]}
        static void {name}(int *p, int *restrict r, int n) {{ {DISGUISED[name]} }}
        int main(int n, char **argv) {{ {name}(0, A, n); }}"""
    outer, *_ = parallel_loops(PointsTo([c_to_module(source, FRONT_END)]))
    assert outer.probability > 0.2


def test_the_finding_names_causes_and_reductions(outer_loops):
    assert set(outer_loops["reduction"].reductions) == {"s", "best"}
    assert "left in p" in outer_loops["chase"].message
    cause = outer_loops["calls"].causes[0]
    assert "total" in cause.message
    assert "total++" in LOOPS.splitlines()[cause.position.line - 1]


def test_unknown_arguments_are_unlikely_to_overlap_and_restrict_ones_never_do():
    source = """void plain(int *a, int *b, int n) { for (int i = 0; i < n; i++) a[i] = b[i]; }
        void apart(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] = b[i]; }"""
    plain, apart = parallel_loops(PointsTo([c_to_module(source, FRONT_END)]))
    assert 0 < plain.probability < 0.1
    assert apart.probability == 0


def test_the_chance_of_an_alias_and_of_a_dependence():
    module = c_to_module(
        """int a, b, c;
        int main(int n, char **argv) {
          int *p = __builtin_expect_with_probability(n > 1, 1, 0.3) ? &a : &b;
          a = 1; *p = 2; c = 3;
          return a;
        }""",
        FRONT_END,
    )
    dependences = Dependences(PointsTo([module]))
    direct, through, unrelated, load = (
        item for item in module.functions["main"].instructions() if item.opcode in ("load", "store")
    )
    assert [dependences.alias(load, store) for store in (direct, through, unrelated)] == [1, pytest.approx(0.3), 0]
    chances = [dependences.depends(load, store) for store in (direct, through, unrelated)]
    assert chances == [pytest.approx(0.7), pytest.approx(0.3), 0]
