"""For Arm, no change parts a negation from a fused product or brings the two together."""

from burnish import api
from burnish.ir.parser import parse_module
from burnish.passes.floating_point.negations import may_merge_a_negation
from burnish.passes.floating_point.objections import linker_objection
from tests.support.compile import c_to_ir, write

_ROWS = "for (int j = 0; j < n; j++) {{ double s = b[j]; for (int k = 0; k < n; k++) s = {}; c[j] = {}; }}"
_KERNELS = {
    "each_step": (_ROWS.format("-(s * b[k] + a[k * n + j])", "s"), False),
    "explicit": (_ROWS.format("-__builtin_fma(s, b[k], a[k * n + j])", "s"), False),
    "after_the_loop": (_ROWS.format("s * b[k] - a[k * n + j]", "-s"), True),
}


def test_only_a_nest_in_which_the_two_meet_keeps_clang_s_code(tmp_path):
    text = "".join(f"void {k}(int n, double *a, double *b, double *c) {{ {v} }}" for k, (v, _) in _KERNELS.items())
    result = api.cc(["-O2", "--target=aarch64-linux-gnu", "-c", write(tmp_path, "a.c", text), "-o", tmp_path / "a.o"])
    changed = {name for name, (_, is_changed) in _KERNELS.items() if is_changed}
    assert {each.function for each in result.remarks if each.applied} == changed
    assert {each.function for each in result.remarks if "0 or -0" in each.message} == _KERNELS.keys() - changed


def test_only_arm_merges_them_and_its_linker_may_too():
    text = "double plain(double x) { return __builtin_fma(x, x, -1); } double negated(double x) { return -plain(x); }"
    for machine, *flags in (["aarch64"], ["aarch64", "-frounding-math"], ["armv7a"], ["riscv64"]):
        functions = parse_module(c_to_ir(text, "-O2", *flags, f"--target={machine}-linux-gnu")).functions
        is_arm = machine != "riscv64"
        assert [may_merge_a_negation(functions[name]) for name in ("plain", "negated")] == [False, is_arm]
        assert bool(linker_objection([functions["plain"]], functions)) == is_arm
