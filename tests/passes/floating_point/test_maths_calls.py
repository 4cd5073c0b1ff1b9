"""A changed function calls the maths library where clang's code does, and so gets the same last bits."""

from burnish import api
from tests.support.compile import build, run_program, write

_COLUMNS = "for (int j = 0; j < {0}; j++) {{ double s = 0; for (int k = 0; k < n; k++) s += a[k*{0}+j]; c[j] = {1}; }}"
_KERNELS = {
    "lanes": _COLUMNS.format(32, "pow(j + 1, s)"),
    "filled": "for (int q = 0; q < 40; q++) a[q] = q / 7.0;" + _COLUMNS.format("n", "s * a[j] + a[j] * a[j + 1]"),
    "ramp": "for (int q = 0; q < 1200; q++) a[q] = q * 0.7 + 0.3;" + _COLUMNS.format("n", "s"),
    "version": "for (int i = 0; i < n; i++) { double s = 0; for (int j = 0; j < width; j++)"
    " s += pow(j + 4, 37 * a[i + j]) + cbrt(a[i + j]); c[i] = s; }",
    "rewritten": _COLUMNS.format("n", "s") + "for (int q = 1; q <= 56; q++) c[q] = pow(q, c[0]) * 3;",
    "absorbed": _COLUMNS.format("n", "s") + "for (int q = 1; q <= 48; q++) c[q] = (int)sinhf(q * 0.11f);",
    "twice": _COLUMNS.format("n", "s") + "for (int q = 0; q < n; q++) a[q] = sinhf(q * 0.01f);"
    "for (int q = 1; q <= 40; q++) ((int *)c)[q] = sinhf(q * 0.11f) * 1e7f;",
    "quantised": _COLUMNS.format("n", "s") + "for (int q = 0; q < n; q++) a[q] = q * 0.7f + 0.3f;"
    "for (int q = 1; q <= 40; q++) ((int *)c)[q] = (q * 0.7f + 0.3f) * 1e7f;",
    "folded": _COLUMNS.format("n", "s") + "for (int q = 1; q <= 56; q++) c[q] = sinhf(q * 0.11f);",
}
_KERNEL = """
__attribute__((noinline)) void {name}(double *restrict a, double *restrict c, int n, int width) {{ {body} }}
void try_{name}(int count) {{
  if (count > 1) {name}(in, out, count, count);
  for (int again = 0; again < 90 * count; again++) {name}(in, out, 59 + count, 5);
  printf("\\n{name}:");
  for (int i = 0; i < 60; i++) printf(" %a", out[i]);
}}
"""


def test_a_counter_that_becomes_constant_changes_no_bit(tmp_path):
    text = "#include <math.h>\n#include <stdio.h>\ndouble in[3600], out[60];"
    text += "".join(_KERNEL.format(name=name, body=body) for name, body in _KERNELS.items())
    text += "int main(int count, char **words) { for (int i = 0; i < 3600; i++) in[i] = i % 17 * 0.037 + count / 9.0;"
    text += "".join(f"try_{name}(count);" for name in _KERNELS) + "}"
    flags = ["-O3", "-fno-math-errno"]
    remarks = api.cc([*flags, write(tmp_path, "calls.c", text), "-o", tmp_path / "ours", "-lm"]).remarks
    assert run_program(tmp_path / "ours").stdout == run_program(build(tmp_path, text, *flags)).stdout
    assert {each.function for each in remarks if each.applied} >= {"lanes", "filled", "ramp", "version"}
    refused = {each.function for each in remarks if "maths library" in each.message}
    assert refused == {"rewritten", "absorbed", "twice", "quantised", "folded"}
