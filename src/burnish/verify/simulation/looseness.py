"""Where `undef` can matter.

A proof gives each undefined value one arbitrary reading, or makes it poison. That covers a target which reads it once
in each expression, since the source may read the same. It does not cover an instruction that combines two readings,
so there the result is left opaque; nor a use that must be well defined, so there the source must have the same use.
"""

from burnish.ir.cfg import CFG
from burnish.ir.model import Instruction
from burnish.ir.values import Aggregate, Undef, Value
from burnish.semantics.operations import intrinsic_name, operation_of
from burnish.semantics.promises import attribute_promise, result_promise

#: The origins are bits. Parameters have those above these two.
_CONSTANT, _MEMORY = 1, 2
_CHOOSERS = ("phi", "insertelement", "insertvalue")


class Looseness:
    def __init__(self, cfg: CFG, undef_inputs: bool) -> None:
        self._origins: dict[Value, int] = {}
        self._memory = 0
        for index, argument in enumerate(cfg.function.arguments if undef_inputs else ()):
            if not attribute_promise(argument.attributes).noundef and "byval" not in argument.attributes:
                self._origins[argument] = 4 << index
        instructions = [item for block in cfg.order for item in block.instructions]
        while any([self._spread(item) for item in instructions]):  # noqa: C419 - every instruction is to be visited
            pass
        #: The instructions that may combine two readings of one undefined value.
        self.rereading = {item for item in instructions if self._origins.get(item) and self._rereads(item)}
        self.freezes = any(item.opcode == "freeze" and self.is_loose(item.operands[0]) for item in instructions)

    def is_loose(self, value: Value) -> bool:
        return bool(self._origins_of(value))

    def _origins_of(self, value: Value) -> int:
        members = value.members if isinstance(value, Aggregate) else (value,)
        return _CONSTANT if any(isinstance(member, Undef) for member in members) else self._origins.get(value, 0)

    def _spread(self, instruction: Instruction) -> bool:
        before = self._origins.get(instruction, 0), self._memory
        origins = 0
        if instruction.opcode == "store" or intrinsic_name(instruction) == "memset":
            stored = instruction.operands[0] if instruction.opcode == "store" else instruction.arguments[1]
            self._memory |= _MEMORY if self.is_loose(stored) else 0
        elif instruction.opcode == "load":
            origins = 0 if not self._memory or result_promise(instruction).noundef else _MEMORY
        elif instruction.opcode != "freeze" and (instruction.site is None or intrinsic_name(instruction)):
            for operand in instruction.operands:
                origins |= self._origins_of(operand)
        if origins:
            self._origins[instruction] = origins
        return before != (origins, self._memory)

    def _rereads(self, instruction: Instruction) -> bool:
        origins = [self._origins_of(operand) for operand in instruction.operands]
        if instruction.opcode == "select":
            origins = [origins[0], origins[1] | origins[2]]
        if instruction.opcode in _CHOOSERS or not (instruction.opcode == "getelementptr" or operation_of(instruction)):
            return False
        return any(a & b for index, a in enumerate(origins) for b in origins[:index])
