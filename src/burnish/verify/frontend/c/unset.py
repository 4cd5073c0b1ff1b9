"""Finds the reads of what may not have been set (C11 6.3.2.1p2, J.2), other than of a plain local variable."""

import re
from collections.abc import Iterator

from burnish.verify.frontend.c.hazards import Hazard, Kind
from burnish.verify.frontend.c.syntax import VECTOR, FunctionSyntax, Node, Syntax, bare, designators

_LABELS = ("LabelStmt", "CaseStmt", "DefaultStmt")


def checked_reads(unit: Syntax, function: FunctionSyntax) -> Iterator[Hazard]:
    """Those whose loads can say so."""
    for node, lvalue in _reads(function):
        local = function.local_of(lvalue)
        is_plain = lvalue.kind == "DeclRefExpr" and local not in function.address_taken
        if not is_plain and local not in function.parameters and _is_whole_number(unit, lvalue):
            yield Hazard("set", "", (function.site(node, Kind.SET),))


def unchecked_reads(unit: Syntax, function: FunctionSyntax) -> Iterator[Node]:
    """The others, in a local whose address is never taken, unless an assignment plainly comes first."""
    for node, lvalue in _reads(function):
        local = function.local_of(lvalue)
        if local and local.kind == "VarDecl" and not local["init"] and local not in function.address_taken:
            is_checked = unit.is_scalar(local.type) or _is_whole_number(unit, lvalue)
            if not is_checked and not _is_indexed(function, local) and not _is_assigned(unit, function, node):
                yield lvalue


def _reads(function: FunctionSyntax) -> Iterator[tuple[Node, Node]]:
    reads = (each for each in function.nodes if each.is_read or (each.is_store and each["opcode"] != "="))
    return ((each, bare(each.children[0], casts=False)) for each in reads)


def _is_whole_number(unit: Syntax, lvalue: Node) -> bool:
    """Or a pointer. A character may hold part of a struct's padding, and a bit-field shares its bytes."""
    is_part = lvalue["referencedMemberDecl"] in unit.bit_fields or re.search(r"char( volatile)?$", lvalue.type)
    is_lane = any(VECTOR.fullmatch(each.type) for each in designators(lvalue))
    return unit.is_scalar(lvalue.type) and not is_part and not is_lane


def _is_indexed(function: FunctionSyntax, local: Node) -> bool:
    """To index an array takes its address."""
    return any(each.is_decay and function.local_of(each.children[0]) is local for each in function.nodes)


def _is_assigned(unit: Syntax, function: FunctionSyntax, read: Node) -> bool:
    """By a statement of a block around it, with no label between the two. To copy a struct needs just one member."""
    wanted = unit.text(bare(read.children[0], casts=False)) + "."

    def assigns(statement: Node) -> bool:
        if statement["opcode"] == "=":
            given = unit.text(bare(statement.children[0], casts=False)) + "."
            is_same = function.local_of(statement.children[0]) is function.local_of(read.children[0])
            is_alike = is_same and (given.startswith(wanted) or wanted.startswith(given))
            return is_alike or assigns(bare(statement.children[1]))
        if statement.kind == "IfStmt":
            return bool(statement["hasElse"]) and all(map(assigns, statement.children[-2:]))
        return statement.kind == "CompoundStmt" and any(map(assigns, statement.children))

    node = read
    while node is not function.body and (parent := function.parent_of(node)).kind not in _LABELS:
        earlier = (each for each in parent.children[::-1] if each.span.stop <= node.span.start)
        for statement in earlier if parent.kind == "CompoundStmt" else ():
            if statement.kind in _LABELS:
                return assigns(statement.children[-1])
            if any(each.kind == "LabelStmt" for each in statement.walk()):
                return False
            if assigns(statement):
                return True
        node = parent
    return False
