"""Steers a search toward a counterexample that is easy to read: defined inputs, small numbers, small live objects."""

from collections.abc import Iterator

from burnish.ir.types import IntType, PointerType
from burnish.smt.cegis import Cegis
from burnish.smt.solver import Answer, Budget, Term
from burnish.verify.encoding.pointers import BLOCK_BITS
from burnish.verify.encoding.run import Run

#: The solver's work for each wish.
_WORK = 2000
_SMALL_OBJECT = 256
_SMALL_NUMBER = 32
_SPACING = 1 << 12
_MOST_WISHES = 16


def shrink(search: Cegis, source: Run, target: Run, deadline: float | None) -> bool:
    """Grant as many wishes as come cheap. The search must have found a model; true if it again holds one."""
    budget, granted, holds_model = Budget(_WORK, deadline), list[Term](), True
    for alternatives in list(_wishes(source, target))[:_MOST_WISHES]:
        for wish in alternatives:
            if not (holds_model and search.solver.value(wish)):
                answer = search.find(*granted, wish, budget=budget)
                holds_model = answer is Answer.SAT
            if holds_model:
                granted.append(wish)
                break
    return holds_model or search.find(*granted, budget=Budget(deadline=deadline)) is Answer.SAT


def ordinary_inputs(source: Run) -> list[Term]:
    """Small numbers, and pointers at fixed addresses. Among these a difference is far quicker to find."""
    alg, world, conditions = source.alg, source.world, []
    for place, (parameter, argument) in enumerate(zip(source.function.arguments, world.arguments, strict=True), 1):
        for type, lane in zip(world.codec.lane_types(parameter.type), argument.lanes, strict=True):
            if isinstance(type, PointerType):
                conditions.append(alg.equals(world.pointers.address(lane.value), place * _SPACING))
            elif isinstance(type, IntType) and type.bits > 8:
                conditions.append(alg.ult(lane.value, alg.like(lane.value, _SMALL_NUMBER)))
    return conditions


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
    yield [alg.all(*(alg.equals(alg.field(each.byte.provenance, 0, BLOCK_BITS), 0) for each in world.sightings))]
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
    starts = [local.extent.start for local in target.locals.values() if local.placement]
    yield [alg.all(*(alg.ult(start, alg.like(start, 1 << min(alg.bits(start) - 1, 16))) for start in starts))]
    for type, lane, undef in lanes:
        if isinstance(type, IntType) and type.bits > 4:
            within = (
                alg.ult(alg.plus(lane.value, limit), alg.like(lane.value, 2 * limit)) for limit in (4, 64, 1 << 15)
            )
            yield [alg.any(undef, wish) for wish, least in zip(within, (4, 8, 17), strict=True) if type.bits >= least]
