"""Under default settings each kind of innermost loop is changed, and gives clang's bits."""

from burnish import api
from tests.support.compile import run_program, write

_KERNELS = {
    "reordered": "for (; i < n; i++) { a[i] = b[i] * 3; b[i] = a[i] * a[i + 1]; }",
    "maximum": "for (; i < n; i++) if (a[i] > s) s = a[i];",
    "last_minimum": "for (int k = 0; k < n; k++) if (a[k] <= s) { s = a[k]; i = k; }",
    "early_exit": "for (; i < n; i++) { if (table[i] > 1) break; a[i] += b[i] * table[i]; }",
}
_MAIN = r"""
static unsigned long long state;
static unsigned draw(unsigned below) { state = state * 6364136223846793005u + 1; return (state >> 33) % below; }
static float value(int kind) {
  if (!draw(300)) return kind == 1 ? __builtin_nanf("") : kind ? 2 : -0.0f;
  return kind == 3 ? (draw(2) ? 0.0f : -0.0f) : draw(40) / -7.0f * draw(2);
}
__attribute__((optnone, noinline)) static void run(int kernel(int, float *, float *, float *)) {
  static float arena[1500];
  unsigned long long hash = 0;
  for (int round = 0; round < 200; round++) {
    for (int i = 0; i < 1500; i++) arena[i] = table[i % 700] = value(round % 4);
    hash += kernel(round < 3 ? round : draw(690), arena + 9, arena + (draw(3) ? 750 : draw(18)), arena);
    for (int i = 0; i < 1500; i++) {
      union { float value; unsigned bits; } cell = {arena[i] == arena[i] ? arena[i] : 77};
      hash = hash * 1000003 + cell.bits;
    }
  }
  __builtin_printf("%llx\n", hash);
}
"""


def test_each_form_is_vectorised_and_keeps_ties_zeros_nans_and_overlap(tmp_path):
    text = "float table[700];\n"
    for name, loop in _KERNELS.items():
        body = f"float s = *c; int i = 0; {loop} *c = s; return i;"
        text += f"int {name}(int n, float *a, float *b, float *c) {{ {body} }}\n"
    text += _MAIN + f"int main(void) {{ {' '.join(f'run({name});' for name in _KERNELS)} }}"
    source, outputs = write(tmp_path, "loops.c", text), []
    for flag in ("-fno-burnish", "-fburnish"):
        result = api.cc(["-O2", flag, str(source), "-o", str(tmp_path / "loops")])
        outputs.append(run_program(tmp_path / "loops").stdout.split())
    assert {each.function for each in result.remarks if each.applied and "in vectors" in each.message} >= set(_KERNELS)
    assert not result.faults and len(outputs[0]) == len(_KERNELS) and outputs[0] == outputs[1]
