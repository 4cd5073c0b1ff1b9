"""Finds the pairs of pointers that C code takes to lie in one object, although its IR is defined for any two."""

from collections.abc import Hashable, Sequence
from functools import lru_cache

from burnish.ir.model import Argument, Instruction
from burnish.ir.module import Module
from burnish.ir.types import PTR, StructType
from burnish.ir.values import NULL, Value


@lru_cache(maxsize=1 << 12)
def related_pointers(item: Instruction) -> Sequence[Value]:
    """The two that it orders or subtracts, or tests for equality where the file elsewhere does that with one of them.

    In `p != end`, the caller is then not free to let `end` point to another object.
    """
    if _compares_pointers(item) and item.predicate in ("eq", "ne"):
        homes = {_home(each) for each in item.operands} - {None}
        return item.operands if homes and not homes.isdisjoint(_bounds(item.block.function.module)) else ()
    return _ordered(item)


def _compares_pointers(item: Instruction) -> bool:
    return item.opcode == "icmp" and item.operands[0].type is PTR and NULL not in item.operands


def _ordered(item: Instruction) -> Sequence[Value]:
    if item.opcode == "sub" and item.name.startswith("sub.ptr.sub"):
        casts = [each for each in item.operands if isinstance(each, Instruction) and each.opcode == "ptrtoint"]
        return [each.operands[0] for each in casts] if len(casts) == 2 else ()
    return item.operands if _compares_pointers(item) and item.predicate not in ("eq", "ne") else ()


@lru_cache(maxsize=4)
def _bounds(module: Module) -> set[Hashable]:
    """The parameters and members that are ordered or subtracted somewhere."""
    items = (item for function in module.definitions() for item in function.having(("icmp", "sub")))
    return {_home(pointer) for item in items for pointer in _ordered(item)}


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
