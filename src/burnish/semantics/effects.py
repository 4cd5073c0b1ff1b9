"""The side effects of an instruction: the memory that it reads and writes, and what else it may do."""

import re
from functools import lru_cache
from typing import NamedTuple

from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.builder import Builder
from burnish.ir.model import BINARY, Instruction
from burnish.ir.module import Module
from burnish.ir.types import I64, PTR, FunctionType, PointerType, ScalableType, Type
from burnish.ir.values import CASTS, FALSE, Aggregate, ConstInt, InlineAsm, Value, const_int
from burnish.semantics.libcall_types import Extent, LibraryFunction, State, Termination
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS, library_function
from burnish.semantics.operations import intrinsic_name


class MemoryRange(NamedTuple):
    pointer: Value
    #: At most this many bytes from the pointer on, as an unsigned integer value.
    size: Value | Extent


class Effects(NamedTuple):
    """An upper bound. `unknown` memory is all that code elsewhere can name; `hidden` is what the program cannot."""

    reads: tuple[MemoryRange, ...] = ()
    writes: tuple[MemoryRange, ...] = ()
    reads_unknown: bool = False
    writes_unknown: bool = False
    reads_errno: bool = False
    writes_errno: bool = False
    reads_hidden: bool = False
    writes_hidden: bool = False
    #: Volatile, atomic or synchronising: it must run exactly as often as written, and other threads may act meanwhile.
    ordered: bool = False
    #: It may unwind, exit or run for ever.
    may_not_return: bool = False
    #: It is undefined for some operands.
    may_trap: bool = False

    @property
    def reads_memory(self) -> bool:
        return bool(self.reads) or self.reads_unknown or self.reads_errno or self.reads_hidden

    @property
    def writes_memory(self) -> bool:
        return bool(self.writes) or self.writes_unknown or self.writes_errno or self.writes_hidden

    @property
    def is_read_only(self) -> bool:
        """Run again on the same operands and memory, it can do the same again, and nobody can tell that it ran."""
        return not self.writes_memory and not self.ordered

    @property
    def only_sets_errno(self) -> bool:
        """As `pow` does. Run again on the same operands while `errno` is as it left it, it can do the same again."""
        return self.writes_errno and self._replace(writes_errno=False, may_trap=False) == NONE

    @property
    def is_removable(self) -> bool:
        return self.is_read_only and not self.may_not_return

    @property
    def is_speculatable(self) -> bool:
        """It may run where the program did not run it."""
        return self.is_removable and not self.reads_memory and not self.may_trap


#: The locations of a `memory` attribute that stand for state of the processor, which no pointer reaches.
TARGET_STATE = ("target_mem0", "target_mem1")
_HIDDEN = ("inaccessiblemem", *TARGET_STATE)
ERRNO_SIZE = ConstInt(I64, 4)
_LOCATOR = FunctionType(PTR, (), False)
NONE = Effects()
MAY_TRAP = Effects(may_trap=True)
ANYTHING = Effects((), (), *[True] * 9)

_PURE = (BINARY | CASTS) - {"udiv", "sdiv", "urem", "srem"}
_PURE |= {"icmp", "fcmp", "fneg", "select", "freeze", "phi", "getelementptr"}
_PURE |= {"extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"}
_BRANCHES = ("br", "switch", "indirectbr", "ret", "unreachable")
# LLVM declares these as writing hidden memory only so that its own passes leave them in place.
_HINTS = ("assume", "experimental.noalias.scope.decl")


BLOCK_WRITES = ("memcpy", "memmove", "memset")
#: Each of these intrinsics accesses memory as the library function does.
_MEMORY_INTRINSICS = ("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline")


def effects_of(instruction: Instruction) -> Effects:
    opcode = instruction.opcode
    if opcode in _PURE:
        return NONE
    if opcode in ("load", "store"):
        return _access_effects(instruction)
    if instruction.site is not None:
        return _call_effects(instruction)
    if opcode in BINARY:
        return NONE if _is_safe_divisor(instruction.operands[1], signed=opcode[0] == "s") else MAY_TRAP
    if opcode in _BRANCHES:
        return MAY_TRAP
    if opcode == "alloca":
        return Effects(writes_hidden=True)
    if opcode in ("atomicrmw", "cmpxchg"):
        access = (_access(instruction, instruction.operands[0], instruction.operands[1].type),)
        return Effects(reads=access, writes=access, ordered=True, may_trap=True)
    return Effects(ordered=True) if opcode == "fence" else ANYTHING


def _is_safe_divisor(divisor: Value, signed: bool) -> bool:
    lanes = divisor.members if isinstance(divisor, Aggregate) else (divisor,)
    return all(isinstance(lane, ConstInt) and lane.value and not (signed and lane.signed == -1) for lane in lanes)


def _access(instruction: Instruction, pointer: Value, type: Type) -> MemoryRange:
    if isinstance(type, ScalableType):
        return MemoryRange(pointer, Extent.OBJECT)
    return MemoryRange(pointer, const_int(I64, instruction.block.function.module.layout.store_size(type)))


def _access_effects(instruction: Instruction) -> Effects:
    ordered = "volatile" in instruction.flags or "atomic" in instruction.flags
    if instruction.opcode == "load":
        access = _access(instruction, instruction.operands[0], instruction.type)
        return Effects(reads=(access,), ordered=ordered, may_trap=True)
    value, pointer = instruction.operands
    return Effects(writes=(_access(instruction, pointer, value.type),), ordered=ordered, may_trap=True)


def call_attributes(call: Instruction) -> Attributes:
    """The function attributes of the callee and of the call together."""
    assert call.site is not None
    callee = call.block.function.module.functions.get(call.callee or "")
    return callee.attributes | call.site.function if callee else call.site.function


def argument_attributes(call: Instruction, index: int) -> Attributes:
    assert call.site is not None
    callee = call.block.function.module.functions.get(call.callee or "")
    declared = callee.arguments[index].attributes if callee and index < len(callee.arguments) else NO_ATTRIBUTES
    return declared | call.site.arguments[index]


def _modelled_function(call: Instruction) -> LibraryFunction | None:
    """The row of a C library function that only computes: on its arguments, their memory and `errno`.

    Without `strictfp`, LLVM lets a function round and raise exceptions as any arithmetic may.
    """
    row = library_function(call)
    if row is None or row.reads not in State.ROUNDING_MODE or row.writes not in State.ERRNO | State.FP_EXCEPTIONS:
        return None
    only_computes = row.termination is Termination.ALWAYS_RETURNS and not row.accesses_fp_environment
    return row if only_computes and row.accesses_only_arguments and "strictfp" not in call_attributes(call) else None


def errno_locator(module: Module) -> str | None:
    """The C library's function that gives the address of `errno`, where the target's is known."""
    return "__errno_location" if "linux" in module.triple and "android" not in module.triple else None


def errno_address(builder: Builder) -> Instruction:
    """A call of `errno_locator`, which must be known."""
    module, attributes = builder.function.module, Attributes.parse("nounwind nosync willreturn memory(none)")
    return builder.call(module.declare(errno_locator(module) or "", _LOCATOR, attributes))


def locates_errno(item: Instruction) -> bool:
    """Whether it is such a call, and reaches the C library's own function."""
    module = item.block.function.module
    if item.opcode != "call" or item.site is None or item.callee is None or item.callee != errno_locator(module):
        return False
    return item.site.signature is _LOCATOR and not module.functions[item.callee].is_definition


@lru_cache(maxsize=256)
def memory_permissions(argument: str | None) -> dict[str, str]:
    """A `memory(...)` attribute's argument, or None, as `read`, `write`, `readwrite` or `none` for each location."""
    pairs = dict(re.findall(r"(?:(\w+): )?(\w+)", "readwrite" if argument is None else argument))
    default = pairs.get("", "none")
    return {place: pairs.get(place, default) for place in ("argmem", "errnomem", "other", *_HIDDEN)}


def call_permissions(call: Instruction) -> dict[str, str]:
    """The call and its callee may each have a `memory` attribute, and both hold."""
    assert call.site is not None
    callee = call.block.function.module.functions.get(call.callee or "")
    return _common_permissions(callee.attributes.get("memory") if callee else None, call.site.function.get("memory"))


@lru_cache(maxsize=256)
def _common_permissions(first: str | None, second: str | None) -> dict[str, str]:
    declared = memory_permissions(first)
    return {
        place: "".join(kind for kind in ("read", "write") if kind in permission and kind in declared[place])
        for place, permission in memory_permissions(second).items()
    }


def _call_effects(call: Instruction) -> Effects:
    assert call.site is not None
    intrinsic = intrinsic_name(call)
    if intrinsic in _HINTS:
        return MAY_TRAP
    callee = call.operands[0]
    if (isinstance(callee, InlineAsm) and "sideeffect" in callee.flags) or call.site.bundles:
        return ANYTHING
    attributes = call_attributes(call)
    may = call_permissions(call)
    if intrinsic in _MEMORY_INTRINSICS:
        is_volatile = call.arguments[3] is not FALSE
        return _library_effects(call, LIBRARY_FUNCTIONS[intrinsic.removesuffix(".inline")])._replace(
            ordered=is_volatile
        )
    if row := _modelled_function(call):
        sets_errno = State.ERRNO in row.writes and any("write" in permission for permission in may.values())
        return _library_effects(call, row)._replace(writes_errno=sets_errno)
    reads, writes = _argument_accesses(call, may["argmem"])
    effects = Effects(
        reads,
        writes,
        reads_unknown="read" in may["other"],
        writes_unknown="write" in may["other"],
        reads_errno="read" in may["errnomem"],
        writes_errno="write" in may["errnomem"],
        reads_hidden=any("read" in may[place] for place in _HIDDEN),
        writes_hidden=any("write" in may[place] for place in _HIDDEN),
        may_not_return="willreturn" not in attributes or "nounwind" not in attributes,
        may_trap="speculatable" not in attributes or any(call.site.arguments) or "noundef" in call.site.result,
    )
    # LLVM counts an atomic load as a write to the memory that it names, yet marks the argument `readonly`.
    names_atomic = bool(reads) and "write" in may["argmem"]
    may_be_atomic = names_atomic or bool(writes) or effects.writes_unknown or effects.writes_hidden
    # A relaxed load does not synchronise, but a loop that waits on one must go on reading.
    is_ordered = (may_be_atomic and "nosync" not in attributes) or (names_atomic and not effects.writes_memory)
    special = any(name in attributes for name in ("convergent", "returns_twice", "strictfp"))
    return effects._replace(ordered=is_ordered or special)


def _library_effects(call: Instruction, row: LibraryFunction) -> Effects:
    arguments, reads, writes = call.arguments, [], []
    for index, pointer in row.pointers():
        if isinstance(pointer.size, Extent):
            access = MemoryRange(arguments[index], pointer.size)
        else:
            access = MemoryRange(
                arguments[index], arguments[pointer.size[0]] if len(pointer.size) == 1 else Extent.OBJECT
            )
        reads += [access] if pointer.is_read else []
        writes += [access] if pointer.is_written else []
    return Effects(tuple(reads), tuple(writes), may_trap=True)


def _argument_accesses(call: Instruction, permission: str) -> tuple[tuple[MemoryRange, ...], tuple[MemoryRange, ...]]:
    reads, writes = [], []
    for index, argument in enumerate(call.arguments):
        if not isinstance(argument.type.scalar, PointerType):
            continue
        attributes = argument_attributes(call, index)
        copied = "byval" in attributes
        if copied or ("read" in permission and "readnone" not in attributes and "writeonly" not in attributes):
            reads.append(MemoryRange(argument, Extent.OBJECT))
        if not copied and "write" in permission and "readnone" not in attributes and "readonly" not in attributes:
            writes.append(MemoryRange(argument, Extent.OBJECT))
    return tuple(reads), tuple(writes)
