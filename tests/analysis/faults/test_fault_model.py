"""What counts as an output, a hazard and a valid input, case by case."""

import math

import pytest

from burnish import inputs
from burnish.analysis.faults.driver import FaultAnalysis, FaultModel
from burnish.analysis.faults.findings import report
from burnish.analysis.faults.hyperball import Distance, Norm
from burnish.analysis.faults.model import BoundMethod, Hazard
from tests.support.compile import c_to_module, ir_to_module


def analyse(module, function="f", seconds=100, **model):
    analysis = FaultAnalysis(module.functions[function], FaultModel(**model))
    analysis.refine(seconds)
    return {finding.value.removeprefix("%"): finding for finding in report(analysis)}


def body(text, parameters="i8 %x", declarations=""):
    return ir_to_module(f"{declarations}\ndefine i8 @f({parameters}) {{\n{text.replace(';', chr(10))}\n}}")


@pytest.mark.parametrize(
    ("text", "hazard"),
    [
        ("%v = or i8 %x, 1; %unused = udiv i8 1, %v; ret i8 0", Hazard.CRASH),
        (
            "%v = and i8 %x, 0; %c = icmp eq i8 %v, 4; br i1 %c, label %t, label %e; t: unreachable; e: ret i8 0",
            "crash",
        ),
        ("%v = and i8 %x, 3; %p = getelementptr i8, ptr @g, i8 %v; %l = load i8, ptr %p; ret i8 0", "out-of-bounds"),
        ("%v = and i8 %x, 0; %p = getelementptr i8, ptr %q, i8 %v; %l = load i8, ptr %p; ret i8 0", "out-of-bounds"),
        (
            "%v = trunc i8 %x to i1; br i1 %v, label %t, label %e; t: call void @out(i8 0); br label %e; e: ret i8 0",
            "calls",
        ),
        ("%v = icmp ne i8 %x, %x; br label %l; l: br i1 %v, label %l, label %e; e: ret i8 0", Hazard.HANG),
    ],
)
def test_a_site_that_can_go_wrong_is_not_masked(text, hazard):
    module = body(text, "i8 %x, ptr %q", "@g = global [4 x i8] zeroinitializer\ndeclare void @out(i8)")
    found = analyse(module)["v"]
    assert (found.masked, found.radius, found.hazard) == (False, math.inf, hazard)


def test_flags_promise_nothing_after_a_flip():
    module = body(
        "%v = and i8 %x, 1; %w = add nuw i8 %v, 128; %c = icmp ult i8 %w, 128; %r = zext i1 %c to i8; ret i8 %r"
    )
    assert analyse(module)["v"].radius == 1


def test_an_oversized_shift_is_no_valid_input_but_a_flip_can_cause_one():
    found = analyse(body("%v = add i8 %x, 1; %n = add i8 %y, 0; %r = shl i8 %v, %n; ret i8 %r", "i8 %x, i8 %y"))
    assert (found["v"].radius, found["n"].radius) == (1, 8)


def test_a_call_may_end_the_program_before_undefined_behaviour():
    text = (
        "%v = add i8 %x, 1; %z = icmp eq i8 %x, 0; br i1 %z, label %t, label %e; t: call void @out(i8 %v); br label %e;"
    )
    assert (
        analyse(body(text + "e: %r = udiv i8 1, %x; ret i8 %r", declarations="declare void @out(i8)"))["v"].radius == 1
    )


def test_a_function_with_no_valid_input_is_not_called_masked():
    assert not analyse(body("%v = add i8 %x, 1; %q = udiv i8 %v, 0; ret i8 %v"))["v"].masked


def test_memory_is_an_output_at_each_call_and_answers_follow_from_what_was_seen():
    declarations = "@g = global i8 0\ndeclare i8 @ask()"
    seen = body(
        "%v = add i8 %x, 1; store i8 %v, ptr @g; %a = call i8 @ask(); store i8 0, ptr @g; ret i8 %a",
        "i8 %x",
        declarations,
    )
    assert analyse(seen)["v"].radius == 1 + 8
    unseen = body(
        "%v = add i8 %x, 1; store i8 %v, ptr @g; store i8 0, ptr @g; %a = call i8 @ask(); ret i8 %a",
        "i8 %x",
        declarations,
    )
    assert analyse(unseen)["v"].masked


@pytest.mark.parametrize(("attribute", "radius"), [("", 1), ("noalias", 0)])
def test_pointer_arguments_may_alias(attribute, radius):
    text = "%v = add i8 %x, 1; store i8 %v, ptr %p; %r = load i8, ptr %q; store i8 0, ptr %p; ret i8 %r"
    assert analyse(body(text, f"i8 %x, ptr {attribute} %p, ptr %q"))["v"].radius == radius


def test_a_wide_store_is_read_back_in_parts():
    text = """%slot = alloca i32; %w = zext i8 %x to i32; %v = mul i32 %w, 77; store i32 %v, ptr %slot;
        %at = getelementptr i8, ptr %slot, i8 2; %r = load i8, ptr %at; ret i8 %r"""
    found = analyse(body(text), distance=Distance(Norm.L1))
    assert found["v"].radius == 128
    assert analyse(body(text.replace("%r = load", "store i8 1, ptr %at; %r = load")))["v"].masked


def test_signed_distances_read_the_outputs_in_twos_complement():
    module = body("%v = trunc i8 %x to i1; %r = sext i1 %v to i8; ret i8 %r")
    assert [analyse(module, distance=Distance(Norm.LINF, signed))["v"].radius for signed in (False, True)] == [255, 1]


def test_flips_in_an_inner_call_of_a_recursive_function_count():
    module = c_to_module("unsigned char f(unsigned char n) { return n & 3 ? f(n - 1) * 255 : 1; }")
    assert analyse(module, seconds=0)["conv4"].radius == math.inf
    assert analyse(module)["conv4"].radius > 1


def test_variables_that_stay_in_memory_give_the_same_radii():
    source = "char f(char x) { char s = 0, *p = &s; for (int i = 0; i < 3; i++) if (x > i) *p ^= x & 5; return s; }"
    in_memory, in_registers = (analyse(c_to_module(source, form), unroll=8) for form in (inputs.MEMORY, inputs.SSA))
    assert [in_memory[name].radius for name in ("and", "xor")] == [in_registers[name].radius for name in ("and", "xor")]
    assert in_memory["xor"].radius == 1


LOOPS = """
unsigned rotating(const unsigned *a, long n) {
    unsigned h = 0;
    for (long i = 0; i < n; i++) { h ^= a[i]; h = h << 1 | h >> 31; }
    return h;
}
void apart(int *restrict out, const int *in, long n) { for (long i = 0; i < n; i++) out[i] = in[i] * 3 & 15; }
void overlapping(int *out, const int *in, long n) { for (long i = 0; i < n; i++) out[i] = in[i] * 3 & 15; }
"""


def test_the_fixpoint_bounds_loops_of_any_length():
    module = c_to_module(LOOPS)
    for flips in (1, 2):
        found = analyse(module, "rotating", flips=flips, unroll=4)
        assert (found["xor"].radius, found["xor"].method, found["xor"].exact) == (flips, BoundMethod.FIXPOINT, True)
        assert found["inc"].hazard is Hazard.OUT_OF_BOUNDS
    assert analyse(module, "apart", unroll=0)["and"].radius == 1
    assert analyse(module, "overlapping", unroll=0)["and"].radius == math.inf


def test_what_the_solver_cannot_follow_keeps_a_cheaper_bound_and_says_so():
    found = analyse(body("%v = add i8 %x, 1; %r = and i8 %v, 6; fence seq_cst; %s = mul i8 %r, 3; ret i8 %s"))["r"]
    assert (found.radius, found.method, found.exact) == (8, BoundMethod.DEPENDENCE, False)
    assert "cheaper bound, as the solver cannot follow `fence`" in found.message


@pytest.mark.parametrize("callee", ["(which ? mark : spread)", "other_name"], ids=["pointer", "alias"])
def test_a_function_of_the_file_is_not_outside_however_it_is_called(callee):
    source = f"""
        int table[4];
        static void mark(int x) {{ table[x] = 1; }}
        static void spread(int x) {{ table[0] = x * 0x01010101; }}
        void other_name(int) __attribute__((alias("mark")));
        void f(int which, int y) {{ {callee}(y & 3); }}"""
    found = analyse(c_to_module(source, inputs.SSA))["and"]
    assert (found.radius, found.hazard) == (math.inf, Hazard.CALLS)
