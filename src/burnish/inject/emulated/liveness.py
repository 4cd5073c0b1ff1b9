"""Dynamic liveness, for def-use pruning: a location is dead at a moment if the golden run does not read it again
before it overwrites it. A run that differs from the golden one only in dead locations goes on just as that does."""

from collections.abc import Callable
from functools import cache

import numpy as np
import unicorn
from numpy.typing import NDArray

from burnish.inject.emulated.dataflow import EVERYTHING, MachineLanguage
from burnish.inject.emulated.engine import Trace, Words
from burnish.inject.emulated.processor import NEVER

_MOMENT_BITS = 32
_LONGEST_INSTRUCTION = 4


class DynamicLiveness:
    def __init__(self, trace: Trace, instruction_set: MachineLanguage, peek: Callable[[int, int], int]) -> None:
        """`peek` reads the code, as the golden run left it."""
        #: The address of the instruction that runs at each moment.
        self.addresses: Words = np.concatenate(trace.addresses)
        distinct = np.unique(self.addresses)
        accesses = np.concatenate(trace.accesses)
        self._events = _byte_events(accesses)
        self._code = np.unique(distinct[:, None] + np.arange(_LONGEST_INSTRUCTION, dtype=np.uint32))
        effects = np.array([instruction_set.def_use(peek(address, 4)) for address in distinct.tolist()], np.uint32)
        effects[np.isin(distinct, self._rewritten(distinct))] = EVERYTHING, 0
        self._reads, self._writes = effects[np.searchsorted(distinct, self.addresses)].T.copy()
        by_stack = self._reads[accesses[:, 0]]
        by_stack = (by_stack != EVERYTHING) & (by_stack >> instruction_set.stack_pointer & 1 != 0)
        #: All the bytes that the run reads or writes, and some that it reaches through the stack pointer.
        self.touched: Words = np.unique((self._events[:-1] >> _MOMENT_BITS).astype(np.uint32))
        self.on_stack: Words = np.unique(accesses[by_stack, 1])
        self._reads[trace.barriers] = EVERYTHING
        #: The instructions before which the emulator cannot stop.
        self.inseparable = {
            address + offset
            for address in distinct.tolist()
            for offset in instruction_set.inseparable(peek(address, 16))
        }
        self._uses = cache(self._find_uses)

    def _rewritten(self, instructions: Words) -> list[int]:
        """The instructions that are written to after they have run, and so may not have been what they now are."""
        written = self._events[:-1][self._events[:-1] & 1 == 1]
        written = written[np.isin(written >> _MOMENT_BITS, self._code)]
        if not len(written):
            return []
        last = int((written % (1 << _MOMENT_BITS)).max()) >> 1
        overlapping = (written >> _MOMENT_BITS).astype(np.int64)[:, None] - np.arange(_LONGEST_INSTRUCTION)
        return list(np.intersect1d(np.intersect1d(instructions, overlapping), self.addresses[: last + 1]).tolist())

    def boundary(self, moment: int) -> int:
        """The first moment from this one at which the emulator can stop."""
        while moment < len(self.addresses) - 1 and int(self.addresses[moment]) in self.inseparable:
            moment += 1
        return moment

    def _find_uses(self, slot: int) -> Words:
        return np.flatnonzero((self._reads | self._writes) & np.uint32(1 << slot)).astype(np.uint32)

    def live_range(self, slot: int, moment: int) -> tuple[int, int] | None:
        """The moments of a register's last use before this one and of its next, unless it is dead."""
        uses = self._uses(slot)
        index = int(uses.searchsorted(np.uint32(moment)))
        if index == len(uses) or not int(self._reads[uses[index]]) >> slot & 1:
            return None
        return int(uses[index - 1]) if index else 0, int(uses[index])

    def next_reads(self, addresses: Words, moment: int) -> NDArray[np.int64]:
        """When each of these bytes of RAM is next read: `NEVER` if it is dead, and at once if it is ever executed."""
        wide = addresses.astype(np.uint64)
        following = self._events[self._events.searchsorted(wide << _MOMENT_BITS | moment << 1)]
        is_read = (following >> _MOMENT_BITS == wide) & (following & 1 == 0)
        reads = np.where(is_read, following.astype(np.uint32) >> 1, np.int64(NEVER))
        reads[self._code[self._code.searchsorted(addresses) % len(self._code)] == addresses] = moment
        return reads


def _byte_events(accesses: Words) -> NDArray[np.uint64]:
    """A sorted key for each byte of each access: its address, the moment, and 1 for a write. A sentinel ends them.

    Within one moment reads sort first, which can only make a byte seem live.
    """
    moments, addresses, sizes, kinds = accesses.T
    firsts = addresses.astype(np.uint64) << _MOMENT_BITS | moments << 1 | (kinds == unicorn.UC_MEM_WRITE)
    parts = [np.array([2**64 - 1], np.uint64)]
    for size in np.unique(sizes).tolist():
        parts.append((firsts[sizes == size, None] + (np.arange(size, dtype=np.uint64) << _MOMENT_BITS)).ravel())
    events = np.concatenate(parts)
    events.sort()
    return events
