"""The types of C, as far as debug information gives them and a counterexample needs them."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from burnish.ir.metadata import Node
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.ir.types import DOUBLE, FLOAT, PTR, IntType, StructType, Type

_RECORDS = {"DW_TAG_structure_type": "struct", "DW_TAG_union_type": "union"}


class CType(NamedTuple):
    module: Module
    #: With no typedef or qualifier around it.
    node: Node

    @property
    def size(self) -> int:
        return self.node.number("size") // 8

    @property
    def _tag(self) -> str:
        return self.node.fields.get("tag", "")

    @property
    def _base(self) -> "CType | None":
        return c_type(self.module, self.node.fields.get("baseType", "null"))

    @property
    def pointee(self) -> "CType | None":
        return self._base if self._tag == "DW_TAG_pointer_type" else None

    @property
    def is_record(self) -> bool:
        return self._tag in _RECORDS

    @property
    def is_unsigned(self) -> bool:
        return "unsigned" in self.node.fields.get("encoding", "")

    @property
    def is_character(self) -> bool:
        return self.node.string("name") == "char"

    @property
    def scalar(self) -> Type | None:
        if self._tag == "DW_TAG_pointer_type":
            return PTR
        if "float" in self.node.fields.get("encoding", ""):
            return {4: FLOAT, 8: DOUBLE}.get(self.size)
        return IntType(8 * self.size) if self._tag not in (*_RECORDS, "DW_TAG_array_type") and self.size else None

    def _elements(self) -> list[Node]:
        metadata = self.module.metadata
        return (
            [metadata[each] for each in metadata[self.node.fields["elements"]].items]
            if "elements" in self.node.fields
            else []
        )

    def enumerator(self, value: int) -> str | None:
        named = self._elements() if self._tag == "DW_TAG_enumeration_type" else []
        return next((each.string("name") for each in named if each.number("value") == value), None)

    def parts(self, offset: int) -> Iterator["Part"]:
        """Each scalar that holds this byte. Only a union has several."""
        if self.is_record:
            for member in self._elements():
                kind, start = c_type(self.module, member.fields.get("baseType", "null")), member.number("offset") // 8
                name = member.string("name")
                if kind and start <= offset and (offset < start + kind.size or not kind.size):
                    yield from (each.within(f".{name}" if name else "", start) for each in kind.parts(offset - start))
        elif self._tag == "DW_TAG_array_type" and (element := self._base) and element.size:
            index, indices = offset // element.size, ""
            start = index * element.size
            for dimension in self._elements()[:0:-1]:
                index, last = divmod(index, int(count) if (count := dimension.fields.get("count", "")).isdigit() else 1)
                indices = f"[{last}]{indices}"
            yield from (each.within(f"[{index}]{indices}", start) for each in element.parts(offset - start))
        elif offset < self.size:
            yield Part("", 0, self)


class Part(NamedTuple):
    #: Such as `.pair[1]`.
    path: str
    start: int
    type: CType

    def within(self, path: str, start: int) -> "Part":
        return Part(path + self.path, start + self.start, self.type)


def c_type(module: Module, name: str) -> CType | None:
    """None for `void`."""
    while name in module.metadata:
        node = module.metadata[name]
        if node.kind != "DIDerivedType" or node.fields["tag"] == "DW_TAG_pointer_type":
            return CType(module, node)
        name = node.fields.get("baseType", "null")
    return None


def prototype(function: Function | None) -> list[CType | None]:
    """The result and the parameters, if they are known."""
    if function is None or "dbg" not in function.metadata:
        return []
    metadata = function.module.metadata
    signature = metadata[function.metadata["dbg"]].fields.get("type")
    names = metadata[metadata[signature].fields["types"]].items if signature else ()
    return [c_type(function.module, each) for each in names]


@lru_cache(maxsize=256)
def record_type(module: Module, struct: StructType) -> tuple[str, CType] | None:
    """How C spells a struct of the IR, and its type."""
    name = [*struct.name.split("."), ""][1]
    for key, _ in module.metadata.definitions.mentioning(f'name: "{name}"') if name else ():
        tag = module.metadata[key].fields.get("tag", "")
        kind = c_type(module, key) if tag in (*_RECORDS, "DW_TAG_typedef") else None
        if kind and kind.is_record and kind.size == module.layout.size(struct):
            return f"{_RECORDS.get(tag, '')} {name}".strip(), kind
    return None
