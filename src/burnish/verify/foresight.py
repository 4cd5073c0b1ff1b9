"""Keeps the source from choosing with knowledge of what a later outside call will do.

What a call does is fixed before the source chooses, and stands for its answer to the target's call. A source that
showed the callee something else could use that answer to go wrong, which would excuse any target.
"""

from collections.abc import Iterator
from itertools import product

from burnish.smt.solver import Term
from burnish.verify.refinement import Refinement


def rules(refinement: Refinement) -> Iterator[Term]:
    """What the source's choices must satisfy."""
    yield from _same_addresses(refinement)
    if any(choice.frozen and choice.origin != "address" for choice in refinement.source.choices):
        yield from _same_arguments(refinement)


def _same_addresses(refinement: Refinement) -> Iterator[Term]:
    """A block that outside code has been shown lies where the target's does."""
    source, target, alg = refinement.source, refinement.target, refinement.source.alg
    for call in (call for call in source.calls if call.is_event):
        for number, escaped in call.state.escaped.items():
            ours, theirs = source.locals[number], target.locals.get(number)
            if ours.placement and theirs and theirs.align >= ours.align:
                shown = alg.all(call.state.guard, escaped, theirs.exists, alg.eq(ours.size, theirs.size))
                yield alg.implies(shown, alg.eq(ours.extent.start, theirs.extent.start))


def _same_arguments(refinement: Refinement) -> Iterator[Term]:
    """Unless the source has gone wrong already."""
    source, target, alg = refinement.source, refinement.target, refinement.source.alg
    faults = list(source.faults)
    for ours, theirs in product(*([call for call in run.calls if call.is_event] for run in (source, target))):
        together = alg.all(alg.eq(ours.state.events, theirs.state.events), refinement.same_callee(ours, theirs))
        if together != alg.false and [each[0] for each in ours.arguments] == [each[0] for each in theirs.arguments]:
            pairs = zip(ours.arguments, theirs.arguments, strict=True)
            same = alg.all(*(refinement.lanes(*given, passed[1]) for given, passed in pairs))
            reached = alg.all(together, ours.state.guard, theirs.state.guard)
            yield alg.any(alg.not_(reached), same, *faults[: ours.earlier_faults])
