"""Finds what a declaration demands of its callers and clang's IR does not show: `nonnull`, and `[static n]`.

Clang marks only the definition's parameters, while GCC drops a caller's test of a pointer that it has passed.
"""

import re
from collections.abc import Collection, Iterator
from functools import cache, partial

from burnish.verify.frontend.c.syntax import Declaration, Node, Syntax

_STATIC_LENGTH = re.compile(r"\[[\w\s]*\bstatic\b[^\]]*\]")


class Demands:
    """Of one translation unit. Each declaration is parsed once, however many functions it concerns."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax, self._of = syntax, cache(partial(_demands, syntax))

    def added_to(self, old: "Demands", function: str, callees: Collection[str]) -> str | None:
        """The reason why a function may now be undefined where its callees' old declarations allowed it.

        A type, or a pointer to a function, is taken to concern every function.
        """
        others = self._syntax.other_demanding
        for name in [function, *callees, *others]:
            is_comparable = name in old._syntax.declarations or name in others
            if is_comparable and (added := self._of(name) - old._of(name)):
                subject, demand = name or "a type", min(added)[1]
                return f"the declaration of {subject} has gained `{demand}`, which its callers may not keep"
        return None


def _demands(syntax: Syntax, name: str) -> set[tuple[tuple[object, ...], str]]:
    """The place of each within the declarations of a name, and its text."""
    declarations = (each for each in syntax.declarations.get(name, ()) if each.may_demand)
    return {found for each in declarations for found in _within(syntax, _unmarked_part(syntax, each), ())}


def _unmarked_part(syntax: Syntax, declaration: Declaration) -> Node:
    """Of a definition, only the body: the IR has the demands on its own parameters."""
    node = syntax.parse(declaration.dump)
    return next((child for child in node.children if child.kind == "CompoundStmt"), node)


def _within(syntax: Syntax, node: Node, place: tuple[object, ...]) -> Iterator[tuple[tuple[object, ...], str]]:
    if node.kind == "NonNullAttr":
        yield place, syntax.text(node).replace("__nonnull__", "nonnull").replace(" ", "")
    elif node.kind in ("ParmVarDecl", "VarDecl", "FieldDecl", "TypedefDecl"):
        yield from ((place, each) for each in _STATIC_LENGTH.findall(syntax.text(node)))
    for index, child in enumerate(node.children):
        step = [index] if child.kind == "ParmVarDecl" else [child["name"]] if child.kind.endswith("Decl") else []
        yield from _within(syntax, child, (*place, *step))
