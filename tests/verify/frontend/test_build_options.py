"""The options that build scripts give, and which of them bear on a change."""

from pathlib import Path

import pytest

from burnish.verify.frontend.build_options import settings
from burnish.verify.frontend.footprint import Versions


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("X = -DA -Wall\nX += -D B=2 # -DC", [["-DA"], ["-DB=2"], ["-DA", "-DB=2"]]),
        ("X = -DOTHER -O2 -DNDEBUG -funsigned-char", [["-DNDEBUG", "-funsigned-char"]]),
        ("""X = -DA='"a.h"' -DB=\\"b\\" -DC=$(C)""", [['-DA="a.h"', '-DB="b"'], ['-DA="a.h"', '-DB="b"', "-DC=0.577"]]),
        ('X = -DA="2" -DB="\\"b c\\""', [["-DA=2", '-DB="b c"']]),
        ("add_project_arguments('-DA=2', '-DB=', '-DC')", [["-DA=2", "-DB=", "-DC"]]),
        ('set(X "-DA=" "-DB=2")', [["-DA=", "-DB=2"]]),
        ("X = -DA=1\nY = -DA=2", [["-DA=1"], ["-DA=2"], ["-DA=1", "-DA=2"], ["-DA=2", "-DA=1"]]),
        ("X = -I../lib -I$(TOP) -include a.h\n-include a.mk", [["-Ilib", "-includesrc/a.h"]]),
        ("target_compile_definitions(C\n PRIVATE A B=2)", [["-DA", "-DB=2"]]),
        ("AC_DEFINE([A], [2])", [["-DA=2"]]),
        ('cc_library(defines = ["A=2", "B"])', [["-DA=2", "-DB"]]),
    ],
)
def test_options_are_found_in_each_kind_of_script(script, expected):
    found = settings({Path("src/script"): script.encode()}, {"A", "B", "C", "PRIVATE"}.__contains__)
    assert [list(each.usable) for each in found] == expected


def test_the_options_of_a_script_go_with_those_of_one_that_it_includes():
    found = settings({Path("Makefile"): b"include config.mk\nX += -DA", Path("config.mk"): b"X = -DB"}, bool)
    assert ("-DB", "-DA") in [each.flags for each in found]


def footprint(code, edits=("x / 2", "x >> 1"), decided=()):
    return Versions([f'# 1 "a.c"\n{code}'.replace("HALF", each).encode() for each in edits]).footprint(decided)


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
    code = "typedef unsigned T; static int k; static T get(void) { return k; } int g(void) { return 0; }"
    code += "static int half(int x) { return HALF; } int f(void) { return half(get()); }"
    assert (footprint(code) != footprint(code.replace(text, other))) == differs


@pytest.mark.parametrize(
    "code",
    [
        "int f(y, x) char *y; T x; { return HALF; }",
        "static T get(y) int y; { return y; } int f(void) { __auto_type x = get(1); return HALF; }",
        "T (get)(void); int (f)(void) { __auto_type x = get(); return HALF; }",
        "extern T (*const *get)(void); int f(void) { __auto_type x = (*get)(); return HALF; }",
        'extern T x __asm__("y"); int f(void) { return HALF; }',
        "typedef struct __attribute__((aligned(8))) { T a; } S; int f(S *s) { return s->HALF; }",
        "typedef struct __attribute__((aligned(sizeof(long)))) { T a; } S; int f(S *s) { return s->HALF; }",
        "typedef struct [[gnu::packed]] { T a; } S; int f(S *s) { return s->HALF; }",
        "T *p = (T[]){1}, *q; int f(void) { return *q * HALF; }",
        "\n#pragma weak a = b\nT get(void); int f(void) { __auto_type x = get(); return HALF; }",
        '\n# 1 "s.h" 3\ntypedef T U;\n# 2 "a.c"\nint f(U x) { return HALF; }',
    ],
)
def test_a_verdict_rests_on_a_type_however_the_way_to_it_is_declared(code):
    assert footprint(f"typedef int T; {code}", decided={"f"}) != footprint(f"typedef long T; {code}", decided={"f"})


@pytest.mark.parametrize(
    "code",
    [
        "static void drop(void *p) { if (sizeof(T) == 8) free(p); } int f(int x, void *p) { drop(p); return HALF; }",
        "static int v; void set(void) { if (sizeof(T) == 8) v = 1; } int f(int x) { return v + HALF; }",
    ],
)
def test_a_verdict_rests_on_what_callees_and_the_users_of_a_static_variable_may_do(code):
    assert footprint(f"typedef int T; {code}", decided={"f"}) != footprint(f"typedef long T; {code}", decided={"f"})


@pytest.mark.parametrize(
    "edits",
    [
        ("int f(void);", '__attribute__((visibility("hidden"))) int f(void);'),
        ("void f(void) {} void g(void) {}", "void g(void) {} void f(void) {}"),
    ],
)
def test_visibility_and_order_are_part_of_an_edit(edits):
    assert footprint("HALF", edits) != footprint("HALF", edits[:1] * 2)
