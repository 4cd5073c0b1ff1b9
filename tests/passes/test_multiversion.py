"""Clang's own code keeps the calls that a change would not gain on, and an AVX2 twin is chosen at run time."""

import platform
import re
from dataclasses import replace

import pytest

from burnish import api
from burnish.checker.dispatch import CPU, HAS_AVX2
from burnish.checker.witness import Rejected
from burnish.ir.attributes import Attributes
from burnish.ir.parser import parse_module
from burnish.pass_manager import Benefit
from burnish.passes.multiversion import Twin, _hand_over
from burnish.passes.runner import _inlinable_into
from tests.support.compile import c_to_ir, run_program, write

_KERNEL = """
__attribute__((noinline)) void columns(int n, int m, float *a, float *c %s) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += a[k * m + j] * a[k]; c[j] = s; }
}
"""
_DEEP = """
__attribute__((noinline)) void product(int n, float *a, float *c) {
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) c[i*n+j] += a[i*n+k] * a[k*n+j];
}
"""
_MAIN = r"""
#include <stdio.h>
static float a[1600], c[1600];
__attribute__((constructor)) static void fill(int count) { for (int i = 0; i < 1600; i++) a[i] = 1.0f / (i + count); }
int main(void) {
  for (int n = 0; n < 40; n += 3) columns(n, n, a, c), product(n, a, c), printf("%a %a\n", c[0], c[n / 2]);
}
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


def test_a_debugger_can_step_into_a_function_that_only_dispatches(tmp_path):
    source, output = write(tmp_path, "deep.c", _DEEP), tmp_path / "deep.ll"
    assert not api.cc(["--target=x86_64-linux-musl", "-O2", "-g", "-S", "-emit-llvm", source, "-o", output]).faults
    module = parse_module(output.read_text())
    scopes = {module.functions[name].metadata["dbg"] for name in ("product", "product.small")}
    assert [module.metadata[each].string("name") for each in scopes] == ["product", "product"]


def test_a_default_build_gets_avx2_and_no_fused_products(tmp_path):
    text = compiled(tmp_path)
    assert "@columns.avx2(" in text and "+avx2" in text and not re.search(r"\+fma|call .*@llvm\.fma\.", text)


def test_the_constructor_has_the_user_s_mitigations_but_not_their_instructions(tmp_path):
    text = compiled(tmp_path, "-mfunction-return=thunk-extern", "-mharden-sls=return", "-mbmi")
    detect = parse_module(text).functions["burnish.detect_avx2"]
    assert "fn_ret_thunk_extern" in detect.attributes and set(detect.target_features) == {"+harden-sls-ret"}


@pytest.mark.parametrize("flag", ["-mno-avx2", "-march=x86-64-v2", "-ffreestanding"])
def test_a_build_that_names_its_target_gets_no_avx2(tmp_path, flag):
    assert "+avx2" not in compiled(tmp_path, flag)


_NEST = "for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += a[k * m + j] * a[k]; c[j] = s; }"
#: What follows the nest in a function, and the twin that the function may then have.
_ENDINGS = {
    "plain": ("return x;", {"avx2"}),
    "large_frame": ("_Alignas(64) float t[9999]; return use(t);", set()),
    "must_tail": ("__attribute__((musttail)) return next(n, m, a, c, x);", set()),
    "keeps_all": ("return preserving(x);", {"large"}),
    "saves_all": ("return saving(x);", {"large"}),
    "never_minus_zero": ("return __builtin_fmaxf(x, 0);", {"avx2"}),
    "rounded": ("return __builtin_roundf(x);", {"large"}),
}
_CALLEES = """
float use(float *), next(int, int, float *, float *, float);
__attribute__((preserve_all)) float preserving(float);
__attribute__((no_caller_saved_registers)) float saving(float);
"""


@pytest.fixture(scope="module")
def endings(tmp_path_factory):
    folder, signature = tmp_path_factory.mktemp("endings"), "(int n, int m, float *a, float *c, float x)"
    text = "".join(f"float {name}{signature} {{ {_NEST} {ending} }}\n" for name, (ending, _) in _ENDINGS.items())
    source, output = write(folder, "endings.c", _CALLEES + text), folder / "endings.ll"
    result = api.cc(["--target=x86_64-linux-musl", "-O2", "-g", "-S", "-emit-llvm", str(source), "-o", str(output)])
    assert not result.faults and {each.function for each in result.remarks if each.applied} == set(_ENDINGS)
    return parse_module(output.read_text()).functions


@pytest.mark.parametrize("name", _ENDINGS)
def test_no_twin_is_made_that_would_overflow_the_stack_or_give_other_bits(endings, name):
    assert {kind for kind in ("avx2", "large") if f"{name}.{kind}" in endings} == _ENDINGS[name][1]


def test_a_twin_for_avx2_inlines_nothing_that_would_give_other_bits():
    text = "float f(float x) { return x + 1; }  float g(float x) { return __builtin_roundf(x); }"
    plain, rounding = parse_module(c_to_ir(text, "-O2")).definitions()
    twin = Twin.of(plain, plain, Benefit(needs_avx2=True))
    assert twin.objection(plain, [plain]) is None and "other bits" in twin.objection(plain, [rounding])


def test_a_twin_answers_for_just_the_bodies_that_it_leads_to():
    text = "int far(int); int leaf(int x) { return far(x); } int old(int x) { return leaf(x); }"
    module = parse_module(c_to_ir(text + "int twin(int x) { return old(x); } int other(int x) { return x; }", "-O0"))
    assert {each.name for each in _inlinable_into("twin", module.functions, module)} == {"old", "leaf"}


def test_the_test_for_the_twin_has_a_source_line(endings):
    assert all("dbg" in item.metadata for item in endings["plain"].entry.instructions)


def test_a_function_that_cannot_pass_its_arguments_on_is_changed_in_place(tmp_path):
    assert "@columns." not in compiled(tmp_path, more=", ...")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 code")
def test_both_versions_give_clang_s_bits_beside_other_constructors(tmp_path):
    source, outputs = write(tmp_path, "main.c", _KERNEL % "" + _DEEP + _MAIN), []
    for flag in ("-fno-burnish", "-fburnish"):
        assert not api.cc(["-O2", "-g", flag, str(source), "-o", str(tmp_path / "main")]).faults
        outputs.append(run_program(tmp_path / "main").stdout)
    image = (tmp_path / "main").read_bytes()
    assert b"product.small" in image and b"columns.small" not in image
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


@pytest.mark.parametrize(
    "sabotage",
    [
        lambda call, twin: setattr(call, "flags", frozenset(["nnan"])),
        lambda call, twin: setattr(call, "metadata", {"fpmath": twin.module.metadata.add("!{float 9.0}")}),
        lambda call, twin: setattr(call.block.function, "result_attributes", Attributes.parse("nofpclass(nan)")),
        lambda call, twin: setattr(twin, "attributes", twin.attributes | {CPU: '"haswell"'}),
    ],
    ids=["flag", "metadata", "interface", "processor"],
)
def test_a_dispatch_may_promise_and_need_nothing_new(monkeypatch, sabotage):
    module = parse_module("define float @f(float %x) {\n  ret float %x\n}\n")
    twin = Twin.of(module.functions["f"], module.functions["f"], Benefit(needs_avx2=True))
    module.replace(twin.function)

    def hand_over(block, callee):
        _hand_over(block, callee)
        call = block.instructions[0]
        sabotage(call, twin.function)
        call.site = replace(call.site, result=block.function.result_attributes)

    monkeypatch.setattr("burnish.passes.multiversion._hand_over", hand_over)
    with pytest.raises(Rejected, match=r"promises|attributes changed|not tested"):
        twin.call_from(module.functions["f"])
