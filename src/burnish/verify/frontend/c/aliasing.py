"""Finds the accesses that may have the wrong type (C11 6.5p7), where the tags of clang's IR do not show it."""

import re
from collections.abc import Iterable, Iterator, Sequence

from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.tbaa import Tags
from burnish.ir.types import ArrayType, StructType, Type
from burnish.verify.frontend.c.checks import declared_type, underlying_object
from burnish.verify.frontend.c.syntax import FunctionSyntax, Node, Syntax, evaluates_operands


def punned_accesses(function: Function) -> Iterator[tuple[Instruction, str]]:
    """Each with the two types, without their names and lengths."""
    tags = Tags(function.module.metadata)
    for access in function.having(("load", "store")):
        declared, tag = declared_type(function, underlying_object(access.operands[-1])), tags.of(access)
        type = access.type if access.opcode == "load" else access.operands[0].type
        if declared and tag and not tag.aliases_all and type not in reachable([declared], parts_of):
            yield access, re.sub(r"%[\w.]+|\d+ x ", "", f"`{declared}` is accessed as `{type}`")


def parts_of(type: Type) -> Sequence[Type]:
    return [type.element] if isinstance(type, ArrayType) else type.fields if isinstance(type, StructType) else ()


def held_types(unit: Syntax, function: FunctionSyntax) -> set[str]:
    """The structs, unions, vectors and complex types to which it has a pointer."""
    return _pointees(unit, function.nodes)


def accessed_types(unit: Syntax, function: FunctionSyntax) -> set[str]:
    """Those whose pointer it follows. Clang lets a copy, a union, a bit-field and a vector overlap anything."""
    evaluated = reachable([function.body], lambda node: node.children if evaluates_operands(node) else ())
    return _pointees(unit, (operand for node in evaluated if _follows(function, node) for operand in node.children))


def _follows(function: FunctionSyntax, node: Node) -> bool:
    is_element = node.kind == "ArraySubscriptExpr" or (node.kind == "UnaryOperator" and node["opcode"] == "*")
    return bool(node["isArrow"]) or (is_element and not function.parent_of(node).is_address)


def _pointees(unit: Syntax, nodes: Iterable[Node]) -> set[str]:
    spelled = {node.type for node in nodes if "*" in node.type}
    types = (unit.canonical(each).replace("volatile", "") for each in spelled if not unit.may_alias(each))
    return {each[:-1] for each in types if each.endswith("*") and not unit.size_of(each[:-1])} - {"void"}
