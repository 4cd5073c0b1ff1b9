"""LLVM's DataLayout: sizes, alignments and offsets. All are in bytes unless named otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from burnish.errors import Unsupported
from burnish.ir.types import ArrayType, FloatType, IntType, PointerType, StructType, Type, VectorType, member_type
from burnish.ir.values import Aggregate, ConstInt, Value

# The Language Reference's defaults, which a module's string overrides entry by entry.
_DEFAULTS = "e-p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32:64-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128-a:0:64"
#: A global of more than so many bytes is aligned to as many.
_LARGE_GLOBAL = 16


@dataclass(frozen=True)
class IndexStep:
    """What one index of a getelementptr adds to the address: `index * scale + offset`."""

    index: Value
    scale: int
    offset: int


class DataLayout:
    def __init__(self, text: str) -> None:
        self.text = text
        self.big_endian = False
        self._alignments: dict[str, dict[int, int]] = {"i": {}, "f": {}, "v": {}, "a": {}, "p": {}}
        self._preferred: dict[str, dict[int, int]] = {letter: {} for letter in self._alignments}
        self._pointer_bits: dict[int, int] = {}
        self._index_bits: dict[int, int] = {}
        self._non_integral: set[int] = set()
        for entry in filter(None, f"{_DEFAULTS}-{text}".split("-")):
            self._read(entry)
        self.alignment = cache(self._alignment)
        self.size = cache(self._size)
        self.field_offsets = cache(self._field_offsets)

    def _read(self, entry: str) -> None:
        letter = entry[0]
        if letter in "eE":
            self.big_endian = letter == "E"
        elif entry.startswith("ni:"):
            self._non_integral.update(map(int, entry.split(":")[1:]))
        elif letter in self._alignments:
            key, *numbers = (int(number or 0) for number in entry[1:].lstrip("ue").split(":"))
            if letter == "p":
                bits = self._pointer_bits[key] = numbers.pop(0)
                self._index_bits[key] = numbers[2] if len(numbers) > 2 else bits
                self._non_integral.update([key] if entry[1] in "ue" else [])
            self._alignments[letter][key] = max(numbers[0] // 8, 1)
            self._preferred[letter][key] = max(max(numbers[:2]) // 8, 1)

    def pointer_bits(self, address_space: int = 0) -> int:
        return self._pointer_bits.get(address_space, self._pointer_bits[0])

    def index_bits(self, address_space: int = 0) -> int:
        """The width in which getelementptr computes."""
        return self._index_bits.get(address_space, self._index_bits[0])

    def is_integral(self, address_space: int) -> bool:
        """Whether a pointer is its address and no more, and keeps it."""
        is_all_index = self.index_bits(address_space) == self.pointer_bits(address_space)
        return is_all_index and address_space not in self._non_integral

    def bits(self, type: Type) -> int:
        if isinstance(type, IntType | FloatType):
            return type.bits
        if isinstance(type, PointerType):
            return self.pointer_bits(type.address_space)
        if isinstance(type, VectorType):
            return type.count * self.bits(type.element)
        if isinstance(type, ArrayType):
            return 8 * type.count * self.size(type.element)
        if isinstance(type, StructType):
            return 8 * self.field_offsets(type)[-1]
        raise Unsupported(f"the size of {type}")

    def store_size(self, type: Type) -> int:
        """How many bytes a load or store of `type` touches."""
        return (self.bits(type) + 7) // 8

    def _size(self, type: Type) -> int:
        """The distance between array elements: C's `sizeof`."""
        return _round_up(self.store_size(type), self.alignment(type))

    def global_alignment(self, type: Type) -> int:
        """What the definition of a global gets if it states none: LLVM's `getPreferredAlign`."""
        return max(self._alignment(type, is_preferred=True), _LARGE_GLOBAL if self.size(type) > _LARGE_GLOBAL else 1)

    def _alignment(self, type: Type, is_preferred: bool = False) -> int:
        alignments = self._preferred if is_preferred else self._alignments
        if isinstance(type, IntType):
            known = alignments["i"]
            return known[min((bits for bits in known if bits >= type.bits), default=max(known))]
        if isinstance(type, PointerType):
            return alignments["p"].get(type.address_space, alignments["p"][0])
        if isinstance(type, ArrayType):
            return self._alignment(type.element, is_preferred)
        if isinstance(type, StructType):
            if type.packed:
                return alignments["a"][0] if is_preferred else 1
            return max([alignments["a"][0], *map(self.alignment, type.fields)])
        natural = 1 << max(self.store_size(type) - 1, 0).bit_length()
        return alignments["f" if isinstance(type, FloatType) else "v"].get(self.bits(type), natural)

    def _field_offsets(self, type: StructType) -> tuple[int, ...]:
        """The offset of each field, and then the size of the whole."""
        alignments = [1 if type.packed else self.alignment(field) for field in type.fields]
        offsets, end = [], 0
        for field, alignment in zip(type.fields, alignments, strict=True):
            offsets.append(_round_up(end, alignment))
            end = offsets[-1] + self.size(field)
        return (*offsets, _round_up(end, max(alignments, default=1)))

    def member_offset(self, aggregate: Type, index: int) -> int:
        if isinstance(aggregate, StructType):
            return self.field_offsets(aggregate)[index]
        return index * self.size(member_type(aggregate, index))

    def steps(self, element_type: Type, indices: Sequence[Value]) -> list[IndexStep]:
        """The steps of a getelementptr over `element_type`. A step into a struct has scale 0."""
        steps = []
        current: Type = ArrayType(0, element_type)
        for index in indices:
            if isinstance(current, StructType):
                field = index.members[0] if isinstance(index, Aggregate) else index
                assert isinstance(field, ConstInt)
                steps.append(IndexStep(index, 0, self.field_offsets(current)[field.value]))
                current = current.fields[field.value]
            else:
                # The lanes of a vector have no padding between them.
                size_of = self.store_size if isinstance(current, VectorType) else self.size
                current = member_type(current, 0)
                steps.append(IndexStep(index, size_of(current), 0))
        return steps

    def constant_offset(self, element_type: Type, indices: Sequence[Value]) -> int | None:
        """The offset that a getelementptr adds, if all its indices are constants."""
        offset = 0
        for step in self.steps(element_type, indices):
            if not isinstance(step.index, ConstInt):
                return None
            offset += step.index.signed * step.scale + step.offset
        return offset


def _round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
