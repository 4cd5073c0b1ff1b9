"""Where blocks may lie: each is aligned, none wraps around, and two that are alive at once do not overlap."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from burnish.semantics.value_attributes import misaligned
from burnish.smt.solver import Term
from burnish.verify.encoding.pointers import FIRST_PRIVATE, OUTSIDE
from burnish.verify.encoding.run import Local, Run
from burnish.verify.encoding.world import Extent, World


class Rule(NamedTuple):
    holds: Term
    #: The run's own blocks that it speaks of.
    locals: tuple[int, ...]


def local_rules(run: Run) -> Iterator[Rule]:
    alg, world, may_free = run.alg, run.world, run.world.may_free
    for local in run.locals.values():
        if local.number >= FIRST_PRIVATE:
            continue
        start, extent = local.extent.start, _occupied(run, local)
        sound = alg.all(alg.nonzero(start), alg.not_(misaligned(alg, start, local.align)), alg.ule(*extent))
        yield Rule(sound, (local.number,))
        for when, number in local.neighbours:
            apart = extent.is_apart_from(alg, _occupied(run, run.locals[number]))
            yield Rule(alg.implies(when, apart), (local.number, number))
        for block, other in list(world.blocks.items()):
            # What has been freed may be allocated again, by either party.
            reusable = (local.mortal and block in world.late_blocks) or (local.heap and may_free)
            present = alg.all(world.traits(block).alive, alg.not_(world.traits(block).heap) if reusable else alg.true)
            yield Rule(alg.implies(present, extent.is_apart_from(alg, other)), (local.number,))


def tame_rules(run: Run) -> Iterator[Term]:
    """A counterexample does not rest on a block's lying where a dead one did, nor on a pointer that cannot exist."""
    hidden = [symbol.number for symbol in run.world.symbols.by_number.values() if symbol.is_only_named]
    for block in dict.fromkeys(access.pointer.block for access in run.accesses):
        if run.pointers.origins(block) == {OUTSIDE}:
            yield from (run.alg.not_(run.alg.equals(block, number)) for number in hidden)
    for local in run.locals.values():
        if local.number < FIRST_PRIVATE:
            yield from (_occupied(run, local).is_apart_from(run.alg, other) for other in run.world.blocks.values())


def _occupied(run: Run, local: Local) -> Extent:
    start, end = local.extent
    return Extent(start, run.alg.ite(local.exists, end, start))


def outside_rules(world: World, *, tame: bool) -> Iterator[Term]:
    """With `tame`, also what only keeps a counterexample simple."""
    alg = world.alg
    for (one, first), (other, second) in combinations(list(world.blocks.items()), 2):
        symbols = [world.symbols.by_number.get(alg.number(block) or 0) for block in (one, other)]
        traits = world.traits(one), world.traits(other)
        present = [alg.ne(one, other)] + ([] if tame else [traits[0].alive, traits[1].alive])
        if not tame and (one in world.late_blocks or other in world.late_blocks):
            present.append(alg.not_(alg.all(traits[0].heap, traits[1].heap)))
        if not tame and any(symbol and symbol.mergeable for symbol in symbols):
            present.append(alg.any(traits[0].writable, traits[1].writable))
        yield alg.implies(alg.all(*present), first.is_apart_from(alg, second))
    for fresh in world.fresh_blocks if tame else ():
        for block in world.blocks:
            if not world.pointers.is_case_of(block, fresh):
                yield alg.ne(block, fresh)
        yield alg.ult(world.pointers.block(1), fresh)
