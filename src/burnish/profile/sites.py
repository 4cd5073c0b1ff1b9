"""The places in a function to which a profile is keyed, on the IR of clang's front end.

That IR differs with the -O level and with -g, in lifetime markers and in the jumps that lead past them. So sites are
numbered among the instructions that the source itself asks for, and the function's fingerprint is a hash of those. It
ignores names and positions: a new comment or an edit elsewhere in the file leaves a profile valid.
"""

import os
import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from burnish.ir.mem2reg import is_lifetime_marker, local_slots
from burnish.ir.model import BINARY, Argument, Function, Instruction
from burnish.ir.module import Module, Variable
from burnish.ir.types import PTR
from burnish.ir.values import Constant, ConstExpr, ConstInt, Value
from burnish.profile.format import FunctionKey

#: The keys of the one object that stands for all string literals, and of all memory that the program did not allocate.
LITERALS = "literal"
_QUOTED, _POINTER = re.compile(r'"[^"]*"'), re.compile(r"\bptr\b")
OUTSIDE = "outside"

_ADDRESS_OPERANDS = {"load": (0,), "store": (1,), "atomicrmw": (0,), "cmpxchg": (0,)}
_INTRINSIC_ADDRESSES = {"llvm.memcpy": (1, 2), "llvm.memmove": (1, 2), "llvm.memset": (1,)}
_COMPUTATIONS = BINARY | {"icmp", "fcmp", "getelementptr", "select"}


@dataclass(frozen=True)
class Dereference:
    """An access through a pointer that the program computed, as opposed to one of a variable by its name."""

    instruction: Instruction
    operand: int

    @property
    def pointer(self) -> Value:
        return self.instruction.operands[self.operand]

    @property
    def writes(self) -> bool:
        """Of memcpy's operands too, the first is the callee and the second is written."""
        return self.operand == 1 or self.instruction.opcode in ("atomicrmw", "cmpxchg")


class Sites:
    """Of one function. A snapshot: take it, and ask for what you need, before the function is edited."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.slots = local_slots(function)
        #: The first instruction after the allocas.
        self.start = next(item for item in function.entry.instructions if item.opcode != "alloca")
        self.numbers: dict[Instruction, int] = {}
        self.dereferences: list[Dereference] = []
        #: Terminators with a choice, and selects between pointers.
        self.branches: list[Instruction] = []
        for instruction in function.instructions():
            found = dereferences(instruction)
            is_branch = self._is_branch(instruction)
            if found or is_branch or instruction.opcode in _COMPUTATIONS or is_numbered_call(instruction):
                self.numbers[instruction] = len(self.numbers)
                self.dereferences += found
                if is_branch:
                    self.branches.append(instruction)
        self.function_key = self._function_key()

    def _is_branch(self, instruction: Instruction) -> bool:
        if instruction.opcode == "switch":
            return not self._is_cleanup_dispatch(instruction.operands[0])
        if instruction.opcode == "select":
            return instruction.type is PTR
        return instruction.opcode in ("br", "indirectbr") and bool(instruction.operands)

    def _is_cleanup_dispatch(self, value: Value) -> bool:
        """Clang leaves a scope through shared code and then a switch on a variable that only ever gets constants."""
        if not isinstance(value, Instruction) or value.opcode != "load" or value.operands[0] not in self.slots:
            return False
        stored = (access.operands[0] for access in self.slots[value.operands[0]] if access.opcode == "store")
        return all(isinstance(each, ConstInt) for each in stored)

    def key(self, instruction: Instruction, operand: int | None = None) -> str:
        number = self.numbers[instruction]
        return str(number) if operand is None else f"{number}.{operand}"

    def _function_key(self) -> FunctionKey:
        shape = " ".join(map(_shape, self.numbers)).encode(errors="surrogateescape")
        fingerprint = f"{len(self.numbers)}-{zlib.crc32(shape):08x}"
        return FunctionKey(encode(self.function.name), unit_name(self.function.module), fingerprint)

    @cached_property
    def stack_objects(self) -> dict[Value, str]:
        """The key of each local variable whose address is taken."""
        arguments = [argument for argument in self.function.arguments if "byval" in argument.attributes]
        allocas = [item for item in self.function.instructions() if item.opcode == "alloca" and item not in self.slots]
        taken = _address_taken(self.function) if arguments or allocas else set()
        locals_ = (local for local in (*arguments, *allocas) if local in taken)
        return {local: self._object_key("stack", str(number)) for number, local in enumerate(locals_)}

    def heap_key(self, call: Instruction) -> str:
        return self._object_key("heap", self.key(call))

    def _object_key(self, region: str, site: str) -> str:
        return f"{region}:{unit_name(self.function.module)}:{encode(self.function.name)}:{site}"


def is_profiled(function: Function) -> bool:
    """Not the inline copy of a function that is defined elsewhere, and not one that is all assembly."""
    return "available_externally" not in function.keywords and "naked" not in function.attributes


def encode(name: str) -> str:
    return quote(name, safe="", errors="surrogateescape")


def unit_name(module: Module) -> str:
    return encode(os.path.basename(module.source_filename))  # noqa: PTH119


def global_key(variable: Variable) -> str:
    """Clang's private constants are string literals and the initial values of local arrays."""
    is_private_constant = variable.text.startswith("private unnamed_addr constant ")
    if is_private_constant and not _POINTER.search(_QUOTED.sub("", variable.text)):
        return LITERALS
    return f"global:{unit_name(variable.module) if variable.is_local else ''}:{encode(variable.name)}"


def address_operands(instruction: Instruction) -> tuple[int, ...]:
    """Which operands of a load, store, atomic operation or memory intrinsic are addresses that it accesses."""
    if instruction.site is None:
        return _ADDRESS_OPERANDS.get(instruction.opcode, ())
    name = instruction.callee or ""
    return _INTRINSIC_ADDRESSES.get(name[: name.find(".", 5)], ()) if name.startswith("llvm.mem") else ()


def dereferences(instruction: Instruction) -> list[Dereference]:
    operands = address_operands(instruction)
    return [Dereference(instruction, index) for index in operands if _is_computed(instruction.operands[index])]


def base_of(pointer: Value) -> Value:
    """The pointer from which address arithmetic started."""
    while isinstance(pointer, Instruction | ConstExpr) and pointer.opcode == "getelementptr":
        pointer = pointer.operands[0]
    return pointer


def _is_computed(pointer: Value) -> bool:
    base = base_of(pointer)
    if isinstance(base, Argument):
        return "byval" not in base.attributes and base.type is PTR
    if not isinstance(base, Instruction) or base.opcode == "alloca":
        return False
    return base.type is PTR and not is_thread_local_address(base) and not _reads_variadic_arguments(pointer, base)


def is_thread_local_address(instruction: Instruction) -> bool:
    return (instruction.callee or "").startswith("llvm.threadlocal.address")


def _reads_variadic_arguments(pointer: Value, base: Instruction) -> bool:
    """Clang spells `va_arg` out as accesses to a `va_list` and through the pointers in it."""
    if base.opcode == "phi" and isinstance(first := base_of(base.operands[0]), Instruction):
        base = first
    return _is_in_va_list(pointer) or (base.opcode == "load" and _is_in_va_list(base.operands[0]))


def _is_in_va_list(pointer: Value) -> bool:
    return isinstance(pointer, Instruction) and getattr(pointer.element_type, "name", "").startswith(
        "%struct.__va_list"
    )


def is_numbered_call(instruction: Instruction) -> bool:
    """Version 1 of the format numbers no `llvm.*` call, not even one that jumps and so has no `intrinsic_name`."""
    return instruction.site is not None and not (instruction.callee or "").startswith("llvm.")


def _shape(instruction: Instruction) -> str:
    if instruction.site is not None:
        return instruction.callee or "call"
    constants = (str(operand) for operand in instruction.operands if isinstance(operand, ConstInt))
    return f"{instruction.opcode}{instruction.predicate}{len(instruction.targets)}({','.join(constants)})"


def _address_taken(function: Function) -> set[Value]:
    """The bases of all pointers that are used for more than to access memory there and then."""
    taken = set()
    for instruction in function.instructions():
        if instruction.opcode not in ("load", "getelementptr") and not is_lifetime_marker(instruction):
            addresses = address_operands(instruction)
            for index, operand in enumerate(instruction.operands):
                if operand.type is PTR and index not in addresses and not isinstance(operand, Constant):
                    taken.add(base_of(operand))
    return taken
