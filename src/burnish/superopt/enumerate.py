"""Massalin's search: try every program, the cheapest first, on a few tests.

The bank keeps one program for each row of test results, and `meeting` works back from the wanted results to it. The
rounds below widen and deepen it; each starts again whenever a candidate's failure has added a test.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from burnish.semantics.arrays import words
from burnish.semantics.expressions import Expr, build, instructions_in, walk
from burnish.superopt.bank import Bank
from burnish.superopt.judge import Judge
from burnish.superopt.meeting import Meeting
from burnish.superopt.neighbours import refilled, shortened
from burnish.superopt.problem import Method
from burnish.superopt.sifting import Wanted
from burnish.superopt.sketches import complete, sketches
from burnish.superopt.vocabulary import CORE, FULL, Vocabulary, hole

_MAX_RESTARTS = 24
_MAX_PARTS = 12


@dataclass(frozen=True)
class Round:
    names: frozenset[str]
    constant_count: int
    #: The bank's depth, and the level at which the best program's own parts enter it.
    depth: int
    parts_level: int
    #: The most programs run for one level of the bank.
    room: int
    refills: bool = False
    #: Whether to use a width twice the source's widest.
    widens: bool = False


QUICK_ROUNDS = (
    Round(FULL, 40, depth=1, parts_level=0, room=60_000, refills=True),
    Round(CORE, 4, depth=2, parts_level=1, room=100_000),
    Round(FULL, 8, depth=2, parts_level=1, room=400_000),
)
DEEP_ROUNDS = (
    Round(FULL, 16, depth=2, parts_level=0, room=1_000_000, refills=True),
    Round(CORE, 4, depth=3, parts_level=1, room=2_000_000),
    Round(FULL, 6, depth=3, parts_level=1, room=2_000_000, widens=True),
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
        vocabulary = Vocabulary(judge.problem, round.names, round.constant_count, round.widens)
        for _ in range(_MAX_RESTARTS):
            if not judge.bound or not judge.has_tests(Method.ENUMERATE):
                return
            if self._attempt(round, vocabulary):
                return

    def fill_in_constants(self) -> None:
        judge = self.judge
        for sketch in sketches(judge) if len(judge.tests) else ():
            if sketch not in self._filled and judge.problem.cost(sketch) < judge.bound:
                self._filled.add(sketch)
                complete(sketch, judge)

    def _attempt(self, round: Round, vocabulary: Vocabulary) -> bool:
        """Whether the round came to its end, with no new best program and no new test."""
        judge, program = self.judge, self.judge.plain(self.judge.best)
        if judge.offer_all([program, *shortened(program, judge.problem)], Method.ENUMERATE):
            return False
        known, sample = len(judge.tests.telling), judge.tests.sample()
        bits = sample.expected.bits
        care = words(np.full(len(sample), judge.problem.goal.demanded % (1 << bits), np.uint64), bits)
        wanted = Wanted(sample.expected.values, care.values, bits)
        bank = Bank(vocabulary, sample, judge.bound, self._seeds(program, round))
        for _ in range(round.depth):
            bank.grow(round.room, judge.check_time)
        meeting = Meeting(bank, 16 * round.room, judge.check_time)
        for candidates in self._batches(round, program, meeting, wanted):
            if judge.offer_all(candidates, Method.ENUMERATE) or len(judge.tests.telling) > known:
                return False
        if meeting.is_complete and round.names >= FULL and round.depth >= self.exhausted:
            self.exhausted, self._vocabulary = round.depth + 1, vocabulary
        return True

    def _batches(self, round: Round, program: Expr, meeting: Meeting, wanted: Wanted) -> Iterator[Iterator[Expr]]:
        bound = self.judge.bound
        yield meeting.exhaustive(wanted, bound)
        yield meeting.paired(wanted, bound)
        if round.refills:
            yield refilled(program, meeting.bank, wanted, bound, self.judge.check_time)
        is_complete = meeting.is_complete
        yield meeting.peeled(wanted, bound)
        meeting.is_complete = is_complete

    def _seeds(self, program: Expr, round: Round) -> dict[Expr, int]:
        problem = self.judge.problem
        parts = instructions_in(program, self.judge.plain(problem.goal.source), stop=problem.free)
        cheapest = sorted(parts, key=problem.cost)[:_MAX_PARTS]
        given = [node for node in walk(problem.goal.source, *problem.goal.assumptions) if node in problem.free]
        return dict.fromkeys(cheapest, round.parts_level) | dict.fromkeys([*problem.goal.inputs, *given], 0)
