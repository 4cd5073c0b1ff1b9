"""Guesses that a reduction of the source is split over the target's accumulators, as in a vectorised loop."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import NamedTuple

from burnish.ir.graph import reachable
from burnish.ir.model import Instruction
from burnish.ir.values import Constant, Value
from burnish.semantics.operations import intrinsic_name
from burnish.verify.kernel.certificate import Definition, Expression, Slot
from burnish.verify.kernel.induction import Cut
from burnish.verify.search.counters import apply, first, now, start_of

_OPERATORS = {"add": "add", "sub": "add", "xor": "xor", "or": "or_", "and": "and_"}
EXTREMES = {"smax": "sgt", "smin": "slt", "umax": "ugt", "umin": "ult"}
#: What an accumulator may pass through unchanged.
_CARRIERS = ("phi", "select", "bitcast")


class Reduction(NamedTuple):
    """A variable of the source, and those of the target that together stand for it."""

    operator: str
    total: Slot
    #: With their widths, which are multiples of the total's.
    accumulators: dict[Slot, int]
    bits: int

    @property
    def equation(self) -> Expression:
        total, whole = now(self.total), self._combined(now)
        return apply("eq", apply("add", total, self._excess) if self.operator == "add" else total, whole)

    def definitions(self) -> list[Definition]:
        """A sum gives its first lane, so that the lanes add up to the source's very term. The simplest comes first."""
        (leader, bits), *others = self.accumulators.items()
        if self.operator != "add" or bits != self.bits:
            return []
        rest = apply("sub", now(self.total), combined("add", _lanes(now, dict(others), bits)))
        return [Definition(leader, each, True) for each in (rest, apply("add", rest, self._excess))]

    @property
    def _excess(self) -> Expression:
        return apply("sub", self._combined(first), first(self.total))

    def _combined(self, when: Callable[[Slot], Expression]) -> Expression:
        return combined(self.operator, _lanes(when, self.accumulators, self.bits))


def split_reductions(cut: Cut) -> Iterator[Reduction]:
    """Several of one kind are taken to have their accumulators in the same order."""
    if cut.partner is None:
        return
    for name in (*dict.fromkeys(_OPERATORS.values()), *EXTREMES):
        totals, slots = (
            [slot for slot in each.header_slots if _reduces(each, slot, name)] for each in (cut.partner, cut)
        )
        if not totals or len(slots) % len(totals) or any(total.lane for total in totals):
            continue
        share = len(slots) // len(totals)
        for at, total in enumerate(totals):
            bits = start_of(cut.partner, total).bits
            widths = {slot: start_of(cut, slot).bits for slot in slots[at * share :][:share]}
            if sum(widths.values()) > bits and not any(width % bits for width in widths.values()):
                yield Reduction(name, total, widths, bits)


def _lanes(when: Callable[[Slot], Expression], widths: dict[Slot, int], bits: int) -> list[Expression]:
    """Intrinsics keep 32-bit lanes in a vector of 64-bit ones."""
    return [
        apply("resize", apply("lshr", when(slot), apply("const", low, width)), bits, False)
        for slot, width in widths.items()
        for low in range(0, width, bits)
    ]


def combined(name: str, parts: list[Expression]) -> Expression:
    def extreme(a: Expression, b: Expression) -> Expression:
        return apply("ite", apply("compare", EXTREMES[name], a, b), a, b)

    if name not in EXTREMES:
        return reduce(partial(apply, name), parts)
    # As a tree, since each step names its operands twice.
    half = len(parts) // 2
    return extreme(combined(name, parts[:half]), combined(name, parts[half:])) if half else parts[0]


def _reduces(cut: Cut, slot: Slot, name: str) -> bool:
    """Whether each iteration combines it with something that it has computed, by that operation alone."""
    loop, phi = cut.loop, slot.value

    def operator(value: Instruction) -> str:
        return intrinsic_name(value) or _OPERATORS.get(value.opcode, value.opcode)

    def inputs(value: Value) -> list[Value]:
        if not isinstance(value, Instruction) or not loop.defines(value) or value in loop.header.phis:
            return []
        return (value.arguments if value.site else value.operands) if operator(value) in (name, *_CARRIERS) else []

    assert isinstance(phi, Instruction)
    behind = reachable([phi.incoming(loop.latches[0])], inputs)
    is_combined = any(isinstance(each, Instruction) and inputs(each) and operator(each) == name for each in behind)
    leaves = (each for each in behind if each is not phi and not inputs(each) and not isinstance(each, Constant))
    return phi in behind and is_combined and any(map(loop.defines, leaves))
