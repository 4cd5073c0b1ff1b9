"""What a reader is told of each kind of finding."""

import inspect
from dataclasses import dataclass

from burnish.findings import Finding
from burnish.report.ranking import topic


@dataclass(frozen=True)
class Topic:
    label: str
    meaning: str
    #: What to do about a finding that ranks high.
    advice: str = ""


#: In the order in which a line shows them.
TOPICS = {
    "change": Topic("Change", "What burnish cc changes, beyond what clang does.", "Build with burnish-cc to get this."),
    "remark": Topic("Not changed", "A change that burnish cc weighed and did not make."),
    "growth": Topic(
        "Cost",
        "Polynomial bounds on a function's result and running time.",
        "Check how large these inputs can be.",
    ),
    "heap": Topic(
        "Heap",
        "What a call of a function can add to the heap.",
        "Check that what it allocates is limited, and is freed.",
    ),
    "loops": Topic(
        "Loop",
        "Work that a loop repeats, or the line that holds it in the loop.",
        "If the result cannot change, compute it once before the loop.",
    ),
    "reloads": Topic(
        "Read again",
        "What a loop loads in every iteration only because a store might change it.",
        "Copy it to a local variable before the loop, or declare the written pointer restrict.",
    ),
    "parallel": Topic(
        "Parallel",
        "Whether the iterations of a loop depend on each other.",
        "If the loop is long, it is a candidate for threads.",
    ),
    "likely": Topic(
        "Likely",
        "What nearly always holds: repeated results, constants, shapes and aliases.",
        "A profile can confirm it, and lets burnish cc act on it.",
    ),
    "pointers": Topic("Pointer", "The objects that a dereference reaches, with their probabilities."),
    "fault-heat": Topic(
        "Fault heat",
        "Where in a function a harmful bit flip is likeliest to fall.",
        "If flips matter to you, harden this first; burnish analyze faults bounds the damage.",
    ),
    "profile": Topic("Profile", "A function that the profile does not fit."),
}


def describe(finding: Finding) -> Topic:
    """A kind of the user's own is described by the docstring of its class."""
    name = topic(finding)
    return TOPICS.get(name) or Topic(name, (inspect.getdoc(type(finding)) or name).partition("\n")[0])
