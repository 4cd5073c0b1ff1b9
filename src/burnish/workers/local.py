"""Running numbered tasks on this machine's cores, each within a hard limit of time and memory."""

import os
import selectors
import time
from collections.abc import Callable, Generator
from typing import TypeVar

from burnish.workers.outcome import Outcome
from burnish.workers.process import Worker

T = TypeVar("T")

_LONGEST_WAIT = 3600.0


def run_locally(
    task: Callable[[int], T], count: int, *, jobs: int, timeout: float | None, memory: int | None
) -> Generator[tuple[int, Outcome[T]], None, None]:
    """Each number below `count` with the outcome of its task, as they finish. A worker serves until it is killed."""
    workers: list[Worker[T]] = []
    busy: list[Worker[T]] = []
    waiting = list(reversed(range(count)))
    owner = os.getpid()

    def keep_busy() -> None:
        workers[:] = [worker for worker in workers if worker.alive]
        while waiting and len(busy) < jobs:
            if len(workers) == len(busy):
                workers.append(Worker(task, memory))
            worker = next(worker for worker in workers if worker not in busy)
            worker.start(waiting.pop(), timeout)
            busy.append(worker)

    try:
        keep_busy()
        while busy:
            worker, outcome = _next_outcome(busy)
            number = worker.number
            busy.remove(worker)
            keep_busy()
            yield number, outcome
    finally:
        # A later fork inherits this generator, and its collector may close it.
        for worker in workers if os.getpid() == owner else ():
            if worker.alive:
                worker.kill()


def _next_outcome(busy: list[Worker[T]]) -> tuple[Worker[T], Outcome[T]]:
    """Wait until a worker answers or runs out of time."""
    with selectors.PollSelector() as selector:
        for worker in busy:
            selector.register(worker, selectors.EVENT_READ)
        while True:
            first = min(busy, key=lambda worker: worker.deadline)
            ready = {key.fileobj for key, _ in selector.select(min(first.deadline - time.monotonic(), _LONGEST_WAIT))}
            if first not in ready and first.is_out_of_time():
                return first, first.expire()
            for worker in busy:
                if worker in ready:
                    return worker, worker.finish()
