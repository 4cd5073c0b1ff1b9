"""`burnish analyze faults`: the case studies, its speed, and its answers against injection."""

import math
import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from random import Random

from benchmarks.harness import Row, Settings, Skipped
from burnish import api
from burnish.analysis.faults.driver import FaultAnalysis
from burnish.analysis.faults.findings import FaultSite, report
from burnish.inject.golden_run import Verdict
from burnish.ir.parser import parse_module
from tests.support.exhaustive_flips import true_radii
from tests.support.narrow_programs import narrow_program

_EXAMPLES = Path(__file__).parents[1] / "examples" / "faults"
_SINKS = [["%local"], ["@out", "%local"], ["@emit", "%local"], ["@out", "@emit"]]
_CSMITH_FLAGS = ["--max-funcs", "3", "--max-block-depth", "2", "--max-array-dim", "1"]
_TRIALS_FOR_A_SITE = 4


def rows(settings: Settings) -> Iterator[Row]:
    yield from _case_studies()
    yield from _scale_bounds()
    yield from _long_functions(settings)
    yield from _against_enumeration(settings)
    yield from _against_native_injection(settings)
    yield from _hardened_kernels(settings)


def _timed(
    sources: api.Sources, model: api.FaultModel, functions: Sequence[str] = (), timeout: float | None = None
) -> tuple[list[FaultSite], float]:
    """The findings, and the CPU time for them."""
    started = sum(os.times()[:4])
    found = api.analyze_faults(sources, model, functions=functions, resources=api.Resources(jobs=1, timeout=timeout))
    return found, sum(os.times()[:4]) - started


def _exact(found: list[FaultSite]) -> str:
    return f"{sum(site.exact for site in found)} of {len(found)} radii exact"


def _case_studies() -> Iterator[Row]:
    for name, norm in [("minimum.ll", "l1"), ("sorting_networks.ll", "l1"), ("shift_registers.c", "hamming")]:
        found, seconds = _timed(api.Sources([_EXAMPLES / name]), api.FaultModel(distance=api.Distance(api.Norm(norm))))
        yield Row(name, seconds, note=_exact(found))


def _scale_bounds() -> Iterator[Row]:
    for scale in (1, 2, 4, 8, 12, 16, 32):
        found, seconds = _timed(api.Sources([_EXAMPLES / "ring_counter.c"]), api.FaultModel(scale=scale, unroll=0))
        radius = next(site.radius for site in found if site.value == "%cmp3")
        yield Row(f"ring counter, scale {scale}", seconds, note=f"radius {radius} for the comparison")


def _long_function(seed: int, opcodes: list[str]) -> str:
    """200 instructions on 32 bits, each of which uses the one before it or its predecessor."""
    random = Random(seed)
    values, lines = ["%a", "%b", "%c", "%d"], []
    while len(lines) < 200:
        opcode, name = random.choice(opcodes), f"%v{len(lines)}"
        first, second = random.choice(values[-2:]), random.choice([*values[-8:], random.getrandbits(31)])
        if opcode == "select":
            lines.append(f"{name}.less = icmp ult i32 {first}, {second}")
            lines.append(f"{name} = select i1 {name}.less, i32 {values[-3]}, i32 {second}")
        else:
            lines.append(f"{name} = {opcode} i32 {first}, {random.randrange(1, 9) if 'sh' in opcode else second}")
        values.append(name)
    return "\n".join(["define i32 @f(i32 %a, i32 %b, i32 %c, i32 %d) {", *lines, f"ret i32 {values[-1]}", "}"])


def _long_functions(settings: Settings) -> Iterator[Row]:
    logic = ["xor", "xor", "and", "or", "shl", "lshr"]
    mixes = {"logic": logic, "sums and choices": [*logic, "add", "sub", "select"], "products": ["add", "xor", "mul"]}
    for name, opcodes in mixes.items():
        file = settings.scratch / "long.ll"
        file.write_text(_long_function(1, opcodes))
        found, seconds = _timed(api.Sources([file]), api.FaultModel())
        yield Row(f"200 instructions: {name}", seconds, note=_exact(found))


def _against_enumeration(settings: Settings) -> Iterator[Row]:
    counts: Counter[str] = Counter()
    for seed in range(settings.count or (10 if settings.quick else 120)):
        flips, norm = 1 + (seed % 5 == 0), list(api.Norm)[seed // 4 % 4]
        function = parse_module(narrow_program(seed, _SINKS[seed % 4])).functions["f"]
        truth = true_radii(function, flips, norm)
        analysis = FaultAnalysis(function, api.FaultModel(flips=flips, distance=api.Distance(norm)))
        analysis.refine(60)
        for site in report(analysis):
            true = truth[site.value]
            counts["too small" if site.radius < true else "exact" if math.isclose(site.radius, true) else "larger"] += 1
            counts["masked, and proved so"] += site.masked
            counts["masked"] += true == 0
    for case in ("exact", "larger", "too small", "masked", "masked, and proved so"):
        yield Row(f"narrow functions: {case}", counts[case], unit="sites", note="against every flip on every input")


def _against_native_injection(settings: Settings) -> Iterator[Row]:
    generator = shutil.which("csmith")
    if generator is None:
        raise Skipped("needs csmith")
    counts: Counter[str] = Counter()
    for seed in range(settings.count or (3 if settings.quick else 30)):
        file = settings.scratch / "random.c"
        subprocess.run([generator, "--seed", str(seed), *_CSMITH_FLAGS, "-o", file], cwd=settings.scratch, check=True)
        include = Path(generator).parents[1] / "include" / "csmith"
        counts += _inject_into_masked(api.Sources([file], [f"-I{include}"]), Random(seed))
    for case in ("sites", "sites that only the solver proves masked", "flips", "flips that were not masked"):
        yield Row(f"Csmith: {case}", counts[case], unit="", note="of sites that are called masked, and that run")


def _inject_into_masked(sources: api.Sources, random: Random) -> Counter[str]:
    counts: Counter[str] = Counter()
    try:
        injector = api.SiteInjector(sources, timeout=2)
    except api.InputError:
        # Some of Csmith's programs never end.
        return counts
    with injector:
        running = {(site.function, site.value): site for site in injector.sites if injector.executions[site]}
        functions = {function for function, _ in running}
        for finding in api.analyze_faults(sources, functions=functions, resources=api.Resources(timeout=2, jobs=1)):
            if finding.masked and (site := running.get((finding.function, finding.value))):
                counts["sites"] += 1
                counts["sites that only the solver proves masked"] += finding.method != "dependence"
                for _ in range(_TRIALS_FOR_A_SITE):
                    trial = injector.flip(
                        site, random.randint(1, injector.executions[site]), random.randrange(site.bits)
                    )
                    counts["flips"] += 1
                    counts["flips that were not masked"] += trial.verdict is not Verdict.MASKED
    return counts


def _hardened_kernels(settings: Settings) -> Iterator[Row]:
    kernels = sorted((settings.shared / "cases" / "harden").glob("*.c"))
    for file, mode in product(kernels[:1] if settings.quick else kernels, ["detect", "correct"]):
        found, seconds = _timed(api.Sources([file], [f"-fharden={mode}"]), api.FaultModel(), ["kernel"], timeout=240)
        masked, caught = sum(site.masked for site in found), sum(site.caught for site in found)
        note = f"{len(found)} sites: {masked} masked, {caught} caught, {len(found) - masked - caught} exposed"
        yield Row(f"{file.stem}, -fharden={mode}", seconds, note=note)
