"""Follows the bytes that hold an integer such as i1 or i20, since they may only be read as they were written."""

from collections import Counter
from collections.abc import Sequence

from burnish.errors import Unsupported
from burnish.semantics.interpreter.data import lanes_of
from burnish.semantics.interpreter.memory import MemoryAccess
from burnish.semantics.interpreter.replay.shadow import Marked
from burnish.verify.testing.machine import TrialMachine

#: The offset at which such an integer starts, and its width.
_Shape = tuple[int, int]


class OddWidths:
    def __init__(self, machine: TrialMachine) -> None:
        self._machine = machine
        #: For each byte that has held one, how it was written from then on.
        self._written: dict[tuple[int, int], list[_Shape | None]] = {}

    def of(self, key: int, offset: int) -> list[_Shape | None]:
        """All the ways, since a callee may have seen the byte before it was written again."""
        return self._written.get((key, offset), [None])

    def check(self, access: MemoryAccess, operands: Sequence[Marked]) -> None:
        """The caller has written its memory in the way in which the source first reads it."""
        machine, shapes, given = self._machine, self._shapes(access, operands), self._machine.inputs.odd_widths
        for block, offset in access.places if shapes or given or self._written else ():
            place, shape = (machine.memory.keys[block], offset), shapes.get(offset)
            if access.writes:
                if shape != self.of(*place)[-1]:
                    self._written.setdefault(place, []).append(shape)
                continue
            is_callers = place[0] > 0 and not machine.has_written((block, offset))
            if is_callers and shape and machine.is_source:
                given.setdefault(place, shape)
            if shape != (given.get(place) if is_callers else self.of(*place)[-1]):
                raise Unsupported("bytes that are not read as they were written")

    def _shapes(self, access: MemoryAccess, operands: Sequence[Marked]) -> dict[int, _Shape]:
        """By offset. The lanes of a vector such as <3 x i2> make one integer."""
        at = self._machine.visit and self._machine.visit.instruction
        if not at or at.opcode not in ("load", "store"):
            return {}
        widths = Counter[int]()
        for slot in self._machine.typed.slots((at.operands[0] if access.writes else at).type):
            if slot.bits % 8:
                widths[access.offset + slot.offset] += slot.bits
        if widths and access.writes and not all(type(lane) is int for lane in lanes_of(operands[0].datum)):
            raise Unsupported("undef or poison in a part of a byte")
        odd = [(start, bits) for start, bits in widths.items() if bits % 8]
        return {offset: (start, bits) for start, bits in odd for offset in range(start, start + bits // 8 + 1)}
