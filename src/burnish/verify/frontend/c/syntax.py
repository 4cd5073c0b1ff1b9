"""The parts of clang's abstract syntax tree that the validator needs, read from its JSON dump."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from burnish.ir.graph import postorder
from burnish.toolchain.preprocessed_text import without_line_markers

#: The dump is indented by its depth, which finds the parts of a declaration at file scope without parsing it.
_DECLARATION, _CHILDREN, _CHILD = b"\n    {\n", b',\n      "inner": [', re.compile(rb'\n {10}"kind": "(\w+)"')
_BRACKETED_STATIC = re.compile(rb"\[[\w\s]*static")
_TYPE = re.compile(rb'ualType": "([^"(]*(?:\((?!unnamed|anonymous)[^"(]*)*)')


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
        elif lvalue.kind == "ParenExpr" or (lvalue.kind == "MemberExpr" and not lvalue["isArrow"]) or _is_part(lvalue):
            lvalue = lvalue.children[0]
        else:
            return


def _is_part(lvalue: Node) -> bool:
    """Whether an extension makes it its first operand, or a part of that: a complex number's or a vector's."""
    if lvalue.kind in ("ArraySubscriptExpr", "ExtVectorElementExpr"):
        return bool(lvalue.children[0]["valueCategory"] == "lvalue")
    return lvalue["opcode"] in ("__extension__", "__real", "__imag")


class Declaration(NamedTuple):
    """One at file scope, not yet parsed."""

    dump: bytes
    #: Whether it may hold `nonnull` or `[static n]`.
    may_demand: bool


class FunctionSyntax:
    def __init__(self, definition: Node) -> None:
        self.definition, self.nodes = definition, definition.walk()
        declarations = (node for node in self.nodes if node.kind in ("VarDecl", "ParmVarDecl"))
        #: The parameters and automatic variables, by id.
        self.locals = {node["id"]: node for node in declarations if node["storageClass"] not in ("static", "extern")}
        self.statics = {
            node["id"] for node in self.nodes if node.kind == "VarDecl" and node["storageClass"] == "static"
        }

    @property
    def parameters(self) -> list[Node]:
        return [node for node in self.definition.children if node.kind == "ParmVarDecl"]

    @property
    def body(self) -> Node:
        return next(node for node in self.definition.children if node.kind == "CompoundStmt")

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


class _Definitions(Mapping[str, FunctionSyntax]):
    """Each is parsed when it is first asked for."""

    def __init__(self, parse: Callable[[bytes], Node]) -> None:
        self._parse, self._parsed = parse, dict[str, FunctionSyntax]()
        self.dumps: dict[str, bytes] = {}

    def __getitem__(self, name: str) -> FunctionSyntax:
        if name not in self._parsed:
            self._parsed[name] = FunctionSyntax(self._parse(self.dumps[name]))
        return self._parsed[name]

    def __contains__(self, name: object) -> bool:
        return name in self.dumps

    def __iter__(self) -> Iterator[str]:
        return iter(self.dumps)

    def __len__(self) -> int:
        return len(self.dumps)


class Syntax:
    """Of one translation unit."""

    def __init__(self, preprocessed: bytes, dump: bytes) -> None:
        self._preprocessed = preprocessed
        self.functions = _Definitions(self.parse)
        #: Where each function's definition lies in the preprocessed text.
        self.spans: dict[str, slice] = {}
        #: For each function and variable that is declared at file scope, the kinds of its attributes.
        self.declared: dict[str, set[str]] = defaultdict(set)
        #: By name, which is empty for an anonymous struct.
        self.declarations: dict[str, list[Declaration]] = {}
        #: The types and variables among them that may demand something of a caller.
        self.other_demanding: list[str] = []
        #: The ids of the members of unions.
        self.union_members: set[str] = set()
        #: Whether accesses of different types are sure not to overlap.
        self.has_strict_aliasing = b"may_alias" not in preprocessed
        for part in dump.split(_DECLARATION)[1:]:
            self._declare(part)

    def source(self, span: slice) -> bytes:
        return self._preprocessed[span]

    def respell(self, preprocessed: bytes) -> None:
        """For a text in which only the values of some numbers differ, which nothing reads from the tree."""
        self._preprocessed = preprocessed

    def text(self, node: Node) -> str:
        return " ".join(without_line_markers(self.source(node.span)).decode(errors="replace").split())

    def types_in(self, function: str) -> list[bytes]:
        """The type of each of its nodes. A header can change them, and leave its text and its IR alone."""
        return _TYPE.findall(self.functions.dumps[function])

    def mentions_restrict(self, function: str) -> bool:
        return b'restrict"' in self.functions.dumps[function]

    def _declare(self, dump: bytes) -> None:
        end = dump.find(_CHILDREN)
        head = self.parse(dump if end < 0 else dump[:end] + b"\n    }")
        name = head["name"] or ""
        may_demand = b'"NonNullAttr"' in dump or bool(_BRACKETED_STATIC.search(self.source(head.span)))
        self.declarations.setdefault(name, []).append(Declaration(dump, may_demand))
        if may_demand and head.kind != "FunctionDecl":
            self.other_demanding.append(name)
        if head.kind == "RecordDecl" and b'"tagUsed": "union"' in dump:
            self.parse(dump)
        if head.kind in ("FunctionDecl", "VarDecl"):
            kinds = {kind.decode() for kind in _CHILD.findall(dump, max(end, 0))}
            self.declared[head["name"]].update(kind for kind in kinds if kind.endswith("Attr"))
            if "CompoundStmt" in kinds:
                self.functions.dumps[head["name"]], self.spans[head["name"]] = dump, head.span

    def parse(self, dump: bytes) -> Node:
        node: Node = json.loads(b"{" + dump[: dump.rindex(b"\n    }")] + b"}", object_hook=self._node)
        return node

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
