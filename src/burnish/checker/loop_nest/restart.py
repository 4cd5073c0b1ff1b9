"""Checks a copy of a loop that starts at some iteration of the source's, and counts off a number of them."""

from collections.abc import Callable
from typing import NamedTuple

from burnish.analysis.polyhedral.body import Body
from burnish.analysis.polyhedral.nest import is_hint, is_pure
from burnish.checker.loop_nest.patterns import counter_of, promises_less
from burnish.checker.side_conditions import adds_no_metadata, same_operation
from burnish.checker.witness import require
from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Instruction, ValueMap
from burnish.ir.values import Value


class Restart(NamedTuple):
    """What the caller has yet to check."""

    blocks: list[Block]
    #: For each phi of the source's header, the value with which its copy starts.
    starts: dict[Instruction, Value]
    #: The copy leaves for `after` at the end of the iteration that has this number, counting its first as 0.
    last: Value
    after: Block


def check_restart(
    body: Body, loop: Loop, copies: ValueMap, entry: Block, require_input: Callable[[Value, Value], None]
) -> Restart:
    """The loop is left only at its latch. `require_input` pairs a value from before it with what the copy uses."""
    blocks = [block for block in body.blocks if block in loop]
    closing = loop.latches[0].terminator
    header, branch = copies.block(loop.header), copies.block(closing.block).terminator
    require(branch.opcode == "br" and list(branch.targets[1:]) == [header], "a copy of a loop does not close")
    require(adds_no_metadata(closing, branch), "an instruction changed")

    def require_operand(own: Value, other: Value) -> None:
        if loop.defines(own):
            require(other is copies.value(own), "an instruction has the wrong operand")
        else:
            require_input(own, other)

    for block in blocks:
        mirror, own = copies.block(block), [item for item in block.instructions[:-1] if not is_hint(item)]
        made = list(map(copies.instruction, own))
        effects = [item for item in mirror.instructions[:-1] if not is_pure(item)]
        require(effects == [item for item in made if not is_pure(item)], "an instruction is missing or new")
        for source, target in zip(own, made, strict=True):
            is_alike = same_operation(source, target) and promises_less(source, target)
            require(is_alike and target.block is mirror, "an instruction changed")
            for pair in _operands(body, loop, copies, source, target):
                require_operand(*pair)
        if block is not closing.block:
            successors, jump = list(map(copies.block, body.successors(block))), mirror.terminator
            require(jump.opcode == "br" and list(jump.targets) == successors, "a branch has the wrong target")
            require(adds_no_metadata(block.terminator, jump), "an instruction changed")
            for pair in zip(block.terminator.operands, jump.operands, strict=False):
                require_operand(*pair)
    phis = {phi: copies.instruction(phi) for phi in loop.header.phis}
    require(all(entry in each.targets for each in phis.values()), "a copy of a loop starts wrongly")
    _, last = counter_of(header, branch.block, branch)
    starts = {phi: each.incoming(entry) for phi, each in phis.items()}
    return Restart(list(map(copies.block, blocks)), starts, last, branch.targets[0])


def _operands(
    body: Body, loop: Loop, copies: ValueMap, source: Instruction, target: Instruction
) -> list[tuple[Value, Value]]:
    if source.opcode != "phi":
        return list(zip(source.operands, target.operands, strict=True))
    sources = loop.latches if source.block is loop.header else body.predecessors[source.block]
    require(all(copies.block(block) in target.targets for block in sources), "a phi takes the wrong value")
    return [(source.incoming(block), target.incoming(copies.block(block))) for block in sources]
