"""Converts between the lanes of a value and the bytes that it occupies in memory."""

from collections.abc import Callable, Sequence

from burnish.errors import Unsupported
from burnish.ir.layout import DataLayout
from burnish.ir.types import ArrayType, FloatType, IntType, PointerType, StructType, Type, VectorType, member_types
from burnish.semantics.table import Lane, lane_types
from burnish.smt.solver import Term
from burnish.verify.encoding.pointers import Byte, Pointers
from burnish.verify.encoding.values import TermLane, TermLanes

#: The most lanes that one value may have.
_MOST_LANES = 4096


class Codec:
    def __init__(self, pointers: Pointers, layout: DataLayout) -> None:
        self._alg = pointers.alg
        self._pointers = pointers
        self._layout = layout

    @staticmethod
    def is_aggregate(type: Type) -> bool:
        return isinstance(type, ArrayType | StructType)

    def lane_bits(self, type: Type) -> int:
        if isinstance(type, IntType | FloatType):
            return type.bits
        if isinstance(type, PointerType) and type.address_space == 0:
            return self._pointers.bits
        raise Unsupported(f"the type {type}")

    def lane_types(self, type: Type) -> Sequence[Type]:
        if self.is_aggregate(type) and self._layout.size(type) > 8 * _MOST_LANES:
            raise Unsupported(f"a value as large as {type}")
        return lane_types(type)

    def number_byte(self, data: Term, poison: Term | None = None) -> Byte:
        return Byte(data, self._pointers.number, self._alg.false if poison is None else poison, self._alg.false)

    def scalars(self, type: Type, offset: int = 0) -> list[tuple[Type, int]]:
        """The parts of a value that are stored as a whole, with their offsets."""
        packed_bits = isinstance(type, VectorType) and self._layout.bits(type.element) % 8
        if packed_bits or not isinstance(type, ArrayType | StructType | VectorType):
            return [(type, offset)]
        parts = []
        for index, member in enumerate(member_types(type)):
            if isinstance(type, VectorType):
                parts.append((member, offset + index * self._layout.store_size(member)))
            else:
                parts += self.scalars(member, offset + self._layout.member_offset(type, index))
        return parts

    def to_bytes(self, type: Type, lanes: TermLanes, spare_bits: Callable[[int], Term]) -> tuple[Byte, ...]:
        """Padding is uninitialised. `spare_bits` fills up the last byte of a number such as an i1."""
        data = [self._pointers.uninitialised] * self._layout.store_size(type)
        at = 0
        for part, offset in self.scalars(type):
            count = len(lane_types(part))
            upward = self._part_to_bytes(part, self._upward(lanes[at : at + count]), spare_bits)
            data[offset : offset + len(upward)] = upward[::-1] if self._layout.big_endian else upward
            at += count
        return tuple(data)

    def _upward(self, lanes: TermLanes) -> TermLanes:
        return lanes[::-1] if self._layout.big_endian else lanes

    def _part_to_bytes(self, type: Type, lanes: TermLanes, spare_bits: Callable[[int], Term]) -> list[Byte]:
        alg, pointers = self._alg, self._pointers
        width, total = self._layout.bits(type.scalar), self._layout.bits(type)
        value, provenance = alg.concat(*(lane.value for lane in reversed(lanes))), pointers.number
        if isinstance(type, PointerType):
            pointer = pointers.unpack(value)
            value, provenance = pointer.address, pointers.provenance(pointer)
        if total % 8:
            value = alg.concat(spare_bits(-total % 8), value)
        data = []
        for low in range(0, total, 8):
            poison = alg.any(*(lane.poison for lane in lanes[low // width : (low + 7) // width + 1]))
            data.append(Byte(alg.extract(value, low, 8), provenance, poison, alg.false))
        return data

    def from_bytes(self, type: Type, data: Sequence[Byte], pointer_of: Callable[[list[Byte], Term], Term]) -> TermLanes:
        """`pointer_of` makes a lane from a pointer's bytes and its address. No byte may be uninitialised."""
        alg = self._alg
        lanes: list[TermLane] = []
        for part, offset in self.scalars(type):
            upward = list(data[offset : offset + self._layout.store_size(part)])
            if self._layout.big_endian:
                upward.reverse()
            whole, width = alg.concat(*(byte.data for byte in reversed(upward))), self._layout.bits(part.scalar)
            found = []
            for low in range(0, self._layout.bits(part), width):
                value = pointer_of(upward, whole) if isinstance(part, PointerType) else alg.extract(whole, low, width)
                found.append(Lane(value, alg.any(*(byte.poison for byte in upward[low // 8 : (low + width + 7) // 8]))))
            lanes += self._upward(tuple(found))
        return tuple(lanes)
