"""Each rule that spares the proof some work has a side condition, and a change that breaks it is not proved."""

import pytest

from burnish.verify.verdict import Verdict
from tests.verify.judging import ir_is_proved, judged, pair
from tests.verify.search.test_loops import TAGS

DECLARATIONS = f"""{TAGS}
!4 = !{{!"float", !1, i64 0}}
!5 = !{{!4, !4, i64 0}}
declare void @take(i16)
"""

# With %x undef, %m still has two equal bytes.
TWICE = "%w = zext i8 %x to i16; %m = mul i16 %w, 257; "
WHOLE = TWICE + "store i16 %m, ptr %p, align 1; "
HALVES = "store i8 %x, ptr %p; %q = getelementptr i8, ptr %p, i64 1; store i8 %x, ptr %q; "
READ = "%v = load i16, ptr %p, align 1; ret i16 %v"
PAIR = "%a = alloca i32; store i16 %m, ptr %a; %b = getelementptr i8, ptr %a, i64 2; store i16 %m, ptr %b; "
STRUCT = "%l = alloca i16; %s = insertvalue {i8, i8} poison, i8 %x, 0; %t = insertvalue {i8, i8} %s, i8 %x, 1; "
COPY = "call void @llvm.memcpy.p0.p0.i64(ptr {}, ptr %a, i64 1, i1 false); "
COPIED = "%l = alloca i16; %a = alloca i8; store i8 %x, ptr %a; %r = getelementptr i8, ptr %l, i64 1; "
COPIED += COPY.format("%l") + COPY.format("%r") + READ.replace("%p", "%l")


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (WHOLE + READ, HALVES + READ, False),
        (WHOLE + "call void @g(); " + READ, HALVES + "call void @g(); " + READ, False),
        (HALVES + READ, HALVES + READ, True),
        ("", "%l = alloca i16; store i16 %m, ptr %l; store i8 %x, ptr %l; %v = load i16, ptr %l; ret i16 %v", False),
        ("", PAIR + "%c = getelementptr i8, ptr %a, i64 1; " + READ.replace("%p", "%c"), False),
        ("", PAIR + "%v = load i16, ptr %b; ret i16 %v", True),
        ("", COPIED, False),
        ("", STRUCT + "store {i8, i8} %t, ptr %l, align 2; %v = load i16, ptr %l; ret i16 %v", False),
    ],
)
def test_a_load_does_not_join_two_readings_of_undef(source, target, expected):
    bodies = (source, target) if source else (TWICE + "ret i16 %m", TWICE + target)
    assert ir_is_proved(pair("i16 (ptr noalias noundef %p, i8 %x)", *bodies, DECLARATIONS)) == expected


A, A_ENDS, B = (f"call void @llvm.lifetime.{mark};" for mark in ("start(ptr %a)", "end(ptr %a)", "start(ptr %b)"))
IF = "br i1 %c, label %y, label %n; y:; {} br label %n; n:;"


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (A + IF.format(A_ENDS) + B, A + A_ENDS + B, False),
        (A + A_ENDS + B + A, A + A_ENDS + B, False),
        ("", IF.format(A), False),
        (A + B + A_ENDS, B + A + A_ENDS, True),
        (A + A_ENDS + B, "", True),
    ],
)
def test_objects_that_the_source_keeps_apart_stay_apart(source, target, expected):
    body = "%a = alloca i8; %b = alloca i8; {} %same = icmp eq ptr %a, %b; ret i1 %same"
    assert ir_is_proved(pair("i1 (i1 noundef %c)", body.format(source), body.format(target))) == expected


def test_a_promoted_store_has_only_the_type_that_it_is_written_with():
    loop = "br label %l; l:; %i = phi i32 [0, %0], [%j, %l]; %s = phi i32 [0, %0], [%t, %l]; "
    loop += "%v = load i32, ptr %q, !tbaa !5; %t = xor i32 %s, %v; {} %j = add i32 %i, 1; "
    loop += "%c = icmp eq i32 %j, %n; br i1 %c, label %e, label %l; e:; {} ret i32 %t"
    store = "store i32 %i, ptr %p;"
    source = "%old = load i32, ptr %p, !tbaa !3; " + loop.format(store, "")
    target = loop.format("", store).replace("%s =", "%r =").replace("%s,", "%r,")
    heading = "i32 (ptr noundef %p, ptr noundef %q, i32 noundef %n)"
    assert not ir_is_proved(pair(heading, source, target, DECLARATIONS))


COUNT = "br label %l; l:; %{0} = phi i8 [0, %0], [%j, %b]; {1}; br i1 %c, label %b, label %e; "
COUNT += "b:; call void @g(); %j = add i8 %{0}, 1; br label %l; e:; ret void"


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("%w = zext i8 %k to i16; %m = add i16 %w, 1; %z = zext i8 %n to i16; %c = icmp ule i16 %m, %z", True),
        ("%m = add i8 %k, 1; %c = icmp ule i8 %m, %n", False),
        ("%m = add nuw i8 %k, 1; %c = icmp ule i8 %m, %n", False),
    ],
)
def test_another_loop_test_neither_wraps_nor_is_poison(test, expected):
    bodies = COUNT.format("i", "%c = icmp ult i8 %i, %n"), COUNT.format("k", test)
    assert ir_is_proved(pair("void (i8 noundef %n)", *bodies, DECLARATIONS)) == expected


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("call void @h(ptr %q)", True),
        ("%s = select i1 %c, ptr %p, ptr %q; call void @h(ptr %s)", False),
        ("%i = ptrtoint ptr %p to i16; call void @take(i16 %i)", False),
        ("store ptr %p, ptr %q; call void @g()", False),
    ],
)
def test_a_call_spares_only_what_it_cannot_learn_of(call, expected):
    bodies = (f"store i8 1, ptr %p; {call}; {end}" for end in ("%v = load i8, ptr %p; ret i8 %v", "ret i8 1"))
    heading = "i8 (ptr noalias noundef %p, ptr noundef %q, i1 noundef %c)"
    assert ir_is_proved(pair(heading, *bodies, DECLARATIONS)) == expected


@pytest.mark.parametrize(("other", "expected"), [("%q", True), ("%r", False)])
def test_noalias_parts_the_ends_of_a_copy_only_if_one_is_not_based_on_it(other, expected):
    body = f"%r = getelementptr i8, ptr %p, i64 1; %s = select i1 %c, ptr {other}, ptr %q; "
    body += "call void @llvm.{}.p0.p0.i64(ptr %p, ptr %s, i64 4, i1 false); ret void"
    heading = "void (ptr noalias noundef %p, ptr noundef %q, i1 noundef %c)"
    assert ir_is_proved(pair(heading, body.format("memmove"), body.format("memcpy"))) == expected


MASKED = "%x = load i16, ptr %p{}; %b = trunc i16 %x to i1; br i1 %b, label %e, label %e; e:; {}; ret void"


def test_a_frozen_value_does_not_vouch_for_the_one_that_was_loaded():
    source = MASKED.format("", "%f = freeze i16 %x; call void @take(i16 noundef %f)")
    target = MASKED.format(", !noundef !{}", "call void @take(i16 noundef %x)")
    assert not ir_is_proved(pair("void (ptr noundef %p)", source, target, DECLARATIONS))


def test_an_argument_that_may_be_partly_undef_does_not_gain_noundef():
    bodies = (MASKED.format("", f"call void @take(i16 {promise} %x)") for promise in ("", "noundef"))
    assert judged(pair("void (ptr noundef %p)", *bodies, DECLARATIONS)).verdict is Verdict.REFUTED


def test_each_copy_of_undef_is_a_reading_of_its_own():
    assert judged(pair("i16 (i8 %x)", TWICE + "ret i16 %m", COPIED)).verdict is not Verdict.PROVED
