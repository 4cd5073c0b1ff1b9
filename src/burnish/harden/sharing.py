"""Which instructions under a budget can share a vote. A further run may come late, so nothing may write in between."""

from collections.abc import Collection, Iterator

from burnish.ir.model import Block, Function, Instruction
from burnish.ir.values import Value
from burnish.semantics.effects import effects_of

#: The runs of votes that wait occupy registers.
_MOST_VOTES = 4


def only_users(function: Function) -> Iterator[tuple[Instruction, Instruction]]:
    """Each instruction that could be voted on together with its only user, and that user.

    A user that can trap is left out: one wrong address or divisor would end the program before the vote.
    """
    users = function.users()
    for block in function.blocks:
        recent: set[Value] = set()
        for user in block.instructions:
            effects = effects_of(user)
            for operand in () if effects.may_trap else user.operands:
                if isinstance(operand, Instruction) and operand in recent and len(users[operand]) == 1:
                    yield operand, user
            recent.add(user)
            if not effects.is_removable:
                recent.clear()


def deferrable(block: Block, voted: Collection[Instruction]) -> Iterator[Instruction]:
    """Those of `voted` whose result is not needed before the next of them, so that one branch can check both."""
    waiting: list[Instruction] = []
    for instruction in block.instructions:
        if waiting and (
            any(each in waiting for each in instruction.operands) or not effects_of(instruction).is_removable
        ):
            waiting = []
        if instruction in voted:
            yield from waiting[-1:]
            waiting = [*waiting, instruction] if len(waiting) + 1 < _MOST_VOTES else []
