"""A replay follows its scenario, and holds the function to its attributes."""

import errno

import pytest

from burnish.errors import Unsupported
from burnish.semantics.interpreter.replay.stepper import replay
from burnish.semantics.scenario import CallOutcome, Ending, MemoryObject, Pointer, Scenario, Special, Visit
from tests.support.compile import ir_to_module

P = (Pointer(64, 1),)
OBJECTS = {1: MemoryObject(64, 1 << 40, {0: 0x12, 1: 0x34}, heap=True)}


def function(header, body, preamble=""):
    return ir_to_module(f"{preamble}\ndefine {header} {{\n{body}\n}}").functions["f"]


def visit(of, index, number=0):
    return Visit(list(of.instructions())[index], number)


def test_memory_follows_the_data_layout_and_may_be_huge():
    body = "%v = load i16, ptr %p\n %q = getelementptr inbounds i8, ptr %p, i64 4294967296\n"
    f = function(
        "i16 @f(ptr %p)", body + "store {i8, i16} {i8 1, i16 poison}, ptr %q\n ret i16 %v", 'target datalayout = "E"'
    )
    found = replay(f, Scenario((P,), OBJECTS))
    assert found.result == (0x1234,)
    assert list(found.written.values()) == [1, Special.UNDEF, Special.POISON, Special.POISON]


def test_a_pointer_keeps_its_object_through_memory():
    f = function(
        "ptr @f(ptr %p)", "store ptr %p, ptr %p\n %q = load ptr, ptr %p\n ret ptr %q", 'target datalayout = "p:16:16"'
    )
    found = replay(f, Scenario((P,), {1: MemoryObject(64, 8)}))
    assert (found.result, found.written) == (P, {(1, 0): Pointer(64, 1), (1, 1): Pointer(0, 1)})


def test_undef_is_read_as_zero_and_breaks_noundef():
    f = function("i3 @f(i3 %x)", "%y = freeze i3 %x\n %a = add i3 %x, 3\n %b = add i3 %a, %y\n ret i3 %b")
    assert replay(f, Scenario(((Special.UNDEF,),))).result == (3,)
    f = function("void @f(i3 noundef %x)", "ret void")
    assert replay(f, Scenario(((Special.UNDEF,),))).ending is Ending.UNDEFINED


def test_outside_calls_are_events_and_do_as_their_outcomes_say():
    body = "store i8 7, ptr %p\n %r = call i8 @g(ptr %p)\n %v = load i8, ptr %p\n %s = add i8 %r, %v\n ret i8 %s"
    f = function("i8 @f(ptr %p)", body, "declare i8 @g(ptr)")

    def with_outcome(outcome):
        return replay(f, Scenario((P,), OBJECTS, outcomes={visit(f, 1): outcome}))

    found = with_outcome(CallOutcome((1,), {(1, 0): 20}))
    assert found.result == (21,) and [(event.operands, event.written) for event in found.events] == [
        ((P,), {(1, 0): 7})
    ]
    assert with_outcome(CallOutcome(returns=False)).ending is Ending.STOPS
    assert "use after free" in with_outcome(CallOutcome((1,), frees=(1,))).cause
    with pytest.raises(Unsupported, match="'g'"):
        replay(f, Scenario((P,), OBJECTS))


@pytest.mark.parametrize(
    ("parameters", "attributes", "is_undefined"),
    [
        ("ptr %p, ptr %q", "memory(argmem: readwrite)", False),
        ("ptr readonly %p, ptr writeonly %q", "", False),
        ("ptr %p, ptr readonly %q", "", True),
        ("ptr writeonly %p, ptr %q", "", True),
        ("ptr noalias %p, ptr %q", "", True),
        ("ptr align 128 %p, ptr %q", "", True),
        ("ptr dereferenceable(2199023255552) %p, ptr %q", "", True),
        ("ptr %p, ptr %q", "memory(read)", True),
        ("ptr %p, ptr %q", "noreturn", True),
    ],
)
def test_attributes_are_enforced(parameters, attributes, is_undefined):
    f = function(f"void @f({parameters}) {attributes}", "%v = load i8, ptr %p\n store i8 %v, ptr %q\n ret void")
    assert (replay(f, Scenario((P, P), OBJECTS)).ending is Ending.UNDEFINED) == is_undefined


def test_a_run_ends_when_the_fuel_is_gone():
    f = function("void @f()", "e: br label %l\nl: %i = phi i8 [0, %e], [%j, %l]\n %j = add i8 %i, 2\n br label %l")
    found = replay(f, Scenario(()), 10)
    assert found.ending is Ending.OUT_OF_FUEL and [data for _, data in found.steps][::2] == [(0,), (2,), (4,)]


@pytest.mark.parametrize(
    ("header", "body", "is_undefined"),
    [
        ("ptr @f(ptr captures(none) %p)", "ret ptr %p", True),
        ("ptr @f(ptr captures(ret: address, provenance) %p)", "ret ptr %p", False),
        ("void @f(ptr captures(none) %p)", "store ptr %p, ptr %p\n ret void", True),
        ("void @f(ptr initializes((0, 2)) %p)", "store i16 0, ptr %p\n ret void", False),
        ("void @f(ptr initializes((0, 2)) %p)", "store i8 0, ptr %p\n ret void", True),
        ("void @f(ptr initializes((0, 1)) %p)", "load i8, ptr %p\n store i8 0, ptr %p\n ret void", True),
        ("void @f(ptr %p)", "call void @reader(ptr %p)\n ret void", True),
        ("i8 @f(ptr %p)", "%q = call ptr @local()\n %v = load i8, ptr %q\n ret i8 %v", True),
        ("void @f(ptr %p)", "store i8 0, ptr %p, !tbaa !3\n load i8, ptr %p, !tbaa !4\n ret void", True),
        ("void @f(ptr %p)", "load i8, ptr %p, !tbaa !4\n store i8 0, ptr %p, !tbaa !3\n ret void", False),
    ],
)
def test_captures_types_and_the_promises_of_callees_are_enforced(header, body, is_undefined):
    preamble = """
        define void @reader(ptr %p) memory(read) { store i8 0, ptr %p  ret void }
        define ptr @local() { %a = alloca i8  store i8 0, ptr %a  ret ptr %a }
        !0 = !{!"root"}  !1 = !{!"int", !0, i64 0}  !2 = !{!"float", !0, i64 0}
        !3 = !{!1, !1, i64 0}  !4 = !{!2, !2, i64 0}"""
    found = replay(function(header, body, preamble), Scenario((P,), OBJECTS))
    assert (found.ending is Ending.UNDEFINED) == is_undefined


@pytest.mark.parametrize(("rest", "leaks"), [("", 1), ("store ptr %h, ptr %p", 0), ("call void @free(ptr %h)", 0)])
def test_a_heap_block_leaks_if_no_other_code_can_reach_it(rest, leaks):
    body = f"%h = call ptr @malloc(i64 1)\n {rest}\n ret void"
    f = function("void @f(ptr %p)", body, "declare ptr @malloc(i64)\ndeclare void @free(ptr)")
    assert len(replay(f, Scenario((P,), {1: MemoryObject(64, 8)})).leaked) == leaks


def test_an_allocation_that_fails_sets_errno():
    f = function("void @f()", "call ptr @malloc(i64 1)\n ret void", "declare ptr @malloc(i64)")
    scenario = Scenario((), {1: MemoryObject(64, 4)}, {visit(f, 0): Pointer(0)}, errno=1)
    assert replay(f, scenario).written[1, 0] == errno.ENOMEM
