"""Variadic arguments, laid out so that the code into which clang lowers `va_arg` finds them.

A `va_list` says that no register is left, so every argument lies in one block, as it would on the stack. Only x86-64
has its registers too: it passes a small struct as scalars, which do not show how the struct would lie on the stack.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from burnish.ir.model import Instruction
from burnish.ir.types import I32, PTR, X86_FP80, IntType, PointerType, Type
from burnish.semantics.interpreter.data import NULL, Allocation, Datum, Pointer, Storage
from burnish.semantics.interpreter.exceptions import require_defined
from burnish.semantics.interpreter.linking import copied_type
from burnish.semantics.interpreter.machine import Machine


class Extras(NamedTuple):
    """The arguments of a call that have no parameter: its last ones."""

    call: Instruction
    data: Sequence[Datum]


class _Argument(NamedTuple):
    datum: Datum
    type: Type
    align: int
    #: The datum is the address of the value, as with `byval`.
    is_copied: bool


class _Layout(NamedTuple):
    size: int
    #: The offset of the pointer to the next argument.
    cursor: int
    #: The offsets of other pointers, and of counters with the values that mean "no register is left".
    pointers: tuple[int, ...] = ()
    counters: tuple[tuple[int, int], ...] = ()


class _Registers(NamedTuple):
    """One class of them in x86-64's register save area."""

    number: int
    size: int
    #: Their end in the area, and the offset in a `va_list` of the counter that says where the next one is.
    end: int
    counter: int


_GENERAL, _VECTOR = _Registers(6, 8, 48, 0), _Registers(8, 16, 176, 4)
_SAVE_AREA = 16
_SYSTEM_V = _Layout(24, 8, (_SAVE_AREA,), tuple((each.counter, each.end) for each in (_GENERAL, _VECTOR)))


def _layout(machine: Machine) -> _Layout:
    triple = machine.module.triple
    if triple.startswith("x86_64") and "windows" not in triple:
        return _SYSTEM_V
    if triple.startswith("aarch64") and "apple" not in triple:
        return _Layout(32, 0, (8, 16), ((24, 0), (28, 0)))
    return _Layout(machine.memory.pointer_size, 0)


def _field(machine: Machine, va_list: Datum, offset: int) -> Pointer:
    block, start = machine.memory.locate(va_list, _layout(machine).size)
    return block, start + offset


def _place(machine: Machine, offset: int, type: Type, least_align: int = 1) -> tuple[int, int]:
    """Where an argument starts if the one before it ends at `offset`, and where it ends."""
    word = machine.memory.pointer_size
    is_ia32 = machine.module.triple.startswith(("i386", "i486", "i586", "i686"))
    align = word if is_ia32 else max(machine.layout.alignment(type), word)
    start = offset + -offset % max(align, least_align)
    return start, start + machine.layout.size(type) + -machine.layout.size(type) % word


def _registers_for(machine: Machine, type: Type) -> tuple[_Registers, int] | None:
    """Their class and the bytes that it takes of them. None if it is always on the stack."""
    size = machine.layout.size(type)
    if _layout(machine) is not _SYSTEM_V or type is X86_FP80 or size > _VECTOR.size:
        return None
    registers = _GENERAL if isinstance(type, IntType | PointerType) else _VECTOR
    return registers, max(size, registers.size)


def _sort(machine: Machine, extras: Extras) -> tuple[list[_Argument], dict[_Registers, list[_Argument]]]:
    """Those on the stack, and those in each class of registers that the named arguments have left."""
    assert extras.call.site is not None
    first = len(extras.call.arguments) - len(extras.data)
    on_stack, in_registers = list[_Argument](), defaultdict[_Registers, list[_Argument]](list)
    used = Counter[_Registers]()
    for index, (value, attributes) in enumerate(zip(extras.call.arguments, extras.call.site.arguments, strict=True)):
        copied, group = copied_type(machine, attributes), on_stack
        if not copied and (wanted := _registers_for(machine, value.type)):
            registers, size = wanted
            if used[registers] + size <= registers.number * registers.size:
                used[registers] += size
                group = in_registers[registers]
        if index >= first:
            type, align = copied or (value.type, 1)
            group.append(_Argument(extras.data[index - first], type, align, is_copied=copied is not None))
    return on_stack, in_registers


def _stacked(machine: Machine, arguments: list[_Argument]) -> Pointer:
    offsets, end = [], 0
    for argument in arguments:
        offset, end = _place(machine, end, argument.type, argument.align)
        offsets.append(offset)
    block = _new_block(machine, end, max([64, *(each.align for each in arguments)]))
    for offset, argument in zip(offsets, arguments, strict=True):
        if argument.is_copied:
            machine.memory.copy((block, offset), argument.datum, machine.layout.size(argument.type))
        else:
            machine.typed.write(block, offset, argument.type, argument.datum)
    return block, 0


def _save_registers(machine: Machine, va_list: Datum, saved: dict[_Registers, list[_Argument]]) -> None:
    """They take the last registers of their class, so that a read of one more goes out of bounds on the stack."""
    block = _new_block(machine, _VECTOR.end, _VECTOR.size)
    for registers, arguments in saved.items():
        offset = registers.end
        for argument in reversed(arguments):
            offset -= max(machine.layout.size(argument.type), registers.size)
            machine.typed.write(block, offset, argument.type, argument.datum)
        machine.typed.store(I32, offset, _field(machine, va_list, registers.counter))
    machine.typed.store(PTR, (block, 0), _field(machine, va_list, _SAVE_AREA))


def _new_block(machine: Machine, size: int, align: int) -> Allocation:
    machine.stack.append(machine.memory.allocate(Storage.STACK, "the variadic arguments", size, align))
    return machine.stack[-1]


def start(machine: Machine, va_list: Datum, extras: Extras) -> None:
    layout, (on_stack, in_registers) = _layout(machine), _sort(machine, extras)
    machine.typed.store(PTR, _stacked(machine, on_stack), _field(machine, va_list, layout.cursor))
    for offset in layout.pointers:
        machine.typed.store(PTR, NULL, _field(machine, va_list, offset))
    for offset, exhausted in layout.counters:
        machine.typed.store(I32, exhausted, _field(machine, va_list, offset))
    if in_registers:
        _save_registers(machine, va_list, in_registers)


def copy(machine: Machine, target: Datum, source: Datum) -> None:
    machine.memory.copy(target, source, _layout(machine).size)


def take(machine: Machine, va_list: Datum, type: Type) -> Datum:
    """The next argument."""
    if wanted := _registers_for(machine, type):
        registers, size = wanted
        counter = _field(machine, va_list, registers.counter)
        offset = machine.typed.load(I32, counter)
        require_defined("va_arg is given", offset)
        if offset + size <= registers.end:
            machine.typed.store(I32, offset + size, counter)
            area = machine.typed.load(PTR, _field(machine, va_list, _SAVE_AREA))
            require_defined("va_arg is given", area)
            return machine.typed.load(type, (area[0], area[1] + offset))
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
