"""A choice by clang's late passes is noticed even if it leaves no trace, and a function without one is not refused."""

import pytest

from burnish.ir.parser import parse_module
from burnish.passes.floating_point.replay import functions_with_choices
from burnish.toolchain.clang import clang_command
from burnish.toolchain.jobs import sample_job
from burnish.toolchain.reoptimise import LAST_BEFORE_VECTORISING
from tests.support.compile import c_to_ir

_HEAD = """float sinhf(float); double copysign(double, double), fabs(double), fmax(double, double);
float fmaxf(float, float), fminf(float, float);
static const double table[] = {10, -10}, five = 5, *const pointers[] = {table, &five};
static double totals[999];
[[gnu::noinline]] static float tanhf(float x) { return x / (1 + x); }
typedef float floats __attribute__((vector_size(32), aligned(4)));
"""
_FUNCTION = "void {}(int n, double x, double *a, double *c, float *f) {{ {} }}"
_LOOP = "for (int q = 0; q < {}; q++)".format
_FOLDED = {
    "round_remainder": f"{_LOOP(641)} f[q] = (f[q] - 64) + q * 0.1f;",
    "large_counters": f"{_LOOP(8193)} f[q] = f[q] + (float)(q + 1) * (float)(q - 1);",
    "parity": f"{_LOOP('n')} a[q] = x = x + (q & 1 ? 10 : 5) * 0.1;",
    "lookup": f"{_LOOP('n')} a[q] = x = x / 3 + table[q & 1] * 0.1;",
    "alternating": f"double y = 10; {_LOOP('n')} a[q] = x = x + y * 0.1, y = -y;",
    "forwarded": f"{_LOOP(131)} a[q] = q; *c = x + a[130] * 0.3;",
    "forwarded_to_call": f"{_LOOP(131)} f[q] = q / 99.f; *c = sinhf(f[130]); *a = sinhf(x);",
    "own_function": f"{_LOOP(131)} f[q] = q / 99.f; *c = tanhf(f[130]); *a = tanhf(x);",
    "carried": f"{_LOOP('n')} a[q + 1] = 10, c[q] = (c[q] - 1) + a[q] * 0.1;",
    "two_versions": f"{_LOOP(200)} a[q + 1] = a[q] * 0.3 + c[q], c[q] = (c[q] - 1) + (q & 1 ? 10 : c[q]) * 0.1;",
    "only_in_vectors": f"{_LOOP(64)} a[q] = c[q] + q * 0.1;",
    "table_of_pointers": f"{_LOOP('n')} a[q] = x = x / 3 + *pointers[q & 1] * 0.1;",
    "local_pointers": f"const double *p[] = {{table, c}}; {_LOOP('n')} a[q] = x = x / 3 + *p[q & 1] * 0.1;",
    "wrapped_counter": f"{_LOOP(133)} f[q] += (float)(unsigned short)(signed char)q * 4099;",
    "known_sign": f"{_LOOP('n')} a[q] = x = x / 3 + copysign(10, q & 1 ? c[q] : fabs(c[q])) * 0.1;",
    "times_zero": f"{_LOOP('n')} a[q] = x = x / 3 + ((double)((unsigned char *)c)[q] * (q & 1) + 10) * 0.1;",
    "other_zero": f"unsigned y = n; {_LOOP('n')} c[q] = fmax(a[q], x), y = y * 5 + 1, x = (int)y >> 31;",
    "packed_rectifier": "double p = a[0], q = a[1], r = a[2]; c[0] = fmax(p, 0), c[1] = fmax(fabs(q), fabs(r));",
    "half_a_register": "f[0] = fmaxf(f[0], 0), f[1] = fmaxf(f[1], 0);",
    "swapped_lane": "double p = a[0], q = a[1]; c[0] = fmax(p, x) / 3 / 5, c[1] = fmax(x, q) / 3 / 5;",
    "hidden_count": "float y = x; *(floats *)f = (floats){} + 10;"
    f" for (long q = n; q != n + 8L; q++, f++) *f = (*f * 0.1f + y){' / 3' * 42};",
}
_KEPT = {
    "from_zero": f"double s = 0; {_LOOP('n')} a[q] = s = s * 0.3 + c[q];",
    "delayed": f"double s = 0, y = 0; {_LOOP('n')} a[q] = s = s * 0.3 + y * 0.7, y = c[q];",
    "quarters": f"{_LOOP('n')} a[q] = q * 0.25 + x;",
    "small_counters": f"{_LOOP(1001)} a[q] = (double)q * (q + 2) + x;",
    "halves": f"{_LOOP(64)} a[q] = q * 0.5 - c[q];",
    "whole_vectors": f"{_LOOP(1200)} a[q] = c[q] + q * 0.1;",
    "pixels": f"{_LOOP('n')} a[q] += (((unsigned char *)c)[q] - 128) * 0.299;",
    "ramp": f"{_LOOP('n')} a[q] = q * 0.1 + x;",
    "sampled": f"{_LOOP('n')} f[q] = sinhf(q * 0.1f);",
    "own_activation": f"{_LOOP('n')} f[q] = tanhf(f[q]);",
    "bounded": f"{_LOOP('n')} a[q] = x = fmax(x * 0.3, c[q]);",
    "rectified": f"{_LOOP('n')} f[q] = fminf(fmaxf(f[q], 0), 6);",
    "filled_before": f"{_LOOP('n')} a[q] = q; {_LOOP('n')} c[q] += a[q] * 0.1;",
}


#: Without FMA, LLVM rounds a product as the processor does, unless it knows the addend too.
_WITHOUT_FMA = {
    "in_vectors": (f"{_LOOP(64)} f[q] = q * 0.1f + 0.3f;", True),
    "into_integers": (f"{_LOOP(48)} ((int *)f)[q] = (q * 0.1 - 1) * 1e17 > 0;", True),
    "unknown_addend": (_FOLDED["parity"], False),
    "in_a_static": (f"{_LOOP('n')} c[q] = totals[q] += a[q] * 0.3;", False),
    "ramp": (f"{_LOOP('n')} a[q] = q * 0.1 + 0.3;", False),
}
_WITH_FMA = {name: (body, name in _FOLDED) for name, body in (_FOLDED | _KEPT).items()}


@pytest.mark.parametrize(("cases", "cpu"), [(_WITH_FMA, "x86-64-v3"), (_WITHOUT_FMA, "x86-64")], ids=["fma", "plain"])
def test_only_a_choice_that_may_change_bits_is_noticed(tmp_path, cases, cpu):
    text = _HEAD + "\n".join(_FUNCTION.format(name, body) for name, (body, _) in cases.items())
    flags = ["-O3", "--target=x86_64-linux-gnu", f"-march={cpu}"]
    dump = [f"-print-after={LAST_BEFORE_VECTORISING}", f"-ir-dump-directory={tmp_path}", "-preserve-ll-uselistorder"]
    clangs = parse_module(c_to_ir(text, *flags, *(word for each in dump for word in ("-mllvm", each))))
    snapshot, job = next(tmp_path.iterdir()).read_text(), sample_job([*clang_command(), *flags])
    noticed = functions_with_choices(cases.keys(), snapshot, clangs, job, tmp_path)
    assert noticed == {name for name, (_, is_chosen) in cases.items() if is_chosen}
