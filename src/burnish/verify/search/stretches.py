"""Lemmas for an unrolled step, each of which settles a question for all its iterations at once.

The source tests `n == i + 1`, `n == i + 2` and so on, and each of its loads may overlap each store before it. All such
comparisons place one term in neighbouring intervals, so it is enough to prove that the term is outside their hull.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from burnish.smt.bdd import Cond
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.induction import Cut
from burnish.verify.kernel.run import Run
from burnish.verify.kernel.terms.intervals import interval_of
from burnish.verify.kernel.terms.nodes import Node, signed


def prove_hulls(cut: Cut, guard: Cond, midway: Cond, has_remainder: bool) -> None:
    """A loop that leaves its remainder to another is all but sure to pass the tests."""
    run = cut.run
    _exclude(run, guard, midway.given(guard).atoms(), Effort.FULL if has_remainder else Effort.UNFOLD)
    # Where the path compares two ranges, they are all but sure to be apart.
    is_checked = bool(run.certificate.scope_extents())
    _exclude(run, guard & midway, _overlaps(cut), Effort.FULL if is_checked else Effort.UNFOLD)


def _overlaps(cut: Cut) -> Iterator[Node]:
    """The atoms that say if a load of the source's step overlaps an earlier store, where the terms leave that open."""
    assert cut.partner is not None
    source, memories = cut.partner, cut.run.context.memories
    for access in (access for group in cut.run.accesses.values() for access in group):
        is_later = source.next is not None and access.guard.implies(source.next.state.guard)
        if not access.writes and access.guard.implies(source.any.state.guard) and not is_later:
            written = memories.places(memories.relevant(access.memory, access.place))
            yield from (atom for place in written for atom in memories.overlap(place, access.place).atoms())


def _exclude(run: Run, guard: Cond, atoms: Iterable[Node], effort: Effort) -> None:
    terms, ends = run.context.terms, defaultdict[Node, set[int]](set)
    for interval in filter(None, (interval_of(terms, atom) for atom in dict.fromkeys(atoms))):
        low = signed(interval.low % (1 << interval.term.bits), interval.term.bits)
        ends[interval.term].update((low, low + interval.length))
    for term, points in ends.items():
        within = terms.ult(terms.plus(term, -min(points)), terms.like(term, max(points) - min(points)))
        run.facts.proves(guard, ~within, effort)
