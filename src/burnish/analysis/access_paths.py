"""Access paths: a pointer as a root and the fields that lead from it, so that two readings of `s->items` agree."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple, TypeGuard

from burnish.analysis.callgraph import CallGraph
from burnish.ir.cfg import Loop
from burnish.ir.model import Function, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import Symbol, Value


class AccessPath(NamedTuple):
    """`root`, then a load at each offset of `links` in turn, and then `offset` bytes on."""

    root: Value
    links: tuple[int, ...] = ()
    offset: int = 0

    def loaded(self) -> AccessPath:
        """The pointer that is stored at this address."""
        return AccessPath(self.root, (*self.links, self.offset))

    def cells(self) -> list[AccessPath]:
        """The addresses that are read on the way."""
        return [AccessPath(self.root, self.links[:depth], offset) for depth, offset in enumerate(self.links)]

    def rooted_at(self, base: AccessPath) -> AccessPath:
        """With `base` for its root, as when a callee's parameter is replaced by the argument."""
        if not self.links:
            return base._replace(offset=base.offset + self.offset)
        return AccessPath(base.root, (*base.links, base.offset + self.links[0], *self.links[1:]), self.offset)


def split_address(pointer: Value) -> tuple[Value, int]:
    """The pointer as another one plus a constant number of bytes."""
    total = 0
    while isinstance(pointer, Instruction) and pointer.opcode == "getelementptr" and pointer.element_type:
        offset = pointer.block.function.module.layout.constant_offset(pointer.element_type, pointer.operands[1:])
        if offset is None:
            break
        pointer, total = pointer.operands[0], total + offset
    return pointer, total


def access_path(pointer: Value, within: Loop | None = None) -> AccessPath:
    """With `within`, a load that comes before that loop is a root."""
    base, offset = split_address(pointer)
    links: list[int] = []
    while is_pointer_load(base) and (within is None or within.defines(base)):
        base, link = split_address(base.operands[0])
        links.append(link)
    return AccessPath(base, tuple(reversed(links)), offset)


def is_load(value: Value) -> TypeGuard[Instruction]:
    return isinstance(value, Instruction) and value.opcode == "load"


def is_pointer_load(value: Value) -> TypeGuard[Instruction]:
    """A plain one: neither volatile nor atomic."""
    return is_load(value) and value.type is PTR and not value.flags


def field_name(address: Value) -> str:
    """Clang names the address of a member after it. Empty for any other address."""
    is_member = isinstance(address, Instruction) and address.opcode == "getelementptr" and len(address.operands) == 3
    name = address.name.rstrip("0123456789") if is_member and isinstance(address, Instruction) else ""
    return "" if name in ("arrayidx", "arraydecay") else name


def place_name(address: Value) -> str:
    """That of a member, or `@` and that of a global variable."""
    return f"@{address.name}" if isinstance(address, Symbol) else field_name(address)


def fields_on(pointer: Value) -> frozenset[str]:
    """The names of the members on its access path."""
    names = set()
    while isinstance(pointer, Instruction) and pointer.opcode in ("load", "getelementptr"):
        names.add(field_name(pointer))
        pointer = pointer.operands[0]
    return frozenset(names - {""})


class WrittenFields:
    """The members and globals that a call evidently changes: it stores to them, or passes a member's address on."""

    def __init__(self, graph: CallGraph) -> None:
        self._graph = graph
        self._names: dict[Function, set[str]] = {}
        for group in graph.bottom_up():
            names = set[str]()
            for item in (item for function in group for item in function.instructions()):
                if item.opcode == "store":
                    names.add(place_name(item.operands[1]))
                elif item.site:
                    names.update(map(field_name, item.arguments), self.of_call(item))
            self._names |= dict.fromkeys(group, names - {""})

    def of_call(self, call: Instruction) -> Collection[str]:
        callee = self._graph.callee(call)
        return self._names.get(callee, ()) if callee else ()
