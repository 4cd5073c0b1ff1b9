"""A reduction that is split over several accumulators, and lanes that are read as a wider number."""

import pytest

from tests.support.compile import ir_to_module
from tests.verify.judging import is_proved, judged, twin

LOOP = """
    br label %loop; loop:; %i = phi i64 [0, %0], [%next, %loop]; {phis}
    %at = getelementptr inbounds <2 x i8>, ptr %p, i64 %i; %v = load <2 x i8>, ptr %at, !noundef !0; {step}
    %next = add nuw i64 %i, 1; %more = icmp ult i64 %next, %n; br i1 %more, label %loop, label %exit; exit:; {end}
"""


def reduction(operator, last):
    def applied(type, name, *operands):
        if name.endswith("max"):
            return f"call {type} @llvm.{name}({', '.join(f'{type} {each}' for each in operands)})"
        return f"{name} {type} {', '.join(operands)}"

    lanes = "%a = extractelement <2 x i8> %v, i32 0; %b = extractelement <2 x i8> %v, i32 1"
    source = LOOP.format(
        phis="%s = phi i8 [0, %0], [%t, %loop];",
        step=f"{lanes}; %h = {applied('i8', operator, '%s', '%a')}; %t = {applied('i8', operator, '%h', '%b')};",
        end="ret i8 %t",
    )
    target = LOOP.format(
        phis="%w = phi <2 x i8> [zeroinitializer, %0], [%u, %loop];",
        step=f"%u = {applied('<2 x i8>', operator, '%w', '%v')};",
        end=f"%r = call i8 @llvm.vector.reduce.{{{operator}|{last}}}(<2 x i8> %u); ret i8 %r",
    )
    return "i8 (ptr noundef %p, i64 noundef %n)", source, target


def is_shown(rewrite, is_right, **assumptions):
    functions = ir_to_module(twin(rewrite, "!0 = !{}", is_right)).functions
    return is_proved(functions["src"], functions["tgt"], **assumptions)


@pytest.mark.parametrize(("operator", "mistake"), [("add", "xor"), ("xor", "or"), ("umax", "smax")])
def test_the_lanes_together_are_the_sources_variable(operator, mistake):
    assert is_shown(reduction(operator, mistake), True, undef_inputs=False)
    assert not is_shown(reduction(operator, mistake), False, undef_inputs=False, from_c=True)


LAST_MATCH = """
    br label %loop; loop:; %i = phi i8 [0, %0], [%next, %loop]; {step}
    %next = add nuw nsw i8 %i, {stride}; %done = icmp eq i8 %next, 20
    br i1 %done, label %exit, label %loop; exit:; {end}
"""


def test_the_greatest_lane_has_the_last_match():
    source = "%s = phi i8 [-1, %0], [%t, %loop]; %hit = icmp ult i8 %i, %x; %t = select i1 %hit, i8 %i, i8 %s;"
    target = """%w = phi <2 x i8> [splat (i8 -1), %0], [%u, %loop]; %is = phi <2 x i8> [<i8 0, i8 1>, %0], [%js, %loop]
        %one = insertelement <2 x i8> poison, i8 %x, i32 0; %xs = insertelement <2 x i8> %one, i8 %x, i32 1
        %hits = icmp ult <2 x i8> %is, %xs; %u = select <2 x i1> %hits, <2 x i8> %is, <2 x i8> %w
        %js = add <2 x i8> %is, splat (i8 2);"""
    end = "%r = call i8 @llvm.vector.reduce.{smax|smin}(<2 x i8> %u); ret i8 %r"
    rewrite = (
        "i8 (i8 noundef %x)",
        LAST_MATCH.format(step=source, stride=1, end="ret i8 %t"),
        LAST_MATCH.format(step=target, stride=2, end=end),
    )
    assert is_shown(rewrite, True)
    assert judged(twin(rewrite, "", False)).verdict == "refuted"


def test_only_in_c_is_the_callers_memory_free_of_poison():
    narrow, wide = "%r = load i8, ptr %p; ret i8 %r", "%w = load i16, ptr %p; %r = trunc i16 %w to i8; ret i8 %r"
    rewrite = "i8 (ptr align 2 dereferenceable(2) %p)", narrow, wide
    assert is_shown(rewrite, True, undef_inputs=False, from_c=True)
    assert not is_shown(rewrite, True, undef_inputs=False)
    assert not is_shown(rewrite, True, undef_inputs=True, from_c=True)
