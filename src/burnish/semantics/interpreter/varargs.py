"""Variadic arguments, laid out so that the code into which clang lowers `va_arg` finds them.

A `va_list` says that no register is left, so every argument lies in one block, as it would on the stack.
"""

from collections.abc import Sequence
from typing import NamedTuple

from burnish.ir.model import Instruction
from burnish.ir.types import I32, PTR, Type
from burnish.semantics.interpreter.data import NULL, Datum, Pointer, Storage
from burnish.semantics.interpreter.exceptions import require_defined
from burnish.semantics.interpreter.linking import copied_type
from burnish.semantics.interpreter.machine import Machine


class Extras(NamedTuple):
    """The arguments of a call that have no parameter: its last ones."""

    call: Instruction
    data: Sequence[Datum]


class _Layout(NamedTuple):
    size: int
    #: The offset of the pointer to the next argument.
    cursor: int
    #: The offsets of other pointers, and of counters with the values that mean "no register is left".
    pointers: tuple[int, ...] = ()
    counters: tuple[tuple[int, int], ...] = ()


def _layout(machine: Machine) -> _Layout:
    triple = machine.module.triple
    if triple.startswith("x86_64") and "windows" not in triple:
        return _Layout(24, 8, (16,), ((0, 48), (4, 176)))
    if triple.startswith("aarch64") and "apple" not in triple:
        return _Layout(32, 0, (8, 16), ((24, 0), (28, 0)))
    return _Layout(machine.memory.pointer_size, 0)


def _field(machine: Machine, va_list: Datum, offset: int) -> Pointer:
    block, start = machine.memory.locate(va_list, _layout(machine).size)
    return block, start + offset


def _place(machine: Machine, offset: int, type: Type, least_align: int = 1) -> tuple[int, int]:
    """Where an argument starts if the one before it ends at `offset`, and where it ends."""
    word = machine.memory.pointer_size
    align = max(machine.layout.alignment(type), word) if word == 8 or machine.module.triple[:1] != "i" else word
    start = offset + -offset % max(align, least_align)
    return start, start + machine.layout.size(type) + -machine.layout.size(type) % word


def start(machine: Machine, va_list: Datum, extras: Extras) -> None:
    assert extras.call.site is not None
    first = len(extras.call.arguments) - len(extras.data)
    places, end, block_align = [], 0, 64
    for argument, attributes in zip(extras.call.arguments[first:], extras.call.site.arguments[first:], strict=True):
        copied = copied_type(machine, attributes)
        type, align = copied or (argument.type, 1)
        offset, end = _place(machine, end, type, align)
        places.append((offset, type, copied is not None))
        block_align = max(block_align, align)
    block = machine.memory.allocate(Storage.STACK, "the variadic arguments", end, block_align)
    machine.stack.append(block)
    for (offset, type, is_copied), datum in zip(places, extras.data, strict=True):
        if is_copied:
            machine.memory.copy((block, offset), datum, machine.layout.size(type))
        else:
            machine.typed.write(block, offset, type, datum)
    layout = _layout(machine)
    machine.typed.store(PTR, (block, 0), _field(machine, va_list, layout.cursor))
    for offset in layout.pointers:
        machine.typed.store(PTR, NULL, _field(machine, va_list, offset))
    for offset, exhausted in layout.counters:
        machine.typed.store(I32, exhausted, _field(machine, va_list, offset))


def copy(machine: Machine, target: Datum, source: Datum) -> None:
    machine.memory.copy(target, source, _layout(machine).size)


def take(machine: Machine, va_list: Datum, type: Type) -> Datum:
    """The next argument."""
    cursor = _field(machine, va_list, _layout(machine).cursor)
    position = machine.typed.load(PTR, cursor)
    require_defined("va_arg is given", position)
    block, offset = machine.memory.resolve(position)
    offset, end = _place(machine, offset, type)
    machine.typed.store(PTR, (block, end), cursor)
    return machine.typed.load(type, (block, offset))


def received(machine: Machine, argument: Datum) -> Datum:
    """The address of a `va_list`, given what a function such as `vprintf` is passed."""
    if _layout(machine).counters:
        return argument
    block = machine.memory.allocate(Storage.STACK, "a va_list", machine.memory.pointer_size, 8)
    machine.typed.store(PTR, argument, (block, 0))
    return block, 0
