"""The intrinsics that are not in the table of operations, because they concern memory or the run itself."""

from collections.abc import Callable

from burnish.errors import Unsupported
from burnish.ir.model import Instruction
from burnish.ir.types import I32
from burnish.ir.values import ConstInt
from burnish.semantics.concrete import Word
from burnish.semantics.interpreter import varargs
from burnish.semantics.interpreter.data import NOWHERE, Datum, Indeterminate, Pointer, from_lanes, lanes_of
from burnish.semantics.interpreter.exceptions import Exit, Undefined, require_defined
from burnish.semantics.interpreter.machine import Machine

#: What a shell reports for a process that SIGILL has ended.
_TRAPPED = 132

#: These give their first argument back.
IDENTITIES = frozenset(
    ["expect", "expect.with.probability", "ssa.copy", "threadlocal.address", "annotation", "ptr.annotation"]
    + ["launder.invariant.group", "strip.invariant.group", "arithmetic.fence"]
)

#: Each takes the machine, the call, and the data of its arguments and bundles.
INTRINSICS: dict[str, Callable[..., Datum]] = {}


def _intrinsic(*names: str) -> Callable[[Callable[..., Datum]], Callable[..., Datum]]:
    def register(meaning: Callable[..., Datum]) -> Callable[..., Datum]:
        INTRINSICS.update(dict.fromkeys(names, meaning))
        return meaning

    return register


@_intrinsic("donothing", "sideeffect", "prefetch", "va_end", "experimental.noalias.scope.decl", "var.annotation")
@_intrinsic("invariant.end", "fake.use", "pseudoprobe")
def _nothing(machine: Machine, at: Instruction, *data: Datum) -> None:
    pass


@_intrinsic(*IDENTITIES)
def _first(machine: Machine, at: Instruction, first: Datum, *rest: Datum) -> Datum:
    return first


@_intrinsic("is.constant")
def _is_constant(machine: Machine, at: Instruction, datum: Datum) -> int:
    return int(isinstance(at.arguments[0], ConstInt))


@_intrinsic("objectsize")
def _object_size(machine: Machine, at: Instruction, pointer: Datum, wants_least: int, *rest: Datum) -> int:
    """Not known, which is always allowed."""
    return 0 if wants_least else (1 << machine.layout.bits(at.type)) - 1


@_intrinsic("memcpy", "memcpy.inline")
def _copy(machine: Machine, at: Instruction, target: Datum, source: Datum, size: Datum, volatile: int) -> None:
    require_defined("the size of a copy is", size)
    machine.memory.copy(target, source, size, may_overlap=False)


@_intrinsic("memmove")
def _move(machine: Machine, at: Instruction, target: Datum, source: Datum, size: Datum, volatile: int) -> None:
    require_defined("the size of a copy is", size)
    machine.memory.copy(target, source, size)


@_intrinsic("memset", "memset.inline")
def _fill(machine: Machine, at: Instruction, target: Datum, byte: Datum, size: Datum, volatile: int) -> None:
    require_defined("the size given to memset is", size)
    machine.memory.fill(target, byte, size)


@_intrinsic("lifetime.start")
def _lifetime_start(machine: Machine, at: Instruction, pointer: Datum) -> None:
    if type(pointer) is tuple:
        pointer[0].begin()


@_intrinsic("lifetime.end")
def _lifetime_end(machine: Machine, at: Instruction, pointer: Datum) -> None:
    if type(pointer) is tuple:
        pointer[0].end(at)


@_intrinsic("stacksave")
def _stack_save(machine: Machine, at: Instruction) -> Pointer:
    return NOWHERE, len(machine.stack)


@_intrinsic("stackrestore")
def _stack_restore(machine: Machine, at: Instruction, saved: Datum) -> None:
    require_defined("the stack is restored to", saved)
    machine.pop_to(saved[1])


@_intrinsic("va_start")
def _va_start(machine: Machine, at: Instruction, va_list: Datum, extras: varargs.Extras) -> None:
    """The driver adds the running function's own extra arguments."""
    varargs.start(machine, va_list, extras)


@_intrinsic("va_copy")
def _va_copy(machine: Machine, at: Instruction, target: Datum, source: Datum) -> None:
    varargs.copy(machine, target, source)


@_intrinsic("load.relative")
def _load_relative(machine: Machine, at: Instruction, table: Datum, offset: Datum) -> Datum:
    require_defined("a relative load is given", [table, offset])
    memory, bits = machine.memory, machine.layout.bits(at.arguments[1].type)
    distance = machine.typed.load(I32, (table[0], table[1] + Word(offset, bits).signed), 1, at)
    require_defined("a relative load reads", distance)
    return memory.from_integer((memory.address_of(table) + Word(distance, 32).signed) & memory.address_mask)


@_intrinsic("ptrmask")
def _mask_pointer(machine: Machine, at: Instruction, pointers: Datum, masks: Datum) -> Datum:
    kept = -1 << machine.layout.bits(at.arguments[1].type.scalar)

    def masked(pointer: Datum, mask: Datum) -> Datum:
        for lane in (pointer, mask):
            if type(lane) is Indeterminate:
                return Indeterminate(
                    lane.origin, 0 if lane.is_poison else machine.memory.address_mask, 0, lane.is_poison
                )
        return machine.memory.pointer_to(pointer[0], machine.memory.address_of(pointer) & (kept | mask))

    return from_lanes(at.type, list(map(masked, lanes_of(pointers), lanes_of(masks))))


@_intrinsic("trap", "debugtrap", "ubsantrap")
def _trap(machine: Machine, at: Instruction, *data: Datum) -> None:
    raise Exit(_TRAPPED, "the program executed a trap")


@_intrinsic("assume")
def _assume(machine: Machine, at: Instruction, condition: Datum, *bundled: Datum) -> None:
    assert at.site is not None
    require_defined("an assumption depends on", condition)
    if not condition:
        raise Undefined("an assumption is false")
    for tag, count in at.site.bundles:
        data, bundled = bundled[:count], bundled[count:]
        if tag not in ("ignore", "cold"):
            require_defined(f"the assumption `{tag}` depends on", [lane for datum in data for lane in lanes_of(datum)])
            if not _holds(machine, tag, *data):
                raise Undefined(f"the assumption `{tag}` is false")


def _holds(machine: Machine, tag: str, *data: Datum) -> bool:
    memory = machine.memory
    match tag:
        case "noundef":
            return True
        case "nonnull":
            return bool(memory.address_of(data[0]))
        case "align":
            pointer, align, offset = data[0], data[1], sum(data[2:])
            address = (memory.address_of(pointer) - offset) & memory.address_mask
            return not address or (align.bit_count() == 1 and address % align == 0)
        case "dereferenceable" | "dereferenceable_or_null":
            is_excused = tag != "dereferenceable" and not memory.address_of(data[0])
            return is_excused or memory.is_dereferenceable(data[0], data[1])
        case "separate_storage":
            return memory.resolve(data[0])[0] is not memory.resolve(data[1])[0]
    raise Unsupported(f"the assumption `{tag}`")
