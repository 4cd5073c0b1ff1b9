"""Invariance degrees: from which iteration of a loop on does a value stay the same?

for (...) {
  f = factorial(y);    // 3
  y = x + a;           // 2
  a = 12;              // 1
  i = i + 1;           // never
}
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from burnish.analysis.alias import Aliasing
from burnish.analysis.flow.matrix import FlowMatrix
from burnish.analysis.fp_environment import environment_setters, may_set_environment, uses_environment
from burnish.analysis.induction import inductions
from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import postorder, reachable, strongly_connected
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I1
from burnish.ir.values import Value, zero


class Dependency(NamedTuple):
    """The dependence semiring, graded by time: no entry is 0, a mere copy is 1, and a computation is ∞."""

    computes: bool
    #: How many iterations of the loop the flow takes.
    delay: float


COPY = Dependency(False, 0)
COMPUTES = Dependency(True, 0)
NEVER_SETTLES = Dependency(True, math.inf)


class Dependence:
    one = COPY

    def add(self, a: Dependency, b: Dependency) -> Dependency:
        return Dependency(a.computes or b.computes, max(a.delay, b.delay))

    def multiply(self, a: Dependency, b: Dependency) -> Dependency:
        return Dependency(a.computes or b.computes, a.delay + b.delay)

    def star(self, a: Dependency) -> Dependency:
        """An inner loop adds no delay, and neither does a variable that keeps its value. Two that swap never settle."""
        if a.delay == 0:
            return a
        return COPY if a == Dependency(False, 1) else NEVER_SETTLES


DEPENDENCE = Dependence()


class Outside(Enum):
    #: The matrix's input: all that is fixed when the loop starts.
    START = auto()

    # An enumeration's own hash is written in Python, and this one is in every row.
    __hash__ = object.__hash__


#: A block stands for the choice of the edge by which control arrives at it.
Node = Instruction | Block | Outside
Row = dict[Node, Dependency]


class Invariance:
    """The degrees of one loop's instructions. One in an inner loop has a degree if its whole run of values does."""

    def __init__(self, cfg: CFG, loop: Loop, aliasing: Aliasing | None = None) -> None:
        self.cfg = cfg
        self.loop = loop
        self.aliasing = aliasing or Aliasing(cfg.function, list(loop.instructions()))
        self._matrix = FlowMatrix(DEPENDENCE, self._direct, self.is_carried)

    def degree(self, node: Instruction | Block) -> float:
        """1 if it is the same in every iteration, 2 if from the second on, and so on; infinite if it never settles."""
        if self._plainly_varies(node) or self._rests_on_a_recurrence(node):
            self._unsettled.add(node)
            return math.inf
        return 1 + max((flow.delay for flow in self._matrix.row(node).values()), default=0)

    def _plainly_varies(self, node: Node) -> bool:
        """Most values are a few steps from a counter or a write, and finding one is far cheaper than their closure."""
        queue, seen = [node], {node}
        for each in queue:
            if each in self._unsettled or (row := self._open_row(each)).get(Outside.START) == NEVER_SETTLES:
                return True
            queue += [source for source in row if source not in seen]
            seen.update(row)
        return False

    def _rests_on_a_recurrence(self, node: Node) -> bool:
        """So is finding a cycle that computes, and takes an iteration of the loop to do so."""
        for component in strongly_connected([node], self._open_row):
            members = set(component)
            flows = [flow for each in component for source, flow in self._open_row(each).items() if source in members]
            if any(flow.computes for flow in flows) and any(flow.delay for flow in flows):
                self._unsettled.update(component)
                return True
        return False

    def _open_row(self, node: Node) -> Mapping[Node, Dependency]:
        return {} if self._matrix.is_solved(node) else self._matrix.direct(node) or {}

    @cached_property
    def _unsettled(self) -> set[Node]:
        return {counter.phi for counter in inductions(self.loop).values() if counter.next is not counter.phi}

    def is_carried(self, node: Node) -> bool:
        return isinstance(node, Instruction) and node.opcode == "phi" and node.block is self.loop.header

    @cached_property
    def writers(self) -> list[Instruction]:
        return [item for item in self.loop.instructions() if not self.aliasing.effects(item).is_read_only]

    def writers_of(self, reader: Instruction) -> Iterator[Instruction]:
        """The instructions of the loop that may change what `reader` reads."""
        if self.aliasing.effects(reader).reads_memory:
            yield from (writer for writer in self.writers if self.aliasing.may_change(writer, reader))

    def varies(self, instruction: Instruction) -> bool:
        """Whether it may give something new in each iteration, whatever its operands do."""
        return not self.aliasing.effects(instruction).is_read_only or any(self.writers_of(instruction))

    def any_varies(self, instructions: Collection[Instruction]) -> bool:
        """A write among them is far quicker to find than a read that one may reach."""
        has_write = not all(self.aliasing.effects(item).is_read_only for item in instructions)
        return has_write or any(map(self.varies, instructions))

    def culprit(self, node: Instruction | Block) -> Instruction:
        """Why `node` never settles: an instruction that `varies`, or a phi that the loop computes from itself."""
        causes = (each for each in self._nearest_first([node]) if isinstance(each, Instruction))
        carried = (phi for phi in causes if self.is_carried(phi) and self.degree(phi) == math.inf)
        if phi := next((each for each in carried if each in self._nearest_first(self._sources(each))), None):
            return phi
        roots: list[Node] = [node]
        return next(
            each for each in postorder(roots, self._sources) if isinstance(each, Instruction) and self.varies(each)
        )

    def _sources(self, node: Node) -> Iterable[Node]:
        return self._matrix.direct(node) or ()

    def _nearest_first(self, roots: Iterable[Node]) -> Iterator[Node]:
        """The roots and all that they depend on. Only as much is explored as is asked for."""
        queue = list(roots)
        seen = set(queue)
        for node in queue:
            yield node
            queue += [source for source in self._sources(node) if source not in seen]
            seen.update(self._sources(node))

    def _direct(self, node: Node) -> Mapping[Node, Dependency] | None:
        if node is Outside.START:
            return None
        if isinstance(node, Block):
            return self.arrival_row(node)
        return {Outside.START: NEVER_SETTLES} if self.varies(node) else self.instruction_row(node)

    def instruction_row(self, instruction: Instruction) -> Row:
        if self.is_carried(instruction):
            return self._carried_row(instruction)
        row: Row = {Outside.START: COMPUTES}
        copies_from = {"phi": 0, "select": 1}.get(instruction.opcode, len(instruction.operands))
        for index, operand in reversed(list(enumerate(instruction.operands))):
            if isinstance(operand, Instruction) and operand.block in self.loop:
                row[operand] = COPY if index >= copies_from else COMPUTES
        if instruction.opcode == "phi":
            row[instruction.block] = COMPUTES
        return row

    def _carried_row(self, phi: Instruction) -> Row:
        values = {phi.incoming(latch) for latch in self.loop.latches}
        row: Row = {
            value: Dependency(False, 1)
            for value in values
            if isinstance(value, Instruction) and value.block in self.loop
        }
        if len(values) > 1:
            row[phi.block] = Dependency(True, 1)
        return row | {Outside.START: Dependency(True, 1)}

    def arrival_row(self, join: Block) -> Row:
        """The branches between a block's immediate dominator and itself. One that can only stay or leave is none."""
        dominators = self.cfg.dominators
        top = join if join is self.loop.header else dominators.parent[join]
        row: Row = {Outside.START: COMPUTES}
        for source in self.cfg.predecessors[join]:
            for block in dominators.ancestors(source) if source in self.loop else ():
                if len({successor for successor in block.successors if successor in self.loop}) > 1:
                    row[block.terminator] = COMPUTES
                if block is top:
                    break
                if len(self.cfg.predecessors[block]) > 1:
                    row[block] = COMPUTES
        return row


class StrictInvariance(Invariance):
    """Floating-point arithmetic also varies if the loop may set or test the floating-point environment."""

    def varies(self, instruction: Instruction) -> bool:
        return super().varies(instruction) or bool(self.barriers_of(instruction))

    def barriers_of(self, instruction: Instruction) -> list[Instruction]:
        return self._setters if self._calls and uses_environment([instruction]) else []

    @cached_property
    def _calls(self) -> list[Instruction]:
        return list(filter(may_set_environment, self.writers))

    @cached_property
    def _setters(self) -> list[Instruction]:
        return environment_setters(self._calls)


class ConditionalInvariance(Invariance):
    """Degrees that hold as long as memory and the variables that only some iterations assign are left alone."""

    def varies(self, instruction: Instruction) -> bool:
        if not self.aliasing.effects(instruction).is_read_only:
            return True
        return instruction.opcode == "load" and instruction.operands[0] in self._always_stored

    @cached_property
    def _always_stored(self) -> set[Value]:
        stores = (writer for writer in self.writers if writer.opcode == "store")
        return {store.operands[1] for store in stores if self.cfg.is_in_every_iteration(store.block, self.loop)}

    def wavering(self, instructions: Iterable[Instruction]) -> set[Node]:
        """The variables of that kind on which the instructions depend."""
        return {source for item in instructions for source in self._matrix.row(item)} - {Outside.START}

    def _direct(self, node: Node) -> Mapping[Node, Dependency] | None:
        if (
            isinstance(node, Instruction)
            and self.is_carried(node)
            and node in reachable(self._copied(node), self._copied)
        ):
            return None
        return super()._direct(node)

    def _copied(self, value: Value) -> list[Value]:
        """The values that an instruction of this loop, but of no inner one, often passes on as they are."""
        if not isinstance(value, Instruction) or self.cfg.loop_of.get(value.block) is not self.loop:
            return []
        if value.opcode in ("add", "sub", "or", "xor"):
            # LLVM writes `if (c) x += d` as `x + (c ? d : 0)`.
            left, right = value.operands
            return [kept for kept, step in ((left, right), (right, left)) if _is_often_zero(step)]
        return value.operands[value.opcode == "select" :] if value.opcode in ("phi", "select") else []


def _is_often_zero(value: Value) -> bool:
    if not isinstance(value, Instruction):
        return False
    if value.opcode in ("zext", "sext"):
        return value.operands[0].type is I1
    return value.opcode == "select" and zero(value.type) in value.operands[1:]
