"""The time of one call of a changed kernel at small sizes, where a guard could cost more than it gains.

Where a short loop lies within its cache line can move its time by a third. So each figure is a geometric mean over the
four places that a function can have in a line, of the least of many timings.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from benchmarks.harness import BURNISH_CC, CLANG, Command, Row, Settings, build, run

_KERNELS = Path(__file__).parent / "kernels" / "small_nests.c"
_SIZES = (3, 5, 7, 12, 16, 20, 28, 40, 70)
_DRIVER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
typedef struct { const char *name; void (*run)(int, int, double *, double *, double *); } Kernel;
extern const Kernel clangs[], ours[];
static double a[20000], b[20000], c[20000];
static double seconds(const Kernel *kernel, int size, int calls) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int call = 0; call < calls; call++) kernel->run(size, size, a, b, c);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec)) / calls;
}
int main(int count, char **sizes) {
  for (int i = 0; i < 20000; i++) a[i] = drand48(), b[i] = drand48(), c[i] = drand48();
  for (int k = 0; ours[k].name; k++)
    for (int at = 1; at < count; at++) {
      int size = atoi(sizes[at]), calls = 1 + 2e-5 / seconds(&clangs[k], size, 20);
      double least[2] = {1, 1};
      for (int round = 0; round < 60; round++) {
        double time = seconds(round % 2 ? &clangs[k] : &ours[k], size, calls);
        least[round % 2] = time < least[round % 2] ? time : least[round % 2];
      }
      printf("%s %d %g %g\n", ours[k].name, size, 1e9 * least[0], 1e9 * least[1]);
    }
}
"""


def rows(settings: Settings) -> Iterator[Row]:
    for flags in settings.builds or [("-O3", "-march=x86-64-v3")]:
        times: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for program in _programs(settings.scratch, flags):
            for line in run(Command([program, *map(str, _SIZES)])).stdout.splitlines():
                name, size, ours, clangs = line.split()
                times[f"{name}, size {size}"].append((float(ours), float(clangs)))
        for case, pairs in times.items():
            ours, clangs = map(geometric_mean, zip(*pairs, strict=True))
            yield Row(case, ours, clangs, "ns", " ".join(flags))


def _programs(folder: Path, flags: tuple[str, ...]) -> Iterator[Path]:
    objects = {"clangs": folder / "clangs.o", "ours": folder / "ours.o"}
    for (table, output), compiler in zip(objects.items(), (CLANG, BURNISH_CC), strict=True):
        build(compiler, [_KERNELS], output, [*flags, "-c", f"-DTABLE={table}"])
    driver, padding = folder / "driver.c", folder / "padding.s"
    driver.write_text(_DRIVER)
    for offset in (0, 16, 32, 48):
        padding.write_text(f'.text\n.p2align 6\n.zero {offset}\n.section .note.GNU-stack,""\n')
        build(CLANG, [driver, padding, objects["clangs"], padding, objects["ours"]], folder / "timer", ["-O1"])
        yield folder / "timer"
