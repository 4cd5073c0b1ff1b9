"""Generates the fast path of each operation: Python source for operands that are neither poison nor uninitialised.

It raises TypeError on poison, on undefined behaviour, and on any Indeterminate lane that it does more than move.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import cast

from burnish.ir.model import FAST_MATH, LANE_MOVERS
from burnish.ir.types import FloatType, IntType, Type
from burnish.semantics.floating import NUMERIC
from burnish.semantics.interpreter.data import Datum, is_compound
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.operations import apply
from burnish.semantics.python_codegen import HELPERS, PYTHON, PythonExpr, render, variable
from burnish.semantics.table import Lane, Operation, lane_types

#: Takes an instruction and the data of its inputs.
Rule = Callable[..., Datum]

_FUNCTION = """
def make(general):
 def rule({parameters}):
  try:
   {fast}
   return result
  except TypeError: return general({parameters})
 return rule
"""
_MAX_LANES = 128
_OPERAND = re.compile(r"\bX(\d)\b")
#: Their source either applies an operator to a lane, or gives it back as it is where that is right.
_STRICT = frozenset(["add", "sub", "mul", "and", "or", "xor", "icmp", "trunc", "zext", "sext", "bitcast", "select"])


def has_fast_path(machine: Machine, op: Operation) -> bool:
    """Not for a huge aggregate, nor where the machine makes choices of its own."""
    if machine.explores and (op.name in NUMERIC or op.flags & FAST_MATH):
        return False
    return all(0 < len(lane_types(type)) <= _MAX_LANES for type in (op.type, *op.operand_types))


@lru_cache(maxsize=1 << 12)
def fast_function(op: Operation) -> Callable[[Rule], Rule]:
    """From the general rule, makes one that tries the fast path first. Data after the operands are only passed on."""
    names = [f"x{place}" for place in range(len(op.operand_types))]
    fast = "\n   ".join(line.format(*names, result="result") for line in fast_path(op, (None,) * len(names)))
    scope = dict(HELPERS)
    exec(_FUNCTION.format(parameters=", ".join(["at", *names, "*rest"]), fast=fast), scope)
    return cast(Callable[[Rule], Rule], scope["make"])


@lru_cache(maxsize=1 << 14)
def fast_path(op: Operation, constants: tuple[int | None, ...]) -> tuple[str, ...]:
    """Lines with `{0}`, `{1}`... for the operands, and `{result}`."""
    operands = list(map(_lanes, range(len(constants)), op.operand_types, constants))
    result = apply(PYTHON, op, [tuple(Lane(lane, PYTHON.false) for lane in lanes) for lanes in operands])
    flaw = PYTHON.any(*(lane.poison for lane in result.lanes), result.undefined)
    statements, (*values, test) = render([*(lane.value for lane in result.lanes), flaw])
    statements.append(f"{{result}} = [{', '.join(values)}]" if is_compound(op.type) else f"{{result}} = {values[0]}")
    if flaw is not PYTHON.false:
        statements.append(f"if {test}: raise TypeError")
    unpacking = [
        f"{', '.join(lane.template for lane in lanes)}, = X{place}"
        for place, lanes in enumerate(operands)
        if is_compound(op.operand_types[place])
    ]
    probes = _probes(op, [lane for lanes in operands for lane in lanes], statements)
    return tuple(_OPERAND.sub(r"{\1}", line) for line in [*unpacking, *probes, *statements])


def _lanes(place: int, type: Type, constant: int | None) -> list[PythonExpr]:
    """A pointer is only ever moved, so any width serves for it."""
    widths = [lane.bits if isinstance(lane, IntType | FloatType) else 1 for lane in lane_types(type)]
    if is_compound(type):
        return [variable(f"x{place}_{lane}", bits) for lane, bits in enumerate(widths)]
    return [variable(f"X{place}", widths[0]) if constant is None else PYTHON.const(constant, widths[0])]


def _probes(op: Operation, lanes: list[PythonExpr], statements: list[str]) -> list[str]:
    """Statements that raise on an Indeterminate in the lanes that the operation itself may not touch."""
    if op.name in LANE_MOVERS and op.name != "select":
        return []
    is_strict = op.name in _STRICT and not op.flags & FAST_MATH
    touched = set(re.findall(r"\w+", " ".join(statements))) if is_strict else set()
    return [f"+{lane.template}" for lane in lanes if lane.constant is None and lane.template not in touched]
