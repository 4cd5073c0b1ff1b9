"""Guessing each variable of the target's loop as a function of the source's state at the cut."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from burnish.ir.cfg import Loop
from burnish.ir.model import Instruction
from burnish.ir.types import VectorType
from burnish.ir.values import Aggregate, ConstInt
from burnish.semantics.table import Lane
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import Round, Values
from burnish.verify.simulation.cuts import Cut, Slot, keeps_object, slots
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.invariants import Check, Guesses, Stage
from burnish.verify.simulation.nodes import Cell, Node


class Link(NamedTuple):
    """The target's slot is `scale` times the source's, resized, and perhaps shifted by what they differ at first."""

    #: None stands for the count of iterations.
    source: Slot | None
    is_signed: bool = False
    scale: int = 1
    is_shifted: bool = False


class Links:
    def __init__(self, round: Round, guesses: Guesses, ours: Cut, theirs: Cut) -> None:
        self._round, self._terms, self._guesses = round, round.world.terms, guesses
        self._ours, self._theirs = ours, theirs
        self._loop: Loop = theirs.loop
        self._chosen: dict[Slot, list[Link]] = {}
        positions = [position.values for position in (ours.first, ours.any, ours.next) if position]
        common = (value for value in ours.first.values if all(value in values for values in positions))
        self._sources = [slot for value in common for slot in slots(value, ours.first.values[value])]
        histories = {tuple(slot.of(values).value for values in positions): slot for slot in reversed(self._sources)}
        #: A value that only repeats an earlier one is not worth a round of its own.
        self._distinct = [slot for slot in self._sources if self._is_phi(slot) or slot in histories.values()]

    def _value(self, slot: Slot, link: Link, values: Values, count: Node) -> Cell:
        terms, start = self._terms, slot.of(self._theirs.first.values).value

        def scaled(at: Values, count: Node) -> Cell:
            value, poison = link.source.of(at) if link.source else Lane(count, terms.false)
            return Lane(terms.times(terms.resize(value, start.bits, link.is_signed), link.scale), poison)

        value, poison = scaled(values, count)
        if link.is_shifted:
            value = terms.add(value, terms.sub(start, scaled(self._ours.first.values, terms.like(count, 0)).value))
        return Lane(value, poison)

    def guess(self, guard: Cond, slot: Slot) -> Cell | None:
        """The slot's value in the arbitrary iteration. All links that give that same value are checked together."""
        ours, start, found = self._ours, slot.of(self._theirs.first.values), None
        for link in self._objects(slot) if slot.is_object else self._candidates(slot):
            if not self._guesses.stands(self._loop, (slot, link)):
                continue
            cell = self._value(slot, link, ours.any.values, ours.count)
            at_entry = self._value(slot, link, ours.first.values, self._terms.like(ours.count, 0))
            if found is None and self._round.facts.refines(guard, at_entry, start, self._effort(slot, link)):
                found, self._chosen[slot] = cell, [link]
                continue
            is_twin = (
                found and found.value is cell.value and at_entry.value is start.value and self._is_phi(link.source)
            )
            if found and is_twin and self._round.facts.refines(guard, at_entry, start, Effort.NONE):
                found = Lane(cell.value, found.poison & cell.poison)
                self._chosen[slot].append(link)
        return found

    def check(self, guard: Cond, following: Values) -> None:
        assert self._ours.next is not None
        for slot, links in self._chosen.items():
            for link in links:
                expected = self._value(slot, link, self._ours.next.values, self._terms.plus(self._ours.count, 1))
                found, effort = slot.of(following), self._effort(slot, link)
                holds = partial(self._round.facts.refines, guard, expected, found, effort)
                stage = Stage.NAMESAKE if self._is_namesake(link.source, slot) else Stage.LINK
                # If the values are the same, the target has added a flag that only a bound can justify.
                leaves = found.poison.leaves if found.value is expected.value else 0
                self._guesses.checks.append(Check(self._loop, (slot, link), holds, stage, leaves))

    def _effort(self, slot: Slot, link: Link) -> Effort:
        """A variable is all but sure to be its namesake."""
        return Effort.FULL if self._is_namesake(link.source, slot) else Effort.UNFOLD

    def _is_namesake(self, source: Slot | None, slot: Slot) -> bool:
        """LLVM adds digits to the name of a phi that it makes anew."""
        if source is None or source.lane != slot.lane or not self._is_phi(source):
            return False
        name, phis = _stem(slot), self._ours.loop.header.phis
        fitting = (phi for phi in phis if re.fullmatch(rf"{re.escape(phi.name)}\d*", name))
        return source.value is max(fitting, key=lambda phi: len(phi.name), default=None) and name != ""

    def _objects(self, slot: Slot) -> Iterator[Link]:
        """A pointer most likely has the object of the pointer that it has the address of."""
        for link in self._chosen.get(slot._replace(is_object=False), ()):
            if link.source and (partner := link.source._replace(is_object=True)) in self._sources:
                yield Link(partner)
        if not keeps_object(self._loop, slot.value):
            yield from self._candidates(slot)

    def _is_phi(self, slot: Slot | None) -> bool:
        return slot is not None and slot.value in self._ours.loop.header.phis

    def _candidates(self, slot: Slot) -> Iterator[Link]:
        """The likeliest first: the same name, the same start, the same stride."""
        terms, samples, ours = self._terms, self._round.world.samples, self._ours
        start, stride = slot.of(self._theirs.first.values).value, self._stride(slot)
        ranked: list[tuple[float, Link]] = []
        for source in (source for source in self._distinct if source.is_object == slot.is_object):
            first, pace, is_phi = source.of(ours.first.values).value, ours.strides.get(source), self._is_phi(source)
            if not is_phi and source.of(ours.any.values).value is first:
                continue
            is_namesake = self._is_namesake(source, slot)
            is_taken = any(self._is_namesake(source, other) for other in self._theirs.header_slots)
            for is_signed in (False, True) if first.bits < start.bits else (False,):
                link, gap = Link(source, is_signed), terms.sub(start, terms.resize(first, start.bits, is_signed))
                penalty = (
                    (first.bits != start.bits)
                    + 4 * (not is_phi)
                    + (-8 if is_namesake else 5 * is_taken)
                    + ((pace is None) != (stride is None))
                )
                is_close = gap.most == 0 or not any(samples.of(gap))
                if stride and not is_phi and first is start and self._moves_by(source, stride):
                    ranked.append((0, link))
                elif stride and pace and stride != pace:
                    if not stride % pace:
                        ranked.append((penalty + 3, link._replace(scale=stride // pace, is_shifted=True)))
                elif is_close or (is_namesake and not gap.is_constant):
                    ranked.append((penalty, link))
                elif (stride and pace) or (is_phi and gap.is_constant and first.bits == start.bits):
                    ranked.append((penalty + (3 if stride else 9), link._replace(is_shifted=True)))
                elif is_phi and first.bits == start.bits and not gap.is_constant:
                    ranked.append((penalty + 10, link))
        if stride is not None:
            is_widened = start.bits == ours.count.bits and any(
                pace == stride and source.of(ours.first.values).value.bits < start.bits
                for source, pace in ours.strides.items()
            )
            ranked.append((0.5 if is_widened else 5, Link(None, scale=stride, is_shifted=True)))
        return (link for _, link in sorted(ranked, key=lambda pair: pair[0]))

    def _moves_by(self, source: Slot, stride: int) -> bool:
        now = source.of(self._ours.any.values).value
        return self._ours.next is not None and source.of(self._ours.next.values).value is self._terms.plus(now, stride)

    def _stride(self, slot: Slot) -> int | None:
        """Of a counter, or of one lane of a vector of counters."""
        if not isinstance(slot.value.type, VectorType):
            return self._theirs.strides.get(slot)
        assert isinstance(slot.value, Instruction)
        total, value = 0, slot.value.incoming(self._loop.latches[0])
        while (
            isinstance(value, Instruction)
            and value.opcode == "add"
            and isinstance(step := value.operands[1], Aggregate)
        ):
            lane = step.members[slot.lane]
            total, value = total + (lane.signed if isinstance(lane, ConstInt) else 0), value.operands[0]
        return total if value is slot.value else None


def _stem(slot: Slot) -> str:
    name = str(getattr(slot.value, "name", ""))
    return "" if name.isdigit() else name
