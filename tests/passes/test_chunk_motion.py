import pytest

from burnish import api
from tests.support.compile import build, clang, run_program, write
from tests.support.loop_nests import compare_with_clang

#: Each kernel would take hours if its inner loop or call ran in every iteration.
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
    "some iterations": (f"for (U i = 0; i < n; i++) if (in[i] & 2) {{ {SUM} s += t ^ i; }}", "at most once"),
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


POLLING = """
__attribute__((noinline)) static int ready(int *flags, int n) {
  int count = 0;
  for (int i = 0; i < n; i++) count += __atomic_load_n(flags + i, %s);
  return count;
}
long wait_for_all(int *flags, int n) { long spins = 0; while (ready(flags, n) < n) spins++; return spins; }
"""
LOGGING = "int log(int); int f(int n, int level) { int s = 0; for (int i = 0; i < n; i++) s += log(level); return s; }"


@pytest.mark.parametrize(
    "source",
    [POLLING % "__ATOMIC_RELAXED", POLLING % "__ATOMIC_ACQUIRE", LOGGING],
    ids=["relaxed load", "acquiring load", "namesake of a maths function"],
)
def test_a_call_that_only_seems_pure_runs_in_every_iteration(tmp_path, source):
    result = api.cc(["-O3", "-w", "-c", write(tmp_path, "a.c", source), "-o", tmp_path / "a.o"])
    assert result.status == 0
    assert not [remark for remark in result.remarks if remark.applied]


@pytest.mark.parametrize(
    ("mark", "jump"), [("setjmp(place)", "longjmp(place, 1)"), ("__builtin_setjmp(raw)", "__builtin_longjmp(raw, 1)")]
)
def test_no_result_is_saved_in_a_loop_that_longjmp_enters(tmp_path, mark, jump):
    source = f"""
    #include <setjmp.h>
    typedef unsigned U;
    jmp_buf place; void *raw[5]; U total, jumped;
    __attribute__((noinline)) void use(U f, int i) {{ total = total * 31 + f; if (i % 7 == 3 && ++jumped & 1) {jump}; }}
    __attribute__((noinline)) U dear(U x) {{ for (int i = 0; i < 24; i++) x = (x ^ x >> 7) * 2654435761u; return x; }}
    __attribute__((noinline)) void kernel(int n, U w) {{
      for (int i = 0; i < n; i++) {{ if (i % 7 == 3) w += 5; if ({mark}) total++; use(dear(w), i); }}
    }}
    int main(int count, char **words) {{ kernel(100 + count, count); __builtin_printf("%u", total); }}
    """
    result = api.cc(["-O3", write(tmp_path, "a.c", source), "-o", tmp_path / "ours"])
    assert not [remark for remark in result.remarks if remark.applied]
    assert run_program(tmp_path / "ours").stdout == run_program(build(tmp_path, source, "-O0")).stdout


def test_a_store_of_another_type_is_watched_all_the_same(tmp_path):
    """The program is valid C. LLVM drops the store that gives the memory its type back, as one that changes nothing."""
    retype = "if (i == 3) { *(float *)out = i; U bits; memcpy(&bits, out, 4); *out = bits; }"
    text = source_of(f"for (U i = 0; i < n; i++) {{ {SUM} s = s * 5 + t; {retype} }}")
    result = api.cc(["-O3", write(tmp_path, "a.c", text), "-o", tmp_path / "ours"])
    assert any(remark.applied and remark.pass_name == "chunks" for remark in result.remarks)
    theirs = build(tmp_path, text, "-O0")
    assert run_program(tmp_path / "ours", 30, "overlapping").stdout == run_program(theirs, 30, "overlapping").stdout


@pytest.mark.parametrize(
    "body",
    [
        "for (U i = 0; i < n; i++) { fesetround(in[i]); float t = 0; for (U k = 1; k < y; k++) t += 1.f / k; s += t; }",
        "for (U i = 0; i < n; i++) { fesetround(in[i]); s += 1e9 / y; if (i % 50 == 0) y++; s += 1e9 * cbrt(y); }",
        f"for (;; s++) {{ {SUM} if (t == y) break; }}",
        f"for (; s < n; s++) {{ {SUM} if (t == y) break; }}",
    ],
    ids=["rounding of a loop", "rounding of a call", "polling", "polling with a limit"],
)
def test_what_is_undefined_but_works_under_clang_is_left_alone(tmp_path, body):
    source = write(tmp_path, "a.c", "#include <fenv.h>\n" + source_of(body))
    result = api.cc(["-O3", "-fno-math-errno", "-c", source, "-o", tmp_path / "a.o"])
    assert result.status == 0
    assert not [remark for remark in result.remarks if remark.applied]


ROUNDING = """
#include <fenv.h>
#include <stdio.h>
void set_mode(int up);
static __attribute__((noinline)) void through_a_helper(int up) {{ set_mode(up); }}
int count;
static __attribute__((noinline)) void harmless(int i) {{ int rand(void); count += i + rand(); }}
#define HARMONIC double s = 0; for (int j = 1; j <= n; j++) s += 1.0 / j;
__attribute__((noinline)) double harmonic(int n) {{ HARMONIC return s; }}
__attribute__((noinline)) void kernel(double *out, int n, int m) {{ for (int i = 0; i < m; i++) {{ {body} }} }}
int main(int count, char **words) {{
  double out[40];
  kernel(out, 999 + count, 39 + count);
  set_mode(0);
  for (int i = 0; i < 40; i++) printf("%a ", out[i]);
}}
"""
SET_MODE = "#include <fenv.h>\nvoid set_mode(int up) { fesetround(up ? FE_UPWARD : FE_TONEAREST); }"


@pytest.mark.parametrize(
    ("body", "is_reused"),
    [
        ("set_mode(i & 1); HARMONIC out[i] = s;", False),
        ("through_a_helper(i & 1); HARMONIC out[i] = s;", False),
        ("set_mode(i & 1); out[i] = harmonic(n + i / 16);", False),
        ("feclearexcept(FE_INEXACT); HARMONIC out[i] = s * !!fetestexcept(FE_INEXACT);", False),
        ("if (__builtin_expect(i % 16 == 15, 0)) set_mode(i & 16); HARMONIC out[i] = s;", True),
        ('printf(" "); HARMONIC out[i] = s;', False),
        ("harmless(i); HARMONIC out[i] = s;", True),
        ("set_mode(i & 1); unsigned s = 1; for (int j = 1; j <= n; j++) s = s * s + j; out[i] = s;", True),
    ],
)
def test_no_floating_point_result_is_reused_across_a_change_of_the_environment(tmp_path, body, is_reused):
    sources = [write(tmp_path, "a.c", ROUNDING.format(body=body)), write(tmp_path, "b.c", SET_MODE)]
    result = api.cc(["-O3", *sources, "-o", tmp_path / "ours", "-lm"])
    assert any(remark.applied and remark.function == "kernel" for remark in result.remarks) == is_reused
    clang("-O0", *sources, "-o", tmp_path / "theirs", "-lm")
    assert run_program(tmp_path / "ours").stdout == run_program(tmp_path / "theirs").stdout


@pytest.mark.parametrize("work", [f"{SUM} out[i] += t;", f"{PRODUCT} s = s * 5 + t;"], ids=["memoised", "peeled"])
def test_loops_side_by_side_are_changed_in_one_proposal(tmp_path, work):
    text = source_of(f"for (U i = 0; i < n; i++) {{ {work} }} y += s & 1; " * 5)
    result = api.cc(["-O3", write(tmp_path, "a.c", text), "-o", tmp_path / "ours"], with_text=True)
    applied = [remark for remark in result.remarks if remark.applied and remark.pass_name == "chunks"]
    assert (len(applied), len({remark.before for remark in applied})) == (5, 1)
    theirs = build(tmp_path, text, "-O1")
    for arguments in ([0], [1], [301], [301, "overlapping"]):
        assert run_program(tmp_path / "ours", *arguments).stdout == run_program(theirs, *arguments).stdout


def test_a_new_object_at_an_old_address_is_read_again(tmp_path):
    arena = "char text[9]; char *copy(const char *name) { return __builtin_strcpy(text, name); }"
    source = """
    __attribute__((malloc)) char *copy(const char *);
    __attribute__((noinline)) int sum(const char *first, const char *later, int size, int n) {
      int total = 0;
      char *text = copy(first);
      for (int i = 0; i < n; i++) {
        int number = 0;
        for (int k = 0; k < size; k++) number = number * 3 + text[k] - '0';
        total += number;
        if (__builtin_expect(i % 64 == 63, 0)) text = copy(later);
      }
      return total;
    }
    int main(int count, char **words) { return sum(words[1], words[2], count - 1, count + 67); }
    """
    files = write(tmp_path, "a.c", source), write(tmp_path, "arena.c", arena)
    result = api.cc(["-O3", *files, "-o", tmp_path / "ours"])
    assert any(remark.applied and remark.pass_name == "chunks" for remark in result.remarks)
    assert run_program(tmp_path / "ours", "01", "10").returncode == 64 * 1 + 6 * 3


def test_what_the_vectoriser_tested_in_one_iteration_is_not_believed_of_the_next(tmp_path):
    source = """
    typedef unsigned U;
    __attribute__((noinline)) U kernel(U *to, U *next_to, U *from, U *next_from, U y, int rounds) {
      if (to < from + 1 && from < to + 64) return 0;
      U s = 0;
      int round = 0;
      *next_from = 7;
      do {
        #pragma clang loop vectorize(enable) interleave(disable) unroll(disable)
        for (long i = 0; i < 64; i++) to[i] += *from;
        U t = 1;
        #pragma clang loop vectorize(disable) unroll(disable)
        for (U k = 0; k < y; k++) t *= 2 * k + 1;
        s = s * 5 + t, from = next_from, to = next_to;
      } while (++round < rounds);
      return s;
    }
    U a[101] = {[100] = 100}, b[64], sum;
    int main(int count, char **words) { sum = kernel(a, b, a + 100, a + 2 + count, 10 * count, count + 1); return *b; }
    """
    result = api.cc(["-O3", write(tmp_path, "a.c", source), "-o", tmp_path / "ours"])
    assert any(remark.applied and "it now runs once" in remark.message for remark in result.remarks)
    assert run_program(tmp_path / "ours").returncode == 107


def test_a_vector_of_words_can_be_an_input_that_is_compared(tmp_path):
    source = """
    typedef double V __attribute__((vector_size(16)));
    V kernel(V *in, V w, int n) {
      V s = {0};
      for (int i = 0; i < n; i++) {
        V t = w;
        for (int k = 0; k < n; k++) t = t * in[k] + w;
        s += t;
        if (i % 100 == 0) w += 1;
      }
      return s;
    }
    """
    result = api.cc(["-O3", "-c", write(tmp_path, "a.c", source), "-o", tmp_path / "a.o"])
    assert any(remark.applied and "its inputs change" in remark.message for remark in result.remarks), result.remarks


def test_a_loop_that_catches_exceptions_keeps_its_results(tmp_path, capfd):
    body = f"for (U i = 0; i < n; i++) try {{ {SUM} out[i] = t; if (t == i) fail(); }} catch (int e) {{ s += e; }}"
    source = f"typedef unsigned U; void fail(); U kernel(U *out, U *in, U n) {{ U s = 0; {body} return s; }}"
    result = api.cc(["-O3", "-c", write(tmp_path, "a.cpp", source), "-o", tmp_path / "a.o"], cxx=True)
    assert capfd.readouterr().err == ""
    assert any(remark.applied and "call of" in remark.message for remark in result.remarks)


@pytest.mark.parametrize(("level", "seeds"), [("-O3", range(20)), ("-O2", [*range(40, 60), 3531])])
def test_generated_nests_agree_with_clang(tmp_path, level, seeds):
    comparison = compare_with_clang(tmp_path, seeds, level)
    assert not comparison.differences
    assert not comparison.complaints
    assert len(comparison.transformed) >= len(seeds) / 3


def test_generated_nests_side_by_side_print_what_clang_prints(tmp_path):
    comparison = compare_with_clang(tmp_path, range(8), nests=3)
    assert (comparison.differences, comparison.complaints) == ([], [])
    assert comparison.transformed


@pytest.mark.parametrize("has_hot_nest", [False, True])
def test_a_file_full_of_nests_gets_only_the_changes_that_would_be_felt(tmp_path, has_hot_nest):
    nest = f"for (U i = 0; i < n; i++) {{ {SUM} out[i] += t; }}\n"
    hot = f"for (U a = 0; a < n; a++) for (U b = 0; b < a; b++) {{ s += out[b]; {nest} }}" * has_hot_nest
    source = write(tmp_path, "a.c", source_of(18 * nest + hot))
    remarks = api.cc(["-O2", "-Rburnish", "-c", source, "-o", tmp_path / "a.o"]).remarks
    lines = {remark.position.line for remark in remarks if remark.applied}
    assert any("-fburnish-unlimited" in remark.message for remark in remarks)
    hot_line = next((n for n, line in enumerate(source.read_text().splitlines(), 1) if "U a = 0" in line), None)
    assert lines == ({hot_line} if has_hot_nest else set())


def test_remarks_lead_with_what_was_done(tmp_path, capfd):
    held = f"for (U i = 0; i < n; i++) {{ {SUM} s += t; ((void (*)(void))out)(); }}\n"
    source = write(tmp_path, "a.c", source_of(held + KERNELS["scalar"][0]))
    api.cc(["-O2", "-Rburnish", "-c", source, "-o", tmp_path / "a.o"])
    first, *_, last = capfd.readouterr().err.splitlines()
    assert first.endswith("it now runs once") and "stays in the loop" in last


@pytest.mark.parametrize("debug", [[], ["-g"]])
def test_a_loop_in_a_huge_function_moves(tmp_path, debug):
    padding = "".join(f"((volatile U *)out)[{index}] = n;" for index in range(1100))
    source = write(tmp_path, "a.c", source_of(padding + KERNELS["scalar"][0]))
    remarks = api.cc(["-O3", "-Rburnish", *debug, "-c", source, "-o", tmp_path / "a.o"]).remarks
    note, moved = [remark for remark in remarks if remark.function == "kernel"]
    assert "over 2,000 instructions" in note.message
    assert moved.applied and moved.pass_name == "chunks"
