"""Finds the chunks of a loop whose results are worth saving."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.clobbers import Clobbers, find_clobbers
from burnish.analysis.cost_model import cycles, expected_cycles
from burnish.analysis.flow.dependence import ConditionalInvariance
from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.types import PTR, FloatType, IntType, holds_pointer
from burnish.ir.values import Value
from burnish.passes.chunks.loop_simplify import Chunk
from burnish.semantics.effects import effects_of

#: A call at least this expensive is a chunk by itself.
_EXPENSIVE = 40
_MOST_KEYS = 8
#: The cycles that a lookup takes, that each key adds to it, and that testing one write takes.
_LOOKUP, _KEY, _WATCH = 4, 2, 5
#: How likely a write is to meet what the chunk read, when both go through the same pointer.
_SAME_ARRAY = 0.4
#: How likely a variable that only some iterations assign is to change. Of two, as in a binary search, one mostly does.
_REASSIGNED = 0.3


def is_expensive_call(instruction: Instruction) -> bool:
    """One that reads no memory is left to the pass `recompute`."""
    return instruction.opcode == "call" and cycles(instruction) >= _EXPENSIVE and effects_of(instruction).reads_memory


def steady_chunks(invariance: ConditionalInvariance) -> Iterator[Chunk]:
    """The inner loops, with their guards, and the expensive calls whose inputs may well stay as they are."""
    loop = invariance.loop
    taken: set[Block] = set()
    steady = [child.header for child in loop.children if _is_steady_loop(invariance, child)]
    for block in loop.blocks:
        if block in taken or invariance.cfg.loop_of[block] is not loop:
            continue
        for call in filter(is_expensive_call, block.instructions):
            if _is_steady(invariance, call):
                yield Chunk((call,))
        leads_there = any(invariance.cfg.dominators.dominates(block, header) for header in steady)
        if leads_there and (blocks := _region_from(invariance, block)):
            taken.update(blocks)
            yield Chunk((block.terminator,), blocks)


def _is_steady_loop(invariance: ConditionalInvariance, inner: Loop) -> bool:
    """Most inner loops fail the cheap tests that come first."""
    if not all(invariance.aliasing.effects(item).is_read_only for item in inner.instructions()):
        return False
    operands = (operand for item in inner.instructions() for operand in item.operands if not inner.defines(operand))
    inputs = [operand for operand in operands if isinstance(operand, Instruction) and operand.block in invariance.loop]
    return all(_is_steady(invariance, item) for item in [*inputs, *inner.instructions()])


def _is_steady(invariance: ConditionalInvariance, instruction: Instruction) -> bool:
    if instruction.is_terminator and instruction.opcode not in ("br", "switch"):
        return False
    return invariance.degree(instruction) < math.inf


def _region_from(invariance: ConditionalInvariance, head: Block) -> tuple[Block, ...]:
    """Of the steady regions that follow `head` and hold the most inner loops, the first with the fewest exits."""
    cfg, loop = invariance.cfg, invariance.loop
    if not _is_steady(invariance, head.terminator):
        return ()
    region = {head: None}
    choices: list[tuple[int, tuple[Block, ...]]] = []
    waiting = set(head.successors)
    refused = {loop.header}
    while candidates := [block for block in waiting - refused if block in loop]:
        block = min(candidates, key=cfg.rank.__getitem__)
        inner = _child_at(loop, block)
        unit = inner.blocks if inner else {block: None}
        is_enclosed = all(source in region or source in unit for source in cfg.predecessors[block])
        if not is_enclosed or not all(_is_steady(invariance, item) for part in unit for item in part.instructions):
            refused.add(block)
            continue
        region |= unit
        waiting = {to for to in waiting.union(*(part.successors for part in unit)) if to not in region or to is head}
        refused.add(head)
        if inner or choices:
            choices = [*([] if inner else choices), (len(waiting), tuple(region)[1:])]
    return min(choices, key=lambda choice: choice[0])[1] if choices else ()


def _child_at(loop: Loop, header: Block) -> Loop | None:
    return next((child for child in loop.children if child.header is header), None)


class MemoEstimate(NamedTuple):
    """What saving one chunk's results would take and bring. Cycles are for one run of the chunk."""

    chunk: Chunk
    keys: list[Instruction]
    clobbers: Clobbers
    cost: float
    overhead: float
    #: The expected number of writes between two runs that make the results stale.
    staleness: float
    #: Whether the proof rule covers its keys and results.
    is_comparable: bool

    @property
    def may_miss(self) -> bool:
        return bool(self.keys or self.clobbers.blind or self.clobbers.watched)

    @property
    def gain(self) -> float:
        """A miss costs about twice, for noting what it reads."""
        return self.cost * (1 - 2 * self.staleness) - self.overhead


def estimate_memoising(invariance: ConditionalInvariance, frequencies: Frequencies, chunk: Chunk) -> MemoEstimate:
    members = dict.fromkeys(chunk.instructions())
    aliasing, runs = invariance.aliasing, frequencies.block[chunk.start.block]
    operands = (operand for item in members for operand in item.operands if isinstance(operand, Instruction))
    keys = list(
        dict.fromkeys(operand for operand in operands if operand.block in invariance.loop and operand not in members)
    )

    def leave_no_gain(blind: list[Instruction]) -> bool:
        return 2 * sum(frequencies.block[writer.block] for writer in blind) > runs

    clobbers = find_clobbers(aliasing, invariance.writers, members, leave_no_gain)
    read = {aliasing.origins(access.pointer) for reads in clobbers.tracked.values() for access in reads}
    staleness = sum(frequencies.block[writer.block] for writer in clobbers.blind)
    watching = 0.0
    for writer, writes in clobbers.watched.items():
        watching += frequencies.block[writer.block] * _WATCH * len(read)
        is_alike = not all(aliasing.differ_in_type(writer, reader) for reader in clobbers.tracked)
        if is_alike and any(write and aliasing.origins(write.pointer) in read for write in writes):
            staleness += frequencies.block[writer.block] * _SAME_ARRAY
    return MemoEstimate(
        chunk,
        keys,
        clobbers,
        cost=expected_cycles(frequencies, members) / runs,
        overhead=_LOOKUP + _KEY * len(keys) + watching / runs,
        staleness=staleness / runs + _REASSIGNED * len(invariance.wavering(members)),
        is_comparable=len(keys) <= _MOST_KEYS and _are_comparable(keys, members),
    )


def _are_comparable(keys: list[Instruction], members: dict[Instruction, None]) -> bool:
    if not all(key.type is PTR or isinstance(key.type.scalar, IntType | FloatType) for key in keys):
        return False
    if not any(key.type is PTR for key in keys):
        return True
    results: list[Value] = []
    for user in next(iter(members)).block.function.instructions():
        if user not in members:
            arrives = user.opcode == "phi" and any(source.terminator in members for source in user.targets)
            results += [user] if arrives else [operand for operand in user.operands if operand in members]
    return not any(holds_pointer(result.type) for result in results)
