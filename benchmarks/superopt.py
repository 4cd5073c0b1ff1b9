"""The superoptimiser on missed peepholes, on Hacker's Delight and on real programs.

The peer is a cost: that of the known answer, or for the programs that of clang's own code.
"""

import json
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import BURNISH, BURNISH_CC, CLANG, Command, Row, Settings, compare, programs, run
from burnish import inputs
from burnish.analysis.block_frequency import Frequencies
from burnish.checker.straightline.lifting import Lifter
from burnish.ir.cfg import CFG
from burnish.ir.model import Function
from burnish.superopt.cost_model import CostModel
from burnish.superopt.harvest import harvest
from burnish.superopt.problem import Method
from burnish.superopt.search import search

HACKERS_DELIGHT = Path(__file__).with_name("hackers_delight.c")
#: The naive forms must reach the search as straight scalar code.
_FLAGS = ["-O3", "-march=x86-64-v3", "-fno-vectorize", "-fno-slp-vectorize"]
_EASY, _HARD = range(1, 19), range(19, 26)
_SECONDS, _HARD_SECONDS, _SECONDS_ALONE = 10, 60, 1
_BUILD_SECONDS = 10


@dataclass(frozen=True)
class Case:
    name: str
    file: Path
    function: str
    #: The cost to reach, in cycles.
    known: float


@dataclass(frozen=True)
class Attempt:
    case: Case
    before: float
    after: float
    #: On the clock, until the last replacement was proved.
    seconds: float
    #: Of the whole command: start-up, the search for something still cheaper, and the checker too.
    cpu: float
    search: str

    @property
    def is_solved(self) -> bool:
        return self.after <= self.case.known


def rows(settings: Settings) -> Iterator[Row]:
    easy, hard = (delight_cases(settings, numbers) for numbers in (_EASY, _HARD))
    yield from _suite("P1 to P18", easy, _SECONDS, settings)
    if not settings.quick:
        yield from _suite("P19 to P25", hard, _HARD_SECONDS, settings)
    peepholes = peephole_cases(settings)
    yield from _suite("peepholes", peepholes, _SECONDS, settings)
    if not settings.quick:
        for title, cases in (("P1 to P18", easy), ("peepholes", peepholes)):
            yield from (_alone(title, cases, method) for method in Method)
    yield from _builds(settings)


def delight_cases(settings: Settings, numbers: range) -> list[Case]:
    """Without those that clang solves by itself."""
    file = settings.scratch / "delight.ll"
    run(Command([*CLANG, *_FLAGS, "-S", "-emit-llvm", HACKERS_DELIGHT, "-o", file]))
    functions = inputs.load_file(file, inputs.OPTIMISED).functions
    cases = [Case(f"P{n}", file, f"p{n:02}", _cost(functions[f"known_p{n:02}"])) for n in numbers]
    return [case for case in cases if _cost(functions[case.function]) > case.known]


def peephole_cases(settings: Settings) -> list[Case]:
    files = sorted((settings.shared / "cases" / "peepholes").glob("*.ll"))
    return [Case(f.stem, f, "src", _cost(inputs.load_file(f, inputs.OPTIMISED).functions["tgt"])) for f in files]


def _cost(function: Function) -> float:
    model = CostModel.of(function)
    result = function.blocks[-1].terminator.operands[0]
    return model.spell(model.cost(Lifter(set(function.instructions())).lift(result)))


def attempt(case: Case, seconds: float) -> Attempt:
    words = [*BURNISH, "superopt", case.file, "--function", case.function, "--timeout", str(seconds), "--json"]
    finished = run(Command(words))
    record = json.loads(finished.stdout)
    found = [rewrite for rewrite in record["rewrites"] if "search" in rewrite]
    last = max(found, key=lambda rewrite: rewrite["seconds"], default={"seconds": 0, "search": "none"})
    costs = record["cost_before"], record["cost_after"]
    return Attempt(case, *costs, last["seconds"], finished.seconds, last["search"])


def _suite(title: str, cases: Sequence[Case], seconds: float, settings: Settings) -> Iterator[Row]:
    attempts = []
    for case in cases[::4] if settings.quick else cases:
        attempts.append(done := attempt(case, seconds))
        found = f"by {done.search} after {done.seconds:.2f} s on the clock"
        yield Row(
            case.name, done.after, case.known, "cycles", f"from {done.before:g}, {found}; {done.cpu:.2f} s of CPU"
        )
    solved = [each for each in attempts if each.is_solved]
    yield Row(f"{title}: solved", len(solved), len(attempts), "cases", f"in {seconds} s each", higher_is_better=True)
    if solved:
        yield Row(f"{title}: median to the proved answer", statistics.median(each.seconds for each in solved))
        yield Row(f"{title}: median CPU of the command", statistics.median(each.cpu for each in solved))
        yield Row(f"{title}: most CPU of the command", max(each.cpu for each in solved))


def _alone(title: str, cases: Sequence[Case], method: Method) -> Row:
    """In this process, so that the three compare alike."""
    modules = {file: inputs.load_file(file, inputs.OPTIMISED) for file in {case.file for case in cases}}
    missed, improved = [], 0
    for case in cases:
        function = modules[case.file].functions[case.function]
        problem = harvest(Frequencies(CFG(function)), CostModel.of(function))[0].problem
        [result] = search([problem], _SECONDS_ALONE, method)
        improved += result.discovery is not None
        if not result.discovery or problem.model.spell(problem.cost(result.discovery.replacement)) > case.known:
            missed.append(case.name)
    note = f"in {_SECONDS_ALONE} s of CPU each; {improved} improved; missed {', '.join(missed) or 'none'}"
    return Row(f"{title}: {method} alone", len(cases) - len(missed), len(cases), "cases", note, higher_is_better=True)


def _builds(settings: Settings) -> Iterator[Row]:
    for program in programs(settings):
        ours, theirs = settings.scratch / "ours", settings.scratch / "theirs"
        remarks = program.build(BURNISH_CC, ours, ["-O3", "-Rburnish", f"-fsuperopt={_BUILD_SECONDS}"]).stderr
        program.build(CLANG, theirs, ["-O3"])
        fast, plain = compare([program.command(ours), program.command(theirs)], settings.repeats)
        if program.answer(fast) != program.answer(plain):
            raise RuntimeError(f"{program.name} gives another answer with -fsuperopt")
        note = f"clang -O3; {remarks.count('remark: the rule ')} rules fired, {remarks.count(' is now ')} more found"
        yield Row(f"{program.name} with -fsuperopt={_BUILD_SECONDS}", fast.seconds, plain.seconds, note=note)
