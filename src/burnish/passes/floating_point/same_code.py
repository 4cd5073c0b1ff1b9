"""Compares clang's function with the outcome of a replay, by a bisimulation of operands.

The same blocks must have the same effects in the same order, on values that are computed alike. It does not matter
where or how often a pure value is computed, nor what LLVM has noted about it.
"""

import math
import struct
from collections.abc import Sequence
from fractions import Fraction
from typing import TypeVar

from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import FAST_MATH, Block, Function, Instruction, is_instruction
from burnish.ir.module import Module
from burnish.ir.types import DOUBLE, FLOAT
from burnish.ir.values import Aggregate, ConstFloat, Symbol, Value
from burnish.passes.floating_point.operations import FENCE, Kind, as_fused, kind_of
from burnish.passes.floating_point.signed_zeros import tie_winner, winner_first
from burnish.semantics.effects import call_attributes, effects_of
from burnish.semantics.operations import intrinsic_name

T = TypeVar("T")
_LAYOUTS = {FLOAT: ">f", DOUBLE: ">d"}


class _Differs(Exception):
    pass


def is_same_code(clangs: Function, replayed: Function, orders_extrema: bool) -> bool:
    """With `orders_extrema`, each `fmin` and `fmax` of clang's must prefer the operand that the replay has first."""
    try:
        _Comparison(clangs, replayed, orders_extrema).run()
    except _Differs:
        return False
    return True


class _Comparison:
    """In each pair, clang's comes first."""

    def __init__(self, clangs: Function, replayed: Function, orders_extrema: bool) -> None:
        self._modules, self._orders_extrema = (clangs.module, replayed.module), orders_extrema
        self._blocks = dict(_paired(CFG.of(clangs).order, CFG.of(replayed).order))
        self._arguments: dict[Value, Value] = dict(_paired(clangs.arguments, replayed.arguments))
        self._effects: dict[Value, Value] = {}
        for blocks in self._blocks.items():
            self._effects.update(_paired(*map(_effects_in, blocks)))

    def run(self) -> None:
        reachable(self._effects.items(), self._inputs)

    def _inputs(self, pair: tuple[Value, Value]) -> list[tuple[Value, Value]]:
        """What else must be alike for the pair to be."""
        first, second = map(_without_fences, pair)
        if not isinstance(first, Instruction) or not isinstance(second, Instruction):
            leaves = (self._arguments.get(first, first), second)
            _require(len(set(map(_meaning, leaves, self._modules))) == 1)
            return []
        _require(first.type is second.type)
        if first.opcode in ("fadd", "fsub") and intrinsic_name(second) == "fma":
            return [_addends(first, second)]
        _require(_operation(first) == _operation(second) and self._effects.get(first, second) is second)
        if first.opcode == "phi":
            _require(self._blocks[first.block] is second.block)
            edges = [(block, self._blocks[block]) for block in first.targets if block in self._blocks]
            _require(all(other in second.targets for _, other in edges))
            return [(first.incoming(block), second.incoming(other)) for block, other in edges]
        _require([self._blocks[block] for block in first.targets] == list(second.targets))
        if self._orders_extrema and kind_of(first) is Kind.EXTREMUM:
            _require(tie_winner(first) is not None)
            return _paired(winner_first(first), second.arguments)
        start = int(first.callee is not None)
        return _paired(first.operands[start:], second.operands[start:])


def _require(condition: bool) -> None:
    if not condition:
        raise _Differs


def _paired(first: Sequence[T], second: Sequence[T]) -> list[tuple[T, T]]:
    _require(len(first) == len(second))
    return list(zip(first, second, strict=True))


def _addends(total: Instruction, fused: Instruction) -> tuple[Value, Value]:
    """Clang may have made `x + 1.5` of `3 * 0.5 + x`, or `1.5 - x` of `3 * 0.5 + -x`. An exact product does no harm."""
    left, right, addend = fused.arguments
    other, product = total.operands
    if total.opcode == "fsub":
        if not is_instruction(addend, "fneg"):
            raise _Differs
        product, other, addend = other, product, addend.operands[0]
    for x, y, result in zip(*map(_numbers, (left, right, product)), strict=True):
        _require(Fraction(x) * Fraction(y) == result and (x * y).hex() == result.hex())
    return other, addend


def _numbers(constant: Value) -> list[float]:
    """Its lanes, which must be finite."""
    numbers: list[float] = []
    for lane in constant.members if isinstance(constant, Aggregate) else [constant]:
        if not isinstance(lane, ConstFloat) or lane.type not in _LAYOUTS:
            raise _Differs
        numbers += struct.unpack(_LAYOUTS[lane.type], lane.bits.to_bytes(lane.type.bits // 8))
    _require(all(map(math.isfinite, numbers)))
    return numbers


def _effects_in(block: Block) -> list[Instruction]:
    return [item for item in block.instructions if not _is_pure(item)]


def _is_pure(item: Instruction) -> bool:
    if intrinsic_name(item):
        return "speculatable" in call_attributes(item)
    return item.site is None and effects_of(item).is_speculatable


def _operation(item: Instruction) -> tuple[object, ...]:
    kind = (item.opcode, item.predicate, as_fused(item.callee or ""), item.flags & FAST_MATH)
    return (*kind, item.element_type, item.indices, item.detail)


def _without_fences(value: Value) -> Value:
    while isinstance(value, Instruction) and intrinsic_name(value) == FENCE:
        value = value.arguments[0]
    return value


def _meaning(value: Value, module: Module) -> tuple[Value, bool]:
    """LLVM merges and renames private tables, and one that it has made of a `switch` may hold what it has folded."""
    variable = module.variables.get(value.name) if isinstance(value, Symbol) else None
    contents = variable.known_contents if variable and variable.is_local else None
    return (contents, True) if contents else (value, False)
