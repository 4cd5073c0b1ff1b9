"""A trial: one run with one flip. It is a function of the experiment and its own number alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Protocol

from burnish.errors import InputError
from burnish.inject.faults import Flip
from burnish.inject.golden_run import Golden, Verdict

DEFAULT_TRIALS = 2000


@dataclass(frozen=True)
class Trial:
    number: int
    #: How many instructions of the scope ran before the flip.
    moment: int
    #: The file that holds the next instruction, and that instruction's offset in the sense of `Binary`.
    module: str
    offset: int
    flip: Flip | None
    #: How many bits could have been hit.
    bits: int
    verdict: Verdict
    detail: str
    corrected: bool
    #: Whether the bit was dead, so that the trial is masked without being run.
    pruned: bool = field(default=False, compare=False)
    #: For a corruption: whether the bit was in an argument or a result on its way between two functions.
    crosses_call: bool = field(default=False, compare=False)


class Injector(Protocol):
    """Makes the trials of one experiment."""

    golden: Golden

    def run(self, numbers: Iterable[int], prune: bool) -> Iterator[Trial]:
        """The trials, in any order. `prune` lets it skip work whose result is known; no verdict depends on that."""

    def replay(self, number: int) -> tuple[Trial, bytes]:
        """A trial run in full, with what it printed."""

    def close(self) -> None: ...


def check_count(trials: int) -> None:
    if trials < 1:
        raise InputError(f"the number of trials must be at least 1, not {trials}")


def trial_random(seed: int, number: int) -> Random:
    return Random(f"{seed}/{number}")
