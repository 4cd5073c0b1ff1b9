"""Sizes and offsets, against clang's own `sizeof` and `offsetof`."""

import pytest

from burnish.ir.parser import parse_module
from tests.support.compile import c_to_ir

SOURCE = """
struct Inner { char c; long double d; short tail[3]; };
struct Outer { char a; long long b; struct Inner inner[2]; void *p; double e; char last; } outer;
int size = sizeof outer, offset = __builtin_offsetof(struct Outer, e), alignment = _Alignof(struct Outer);
"""


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "i386-linux-gnu", "aarch64-linux-gnu", "thumbv7em-none-eabi"])
def test_struct_layout_is_clangs(target):
    module = parse_module(c_to_ir(SOURCE, f"--target={target}"))
    outer = module.variables["outer"].definition.value_type
    expected = [module.variables[name].definition.initializer.value for name in ("size", "offset", "alignment")]
    layout = module.layout
    assert [layout.size(outer), layout.member_offset(outer, 4), layout.alignment(outer)] == expected


def test_a_global_that_states_no_alignment_gets_the_one_that_llvm_prefers():
    """The expected values are what `opt -passes=infer-alignment` finds."""
    expected = {"i8": 1, "i64": 8, "double": 8, "[16 x i8]": 1, "[17 x i8]": 16, "{ i8 }": 8, "<{ i32, i8 }>": 8}
    module = parse_module('target datalayout = "e-p:32:32-f64:32:64"')
    assert {type: module.layout.global_alignment(module.parse_type(type)) for type in expected} == expected
