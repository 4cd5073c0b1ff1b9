"""Reshaping loops and knowing the C library neither drop a promise of the target's nor give the source one."""

import pytest

from tests.verify.judging import ir_is_proved, pair

HEADER = "i1 (ptr noundef %p, float noundef %x, i1 noundef %a, i1 noundef %b)"
DECLARATIONS = """
declare i1 @more()
declare i32 @memcmp(float)
declare i32 @bcmp(float)
declare void @strchr(ptr)
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}
"""
ENDS = ", !llvm.loop !0"
STORED = "br label %l; l:; %v = phi {} float [%x, %0], [1.0, %l]; store float %v, ptr %p; %c = call i1 @more();"
STORED += "br i1 %c, label %l, label %e; e:; ret i1 0"
TWO_ENTRIES = "br i1 %a, label %l, label %m; l:; br i1 %b, label %m, label %e; m:; br label %l{}; e:; ret i1 0"
TWO_LATCHES = "br label %l; l:; br i1 %a, label %l, label %m{}; m:; br i1 %b, label %l, label %e{}; e:; ret i1 0"
COMPARED = "%v = call i32 @{}(float %x); %c = icmp eq i32 %v, 0; ret i1 %c"
SEARCHED = "call void @strchr(ptr %p); ret i1 0"
CASES = {
    "flag_kept_on_a_stored_phi": (STORED.format("nnan"), STORED.format("nnan"), True),
    "flag_added_to_a_stored_phi": (STORED.format(""), STORED.format("nnan"), False),
    "two_entries_keep_a_promise": (TWO_ENTRIES.format(ENDS), TWO_ENTRIES.format(ENDS), True),
    "two_entries_gain_a_promise": (TWO_ENTRIES.format(""), TWO_ENTRIES.format(ENDS), False),
    "all_latches_promise": (TWO_LATCHES.format(ENDS, ENDS), "ret i1 0", True),
    "one_latch_promises": (TWO_LATCHES.format("", ENDS), "ret i1 0", False),
    "namesake_of_bcmp": (COMPARED.format("memcmp"), COMPARED.format("bcmp"), False),
    "namesake_of_strchr": (SEARCHED, "%v = load i8, ptr %p;" + SEARCHED, False),
}


@pytest.mark.parametrize("name", CASES)
def test_only_a_refinement_is_proved(name):
    source, target, expected = CASES[name]
    assert ir_is_proved(pair(HEADER, source, target, DECLARATIONS)) == expected
