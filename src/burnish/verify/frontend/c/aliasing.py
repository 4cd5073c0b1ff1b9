"""Gives each access the type that C gives it (C11 6.5p7), where the tags of clang's IR do not show that.

Clang lets a copy, a union, a bit-field, a character and a vector overlap anything, and takes an element of a member for
a plain number. GCC goes by the struct, union or vector whose pointer is followed.
"""

import re
from collections.abc import Iterator, Sequence

from burnish.ir.builder import Builder
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.tbaa import Tags
from burnish.ir.types import I8, ArrayType, StructType, Type
from burnish.ir.values import Value
from burnish.verify.frontend.c.checks import PROBE, declared_type, underlying_object
from burnish.verify.frontend.c.hazards import Hazard, Kind
from burnish.verify.frontend.c.syntax import VECTOR, FunctionSyntax, Node, Syntax, bare, designators

#: What takes a struct by one `memcpy`.
_COPYING = ("VarDecl", "ReturnStmt", "InitListExpr")
_LVALUES = ("DeclRefExpr", "MemberExpr", "ArraySubscriptExpr", "UnaryOperator")
_ELEMENTS = {"short": "i16", "int": "i32", "long": "i64", "long long": "i64", "float": "float", "double": "double"}


def typed_accesses(unit: Syntax, function: FunctionSyntax) -> Iterator[Hazard]:
    """The key of each is the last two strings of its tag."""
    for node in (each for each in function.nodes if each.is_store or each.is_read):
        lvalue, parent = node.children[0], function.parent_of(node)
        claimed, shown = _types(unit, lvalue)
        key, is_copy = f'!"{claimed}", !"{";".join(shown)}"', not unit.is_scalar(lvalue.type)
        if not is_copy:
            kind = Kind.TYPED_WRITE if node.is_store else Kind.TYPED_READ
        elif node.is_store and bare(node.children[1]).kind in ("CallExpr", "CompoundLiteralExpr", *_LVALUES):
            kind = Kind.COPY_IN
        elif node.is_read and (parent.kind in _COPYING or parent["opcode"] == "="):
            kind = Kind.COPY_OUT
        else:
            reason = f"`{unit.text(lvalue)}` may have another type"
            site = function.site(node, Kind.WRITE if node.is_store else Kind.VALUE)
            yield from [Hazard(f"{key} {unit.text(lvalue)}", reason, (site,), is_timed=True)] if claimed else []
            continue
        if shown and (claimed or not is_copy):
            yield Hazard(key, "", (function.site(node, kind),))


def _types(unit: Syntax, lvalue: Node) -> tuple[str, list[str]]:
    """That which it claims by following a pointer, if any, and all that it lies in."""
    *parts, root = designators(lvalue)
    types = [each.type for each in (*parts, root)]
    if root["isArrow"]:
        types.append(re.sub(r"\*[\w ]*$", "", root.children[0].type))
    names = [_name(unit, each) for each in types]
    is_claim = root.kind not in ("DeclRefExpr", "CompoundLiteralExpr") and not unit.may_alias(types[-1])
    is_claim &= not any(unit.may_alias(each.type) for each in root.children)
    return names[-1] if is_claim else "", sorted(set(names) - {""})


def _name(unit: Syntax, type: str) -> str:
    """Of a struct or a union; for a vector, clang's name for its elements. It is empty for a scalar."""
    if vector := VECTOR.fullmatch(type):
        element = re.sub("(un)?signed|volatile", "", unit.canonical(vector[1] or vector[2]))
        return {"char": "", "longlong": "long long"}.get(element, element)
    name = re.sub(r"volatile|\[.*", "", unit.canonical(type))
    return "" if unit.is_scalar(name) else name


def retag(access: Instruction, key: str) -> None:
    metadata = access.block.function.module.metadata
    if "tbaa" in access.metadata:
        own = ", ".join(metadata[access.metadata["tbaa"]].items[:3])
    else:
        root = metadata.add('!{!"Simple C/C++ TBAA"}')
        character = metadata.add(f'!{{!"omnipotent char", {root}, i64 0}}')
        own = f"{character}, {character}, i64 0"
    access.metadata = {**access.metadata, "tbaa": metadata.add(f"!{{{own}, {key}}}")}


def probe(builder: Builder, pointer: Value, key: str) -> None:
    """A copy has one tag for its two ends, so a load of its first byte makes the claim."""
    load = builder.load(I8, pointer)
    load.name = PROBE
    retag(load, key)


def punned_accesses(function: Function) -> Iterator[tuple[Instruction, str]]:
    """Those of a variable by a type that is no part of it. Each with the two types, without their names and lengths."""
    tags = Tags(function.module.metadata)
    for access in function.having(("load", "store")):
        declared, tag = declared_type(function, underlying_object(access.operands[-1])), tags.of(access)
        if declared and tag:
            type = access.type if access.opcode == "load" else access.operands[0].type
            parts = reachable([declared], parts_of)
            if not tag.aliases_all and type not in parts:
                yield access, re.sub(r"%[\w.]+|\d+ x ", "", f"`{declared}` is accessed as `{type}`")
            elif tag.claimed and not any(_may_be(each, tag.claimed) for each in parts):
                yield access, f"a variable is accessed as `{tag.claimed}`"


def _may_be(type: Type, claimed: str) -> bool:
    """The IR names a struct by its tag or else its typedef, and one with an initialiser not at all."""
    if not isinstance(type, StructType):
        return _ELEMENTS.get(claimed) == str(type)
    return not type.name or claimed in (type.name.split(".")[1], "".join(type.name[1:].split(".")[:2]))


def parts_of(type: Type) -> Sequence[Type]:
    return [type.element] if isinstance(type, ArrayType) else type.fields if isinstance(type, StructType) else ()
