"""Loop peeling: peels a loop until its chunks are invariant, and drops them from the iterations that follow.

    while (j++ < n) {                       if (j++ < n) { f = factorial(y); use(f); y = x + x;
      f = factorial(y);   // degree 2       if (j++ < n) { f = factorial(y); use(f);
      use(f);                         =>    while (j++ < n) use(f); } }
      y = x + x;          // degree 1
    }

Each first run stays where it was, so a chunk that traps or never ends still does so at the same moment.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from burnish.analysis.alias import Aliasing
from burnish.analysis.flow.dependence import COMPUTES, NEVER_SETTLES, Dependency, Outside, Row, StrictInvariance
from burnish.checker.cloning import Cloning
from burnish.checker.reuse import RepeatedRegion, Reuse
from burnish.checker.witness import Step
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import ensure_preheader, peel_without_repair, rejoin
from burnish.ir.edit import remove, remove_unreachable, replace_terminator, replace_uses
from burnish.ir.model import Block, Function, Instruction, ValueMap, instruction_count
from burnish.ir.regions import Region, region_between, spine
from burnish.ir.values import Value
from burnish.pass_manager import Revision


class PeelableBody(StrictInvariance):
    """The loop's body as a sequence of chunks that every iteration runs: single instructions, and whole regions.

    A region settles as one, and its join block stands for it in the matrix. What only some iterations run never settles
    here, and neither does a variable that some iterations leave alone: no earlier copy is sure to have the value.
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
        return {source: Dependency(True, flow.delay) for source, flow in super().instruction_row(instruction).items()}

    def arrival_row(self, join: Block) -> Row:
        members = dict.fromkeys(self.regions[join].instructions() if join in self.regions else ())
        if not members or self.any_varies(members):
            return {Outside.START: NEVER_SETTLES}
        operands = (operand for item in members for operand in item.operands if isinstance(operand, Instruction))
        row: Row = {operand: COMPUTES for operand in operands if operand.block in self.loop and operand not in members}
        return row | {Outside.START: COMPUTES}


class PeelPlan(NamedTuple):
    body: PeelableBody
    iterations: int

    @property
    def growth(self) -> int:
        return self.iterations * instruction_count(self.body.loop.blocks)


def peel_and_drop(plans: Sequence[PeelPlan]) -> Revision:
    """The loops lie side by side in one function."""
    peeled, whole = plans[0].body.cfg.function.copy()
    copies = _peel_all(peeled, {whole.block(plan.body.loop.header): plan.iterations for plan in plans})
    repeats: dict[Instruction, Value] = {}
    regions: list[RepeatedRegion] = []
    for (body, _), own in zip(plans, copies, strict=True):
        iterations = [_Iteration(whole, copy) for copy in (*own, ValueMap())]
        repeats |= _repeats(body, iterations)
        regions += _repeated_regions(body, iterations)
    target, value_map = _drop(peeled, repeats, regions)
    cloning = Cloning.of(whole, *(copy for own in copies for copy in own))
    return Revision([Step(peeled, cloning), Step(target, Reuse(value_map, repeats, regions))], [whole, value_map])


def _peel_all(function: Function, counts: dict[Block, int]) -> list[list[ValueMap]]:
    """For the loop of each header, the value maps to its peeled iterations."""
    cfg = CFG(function)
    loops = [cfg.loop_of[header] for header in counts]
    # With a preheader each, the copies of one loop add no edge into the next.
    for loop in loops:
        ensure_preheader(cfg, loop)
    cfg = CFG(function)
    copies = [peel_without_repair(cfg, loop, counts[loop.header]) for loop in loops]
    by_iteration = [ValueMap() for _ in range(max(counts.values()))]
    for own in copies:
        for merged, copy in zip(by_iteration, own, strict=False):
            merged.values |= copy.values
    rejoin(function, [block for loop in loops for block in loop.blocks], by_iteration)
    return copies


class _Iteration:
    """Finds the original loop's parts in one peeled copy, or in the loop that remains."""

    def __init__(self, whole: ValueMap, copy: ValueMap) -> None:
        self._whole, self._copy = whole, copy

    def instruction(self, original: Instruction) -> Instruction:
        return self._copy.instruction(self._whole.instruction(original))

    def block(self, original: Block) -> Block:
        return self._copy.block(self._whole.block(original))


def _repeating(iterations: list[_Iteration], degree: float) -> list[tuple[_Iteration, _Iteration]]:
    """The iteration in which a chunk of this degree settles, paired with each later one."""
    if degree >= len(iterations):
        return []
    first, *repeating = iterations[int(degree) - 1 :]
    return [(first, later) for later in repeating]


def _repeated_regions(body: PeelableBody, iterations: list[_Iteration]) -> Iterator[RepeatedRegion]:
    for region in body.regions.values():
        for first, later in _repeating(iterations, body.degree(region.join)):
            earlier = {later.block(block): first.block(block) for block in (region.head, *region.blocks, region.join)}
            yield RepeatedRegion(later.block(region.head), later.block(region.join), earlier)


def _repeats(body: PeelableBody, iterations: list[_Iteration]) -> dict[Instruction, Value]:
    repeats: dict[Instruction, Value] = {}
    for instruction in [*body.instructions(), *body.region_of]:
        degree = body.degree(instruction)
        if not body.is_carried(instruction):
            for first, later in _repeating(iterations, degree):
                repeats[later.instruction(instruction)] = first.instruction(instruction)
        elif degree < math.inf:
            for before, later in list(pairwise(iterations))[int(degree) - 2 :]:
                phi = later.instruction(instruction)
                repeats[phi] = phi.incoming(before.block(body.loop.latches[0]))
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
