"""No change gives a number another sign than clang's code does, by way of a NaN or of the rounding mode."""

import pytest

from burnish import api
from burnish.ir.parser import parse_module
from burnish.passes.floating_point.objections import objection
from tests.support.compile import build, c_to_ir, run_program, write

_KERNELS = {
    "nan": "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) c[i] += signbit(b[i] + a[i * n + j]) ? 1 : 2;",
    "negated": "for (int j = 0; j < n; j++) { double s = 0; for (int k = 0; k < n; k++) { STEP } c[j] = s; }",
}
_KERNELS["converted"] = _KERNELS["negated"].replace("STEP", "s += ((unsigned *)a)[k * n + j] & (n - 48);")
_KERNELS["negated"] = _KERNELS["negated"].replace("STEP", "s = -(s * 0.3) - a[k * n + j] * -b[k];")
_MAIN = r"""
double a[48 * 48], b[48], c[48];
static void show(void (*volatile kernel)(int, double *, double *, double *), double scale) {
  for (int i = 0; i < 48 * 48; i++) a[i] = b[i % 48] = copysign(scale / (i + 3), i % 7 - 3), c[i % 48] = 0;
  kernel(48, a, b, c);
  for (int i = 0; i < 48; i++) printf("%a ", c[i]);
}
int main(void) { show(nan_, NAN); fesetround(FE_DOWNWARD); show(negated_, 1); show(converted_, 1); }
"""


def test_the_program_prints_clang_s_signs(tmp_path):
    kernels = (f"void {name}_(int n, double *a, double *b, double *c) {{ {body} }}" for name, body in _KERNELS.items())
    text = "#include <fenv.h>\n#include <math.h>\n#include <stdio.h>\n" + "\n".join(kernels) + _MAIN
    remarks = api.cc(["-O2", write(tmp_path, "signs.c", text), "-o", tmp_path / "ours", "-lm"]).remarks
    assert run_program(tmp_path / "ours").stdout == run_program(build(tmp_path, text, "-O2")).stdout
    assert {each.function for each in remarks if "dropped" in each.message} == {f"{name}_" for name in _KERNELS}


_RESULTS = {
    "chosen": ("__builtin_copysign(x * y, n ? x : *p)", None),
    "converted": ("__builtin_signbit((double)n) + x * y", None),
    "joined": ("__builtin_copysign(1, n ? x * y : *p)", "sign"),
    "through_a_call": ("__builtin_signbit(g(x + y))", "sign"),
    "extremum": ("__builtin_fmax(x, y * *p)", None),
    "extremum_of_a_number": ("__builtin_fmax(x, n ? -0.0 : 3)", "0 or -0"),
    "sine_and_cosine": ("__builtin_elementwise_sin(x) / __builtin_elementwise_cos(y)", "sincos"),
    "unheard_of": ("__builtin_canonicalize(x)", "llvm.canonicalize"),
}


@pytest.fixture(scope="module")
def results():
    bodies = (
        f"double {name}(double x, double y, double *p, long n) {{ return {e[0]}; }}" for name, e in _RESULTS.items()
    )
    return parse_module(c_to_ir("double g(double);" + "".join(bodies), "-O2", "--target=x86_64-linux-gnu"))


@pytest.mark.parametrize("name", _RESULTS)
def test_only_a_function_at_risk_is_refused(results, name):
    function, expected = results.functions[name], _RESULTS[name][1]
    found = objection([function], results)
    assert expected in found if expected else found is None


def test_arithmetic_in_the_registers_of_the_x87_is_refused():
    module = parse_module(c_to_ir("double f(double x) { return x * x; }", "-O2", "--target=i386-linux-gnu", "-mno-sse"))
    assert "SSE2" in objection([module.functions["f"]], module)
