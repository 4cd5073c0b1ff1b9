"""The interpreter's run-time values and blocks of memory.

A number is a non-negative `int` (a float is its bit pattern), a pointer is a tuple of an `Allocation` and a signed
offset, a scalar that is poison or has uninitialised bits is an `Indeterminate`, and a vector or an aggregate is a list
of its scalars. All but the `Indeterminate` are built-in types, so that compiled code handles them without a call.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple, NoReturn, TypeAlias

from burnish.ir.model import Function, Instruction
from burnish.ir.module import Variable
from burnish.ir.types import ArrayType, StructType, Type, VectorType

#: Any of the above. Which one it is follows from its IR type, which Python's types cannot say.
Datum: TypeAlias = Any
Pointer: TypeAlias = "tuple[Allocation, int]"
#: What made a block of memory, or a name for it.
Maker: TypeAlias = Instruction | Variable | Function | str


class Origin(NamedTuple):
    """Where a bad value came from. Most are never reported, so the words are made on demand."""

    explain: Callable[[], str]
    at: Instruction | None = None
    #: Gives the flags or attributes which are each enough to make it poison.
    broken_flags: Callable[[], list[str]] = list


class Indeterminate:
    """A scalar that is poison, or whose `unknown` bits are uninitialised.

    Every Python operator raises a TypeError on it. That is how compiled code leaves its fast path, at no cost to it.
    """

    __slots__ = ("is_poison", "origin", "unknown", "value")

    def __init__(self, origin: Origin, unknown: int, value: int = 0, is_poison: bool = False) -> None:
        self.origin = origin
        self.unknown = unknown
        self.value = value
        self.is_poison = is_poison

    def _refuse(self, *_: object) -> NoReturn:
        raise Unusable(self)

    __bool__ = __eq__ = __ne__ = __hash__ = _refuse

    def __repr__(self) -> str:
        return "poison" if self.is_poison else f"undef(value={self.value:#x}, unknown={self.unknown:#x})"


class Unusable(TypeError):
    """Its argument is an Indeterminate that Python was asked to test."""


def poison(origin: Origin) -> Indeterminate:
    return Indeterminate(origin, 0, is_poison=True)


def is_poison(scalar: Datum) -> bool:
    return type(scalar) is Indeterminate and scalar.is_poison


def is_compound(type: Type) -> bool:
    return isinstance(type, VectorType | ArrayType | StructType)


def lanes_of(datum: Datum) -> list[Datum]:
    return datum if type(datum) is list else [datum]


def from_lanes(type: Type, lanes: list[Datum]) -> Datum:
    return lanes if is_compound(type) else lanes[0]


class Storage(StrEnum):
    STACK = "stack"
    HEAP = "heap"
    MAPPED = "mapped"
    GLOBAL = "global"
    FUNCTION = "function"
    #: What the program was handed: its arguments, or the C library's own objects.
    GIVEN = "given"


class PointerByte(NamedTuple):
    provenance: Allocation
    #: Eight bits of the address.
    bits: int


class PoisonByte(NamedTuple):
    #: The bits that are poison: not all of them, if the byte holds several lanes of a vector.
    mask: int
    origin: Origin


class Allocation:
    """One block of memory.

    A byte is plain data exactly when its mask in `unknown` is zero. Any other byte is part of a whole pointer in
    `pointers`, or else is in `irregular`, or else has the uninitialised bits of its mask. A dead block has no bytes.
    """

    __slots__ = (
        *("storage", "maker", "address", "size", "is_live", "is_writable", "is_exposed", "ended_at"),
        *("data", "unknown", "pointers", "irregular", "held"),
    )

    def __init__(self, storage: Storage, maker: Maker, address: int, size: int) -> None:
        self.storage = storage
        self.maker = maker
        self.address = address
        self.size = size
        self.begin()
        self.is_writable = True
        self.is_exposed = False
        self.ended_at: Instruction | None = None

    def begin(self) -> None:
        """Make it live and uninitialised."""
        self.data, self.unknown = bytearray(self.size), _UNKNOWN_BYTE * self.size
        self.pointers: dict[int, Pointer] = {}
        self.irregular: dict[int, PointerByte | PoisonByte] = {}
        self.is_live = True
        #: For a scalar variable of a stepped function, the last datum that was stored by its name.
        self.held: Datum = None

    def zero(self) -> None:
        """Initialise a new block."""
        self.unknown = bytearray(self.size)

    def take_over(self, old: Allocation, size: int) -> None:
        """Become a block of `size` bytes, no fewer than `old` has, with its contents. Nothing is copied."""
        self.size, self.data, self.unknown = size, old.data, old.unknown
        self.pointers, self.irregular = old.pointers, old.irregular
        self.data += bytes(size - old.size)
        self.unknown += _UNKNOWN_BYTE * (size - old.size)

    def end(self, at: Instruction | None = None) -> None:
        self.data = self.unknown = _NO_BYTES
        self.pointers, self.irregular, self.is_live, self.ended_at = {}, {}, False, at

    def __repr__(self) -> str:
        return f"<{self.storage} block of {self.size} bytes at {self.address:#x}>"


_NO_BYTES = bytearray()
_UNKNOWN_BYTE = bytearray(b"\xff")

#: The provenance of the null pointer, through which nothing can be reached.
NOWHERE = Allocation(Storage.GIVEN, "null", 0, 0)
#: The provenance of a pointer made from an integer: it reaches whichever exposed block has its address.
ANYWHERE = Allocation(Storage.GIVEN, "an integer", 0, 0)
NULL: Pointer = (NOWHERE, 0)
