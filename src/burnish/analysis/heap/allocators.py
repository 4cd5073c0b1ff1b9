"""The functions that allocate and free, and those that are known to do neither."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from burnish.ir.model import Instruction
from burnish.ir.types import PTR
from burnish.ir.values import ConstInt, Value
from burnish.semantics.effects import effects_of, is_modelled_library_call, library_name
from burnish.semantics.operations import intrinsic_name

#: For each, the arguments whose product is the size.
_ALLOCATING = {"malloc": (0,), "calloc": (0, 1), "aligned_alloc": (1,), "realloc": (1,), "reallocarray": (1, 2)}
_ALLOCATING_UNSIZED = ("strdup", "strndup")
#: The C library's own stream buffers are not the program's allocations. What `scanf` allocates for `%ms` is.
_NEUTRAL = frozenset(
    ["printf", "fprintf", "sprintf", "snprintf", "vfprintf", "vsnprintf", "puts", "fputs", "putchar", "putc", "fputc"]
    + ["fwrite", "fread", "fgets", "getchar", "getc", "fgetc", "fflush", "perror", "read", "write"]
    + ["strcpy", "strncpy", "strcat", "strncat", "strtol", "strtoul", "strtoll", "strtoull", "strtod", "atoi", "atol"]
    + ["rand", "srand", "time", "clock", "exit", "_exit", "abort", "__assert_fail"]
)


@dataclass(frozen=True)
class Allocators:
    """The C library's, and the user's own by name. The user's allocate one block and free their last pointer."""

    allocating: Collection[str] = ()
    freeing: Collection[str] = ()

    def size(self, call: Instruction) -> float | None:
        """The bytes that a call allocates, infinite where they are not known; None if it is no allocator."""
        name = library_name(call)
        if call.callee in self.allocating or name in _ALLOCATING_UNSIZED:
            return math.inf
        if name not in _ALLOCATING or len(call.arguments) <= max(_ALLOCATING[name]):
            return None
        factors = [call.arguments[index] for index in _ALLOCATING[name]]
        known = [factor.value for factor in factors if isinstance(factor, ConstInt)]
        return math.prod(known) if len(known) == len(factors) else math.inf

    def freed(self, call: Instruction) -> Value | None:
        if call.callee not in self.freeing and library_name(call) != "free":
            return None
        return next((argument for argument in reversed(call.arguments) if argument.type is PTR), None)

    def resized(self, call: Instruction) -> Value | None:
        return call.arguments[0] if library_name(call) in ("realloc", "reallocarray") and call.arguments else None

    def is_neutral(self, call: Instruction) -> bool:
        """An allocator writes memory that none of its arguments points to."""
        if intrinsic_name(call) or is_modelled_library_call(call) or library_name(call) in _NEUTRAL:
            return True
        effects = effects_of(call)
        return not effects.writes_hidden and not effects.writes_unknown
