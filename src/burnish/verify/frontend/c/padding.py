"""Finds the stores that leave padding unspecified (C11 6.2.6.1p6), where clang's IR copies, clears or keeps it.

`memset(&s, 0, sizeof s)` and `struct s s = {0}` give the same IR, but only the first keeps old bytes out of a file.
"""

import re
from collections.abc import Iterator

from burnish.ir.graph import reachable
from burnish.ir.module import Module
from burnish.ir.types import StructType, Type
from burnish.verify.frontend.c.aliasing import parts_of
from burnish.verify.frontend.c.hazards import Hazard, Kind
from burnish.verify.frontend.c.syntax import FunctionSyntax, Node, Syntax, bare


def stores_with_padding(module: Module, unit: Syntax, function: FunctionSyntax) -> Iterator[Hazard]:
    """Those whose bytes can be read through a pointer. The kernel finds stores to members of what stays in memory."""
    converted = (bare(each, explicit=True) for each in function.nodes if each["castKind"] == "BitCast")
    as_bytes = {function.local_of(each.children[0]) for each in converted if each["opcode"] == "&"}

    def found(node: Node, type: str, is_whole: bool) -> Iterator[Hazard]:
        structs = _structs(module, unit, type)
        # The IR has no type for a struct that is only copied.
        is_unseen = not structs and not unit.is_scalar(type)
        if is_unseen or any(_has_padding(module, unit, each) for each in structs):
            reason = f"`{unit.text(node)}` leaves the padding of a struct or union unspecified"
            yield Hazard(f"padding {is_whole}", reason, (function.site(node, Kind.WRITE),), is_timed=True)

    filled = (each for each in function.locals.values() if each["init"] or each.kind == "ParmVarDecl")
    for local in filter(function.address_taken.__contains__, filled):
        yield from found(local, local.type, True)
    for node in (each for each in function.nodes if each["opcode"] == "="):
        owner = function.local_of(node.children[0])
        if owner is None or owner in function.address_taken:
            yield from found(node, node.type, True)
        if owner and owner in as_bytes:
            yield from found(node, owner.type, False)


def _structs(module: Module, unit: Syntax, type: str) -> list[Type]:
    """The syntax tree spells a struct by its tag or else its typedef, and the IR names it likewise."""
    if "*" in type or unit.size_of(type):
        return []
    element = type.partition("[")[0]
    words = re.findall(r"\w+", element)[-1:] + [re.sub(r"^(struct|union)|\[.*", "", unit.canonical(element))]
    tags = "anon" if element.endswith(")") else "|".join(map(re.escape, words))
    pattern = re.compile(rf"%(struct|union)\.({tags})(\.\d+)?")
    return [module.parse_type(name) for name in module.type_definitions if pattern.fullmatch(name)]


def _has_padding(module: Module, unit: Syntax, type: Type) -> bool:
    """A union's type shows only one of its members, and an irregular struct's has fields for its padding."""
    size, parts = module.layout.size, reachable([type], parts_of)
    for struct in (each for each in parts if isinstance(each, StructType)):
        is_hidden = struct.name.startswith("%union.") or not unit.irregular.isdisjoint(struct.name.split(".")[1:2])
        if is_hidden or size(struct) > sum(map(size, struct.fields)):
            return True
    return any(size(each) > module.layout.store_size(each) for each in parts)
