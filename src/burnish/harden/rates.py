"""The inputs of a budget: how likely each operation is to give a wrong result, and what it costs."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.ir.model import Instruction
from burnish.ir.types import IntType, PointerType, VectorType
from burnish.ir.values import CASTS
from burnish.semantics.determinism import holds_float, is_plain
from burnish.semantics.operations import intrinsic_name

FORMAT_VERSION = 1
#: The geometric program's bound, p(4p)^t, falls with t only below this.
HIGHEST_RATE = 0.25
#: The probability that one gate upsets a result in one cycle.
_GATE_CYCLE = 1e-20
#: So that a rate times the scale is finite.
_LARGEST_NUMBER = 1e100


@dataclass(frozen=True)
class FunctionalUnit:
    """A kind of circuit. Its default rate is proportional to its rough size and to the time that it holds a value."""

    operations: frozenset[str]
    gates: int
    cycles: int
    #: The time that one more run adds, in units of an addition's.
    cost: int = 1


def _unit(operations: str, gates: int, cycles: int, cost: int = 1) -> FunctionalUnit:
    return FunctionalUnit(frozenset(operations.split()), gates, cycles, cost)


_MOVES = "freeze select fneg fabs copysign bswap extractelement insertelement shufflevector extractvalue insertvalue"
_CONVERSIONS = "fptrunc fpext fptoui fptosi uitofp sitofp"
UNITS = {
    "logic": _unit(" ".join(["and or xor", _MOVES, *CASTS.difference(_CONVERSIONS.split())]), 64, 1),
    "shift": _unit("shl lshr ashr fshl fshr", 400, 1),
    "adder": _unit("add sub icmp getelementptr", 600, 1),
    "load": _unit("load", 600, 1, cost=2),
    "multiplier": _unit("mul smul.with.overflow umul.with.overflow", 25_000, 3, cost=2),
    "divider": _unit("udiv sdiv urem srem fdiv frem sqrt", 10_000, 15, cost=12),
    "float-adder": _unit(f"fadd fsub fcmp {_CONVERSIONS}", 8_000, 3, cost=2),
    "float-multiplier": _unit("fmul fma fmuladd", 25_000, 4, cost=2),
}
_UNIT_OF = {operation: name for name, unit in UNITS.items() for operation in unit.operations}
#: They cannot be repeated, and by default do not fail.
_CONTROL = {"store": "store", "br": "branch", "switch": "branch"}
_DEFAULTS = {name: unit.gates * unit.cycles * _GATE_CYCLE for name, unit in UNITS.items()}
_DEFAULTS |= {"store": 0.0, "branch": 0.0, "voter": 0.0}


@dataclass(frozen=True)
class Rates:
    """For each unit or operation, the probability that one lane of one execution has a flipped bit."""

    table: Mapping[str, float]
    origin: str

    @staticmethod
    def load(path: Path | None) -> "Rates":
        if path is None:
            return Rates(_DEFAULTS, "the default rates")
        return Rates(_read_table(path), f"the rates in {path}")

    def of(self, instruction: Instruction) -> float:
        operation, unit = _classify(instruction)
        types = [value.type for value in (instruction, *instruction.operands)]
        lanes = max(type.count if isinstance(type, VectorType) else 1 for type in types)
        rate = self.table.get(operation, self.table[unit]) * lanes if unit else 0.0
        if rate >= HIGHEST_RATE:
            raise InputError(f"under {self.origin}, a '{operation}' fails too often for any vote: {rate:g}")
        return rate

    @property
    def voter(self) -> float:
        return self.table["voter"]


def _classify(instruction: Instruction) -> tuple[str, str | None]:
    """An intrinsic that is not listed counts as an addition of its kind. Calls, phis and markers compute nothing."""
    operation = intrinsic_name(instruction) or instruction.opcode
    if operation in _UNIT_OF or operation in _CONTROL:
        return operation, _UNIT_OF.get(operation) or _CONTROL[operation]
    if intrinsic_name(instruction) and is_plain(instruction.type):
        return operation, "float-adder" if holds_float(instruction.type) else "adder"
    return operation, None


def run_cost(instruction: Instruction) -> int:
    unit = _classify(instruction)[1]
    return UNITS[unit].cost if unit in UNITS else int(instruction.opcode != "phi")


def comparison_cost(instruction: Instruction) -> int:
    """Of comparing one more run with the first. Floats and vectors must leave their registers for a branch."""
    return 2 if isinstance(instruction.type, IntType | PointerType) else 4


def _read_table(path: Path) -> dict[str, float]:
    def refuse(cause: str) -> InputError:
        return InputError(cause, Position(str(path)))

    try:
        document = tomllib.loads(read_bytes(path).decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError) as error:
        raise refuse(f"this is not TOML in UTF-8: {error}") from None
    if document.pop("version", None) != FORMAT_VERSION:
        raise refuse(f"a file of rates needs 'version = {FORMAT_VERSION}'")
    scale, rates = document.pop("scale", 1), document.pop("rates", {})
    if document or not isinstance(rates, dict):
        raise refuse("a file of rates holds only 'version', 'scale' and the table [rates]")
    for name, number in [("scale", scale), *rates.items()]:
        if name != "scale" and name not in _DEFAULTS and name not in _UNIT_OF:
            raise refuse(f"'{name}' is no operation, and none of {', '.join(_DEFAULTS)}")
        if isinstance(number, bool) or not isinstance(number, int | float) or not 0 <= number <= _LARGEST_NUMBER:
            raise refuse(f"'{name}' needs a number that is not negative, and at most {_LARGEST_NUMBER:g}")
    return {name: rate * scale for name, rate in (_DEFAULTS | rates).items()}
