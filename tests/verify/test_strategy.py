"""What a verdict says, and how attributes, assumptions and unrolling bear on it."""

import pytest

from burnish.verify.verdict import Verdict
from tests.verify.judging import judged, pair

PROVED, UNKNOWN = Verdict.PROVED, Verdict.UNKNOWN

CALLEES = """
declare void @f()
declare void @g(ptr)
declare void @free(ptr)
@a = global i64 0
"""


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
        CALLEES,
        header,
    )
    assert (judged(text).verdict is PROVED) == is_kept


def test_assumptions_leave_out_undef_and_poison_arguments():
    text = pair("i8 (i8 %x)", "%r = freeze i8 %x; ret i8 %r", "ret i8 %x")
    assert judged(text, undef_inputs=False).counterexample.arguments == {"%x": "poison"}
    assert judged(text, poison_inputs=False).counterexample.arguments == {"%x": "undef"}
    assert judged(text, undef_inputs=False, poison_inputs=False).verdict is PROVED


@pytest.mark.parametrize("padding", [0, 15])
def test_a_source_that_is_always_undefined_is_pointed_out(padding):
    source = "add i8 1, 1; " * padding + "%r = load i8, ptr null; ret i8 %r"
    judgement = judged(pair("i8 ()", source, source))
    assert judgement.verdict is PROVED
    assert "always has undefined behaviour" in judgement.reason


def test_an_unmodelled_construct_is_named():
    judgement = judged(pair("void (ptr %p)", "load <vscale x 2 x i8>, ptr %p; ret void", "ret void"))
    assert judgement.verdict is UNKNOWN
    assert "vscale" in judgement.reason


COUNT = "entry: br label %loop; loop: %i = phi i8 [0, %entry], [%j, %loop]; %j = add i8 %i, 1;"
COUNT += "%c = icmp ult i8 %j, {}; br i1 %c, label %loop, label %done; done: ret i8 %j"
WRONG_AT_43 = "%m = call i8 @llvm.umax(i8 %n, i8 1); %c = icmp eq i8 %n, 43; %r = select i1 %c, i8 0, i8 %m; ret i8 %r"


def test_unrolling_is_bounded_and_says_so():
    text = pair("i8 (i8 noundef %n)", COUNT.format("%n"), WRONG_AT_43)
    judgement = judged(text, unroll=3)
    assert (judgement.verdict, judgement.bound) == (Verdict.BOUNDED, 3)
    assert judged(text, unroll=44).counterexample.arguments == {"%n": "43"}


def test_a_loop_that_unrolls_fully_is_proved():
    assert judged(pair("i8 ()", COUNT.format(100), "ret i8 100")).verdict is PROVED


def test_a_counterexample_is_small_and_says_where_the_sides_part():
    source = "%half = sdiv i64 %x, 2; %r = add i64 %half, 1; ret i64 %r"
    example = judged(pair("i64 (i64 %x)", source, source.replace("sdiv i64 %x, 2", "ashr i64 %x, 1"))).counterexample
    assert example.arguments["%x"] in ("-1", "-3")
    assert example.divergence.startswith("%half is ")
