"""Loops that fill or copy an array, an element each time round: the guess at what they have written so far.

The guess is an invariant like any other. It holds on entry, where it is empty, and the next iteration must keep it.
"""

from __future__ import annotations

from dataclasses import dataclass

from burnish.ir.model import Instruction
from burnish.verify.simulation.agreement import chunk_refines
from burnish.verify.simulation.cuts import Cut, LoopWalker, phis_behind
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.memory import Chunk, Copy, Fill, Memory, Place
from burnish.verify.simulation.nodes import Node


@dataclass(frozen=True)
class Sweep:
    walker: LoopWalker
    before: Memory
    #: The element that is written first, and the byte that fills it or the element that it is copied from.
    first: Place
    origin: Fill | Place
    is_downward: bool

    def element(self, first: Place, count: Node) -> Place:
        """The one that is `count` elements on."""
        terms = self.walker.terms
        step = -first.size.data if self.is_downward else first.size.data
        return first._replace(address=terms.scaled_sum(first.address, terms.resize(count, first.size.bits), step))

    def stretch(self, first: Place, count: Node) -> Place:
        """The first `count` elements together."""
        terms = self.walker.terms
        lowest = self.element(first, terms.plus(count, -1)) if self.is_downward else first
        return lowest._replace(size=terms.times(terms.resize(count, first.size.bits), first.size.data))

    def memory(self, count: Node) -> Memory:
        """After `count` iterations."""
        content: Fill | Place | Copy = self.origin
        if isinstance(content, Place):
            content = Copy(self.before, *self.stretch(content, count)[:2])
        return self.walker.memories.write(self.before, self.stretch(self.first, count)._replace(tag=None), content)

    def is_extended(self, count: Node, place: Place, content: Chunk) -> bool:
        """Whether `memory(count + 1)` refines what a store makes of `memory(count)`, where control now is.

        It does if the store is to the next element, the guess for that element refines what is stored, and the size
        of the stretch does not wrap round.
        """
        walker, terms, size = self.walker, self.walker.terms, self.first.size
        element, guard = self.element(self.first, count), walker.state.guard
        if place.size is not size or place.object is not element.object:
            return False
        guessed = walker.memories.read(self.memory(terms.like(count, 1)), self.first._replace(tag=None))
        if isinstance(self.origin, Place):
            guessed = walker.memories.read(self.before, self.element(self.origin, count)._replace(tag=None))
        fits = ~terms.uadd_overflows(self.stretch(self.first, count).size, size)
        is_next = walker.facts.proves(guard, terms.eq(place.address, element.address) & fits, Effort.SEARCH)
        return is_next and chunk_refines(walker.round, guard, [content, guessed], Effort.UNFOLD)

    def accesses(self) -> list[tuple[Place, bool]]:
        """Those of the first iteration, each with whether it writes."""
        return [(self.first, True), *([(self.origin, False)] if isinstance(self.origin, Place) else [])]


def guess_sweep(walker: LoopWalker, cut: Cut) -> Sweep | None:
    loop, tags = cut.loop, walker.side.tags
    stores = [item for item in loop.instructions() if item.opcode == "store"]
    if len(stores) != 1 or stores[0].operands[1] in walker.side.frame.private:
        return None
    value, pointer = stores[0].operands
    strides = [stride for slot, stride in cut.strides.items() if slot.value in phis_behind(loop, pointer)]
    known = walker.foreseen(loop, cut.first).values
    stored, at = (known.get(each) if loop.defines(each) else walker.get(each) for each in (value, pointer))
    if not strides or not stored or not at or len(stored) != 1:
        return None
    size = walker.objects.size(walker.objects.layout.store_size(value.type))
    chunk = walker.chunk_of(stored[0])
    origin: Fill | Place = Fill(Chunk(walker.terms.extract(chunk.data, 0, 8), chunk.object, chunk.poison))
    if isinstance(value, Instruction) and value.opcode == "load" and (read := known.get(value.operands[0])):
        origin = Place.at(read[0].value, size, tags.of(value))
    return Sweep(
        walker, cut.first.state.memory, Place.at(at[0].value, size, tags.of(stores[0])), origin, strides[0] < 0
    )
