"""No change lets LLVM round at compile time, or in another mode, what clang's code rounds in the program's mode."""

import pytest

from burnish import api
from tests.support.compile import clang, run_program, write

HEAD = """
#include <stdio.h>
void set_mode(int up), reset_mode(void);
typedef double T;
static const T table[16] = {1, 1e-30, 0.3, 0.7, 0.9};
static T divide(T x, T y) { return x / y; }
static T add(T x, T y) { return x + y; }
static T multiply(T x, T y) { return x * y; }
static void show(T *out) { for (int i = 0; i < 40; i++) printf("%a ", out[i]); }
"""
#: A file of its own, since one that sets the mode is left alone.
MODES = """
#include <fenv.h>
void set_mode(int up) { fesetround(up ? FE_UPWARD : FE_DOWNWARD); }
void reset_mode(void) { fesetround(FE_TONEAREST); }
"""
KERNEL = """
__attribute__((noinline)) void {name}(T *restrict in, T *restrict out, int n, int width, T x, T (*f)(T, T)) {{
  for (int i = 0; i < n; i++) {{ T s = 0; {body} out[i] = s; }}
}}
void try_{name}(int count) {{
  T in[99], out[99];
  for (int i = 0; i < 99; i++) in[i] = 0.1 * i + count;
  set_mode(1);
  if (count > 1) {name}(in, out, count, count, count, multiply);
  for (int again = 0; again < 90 * count; again++) {name}(in, out, 40 + count, 5, count, {callback});
  reset_mode();
  printf("\\n{name}: "), show(out);
}}
"""
WINDOW = "for (int j = 0; j < width; j++) s += in[i + j] * ({});"
SWITCHING = "set_mode(i & 1); for (int j = 0; j < width; j++) s += {};"
BODIES = {
    "unrolled": WINDOW.format("(T)1 / (j + 3)"),
    "short_result": WINDOW.format("(j + 1) + 1e-30"),
    "into_an_integer": WINDOW.format("(int)((j + 1) + 1e-30 > j + 1)"),
    "from_a_table": WINDOW.format("table[j] + table[j + 1]"),
    "conversion": WINDOW.format("(float)(j * 4 + 16777217)"),
    "library": WINDOW.format("__builtin_rint(j + 0.25)"),
    "long_double": WINDOW.format("(T)((j + 1) + 1e-30L)"),
    "recurrence": "T t = 1; for (int j = 0; j < width; j++) s += in[i + j] * (t = (t + t) + 1e-30);",
    "peeled": "for (int j = 1; j < n; j++) s += in[j] / j; s *= (T)1 / (i + 3);",
    "product": "for (int j = 0; j < width; j++) s += (j + 3) * 0.1 + in[i + j];",
    "inlined_divide": "s = f(1, 3);",
    "inlined_add": "s = f(1, 1e-30);",
    "hoisted": SWITCHING.format("x / (j + 3)"),
    "hoisted_loads": SWITCHING.format("in[j] * in[j + 1]"),
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    kernels = (
        KERNEL.format(name=name, body=body, callback="add" if name == "inlined_add" else "divide")
        for name, body in BODIES.items()
    )
    main = "int main(int count, char **words) {" + "".join(f"try_{name}(count);" for name in BODIES) + "}"
    return write(tmp_path_factory.mktemp("rounding"), "a.c", HEAD + "".join(kernels) + main)


def test_inexact_arithmetic_stays_where_it_runs(source, tmp_path):
    modes = write(tmp_path, "modes.c", MODES)
    remarks = api.cc(["-O3", source, modes, "-o", tmp_path / "ours", "-lm"]).remarks
    # Without the hoisting, the last two changes no longer pay.
    assert {remark.function for remark in remarks if remark.applied} >= BODIES.keys() - {"hoisted", "hoisted_loads"}
    clang("-O0", "-frounding-math", source, modes, "-o", tmp_path / "theirs", "-lm")
    ours, theirs = (run_program(tmp_path / name).stdout.splitlines() for name in ("ours", "theirs"))
    assert ours == theirs


@pytest.mark.parametrize(
    ("flags", "has_barrier"),
    [(["-ffast-math"], False), (["--target=thumbv7m-none-eabi", "-fharden=detect"], True)],
    ids=["fast-math", "hardened soft-float"],
)
def test_only_fast_math_leaves_the_rounding_to_the_compiler(tmp_path, flags, has_barrier):
    kernel = KERNEL.format(name="kernel", body=BODIES["unrolled"], callback="divide")
    source = write(tmp_path, "a.c", HEAD + kernel)
    remarks = api.cc(["-O3", *flags, "-w", "-S", "-emit-llvm", source, "-o", tmp_path / "a.ll"]).remarks
    assert any(remark.applied and remark.pass_name == "specialise" for remark in remarks)
    assert ('"=r,0"(i32 0)' in (tmp_path / "a.ll").read_text()) == has_barrier


def test_arithmetic_on_data_gets_no_barrier(tmp_path):
    text = """void f(double *restrict y, double *x, double *c, int n, int terms) {
      for (int i = 0; i < n; i++) { double v = 0; for (int k = 0; k < terms; k++) v = v * x[i] + c[k]; y[i] = v; }
    }"""
    flags = ["--target=x86_64-linux-gnu", "-O3", "-march=x86-64-v3", "-S", "-emit-llvm"]
    remarks = api.cc([*flags, write(tmp_path, "a.c", text), "-o", tmp_path / "a.ll"]).remarks
    assert any(remark.applied for remark in remarks)
    assert " asm " not in (tmp_path / "a.ll").read_text()
