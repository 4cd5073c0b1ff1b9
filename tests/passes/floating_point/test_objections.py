"""A function is left alone if a pragma or the linker may give its arithmetic other bits."""

import pytest

from burnish import api
from burnish.ir.parser import parse_module
from burnish.passes.floating_point.objections import linker_objection, objection
from tests.support.compile import c_to_ir, write

_HEAD = """double pow(double, double), fmax(double, double), elsewhere(int); int puts(const char *);
[[gnu::noinline]] static double ramp(int i) { return i * 0.1 - 1; }
[[gnu::noinline]] static double third(int i) { return i / 3.0; }
[[gnu::weak]] double replaceable(int i) { return i; }
"""
_FUNCTION = "void {}(int n, double x, double *a, double *c) {{ {} }}"
_LOOP = "for (int i = 0; i < n; i++)"
_SUM = f"{_LOOP} s += a[i] * c[i]; *c = s;"
_PLACE = "int p = 0; for (int k = 0; k < n; k++) p += a[k] > 0;"
_LINKED = {
    "product": (f"{_LOOP} c[i] += x * a[i];", True),
    "power": (f"{_LOOP} c[i] = pow(x, a[i]);", True),
    "bound": (f"{_LOOP} c[i] = fmax(a[i], c[i]);", True),
    "positive": (f"{_LOOP} c[i] = fmax(a[i], 0);", True),
    "at_least_one": (f"{_LOOP} c[i] = fmax(a[i], 1);", False),
    "unseen_callee": (f"{_LOOP} c[i] = elsewhere(i);", True),
    "weak_callee": (f"{_LOOP} c[i] = replaceable(i);", True),
    "through_pointer": ("((void (*)(int))a)(n);", True),
    "product_in_callee": (f"{_LOOP} c[i] = ramp(i);", True),
    "exact_callees": (f'{_LOOP} c[i] = third(i); puts("done");', False),
    "quotients": (f"{_LOOP} c[i] += x / a[i];", False),
    "uncontracted": (f'_Pragma("STDC FP_CONTRACT OFF") double s = 0; {_SUM}', False),
}
_PRAGMAS = {
    "enabled": (f'double s = 0; _Pragma("clang loop vectorize(enable)") {_SUM}', True),
    "wide": (f'double s = 0; _Pragma("clang loop vectorize_width(16)") {_SUM}', True),
    "distributed": (f'double s = 0; _Pragma("clang loop distribute(enable) vectorize(enable)") {_SUM}', True),
    "in_memory": (f'_Pragma("omp simd") {_LOOP} *c += a[i];', True),
    "elements": (f'_Pragma("omp simd") {_LOOP} c[i] += a[i];', True),
    "at_invariant_place": (f'_Pragma("omp simd") {_LOOP} {{ {_PLACE} c[p & 3] += a[i]; }}', True),
    "in_callee": (f'_Pragma("omp simd") {_LOOP} ((void (*)(int))a)(i); *c /= x;', True),
    "integers": (f'_Pragma("omp simd") {_LOOP} ((int *)a)[i] += i; *c /= x;', False),
    "disabled": (f'double s = 0; _Pragma("clang loop vectorize(disable)") {_SUM}', False),
}


def compiled(cases):
    """Clang does not yet vectorise when it prepares for ThinLTO."""
    text = _HEAD + "\n".join(_FUNCTION.format(name, body) for name, (body, _) in cases.items())
    return parse_module(c_to_ir(text, "-O2", "-flto=thin", "-fopenmp-simd", "--target=x86_64-linux-gnu"))


def test_only_arithmetic_that_a_pragma_may_reorder_is_refused():
    module = compiled(_PRAGMAS)
    for name, (_, is_refused) in _PRAGMAS.items():
        assert bool(objection([module.functions[name]], module)) == is_refused, name


_SETTERS = {
    "barrier": ("x86_64", 'void set(void) { __asm__ volatile("" ::: "memory"); }', False),
    "outside_functions": ("x86_64", '__asm__("set: ldmxcsr (%rdi); ret");', True),
    "with_labels": ("x86_64", 'void set(int m) { __asm__ goto("ldmxcsr %0" :: "m"(m) :: end); end:; }', True),
    "whole_state": ("x86_64", "void set(void *state) { __builtin_ia32_fxrstor(state); }", True),
    "named_register": ("aarch64", 'void set(long m) { __builtin_arm_wsr64("FPCR", m); }', True),
    "other_register": ("aarch64", 'long now(void) { return __builtin_arm_rsr64("cntvct_el0"); }', False),
    "rounding_field": ("riscv64", 'void set(void) { __asm__ volatile("csrwi frm, 2"); }', True),
}


@pytest.mark.parametrize("name", _SETTERS)
def test_only_what_reaches_the_environment_is_an_obstacle(name):
    machine, text, is_refused = _SETTERS[name]
    module = parse_module(c_to_ir(text + "double third(double x) { return x / 3; }", f"--target={machine}-linux-gnu"))
    assert bool(objection([module.functions["third"]], module)) == is_refused


def test_only_what_the_linker_may_fold_is_refused():
    functions = compiled(_LINKED).functions
    for name, (_, is_refused) in _LINKED.items():
        assert bool(linker_objection([functions[name]], functions)) == is_refused, name


def test_only_link_time_optimisation_can_learn_an_argument(tmp_path):
    body = f"{_LOOP} {{ double s = 0; for (int k = 0; k < n; k++) s += a[k * n + i]; c[i] = pow(x, s); }}"
    source = write(tmp_path, "a.c", _HEAD + _FUNCTION.format("kernel", body))
    for flags in ([], ["-flto"], ["-flto=thin"]):
        (remark,) = api.cc(["-O2", "-fno-math-errno", *flags, "-c", source, "-o", tmp_path / "a.o"]).remarks
        assert remark.applied == (not flags)
        assert ("linker" in remark.message) == bool(flags)
