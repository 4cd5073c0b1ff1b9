"""Each function's control-flow graph as plain data, with its block frequencies."""

import math
import os
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from burnish.analysis.block_frequency import Frequencies, call_frequencies
from burnish.analysis.callgraph import CallGraph
from burnish.errors import Position
from burnish.findings import Finding, Remark
from burnish.ir.debuginfo import function_position, position
from burnish.ir.model import Block, Function, Instruction


@dataclass(frozen=True, slots=True)
class BlockOutline:
    name: str
    #: Where it starts, in the function's file; 0 if that is not known.
    line: int
    instructions: int
    #: For each call of the function.
    runs: float
    #: The probability of each successor, by its index.
    successors: Mapping[int, float]


@dataclass(frozen=True, eq=False)
class Outline:
    name: str
    position: Position
    calls: float
    #: In reverse postorder.
    blocks: Sequence[BlockOutline]
    #: False if no run of the program reaches it. What a library exports can run.
    can_run: bool = True

    @property
    def peak(self) -> float:
        """The runs of its busiest block."""
        return self.calls * max(block.runs for block in self.blocks)

    def runs_at(self, line: int) -> float:
        """The runs of the last block that starts by this line. The function's own line counts as its busiest."""
        starts = sorted((block.line, block.runs) for block in self.blocks if block.line)
        index = bisect_right(starts, (line, math.inf))
        return self.calls * starts[index - 1][1] if index and line > self.position.line else self.peak


def outline(frequencies: Mapping[Function, Frequencies], graph: CallGraph) -> dict[Function, Outline]:
    """The busiest function comes first."""

    def callees(call: Instruction) -> dict[Function, float]:
        callee = graph.callee(call)
        return {callee: 1.0} if callee else {}

    calls = call_frequencies(frequencies, callees)
    outlines = {function: _outline(own, calls[function]) for function, own in frequencies.items()}
    return dict(sorted(outlines.items(), key=lambda item: -item[1].peak))


def _outline(frequencies: Frequencies, calls: float) -> Outline:
    cfg = frequencies.cfg
    where = function_position(cfg.function)

    def describe(block: Block) -> BlockOutline:
        start = position(next(item for item in block.instructions if item.opcode != "phi"))
        successors = {cfg.rank[to]: chance for to, chance in frequencies.probabilities[block].items()}
        line = start.line if start.file == where.file else 0
        return BlockOutline(block.name, line, len(block.instructions), frequencies.block[block], successors)

    return Outline(cfg.function.name, where, calls, list(map(describe, cfg.order)))


def _first_line(function: Outline) -> int:
    return function.position.line


class FunctionIndex:
    """Finds the function that a finding is about, and says how hot its line is."""

    def __init__(self, outlines: Sequence[Outline]) -> None:
        #: One file has several spellings, as seen from the folders that it is compiled in.
        self.path = cache(os.path.abspath)
        self._by_name = {each.name: each for each in reversed(outlines)}
        self._by_file = {(self.path(each.position.file), each.name): each for each in reversed(outlines)}
        self._in_file: dict[str, list[Outline]] = {}
        for each in sorted(outlines, key=_first_line):
            self._in_file.setdefault(self.path(each.position.file), []).append(each)
        self._scale = math.log1p(max((each.peak for each in outlines), default=0.0)) or 1.0

    def function(self, file: str, name: str) -> Outline | None:
        """Static functions may share a name, so the file has the first word."""
        return self._by_file.get((self.path(file), name)) or self._by_name.get(name)

    def home(self, finding: Finding) -> Outline | None:
        """A pass sees code after inlining, so its remark belongs to the function whose lines it points at."""
        file, line, _ = finding.position
        functions = self._in_file.get(self.path(file), []) if isinstance(finding, Remark) and line else []
        index = bisect_right(functions, line, key=_first_line)
        return functions[index - 1] if index else self.function(file, finding.function)

    def level(self, runs: float) -> float:
        """From 0 for never to 1 for the busiest block, on a logarithmic scale."""
        return math.log1p(runs) / self._scale

    def hotness(self, finding: Finding) -> float:
        """A copy of a hot line that is inlined into cold code is cold."""
        home, host = self.home(finding), self.function(finding.position.file, finding.function)
        return self.level(min(home.runs_at(finding.position.line), (host or home).peak)) if home else 0.0
