"""What LLVM does to loops is proved, and faults that no bounded search would reach are not."""

import random
import re
import sys

import pytest

from burnish.inputs import SSA
from burnish.ir.parser import parse_module
from burnish.semantics.interpreter.replay.stepper import replay
from burnish.semantics.scenario import Ending, MemoryObject, Pointer, Scenario, Special
from burnish.toolchain.llvm import canonicalise
from burnish.verify.strategy import judge
from burnish.verify.verdict import Assumptions, Verdict
from tests.support.compile import c_to_ir, c_to_module
from tests.verify.judging import NARROW, ir_is_proved, is_proved, judged, pair


def rewrite_is_proved(old, new, *flags):
    return is_proved(*(c_to_module(text, SSA, *flags).functions["f"] for text in (old, new)))


LOOPS = """
void use(int);
int rotated_and_widened(int *a, int n, int k) { int s = 0; for (int i = 0; i < n; i++) s ^= a[i] + k; return s; }
void hoisted(int *a, long *k, int n) { for (int i = 0; i < n; i++) a[i] = (int)*k + i; }
void unswitched(int *a, int n, int k) { for (int i = 0; i < n; i++) if (k) use(i); else a[i] = i; }
int deleted(int *a, int n, int k) { int s = 0; for (int i = 0; i < n; i++) s += a[i]; return k; }
int unrolled_away(int *a, int n, int k) { int s = k; for (int i = 0; i < 4; i++) s = s * 3 ^ a[i]; return s; }
int nested(int *a, int n, int k) {
    int s = 0;
    for (int i = 0; i < n; i++) for (int j = 0; j < a[i]; j++) s = s * 5 ^ k;
    return s;
}
"""
NAMES = re.findall(r"^\w+ (\w+)\(int \*", LOOPS, re.MULTILINE)


@pytest.fixture(scope="module")
def optimised():
    flags = ["-O3", "-fno-vectorize", "-fno-slp-vectorize", "-mllvm", "-unroll-runtime=false"]
    return c_to_module(LOOPS, SSA), canonicalise(c_to_ir(LOOPS, *flags))


@pytest.mark.parametrize("name", NAMES)
def test_llvms_loop_passes_are_proved(optimised, name):
    assert is_proved(optimised[0].functions[name], parse_module(optimised[1]).functions[name])


SUM = "unsigned f(unsigned *a, unsigned n) {{ unsigned s = 0, i = 0; {} return s; }}"
PLAIN = SUM.format("for (; i < n; i++) s += a[i];")


@pytest.mark.parametrize("flags", [(), (NARROW,)], ids=["host", "narrow"])
def test_a_peeled_loop_is_proved(flags):
    assert rewrite_is_proved(PLAIN, SUM.format("if (n) { s = a[0]; for (i = 1; i < n; i++) s += a[i]; }"), *flags)


@pytest.mark.parametrize(
    "body",
    [
        "for (; i < n; i++) s += a[i] + (i == 10000);",
        "for (; i < n && i < 16000u; i++) s += a[i];",
        "for (; i < n; i++) s += a[(unsigned char)i];",
        "for (; i < n; i++) { s += a[i]; if (i == 999) a[0] = 0; }",
        "for (; i < n; i++) { s += a[i]; while (i == 5000) {} }",
    ],
)
def test_a_fault_after_many_iterations_is_not_proved(body):
    assert not rewrite_is_proved(PLAIN, SUM.format(body), NARROW)


def test_a_counter_that_overflows_after_many_iterations_is_not_proved():
    """Only with wide pointers can an array be so long."""
    assert not rewrite_is_proved(PLAIN, SUM.format("for (int j = 0; (unsigned)j < n; j++) s += a[(unsigned)j];"))


SPIN = "br label %l; l:; %x = phi i8 [%n, %0], [%y, %l]; %y = add i8 %x, {step}; "
SPIN += "%c = icmp eq i8 %y, 0; br i1 %c, label %e, label %l{mark}; e:; ret void"
MARKS = '!0 = distinct !{!0, !1}\n!1 = !{!"llvm.loop.mustprogress"}'
ENDS, MAY_SPIN, MUST_END = (
    SPIN.format(step=step, mark=mark) for step, mark in [(1, ""), (2, ""), (2, ", !llvm.loop !0")]
)


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (MAY_SPIN, MAY_SPIN, True),
        (MUST_END, MAY_SPIN, True),
        (MUST_END, "ret void", True),
        (ENDS, "ret void", True),
        (MAY_SPIN, "ret void", False),
        ("ret void", MAY_SPIN, False),
        ("ret void", MUST_END, False),
        (MAY_SPIN, MUST_END, False),
        (ENDS, MAY_SPIN, False),
        (MAY_SPIN, ENDS, False),
    ],
)
def test_termination_is_preserved(source, target, expected):
    assert ir_is_proved(pair("void (i8 noundef %n)", source, target, MARKS)) == expected


TAGS = """declare void @g()
declare void @h(ptr)
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!2, !2, i64 0}
"""
LOAD = "%v = load i32, ptr %p; ret i32 %v"
STORE = "store i32 1, ptr %p; ret i32 0"
ESCAPE = "%a = alloca i32; call void @h(ptr %a); {} void @g(); ret i32 0"


@pytest.mark.parametrize(
    ("source", "target", "header", "expected"),
    [
        (LOAD, LOAD, "i32 (ptr noundef readonly captures(none) %p) memory(argmem: read) willreturn nounwind", True),
        (STORE, STORE, "i32 (ptr noundef writeonly initializes((0, 4)) %p)", True),
        (STORE, STORE, "i32 (ptr noundef initializes((0, 5)) %p)", False),
        (STORE, STORE, "i32 (ptr noundef readonly %p)", False),
        (STORE, STORE, "i32 (ptr noundef %p) memory(read)", False),
        (LOAD, LOAD, "i32 (ptr noundef noalias %p)", False),
        (LOAD, LOAD, "noundef i32 (ptr noundef %p)", False),
        (LOAD, LOAD.replace("%p;", "%p, !tbaa !3;"), None, False),
        (LOAD.replace("%p;", "%p, !tbaa !3;"), LOAD, None, True),
        (LOAD, LOAD.replace("%p;", "%p, align 8;"), None, False),
        ("call void @g(); " + LOAD, "%v = load i32, ptr %p; call void @g(); ret i32 %v", None, False),
        ("call void @g(); ret i32 0", "call void @g() willreturn; ret i32 0", None, False),
        (
            "call void @h(ptr %p); ret i32 0",
            "call void @h(ptr %p); ret i32 0",
            "i32 (ptr noundef captures(none) %p)",
            False,
        ),
        (ESCAPE.format("call"), ESCAPE.format("tail call"), None, False),
    ],
)
def test_what_the_target_promises_must_be_justified(source, target, header, expected):
    assert ir_is_proved(pair("i32 (ptr noundef %p)", source, target, TAGS, header)) == expected


@pytest.mark.parametrize(("attribute", "expected"), [("noundef", True), ("", False)])
def test_a_value_that_may_be_undef_is_not_read_twice(attribute, expected):
    bodies = "%y = mul i8 %x, 2; ret i8 %y", "%y = add i8 %x, %x; ret i8 %y"
    assert ir_is_proved(pair(f"i8 (i8 {attribute} %x)", *bodies)) == expected


def test_a_frozen_undef_is_not_replaced_by_the_undef():
    body = "%c = icmp ule i8 0, %x; br i1 %c, label %a, label %a; a:; {}"
    assert not ir_is_proved(pair("i8 (i8 %x)", body.format("%y = freeze i8 %x; ret i8 %y"), body.format("ret i8 %x")))


def test_a_source_that_is_always_undefined_is_pointed_out():
    text = pair("i8 (i8 %x)", "%y = udiv i8 %x, 0; ret i8 %y", "ret i8 1")
    assert "always has undefined behaviour" in judged(text).reason


SLIPS = [
    (" eq ", " ne "),
    (" sgt ", " sge "),
    (" ugt ", " uge "),
    (", 1\n", ", 2\n"),
    (", 0\n", ", 1\n"),
    ("[ 0,", "[ 1,"),
]
SLIPS += [
    (" xor ", " or "),
    ("add nsw", "sub nsw"),
    ("mul nsw", "mul nuw nsw"),
    ("zext nneg", "sext"),
    ("align 4", "align 8"),
]


def observed(function, generator):
    contents = {at: generator.choice([0, 1, 2, 7]) * (at % 4 == 0) for at in range(64)}
    numbers = [(generator.randrange(-1, 6) % 2**32,) for _ in range(2)]
    behaviour = replay(
        function, Scenario(((Pointer(4096, 1),), *numbers), {1: MemoryObject(4096, 64, contents)}), fuel=1500
    )
    return None if behaviour.ending is not Ending.RETURNS or Special.POISON in behaviour.result else behaviour.result


def test_a_mutant_that_runs_differently_is_not_proved(optimised):
    module, text = optimised
    differing = 0
    for name in ("rotated_and_widened", "unrolled_away", "nested"):
        source, body = module.functions[name], parse_module(text).functions[name].text
        expected = [observed(source, random.Random(seed)) for seed in range(12)]
        places = [(match.start(), *slip) for slip in SLIPS for match in re.finditer(re.escape(slip[0]), body)]
        for at, old, new in random.Random(6).sample(places, 2):
            mutant = parse_module(text.replace(body, body[:at] + new + body[at + len(old) :])).functions[name]
            if any(each and each != observed(mutant, random.Random(seed)) for seed, each in enumerate(expected)):
                differing += 1
                assert not is_proved(source, mutant, undef_inputs=False), mutant.text
    assert differing >= 4


def test_a_proof_leaves_the_recursion_limit_as_it_was():
    usual = sys.getrecursionlimit()
    function = c_to_module("int f(int x) { return x + 1; }").functions["f"]
    assert judge(function, function, Assumptions()).verdict is Verdict.PROVED
    assert sys.getrecursionlimit() == usual
