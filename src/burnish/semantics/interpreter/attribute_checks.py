"""Checks value attributes and metadata (`noundef`, `range`, `nonnull`, `align`, `dereferenceable`) at run time."""

from collections.abc import Callable
from functools import cache, partial

from burnish.ir.model import FAST_MATH, Function, Instruction
from burnish.ir.types import I1, FloatType, Type
from burnish.semantics.interpreter.data import Datum, Indeterminate, Origin, from_lanes, lanes_of, poison
from burnish.semantics.interpreter.exceptions import Undefined, require_defined
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.padding import may_be_padding
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.python_codegen import PYTHON, render, variable
from burnish.semantics.table import Operation, lane_types
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, ValueAttributes

ONLY_NOUNDEF = ValueAttributes(noundef=True)


@cache
def _violation_test(attributes: ValueAttributes, type: Type, bits: int) -> Callable[[int], bool]:
    statements, (test,) = render([attributes.broken(PYTHON, type, variable("value", bits))])
    scope: dict[str, Callable[[int], bool]] = {}
    exec(f"def is_violated(value): {'; '.join([*statements, f'return {test}'])}", scope)
    return scope["is_violated"]


def value_checker(
    machine: Machine, attributes: ValueAttributes, type: Type, subject: str, at: Instruction | None
) -> Callable[[Datum], Datum]:
    """A function that gives a datum back with poison in each lane that violates its attributes, or raises Undefined.

    `subject` is a phrase such as "argument 1 of 'f'".
    """
    if attributes is NO_VALUE_ATTRIBUTES or attributes == ONLY_NOUNDEF:
        return partial(_defined, machine, subject) if attributes.noundef else _unchanged
    memory = machine.memory
    tests = [_violation_test(attributes, lane, machine.layout.bits(lane)) for lane in lane_types(type)]

    def checked(lane: Datum, is_violated: Callable[[int], bool]) -> Datum:
        if isinstance(lane, Indeterminate):
            return lane
        value = memory.address_of(lane) if isinstance(lane, tuple) else lane
        if is_violated(value) and not (value % attributes.align and memory.is_aligned(lane, attributes.align)):
            name, predicate = _violation(attributes, value)
            violation = f"{subject} {predicate}"
            if attributes.noundef:
                raise Undefined(violation)
            return poison(Origin(lambda: f"it is poison because {violation}", at, lambda: [name]))
        size = max(attributes.dereferenceable, attributes.dereferenceable_or_null if value else 0)
        if size and not memory.is_dereferenceable(lane, size):
            raise Undefined(f"{subject} does not point to {size} live bytes, as it must")
        return lane

    def check(datum: Datum) -> Datum:
        if not isinstance(datum, (Indeterminate, list)):
            return checked(datum, tests[0])
        if attributes.noundef:
            require_defined(f"{subject} is", datum)
        return from_lanes(type, list(map(checked, lanes_of(datum), tests)))

    return check


def _unchanged(datum: Datum) -> Datum:
    return datum


def _defined(machine: Machine, subject: str, datum: Datum) -> Datum:
    """C lets a program pass a byte of padding as an `int`, though clang says `noundef`."""
    if isinstance(datum, (Indeterminate, list)) and not may_be_padding(machine, datum):
        require_defined(f"{subject} is", datum)
    return datum


def argument_subject(call: Instruction, index: int) -> str:
    callee = intrinsic_name(call) or (f"'{call.callee}'" if call.callee else "a call")
    return f"argument {index + 1} of {callee}"


def result_subject(instruction: Instruction) -> str:
    return "the result of a call" if instruction.site else "a value in memory"


def return_subject(function: Function) -> str:
    return f"the result of '{function.name}'"


def apply_fast_math(machine: Machine, at: Instruction, datum: Datum) -> Datum:
    """Fast-math flags act on the result of a phi or a call as they do on that of a select."""
    if not at.flags & FAST_MATH or not isinstance(at.type.scalar, FloatType):
        return datum
    return machine.compute(Operation("select", at.type, (I1, at.type, at.type), at.flags), [1, datum, datum], at)


def _violation(attributes: ValueAttributes, value: int) -> tuple[str, str]:
    """The attribute that is broken, and what is wrong with the value."""
    if attributes.nonnull and not value:
        return "nonnull", "is a null pointer, which it must not be"
    if value % attributes.align:
        return "align", f"is misaligned: it needs an alignment of {attributes.align}"
    if attributes.ranges:
        return "range", f"is {value}, which is outside its range"
    return "nofpclass", "is of an excluded floating-point class"
