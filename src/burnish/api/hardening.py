"""Hardening policies, chosen from Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from burnish.api.opt import Optimised, optimise
from burnish.harden.policy import Policy


class Lines(NamedTuple):
    """A block of statements, with both ends included."""

    file: Path | str
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.file}:{self.first}-{self.last}"


@dataclass(frozen=True)
class Hardening:
    """What to harden, and how. A policy is a `Policy`, or its text."""

    program: Policy | str = "detect"
    functions: Mapping[str, Policy | str] = field(default_factory=dict)
    blocks: Mapping[Lines, Policy | str] = field(default_factory=dict)
    memory: bool = False
    #: With a budget, it and not `program` decides for the code that has no policy of its own.
    budget: float | None = None
    rates: Path | str | None = None
    control_flow: bool = False
    #: As `-fharden-memory=single-core`, which implies `memory`.
    single_core: bool = False

    def flags(self) -> list[str]:
        """For `cc`."""
        flags = [f"-fharden-policy={self.program}" if self.budget is None else f"-fharden-budget={self.budget!r}"]
        flags += [
            f"-fharden-policy={where}={policy}" for where, policy in [*self.functions.items(), *self.blocks.items()]
        ]
        flags += ["-fharden-memory"] if self.memory else []
        flags += ["-fharden-memory=single-core"] if self.single_core else []
        flags += ["-fharden-control-flow"] if self.control_flow else []
        return flags + ([f"-fharden-rates={self.rates}"] if self.rates else [])


def harden(file: Path | str, hardening: Hardening | None = None, *, cflags: Sequence[str] = ()) -> Optimised:
    """The hardened IR of a C or IR file, and the remarks. An optimiser must not follow: it merges copies."""
    hardening = hardening or Hardening()
    return optimise(file, cflags=[*hardening.flags(), *cflags])
