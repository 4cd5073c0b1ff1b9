"""Justifies the alias scopes that a run-time check has earned, where the source has no scopes at all.

Each scope has an extent: a range of addresses that is the same throughout the run. Each access lies within the extents
of its own scopes, and the first of those is apart from the extent of each scope in its `!noalias`. So two accesses
that exclude each other do not overlap.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

from burnish.ir.alias_scopes import has_scopes, listed_scopes
from burnish.ir.model import Instruction
from burnish.ir.types import PTR
from burnish.smt.bdd import Cond
from burnish.verify.kernel.memory import Place
from burnish.verify.kernel.run import Goal
from burnish.verify.kernel.terms.graph import linear_form
from burnish.verify.kernel.terms.nodes import Node, signed
from burnish.verify.kernel.values import ValueExecutor


class ScopeExtents:
    def __init__(self, target: ValueExecutor) -> None:
        self._target, self._terms = target, target.terms
        is_mixed = any(map(has_scopes, target.context.source.function.instructions()))
        self._bounds = {} if is_mixed else dict(target.certificate.scope_extents())
        #: Where accesses begin and end, by their guard and the part of their address that is not constant.
        self._offsets: dict[tuple[Cond, Node], list[int]] = defaultdict(list)

    def goals(self, access: Instruction, place: Place) -> Callable[[], Iterator[Goal]] | None:
        """For an access that the target makes now. None if a scope has no extent."""
        terms, guard = self._terms, self._target.state.guard
        listed = [listed_scopes(access, kind) for kind in ("alias.scope", "noalias")]
        own, others = ([extent for scope in each if (extent := self._extent(scope, access))] for each in listed)
        if not own or not place.size.is_constant or len(own + others) < sum(map(len, listed)):
            return None
        offset = signed(linear_form(place.address)[1], place.address.bits)
        base = terms.plus(place.address, -offset)
        offsets = self._offsets[guard, base]
        offsets += (offset, offset + place.size.data)

        def goals() -> Iterator[Goal]:
            """One goal serves for all the lanes, since it is about the stretch from the lowest to the highest."""
            size = max(offsets) - min(offsets)
            yield guard, terms.truth(not size >> base.bits)
            yield from ((guard, terms.ule(start, end)) for start, end in own + others)
            for start, end in own:
                gap, length = terms.sub(terms.plus(base, min(offsets)), start), terms.sub(end, start)
                yield guard, terms.ule(gap, length) & terms.ule(terms.like(gap, size), terms.sub(length, gap))
            for start, end in others:
                yield guard, terms.ule(own[0][1], start) | terms.ule(end, own[0][0])

        return goals

    def _extent(self, scope: str, access: Instruction) -> tuple[Node, Node] | None:
        """Its start and its end, which are computed once, and before the access."""
        target, cfg = self._target, self._target.side.cfg
        bounds = self._bounds.get(scope, ())
        blocks = [each.block for each in bounds if isinstance(each, Instruction)]
        earlier = set(cfg.dominators.ancestors(access.block)) - {access.block}
        is_fixed = all(block in earlier and block not in cfg.loop_of for block in blocks)
        if not bounds or not is_fixed or any(each.type is not PTR for each in bounds):
            return None
        start, end = (target.defined(target.get(each)[0], "a bound of an alias scope").operands[1] for each in bounds)
        return start, end
