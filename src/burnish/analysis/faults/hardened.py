"""The parts of hardened code that the fault model reads in a way of their own. `ir.redundancy` says how they look."""

from itertools import takewhile

from burnish.ir.model import Function, Instruction
from burnish.ir.redundancy import COPIED_LOAD, CORRECTED_COUNTER, FAULT_HANDLER, VOTE_PREFIX
from burnish.ir.values import Symbol


def is_hardened(function: Function) -> bool:
    callees = (instruction.callee or "" for instruction in function.instructions())
    return any(callee == FAULT_HANDLER or callee.startswith(VOTE_PREFIX) for callee in callees)


def is_alarm(call: Instruction) -> bool:
    """A call of the fault handler, or of one of the user's handlers just before it."""
    block = call.block.instructions
    if len(block) < 2 or block[-2].callee != FAULT_HANDLER:
        return False
    place = block[-2].arguments
    return call in takewhile(lambda other: other.site is not None and other.arguments == place, reversed(block[:-1]))


def is_copied_load(instruction: Instruction) -> bool:
    """It is volatile only so that LLVM keeps it."""
    return instruction.opcode == "load" and COPIED_LOAD in instruction.metadata


def counts_corrections(access: Instruction) -> bool:
    """The count is no output of the function."""
    pointer = access.operands[-1]
    return isinstance(pointer, Symbol) and pointer.name == CORRECTED_COUNTER
