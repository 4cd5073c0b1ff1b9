"""Guesses that a reduction of the source is split over the target's accumulators, as in a vectorised loop."""

from collections.abc import Callable, Iterator
from functools import partial, reduce

from burnish.ir.graph import reachable
from burnish.ir.model import Instruction
from burnish.ir.values import Constant, Value
from burnish.semantics.operations import intrinsic_name
from burnish.verify.kernel.certificate import Expression, Slot
from burnish.verify.kernel.induction import Cut
from burnish.verify.search.counters import apply, first, now, start_of

_OPERATORS = {"add": "add", "sub": "add", "xor": "xor", "or": "or_", "and": "and_"}
_EXTREMES = {"smax": "sgt", "smin": "slt", "umax": "ugt", "umin": "ult"}
#: What an accumulator may pass through unchanged.
_CARRIERS = ("phi", "select", "bitcast")


def split_reductions(cut: Cut) -> Iterator[tuple[Expression, list[Slot]]]:
    """Each is an invariant that equates a variable of the source with some of the target's, and a list of those."""
    if cut.partner is None:
        return
    for name in (*dict.fromkeys(_OPERATORS.values()), *_EXTREMES):
        totals, slots = (
            [slot for slot in each.header_slots if _reduces(each, slot, name)] for each in (cut.partner, cut)
        )
        if len(totals) != 1 or not slots:
            continue
        bits = start_of(cut.partner, totals[0]).bits
        widths = {slot: start_of(cut, slot).bits for slot in slots}
        if sum(widths.values()) > bits and not any(width % bits for width in widths.values()):
            total, whole = now(totals[0]), _combined(name, _lanes(now, widths, bits))
            if name == "add":
                start = _combined(name, _lanes(first, widths, bits))
                total, whole = apply("sub", total, first(totals[0])), apply("sub", whole, start)
            yield apply("eq", total, whole), slots


def _lanes(when: Callable[[Slot], Expression], widths: dict[Slot, int], bits: int) -> list[Expression]:
    """Intrinsics keep 32-bit lanes in a vector of 64-bit ones."""
    return [
        apply("resize", apply("lshr", when(slot), apply("const", low, width)), bits, False)
        for slot, width in widths.items()
        for low in range(0, width, bits)
    ]


def _combined(name: str, parts: list[Expression]) -> Expression:
    def extreme(a: Expression, b: Expression) -> Expression:
        return apply("ite", apply("compare", _EXTREMES[name], a, b), a, b)

    if name not in _EXTREMES:
        return reduce(partial(apply, name), parts)
    # As a tree, since each step names its operands twice.
    half = len(parts) // 2
    return extreme(_combined(name, parts[:half]), _combined(name, parts[half:])) if half else parts[0]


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
