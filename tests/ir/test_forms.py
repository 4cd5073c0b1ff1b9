"""Lines that look alike share a form only if they differ in nothing but their locals."""

from burnish.ir.parser import parse_module
from burnish.ir.printer import FunctionPrinter

FUNCTION = """define void @f(ptr %0, ptr %struct.a, ptr %"b, !c") {
1:
  %2 = getelementptr %0, ptr %0, i64 1
  %3 = getelementptr %1, ptr %0, i64 1
  %4 = getelementptr %struct.a, ptr %struct.a, i64 1
  store ptr %2, ptr %"b, !c", align 8, !note !7
  call void asm "mov %0, !x", "r"(ptr %3), !note !2
  call void asm "mov %1, !x", "r"(ptr %4)
  call void @"rate%"()
  call void @"rate%d"()
  ret void
}"""
MODULE = f"""%0 = type {{ i8 }}
%1 = type {{ i64 }}
%struct.a = type {{ i32 }}

{FUNCTION}

!all = !{{!2, !7}}

!2 = !{{i32 2}}
!7 = !{{i32 7}}
"""


def test_types_and_strings_that_look_like_locals_are_kept():
    assert FunctionPrinter(parse_module(MODULE).functions["f"]).function() == FUNCTION


def test_metadata_is_found_across_gaps_in_its_numbers():
    metadata = parse_module(MODULE).metadata
    assert metadata.add("!{!self}") == "!8"
    expected = {"!all": "!{!2, !7}", "!2": "!{i32 2}", "!7": "!{i32 7}", "!8": "!{!8}"}
    assert dict(metadata.definitions) == expected
    assert not any(name in metadata for name in ("!0", "!3", "!9", "!none", "i32 1"))
