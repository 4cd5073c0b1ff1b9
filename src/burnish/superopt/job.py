"""One worker's share of the searching."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from burnish.superopt.generalise import generalise
from burnish.superopt.problem import Method, Problem, SearchResult
from burnish.superopt.search import search

#: The rest is for the checker, which proves each change again in its place.
_SEARCH_SHARE = 0.85
_SECONDS_TO_GENERALISE = 2.0


def time_limit(seconds: float) -> float:
    """When to kill a job. It ends itself in time, unless the solver overruns its soft limit or rules are made."""
    return 2 * seconds + 60


@dataclass(frozen=True)
class SearchJob:
    #: The hottest first.
    problems: Sequence[Problem]
    seconds: float
    method: Method | None = None
    #: Whether to make a rule of each discovery.
    generalises: bool = False

    def run(self) -> list[SearchResult]:
        results = search(self.problems, _SEARCH_SHARE * self.seconds, self.method)
        if not self.generalises:
            return results
        found = sum(result.discovery is not None for result in results)
        seconds = min(_SECONDS_TO_GENERALISE, (self.seconds + 20) / max(found, 1))
        return [
            replace(result, rule=generalise(problem, result.discovery.replacement, seconds))
            if result.discovery
            else result
            for problem, result in zip(self.problems, results, strict=True)
        ]
