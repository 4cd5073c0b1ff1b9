import pytest

from burnish.analysis.capture import is_captured, underlying_objects
from tests.support.compile import ir_to_module


def subject(use):
    source = f"""
        @global = global ptr null
        declare void @keeps(ptr)
        declare void @borrows(ptr captures(none), ptr)
        define void @subject(i1 %c) {{
          %slot = alloca [2 x ptr]
          %field = getelementptr ptr, ptr %slot, i32 1
          %p = select i1 %c, ptr %field, ptr @global
          {use}
          ret void
        }}"""
    return ir_to_module(source).functions["subject"]


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("%v = load ptr, ptr %p", False),
        ("store ptr null, ptr %p", False),
        ("%v = icmp eq ptr %p, null", False),
        ("call void @borrows(ptr %p, ptr null)", False),
        ("store ptr %p, ptr %p", True),
        ("%v = ptrtoint ptr %p to i64", True),
        ("call void @keeps(ptr %p)", True),
        ("call void @borrows(ptr %p, ptr %p)", True),
        ("call void %p()", True),
    ],
)
def test_a_use_of_a_derived_pointer_captures_the_slot(use, expected):
    function = subject(use)
    assert is_captured(function.entry.instructions[0], function.users()) is expected


def test_a_choice_of_pointers_has_the_objects_of_both():
    pointer = subject("").entry.instructions[2]
    assert {value.name for value in underlying_objects(pointer)} == {"slot", "global"}
