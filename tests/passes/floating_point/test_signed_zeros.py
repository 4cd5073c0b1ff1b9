"""Where `fmin` and `fmax` have to choose between 0 and -0, a changed function chooses as clang's code does."""

import pytest

from burnish import api
from burnish.ir.parser import parse_module
from burnish.passes.floating_point.signed_zeros import may_give_either_zero, tie_winner
from tests.support.compile import build, c_to_ir, run_program, write

_LARGEST = "for (int i = 0; i < n; i++) s = fmax(s, fabs(p[i])); return s;"
_BODIES = {
    "unknown": ("return fmax(x, *p);", True),
    "one_unknown": ("return fmin(x, fabs(*p));", True),
    "below_zero": ("return fmin(x, 0);", True),
    "above_minus_zero": ("return fmax(x, -0.0);", True),
    "from_minus_zero": (f"double s = -0.0; {_LARGEST}", True),
    "from_argument": (f"double s = x; {_LARGEST}", True),
    "from_zero": (f"double s = 0; {_LARGEST}", False),
    "above_zero": ("return fmax(x, 0);", True),
    "clamped": ("return fmin(fmax(x, -1), 1);", False),
    "negative_bound": ("return fmax(-1, x);", False),
}


@pytest.fixture(scope="module")
def functions():
    text = "".join(f"double {name}(double x, double *p, int n) {{ {body} }}" for name, (body, _) in _BODIES.items())
    return parse_module(c_to_ir("#include <math.h>\n" + text, "-O1")).functions


@pytest.mark.parametrize("name", _BODIES)
def test_a_choice_is_found_only_where_both_zeros_can_meet(functions, name):
    assert any(map(may_give_either_zero, functions[name].instructions())) == _BODIES[name][1]


def test_the_winner_of_a_tie_is_known_only_in_whole_registers():
    """A constant wins even in several. Between two variables, the first wins only in a single one."""
    winners = {
        ("double", 2): [1, 0],
        ("float", 8): [1, None],
        ("float", 2): [None, None],
        ("double", 6): [None, None],
    }
    text = "".join(
        f"typedef {lane} {lane}{count} __attribute__((ext_vector_type({count})));"
        f"void f{lane}{count}({lane}{count} *p) {{ *p = __builtin_elementwise_max(*p, ({lane}{count})0);"
        "p[1] = __builtin_elementwise_max(p[2], p[3]); }"
        for lane, count in winners
    )
    module = parse_module(c_to_ir(text, "-O1", "--target=x86_64-linux-gnu"))
    assert [list(map(tie_winner, each.having(["call"]))) for each in module.definitions()] == list(winners.values())


def test_a_converted_integer_is_only_guessed_to_win_a_tie():
    """Code generation turns this select into a branch, after which it no longer knows where `t` comes from."""
    body = "double t = n, q = x / y; *p = n > 9 ? q : y; return __builtin_fmax(x, t);"
    text = f"double f(int n, double x, double y, double *p) {{ {body} }}"
    (call,) = parse_module(c_to_ir(text, "-O2", "--target=x86_64-linux-gnu")).functions["f"].having(["call"])
    assert (tie_winner(call), tie_winner(call, guesses=True)) == (None, 1)


def test_a_long_computation_is_followed_only_once():
    """Each step uses the one before twice, and there are more steps than Python has frames."""
    steps = "x = x * x - 1.5;" * 1100
    body = f"double x = start; {steps} return __builtin_fmax(y, x);"
    text = "".join(f"double from_{type}({type} start, double y) {{ {body} }}" for type in ("float", "int"))
    module = parse_module(c_to_ir(text, "-O1", "--target=x86_64-linux-gnu"))
    assert [tie_winner(each.having(["call"])[-1]) for each in module.definitions()] == [0, None]


_ROWS = "for (int j = 0; j < n; j++) {{ double s = b[j]; for (int k = 0; k < n; k++) {}; c[j] = s; }}"
_KERNELS = {
    "lanes": _ROWS.format("s = fmin(s * b[k], a[k * n + j])"),
    "swapped": _ROWS.format("s = fmax(a[k * n + j], s * b[k])"),
    "bound": _ROWS.format("s = fmin(s * a[k * n + j], 0)"),
    "rectified": _ROWS.format("s = fmax(s * a[k * n + j], 0) * b[k]"),
    "beside": _ROWS.format("s *= a[k * n + j]") + "c[0] = fmax(a[1], a[2]), c[9] = fmin(a[4], a[3]);",
    "moved": "for (int j = 0; j < n; j++) { double s = 1; for (int k = 0; k < n; k++) s = fmin(-a[k], s * 3) * b[k];"
    " c[j] = s * b[j]; }",
}
#: Once clang has unrolled the loop, `p` is a converted integer in all copies but the first.
_UNROLLED = _ROWS.format("s *= a[k * n + j]") + (
    "double p = 1; unsigned x = n; for (int k = 0; k < n; k++) c[k] = fmax(a[k], p), x = x * 5 + 1, p = (int)x >> 31;"
)
_MAIN = r"""
double a[48 * 48], b[48], c[48];
static void show(void (*volatile kernel)(int, double *, double *, double *)) {
  for (unsigned round = 0, x = 1; round < 8; round++) {
    for (int i = 0; i < 48 * 48; i++) x = x * 69069 + 1, a[i] = x >> 31 ? 0 : -0.0, b[i % 48] = x >> 30 & 1 ? 1 : -1;
    kernel(48, a, b, c);
    for (int i = 0; i < 48; i++) printf("%g ", c[i]);
  }
}
"""


def test_every_pass_keeps_clang_s_zero(tmp_path):
    kernels = (
        f"void {name}(int n, double *a, double *b, double *restrict c) {{ {e} }}" for name, e in _KERNELS.items()
    )
    text = "#include <math.h>\n#include <stdio.h>\n" + "\n".join(kernels) + _MAIN
    text += "int main(void) {" + "".join(f"show({name});" for name in _KERNELS) + "}"
    remarks = api.cc(["-O2", write(tmp_path, "zeros.c", text), "-o", tmp_path / "ours", "-lm"]).remarks
    assert run_program(tmp_path / "ours").stdout == run_program(build(tmp_path, text, "-O2")).stdout
    assert {each.function for each in remarks if each.applied} == _KERNELS.keys()


def test_an_unrolled_copy_is_not_taken_for_another_call(tmp_path):
    text = f"#include <math.h>\nvoid kernel(int n, double *a, double *b, double *restrict c) {{ {_UNROLLED} }}"
    flags = ["-O3", "-march=x86-64-v3", "-c"]
    remarks = api.cc([*flags, write(tmp_path, "zeros.c", text), "-o", tmp_path / "zeros.o"]).remarks
    assert any("an fmin" in each.message for each in remarks) and not any(each.applied for each in remarks)


def test_hardening_keeps_clang_s_zero(tmp_path):
    text = "#include <math.h>\n#include <stdio.h>\nvolatile double x = -0.0; volatile int n;"
    text += 'int main(void) { printf("%g %g", fmax(x, n), fmin(x, -x)); }'
    api.cc(["-O2", "-fharden=detect", write(tmp_path, "zeros.c", text), "-o", tmp_path / "ours", "-lm"])
    assert run_program(tmp_path / "ours").stdout == run_program(build(tmp_path, text, "-O2")).stdout
