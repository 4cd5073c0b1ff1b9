"""No change lets LLVM round at compile time what clang's code rounds in the program's mode."""

import pytest

from burnish import api
from tests.support.compile import clang, run_program, write

PROGRAM = """
#include <fenv.h>
#include <stdio.h>
typedef {type} T;
static const T table[16] = {{0.1, 0.2, 0.3, 0.7, 0.9}};
static T divide(T x, T y) {{ return x / y; }}
static T multiply(T x, T y) {{ return x * y; }}
__attribute__((noinline)) void kernel(const T *in, T *restrict out, int n, int width, T (*f)(T, T)) {{
  for (int i = 0; i < n; i++) {{ T s = 0; {body} out[i] = s; }}
}}
int main(int count, char **words) {{
  T in[99], out[99];
  for (int i = 0; i < 99; i++) in[i] = i + count;
  fesetround(FE_{mode});
  if (count > 1) kernel(in, out, count, count, multiply);
  for (int again = 0; again < 90 * count; again++) kernel(in, out, 40 + count, 5, divide);
  for (int i = 0; i < 40; i++) printf("%La ", (long double)out[i]);
}}
"""
WINDOW = "for (int j = 0; j < width; j++) s += in[i + j] * ({});"
PEELED = "for (int j = 1; j < n; j++) s += in[j] / j; s *= (T)1 / (i + 3);"


@pytest.mark.parametrize(
    ("type", "mode", "body", "is_dropped"),
    [
        ("double", "UPWARD", WINDOW.format("(T)1 / (j + 3)"), True),
        ("double", "UPWARD", PEELED, True),
        ("float", "DOWNWARD", "s = f(1, 3);", True),
        ("long double", "DOWNWARD", "s = f(1, 3);", True),
        ("double", "UPWARD", "s = f(3, 8);", False),
        ("float", "UPWARD", WINDOW.format("-2 * table[j]"), False),
    ],
    ids=["unrolled", "peeled", "inlined", "inlined long double", "exact", "from a table"],
)
def test_inexact_arithmetic_stays_at_run_time(tmp_path, type, mode, body, is_dropped):
    source = write(tmp_path, "a.c", PROGRAM.format(type=type, mode=mode, body=body))
    remarks = api.cc(["-O3", "-w", source, "-o", tmp_path / "ours", "-lm"]).remarks
    assert any("round at compile time" in remark.message for remark in remarks) == is_dropped
    assert is_dropped or any(remark.applied for remark in remarks)
    clang("-O0", "-w", source, "-o", tmp_path / "theirs", "-lm")
    assert run_program(tmp_path / "ours").stdout == run_program(tmp_path / "theirs").stdout


def test_fast_math_leaves_the_rounding_to_the_compiler(tmp_path):
    source = write(tmp_path, "a.c", PROGRAM.format(type="double", mode="UPWARD", body="s = in[i] * f(1, 3);"))
    remarks = api.cc(["-O3", "-ffast-math", "-w", "-c", source, "-o", tmp_path / "a.o"]).remarks
    assert any(remark.applied and remark.pass_name == "specialise" for remark in remarks)
