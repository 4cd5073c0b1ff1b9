"""Finds the objects to which a pointer may lead once LLVM has folded or forwarded the loads of pointers."""

from collections import defaultdict
from functools import cache

from burnish.analysis.capture import underlying_objects
from burnish.ir.model import Function, Instruction
from burnish.ir.types import PointerType
from burnish.ir.values import Symbol, Value
from burnish.semantics.operations import intrinsic_name


class Origins:
    """A flow-insensitive points-to analysis of one function. A constant table stands for all that it points to.

    It follows any pointer through the locals, which LLVM takes apart, but only those to tables through other memory.
    """

    def __init__(self, function: Function) -> None:
        self._variables = function.module.variables
        self._underlying = cache(underlying_objects)
        #: For each object, those to which the pointers in it may lead.
        self._pointees: dict[Value, set[Value]] = defaultdict(set)
        #: The same for each load of a pointer.
        self._loaded: dict[Value, set[Value]] = {}
        accesses = list(filter(_may_move_pointer, function.having(["load", "store", "call"])))
        size = -1
        while size < (size := sum(map(len, [*self._pointees.values(), *self._loaded.values()]))):
            for access in accesses:
                self._follow(access)

    def of(self, pointer: Value) -> set[Value]:
        objects = self._underlying(pointer)
        return set(objects).union(*(self._loaded.get(each, ()) for each in objects))

    def is_table(self, origin: Value) -> bool:
        variable = self._variables.get(origin.name) if isinstance(origin, Symbol) else None
        return variable is not None and variable.definition.kind == "constant"

    def _follow(self, access: Instruction) -> None:
        if access.opcode == "load":
            self._loaded[access] = self._held_at(access.operands[0])
            return
        written = self.of(access.operands[0]) if access.opcode == "store" else self._held_at(access.arguments[1])
        for origin in self.of(access.operands[1]):
            self._pointees[origin].update(written if _is_local(origin) else filter(self.is_table, written))

    def _held_at(self, pointer: Value) -> set[Value]:
        holders = self.of(pointer)
        return set(filter(self.is_table, holders)).union(*(self._pointees[each] for each in holders))


def _is_local(origin: Value) -> bool:
    return isinstance(origin, Instruction) and origin.opcode == "alloca"


def is_copy(item: Instruction) -> bool:
    return (intrinsic_name(item) or "").startswith(("memcpy", "memmove"))


def _may_move_pointer(item: Instruction) -> bool:
    if item.opcode == "call":
        return is_copy(item)
    return isinstance((item if item.opcode == "load" else item.operands[0]).type, PointerType)
