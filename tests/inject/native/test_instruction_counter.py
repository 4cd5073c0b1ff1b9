"""The instruction counter, against the processor's own single-stepping."""

import signal
from functools import partial

from burnish.inject.experiment import CodeScope, Command
from burnish.inject.native.fault_space import GENERAL_REGISTERS
from burnish.inject.native.harness import Harness
from burnish.inject.native.process import ending_of
from tests.support.compile import build

#: No C library, so that every instruction is ours: each kind of branch, rip-relative operands, flags that live across
#: blocks, and data in the red zone.
BRANCHES = r"""
        .globl _start
_start: mov $40, %ebx
        movq $7, -24(%rsp)
again:  lea routines(%rip), %rdx
        mov %ebx, %eax
        and $1, %eax
        call *(%rdx,%rax,8)
        call *routines(%rip)
        mov $3, %ecx
spin:   adc %rcx, total(%rip)
        loop spin
        jrcxz 1f
        ud2
1:      cmp $20, %ebx
        jmp 2f
2:      setl %al
        jg 3f
        add total(%rip), %rsi
3:      lea 4f(%rip), %rcx
        jmp *%rcx
4:      add -24(%rsp), %r8
        mov $39, %eax
        syscall
        dec %ebx
        jnz again
        mov $60, %eax
        xor %edi, %edi
        syscall
even:   imul $3, total(%rip), %r9
        stc
        ret
odd:    mov (%rsp), %r10
        clc
        ret
        .data
routines: .quad even, odd
total:  .quad 1
"""

HANDLERS = r"""
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
static sigjmp_buf back;
volatile int work;
__attribute__((noinline)) void on_signal(int number) {
  for (int i = 0; i < 1000; i++) work++;
  if (number == SIGSEGV) siglongjmp(back, 1);
}
int main(void) {
  signal(SIGUSR1, on_signal);
  signal(SIGSEGV, on_signal);
  raise(SIGUSR1);
  if (!sigsetjmp(back, 1)) *(volatile int *)8 = 0;
  printf("%d\n", work);
}
"""


def state(process):
    """All but r11, in which a system call leaves the flags, and so the trap flag of single-stepping."""
    registers = process.tracee.registers()
    return [getattr(registers, name) for name in ("rip", *GENERAL_REGISTERS) if name != "r11"]


def stepped_states(process):
    states = []

    def step_to_end():
        while True:
            states.append(state(process))
            assert process.advance(step=True) == signal.SIGTRAP

    ending_of(step_to_end)
    return states


def test_counts_and_states_are_those_of_single_stepping(tmp_path):
    program = build(tmp_path, BRANCHES, "-nostdlib", "-static", suffix=".s")
    with Harness(Command(str(program)), CodeScope()) as harness:
        with harness.origin.fork() as process:
            expected = stepped_states(process)
        assert harness.golden.inside == len(expected)
        for moment in range(0, len(expected), 13):
            with harness.origin.fork() as walker:
                harness.counter.attach(walker)
                block = harness.counter.run(walker, moment)
                into_block = harness.counter.counters(walker)[0] + len(block.addresses)
                assert state(walker) == expected[moment - into_block]
                with walker.fork() as fork:
                    fork.run_to(block.addresses[into_block])
                    assert state(fork) == expected[moment]


def test_a_scope_splits_the_count_and_grows_with_the_work(checksum):
    def golden(scope, n):
        with Harness(Command(str(checksum), (str(n),)), scope) as harness:
            return harness.golden

    small, large = (golden(CodeScope(("mix",)), n) for n in (1000, 2000))
    whole = golden(CodeScope(), 1000)
    assert small.inside + small.outside == whole.inside
    assert (large.inside - small.inside) % 1000 == 0
    assert 1.9 < large.inside / small.inside < 2


def test_signal_handlers_are_counted(tmp_path):
    program = build(tmp_path, HANDLERS, "-O1")
    with Harness(Command(str(program)), CodeScope(("on_signal",))) as harness:
        assert harness.golden_run.stdout == b"2000\n"
        assert harness.golden.inside > 2 * 3 * 1000
        with harness.origin.fork() as walker:
            harness.counter.attach(walker)
            assert ending_of(partial(harness.counter.run, walker, harness.golden.inside - 1)) is None
