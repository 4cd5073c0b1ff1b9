"""A nest that may fail is changed, yet fails where clang's does and reads nothing beyond that."""

from burnish import api
from tests.support.compile import build, write
from tests.support.numeric_nests import output_of

_SUM = "for (int j = 0; j < n; j++) { double s = 0; for (int k = 0; k < m; k++) s += a[j * m + k] * b[k];"
_KERNELS = {
    "in_place": f"{_SUM} CHECK(isfinite(s), j); c[j] = s; }}",
    "in_a_callee": f"{_SUM} c[j] = activate(s); }}",
    "on_the_index": f"{_SUM} CHECK(j < last, j); c[j] = s; }}",
}
#: Row `last` fails, and the next is in a page that cannot be read.
_PROGRAM = f"""
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/mman.h>
enum {{ M = 64, ROOM = 1 << 16 }};
static jmp_buf failure;
__attribute__((noinline, noreturn)) void fail(int place) {{ printf("%d ", place); longjmp(failure, 1); }}
#define CHECK(test, place) if (!(test)) fail(place)
double checked(double x) {{ CHECK(!isnan(x), -1); return x / 3; }}
#define KERNEL(name) void name(int n, int m, int last, double *a, double *b, double *c, double activate(double))
{"".join(f"__attribute__((noinline)) KERNEL({name}) {{ {body} }}" for name, body in _KERNELS.items())}
KERNEL((*volatile kernels[])) = {{{", ".join(_KERNELS)}}};
double b[M], c[99];
int main(void) {{
  char *room = mmap(0, 2 * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(room + ROOM, ROOM, PROT_NONE);
  double *end = (double *)(room + ROOM);
  for (int k = 0; k < M; k++) b[k] = k + 2;
  for (int k = 1; k <= 40 * M; k++) end[-k] = 1.0 / k;
  end[-1] = -1e308, end[-2] = -1e308, end[-3] = INFINITY, end[-M * 30] = 1e300;
  for (volatile int kernel = 0; kernel < 3; kernel++)
    for (volatile int last = 0; last < 40; last++) {{
      if (!setjmp(failure)) kernels[kernel](99, M, last, end - (last + 1) * M, b, c, checked);
      for (int j = 0; j < 40; j++) printf("%a ", c[j]), c[j] = 0;
    }}
}}
"""


def test_no_lane_reads_past_the_row_that_fails(tmp_path):
    result = api.cc(["-O2", str(write(tmp_path, "rows.c", _PROGRAM)), "-o", str(tmp_path / "rows")])
    assert {each.function for each in result.remarks if each.applied and each.pass_name == "nests"} >= set(_KERNELS)
    expected = output_of([build(tmp_path, _PROGRAM, "-O2")])
    assert expected and output_of([tmp_path / "rows"]) == expected


_LAYER = """
#include <stdio.h>
#include <stdlib.h>
struct layer { double (*activate)(double); const int *count; };
double third(double x) { return x / 3; }
__attribute__((noinline)) void run(struct layer *layer, int m, double *a, double *b, double *c) {
  const int *count = layer->count;
  int j = 0;
  do {
    double s = 0;
    for (int k = 0; k < m; k++) s += a[j * m + k] * b[k];
    c[j] = layer->activate(s);
  } while (++j < *count);
}
double a[6400] = {[640] = 1}, b[64] = {6}, c[99];
double report(double x) { printf("%g\\n", x + c[10]); exit(0); }
int main(void) {
  run(&(struct layer){third, &(int){99}}, 64, a, b, c);
  run(&(struct layer){report, NULL}, 64, a, b, c);
}
"""


def test_the_guard_reads_no_size_that_a_callee_keeps_the_source_from_reading(tmp_path):
    result = api.cc(["-O2", str(write(tmp_path, "layer.c", _LAYER)), "-o", str(tmp_path / "layer")])
    assert any(each.applied and each.pass_name == "nests" for each in result.remarks)
    assert output_of([tmp_path / "layer"]) == "2\n"
