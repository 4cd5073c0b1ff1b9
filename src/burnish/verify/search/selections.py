"""Guesses the invariant of a vectorised search, in which each lane keeps its own last match, or notes any.

For the first, the code after the loop says how the lanes give the source's variable. What it would compute is taken to
be that variable in every iteration.
"""

from collections.abc import Iterator
from typing import NamedTuple

from burnish.ir.cfg import Loop
from burnish.ir.model import Instruction
from burnish.ir.types import I1, IntType, Type, VectorType
from burnish.ir.values import ConstInt, Value
from burnish.semantics.operations import intrinsic_name, operands_of
from burnish.verify.kernel.certificate import Clause, Expression, NotPoison, Slot
from burnish.verify.kernel.induction import Cut, cell_at
from burnish.verify.search import counters
from burnish.verify.search.counters import apply, first, now, start_of
from burnish.verify.search.reductions import EXTREMES, combined


class Selection(NamedTuple):
    """A variable of the source, the lanes that stand for it, and its value in terms of them."""

    variable: Slot
    lanes: list[Slot]
    value: Expression

    @property
    def equation(self) -> Expression:
        return apply("eq", now(self.variable), self.value)

    def clauses(self, cut: Cut) -> Iterator[Clause]:
        """A lane holds what it started with, or else a value that a counter has passed since."""
        yield from map(NotPoison, (self.variable, *self.lanes))
        rising = [slot for slot, stride in counters.strides(cut).items() if stride > 0]
        for lane in (lane for lane in self.lanes if _is_number(lane.value.type.scalar)):
            yield apply("compare", "sge", now(lane), first(lane))
            for counter in (each for each in rising if start_of(cut, each).bits == start_of(cut, lane).bits):
                yield apply("compare", "slt", now(lane), now(counter))
        yield self.equation


def _is_number(type: Type) -> bool:
    return isinstance(type, IntType) and type is not I1


def keeping_phis(loop: Loop) -> dict[Value, Instruction]:
    """The phis that each iteration keeps or else overwrites, by the `select` that decides."""
    nexts = {phi: phi.incoming(loop.latches[0]) for phi in loop.header.phis if _is_number(phi.type.scalar)}
    return {
        value: phi
        for phi, value in nexts.items()
        if isinstance(value, Instruction) and value.opcode == "select" and phi in value.operands[1:]
    }


def selections(cut: Cut) -> Iterator[Selection]:
    yield from _last_match(cut)
    yield from _any_match(cut)


def _any_match(cut: Cut) -> Iterator[Selection]:
    """The source sets a variable to a constant on a match, where each lane of the target notes that it had one."""
    source = cut.partner
    lanes = [slot for slot in cut.header_slots if slot.value.type is not I1 and slot.value.type.scalar is I1]
    if not lanes or source is None or source.next is None:
        return
    has_match = apply("any", *(apply("eq", now(lane), apply("const", 1, 1)) for lane in lanes))
    for slot in source.header_slots:
        before, after = (cell_at(slot, each.values).value for each in (source.any, source.next))
        others = [arm for arm in after.operands if arm is not before]
        if after.kind == "cases" and len(others) == 1 and others[0].is_constant:
            value = apply("ite", has_match, apply("const", others[0].data, after.bits), first(slot))
            yield Selection(slot, lanes, value)
            return


def _last_match(cut: Cut) -> Iterator[Selection]:
    kept = list(keeping_phis(cut.partner.loop).values()) if cut.partner else []
    vectors = {value: phi for value, phi in keeping_phis(cut.loop).items() if isinstance(phi.type, VectorType)}
    if len(kept) != 1 or isinstance(kept[0].type, VectorType) or not vectors:
        return
    slots = {value: [each for each in cut.header_slots if each.value is phi] for value, phi in vectors.items()}
    known, result = {value: list(map(now, lanes)) for value, lanes in slots.items()}, None
    for item in (item for _, block in cut.loop.exits for item in block.instructions):
        if lanes := _translated(item, known):
            known[item] = lanes
            result = lanes[0] if item.type is kept[0].type else result
    if result:
        yield Selection(Slot(kept[0]), [lane for lanes in slots.values() for lane in lanes], result)


def _translated(item: Instruction, known: dict[Value, list[Expression]]) -> list[Expression] | None:
    """Each of its lanes, if its operands are known and the certificate has a word for it."""

    def lanes_of(value: Value) -> list[Expression]:
        if isinstance(value, ConstInt):
            return [apply("const", value.value, value.type.bits)]
        return known.get(value, [])

    name, operands = intrinsic_name(item) or item.opcode, list(map(lanes_of, operands_of(item)))
    if not any(each in known for each in operands_of(item)) or not all(operands):
        return None
    # A comparison is a truth value, of which only `select` can make a number.
    if any(each.type.scalar is I1 for each in operands_of(item)[name == "select" :]):
        return None
    lanes, last = zip(*operands, strict=False), operands_of(item)[-1]
    if name in EXTREMES:
        return [combined(name, list(each)) for each in lanes]
    if (reduced := name.removeprefix("vector.reduce.")) in EXTREMES:
        return [combined(reduced, operands[0])]
    if name == "mul" and isinstance(last, ConstInt):
        return [apply("times", operands[0][0], last.value)]
    words = {"add": ("add",), "sub": ("sub",), "select": ("ite",), "icmp": ("compare", item.predicate)}
    return [apply(*words[name], *each) for each in lanes] if name in words and item.type.scalar is item.type else None
