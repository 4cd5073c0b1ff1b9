"""Finds the recursive fields of structs, which link one to others of its type, and the calls that give a new node."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from burnish.analysis.branch_probability import arms
from burnish.analysis.fuzzy.alias import allocates
from burnish.ir.graph import postorder
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import PTR, ArrayType, StructType, member_type
from burnish.ir.values import NULL, ConstInt, Value

_ALLOCATING = re.compile("alloc|new|create", re.IGNORECASE)


class StructField(NamedTuple):
    struct: StructType
    number: int

    @property
    def is_array(self) -> bool:
        return isinstance(member_type(self.struct, self.number), ArrayType)


def member_step(address: Value) -> Instruction | None:
    """The step from a struct to its member, if the address is that of a member or of one of its elements."""
    while isinstance(address, Instruction) and address.opcode == "getelementptr":
        if isinstance(address.element_type, StructType):
            return address if len(address.operands) == 3 else None
        if not isinstance(address.element_type, ArrayType):
            return None
        address = address.operands[0]
    return None


def node_of(pointer: Value) -> Value:
    """The address of a member counts as a pointer to its struct."""
    step = member_step(pointer)
    return step.operands[0] if step else pointer


def _steps(address: Value) -> Iterator[tuple[StructField, Instruction]]:
    for step in filter(None, map(member_step, postorder([address], arms))):
        struct, number = step.element_type, step.operands[2]
        if isinstance(struct, StructType) and isinstance(number, ConstInt):
            yield StructField(struct, number.value), step


def _moved_pointer(access: Instruction) -> Value | None:
    moved = {"load": access, "store": access.operands[0]}[access.opcode] if access.opcode in ("load", "store") else None
    return moved if moved is not None and moved.type is PTR else None


class RecursiveFields:
    """For one module. A field is a link if, anywhere, what it holds is used as a struct of the field's own type."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._makers: dict[Function, bool] = {}

    @cached_property
    def names(self) -> dict[StructField, str]:
        """Clang names the step to a member after it."""
        found: dict[StructField, str] = {}
        for function in self._module.definitions():
            bases: dict[object, list[Value]] = {}
            for item in function.instructions():
                if item.opcode == "getelementptr" and isinstance(item.element_type, StructType):
                    bases.setdefault(item.element_type, []).append(item.operands[0])
            used_as = {struct: set(postorder(values, arms)) for struct, values in bases.items()}
            for access in function.instructions() if bases else ():
                if (moved := _moved_pointer(access)) not in (None, NULL):
                    for field, step in _steps(access.operands[-1]):
                        if moved in used_as[field.struct]:
                            found.setdefault(field, step.name.rstrip("0123456789") or f"field {field.number}")
        return found

    def accessed(self, access: Instruction) -> list[StructField]:
        """The links that a load or a store may go through."""
        steps = _steps(access.operands[-1]) if _moved_pointer(access) else ()
        return list(dict.fromkeys(field for field, _ in steps if field in self.names))

    def seems_new(self, call: Instruction) -> bool:
        """A program's own allocator, which hands out parts of a pool, can only be known by its name."""
        return self.is_new(call) or bool(_ALLOCATING.search(call.callee or ""))

    def is_new(self, value: Value) -> bool:
        """Whether it is a call of an allocator, or of a function that returns nothing but such calls' results."""
        if not isinstance(value, Instruction) or value.site is None:
            return False
        callee = self._module.functions.get(value.callee or "")
        if callee is None or not callee.is_definition or callee.result_type is not PTR:
            return allocates(value)
        if callee not in self._makers:
            self._makers[callee] = True
            results = [block.terminator.operands[0] for block in callee.blocks if block.terminator.opcode == "ret"]
            origins = [each for each in postorder(results, arms) if not arms(each) and each is not NULL]
            self._makers[callee] = bool(origins) and all(map(self.is_new, origins))
        return self._makers[callee]
