"""Capture tracking, as in LLVM's CaptureTracking: whether a use of a pointer lets other code come by it."""

from collections.abc import Mapping, Sequence

from burnish.ir.graph import reachable
from burnish.ir.model import Instruction
from burnish.ir.values import ConstExpr, Value
from burnish.semantics.effects import argument_attributes

Users = Mapping[Value, Sequence[Instruction]]


def derived_from(pointer: Value) -> list[Value]:
    """The pointers from which this one directly takes its provenance."""
    if isinstance(pointer, Instruction | ConstExpr):
        if pointer.opcode in ("getelementptr", "freeze"):
            return [pointer.operands[0]]
        if pointer.opcode == "phi":
            return list(pointer.operands)
        if pointer.opcode == "select":
            return list(pointer.operands[1:])
    return []


def underlying_objects(pointer: Value) -> list[Value]:
    """The arguments, globals, allocations, loads and so on from which `pointer` may be derived."""
    return [value for value in reachable([pointer], derived_from) if not derived_from(value)]


def captures(user: Instruction, pointer: Value) -> bool:
    """Whether this use may leave a copy of `pointer` somewhere. If the result is derived from it, follow that too."""
    if user.opcode in ("load", "icmp") or pointer in derived_from(user):
        return False
    if user.opcode == "store":
        return user.operands[0] is pointer
    if user.site is None or user.site.bundles or user.operands[0] is pointer:
        return True
    passed = (index for index, argument in enumerate(user.arguments) if argument is pointer)
    return any(argument_attributes(user, index).get("captures") != "none" for index in passed)


def is_captured(origin: Value, users: Users) -> bool:
    """Whether some use in its function captures `origin`, or a pointer derived from it."""

    def derivatives(value: Value) -> list[Value]:
        return [user for user in users.get(value, ()) if value in derived_from(user)]

    return any(captures(user, value) for value in reachable([origin], derivatives) for user in users.get(value, ()))
