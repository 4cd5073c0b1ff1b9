"""The intrinsics that load or store a vector lane by lane: LLVM's masked ones, x86's, and NEON's structure accesses.

A lane that is masked off is not accessed. A lane whose mask is poison may be, and is then poison. An `undef` mask is
read once for the access.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from burnish.ir.model import Instruction
from burnish.ir.types import ScalableType, Type
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.table import lane_types

_X86 = re.compile(r"x86\.avx2?\.mask(load|store)\.(?:ps|pd|d|q)(?:\.256)?")
_NEON = re.compile(r"aarch64\.neon\.(ld|st)(1x)?([234])")


class Addressing(Enum):
    #: Each lane has its own place in an array.
    CONTIGUOUS = auto()
    #: The lanes that are on follow each other there.
    PACKED = auto()
    #: Each lane has a pointer of its own.
    SCATTERED = auto()


class VectorAccess(NamedTuple):
    """Its operands are given by their places among the call's arguments."""

    writes: bool
    pointer: int
    #: What is stored, or what a load gives in the lanes that are off. A load with none gives zero there.
    data: Sequence[int]
    #: A lane is on if its top bit is set here. With no mask, all are.
    mask: int | None
    addressing: Addressing = Addressing.CONTIGUOUS
    #: How many vectors take turns, an element each.
    interleaved: int = 1

    def lane_types(self, call: Instruction) -> list[Type]:
        """Of all the lanes that it loads or stores, one vector after another."""
        vectors = [call.arguments[place].type for place in self.data] if self.writes else [call.type]
        return [lane for each in vectors for lane in lane_types(each)]

    def element(self, lane: int, count: int) -> int:
        """Where one of `count` lanes lies in the array, if the addressing is contiguous."""
        vector, place = divmod(lane, count // self.interleaved)
        return place * self.interleaved + vector


_GENERIC = {
    "masked.load": VectorAccess(False, 0, [2], 1),
    "masked.expandload": VectorAccess(False, 0, [2], 1, Addressing.PACKED),
    "masked.gather": VectorAccess(False, 0, [2], 1, Addressing.SCATTERED),
    "masked.store": VectorAccess(True, 1, [0], 2),
    "masked.compressstore": VectorAccess(True, 1, [0], 2, Addressing.PACKED),
    "masked.scatter": VectorAccess(True, 1, [0], 2, Addressing.SCATTERED),
}


def vector_access_of(call: Instruction) -> VectorAccess | None:
    """None also for scalable vectors, and for lanes that do not fill their bytes."""
    name = intrinsic_name(call)
    access = _named(name) if name else None
    if access is None or any(isinstance(each.type, ScalableType) for each in call.arguments):
        return None
    layout, lane = call.block.function.module.layout, access.lane_types(call)[0]
    return access if layout.bits(lane) == 8 * layout.size(lane) else None


def _named(name: str) -> VectorAccess | None:
    if found := _X86.fullmatch(name):
        return VectorAccess(True, 0, [2], 1) if found[1] == "store" else VectorAccess(False, 0, [], 1)
    if found := _NEON.fullmatch(name):
        stored = range(int(found[3]) if found[1] == "st" else 0)
        return VectorAccess(bool(stored), len(stored), stored, None, interleaved=1 if found[2] else int(found[3]))
    return _GENERIC.get(name)
