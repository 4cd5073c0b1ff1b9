"""`-fburnish-parallel`: which loops get threads, and that a program cannot tell."""

import shutil
import subprocess

import pytest

from burnish import api
from burnish.driver.command_line import read_command_line
from burnish.errors import InputError
from tests.support.compile import build, write
from tests.support.numeric_nests import compare_with_clang, output_of, without_cost_model

_ROWS = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)"
_ROOTS = f"#include <math.h>\nvoid roots(int n, double *a, double *c) {{ {_ROWS} c[i*n+j] = sqrt(a[i*n+j]) / 3; }}"
#: A file of its own, since one that tests the flags is left alone.
_PROGRAM = """
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
enum { N = 500 };
double in[N * N + 9], out[N * N];
void roots(int n, double *a, double *c);
static void show(double *c) {
  errno = 0;
  feclearexcept(FE_ALL_EXCEPT);
  roots(N, in, c);
  printf("%d %d", errno, fetestexcept(FE_INVALID));
  for (int i = 0; i < N * N; i += 9973) printf(" %a", c[i]);
  fflush(stdout);
}
int main(void) {
  for (int i = 0; i < N * N; i++) in[i] = i;
  show(out);
  fesetround(FE_UPWARD);
  for (int row = 1; row < N; row += 70) in[row * N + 1] *= -1, show(out), in[row * N + 1] *= -1;
  show(in + 9);
  if (!fork()) show(out), _exit(0);
  wait(0);
  sigset_t set;
  int taken;
  sigemptyset(&set), sigaddset(&set, SIGUSR1), sigprocmask(SIG_BLOCK, &set, 0);
  kill(getpid(), SIGUSR1);
  sigwait(&set, &taken);
  sigprocmask(SIG_BLOCK, 0, &set);
  printf("%d %d", taken, sigismember(&set, SIGINT));
}
"""
_THIRDS = f"void f(int n, double *c) {{ {_ROWS} c[i * n + j] /= 3; }}"
#: Prints each quotient, and after the second whether the OpenMP library is still there for its threads.
_HOST = """
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
double c[500 * 500];
static void *run(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  ((void (*)(int, double *))dlsym(library, "f"))(500, c);
  dprintf(1, "%g ", c[9]);
  return library;
}
int main(int count, char **paths) {
  c[9] = 81;
  for (int i = 0; i < 2; i++) dlclose(run(paths[1]));
  dprintf(1, "%d ", !!dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD));
  run(paths[1]);
  if (fork()) wait(0);
  else alarm(20), run(paths[2]);
}
"""

_LIBGOMP = subprocess.run(["gcc", "-print-file-name=libgomp.so"], capture_output=True, text=True, check=False).stdout
needs_libgomp = pytest.mark.skipif("/" not in _LIBGOMP, reason="needs libgomp")


def remarks(folder, text, *flags):
    result = api.cc(["-O2", "-fburnish-parallel", str(write(folder, "p.c", text)), *flags, "-o", str(folder / "p")])
    assert not result.faults
    return [remark for remark in result.remarks if remark.pass_name == "parallel"]


@needs_libgomp
def test_threads_keep_rounding_flags_errno_overlap_fork_and_signals(tmp_path):
    main = str(write(tmp_path, "main.c", _PROGRAM))
    assert any(each.applied and each.proof == "parallel loop" for each in remarks(tmp_path, _ROOTS, main, "-g", "-lm"))
    expected = output_of([build(tmp_path, _ROOTS, main, "-O2")])
    assert expected and output_of([tmp_path / "p"]) == expected


def test_a_remark_says_what_keeps_a_loop_on_one_thread(tmp_path):
    bodies = {
        "dependence": f"{_ROWS} c[(i + 1) * n + j] = c[i * n + j] / 3;",
        "must wait for": f"double s = 0; {_ROWS} c[i * n + j] = s += a[j];",
        "too little work": f"n = 40; {_ROWS} c[i * n + j] = a[j] / (i + 1);",
    }
    text = "".join(f"void f{at}(int n, double *a, double *c) {{ {body} }}" for at, body in enumerate(bodies.values()))
    found = remarks(tmp_path, text, "-c", "-fno-unroll-loops")
    assert all(not each.applied and reason in each.message for each, reason in zip(found, bodies, strict=True))


def test_a_target_without_the_runtime_compiles_as_usual(tmp_path):
    assert not remarks(tmp_path, _THIRDS, "--target=riscv64-linux-musl", "-c")


def test_the_worker_and_the_runtime_are_protected_as_the_caller_is(tmp_path):
    assert remarks(tmp_path, _THIRDS, "-mfunction-return=thunk-extern", "-fstack-protector-all", "-S")[0].applied
    for name in ("f.parallel.1", "__burnish_parallel"):
        code = (tmp_path / "p").read_text().partition(f"\n{name}:")[2].partition(".size")[0]
        assert "__x86_return_thunk" in code and "__stack_chk_fail" in code


@needs_libgomp
def test_a_library_may_be_closed_and_may_be_loaded_in_a_child_of_fork(tmp_path):
    assert remarks(tmp_path, _THIRDS, "-shared", "-fPIC")[0].applied
    copy = shutil.copy(tmp_path / "p", tmp_path / "copy")
    assert output_of([build(tmp_path, _HOST, "-ldl"), tmp_path / "p", copy]) == "27 9 1 3 1 "


@pytest.mark.parametrize(
    ("flags", "adds_libgomp"),
    [("-fopenmp", False), ("-fopenmp=libomp", False), ("-fopenmp -fno-openmp", True), ("-fopenmp-simd", True)],
)
def test_a_program_gets_only_one_openmp_library(flags, adds_libgomp):
    invocation = read_command_line(["-fburnish-parallel", *flags.split(), "p.o"], cxx=False)
    assert ("-lgomp" in invocation.arguments) == adds_libgomp


def test_threads_exclude_hardening(tmp_path):
    with pytest.raises(InputError, match="cannot be combined with hardening"):
        remarks(tmp_path, "", "-fharden=detect")


@needs_libgomp
def test_generated_nests_keep_their_bits_on_threads(tmp_path):
    with without_cost_model():
        result = compare_with_clang(tmp_path, range(0, 16, 2), ["-O2", "-fburnish-parallel"])
    assert not result.different and not result.complaints and result.parallel
