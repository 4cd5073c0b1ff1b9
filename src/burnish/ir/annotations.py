"""Turns the annotations that `burnish.h` puts on functions into function attributes.

    __attribute__((annotate("burnish.copies=3")))   becomes   "burnish.copies"="3"

Clang lists annotated functions in a global, which takes their addresses and so changes how they are optimised. An
attribute that LLVM does not know changes nothing.
"""

import re
from typing import NamedTuple

from burnish.errors import Position
from burnish.ir.model import Function
from burnish.ir.module import Module, Variable
from burnish.ir.names import unescape, unquote

#: The attribute of a function that Burnish must leave as clang made it.
EXEMPT = '"burnish.exempt"'

_TABLE = "llvm.global.annotations"
_ROW_TYPE = "{ ptr, ptr, ptr, i32, ptr }"
_SYMBOL = r'@(?:"[^"]*"|[-\w$.]+)'
_ROW = re.compile(
    rf"{re.escape(_ROW_TYPE)} \{{ ptr ({_SYMBOL}), ptr ({_SYMBOL}), ptr ({_SYMBOL}), i32 (\d+), [^}}]*\}}"
)
_OURS = re.compile(r'c"(burnish\.[^="]*?)(?:=([^"]*))?\\00", section "llvm.metadata"')
_HEADER_GROUP = re.compile(r"(?<= )#\d+\b")


class Marker(NamedTuple):
    """An annotation on a variable that stands only for its place in the source."""

    position: Position
    key: str
    value: str


def lift_annotations(module: Module) -> bool:
    """Move Burnish's annotations of functions from the table to the functions. True if there were any."""
    if _TABLE not in module.variables:
        return False
    kept, lifted = [], []
    for row in _ROW.finditer(module.variables[_TABLE].text):
        function = module.functions.get(unquote(row[1][1:]))
        annotation = _OURS.search(module.variables[unquote(row[2][1:])].text)
        if function is None or annotation is None:
            kept.append(row[0])
        else:
            _add_attribute(function, f'"{annotation[1]}"' + (f'="{annotation[2]}"' if annotation[2] else ""))
            lifted.append(row[0])
    if lifted:
        _rewrite_table(module, kept)
        # These globals have each lost a use, so the recorded orders of their uses no longer fit.
        stale = tuple(f"uselistorder ptr {symbol}," for row in lifted for symbol in re.findall(_SYMBOL, row))
        module.use_list_orders = [line for line in module.use_list_orders if not line.startswith(stale)]
    return bool(lifted)


def take_markers(module: Module) -> list[Marker]:
    """Remove Burnish's annotations of variables from the table."""
    if _TABLE not in module.variables:
        return []
    kept, markers = [], []
    for row in _ROW.finditer(module.variables[_TABLE].text):
        name, annotation, file = (unquote(symbol[1:]) for symbol in row.groups()[:3])
        ours = _OURS.search(module.variables[annotation].text)
        if ours and name in module.variables:
            path = unescape(module.variables[file].text.split('"')[1])[:-1].decode(errors="surrogateescape")
            markers.append(Marker(Position(path, int(row[4])), ours[1], ours[2] or ""))
        else:
            kept.append(row[0])
    if markers:
        _rewrite_table(module, kept)
        module.use_list_orders = []
    return markers


def _add_attribute(function: Function, attribute: str) -> None:
    """Change the header's text only: reprinting the body would lose the order of its use lists."""
    module = function.module
    old = _HEADER_GROUP.search(function.text or "")
    assert function.text is not None and old is not None, "clang gives every function attributes"
    group = module.add_attribute_group(f"{module.attribute_groups[old[0]]} {attribute}")
    function.text = _HEADER_GROUP.sub(group, function.text, count=1)
    function.attributes = module.groups[group]


def _rewrite_table(module: Module, rows: list[str]) -> None:
    del module.variables[_TABLE]
    if rows:
        text = f'appending global [{len(rows)} x {_ROW_TYPE}] [{", ".join(rows)}], section "llvm.metadata"'
        module.variables[_TABLE] = Variable(module, _TABLE, text)
