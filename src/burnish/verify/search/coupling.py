"""Coupling invariants: guesses each variable of the target's loop as a function of the source's state at the cut."""

import re
from collections.abc import Hashable, Iterator
from itertools import islice, product
from typing import NamedTuple

from burnish.ir.model import Instruction
from burnish.ir.types import PTR, VectorType
from burnish.ir.values import Aggregate, ConstInt, Value
from burnish.verify.kernel.certificate import Definition, Lockstep, Slot
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.induction import COUNT_BITS, Cut, cell_at, slots
from burnish.verify.kernel.terms.graph import linear_form
from burnish.verify.search import counters
from burnish.verify.search.counters import COUNT, apply, first, now, start_of
from burnish.verify.search.houdini import Guesses, key_of
from burnish.verify.search.reductions import split_reductions
from burnish.verify.search.samples import Samples
from burnish.verify.search.selections import selections


def own_definitions(guesses: Guesses, cut: Cut) -> Iterator[Definition]:
    """Of a loop by itself. Counters follow from the count of iterations, and variables that start alike stay alike.

    The second is guessed only if the target seems to have dropped one of the two.
    """
    strides, leaders = counters.strides(cut), list[Slot]()
    is_plain = cut.step is not None and not cut.step.looks_ahead
    kept = set(_namesakes(cut.step).values()) if cut.step else set()
    for slot in cut.header_slots:
        options = []
        if slot.is_object and counters.keeps_object(cut.loop, slot.value):
            options = [first(slot)]
        elif slot in strides and _is_better_counted(cut, slot, strides[slot]):
            options = [counters.counted(cut, slot, strides[slot])]
        elif cut.step and not is_plain and not cut.partner:
            alike = (other for other in leaders if start_of(cut, other) is start_of(cut, slot))
            options = [now(other) for other in alike if not {slot.value, other.value} <= kept]
        standing = (each for option in options if guesses.stands(key_of(cut), each := Definition(slot, option)))
        if definition := next(standing, None):
            yield definition
        else:
            leaders.append(slot)


def _namesakes(step: Lockstep) -> dict[Value, Value]:
    """The source's phi for each of the target's that has its name. LLVM adds digits when it makes a phi anew."""
    found: dict[Value, Value] = {}
    olds = sorted(step.source.header.phis, key=lambda phi: len(phi.name))
    for old, new in product(olds, step.target.header.phis):
        if new.name and not new.name.isdigit() and re.fullmatch(rf"{re.escape(old.name)}\d*", new.name):
            found[new] = old
    return found


def _is_better_counted(cut: Cut, counter: Slot, stride: int) -> bool:
    """Whether it helps to see it as a sum over the count of iterations. Else it is one unknown, which costs less."""
    start, step, is_pointer = start_of(cut, counter), cut.step, counter.value.type is PTR
    if step is None or cut.partner:
        return step is None
    # Where its low bits are zero, an optimiser may turn `i + 1` into `i | 1`.
    if step.factor > 1 or not (is_pointer or (stride | start.ones) & 1):
        return True
    is_chosen = any(part.kind == "cases" for part in linear_form(start)[0])
    # The target may have widened a narrow counter, which is then known by the count alone.
    has_narrow = any(start_of(cut, each).bits < COUNT_BITS for each in counters.strides(cut))
    return step.looks_ahead and not is_chosen and (start.is_constant or is_pointer or has_narrow)


class _Link(NamedTuple):
    """The target's slot is `scale` times the source's, resized, and perhaps shifted by what they differ at first."""

    #: None stands for the count of iterations.
    source: Slot | None
    is_signed: bool = False
    scale: int = 1
    is_shifted: bool = False


class Coupling:
    def __init__(self, guesses: Guesses, samples: Samples, cut: Cut) -> None:
        assert cut.partner is not None and cut.step is not None
        self._namesakes = _namesakes(cut.step)
        self._guesses, self._samples, self._cut, self._source = guesses, samples, cut, cut.partner
        self._terms, self._strides = cut.run.context.terms, counters.strides(cut.partner)
        self._chosen: dict[Slot, list[_Link]] = {}
        source = self._source
        positions = [position.values for position in (source.first, source.any, source.next) if position]
        common = (value for value in source.first.values if all(value in values for values in positions))
        self._slots = [slot for value in common for slot in slots(value, source.first.values[value])]
        histories = {tuple(cell_at(slot, each).value for each in positions): slot for slot in reversed(self._slots)}
        #: A value that only repeats an earlier one is not worth a run of its own.
        self._distinct = [slot for slot in self._slots if self._is_phi(slot) or slot in histories.values()]

    def definitions(self) -> Iterator[Definition]:
        own = {each.slot: each for each in own_definitions(self._guesses, self._cut)}
        splits = [each for each in split_reductions(self._cut) if self._stands(each.equation, *each.definitions())]
        accumulators = {slot for each in splits for slot in each.accumulators}
        accumulators.update(lane for each in selections(self._cut) for lane in each.lanes)
        for slot in sorted((s for s in self._cut.header_slots if s not in accumulators), key=lambda s: s.is_object):
            yield from self._guess(slot) or ([own[slot]] if slot in own else [])
        for reduction in splits:
            yield from islice(
                (each for each in reduction.definitions() if self._holds_on_entry(each, Effort.SEARCH)), 1
            )

    def _stands(self, *guesses: Hashable) -> bool:
        return all(self._guesses.stands(self._cut.loop, each) for each in guesses)

    def _holds_on_entry(self, definition: Definition, effort: Effort) -> bool:
        cut = self._cut
        return cut.run.proves(cut.definition_goals(definition, cut.first.state.guard, cut.on_entry), effort)

    def _definition(self, slot: Slot, link: _Link) -> Definition:
        if slot.is_object and link.source:
            return Definition(slot, now(link.source), True)
        bits = start_of(self._cut, slot).bits
        value, start = (now(link.source), first(link.source)) if link.source else (COUNT, apply("const", 0, bits))
        value, start = (
            apply("times", apply("resize", each, bits, link.is_signed), link.scale) for each in (value, start)
        )
        return Definition(
            slot, apply("add", value, apply("sub", first(slot), start)) if link.is_shifted else value, True
        )

    def _guess(self, slot: Slot) -> list[Definition]:
        """The first that holds on entry, with all others that give the same value."""
        cut, found, value = self._cut, list[Definition](), None
        for link in self._objects(slot) if slot.is_object else self._candidates(slot):
            definition = self._definition(slot, link)
            if not self._stands(definition) or (found and not self._is_phi(link.source)):
                continue
            term, is_namesake = cut.evaluate(definition.value, cut.arbitrary).term, self._is_namesake(link.source, slot)
            effort = Effort.NONE if found else Effort.FULL if is_namesake else Effort.UNFOLD
            if (not found or term is value) and self._holds_on_entry(definition, effort):
                found.append(definition)
                value = term
                self._chosen.setdefault(slot, []).append(link)
                self._guesses.likely.update([definition] * is_namesake)
        return found

    def _is_namesake(self, source: Slot | None, slot: Slot) -> bool:
        return source is not None and source.lane == slot.lane and self._namesakes.get(slot.value) is source.value

    def _objects(self, slot: Slot) -> Iterator[_Link]:
        """A pointer most likely has the object of the pointer that it has the address of."""
        for link in self._chosen.get(slot._replace(is_object=False), ()):
            if link.source and (partner := link.source._replace(is_object=True)) in self._slots:
                yield _Link(partner)
        if not counters.keeps_object(self._cut.loop, slot.value):
            yield from self._candidates(slot)

    def _is_phi(self, slot: Slot | None) -> bool:
        return slot is not None and slot.value in self._source.loop.header.phis

    def _candidates(self, slot: Slot) -> Iterator[_Link]:
        """The likeliest first: the same name, the same start, the same stride."""
        start, stride = start_of(self._cut, slot), self._stride(slot)
        ranked = [
            option
            for source in self._distinct
            if source.is_object == slot.is_object
            for is_signed in ((False, True) if start_of(self._source, source).bits < start.bits else (False,))
            if (option := self._ranked(slot, _Link(source, is_signed), stride))
        ]
        if stride is not None:
            narrower = (pace for each, pace in self._strides.items() if start_of(self._source, each).bits < start.bits)
            is_widened = start.bits == self._source.count.bits and stride in narrower
            ranked.append((0.5 if is_widened else 5, _Link(None, scale=stride, is_shifted=True)))
        return (link for _, link in sorted(ranked, key=lambda pair: pair[0]))

    def _ranked(self, slot: Slot, link: _Link, stride: int | None) -> tuple[float, _Link] | None:
        """The link, perhaps scaled or shifted, with a penalty."""
        assert link.source is not None
        source, start, terms = link.source, start_of(self._cut, slot), self._terms
        origin, pace, is_phi = start_of(self._source, source), self._strides.get(source), self._is_phi(source)
        if not is_phi and cell_at(source, self._source.any.values).value is origin:
            return None
        is_namesake, is_as_wide = self._is_namesake(source, slot), origin.bits == start.bits
        is_taken = any(self._is_namesake(source, other) for other in self._cut.header_slots)
        penalty = (not is_as_wide) + 4 * (not is_phi) + (-8 if is_namesake else 5 * is_taken)
        penalty += (pace is None) != (stride is None)
        gap = terms.sub(start, terms.resize(origin, start.bits, link.is_signed))
        if stride and not is_phi and origin is start and self._moves_by(source, stride):
            return 0, link
        if stride and pace and stride != pace:
            return None if stride % pace else (penalty + 3, link._replace(scale=stride // pace, is_shifted=True))
        if gap.most == 0 or not any(self._samples.of(gap)) or (is_namesake and not gap.is_constant):
            return penalty, link
        if (stride and pace) or (is_phi and gap.is_constant and is_as_wide):
            return penalty + (3 if stride else 9), link._replace(is_shifted=True)
        return (penalty + 10, link) if is_phi and is_as_wide and not gap.is_constant else None

    def _moves_by(self, slot: Slot, stride: int) -> bool:
        source = self._source
        moved = self._terms.plus(cell_at(slot, source.any.values).value, stride)
        return source.next is not None and cell_at(slot, source.next.values).value is moved

    def _stride(self, slot: Slot) -> int | None:
        """Of a counter, or of one lane of a vector of counters."""
        if not isinstance(slot.value.type, VectorType):
            return counters.strides(self._cut).get(slot)
        assert isinstance(slot.value, Instruction)
        total, value = 0, slot.value.incoming(self._cut.loop.latches[0])
        while isinstance(value, Instruction) and value.opcode == "add" and isinstance(value.operands[1], Aggregate):
            lane = value.operands[1].members[slot.lane]
            total, value = total + (lane.signed if isinstance(lane, ConstInt) else 0), value.operands[0]
        return total if value is slot.value else None
