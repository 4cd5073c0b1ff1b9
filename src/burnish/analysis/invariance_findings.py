"""`burnish analyze loops`: the invariance degree of each chunk, or the line that holds it in its loop."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from burnish.analysis.alias import Aliasing
from burnish.analysis.descriptions import describe_instruction, describe_write
from burnish.analysis.flow.dependence import ConditionalInvariance, StrictInvariance
from burnish.errors import Position
from burnish.findings import Finding, Severity
from burnish.ir.cfg import CFG, Loop
from burnish.ir.debuginfo import SourceVariable, loop_position, position, source_variables
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.regions import region_between
from burnish.ir.types import StructType
from burnish.ir.values import Value
from burnish.semantics.libcalls import library_name
from burnish.semantics.operations import intrinsic_name

_ORDINALS = ("first", "second", "third", "fourth", "fifth")


@dataclass(frozen=True, kw_only=True)
class LoopFinding(Finding):
    """One for each loop, and one for each of its chunks."""

    kind: ClassVar[str] = "loops"

    #: `loop` for the loop itself; else `inner loop`, `conditional`, `call` or `assignment`.
    chunk: str
    loop_line: int
    #: The iteration from which the chunk's results stay the same. None if they may never.
    degree: int | None = None
    #: For a chunk without a degree, the line that holds it in the loop.
    held_by: int | None = None


def _ordinal(number: int) -> str:
    suffix = "th" if number // 10 % 10 == 1 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return _ORDINALS[number - 1] if number <= len(_ORDINALS) else f"{number}{suffix}"


def analyse_loops(function: Function) -> Iterator[LoopFinding]:
    cfg = CFG(function)
    if not cfg.retreating_edges:
        return
    variables, aliasing = source_variables(function), Aliasing(function, ())
    for loop in cfg.loops:
        yield from _LoopReport(cfg, loop, variables, aliasing).findings()
    irreducible = (block for latch, block in cfg.retreating_edges if not cfg.dominators.dominates(block, latch))
    for block in dict.fromkeys(irreducible):
        where = position(block.instructions[0])
        message = "this loop is entered in several places, so it has no first iteration and its chunks have no degree"
        yield LoopFinding(position=where, function=function.name, message=message, chunk="loop", loop_line=where.line)


def _is_cheap(call: Instruction) -> bool:
    """One without arguments only names something, as that behind `errno` does. LLVM inlines and moves a small leaf."""
    callee = call.block.function.module.functions.get(call.callee or "")
    is_leaf = callee and callee.is_definition and not any(item.site for item in callee.instructions())
    return not call.arguments or bool(callee and is_leaf and not CFG(callee).retreating_edges)


def _array_of(address: Value) -> list[object]:
    """The variable and fields by which the source names an array, so that `s->counts[i]` and `s->counts[j]` agree."""
    path: list[object] = []
    while isinstance(address, Instruction) and address.opcode in ("getelementptr", "load"):
        if address.opcode == "load" or (isinstance(address.element_type, StructType) and address.operands[2:]):
            path.append((address.element_type, *address.operands[2:]))
        address = address.operands[0]
    return [*path, address]


@dataclass(frozen=True)
class _Chunk:
    kind: str
    subject: str
    position: Position
    instructions: list[Instruction]


class _LoopReport:
    def __init__(self, cfg: CFG, loop: Loop, variables: dict[Value, SourceVariable], aliasing: Aliasing) -> None:
        self._cfg, self._loop, self._variables = cfg, loop, variables
        self._invariance = StrictInvariance(cfg, loop, aliasing.within(list(loop.instructions())))
        self._position = loop_position(loop)

    @cached_property
    def _conditional_invariance(self) -> ConditionalInvariance:
        return ConditionalInvariance(self._cfg, self._loop, self._invariance.aliasing)

    def findings(self) -> Iterator[LoopFinding]:
        found = list(self._chunk_findings())
        degrees = [finding.degree for finding in found if finding.degree]
        if degrees:
            count = "1 chunk that settles" if len(degrees) == 1 else f"{len(degrees)} chunks that settle"
            message = f"this loop has {count}, by its {_ordinal(max(degrees))} iteration"
        else:
            message = "this loop has no chunk that is sure to settle"
        yield self._finding(_Chunk("loop", "", self._position, []), message)
        yield from found

    def _chunk_findings(self) -> Iterator[LoopFinding]:
        """A chunk that settles is reported whole, without the chunks inside it."""
        covered: set[Instruction] = set()
        for chunk in self._chunks():
            if chunk.instructions[0] in covered:
                continue
            unsettled = next((item for item in chunk.instructions if self._invariance.degree(item) == math.inf), None)
            if unsettled is None:
                covered.update(chunk.instructions)
                yield self._settling(chunk, int(max(map(self._invariance.degree, chunk.instructions))))
            elif chunk.kind in ("inner loop", "call"):
                yield self._held(chunk, unsettled)

    def _chunks(self) -> Iterator[_Chunk]:
        children = {child.header: child for child in self._loop.children}
        for block in self._loop.blocks:
            if block in children:
                inner = children[block]
                yield _Chunk("inner loop", "this inner loop", loop_position(inner), list(inner.instructions()))
            elif self._cfg.loop_of[block] is self._loop:
                yield from filter(None, map(self._single, block.instructions))
                yield from self._conditional(block)

    def _single(self, instruction: Instruction) -> _Chunk | None:
        if instruction.site and not intrinsic_name(instruction):
            if self._invariance.aliasing.effects(instruction).is_read_only:
                return _Chunk("call", f"this {describe_instruction(instruction)}", position(instruction), [instruction])
        elif instruction in self._variables and instruction.opcode != "phi" and "dbg" in instruction.metadata:
            subject = f"the value of {self._variables[instruction].name}"
            return _Chunk("assignment", subject, position(instruction), [instruction])
        return None

    def _conditional(self, head: Block) -> Iterator[_Chunk]:
        if len(set(head.successors)) < 2 or self._invariance.degree(head.terminator) == math.inf:
            return
        join = self._cfg.post_dominators.parent.get(head)
        region = region_between(self._cfg, head, join) if join and join in self._loop else None
        if region and all(self._cfg.loop_of.get(block) is self._loop for block in region.blocks):
            # The join's phis may only pass on what a variable held before, which is no work of the conditional's.
            own = [item for item in region.instructions() if item.block is not join]
            yield _Chunk("conditional", "this conditional", position(head.terminator), own)

    def _settling(self, chunk: _Chunk, degree: int) -> LoopFinding:
        since = "" if degree == 1 else f" from the {_ordinal(degree)} on"
        message = f"{chunk.subject} is the same in every iteration of the loop at line {self._position.line}{since}"
        is_cheap = chunk.kind == "call" and _is_cheap(chunk.instructions[0])
        priority = 0.05 if is_cheap else {"inner loop": 0.9, "call": 0.5}.get(chunk.kind, 0.05)
        return self._finding(chunk, f"{message} (degree {degree})", degree=degree, priority=priority)

    def _held(self, chunk: _Chunk, unsettled: Instruction) -> LoopFinding:
        is_steady = all(self._conditional_invariance.degree(item) < math.inf for item in chunk.instructions)
        effect = next(
            (item for item in chunk.instructions if not self._invariance.aliasing.effects(item).is_read_only), None
        )
        culprit = effect or self._invariance.culprit(unsettled)
        where, reason = self._reason(culprit, is_own=effect is not None)
        message = f"{chunk.subject} stays in the loop at line {self._position.line}: {reason}"
        priority = self._priority_of_held(chunk, culprit) if is_steady else 0.0
        return self._finding(chunk, message, held_by=where.line, priority=priority)

    def _priority_of_held(self, chunk: _Chunk, culprit: Instruction) -> float:
        """A store through another pointer often only seems to overlap. Whatever else holds a chunk mostly means to."""
        writer = None if self._invariance.is_carried(culprit) else next(self._invariance.writers_of(culprit), None)
        is_expensive = chunk.kind == "inner loop" or library_name(chunk.instructions[0])
        start = chunk.instructions[0].block
        if not writer or not self._cfg.is_in_every_iteration(start, self._loop):
            return 0.05
        if self._is_held_only_by_other_arrays(chunk):
            return 0.6 if is_expensive else 0.15
        return 0.15 if is_expensive and writer.site else 0.05

    def _is_held_only_by_other_arrays(self, chunk: _Chunk) -> bool:
        def inputs(item: Instruction) -> list[Instruction]:
            return [each for each in item.operands if isinstance(each, Instruction) and self._loop.defines(each)]

        for reader in reachable(chunk.instructions, inputs):
            arrays = list(map(_array_of, reader.operands))
            for writer in self._invariance.writers_of(reader):
                if writer.opcode != "store" or _array_of(writer.operands[1]) in arrays:
                    return False
        return True

    def _reason(self, culprit: Instruction, is_own: bool) -> tuple[Position, str]:
        if self._invariance.is_carried(culprit):
            where = position(self._update_of(culprit))
            name = self._variables[culprit].name if culprit in self._variables else repr(culprit)
            return where, f"it depends on {name}, which line {where.line} changes"
        if is_own:
            return position(culprit), f"{describe_write(culprit)} has an effect"
        if writer := next(self._invariance.writers_of(culprit), None):
            return position(writer), f"{describe_write(writer)} may change what line {position(culprit).line} reads"
        if self._invariance.aliasing.effects(culprit).is_read_only and (calls := self._invariance.barriers_of(culprit)):
            return position(calls[0]), f"{describe_write(calls[0])} may set or test the floating-point environment"
        return position(culprit), f"it depends on {describe_write(culprit)}"

    def _update_of(self, phi: Instruction) -> Instruction:
        """An instruction that computes the variable's next value, found through the phis that pass it on."""
        seen, pending = {phi}, [phi.incoming(latch) for latch in self._loop.latches]
        while pending:
            value = pending.pop()
            if isinstance(value, Instruction) and value not in seen and value.block in self._loop:
                if value.opcode != "phi":
                    return value
                seen.add(value)
                pending += value.operands
        return self._loop.latches[0].terminator

    def _finding(
        self, chunk: _Chunk, message: str, degree: int | None = None, held_by: int | None = None, priority: float = 0.0
    ) -> LoopFinding:
        return LoopFinding(
            position=chunk.position,
            function=self._cfg.function.name,
            message=message,
            severity=Severity.REMARK if priority >= 0.5 else Severity.NOTE,
            priority=priority,
            chunk=chunk.kind,
            loop_line=self._position.line,
            degree=degree,
            held_by=held_by,
        )
