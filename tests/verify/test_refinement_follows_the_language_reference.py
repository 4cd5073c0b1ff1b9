"""Each case is a change that is allowed in one direction, or under one condition, and not otherwise."""

import pytest

from burnish.verify.verdict import Verdict
from tests.verify.judging import judged, pair

PROVED, REFUTED, UNKNOWN = Verdict.PROVED, Verdict.REFUTED, Verdict.UNKNOWN

CALLEES = """
declare void @f()
declare void @g(ptr)
declare i8 @read(i8) memory(read) nounwind willreturn
declare i8 @peek(ptr) memory(argmem: read) nounwind willreturn
declare ptr @malloc(i64)
declare void @free(ptr)
declare i64 @strlen(ptr)
declare i32 @puts(ptr)
declare i32 @printf(ptr, ...)
@a = global i32 0
@b = global i32 0
@table = constant [4 x i8] c"\\01\\02\\04\\08"
@text = private unnamed_addr constant [3 x i8] c"hi\\00"
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
"""

#: A header, a source, and a target that refines it but is not refined by it.
ONE_WAY = {
    "each use of undef may differ": ("i8 (i8 %x)", "%r = add i8 %x, %x; ret i8 %r", "%r = mul i8 %x, 2; ret i8 %r"),
    "freeze chooses once": ("i8 ()", "ret i8 undef", "%r = freeze i8 undef; ret i8 %r"),
    "poison is worse than undef": ("i8 ()", "ret i8 poison", "ret i8 undef"),
    "undef can be solved for": ("i32 (i32 %x)", "%r = add i32 undef, %x; ret i32 %r", "%r = mul i32 %x, 3; ret i32 %r"),
    "select blocks poison": (
        "i1 (i1 %a, i1 %b)",
        "%r = and i1 %a, %b; ret i1 %r",
        "%r = select i1 %a, i1 %b, i1 false; ret i1 %r",
    ),
    "poison is per lane": ("<2 x i8> ()", "ret <2 x i8> <i8 1, i8 poison>", "ret <2 x i8> <i8 1, i8 2>"),
    "a branch on poison goes wrong": ("void (i1 %c)", "br i1 %c, label %a, label %a; a: ret void", "ret void"),
    "a new alloca holds undef": ("i8 ()", "ret i8 poison", "%p = alloca i8; %r = load i8, ptr %p; ret i8 %r"),
    "a load may trap": ("void (ptr %p)", "load i8, ptr %p; ret void", "ret void"),
    "alignment is a promise": (
        "i32 (ptr %p)",
        "%r = load i32, ptr %p, align 4; ret i32 %r",
        "%r = load i32, ptr %p, align 1; ret i32 %r",
    ),
    "inbounds is a promise": (
        "ptr (ptr %p)",
        "%r = getelementptr inbounds i8, ptr %p, i64 1; ret ptr %r",
        "%r = getelementptr i8, ptr %p, i64 1; ret ptr %r",
    ),
    "range metadata gives poison": (
        "i8 (ptr %p)",
        "%r = load i8, ptr %p, !range !{i8 0, i8 2}; ret i8 %r",
        "%r = load i8, ptr %p; ret i8 %r",
    ),
    "a call may never return": (
        "i8 (i8 %x)",
        "%r = udiv i8 1, %x; call void @f(); ret i8 %r",
        "call void @f(); %r = udiv i8 1, %x; ret i8 %r",
    ),
    "a call's attributes are promises": (
        "void (ptr %p)",
        "call void @g(ptr readonly %p); ret void",
        "call void @g(ptr %p); ret void",
    ),
    "stored padding is undef": (
        "void (ptr %p)",
        "store {i8, i16} zeroinitializer, ptr %p, align 4; ret void",
        "store i32 0, ptr %p; ret void",
    ),
    "a lifetime ends": (
        "void ()",
        "%p = alloca i8; call void @llvm.lifetime.start(ptr %p); call void @llvm.lifetime.end(ptr %p);"
        "store i8 0, ptr %p; ret void",
        "ret void",
    ),
    "memcpy may not overlap": (
        "void (ptr %p, ptr %q)",
        "call void @llvm.memcpy(ptr %p, ptr %q, i64 4, i1 false); ret void",
        "call void @llvm.memmove(ptr %p, ptr %q, i64 4, i1 false); ret void",
    ),
    "a NaN's bits are open": ("float (float %x)", "%r = fmul float %x, 1.0; ret float %r", "ret float %x"),
}

FORWARD = "store i32 1, ptr %p{}; store i32 2, ptr %q{}; "
RELOAD = "%r = load i32, ptr %p{}; ret i32 %r"

CASES = {
    "pointers may alias": (
        REFUTED,
        "i32 (ptr %p, ptr %q)",
        (FORWARD + RELOAD).format("", "", ""),
        FORWARD.format("", "") + "ret i32 1",
    ),
    "unless one is noalias": (
        PROVED,
        "i32 (ptr noalias %p, ptr %q)",
        (FORWARD + RELOAD).format("", "", ""),
        FORWARD.format("", "") + "ret i32 1",
    ),
    "or their types differ": (
        PROVED,
        "i32 (ptr %p, ptr %q)",
        (FORWARD + RELOAD).format(", !tbaa !3", ", !tbaa !4", ", !tbaa !3"),
        FORWARD.format(", !tbaa !3", ", !tbaa !4") + "ret i32 1",
    ),
    "a new type tag is not justified": (UNKNOWN, "i32 (ptr %p)", RELOAD.format(""), RELOAD.format(", !tbaa !3")),
    "nor is another one": (UNKNOWN, "i32 (ptr %p)", RELOAD.format(", !tbaa !4"), RELOAD.format(", !tbaa !3")),
    "equal pointers differ in provenance": (
        REFUTED,
        "ptr (ptr %p, ptr %q)",
        "%c = icmp eq ptr %p, %q; %r = select i1 %c, ptr %p, ptr %q; ret ptr %r",
        "ret ptr %q",
    ),
    "globals are apart": (
        PROVED,
        "void ()",
        "store i32 1, ptr @a; store i32 2, ptr @b; ret void",
        "store i32 2, ptr @b; store i32 1, ptr @a; ret void",
    ),
    "a call sees memory": (
        REFUTED,
        "void ()",
        "store i32 1, ptr @a; call void @f(); store i32 2, ptr @a; ret void",
        "call void @f(); store i32 2, ptr @a; ret void",
    ),
    "a call may write what has escaped": (
        REFUTED,
        "i8 ()",
        "%p = alloca i8; call void @g(ptr %p); store i8 1, ptr %p; call void @f(); %r = load i8, ptr %p; ret i8 %r",
        "%p = alloca i8; call void @g(ptr %p); store i8 1, ptr %p; call void @f(); ret i8 1",
    ),
    "but not what has not": (
        PROVED,
        "i8 ()",
        "%p = alloca i8; store i8 1, ptr %p; call void @f(); %r = load i8, ptr %p; ret i8 %r",
        "call void @f(); ret i8 1",
    ),
    "a call that only reads may be shared": (
        PROVED,
        "i8 (i8 noundef %x)",
        "%a = call i8 @read(i8 %x); %b = call i8 @read(i8 %x); %r = sub i8 %a, %b; ret i8 %r",
        "ret i8 0",
    ),
    "but not across a store": (
        UNKNOWN,
        "i8 (i8 noundef %x)",
        "%a = call i8 @read(i8 %x); store i32 1, ptr @a; %b = call i8 @read(i8 %x); ret i8 %b",
        "%a = call i8 @read(i8 %x); store i32 1, ptr @a; ret i8 %a",
    ),
    "nor past a free": (
        UNKNOWN,
        "i8 (ptr %p)",
        "%r = call i8 @peek(ptr %p); call void @free(ptr %p); ret i8 %r",
        "call void @free(ptr %p); %r = call i8 @peek(ptr %p); ret i8 %r",
    ),
    "a nounwind function's calls are nounwind": (
        PROVED,
        "void () nounwind",
        "call void @f(); ret void",
        "call void @f() nounwind; ret void",
    ),
    "a volatile load sees the stack": (
        UNKNOWN,
        "i8 ()",
        "%p = alloca i8; store i8 1, ptr %p; %r = load volatile i8, ptr %p; ret i8 %r",
        "%p = alloca i8; store i8 2, ptr %p; %r = load volatile i8, ptr %p; ret i8 %r",
    ),
    "an unchecked malloc excuses nothing": (
        REFUTED,
        "i8 ()",
        "%p = call ptr @malloc(i64 1); store i8 1, ptr %p; %r = load i8, ptr %p; call void @free(ptr %p); ret i8 %r",
        "ret i8 2",
    ),
    "a constant table is known": (
        PROVED,
        "i8 (i8 %i)",
        "%p = getelementptr inbounds i8, ptr @table, i8 %i; %r = load i8, ptr %p; ret i8 %r",
        "%r = shl i8 1, %i; ret i8 %r",
    ),
    "so is a string's length": (PROVED, "i64 ()", "%r = call i64 @strlen(ptr @text); ret i64 %r", "ret i64 2"),
    "a volatile load is an event": (REFUTED, "void ()", "load volatile i32, ptr @a; ret void", "ret void"),
    "library calls may be exchanged": (
        UNKNOWN,
        "void ()",
        "call i32 (ptr, ...) @printf(ptr @text); ret void",
        "call i32 @puts(ptr @text); ret void",
    ),
    "wide products need not be multiplied out": (
        PROVED,
        "i64 (i64 %x, i64 %y)",
        "%a = xor i64 %x, -1; %b = add i64 %a, 1; %r = mul i64 %b, %y; ret i64 %r",
        "%b = sub i64 0, %x; %r = mul i64 %y, %b; ret i64 %r",
    ),
}


@pytest.mark.parametrize("name", ONE_WAY)
def test_a_change_is_allowed_in_one_direction_only(name):
    header, source, target = ONE_WAY[name]
    assert judged(pair(header, source, target, CALLEES)).verdict is PROVED
    assert judged(pair(header, target, source, CALLEES)).verdict is REFUTED


@pytest.mark.parametrize("name", CASES)
def test_memory_and_calls(name):
    verdict, *parts = CASES[name]
    assert judged(pair(*parts, CALLEES)).verdict is verdict


@pytest.mark.parametrize(
    ("header", "body", "is_kept"),
    [
        ("void (ptr readonly %p)", "load i8, ptr %p", True),
        ("void (ptr readonly %p)", "store i8 0, ptr %p", False),
        ("void (ptr readonly %p)", "call void @g(ptr %p)", False),
        ("void (ptr captures(none) %p)", "store i8 0, ptr %p", True),
        ("void (ptr captures(none) %p)", "store ptr %p, ptr @a, align 1", False),
        ("void (ptr %p) memory(argmem: write)", "store i8 0, ptr %p", True),
        ("void (ptr %p) memory(argmem: write)", "store i8 0, ptr @a", False),
        ("void (ptr %p) nounwind", "call void @f()", False),
        ("void (ptr %p) willreturn", "call void @f()", False),
        ("void (ptr %p) nofree", "call void @free(ptr %p)", False),
        ("void (ptr initializes((0, 1)) %p)", "store i8 0, ptr %p", True),
        ("void (ptr initializes((0, 2)) %p)", "store i8 0, ptr %p", False),
        ("void (ptr noalias %p)", "store i8 0, ptr %p; store i8 0, ptr @a", False),
        ("void (ptr nonnull %p)", "call void @g(ptr %p)", False),
    ],
)
def test_a_new_attribute_is_proved_only_if_it_is_kept(header, body, is_kept):
    text = pair(
        "void (ptr %p)",
        f"{body}; ret void",
        f"{body}; ret void",
        CALLEES.replace("@a = global i32", "@a = global i64"),
        header,
    )
    assert (judged(text).verdict is PROVED) == is_kept


def test_assumptions_leave_out_undef_and_poison_arguments():
    text = pair("i8 (i8 %x)", "%r = freeze i8 %x; ret i8 %r", "ret i8 %x")
    assert judged(text, undef_inputs=False).counterexample.arguments == {"%x": "poison"}
    assert judged(text, poison_inputs=False).counterexample.arguments == {"%x": "undef"}
    assert judged(text, undef_inputs=False, poison_inputs=False).verdict is PROVED


@pytest.mark.parametrize("padding", [0, 15])
def test_a_source_that_always_goes_wrong_is_pointed_out(padding):
    source = "add i8 1, 1; " * padding + "%r = load i8, ptr null; ret i8 %r"
    judgement = judged(pair("i8 ()", source, source))
    assert judgement.verdict is PROVED
    assert "always goes wrong" in judgement.reason


def test_an_unmodelled_construct_is_named():
    judgement = judged(pair("void (ptr %p)", "atomicrmw add ptr %p, i8 1 monotonic; ret void", "ret void"))
    assert judgement.verdict is UNKNOWN
    assert "atomicrmw" in judgement.reason


COUNT = "entry: br label %loop; loop: %i = phi i8 [0, %entry], [%j, %loop]; %j = add i8 %i, 1;"
COUNT += "%c = icmp ult i8 %j, {}; br i1 %c, label %loop, label %done; done: ret i8 %j"
WRONG_AT_SIX = "%m = call i8 @llvm.umax(i8 %n, i8 1); %c = icmp eq i8 %n, 6; %r = select i1 %c, i8 0, i8 %m; ret i8 %r"


def test_unrolling_is_bounded_and_says_so():
    text = pair("i8 (i8 noundef %n)", COUNT.format("%n"), WRONG_AT_SIX)
    judgement = judged(text, unroll=3)
    assert (judgement.verdict, judgement.bound) == (Verdict.BOUNDED, 3)
    assert judged(text, unroll=8).counterexample.arguments == {"%n": "6"}


def test_a_loop_that_unrolls_fully_is_proved():
    assert judged(pair("i8 ()", COUNT.format(100), "ret i8 100")).verdict is PROVED


def test_a_counterexample_is_small_and_says_where_the_sides_part():
    source = "%half = sdiv i64 %x, 2; %r = add i64 %half, 1; ret i64 %r"
    example = judged(pair("i64 (i64 %x)", source, source.replace("sdiv i64 %x, 2", "ashr i64 %x, 1"))).counterexample
    assert example.arguments["%x"] in ("-1", "-3")
    assert example.divergence.startswith("%half is ")
