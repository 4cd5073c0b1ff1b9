"""`-fburnish-parallel`: which loops get threads, and that a program cannot tell."""

import subprocess

import pytest

from burnish import api
from burnish.errors import InputError
from tests.support.compile import build, write
from tests.support.numeric_nests import compare_with_clang, output_of, without_cost_model

_ROWS = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)"
_PROGRAM = f"""
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
enum {{ N = 500 }};
double in[N * N + 9], out[N * N];
__attribute__((noinline)) void roots(int n, double *a, double *c) {{ {_ROWS} c[i * n + j] = sqrt(a[i * n + j]) / 3; }}
static void show(double *c) {{
  errno = 0;
  feclearexcept(FE_ALL_EXCEPT);
  roots(N, in, c);
  printf("%d %d", errno, fetestexcept(FE_INVALID));
  for (int i = 0; i < N * N; i += 9973) printf(" %a", c[i]);
  fflush(stdout);
}}
int main(void) {{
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
}}
"""

_LIBGOMP = subprocess.run(["gcc", "-print-file-name=libgomp.so"], capture_output=True, text=True, check=False).stdout
needs_libgomp = pytest.mark.skipif("/" not in _LIBGOMP, reason="needs libgomp")


def remarks(folder, text, *flags):
    result = api.cc(["-O2", "-fburnish-parallel", str(write(folder, "p.c", text)), *flags, "-o", str(folder / "p")])
    assert not result.faults
    return [remark for remark in result.remarks if remark.pass_name == "parallel"]


@needs_libgomp
def test_threads_keep_rounding_flags_errno_overlap_fork_and_signals(tmp_path):
    assert any(each.applied and each.proof == "parallel loop" for each in remarks(tmp_path, _PROGRAM, "-g", "-lm"))
    expected = output_of([build(tmp_path, _PROGRAM, "-O2")])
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
    text = f"void f(int n, double *c) {{ {_ROWS} c[i * n + j] /= 3; }}"
    assert not remarks(tmp_path, text, "--target=riscv64-linux-musl", "-c")


def test_the_worker_is_protected_as_the_callers_is(tmp_path):
    text = f"void f(int n, double *c) {{ {_ROWS} c[i * n + j] /= 3; }}"
    assert remarks(tmp_path, text, "-mfunction-return=thunk-extern", "-S")[0].applied
    worker = (tmp_path / "p").read_text().partition("f.parallel.1:")[2].partition(".size")[0]
    assert "__x86_return_thunk" in worker


def test_threads_exclude_hardening(tmp_path):
    with pytest.raises(InputError, match="cannot be combined with hardening"):
        remarks(tmp_path, "", "-fharden=detect")


@needs_libgomp
def test_generated_nests_keep_their_bits_on_threads(tmp_path):
    with without_cost_model():
        result = compare_with_clang(tmp_path, range(0, 16, 2), ["-O2", "-fburnish-parallel"])
    assert not result.different and not result.complaints and result.parallel
