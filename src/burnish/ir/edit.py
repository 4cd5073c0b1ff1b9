"""Edits that keep a function's edges, phis and debug records consistent."""

from collections.abc import Collection, Mapping

from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.values import Value


def replace_uses(function: Function, replacements: Mapping[Value, Value]) -> None:
    """Chains are followed: with a to b and b to c, uses of a become c."""
    final = {}
    for old, new in replacements.items():
        while new in replacements:
            new = replacements[new]
        final[old] = new
    for instruction in function.edit().instructions():
        instruction.substitute(final, {})


def remove(instructions: Collection[Instruction]) -> None:
    """Delete instructions that nothing uses. Their debug records pass to the next one that stays."""
    removed = set(instructions)
    for block in dict.fromkeys(instruction.block for instruction in instructions):
        block.function.edit()
        kept = []
        for instruction, following in zip(block.instructions, [*block.instructions[1:], None], strict=True):
            if instruction not in removed:
                kept.append(instruction)
            elif following:
                following.records = instruction.records + following.records
        block.instructions = kept


def replace_terminator(block: Block, target: Block) -> Instruction:
    """End `block` with a jump instead. Phis lose the edges that go; one in a new successor needs `add_incoming`."""
    old = block.terminator
    for successor in set(old.targets):
        drop_incoming(successor, block, keep=int(successor is target))
    jump = Builder.before(old).jump(target)
    jump.records = old.records
    block.instructions.pop()
    return jump


def drop_incoming(block: Block, predecessor: Block, keep: int = 0) -> None:
    """Remove from the phis of `block` their entries for `predecessor`, but for the first `keep`."""
    for phi in block.phis:
        removed = [index for index, source in enumerate(phi.targets) if source is predecessor][keep:]
        phi.operands = [value for index, value in enumerate(phi.operands) if index not in removed]
        phi.targets = [source for index, source in enumerate(phi.targets) if index not in removed]


def redirect(block: Block, old: Block, new: Block) -> None:
    """Send the edges from `block` to `old` to `new` instead. The phis of `new` are the caller's to complete."""
    block.function.edit()
    block.terminator.substitute({}, {old: new})
    drop_incoming(old, block)


def split_edges(sources: Collection[Block], target: Block, name: str = "") -> Block:
    """A new block that takes over all edges from `sources` to `target`, and jumps there.

    The target must not be a landing pad, nor a source end in `indirectbr` or `callbr`.
    """
    middle = target.function.add_block(name, after=next(iter(sources)))
    builder = Builder(middle)
    arrivals = []
    for phi in target.phis:
        incoming = [
            (value, source) for value, source in zip(phi.operands, phi.targets, strict=True) if source in sources
        ]
        arrivals.append(incoming[0][0] if len(sources) == 1 else builder.phi(phi.type, incoming))
    builder.jump(target)
    for source in sources:
        redirect(source, target, middle)
    for phi, value in zip(target.phis, arrivals, strict=True):
        phi.add_incoming(value, middle)
    return middle


def split_block(at: Instruction, name: str = "") -> Block:
    """Move `at` and all that follows it to a new block, to which the old one then jumps."""
    block = at.block
    rest = block.function.add_block(name, after=block)
    index = block.instructions.index(at)
    for instruction in block.instructions[index:]:
        rest.append(instruction)
    del block.instructions[index:]
    for successor in set(rest.successors):
        for phi in successor.phis:
            phi.substitute({}, {block: rest})
    Builder(block).jump(rest)
    return rest


def remove_unreachable(function: Function) -> None:
    live = CFG(function.edit()).rank
    for block in function.blocks:
        if block not in live:
            for successor in set(block.successors):
                drop_incoming(successor, block)
    function.blocks[:] = [block for block in function.blocks if block in live]
