"""Fuzzy analysis: the time of `analyze likely` on real programs, the solver beside plain iteration, and refinement."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator

from benchmarks.harness import BURNISH, BURNISH_CC, CLANG, Command, Row, Settings, build, cpu_seconds, programs, run
from burnish import api
from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.fuzzy.flow import Paths, SingleFactFlow
from burnish.ir.cfg import CFG

#: Halfway through, the divisor changes and the seed begins to change on every pass.
_PHASES = """
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) static unsigned scramble(unsigned x) {
  for (int i = 0; i < 24; i++) x = (x ^ x >> 7) * 2654435761u + i;
  return x;
}
__attribute__((noinline)) static unsigned kernel(unsigned divisor, int period) {
  unsigned sum = 0, seed = 1;
  for (int i = 0, left = period; i < 1000; i++) {
    sum += scramble(seed) % divisor;
    if (--left == 0) left = period, seed += sum | 1;
  }
  return sum;
}
int main(int argc, char **argv) {
  unsigned sum = 0;
  for (int round = 0; round < 60000; round++)
    sum += kernel(round < 30000 ? 1009 + argc - 1 : 1013, round < 30000 ? 100 + (round & 1) : 1);
  printf("%u\\n", sum);
}
"""
_NEST = "void f(void), g(void); void nest(void) { g(); for (int i = 0; i < 99; i++) for (int j = 0; j < 99; j++) f(); }"


def rows(settings: Settings) -> Iterator[Row]:
    yield _solver(settings)
    yield from _refinement(settings)
    for program in programs(settings)[: settings.count]:
        flags = f"--cflags={shlex.join(program.flags)}"
        ours = run(Command([*BURNISH, "analyze", "likely", *program.files, flags, "--json"]))
        theirs = program.build(CLANG, settings.scratch / "program", ["-O3"])
        counts = Counter(json.loads(line)["analysis"] for line in ours.stdout.splitlines())
        found = ", ".join(f"{count} {analysis}" for analysis, count in counts.most_common())
        yield Row(f"analyze likely: {program.name}", ours.seconds, theirs.seconds, note=f"clang -O3; {found}")


def _solver(settings: Settings) -> Row:
    """A fact that is set before a nest of 10,000 trips has degree 1 after it."""
    source = settings.scratch / "nest.c"
    source.write_text(_NEST)
    function = api.load_functions(api.Sources([source]))["nest"]
    paths = Paths(Frequencies(CFG(function)))

    def solve(most_steps: int) -> None:
        flow = SingleFactFlow(paths, api.Type1(), api.Join.AVERAGE, lambda _, degree: degree, 1.0)
        flow.most_steps, flow.most_sweeps, flow.tolerance = most_steps, 10**6, 1e-7
        if flow.leaving(function.blocks[-1]) < 0.99:
            raise RuntimeError("the solver stopped short")

    newton, plain = (cpu_seconds(lambda steps=steps: solve(steps)) for steps in (SingleFactFlow.most_steps, 0))
    return Row("solve a nest of 10,000 trips", newton, plain, note="plain iteration")


def _refinement(settings: Settings) -> Iterator[Row]:
    source, program, profile = (settings.scratch / name for name in ("phases.c", "phases", "profile"))
    source.write_text(_PHASES)
    build(BURNISH_CC, [source], program, ["-O2", f"-fburnish-profile-generate={profile}"])
    with (settings.scratch / "output").open("w") as output:
        refined = api.refine(api.Sources([source]), [program], profile=profile, interval=0.02, stdout=output)
    for each in refined.findings:
        if (each.function, each.subject, each.value) in [("kernel", "seed", None), ("kernel", "divisor", "1013")]:
            case = f"refine: {each.subject} {f'is {each.value}' if each.value else 'stays'}"
            yield Row(
                case, each.refined_error, each.static_error, "error", f"the static degree; {each.samples} samples"
            )
