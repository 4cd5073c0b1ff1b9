"""Shadow state for each value and byte: the parameters that it is based on, and whether it derives from undef."""

from collections.abc import Sequence
from typing import NamedTuple

from burnish.ir.model import Argument
from burnish.ir.types import PointerType, Type
from burnish.semantics.interpreter.data import NULL, Allocation, Datum, Indeterminate, from_lanes, lanes_of
from burnish.semantics.interpreter.memory import MemoryAccess
from burnish.semantics.scenario import Special
from burnish.semantics.table import lane_types

Marks = frozenset[Argument | Special]

_NO_MARKS: Marks = frozenset()
UNDEF: Marks = frozenset([Special.UNDEF])
COPIES = ("memcpy", "memcpy.inline", "memmove", "realloc")
FILLS = ("memset", "memset.inline")


class Marked(NamedTuple):
    datum: Datum
    marks: Marks = _NO_MARKS
    #: Other values that a use of it may see, as far as they are known.
    others: tuple[Datum, ...] = ()


def is_undef(lane: Datum) -> bool:
    return type(lane) is Indeterminate and not lane.is_poison


def marked(datum: Datum, marks: Marks = _NO_MARKS) -> Marked:
    if type(datum) is int:
        return Marked(datum, marks)
    return Marked(datum, marks | UNDEF if any(map(is_undef, lanes_of(datum))) else marks)


def settled(datum: Datum, type: Type) -> Datum:
    """With zero for the bits that are undef."""
    if not any(map(is_undef, lanes_of(datum))):
        return datum
    lanes = zip(lanes_of(datum), lane_types(type), strict=True)
    return from_lanes(
        type,
        [(NULL if isinstance(kind, PointerType) else lane.value) if is_undef(lane) else lane for lane, kind in lanes],
    )


def result_marks(opcode: str, inputs: Sequence[Marked]) -> Marks:
    """Of an instruction that does not touch memory."""
    marks = _NO_MARKS.union(*[each.marks for each in inputs])
    if not marks:
        return marks
    if opcode == "getelementptr":
        return inputs[0].marks | marks & UNDEF
    if opcode == "select" and isinstance(inputs[0].datum, int):
        return inputs[1 if inputs[0].datum else 2].marks | inputs[0].marks & UNDEF
    return marks & UNDEF if opcode == "icmp" else marks


class ByteMarks:
    def __init__(self) -> None:
        self._marks: dict[tuple[Allocation, int], Marks] = {}

    def clear(self, block: Allocation, offset: int) -> None:
        self._marks.pop((block, offset), None)

    def bearing(self, mark: Argument) -> list[tuple[Allocation, int]]:
        return [place for place, marks in self._marks.items() if mark in marks]

    def move(self, name: str, inputs: Sequence[Marked], accesses: Sequence[MemoryAccess]) -> Marks:
        """Mark the bytes that an instruction or a function has written, and give the marks of its result."""
        if not self._marks and (name == "load" or not any(each.marks for each in inputs[: 1 + (name != "store")])):
            return _NO_MARKS
        read = [self._marks.get(byte, _NO_MARKS) for access in accesses if not access.writes for byte in access.places]
        written = [byte for access in accesses if access.writes for byte in access.places]
        stored = inputs[0].marks if name == "store" else inputs[1].marks if name in FILLS else _NO_MARKS
        self._marks.update(zip(written, read if name in COPIES else [stored] * len(written), strict=False))
        return _NO_MARKS.union(*read) if name == "load" else _NO_MARKS
