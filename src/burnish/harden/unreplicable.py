"""Values that must do without copies, which could differ in a working program or would change its use of stack."""

from collections.abc import Iterator
from itertools import filterfalse

from burnish.ir.cfg import CFG
from burnish.ir.clone import may_return_twice
from burnish.ir.model import Block, Instruction
from burnish.ir.redundancy import is_hint, without_hints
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


def tail_call(block: Block) -> Instruction | None:
    """Its result must go straight to the caller, or the call would keep its frame and deep recursion overflow."""
    backwards = filterfalse(is_hint, reversed(block.instructions))
    terminator, call = next(backwards), next(backwards, None)
    if call is None or call.opcode != "call" or not call.flags & {"tail", "musttail"} or is_repeatable(call):
        return None
    if terminator.opcode == "br" and not terminator.operands:
        opcodes = [item.opcode for item in without_hints(terminator.targets[0].instructions)]
        return call if opcodes in (["ret"], ["phi", "ret"]) else None
    return call if terminator.opcode == "ret" else None


def is_tail_call(call: Instruction) -> bool:
    return call.opcode == "call" and tail_call(call.block) is call


def tail_returns(cfg: CFG) -> Iterator[Instruction]:
    """The phis and returns that pass on the results of tail calls. Other results are checked before they get there."""
    for block in cfg.order:
        if block.successors and tail_call(block):
            yield from block.successors[0].instructions
