"""Peels a loop until its chunks have settled, and drops them from the passes that follow.

    while (j++ < n) {                       if (j++ < n) { f = factorial(y); use(f); y = x + x;
      f = factorial(y);   // degree 2       if (j++ < n) { f = factorial(y); use(f);
      use(f);                         =>    while (j++ < n) use(f); } }
      y = x + x;          // degree 1
    }

Each first run stays where it was, so a chunk that traps or never ends still does so at the same moment.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from burnish.analysis.alias import Aliasing
from burnish.analysis.flow.dependence import COMPUTES, NEVER_SETTLES, Flow, Invariance, Outside, Row
from burnish.checker.cloning import Cloning
from burnish.checker.reuse import RepeatedRegion, Reuse
from burnish.checker.witness import Step
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import peel
from burnish.ir.edit import remove, remove_unreachable, replace_terminator, replace_uses
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.regions import Region, region_between, spine
from burnish.ir.values import Value
from burnish.pass_manager import Revision


class Body(Invariance):
    """The loop's body as a sequence of chunks that every pass runs: single instructions, and whole regions.

    A region settles as one, and its join block stands for it in the matrix. What only some passes run never settles
    here, and neither does a variable that some passes leave alone: no earlier copy is sure to have the value.
    """

    def __init__(self, cfg: CFG, loop: Loop, aliasing: Aliasing) -> None:
        super().__init__(cfg, loop, aliasing)
        self.spine = dict.fromkeys(spine(cfg, loop))

    @cached_property
    def regions(self) -> dict[Block, Region]:
        found = (region_between(self.cfg, head, join) for head, join in pairwise(self.spine))
        return {region.join: region for region in found if region}

    @cached_property
    def region_of(self) -> dict[Instruction, Region]:
        return {item: region for region in self.regions.values() for item in region.instructions()}

    def instructions(self) -> Iterator[Instruction]:
        """The chunks that are single instructions."""
        for block in self.spine:
            yield from (item for item in block.instructions[:-1] if item not in self.region_of)

    def instruction_row(self, instruction: Instruction) -> Row:
        if instruction in self.region_of:
            return {self.region_of[instruction].join: COMPUTES}
        is_choice = instruction.opcode == "phi" and not self.is_carried(instruction)
        if instruction.block not in self.spine or instruction.is_terminator or is_choice:
            return {Outside.START: NEVER_SETTLES}
        return {source: Flow(True, flow.delay) for source, flow in super().instruction_row(instruction).items()}

    def arrival_row(self, join: Block) -> Row:
        members = dict.fromkeys(self.regions[join].instructions() if join in self.regions else ())
        if not members or self.any_varies(members):
            return {Outside.START: NEVER_SETTLES}
        operands = (operand for item in members for operand in item.operands if isinstance(operand, Instruction))
        row: Row = {operand: COMPUTES for operand in operands if operand.block in self.loop and operand not in members}
        return row | {Outside.START: COMPUTES}


def peel_and_drop(body: Body, count: int) -> Revision:
    peeled, whole = body.cfg.function.copy()
    cfg = CFG(peeled)
    copies = peel(cfg, cfg.loop_of[whole.block(body.loop.header)], count)
    passes = [*(_Pass(whole, copy) for copy in copies), _Pass(whole, ValueMap())]
    repeats = _repeats(body, passes)
    regions = [
        RepeatedRegion(
            later.block(region.head),
            later.block(region.join),
            {later.block(block): first.block(block) for block in (region.head, *region.blocks, region.join)},
        )
        for region in body.regions.values()
        for first, later in _repeating_passes(passes, body.degree(region.join))
    ]
    target, value_map = _drop(peeled, repeats, regions)
    steps = [Step(peeled, Cloning.of(whole, *copies)), Step(target, Reuse(value_map, repeats, regions))]
    return Revision(steps, [whole, value_map])


class _Pass:
    """Finds the original loop's parts in one peeled copy, or in the loop that remains."""

    def __init__(self, whole: ValueMap, copy: ValueMap) -> None:
        self._whole, self._copy = whole, copy

    def value(self, original: Value) -> Value:
        return self._copy.value(self._whole.value(original))

    def instruction(self, original: Instruction) -> Instruction:
        return self._copy.instruction(self._whole.instruction(original))

    def block(self, original: Block) -> Block:
        return self._copy.block(self._whole.block(original))


def _repeating_passes(passes: list[_Pass], degree: float) -> list[tuple[_Pass, _Pass]]:
    return [] if degree >= len(passes) else [(passes[int(degree) - 1], later) for later in passes[int(degree) :]]


def _repeats(body: Body, passes: list[_Pass]) -> dict[Instruction, Value]:
    repeats: dict[Instruction, Value] = {}
    for instruction in [*body.instructions(), *body.region_of]:
        degree = body.degree(instruction)
        if not body.is_carried(instruction):
            for first, later in _repeating_passes(passes, degree):
                repeats[later.instruction(instruction)] = first.instruction(instruction)
        elif degree < math.inf:
            carried = instruction.incoming(body.loop.latches[0])
            for before, later in list(pairwise(passes))[int(degree) - 2 :]:
                repeats[later.instruction(instruction)] = before.value(carried)
    return repeats


def _drop(
    source: Function, repeats: dict[Instruction, Value], regions: list[RepeatedRegion]
) -> tuple[Function, ValueMap]:
    target, value_map = source.copy()
    replace_uses(target, {value_map.value(later): value_map.value(first) for later, first in repeats.items()})
    remove([value_map.instruction(item) for item in repeats if not item.is_terminator])
    for region in regions:
        replace_terminator(value_map.block(region.head), value_map.block(region.join))
    remove_unreachable(target)
    return target, value_map
