"""A function's loops and the uses of its values, read from its text with no types and no attributes.

To import the IR and the passes takes several times as long as clang takes for a small file. This is enough to see that
most such files offer them nothing.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from burnish.ir.graph import invert, postorder, reverse_postorder

_NEW_BLOCK = re.compile(r"\n(?=[^ \n])")
_TARGET = re.compile(r"label (%[^\s,\]]+)")
_INSTRUCTION = re.compile(r"^  (?:(%\S+) = )?(?:\w*tail )?(\w+)(.*)", re.MULTILINE)
_VALUE = re.compile(r"%(?!struct\.|union\.|class\.)[-\w$.]+")
_INTRINSIC = re.compile(r"@llvm\.(\w+)")
#: A value from one of these changes whenever an operand does, or as good as.
_PASSING_ON = frozenset(
    ["add", "sub", "mul", "shl", "or", "sext", "zext", "trunc", "getelementptr", "load", "sitofp", "uitofp"]
    + ["fadd", "fsub", "fmul", "fdiv", "fmuladd", "fneg", "fpext", "fptrunc", "insertelement", "shufflevector"]
)


class Line(NamedTuple):
    """One instruction."""

    #: Empty if it has no value.
    name: str
    #: For a call of an intrinsic, the first part of that one's name.
    opcode: str
    #: All that follows the opcode.
    text: str
    #: The names that it uses, labels included.
    operands: list[str]


class SketchedLoop:
    def __init__(self, header: list[Line], blocks: set[str], lines: list[Line], exits: list[list[Line]]) -> None:
        self.header, self.blocks, self.lines, self.exits = header, blocks, lines, exits
        self.values = {line.name: line for line in lines if line.name}
        self.parent: SketchedLoop | None = None
        self.children: list[SketchedLoop] = []

    @cached_property
    def varying(self) -> set[str]:
        """The values that plainly differ from one iteration to the next."""
        found = {line.name for line in self.header if line.opcode == "phi" and self._advances(line)}
        for line in self.lines:
            if line.opcode in _PASSING_ON and not found.isdisjoint(line.operands):
                found.add(line.name)
        return found

    def _advances(self, phi: Line) -> bool:
        """By a constant step, or along a list."""
        sources = [name for name in phi.operands if name in self.values]
        while len(sources) == 1 and sources != [phi.name]:
            line = self.values.get(sources[0])
            sources = line.operands if line and line.opcode in ("add", "getelementptr", "load") else []
        return sources == [phi.name] and len(self.blocks.intersection(phi.operands)) == 1


class Sketch:
    def __init__(self, text: str, module: str) -> None:
        """`text` has no quoted local name."""
        self.text, self.module = text, module
        self._texts = {f"%{block.partition(':')[0]}": block for block in _NEW_BLOCK.split(text.strip())[:-1]}
        # The first block's label, if it has one, follows the function's header.
        if "\n" not in self._texts[first := next(iter(self._texts))]:
            del self._texts[first]

    @cached_property
    def blocks(self) -> dict[str, list[Line]]:
        return {label: list(_lines(text)) for label, text in self._texts.items()}

    @cached_property
    def values(self) -> dict[str, Line]:
        return {line.name: line for lines in self.blocks.values() for line in lines if line.name}

    @cached_property
    def loops(self) -> list[SketchedLoop]:
        """The natural loops, each after those around it."""
        successors = {label: self._targets(text) for label, text in self._texts.items()}
        order = reverse_postorder(next(iter(successors)), successors.__getitem__)
        predecessors, rank = invert(order, successors.__getitem__), {label: at for at, label in enumerate(order)}
        loops: list[SketchedLoop] = []
        for header in order:
            latches = [label for label in predecessors[header] if rank[label] >= rank[header]]
            body = {header}
            postorder(latches, predecessors.__getitem__, body)
            if latches and order[0] not in body:
                lines = [line for label in sorted(body, key=rank.__getitem__) for line in self.blocks[label]]
                exits = [self.blocks[each] for label in body for each in successors[label] if each not in body]
                loop = SketchedLoop(self.blocks[header], body, lines, exits)
                loop.parent = next((each for each in reversed(loops) if header in each.blocks), None)
                if loop.parent:
                    loop.parent.children.append(loop)
                loops.append(loop)
        return loops

    def _targets(self, block: str) -> list[str]:
        """The text of assembly may look like a branch."""
        return [label for label in _TARGET.findall(block) if label in self._texts]

    @property
    def innermost_loops(self) -> list[SketchedLoop]:
        return [loop for loop in self.loops if not loop.children]


def _lines(block: str) -> Iterator[Line]:
    for name, opcode, text in _INSTRUCTION.findall(block):
        intrinsic = _INTRINSIC.search(text) if opcode == "call" else None
        yield Line(name, intrinsic[1] if intrinsic else opcode, text, _VALUE.findall(text))
