"""On Arm, a function is left alone if code generation may give one of its clamps the other zero."""

from burnish import api
from burnish.ir.parser import parse_module
from burnish.passes.floating_point.objections import codegen_objection
from tests.support.compile import c_to_ir, write

_CLAMPS = {
    "x < 0 ? x : 0": True,
    "x > -0. ? x : -0.": True,
    "x > 0 ? x : 0": False,
    "x < -0. ? x : -0.": False,
    "x < 0 ? 0 : x": False,
    "x < 1 ? x : 1": False,
}
_FUNCTION = "void f{}(double *a) {{ for (int i = 0; i < 64; i++) {{ double x = a[i]; a[i] = {}; }} }}"


def test_only_a_clamp_for_which_arm_s_instruction_gives_the_other_zero_is_refused():
    text = "\n".join(_FUNCTION.format(*each) for each in enumerate(_CLAMPS))
    for machine, *flags in (["aarch64"], ["aarch64", "-fno-vectorize", "-fno-slp-vectorize"], ["x86_64"]):
        functions = parse_module(c_to_ir(text, "-O2", *flags, f"--target={machine}-linux-gnu")).functions
        for index, (clamp, is_harmful) in enumerate(_CLAMPS.items()):
            assert bool(codegen_objection([functions[f"f{index}"]])) == (is_harmful and machine == "aarch64"), clamp


def test_hardened_copies_of_a_clamp_agree(tmp_path):
    source = write(tmp_path, "a.c", "void f(float *a, float y) { float x = *a * y; *a = x < 0 ? x : 0; }")
    for flags, has_instruction in (([], True), (["-fharden=detect"], False)):
        api.cc(["-O2", "--target=aarch64-linux-musl", *flags, "-S", source, "-o", tmp_path / "a.s"])
        assert ("fminnm" in (tmp_path / "a.s").read_text()) == has_instruction
