"""How far each place in the old code lies from an edit, in blocks. It only steers a search."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from heapq import heapify, heappop, heappush
from math import inf

from burnish.ir.cfg import CFG
from burnish.ir.fingerprint import definition_text, symbols_in
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.values import ConstExpr, Symbol
from burnish.verify.edits import aligned

#: What one call on the way counts for. Callees are not looked into, since most of them never run.
CALL = 8


class Distances:
    def __init__(self, before: Module, after: Module, changed: Collection[str], entries: Iterable[str]) -> None:
        """`changed` names the symbols that differ, and `entries` the functions in which runs start."""
        pairs = [(before.functions.get(name), after.functions.get(name)) for name in sorted(changed)]
        edited = [(old, new) for old, new in pairs if old and new and old.is_definition and new.is_definition]
        #: The instructions at which control is about to reach an edit.
        self.edits = {anchor for old, new in edited for anchor in aligned(old, new).anchors(old)}
        self._replaced = set(changed) - {old.name for old, _ in edited}
        uses = cache(lambda name: set(symbols_in(definition_text(before, name))))
        names = reachable(entries, uses)
        #: For each symbol that leads to a change, through how many others.
        self.hops = dict.fromkeys(changed, 0)
        while nearer := {name for name in names - self.hops.keys() if not uses(name).isdisjoint(self.hops)}:
            self.hops |= dict.fromkeys(nearer, max(self.hops.values()) + 1)
        self._tables, self._own = cache(self._measure), cache(self._from_instruction)

    def is_edit(self, item: Instruction) -> bool:
        return not self._own(item)

    def _from_instruction(self, item: Instruction) -> float:
        names = [
            name for each in item.operands if isinstance(each, Symbol | ConstExpr) for name in symbols_in(str(each))
        ]
        if item in self.edits or not self._replaced.isdisjoint(names):
            return 0
        return min((CALL * (self.hops[name] + 1) for name in names if name in self.hops), default=inf)

    def _measure(self, function: Function) -> list[dict[Block, float]]:
        """From each block to an edit, and to a return."""
        cfg, leads_there = CFG.of(function), function.name in self.hops
        starts = {block: min(map(self._own, block.instructions)) for block in function.blocks if leads_there}
        returns = {block: 0.0 for block in function.blocks if block.terminator.opcode == "ret"}
        return [_backwards(cfg, seeds) for seeds in (starts, returns)]

    def of(self, block: Block, after_return: float) -> float:
        to_edit, to_return = (table.get(block, inf) for table in self._tables(block.function))
        return min(to_edit, to_return + after_return)

    def after(self, item: Instruction, after_return: float) -> float:
        block = item.block
        rest = block.instructions[block.instructions.index(item) + 1 :] if block.function.name in self.hops else []
        onward = [1 + self.of(each, after_return) for each in block.successors]
        return min([*map(self._own, rest), *onward, after_return if block.terminator.opcode == "ret" else inf])


def _backwards(cfg: CFG, seeds: Mapping[Block, float]) -> dict[Block, float]:
    """Dijkstra's algorithm."""
    found: dict[Block, float] = {}
    waiting = [(cost, cfg.rank[block]) for block, cost in seeds.items() if cost < inf and block in cfg.rank]
    heapify(waiting)
    while waiting:
        cost, rank = heappop(waiting)
        if (block := cfg.order[rank]) not in found:
            found[block] = cost
            for each in (each for each in cfg.predecessors[block] if each in cfg.rank):
                heappush(waiting, (cost + 1, cfg.rank[each]))
    return found
