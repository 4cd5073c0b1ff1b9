"""Backward slices within one function: what a value is chosen from, or computed from."""

from burnish.ir.graph import reachable
from burnish.ir.model import BINARY, Function, Instruction
from burnish.ir.values import CASTS, Value

_COMPUTED = BINARY | CASTS | {"getelementptr", "icmp", "select"}


def arms(value: Value) -> list[Value]:
    """What a phi or select chooses from."""
    is_choice = isinstance(value, Instruction) and value.opcode in ("phi", "select")
    return value.operands[value.opcode == "select" :] if is_choice and isinstance(value, Instruction) else []


def choices_of(value: Value) -> set[Value]:
    """The value, and all that it may be a copy of."""
    return reachable([value], arms)


def inputs_of(value: Value) -> set[Value]:
    """The value, and all that it is computed from, back to phis, loads and calls."""
    return reachable([value], computed_from)


def computed_from(value: Value) -> list[Value]:
    return value.operands if isinstance(value, Instruction) and value.opcode in _COMPUTED else []


def results_of(function: Function) -> set[Value]:
    """What it may return, without the choices on the way."""
    returned = (value for end in function.having(["ret"]) for value in end.operands)
    return {each for each in reachable(returned, arms) if not arms(each)}
