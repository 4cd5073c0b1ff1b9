"""A module's metadata: kept as text, indexed on first use, and parsed a node at a time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from burnish.ir.names import unquote

_DEFINITION = re.compile(r"^(![^ ]+) = (.*)$", re.MULTILINE)
_NODE = re.compile(r"(distinct )?!(\w*)[({](.*)[)}]")
_ITEM = re.compile(r'(?:"[^"]*"|[(\[{<](?:"[^"]*"|[^()\[\]{}<>"]|\([^()]*\))*[)\]}>]|[^,"])+')


@dataclass(frozen=True)
class Node:
    """`!{a, b}` has the items a and b; `!DIFile(filename: "a.c")` has a kind and fields. Both hold raw text."""

    kind: str
    items: tuple[str, ...]
    fields: Mapping[str, str]
    distinct: bool

    def string(self, field: str) -> str:
        return unquote(self.fields.get(field, '""'))

    def number(self, field: str) -> int:
        return int(self.fields.get(field, 0))


class MetadataTable:
    def __init__(self, text: str) -> None:
        self._text = text.strip("\n")
        self._added: list[str] = []
        self._nodes: dict[str, Node] = {}

    @cached_property
    def definitions(self) -> dict[str, str]:
        """From `!12` or `!llvm.ident` to the text of its node."""
        return dict(_DEFINITION.findall(self._text))

    @cached_property
    def next_number(self) -> int:
        return max((int(name[1:]) for name in self.definitions if name[1:].isdigit()), default=-1) + 1

    def __contains__(self, name: str) -> bool:
        return name in self.definitions

    def __getitem__(self, name: str) -> Node:
        if name not in self._nodes:
            self._nodes[name] = _parse_node(self.definitions.get(name, name))
        return self._nodes[name]

    def add(self, text: str) -> str:
        """Define a new node and give its name. In `text`, `!self` stands for that name."""
        name = f"!{self.next_number}"
        self.next_number += 1
        self.definitions[name] = re.sub(r'"[^"]*"|!self\b', lambda m: name if m[0] == "!self" else m[0], text)
        self._added.append(f"{name} = {self.definitions[name]}")
        return name

    def __str__(self) -> str:
        return "\n".join(filter(None, [self._text, *self._added]))


def _parse_node(text: str) -> Node:
    match = _NODE.fullmatch(text)
    assert match is not None, text
    items = tuple(item.strip() for item in _ITEM.findall(match[3]))
    pairs = (item.partition(": ") for item in items if match[2])
    return Node(match[2], items, {key: value for key, _, value in pairs}, bool(match[1]))
