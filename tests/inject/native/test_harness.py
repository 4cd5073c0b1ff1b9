"""A flip changes the bit that it names, and the outcome is sorted rightly."""

from pathlib import Path

import pytest

from burnish import api
from burnish.inject.experiment import CodeScope, Command
from burnish.inject.faults import FaultTarget, Flip
from burnish.inject.golden_run import Verdict
from burnish.inject.native.fault_space import apply_flip
from burnish.inject.native.harness import Harness
from tests.support.compile import build

DUMP_VECTORS = r"""
        .globl _start
_start: sub $2048, %rsp
        .irp n, {numbers}
        {move} %{family}\n, \n * {size}(%rsp)
        .endr
        mov $1, %eax
        mov $1, %edi
        mov %rsp, %rsi
        mov ${count} * {size}, %edx
        syscall
        mov $60, %eax
        xor %edi, %edi
        syscall
"""

CHOICES = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
volatile unsigned char choice, other;
unsigned long __burnish_corrected;
void ignore(int number) {}
int main(void) {
  switch (choice) {
  case 1: __burnish_corrected++; break;
  case 2: fputs("burnish: fault detected at x.c:1\n", stderr); abort();
  case 3: *(volatile int *)8 = 0;
  case 4: for (;;) other++;
  case 5: for (;;) puts("more"), fflush(stdout);
  case 6: putchar('!'); break;
  case 7: puts("right"); return 1;
  case 8: fclose(fopen("surprise", "w")); break;
  case 9: for (int i = 0; i < 2000000; i++) other++; break;
  case 10: signal(SIGSEGV, ignore); *(volatile int *)8 = 0;
  case 11: { sigset_t all; sigfillset(&all); sigprocmask(SIG_BLOCK, &all, 0); for (;;) other++; }
  }
  puts("right");
}
"""

REGIONS = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define N 4000000
volatile char global[N];
__attribute__((noinline)) void idle(void) { for (volatile int i = 0; i < 100; i++); }
int is_set(volatile char *bytes) { int any = 0; for (int i = 0; i < N; i++) any |= bytes[i]; return any != 0; }
int main(int argc, char **argv) {
  volatile char local[N] = {0}, *heap = calloc(N, 1);
  idle();
  printf("%d\n", is_set(!strcmp(argv[1], "static") ? global : !strcmp(argv[1], "stack") ? local : heap));
}
"""


@pytest.mark.parametrize(
    ("feature", "move", "family", "count", "size"),
    [("sse2", "movdqu", "xmm", 16, 16), ("avx2", "vmovdqu", "ymm", 16, 32), ("avx512f", "vmovdqu64", "zmm", 32, 64)],
)
def test_a_vector_flip_hits_the_named_bit(tmp_path, feature, move, family, count, size):
    if feature not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"needs {feature}")
    numbers = ",".join(map(str, range(count)))
    source = DUMP_VECTORS.format(numbers=numbers, move=move, family=family, count=count, size=size)
    with Harness(Command(str(build(tmp_path, source, "-nostdlib", "-static", suffix=".s"))), CodeScope()) as harness:
        use = harness.counter.translator.vector_use
        assert (use.registers, use.bits) == (count, 8 * size)
        for register in (0, 7, 15, count - 1):
            for bit in range(5, 8 * size, 61):

                def spawn(flip=Flip(FaultTarget.VECTOR, f"{family}{register}", bit)):  # noqa: B008
                    process = harness.origin.fork()
                    apply_flip(flip, process.tracee)
                    return process

                assert int.from_bytes(harness.judge(spawn).run.stdout, "little") == 1 << 8 * size * register + bit


def test_outcomes_are_sorted(tmp_path):
    masked, detected, crash, hang, corruption = Verdict
    expected = [masked, masked, detected, crash, hang, hang, corruption, corruption, corruption, masked, hang, hang]
    program = Command(str(build(tmp_path, CHOICES, "-O1")), directory=str(tmp_path))
    with Harness(program, CodeScope()) as harness:

        def judge(choice):
            def spawn():
                process = harness.origin.fork()
                process.tracee.poke(harness.address_of("choice"), bytes([choice]))
                return process

            return harness.judge(spawn)

        results = [judge(choice) for choice in range(len(expected))]
    assert [result.verdict for result in results] == expected
    assert [choice for choice, result in enumerate(results) if result.corrected] == [1]
    assert not any("out of time" in result.detail for result in results)


def test_memory_flips_land_in_the_chosen_region(tmp_path):
    program = build(tmp_path, REGIONS, "-O1")
    for target, checked, corrupts in [
        *((region, region, True) for region in ("static", "stack", "heap")),
        ("heap", "static", False),
        ("static", "stack", False),
    ]:
        experiment = api.experiment(program, [checked], targets=[target], functions=["idle"])
        total = api.inject(experiment, trials=10).summaries[0].total
        assert total.corruption.count >= 8 if corrupts else total.masked.count >= 8
