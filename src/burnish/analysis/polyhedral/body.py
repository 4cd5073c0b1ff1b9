"""The control flow of one iteration of a loop, without the edges that a guard is to rule out."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.cfg import CFG, Edge, Loop
from burnish.ir.dominators import DominatorTree
from burnish.ir.graph import invert, reachable
from burnish.ir.model import Block, Instruction
from burnish.ir.values import FALSE, TRUE, Value


class Conditional(NamedTuple):
    """An `if` whose arms, one or two, are single blocks."""

    branch: Instruction
    #: In reverse postorder.
    arms: list[Block]
    join: Block

    def arriving(self, phi: Instruction) -> list[Value]:
        """For a phi of the join, its value if the condition is true, and if it is false."""
        return [phi.incoming(each if each in self.arms else self.branch.block) for each in self.branch.targets]


class Body:
    """The loop is left only at its one latch. Each inner loop has one latch too, and is left for its parent.

    With `is_prefix`, only iterations after which the loop goes on are meant. It is then innermost, and has any exits.
    """

    def __init__(self, cfg: CFG, loop: Loop, untaken: Collection[Edge] = (), is_prefix: bool = False) -> None:
        self.cfg, self.loop, self.untaken, self.is_prefix = cfg, loop, untaken, is_prefix
        self.latch = loop.latches[0]
        exiting = [source for source, _ in self.exits(loop)]
        if len(loop.latches) != 1 or (loop.children or not exiting if is_prefix else exiting != [self.latch]):
            raise Unsupported("an exit from the middle of the loop")
        if not cfg.is_reducible or any(block.terminator.opcode != "br" for block in loop.blocks):
            raise Unsupported("a switch or a jump into a loop")
        if cfg.loop_of[self.latch] is not loop or any(len(set(b.successors)) < len(b.successors) for b in loop.blocks):
            raise Unsupported("an unusual branch")
        live = self.reached_from(loop.header)
        #: In reverse postorder.
        self.blocks = [block for block in loop.blocks if block in live]
        #: Each before those inside it.
        self.inner_loops = [cfg.loop_of[block] for block in self.blocks[1:] if cfg.loop_of[block].header is block]
        for inner in self.inner_loops:
            if len(inner.latches) != 1 or any(
                self._level(target) is not inner.parent for _, target in self.exits(inner)
            ):
                raise Unsupported("a jump out of several loops")
            if inner.latches[0] not in live or all(each in inner for each in inner.latches[0].successors):
                raise Unsupported("an inner loop that is not counted")
        latches = {each.latches[0] for each in (loop, *self.inner_loops)}
        if self.latch not in live or any(
            b in latches or b not in loop or len(self.successors(b)) != 1 for b, _ in untaken
        ):
            raise Unsupported("an assumption that leaves no way through the loop")
        self.predecessors = invert(self.blocks, self.successors)

    def exits(self, loop: Loop) -> list[Edge]:
        return [edge for edge in loop.exits if edge not in self.untaken]

    @cached_property
    def failures(self) -> set[Block]:
        """The blocks outside the loop to which only untaken edges lead, as when an assertion fails."""
        outside = (target for _, target in self.untaken if target not in self.loop)
        return {b for b in outside if all((source, b) in self.untaken for source in self.cfg.predecessors[b])}

    def may_follow(self, item: Instruction, other: Instruction) -> bool:
        """Whether one iteration may run the first after the second."""
        is_later = item.block is other.block and self.cfg.index[item] > self.cfg.index[other]
        return is_later or item.block in reachable(self.successors(other.block), self.successors)

    def _level(self, target: Block) -> Loop | None:
        """The loop in which an edge to the block from an earlier loop runs."""
        loop = self.cfg.loop_of[target]
        return loop.parent if loop.header is target else loop

    def successors(self, block: Block) -> list[Block]:
        """Within one iteration."""
        inside = (each for each in block.successors if each in self.loop and block is not self.latch)
        return [each for each in inside if (block, each) not in self.untaken]

    def reached_from(self, block: Block) -> set[Block]:
        return reachable([block], self.successors)

    @cached_property
    def dominators(self) -> DominatorTree[Block]:
        return DominatorTree(self.blocks, self.predecessors)

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions

    def arrivals(self, phi: Instruction) -> list[tuple[Value, Block]]:
        """For a phi below the header: its values on the edges that may be taken."""
        return [(phi.incoming(source), source) for source in self.predecessors[phi.block]]

    def loops_around(self, block: Block) -> list[Loop]:
        """The inner loops that hold the block, from the outermost."""
        return [inner for inner in self.inner_loops if block in inner]

    def conditional(self, block: Block) -> Conditional | None:
        """The one that the block's branch starts, if it starts one."""
        successors, loop = self.successors(block), self.cfg.loop_of[block]
        arms = [each for each in self.blocks if each in successors and self.cfg.predecessors[each] == [block]]
        ends = {end for each in successors for end in (each.successors if each in arms else [each])}
        if len(successors) != 2 or len(ends) != 1 or any(each.phis or each is self.latch for each in arms):
            return None
        (join,) = ends
        is_inside = all(self.cfg.loop_of.get(each) is loop and each is not loop.header for each in (*arms, join))
        return Conditional(block.terminator, arms, join) if is_inside and len(self.predecessors[join]) == 2 else None

    def runs_before(self, first: Block, second: Block) -> bool:
        """Of two different blocks, in one iteration of every loop that holds both."""

        def rank(block: Block, other: Block) -> int:
            own = (inner.header for inner in self.loops_around(block) if other not in inner)
            return self.cfg.rank[next(own, block)]

        return rank(first, second) < rank(second, first)


def comparisons_on(source: Block, target: Block) -> list[Instruction]:
    """Comparisons of integers that, on this edge of a two-way branch, have the same value as its condition."""
    tests = conditions_on(source, target)
    return [test for test in tests if isinstance(test, Instruction) and test.opcode == "icmp"]


def conditions_on(source: Block, target: Block) -> list[Value]:
    """The branch takes this edge exactly if all of these are true, or for its second edge if all are false."""
    is_true = source.successors[0] is target
    found, pending = [], list(source.terminator.operands)
    while pending:
        match test := pending.pop():
            case Instruction(opcode="select", operands=[first, then, otherwise]) if (
                otherwise is FALSE if is_true else then is TRUE
            ):
                pending += [first, then if is_true else otherwise]
            case Instruction() if test.opcode == ("and" if is_true else "or"):
                pending += test.operands
            case _:
                found.append(test)
    return found
