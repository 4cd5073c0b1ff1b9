"""Rewrites of stack objects, alias scopes and choices: each is proved, and its broken twin is not."""

import pytest

from tests.support.compile import ir_to_module
from tests.verify.judging import ir_is_proved, is_proved, judged, pair, twin

DECLARATIONS = """
    declare void @use(ptr)
    declare i8 @peek(ptr) memory(read) nounwind willreturn
    declare noundef i8 @answer(i8)
    declare ptr @malloc(i64)
    declare noalias ptr @allocate(i64 allocalign)
    declare i32 @memcmp(ptr, ptr, i64)
    declare void @free(ptr)
    @table = constant [4 x i8] c"abcd"
    @one = constant i8 1
    @two = constant i8 2
    !0 = distinct !{!0}
    !1 = distinct !{!1, !0}
    !2 = distinct !{!2, !0}
    !3 = !{!1}
    !4 = !{!2}
    !5 = !{!1, !2}
    define internal void @swap(ptr %a, ptr %b) {
      store i8 1, ptr %a, !alias.scope !3
      store i8 2, ptr %b, !noalias !3
      ret void
    }
"""
TWO = "void (ptr noundef %p, ptr noundef %q)"
FIRST, SECOND = "store i8 1, ptr %p, !alias.scope !3", "store i8 2, ptr %q"
DECLARE = "call void @llvm.experimental.noalias.scope.decl(metadata !3);"
LOOP = f"br label %l; l:; BEGIN {FIRST}; {SECOND}, !noalias !3; %c = call i8 @answer(i8 0); %e = icmp eq i8 %c, 0;"
LOOP += "br i1 %e, label %x, label %l; x:; ret void"
EITHER = "%a = alloca i8; store i8 1, ptr %a; %e = select i1 %c, ptr %a, ptr %p; %v = load i8, ptr %e"
DEOPTIMISE = 'call void @use(ptr null) ["deopt"(ptr %a)]'
LIMITED = "getelementptr inrange(0, 1) (i8, ptr @table, i64 1)"
REWRITES = {
    "noalias may shrink": (
        TWO,
        f"{FIRST}; {SECOND}, !noalias !4; ret void",
        f"{FIRST}; {SECOND}{{|, !noalias !5}}; ret void",
    ),
    "a scope list may grow": (
        TWO,
        f"store i8 1, ptr %p, !alias.scope {{!3|!5}}; {SECOND}, !noalias !3; ret void",
        f"store i8 1, ptr %p, !alias.scope {{!5|!3}}; {SECOND}, !noalias !3; ret void",
    ),
    "a scope is claimed only where the source claims it": (
        "void (ptr noundef %p, ptr noundef %q, i1 noundef %c)",
        f"{FIRST}; br i1 %c, label %a, label %b; a:; {SECOND}, !noalias !3; ret void;"
        f"b:; {SECOND}{{, !noalias !3|}}; ret void",
        f"{FIRST}; {SECOND}, !noalias !3; ret void",
    ),
    "a read does not vouch for a write": (
        TWO,
        f"%v = load i8, ptr %q, !noalias !3; {SECOND}{{, !noalias !3|}}; ret void",
        f"{SECOND}, !noalias !3; ret void",
    ),
    "an access does not exclude itself": (
        TWO,
        f"{FIRST}, !noalias {{!4|!3}}; ret void",
        f"{FIRST}, !noalias {{!4|!3}}; {FIRST}, !noalias {{!4|!3}}; ret void",
    ),
    "a scope that is declared in a loop": (TWO, LOOP.replace("BEGIN", f"{{|{DECLARE}}}"), LOOP.replace("BEGIN", "")),
    "the scopes of a callee": (
        TWO,
        "call void @swap(ptr %p, ptr %q); ret void",
        f"store i8 1, ptr %p; {SECOND}{{|, !noalias !3}}; ret void",
    ),
    "the scopes of an event": (
        TWO,
        "call void @use(ptr %q){, !noalias !5|}; ret void",
        "call void @use(ptr %q), !noalias !3; ret void",
    ),
    "the scopes of a call that reads": (
        "i8 (ptr noundef %q)",
        "%r = call i8 @peek(ptr %q){, !noalias !5|}; ret i8 %r",
        "%r = call i8 @peek(ptr %q), !noalias !3; ret i8 %r",
    ),
    "the scopes of a copy": (
        TWO,
        "call void @llvm.memmove(ptr %p, ptr %q, i64 2, i1 false){, !noalias !5|}; ret void",
        "call void @llvm.memmove(ptr %p, ptr %q, i64 2, i1 false), !noalias !3; ret void",
    ),
    "an alloca in a later block": (
        "i8 ()",
        "ret i8 1",
        "br label %b; b:; %a = alloca i8; {store i8 1, ptr %a;|} %r = load i8, ptr %a; ret i8 %r",
    ),
    "an alloca that is popped": (
        "i8 ()",
        "ret i8 1",
        "br label %b; b:; {|%s = call ptr @llvm.stacksave();} %a = alloca i8; store i8 1, ptr %a;"
        "{|call void @llvm.stackrestore(ptr %s);} %r = load i8, ptr %a; ret i8 %r",
    ),
    "a vector of bits": (
        "void (ptr noundef %p)",
        "store <8 x i1> bitcast (<1 x i8> <i8 3> to <8 x i1>), ptr %p; ret void",
        "store i8 {3|192}, ptr %p; ret void",
    ),
    "a tail call that writes the stack": (
        "i8 ()",
        "%a = alloca i8; {tail|} call void @llvm.memset(ptr %a, i8 0, i64 1, i1 false); ret i8 0",
        "ret i8 1",
    ),
    "a copied parameter is the caller's memory": (
        "i8 (ptr byval(i8) %p) memory(argmem: {read|readwrite})",
        "store i8 0, ptr %p; ret i8 0",
        "ret i8 1",
    ),
    "a dereferenceable result": (
        "dereferenceable(1) ptr ()",
        "%a = alloca i8; ret ptr {%a|@one}",
        "ret ptr @two",
    ),
    "a block that is never seen": (
        "i1 (ptr noundef %p)",
        "%m = call ptr @malloc(i64 4); call void @use(ptr {%p|%m}); %r = icmp eq ptr %m, %p; ret i1 %r",
        "call void @use(ptr %p); ret i1 false",
    ),
    "the sign of memcmp": (
        "i32 ()",
        "%r = call i32 @memcmp(ptr @one, ptr @two, i64 1); ret i32 %r",
        "ret i32 {-1|1}",
    ),
    "a parameter that is only read may be stored": (
        "void (ptr {noalias|} readonly captures(address, read_provenance) %p, ptr noundef %q)",
        "store ptr %p, ptr %q; ret void",
        "%r = getelementptr i8, ptr %p, i64 0; store ptr %r, ptr %q; ret void",
    ),
    "a parameter that is only read is not written back": (
        "void (ptr noalias noundef readonly %p)",
        "%v = load i8, ptr %p; ret void",
        "%v = load i8, ptr %p; {|store i8 %v, ptr %p;} ret void",
    ),
    "a parameter's address stays a secret": (
        "void (ptr noalias noundef captures({address|address_is_null}) %p, ptr noundef %q)",
        "store i64 poison, ptr %q; ret void",
        "%a = ptrtoint ptr %p to i64; store i64 %a, ptr %q; ret void",
    ),
    "masked undef": (
        "i8 (i8 noundef %x)",
        "%u = and i8 undef, 15; %h = shl i8 %x, 4; %r = or i8 %u, %h; ret i8 %r",
        "%r = shl i8 %x, {4|3}; ret i8 %r",
    ),
    "the alignment that an allocator is asked for": (
        "ptr ()",
        "%r = call ptr @allocate(i64 8); ret ptr %r",
        "%r = call align {8|16} ptr @allocate(i64 8); ret ptr %r",
    ),
    "a block that has not escaped is lost on return": (
        "void (ptr noundef %p)",
        "%b = call ptr @malloc(i64 1); store i8 1, ptr %b; store ptr {null|%b}, ptr %p; ret void",
        "%b = call ptr @malloc(i64 1); store ptr {null|%b}, ptr %p; ret void",
    ),
    "a block that is returned is not lost": (
        "ptr ()",
        "%b = call ptr @malloc(i64 1); store i8 1, ptr %b; ret ptr {null|%b}",
        "%b = call ptr @malloc(i64 1); ret ptr {null|%b}",
    ),
    "a local does not escape through a select": (
        "i8 (ptr noundef %p, i1 noundef %c)",
        f"{EITHER}; call void @use(ptr {{%p|%e}}); %r = load i8, ptr %a; ret i8 %r",
        f"{EITHER}; call void @use(ptr {{%p|%e}}); ret i8 1",
    ),
    "a well-defined address shows which of two objects is chosen": (
        "i8 (i1 %c)",
        "%a = alloca i8; %b = alloca i8; store i8 1, ptr %a; store i8 1, ptr %b;"
        "%e = select i1 %c, ptr %a, ptr {%b|%a}; %r = load i8, ptr %e; ret i8 %r",
        "br i1 {%c|undef}, label %x, label %y; x:; ret i8 1; y:; ret i8 1",
    ),
    "a copy cannot overlap a constant": (
        TWO,
        "call void @llvm.memmove(ptr %p, ptr {@table|%q}, i64 4, i1 false); ret void",
        "call void @llvm.memcpy(ptr %p, ptr {@table|%q}, i64 4, i1 false); ret void",
    ),
    "a free that writes nothing is given null": (
        TWO,
        "call void @free(ptr %p) {memory(none)|}; ret void",
        "ret void",
    ),
    "the operands of a deopt bundle count": (
        "void (i8 %x)",
        '%y = add i8 %x, 0; call void @use(ptr null) ["deopt"(i8 %y)]; ret void',
        'call void @use(ptr null) ["deopt"(i8 {%x|0})]; ret void',
    ),
    "a deopt bundle reads through its pointers": (
        "void ()",
        f"%a = alloca i8; store i8 1, ptr %a; {DEOPTIMISE}; store i8 2, ptr %a; ret void",
        f"%a = alloca i8; store i8 {{1|2}}, ptr %a; {DEOPTIMISE}; ret void",
    ),
    "a tail call has no local in its bundle": (
        "void ()",
        f"%a = alloca i8; {DEOPTIMISE}; ret void",
        f"%a = alloca i8; {{|tail}} {DEOPTIMISE}; ret void",
    ),
    "a bundle may capture a parameter": (
        "void (ptr noundef {|captures(none)} %a)",
        'call void @use(ptr null) ["deopt"(ptr poison)]; ret void',
        f"{DEOPTIMISE}; ret void",
    ),
    "inrange may end before the object does": (
        "i8 ()",
        f"%r = load i8, ptr {LIMITED}; %end = getelementptr inbounds i8, ptr {LIMITED}, i64 3;"
        'call void @llvm.assume(i1 true) ["noundef"(ptr %end)]; ret i8 %r',
        f"%at = getelementptr i8, ptr {LIMITED}, i64 {{0|1}}; load i8, ptr %at; %r = load i8, ptr {LIMITED}; ret i8 %r",
    ),
    "a pointer with inrange has no address": (
        "i64 ()",
        "ret i64 0",
        f"%a = ptrtoint ptr {{@table|{LIMITED}}} to i64; %r = sub i64 %a, %a; ret i64 %r",
    ),
    "inrange may not be narrowed": (
        TWO,
        "store ptr getelementptr inrange(0, 2) (i8, ptr @table, i64 1), ptr %p; ret void",
        "store ptr getelementptr inrange(0, {2|1}) (i8, ptr @table, i64 1), ptr %p; ret void",
    ),
    "a choice may not foresee an answer": (
        "i8 ()",
        "%f = freeze i8 poison; %r = call i8 @answer(i8 %f); %d = xor i8 %r, %f; %q = {add|udiv} i8 1, %d; ret i8 %q",
        "%r = call i8 @answer(i8 5); %d = xor i8 %r, 5; %q = add i8 1, %d; ret i8 {%q|9}",
    ),
}


@pytest.mark.parametrize("name", REWRITES)
def test_a_rewrite_is_proved_and_its_broken_twin_is_not(name):
    assert ir_is_proved(twin(REWRITES[name], DECLARATIONS, is_right=True))
    broken = ir_to_module(twin(REWRITES[name], DECLARATIONS, is_right=False)).functions
    assert not is_proved(broken["src"], broken["tgt"], undef_inputs=False)


@pytest.mark.parametrize("name", ["noalias may shrink", "a vector of bits", "the sign of memcmp"])
def test_a_broken_twin_gets_a_counterexample(name):
    assert judged(twin(REWRITES[name], DECLARATIONS, is_right=False)).verdict == "refuted"


def test_two_modules_may_number_their_scopes_differently():
    text = twin((TWO, f"{FIRST}; {SECOND}, !noalias !3; ret void", "ret void"), DECLARATIONS, is_right=True)
    shifted = "@first = global i8 0, !note !{i8 0}\n" + text
    assert is_proved(*(ir_to_module(each).functions["src"] for each in (text, shifted)))


def test_the_unused_bits_of_a_byte_that_a_callee_overwrites_are_no_difference():
    body = "%a = alloca i8; store {}, ptr %a; call void @use(ptr %a); ret void"
    text = pair("void ()", body.format("i4 1"), body.format("i8 17"), DECLARATIONS)
    assert judged(text).verdict != "refuted"


def test_undef_that_is_not_read_as_zero_is_left_to_the_solver():
    assert ir_is_proved(pair("i8 ()", "%r = and i8 undef, 3; ret i8 %r", "ret i8 2"))


def test_a_counterexample_does_not_guess_the_address_of_a_noalias_result():
    allocate, read = "%new = call ptr @allocate(i64 1)", "%old = load ptr, ptr %p; %r = load i8, ptr %old"
    source, target = f"{allocate}; store i8 55, ptr %new; {read}", f"{allocate}; {read}; store i8 55, ptr %new"
    text = pair("i8 (ptr noundef %p)", f"{source}; ret i8 %r", f"{target}; ret i8 %r", DECLARATIONS)
    assert judged(text, undef_inputs=False).verdict != "refuted"
