"""Prepares a loop for saving results: each chunk gets one way in and a block at each exit, and the loop a way out."""

from collections.abc import Sequence
from typing import NamedTuple

from burnish.checker.cloning import Cloning
from burnish.checker.witness import Step
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import clone_blocks, ensure_preheader, forget_scopes, rejoin
from burnish.ir.edit import drop_incoming, remove, remove_unreachable, split_block, split_edges
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.regions import Enclosure
from burnish.ir.ssa_repair import SsaVariable
from burnish.ir.types import I1, VOID
from burnish.ir.values import Poison, Value


class Chunk(NamedTuple):
    """A run of instructions within one block; or a terminator, and blocks that are entered only through it."""

    leading: tuple[Instruction, ...]
    blocks: tuple[Block, ...] = ()

    @property
    def start(self) -> Instruction:
        return self.leading[0]

    def instructions(self) -> list[Instruction]:
        return [*self.leading, *(item for block in self.blocks for item in block.instructions)]


class Prepared(NamedTuple):
    step: Step
    value_map: ValueMap
    enclosures: list[Enclosure]
    #: For each chunk, a `freeze poison` that sends the next pass to an untouched copy of the loop when it is true.
    give_ups: list[Instruction]
    #: The header of that copy.
    fallback: Block | None


def prepare(loop: Loop, chunks: Sequence[Chunk], may_miss: bool) -> Prepared:
    function, value_map = loop.header.function.copy()
    remove_unreachable(function)
    cfg = CFG(function)
    loop = cfg.loop_of[value_map.block(loop.header)]
    preheader = ensure_preheader(cfg, loop)
    forget_scopes(function, loop.blocks)
    clone, give_ups = _add_fallback(loop, preheader, len(chunks)) if may_miss else (ValueMap(), [])
    copies = [
        Chunk(tuple(map(value_map.instruction, c.leading)), tuple(map(value_map.block, c.blocks))) for c in chunks
    ]
    enclosures = [_enclose(function, loop.header, chunk) for chunk in copies]
    step = Step(function, Cloning.of(value_map, clone))
    return Prepared(step, value_map, enclosures, give_ups, clone.blocks.get(loop.header))


def _add_fallback(loop: Loop, preheader: Block, count: int) -> tuple[ValueMap, list[Instruction]]:
    header, function = loop.header, loop.header.function
    clone = clone_blocks(function, list(loop.blocks))
    drop_incoming(clone.block(header), preheader)
    again = split_edges(loop.latches, header, "again")
    again.instructions.pop()
    builder = Builder(again)
    give_ups = [builder.freeze(Poison(I1)) for _ in range(count)]
    leaves: Value = give_ups[0]
    for other in give_ups[1:]:
        leaves = builder.freeze(builder.binary("or", leaves, other))
    builder.branch(leaves, clone.block(header), header)
    for phi in header.phis:
        clone.instruction(phi).add_incoming(phi.incoming(again), again)
    rejoin(function, loop.blocks, [clone])
    return clone, give_ups


def _enclose(function: Function, header: Block, chunk: Chunk) -> Enclosure:
    lookup = chunk.start.block
    last = chunk.leading[-1]
    if not last.is_terminator:
        split_block(lookup.instructions[lookup.instructions.index(last) + 1])
    first = split_block(chunk.start)
    blocks = [split_block(lookup.terminator, "stale"), first, *chunk.blocks]
    departures: dict[Block, dict[Block, None]] = {}
    for block in blocks:
        for successor in block.successors:
            if successor not in blocks:
                departures.setdefault(successor, {})[block] = None
    exits = []
    for successor, sources in departures.items():
        blocks.append(split_edges(sources, successor, "save"))
        exits.append(split_edges(blocks[-1:], successor, "known"))
    enclosure = Enclosure(header, lookup, blocks, exits)
    cfg = CFG(function)
    _route_results(cfg, enclosure)
    _freeze_keys(cfg.loop_of[header], enclosure)
    return enclosure


def _route_results(cfg: CFG, chunk: Enclosure) -> None:
    """Make phis at the exits the only uses of the chunk's values outside it."""
    inside, users, frontiers = set(chunk.blocks), cfg.function.users(), cfg.dominators.frontiers()
    routed: list[Instruction] = []
    for value in [item for block in chunk.blocks for item in block.instructions if item.type is not VOID]:
        outside = [user for user in dict.fromkeys(users.get(value, ())) if user.block not in inside]
        if not outside:
            continue
        exits = [block for block in chunk.exits if cfg.dominators.dominates(value.block, block)]
        phis = {block: Builder(block).phi(value.type, [(value, cfg.predecessors[block][0])]) for block in exits}
        routed += phis.values()
        variable = SsaVariable(cfg, frontiers, value.type, phis)
        for user in outside:
            variable.replace_in(user, value)
    used = cfg.function.users()
    remove([phi for phi in routed if phi not in used])


def _freeze_keys(loop: Loop, chunk: Enclosure) -> None:
    """The chunk must run on the very values that are compared and saved, even where they are poison."""
    builder, inside = Builder.before(chunk.lookup.terminator), set(chunk.blocks)
    frozen: dict[Value, Value] = {}
    for instruction in (item for block in chunk.blocks for item in block.instructions):
        for operand in instruction.operands:
            if isinstance(operand, Instruction) and operand.block in loop and operand.block not in inside:
                frozen[operand] = frozen.get(operand) or builder.freeze(operand)
        instruction.substitute(frozen, {})
