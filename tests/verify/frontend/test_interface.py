"""What other modules can see of two modules of IR, and how the verdicts of a file depend on each other."""

import re

import pytest

from burnish import api
from tests.support.compile import write

#: Between `«` and `»` stand the old and the new text.
HARMLESS = {
    "inferred": "@v = «|dso_local local_unnamed_addr» global i32 1, align «4|16»",
    "dropped": "«@s = internal global i8 1\ndefine linkonce_odr void @g() { ret void }|»\n@v = global i8 0",
    "merged_constants": '@a = private unnamed_addr constant [1 x i8] c"x"\n'
    '«@b = private unnamed_addr constant [1 x i8] c"x"|»\n@v = global [2 x ptr] [ptr @a, ptr «@b|@a»]',
    "undef_filled": "@v = global {i8, i8} {i8 1, i8 «undef|7»}",
    "renamed_cycle": "«@a|@b» = internal global ptr «@a|@b»\n@v = global ptr «@a|@b»",
}
HARMFUL = {
    "made_undef": ("@v = global i8 «0|undef»", "has changed at byte 0"),
    "local_constant": ("@c = internal constant i8 «0|1»", "its value has changed"),
    "made_constant": ("@v = «global|constant» i8 0", "is `constant`"),
    "made_internal": ("@v = «|internal» global i8 0", "has become static"),
    "made_smaller": ("@v = global [«2|1» x i8] zeroinitializer", "had 2 bytes"),
    "other_aliasee": ("@a = global i8 0\n@b = global i8 0\n@v = alias i8, ptr «@a|@b»", "leads to @a"),
    "left_its_comdat": ("$v = comdat any\n@v = weak_odr global i8 0«, comdat|»", "`comdat` on one side"),
    "dropped_but_used": (
        "«define linkonce_odr void @g() { ret void }|declare void @g()»\n@v = global ptr @g",
        "it is gone",
    ),
    "other_assembly": ('module asm "«nop|ret»"\n@v = global i8 0', "own assembly"),
}


def verify(folder, text, suffix=".ll", **options):
    sides = (("old", r"\1"), ("new", r"\2"))
    files = [write(folder, name + suffix, re.sub(r"(?s)«(.*?)\|(.*?)»", side, text)) for name, side in sides]
    return list(api.verify(api.Sources(files), **options))


@pytest.mark.parametrize("name", HARMLESS)
def test_what_passes_do_to_data_is_proved(tmp_path, name):
    assert {result.verdict for result in verify(tmp_path, HARMLESS[name])} == {"proved"}


@pytest.mark.parametrize("name", HARMFUL)
def test_what_another_module_could_notice_is_not(tmp_path, name):
    text, reason = HARMFUL[name]
    (failure,) = (result for result in verify(tmp_path, text) if result.verdict != "proved")
    assert reason in failure.reason


def test_equivalence_allows_no_new_symbol(tmp_path):
    text = "@v = global i8 0\n«|@added = global i8 0»"
    assert [result.verdict for result in verify(tmp_path, text, equivalent=True)] == ["proved", "unknown"]


def test_a_named_static_is_judged_with_its_callers(tmp_path):
    text = """
        static int half(int x) { return «x / 2|x >> 1»; }
        static int quarter(int x) { return half(half(x)); }
        int f(%s char c) { return quarter(c); }
    """
    verdicts = [verify(tmp_path, text % sign, ".c", functions=["half"]) for sign in ("unsigned", "signed")]
    assert [[result.verdict for result in each] for each in verdicts] == [["proved"], ["refuted"]]


def test_a_named_table_is_judged_with_its_functions(tmp_path):
    text = "static int one(void) { return «1|2»; } int (*table[])(void) = {one};"
    (result,) = verify(tmp_path, text, ".c", functions=["table"])
    assert result.verdict == "unknown" and result.reason.startswith("it leads to @one, which is not proved")
