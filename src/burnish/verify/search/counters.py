"""Induction variables at a cut point: their strides and limits, as expressions of the certificate."""

from collections.abc import Iterator
from itertools import product

from burnish.analysis.induction import inductions
from burnish.ir.cfg import Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Instruction
from burnish.ir.types import PTR
from burnish.ir.values import Value, Zero
from burnish.smt.bdd import Cond
from burnish.verify.kernel.certificate import Expression, Ranking, Slot
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.induction import COUNT_BITS, Cut, cell_at
from burnish.verify.kernel.run import Run
from burnish.verify.kernel.terms.graph import linear_form
from burnish.verify.kernel.terms.nodes import Node, signed
from burnish.verify.search.loop_alignment import phis_behind

#: A counter may start from that of a loop around it, and is followed through this many.
_MOST_DEPTH = 2
COUNT = Expression("count")


def apply(operator: str, *operands: object) -> Expression:
    return Expression(operator, operands)


def now(slot: Slot) -> Expression:
    return apply("now", slot)


def first(slot: Slot) -> Expression:
    return apply("first", slot)


def start_of(cut: Cut, slot: Slot) -> Node:
    return cell_at(slot, cut.start).value


def strides(cut: Cut) -> dict[Slot, int]:
    """The constant by which each counter moves from one arrival at the cut to the next."""
    layout, factor = cut.run.context.objects.layout, cut.step.factor if cut.step and cut.is_source else 1
    counters = (each for each in inductions(cut.loop).values() if layout.bits(each.phi.type) <= COUNT_BITS)
    return {Slot(each.phi): each.stride * factor for each in counters if each.stride is not None}


def is_signed(cut: Cut, counter: Slot) -> bool:
    """Whether it seems to count as a signed number."""
    return "nsw" in inductions(cut.loop)[counter.value].next.flags


def limits(cut: Cut) -> dict[Node, Slot]:
    """What the loop's variables are compared with, that the loop does not change."""
    loop, found = cut.loop, dict[Node, Slot]()
    for item in loop.instructions():
        if item.opcode == "icmp" and any(phis_behind(loop, value) for value in item.operands):
            for value in item.operands:
                if value in cut.invariant and not isinstance(value, Zero):
                    found.setdefault(start_of(cut, Slot(value)), Slot(value))
    return found


def counted(cut: Cut, slot: Slot, stride: int) -> Expression:
    """A counter's value, from the count of iterations."""
    return apply("add", first(slot), apply("times", apply("resize", COUNT, start_of(cut, slot).bits), stride))


def following_values(cut: Cut) -> list[Node]:
    """Those of its counters after the arbitrary iteration."""
    return [cut.evaluate(counted(cut, *each), cut.following({})).term for each in strides(cut).items()]


def keeps_object(loop: Loop, phi: Value) -> bool:
    """Whether a pointer phi only ever moves within the object that it enters the loop with."""
    assert isinstance(phi, Instruction)

    def bases(value: Value) -> list[Value]:
        if not isinstance(value, Instruction) or value is phi or not loop.defines(value):
            return []
        operands = value.operands
        return {"getelementptr": operands[:1], "phi": operands, "select": operands[1:]}.get(value.opcode, [])

    again = [value for value, origin in zip(phi.operands, phi.targets, strict=True) if origin in loop]
    return phi.type is PTR and all(value is phi or bases(value) for value in reachable(again, bases))


def rankings(cut: Cut) -> Iterator[Ranking]:
    """A variable itself, or a counter's distance from its limit. Counters come first."""
    for each in (cut, *([cut.partner] if cut.partner else [])):
        paces = strides(each)
        for slot in sorted(
            (slot for slot in each.header_slots if not slot.is_object), key=lambda slot: slot not in paces
        ):
            stride = paces.get(slot, 0)
            orders = ("ugt", "sgt") if stride > 0 else ("ult", "slt") if stride else ("ugt", "sgt", "ult", "slt")
            yield from (Ranking(now(slot), order) for order in orders)
            bits = start_of(each, slot).bits
            ends = (limit for node, limit in limits(each).items() if stride and node.bits == bits)
            for limit, ahead in product(ends, (0, stride)):
                distance = apply("sub", first(limit), apply("add", now(slot), apply("const", ahead, bits)))
                yield Ranking(apply("times", distance, 1 if stride > 0 else -1), "ult")


def final_counts(cut: Cut) -> Iterator[Expression]:
    """How many iterations go before the one that leaves the loop, if a counter's limit says."""
    for (slot, stride), (node, limit), short in product(strides(cut).items(), limits(cut).items(), (1, 0)):
        if abs(stride) == 1 and node.bits == start_of(cut, slot).bits:
            ends = (apply("resize", first(end), COUNT_BITS, is_signed(cut, slot)) for end in (limit, slot))
            yield apply("sub", apply("times", apply("sub", *ends), stride), apply("const", short, COUNT_BITS))


class WidenedCounters:
    """Writes a narrow counter that is widened as a sum over the count of iterations, where it has not wrapped."""

    def __init__(self, run: Run) -> None:
        self._run, self._terms = run, run.context.terms
        #: Each widened counter, with that sum.
        self.sums: dict[Node, Node] = {}
        #: The widened values that the solver has once failed to write so.
        self._wrapping: set[Node] = set()

    def in_counts(self, guard: Cond, part: Node, depth: int = 0) -> Node:
        terms, facts = self._terms, self._run.facts
        if not self.sums:
            return part
        if part.kind == "cases" and any(arm.kind in ("sext", "zext") for arm in part.operands):
            return terms.cases((test, self._sum_in_counts(guard & test, arm, depth)) for test, arm in terms.arms(part))
        effort = Effort.NONE if part in self._wrapping else Effort.SEARCH
        for counter, offset in self._counters_near(part):
            total = self.sums[counter]
            if facts.proves(guard, terms.eq(counter, total), effort) and facts.proves(
                guard, terms.eq(part, terms.plus(total, offset)), effort
            ):
                return terms.plus(
                    total if depth == _MOST_DEPTH else self._sum_in_counts(guard, total, depth + 1), offset
                )
            self._wrapping.add(part)
        return part

    def _sum_in_counts(self, guard: Cond, value: Node, depth: int) -> Node:
        parts, constant = linear_form(value)
        total = self._terms.like(value, constant)
        for part, factor in parts.items():
            total = self._terms.scaled_sum(total, self.in_counts(guard, part, depth), factor)
        return total

    def _counters_near(self, wide: Node) -> list[tuple[Node, int]]:
        """The widened counters that it seems to be a constant away from, each with how far."""
        found = []
        for counter in self.sums:
            if (counter.kind, counter.bits, counter.leaves) == (wide.kind, wide.bits, wide.leaves):
                narrow, other = wide.operands[0], counter.operands[0]
                if narrow.bits == other.bits and (gap := self._terms.sub(narrow, other)).is_constant:
                    found.append((counter, signed(gap.data, gap.bits)))
        return sorted(found, key=lambda each: abs(each[1]))[:2]
