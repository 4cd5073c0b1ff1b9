"""A module's metadata: kept as text, indexed on first use, and parsed a node at a time."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from burnish.ir.names import unquote

#: Metadata that has no semantics, so that two instructions may differ in it.
INERT_METADATA = frozenset(["dbg", "DIAssignID", "prof", "unpredictable", "srcloc", "annotation", "nosanitize"])
_NODE = re.compile(r"(distinct )?!(\w*)[({](.*)[)}]")
_ITEM = re.compile(r'(?:"[^"]*"|[(\[{<](?:"[^"]*"|[^()\[\]{}<>"]|\([^()]*\))*[)\]}>]|[^,"])+')


class Node(NamedTuple):
    """`!{a, b}` has the items a and b; `!DIFile(filename: "a.c")` has a kind and fields. Both hold raw text."""

    kind: str
    items: tuple[str, ...]
    fields: Mapping[str, str]
    distinct: bool

    def string(self, field: str) -> str:
        return unquote(self.fields.get(field, '""'))

    def number(self, field: str) -> int:
        return int(self.fields.get(field, 0))


class Definitions(Mapping[str, str]):
    """From `!12` or `!llvm.ident` to the text of its node. Debug information has so many that none is indexed."""

    def __init__(self, text: str) -> None:
        lines = text.split("\n") if text else []
        # LLVM prints the named nodes, and then the numbered ones in their order.
        first = next((index for index, line in enumerate(lines) if line[1:2].isdigit()), len(lines))
        self.named = dict(map(_name_and_node, filter(None, lines[:first])))
        self._numbered = lines[first:]

    def __getitem__(self, name: str) -> str:
        if not name[1:].isdigit():
            return self.named[name]
        number, lines = int(name[1:]), self._numbered
        has_no_gaps = self.next_number == len(lines)
        index = number if has_no_gaps else bisect_left(lines, number, key=_number)
        found, node = _name_and_node(lines[index] if index < len(lines) else "")
        if found != name:
            raise KeyError(name)
        return node

    def __iter__(self) -> Iterator[str]:
        yield from self.named
        yield from (_name_and_node(line)[0] for line in self._numbered)

    def __len__(self) -> int:
        return len(self.named) + len(self._numbered)

    @cached_property
    def next_number(self) -> int:
        return _number(self._numbered[-1]) + 1 if self._numbered else 0

    def mentioning(self, text: str) -> Iterator[tuple[str, str]]:
        """The name and text of each numbered node that has `text` in it."""
        return map(_name_and_node, [line for line in self._numbered if text in line])

    def append(self, node: str) -> str:
        """Define the next number, and give its line."""
        number = self.next_number
        self._numbered.append(f"!{number} = {node}")
        self.next_number = number + 1
        return self._numbered[-1]


def _name_and_node(line: str) -> tuple[str, str]:
    name, _, node = line.partition(" = ")
    return name, node


def _number(line: str) -> int:
    return int(line[1 : line.index(" ")])


class MetadataTable:
    def __init__(self, text: str) -> None:
        self._text = text.strip("\n")
        self._added: list[str] = []
        self._nodes: dict[str, Node] = {}

    @cached_property
    def definitions(self) -> Definitions:
        return Definitions(self._text)

    def __contains__(self, name: str) -> bool:
        return name in self.definitions

    def __getitem__(self, name: str) -> Node:
        if name not in self._nodes:
            self._nodes[name] = _parse_node(self.definitions.get(name, name))
        return self._nodes[name]

    def add(self, text: str) -> str:
        """Define a new node and give its name. In `text`, `!self` stands for that name."""
        name = f"!{self.definitions.next_number}"
        if "!self" in text:
            text = re.sub(r'"[^"]*"|!self\b', lambda match: name if match[0] == "!self" else match[0], text)
        self._added.append(self.definitions.append(text))
        return name

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """The table's text, in runs of whole lines."""
        return [self._text, *self._added] if self._text else self._added


def _parse_node(text: str) -> Node:
    match = _NODE.fullmatch(text)
    assert match is not None, text
    items = tuple(item.strip() for item in _ITEM.findall(match[3]))
    pairs = (item.partition(": ") for item in items if match[2])
    return Node(match[2], items, {key: value for key, _, value in pairs}, bool(match[1]))
