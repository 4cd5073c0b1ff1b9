"""Counts the stores that leave padding unspecified (C11 6.2.6.1p6), where clang's IR copies or clears it.

`memset(&s, 0, sizeof s)` and `struct s s = {0}` give the same IR, but only the first keeps old bytes out of a file.
"""

import re

from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.ir.types import StructType, Type
from burnish.verify.frontend.c.checks import declared_type
from burnish.verify.frontend.c.ir_hazards import parts_of
from burnish.verify.frontend.c.lifetimes import declarations
from burnish.verify.frontend.c.syntax import FunctionSyntax


def stores_with_padding(function: Function, syntax: FunctionSyntax) -> int:
    """Only those count whose bytes can be read through a pointer."""
    types = [*_initialised(function, syntax), *_assigned(function.module, syntax)]
    return sum(_has_padding(function.module, type) for type in types)


def _initialised(function: Function, syntax: FunctionSyntax) -> list[Type]:
    names = {each["name"] for each in syntax.address_taken if each["init"]}
    metadata = function.module.metadata
    slots = (slot for slot, (_, node) in declarations(function).items() if metadata[node].string("name") in names)
    return [type for slot in slots if (type := declared_type(function, slot))]


def _assigned(module: Module, syntax: FunctionSyntax) -> list[Type]:
    """The syntax tree spells a struct by its tag or else its typedef, and the IR names it likewise."""
    types: list[Type] = []
    for node in (node for node in syntax.nodes if node["opcode"] == "=" and "*" not in node.type):
        local = syntax.local_of(node.children[0])
        if local is None or local in syntax.address_taken:
            tag = "anon" if node.type.endswith(")") else node.type.rpartition(" ")[2]
            pattern = re.compile(rf"%(struct|union)\.{re.escape(tag)}(\.\d+)?")
            types += map(module.parse_type, filter(pattern.fullmatch, module.type_definitions))
    return types


def _has_padding(module: Module, type: Type) -> bool:
    """A union's type shows only one of its members."""
    size = module.layout.size
    structs = (part for part in reachable([type], parts_of) if isinstance(part, StructType))
    return any(each.name.startswith("%union.") or size(each) > sum(map(size, each.fields)) for each in structs)
