"""Which blocks from outside have been freed, as a history like that of memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from burnish.smt.solver import Term

if TYPE_CHECKING:
    from burnish.verify.encoding.world import World


@dataclass(eq=False)
class Frees:
    """Nothing has been freed. Build one with `World.share`."""

    world: World
    _known: dict[Term, Term] = field(init=False, default_factory=dict)

    def freed(self, block: Term) -> Term:
        if block not in self._known:
            self._known[block] = self._freed(block)
        return self._known[block]

    def _freed(self, block: Term) -> Term:
        return self.world.alg.false


@dataclass(eq=False)
class FreedHere(Frees):
    before: Frees
    when: Term
    block: Term

    def _freed(self, block: Term) -> Term:
        alg = self.world.alg
        return alg.any(self.before.freed(block), alg.all(self.when, self.world.pointers.same_block(block, self.block)))


@dataclass(eq=False)
class FreedOutside(Frees):
    """The outside call with this place in the trace may have freed any heap block."""

    before: Frees
    index: Term

    def _freed(self, block: Term) -> Term:
        alg = self.world.alg
        by_call = alg.all(self.world.traits(block).heap, self.world.frees(self.index, block))
        return alg.any(self.before.freed(block), by_call)


@dataclass(eq=False)
class MergedFrees(Frees):
    condition: Term
    then: Frees
    otherwise: Frees

    def _freed(self, block: Term) -> Term:
        return self.world.alg.branch(self.condition, self.then.freed(block), self.otherwise.freed(block))
