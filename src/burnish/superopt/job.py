"""Schedules the searches on workers: one job for each function, in which each distinct problem is searched once."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from burnish.superopt.generalise import generalise
from burnish.superopt.problem import Method, Problem, SearchResult
from burnish.superopt.search import search
from burnish.workers import Resources, TimedOut, map_items

#: The rest is for the checker, which proves each change again in its place.
_SEARCH_SHARE = 0.85
_SECONDS_TO_GENERALISE = 2.0


def time_limit(seconds: float) -> float:
    """The CPU time at which to kill a job. It ends in time, unless the solver overruns or rules are made."""
    return 2 * seconds + 60


@dataclass(frozen=True)
class SearchJob:
    #: The hottest first.
    problems: Sequence[Problem]
    #: Of CPU time.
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


def search_in_workers(
    groups: Iterable[Iterable[Problem]], seconds: float, method: Method | None, generalises: bool, resources: Resources
) -> Iterator[tuple[Mapping[Problem, SearchResult], float]]:
    """For each group in turn: the results so far, and the time that it took. A job that is killed adds no results."""
    jobs = [SearchJob(problems, seconds, method, generalises) for problems in _first_seen(groups)]
    outcomes = map_items(SearchJob.run, jobs, replace(resources, timeout=time_limit(seconds)))
    results: dict[Problem, SearchResult] = {}
    for job, outcome in zip(jobs, outcomes, strict=True):
        if not isinstance(outcome, TimedOut):
            results.update(zip(job.problems, outcome.unwrap(), strict=True))
        yield results, outcome.seconds


def _first_seen(groups: Iterable[Iterable[Problem]]) -> Iterator[list[Problem]]:
    """For each group, the problems that no earlier one has."""
    seen: set[Problem] = set()
    for group in groups:
        problems = [problem for problem in dict.fromkeys(group) if problem not in seen]
        seen.update(problems)
        yield problems
