"""Testing refutes what differs on inputs that a caller can build, and nothing else."""

import pytest

from burnish.semantics.interpreter.replay.stepper import replay
from burnish.semantics.scenario import Ending
from burnish.verify.testing import find_difference
from burnish.verify.verdict import Assumptions, Verdict
from tests.support.compile import c_to_module, ir_to_module
from tests.verify.judging import pair

DECLARATIONS = """
target triple = "x86_64-pc-linux-gnu"
@g = global i8 0
@hidden = internal global i8 0
declare void @use(ptr)
declare void @event()
declare i8 @pure(i8) memory(none) nounwind willreturn speculatable
declare i8 @peek(ptr) memory(argmem: read)
declare ptr @malloc(i64)
declare void @free(ptr)
declare i32 @memcmp(ptr, ptr, i64)
declare ptr @strcpy(ptr, ptr)
declare i32 @puts(ptr)
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
"""
NUMBER, POINTERS = "i8 (i8 %x)", "i8 (ptr %p, ptr %q)"
CHECKED = "%h = call ptr @malloc(i64 1); %n = icmp eq ptr %h, null; br i1 %n, label %a, label %b; a: ret i8 0; b:"


def ir_difference(header, source, target, target_header=None, **assumptions):
    functions = ir_to_module(DECLARATIONS + pair(header, source, target, "", target_header)).functions
    return find_difference(functions["src"], functions["tgt"], Assumptions(**assumptions), work=1500)


def c_difference(old, new):
    source, target = (c_to_module(text).functions["f"] for text in (old, new))
    return find_difference(source, target, Assumptions(from_c=True), work=1500)


@pytest.mark.parametrize(
    ("header", "source", "target", "reason"),
    [
        (NUMBER, "%c = icmp eq i8 %x, 77; %r = zext i1 %c to i8; ret i8 %r", "ret i8 0", "results differ"),
        (NUMBER, "%r = add i8 %x, 1; ret i8 %r", "%r = add nsw i8 %x, 1; ret i8 %r", "poison"),
        (NUMBER, "%r = freeze i8 %x; ret i8 %r", "ret i8 %x", "poison"),
        (
            NUMBER,
            "ret i8 0",
            "%c = trunc i8 %x to i1; br i1 %c, label %a, label %a; a: ret i8 0",
            "undefined behaviour",
        ),
        (
            POINTERS,
            "store i8 1, ptr %p; store i8 2, ptr %q; ret i8 0",
            "store i8 2, ptr %q; store i8 1, ptr %p; ret i8 0",
            "memory",
        ),
        (
            POINTERS,
            "store i8 1, ptr %p; %v = load i8, ptr @g; ret i8 %v",
            "%v = load i8, ptr @g; store i8 1, ptr %p; ret i8 %v",
            "results",
        ),
        (
            POINTERS,
            "%v = load i8, ptr %p; ret i8 %v",
            "load i16, ptr %p, align 1; %v = load i8, ptr %p; ret i8 %v",
            "undefined behaviour",
        ),
        (POINTERS, "%n = load ptr, ptr %p; %v = load i8, ptr %n; ret i8 %v", "ret i8 0", "results"),
        (
            POINTERS,
            "store i8 1, ptr %p; call void @event(); store i8 2, ptr %p; ret i8 0",
            "call void @event(); store i8 2, ptr %p; ret i8 0",
            "memory",
        ),
        (POINTERS, "call void @use(ptr %p); ret i8 0", "call void @use(ptr %q); ret i8 0", "arguments"),
        (POINTERS, "call void @event(); ret i8 0", "ret i8 0", "calls differ"),
        (NUMBER, f"{CHECKED} call void @free(ptr %h); ret i8 0", f"{CHECKED} ret i8 0", "leaks"),
        (
            NUMBER,
            f"{CHECKED} store i8 0, ptr %h; ret i8 0",
            "%h = call ptr @malloc(i64 1); store i8 0, ptr %h; ret i8 0",
            "undefined behaviour",
        ),
        (
            POINTERS,
            "%v = load i8, ptr %p, !tbaa !3; store i8 1, ptr %q, !tbaa !4; ret i8 %v",
            "store i8 1, ptr %q, !tbaa !4; %v = load i8, ptr %p, !tbaa !3; ret i8 %v",
            "undefined behaviour",
        ),
    ],
)
def test_a_wrong_change_is_refuted(header, source, target, reason):
    found = ir_difference(header, source, target)
    assert found.verdict is Verdict.REFUTED and reason in found.reason


@pytest.mark.parametrize(
    ("header", "source", "target"),
    [
        ("i8 (i8 noundef returned %x)", "ret i8 poison", "ret i8 0"),
        (NUMBER, "%r = and i8 undef, 3; ret i8 %r", "ret i8 2"),
        (NUMBER, "%r = add nsw i8 undef, 1; ret i8 %r", "ret i8 poison"),
        (NUMBER, "%f = freeze i8 poison; %r = udiv i8 1, %f; ret i8 %r", "unreachable"),
        (NUMBER, "%f = freeze i32 poison; %r = trunc i32 %f to i8; ret i8 %r", "ret i8 9"),
        (NUMBER, "%a = alloca i8; %i = ptrtoint ptr %a to i8; ret i8 %i", "ret i8 9"),
        (
            NUMBER,
            "%n = fdiv float 0.0, 0.0; %i = bitcast float %n to <4 x i8>;"
            " %r = extractelement <4 x i8> %i, i32 3; ret i8 %r",
            "ret i8 1",
        ),
        (NUMBER, "ret i8 0", "call i8 @pure(i8 0); ret i8 0"),
        (NUMBER, f"{CHECKED} call void @free(ptr %h); ret i8 1", "ret i8 1"),
        (NUMBER, "store i8 1, ptr @hidden; call void @event(); ret i8 0", "call void @event(); ret i8 0"),
        (
            POINTERS,
            "%a = call i8 @peek(ptr %p); %b = call i8 @peek(ptr %p); ret i8 %b",
            "%a = call i8 @peek(ptr %p); ret i8 %a",
        ),
        (POINTERS, "call void @use(ptr %p) memory(read); ret i8 0", "call void @use(ptr %p); ret i8 0"),
        (POINTERS, "call ptr @strcpy(ptr %p, ptr null); ret i8 0", "unreachable"),
        (POINTERS, "call i32 @puts(ptr %p); ret i8 0", "ret i8 0"),
        (
            "i8 (ptr noalias %p)",
            "store i8 1, ptr %p; call void @event(); store i8 2, ptr %p; ret i8 0",
            "call void @event(); store i8 2, ptr %p; ret i8 0",
        ),
        (
            POINTERS,
            "store i8 1, ptr %q, !tbaa !4; %v = load i8, ptr %p, !tbaa !3; ret i8 %v",
            "%v = load i8, ptr %p, !tbaa !3; store i8 1, ptr %q, !tbaa !4; ret i8 %v",
        ),
    ],
)
def test_what_may_be_allowed_is_not_refuted(header, source, target):
    assert ir_difference(header, source, target) is None


@pytest.mark.parametrize("origin", ["or i8 %x, 0", "load i8, ptr @g", "call i8 @pure(i8 0)"])
def test_undef_comes_from_arguments_memory_and_calls_unless_that_is_excluded(origin):
    sides = f"%v = {origin}; %r = mul i8 %v, 2; ret i8 %r", f"%v = {origin}; %r = add i8 %v, %v; ret i8 %r"
    assert "undef" in str(ir_difference(NUMBER, *sides).counterexample)
    assert ir_difference(NUMBER, *sides, undef_inputs=False) is None
    assert ir_difference(NUMBER, *sides, from_c=True) is None


def test_a_counterexample_is_small_and_always_the_same():
    sides = "%c = icmp ugt i32 %x, 1; ret i1 %c", "ret i1 false"
    found = ir_difference("i1 (i32 %x, i32 %y)", *sides, undef_inputs=False, poison_inputs=False)
    assert found.counterexample.arguments == {"%x": "2", "%y": "0"}
    again = ir_difference("i1 (i32 %x, i32 %y)", *sides, undef_inputs=False, poison_inputs=False)
    assert again.counterexample == found.counterexample


def test_the_scenario_of_a_linked_list_can_be_replayed():
    text = "struct n { int v; struct n *next; };"
    text += "int f(struct n *p) { int s = 0; for (; p; p = p->next) s OP p->v; return s; }"
    source, target = (c_to_module(text.replace("OP", each)).functions["f"] for each in ("|=", "="))
    found = find_difference(source, target, Assumptions(from_c=True), work=5000)
    before, after = (replay(function, found.scenario) for function in (source, target))
    assert before.ending is after.ending is Ending.RETURNS and before.result != after.result


def test_memory_may_hold_the_strings_that_the_functions_mention():
    text = '#include <string.h>\nint f(const char *s) { return !strcmp(s, "%s"); }'
    assert c_difference(text % "verbose", text % "verbosa").verdict is Verdict.REFUTED


def test_a_failing_malloc_sets_errno():
    text = "#include <errno.h>\n#include <stdlib.h>\nint f(void **out) { errno = 0; %s return e; }"
    found = c_difference(text % "*out = malloc(4); int e = errno;", text % "int e = errno; *out = malloc(4);")
    assert "fails" in str(found.counterexample)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "void f(struct s *a, struct s *b) { *a = *b; }",
            "void f(struct s *a, struct s *b) { a->c = b->c; a->i = b->i; }",
        ),
        ("int f(struct s *a) { return a->c ? a->i : 0; }", "int f(struct s *a) { int i = a->i; return a->c ? i : 0; }"),
    ],
)
def test_in_c_a_struct_is_whole_and_its_padding_is_not_compared(old, new):
    assert c_difference(*(f"struct s {{ char c; int i; }}; {text}" for text in (old, new))) is None
