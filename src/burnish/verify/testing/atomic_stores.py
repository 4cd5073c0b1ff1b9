"""Follows atomic stores, which another thread may read at any time, and must then see whole or not at all."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from burnish.ir.model import Instruction
from burnish.semantics.interpreter.memory import MemoryAccess


class _Write(NamedTuple):
    offsets: range
    is_atomic: bool


class AtomicStores:
    def __init__(self) -> None:
        #: By the key of the object.
        self._writes: dict[int, list[_Write]] = defaultdict(list)

    def note(self, key: int, write: MemoryAccess, at: Instruction) -> None:
        is_atomic = at.opcode in ("atomicrmw", "cmpxchg") or "atomic" in at.flags
        offsets = range(write.offset, write.offset + write.size)
        self._writes[key].append(_Write(offsets, is_atomic and "syncscope" not in at.detail))

    def torn_by(self, target: "AtomicStores") -> Iterator[tuple[int, range]]:
        """The bytes that are written just once, atomically, and that the target writes plainly or in parts."""
        for key, writes in self._writes.items():
            for offsets in (each.offsets for each in writes if each.is_atomic):
                theirs = target._overlapping(key, offsets)
                is_torn = any(not each.is_atomic or len(each.offsets) < len(offsets) for each in theirs)
                if is_torn and len(self._overlapping(key, offsets)) == 1:
                    yield key, offsets

    def _overlapping(self, key: int, offsets: range) -> list[_Write]:
        writes = self._writes.get(key, ())
        return [each for each in writes if each.offsets.start < offsets.stop and offsets.start < each.offsets.stop]
