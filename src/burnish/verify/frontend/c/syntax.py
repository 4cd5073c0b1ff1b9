"""The parts of clang's abstract syntax tree that the validator needs, read from its JSON dump."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from math import prod
from typing import Any, NamedTuple

from burnish.ir.graph import postorder, reachable
from burnish.toolchain.preprocessed_text import passages, without_line_markers
from burnish.verify.frontend.c.hazards import Kind, Site

#: The dump is indented by its depth, which finds the parts of a declaration at file scope without parsing it.
_DECLARATION, _CHILDREN, _CHILD = b"\n    {\n", b',\n      "inner": [', re.compile(rb'\n {10}"kind": "(\w+)"')
#: The attributes on which GCC relies further than clang's IR says. Clang calls `malloc` `Restrict`.
PROMISES = ("NonNullAttr", "RestrictAttr", "AllocSizeAttr", "AllocAlignAttr", "LeafAttr", "ErrorAttr")
_PROMISE = re.compile("|".join(PROMISES).encode())
#: With one of these, a name may stand for another symbol than the one that is defined under it.
RENAMING = frozenset(["AliasAttr", "IFuncAttr", "AsmLabelAttr", "WeakRefAttr", "OverloadableAttr"])
_BRACKETED_STATIC = re.compile(rb"\[[\w\s]*static")
#: It follows the file, so that the tree gives the sizes of these types.
_MEASURED = ("short", "int", "long", "long long", "float", "double", "void *")
PROBE = ("\ntypedef char burnish_sizes" + "".join(f"[sizeof({type})]" for type in _MEASURED) + ";\n").encode()
_VARIABLE_LENGTH = re.compile(r"\[(?!\d*\])")
#: In code of which the tree has only the text: a side effect, or what may be a folded overflow.
HIDDEN_EFFECT = re.compile(r"\+\+|--|(?<![=!<>])=(?!=)|\b(?!sizeof\b)\w+\s*\(|\)\s*\(|\b\d{5}|0[xX]|<<")
_CONST_OBJECT = re.compile(r"const [^*]*|.*\*const[^*]*")
_CONST_TYPE = re.compile(rb'ualType": "((const|volatile) [^*"]*|[^"]*\*(const|volatile)[^*"]*)"')
#: Of a pointer that is itself `restrict`, to an array or to anything else.
RESTRICTED = re.compile(r"restrict($|\)\[)")
#: With the type of its elements, which is the first group or the second.
VECTOR = re.compile(
    r"(?:const |volatile )*__attribute__\(\(__vector_size__\(.*\)\)\)([\w ]*)"
    r"|([\w ]*)__attribute__\(\(\w*vector_type\(\d+\)\)\)"
)
_OTHER_SCALARS = re.compile(r"(volatile)?(enum\w*|longdouble|__float128|_Atomic\(.*\))|.*[*(].*")
#: What gives a struct a layout that its type in the IR does not show.
_LAYOUT = re.compile(rb'"(isBitfield|AlignedAttr|PackedAttr|MaxFieldAlignmentAttr)"')
#: Where a loop has its test among its children. The node keeps that as `test`, which is empty if there is none.
_TESTS = {"WhileStmt": 0, "DoStmt": 1, "ForStmt": 2}
_STATEMENTS = ("Compound", "If", "For", "While", "Do", "Switch", "Case", "Default", "Label")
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

    @property
    def is_store(self) -> bool:
        return self.kind == "CompoundAssignOperator" or self["opcode"] in ("=", "++", "--")

    @property
    def is_read(self) -> bool:
        return bool(self["castKind"] == "LValueToRValue")

    @property
    def is_conditional(self) -> bool:
        """Whether it may leave an operand unevaluated."""
        return self["opcode"] in ("&&", "||") or "Conditional" in self.kind

    @property
    def is_address(self) -> bool:
        return self.is_decay or (self.kind == "UnaryOperator" and self["opcode"] == "&")

    @property
    def initialiser(self) -> Node:
        return next(each for each in self.children if each["valueCategory"])


def bare(node: Node, casts: bool = True, explicit: bool = False) -> Node:
    """Without parentheses and implicit casts."""
    kinds = ["ParenExpr", *["ImplicitCastExpr"] * casts, *["CStyleCastExpr"] * explicit]
    while node.kind in kinds:
        node = node.children[0]
    return node


def uncast(node: Node) -> Node:
    """Without parentheses, and casts from one pointer to another."""
    while node.kind == "ParenExpr" or node["castKind"] in ("NoOp", "BitCast"):
        node = node.children[0]
    return node


def is_const(type: str) -> bool:
    return bool(_CONST_OBJECT.fullmatch(type))


def direct_callee(call: Node) -> str | None:
    declaration = bare(call.children[0])["referencedDecl"]
    return declaration["name"] if declaration and declaration.kind == "FunctionDecl" else None


def evaluates_operands(node: Node) -> bool:
    """`sizeof` does so only for an array of variable length (C11 6.5.3.4p2)."""
    if node.kind != "UnaryExprOrTypeTraitExpr":
        return True
    return bool(_VARIABLE_LENGTH.search(node["argType"]["qualType"] if node["argType"] else node.children[0].type))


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
    """Whether an extension makes it its first operand, or a lane of that."""
    if lvalue.kind == "ArraySubscriptExpr":
        return bool(lvalue.children[0]["valueCategory"] == "lvalue")
    return lvalue["opcode"] in ("__extension__", "__real", "__imag")


def _is_placed_at_start(node: Node) -> bool:
    """Whether it leaves an instruction at the position of its first token. A lane of a vector has no address."""
    if node.kind == "ArraySubscriptExpr":
        return not VECTOR.fullmatch(node.children[0].type)
    is_conversion = node.kind == "ImplicitCastExpr" and re.match("Integral|Floating|PointerTo", node["castKind"])
    return bool(is_conversion) or node.kind == "CallExpr" or "Conditional" in node.kind


def _value(constant: Node) -> int:
    """Of a `ConstantExpr`. The dump spells a `bool` as a word."""
    return int({"false": 0, "true": 1}.get(constant["value"], constant["value"]))


class Declaration(NamedTuple):
    """One at file scope, not yet parsed."""

    dump: bytes
    #: Whether it may hold one of `PROMISES`, or `[static n]`.
    may_demand: bool


class FunctionSyntax:
    def __init__(self, definition: Node) -> None:
        self.definition, self.nodes = definition, definition.walk()
        declarations = (node for node in self.nodes if node.kind in ("VarDecl", "ParmVarDecl"))
        #: The parameters and automatic variables, by id.
        self.locals = {node["id"]: node for node in declarations if node["storageClass"] not in ("static", "extern")}
        self.variables = {node["id"]: node for node in self.nodes if node.kind == "VarDecl"}
        self.statics = {key for key, node in self.variables.items() if node["storageClass"] == "static"}
        self.calls = [node for node in self.nodes if node.kind == "CallExpr"]
        self.typedefs = [node for node in self.nodes if node.kind == "TypedefDecl"]
        # `Syntax.canonical` knows only the typedefs at file scope.
        for typedef in self.typedefs[::-1]:
            name = re.compile(rf"(?<!struct )(?<!union )(?<!enum )\b{re.escape(typedef['name'])}\b")
            for node in self.nodes:
                node.type = typedef.type.join(name.split(node.type))

    @cached_property
    def _parents(self) -> dict[Node, Node]:
        return {child: node for node in self.nodes for child in node.children}

    def parent_of(self, node: Node) -> Node:
        """Other than parentheses."""
        parent = self._parents.get(node, self.definition)
        return self.parent_of(parent) if parent.kind == "ParenExpr" else parent

    def statement_of(self, node: Node) -> Node:
        """The innermost statement or clause that holds it."""
        while (parent := self._parents.get(node)) and parent.kind.removesuffix("Stmt") not in _STATEMENTS:
            node = parent
        return node

    def enclosing(self, node: Node) -> set[Node]:
        """It, and the expressions that hold it, up to its statement."""
        statement = self.statement_of(node)
        return reachable([node], lambda each: () if each is statement else [self._parents[each]])

    def site(self, node: Node, kind: Kind) -> Site:
        own, around = node.span, self.statement_of(node).span
        starting = (each for each in self.enclosing(node) - {node} if each.span.start == own.start)
        outer = tuple(sorted(each.kind for each in starting if _is_placed_at_start(each)))
        return Site(kind, range(own.start, own.stop), range(around.start, around.stop), outer=outer)

    def is_discarded(self, node: Node) -> bool:
        """Whether its value is sure not to be used."""
        parent = self.parent_of(node)
        if parent["castKind"] == "LValueToRValue":
            return self.is_discarded(parent)
        is_last = bare(parent.children[-1], casts=False) is node
        if parent.kind == "CompoundStmt":
            return not is_last or self.parent_of(parent).kind != "StmtExpr"
        if parent.kind == "LabelStmt":
            return self.is_discarded(parent)
        if parent.kind in ("IfStmt", "WhileStmt", "ForStmt", "CaseStmt", "DefaultStmt"):
            return is_last
        return bool(parent["castKind"] == "ToVoid" or (parent["opcode"] == "," and not is_last))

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
        #: The types that may have a `const` or `volatile` part.
        self.const_types: set[str] = set()
        #: By the id of each member of a union, all the members.
        self.unions: dict[str, list[Node]] = {}
        #: The type of each function and variable that other files can name.
        self.external_types: dict[str, str] = {}
        #: Those of clang's that `understood` lists.
        self.warnings = Counter[str]()
        self._typedefs: dict[str, str] = {}
        self._statics: set[str] = set()
        #: Whether `float` and `double` may be computed as `long double`.
        self.has_excess_precision = False
        #: The ids of the members that may be misaligned.
        self.packed_members: set[str] = set()
        #: By the id of each bit-field, its width.
        self.bit_fields: dict[str, int] = {}
        self.bit_field_names: set[str] = set()
        #: The ids, tags and typedef names of the structs with a bit-field or a stated alignment.
        self.irregular: set[str] = set()
        self.canonical, self.holding, self.parsed = cache(self._canonical), cache(self._holding), cache(self._parsed)
        self.members, self._meaning = cache(self._members), cache(self._meaning_of)
        #: Whether accesses of different types are sure not to overlap.
        self.has_strict_aliasing = b"may_alias" not in preprocessed
        for part in dump.split(_DECLARATION)[1:]:
            self._declare(part)

    def source(self, span: slice) -> bytes:
        return self._preprocessed[span]

    def has(self, text: str) -> bool:
        return text.encode() in self._preprocessed

    def _parsed(self, name: str) -> list[Node]:
        return [self.parse(each.dump) for each in self.declarations.get(name, ())]

    def callees(self, name: str) -> set[str]:
        """The functions of this file that it names."""
        named = (each["referencedDecl"] for each in self.functions[name].nodes if each.kind == "DeclRefExpr")
        return {each["name"] for each in named if each.kind == "FunctionDecl" and each["name"] in self.functions}

    def _holding(self, text: str) -> set[str]:
        """The variables at file scope whose initialisers lead to a string with this text in it."""
        others = self.declared.keys() - self.functions.keys() if self.has(text) else ()
        names = [name for name in others if any(b'"init"' in each.dump for each in self.declarations[name])]
        texts = {name: "".join(self.text(each) for each in self.parsed(name) if each["init"]) for name in names}
        holders = [name for name in names if text in texts[name]]
        return reachable(holders, lambda name: [each for each in names if name in re.findall(r"\w+", texts[each])])

    def enumerator(self, reference: Node, function: FunctionSyntax) -> int | None:
        key = f'"id": "{reference["id"]}"'.encode()
        outside = (each for name, own in self.declarations.items() if name not in self.functions for each in own)
        nodes = (node for each in outside if key in each.dump for node in self.parse(each.dump).walk())
        for enum in (each for group in (function.nodes, nodes) for each in group if each.kind == "EnumDecl"):
            value = -1
            for each in (each for each in enum.children if each.kind == "EnumConstantDecl"):
                given = [_value(node) for node in each.walk() if node.kind == "ConstantExpr"]
                value = given[-1] if given else value + 1
                if each["id"] == reference["id"]:
                    return value
        return None

    def _canonical(self, type: str) -> str:
        """Without typedefs, `const`, `restrict` and spaces. A type without a name is known by its typedef."""

        def expanded(word: re.Match[str]) -> str:
            meaning = self._typedefs.get(word[0], word[0])
            is_own = word[0] in (meaning, *re.findall(r"\w+", meaning))
            return meaning if is_own else self.canonical(meaning)

        type = re.sub(r"\((unnamed|anonymous) [^()]*\)|\b(const|restrict|__restrict)\b", "", type)
        return re.sub(r"(?:struct|union|enum) \w+|\w+", expanded, type).replace(" ", "")

    @cached_property
    def _sizes(self) -> dict[str, int]:
        sizes = map(int, re.findall(r"\d+", self._typedefs["burnish_sizes"]))
        return {
            "char": 1,
            "_Bool": 1,
            "bool": 1,
            "__int128": 16,
            **dict(zip(map(self.canonical, _MEASURED), sizes, strict=True)),
        }

    def size_of(self, type: str) -> int | None:
        """In bytes, of a number, a pointer, or an array of those."""
        match = re.fullmatch(r"(?:volatile)?(?:(?:un)?signed)?([\w*]+)((?:\[\d+\])*)", self.canonical(type))
        size = match and self._sizes.get("void*" if "*" in match[1] else match[1])
        return size * prod(map(int, re.findall(r"\d+", match[2]))) if match and size else None

    def identity(self, type: str, function: FunctionSyntax) -> str:
        """The same for two types only if each object of one may be accessed as the other."""
        name = re.sub("(un)?signed", "", self.canonical(type))
        records = (self.text(each) for each in function.nodes if each.kind == "RecordDecl")
        return name if self.size_of(type) else " ".join([name, self.members(type), *records])

    def _members(self, type: str) -> str:
        """The types of those of a struct or a union, with what else decides their alignment."""
        parts = [part for each in self._definitions(self.canonical(type)) for part in each.walk()]
        fields = [each.type for each in parts if each.kind == "FieldDecl"]
        attributes = [each.kind + self.text(each) for each in parts if each.kind.endswith("Attr")]
        inner = [self.members(each) for each in fields if self.canonical(each) != self.canonical(type)]
        return re.sub("(un)?signed", "", "".join([*map(self.canonical, fields), *attributes, *inner]))

    def _definitions(self, type: str) -> list[Node]:
        """Of a canonical type or its elements: by its tag, or else by the typedef that names it."""
        name = re.sub(r"^(volatile)?(struct|union)?|\[.*", "", type)
        own = self.declarations.get(name, []) if name else []
        ids = {found for each in own for found in re.findall(rb'"id": "\w+"', each.dump)}
        unnamed = [each for each in self.declarations.get("", ()) if ids and each.dump.split(b",", 1)[0].strip() in ids]
        return [node for each in own + unnamed if (node := self.parse(each.dump)).kind == "RecordDecl"]

    def is_scalar(self, type: str) -> bool:
        """Or an array of scalars, or a vector."""
        name = self.canonical(type)
        dumps = (each.dump for each in self.declarations.get(name.removeprefix("volatile"), ()))
        is_enum = self.is_typedef(name.removeprefix("volatile")) and all(b'"EnumType"' in each for each in dumps)
        return bool(self.size_of(type) or _OTHER_SCALARS.fullmatch(name) or is_enum)

    @cached_property
    def _passages(self) -> tuple[list[int], list[tuple[int, bool]]]:
        """Where each begins; and the number of its first line, and whether it is a system header's."""
        found = list(passages(self._preprocessed))
        return [0, *(each.start + 1 for each in found)], [(1, False), *((each.line, each.is_system) for each in found)]

    def is_in_system_header(self, function: str) -> bool:
        starts, facts = self._passages
        return facts[bisect_right(starts, self.spans[function].start) - 1][1]

    def line_at(self, offset: int) -> int:
        starts, facts = self._passages
        at = bisect_right(starts, offset) - 1
        return facts[at][0] + self._preprocessed.count(b"\n", starts[at], offset)

    def lines_of(self, function: str) -> list[tuple[int, int]]:
        """The number and offset of each of its lines that has code."""
        (starts, facts), span, text, found = self._passages, self.spans[function], self._preprocessed, []
        offset = text.rfind(b"\n", 0, span.start) + 1
        number = self.line_at(offset)
        for line in text[offset : span.stop].split(b"\n"):
            found += [(number, offset)] if line.strip() and not line.startswith(b"#") else []
            offset += len(line) + 1
            at = bisect_right(starts, offset) - 1
            number = facts[at][0] if starts[at] == offset else number + 1
        return found

    def respell(self, preprocessed: bytes) -> None:
        """For a text in which only the values of some numbers differ, which nothing reads from the tree."""
        self._preprocessed = preprocessed

    def text(self, node: Node) -> str:
        return " ".join(without_line_markers(self.source(node.span)).decode(errors="replace").split())

    def lengths_in(self, node: Node) -> str:
        """The type that it spells, from its first variable length on. A parameter's own type has lost that length."""
        spelled = self.text(node) if node.kind == "ParmVarDecl" else node.type
        type = node["argType"]["qualType"] if node["argType"] else spelled
        lengths = type[found.start() :] if (found := _VARIABLE_LENGTH.search(type)) else ""
        return re.sub(r"\(unnamed .*|\)\s*\(\w+\s[^\]]*$", "", lengths)

    def types_in(self, function: str) -> list[object]:
        """The type of each of its nodes. A header can change them, and leave its text and its IR alone."""
        return list(map(self._meaning, _TYPE.findall(self.functions.dumps[function])))

    def _meaning_of(self, spelled: bytes) -> object:
        type = spelled.decode(errors="replace")
        return type, self.canonical(type), self.members(type.rstrip("* ")), self.may_alias(type)

    def mentions_restrict(self, function: str) -> bool:
        return any(each in self.functions.dumps[function] for each in (b'restrict"', b"restrict)["))

    def _declare(self, dump: bytes) -> None:
        end = dump.find(_CHILDREN)
        head = self.parse(dump if end < 0 else dump[:end] + b"\n    }")
        name = head["name"] or ""
        may_demand = bool(_PROMISE.search(dump) or _BRACKETED_STATIC.search(self.source(head.span)))
        if may_demand and head.kind != "FunctionDecl":
            self.other_demanding.append(name)
        if head.kind in ("RecordDecl", "TypedefDecl") and _CONST_TYPE.search(dump):
            self.const_types.add(name)
        self.declarations.setdefault(name, []).append(Declaration(dump, may_demand))
        if head.kind == "TypedefDecl":
            self._typedefs[name] = head.type
            ids = {each.decode() for each in re.findall(rb'"id": "(\w+)"', dump)}
            self.irregular |= {name} if ids & self.irregular else set()
        if b'"RecordDecl"' in dump and _LAYOUT.search(dump):
            self._note_layouts(self.parse(dump).walk())
        if head.kind == "RecordDecl" and b'"tagUsed": "union"' in dump:
            self.parse(dump)
        if head.kind in ("FunctionDecl", "VarDecl"):
            self._statics |= {name} if head["storageClass"] == "static" else set()
            self.external_types |= {} if name in self._statics or head["isImplicit"] else {name: head.type}
            kinds = {kind.decode() for kind in _CHILD.findall(dump, max(end, 0))}
            self.declared[head["name"]].update(kind for kind in kinds if kind.endswith("Attr"))
            if "CompoundStmt" in kinds:
                self.functions.dumps[head["name"]], self.spans[head["name"]] = dump, head.span

    def _note_layouts(self, nodes: list[Node]) -> None:
        for record in (each for each in nodes if each.kind == "RecordDecl"):
            parts = record.walk()
            self.bit_fields |= {each["id"]: _value(each.initialiser) for each in parts if each["isBitfield"]}
            self.bit_field_names |= {each["name"] for each in parts if each["isBitfield"]}
            if any(each.kind in ("PackedAttr", "MaxFieldAlignmentAttr") for each in parts):
                self.packed_members.update(each["id"] for each in parts if each.kind == "FieldDecl")
            if any(each["isBitfield"] or each.kind == "AlignedAttr" for each in parts):
                typedefs = (each["name"] for each in nodes if each.kind == "TypedefDecl")
                self.irregular.update([record["id"], record["name"] or "anon", *typedefs])

    def may_alias(self, type: str) -> bool:
        """Whether it names a typedef with that attribute. GCC's vectors for x86 have it, though clang's do not."""
        names = re.findall(r"\w+", type)
        dumps = (each.dump for name in names for each in self.declarations.get(name, ()))
        return any(re.match(r"__m\d+", name) for name in names) or any(b"MayAliasAttr" in each for each in dumps)

    def is_foreign(self, name: str) -> bool:
        """Whether another file defines it, and no header declares it, so that its definition will not change."""
        starts, own = self._passages[0], self.parsed(name)
        files = [b".c", *(each.file for each in passages(self._preprocessed))]
        is_declared = name not in self.functions and all(
            each.kind == "FunctionDecl" or (each["storageClass"] == "extern" and not each["init"]) for each in own
        )
        return is_declared and all(files[bisect_right(starts, each.span.start) - 1].endswith(b".c") for each in own)

    def has_old_style(self, name: str) -> bool:
        """Whether it is defined here, with the declarations of its parameters after their list."""
        head = self.source(self.spans[name]).partition(b"{")[0] if name in self.spans else b""
        return b";" in head

    def is_typedef(self, name: str) -> bool:
        return name in self._typedefs

    def parse(self, dump: bytes) -> Node:
        node: Node = json.loads(b"{" + dump[: dump.rindex(b"\n    }")] + b"}", object_hook=self._node)
        return node

    def _node(self, fields: dict[str, Any]) -> Node | dict[str, Any]:
        # An association of `_Generic` has children and no kind.
        if "kind" not in fields and "inner" not in fields:
            return fields
        # The dump lists the elements of a partial initialiser after its filler. An absent child is an empty object.
        if (place := _TESTS.get(fields.get("kind", ""))) is not None:
            fields["test"] = fields["inner"][place]
        children = [each for each in fields.pop("inner", []) + fields.pop("array_filler", []) if isinstance(each, Node)]
        if fields.get("tagUsed") == "union":
            members = [child for child in children if child.kind == "FieldDecl"]
            self.unions |= {member["id"]: members for member in members}
        type, ends = fields.pop("type", {}), fields.pop("range", {})
        spelling = type.get("desugaredQualType", type.get("qualType", ""))
        first, last = (ends.get(end, {}) for end in ("begin", "end"))
        span = slice(first.get("offset", 0), last.get("offset", 0) + last.get("tokLen", 0))
        return Node(fields.get("kind", ""), spelling, span, children, fields)
