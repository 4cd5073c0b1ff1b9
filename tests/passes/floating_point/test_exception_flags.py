"""A program that watches floating-point exceptions sees none that clang's code would not raise."""

import platform

import pytest

from burnish import api
from tests.support.compile import run_program, write

_PROGRAM = r"""
#define _GNU_SOURCE
#include <fenv.h>
#include <stdio.h>
#define COLUMNS(name, T, step) __attribute__((noinline)) void name(int n, T *a, T *c) { \
  for (int j = 0; j < n; j++) { T s = 0; for (int k = 0; k < n; k++) step; c[j] = s; } }
COLUMNS(quotients, double, if (a[k * n + j] != 0) s += c[n + k] / a[k * n + j])
COLUMNS(hashes, unsigned, s = s * 31 + a[k * n + j])
double a[64 * 64], c[2 * 64];
int main(void) {
  for (int i = 0; i < 64 * 64; i++) a[i] = i % 3, c[i % 128] = 1;
  WATCHED
}
"""
_WATCHED = {
    "flags": 'quotients(64, a, c); printf("%d", fetestexcept(FE_DIVBYZERO | FE_INVALID));',
    "traps": 'feenableexcept(FE_DIVBYZERO | FE_INVALID); quotients(64, a, c); printf("0");',
    "register": '__builtin_ia32_ldmxcsr(0x1d00); quotients(64, a, c); printf("0");',
    "assembly": 'int mask = 0x1d00; __asm__ volatile("ldmxcsr %0" : : "m"(mask)); quotients(64, a, c); printf("0");',
}


@pytest.mark.parametrize("how", _WATCHED)
def test_a_division_that_a_condition_skips_raises_nothing(tmp_path, how):
    if "mxcsr" in _WATCHED[how] and platform.machine() != "x86_64":
        pytest.skip("the register is x86's")
    source = write(tmp_path, "watch.c", _PROGRAM.replace("WATCHED", _WATCHED[how]))
    remarks = api.cc(["-O2", source, "-o", tmp_path / "ours", "-lm"]).remarks
    assert run_program(tmp_path / "ours").stdout == "0"
    assert {each.function for each in remarks if "exceptions" in each.message} == {"quotients"}
    assert {each.function for each in remarks if each.applied} == {"hashes"}
