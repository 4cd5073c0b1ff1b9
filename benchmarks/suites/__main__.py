"""Speed-ups over clang on the programs of a manifest, with Polly's beside them. Outputs must equal clang's.

A manifest is a TOML file with a table for each suite. Paths are relative to the manifest.

    [polybench]
    programs = ["polybench/*/*/*.c"]              # globs; each file is one program
    flags = ["-Ipolybench/utilities", "-DPOLYBENCH_TIME", "polybench/utilities/polybench.c"]
    arguments = []
    seconds = '^(?P<seconds>[0-9.]+)$'            # what the program prints of its own time, and of a `name` if it
                                                  # times several kernels; by default its whole CPU time counts
"""

import argparse
import re
import shlex
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from benchmarks.harness import BURNISH_CC, CLANG, Command, Run, build, run

_POLLY = {
    "polly": ["-mllvm", "-polly"],
    "stripmine": ["-mllvm", "-polly", "-mllvm", "-polly-vectorizer=stripmine"],
}


@dataclass(frozen=True)
class Suite:
    programs: Sequence[str]
    flags: Sequence[str] = ()
    arguments: Sequence[str] = ()
    seconds: str | None = None

    def times(self, done: Run, program: Path) -> dict[str, float]:
        if self.seconds is None:
            return {program.stem: done.seconds}
        found = (match.groupdict() for match in re.finditer(self.seconds, done.stdout, re.MULTILINE))
        return {each.get("name", program.stem): max(float(each["seconds"]), 1e-6) for each in found}

    def results(self, done: Run) -> str:
        return re.sub(self.seconds, "", done.stdout, flags=re.MULTILINE) if self.seconds else done.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("suites", nargs="*", help="by default all")
    parser.add_argument("--flags", default="-O3 -march=x86-64-v3", help="for every compiler")
    parser.add_argument("--polly", metavar="CLANG", help="a clang that has Polly")
    parser.add_argument("--parallel", action="store_true", help="also -fburnish-parallel, for suites with `seconds`")
    parser.add_argument("--only", default="", metavar="REGEX", help="of the programs' names")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    options = parser.parse_args()
    suites = {name: Suite(**table) for name, table in tomllib.loads(options.manifest.read_text()).items()}
    if unknown := set(options.suites) - set(suites):
        parser.error(f"the manifest has no suite {min(unknown)!r}")
    compilers = {"clang": CLANG, "burnish": BURNISH_CC}
    compilers |= {"parallel": (*BURNISH_CC, "-fburnish-parallel")} if options.parallel else {}
    compilers |= {name: (options.polly, *flags) for name, flags in _POLLY.items() if options.polly}
    agree = True
    for name in options.suites or suites:
        print(f"\n{name:<24}{'clang s':>10}", *(f"{each:>10}" for each in list(compilers)[1:]), flush=True)
        rows = []
        for kernel, seconds, note in _measure(suites[name], compilers, options):
            rows.append([seconds[0] / each for each in seconds[1:]])
            print(f"{kernel:<24}{seconds[0]:>10.4f}", *(f"{each:>9.2f}x" for each in rows[-1]), note, flush=True)
            agree &= "DIFFERS" not in note
        print(f"{'geometric mean':<34}", *(f"{geometric_mean(each):>9.2f}x" for each in zip(*rows, strict=True)))
    return int(not agree)


def _measure(
    suite: Suite, compilers: dict[str, Sequence[str]], options: argparse.Namespace
) -> Iterator[tuple[str, list[float], str]]:
    folder, flags = options.manifest.resolve().parent, [*shlex.split(options.flags), *suite.flags]
    programs = sorted(path for pattern in suite.programs for path in folder.glob(pattern))
    for program in (each for each in programs if re.search(options.only, each.stem)):
        with tempfile.TemporaryDirectory() as scratch:
            binaries = [Path(scratch, name) for name in compilers]
            builds = [build(compilers[each.name], [program], each, flags, folder) for each in binaries]
            rounds = [[run(Command([b, *suite.arguments], folder)) for b in binaries] for _ in range(options.repeats)]
        note = f" compiled in {builds[1].seconds - builds[0].seconds:+.2f} s"
        outputs = {suite.results(done) for name, done in zip(compilers, rounds[0], strict=True) if name not in _POLLY}
        if len(outputs) > 1:
            note += "; THE OUTPUT DIFFERS"
        times = [[suite.times(done, program) for done in runs] for runs in zip(*rounds, strict=True)]
        for kernel in times[0][0]:
            yield kernel, [min(each[kernel] for each in runs) for runs in times], note


if __name__ == "__main__":
    raise SystemExit(main())
