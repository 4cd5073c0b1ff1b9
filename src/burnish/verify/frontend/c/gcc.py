"""Finds the expressions to which GCC may give another value than clang does."""

import re
from collections.abc import Iterator

from burnish.verify.frontend.c.syntax import FunctionSyntax, Node, Syntax


def differences_of_gcc(unit: Syntax, function: FunctionSyntax) -> Iterator[str]:
    for node in function.nodes:
        is_number = node["opcode"] or node.kind == "FloatingLiteral"
        # Where C allows it (C11 5.2.4.2.2p9), a result depends on which values are stored in variables.
        if unit.has_excess_precision and is_number and re.fullmatch("(const )?(float|double)", node.type):
            yield "the excess precision of the x87"
        elif node["castKind"] == "PointerToIntegral" and _bits(unit, node.type) > _bits(unit, "void *"):
            yield f"the sign that GCC extends in `{unit.text(node)}`"
        elif node["referencedMemberDecl"] in unit.bit_fields and _keeps_width(unit, function, node):
            yield f"the type that GCC gives to the bit-field `{unit.text(node)}`"


def _keeps_width(unit: Syntax, function: FunctionSyntax, field: Node) -> bool:
    """Clang uses the declared type for one that is wider than `int`, and for the value of `b++` or `({ b; })`."""
    if _bits(unit, "int") < unit.bit_fields[field["referencedMemberDecl"]] != _bits(unit, field.type):
        return True
    if (use := function.parent_of(field))["isPostfix"] and not function.is_discarded(use):
        return True
    blocks = (each.children[0] for each in function.nodes if each.kind == "StmtExpr" and each.type != "void")
    return any(field in block.children[-1].walk() for block in blocks)


def _bits(unit: Syntax, type: str) -> int:
    return 8 * (unit.size_of(type) or 0)
