"""The goals under which the target's memory refines the source's. Two logs are compared only where they differ."""

import heapq
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from burnish.ir.tbaa import Tag
from burnish.smt.bdd import Cond
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.memory import NOTHING, NUMBER, Base, Chunk, Copy, Memory, Merge, Place, Write
from burnish.verify.kernel.run import Goal, Run
from burnish.verify.kernel.terms.nodes import Node

#: A longer range is compared at one unknown offset, and not byte by byte.
MOST_BYTES = 64


def is_weaker(tag: Tag | None, than: Tag | None) -> bool:
    """Whether a type tag keeps apart no accesses that the other does not."""
    if tag and tag.claimed and not (than and than.shows(tag.claimed)):
        return False
    return tag is None or tag.aliases_all or (than is not None and tag.follows_from(than))


def memory_goals(
    run: Run,
    guard: Cond,
    source: Memory,
    target: Memory,
    counts: Callable[[Node], Cond] | None = None,
    kept: Collection[Node] = (),
) -> Iterator[Goal]:
    """At an event, `counts` says of an object whether it is compared. The types of those that are `kept` always are."""
    context = run.context
    terms, from_c = context.terms, context.assumptions.from_c
    for region, place in _differences(run, guard, source, target):
        if place is None:
            yield region, terms.false
            continue
        counted = region & terms.where(place.object, counts) if counts else region
        if not counted.never:
            yield from range_goals(run, counted, (source, place), (target, place))
        typed = region if place.object in kept else counted
        if (
            context.has_tags
            and (from_c or run.is_proof_of_ir)
            and not typed.never
            and not (from_c and place.object in context.objects.named)
        ):
            yield _type_goal(run, typed, source, target, place)


def _any_byte(run: Run, size: Node) -> Node:
    return run.context.terms.bounded("any byte", size.bits, 0, max(size.most - 1, 0))


def _type_goal(run: Run, guard: Cond, source: Memory, target: Memory, place: Place) -> Goal:
    """That each byte of the place may be read as any type as which the source's may."""
    terms, memories = run.context.terms, run.context.memories
    offset = _any_byte(run, place.size)
    byte = Place(place.object, terms.add(place.address, offset), terms.like(place.size, 1))
    before, after = (memories.last_writes(memories.given(each, guard), byte).items() for each in (source, target))

    def is_no_stricter(old: Write | Base, new: Write | Base) -> bool:
        if isinstance(old, Write) and isinstance(old.content, Copy) and old.content[1:] == old.place[:2]:
            # It only stands for bytes that stay as they were.
            return True
        if isinstance(new, Base):
            return new is old
        tags = [old.place.tag] if isinstance(old, Write) else [None, *(each.tag for each in old.footprints)]
        return any(is_weaker(new.place.tag, tag) for tag in tags)

    fitting = (a & b for old, a in before for new, b in after if is_no_stricter(old, new))
    return guard & terms.ult(offset, place.size), terms.any(*fitting)


def _differences(run: Run, guard: Cond, source: Memory, target: Memory) -> Iterator[tuple[Cond, Place | None]]:
    """Each place that the logs do not write alike, and when. None is a difference that no contents make up for."""
    suspects: dict[Place | None, Cond] = {}
    regions = {(source, target): guard}
    queue = [(0, 0, 0, source, target)]

    def follow(region: Cond, old: Memory, new: Memory) -> None:
        if (old, new) in regions:
            regions[old, new] |= region
        elif not region.never:
            regions[old, new] = region
            heapq.heappush(queue, (-old.number - new.number, old.number, id(old) ^ id(new) << 1, old, new))

    def suspect(region: Cond, place: Place | None) -> None:
        suspects[place] = suspects.get(place, region) | region

    def is_one_place(region: Cond, old: Place, new: Place) -> bool:
        given = run.context.memories.place_given
        return old.untagged == new.untagged or given(old, region) == given(new, region)

    while queue:
        *_, old, new = heapq.heappop(queue)
        region = regions.pop((old, new))
        if old is new:
            continue
        if isinstance(old, Merge):
            for test, part in old.arms:
                follow(region & test, part, new)
        elif isinstance(new, Merge):
            for test, part in new.arms:
                follow(region & test, old, part)
        elif isinstance(old, Write) and isinstance(new, Write) and is_one_place(region, old.place, new.place):
            if not is_weaker(new.place.tag, old.place.tag):
                suspect(region, None)
            elif old.content != new.content and not _stores_as_much(run, region, old, new):
                suspect(region, old.place.untagged)
            follow(region, old.before, new.before)
        elif isinstance(new, Write) and (isinstance(old, Base) or _is_extra(run, new, old)):
            suspect(region, new.place.untagged)
            follow(region, old, new.before)
        elif isinstance(old, Write):
            suspect(region, old.place.untagged)
            follow(region, old.before, new)
        else:
            suspect(region, None)
    return ((region, place) for place, region in suspects.items())


def _stores_as_much(run: Run, guard: Cond, old: Write, new: Write) -> bool:
    if not isinstance(old.content, Chunk) or not isinstance(new.content, Chunk) or not old.content.uniform:
        return False
    return not run.certificate.quantifies and run.proves(
        chunk_goals(run, guard, old.content, new.content), Effort.UNFOLD
    )


def _is_extra(run: Run, new: Write, old: Memory) -> bool:
    """Which of two unlike writes to pass, so that the logs fall into step again. Either would be right."""
    written = run.context.memories.places
    if new.place.untagged not in written(old):
        return True
    return isinstance(old, Write) and old.place.untagged in written(new) and new.number > old.number


def range_goals(run: Run, guard: Cond, source: tuple[Memory, Place], target: tuple[Memory, Place]) -> Iterator[Goal]:
    """Of two places of one size, each in its memory."""
    terms, memories, size = run.context.terms, run.context.memories, source[1].size
    sides = [(memories.relevant(memories.given(memory, guard), place), place) for memory, place in (source, target)]
    if sides[0] == sides[1]:
        return

    def read(offset: Node, count: int) -> list[Chunk]:
        parts = ((log, Place(at.object, terms.add(at.address, offset), terms.like(size, count))) for log, at in sides)
        return [memories.read(*part) for part in parts]

    is_whole = False
    if not size.is_constant or size.data > MOST_BYTES:
        offset = terms.unknown("any offset", size.bits)
        yield from chunk_goals(run, guard & terms.ult(offset, size), *read(offset, 1))
    elif size.data and (is_whole := (whole := read(terms.like(size, 0), size.data))[0].uniform):
        yield from chunk_goals(run, guard, *whole)
    else:
        for at in range(size.data):
            yield from chunk_goals(run, guard, *read(terms.like(size, at), 1))
    if run.is_proof_of_ir and size.most and all(log.undef for log, _ in sides):
        offset = _any_byte(run, size)
        old, new = [(log, Place(at.object, terms.add(at.address, offset), terms.like(size, 1))) for log, at in sides]
        compared = _Span(offset, terms.sub(size, offset)) if is_whole else None
        yield from _reading_goals(run, guard & terms.ult(offset, size), old, new, compared)


class _Span(NamedTuple):
    """How many bytes were written at once: before a byte, and from it on."""

    before: Node
    after: Node


def _reading_goals(
    run: Run, guard: Cond, source: tuple[Memory, Place], target: tuple[Memory, Place], compared: _Span | None
) -> Iterator[Goal]:
    """That the target has not parted a byte from those that the source has from the same reading of undef.

    Each of the target's writes must span one of the source's, unless that lies in what was `compared` as one number.
    """
    terms = run.context.terms

    def spans_any(outer: _Span, spans: list[_Span]) -> Cond:
        margins = (map(terms.sub, outer, inner) for inner in spans)
        return terms.any(*(~terms.any(*map(terms.negative, each)) for each in margins))

    news = list(_histories(run, guard, *target, is_source=False))
    for where, old in _histories(run, guard, *source, is_source=True):
        is_compared = spans_any(compared, old) if compared else terms.false
        for region, new in news if not is_compared.always else ():
            is_kept = is_compared | terms.all(*(spans_any(each, old) for each in new))
            if not is_kept.always and where.meets(region):
                yield where & region & ~run.context.memories.read(*source).poison, is_kept


def _histories(
    run: Run, guard: Cond, memory: Memory, byte: Place, is_source: bool
) -> Iterator[tuple[Cond, list[_Span]]]:
    """Each way in which a byte may have come to vary: when, and by which writes."""
    terms, undef = run.context.terms, run.context.undef
    for last, test in run.context.memories.last_writes(memory, byte).items():
        if (where := guard & test).never or not last.undef:
            continue
        if isinstance(last, Base):
            # Through a `writable` parameter, the source may itself have written back what was there.
            is_writable = any("writable" in each.attributes for each in run.context.source.function.arguments)
            yield from [] if is_source and is_writable else [(where, [])]
            continue
        place, content = last.place, last.content
        if isinstance(content, Chunk) and is_source:
            place = run.stored_with.get((place.untagged, content.data), place)
        offset = terms.sub(byte.address, place.address)
        spans = [] if place.is_whole_object else [_Span(offset, terms.sub(place.size, offset))]
        if isinstance(content, Copy):
            origin = Place(content.object, terms.add(content.address, offset), byte.size)
            earlier = _histories(run, where, content.memory, origin, is_source)
            yield from ((region, spans + more) for region, more in earlier)
            continue
        data = (content if isinstance(content, Chunk) else content.byte).data
        if not run.well_defined.holds(where, data):
            # The target's terms already show which of its stores have tied lanes from one reading.
            is_tied = (place.untagged, data) in run.stored_with or not undef.leaves(data) & ~undef.ties.tied
            yield (where & ~undef.allows_all(data), spans) if is_source else (where, [] if is_tied else spans)


def chunk_goals(run: Run, guard: Cond, source: Chunk, target: Chunk) -> list[Goal]:
    """A pointer may stand for a mere number only if it is copied from memory. The converse never holds."""
    context, guard = run.context, guard & ~source.poison
    if source[:3] == target[:3] or guard.never:
        return []
    terms, objects = context.terms, context.objects
    data, object = (
        terms.eq(terms.given(a, guard), terms.given(b, guard)) for a, b in zip(source[:2], target[:2], strict=True)
    )
    is_null = terms.equals(source.data, 0) if objects.has_one_null and source.data.bits == objects.bits else terms.false
    copied = [terms.sampled.get(each, each) for each in target[:2]]
    may_stand_in = terms.truth(copied[0].kind == "unknown" and copied[0].operands == copied[1].operands != ())
    is_bare = terms.equals(source.object, NOTHING) | (terms.equals(source.object, NUMBER) & may_stand_in)
    defined = guard & ~context.undef.allows_all(source.data)
    return [(defined, data), (defined, object | is_bare | is_null), (guard, ~target.poison)]
