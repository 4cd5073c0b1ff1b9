"""Without faults, hardened programs do what clang's do."""

import platform
from pathlib import Path

import pytest

from burnish import api
from tests.support.compile import build, c_to_ir, run_program, write

AWKWARD = (Path(__file__).parent / "awkward.c").read_text()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return run_program(build(tmp_path_factory.mktemp("plain"), AWKWARD, "-O2")).stdout


@pytest.mark.parametrize(
    "flags",
    [
        "-O2 -fharden=detect -fharden-control-flow",
        "-O0 -g -fharden=correct -fharden-memory -fharden-control-flow",
        "-O3 -g -march=native -fharden=correct -fharden-memory",
        "-O1 -fharden-policy=copies(3),within(0.1),retry(2),vote(median)",
        "-Os -fharden-policy=staged(2,2)",
        "-O2 -fharden-budget=1e-13",
    ],
)
def test_awkward_code_gives_the_plain_answer(compile_c, expected, flags):
    program, _ = compile_c(AWKWARD, *flags.split(), "-Wl,--no-as-needed", "-lm")
    result = run_program(program)
    assert (result.returncode, result.stdout, result.stderr) == (0, expected, "")


def test_fmin_and_fmax_give_the_zero_that_clang_does(compile_c, tmp_path):
    source = """
        int printf(const char *, ...);
        double fmin(double, double), fmax(double, double);
        volatile double negative = -0.0, positive;
        volatile int zero;
        #define SHOW(value) printf("%g ", value)
        int main(void) {
          SHOW(fmin(negative, positive)), SHOW(fmin(negative, 0)), SHOW(fmin(negative, zero));
          SHOW(fmax(negative, fmin(positive, 1))), SHOW(fmax(positive, -(double)zero));
        }"""
    program, _ = compile_c(source, "-O2", "-fharden=correct", "-lm")
    assert run_program(program).stdout == run_program(build(tmp_path, source, "-O2")).stdout


def test_fast_math_does_not_make_copies_differ(compile_c):
    source = """
        #include <stdio.h>
        __attribute__((noinline)) double mix(double *kept, double a, double b, double c) {
          double product = a * b;
          if (c > 1e9) printf("%f", product);
          return *kept = product + c;
        }
        int main(void) {
          double kept, x = 0.1;
          for (int i = 0; i < 1000; i++) x = mix(&kept, x, 0.37 + i * 1e-4, 0.3);
          return !(x > 0.5 && x < 0.6);
        }"""
    program, _ = compile_c(source, "-O2", "-ffast-math", "-march=native", "-fharden=detect")
    assert run_program(program).returncode == 0


def test_sibling_calls_still_use_no_stack(compile_c):
    source = """
        __attribute__((noinline)) static int pong(unsigned n), pang(unsigned n);
        __attribute__((noinline)) int ping(unsigned n) { return n ? pong(n - 1) : 7; }
        int (*next)(unsigned) = ping;
        static int pong(unsigned n) { return n > 1 ? pang(n - 1) : 8; }
        static int pang(unsigned n) {
          unsigned ends_after_the_call[4] = {n - 1, n - 1, n - 1, n - 1};
          return n ? next(ends_after_the_call[n % 4]) : 9;
        }
        int main(int count, char **words) { return ping(30000000 * count); }"""
    program, _ = compile_c(source, "-O2", "-fharden=correct", "-fharden-control-flow")
    assert run_program(program).returncode == 7


def test_exceptions_pass_through_hardened_functions(tmp_path):
    source = """
        extern "C" int thrower(int), noted(int);
        struct Guard { int n; ~Guard() { noted(n); } };
        int risky(int n) {
          int total = 0;
          for (int i = 0; i < n; i++)
            try { Guard guard{i}; total += thrower(i); } catch (int code) { total -= code; }
          return total;
        }"""
    file = write(tmp_path, "test.cpp", source)
    for mode in ("detect", "correct"):
        flags = ["-O2", f"-fharden={mode}", "-fharden-control-flow", "-c"]
        result = api.cc([*flags, file, "-o", tmp_path / "test.o"], cxx=True)
        assert result.status == 0
        assert "redundancy" in [remark.proof for remark in result.remarks if "risky" in remark.function]


def test_volatile_and_atomic_accesses_and_calls_happen_once(tmp_path):
    source = """
        extern volatile int port; extern _Atomic int count; int input(void);
        void subject(void) { port = port + input(); count++; }"""
    text = api.harden(write(tmp_path, "test.c", source), api.Hardening("correct")).ir
    body = text[text.index("@subject(") :].partition("\n}")[0]
    assert (body.count("ptr @port"), body.count("atomicrmw"), body.count("@input(")) == (2, 1, 1)


def test_a_global_flag_is_read_once_so_that_a_race_on_it_is_no_fault(tmp_path):
    source = "int stop; void rest(void); void subject(void) { while (!stop) rest(); }"
    assert api.harden(write(tmp_path, "test.c", source), cflags=["-O0"]).ir.count("i32, ptr @stop") == 1


def test_a_file_of_ir_can_be_hardened(tmp_path):
    file = write(tmp_path, "test.ll", c_to_ir("int main(int count, char **words) { return count * 9; }", "-O1"))
    assert api.cc(["-O2", "-fharden=detect", file, "-o", tmp_path / "program"]).status == 0
    assert run_program(tmp_path / "program").returncode == 9


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x87")
@pytest.mark.parametrize("flags", ["-mno-sse -fharden=detect", "-mno-sse2 -fharden=correct -fharden-memory"])
def test_the_excess_precision_of_the_x87_does_not_make_copies_differ(compile_c, flags):
    source = """
        double a[] = {.1, .2, .3, .4, .5};
        int main(int count, char **words) {
          double p = a[0], q = a[1], r = a[2], s = a[3], t = a[4];
          for (int i = 0; i < 99 * count; i++) p = p / 3 + q, q = q / 7 + r, r = r / 11 + s, s = s / 13 + t, t /= 17;
          a[0] = p + q + r + s + t;
        }"""
    program, _ = compile_c(source, "-O2", *flags.split())
    assert run_program(program).returncode == 0
