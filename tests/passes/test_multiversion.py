"""Clang's own code keeps the calls that a change would not gain on, and an AVX2 twin is chosen at run time."""

import platform
import re

import pytest

from burnish import api
from burnish.checker.dispatch import HAS_AVX2
from burnish.checker.witness import Rejected
from burnish.ir.parser import parse_module
from burnish.pass_manager import Benefit
from burnish.passes.multiversion import Twin
from tests.support.compile import c_to_ir, run_program, write

_KERNEL = """
__attribute__((noinline)) void columns(int n, int m, float *a, float *c %s) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += a[k * m + j] * a[k]; c[j] = s; }
}
"""
_MAIN = r"""
#include <stdio.h>
static float a[1600], c[40];
__attribute__((constructor)) static void fill(int count) { for (int i = 0; i < 1600; i++) a[i] = 1.0f / (i + count); }
int main(void) { for (int n = 0; n < 40; n += 3) { columns(n, n, a, c); printf("%a %a\n", c[0], c[n / 2]); } }
"""


def compiled(folder, *flags, more=""):
    source, output = write(folder, "kernel.c", _KERNEL % more), folder / "kernel.ll"
    result = api.cc(["--target=x86_64-linux-musl", "-O2", *flags, "-S", "-emit-llvm", str(source), "-o", str(output)])
    assert not result.faults and any(remark.applied for remark in result.remarks)
    return output.read_text()


def test_small_sizes_take_clang_s_code(tmp_path):
    functions = parse_module(compiled(tmp_path, "-march=x86-64-v3")).functions
    assert "<32 x float>" in functions["columns.large"].text or "<64 x float>" in functions["columns.large"].text
    assert "x float>" not in functions["columns"].text and HAS_AVX2 not in functions["columns"].text


def test_a_default_build_gets_avx2_and_no_fused_products(tmp_path):
    text = compiled(tmp_path)
    assert "@columns.avx2(" in text and "+avx2" in text and not re.search(r"\+fma|call .*@llvm\.fma\.", text)


@pytest.mark.parametrize("flag", ["-mno-avx2", "-march=x86-64-v2", "-ffreestanding"])
def test_a_build_that_names_its_target_gets_no_avx2(tmp_path, flag):
    assert "+avx2" not in compiled(tmp_path, flag)


def test_a_function_that_cannot_pass_its_arguments_on_is_changed_in_place(tmp_path):
    assert "@columns." not in compiled(tmp_path, more=", ...")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 code")
def test_both_versions_give_clang_s_bits_beside_other_constructors(tmp_path):
    source, outputs = write(tmp_path, "main.c", _KERNEL % "" + _MAIN), []
    for flag in ("-fno-burnish", "-fburnish"):
        assert not api.cc(["-O2", "-g", flag, str(source), "-o", str(tmp_path / "main")]).faults
        outputs.append(run_program(tmp_path / "main").stdout)
    assert outputs[0] and outputs[0] == outputs[1]


def test_a_twin_for_avx2_must_be_behind_the_flag():
    module = parse_module(c_to_ir("int f(int n) { return n + 1; }", "-O2"))
    twin = Twin.of(module.functions["f"], module.functions["f"], Benefit(needs_avx2=True))
    module.replace(twin.function)
    twin.call_from(module.functions["f"])
    with pytest.MonkeyPatch.context() as patched, pytest.raises(Rejected, match="without AVX2"):
        patched.setattr(
            Twin, "_test", lambda self, builder: builder.freeze(builder.icmp("eq", *builder.function.arguments, 0))
        )
        twin.call_from(module.functions["f"])
