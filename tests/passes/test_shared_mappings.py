"""A store through one mapping of a page is seen through another, where the file shows them or says `volatile`."""

import pytest

from burnish import api
from tests.support.compile import build, run_program, write

KERNELS = """
typedef {qualifier} unsigned U;
__attribute__((noinline)) void repeats(U *out, U *in, int n) {{
  for (int i = 0; i < n; i++) {{ unsigned s = 1; for (int k = 0; k < n; k++) s = s * 3 + in[k]; out[i] = s; }}
}}
__attribute__((noinline)) void totals(U *out, U *in, int n) {{
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) out[i] = out[i] * 3 + in[k];
}}
"""
MAIN = """
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
void repeats(), totals();
int main(int count, char **words) {{
  int file = fileno(tmpfile());
  ftruncate(file, 4096);
  unsigned *out = mmap(0, 4096, {access}, file, 0), *in = mmap(0, 4096, {access}, file, 0);
  repeats(out, in, 99 + count), printf("%u ", out[77]);
  totals(out, in, 99 + count), printf("%u", out[77]);
}}
"""
SHARED = MAIN.format(access="PROT_READ | PROT_WRITE, MAP_SHARED")


@pytest.mark.parametrize("qualifier", ["", "volatile"])
def test_two_mappings_of_a_page_are_one_array(tmp_path, qualifier):
    kernels = KERNELS.format(qualifier=qualifier)
    texts = [kernels, SHARED] if qualifier else [kernels + SHARED]
    sources = [write(tmp_path, f"{number}.c", text) for number, text in enumerate(texts)]
    assert api.cc(["-O2", "-w", *sources, "-o", tmp_path / "ours"]).status == 0
    assert run_program(tmp_path / "ours").stdout == run_program(build(tmp_path, kernels + SHARED, "-O0")).stdout


def test_a_private_mapping_stops_no_change(tmp_path):
    text = KERNELS.format(qualifier="") + MAIN.format(access="PROT_READ | PROT_WRITE, MAP_PRIVATE")
    remarks = api.cc(["-O2", "-w", "-c", write(tmp_path, "a.c", text), "-o", tmp_path / "a.o"]).remarks
    assert {remark.function for remark in remarks if remark.applied} == {"repeats", "totals"}
