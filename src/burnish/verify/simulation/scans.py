"""Loops of the source that look for the end of a string, so that the target may call `strlen` instead.

If every iteration that goes round reads the next byte and finds it neither zero nor poison, and the last reads the
next and finds it zero, then `strlen` reads the same bytes, is defined, and gives the count of iterations.
"""

from collections.abc import Iterator

from burnish.ir.types import I8
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import Measured
from burnish.verify.simulation.cuts import Cut, LoopWalker, is_quiet, phis_behind
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.memory import Place
from burnish.verify.simulation.nodes import Node


def measured(walker: LoopWalker, cut: Cut, goes_round: Cond, count: Node) -> Iterator[Measured]:
    """`goes_round` is of the arbitrary iteration. The last, which `count` went before, must have run."""
    terms, loop, state = walker.terms, cut.loop, cut.first.state
    if not all(map(is_quiet, loop.instructions())) or count.bits != walker.objects.bits:
        return
    known = walker.foreseen(loop, cut.first).values

    def reads(string: Node, offset: Node, is_zero: bool) -> Cond:
        object, address = string.operands
        place = Place(object, terms.add(address, offset), walker.objects.size(1))
        same = (each for each in walker.round.accesses.get(place.address, ()) if each.place[:3] == place[:3])
        byte = walker.cell_at(state.memory, place, I8)
        fits = terms.equals(byte.value, 0) if is_zero else terms.nonzero(byte.value)
        return terms.any(*(each.guard for each in same if each.last is state.last)) & fits & ~byte.poison

    for pointer in (item.operands[0] for item in loop.instructions() if item.opcode == "load" and item.type is I8):
        if pointer in known and pointer not in walker.side.frame.private and phis_behind(loop, pointer):
            string = known[pointer][0].value
            if walker.facts.proves(goes_round, reads(string, cut.count, is_zero=False), Effort.SEARCH):
                yield Measured(state.under(state.guard & reads(string, count, is_zero=True)), string, count)
