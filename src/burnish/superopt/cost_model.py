"""What an expression costs on a machine, estimated from the instructions that each operation becomes.

For speed the unit is a quarter of a cycle, and a weight is about the mean of an operation's latency and its number of
micro-operations. For size it is a byte. Nothing is free, so that of two equal programs the shorter one wins.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from burnish.ir.model import Function
from burnish.semantics.expressions import OVERFLOW_TESTS, Apply, Expr, Literal, instructions_in
from burnish.semantics.integers import EDGE_POISON

CYCLE = 4

_X86_LEVELS = {"x86-64": (), "x86-64-v2": ("popcnt",)} | dict.fromkeys(
    ["x86-64-v3", "x86-64-v4"], ("popcnt", "lzcnt", "bmi", "bmi2")
)


class Objective(StrEnum):
    SPEED = "speed"
    SIZE = "size"


@dataclass(frozen=True)
class _Price:
    #: Quarters of a cycle, and machine instructions.
    time: int
    count: int = 1


def _prices(*rows: tuple[str, _Price]) -> dict[str, _Price]:
    return {name: price for names, price in rows for name in names.split()}


_SIMPLE = _Price(CYCLE)
_COMMON = _prices(
    ("freeze", _Price(1, 0)),
    ("trunc", _Price(2, 0)),
    ("zext sext", _Price(3)),
    ("mul", _Price(7)),
    ("umin umax smin smax abs uadd.sat usub.sat", _Price(6, 2)),
    ("ucmp scmp", _Price(10, 3)),
    ("sadd.sat ssub.sat", _Price(14, 4)),
    ("ushl.sat sshl.sat", _Price(20, 5)),
    (" ".join(OVERFLOW_TESTS), _Price(6, 2)),
    ("umul.with.overflow smul.with.overflow", _Price(10, 2)),
)
_X86 = _COMMON | _prices(
    ("udiv urem sdiv srem", _Price(56, 2)),
    ("fshl fshr ctpop ctlz cttz", _Price(7)),
    ("bitreverse", _Price(56, 16)),
)
_ARM = _COMMON | _prices(
    ("udiv sdiv", _Price(32)),
    ("urem srem", _Price(40, 2)),
    ("ctpop", _Price(20, 4)),
    ("cttz", _Price(7, 2)),
)
#: The x86 feature that an operation needs, its price without that, and its price then if zero need not be handled.
_X86_FALLBACKS = {
    "ctpop": ("popcnt", _Price(52, 14), _Price(52, 14)),
    "ctlz": ("lzcnt", _Price(14, 3), _Price(10, 2)),
    "cttz": ("bmi", _Price(10, 2), _Price(7)),
}


@dataclass(frozen=True)
class CostModel:
    """Machines other than x86 and AArch64 are priced as AArch64 is."""

    triple: str = "x86_64-unknown-linux-gnu"
    cpu: str = "x86-64-v3"
    #: As LLVM spells them, such as `+popcnt`. They add to those of the levels `x86-64-v2` and up.
    features: tuple[str, ...] = ()
    objective: Objective = Objective.SPEED

    @classmethod
    def of(cls, function: Function) -> CostModel:
        """For the machine and aim that the function names. One that names no x86 CPU is taken for x86-64-v3."""
        attributes = function.attributes
        triple = function.module.triple or cls.triple
        cpu = attributes.get('"target-cpu"', "").strip('"') or (cls.cpu if triple.startswith("x86_64") else "")
        is_small = "optsize" in attributes or "minsize" in attributes
        return cls(triple, cpu, function.target_features, Objective.SIZE if is_small else Objective.SPEED)

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith(("x86_64", "i386", "i486", "i586", "i686"))

    def has(self, feature: str) -> bool:
        by_level = feature in _X86_LEVELS.get(self.cpu, ()) and f"-{feature}" not in self.features
        return by_level or f"+{feature}" in self.features

    def cost(self, root: Expr, free: Container[Expr] = ()) -> int:
        """Each instruction counts once. Those in `free`, and what only they need, are computed anyway."""
        return sum(map(self.weight, instructions_in(root, stop=free)))

    def weight(self, node: Apply) -> int:
        return _weight(self, node)

    def cycles(self, node: Apply) -> int:
        """The latency, for schedules."""
        return max(1, (2 * self._price(node).time - CYCLE) // CYCLE)

    @property
    def unit(self) -> str:
        return "cycles" if self.objective is Objective.SPEED else "bytes"

    def spell(self, cost: int) -> float:
        """In the `unit`."""
        return cost / CYCLE if self.objective is Objective.SPEED else cost

    def _price(self, node: Apply) -> _Price:
        name, last = node.op.name, node.operands[-1]
        if name in ("udiv", "urem", "sdiv", "srem") and isinstance(last, Literal):
            return _division_by_constant(node, last)
        if name == "trunc" and node.bits == 1:
            return _SIMPLE
        if name in ("fshl", "fshr") and node.operands[0] is node.operands[1]:
            return _SIMPLE if isinstance(last, Literal) else _Price(6)
        if name in ("fshl", "fshr") and not isinstance(last, Literal):
            return _Price(14, 2 if self.is_x86 else 4)
        if self.is_x86 and name in _X86_FALLBACKS and not self.has(_X86_FALLBACKS[name][0]):
            _, general, for_nonzero = _X86_FALLBACKS[name]
            return for_nonzero if EDGE_POISON in node.op.flags else general
        if not self.is_x86 and self.has("cssc") and name in ("ctpop", "cttz", "abs", "umin", "umax", "smin", "smax"):
            return _SIMPLE
        return (_X86 if self.is_x86 else _ARM).get(name, _SIMPLE)


def _division_by_constant(node: Apply, divisor: Literal) -> _Price:
    """LLVM multiplies by a reciprocal."""
    steps = node.op.name.startswith("s") * 2 + node.op.name.endswith("rem") * 2
    if "exact" in node.op.flags:
        return _Price(11, 2)
    base = _Price(5) if divisor.value.bit_count() == 1 else _Price(15, 3)
    return _Price(base.time + CYCLE * steps, base.count + steps)


@lru_cache(maxsize=1 << 14)
def _weight(model: CostModel, node: Apply) -> int:
    price = model._price(node)
    words = -(-max(node.bits, node.operands[0].bits) // 64)
    if model.objective is Objective.SPEED:
        return price.time * words
    immediates = sum(_immediate_bytes(model, operand) for operand in node.operands if isinstance(operand, Literal))
    return max(1, price.count * (3 if model.is_x86 else 4) * words + immediates)


def _immediate_bytes(model: CostModel, constant: Literal) -> int:
    length = constant.signed.bit_length()
    if model.is_x86:
        return 0 if length < 8 else 3 if length < 32 else 10
    is_run_of_ones = (constant.value ^ constant.value << 1).bit_count() <= 2
    return 0 if length <= 12 or is_run_of_ones else 4 * -(-length // 16)
