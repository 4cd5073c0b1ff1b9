"""<stdlib.h>: allocation."""

import errno
from collections.abc import Callable
from typing import Any

from burnish.ir.types import PTR, FunctionType, IntType
from burnish.semantics.interpreter.data import NULL, Allocation, Datum, Pointer, Storage
from burnish.semantics.interpreter.exceptions import Undefined, describe, history, require_defined
from burnish.semantics.interpreter.libc.calls import MODELS, Call, Library, model
from burnish.semantics.interpreter.libc.process import Process, set_errno
from burnish.semantics.interpreter.memory import MAX_ALLOCATION

_ALIGNMENT = 16


class Heap:
    def __init__(self, library: Library, callers: Callable[[], tuple[Any, ...]] = tuple) -> None:
        #: The live blocks, oldest first, each with the calls that were under way when it was made.
        self.blocks: dict[Allocation, tuple[Any, ...]] = {}
        self._callers = callers

    def add(self, block: Allocation) -> Pointer:
        self.blocks[block] = self._callers()
        return block, 0


@model("malloc")
def malloc(call: Call, size: int) -> Pointer:
    return aligned_alloc(call, _ALIGNMENT, size)


@model("aligned_alloc", "memalign")
def aligned_alloc(call: Call, align: int, size: int) -> Pointer:
    """An alignment that is no power of two is rounded up."""
    if align > call.memory.address_mask // 2 + 1:
        set_errno(call, errno.EINVAL)
        return NULL
    align = 1 << (max(align, _ALIGNMENT) - 1).bit_length()
    block = call.machine.allocate(Storage.HEAP, call.at, size, align) if align <= MAX_ALLOCATION else None
    if block is None:
        set_errno(call, errno.ENOMEM)
        return NULL
    return call.state(Heap).add(block)


@model("posix_memalign")
def posix_memalign(call: Call, result: Pointer, align: int, size: int) -> int:
    if align.bit_count() != 1 or align < call.memory.pointer_size:
        return errno.EINVAL
    pointer = aligned_alloc(call, align, size)
    if pointer is NULL:
        return errno.ENOMEM
    call.store_pointer(result, pointer)
    return 0


@model("calloc")
def calloc(call: Call, count: int, size: int) -> Pointer:
    pointer = malloc(call, count * size)
    if pointer is not NULL:
        pointer[0].zero()
    return pointer


@model("realloc")
def realloc(call: Call, old: Pointer, size: int) -> Pointer:
    if call.is_null(old):
        return malloc(call, size)
    block = _heap_block(call, old)
    if block.size < size <= MAX_ALLOCATION and not call.memory.watchers:
        # Programs grow an array by one element at a time, and count on that not being quadratic.
        grown = call.memory.grown(block, call.at, size, _ALIGNMENT)
        _release(call, block)
        return call.state(Heap).add(grown)
    new = malloc(call, size) if size else NULL
    if new is not NULL:
        call.memory.copy(new, old, min(size, block.size))
    if new is not NULL or not size:
        _release(call, block)
    return new


@model("reallocarray")
def reallocarray(call: Call, old: Pointer, count: int, size: int) -> Pointer:
    return realloc(call, old, count * size)


@model("free")
def free(call: Call, pointer: Pointer) -> None:
    if not call.is_null(pointer):
        _release(call, _heap_block(call, pointer))


def _release(call: Call, block: Allocation) -> None:
    """A replay may be given blocks that it did not make."""
    call.state(Heap).blocks.pop(block, None)
    call.machine.free(block, call.at)


def allocate_for_program(call: Call, name: str, *arguments: Datum) -> Pointer:
    """The library's own call of `malloc` or `realloc`, which a program may replace with its own."""
    own = call.machine.module.functions.get(name)
    if own is None or not own.is_definition or own.is_local or Process not in call.library.states:
        pointer: Pointer = MODELS[name](call, *arguments)
        return pointer
    parameters = (*[PTR] * (len(arguments) - 1), IntType(8 * call.memory.pointer_size))
    function = call.machine.constants.value(own.symbol)
    pointer = call.state(Process).callback(function, FunctionType(PTR, parameters, False), call.at)(*arguments)
    require_defined(f"'{name}' returns", pointer)
    return NULL if call.is_null(pointer) else pointer


def _heap_block(call: Call, pointer: Pointer) -> Allocation:
    block, offset = call.memory.resolve(pointer)
    if block.storage is not Storage.HEAP:
        what = describe(block) if block.address else f"the address {call.memory.address_of(pointer):#x}"
        raise Undefined(f"bad free: {call.name} is given {what}, which did not come from malloc", *history(block))
    if not block.is_live:
        raise Undefined(f"double free: {call.name} is given {describe(block)} that is already freed", *history(block))
    if offset:
        raise Undefined(f"bad free: {call.name} is given offset {offset} of {describe(block)}", *history(block))
    return block
