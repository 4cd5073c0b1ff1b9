"""Keeps the source from choosing with knowledge of what a later outside call will do.

What a call does is fixed before the source chooses, and stands for its answer to the target's call. A source that
showed the callee something else could use that answer to go wrong, which would excuse any target.
"""

from collections.abc import Iterator

from burnish.smt.solver import Term
from burnish.verify.refinement import Aim, Refinement


def rules(refinement: Refinement) -> Iterator[Term]:
    """What the source's choices must satisfy."""
    yield from _same_addresses(refinement)
    if any(choice.frozen for choice in refinement.source.choices):
        yield from _same_events(refinement)


def _same_addresses(refinement: Refinement) -> Iterator[Term]:
    """A block that outside code has been shown lies where the target's does."""
    source, target, alg = refinement.source, refinement.target, refinement.source.alg
    for call in (call for call in source.calls if call.is_event):
        for number, escaped in call.state.escaped.items():
            ours, theirs = source.locals[number], target.locals.get(number)
            if ours.placement and theirs and theirs.align >= ours.align:
                shown = alg.all(call.state.guard, escaped, theirs.exists, alg.eq(ours.size, theirs.size))
                yield alg.implies(shown, alg.eq(ours.extent.start, theirs.extent.start))


def _same_events(refinement: Refinement) -> Iterator[Term]:
    """Unless it has gone wrong already, the source makes only calls that the target makes, and shows them the same."""
    source, target, alg = refinement.source, refinement.target, refinement.source.alg
    faults = list(source.faults)
    for ours in (call for call in source.calls if call.is_event):
        matches = (
            alg.all(theirs.state.guard, refinement.call(ours, theirs, Aim.COUNTEREXAMPLE))
            for theirs in target.calls
            if theirs.is_event
        )
        yield alg.any(alg.not_(ours.state.guard), *matches, *faults[: ours.earlier_faults], *target.cuts)
