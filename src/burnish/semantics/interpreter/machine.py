"""The state of a run: memory, global variables, the stack, and how open choices are made."""

from collections.abc import Sequence
from functools import cache

from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import PointerType, Type
from burnish.ir.values import Value
from burnish.semantics.concrete import INTEGERS, Integers
from burnish.semantics.formats import Rounding
from burnish.semantics.interpreter.constants import Constants
from burnish.semantics.interpreter.data import (
    Allocation,
    Datum,
    Origin,
    Pointer,
    Storage,
    is_poison,
)
from burnish.semantics.interpreter.evaluate import compute
from burnish.semantics.interpreter.memory import MAX_ALLOCATION, Memory
from burnish.semantics.interpreter.typed_memory import TypedMemory
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.table import Operation


class Machine:
    """It takes the first of each set of choices that LLVM leaves open. Subclasses choose otherwise."""

    algebra: Integers = INTEGERS
    #: Whether its algebra may give other floating-point results than native code does.
    explores = False
    #: The mode of the floating-point environment, which only the constrained intrinsics heed.
    rounding = Rounding.NEAREST

    def __init__(self, module: Module, memory: Memory | None = None) -> None:
        self.module = module
        self.layout = module.layout
        self.memory = memory or Memory(module.layout)
        self.typed = TypedMemory(self.memory)
        self.constants = Constants(module, self.memory, self.typed)
        #: The blocks of all live frames, oldest first.
        self.stack: list[Allocation] = []
        #: The first poison that each instruction has made.
        self.poisoned: dict[Instruction, Origin] = {}
        self.scoped_allocas = cache(_scoped_allocas)

    def choose(self, at: Instruction, lane: int, type: Type) -> Datum:
        """What `freeze` makes of an indeterminate lane."""
        return self.memory.from_integer(0) if isinstance(type, PointerType) else 0

    def allocate(self, storage: Storage, at: Instruction, size: int, align: int) -> Allocation | None:
        """None if a heap allocation fails."""
        if storage is Storage.HEAP and size > MAX_ALLOCATION:
            return None
        return self.memory.allocate(storage, at, size, align)

    def free(self, block: Allocation, at: Instruction) -> None:
        block.end(at)

    def push(self, at: Instruction, size: int, align: int) -> Allocation:
        block = self.allocate(Storage.STACK, at, size, align)
        assert block is not None
        self.stack.append(block)
        return block

    def pop_to(self, height: int) -> None:
        stack = self.stack
        while len(stack) > height:
            stack.pop().end()

    def copy_argument(self, name: str, type: Type, align: int, pointer: Datum) -> Pointer:
        """The callee's own copy of a `byval` argument."""
        size = self.layout.size(type)
        self.stack.append(self.memory.allocate(Storage.STACK, f"the parameter '{name}'", size, align))
        self.memory.copy((self.stack[-1], 0), pointer, size)
        return self.stack[-1], 0

    def compute(self, op: Operation, data: Sequence[Datum], at: Instruction) -> Datum:
        result = compute(self.algebra, op, data, self.layout.pointer_bits(), at)
        if is_poison(result) and result.origin.at is at:
            self.poisoned.setdefault(at, result.origin)
        return result


def _scoped_allocas(function: Function) -> frozenset[Value]:
    """Those that are dead until a `lifetime.start`."""
    calls = (each for each in function.instructions() if each.site and intrinsic_name(each) == "lifetime.start")
    return frozenset(call.arguments[-1] for call in calls)
