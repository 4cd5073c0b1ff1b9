"""Which nests the pass changes, how, and what it says of the others."""

import pytest

from burnish import api
from burnish.ir.parser import parse_module
from burnish.passes.loop_nest import selection
from tests.support.compile import write

_SIGNATURE = "#include <math.h>\nvoid f(int n, int m, double *a, double *b, double *c) {{ {} }}"
_DOT = "for (int j = 0; j < n; j++) {{ double s = 0; for (int k = 0; k < {}; k++) {{ {} }} {} }}"


def remarks(folder, body, *flags):
    source = write(folder, "nest.c", _SIGNATURE.format(body))
    target = ["--target=x86_64-linux-musl", "-march=x86-64-v3"]
    result = api.cc([*target, "-O2", *flags, "-c", str(source), "-o", str(folder / "nest.o")])
    assert not result.faults
    return [remark for remark in result.remarks if remark.pass_name == "nests"]


@pytest.mark.parametrize(
    ("body", "how"),
    [
        (_DOT.format("m", "s += a[k * n + j];", "c[j] = s;"), "in vectors"),
        (_DOT.format("m", "s += a[j * m + k] * b[k];", "c[j] = exp(s);"), "side by side"),
        (_DOT.format("j", "s -= a[j * n + k] * c[k];", "c[j] = s / b[j];"), "side by side"),
        (_DOT.format("m", "if (s > 4) break; s = s * s + a[j];", "c[j] = s;"), "in vectors"),
        (_DOT.format("m", "if (k != j) s += b[k] / (a[k] - a[j]);", "c[j] = s;"), "in vectors"),
        (_DOT.format("m", "s += sqrt(a[k] - b[j]);", "c[j] = s;"), "in vectors"),
        ("for (int i = 0; i < n; i++)" + _DOT.format("m", "s += a[i*m+k] * b[k*n+j];", "c[i*n+j] = s;"), ", for 4 "),
        (_DOT.format("n", "c[j*m+k+1] = s = (s + c[j*m+k-m+2] + c[j*m+k+m]) / 3;", ""), "ahead of the next"),
    ],
    ids=["columns", "errno", "triangular", "early exit", "condition", "square root", "register block", "wavefront"],
)
def test_a_latency_bound_nest_runs_in_lock_step(tmp_path, body, how):
    (remark,) = remarks(tmp_path, body)
    assert remark.applied and how in remark.message and "lock step" in remark.proof


def test_an_insertion_sort_is_left_alone(tmp_path):
    arrays = "static unsigned long keys[256]; static char tags[256];"
    shift = "while (j && keys[j - 1] > key) keys[j] = keys[j - 1], tags[j] = tags[j - 1], j--;"
    sort = f"for (long i = 1; i < 256; i++) {{ unsigned long key = a[i], j = i; {shift} keys[j] = key, tags[j] = i; }}"
    assert not any(each.applied for each in remarks(tmp_path, f"{arrays} {sort} *c = tags[n];", "-O3"))


def test_a_stencil_is_tiled_only_if_it_can_outgrow_the_cache(tmp_path):
    sweep = "for (int i = 1; i < {2}; i++) for (int j = 0; j < {2}; j++) "
    sweep += "{0}[i*{2}+j] = {1}[i*{2}-{2}+j] + {1}[i*{2}+{2}+j];"
    for size, proofs in (("m", ["tiling"]), ("100", [])):
        body = f"for (int t = 0; t < n; t++) {{ {sweep.format('a', 'b', size)} {sweep.format('b', 'a', size)} }}"
        assert [each.proof for each in remarks(tmp_path, body) if each.applied] == proofs


def test_a_product_by_rows_keeps_few_of_them_in_the_cache(tmp_path):
    rows = "for (int k = 0; k < n; k++) for (int j = 0; j < 1000; j++) c[i*1000+j] += 3 * a[i*n+k] * b[k*1000+j];"
    (remark,) = remarks(tmp_path, f"for (int i = 0; i < m; i++) {rows}")
    assert remark.applied and "side by side, for 4 " in remark.message


def test_only_an_array_that_can_outgrow_the_cache_is_prefetched(tmp_path):
    indices = {"rows": "j * m + k", "columns": "k * n + j", "small": "k * 64 + j", "far_apart": "j * 9000 + k"}
    lengths = {"small": "64", "far_apart": "200"}
    bodies = {name: _DOT.format(lengths.get(name, "m"), f"s += a[{at}];", "c[j] = s;") for name, at in indices.items()}
    bodies["small"] = bodies["small"].replace("j < n", "j < 64")
    text = "".join(f"void {name}(int n, int m, double *a, double *c) {{ {body} }}" for name, body in bodies.items())
    flags = ["--target=x86_64-linux-musl", "-march=x86-64-v3", "-O2", "-S", "-emit-llvm"]
    result = api.cc([*flags, write(tmp_path, "a.c", text), "-o", tmp_path / "a.ll"])
    assert {each.function for each in result.remarks if each.applied} == bodies.keys()
    functions = parse_module((tmp_path / "a.ll").read_text()).definitions()
    assert {each.name.partition(".")[0] for each in functions if "llvm.prefetch" in each.text} == {"rows", "columns"}


def test_link_time_optimisation_hides_no_nest(tmp_path):
    body = "for (int j = 0; j < n; j++) { long s = 0; for (int k = 0; k < m; k++) s += ((long *)a)[k*n+j]; c[j] = s; }"
    assert [each.applied for each in remarks(tmp_path, body, "-flto")] == [True]


def test_a_large_function_keeps_its_innermost_loops(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "_FEW_LOOPS", 0)
    monkeypatch.setattr(selection, "_MOST_COPIED", 10)
    body = "for (int i = 0; i < n; i++) s = a[i] > s ? a[i] : s;"
    for flags, is_changed in (([], False), (["-fburnish-unlimited"], True)):
        (remark,) = remarks(tmp_path, f"double s = 0; {body} *c = s;", *flags)
        assert remark.applied == is_changed


def test_a_nest_that_clang_vectorises_is_left_alone(tmp_path):
    assert not remarks(tmp_path, "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) c[i*m+j] = a[i*m+j] * b[j];")


def test_a_nest_that_is_in_vectors_already_gets_no_remark(tmp_path):
    pair = "typedef double pair __attribute__((vector_size(16)));"
    assert not remarks(tmp_path, pair + _DOT.format("m", "((pair *)c)[j] += ((pair *)a)[k * n + j];", ""))


def test_reassociation_leaves_a_sum_along_a_row_to_clang(tmp_path):
    assert not remarks(tmp_path, _DOT.format("m", "s += a[j * m + k];", "c[j] = s;"), "-ffast-math")


@pytest.mark.parametrize("pragma", ["clang loop vectorize(disable)", "nounroll_and_jam"])
def test_a_pragma_keeps_the_pass_away(tmp_path, pragma):
    assert not remarks(tmp_path, f'_Pragma("{pragma}")' + _DOT.format("m", "s += a[k * n + j];", "c[j] = s;"))


def test_an_invariant_inner_loop_is_left_to_chunk_motion(tmp_path):
    assert not remarks(tmp_path, _DOT.format("m", "s += a[k];", "c[j] = b[j] / s;"))


def test_a_local_array_is_named_in_the_user_s_words(tmp_path):
    body = "for (int j = 0; j < n; j++) { double t[99]; for (int k = 0; k < m; k++) t[k] = a[k*n+j]; c[j] = t[j]; }"
    (remark,) = remarks(tmp_path, body)
    assert "an array or struct that is declared in it" in remark.message


def test_the_sign_of_a_possible_nan_is_not_put_at_risk(tmp_path):
    (remark,) = remarks(tmp_path, _DOT.format("m", "s = copysign(s + 1, a[k * n + j] * b[k]);", "c[j] = s;"))
    assert not remark.applied and "sign" in remark.message


def test_a_dependence_is_named(tmp_path):
    (remark,) = remarks(tmp_path, _DOT.format("m", "s += c[k * n + j];", "c[j + 1] = s;"))
    assert not remark.applied and "dependence" in remark.message


def test_a_call_that_leaves_errno_alone_needs_no_c_library(tmp_path):
    body = _DOT.format("m", "s += a[j * m + k] * b[k];", "c[j] = direct(s) + indirect(s);")
    text = "__attribute__((noinline)) double direct(double x) { return x / 3; }"
    text += f"void f(int n, int m, double *a, double *b, double *c, double indirect(double)) {{ {body} }}"
    source, output = write(tmp_path, "layer.c", text), tmp_path / "layer.s"
    result = api.cc(["--target=x86_64-linux-musl", "-O2", "-ffreestanding", "-S", str(source), "-o", str(output)])
    assert any(each.applied for each in result.remarks) and "errno" not in output.read_text().replace(str(tmp_path), "")
