"""Justifies the target's accesses beyond their bounds: type tags (TBAA), `noalias`, and freedom from data races.

A write claims that no other thread uses its bytes, even if it changes nothing, and a tag or a `noalias` parameter
claims that certain other accesses do not overlap it. The source must make an access that claims as much.
"""

from collections.abc import Iterable, Iterator

from burnish.smt.bdd import Cond
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.memory import FIRST_HEAP, Base, Memory, Merge, Place, Write
from burnish.verify.kernel.memory_refinement import MOST_BYTES, is_weaker
from burnish.verify.kernel.run import Access, Goal, Run
from burnish.verify.kernel.terms.nodes import Node


def access_goals(run: Run, guard: Cond, place: Place, writes: bool, region: Node | None = None) -> Iterator[Goal]:
    """That the source accesses each byte of the place too, under a tag as strict, and in the same `region` if given."""
    terms = run.context.terms

    def when(access: Access) -> Cond:
        return access.guard if region is None else access.guard & terms.eq(access.region, region)

    def vouches(access: Access) -> bool:
        return is_weaker(place.tag, access.place.tag) and (access.writes or not writes) and access.guard.meets(guard)

    for accesses in (run.likeliest(place.address, guard), run.accesses.get(place.address, [])):
        same = [when(access) for access in accesses if access.place.untagged == place.untagged and vouches(access)]
        if same and run.facts.proves(guard, terms.any(*same), Effort.SEARCH):
            return
    others = [access for group in run.accesses.values() for access in group if vouches(access)]

    def is_at_place(access: Access) -> Cond:
        own, other = (run.context.memories.place_given(each, guard & access.guard) for each in (place, access.place))
        return when(access) & terms.eq(own.object, other.object) & terms.eq(own.address, other.address)

    alike = [is_at_place(access) for access in others if access.place.size is place.size]
    plain = terms.any(*(test for test in alike if test.leaves & ~guard.leaves == 0))
    if guard.implies(plain) or (alike and run.facts.proves(guard, terms.any(*alike), Effort.UNFOLD)):
        return

    def is_covered(offset: Node) -> Cond:
        address = terms.add(place.address, offset)
        return terms.any(
            *(
                when(each)
                & terms.eq(each.place.object, place.object)
                & terms.ult(terms.sub(address, each.place.address), each.place.size)
                for each in others
            )
        )

    if place.size.is_constant and place.size.data <= MOST_BYTES:
        yield from ((guard, is_covered(terms.like(place.size, at))) for at in range(place.size.data))
    else:
        offset = terms.unknown("any offset", place.size.bits)
        yield guard & terms.ult(offset, place.size), is_covered(offset)


def extent_goals(run: Run, guard: Cond, place: Place, region: Node) -> Iterator[Goal]:
    """That the source shows bytes at or before the place to be there, and bytes at or after it.

    To be in bounds is not enough: the caller's object may have yet to grow, or its pointer may have `inrange`.
    """
    terms, named = run.context.terms, run.context.objects.named
    guard &= terms.where(place.object, lambda each: terms.truth(each not in named and each.least < FIRST_HEAP))

    def shown_by(claims: Iterable[tuple[Cond, Place, Node]]) -> tuple[Cond, Cond]:
        start = end = terms.false
        for where, other, then in (each for each in claims if each[0].meets(guard)):
            where &= terms.eq(other.object, place.object) & (terms.eq(then, region) | terms.equals(then, 0))
            gap = terms.sub(place.address, other.address)
            start |= where & ~terms.negative(gap)
            end |= where & ~terms.negative(terms.sub(other.size, terms.add(gap, place.size)))
        return start, end

    if guard.never or (guard, place, region) in run.dereferenced:
        return
    accesses = (each for group in run.accesses.values() for each in group)
    claims = run.dereferenced + [(a.guard & terms.nonzero(a.place.size), a.place, a.region) for a in accesses]
    near = (each for each in claims if terms.sub(place.address, each[1].address).is_constant)
    if not run.proves(((guard, each) for each in shown_by(near)), Effort.SEARCH):
        yield from ((guard, each) for each in shown_by(claims))


def effective_type_goals(run: Run, guard: Cond, memory: Memory, place: Place, region: Node | None) -> Iterator[Goal]:
    """That the bytes of a typed load in C have its type, where the target has not written them itself.

    A store of the source shows nothing of the type that they had, and nor does a load of what it has stored.
    """
    terms, memories = run.context.terms, run.context.memories

    def is_written(log: Memory, at: Place) -> Cond:
        return terms.any(*(test for last, test in memories.last_writes(log, at).items() if isinstance(last, Write)))

    def shows_type(load: Access) -> Cond:
        covers = terms.eq(load.place.object, place.object) & terms.ult(
            terms.sub(place.address, load.place.address), load.place.size
        )
        is_then = terms.true if region is None else terms.eq(load.region, region)
        where = load.guard & covers & is_then
        return (
            where if where.never else where & ~is_written(load.memory, place._replace(size=terms.like(place.size, 1)))
        )

    def shown_by(accesses: Iterable[Access]) -> Cond:
        loads = (each for each in accesses if not each.writes and is_weaker(place.tag, each.place.tag))
        return terms.any(*(shows_type(load) for load in loads if load.guard.meets(guard)))

    guard &= ~is_written(memory, place)
    if not guard.never and not run.facts.proves(guard, shown_by(run.accesses.get(place.address, [])), Effort.UNFOLD):
        yield guard, shown_by(access for group in run.accesses.values() for access in group)


def reads_same_bytes(run: Run, guard: Cond, load: Access, memory: Memory, place: Place) -> bool:
    """Whether a load of the target from `memory` reads just what this one of the source does, and as legally.

    The source's load passes the writes of other types, since it would be undefined if one wrote its bytes last. The
    target's may pass the same writes, in the same order, and no others. A write that only the source has made so far
    must be known to lie elsewhere, as it is after a run-time check.
    """
    memories, typed = run.context.memories, load.place
    untouched = memories.relevant(memory, place.untagged)
    if isinstance(untouched, Base) and untouched is memories.relevant(load.memory, place.untagged):
        return True
    seen: dict[tuple[Memory, Memory], Cond] = {}
    pending = [(guard, load.memory, memory)]
    while pending:
        region, old, new = pending.pop()
        if old is new or region.implies(seen.get((old, new), run.context.terms.false)):
            continue
        seen[old, new] = seen.get((old, new), region) | region
        if (earlier := memories.before_if_missed(new, place.untagged)) is not None:
            pending.append((region, old, earlier))
        elif (earlier := memories.before_if_missed(old, place.untagged)) is not None:
            pending.append((region, earlier, new))
        elif isinstance(old, Merge):
            pending += [(region & test, part, new) for test, part in old.arms]
        elif isinstance(new, Merge):
            pending += [(region & test, old, part) for test, part in new.arms]
        elif isinstance(old, Write) and isinstance(new, Write) and old.place.untagged == new.place.untagged:
            is_passed = memories.are_apart(old.place, typed)
            if not is_passed and (old.content != new.content or not is_weaker(new.place.tag, old.place.tag)):
                return False
            pending.append((region, old.before, new.before))
        elif (earlier := memories.before_if_missed(old, typed)) is not None:
            pending.append((region, earlier, new))
        elif isinstance(old, Write) and run.facts.proves(region, ~memories.overlap(old.place, place), Effort.NONE):
            pending.append((region, old.before, new))
        else:
            return False
    return True
