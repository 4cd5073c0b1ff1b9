"""Massalin's search: try every program, the cheapest first, on a few tests.

The bank keeps one program for each row of test results, and `meeting` works back from the wanted results to it. The
rounds below widen and deepen it; each starts again whenever a candidate's failure has added a test.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from burnish.semantics.expressions import Expr, build, instructions_in, walk
from burnish.superopt.bank import Bank, Seed
from burnish.superopt.bidirectional import Meeting
from burnish.superopt.candidate_filter import Judge
from burnish.superopt.cost_model import CYCLE
from burnish.superopt.hole_filling import Wanted
from burnish.superopt.local_search import is_short, joints, refilled, remade, shortened
from burnish.superopt.problem import Method
from burnish.superopt.sketches import complete, sketches
from burnish.superopt.vocabulary import CORE, FULL, Vocabulary, hole

_MAX_RESTARTS = 24
_MAX_PARTS = 12
#: A long program needs most of its parts anyway, so their true cost would only push them out of the bank.
_JOINT_COST = 3 * CYCLE
_SIFTED_FOR_EACH_KEPT = 16


@dataclass(frozen=True)
class Round:
    names: frozenset[str]
    constant_count: int
    #: The bank's depth, and the level at which the best program's own parts enter it.
    depth: int
    parts_level: int
    #: The most programs run for one level of the bank.
    room: int
    #: Whether to try the bank's programs in each place of the best one.
    refills: bool = False
    #: Whether a long program is worked on piece by piece, and not only replaced as a whole.
    edits_long_programs: bool = False
    #: Whether to use a width twice the source's widest.
    widens: bool = False


QUICK_ROUNDS = (
    Round(FULL, 40, depth=1, parts_level=0, room=60_000, refills=True),
    Round(CORE, 4, depth=2, parts_level=1, room=100_000),
    Round(FULL, 8, depth=2, parts_level=1, room=400_000),
)
DEEP_ROUNDS = (
    Round(FULL, 8, depth=2, parts_level=1, room=100_000, edits_long_programs=True),
    Round(FULL, 16, depth=2, parts_level=0, room=1_000_000, edits_long_programs=True),
    Round(CORE, 4, depth=3, parts_level=1, room=2_000_000),
    Round(FULL, 6, depth=3, parts_level=1, room=2_000_000, widens=True),
    Round(FULL, 16, depth=2, parts_level=1, room=200_000, refills=True, edits_long_programs=True),
)


class Enumeration:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        #: No tree of up to so many instructions, made of `_vocabulary`, is cheaper than the judge's best.
        self.exhausted = 0
        self._vocabulary: Vocabulary | None = None
        self._filled: set[Expr] = set()

    @property
    def is_conclusive(self) -> bool:
        """Whether a longer program of ordinary instructions would cost no less than the best."""
        judge = self.judge
        ordinary = judge.problem.cost(build("add", hole(0, 32), hole(1, 32)))
        is_undisputed = all(cost >= judge.bound for cost in judge.set_aside)
        return not judge.bound or (
            self.exhausted > 0 and is_undisputed and (self.exhausted + 1) * ordinary >= judge.bound
        )

    def describe(self) -> str:
        if not self.judge.bound:
            return "all programs"
        if self._vocabulary is None:
            return ""
        constants = max(map(len, self._vocabulary.constants.values()))
        return (
            f"all trees of up to {self.exhausted} instructions, from {len(self._vocabulary.names)} operations "
            f"and {constants} constants of each width"
        )

    def run(self, round: Round) -> None:
        judge = self.judge
        vocabulary = Vocabulary(judge.problem, judge.best, round.names, round.constant_count, round.widens)
        for _ in range(_MAX_RESTARTS):
            if not judge.bound or not judge.has_tests(Method.ENUMERATE):
                return
            if self._attempt(round, vocabulary):
                return

    def fill_in_constants(self) -> None:
        judge = self.judge
        for sketch in sketches(judge) if len(judge.tests) and is_short(judge.best, judge.problem) else ():
            if sketch not in self._filled and judge.problem.cost(sketch) < judge.bound:
                self._filled.add(sketch)
                complete(sketch, judge)

    def _attempt(self, round: Round, vocabulary: Vocabulary) -> bool:
        """Whether the round came to its end, with no new best program and no new test."""
        judge, program = self.judge, self.judge.plain(self.judge.best)
        is_near = is_short(program, judge.problem)
        if is_near and judge.offer_all([program, *shortened(program, judge.problem)], Method.ENUMERATE):
            return False
        known = len(judge.tests.telling)
        bank = Bank(vocabulary, judge.tests.sample(), judge.bound, self._seeds(program, round))
        meeting = Meeting(bank, _SIFTED_FOR_EACH_KEPT * round.room, judge.check_time)
        for candidates in self._batches(round, program, meeting):
            if judge.offer_all(candidates, Method.ENUMERATE) or len(judge.tests.telling) > known:
                return False
        if meeting.is_complete and round.names >= FULL and round.depth >= self.exhausted:
            self.exhausted, self._vocabulary = round.depth + 1, vocabulary
        return True

    def _batches(self, round: Round, program: Expr, meeting: Meeting) -> Iterator[Iterable[Expr]]:
        """The likeliest and quickest ways first. Each batch is judged as a whole, so that its cheapest member wins."""
        judge, bank = self.judge, meeting.bank
        wanted, bound = Wanted.of(bank.sample.expected, judge.problem.goal.demanded), judge.bound
        for _ in range(round.depth):
            bank.grow(round.room, judge.check_time)
        yield meeting.exhaustive(wanted, bound)
        yield meeting.paired(wanted, bound)
        yield meeting.peeled(wanted, bound)
        if is_short(program, judge.problem):
            yield refilled(program, bank, wanted, bound, judge.check_time) if round.refills else ()
        elif round.edits_long_programs:
            yield from (remade(program, part, meeting) for part in joints(program, judge.problem))
            if round.refills:
                yield shortened(program, judge.problem)
                yield refilled(program, bank, wanted, bound, judge.check_time)

    def _seeds(self, program: Expr, round: Round) -> dict[Expr, Seed]:
        problem = self.judge.problem
        source = self.judge.plain(problem.goal.source)
        costs: dict[Expr, int] = {}
        if is_short(program, problem):
            parts = instructions_in(program, source if is_short(source, problem) else program, stop=problem.free)
            costs = {part: problem.cost(part) for part in sorted(parts, key=problem.cost)[:_MAX_PARTS]}
        elif round.edits_long_programs:
            costs = {part: min(problem.cost(part), _JOINT_COST) for part in joints(program, problem)}
        given = [node for node in walk(problem.goal.source, *problem.goal.assumptions) if node in problem.free]
        seeds = {part: Seed(round.parts_level, cost) for part, cost in costs.items()}
        return seeds | dict.fromkeys([*problem.goal.inputs, *given], Seed())
