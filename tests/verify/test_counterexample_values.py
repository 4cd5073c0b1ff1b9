"""A counterexample for IR says what each instruction gives."""

from tests.verify.judging import judged, pair


def test_the_flag_that_makes_poison_is_named():
    body = "%low = and i8 %x, 127; %sum = add {} i8 %low, 127; %r = xor i8 %sum, 1; ret i8 %r"
    shown = judged(pair("i8 (i8 noundef %x)", body.format(""), body.format("nuw nsw"))).counterexample
    assert shown.source_values == ("%low = 1", "%sum = -128", "%r = -127")
    assert shown.target_values == ("%low = 1", "%sum = poison (by nsw)", "%r = poison")
    assert "\n        %sum = poison (by nsw)\n" in str(shown)


def test_a_long_run_keeps_its_end_and_the_origin_of_its_poison():
    loop = "%a = shl {} i8 -1, 1; br label %l; l:; %i = phi i8 [0, %0], [%n, %l]; %n = add i8 %i, 1;"
    loop += "%c = icmp eq i8 %n, 10; br i1 %c, label %x, label %l; x:; ret i8 %a"
    values = judged(pair("i8 ()", loop.format(""), loop.format("nuw"))).counterexample.target_values
    assert values[:2] == ("%a = poison (by nuw)", "...") and values[-1] == "%c = true" and len(values) == 26


def test_an_object_is_no_larger_than_the_source_needs():
    body = "%v = load i16, ptr %p; %w = mul i16 %v, 77; %c = icmp eq i16 %w, {}; ret i1 %c"
    shown = judged(pair("i1 (ptr noundef %p)", body.format(12345), body.format(12346))).counterexample
    assert shown.memory[0].startswith("object 1: 2 bytes at ")
