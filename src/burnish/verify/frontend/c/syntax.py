"""The parts of clang's abstract syntax tree that the validator needs, read from its JSON dump."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from burnish.ir.graph import postorder

_LINE_MARKER = re.compile(rb"^#.*", re.MULTILINE)


@dataclass(eq=False, slots=True)
class Node:
    kind: str
    #: As C spells it, with an outermost typedef resolved.
    type: str
    #: Its offsets in the preprocessed text.
    span: slice
    children: list[Node]
    #: The other fields of the dump, such as `name` and `opcode`.
    fields: dict[str, Any]

    def __getitem__(self, field: str) -> Any:
        return self.fields.get(field)

    def walk(self) -> list[Node]:
        return postorder([self], lambda node: node.children)

    @property
    def is_decay(self) -> bool:
        return bool(self["castKind"] == "ArrayToPointerDecay")


def designators(lvalue: Node) -> Iterator[Node]:
    """An lvalue and each that it is a part of: `s.a[i]`, `s.a`, `s`. The last is a name, a literal or a dereference."""
    while True:
        yield lvalue
        arrays = [child for child in lvalue.children if child.is_decay]
        if lvalue.kind == "ArraySubscriptExpr" and arrays:
            lvalue = arrays[0].children[0]
        elif lvalue.kind == "ParenExpr" or (lvalue.kind == "MemberExpr" and not lvalue["isArrow"]):
            lvalue = lvalue.children[0]
        else:
            return


class FunctionSyntax:
    def __init__(self, definition: Node) -> None:
        self.definition, self.nodes = definition, definition.walk()
        declarations = (node for node in self.nodes if node.kind in ("VarDecl", "ParmVarDecl"))
        #: The parameters and automatic variables, by id.
        self.locals = {node["id"]: node for node in declarations if node["storageClass"] not in ("static", "extern")}

    def local_of(self, lvalue: Node) -> Node | None:
        """The declaration of the local variable that an lvalue is a part of."""
        *_, root = designators(lvalue)
        return self.locals.get(root["referencedDecl"]["id"]) if root.kind == "DeclRefExpr" else None

    @cached_property
    def addresses(self) -> list[Node]:
        """Each `&`, and each array that decays to a pointer other than to be indexed."""
        indexed = {child for node in self.nodes if node.kind == "ArraySubscriptExpr" for child in node.children}
        taken = [node for node in self.nodes if node.kind == "UnaryOperator" and node["opcode"] == "&"]
        return taken + [node for node in self.nodes if node.is_decay and node not in indexed]

    @cached_property
    def address_taken(self) -> set[Node]:
        return {local for address in self.addresses if (local := self.local_of(address.children[0]))}


class Syntax:
    """Of one translation unit. The dump is mostly indentation, so it is read one declaration at a time."""

    def __init__(self, preprocessed: bytes, dump: Iterable[bytes]) -> None:
        self._preprocessed = preprocessed
        self.functions: dict[str, FunctionSyntax] = {}
        #: For each function and variable that is declared at file scope, the kinds of its attributes.
        self.declared: dict[str, set[str]] = defaultdict(set)
        #: The ids of the members of unions.
        self.union_members: set[str] = set()
        #: Whether accesses of different types are sure not to overlap.
        self.has_strict_aliasing = b"may_alias" not in preprocessed
        lines: list[bytes] = []
        for line in dump:
            if lines or line == b"    {\n":
                lines.append(line.lstrip())
            if lines and line.startswith(b"    }"):
                self._declare(json.loads(b"".join(lines).rstrip(b",\n"), object_hook=self._node))
                lines = []

    def text(self, node: Node) -> str:
        return " ".join(_LINE_MARKER.sub(b"", self._preprocessed[node.span]).decode(errors="replace").split())

    def _declare(self, node: Node) -> None:
        if node.kind in ("FunctionDecl", "VarDecl"):
            self.declared[node["name"]].update(child.kind for child in node.children if child.kind.endswith("Attr"))
            if any(child.kind == "CompoundStmt" for child in node.children):
                self.functions[node["name"]] = FunctionSyntax(node)

    def _node(self, fields: dict[str, Any]) -> Node | dict[str, Any]:
        # An association of `_Generic` has children and no kind.
        if "kind" not in fields and "inner" not in fields:
            return fields
        # The dump lists the elements of a partial initialiser after its filler. An absent child is an empty object.
        children = [each for each in fields.pop("inner", []) + fields.pop("array_filler", []) if isinstance(each, Node)]
        if fields.get("tagUsed") == "union":
            self.union_members.update(child["id"] for child in children)
        type, ends = fields.pop("type", {}), fields.pop("range", {})
        spelling = type.get("desugaredQualType", type.get("qualType", ""))
        first, last = (ends.get(end, {}) for end in ("begin", "end"))
        span = slice(first.get("offset", 0), last.get("offset", 0) + last.get("tokLen", 0))
        return Node(fields.get("kind", ""), spelling, span, children, fields)
