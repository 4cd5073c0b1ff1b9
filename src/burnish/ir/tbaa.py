"""Type-based alias analysis (TBAA) tags. They compare by structure, and so across modules."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from burnish.errors import Unsupported
from burnish.ir.interning import Interned
from burnish.ir.metadata import MetadataTable
from burnish.ir.model import Instruction


@dataclass(eq=False, repr=False)
class TypeNode(Interned):
    name: str
    #: Each member with its offset. A scalar type's one member is its parent, and the root has none.
    members: tuple[tuple[TypeNode, int], ...]


@dataclass(eq=False, repr=False)
class Tag(Interned):
    base: TypeNode
    access: TypeNode
    offset: int
    #: Only the validator of C adds these, as two strings after the offset. They keep no accesses apart.
    #: The struct, union or element of a vector that the bytes must lie in, and all that the access shows them to.
    claimed: str
    shown: frozenset[str]

    @cached_property
    def path(self) -> dict[TypeNode, int]:
        """The offset of the access within each type, from the base down to the scalar and then up to the root."""
        path, type, offset = {self.base: self.offset}, self.base, self.offset
        while before := [member for member in type.members if member[1] <= offset]:
            type, offset = before[-1][0], offset - before[-1][1]
            path[type] = offset
        return path

    @property
    def aliases_all(self) -> bool:
        """As C's `char` does. Another child of a root may have siblings, which it would exclude."""
        return len(self.path) <= 2 and "omnipotent char" in self.access.name

    @property
    def scalar(self) -> Tag:
        """The tag of an access of the same type that is not known to lie in a struct."""
        return Tag(self.access, self.access, 0, "", frozenset())

    def follows_from(self, other: Tag) -> bool:
        """Whether it keeps apart no accesses that `other` does not."""
        return other.path.get(self.base) == self.offset and self.access in other.path

    def shows(self, type: str) -> bool:
        return type in self.shown or self.access.name == f'!"{type}"'

    def excludes(self, other: Tag) -> bool:
        same_root = next(reversed(self.path)) is next(reversed(other.path))
        return same_root and not self._may_lie_in(other) and not other._may_lie_in(self)

    def _may_lie_in(self, other: Tag) -> bool:
        is_whole = self.base in (self.access, other.access)
        return self.base in other.path and (other.path[self.base] == self.offset or is_whole)


class Tags:
    """Those of one module."""

    def __init__(self, metadata: MetadataTable) -> None:
        self._metadata = metadata
        self._types: dict[str, TypeNode] = {}

    def of(self, instruction: Instruction) -> Tag | None:
        return self.named(instruction.metadata["tbaa"]) if "tbaa" in instruction.metadata else None

    def fields_of(self, copy: Instruction) -> list[tuple[int, int, Tag]]:
        """The offset, size and tag of each field that a `memcpy` says it copies."""
        items = self._metadata[copy.metadata["tbaa.struct"]].items if "tbaa.struct" in copy.metadata else ()
        triples = zip(items[::3], items[1::3], items[2::3], strict=True)
        return [(_number(offset), _number(size), self.named(tag)) for offset, size, tag in triples]

    def named(self, name: str) -> Tag:
        items = self._metadata[name].items
        claimed, shown = "", frozenset[str]()
        if len(items) == 5 and items[3].startswith('!"'):
            claimed, shown = items[3][2:-1], frozenset(items[4][2:-1].split(";"))
        elif len(items) < 3 or items[3:] not in ((), ("i64 0",)):
            raise Unsupported("a type tag that is immutable, or in the sized format")
        return Tag(self._type(items[0]), self._type(items[1]), _number(items[2]), claimed, shown)

    def _type(self, name: str) -> TypeNode:
        if name not in self._types:
            label, *rest = self._metadata[name].items or ("",)
            if not label.startswith('!"'):
                raise Unsupported("a type tag without a name")
            offsets = [*map(_number, rest[1::2]), 0]
            self._types[name] = TypeNode(label, tuple(zip(map(self._type, rest[::2]), offsets, strict=False)))
        return self._types[name]


def _number(item: str) -> int:
    return int(item.split()[1])
