"""The fault-free (golden) run, by which every trial is judged, and the verdicts."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

#: How hardened code reports a fault that it has detected, and counts those that it has corrected.
DETECTION = re.compile(rb"^burnish: fault detected.*", re.MULTILINE)
FAULT_HANDLER, CORRECTIONS = "__burnish_fault", "__burnish_corrected"
#: A trial hangs if it does this many times the golden run's work, plus some slack.
HANG_FACTOR = 8
#: CPU seconds for the golden run.
DEFAULT_TIMEOUT = 60.0


class Verdict(StrEnum):
    MASKED = "masked"
    DETECTED = "detected"
    CRASH = "crash"
    HANG = "hang"
    CORRUPTION = "corruption"


@dataclass(frozen=True)
class Golden:
    """What identifies a golden run. Two injectors with equal ones give equal trials."""

    binary: str
    #: A digest of the outputs and of the addresses at which things were loaded.
    behaviour: str
    status: int
    #: The number of instructions executed in the scope, and elsewhere.
    inside: int
    outside: int
    refused_calls: tuple[int, ...]
    counts_corrections: bool
    #: The least CPU time of a run, and that of each timed run. These alone are measured. Firmware has an estimate.
    seconds: float = field(compare=False)
    timings: tuple[float, ...] = field(default=(), compare=False)
    #: For firmware that does not exit: the place at which it waits for ever.
    halts_at: str = field(default="", compare=False)
    #: The address at which the executable is loaded, less the offset that `Binary` gives it.
    base: int = field(default=0, compare=False)
