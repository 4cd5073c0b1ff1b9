"""A change is judged on the code that LLVM makes of it."""

from pathlib import Path

import pytest

from burnish import api
from burnish.analysis.throughput import estimate_cycles
from burnish.analysis.typical_run import TypicalRun
from burnish.ir.parser import parse_module
from burnish.ir.types import I32
from burnish.ir.values import const_int
from tests.support.compile import c_to_ir, clang, write

X86 = ["-O3", "--target=x86_64-linux-gnu", "-march=x86-64-v3"]

#: With the count known, LLVM unrolls the inner loop and then leads the checksum through a vector in each iteration.
CHECKSUM = """
typedef unsigned U;
__attribute__((noinline)) U checksum(int bits, const unsigned char *bytes, int n) {
  U c = 0;
  for (int i = 0; i < n; i++) {
    c ^= bytes[i];
    for (int j = 0; j < bits; j++) c = c >> 1 ^ (c & 1 ? 0xedb88320 : 0);
  }
  return c;
}
void usual(unsigned char *bytes) { for (int i = 0; i < 900; i++) bytes[i] = checksum(8, bytes, i); }
"""


def cycles(source, *flags, likely=None):
    function = parse_module(c_to_ir(source, *X86, *flags)).functions["f"]
    return estimate_cycles(TypicalRun(function, likely or {}).frequencies)


def test_a_change_that_llvm_makes_slower_leaves_clangs_object(tmp_path):
    source = write(tmp_path, "a.c", CHECKSUM)
    result = api.cc([*X86, "-c", source, "-o", tmp_path / "ours.o"])
    [remark] = [remark for remark in result.remarks if remark.pass_name == "specialise"]
    assert not remark.applied and "times as long" in remark.message
    clang(*X86, "-c", source, "-o", tmp_path / "theirs.o")
    assert Path(tmp_path, "ours.o").read_bytes() == Path(tmp_path, "theirs.o").read_bytes()


def test_the_loss_of_one_function_does_not_cost_another_its_gain(tmp_path):
    gain = (
        "U rest(U *a, U n, U w) { U d = __builtin_expect(w, 0) ? 9 : 7, s = 0; while (n--) s += a[n] % d; return s; }"
    )
    result = api.cc([*X86, "-c", write(tmp_path, "a.c", CHECKSUM + gain), "-o", tmp_path / "a.o"])
    assert {remark.function for remark in result.remarks if remark.applied} == {"rest"}


def test_a_vector_loop_takes_fewer_iterations_than_the_scalar_one():
    source = "void f(int *a, int *b, int n) { for (int i = 0; i < n; i++) a[i] += b[i]; }"
    assert 4 * cycles(source) < cycles(source, "-fno-vectorize")


def test_unrolling_does_not_shorten_a_recurrence():
    source = "long f(long *a, long n) { long s = 1; for (long i = 0; i < n; i++) s = s * s + a[i]; return s; }"
    assert cycles(source) == pytest.approx(cycles(source, "-fno-unroll-loops"), rel=0.02)


def test_a_likely_value_sets_a_trip_count():
    source = "void f(volatile int *a, int n) { for (int i = 0; i < n; i++) a[0] = i; }"
    few, many = (cycles(source, "-fno-unroll-loops", likely={("argument", 1): const_int(I32, n)}) for n in (50, 500))
    assert many == pytest.approx(10 * few, rel=0.05)
