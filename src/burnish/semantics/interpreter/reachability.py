"""Finds the heap blocks that a program can no longer reach, by marking as a garbage collector does."""

import struct
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from operator import attrgetter

from burnish.ir.graph import postorder, reachable, strongly_connected
from burnish.semantics.interpreter.data import Allocation, Datum, PointerByte, lanes_of
from burnish.semantics.interpreter.memory import Memory

_ADDRESS = attrgetter("address")
_WORDS = {2: "H", 4: "I", 8: "Q"}


class _Marker:
    """A number counts as a pointer if it lies in a block whose address the program has seen."""

    def __init__(self, memory: Memory, heap: Collection[Allocation]) -> None:
        self._memory = memory
        self._exposed = sorted((block for block in heap if block.is_exposed), key=_ADDRESS)

    def targets(self, data: Iterable[Datum]) -> Iterator[Allocation]:
        for lane in (lane for datum in data for lane in lanes_of(datum)):
            if type(lane) is tuple:
                yield self._memory.resolve(lane)[0]
            elif type(lane) is int and (index := bisect_right(self._exposed, lane, key=_ADDRESS)):
                block = self._exposed[index - 1]
                if lane <= block.address + block.size:
                    yield block

    def successors(self, block: Allocation) -> list[Allocation]:
        parts = [byte.provenance for byte in block.irregular.values() if isinstance(byte, PointerByte)]
        return [*parts, *self.targets(block.pointers.values()), *self.targets(self._words(block))]

    def _words(self, block: Allocation) -> set[int]:
        size = self._memory.pointer_size
        if not self._exposed or size not in _WORDS:
            return set()
        order = "<" if self._memory.order == "little" else ">"
        return set(struct.unpack_from(f"{order}{len(block.data) // size}{_WORDS[size]}", block.data))


def unreachable(memory: Memory, heap: Collection[Allocation], roots: Iterable[Datum]) -> dict[Allocation, int]:
    """The lost blocks that no other leads to, or one of each cycle, and how many more are lost with each."""
    marker = _Marker(memory, heap)
    kept = reachable(marker.targets(roots), marker.successors) if heap else set()
    successors = {
        block: [each for each in marker.successors(block) if each in heap and each not in kept]
        for block in heap
        if block not in kept
    }
    counted: set[Allocation] = set()
    lost = {}
    for component in strongly_connected(successors, successors.__getitem__):
        if (first := min(component, key=_ADDRESS)) not in counted:
            lost[first] = len(postorder([first], successors.__getitem__, counted)) - 1
    return lost
