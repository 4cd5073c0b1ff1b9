"""Clobber analysis: the writes of a loop that can make a chunk's saved results stale, and how to notice each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from burnish.analysis.alias import Aliasing
from burnish.analysis.fp_environment import environment_barriers
from burnish.ir.model import Instruction
from burnish.ir.types import PTR
from burnish.semantics.effects import MemoryRange, errno_locator
from burnish.semantics.libcall_types import Extent


@dataclass
class Clobbers:
    #: Writes with no range to test: the saved results are lost whenever one runs.
    blind: list[Instruction] = field(default_factory=list)
    #: For each other write, the ranges that it writes, with None for `errno`.
    watched: dict[Instruction, dict[MemoryRange | None, None]] = field(default_factory=dict)
    #: For each read that a watched write may reach, the ranges that it reads.
    tracked: dict[Instruction, dict[MemoryRange, None]] = field(default_factory=dict)


def find_clobbers(
    aliasing: Aliasing,
    writers: Sequence[Instruction],
    chunk: Iterable[Instruction],
    are_too_many: Callable[[list[Instruction]], bool] = lambda _blind: False,
) -> Clobbers:
    """All of them, unless the blind writes come to be too many."""
    members = dict.fromkeys(chunk)
    readers = [item for item in members if aliasing.effects(item).reads_memory]
    sets_errno = any(aliasing.effects(item).writes_errno for item in members)
    barriers = environment_barriers(writers, members)
    clobbers = Clobbers()
    # Nothing may stand before a landing pad, and what unwinding writes is the doing of the call that threw.
    for writer in (item for item in writers if item.opcode != "landingpad"):
        if clobbers.blind and are_too_many(clobbers.blind):
            break
        if writer in barriers or (sets_errno and writer not in members and aliasing.may_set_errno(writer)):
            clobbers.blind.append(writer)
            continue
        if any(aliasing.changes_unseen(writer, reader) for reader in readers):
            clobbers.blind.append(writer)
            continue
        reached = [reader for reader in readers if aliasing.may_change(writer, reader)]
        meetings = [(reader, *pair) for reader in reached for pair in _meetings(aliasing, writer, reader)]
        if not all(_is_watchable(writer, write) and _has_range(read) for _, write, read in meetings):
            clobbers.blind.append(writer)
            continue
        for reader, write, read in meetings:
            clobbers.watched.setdefault(writer, {})[write] = None
            clobbers.tracked.setdefault(reader, {})[read] = None
    return clobbers


def _meetings(
    aliasing: Aliasing, writer: Instruction, reader: Instruction
) -> list[tuple[MemoryRange | None, MemoryRange]]:
    writes, reads = aliasing.effects(writer).writes, aliasing.effects(reader).reads
    meetings: list[tuple[MemoryRange | None, MemoryRange]] = [
        (write, read) for write in writes for read in reads if aliasing.may_overlap(writer, write, reader, read)
    ]
    return meetings + [(None, read) for read in reads if aliasing.changes_through_errno(writer, reader)]


def _has_range(access: MemoryRange) -> bool:
    return access.size is not Extent.OBJECT and access.pointer.type is PTR


def _is_watchable(writer: Instruction, write: MemoryRange | None) -> bool:
    if write is None:
        return errno_locator(writer.block.function.module) is not None
    return _has_range(write) and write.size is not Extent.STRING
