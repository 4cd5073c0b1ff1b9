"""`optimise` and `harden` read and write the same profiles of a C file as `cc`."""

import subprocess

import pytest

from burnish import api
from burnish.findings import Severity
from burnish.ir.parser import parse_module
from burnish.profile.sites import Sites
from tests.support.compile import c_to_ir, clang, write

SOURCE = """#include <stdio.h>
    __attribute__((noinline)) void step(int i) { if (i % 10 == 0) puts("tenth"); }
    int main(int count, char **words) { for (int i = 0; i < 770 * count; i++) step(i); }"""


@pytest.mark.parametrize("recorder", ["cc", "optimise"])
def test_a_profile_reaches_the_code(recorder, tmp_path):
    source, profile, program = write(tmp_path, "steps.c", SOURCE), tmp_path / "run.profile", tmp_path / "steps"
    generate = f"-fburnish-profile-generate={profile}"
    if recorder == "cc":
        assert api.cc(["-O2", generate, source, "-o", program]).status == 0
    else:
        clang("-w", write(tmp_path, "steps.ll", api.optimise(source, cflags=[generate]).ir), "-o", program)
    subprocess.run([program], check=True, capture_output=True)
    for transform in (api.optimise, api.harden):
        result = transform(source, cflags=[f"-fburnish-profile-use={profile}"])
        assert [remark for remark in result.remarks if remark.severity is Severity.WARNING] == []
        assert '"branch_weights", i32 77, i32 693' in result.ir


def test_version_1_numbers_no_intrinsic_that_jumps():
    """The fingerprint is the one that release 0.2.0 gives, so its profiles of such a function still fit."""
    source = "void *place[5]; int f(int *p, int d) { if (*p / d) __builtin_longjmp(place, 1); return *p % d; }"
    text = c_to_ir(source, "--target=x86_64-linux-gnu", "-O2", "-Xclang", "-disable-llvm-passes")
    assert Sites(parse_module(text).functions["f"]).function_key.fingerprint == "6-45d620f0"
