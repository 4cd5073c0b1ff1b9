"""`-fharden-budget`: its overhead beside uniform redundancy, its bound beside injection, and the optimiser's speed.

Each kernel is profiled, and then hardened to a tenth and a hundredth of its unhardened failure probability. For the
injection, all rates are scaled up until the unhardened kernel fails in about half of its runs, and each execution of
each instruction, copies included, then flips a random bit at its rate.
"""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from benchmarks.harden import KERNELS, Kernel
from benchmarks.harness import BURNISH_CC, Command, Row, Settings, cpu_seconds, run
from burnish import api
from burnish.harden import driver
from burnish.harden.budget import BudgetRemark, plan_within_budget
from burnish.harden.plan import UNDECIDED, Plan
from burnish.harden.rates import Rates
from burnish.inject.golden_run import Verdict
from burnish.inject.summary import Rate
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.options import Options
from burnish.toolchain import llvm

_FACTORS = (10, 100)
_SMALL = {"matmul": "8 4", "jacobi": "10 16", "crc32": "256 16"}
_SCALED_RISK = 0.5
_TRIALS = 4000
_LARGE = 10_000


def rows(settings: Settings) -> Iterator[Row]:
    yield _optimiser_row()
    shares: dict[tuple[int, str], list[float]] = {}
    for kernel in KERNELS:
        profile = _profile(settings, kernel, kernel.timed)
        unhardened = _plan(_optimised(settings, kernel, profile), Options(harden_budget=1.0)).unhardened
        budgets = [f"-fharden-budget={unhardened / factor}" for factor in (*_FACTORS, 1e6)]
        builds = [kernel.build(settings, profile, flag) for flag in (*budgets, "-fharden-policy=staged(2,1)")]
        slowdowns = kernel.slowdowns(kernel.build(settings), builds, settings.repeats)
        *budgeted, shared, uniform = (100 * (slowdown - 1) for slowdown in slowdowns)
        for factor, overhead in zip(_FACTORS, budgeted, strict=True):
            note = f"beside a 1-2.1 voter on every instruction; {shared:.0f}% if those share their votes"
            yield Row(f"{kernel.name}, {factor}x: overhead", overhead, uniform, "%", note)
            shares.setdefault((factor, "a voter each"), []).append(overhead / uniform)
            shares.setdefault((factor, "shared votes"), []).append(overhead / shared)
        yield from _injection_rows(settings, kernel)
    for (factor, baseline), ratios in shares.items():
        yield Row(f"{factor}x: share of uniform", 100 * statistics.mean(ratios), unit="%", note=f"mean; {baseline}")


def _profile(settings: Settings, kernel: Kernel, arguments: str) -> str:
    """The flag that uses a profile of this run."""
    file = settings.scratch / f"{kernel.name} {arguments}.profile"
    run(Command([kernel.build(settings, f"-fburnish-profile-generate={file}"), *arguments.split()]))
    return f"-fburnish-profile-use={file}"


def _optimised(settings: Settings, kernel: Kernel, profile: str) -> Module:
    text = run(Command([*BURNISH_CC, "-O2", profile, "-S", "-emit-llvm", kernel.source(settings), "-o", "-"])).stdout
    return parse_module(llvm.canonicalise(text))


def _plan(module: Module, options: Options) -> BudgetRemark:
    return plan_within_budget(module, dict.fromkeys(module.definitions(), Plan(UNDECIDED)), options)[1]


def _injection_rows(settings: Settings, kernel: Kernel) -> Iterator[Row]:
    arguments = _SMALL[kernel.name]
    profile = _profile(settings, kernel, arguments)
    scale = _SCALED_RISK / _plan(_optimised(settings, kernel, profile), Options(harden_budget=1.0)).unhardened
    table = settings.scratch / "rates.toml"
    table.write_text(f"version = 1\nscale = {scale}\n")
    for factor in (1, *_FACTORS):
        options = Options(harden_budget=1.001 * _SCALED_RISK / factor, harden_rates=table)
        trials = (_TRIALS // 10 if settings.quick else _TRIALS) * max(factor, 10) // 100
        bound, failures = _inject(_optimised(settings, kernel, profile), options, arguments, trials)
        if failures.low > bound:
            raise RuntimeError(f"{kernel.name} fails at a rate of {failures}, above its bound of {bound}")
        note = f"beside the bound; {failures.count} of {trials}, at most {failures.high:.2%}"
        yield Row(f"{kernel.name}, {factor}x: failures", 100 * failures.rate, 100 * bound, "%", note)


def _inject(module: Module, options: Options, arguments: str, trials: int) -> tuple[float, Rate]:
    """The copies of an instruction keep its name, which tells them from the voter's own instructions."""
    rates, by_name = Rates.load(options.harden_rates), {}
    for function in module.definitions():
        for instruction in function.edit().instructions():
            instruction.name = f"run{len(by_name)}"
            by_name[f"%{instruction.name}"] = rates.of(instruction)
    (remark,) = [each for each in driver.run(module, options) if isinstance(each, BudgetRemark)]
    runtime = "@__burnish_corrected = global i64 0\ndefine void @__burnish_fault(ptr) { unreachable }"
    hardened = parse_module(llvm.link([str(module), runtime]))
    with api.SiteInjector(hardened, arguments.split()) as program:
        chances = {site: by_name.get(site.value.partition(".")[0], 0) for site in program.sites}
        chances = {site: chance for site, chance in chances.items() if chance}
        verdicts = [program.flip_at_rates(chances, Random(n).getrandbits(64)).verdict for n in range(trials)]
    return remark.bound, Rate.of(trials - verdicts.count(Verdict.MASKED), trials)


def _optimiser_row() -> Row:
    """Random functions with random call counts, so that few instructions are alike in rate and frequency."""
    random, functions = Random(0), []
    for number in range(_LARGE // 100):
        lines = [f"define i32 @f{number}(i32 %v0, i32 %v1) !prof !{number} {{"]
        for at in range(2, 102):
            opcode = random.choice(["add", "xor", "mul", "udiv", "shl", "and"])
            lines.append(f"%v{at} = {opcode} i32 %v{at - 1}, %v{random.randrange(at)}")
        counts = f'!{number} = !{{!"function_entry_count", i64 {int(10 ** random.uniform(0, 6))}}}'
        functions.append("\n".join([*lines, "ret i32 %v101", "}", counts]))
    module = parse_module(llvm.canonicalise("\n".join(functions)))
    options = Options(harden_budget=1.0)
    options = replace(options, harden_budget=_plan(module, options).unhardened / 100)
    seconds = cpu_seconds(lambda: _plan(module, options))
    return Row(f"planning {_LARGE:,} instructions", seconds, note="frequencies and susceptibility included")
