"""Python source for each instruction that does not transfer control.

An operation of the table becomes its fast path, with a handler that runs the general rule instead:

    try:
        r2 = ((r1 + 1) & 4294967295)
        if (2147483647 <= r1 < 2147483648): raise TypeError
    except TypeError: r2 = execute(k7, r1, 1)
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Protocol

from burnish.ir.model import FAST_MATH, Function, Instruction
from burnish.ir.types import VOID, PointerType, Type
from burnish.ir.values import Constant, Value
from burnish.semantics.interpreter import pointers
from burnish.semantics.interpreter.attribute_checks import (
    ONLY_NOUNDEF,
    apply_fast_math,
    argument_subject,
    result_subject,
    value_checker,
)
from burnish.semantics.interpreter.data import is_compound
from burnish.semantics.interpreter.fast_paths import fast_path, has_fast_path
from burnish.semantics.interpreter.instructions import address_comparison, inputs
from burnish.semantics.interpreter.intrinsics import IDENTITIES
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.padding import storer_for
from burnish.semantics.interpreter.promotion import lifetime_marker, uninitialised_variable
from burnish.semantics.interpreter.typed_memory import Field, Window
from burnish.semantics.operations import intrinsic_name, operands_of, operation_of
from burnish.semantics.value_attributes import (
    NO_VALUE_ATTRIBUTES,
    ValueAttributes,
    argument_value_attributes,
    result_value_attributes,
)


class Scope(Protocol):
    """The globals of the compiled code."""

    machine: Machine
    is_tracing: bool

    def name(self, thing: Any) -> str:
        """A global that holds `thing`."""

    def direct_name(self, call: Instruction) -> str | None:
        """The global that holds the callee, if it is a definition that takes just these arguments."""

    def variables(self, function: Function) -> set[Value]:
        """The allocas to keep out of memory."""


class Statements:
    """For one function."""

    def __init__(self, scope: Scope, function: Function, shares_names: bool) -> None:
        """With `shares_names`, values that stay in their block share a few locals, which keeps frames small."""
        self._scope, self._machine = scope, scope.machine
        self._variables = scope.variables(function)
        self.live_across_blocks = _live_across_blocks(function, self._variables, shares_names)
        self.names = {value: f"v{number}" for number, value in enumerate(self.live_across_blocks)}
        for block in function.blocks:
            self.names |= _shared_names(block.instructions, self.names)
        self._only_loaded = _only_loaded(function)
        self._fields: dict[Value, Field] = {}
        self._constants: dict[Value, str] = {}
        self.uses_stack = any(
            each.opcode == "alloca" and each not in self._variables for each in function.instructions()
        )

    def text(self, value: Value) -> str:
        if not isinstance(value, Constant):
            return self.names[value]
        if value not in self._constants:
            datum = self._machine.constants.value(value)
            is_literal = isinstance(datum, int) and datum.bit_length() <= 64
            self._constants[value] = str(datum) if is_literal else self._scope.name(datum)
        return self._constants[value]

    def lines(self, instruction: Instruction) -> list[str]:
        opcode = instruction.opcode
        if instruction in self._variables:
            return [f"{self.text(instruction)} = {self._uninitialised(instruction)}"]
        if opcode == "load":
            return self._load(instruction) + self._checked_result(instruction)
        if opcode == "store":
            return self._store(instruction)
        if instruction.site is not None:
            return self._call(instruction)
        if opcode == "getelementptr" and (fast := pointers.fast_gep(self._machine.memory, instruction)):
            if fast.distance is not None and instruction in self._only_loaded:
                self._fields[instruction] = Field(fast.distance, fast.run)
                return []
            operands = ", ".join(self.text(instruction.operands[place]) for place in fast.places)
            return [f"{self.text(instruction)} = {self._scope.name(fast.run)}({operands})"]
        return self._computed(instruction, list(map(self.text, inputs(instruction))))

    def _uninitialised(self, alloca: Instruction) -> str:
        return self._scope.name(uninitialised_variable(self._machine.layout, alloca))

    def _assigned(self, instruction: Instruction, expression: str) -> str:
        return expression if instruction.type is VOID else f"{self.text(instruction)} = {expression}"

    def _general(self, instruction: Instruction, operands: Sequence[str], runner: str = "execute") -> str:
        return self._assigned(instruction, f"{runner}({', '.join([self._scope.name(instruction), *operands])})")

    def _computed(self, instruction: Instruction, operands: list[str]) -> list[str]:
        general, fast = self._general(instruction, operands), self._fast_lines(instruction, operands)
        return ["try:", *(" " + line for line in fast), f"except TypeError: {general}"] if fast else [general]

    def _fast_lines(self, instruction: Instruction, operands: list[str]) -> list[str]:
        op = operation_of(instruction)
        if op is not None:
            operands = operands[: len(operands_of(instruction))]
        elif instruction.opcode == "icmp" and isinstance(instruction.operands[0].type, PointerType):
            op = address_comparison(self._machine, instruction)
            operands = list(map(self._address, instruction.operands))
        if op is None or not has_fast_path(self._machine, op):
            return []
        template = fast_path(op, tuple(int(text) if text.isdigit() else None for text in operands))
        return [line.format(*operands, result=self.text(instruction)) for line in template]

    def _address(self, pointer: Value) -> str:
        memory, name = self._machine.memory, self.text(pointer)
        if isinstance(pointer, Constant) and type(datum := self._machine.constants.value(pointer)) is tuple:
            return str(memory.address_of(datum))
        return f"(({name}[0].address + {name}[1]) & {memory.address_mask})"

    def _is_traced(self, access: Instruction) -> bool:
        return self._scope.is_tracing and "volatile" in access.flags

    def _load(self, load: Instruction) -> list[str]:
        pointer = self.text(load.operands[0])
        if load.operands[0] in self._variables:
            return [f"{self.text(load)} = {pointer}"]
        if field := self._fields.get(load.operands[0]):
            return self._load_field(load, field)
        if self._is_traced(load):
            return [self._general(load, [pointer], "execute_traced")]
        loader = self._scope.name(self._machine.typed.loader(load.type, load.align or 1))
        loaded = f"{loader}({self._scope.name(load)}, {pointer})"
        if window := self._window(load, load.type):
            loaded = f"{loaded} if {self._scope.name(window.unknown)}[0] else {self._scope.name(window.data)}[0]"
        return [f"{self.text(load)} = {loaded}"]

    def _load_field(self, load: Instruction, field: Field) -> list[str]:
        gep, name = load.operands[0], self._scope.name
        assert isinstance(gep, Instruction)
        loader = self._machine.typed.loader(load.type, load.align or 1, field)
        return [f"{self.text(load)} = {name(loader)}({name(load)}, {self.text(gep.operands[0])})"]

    def _window(self, access: Instruction, type: Type) -> Window | None:
        pointer = access.operands[-1]
        if not isinstance(pointer, Constant):
            return None
        place = self._machine.constants.value(pointer)
        return self._machine.typed.window(type, access.align or 1, place, writes=access.opcode == "store")

    def _store(self, store: Instruction) -> list[str]:
        datum, pointer = map(self.text, store.operands)
        if store.operands[1] in self._variables:
            return [f"{pointer} = {datum}"]
        if self._is_traced(store):
            return [self._general(store, [datum, pointer], "execute_traced")]
        stored = f"{self._scope.name(storer_for(self._machine, store))}({datum}, {pointer})"
        if window := self._window(store, store.operands[0].type):
            data, unknown = map(self._scope.name, window)
            return [f"if {unknown}[0] or ({datum}).__class__ is Indeterminate: {stored}", f"else: {data}[0] = {datum}"]
        return [stored]

    def checked(self, attributes: ValueAttributes, text: str, type: Type, subject: str, at: Instruction | None) -> str:
        """An expression for the value `text` with its attributes checked."""
        if attributes == NO_VALUE_ATTRIBUTES or (attributes == ONLY_NOUNDEF and text.isdigit()):
            return text
        checked = f"{self._scope.name(value_checker(self._machine, attributes, type, subject, at))}({text})"
        if attributes == ONLY_NOUNDEF and not is_compound(type):
            return f"({checked} if {text}.__class__ is Indeterminate else {text})"
        return checked

    def _checked_result(self, instruction: Instruction) -> list[str]:
        if instruction.type is VOID:
            return []
        result, subject = self.text(instruction), result_subject(instruction)
        checked = self.checked(result_value_attributes(instruction), result, instruction.type, subject, instruction)
        return [] if checked == result else [f"{result} = {checked}"]

    def flagged(self, instruction: Instruction, text: str) -> str:
        """An expression for the result of a phi or a call under its fast-math flags."""
        if not instruction.flags & FAST_MATH:
            return text
        return f"{self._scope.name(apply_fast_math)}(machine, {self._scope.name(instruction)}, {text})"

    def _call(self, call: Instruction) -> list[str]:
        if (marker := lifetime_marker(call)) and isinstance(alloca := call.arguments[-1], Instruction):
            name = self.text(alloca)
            if alloca in self._variables:
                # A pointer whose scope has ended must keep no block reachable.
                is_reset = marker == "lifetime.start" or isinstance(alloca.element_type, PointerType)
                return [f"{name} = {self._uninitialised(alloca)}"] if is_reset else []
            return [f"{name}[0].begin()" if marker == "lifetime.start" else f"{name}[0].end({self._scope.name(call)})"]
        intrinsic, operands = intrinsic_name(call), list(map(self.text, inputs(call)))
        for index, argument in enumerate(call.arguments):
            subject = argument_subject(call, index)
            operands[index] = self.checked(
                argument_value_attributes(call, index), operands[index], argument.type, subject, call
            )
        if intrinsic == "va_start":
            self.uses_stack = True
            return [self._general(call, [*operands, "extras"])]
        if intrinsic in IDENTITIES and all(map(str.isdigit, operands[1:])):
            return [self._assigned(call, operands[0]), *self._checked_result(call)]
        if intrinsic:
            return self._computed(call, operands) + self._checked_result(call)
        target = self._scope.direct_name(call) or f"reach({self._scope.name(call)}, {self.text(call.operands[0])})"
        expression = self.flagged(call, f"{target}({', '.join(operands[: len(call.arguments)])})")
        return [self._assigned(call, expression), *self._checked_result(call)]


def _only_loaded(function: Function) -> set[Value]:
    """The pointers whose one use is by a plain load that comes straight after them."""
    uses = Counter(operand for instruction in function.instructions() for operand in instruction.operands)
    return {
        pointer
        for pointer, load in pairwise(function.instructions())
        if load.opcode == "load" and load.operands[0] is pointer and uses[pointer] == 1 and not load.flags
    }


def _live_across_blocks(function: Function, variables: set[Value], shares_names: bool) -> list[Value]:
    live: dict[Value, None] = dict.fromkeys(function.arguments)
    for instruction in function.instructions():
        if instruction in variables or instruction.opcode == "phi" or not shares_names:
            live[instruction] = None
        for operand in instruction.operands:
            if isinstance(operand, Instruction) and (
                operand.block is not instruction.block or instruction.opcode == "phi"
            ):
                live[operand] = None
    return list(live)


def _shared_names(instructions: Sequence[Instruction], named: dict[Value, str]) -> dict[Value, str]:
    """A name is free again after the last use of its value, though not yet for the result of that use."""
    last_use = {operand: user for user in instructions for operand in user.operands}
    names: dict[Value, str] = {}
    free: list[str] = []
    count = 0
    for instruction in instructions:
        if instruction not in named and instruction.type is not VOID:
            names[instruction] = free.pop() if free else f"r{(count := count + 1)}"
        free += [
            names[each]
            for each in dict.fromkeys(instruction.operands)
            if each in names and last_use[each] is instruction
        ]
    return names
