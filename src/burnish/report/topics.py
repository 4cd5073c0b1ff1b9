"""What a reader is told of each kind of finding, and which findings of it may be among the ten."""

import inspect
import math
from dataclasses import dataclass

from burnish.findings import Finding, Remark


@dataclass(frozen=True)
class Topic:
    label: str
    meaning: str
    #: What to change and what that gains, unless each message says so itself.
    advice: str = ""
    #: Below this priority a finding is information, however hot its line.
    least_priority: float = 0.1
    #: The same for the hotness of its line. Without a profile, that is only an estimate.
    least_hotness: float = 0.0
    #: The same for what is left of its priority, by its hotness and by the like findings that are ranked above it.
    least_worth: float = 0.2
    #: Below this priority, a finding counts only where a profile shows that its line is hot.
    needs_profile_below: float = 0.0
    #: A defect matters wherever it is. Anything else matters as far as its line runs.
    is_defect: bool = False


_HOIST = "If it cannot change, compute it once before the loop, and save its cost in all other iterations."

#: In the order in which a line shows them.
TOPICS = {
    "change": Topic(
        "Change",
        "What burnish cc changes, beyond what clang does.",
        "Build with burnish-cc to get this.",
        least_priority=0.4,
        least_hotness=0.5,
    ),
    "leak": Topic("Leak", "A path on which a block loses its last pointer.", is_defect=True),
    "quadratic": Topic(
        "Quadratic",
        "A loop that goes through the same data in each iteration.",
        needs_profile_below=0.25,
        is_defect=True,
    ),
    "cost-rise": Topic(
        "Cost rose",
        "A function whose cost has a bound of higher degree than before.",
        "Move the new work out of its loop, or check that these sizes stay small, to keep the old cost.",
        is_defect=True,
    ),
    "remark": Topic("Not changed", "A change that burnish cc weighed and did not make.", _HOIST, least_priority=0.6),
    "growth": Topic("Cost", "Upper bounds on a function's result and running time.", least_priority=math.inf),
    "heap": Topic("Heap", "What a call of a function can add to the heap.", least_priority=math.inf),
    "loops": Topic(
        "Loop", "Work that a loop repeats, or the line that holds it in the loop.", _HOIST, least_priority=0.6
    ),
    "reloads": Topic(
        "Read again",
        "What a loop loads in every iteration only because a store might change it.",
        "That saves the loads, and may let the loop be vectorised.",
        least_priority=0.5,
        least_hotness=0.8,
    ),
    "parallel": Topic(
        "Parallel",
        "Whether the iterations of a loop depend on each other.",
        "Run it on threads, to divide its time by up to the number of cores.",
        needs_profile_below=math.inf,
    ),
    "likely": Topic(
        "Likely",
        "What nearly always holds: repeated results, constants, shapes and aliases.",
        "Give this profile to burnish cc, which adds a fast path for the likely case where that pays.",
        least_priority=0.4,
        needs_profile_below=math.inf,
    ),
    "pointers": Topic("Pointer", "The objects that a dereference reaches, with their probabilities."),
    "fault-heat": Topic(
        "Fault heat",
        "Where in a function a harmful bit flip is likeliest to fall.",
        "Harden this first, to remove that share of the harm; burnish analyze faults bounds the damage.",
        least_worth=0,
    ),
    "profile": Topic("Profile", "A function that the profile does not fit."),
}


def topic(finding: Finding) -> str:
    """A finding's kind, but with the changes that were made apart from the other remarks."""
    return "change" if isinstance(finding, Remark) and finding.applied else finding.kind


def describe(finding: Finding) -> Topic:
    """A kind of the user's own is described by the docstring of its class."""
    name = topic(finding)
    if name in TOPICS:
        return TOPICS[name]
    return Topic(name, (inspect.getdoc(type(finding)) or name).partition("\n")[0], least_worth=0)
