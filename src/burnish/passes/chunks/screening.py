"""Cheap tests of which loops and instructions chunk motion should analyse at all."""

from burnish.analysis.cost_model import MAY_BE_EXPENSIVE, cycles
from burnish.ir.cfg import Loop
from burnish.ir.model import Instruction, instruction_count
from burnish.semantics.effects import effects_of

#: An instruction of at least this many cycles makes a loop without inner loops worth a look.
_EXPENSIVE = 15
#: How many instructions the change of one loop may add.
GROWTH_OF_A_LOOP = 1500


def is_promising(loop: Loop) -> bool:
    if instruction_count(loop.blocks) > GROWTH_OF_A_LOOP:
        return False
    return bool(loop.children) or any(map(is_expensive, loop.instructions()))


def is_expensive(instruction: Instruction) -> bool:
    is_slow = instruction.opcode in MAY_BE_EXPENSIVE and cycles(instruction) >= _EXPENSIVE
    return is_slow and effects_of(instruction).is_read_only
