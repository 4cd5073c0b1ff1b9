"""Guesses where undef flows, and so which loop variables may be undef and which operands the source reads twice."""

from burnish.ir.cfg import Loop
from burnish.ir.model import Function, Instruction
from burnish.ir.values import Aggregate, Undef, Value
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.value_attributes import result_value_attributes, value_attributes_of


class UndefFlow:
    """The values of a function that may derive from undef. Locals are taken to be initialised before they are read."""

    def __init__(self, function: Function, undef_inputs: bool) -> None:
        self._undef_inputs = undef_inputs
        free = (each for each in function.arguments if not value_attributes_of(each.attributes).noundef)
        self._tainted: set[Value] = set(free if undef_inputs else ())
        pending = list(function.instructions())
        while found := {item for item in pending if self._is_reached(item)}:
            self._tainted |= found
            pending = [item for item in pending if item not in found]

    def __contains__(self, value: Value) -> bool:
        if isinstance(value, Aggregate):
            return any(member in self for member in value.members)
        return isinstance(value, Undef) or value in self._tainted

    def _is_reached(self, item: Instruction) -> bool:
        if item.opcode == "load" or (item.site and not intrinsic_name(item)):
            return self._undef_inputs and not result_value_attributes(item).noundef
        return any(operand in self for operand in item.operands)

    def is_stored_in(self, loop: Loop) -> bool:
        return any(item.opcode == "store" and item.operands[0] in self for item in loop.instructions())


def shape_of(item: Instruction) -> tuple[object, ...]:
    """Equal for an instruction of the source and one of the target that an optimiser has made of it."""
    opcode = {"or": "add", "sub": "add", "xor": "add"}.get(item.opcode, item.opcode)
    return opcode, intrinsic_name(item), item.type
