"""A function's control-flow graph, with its dominators and loops. It is a snapshot: build another after an edit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from burnish.ir.dominators import DominatorTree
from burnish.ir.graph import invert, postorder, reverse_postorder
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.values import Value

Edge = tuple[Block, Block]


@dataclass(eq=False, repr=False)
class Loop:
    """A natural loop: its header dominates all its blocks."""

    header: Block
    latches: list[Block]
    #: In reverse postorder, inner loops included. A dict, for quick membership in a fixed order.
    blocks: dict[Block, None]
    parent: Loop | None = None
    children: list[Loop] = field(default_factory=list)

    def __contains__(self, block: Block) -> bool:
        return block in self.blocks

    def defines(self, value: Value) -> bool:
        return isinstance(value, Instruction) and value.block in self.blocks

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions

    @property
    def depth(self) -> int:
        """1 for an outermost loop."""
        return self.parent.depth + 1 if self.parent else 1

    @cached_property
    def exits(self) -> list[Edge]:
        edges = ((block, successor) for block in self.blocks for successor in dict.fromkeys(block.successors))
        return [edge for edge in edges if edge[1] not in self.blocks]

    def properties(self, latch: Block) -> list[str]:
        """The text of each node in the `llvm.loop` of one of its latches."""
        metadata, node = latch.function.module.metadata, latch.terminator.metadata.get("llvm.loop")
        return [metadata.definitions.get(item, "") for item in (metadata[node].items if node else ())]

    @property
    def must_progress(self) -> bool:
        """Whether it is undefined for the loop to run for ever without output."""
        is_marked = all('!{!"llvm.loop.mustprogress"}' in self.properties(latch) for latch in self.latches)
        return is_marked or "mustprogress" in self.header.function.attributes

    def __repr__(self) -> str:
        return f"<loop at {self.header!r}>"


class CFG:
    """Holds only the blocks that the entry reaches."""

    def __init__(self, function: Function) -> None:
        self.function = function
        #: Reverse postorder.
        self.order = reverse_postorder(function.entry, _successors)
        self.rank = {block: rank for rank, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in block.instructions[-1].targets:
                sources = self.predecessors[successor]
                if not sources or sources[-1] is not block:
                    sources.append(block)

    @staticmethod
    def of(function: Function) -> CFG:
        """The graph of an unedited function is built once, and shared."""
        if not function.text:
            return CFG(function)
        if CFG not in function.analyses:
            function.analyses[CFG] = CFG(function)
        cfg: CFG = function.analyses[CFG]
        return cfg

    @cached_property
    def dominators(self) -> DominatorTree[Block]:
        return DominatorTree(self.order, self.predecessors)

    @cached_property
    def post_dominators(self) -> DominatorTree[Block | None]:
        """Its root, None, follows each block without successors. Blocks that reach no such block are left out."""
        backward: dict[Block | None, list[Block]] = {None: [block for block in self.order if not block.successors]}
        backward.update(self.predecessors.items())
        order: list[Block | None] = reverse_postorder(None, backward.__getitem__)
        return DominatorTree(order, invert(order, backward.__getitem__))

    @cached_property
    def retreating_edges(self) -> list[Edge]:
        """Every cycle has one. Each closes a natural loop, unless the graph is irreducible."""
        rank, arrivals = self.rank, self.predecessors.items()
        return [(source, block) for block, sources in arrivals for source in sources if rank[block] <= rank[source]]

    @cached_property
    def is_reducible(self) -> bool:
        """Whether `loops` accounts for every cycle."""
        return all(self.dominators.dominates(header, latch) for latch, header in self.retreating_edges)

    @cached_property
    def loops(self) -> list[Loop]:
        """The natural loops, each before those inside it."""
        latches: dict[Block, list[Block]] = {}
        for latch, header in self.retreating_edges:
            if self.dominators.dominates(header, latch):
                latches.setdefault(header, []).append(latch)
        loops = []
        innermost: dict[Block, Loop] = {}
        for header in latches:
            body = postorder(latches[header], self.predecessors.__getitem__, seen={header})
            blocks = dict.fromkeys(sorted([header, *body], key=self.rank.__getitem__))
            loop = Loop(header, latches[header], blocks, innermost.get(header))
            if loop.parent:
                loop.parent.children.append(loop)
            innermost.update(dict.fromkeys(blocks, loop))
            loops.append(loop)
        return loops

    @cached_property
    def loop_of(self) -> dict[Block, Loop]:
        """The innermost loop of each block that is in one."""
        return {block: loop for loop in self.loops for block in loop.blocks}

    def is_in_every_iteration(self, block: Block, loop: Loop) -> bool:
        """Whether no iteration can reach the next without passing the block: it dominates every latch."""
        return all(self.dominators.dominates(block, latch) for latch in loop.latches)

    def entries(self, loop: Loop) -> list[Block]:
        """The blocks outside `loop` that branch to its header."""
        return [block for block in self.predecessors[loop.header] if block not in loop]

    @cached_property
    def index(self) -> dict[Instruction, int]:
        """Each instruction's place in its block."""
        return {item: index for block in self.order for index, item in enumerate(block.instructions)}

    def is_available(self, value: Value, at: Instruction) -> bool:
        """Whether `value` is computed on every path to `at`."""
        if not isinstance(value, Instruction):
            return True
        if value.block is at.block:
            return self.index[value] < self.index[at]
        if value.is_terminator:
            normal = value.targets[0]
            return self.predecessors.get(normal) == [value.block] and self.dominators.dominates(normal, at.block)
        return self.dominators.dominates(value.block, at.block)


def _successors(block: Block) -> Iterator[Block]:
    # Reversed, so that reverse postorder lists a branch's first target first.
    return reversed(block.instructions[-1].targets)
