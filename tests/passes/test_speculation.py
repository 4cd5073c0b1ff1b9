"""Each guarded change must give clang's output whether its guess is right or wrong."""

import pytest

from burnish import api
from tests.support.compile import build, clang, run_program, write

PROGRAM = """
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
typedef unsigned U;
static U twice(U x) {{ return 2 * x; }}
static U thrice(U x) {{ return 3 * x; }}
U (*volatile chosen)(U);
__attribute__((noinline)) U kernel(U *a, U n, U v, U (*f)(U)) {{ U s = 0; {body} return s; }}
int main(int argc, char **argv) {{
  static U a[4000];
  U v = atoi(argv[1]), sum = 0;
  chosen = v == 3 ? twice : thrice;
  for (U i = 0; i < 4000; i++) a[i] = i * 2654435761u;
  for (U r = 0; r < 9000; r++) {{ a[r % 4000] += r; sum = sum * 31 + kernel(a, 200 + r % 100, v, chosen); }}
  printf("%u\\n", sum);
}}
"""
LOOP = "for (U i = 0; i < n; i++)"


def trained(tmp_path, body):
    """The remarks of a build that was trained with v = 3, once it has been checked on other values too."""
    text = PROGRAM.format(body=body)
    source, program, profile = write(tmp_path, "a.c", text), tmp_path / "ours", tmp_path / "profile"
    api.cc(["-O3", f"-fburnish-profile-generate={profile}", source, "-o", program, "-lm"])
    run_program(program, 3)
    result = api.cc(["-O3", f"-fburnish-profile-use={profile}", source, "-o", program, "-lm"])
    theirs = build(tmp_path, text, "-O1")
    for value in (3, 1, 4):
        assert run_program(program, value).stdout == run_program(theirs, value).stdout
    return [remark.message for remark in result.remarks if remark.applied and remark.function == "kernel"]


@pytest.mark.parametrize(
    ("body", "guess"),
    [
        (f"{LOOP} s += a[i] % v;", "this divisor is likely 3; the loop"),
        (f"{LOOP} s += a[i] / (2ul * v + 1);", "this divisor is likely 7; the loop"),
        (f"{LOOP} s += a[i] % (a[i] % 64 ? v : 9);", "this divisor is likely 3; it now"),
        (f"{LOOP} for (U j = 0; j < v; j++) s ^= a[i + j] >> j;", "this trip count is likely 3"),
        ("for (long i = 0; i < n; i++) s += a[i * v] >> 3;", "this stride is likely 3"),
        (f"{LOOP} for (U *p = a + i; p < a + i + v; p++) s ^= *p * i;", "this trip count is likely 3"),
        (f"{LOOP} for (int j = -(int)v; j <= (int)v; j++) s ^= a[9 + (long)i + j] * i;", "this trip count is likely 7"),
        (f"{LOOP} __builtin_memcpy(a + 2000 + i, a + i, v); s = a[2009];", "this size is likely 3"),
        ("do s = s * 5 + a[s & 7]; while (--v);", "this trip count is likely 3"),
        (f"{LOOP} s += f(a[i]);", "the target of this call is likely twice"),
        (f"{LOOP} s = s * 3 + 1000000007 / (i / (v * v * v * v) + 1);", "operands of this division are likely"),
    ],
)
def test_a_likely_value_is_acted_on(tmp_path, body, guess):
    message = next(message for message in trained(tmp_path, body) if guess in message)
    assert all(word in message for word in ("probability", "gain", "guard", "more instructions"))


def test_a_value_that_keeps_changing_is_left_alone(tmp_path):
    assert not trained(tmp_path, f"{LOOP} s += a[i] % (n + i);")


NESTS = """
#include <stdio.h>
typedef unsigned U;
#define KERNEL(name, ...) __attribute__((noinline)) void name(U *t, U *a, long n, int m, int d) { __VA_ARGS__ }
KERNEL(plain, for (int i = 0; i < n; i++) *t += a[i];)
KERNEL(rows, for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) t[i] += a[i * m + j];)
KERNEL(down, for (int i = n; i >= d; i--) *t += a[i] * 3;)
KERNEL(shifted, while (m--) for (long i = d; i <= n; i += 2) t[1] ^= a[i - 1] + a[2 * i + d];)
KERNEL(walks, for (U *p = a; p != a + n; p++) *t += *p;)
KERNEL(strided, for (int i = 0; i < n; i++, a += d) *t += *a;)
KERNEL(bytes, for (U i = 0; i < m; i++) *t += ((unsigned char *)a)[i + d];)
KERNEL(triangle, for (int i = 0; i < n; i++) for (int j = i; j < n; j++) t[i] += a[j] + a[i];)
KERNEL(table, for (int i = 0; i < n; i++) *t += a[a[i] & 7];)
int main(void) {
  void (*kernels[])(U *, U *, long, int, int) = {plain, rows, down, shifted, walks, strided, bytes, triangle, table};
  for (int k = 0; k < 9; k++) {
    U hash = 0, memory[128];
    for (int place = 30; place < 90; place++) for (int n = 0; n < 6; n++) for (int m = 0; m < 6; m++)
      for (int d = -2; d < 4; d++) {
        for (int i = 0; i < 128; i++) memory[i] = i * 2654435761u;
        kernels[k](memory + place, memory + 50, n, m, d);
        for (int i = 0; i < 128; i++) hash = hash * 33 + memory[i];
      }
    printf("%u\\n", hash);
  }
}
"""


def test_separated_nests_are_right_at_every_distance_between_their_arrays(tmp_path):
    result = api.cc(["-O3", write(tmp_path, "a.c", NESTS), "-o", tmp_path / "ours"])
    separated = {remark.function for remark in result.remarks if remark.applied and remark.pass_name == "separate"}
    assert separated >= {"plain", "rows", "down", "shifted", "walks", "strided", "bytes", "triangle", "table"}
    assert run_program(tmp_path / "ours").stdout == run_program(build(tmp_path, NESTS, "-O0")).stdout


STATIC = """
#include <stdio.h>
#include <stdlib.h>
typedef unsigned U;
static U a[4000];
static U twice(U x) {{ return 2 * x; }}
static U thrice(U x) {{ return 3 * x; }}
__attribute__((noinline)) U dear(U x) {{ for (int i = 0; i < 24; i++) x = (x ^ x >> 7) * 2654435761u + i; return x; }}
__attribute__((noinline)) U kernel(U n, U v, U w, U (*f)(U)) {{ U s = 0; {body} return s; }}
int main(int argc, char **argv) {{
  U w = atoi(argv[1]), sum = 0;
  for (U i = 0; i < 4000; i++) a[i] = i * 2654435761u;
  for (U r = 0; r < 300; r++) {{ a[r] += r; sum = sum * 31 + kernel(w + r, 3, w, twice); }}
  printf("%u %u\\n", sum, kernel(99, w, w, thrice));
}}
"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{LOOP} s += a[i] % v;", "specialise: this divisor is likely 3; the loop"),
        (f"{LOOP} s += f(a[i]);", "specialise: the target of this call is likely twice"),
        (f"U d = __builtin_expect(w == 1, 0) ? 9 : 7; {LOOP} s += a[i] % d;", "specialise: this divisor is likely 7"),
        (
            f'if (__builtin_expect(w != 4, 0)) puts("odd"); {LOOP} s += a[i] / w;',
            "specialise: this divisor is likely 4",
        ),
        (f"{LOOP} s += a[i] % v; {LOOP} s ^= a[2 * i] / v;", "specialise: this divisor is likely 3; the function"),
        (f"{LOOP} {{ s = s * 3 + dear(w); if (a[i] > s) w++; }}", "recompute: the operands of this call of dear"),
        (f"{LOOP} {{ s = s * 3 + ~0u / w; if (i % 50 == 0) w += i; }}", "recompute: the operands of this division"),
        (f"{LOOP} s += a[i] % w + dear(i);", None),
    ],
)
def test_what_is_likely_is_found_without_a_profile(tmp_path, body, expected):
    text = STATIC.format(body=body)
    result = api.cc(["-O3", write(tmp_path, "a.c", text), "-o", tmp_path / "ours"])
    applied = [
        f"{each.pass_name}: {each.message}" for each in result.remarks if each.applied and each.function == "kernel"
    ]
    assert [message[: len(expected or "")] for message in applied] == [expected] * bool(expected)
    theirs = build(tmp_path, text, "-O0")
    for value in (1, 3, 4):
        assert run_program(tmp_path / "ours", value).stdout == run_program(theirs, value).stdout


@pytest.mark.parametrize(("flags", "is_specialised"), [([], False), (["-fvisibility=protected"], True)])
def test_a_function_that_the_program_may_replace_is_not_inlined_into_a_library(tmp_path, flags, is_specialised):
    library = """
    int scale(int x) { return 2 * x; }
    __attribute__((noinline)) int sum(int n, int (*f)(int)) { int s = 0; while (n--) s += f(n); return s; }
    int usual(int n) { int s = 0; for (int r = 0; r < 300; r++) s += sum(n + r, scale); return s; }
    """
    program = "int sum(int, int (*)(int)); int scale(int x) { return 3 * x; } int main() { return sum(4, scale); }"
    shared = tmp_path / "library.so"
    result = api.cc(["-O3", "-fPIC", "-shared", *flags, write(tmp_path, "library.c", library), "-o", shared])
    assert any(remark.applied and "likely scale" in remark.message for remark in result.remarks) == is_specialised
    clang(write(tmp_path, "program.c", program), shared, "-rdynamic", "-o", tmp_path / "program")
    assert run_program(tmp_path / "program").returncode == 18


ERRNO = """
#include <errno.h>
#include <math.h>
#include <stdio.h>
#define KERNEL(name, ...) __attribute__((noinline)) double name(int *p, double x, int n) { double s = 0; \\
  for (int i = 0; i < n; i++) { if (i % 20 == 19) x -= 1; s += fmax(log(x), 0); __VA_ARGS__ } return s; }
KERNEL(plain, )
KERNEL(reads, s += *p;)
KERNEL(clears, s += *p; if (i % 30 == 7) *p = 0;)
KERNEL(rival, s += *p; if (i % 30 == 7) s += fmin(exp(i * 100), 1);)
int main(void) {
  double (*kernels[])(int *, double, int) = {plain, reads, clears, rival};
  for (int k = 0; k < 4; k++) for (int n = 0; n < 130; n++) {
    errno = 0;
    double s = kernels[k](&errno, 2, n);
    printf("%g %d\\n", s, errno);
  }
}
"""


def test_a_saved_call_of_the_maths_library_leaves_errno_as_the_call_would(tmp_path):
    result = api.cc(["-O3", write(tmp_path, "a.c", ERRNO), "-o", tmp_path / "ours", "-lm"])
    saved = {remark.function for remark in result.remarks if remark.applied and "call of log" in remark.message}
    assert saved == {"plain", "reads", "clears", "rival"}
    assert run_program(tmp_path / "ours").stdout == run_program(build(tmp_path, ERRNO, "-O0")).stdout
