"""No register that matters is pruned."""

from burnish import api
from burnish.workers import Resources
from tests.support.compile import build

SWITCHES_CONTEXT = r"""
#include <stdio.h>
_Alignas(16) char saved[512];
__attribute__((noinline)) long keep(long value) {
  __asm__ volatile("movq %0, %%xmm9; .rept 20; nop; .endr; fxsave %1; pxor %%xmm9, %%xmm9; fxrstor %1; movq %%xmm9, %0"
                   : "+r"(value), "+m"(saved) : : "xmm9");
  return value;
}
int main(int argc, char **argv) { printf("%ld\n", keep(argc)); }
"""


def test_a_register_that_the_program_saves_and_restores_is_live(tmp_path):
    experiment = api.experiment(build(tmp_path, SWITCHES_CONTEXT, "-O1"), targets=["vector"], functions=["keep"])
    pruned, whole = (
        api.inject(experiment, trials=200, prune=each, resources=Resources(jobs=1)) for each in (True, False)
    )
    assert whole.summaries[0].total.corruption.count > 0
    assert pruned.campaigns[0].trials == whole.campaigns[0].trials
