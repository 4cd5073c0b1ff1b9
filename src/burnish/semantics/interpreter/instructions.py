"""The general rule for each instruction that does not transfer control. Both tiers fall back on it."""

from collections.abc import Callable
from functools import partial

from burnish.errors import Unsupported
from burnish.ir.model import Instruction
from burnish.ir.types import I1, VOID, IntType, PointerType, ScalableType, Type, VectorType, shaped_like
from burnish.ir.values import CASTS, InlineAsm, Value
from burnish.semantics.constrained import Constrained, constrained_of
from burnish.semantics.interpreter import pointers, varargs
from burnish.semantics.interpreter.data import (
    Datum,
    Indeterminate,
    Pointer,
    from_lanes,
    is_poison,
    lanes_of,
)
from burnish.semantics.interpreter.exceptions import Undefined, bad_use, require_defined
from burnish.semantics.interpreter.intrinsics import INTRINSICS
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.vector_memory import access_lanes
from burnish.semantics.operations import intrinsic_name, operation_of
from burnish.semantics.table import Operation, lane_types
from burnish.semantics.vector_memory import vector_access_of

#: Takes the machine, the instruction and the data of its `inputs`.
Meaning = Callable[..., Datum]

_ATOMIC_UPDATES = {"max": "smax", "min": "smin", "fmax": "maxnum", "fmin": "minnum"}
_ATOMIC_UPDATES |= {name: name for name in ("add", "sub", "and", "or", "xor", "umax", "umin", "fadd", "fsub")}


def inputs(instruction: Instruction) -> list[Value]:
    """Its operands, but for a call's callee."""
    return instruction.operands if instruction.site is None else instruction.operands[1:]


def meaning(machine: Machine, instruction: Instruction) -> Callable[..., Datum]:
    """A function from the data of its `inputs` to its result. Of calls it knows only intrinsics."""
    if any(isinstance(value.type, ScalableType) for value in (instruction, *instruction.operands)):
        raise Unsupported("scalable vectors")
    if op := operation_of(instruction):
        return lambda *data: machine.compute(op, data[: len(op.operand_types)], instruction)
    if instruction.opcode == "alloca":
        return allocator(machine, instruction, instruction in machine.scoped_allocas(instruction.block.function))
    if access := vector_access_of(instruction):
        return partial(access_lanes, machine, instruction, access)
    if constrained := constrained_of(instruction):
        return partial(_constrained, machine, instruction, constrained)
    name = intrinsic_name(instruction)
    found = INTRINSICS.get(name) if name else _INSTRUCTIONS.get(instruction.opcode)
    if found is None:
        raise Unsupported(f"the intrinsic llvm.{name}" if name else f"the instruction `{instruction.opcode}`")
    return partial(found, machine, instruction)


def _constrained(machine: Machine, call: Instruction, constrained: Constrained, *data: Datum) -> Datum:
    """No exception is raised, since nothing here can see one."""
    if constrained.declared not in (None, machine.rounding):
        raise Undefined(f"the rounding mode is {machine.rounding}, and is declared to be {constrained.declared}")
    op = constrained.operation
    if constrained.declared or constrained.is_dynamic:
        op = op._replace(rounding=machine.rounding)
    return machine.compute(op, data[: len(op.operand_types)], call)


def allocator(machine: Machine, alloca: Instruction, is_scoped: bool) -> Callable[..., Pointer]:
    """If `is_scoped`, its block is dead until a `lifetime.start`."""
    assert alloca.element_type is not None
    size, align = (
        machine.layout.size(alloca.element_type),
        alloca.align or machine.layout.alignment(alloca.element_type),
    )

    def allocate(count: Datum = 1) -> Pointer:
        if type(count) is Indeterminate:
            raise bad_use("the size of a local array is", count)
        block = machine.push(alloca, size * count, align)
        if is_scoped:
            block.end()
        return block, 0

    return allocate


def require_empty_assembly(call: Instruction) -> None:
    """An empty statement, which only holds the optimiser back, does nothing."""
    assert isinstance(call.operands[0], InlineAsm)
    if call.operands[0].template.strip() or call.type is not VOID:
        raise Unsupported("inline assembly")


def _load(machine: Machine, at: Instruction, pointer: Datum) -> Datum:
    return machine.typed.load(at.type, pointer, at.align or 1, at)


def _store(machine: Machine, at: Instruction, datum: Datum, pointer: Datum) -> None:
    machine.typed.store(at.operands[0].type, datum, pointer, at.align or 1)


def _element_pointer(machine: Machine, at: Instruction, *data: Datum) -> Datum:
    return pointers.element_pointer(machine.memory, at, data)


def _cast(machine: Machine, at: Instruction, datum: Datum) -> Datum:
    if not any(isinstance(value.type.scalar, PointerType) for value in (at, at.operands[0])):
        raise Unsupported(f"`{at.opcode}` from {at.operands[0].type} to {at.type}")
    return pointers.cast(machine.memory, at, datum)


def address_comparison(machine: Machine, at: Instruction, predicate: str = "") -> Operation:
    """The comparison of integers that a comparison of pointers is."""
    shape = at.operands[-1].type
    type = shaped_like(shape, IntType(machine.layout.bits(shape.scalar)))
    return Operation("icmp", shaped_like(shape, I1), (type, type), at.flags, predicate or at.predicate)


def _compare(machine: Machine, at: Instruction, a: Datum, b: Datum, predicate: str = "") -> Datum:
    data = [pointers.addresses(machine.memory, datum) for datum in (a, b)]
    return machine.compute(address_comparison(machine, at, predicate), data, at)


def _freeze(machine: Machine, at: Instruction, datum: Datum) -> Datum:
    def frozen(index: int, lane: Datum, type: Type) -> Datum:
        if not isinstance(lane, Indeterminate):
            return lane
        chosen = machine.choose(at, index, type)
        return chosen if is_poison(lane) or isinstance(type, PointerType) else lane.value | chosen & lane.unknown

    lanes = lanes_of(datum)
    return from_lanes(at.type, list(map(frozen, range(len(lanes)), lanes, lane_types(at.type))))


def _atomic_update(machine: Machine, at: Instruction, pointer: Datum, operand: Datum) -> Datum:
    """There is one thread, so an atomic operation is a load and a store."""
    old = _load(machine, at, pointer)
    if at.predicate != "xchg":
        if at.predicate not in _ATOMIC_UPDATES or isinstance(at.type, VectorType):
            raise Unsupported(f"`atomicrmw {at.predicate}`")
        op = Operation(_ATOMIC_UPDATES[at.predicate], at.type, (at.type, at.type))
        operand = machine.compute(op, [old, operand], at)
    machine.typed.store(at.type, operand, pointer, at.align or 1)
    return old


def _compare_and_exchange(machine: Machine, at: Instruction, pointer: Datum, expected: Datum, new: Datum) -> Datum:
    type = at.operands[1].type
    old = machine.typed.load(type, pointer, at.align or 1, at)
    same = _compare(machine, at, old, expected, "eq")
    require_defined("an atomic exchange depends on", same)
    if same:
        machine.typed.store(type, new, pointer, at.align or 1)
    return [old, same]


def _next_argument(machine: Machine, at: Instruction, va_list: Datum) -> Datum:
    return varargs.take(machine, va_list, at.type)


_INSTRUCTIONS: dict[str, Meaning] = {
    **dict.fromkeys(CASTS, _cast),
    "load": _load,
    "store": _store,
    "getelementptr": _element_pointer,
    "icmp": _compare,
    "freeze": _freeze,
    "atomicrmw": _atomic_update,
    "cmpxchg": _compare_and_exchange,
    "fence": lambda machine, at: None,
    "va_arg": _next_argument,
}
