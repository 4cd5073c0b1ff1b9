"""The hooks that Unicorn calls on every instruction and memory access, compiled by LLVM's JIT.

Unicorn's own counter can be neither read nor changed during a run, and a hook in Python costs a hundred times as much
as the instruction. These hooks only count, log and stop; all decisions are made in Python, between runs.
"""

import ctypes
from enum import IntFlag
from functools import cache

from burnish.toolchain.jit import Jit

#: Marks are looked up by halfword, modulo this. A mark that another address shares only causes a needless stop.
MARK_SLOTS = 1 << 20


class Mark(IntFlag):
    STOP_BEFORE = 1
    #: For an instruction that may unmask an interrupt.
    STOP_AFTER = 2
    #: For one that faults unless its base register holds a multiple of 4. Unicorn does not check that.
    ALIGNED = 4


class HookState(ctypes.Structure):
    """Shared with the hooks, which find each field by its name."""

    _fields_ = [
        (name, ctypes.c_uint64)
        for name in (
            # The instructions begun so far; the number at which to stop; that number at the start of this run and
            # at the last request to stop; the marks in force.
            *("now", "deadline", "resumed", "stopped", "heeded"),
            # Arrays: a `Mark` for each slot; a ring of instructions' addresses; a log of `ACCESS_FIELDS`.
            *("marks", "ring", "ring_mask", "accesses", "access_count"),
            # For `Mark.ALIGNED`: an array with the base register for each slot; room for its value; the address of
            # the last instruction that failed the check.
            *("bases", "base_value", "unaligned"),
            # `uc_emu_stop`, `uc_reg_read` and `uc_reg_write`, and a register that each access resets, unless it is 0.
            *("stop", "read_register", "write_register", "reset_register", "reset_value"),
        )
    ]


ACCESS_FIELDS = ("moment", "address", "size", "kind")

_FIELDS = "\n".join(
    f"  %{name}.at = getelementptr i64, ptr %state, i64 {index}" for index, (name, *_) in enumerate(HookState._fields_)
)

_SOURCE = f"""
define void @instruction(ptr %uc, i64 %address, i32 %size, ptr %state) {{
{_FIELDS}
  %now = load i64, ptr %now.at
  %next = add i64 %now, 1
  store i64 %next, ptr %now.at

  %ring = load ptr, ptr %ring.at
  %ring_mask = load i64, ptr %ring_mask.at
  %place = and i64 %now, %ring_mask
  %entry = getelementptr i32, ptr %ring, i64 %place
  %address32 = trunc i64 %address to i32
  store i32 %address32, ptr %entry

  %marks = load ptr, ptr %marks.at
  %halfword = lshr i64 %address, 1
  %slot = and i64 %halfword, {MARK_SLOTS - 1}
  %mark.at = getelementptr i8, ptr %marks, i64 %slot
  %all_marks = load i8, ptr %mark.at
  %heeded = load i8, ptr %heeded.at
  %mark = and i8 %all_marks, %heeded
  %deadline = load i64, ptr %deadline.at
  %is_due = icmp uge i64 %now, %deadline
  %aligned = and i8 %all_marks, {Mark.ALIGNED:d}
  %needs_alignment = icmp ne i8 %aligned, 0
  br i1 %needs_alignment, label %check_base, label %check_time
check_base:
  %bases = load ptr, ptr %bases.at
  %base.at = getelementptr i32, ptr %bases, i64 %slot
  %base = load i32, ptr %base.at
  %read = load ptr, ptr %read_register.at
  call i32 %read(ptr %uc, i32 %base, ptr %base_value.at)
  %base_value = load i32, ptr %base_value.at
  %low_bits = and i32 %base_value, 3
  %is_aligned = icmp eq i32 %low_bits, 0
  br i1 %is_aligned, label %check_time, label %unaligned
unaligned:
  store i64 %address, ptr %unaligned.at
  store i64 %next, ptr %deadline.at
  br label %check_time
check_time:
  br i1 %is_due, label %stop, label %in_time
in_time:
  %is_marked = icmp ne i8 %mark, 0
  br i1 %is_marked, label %marked, label %done
marked:
  store i64 %next, ptr %deadline.at
  %resumed = load i64, ptr %resumed.at
  %is_later = icmp ne i64 %now, %resumed
  %before = and i8 %mark, {Mark.STOP_BEFORE:d}
  %is_before = icmp ne i8 %before, 0
  %must_stop = and i1 %is_before, %is_later
  br i1 %must_stop, label %stop, label %done
stop:
  store i64 %now, ptr %stopped.at
  %request = load ptr, ptr %stop.at
  call i32 %request(ptr %uc)
  br label %done
done:
  ret void
}}

define void @access(ptr %uc, i32 %kind, i64 %address, i32 %size, i64 %value, ptr %state) {{
{_FIELDS}
  %count = load i64, ptr %access_count.at
  %more = add i64 %count, 1
  store i64 %more, ptr %access_count.at

  %now = load i32, ptr %now.at
  %moment = sub i32 %now, 1
  %address32 = trunc i64 %address to i32
  %one = insertelement <4 x i32> poison, i32 %moment, i32 0
  %two = insertelement <4 x i32> %one, i32 %address32, i32 1
  %three = insertelement <4 x i32> %two, i32 %size, i32 2
  %four = insertelement <4 x i32> %three, i32 %kind, i32 3
  %accesses = load ptr, ptr %accesses.at
  %entry = getelementptr <4 x i32>, ptr %accesses, i64 %count
  store <4 x i32> %four, ptr %entry, align 4

  %register = load i32, ptr %reset_register.at
  %has_reset = icmp ne i32 %register, 0
  br i1 %has_reset, label %reset, label %done
reset:
  %write = load ptr, ptr %write_register.at
  call i32 %write(ptr %uc, i32 %register, ptr %reset_value.at)
  br label %done
done:
  ret void
}}
"""


@cache
def compiled_hooks() -> Jit:
    """Exports `instruction`, a `uc_cb_hookcode_t`, and `access`, a `uc_cb_hookmem_t`. Both take a `HookState`."""
    return Jit(_SOURCE)
