"""Fuzzy data flow along a control-flow graph, forward or backward, weighted by the shared frequencies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic

from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.fuzzy.equations import Equations, K
from burnish.analysis.fuzzy.logic import D, Join, Logic
from burnish.ir.cfg import CFG, Edge, Loop
from burnish.ir.model import Block, Function, Instruction

Place = Block | Edge
#: For measuring a slope. A power of two, so that a degree that passes through has a slope of exactly 1.
_NUDGE = 2.0**-20


@dataclass(frozen=True)
class Paths:
    """The blocks and edges of a function, in one direction."""

    frequencies: Frequencies
    backward: bool = False
    #: Only the paths that stay in this loop, as if it had always been running.
    within: Loop | None = None

    def inputs(self, place: Place) -> Mapping[Place, float]:
        if isinstance(place, tuple):
            return {place[self.backward]: 1.0}
        frequencies = self.frequencies
        if self.backward:
            weights = {(place, to): share for to, share in frequencies.probabilities[place].items()}
        else:
            weights = {
                (source, place): frequencies.edge(source, place) for source in frequencies.cfg.predecessors[place]
            }
        loop = self.within
        return {edge: weight for edge, weight in weights.items() if loop is None or edge[self.backward] in loop}


class PathEquations(Equations[Place, K, D]):
    def __init__(self, paths: Paths, logic: Logic[D], join: Join) -> None:
        super().__init__(logic, join)
        self.paths = paths

    def inputs(self, node: Place) -> Mapping[Place, float]:
        return self.paths.inputs(node)


class SingleFactFlow(PathEquations[None, D]):
    """One fact. `step` gives its degree after a block or an edge from that before, in the direction of the paths."""

    def __init__(self, paths: Paths, logic: Logic[D], join: Join, step: Callable[[Place, D], D], outside: D) -> None:
        super().__init__(paths, logic, join)
        self._step, self._outside = step, outside

    def arriving(self, place: Place) -> D:
        return self.joined(place).get(None, self.logic.false)

    def leaving(self, place: Place) -> D:
        return self.state(place).get(None, self.logic.false)

    def transfer(self, node: Place, joined: Mapping[None, D]) -> Mapping[None, D]:
        return {None: self._step(node, joined.get(None, self.logic.false))}

    def start(self, node: Place) -> Mapping[None, D]:
        return {None: self.logic.true} if self.join is Join.MINIMUM else {}

    def boundary(self, node: Place) -> Mapping[None, D]:
        return {None: self._outside}

    def slopes(self, node: Place, joined: Mapping[None, D]) -> Sequence[float]:
        logic = self.logic
        here = logic.ends(joined.get(None, logic.false))
        near = [end + _NUDGE if end + _NUDGE <= 1 else end - _NUDGE for end in here]
        results = (logic.ends(self._step(node, logic.from_ends(ends))) for ends in (here, near))
        return [min(max((y1 - y0) / (x1 - x0), 0.0), 1.0) for x0, x1, y0, y1 in zip(here, near, *results, strict=True)]


class FuzzyAnalysis(Generic[D]):
    """One fact in one function, defined by what each instruction does to its degree.

    `outside` is its degree at the entry or, going backward, at the exits. `before` and `after` are in program order.
    """

    def __init__(
        self,
        function: Function,
        transfer: Callable[[Instruction, D], D],
        logic: Logic[D],
        *,
        join: Join = Join.AVERAGE,
        backward: bool = False,
        outside: float = 0.0,
    ) -> None:
        self._transfer, self._backward = transfer, backward
        paths = Paths(Frequencies(CFG(function)), backward)
        self._flow = SingleFactFlow(paths, logic, join, self._step, logic.of(outside))

    def before(self, instruction: Instruction) -> D:
        return self._at(instruction.block, instruction.block.instructions.index(instruction))

    def after(self, instruction: Instruction) -> D:
        return self._at(instruction.block, instruction.block.instructions.index(instruction) + 1)

    @property
    def residual(self) -> float:
        """How far from a fixed point the answers so far may have stopped."""
        return self._flow.residual

    def _at(self, block: Block, index: int) -> D:
        if block not in self._flow.paths.frequencies.cfg.rank:
            return self._flow.logic.false
        passed = block.instructions[index:] if self._backward else block.instructions[:index]
        return self._through(passed, self._flow.arriving(block))

    def _step(self, place: Place, degree: D) -> D:
        return degree if isinstance(place, tuple) else self._through(place.instructions, degree)

    def _through(self, instructions: list[Instruction], degree: D) -> D:
        for instruction in reversed(instructions) if self._backward else instructions:
            degree = self._transfer(instruction, degree)
        return degree
