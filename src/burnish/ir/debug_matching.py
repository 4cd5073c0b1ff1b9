"""Matches the debug metadata of an extracted and renumbered module with that of the original.

A `distinct` node, such as a compile unit, a function, a scope or a structure, is not merged with its equals. Copying
it back with a re-optimised function would describe the same thing twice, so it is recognised by what it says.
"""

import re
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.module import Module

_UNIT = "distinct !DICompileUnit("
_BLOCK = "distinct !DILexicalBlock("
_MATCHED_KINDS = (_UNIT, _BLOCK, "distinct !DISubprogram(", "distinct !DICompositeType(", "distinct !DIGlobalVariable(")
_LINK = re.compile(r"(?:, )?\b(\w+): (!\d+)")
_UNIT_LISTS = re.compile(r", (?:enums|retainedTypes|globals|imports|macros): !\d+")


def without_unit_lists(node: str) -> str:
    """A compile unit lists every global and type of its file, which a few extracted functions do not need."""
    return _UNIT_LISTS.sub("", node) if node.startswith(_UNIT) else node


class _Identity(NamedTuple):
    #: The node's text without its links to other nodes.
    description: str
    file: str
    #: For a lexical block, the scope that holds it, since its line and column may come from a macro.
    parent: str


def _identity(definitions: Mapping[str, str], name: str) -> _Identity:
    node = definitions[name]
    links = dict(_LINK.findall(node))
    parent = links["scope"] if node.startswith(_BLOCK) else ""
    return _Identity(_LINK.sub("", node), definitions.get(links.get("file", ""), ""), parent)


def _line(node: str) -> str:
    return node.partition(" line: ")[2].partition(",")[0].rstrip(")")


class DebugMatcher:
    def __init__(self, host: Module, donor: Module, names: Collection[str]) -> None:
        """The functions called `names` are the same in both modules."""
        self._host, self._donor = host.metadata.definitions, donor.metadata.definitions
        self._matches: dict[str, str | None] = {}
        self._identified: dict[_Identity, str | None] = {}
        for name in names:
            if name in host.functions and "dbg" in donor.functions[name].metadata:
                self._matches[donor.functions[name].metadata["dbg"]] = host.functions[name].metadata.get("dbg")

    @cached_property
    def _by_line(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name, node in self._host.mentioning("= distinct !DI"):
            if node.startswith(_MATCHED_KINDS):
                names.setdefault(_line(node), []).append(name)
        return names

    def _host_node(self, identity: _Identity) -> str | None:
        """None if several nodes share the identity."""
        for name in self._by_line.pop(_line(identity.description), ()):
            own = _identity(self._host, name)
            self._identified[own] = None if own in self._identified else name
        return self._identified.get(identity)

    def original(self, name: str) -> str | None:
        """The host's node that the donor's node `name` is a copy of, if there is exactly one."""
        outwards = []
        scope = name
        while scope and scope not in self._matches and self._donor[scope].startswith(_MATCHED_KINDS):
            outwards.append((scope, _identity(self._donor, scope)))
            scope = outwards[-1][1].parent
        for scope, identity in reversed(outwards):
            parent = self._matches.get(identity.parent) if identity.parent else ""
            self._matches[scope] = None if parent is None else self._host_node(identity._replace(parent=parent))
        if self._donor[name].startswith(_UNIT) and self._matches[name] is None:
            raise Unsupported("a module with several equal compile units")
        return self._matches.get(name)
