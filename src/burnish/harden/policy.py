"""Policies: how many copies run, and a chain of steps for when they differ, each the fallback of the one before.

    copies(3) retry(2) vote(majority) handler(log_fault)

A chain that runs out stops the program.
"""

import math
import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property

from burnish.errors import InputError

MOST_COPIES = 9
#: The program counts them in 32 bits.
_MOST_TRIES = 10**9


class Voter(StrEnum):
    #: The value that more than half of the copies hold. It fails if there is none.
    MAJORITY = "majority"
    BITWISE = "bitwise"
    MEDIAN = "median"
    MEAN = "mean"


@dataclass(frozen=True)
class Vote:
    voter: Voter = Voter.MAJORITY

    def __str__(self) -> str:
        return f"vote({self.voter})"


@dataclass(frozen=True)
class Within:
    """Accept the first copy of a float if no other is further from it than `epsilon`."""

    epsilon: float

    def __str__(self) -> str:
        return f"within({self.epsilon!r})"


@dataclass(frozen=True)
class Retry:
    """Run the instruction's copies again until they agree, at most this many times."""

    times: int

    def __str__(self) -> str:
        return f"retry({self.times})"


@dataclass(frozen=True)
class Staged:
    """The 1-m.n voter: up to n stages, in which the bitwise majority so far meets m fresh runs."""

    m: int
    n: int

    @property
    def first_runs(self) -> int:
        """A single stage returns its majority, so the other runs can wait until these have differed."""
        return self.m // 2 + 1 if self.n == 1 else self.m + 1

    def __str__(self) -> str:
        return f"staged({self.m},{self.n})"


@dataclass(frozen=True)
class Handler:
    """Call the user's `void name(const char *place)`. If it returns, the chain goes on."""

    name: str

    def __str__(self) -> str:
        return f"handler({self.name})"


@dataclass(frozen=True)
class Proceed:
    """Go on with the first copy."""

    def __str__(self) -> str:
        return "proceed"


Step = Vote | Within | Retry | Staged | Handler | Proceed


@dataclass(frozen=True)
class Policy:
    copies: int
    steps: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        if not 1 <= self.copies <= MOST_COPIES:
            raise InputError(f"a policy has from 1 to {MOST_COPIES} copies, not {self.copies}")
        if self.copies == 1 and self.steps:
            raise InputError(f"{self.steps[0]} needs copies to compare; put copies(N) before it")
        for index, step in enumerate(self.steps):
            _check_step(step, index, self.copies)

    def then(self, *steps: Step) -> "Policy":
        """This policy, with further fallbacks."""
        return Policy(self.copies, (*self.steps, *steps))

    @cached_property
    def recovers(self) -> bool:
        """Whether the program can go on after its copies have differed."""
        return not all(isinstance(step, Handler) for step in self.steps)

    @cached_property
    def always_recovers(self) -> bool:
        return self.is_staged and len(self.steps) == 1

    @cached_property
    def retries(self) -> bool:
        return any(isinstance(step, Retry) for step in self.steps)

    @cached_property
    def is_staged(self) -> bool:
        return any(isinstance(step, Staged) for step in self.steps)

    @cached_property
    def is_two_of_three(self) -> bool:
        """The plain majority of three: where two copies differ, the third is the winner if there is one."""
        return self.copies == 3 and self.steps == (Vote(),)

    @cached_property
    def quorum(self) -> int:
        """How many copies must agree for the others not to matter."""
        first = self.steps[0] if self.steps else None
        if isinstance(first, Staged) and self.always_recovers:
            return first.first_runs
        return self.copies // 2 + 1 if isinstance(first, Vote) and first.voter is not Voter.MEAN else self.copies

    def __str__(self) -> str:
        if self.copies == 1:
            return "none"
        return " ".join(map(str, self.steps if self.is_staged else (f"copies({self.copies})", *self.steps)))


def _check_step(step: Step, index: int, copies: int) -> None:
    match step:
        case Vote(voter) if voter is not Voter.MEAN and (copies < 3 or not copies % 2):
            raise InputError(f"{step} needs an odd number of copies, and at least 3")
        case Staged(m, n) if index or m != copies - 1 or m % 2 or n < 1:
            raise InputError(f"{step} must open its policy, with an even m and at least one stage")
        case Retry(times) if times < 1:
            raise InputError(f"{step} must try at least once")
        case Retry(times) | Staged(_, times) if times > _MOST_TRIES:
            raise InputError(f"{step} may try at most {_MOST_TRIES:,} times")
        case Within(epsilon) if not 0 <= epsilon < math.inf:
            raise InputError(f"{step} needs a finite distance that is not negative")
        case Handler(name) if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise InputError(f"{step} does not name a C function")


@cache
def staged(m: int, n: int) -> Policy:
    return Policy(m + 1, (Staged(m, n),))


NONE = Policy(1)
DETECT = Policy(2)
CORRECT = Policy(3, (Vote(),))

_NAMED = {"none": NONE, "detect": DETECT, "correct": CORRECT}
_TERM = re.compile(r"\s*(\w+)(?:\s*\(([^()]*)\))?[\s,]*")
_GRAMMAR = (
    "a policy is none, detect, correct, copies(N) or staged(M,N), followed by any of "
    "vote(majority|bitwise|median|mean), within(EPSILON), retry(N), handler(NAME) and proceed"
)


@cache
def parse_policy(text: str) -> Policy:
    terms = [(name, *filter(None, map(str.strip, inside.split(",")))) for name, inside in _TERM.findall(text)]
    try:
        if _TERM.sub("", text) or not terms:
            raise ValueError(text)
        opening = _parse_opening(terms[0])
        return opening.then(*map(_parse_step, terms[1:])) if terms[1:] else opening
    except ValueError:
        raise InputError(f"cannot read the policy '{text}': {_GRAMMAR}") from None


def _parse_opening(term: tuple[str, ...]) -> Policy:
    match term:
        case (name,) if name in _NAMED:
            return _NAMED[name]
        case ("copies", count):
            return Policy(int(count))
        case ("staged", m, n):
            return staged(int(m), int(n))
    raise ValueError(term)


def _parse_step(term: tuple[str, ...]) -> Step:
    match term:
        case ("vote", voter):
            return Vote(Voter(voter))
        case ("within", epsilon):
            return Within(float(epsilon))
        case ("retry", times):
            return Retry(int(times))
        case ("handler", name):
            return Handler(name)
        case ("proceed",):
            return Proceed()
    raise ValueError(term)
