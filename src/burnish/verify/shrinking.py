"""Steers a search toward a counterexample that is easy to read: defined inputs, small numbers, small live objects."""

from collections.abc import Iterator

from burnish.ir.types import IntType
from burnish.smt.search import Search
from burnish.smt.solver import Answer, Budget, Term
from burnish.verify.encoding.run import Run

#: The solver's work for each wish.
_WORK = 300
_SMALL_OBJECT = 256
_MOST_WISHES = 16


def shrink(search: Search, source: Run, target: Run, deadline: float | None) -> bool:
    """Grant as many wishes as come cheap. The search must have found a model; true if it again holds one."""
    budget, granted, holds_model = Budget(_WORK, deadline), [], True
    for alternatives in list(_wishes(source, target))[:_MOST_WISHES]:
        for wish in alternatives:
            if not (holds_model and search.solver.value(wish)):
                answer = search.find(*granted, wish, budget=budget)
                holds_model = answer is Answer.SAT
            if holds_model:
                granted.append(wish)
                break
    return holds_model or search.find(*granted, budget=Budget(deadline=deadline)) is Answer.SAT


def _wishes(source: Run, target: Run) -> Iterator[list[Term]]:
    """Each is a list of alternatives, best first."""
    alg, world = source.alg, source.world
    lanes = [
        (type, lane, undef)
        for parameter, argument in zip(source.function.arguments, world.arguments, strict=True)
        for type, lane, undef in zip(world.codec.lane_types(parameter.type), *argument, strict=True)
    ]
    events = [call.state.events for call in (*source.calls, *target.calls) if call.is_event]
    yield [alg.not_(alg.any(*(world.does(action, index) for index in events for action in ("write", "free"))))]
    yield [alg.not_(alg.any(*(call.stops for call in (*source.calls, *target.calls) if call.stops is not None)))]
    yield [alg.not_(alg.any(*(lane.poison for _, lane, _ in lanes), *(each.byte.poison for each in world.sightings)))]
    yield [alg.all(*(alg.equals(each.byte.provenance, 0) for each in world.sightings))]
    plain = []
    for block, (start, end) in world.blocks.items():
        traits, small = world.traits(block), alg.ule(alg.sub(end, start), alg.like(start, _SMALL_OBJECT))
        if not block.is_value():
            plain += [traits.alive, traits.writable, small]
        plain.append(alg.ult(end, alg.like(end, 1 << min(world.pointers.address_bits - 1, 16))))
    yield [
        alg.all(*plain),
        alg.all(*(alg.ule(alg.sub(end, start), alg.like(end, 1 << 16)) for start, end in world.blocks.values())),
    ]
    for type, lane, undef in lanes:
        if isinstance(type, IntType) and type.bits > 4:
            within = (
                alg.ult(alg.plus(lane.value, limit), alg.like(lane.value, 2 * limit)) for limit in (4, 64, 1 << 15)
            )
            yield [alg.any(undef, wish) for wish, least in zip(within, (4, 8, 17), strict=True) if type.bits >= least]
