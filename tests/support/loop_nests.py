"""A seeded generator of loop nests that are rich in invariant chunks, and of a driver that runs them hard.

Each kernel meets overlapping and separate arrays, zero-trip loops over null pointers, traps and early exits, and the
program prints one line for each. Nothing in it is undefined, so any two correct compilers agree.
"""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from burnish import api
from tests.support.compile import build, run_program, write

KERNEL_PRELUDE = r"""
#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
typedef unsigned U;
#define OPAQUE __attribute__((noinline))
static U arena[256], level, hash;
static volatile U ticks;
static sigjmp_buf escape;
OPAQUE void poke(U at, U value) { arena[at % 200] = value; }
OPAQUE void note(U value) { hash = hash * 33 + value; }
OPAQUE static U total(const U *v, U n) { U t = 0; for (U k = 0; k < n; k++) t += v[k] ^ k; return t; }
static inline U blend(U *restrict to, const U *restrict from, U n) {
  U t = 0; for (U k = 0; k < n; k++) t += from[k]; *to = t; return t;
}
"""
_DRIVER = r"""
static void trapped(int number) { siglongjmp(escape, number); }
typedef U Kernel(U *, U *, U *, U, U, U, U);
static void drive(int number, Kernel *kernel, int may_overlap) {
  static const U sizes[][2] = {{0, 5}, {1, 0}, {2, 3}, {3, 1}, {5, 0}, {9, 9}, {17, 19}, {30, 4}, {31, 33}};
  static const U places[][3] = {{0, 64, 128}, {128, 64, 0}, {0, 64, 0}, {8, 8, 8}, {0, 64, 18}, {30, 0, 2}, {0, 3, 4}};
  hash = 0;
  for (U s = 0; s < 9; s++)
    for (U p = 0; p < (may_overlap ? 7 : 2); p++) {
      U n = sizes[s][0], m = sizes[s][1];
      for (U k = 0; k < 256; k++) arena[k] = k % 11 == 10 || k > 250 ? k % 2 * 4 : (k + s) * 2654435761u | 0x01010101u;
      level = p; ticks = 0; errno = 0;
      int signal = sigsetjmp(escape, 1);
      if (signal) { hash = 0x5eed + signal + 7 * ticks; printf("%u ", hash); continue; }
      U *a = n ? arena + places[p][0] : 0, *b = n && m ? arena + places[p][1] : 0;
      note(kernel(a, b, n ? arena + places[p][2] : 0, n, m, (s + p) % 4, s * p % 7));
      for (U k = 0; k < 256; k++) note(arena[k]);
      note(ticks); note(errno);
      printf("%u ", hash);
    }
  printf("in kernel %d\n", number);
}
"""


class _Kernel:
    """`a` has 33 readable elements and `out` 31; `b` has `m`, and is null when there are none."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.is_restricted = self.random.random() < 0.25

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def steady(self) -> str:
        return self.pick("x", "y", "z", "z", "m", "3u", "level", "a[1]", "(x + y)", "t0", "t1")

    def bound(self) -> str:
        return self.pick("m", "m", "m", "(y & 15)", "(z % 23)", "n", "(i & 7)")

    def array(self, bound: str) -> str:
        return self.pick("a", "b") if bound == "m" else "a"

    def chunk(self) -> str:
        bound, result, other = self.bound(), self.pick("t0", "t1", "t2"), self.steady()
        array, loop = self.array(bound), f"for (U k = 0; k < {bound}; k++)"
        body = self.pick(
            f"U t = 1; {loop} t *= 2 * k + {other} % 4 * 2 + 1;",
            f"U t = 0; {loop} t += {array}[k] * {self.pick(other, 'k', f'{array}[k]')};",
            f"U t = 0; {loop} t = t * 31 + ({array}[k] ^ a[k / 2]);",
            f"U t = 0; {loop} if ({array}[k] % 5 == {other} % 5) {{ t = k + 1; break; }}",
            f"U t = 0; {loop} {{ if ({array}[k] == {other} + 4) return s; t ^= {array}[k] >> k % 8; }}",
            f"U t = 0; {loop} {{ if (!x && {array}[k] == 4) __builtin_trap(); t += {array}[k]; }}",
            f"U t = 0; {loop} t += {array}[k] / ({self.pick('m', 'n')} * 0 + {bound});",
            f"U t = 0; {loop} for (U l = 0; l < k; l++) t += {array}[l] & {array}[k];",
            f"float f = 0; {loop} f += {array}[k] & 255; U t = f;",
            f"U t = total({array}, {bound});",
            f"U t, own; t = blend(&own, {array}, {bound});",
            "U t = strlen((char *)a);",
            f"U t = memcmp(a, a + 2, {bound}) < 0;",
            f"U t = 7; if (y) t = {other} / y + 1000 % y;",
        )
        statement = f"{{ {body} {result} = t; }} s = s * 3 + {result};"
        return self.pick(statement, statement, f"if ({self.condition()}) {{ {statement} }}")

    def condition(self) -> str:
        return self.pick("i % 3 == 1", "i > 4", "s & 8", "x > 1", "y & 1", "i == 7", "(s & 31) == 1")

    def write(self) -> str:
        private = ["out[i] = s;", "out[i] += t0;", "((char *)out)[i] = s;", "ticks++;", "memset(out, s, i);"]
        shared = ["a[i] ^= 1;", "a[s % 33] = i;", "poke(s, i);", "level += i;", "((char *)a)[s % 40] = i & 1;"]
        calls = ["note(s);", "s += sqrt((int)(s % 9) - 1.0) > 1;", "memmove(out, a + 1, i % 5);"]
        statement = self.pick(*private, *calls, *(() if self.is_restricted else shared))
        return self.pick(statement, f"if ({self.condition()}) {statement}")

    def update(self) -> str:
        settles = self.pick("y = x + x;", "z = y + 1;", "x = 2;", "z = t0 & 31;", "if (x > 1) z = 9;")
        varies = self.pick(f"if ({self.condition()}) y = i;", "{ U u = x; x = y; y = u; }", "z += i == 3;")
        leaves = self.pick("if (s % 29 == 0) break;", "if (s % 37 == 1) return t0;", "if (s & 16) continue;")
        return self.pick(settles, settles, varies, leaves)

    def nest(self) -> str:
        counts = [(self.chunk, 1, 2), (self.write, 0, 2), (self.update, 0, 2)]
        statements = [make() for make, low, high in counts for _ in range(self.random.randint(low, high))]
        self.random.shuffle(statements)
        return "  for (U i = 0; i < n; i++) {\n    " + "\n    ".join(statements) + "\n  }\n"

    def text(self, name: str, nests: int = 1) -> str:
        pointer = "U *restrict" if self.is_restricted else "U *"
        return (
            f"OPAQUE U {name}({pointer} a, {pointer} b, {pointer} out, U n, U m, U x, U y) {{\n"
            "  U s = 1, z = x * 5, t0 = 0, t1 = y, t2 = 0;\n"
            + "".join(self.nest() for _ in range(nests))
            + "  return s + t0 + t1 + t2 + z;\n}\n"
        )


def kernel(seed: int, name: str) -> str:
    return _Kernel(seed).text(name)


def program(seeds: Iterable[int], nests: int = 1) -> str:
    kernels = {seed: _Kernel(seed) for seed in seeds}
    definitions = "".join(each.text(f"kernel{seed}", nests) for seed, each in kernels.items())
    calls = "".join(f"  drive({seed}, kernel{seed}, {int(not k.is_restricted)});\n" for seed, k in kernels.items())
    handlers = "  signal(SIGILL, trapped); signal(SIGTRAP, trapped);\n"
    return f"{KERNEL_PRELUDE}{_DRIVER}{definitions}int main(void) {{\n{handlers}{calls}}}\n"


@dataclass(frozen=True)
class Comparison:
    #: The lines of clang's build that Burnish's build does not print.
    differences: list[str]
    transformed: set[str]
    #: Remarks on changes that the checker refused, and on faults in the optimiser. `kernel7` is made from the seed 7.
    complaints: list[str]


def compare_with_clang(folder: Path, seeds: Iterable[int], level: str = "-O3", nests: int = 1) -> Comparison:
    """Each kernel has this many nests side by side."""
    text = program(seeds, nests)
    expected = run_program(build(folder, text, "-O1", name="clang"))
    assert expected.returncode == 0, expected
    source, ours = write(folder, "nests.c", text), folder / "burnish"
    result = api.cc([level, "-w", "-fburnish-unlimited", str(source), "-o", str(ours), "-lm"])
    printed = set(run_program(ours).stdout.splitlines())
    return Comparison(
        [line for line in expected.stdout.splitlines() if line not in printed],
        {
            r.function
            for r in result.remarks
            if r.applied and r.pass_name == "chunks" and r.function.startswith("kernel")
        },
        [
            f"{r.function}: {r.message}"
            for r in result.remarks
            if "not proved" in r.message or r.severity is api.Severity.WARNING
        ],
    )
