"""Enumerative search, after Massalin: try every program, the cheapest first, on a few tests.

The bank keeps one program for each row of test results, and `bidirectional` works back to it from the wanted results.
The rounds below widen and deepen it; each starts again whenever a candidate's failure has added a test.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from burnish.semantics.expressions import Expr, build, instructions_in, walk
from burnish.superopt.bank import Bank, Seed
from burnish.superopt.bidirectional import BidirectionalSearch
from burnish.superopt.cegis import Verifier
from burnish.superopt.cost_model import CYCLE
from burnish.superopt.hole_filling import Wanted
from burnish.superopt.local_search import cut_points, is_short, refilled, remade, shortened
from burnish.superopt.problem import Method
from burnish.superopt.sketches import complete, sketches
from burnish.superopt.vocabulary import CORE, FULL, Vocabulary, hole

_MAX_RESTARTS = 24
_MAX_PARTS = 12
#: A long program needs most of its parts anyway, so their true cost would only push them out of the bank.
_CUT_POINT_COST = 3 * CYCLE
_TRIED_FOR_EACH_KEPT = 16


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


class EnumerativeSearch:
    def __init__(self, verifier: Verifier) -> None:
        self.verifier = verifier
        #: No tree of up to so many instructions, made of `_vocabulary`, is cheaper than the verifier's best.
        self.exhausted = 0
        self._vocabulary: Vocabulary | None = None
        self._filled: set[Expr] = set()

    @property
    def is_conclusive(self) -> bool:
        """Whether a longer program of ordinary instructions would cost no less than the best."""
        verifier = self.verifier
        ordinary = verifier.problem.cost(build("add", hole(0, 32), hole(1, 32)))
        none_set_aside = all(cost >= verifier.bound for cost in verifier.set_aside)
        return not verifier.bound or (
            self.exhausted > 0 and none_set_aside and (self.exhausted + 1) * ordinary >= verifier.bound
        )

    def describe(self) -> str:
        if not self.verifier.bound:
            return "all programs"
        if self._vocabulary is None:
            return ""
        constants = max(map(len, self._vocabulary.constants.values()))
        return (
            f"all trees of up to {self.exhausted} instructions, from {len(self._vocabulary.names)} operations "
            f"and {constants} constants of each width"
        )

    def run(self, round: Round) -> None:
        verifier = self.verifier
        vocabulary = Vocabulary(verifier.problem, verifier.best, round.names, round.constant_count, round.widens)
        for _ in range(_MAX_RESTARTS):
            if not verifier.bound or not verifier.has_tests(Method.ENUMERATE):
                return
            if self._attempt(round, vocabulary):
                return

    def fill_in_constants(self) -> None:
        verifier = self.verifier
        for sketch in sketches(verifier) if len(verifier.tests) and is_short(verifier.best, verifier.problem) else ():
            if sketch not in self._filled and verifier.problem.cost(sketch) < verifier.bound:
                self._filled.add(sketch)
                complete(sketch, verifier)

    def _attempt(self, round: Round, vocabulary: Vocabulary) -> bool:
        """Whether the round came to its end, with no new best program and no new test."""
        verifier, program = self.verifier, self.verifier.plain(self.verifier.best)
        is_near = is_short(program, verifier.problem)
        if is_near and verifier.offer_all([program, *shortened(program, verifier.problem)], Method.ENUMERATE):
            return False
        known = len(verifier.tests.counterexamples)
        bank = Bank(vocabulary, verifier.tests.sample(), verifier.bound, self._seeds(program, round))
        backward = BidirectionalSearch(bank, _TRIED_FOR_EACH_KEPT * round.room, verifier.check_time)
        for candidates in self._batches(round, program, backward):
            if verifier.offer_all(candidates, Method.ENUMERATE) or len(verifier.tests.counterexamples) > known:
                return False
        if backward.is_complete and round.names >= FULL and round.depth >= self.exhausted:
            self.exhausted, self._vocabulary = round.depth + 1, vocabulary
        return True

    def _batches(self, round: Round, program: Expr, backward: BidirectionalSearch) -> Iterator[Iterable[Expr]]:
        """The likeliest and quickest ways first. Each batch is judged as a whole, so that its cheapest member wins."""
        verifier, bank = self.verifier, backward.bank
        wanted, bound = Wanted.of(bank.sample.expected, verifier.problem.goal.demanded), verifier.bound
        for _ in range(round.depth):
            bank.grow(round.room, verifier.check_time)
        yield backward.exhaustive(wanted, bound)
        yield backward.paired(wanted, bound)
        yield backward.peeled(wanted, bound)
        if is_short(program, verifier.problem):
            yield refilled(program, bank, wanted, bound, verifier.check_time) if round.refills else ()
        elif round.edits_long_programs:
            yield from (remade(program, part, backward) for part in cut_points(program, verifier.problem))
            if round.refills:
                yield shortened(program, verifier.problem)
                yield refilled(program, bank, wanted, bound, verifier.check_time)

    def _seeds(self, program: Expr, round: Round) -> dict[Expr, Seed]:
        problem = self.verifier.problem
        source = self.verifier.plain(problem.goal.source)
        costs: dict[Expr, int] = {}
        if is_short(program, problem):
            parts = instructions_in(program, source if is_short(source, problem) else program, stop=problem.free)
            costs = {part: problem.cost(part) for part in sorted(parts, key=problem.cost)[:_MAX_PARTS]}
        elif round.edits_long_programs:
            costs = {part: min(problem.cost(part), _CUT_POINT_COST) for part in cut_points(program, problem)}
        given = [node for node in walk(problem.goal.source, *problem.goal.assumptions) if node in problem.free]
        seeds = {part: Seed(round.parts_level, cost) for part, cost in costs.items()}
        return seeds | dict.fromkeys([*problem.goal.inputs, *given], Seed())
