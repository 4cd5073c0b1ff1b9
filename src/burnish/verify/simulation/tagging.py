"""Justifying what the target's accesses claim of other accesses.

Two accesses with tags that exclude each other must not overlap. So the target breaks that rule nowhere new if the
source makes each of its tagged accesses too, under a tag that is at least as exclusive. The same goes for
`noalias`, and for a write, which even if it changes nothing claims that no other thread uses its bytes.
"""

from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import Access, Round
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.memory import Place


def source_accesses(round: Round, guard: Cond, place: Place, writes: bool, effort: Effort) -> bool:
    """Whether the source accesses each byte of the place too: under a tag as strict, if it has one."""
    terms, facts = round.world.terms, round.facts

    def vouches(access: Access) -> bool:
        is_as_strict = not place.tag or (access.place.tag and place.tag.follows_from(access.place.tag))
        return bool(is_as_strict) and (access.writes or not writes) and access.guard.meets(guard)

    for accesses in (round.likeliest(place.address, guard), round.accesses.get(place.address, [])):
        same = [access.guard for access in accesses if access.place[:3] == place[:3] and vouches(access)]
        if same and facts.proves(guard, terms.any(*same), min(effort, Effort.SEARCH)):
            return True
    # Otherwise each byte must lie in some such access.
    offset = terms.unknown("any offset", place.size.bits)
    others = [access for group in round.accesses.values() for access in group if vouches(access)]

    def covers(byte: Place) -> Cond:
        return terms.any(
            *(
                access.guard
                & terms.eq(access.place.object, byte.object)
                & terms.ult(terms.sub(byte.address, access.place.address), access.place.size)
                for access in others
            )
        )

    if place.size.is_constant and place.size.data <= 64:
        bytes = (place._replace(address=terms.plus(place.address, at)) for at in range(place.size.data))
        return all(facts.proves(guard, covers(byte), effort) for byte in bytes)
    anywhere = place._replace(address=terms.add(place.address, offset))
    return facts.proves(guard & terms.ult(offset, place.size), covers(anywhere), effort)
