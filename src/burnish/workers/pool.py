"""The process pool's interface: `isolate` for one piece of work, and `map_items` for many."""

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from burnish.errors import InputError
from burnish.workers.local import run_locally
from burnish.workers.outcome import Outcome

Item = TypeVar("Item")
T = TypeVar("T")

#: Told how many items have finished, and how many there are.
Progress: TypeAlias = Callable[[int, int], None]


@dataclass(frozen=True, kw_only=True)
class Resources:
    """Where long work runs, and within what limits."""

    #: The number of local processes; None is one for each core.
    jobs: int | None = None
    #: CPU seconds after which an item is killed.
    timeout: float | None = None
    #: Bytes that a worker may take beyond what it inherits.
    memory: int | None = None
    #: The address of a Dask scheduler, whose workers then replace the local processes.
    cluster: str | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"the number of jobs must be at least 1, not {self.jobs}")
        if self.timeout is not None and not self.timeout > 0:
            raise InputError(f"the time-out must be a positive number of seconds, not {self.timeout:g}")

    @property
    def processes(self) -> int:
        if self.jobs is not None:
            return self.jobs
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def isolate(function: Callable[[], T], *, timeout: float | None = None, memory: int | None = None) -> Outcome[T]:
    """Call `function` in a forked child. It may be any closure; only its result must be picklable."""
    [(_, outcome)] = run_locally(lambda _: function(), 1, jobs=1, timeout=timeout, memory=memory)
    return outcome


def map_items(
    function: Callable[[Item], T], items: Iterable[Item], resources: Resources
) -> Generator[Outcome[T], None, None]:
    """The outcome of `function` on each item, in order, each as soon as it is known.

    Local workers inherit `function` and the items; a cluster needs both to be picklable. Put what all items share in a
    `functools.partial`, which is sent once. Closing the generator, or an interrupt, ends the work.
    """
    work = list(items)
    early: dict[int, Outcome[T]] = {}
    delivered = 0
    if resources.progress:
        resources.progress(0, len(work))
    with closing(_run_unordered(function, work, resources)) as finished:
        for index, outcome in finished:
            early[index] = outcome
            if resources.progress:
                resources.progress(delivered + len(early), len(work))
            while delivered in early:
                yield early.pop(delivered)
                delivered += 1


def _run_unordered(
    function: Callable[[Item], T], work: list[Item], resources: Resources
) -> Generator[tuple[int, Outcome[T]], None, None]:
    timeout, memory = resources.timeout, resources.memory
    if resources.cluster is None:
        jobs = resources.processes
        return run_locally(lambda index: function(work[index]), len(work), jobs=jobs, timeout=timeout, memory=memory)
    from burnish.workers.cluster import run_on_cluster

    return run_on_cluster(function, work, address=resources.cluster, timeout=timeout, memory=memory)
