"""Makes a closure (a step) for each instruction that does not transfer control.

Steps are made of the same parts as the source that `tier1` writes, but cost a tenth as much to make.
"""

from collections.abc import Callable, Container, Sequence
from functools import partial
from types import MethodType
from typing import Any, NoReturn, Protocol

from burnish.errors import Unsupported
from burnish.ir.model import FAST_MATH, Function, Instruction
from burnish.ir.types import VOID, IntType, PointerType
from burnish.ir.values import InlineAsm, Value
from burnish.semantics.interpreter import pointers
from burnish.semantics.interpreter.attribute_checks import (
    apply_fast_math,
    argument_subject,
    result_subject,
    value_checker,
)
from burnish.semantics.interpreter.data import Allocation, Datum, Indeterminate, Pointer
from burnish.semantics.interpreter.fast_paths import fast_function, has_fast_path
from burnish.semantics.interpreter.instructions import address_comparison, allocator, inputs, require_empty_assembly
from burnish.semantics.interpreter.intrinsics import INTRINSICS
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.padding import storer_for
from burnish.semantics.interpreter.promotion import is_scalar_variable, lifetime_marker, uninitialised_variable
from burnish.semantics.operations import intrinsic_name, operation_of
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, argument_value_attributes, result_value_attributes

Run = Callable[..., Datum]
Step = tuple[Run, Sequence[Value]]

#: `partial` for one argument, which Python calls without a detour through C.
_bound = MethodType


class Runtime(Protocol):
    """What steps need of the program."""

    machine: Machine
    is_tracing: bool

    def execute(self, instruction: Instruction, *data: Datum) -> Datum:
        """By the general rule."""

    def execute_traced(self, access: Instruction, *data: Datum) -> Datum: ...

    def reach(self, call: Instruction, pointer: Datum) -> Run:
        """What a call through `pointer` runs."""

    def direct_callee(self, call: Instruction) -> Function | None:
        """The callee, if it is a definition that takes just these arguments."""

    def entry(self, function: Function) -> Run: ...

    def variables(self, function: Function) -> set[Value]:
        """The allocas that its compiled code keeps out of memory."""


class Steps:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._machine = runtime, runtime.machine
        self._shapes: dict[tuple[Any, ...], Run] = {}
        self._makers: dict[str, Callable[[Instruction], Step]] = {
            "load": self._load,
            "store": self._store,
            "getelementptr": self._element_pointer,
            "call": self._call,
            "invoke": self._call,
        }

    def of(self, instruction: Instruction, scoped: Container[str]) -> Step:
        """`scoped` names the allocas that wait for a `lifetime.start`. What is not modelled fails when reached."""
        try:
            if instruction.opcode == "alloca":
                return allocator(self._machine, instruction, instruction.name in scoped), instruction.operands
            return self._makers.get(instruction.opcode, self._computed)(instruction)
        except Unsupported as error:
            return partial(_fail, error), ()

    def _computed(self, instruction: Instruction) -> Step:
        operands = inputs(instruction)
        kind = operands[0].type if operands else VOID
        if instruction.opcode == "icmp" and isinstance(kind, PointerType):
            return self._pointer_comparison(instruction), operands
        if instruction.site or not (isinstance(kind, IntType) and isinstance(instruction.type, IntType)):
            return partial(self._operation(instruction), instruction), operands
        # From integers to an integer, these settle which operation it is.
        shape = instruction.opcode, instruction.type, kind, instruction.flags, instruction.predicate
        if shape not in self._shapes:
            self._shapes[shape] = self._operation(instruction)
        return _bound(self._shapes[shape], instruction), operands

    def _operation(self, instruction: Instruction) -> Run:
        """It takes the instruction before the data."""
        op, general = operation_of(instruction), self._runtime.execute
        if op is None or not has_fast_path(self._machine, op):
            return general
        return fast_function(op)(general)

    def _pointer_comparison(self, icmp: Instruction) -> Run:
        machine, address = self._machine, pointers.addresses
        op = address_comparison(machine, icmp)
        compare = fast_function(op)(lambda at, *data: machine.compute(op, data, at))
        return lambda a, b: compare(icmp, address(machine.memory, a), address(machine.memory, b))

    def _element_pointer(self, gep: Instruction) -> Step:
        if fast := pointers.fast_gep(self._machine.memory, gep):
            return fast.run, [gep.operands[place] for place in fast.places]
        return partial(self._runtime.execute, gep), gep.operands

    def _is_traced(self, access: Instruction) -> bool:
        return self._runtime.is_tracing and "volatile" in access.flags

    def _load(self, load: Instruction) -> Step:
        run: Run
        if self._is_traced(load):
            run = partial(self._runtime.execute_traced, load)
        elif is_scalar_variable(load.operands[0]):
            run = self._variable_reader(load)
        else:
            run = _bound(self._machine.typed.loader(load.type, load.align or 1), load)
        return self._with_checked_result(load, run), load.operands

    def _variable_reader(self, load: Instruction) -> Run:
        loader, indeterminate = self._machine.typed.loader(load.type, load.align or 1), self._indeterminate_variable

        def read(pointer: Pointer) -> Datum:
            datum = loader(load, pointer)
            return indeterminate(pointer[0], datum) if datum.__class__ is Indeterminate else datum

        return read

    def _indeterminate_variable(self, block: Allocation, loaded: Indeterminate) -> Datum:
        """Steps keep every variable in memory, which forgets where uninitialised bits came from.

        Compiled code does not forget, and a report must not depend on which of the two has run.
        """
        assert isinstance(block.maker, Instruction)
        is_promoted = block.maker in self._runtime.variables(block.maker.block.function)
        return held(self._machine, block) if is_promoted else loaded

    def _store(self, store: Instruction) -> Step:
        if self._is_traced(store):
            return partial(self._runtime.execute_traced, store), store.operands
        storer = storer_for(self._machine, store)
        return _bound(_write_variable, storer) if is_scalar_variable(store.operands[1]) else storer, store.operands

    def _with_checked_result(self, instruction: Instruction, run: Run) -> Run:
        if instruction.type is VOID or (attributes := result_value_attributes(instruction)) is NO_VALUE_ATTRIBUTES:
            return run
        check = value_checker(self._machine, attributes, instruction.type, result_subject(instruction), instruction)
        return lambda *data: check(run(*data))

    def _call(self, call: Instruction) -> Step:
        if (marker := lifetime_marker(call)) and isinstance(call.operands[-1], Instruction):
            return partial(INTRINSICS[marker], self._machine, call), call.operands[-1:]
        if isinstance(call.operands[0], InlineAsm):
            require_empty_assembly(call)
            return self._with_checked_arguments(call, lambda *data: None), call.arguments
        if intrinsic_name(call):
            run, operands = self._computed(call)
            return self._with_checked_result(call, self._with_checked_arguments(call, run)), operands
        if callee := self._runtime.direct_callee(call):
            run, operands = self._with_checked_arguments(call, self._runtime.entry(callee)), call.arguments
        else:
            run, operands = self._through_pointer(call), [call.operands[0], *call.arguments]
        if call.flags & FAST_MATH:
            run = partial(_flagged, self._machine, call, run)
        return self._with_checked_result(call, run), operands

    def _through_pointer(self, call: Instruction) -> Run:
        reach, checked = self._runtime.reach, self._with_checked_arguments(call, lambda *data: data)
        return lambda pointer, *data: reach(call, pointer)(*checked(*data))

    def _with_checked_arguments(self, call: Instruction, run: Run) -> Run:
        checkers = [
            (index, value_checker(self._machine, attributes, argument.type, argument_subject(call, index), call))
            for index, argument in enumerate(call.arguments)
            if (attributes := argument_value_attributes(call, index)) is not NO_VALUE_ATTRIBUTES
        ]

        def checked(*data: Datum) -> Datum:
            passed = list(data)
            for index, check in checkers:
                passed[index] = check(passed[index])
            return run(*passed)

        return checked if checkers else run


def held(machine: Machine, variable: Allocation) -> Datum:
    """What compiled code would have in a variable that it keeps out of memory."""
    assert isinstance(variable.maker, Instruction)
    return uninitialised_variable(machine.layout, variable.maker) if variable.held is None else variable.held


def _write_variable(storer: Run, datum: Datum, pointer: Pointer) -> None:
    storer(datum, pointer)
    pointer[0].held = datum


def _flagged(machine: Machine, call: Instruction, run: Run, *data: Datum) -> Datum:
    return apply_fast_math(machine, call, run(*data))


def _fail(error: Exception) -> NoReturn:
    raise error
