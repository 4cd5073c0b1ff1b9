"""Attribute sets of functions, parameters and calls."""

import re
from collections.abc import Iterator, Mapping
from enum import Flag
from functools import lru_cache
from typing import NamedTuple

_ATTRIBUTE = re.compile(
    r'(?P<string>"[^"]*")(?:=(?P<value>"[^"]*"))?'
    r"|align[ =](?P<align>\d+)"
    r'|(?P<word>\w+)(?:=(?P<number>\d+)|\((?P<argument>(?:"[^"]*"|[^()"]|\((?:[^()]|\([^()]*\))*\))*)\))?'
)


class Attributes(Mapping[str, str]):
    """An immutable map from each attribute to its argument as written, which is empty when it has none.

    `noundef align 8 range(i8 0, 2) "key"="value"` has the keys `noundef`, `align`, `range` and `"key"`.
    """

    __slots__ = ("_items", "_text")

    def __init__(self, items: Mapping[str, str] | None = None) -> None:
        self._items = dict(items or {})
        self._text: str | None = None

    @staticmethod
    @lru_cache(maxsize=4096)
    def parse(text: str) -> "Attributes":
        items = {}
        for match in _ATTRIBUTE.finditer(text):
            name = match["string"] or match["word"] or "align"
            items[name] = match["value"] or match["align"] or match["number"] or match["argument"] or ""
        return Attributes(items)

    def __getitem__(self, name: str) -> str:
        return self._items[name]

    def __contains__(self, name: object) -> bool:
        return name in self._items

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attributes) and self._items == other._items

    def __hash__(self) -> int:
        return hash(frozenset(self._items.items()))

    def __or__(self, other: Mapping[str, str]) -> "Attributes":
        return Attributes({**self._items, **(other._items if type(other) is Attributes else other)})

    def without(self, *names: str) -> "Attributes":
        return Attributes({name: argument for name, argument in self._items.items() if name not in names})

    def __str__(self) -> str:
        if self._text is None:
            self._text = " ".join(_spell(name, argument) for name, argument in self._items.items())
        return self._text

    __repr__ = __str__


def _spell(name: str, argument: str) -> str:
    if not argument:
        return name
    if name.startswith('"'):
        return f"{name}={argument}"
    return f"align {argument}" if name == "align" else f"{name}({argument})"


NO_ATTRIBUTES = Attributes()


class Capture(Flag):
    """The parts of a pointer that `captures(...)` names. A larger part includes the smaller."""

    # Each bit needs a name, or early releases of Python 3.11 drop it from a union.
    NONE = 0
    ADDRESS_IS_NULL = 1
    REST_OF_ADDRESS = 2
    READ_PROVENANCE = 4
    WRITE_PROVENANCE = 8
    ADDRESS = ADDRESS_IS_NULL | REST_OF_ADDRESS
    PROVENANCE = READ_PROVENANCE | WRITE_PROVENANCE
    ALL = ADDRESS | PROVENANCE


class Captures(NamedTuple):
    """What may be captured of a pointer: through the result, and in any other way."""

    elsewhere: Capture
    returned: Capture

    def within(self, other: "Captures") -> bool:
        return self.elsewhere in other.elsewhere and self.returned in other.returned


@lru_cache(maxsize=256)
def captures_of(attributes: Attributes) -> Captures:
    if "captures" not in attributes:
        return Captures(Capture.ALL, Capture.ALL)
    parts = [Capture.NONE, Capture.NONE]
    for index, text in enumerate(attributes["captures"].split("ret:")):
        for word in re.findall(r"\w+", text):
            parts[index] |= Capture[word.upper()]
    return Captures(parts[0], parts[0] | parts[1])
