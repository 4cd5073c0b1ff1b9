"""Spells pointers and fields as the source does, such as `s->next`, from debug information."""

import re
from functools import cache, cached_property
from typing import NamedTuple

from burnish.ir.debuginfo import SourceVariable, global_variable
from burnish.ir.metadata import Node
from burnish.ir.model import Instruction
from burnish.ir.module import Module
from burnish.ir.types import StructType
from burnish.ir.values import ConstExpr, ConstInt, Symbol, Value

_TRANSPARENT = frozenset(f"DW_TAG_{tag}" for tag in ("typedef", "const_type", "volatile_type", "restrict_type"))
_NAMED_TYPE = re.compile(r'\(tag: DW_TAG_(?:structure_type|typedef), name: "([^"]*)",')
_LONGEST_CHAIN = 12


class _Spelling(NamedTuple):
    """An object in memory, and its type's node."""

    text: str
    type_node: str


class Names:
    """For one module. Expressions are read from the front end's IR, in which every variable is in memory."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._plain = cache(self._plain_type)
        self._member = cache(self._member_at)
        self._global = cache(self._global_spelling)

    def pointer(self, value: Value, variables: dict[Value, SourceVariable]) -> str:
        """The variable or field that a pointer was read from; empty if there is none."""
        if isinstance(value, Instruction) and value.callee:
            return f"{value.callee}(...)"
        is_read = isinstance(value, Instruction) and value.opcode == "load"
        return self._object(value.operands[0], variables).text if is_read and isinstance(value, Instruction) else ""

    def field(self, type_node: str, offset: int) -> str:
        """The path to the scalar at this offset, such as `.head.next` or `[].name`."""
        path = ""
        while (node := self._plain(type_node)) and node.kind == "DICompositeType":
            if node.fields["tag"] == "DW_TAG_array_type":
                type_node = node.fields["baseType"]
                element = self._plain(type_node)
                path, offset = path + "[]", offset % max(element.number("size") // 8 if element else 1, 1)
            else:
                name, type_node, start = self._member(type_node, offset)
                path, offset = path + (f".{name}" if name else ""), offset - start
        return path

    def scalar_at(self, address: Value, variables: dict[Value, SourceVariable]) -> str:
        """The node of the type that is declared for a number in memory, in a function in SSA form; else `null`."""
        name = self._type_at(address, variables, _LONGEST_CHAIN)
        while (node := self._plain(name)) and node.fields.get("tag") == "DW_TAG_array_type":
            name = node.fields["baseType"]
        return name if node else "null"

    def _type_at(self, address: Value, variables: dict[Value, SourceVariable], steps: int) -> str:
        if isinstance(address, Symbol):
            return self._global(address.name).type_node
        if address in variables:
            variable = variables[address]
            return variable.type_node if variable.is_address else self._base_type(variable.type_node)
        if not steps or not isinstance(address, Instruction) or address.opcode not in ("load", "getelementptr"):
            return ""
        struct, index = address.element_type, address.operands[-1]
        if isinstance(struct, StructType) and len(address.operands) == 3 and isinstance(index, ConstInt):
            return self._member(self.struct_node(struct), self._module.layout.field_offsets(struct)[index.value])[1]
        whole = self._type_at(address.operands[0], variables, steps - 1)
        return self._base_type(whole) if address.opcode == "load" else whole

    def struct_node(self, struct: StructType) -> str:
        """Clang names a struct's type after its tag, or else after its typedef."""
        return self._named_types.get(struct.name.partition(".")[2].partition(".")[0], "")

    @cached_property
    def _named_types(self) -> dict[str, str]:
        """Without the names that several structs have, in different scopes or as a tag and a typedef."""
        structs: dict[str, dict[str, str]] = {}
        for name, text in self._module.metadata.definitions.items():
            if (match := _NAMED_TYPE.search(text)) and (node := self._plain(name)) and "elements" in node.fields:
                structs.setdefault(match[1], {}).setdefault(node.fields["elements"], name)
        return {tag: next(iter(nodes.values())) for tag, nodes in structs.items() if len(nodes) == 1}

    def _object(self, address: Value, variables: dict[Value, SourceVariable], depth: int = 0) -> _Spelling:
        if address in variables:
            return _Spelling(variables[address].name, variables[address].type_node)
        if isinstance(address, Symbol):
            return self._global(address.name)
        if not isinstance(address, Instruction | ConstExpr) or address.opcode not in ("load", "getelementptr"):
            return _Spelling("", "")
        whole = self._object(address.operands[0], variables, depth + 1) if depth < _LONGEST_CHAIN else None
        if not whole or not whole.text:
            return _Spelling("", "")
        if address.opcode == "load":
            return _Spelling(f"*{whole.text}", self._base_type(whole.type_node))
        return self._part(whole, address)

    def _part(self, whole: _Spelling, address: Instruction | ConstExpr) -> _Spelling:
        pointer = whole.text.removeprefix("*")
        pointer = f"({pointer})" if pointer.startswith("*") else pointer
        index = address.operands[-1]
        if isinstance(address, ConstExpr):
            offset = self._module.layout.constant_offset(address.element_type or address.type, address.operands[1:])
            return _Spelling(whole.text + self.field(whole.type_node, offset or 0), "")
        if len(address.operands) == 2:
            return _Spelling(pointer + ("" if pointer.endswith("[]") else "[]"), whole.type_node)
        if not isinstance(address.element_type, StructType) or not isinstance(index, ConstInt):
            return _Spelling(f"{whole.text}[]", self._base_type(whole.type_node))
        offset = self._module.layout.field_offsets(address.element_type)[index.value]
        name, type_node, _ = self._member(whole.type_node, offset)
        # After a cast the declared type no longer applies, but clang names the instruction after the field.
        name = name if type_node else address.name.rstrip("0123456789")
        text = f"{pointer}->{name}" if whole.text.startswith("*") else f"{whole.text}.{name}"
        return _Spelling(text if name else whole.text, type_node)

    def _global_spelling(self, name: str) -> _Spelling:
        variable = self._module.variables.get(name)
        source = global_variable(variable) if variable else None
        return _Spelling(source.name, source.type_node) if source else _Spelling(name, "")

    def _plain_type(self, name: str) -> Node | None:
        """A type without its typedefs and qualifiers."""
        while name in self._module.metadata:
            node = self._module.metadata[name]
            if node.fields.get("tag") not in _TRANSPARENT:
                return node
            name = node.fields.get("baseType", "")
        return None

    def _base_type(self, name: str) -> str:
        node = self._plain(name)
        return node.fields.get("baseType", "") if node else ""

    def _member_at(self, type_node: str, offset: int) -> tuple[str, str, int]:
        """The name, type and offset of a struct's member that holds this offset."""
        node, metadata = self._plain(type_node), self._module.metadata
        if node and node.fields.get("tag") == "DW_TAG_structure_type" and "elements" in node.fields:
            for member in map(metadata.__getitem__, reversed(metadata[node.fields["elements"]].items)):
                if member.fields.get("tag") == "DW_TAG_member" and member.number("offset") <= 8 * offset:
                    return member.string("name"), member.fields["baseType"], member.number("offset") // 8
        return "", "", 0
