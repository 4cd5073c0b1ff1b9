"""What a pass hands to the checker: a chain of functions, each with a witness that it refines the one before."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from burnish.ir.model import Function


class Rejected(Exception):
    """The witness proves nothing. The message names the side condition that failed."""


def require(condition: object, failure: str) -> None:
    if not condition:
        raise Rejected(failure)


class Witness(ABC):
    """The data for one proof rule. Nothing in it is trusted: `check` derives every fact from the two functions."""

    rule: ClassVar[str]

    @abstractmethod
    def check(self, source: Function, target: Function) -> None:
        """Return if `target` refines `source`; raise Rejected otherwise."""


@dataclass(frozen=True)
class Step:
    target: Function
    witness: Witness


def check(source: Function, steps: Sequence[Step]) -> None:
    """Refinement is transitive, so the last step's function refines `source` if this returns."""
    require(steps, "there is no proof")
    for step in steps:
        require(
            type(step.witness).__module__.startswith(f"{__package__}."), "the witness is for no rule of the checker"
        )
        require(step.target is not source, "the function was changed in place")
        step.witness.check(source, step.target)
        source = step.target
