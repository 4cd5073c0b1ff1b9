"""Scoped alias information: what `!alias.scope` and `!noalias` say of an instruction's accesses."""

from collections import defaultdict
from typing import NamedTuple

from burnish.ir.model import Instruction

SCOPE_METADATA = frozenset(["alias.scope", "noalias"])
DECLARATION = "llvm.experimental.noalias.scope.decl"


class Scopes(NamedTuple):
    """Each scope goes by the name of its node."""

    #: Those of `!alias.scope`, a set for each domain.
    within: frozenset[frozenset[str]]
    #: Those of `!noalias`.
    apart_from: frozenset[str]

    def excludes(self, other: "Scopes") -> bool:
        """Whether it is undefined behaviour for the two accesses to overlap."""
        return any(group <= b.apart_from for a, b in ((self, other), (other, self)) for group in a.within)


def has_scopes(item: Instruction) -> bool:
    return not SCOPE_METADATA.isdisjoint(item.metadata)


def listed_scopes(item: Instruction, kind: str) -> tuple[str, ...]:
    return item.block.function.module.metadata[item.metadata[kind]].items if kind in item.metadata else ()


def scopes_of(item: Instruction) -> Scopes:
    table, domains = item.block.function.module.metadata, defaultdict(set)
    for scope in listed_scopes(item, "alias.scope"):
        domains[table[scope].items[1]].add(scope)
    return Scopes(frozenset(map(frozenset, domains.values())), frozenset(listed_scopes(item, "noalias")))


def declared_scopes(item: Instruction) -> tuple[str, ...]:
    """Those of which it begins a new instance. Nothing is claimed of accesses in two instances."""
    return item.block.function.module.metadata[str(item.arguments[0])].items if item.callee == DECLARATION else ()
