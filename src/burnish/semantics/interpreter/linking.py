"""Resolves a call's target, and checks the call against its type."""

from burnish.ir.attributes import Attributes
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.types import VOID, Type
from burnish.semantics.interpreter.data import NOWHERE, Datum
from burnish.semantics.interpreter.exceptions import Undefined, require_defined
from burnish.semantics.interpreter.machine import Machine


def function_at(machine: Machine, pointer: Datum) -> Function:
    require_defined("a call goes through", pointer)
    block, offset = machine.memory.resolve(pointer)
    if offset or not isinstance(block.maker, Function):
        what = "a null pointer" if block is NOWHERE else "a pointer to something that is not a function"
        raise Undefined(f"a call goes through {what}")
    return block.maker


def called_function(machine: Machine, call: Instruction, pointer: Datum) -> Function:
    """A call without a prototype has another type than its callee, so what must agree is what is passed."""
    assert call.site is not None
    callee = function_at(machine, pointer)
    passed, expected = tuple(argument.type for argument in call.arguments), callee.signature.parameters
    fits = (passed[: len(expected)] if callee.variadic else passed) == expected and call.type in (
        VOID,
        callee.result_type,
    )
    if callee.is_definition and not fits:
        raise Undefined(f"'{callee.name}' has the type {callee.signature}, but is called as {call.site.signature}")
    return callee


def copied_arguments(machine: Machine, function: Function) -> dict[Argument, tuple[Type, int]]:
    return {each: copied for each in function.arguments if (copied := copied_type(machine, each.attributes))}


def copied_type(machine: Machine, attributes: Attributes) -> tuple[Type, int] | None:
    """The type and alignment of the copy, for a `byval` argument."""
    if "byval" not in attributes:
        return None
    type = machine.module.parse_type(attributes["byval"])
    return type, int(attributes.get("align", 0)) or machine.layout.alignment(type)
