import pytest

from burnish import api
from tests.support.compile import build, run_program, write
from tests.support.loop_nests import compare_with_clang

#: Each kernel would take hours if its inner loop or call ran in every pass.
MAIN = """
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  unsigned n = atoi(argv[1]), *in = calloc(n + 1, 4), *out = calloc(n + 1, 4);
  for (unsigned i = 0; i < n; i++) in[i] = 0x01010101 | i * 2654435761u;
  unsigned sum = kernel(out, argc > 2 ? out : in, n, n % 9);
  for (unsigned i = 0; i < n; i++) sum = sum * 31 + out[i];
  printf("%u\\n", sum);
}
"""
SUM = "U t = 1; for (U k = 0; k < n; k++) t = t * 3 + in[k];"
PRODUCT = "U t = 1; for (U k = 0; k < y; k++) t *= 2 * k + 1;"
KERNELS = {
    "scalar": (f"y += n; for (U i = 0; i < n; i++) {{ {PRODUCT} s = s * 5 + t; }}", "it now runs once"),
    "second degree": (f"for (U i = 0; i < n; i++) {{ {PRODUCT} s = s * 5 + t; y = n; }}", "at most 2 times"),
    "may overlap": (f"for (U i = 0; i < n; i++) {{ {SUM} out[i] = t + i; }}", "changes what it read"),
    "rare write": (f"for (U i = 0; i < n; i++) {{ {SUM} s += t; if (s % n == 1) in[i]++; }}", "changes what it read"),
    "rare input": (f"for (U i = 0; i < n; i++) {{ {PRODUCT} s += t; if (i == n / 2) y += n; }}", "its inputs change"),
    "some passes": (f"for (U i = 0; i < n; i++) if (in[i] & 2) {{ {SUM} s += t ^ i; }}", "at most once"),
    "strlen": ("for (U i = 0; i < strlen((char *)in); i++) ((char *)out)[i] = i;", "call of strlen"),
    "errno": (f"for (U i = 0; i < n; i++) {{ {SUM} s += sqrt((int)(t ^ i) / 9) > 9; }}", "call of sqrt"),
    "two exits": (
        "for (U i = 0; i < n; i++) { U k = 0; for (; k < n; k++) if (in[k] == y) goto found; out[i] = i; continue;"
        "found: s = s * 3 + k; }",
        "changes what it read",
    ),
}


def source_of(body):
    header = "#include <math.h>\n#include <string.h>\ntypedef unsigned U;\n"
    return f"{header}__attribute__((noinline)) U kernel(U *out, U *in, U n, U y) {{ U s = 0; {body} return s; }}{MAIN}"


@pytest.mark.parametrize("name", KERNELS)
def test_repeated_work_is_done_once_and_the_result_stays(tmp_path, name):
    body, remark = KERNELS[name]
    ours = tmp_path / "ours"
    result = api.cc(["-O3", "-g", write(tmp_path, "a.c", source_of(body)), "-o", ours, "-lm"])
    assert any(found.applied and remark in found.message for found in result.remarks), result.remarks
    theirs = build(tmp_path, source_of(body), "-O1")
    for arguments in ([0], [1], [2], [301], [301, "overlapping"]):
        assert run_program(ours, *arguments).stdout == run_program(theirs, *arguments).stdout
    assert run_program(ours, 3_000_000).returncode == 0


@pytest.mark.parametrize(
    "body",
    [
        "for (U i = 0; i < n; i++) { U t = 0; for (U k = 0; k < n; k++) t += ((volatile U *)in)[k]; s += t ^ i; }",
        "for (U i = 0; i < n; i++) { U t = 0; for (U k = 0; k < n; k++) t += __atomic_load_n(in + k, 0); s += t ^ i; }",
        f"for (U i = 0; i < n; i++) {{ {SUM} s += t; __atomic_thread_fence(__ATOMIC_ACQUIRE); }}",
        "#pragma STDC FENV_ACCESS ON\n"
        "for (U i = 0; i < n; i++) { float t = 0; for (U k = 0; k < y; k++) t += 1.f / k; out[i] = t; }",
    ],
    ids=["volatile", "atomic", "fence", "strict floating point"],
)
def test_ordered_work_never_moves(tmp_path, body):
    result = api.cc(["-O3", "-c", write(tmp_path, "a.c", source_of(f"{{\n{body}}}")), "-o", tmp_path / "a.o"])
    assert result.status == 0
    assert not [remark for remark in result.remarks if remark.applied and remark.pass_name == "chunks"]


@pytest.mark.parametrize(("level", "seeds"), [("-O3", range(40)), ("-O2", range(40, 80))])
def test_generated_nests_agree_with_clang(tmp_path, level, seeds):
    comparison = compare_with_clang(tmp_path, seeds, level)
    assert not comparison.differences
    assert not comparison.complaints
    assert len(comparison.transformed) >= len(seeds) / 3
