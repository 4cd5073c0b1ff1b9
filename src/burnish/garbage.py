"""How often Python's cycle collector runs. It would take a third of the time of parsing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_seldom(allocations: int = 200_000) -> None:
    """For Burnish's own processes, which make many objects and little garbage. The API leaves its caller's alone."""
    gc.set_threshold(allocations)


def abandon_all() -> None:
    """For a process that is about to end: to take a large program's IR apart would only cost time."""
    gc.freeze()


@contextmanager
def no_collection() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
