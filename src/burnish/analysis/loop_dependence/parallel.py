"""Whether a loop can run in parallel: the probability of a loop-carried dependence, and its causes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from burnish.analysis.induction import trip_bound
from burnish.analysis.loop_dependence.memory import Conflicts
from burnish.analysis.loop_dependence.scalar import Carried, Cause
from burnish.analysis.pointers.alias_probability import Dependences
from burnish.analysis.pointers.analysis import PointsTo
from burnish.analysis.pointers.findings import percentage
from burnish.analysis.pointers.probabilities import RARE
from burnish.analysis.pointers.program import Procedure
from burnish.findings import Finding
from burnish.ir.cfg import Loop
from burnish.ir.debuginfo import loop_position
from burnish.ir.model import Function

_CAUSES_KEPT = 5
_MOST_CONTEXTS = 8
#: Below this probability a loop is worth a run-time test.
_UNLIKELY = 0.2
_SHORT_LOOP = 10_000


@dataclass(frozen=True, kw_only=True)
class Parallelism(Finding):
    kind: ClassVar[str] = "parallel"

    #: That, in one run of the loop, an iteration depends on another: the largest among the causes.
    probability: float
    #: The likeliest first.
    causes: tuple[Cause, ...]
    #: The variables that only accumulate, and so need no order.
    reductions: tuple[str, ...]


def parallel_loops(analysis: PointsTo) -> Iterator[Parallelism]:
    """One finding for each loop of each function that can run."""
    dependences = Dependences(analysis)
    for function in analysis.program.procedures:
        yield from parallel_loops_of(dependences, function)


def parallel_loops_of(dependences: Dependences, function: Function) -> Iterator[Parallelism]:
    procedure = dependences.analysis.program.procedures[function]
    for loop in procedure.cfg.loops if function in dependences.analysis.instances else ():
        carried = Carried(procedure, loop)
        causes = list(carried.causes())
        causes += list(_through_memory(dependences, procedure, loop, causes))
        causes = sorted(dict.fromkeys(causes), key=lambda cause: -cause.probability)[:_CAUSES_KEPT]
        probability = causes[0].probability if causes else 0.0
        yield Parallelism(
            position=loop_position(loop),
            function=function.name,
            message=_message(causes, carried.reductions),
            priority=_priority(procedure, loop) if probability < _UNLIKELY else 0.0,
            probability=probability,
            causes=tuple(causes),
            reductions=carried.reductions,
        )


def _priority(procedure: Procedure, loop: Loop) -> float:
    """Threads pay for a nest, seldom for a single loop, and never for one that is short or may leave early."""
    if len(loop.exits) > 1:
        return 0.0
    if loop.children:
        return 0.3
    trips = trip_bound(procedure.cfg, loop)
    return 0.0 if trips is not None and trips < _SHORT_LOOP else 0.1


def _through_memory(dependences: Dependences, procedure: Procedure, loop: Loop, known: list[Cause]) -> Iterator[Cause]:
    """The causes of each context, weighted by how often it runs."""
    runs = dependences.analysis.chances.runs
    contexts = sorted(dependences.analysis.instances[procedure.function], key=runs.__getitem__, reverse=True)
    total = sum(runs[instance] or RARE for instance in contexts)
    probabilities: dict[Cause, float] = {}
    for instance in contexts[:_MOST_CONTEXTS]:
        causes = sorted(Conflicts(dependences, instance, loop).causes(known), key=lambda each: each.probability)
        for cause, probability in {replace(each, probability=0.0): each.probability for each in causes}.items():
            probabilities[cause] = probabilities.get(cause, 0.0) + probability * (runs[instance] or RARE) / total
    yield from (replace(cause, probability=min(probability, 1.0)) for cause, probability in probabilities.items())
    if skipped := sum(runs[instance] or RARE for instance in contexts[_MOST_CONTEXTS:]):
        yield Cause(
            max([RARE, *probabilities.values()]) * skipped / total,
            "it differs for a rare caller, which was not examined",
            loop_position(loop),
        )


def _message(causes: list[Cause], reductions: tuple[str, ...]) -> str:
    given = f", as a reduction over {' and '.join(reductions)}" if reductions else ""
    if not causes:
        return f"this loop can run in parallel{given}"
    probability = causes[0].probability
    if probability < _UNLIKELY:
        return f"this loop can probably run in parallel{given}, unless {causes[0].message} ({percentage(probability)})"
    verdict = "cannot" if probability > 0.999 else "may not be able to"
    return f"this loop {verdict} run in parallel: {causes[0].message} ({percentage(probability)})"
