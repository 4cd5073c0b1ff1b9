"""Whether the target's memory refines the source's: they are compared only where their histories differ."""

import heapq
from collections.abc import Iterator, Set

from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import Round
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.memory import Base, Chunk, Memory, Merge, Place, Write
from burnish.verify.simulation.nodes import Node

#: A longer stretch is compared at one unknown offset, and not byte by byte.
_MOST_BYTES = 64


def known_place(round: Round, guard: Cond, place: Place, writes: bool = False) -> Place:
    """`place`, with a type by which the source is sure to access it."""
    where: dict[object, Cond] = {}
    for access in (*round.likeliest(place.address, guard), *round.accesses.get(place.address, ())):
        if access.place.tag and access.place[:3] == place[:3] and (access.writes or not writes):
            where[access.place.tag] = where.get(access.place.tag, access.guard) | access.guard
            if guard.implies(where[access.place.tag]):
                return access.place
    return place._replace(tag=None)


def memory_refines(
    round: Round, guard: Cond, source: Memory, target: Memory, effort: Effort, spared: Set[Node] = frozenset()
) -> bool:
    """The objects in `spared` do not count."""
    for region, place in _differences(round, guard, source, target):
        if place is None:
            if not round.facts.excludes(region, effort):
                return False
        elif place.object in spared:
            continue
        elif not stretch_refines(round, region, (source, place), (target, place), effort):
            return False
    return True


def _differences(round: Round, guard: Cond, source: Memory, target: Memory) -> Iterator[tuple[Cond, Place | None]]:
    """Each place that the histories do not write alike, and when. None stands for histories with no common start."""
    suspects: dict[Place | None, Cond] = {}
    regions = {(source, target): guard}
    queue = [(0, 0, source, target)]

    def follow(region: Cond, ours: Memory, theirs: Memory) -> None:
        if (ours, theirs) in regions:
            regions[ours, theirs] |= region
        elif not region.never:
            regions[ours, theirs] = region
            heapq.heappush(queue, (-ours.number - theirs.number, ours.number, ours, theirs))

    def suspect(region: Cond, place: Place | None) -> None:
        suspects[place] = suspects.get(place, region) | region

    while queue:
        _, _, ours, theirs = heapq.heappop(queue)
        region = regions.pop((ours, theirs))
        if ours is theirs:
            continue
        if isinstance(ours, Merge):
            for test, part in ours.arms:
                follow(region & test, part, theirs)
        elif isinstance(theirs, Merge):
            for test, part in theirs.arms:
                follow(region & test, ours, part)
        elif isinstance(ours, Write) and isinstance(theirs, Write) and ours.place[:3] == theirs.place[:3]:
            if ours.content != theirs.content:
                suspect(region, ours.place._replace(tag=None))
            follow(region, ours.before, theirs.before)
        elif isinstance(theirs, Write) and (isinstance(ours, Base) or theirs.number > ours.number):
            suspect(region, theirs.place._replace(tag=None))
            follow(region, ours, theirs.before)
        elif isinstance(ours, Write):
            suspect(region, ours.place._replace(tag=None))
            follow(region, ours.before, theirs)
        else:
            suspect(region, None)
    return ((region, place) for place, region in suspects.items())


def stretch_refines(
    round: Round, guard: Cond, source: tuple[Memory, Place], target: tuple[Memory, Place], effort: Effort
) -> bool:
    """Of two places of one size, each in its memory."""
    terms, memories, size = round.world.terms, round.world.memories, source[1].size
    places = [known_place(round, guard, place) for _, place in (source, target)]
    seen = [
        memories.relevant(memories.given(side[0], guard), at) for side, at in zip((source, target), places, strict=True)
    ]
    if seen[0] is seen[1] and places[0] == places[1]:
        return True

    def read(offset: Node, count: int) -> list[Chunk]:
        parts = (Place(place.object, terms.add(place.address, offset), terms.like(size, count)) for place in places)
        return list(map(memories.read, seen, parts))

    if not size.is_constant or size.data > _MOST_BYTES:
        offset = terms.unknown("any offset", size.bits)
        return chunk_refines(round, guard & terms.ult(offset, size), read(offset, 1), effort)
    if size.data and (whole := read(terms.like(size, 0), size.data))[0].uniform:
        return chunk_refines(round, guard, whole, effort)
    return all(chunk_refines(round, guard, read(terms.like(size, at), 1), effort) for at in range(size.data))


def chunk_refines(round: Round, guard: Cond, chunks: list[Chunk], effort: Effort) -> bool:
    """Bytes that point into an object may stand for a mere number, but not the other way round."""
    source, target = chunks
    terms, guard = round.world.terms, guard & ~source.poison
    data, object = (
        terms.eq(terms.given(a, guard), terms.given(b, guard)) for a, b in zip(source[:2], target[:2], strict=True)
    )
    is_null = terms.equals(source.data, 0) if source.data.bits == round.world.objects.bits else terms.false
    goals = data, object | terms.equals(source.object, 0) | is_null, ~target.poison
    return all(round.facts.proves(guard, goal, effort) for goal in goals)
