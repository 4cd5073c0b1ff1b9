"""Values that must do without copies, which could differ in a working program or would change its use of stack."""

from collections.abc import Iterator

from burnish.ir.cfg import CFG
from burnish.ir.clone import may_return_twice
from burnish.ir.model import Instruction
from burnish.ir.values import Value
from burnish.semantics.determinism import is_repeatable


def before_setjmp(cfg: CFG) -> set[Value]:
    """All that may be live across a call that returns twice.

    After `longjmp`, a copy in a register has its old value and one on the stack may have a newer.
    """
    values: set[Value] = set()
    for call in filter(may_return_twice, cfg.index):
        values.update(cfg.function.arguments, call.block.instructions[: call.block.instructions.index(call)])
        for block in cfg.dominators.ancestors(call.block):
            if block is not call.block:
                values.update(block.instructions)
    return values


def is_tail_call(call: Instruction) -> bool:
    """Its result must go straight to the caller, or the call would keep its frame and deep recursion overflow."""
    *body, terminator = call.block.instructions[-2:]
    if call.opcode != "call" or body != [call] or is_repeatable(call):
        return False
    if terminator.opcode == "br" and not terminator.operands and "tail" in call.flags:
        *phis, terminator = terminator.targets[0].instructions
        return terminator.opcode == "ret" and [phi.opcode for phi in phis] in ([], ["phi"])
    return terminator.opcode == "ret" and bool(call.flags & {"tail", "musttail"})


def tail_returns(cfg: CFG) -> Iterator[Instruction]:
    """The phis and returns that pass on the results of tail calls. Other results are checked before they get there."""
    for block in cfg.order:
        if block.successors and len(block.instructions) > 1 and is_tail_call(block.instructions[-2]):
            yield from block.successors[0].instructions
