"""The functions that allocate and free, and those that are known to do neither."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from burnish.ir.model import Instruction
from burnish.ir.types import PTR
from burnish.ir.values import ConstInt, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.libcall_types import Allocates, State, Termination
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name


@dataclass(frozen=True)
class Allocators:
    """The C library's, and the user's own by name. The user's allocate one block and free their last pointer."""

    allocating: Collection[str] = ()
    freeing: Collection[str] = ()

    def size(self, call: Instruction) -> float | None:
        """The bytes that a call allocates and returns, infinite where they are not known; None for no allocator."""
        if call.callee in self.allocating:
            return math.inf
        allocation = _allocation(call)
        if allocation is None or allocation.stored_at is not None:
            return None
        factors = [call.arguments[index] for index in allocation.size]
        known = [factor.value for factor in factors if isinstance(factor, ConstInt)]
        return math.prod(known) if factors and len(known) == len(factors) else math.inf

    def freed(self, call: Instruction) -> Value | None:
        if call.callee in self.freeing:
            return next((argument for argument in reversed(call.arguments) if argument.type is PTR), None)
        row = library_function(call)
        return call.arguments[row.deallocation.argument] if row and row.deallocation else None

    def resized(self, call: Instruction) -> Value | None:
        allocation = _allocation(call)
        return call.arguments[allocation.resizes] if allocation and allocation.resizes is not None else None

    def is_neutral(self, call: Instruction) -> bool:
        """An allocator writes memory that none of its arguments points to."""
        if row := library_function(call):
            has_left = row.termination is Termination.NEVER_RETURNS
            return has_left or not (State.HEAP in row.writes or row.runs_other_code)
        effects = effects_of(call)
        return bool(intrinsic_name(call)) or not (effects.writes_hidden or effects.writes_unknown)


def _allocation(call: Instruction) -> Allocates | None:
    row = library_function(call)
    return row.allocation if row else None
