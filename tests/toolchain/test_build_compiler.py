"""The defaults that a build's compiler has and clang lacks."""

import pytest

from burnish.toolchain.build_compiler import BuildCompiler


@pytest.mark.parametrize(
    ("machine", "flags", "uses_x87"),
    [
        ("x86_64", "-m64 -m32", True),
        ("x86_64", "-m32 -m64", False),
        ("x86_64", "-m32 -mx32", False),
        ("i686", "", True),
        ("i686", "-m64 -m32", True),
        ("i686", "-m64", False),
    ],
)
def test_the_last_width_decides_whether_gcc_computes_in_extended_precision(tmp_path, machine, flags, uses_x87):
    compiler = BuildCompiler.of([f"{machine}-linux-gnu-gcc", *flags.split()])
    assert ("-ffp-eval-method=extended" in compiler.implicit_flags(flags.split(), tmp_path)) == uses_x87
