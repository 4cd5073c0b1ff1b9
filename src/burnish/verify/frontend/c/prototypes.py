"""Compares what declarations say and clang's IR does not show: C's types, `const` parts, `nonnull` and `[static n]`.

Clang marks only the definition's parameters, while GCC drops a caller's test of a pointer that it has passed.
"""

import re
from collections.abc import Collection, Iterator
from functools import cache, partial

from burnish.verify.frontend.c.syntax import PROMISES, Declaration, Node, Syntax, designators

_STATIC_LENGTH = re.compile(r"\[[\w\s]*\bstatic\b[^\]]*\]")
#: The IR has the attributes.
_IMMATERIAL = re.compile(r"(?<=\()void(?=\))|__attribute__\(\(noreturn\)\)")


class Demands:
    """Of one translation unit. Each declaration is parsed once, however many functions it concerns."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax, self._of = syntax, cache(partial(_demands, syntax))
        self._const_parts = cache(partial(_const_parts, syntax))

    def retyped(self, old: "Demands", name: str) -> str | None:
        """Other files would convert its values otherwise, or disagree with it (C11 6.2.7p2)."""
        sides = [each._syntax for each in (old, self) if name in each._syntax.external_types]
        types = [each.external_types[name] for each in sides]
        shapes = [_IMMATERIAL.sub("", side.canonical(type)) for side, type in zip(sides, types, strict=True)]
        # The length of an array may be left out.
        shapes = [re.sub(r"\[\d+\]", "[]", each, count=1) for each in shapes] if "[]" in "".join(shapes) else shapes
        is_requalified = len({each.count("const") for each in types}) > 1 and self._syntax.is_foreign(name)
        if len({side.members(type) for side, type in zip(sides, types, strict=True)}) > 1:
            return f"the members of the type of {name} have changed"
        is_alike = len(set(shapes)) < 2 and not is_requalified
        return None if is_alike else f"the type of {name} was `{types[0]}` and is `{types[1]}`"

    def _exposed_statics(self, name: str) -> dict[str, str]:
        """The types of the variables, other than its locals, whose address a function takes."""
        function = self._syntax.functions[name]
        roots = (list(designators(each.children[0]))[-1] for each in function.addresses)
        named = (each for each in roots if each.kind == "DeclRefExpr" and not function.local_of(each))
        elements = {each["referencedDecl"]["name"]: re.sub(r"\[\d*\]", "", each.type, count=1) for each in named}
        return {name: self._syntax.identity(type, function) for name, type in elements.items()}

    def added_to(self, old: "Demands", function: str, callees: Collection[str]) -> str | None:
        """The reason why a function may now be undefined where its callees' old declarations allowed it.

        A type, or a pointer to a function, is taken to concern every function.
        """
        if reason := next(filter(None, (self.retyped(old, name) for name in (function, *callees))), None):
            return reason
        sides = [each._syntax for each in (old, self) if function in each._syntax.functions]
        is_retyped = len(sides) > 1 and sides[0].types_in(function) != sides[1].types_in(function)
        for name, type in self._exposed_statics(function).items() if is_retyped else ():
            if type != old._exposed_statics(function).get(name, type):
                return f"the address of {name} is taken, and its type has changed"
        for name in sorted(self._syntax.const_types & old._syntax.declarations.keys()):
            if gained := self._const_parts(name) - old._const_parts(name):
                return f"a part of {name or 'a type'} has become `{min(gained)[1]}`, and may be used as if it were not"
        others = self._syntax.other_demanding
        for name in [function, *callees, *others]:
            is_comparable = name in old._syntax.declarations or name in others or name in self._syntax.functions
            if is_comparable and (added := self._of(name) - old._of(name)):
                subject, demand = name or "a type", min(added)[1]
                return f"the declaration of {subject} has gained `{demand}`, which its callers may not keep"
        return None


def _const_parts(syntax: Syntax, name: str) -> set[tuple[str, str]]:
    parts = (part for each in syntax.parsed(name) if each.kind != "FunctionDecl" for part in each.walk())
    members = (each for each in parts if each.kind in ("FieldDecl", "TypedefDecl"))
    return {(each["name"], word) for each in members for word in re.findall("const|volatile", each.type.split("*")[-1])}


def _demands(syntax: Syntax, name: str) -> set[tuple[tuple[object, ...], str]]:
    """The place of each within the declarations of a name, and its text."""
    declarations = (each for each in syntax.declarations.get(name, ()) if each.may_demand)
    return {found for each in declarations for found in _within(syntax, _unmarked_part(syntax, each), ())}


def _unmarked_part(syntax: Syntax, declaration: Declaration) -> Node:
    """Of a definition, the IR has the demands on its own parameters."""
    node = syntax.parse(declaration.dump)
    if any(child.kind == "CompoundStmt" for child in node.children):
        node.children = [child for child in node.children if child.kind not in ("ParmVarDecl", "NonNullAttr")]
    return node


def _within(syntax: Syntax, node: Node, place: tuple[object, ...]) -> Iterator[tuple[tuple[object, ...], str]]:
    if node.kind in PROMISES and not node["implicit"]:
        yield place, re.sub("__| ", "", syntax.text(node))
    elif node.kind in ("ParmVarDecl", "VarDecl", "FieldDecl", "TypedefDecl"):
        yield from ((place, each) for each in _STATIC_LENGTH.findall(syntax.text(node)))
    for index, child in enumerate(node.children):
        step = [index] if child.kind == "ParmVarDecl" else [child["name"]] if child.kind.endswith("Decl") else []
        yield from _within(syntax, child, (*place, *step))
