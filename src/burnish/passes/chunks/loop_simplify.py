"""Loop simplification before memoising: one entry and dedicated exits for each chunk, and a fallback loop."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from burnish.checker.cloning import Cloning
from burnish.checker.witness import Step
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import clone_blocks, ensure_preheader, forget_scopes, rejoin
from burnish.ir.edit import drop_incoming, remove, remove_unreachable, split_block, split_edges
from burnish.ir.model import Block, Instruction, ValueMap, instruction_count
from burnish.ir.regions import Enclosure
from burnish.ir.ssa_repair import SsaVariable
from burnish.ir.types import I1, VOID
from burnish.ir.values import Poison, Value

#: About how many instructions one chunk's cache adds.
_CACHE_SIZE = 50


class Chunk(NamedTuple):
    """A run of instructions within one block; or a terminator, and blocks that are entered only through it."""

    leading: tuple[Instruction, ...]
    blocks: tuple[Block, ...] = ()

    @property
    def start(self) -> Instruction:
        return self.leading[0]

    def mapped(self, value_map: ValueMap) -> "Chunk":
        return Chunk(tuple(map(value_map.instruction, self.leading)), tuple(map(value_map.block, self.blocks)))

    def instructions(self) -> list[Instruction]:
        return [*self.leading, *(item for block in self.blocks for item in block.instructions)]


class MemoPlan(NamedTuple):
    loop: Loop
    #: They are read-only and disjoint.
    chunks: Sequence[Chunk]
    #: If so, the loop gets a copy to fall back on.
    may_miss: bool = True

    @property
    def growth(self) -> int:
        return _CACHE_SIZE * len(self.chunks) + self.may_miss * instruction_count(self.loop.blocks)


class EnclosedChunk(NamedTuple):
    enclosure: Enclosure
    #: A `freeze poison` that, when true, sends the next iteration to an untouched copy of the loop.
    give_up: Instruction | None


class Prepared(NamedTuple):
    step: Step
    value_map: ValueMap
    #: The chunks of each loop.
    chunks: list[list[EnclosedChunk]]
    #: The headers of the untouched copies.
    fallbacks: list[Block]


def prepare(plans: Sequence[MemoPlan]) -> Prepared:
    """The loops lie side by side in one function."""
    function, value_map = plans[0].loop.header.function.copy()
    remove_unreachable(function)
    cfg = CFG(function)
    loops = [cfg.loop_of[value_map.block(plan.loop.header)] for plan in plans]
    preheaders = [ensure_preheader(cfg, loop) for loop in loops]
    forget_scopes(function, [block for loop in loops for block in loop.blocks])
    clone = ValueMap()
    give_ups: list[Sequence[Instruction | None]] = [
        _add_fallback(loop, preheader, len(plan.chunks), clone) if plan.may_miss else [None] * len(plan.chunks)
        for plan, loop, preheader in zip(plans, loops, preheaders, strict=True)
    ]
    if clone.blocks:
        rejoin(function, clone.blocks, [clone])
    chunks = [
        [
            EnclosedChunk(_enclose(loop.header, chunk.mapped(value_map)), give_up)
            for chunk, give_up in zip(plan.chunks, own, strict=True)
        ]
        for plan, loop, own in zip(plans, loops, give_ups, strict=True)
    ]
    _close_off(CFG(function), [chunk.enclosure for own in chunks for chunk in own])
    fallbacks = [clone.block(loop.header) for loop in loops if loop.header in clone.blocks]
    return Prepared(Step(function, Cloning.of(value_map, clone)), value_map, chunks, fallbacks)


def _add_fallback(loop: Loop, preheader: Block, count: int, all_clones: ValueMap) -> list[Instruction]:
    """Copy the loop, add the copy to `all_clones`, and give `count` conditions that lead to it. SSA needs repair."""
    header = loop.header
    clone = clone_blocks(header.function, list(loop.blocks))
    all_clones.values |= clone.values
    all_clones.blocks |= clone.blocks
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
    return give_ups


def _enclose(header: Block, chunk: Chunk) -> Enclosure:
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
    return Enclosure(header, lookup, blocks, exits)


def _close_off(cfg: CFG, chunks: Sequence[Enclosure]) -> None:
    """Lead each chunk's results through phis at its exits, and its inputs through a `freeze`."""
    users, frontiers = cfg.function.users(), cfg.dominators.frontiers()
    phis = [phi for chunk in chunks for phi in _route_results(cfg, frontiers, users, chunk)]
    used = cfg.function.users()
    remove([phi for phi in phis if phi not in used])
    for chunk in chunks:
        _freeze_keys(cfg.loop_of[chunk.header], chunk)


def _route_results(
    cfg: CFG, frontiers: Mapping[Block, Sequence[Block]], users: Mapping[Value, list[Instruction]], chunk: Enclosure
) -> list[Instruction]:
    """Make new phis at the exits the only uses of the chunk's values outside it, and give them."""
    inside = set(chunk.blocks)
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
    return routed


def _freeze_keys(loop: Loop, chunk: Enclosure) -> None:
    """The chunk must run on the very values that are compared and saved, even where they are poison."""
    builder, inside = Builder.before(chunk.lookup.terminator), set(chunk.blocks)
    frozen: dict[Value, Value] = {}
    for instruction in (item for block in chunk.blocks for item in block.instructions):
        for operand in instruction.operands:
            if isinstance(operand, Instruction) and operand.block in loop and operand.block not in inside:
                frozen[operand] = frozen.get(operand) or builder.freeze(operand)
        instruction.substitute(frozen, {})
