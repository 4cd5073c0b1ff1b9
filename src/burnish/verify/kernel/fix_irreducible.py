"""Gives each loop with several entries a single one, which notes where control was going and sends it on there.

The function does just what it did. Every edge that went to an entry now goes there by way of the new header, and
carries the same values; the poison that stands for the other entries' values is never used.
"""

from collections.abc import Collection

from burnish.errors import Unsupported
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.edit import redirect
from burnish.ir.graph import strongly_connected
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.ssa_repair import repair_ssa
from burnish.ir.types import I32
from burnish.ir.values import Poison, const_int
from burnish.verify.kernel.unsink import block_on_edge


def make_reducible(function: Function) -> None:
    """Edits the function, which must have no unreachable blocks."""
    while not (cfg := CFG(function)).is_reducible:
        if any(block.successors and block.terminator.opcode not in ("br", "switch") for block in cfg.order):
            raise Unsupported("a loop with more than one entry")
        _join(cfg, sorted(_entries(cfg, cfg.order), key=function.blocks.index))
        cfg = CFG(function)
        stranded = (item for user in function.instructions() for item in _undominated(cfg, user))
        repair_ssa(function, [[item] for item in dict.fromkeys(stranded)])


def _entries(cfg: CFG, blocks: Collection[Block]) -> list[Block]:
    """Those of the first outermost cycle among the blocks that has several."""
    for cycle in strongly_connected(blocks, lambda block: [each for each in block.successors if each in blocks]):
        members = dict.fromkeys(cycle)
        entries = [block for block in cycle if any(origin not in members for origin in cfg.predecessors[block])]
        if len(entries) == 1 and len(cycle) > 1:
            del members[entries[0]]
            entries = _entries(cfg, members)
        if len(entries) > 1:
            return entries
    return []


def _join(cfg: CFG, entries: list[Block]) -> None:
    """An entry that heads a loop of its own keeps the edges that close it."""
    edges = [
        _edge_to_entry(cfg, origin, entry)
        for entry in entries
        for origin in cfg.predecessors[entry]
        if not cfg.dominators.dominates(entry, origin)
    ]
    header = cfg.function.add_block("entries", after=edges[0])
    builder = Builder(header)
    numbers = [const_int(I32, number) for number in range(len(entries))]
    choice = builder.phi(I32, [(numbers[entries.index(edge.successors[0])], edge) for edge in edges])
    choice.name = "entry.taken"
    for phi in (phi for entry in entries for phi in entry.phis):
        passed = builder.phi(
            phi.type, [(phi.incoming(edge) if edge in phi.targets else Poison(phi.type), edge) for edge in edges]
        )
        passed.name = "" if phi.name.isdigit() else f"{phi.name}.passed"
        phi.add_incoming(passed, header)
    for edge in edges:
        redirect(edge, edge.successors[0], header)
    header.append(Instruction("switch", edges[0].terminator.type, [choice, *numbers[1:]], targets=entries))


def _edge_to_entry(cfg: CFG, origin: Block, entry: Block) -> Block:
    """What the latch of an inner loop promises is not promised of the cycle around it."""
    is_latch = any(origin in loop.latches for loop in cfg.loops)
    edge = block_on_edge(origin, entry)
    if is_latch:
        edge.terminator.metadata = {}
    return edge


def _undominated(cfg: CFG, user: Instruction) -> list[Instruction]:
    places = user.targets if user.opcode == "phi" else [user.block] * len(user.operands)
    uses = zip(user.operands, places, strict=True)
    return [item for item, at in uses if isinstance(item, Instruction) and not cfg.dominators.dominates(item.block, at)]
