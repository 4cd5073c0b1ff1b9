"""The options that build scripts give, and which of them bear on a change."""

from pathlib import Path

import pytest

from burnish.verify.frontend.build_options import settings
from burnish.verify.frontend.footprint import Footprint


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("X = -DA -Wall\nX += -D B=2 # -DC", [["-DA"], ["-DB=2"], ["-DA", "-DB=2"]]),
        ("X = -DOTHER -O2 -DNDEBUG -funsigned-char", [["-DNDEBUG", "-funsigned-char"]]),
        ("""X = -DA='"a.h"' -DB=\\"b\\" -DC=$(C)""", [['-DA="a.h"', '-DB="b"', "-DC=7"]]),
        ("X = -I../lib -I$(TOP) -include a.h\n-include a.mk", [["-Ilib", "-includesrc/a.h"]]),
        ("target_compile_definitions(C\n PRIVATE A B=2)", [["-DA", "-DB=2"]]),
        ("AC_DEFINE([A], [2])", [["-DA=2"]]),
        ('cc_library(defines = ["A=2", "B"])', [["-DA=2", "-DB"]]),
    ],
)
def test_options_are_found_in_each_kind_of_script(script, expected):
    found = settings(Path("src/script"), script.encode(), {"A", "B", "C", "PRIVATE"}.__contains__)
    assert [list(each.usable) for each in found] == expected


@pytest.mark.parametrize(
    ("text", "other", "differs"),
    [
        ("int g(void) { return 0; }", "int g(void) { return 1; }", False),
        ("typedef unsigned T;", "typedef int T;", True),
        ("return k;", "return k + 1;", True),
        ("int g(void) { return 0; }", "void g(void) { k = 1; }", True),
        ("int g(void) { return 0; }", "int g(void) { return half(-1); }", True),
        ("int g(void) { return 0; }", "int g(void) { return HALF; }", True),
        ("int g(", "\n#pragma pack(1)\nint g(", True),
    ],
)
def test_verdicts_carry_over_to_a_reading_that_differs_only_elsewhere(text, other, differs):
    def versions(code):
        return [f'# 1 "a.c"\n{code}'.replace("HALF", each).encode() for each in ("x / 2", "x >> 1")]

    code = "typedef unsigned T; static int k; static T get(void) { return k; } int g(void) { return 0; }"
    code += "static int half(int x) { return HALF; } int f(void) { return half(get()); }"
    assert bool(Footprint(versions(code), ()).differences(versions(code.replace(text, other)))) == differs
