"""The search finds the source's counterpart of what an optimiser has written otherwise, and of no broken twin."""

import pytest

from tests.support.compile import ir_to_module
from tests.verify.judging import is_proved, twin

CALLEES = """
declare void @use(i32)
declare void @first(ptr)
declare void @second(ptr)
declare i32 @next()
"""
FLAGS = """br label %l; l:; %f = phi i32 [0, %0], [%g, %l]; %v = call i32 @next(); %c = icmp eq i32 %v, 1;
    %s = or i32 %f, 4; %g = select i1 %c, i32 %s, i32 %f; %d = icmp eq i32 %v, 0; br i1 %d, label %e, label %l; e:;"""
CALLING = """l:; %i = phi i8 [{}, %b], [%j, %l]; %w = zext i8 %i to i32; call void @use(i32 %w); %j = add i8 %i, 1;
    %v = call i32 @next(); %c = icmp eq i32 %v, 0; br i1 %c, label %e, label %l; e:; ret void"""
PEELED = "call void @use(i32 {0}); %v{0} = call i32 @next(); %c{0} = icmp eq i32 %v{0}, 0; br i1 %c{0}, label %e, label"
SEARCHING = (
    "br label %l; l:; %s = phi {}, [%t, %l]; %i = phi i8 [0, %0], [%j, %l]; %p = getelementptr i8, ptr %a, i8 %i;"
)

#: A header and two bodies. `{right|wrong}` marks how the broken twin differs.
REWRITES = {
    "switch_for_a_chain_of_tests": (
        "void (i32 %x)",
        """br label %l; l:; %v = call i32 @next(); %c = icmp eq i32 %v, 9; br i1 %c, label %a, label %n;
        n:; %d = icmp eq i32 %v, 8; br i1 %d, label %b, label %e;
        a:; call void @use(i32 9); br label %l; b:; call void @use(i32 8); br label %l; e:; ret void""",
        """br label %l; l:; %v = call i32 @next(); switch i32 %v, label %e [i32 {8|7}, label %b i32 9, label %a];
        a:; call void @use(i32 9); br label %l; b:; call void @use(i32 8); br label %l; e:; ret void""",
    ),
    "range_of_flags_that_a_loop_sets": (
        "i32 (i32 %x)",
        FLAGS + "ret i32 %g",
        FLAGS + "%r = and i32 %g, {7|3}; ret i32 %r",
    ),
    "two_iterations_peeled": (
        "void (i32 %x)",
        "br label %b; b:; br label %l;" + CALLING.format(0),
        f"{PEELED.format(0)} %n; n:; {PEELED.format(1)} %b; b:; %k = add i8 1, {{1|2}}; br label %l;"
        + CALLING.format("%k"),
    ),
    "division_hoisted_from_a_loop_that_keeps_its_shape": (
        "void (i32 %x, i32 %y)",
        "br label %l; l:; {|call void @use(i32 0);} %q = udiv i32 %x, %y; call void @use(i32 %q); br label %l",
        "%q = udiv i32 %x, %y; br label %l; l:; {|call void @use(i32 0);} call void @use(i32 %q); br label %l",
    ),
    "stack_objects_shown_in_another_order": (
        "void (i1 %c)",
        """%p = alloca i32; %q = alloca i32; br i1 %c, label %a, label %b;
        a:; call void @first(ptr %p); ret void; b:; call void @second(ptr %q); call void @first(ptr %p); ret void""",
        """%p = alloca i32; %q = alloca i32; br i1 %c, label %a, label %b;
        b:; call void @second(ptr %q); call void @first(ptr {%p|%q}); ret void;
        a:; call void @first(ptr %p); ret void""",
    ),
    "any_match_over_lanes": (
        "i8 (ptr %a)",
        SEARCHING.format("i8 [0, %0]")
        + """%v = load i8, ptr %p, !noundef !{}; %c = icmp eq i8 %v, 5;
        %t = select i1 %c, i8 1, i8 %s; %j = add i8 %i, 1; %d = icmp eq i8 %j, 100; br i1 %d, label %e, label %l;
        e:; ret i8 %t""",
        SEARCHING.format("<2 x i1> [zeroinitializer, %0]")
        + """%v = load <2 x i8>, ptr %p, align 1;
        %c = icmp eq <2 x i8> %v, splat (i8 5); %t = {or|xor} <2 x i1> %s, %c; %j = add i8 %i, 2;
        %d = icmp eq i8 %j, 100; br i1 %d, label %e, label %l;
        e:; %b = bitcast <2 x i1> %t to i2; %n = icmp ne i2 %b, 0; %r = zext i1 %n to i8; ret i8 %r""",
    ),
}


@pytest.mark.parametrize("is_right", [True, False])
@pytest.mark.parametrize("name", REWRITES)
def test_a_rewrite_is_proved_and_its_twin_is_not(name, is_right):
    text = twin(REWRITES[name], CALLEES, is_right)
    functions = ir_to_module('target datalayout = "p:8:8"\n' + text).functions
    assert is_proved(functions["src"], functions["tgt"], undef_inputs=False) == is_right
