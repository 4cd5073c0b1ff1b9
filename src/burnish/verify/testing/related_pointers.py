"""Finds the pairs of pointers that C code takes to lie in one object, although its IR is defined for any two."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache

from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import PTR, StructType
from burnish.ir.values import NULL, Value

_ORDERING = re.compile(r"icmp [us][lg][te] ptr|sub\.ptr\.sub")


@lru_cache(maxsize=1 << 12)
def related_pointers(item: Instruction) -> Sequence[Value]:
    """The two that it orders or subtracts, or tests for equality where the file elsewhere does that with one of them.

    In `p != end`, the caller is then not free to let `end` point to another object.
    """
    if _compares_pointers(item) and item.predicate in ("eq", "ne"):
        homes = {_home(each) for each in item.operands} - {None}
        return item.operands if any(_is_bound(item.block.function, each) for each in homes) else ()
    return _ordered(item)


@lru_cache(maxsize=1 << 12)
def is_only_subtracted(cast: Instruction) -> bool:
    """Of a `ptrtoint`. A difference of two pointers into one object does not show where that lies."""
    users = cast.block.function.users().get(cast, ())
    return bool(users) and all(each.opcode == "sub" and _ordered(each) for each in users)


def _compares_pointers(item: Instruction) -> bool:
    return item.opcode == "icmp" and item.operands[0].type is PTR and NULL not in item.operands


def _ordered(item: Instruction) -> Sequence[Value]:
    if item.opcode == "sub" and item.name.startswith("sub.ptr.sub"):
        casts = [each for each in item.operands if isinstance(each, Instruction) and each.opcode == "ptrtoint"]
        return [each.operands[0] for each in casts] if len(casts) == 2 else ()
    return item.operands if _compares_pointers(item) and item.predicate not in ("eq", "ne") else ()


def _is_bound(function: Function, home: Hashable) -> bool:
    """Whether this parameter or member is ordered or subtracted somewhere. Only functions that may do so are parsed."""
    if not isinstance(home, tuple):
        return home in _bounds(function)
    users = (each for each in _ordering_functions(function.module) if not each.text or f"{home[0]}," in each.text)
    return any(home in _bounds(each) for each in users)


@lru_cache(maxsize=4)
def _ordering_functions(module: Module) -> list[Function]:
    return [each for each in module.definitions() if not each.text or _ORDERING.search(each.text)]


@lru_cache(maxsize=256)
def _bounds(function: Function) -> set[Hashable]:
    return {_home(pointer) for item in function.having(("icmp", "sub")) for pointer in _ordered(item)}


def _home(pointer: Value) -> Hashable:
    """The parameter or the member of a struct that it is an offset from, if any."""
    while isinstance(pointer, Instruction) and pointer.opcode == "getelementptr":
        pointer = pointer.operands[0]
    if isinstance(pointer, Instruction) and pointer.opcode == "load":
        address = pointer.operands[0]
        if isinstance(address, Instruction) and address.opcode == "getelementptr":
            return (
                (address.element_type, *address.operands[2:]) if isinstance(address.element_type, StructType) else None
            )
    return pointer if isinstance(pointer, Argument) else None
