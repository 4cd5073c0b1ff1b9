"""A changed function fuses exactly the products that clang's code fuses."""

import shutil
import subprocess
from pathlib import Path

import pytest

from burnish import api
from burnish.toolchain.bundle import ZIG_EXECUTABLE
from tests.support.compile import run_program, write

AARCH64 = ["--target=aarch64-linux-musl", "-O2"]
#: It needs no C library, whose first build for a target takes a minute.
START = """
static double a[4000], b[4000], c[4000];
static void call(long number, long first, void *second, long third) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x2 __asm__("x2") = third;
  register void *x1 __asm__("x1") = second;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
}
volatile int count = 1;
int main(void) {
  for (int i = 0; i < 4000; i++) a[i] = count / (i + 3.0), b[i] = i - 2000.3 * count;
  kernel(50 + count, 60 + count, a, b, c);
  enum { WRITE = 64, EXIT = 93 };
  call(WRITE, 1, c, 50 * sizeof *c), call(EXIT, 0, 0, 0);
}
"""
KERNEL = "__attribute__((noinline)) void kernel(int n, int m, double *a, double *b, double *c) {{ {} }}"
IN_MEMORY = """
  for (int j = 0; j < n; j++) for (int k = 0; k < m; k++) {
    c[j] += b[k] / (2 + c[j] * c[j]);
    for (int l = 0; l < m; l++) c[j] -= a[l] * b[(signed char)(j * 2)];
  }
"""
#: Once its inner loop runs only once, the outer one can be vectorised.
HALVES = """
  _Float16 *x = (_Float16 *)c + 400, s = 0;
  for (int k = 0; k < m; k++) x[k] = b[k * 66] / 999;
  for (int k = 0; k < m; k++) {{ _Float16 t = 0; for (int j = 0; j < n; j++) t += x[j]; s += {}; }}
  *c = s;
"""
INLINED = """
#include <stdio.h>
typedef double (*F)(double, double, double);
static double axpy(double a, double x, double y) {{ return a * x + y; }}
static double first(double a, double x, double y) {{ return a; }}
__attribute__((noinline)) void kernel(const double *in, double *restrict out, int n, F f) {{
  for (int i = 0; i < n; i++) out[i] = f(0.1, 10, {addend}) * in[i];
}}
int main(int count, char **words) {{
  double in[99], out[99];
  for (int i = 0; i < 99; i++) in[i] = -count;
  if (count > 1) kernel(in, out, count, first);
  for (int again = 0; again < 90 * count; again++) kernel(in, out, 40 + count, axpy);
  printf("%a", out[7]);
}}
"""


def has_fma():
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and "fma" in cpu.read_text().split()


@pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="needs qemu-aarch64")
@pytest.mark.parametrize(
    ("body", "processor", "said"),
    [
        (IN_MEMORY, "generic", " now "),
        (HALVES.format("x[k] * t"), "neoverse-n1", "16-bit"),
        (HALVES.format("(_Float16)(int)(x[k] * t * -2000.f) / 256"), "neoverse-n1", "16-bit"),
    ],
    ids=["leaves_memory", "half_products", "half_fixed_point"],
)
def test_a_total_that_could_now_be_vectorised_keeps_its_bits(tmp_path, body, processor, said):
    source, image, outputs = write(tmp_path, "a.c", KERNEL.format(body) + START), tmp_path / "image", []
    messages = []
    for flags in ([], ["-fno-burnish"]):
        remarks = api.cc([*AARCH64, f"-mcpu={processor}", *flags, "-c", source, "-o", tmp_path / "a.o"]).remarks
        messages += [remark.message for remark in remarks]
        subprocess.run([ZIG_EXECUTABLE, "ld.lld", "-emain", tmp_path / "a.o", "-o", image], check=True)
        outputs.append(subprocess.check_output(["qemu-aarch64", image]))
    assert outputs[0] == outputs[1] and any(outputs[0])
    assert any(said in each for each in messages)


@pytest.mark.parametrize(
    "inner",
    [
        "double s = 0; for (int k = 0; k < m; k++) s += a[j * m + k] * b[k]; c[j] = s;",
        "double s = 0; for (int k = 0; k < m; k++) s += a[k * n + j] * b[k * n]; c[j] = s;",
        "for (int k = m; k-- > 0;) c[j] += a[j * m + k] * b[(unsigned char)(k + 230)];",
    ],
    ids=["rows", "columns", "backwards"],
)
def test_a_sum_that_clang_does_not_fuse_is_left_alone(tmp_path, inner):
    source = write(tmp_path, "a.c", KERNEL.format(f"for (int j = 0; j < n; j++) {{ {inner} }}"))
    for name, flags in (("ours", []), ("theirs", ["-fno-burnish"])):
        api.cc([*AARCH64, *flags, "-S", "-emit-llvm", source, "-o", tmp_path / name])
    ours, theirs = ((tmp_path / name).read_text() for name in ("ours", "theirs"))
    for operation in (" fmul ", "@llvm.fma", "@llvm.fmuladd"):
        assert ours.count(operation) == theirs.count(operation)
    assert " fmul " in theirs


@pytest.mark.parametrize(
    ("flags", "addend", "expected"),
    [
        ([], "-1", "-0x0p+0"),
        pytest.param(["-mfma"], "in[i]", "-0x1p-54", marks=pytest.mark.skipif(not has_fma(), reason="needs FMA")),
    ],
    ids=["unfused", "fused"],
)
def test_constants_are_folded_as_the_processor_computes(tmp_path, flags, addend, expected):
    source = write(tmp_path, "a.c", INLINED.format(addend=addend))
    remarks = api.cc(["-O3", *flags, source, "-o", tmp_path / "ours"]).remarks
    assert any(remark.applied and remark.pass_name == "specialise" for remark in remarks)
    assert run_program(tmp_path / "ours").stdout == expected
