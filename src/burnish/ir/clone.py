"""Block cloning and loop peeling, and the tests of when they are legal."""

from collections.abc import Collection, Iterable, Sequence

from burnish.ir.cfg import CFG, Loop
from burnish.ir.edit import redirect, remove_unreachable, split_edges
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.ssa_repair import repair_ssa
from burnish.ir.types import TOKEN, VOID
from burnish.ir.values import InlineAsm

SCOPE_DECLARATION = "llvm.experimental.noalias.scope.decl"
SCOPE_METADATA = ("alias.scope", "noalias")


def cloning_obstacle(blocks: Iterable[Block]) -> str | None:
    """What forbids a second copy of these blocks, if anything does."""
    for block in blocks:
        if (block.function.name, block.name) in block.function.module.address_taken_labels:
            return "a label whose address is taken"
        if obstacle := next(filter(None, map(copying_obstacle, block.instructions)), None):
            return obstacle
    return None


def copying_obstacle(instruction: Instruction) -> str | None:
    if instruction.opcode in ("callbr", "indirectbr"):
        return "a computed jump"
    if instruction.type is TOKEN:
        return "a token value"
    if may_return_twice(instruction):
        return "a call that may return twice"
    if instruction.site:
        for name in ("noduplicate", "convergent"):
            if _is_marked(instruction, name):
                return f"a {name} call"
        if isinstance(instruction.operands[0], InlineAsm) and ":" in instruction.operands[0].template:
            return "inline assembly that may define a label"
    return None


def may_return_twice(instruction: Instruction) -> bool:
    """As `setjmp` does, along an edge that the graph lacks. LLVM does not mark `__builtin_setjmp`."""
    return instruction.callee == "llvm.eh.sjlj.setjmp" or _is_marked(instruction, "returns_twice")


def _is_marked(call: Instruction, attribute: str) -> bool:
    if call.site is None:
        return False
    callee = call.block.function.module.functions.get(call.callee or "")
    return attribute in call.site.function or (callee is not None and attribute in callee.attributes)


def clone_blocks(function: Function, blocks: Sequence[Block]) -> ValueMap:
    """Copies that branch to each other, and out to where the originals do, whose phis gain those edges.

    Nothing branches to the copies yet. Once something does, call `rejoin`.
    """
    value_map = ValueMap()
    value_map.copy_blocks(blocks, function)
    for block in blocks:
        for successor in block.successors:
            if successor not in value_map.blocks:
                for phi in successor.phis:
                    phi.add_incoming(value_map.value(phi.incoming(block)), value_map.blocks[block])
    forget_scopes(function, blocks)
    return value_map


def rejoin(function: Function, blocks: Collection[Block], value_maps: Sequence[ValueMap]) -> None:
    """Repair SSA for the values of `blocks`, which each value map has copied."""
    remove_unreachable(function)
    live = set(function.blocks)
    originals = [item for block in blocks for item in block.instructions if item.type is not VOID]
    families = ([item, *(value_map.instruction(item) for value_map in value_maps)] for item in originals)
    repair_ssa(function, ([member for member in family if member.block in live] for family in families))


def ensure_preheader(cfg: CFG, loop: Loop) -> Block:
    """The one block outside the loop that enters it and goes nowhere else, made now if need be."""
    entries = cfg.entries(loop)
    if len(entries) == 1 and entries[0].terminator.opcode == "br" and len(entries[0].successors) == 1:
        return entries[0]
    return split_edges(entries, loop.header, "preheader")


def loop_obstacle(cfg: CFG, loop: Loop) -> str | None:
    """What forbids peeling or versioning the loop, if anything does."""
    if any(block.terminator.opcode not in ("br", "switch") for block in cfg.predecessors[loop.header]):
        return "an edge into the loop that cannot be redirected"
    return cloning_obstacle(loop.blocks)


def peel(cfg: CFG, loop: Loop, count: int) -> list[ValueMap]:
    """Run the first `count` iterations in copies of the body, given in order, ahead of the loop."""
    value_maps = peel_without_repair(cfg, loop, count)
    rejoin(cfg.function, loop.blocks, value_maps)
    return value_maps


def peel_without_repair(cfg: CFG, loop: Loop, count: int) -> list[ValueMap]:
    """As `peel`, but the caller must `rejoin`. One SSA repair can then serve many loops."""
    function, header = cfg.function, loop.header
    entries = [ensure_preheader(cfg, loop)]
    value_maps = []
    for _ in range(count):
        value_map = clone_blocks(function, list(loop.blocks))
        first = value_map.block(header)
        for entry in entries:
            redirect(entry, header, first)
        entries = [value_map.block(latch) for latch in loop.latches]
        for latch, copy in zip(loop.latches, entries, strict=True):
            for _ in range(latch.successors.count(header)):
                for phi in header.phis:
                    phi.add_incoming(value_map.value(phi.incoming(latch)), copy)
            redirect(copy, first, header)
            copy.terminator.metadata = {k: node for k, node in copy.terminator.metadata.items() if k != "llvm.loop"}
        value_maps.append(value_map)
    return value_maps


def declared_scopes(instructions: Iterable[Instruction]) -> set[str]:
    """The alias scopes that start anew at one of `instructions`."""
    declarations = (item for item in instructions if item.callee == SCOPE_DECLARATION)
    return {scope for item in declarations for scope in _scopes(item, str(item.arguments[0]))}


def mentions_scopes(instruction: Instruction, scopes: set[str]) -> bool:
    lists = (instruction.metadata[kind] for kind in SCOPE_METADATA if kind in instruction.metadata)
    return any(not scopes.isdisjoint(_scopes(instruction, node)) for node in lists)


def _scopes(instruction: Instruction, node: str) -> tuple[str, ...]:
    return instruction.block.function.module.metadata[node].items


def forget_scopes(function: Function, blocks: Iterable[Block]) -> None:
    """A scope declared in a loop holds within one iteration. Shared by copies, it would hold across iterations."""
    _forget(function, declared_scopes(item for block in blocks for item in block.instructions))


def forget_undeclared_scopes(function: Function) -> None:
    """The vectoriser's scopes hold for one run of its loop; earlier passes would apply them to the whole call."""
    lists = (
        (item, node)
        for item in function.instructions()
        for kind, node in item.metadata.items()
        if kind in SCOPE_METADATA
    )
    mentioned = {scope for item, node in lists for scope in _scopes(item, node)}
    _forget(function, mentioned - declared_scopes(function.instructions()))


def _forget(function: Function, scopes: set[str]) -> None:
    for item in function.instructions() if scopes else ():
        if mentions_scopes(item, scopes):
            item.metadata = {kind: node for kind, node in item.metadata.items() if kind not in SCOPE_METADATA}
