"""`burnish refine`, called from Python."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from burnish.analysis.fuzzy.follower import follow
from burnish.analysis.fuzzy.refinement import Refinement, Refiner
from burnish.errors import InputError
from burnish.inputs import Form, Sources, load
from burnish.options import DEFAULT_PROFILE


@dataclass(frozen=True)
class Refined:
    findings: list[Refinement]
    #: The program's exit status, if it was started here and ended by itself.
    status: int | None


def refine(
    sources: Sources,
    command: Sequence[str | Path] = (),
    *,
    profile: Path = DEFAULT_PROFILE,
    interval: float = 0.1,
    timeout: float | None = None,
    stdout: IO[str] | None = None,
) -> Refined:
    """Refit the static degrees to what an instrumented program adds to its profile, and save the result there.

    With a command, this runs it. Without, it follows a program that is running already. It ends with the program, after
    `timeout` seconds or at an interrupt, and has saved by then.
    """
    if not 0 < interval < math.inf or (timeout is not None and not timeout > 0):
        raise InputError("the interval and the timeout must be positive numbers of seconds")
    refiner = Refiner(loaded.module for loaded in load(sources, Form()))
    status = follow(refiner, Path(profile), command, interval, timeout, stdout)
    return Refined(list(refiner.findings()), status)
