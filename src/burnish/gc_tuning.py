"""Tunes Python's cycle collector, which by default takes a third of the time of parsing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_SELDOM = 200_000


def collect_seldom(allocations: int = _SELDOM) -> None:
    """For Burnish's own processes, which make many objects and little garbage."""
    gc.set_threshold(allocations)


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """The same for a call of the API, which gives its caller's setting back. A threshold of 0 means never."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], _SELDOM))
    try:
        yield
    finally:
        gc.set_threshold(*usual)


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
