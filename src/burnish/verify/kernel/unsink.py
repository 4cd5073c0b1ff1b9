"""Moves back onto the edges into a loop's header what an optimiser has sunk into it.

    header: %at = phi [%p, a], [%q, b]            a: %x = load %p       b: %y = load %q
            %v = load %at                   =>    header: %v = phi [%x, a], [%y, b]

The loop's variables are then those of the code that it came from. The function does just what it did: the instruction
is the first that the header runs, its operands are known on each edge, and a block on an edge leads nowhere else.
"""

from burnish.ir.cfg import CFG, Loop
from burnish.ir.edit import remove, replace_uses, split_edges
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.types import VOID
from burnish.ir.values import Value
from burnish.verify.kernel.frames import is_ordered


def unsink(function: Function) -> None:
    """Edits the function."""
    cfg = CFG(function)
    for header in [loop.header for loop in cfg.loops]:
        while True:
            first = header.instructions[len(header.phis)]
            is_plain = all(origin.terminator.opcode in ("br", "switch") for origin in cfg.predecessors[header])
            if not is_plain or not _was_sunk(cfg.loop_of[header], first):
                break
            _move_to_edges(first)
            cfg = CFG(function)


def _was_sunk(loop: Loop, item: Instruction) -> bool:
    """Whether it is an access, or a load's address, that has a phi of its own for its first operand."""
    if item.opcode not in ("load", "store", "getelementptr") or is_ordered(item):
        return False
    phi, *others = item.operands
    if not isinstance(phi, Instruction) or phi not in loop.header.phis or any(map(loop.defines, others)):
        return False
    # A phi's fast-math flags act on its value, and would be lost.
    if phi.flags:
        return False
    users = loop.header.function.users()
    if item.opcode == "getelementptr":
        following = loop.header.instructions[len(loop.header.phis) + 1]
        return following.opcode == "load" and users.get(item) == [following] and users[phi] == [item]
    return users[phi] == [item] or (item.opcode == "store" and phi.name.startswith("storemerge"))


def _move_to_edges(item: Instruction) -> None:
    header, phi = item.block, item.operands[0]
    assert isinstance(phi, Instruction)
    for origin in dict.fromkeys(phi.targets):
        if len(origin.terminator.targets) > 1:
            block_on_edge(origin, header)
    copies: list[Value] = []
    for value, origin in zip(phi.operands, phi.targets, strict=True):
        copies.append(copy := origin.insert(len(origin.instructions) - 1, item.copy()))
        copy.operands[0], copy.name = value, ""
    if item.type is not VOID:
        merged = header.insert(0, Instruction("phi", item.type, copies, item.name, list(phi.targets)))
        replace_uses(header.function, {item: merged})
    remove([item] if len(header.function.users()[phi]) > 1 else [item, phi])


def block_on_edge(origin: Block, header: Block) -> Block:
    """What a loop promises stands on the jumps to its header, so the new block's jump repeats it."""
    block = split_edges([origin], header)
    if marks := origin.terminator.metadata.get("llvm.loop"):
        block.terminator.metadata = {"llvm.loop": marks}
    return block
