"""A function that has not changed needs no solver, but every change within its reach counts."""

import pytest

from burnish.verify.kernel.callees import Callees
from tests.support.cli import burnish
from tests.support.compile import ir_to_module, write

MODULE = """
target datalayout = "e-p:64:64"
%cell = type { i8, i32 }
@limit = constant i8 7
declare void @outside() #0
define i8 @inner() {
  call void @outside()
  %limit = load i8, ptr @limit, !range !2
  ret i8 %limit
}
define void @outer(ptr %p) personality ptr null {
entry:
  br label %loop
loop:
  %x = invoke i8 @inner() to label %next unwind label %thrown
next:
  %field = getelementptr %cell, ptr %p, i32 0, i32 1
  store i8 %x, ptr %field
  br label %loop, !llvm.loop !0
thrown:
  %exception = landingpad { ptr, i32 } cleanup
  ret void
}
define i8 @bystander() {
  ret i8 1
}
attributes #0 = { cold }
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
!2 = !{i8 0, i8 9}
"""


def test_an_unchanged_function_is_proved_though_no_prover_models_it(tmp_path):
    edited = MODULE.replace("ret i8 1", "ret i8 2")
    result = burnish("verify", write(tmp_path, "old.ll", MODULE), write(tmp_path, "new.ll", edited), "--json")
    assert [record["verdict"] for record in result.records] == ["proved", "proved", "refuted"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("p:64:64", "p:32:32"),
        ("{ i8, i32 }", "{ i16, i32 }"),
        ("constant i8 7", "constant i8 8"),
        ("cold", "noreturn"),
        ("i8 9}", "i8 3}"),
        ("unroll.disable", "mustprogress"),
        ("store i8 %x", "store i8 0"),
    ],
)
def test_a_change_within_reach_is_seen(old, new):
    source, target = (ir_to_module(text).functions["outer"] for text in (MODULE, MODULE.replace(old, new)))
    assert not Callees(source, target).is_all_unchanged()


@pytest.mark.parametrize(
    ("spelling", "old", "new"),
    [
        (("%cell", '%"a cell"'), "{ i8, i32 }", "{ i16, i32 }"),
        (("@inner", '@"é"'), "ret i8 %limit", "ret i8 0"),
        (
            ("constant i8 7", 'constant {[1 x i8], ptr, [1 x i8]} {[1 x i8] c"@", ptr @bystander, [1 x i8] c"x"}'),
            "ret i8 1",
            "ret i8 2",
        ),
    ],
    ids=["quoted type", "escaped name", "at sign in a string"],
)
def test_no_spelling_hides_a_change(spelling, old, new):
    before = MODULE.replace(*spelling)
    source, target = (ir_to_module(text).functions["outer"] for text in (before, before.replace(old, new)))
    assert not Callees(source, target).is_all_unchanged()
