"""The probabilities of small programs, against figures worked out by hand. `AT(p)` marks a dereference to look at."""

import pytest

from burnish.analysis.pointers.analysis import PointsTo
from burnish.analysis.pointers.findings import Reporter
from burnish.analysis.pointers.graph import points_to_graph
from burnish.analysis.pointers.program import FRONT_END
from tests.support.compile import c_to_module

PRELUDE = """
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#define CHANCE(p) __builtin_expect_with_probability(rand() & 1, 1, p)
#define AT(p) (*(p) = 1)
int a, b, c;
"""
SLIDE = """
  x = &r; y = &s; z = &t; r = &a; s = &b; t = &c;
  if (CHANCE(0.6)) { x = &s; s = &c; }
  r = &b; z = &r;
  if (CHANCE(0.1)) y = x;
  *x = &a;
  int *seen = *y; AT(seen); AT(r); AT(s); seen = *z;
"""
POINTERS = "int *r, *s, *t, **x, **y, **z;"


def analyse(*sources):
    return PointsTo([c_to_module(source, FRONT_END) for source in sources])


def targets(source, *others):
    """Those of the dereferences in `main`, or in `example` if there is no `main`."""
    findings = Reporter(analyse(PRELUDE + source, *others)).findings()
    return [finding.targets for finding in findings if finding.function in ("main", "example")]


def exactly(*expected):
    return [pytest.approx(each, abs=1e-4) for each in expected]


@pytest.mark.parametrize(
    "source",
    [
        "int main(void) { int *p = &a, *q = &b; AT((int *)((uintptr_t)p + ((uintptr_t)q - (uintptr_t)p))); }",
        '__attribute__((target_clones("avx2", "default"))) int *f(void) { return &b; } int main(void) { AT(f()); }',
    ],
)
def test_an_address_survives_a_distance_and_an_ifunc(source):
    assert targets(source)[-1]["b"] > 0


@pytest.mark.parametrize(
    "number", ["low = (uintptr_t)&b", "low = (uintptr_t)&b - (uintptr_t)&a", "while (low != (uintptr_t)&b) low++"]
)
def test_a_cast_in_a_constant_exposes_the_address(number):
    assert targets(f"unsigned low; int main(void) {{ {number}; AT((int *)(uintptr_t)low); }}")[-1]["b"] > 0


def test_a_step_back_from_the_end_of_an_array_reaches_its_last_element():
    source = "int main(int n, char **v) { int *all[2] = {&a, &b}, **end = &all[n]; AT(end[-1]); }"
    assert targets(source)[-1]["b"] > 0


@pytest.mark.parametrize(
    "patch",
    [
        "u.low = (uintptr_t)&b",
        "if ((uintptr_t)&b % 256 == 8) u.low = 8",
        "static const char table[256] = {0, 1, 2}; __builtin_memcpy(&u, table + (uintptr_t)&b % 256, 1)",
    ],
)
def test_a_constant_may_be_a_part_of_an_address(patch):
    source = f"union {{ int *p; unsigned low; }} u; int main(void) {{ u.p = &a; {patch}; AT(u.p); }}"
    assert targets(source)[-1]["b"] > 0


def test_a_store_through_a_rebuilt_address_replaces_nothing():
    source = """static int *g, *h; static struct { char buffer[16]; int **q; } s, t;
    static void copy(char *to, char *from, int size, int key) { while (size--) *to++ = *from++ ^ key; }
    int main(int key, char **v) {
      s.q = &h, t.q = &g; copy((char *)&t, (char *)&s, sizeof s, key);
      g = &b; *t.q = &a; AT(g);
    }"""
    assert targets(source)[-1]["b"] > 0


SLIDE_FIGURES = [
    {"r": 0.4, "s": 0.6},
    {"r": 0.04, "s": 0.96},
    {"a": 0.592, "b": 0.1776, "c": 0.2304},
    {"a": 0.4, "b": 0.6},
    {"a": 0.6, "b": 0.16, "c": 0.24},
    {"r": 1},
]


@pytest.mark.parametrize(
    "source", [f"int main(void) {{ {POINTERS} {SLIDE} }}", f"{POINTERS} int main(void) {{ {SLIDE} }}"]
)
def test_the_classic_example_with_locals_and_with_globals(source):
    found = targets(source)
    assert found == exactly(*SLIDE_FIGURES)
    assert found[-1] == {"r": 1.0}


def test_the_graph_shows_each_cell_s_part_in_the_answer():
    arrows = points_to_graph(analyse(f"{PRELUDE} int main(void) {{ {POINTERS} {SLIDE} }}"))
    found = {(arrow.source, arrow.target): arrow.probability for arrow in arrows if arrow.source in "yrs"}
    expected = {"yr": 0.04, "ys": 0.96, "ra": 0.4, "rb": 0.6, "sa": 0.6, "sb": 0.16, "sc": 0.24}
    assert found == pytest.approx({tuple(pair): share for pair, share in expected.items()})


def test_a_loop_is_a_geometric_series():
    found = targets("""int *g; int main(void) {
        g = &a;
        while (CHANCE(0.9)) if (CHANCE(0.1)) g = &b;
        AT(g); }""")
    stays = 0.1 / (1 - 0.9 * 0.9)
    assert found == exactly({"a": stays, "b": 1 - stays})


def test_null_is_left_out():
    found = targets(
        "int main(void) { int *p = 0; if (CHANCE(0.2)) p = &a; else if (CHANCE(0.25)) p = &b; if (p) AT(p); }"
    )
    assert found == exactly({"a": 0.5, "b": 0.5})


def test_calls_are_told_apart_in_results_and_in_effects():
    found = targets("""
        int *same(int *p) { return p; }
        void set(int **to, int *value) { *to = same(value); }
        int main(void) { int *p, *q; set(&p, &a); set(&q, &b); AT(p); AT(q); set(&p, &c); AT(p); AT(same(&b)); }""")
    assert found == [{"a": 1}, {"b": 1}, {"c": 1}, {"b": 1}]


def test_a_callee_weighs_its_callers_by_frequency():
    found = targets("""static void example(int *p) { AT(p); }
        int main(void) { for (int i = 0; i < 9; i++) example(&a); example(&b); }""")
    assert found == exactly({"a": 0.9, "b": 0.1})


def test_fields_stay_apart_through_copies_and_the_heap():
    found = targets("""struct pair { int *first, *second; };
        static void *xmalloc(size_t n) { void *p = malloc(n); if (!p) abort(); return p; }
        int main(void) {
          struct pair one = {&a, &b}, two, *heap = xmalloc(sizeof *heap);
          struct pair *other = xmalloc(sizeof *heap);
          memcpy(&two, &one, sizeof one); *heap = two; other->first = &c;
          AT(heap->first); AT(heap->second); }""")
    first, second = ({f"xmalloc at test.c:{line}": 1} for line in (12, 13))
    assert found == [first, second, first, {"a": 1}, first, {"b": 1}]


def test_function_pointers_weigh_their_callees():
    found = targets("""int *get_a(void) { return &a; } int *get_b(void) { return &b; }
        int main(void) { int *(*get)(void) = CHANCE(0.7) ? get_a : get_b; AT(get()); }""")
    assert found == exactly({"a": 0.7, "b": 0.3})


def test_recursion_is_solved_as_a_cycle():
    found = targets("""int *pick(int *p) { return CHANCE(0.5) ? p : pick(&b); } int main(void) { AT(pick(&a)); }""")
    assert found == exactly({"a": 0.5, "b": 0.5})


def test_variadic_arguments_and_integer_casts_are_followed():
    found = targets("""
        int *first(int n, ...) { va_list list; va_start(list, n); return va_arg(list, int *); }
        int main(void) { AT(first(1, &a)); uintptr_t tagged = (uintptr_t)&b | 1; AT((int *)(tagged & ~1ul)); }""")
    assert found == [{"a": 1}, {"b": 1}]


def test_files_share_public_names_and_keep_their_static_ones():
    other = "static int a; extern int *shared; void choose(int n) { if (n) shared = &a; }"
    (found,) = targets("int *shared = &a; void choose(int); int main(void) { choose(rand()); AT(shared); }", other)
    assert len(found) == 2
    assert all(name.startswith("a (") for name in found)


def test_unknown_code_may_change_only_what_it_can_reach():
    private, public, given = targets("""void unknown(int **); static int *mine; int *ours;
        int main(void) { int *local = &c; mine = &a; ours = &b; unknown(&local); AT(mine); AT(ours); AT(local); }""")
    assert private == {"a": 1}
    assert 0.99 < public["b"] < 1
    assert 0 < given["(outside)"] < 0.01


def test_a_library_is_called_with_outside_memory():
    (found,) = targets("void example(int *p) { AT(p); }")
    assert 0.99 < found["(outside)"] < 1
    assert found["a"] > 0


def test_code_that_cannot_run_has_no_targets():
    assert targets("void example(int *p) { AT(p); } int main(void) {}") == [{}]


def test_a_deep_library_gets_no_more_contexts_than_its_size_allows():
    depth = 300
    source = "void f0(void) {}" + "".join(f"void f{level + 1}(void) {{ f{level}(); }}" for level in range(depth))
    assert len(PointsTo([c_to_module(source, FRONT_END)]).inclusion.instances) < 25 * depth
