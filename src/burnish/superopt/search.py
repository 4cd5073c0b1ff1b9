"""Shares out CPU time among problems, and within each problem among the three searches.

The searches share a verifier: each starts from the best program that any has found, and with all counterexamples.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from burnish.superopt.cegis import Verifier
from burnish.superopt.egraph import EqualitySaturation, has_egglog
from burnish.superopt.enumerate import DEEP_ROUNDS, QUICK_ROUNDS, EnumerativeSearch
from burnish.superopt.local_search import is_short
from burnish.superopt.problem import Method, Problem, SearchResult
from burnish.superopt.stochastic import StochasticSearch
from burnish.workers.cpu_timeout import OutOfTime

#: After a short program is found, a search ends once this share of the time has passed without a better one.
_PATIENCE = 1 / 3
#: When problems compete, one turn of one may take this share of the time.
_LONGEST_TURN = 1 / 5

Turn = Callable[[], None]


def search(problems: Sequence[Problem], seconds: float, method: Method | None = None) -> list[SearchResult]:
    """Put the problems that matter most first: each gets its cheap turns before any gets a more expensive one."""
    deadline = time.process_time() + seconds
    searches = [_Search(problem, method, _PATIENCE * seconds) for problem in problems]
    active = searches
    while active and time.process_time() < deadline:
        longest_turn = seconds if len(active) == 1 else _LONGEST_TURN * seconds
        active = [each for each in active if each.take_turn(min(deadline, time.process_time() + longest_turn))]
    return [each.result() for each in searches]


class _Search:
    def __init__(self, problem: Problem, method: Method | None, patience: float) -> None:
        self.verifier = Verifier(problem, patience)
        self.enumeration = EnumerativeSearch(self.verifier)
        self.saturation = EqualitySaturation(self.verifier)
        self.walks = StochasticSearch(self.verifier)
        self.method = method
        self._turns = self._cooperate() if method is None else self._alone(method)

    def take_turn(self, deadline: float) -> bool:
        """Whether there may be more to do."""
        if time.process_time() >= deadline:
            return True
        if not self.verifier.bound or self.verifier.is_out_of_patience or (turn := next(self._turns, None)) is None:
            return False
        with suppress(OutOfTime), self.verifier.working_until(deadline):
            turn()
        return True

    def result(self) -> SearchResult:
        searched = tuple(filter(None, [self.enumeration.describe(), self.saturation.describe(), self.walks.describe()]))
        return SearchResult(self.verifier.discovery, self.enumeration.is_conclusive, searched, self.verifier.unproved)

    def _alone(self, method: Method) -> Iterator[Turn]:
        if method is Method.ENUMERATE:
            yield from self._enumerate_quickly()
            for round in DEEP_ROUNDS:
                if not self.enumeration.is_conclusive:
                    yield from self._followed_up(partial(self.enumeration.run, round))
        while method is Method.EGRAPH:
            before = self.verifier.best
            yield self.saturation.run
            if self.verifier.best is before:
                return
        while method is Method.STOCHASTIC:
            yield self.walks.run

    def _cooperate(self) -> Iterator[Turn]:
        yield from self._enumerate_quickly()
        turns: list[Turn] = [self.saturation.run, self.walks.run] if has_egglog() else [self.walks.run]
        for round in DEEP_ROUNDS:
            turns += [partial(self.enumeration.run, round), self.walks.run]
        while not self.enumeration.is_conclusive:
            yield from self._followed_up(turns.pop(0) if turns else self.walks.run)

    def _enumerate_quickly(self) -> Iterator[Turn]:
        """The first round starts from the best program, so all go again when a later one has changed that."""
        first, *others = (partial(self.enumeration.run, round) for round in QUICK_ROUNDS)
        before = None
        while self.verifier.best is not before:
            yield first
            before = self.verifier.best
            yield from others
            yield self.enumeration.fill_in_constants

    def _followed_up(self, turn: Turn) -> Iterator[Turn]:
        before = self.verifier.best
        yield turn
        if self.verifier.best is not before and is_short(self.verifier.best, self.verifier.problem):
            yield from self._enumerate_quickly()
