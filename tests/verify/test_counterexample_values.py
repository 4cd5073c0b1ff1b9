"""A counterexample for IR says what each instruction gives."""

import pytest

from tests.verify.judging import judged, pair


def test_the_flag_that_makes_poison_is_named():
    body = "%low = and i8 %x, 127; %sum = add {} i8 %low, 127; %r = xor i8 %sum, 1; ret i8 %r"
    shown = judged(pair("i8 (i8 noundef %x)", body.format(""), body.format("nuw nsw"))).counterexample
    assert shown.source_values == ("%low = 1", "%sum = -128", "%r = -127")
    assert shown.target_values == ("%low = 1", "%sum = poison (by nsw)", "%r = poison")
    assert "\n        %sum = poison (by nsw)\n" in str(shown)


@pytest.mark.parametrize(
    ("type", "instruction", "sound", "broken", "cause"),
    [
        ("ptr", "getelementptr {} i8, ptr %p, i8 -1", "", "nuw", "nuw"),
        ("ptr", "getelementptr {} i8, ptr null, i8 1", "", "inbounds", "inbounds"),
        ("i8", "call i8 @llvm.ctlz(i8 0, i1 {})", "false", "true", "is_zero_poison"),
        ("i8", "call {} i8 @llvm.ctpop(i8 7)", "", "range(i8 0, 3)", "range"),
    ],
)
def test_other_causes_of_poison_are_named(type, instruction, sound, broken, cause):
    source, target = (f"%r = {instruction.format(each)}; ret {type} %r" for each in (sound, broken))
    shown = judged(pair(f"{type} (ptr noundef %p)", source, target)).counterexample
    assert shown.target_values == (f"%r = poison (by {cause})",)


@pytest.mark.parametrize("header", ["nonnull ptr (ptr noundef %p)", "ptr (ptr nonnull %p)"])
def test_an_attribute_that_poisons_the_result_is_named(header):
    shown = judged(pair("ptr (ptr noundef %p)", "ret ptr %p", "ret ptr %p", target_header=header)).counterexample
    assert "target: returns poison (by nonnull)" in str(shown)


def test_a_value_that_derives_from_undef_says_so():
    text = pair("i8 (i8 %x)", "%r = shl i8 %x, 1; ret i8 %r", "%r = add i8 %x, %x; ret i8 %r")
    assert judged(text).counterexample.target_values[0].endswith("(one reading of undef)")


def test_a_long_run_keeps_its_end_and_the_origin_of_its_poison():
    loop = "%a = shl {} i8 -1, 1; br label %l; l:; %i = phi i8 [0, %0], [%n, %l]; %n = add i8 %i, 1;"
    loop += "%c = icmp eq i8 %n, 10; br i1 %c, label %x, label %l; x:; ret i8 %a"
    values = judged(pair("i8 ()", loop.format(""), loop.format("nuw"))).counterexample.target_values
    assert values[:2] == ("%a = poison (by nuw)", "...") and values[-1] == "%c = true" and len(values) == 26


def test_an_object_is_no_larger_than_the_source_needs():
    body = "%v = load i16, ptr %p; %w = mul i16 %v, 77; %c = icmp eq i16 %w, {}; ret i1 %c"
    shown = judged(pair("i1 (ptr noundef %p)", body.format(12345), body.format(12346))).counterexample
    assert shown.memory[0].startswith("object 1: 2 bytes at ")
