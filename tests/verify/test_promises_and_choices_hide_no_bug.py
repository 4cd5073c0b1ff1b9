"""Wrong changes that rest on a promise which no run checks, or on a choice that the source makes too cleverly."""

import re

import pytest

from burnish.verify.strategy import judge
from burnish.verify.verdict import Assumptions, Verdict
from tests.support.compile import ir_to_module

DECLARATIONS = """
declare void @g()
declare void @show(ptr)
declare i8 @next()
declare i16 @wide()
declare void @abort() noreturn nounwind
declare ptr @malloc(i64)
declare ptr @_Znwm(i64)
declare void @free(ptr)
declare i8 @any(i8) speculatable memory(none) nounwind willreturn
@cell = global ptr null
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!1, !1, i64 0}
!3 = distinct !{!3}
!4 = distinct !{!4, !3}
!5 = !{!4}
"""


def of(header, body, rest=""):
    """`[[old|new]]` marks where the two modules differ."""
    return f"define {header.replace(' (', ' @f(', 1)} {{; {body}; }}; {rest}"


def void(body, rest="", parameters="ptr %p", attributes=""):
    return of(f"void ({parameters}) {attributes}", f"{body}; ret void", rest)


def verdict(text):
    text = DECLARATIONS + text.replace(";", "\n")
    sides = (re.sub(r"\[\[([^|]*)\|(.*?)]]", rf"\{side}", text, flags=re.DOTALL) for side in (1, 2))
    return judge(*(ir_to_module(side).functions["f"] for side in sides), Assumptions()).verdict


CLEAR = "call void @llvm.memset(ptr {} %p, i8 0, i64 4, i1 false) {}"
VOLATILE = "store volatile i32 0, ptr %p"
IDENTITY = "define i8 @h(i8 %x) { ret i8 %x }"
LOW_BIT = "%b = trunc i16 %x to i1; br i1 %b, label %a, label %c; a:; ret i8 1; c:; ret i8 0"
SCOPE = "call void @llvm.experimental.noalias.scope.decl(metadata !5)"
READ_BACK = "store i8 1, ptr %p; %r = load i8, ptr %p; ret i8 [[%r|2]]"

UNPROVED = {
    "an intrinsic does not return": void(CLEAR.format("", "[[|noreturn]]")),
    "memset only reads": void(CLEAR.format("[[|readonly]]", "")),
    "memset touches nothing": void(CLEAR.format("", "[[|memory(none)]]")),
    "free frees nothing": void("call void @free(ptr %p) [[|nofree]]"),
    "a speculatable call returns its argument": of(
        "i8 (i8 %x)", "[[ret i8 %x|%r = call i8 @any(i8 returned %x); ret i8 %r]]"
    ),
    "a callee becomes speculatable": void(
        "[[|call void @h()]]", "declare void @h() [[|speculatable memory(none) nounwind willreturn]]"
    ),
    "a helper does not return": void("[[|call i8 @h(i8 0) noreturn]]", IDENTITY),
    "a helper has another convention": void("[[|call fastcc i8 @h(i8 0)]]", IDENTITY),
    "so has a declaration": void("call void @h()", "declare [[|fastcc]] void @h()"),
    "a helper no longer keeps its promise": void(
        "call void @h(ptr %p); [[store i8 0, ptr %p|]]",
        "define void @h(ptr %p) memory(read) { [[|store i8 0, ptr %p]] ret void }",
    ),
    "nor returns its argument": of(
        "i8 (i8 %x)", "%r = call i8 @h(i8 %x); ret i8 [[0|%r]]", "define i8 @h(i8 returned %x) { ret i8 [[%x|0]] }"
    ),
    "a helper's result slot is aliased": void(
        "[[store i8 1, ptr %p|call void @h(ptr sret(i8) %p, ptr %p)]]",
        "define void @h(ptr noalias sret(i8) %p, ptr %q) { store i8 1, ptr %p; load i8, ptr %q; ret void }",
    ),
    "a tail call reads the stack": void(
        "[[|%a = alloca i8; tail call void @h(ptr %a)]]", "define void @h(ptr %p) { load i8, ptr %p; ret void }"
    ),
    "so does a musttail call": void("%a = alloca i8; [[|musttail]] call void @show(ptr %a)"),
    "null is valid in a helper": void(
        "[[call void @h()|call void @g()]]", "define void @h() null_pointer_is_valid { load i8, ptr null; ret void }"
    ),
    "a call gains a type tag": void("call void @g() [[|, !tbaa !2]]"),
    "or a scope": void("call void @g() [[|, !alias.scope !5]]; load i8, ptr %p, !noalias !5"),
    "two scopes become one": void(
        f"{SCOPE}; store i8 1, ptr %p, !alias.scope !5; [[{SCOPE}|]]; load i8, ptr %p, !noalias !5"
    ),
    "a store captures less": void('store ptr %p, ptr @cell [[|, !captures !{!"address"}]]'),
    "a number is dereferenceable": void("inttoptr i64 8 to ptr [[|, !dereferenceable !{i64 8}]]"),
    "a function makes no poison": of("i8 (i8 %x) [[|nocreateundeforpoison]]", "%r = add nsw i8 %x, 1; ret i8 %r"),
    "or allocates": of("ptr (ptr %p, i64 %n) [[|allocsize(1)]]", "ret ptr %p"),
    "or meets no NaN": of('i1 (float %x) [[|"no-nans-fp-math"="true"]]', "%r = fcmp uno float %x, %x; ret i1 %r"),
    "or spares errno": void("store i32 0, ptr %p", attributes="[[|memory(readwrite, errnomem: none)]]"),
    "or ends its recursion": void("call void @f(ptr %p)", attributes="[[|mustprogress]]"),
    "or begins with other code": void("", attributes="[[|prologue i16 2831]]"),
    "a call's argument is no NaN": of(
        "float (float %x)", "%r = call [[nofpclass(nan)|nnan]] float @llvm.pow(float %x, float 0.0); ret float %r"
    ),
    "an argument moves to another register": void("call void @show(ptr [[swiftself|]] %p)"),
    "or to another place on the stack": void("call void @show(ptr byval(i8) align [[16|8]] %p)"),
    "a call is no longer variadic": void("call void [[(i8, ...)|(i8, double)]] %p(i8 0, double 0.0)"),
    "assembly with side effects is dropped": void(
        '[[call void asm sideeffect "nop", ""() memory(none) nounwind willreturn|]]'
    ),
    "the module's assembly changes": void("call void @g()", 'module asm "g: [[ret|ud2]]"'),
    "a callee becomes an alias": void(
        "call void @a()", "define void @h() { ret void }; [[declare void @a()|@a = alias void (), ptr @h]]"
    ),
    "a variable loses its alignment": void("load i64, ptr @v, align 8", "@v = global i64 0, align [[8|1]]"),
    "or is no longer writable": void(
        "%q = load ptr, ptr @w; store i8 0, ptr %q", "@v = [[global|constant]] i8 1; @w = global ptr @v"
    ),
    "two functions may be merged": of(
        "i1 ()",
        "%r = icmp eq ptr @a, @b; ret i1 [[false|%r]]",
        "define void @a() unnamed_addr { ret void }; define void @b() unnamed_addr { ret void }",
    ),
    "a volatile access gains alignment": void(f"{VOLATILE}, align [[1|16]]"),
    "or goes through a readonly parameter": void(VOLATILE, parameters="ptr [[|readonly]] %p"),
    "or captures it": void(VOLATILE, parameters="ptr [[|captures(none)]] %p"),
    "or follows a free": void(f"[[{VOLATILE}|]]; call void @free(ptr %p); [[|{VOLATILE}]]"),
    "a volatile store may be meant to crash": of("void (ptr %p)", f"[[{VOLATILE}|]]; unreachable"),
    "a readonly parameter is left for a callee": void(
        "store ptr %p, ptr @cell; call void @g()", parameters="ptr [[|readonly]] %p"
    ),
    "a noalias parameter is freed through another": void(
        "load i8, ptr %p; call void @free(ptr %q)", parameters="ptr [[|noalias]] %p, ptr %q"
    ),
    "what is writeonly may be read back": of("i8 (ptr writeonly %p)", READ_BACK),
    "as may memory that is only written": of("i8 (ptr %p) memory(write)", READ_BACK),
    "only writes through dead_on_return are dead": void(
        "%c = icmp eq ptr %p, @cell; load i8, ptr %p; call void @llvm.assume(i1 %c); store i8 [[1|2]], ptr @cell",
        parameters="ptr dead_on_return %p",
    ),
    "malloc becomes new": of("ptr ()", "%r = call ptr @[[malloc|_Znwm]](i64 4); ret ptr %r"),
    "what new gave is freed": void("[[|%r = call ptr @_Znwm(i64 4); call void @free(ptr %r)]]"),
    "a byte is loaded as i1": of(
        "i1 (ptr %p)", "[[%x = load i8, ptr %p; %r = trunc i8 %x to i1|%r = load i1, ptr %p]]; ret i1 %r"
    ),
    "a result with undef padding becomes noundef": of("i8 ()", f"%x = call [[|noundef]] i16 @wide(); {LOW_BIT}"),
}
REFUTED = {
    "a load with undef padding becomes noundef": of(
        "i8 (ptr %p)", f"%x = load i16, ptr %p [[|, !noundef !{{}}]]; {LOW_BIT}"
    ),
    "the target branches on what the source masks": of(
        "i8 (ptr %p, i1 noundef %a)",
        "%b = load i1, ptr %p; [[%o = or i1 %a, %b; br i1 %o, label %x, label %y|br i1 %b, label %x, label %n;"
        "n:; br i1 %a, label %x, label %y]]; x:; ret i8 1; y:; ret i8 0",
    ),
    "an earlier abort excuses no missing check": of(
        "i8 ()",
        "%p = call ptr @malloc(i64 1); %c = icmp eq ptr %p, null; br i1 %c, label %x, label %y;"
        "x:; call void @abort(); unreachable; y:; call void @g(); %q = call ptr @malloc(i64 1);"
        "[[%d = icmp eq ptr %q, null; br i1 %d, label %e, label %k; e:; ret i8 1; k:|]]; store i8 0, ptr %q; ret i8 0",
    ),
    "the source cannot show a callee other memory": of(
        "i8 ()",
        "%x = freeze i8 poison; store i8 [[%x|0]], ptr @cell; %r = call i8 @next();"
        "[[%d = sub i8 %r, %x; udiv i8 1, %d; ret i8 0|ret i8 1]]",
    ),
    "nor another address": of(
        "i8 ()",
        "%a = alloca i8, i32 [[2|3]]; call void @show(ptr %a); %v = load i16, ptr %a, align 1;"
        "%c = icmp eq i16 %v, 1; call void @llvm.assume(i1 %c); ret i8 [[0|1]]",
    ),
    "canonicalize quiets a NaN": of(
        "float (float %x)", "%r = call float @llvm.canonicalize(float %x); ret float [[%r|%x]]"
    ),
}
PROVED = {
    "a call through a constant becomes direct": void(
        "%h = load ptr, ptr @table; call void [[%h|@h]]()", "declare void @h() memory(none); @table = constant ptr @h"
    ),
    "memset says what it does": void(CLEAR.format("[[|writeonly captures(none)]]", "[[|nounwind]]")),
    "LLVM knows its library": of(
        "i64 (ptr %p)",
        "%r = call i64 @strlen(ptr %p); ret i64 %r",
        "declare i64 @strlen(ptr [[|captures(none)]]) [[|memory(argmem: read) nounwind willreturn]]",
    ),
    "both sides make the promise": void("[[add i8 1, 1|]]; call void @g() nocreateundeforpoison, !tbaa !2"),
    "a hint is added": void("call void @g() [[|cold]]", attributes='[[|noinline "frame-pointer"="all"]]'),
    "a new helper keeps its promise": void(
        "[[load i8, ptr %p|call void @h(ptr %p)]]",
        "[[|define void @h(ptr readonly %p) memory(argmem: read) { load i8, ptr %p; ret void }]]",
    ),
    "a write through dead_on_return is dropped": void("[[store i8 1, ptr %p|]]", parameters="ptr dead_on_return %p"),
    "a loaded value is tested in another way": of(
        "i8 (ptr %p)",
        "%x = load i8, ptr %p; %c = icmp [[ult i8 %x, 5|ule i8 %x, 4]]; br i1 %c, label %a, label %b;"
        "a:; ret i8 1; b:; ret i8 0",
    ),
}


@pytest.mark.parametrize("name", UNPROVED)
def test_it_is_not_proved(name):
    assert verdict(UNPROVED[name]) in (Verdict.UNKNOWN, Verdict.REFUTED)


@pytest.mark.parametrize("name", REFUTED)
def test_it_is_refuted(name):
    assert verdict(REFUTED[name]) is Verdict.REFUTED


@pytest.mark.parametrize("name", PROVED)
def test_a_right_change_is_still_proved(name):
    assert verdict(PROVED[name]) is Verdict.PROVED
