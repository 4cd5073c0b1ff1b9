"""Guesses the regions that hold all the edits of a function: the smallest first, and then with more around them."""

from collections.abc import Iterator

from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Function, Instruction, instruction_count
from burnish.verify.edits import Alignment
from burnish.verify.kernel.regions import Region

#: How many edges from an edit each guess reaches.
_RADII = (0, 4, 16)
#: Of the instructions. With larger regions there is little to save, and what the rest shows is lost.
_LARGEST_SHARE = 0.6


def region_choices(source: Function, target: Function, changed: set[str]) -> Iterator[list[Region]]:
    """Of two split functions. A use of a symbol in `changed` counts as an edit."""
    finder, tried = _Finder(source, target), set[Block]()
    items = [*source.instructions(), *target.instructions()]
    uses = (item for item in items if any(getattr(each, "name", None) in changed for each in item.operands))
    seeds = {item.block for item in (*finder.alignment.edited, *uses)} | set(finder.uneven())
    for radius in _RADII if seeds else (0,):
        inside = set(seeds)
        for _ in range(radius):
            inside |= {each for block in inside for each in finder.neighbours(block) if finder.may_hold(each)}
        regions = finder.closed(inside)
        if regions is None or instruction_count(inside) > _LARGEST_SHARE * len(items):
            return
        if inside != tried or not seeds:
            tried = inside
            yield regions


class _Finder:
    def __init__(self, source: Function, target: Function) -> None:
        self.alignment, self._cfgs = Alignment(source, target), {each: CFG(each) for each in (source, target)}

    def uneven(self) -> Iterator[Block]:
        """The blocks whose instructions are not all mates of those of one other, in order."""
        mates, blocks = self.alignment.mates, self.alignment.block_mates
        return (block for block in blocks if list(map(mates.get, block.instructions)) != blocks[block].instructions)

    def neighbours(self, block: Block) -> list[Block]:
        return [*block.successors, *self._cfgs[block.function].predecessors[block]]

    @staticmethod
    def may_hold(block: Block) -> bool:
        return block is not block.function.entry and block.terminator.opcode != "ret"

    def closed(self, inside: set[Block]) -> list[Region] | None:
        """Adds to `inside` until each connected part of it has one entry on each side, and the two are mates."""
        mates = self.alignment.block_mates
        while True:
            size, regions = len(inside), []
            inside |= {mates[block] for block in inside if block in mates}
            for part in list(self._parts(inside)):
                sides = [self._with_entry(cfg, part) for cfg in self._cfgs.values()]
                inside.update(*sides)
                regions.append(Region(*sides))
            if not all(map(self.may_hold, inside)):
                return None
            if len(inside) == size:
                return regions if all(region.source and region.target for region in regions) else None

    def _parts(self, inside: set[Block]) -> Iterator[set[Block]]:
        links: dict[Block, set[Block]] = {block: set() for block in inside}
        for block in inside:
            operands = (each for item in block.instructions for each in item.operands if isinstance(each, Instruction))
            passed = (phi.incoming(block) for successor in block.successors for phi in successor.phis)
            homes = [each.block for each in (*operands, *passed) if isinstance(each, Instruction)]
            for other in inside.intersection([*block.successors, *homes, self.alignment.block_mates.get(block)]):
                links[block].add(other)
                links[other].add(block)
        seen: set[Block] = set()
        for block in (block for cfg in self._cfgs.values() for block in cfg.order if block in inside):
            if block not in seen:
                yield (part := reachable([block], links.__getitem__))
                seen |= part

    def _with_entry(self, cfg: CFG, part: set[Block]) -> list[Block]:
        """One side's blocks, with all that lies between them and a block that can be their entry."""
        own = [block for block in part if block.function is cfg.function]
        if not own:
            return []
        entry = own[0]
        for block in own:
            entry = cfg.dominators.common(entry, block)
        above = cfg.dominators.ancestors(entry)
        fitting = (each for each in above if len(cfg.predecessors[each]) == 1 and not each.phis)
        entry = next((each for each in fitting if each in self.alignment.block_mates), cfg.function.entry)
        blocks = reachable(own, lambda block: () if block is entry else cfg.predecessors[block])
        return sorted(blocks, key=cfg.rank.__getitem__)
