"""Bit loops, however they are written, against native runs of the loops themselves."""

import pytest

from burnish import api
from tests.support.compile import build, run_program, write

#: Each is the body of `R f(T x, R n)`, where n starts at 0 unless the name says that it is a running total.
CLOSED = {
    "count": ("U", "while (x) { n += x & 1; x >>= 1; }"),
    "count wide": ("W", "for (; x; x /= 2) if (x % 2) n++;"),
    "count from the top": ("U", "for (; x; x <<= 1) n += x >> 31;"),
    "count total": ("U", "while (x) { n += x & 1; x >>= 1; }"),
    "count fixed": ("U", "for (int i = 0; i < 32; i++) n += x >> i & 1;"),
    "count fixed wide": ("W", "for (int i = 0; i < 64; i++) if (x & (W)1 << i) n++;"),
    "count byte": ("unsigned char", "while (x) { n += x & 1; x >>= 1; }"),
    "count signed": ("int", "while (x > 0) { n += x % 2; x /= 2; }"),
    "clear bits": ("U", "n = 32; while (x) { n -= x & 1; x >>= 1; }"),
    "parity": ("W", "while (x) { n ^= x & 1; x >>= 1; }"),
    "parity total": ("U", "while (x) { n ^= x & 1; x >>= 1; }"),
    "parity by lowest bits": ("U", "while (x) { n = !n; x &= x - 1; }"),
    "logarithm": ("U", "while (x > 1) { x /= 2; n++; }"),
    "logarithm rounded up": ("U", "while (((W)1 << n) < x) n++;"),
    "leading zeros": ("U", "for (U m = 1u << 31; m && !(x & m); m >>= 1) n++;"),
    "trailing zeros": ("W", "for (; n < 64; n++) if (x >> n & 1) break;"),
    "trailing ones": ("U", "while (x & 1) { n++; x >>= 1; }"),
    "next power": ("U", "W p = 1; while (p < x) p *= 2; n = p;"),
    "next power that may hang": ("U", "x >>= 1; n = 1; while (n < x) n <<= 1;"),
    "highest bit": ("U", "n = x; while (n & (n - 1)) n &= n - 1;"),
    "odd part": ("U", "if (x) while (x % 2 == 0) x /= 2; n = x;"),
    "reverse": ("U", "for (U m = 1u << 31; x; x >>= 1, m >>= 1) if (x & 1) n |= m;"),
    "hexadecimal digits": ("W", "do { n++; x >>= 4; } while (x);"),
    "varint length": ("W", "n = 1; while (x >= 128) { x >>= 7; n++; }"),
}
OPEN = {
    "decimal digits": ("U", "do { n++; x /= 10; } while (x);"),
    "counts to the word": ("unsigned char", "x |= 64; for (U i = 0; i < x; i++) n += i * i >> 3;"),
    "one word in four billion differs": ("U", "while (x) { n += (x & 1) + (x == 0x9e3779b9); x >>= 1; }"),
}
KERNELS = CLOSED | OPEN

MAIN = """
static U hash;
static void each(W word) {{ {calls} }}
int main(void) {{
  for (W i = 0; i < 3000; i++) each(i * 0x9e3779b97f4a7c15u >> i % 64 << i / 64 % 9);
  for (int i = 0; i < 64; i++) for (int d = -2; d < 3; d++) each(((W)1 << i) + d);
  each(0x9e3779b9);
  __builtin_printf("%u", hash);
}}
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bits")
    text = "typedef unsigned U; typedef unsigned long long W;\n"
    for index, (name, (type, body)) in enumerate(KERNELS.items()):
        start = "" if "total" in name else "n = 0;"
        text += f"__attribute__((noinline)) U f{index}({type} x, U n) {{ {start} {body} return n; }}\n"
    text += MAIN.format(calls="".join(f"hash = hash * 33 + f{index}(word, hash);" for index in range(len(KERNELS))))
    result = api.cc(["-O3", write(folder, "bits.c", text), "-o", folder / "ours"])
    return folder, text, result.remarks


def test_the_results_are_those_of_the_loops(compiled):
    folder, text, _ = compiled
    assert run_program(folder / "ours").stdout == run_program(build(folder, text, "-O0")).stdout


@pytest.mark.parametrize(("index", "name"), list(enumerate(KERNELS)))
def test_which_loops_become_straight_code(compiled, index, name):
    remarks = [remark for remark in compiled[2] if (remark.function, remark.pass_name) == (f"f{index}", "closed-forms")]
    assert any(remark.applied for remark in remarks) == (name in CLOSED), remarks


@pytest.mark.parametrize("bits", [1, 2, 3])
def test_a_loop_on_a_very_narrow_word(tmp_path, bits):
    text = """
    define WORD @f(WORD %x) {
    entry:
      br label %loop
    loop:
      %rest = phi WORD [ %x, %entry ], [ %less, %loop ]
      %count = phi WORD [ 0, %entry ], [ %more, %loop ]
      %below = add WORD %rest, -1
      %less = and WORD %rest, %below
      %more = add WORD %count, 1
      %done = icmp eq WORD %less, 0
      br i1 %done, label %end, label %loop
    end:
      ret WORD %more
    }"""
    source = write(tmp_path, "before.ll", text.replace("WORD", f"i{bits}").replace("%x)", "noundef %x)"))
    target = write(tmp_path, "after.ll", api.optimise(source, passes=["closed-forms"], reoptimise=False).ir)
    assert [result.verdict for result in api.verify(api.Sources([source, target]))] in (["proved"], ["bounded"])
