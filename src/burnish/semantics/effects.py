"""What an instruction or a C library function reads, writes and may otherwise do, stated once."""

import re
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.model import BINARY, Instruction
from burnish.ir.module import Module
from burnish.ir.types import I64, FloatType, PointerType, ScalableType, Type
from burnish.ir.values import CASTS, FALSE, Aggregate, ConstInt, InlineAsm, Value, const_int
from burnish.semantics.operations import intrinsic_name


class Extent(Enum):
    #: Up to and including the first zero byte.
    STRING = "string"
    #: Any part of the object, on either side of the pointer.
    OBJECT = "object"


class Access(NamedTuple):
    pointer: Value
    #: At most this many bytes from the pointer on, as an unsigned integer value.
    size: Value | Extent


class Effects(NamedTuple):
    """An upper bound. `unknown` memory is all that code elsewhere can name; `hidden` is what the program cannot."""

    reads: tuple[Access, ...] = ()
    writes: tuple[Access, ...] = ()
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


ERRNO_SIZE = ConstInt(I64, 4)
NONE = Effects()
MAY_TRAP = Effects(may_trap=True)
ANYTHING = Effects((), (), *[True] * 9)

_PURE = (BINARY | CASTS) - {"udiv", "sdiv", "urem", "srem"}
_PURE |= {"icmp", "fcmp", "fneg", "select", "freeze", "phi", "getelementptr"}
_PURE |= {"extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"}
_BRANCHES = ("br", "switch", "indirectbr", "ret", "unreachable")
# LLVM declares these as writing hidden memory only so that its own passes leave them in place.
_HINTS = ("assume", "experimental.noalias.scope.decl")


class _Footprint(NamedTuple):
    """For each pointer argument that is read or written: its index, and its size argument's index or an Extent."""

    reads: tuple[tuple[int, int | Extent], ...] = ()
    writes: tuple[tuple[int, int | Extent], ...] = ()
    sets_errno: bool = False


_COPY = _Footprint(reads=((1, 2),), writes=((0, 2),))
_FILL = _Footprint(writes=((0, 2),))
_INTRINSICS = {"memcpy": _COPY, "memcpy.inline": _COPY, "memmove": _COPY, "memset": _FILL, "memset.inline": _FILL}
_MATHS = ["sqrt", "cbrt", "hypot", "pow", "fmod", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"]
_MATHS += ["sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"]
_LIBRARY = {
    **{name + precision: _Footprint(sets_errno=True) for name in _MATHS for precision in ("", "f", "l")},
    **dict.fromkeys(["memcpy", "memmove"], _COPY),
    "memset": _FILL,
    **dict.fromkeys(["memcmp", "bcmp"], _Footprint(reads=((0, 2), (1, 2)))),
    "memchr": _Footprint(reads=((0, 2),)),
    "strnlen": _Footprint(reads=((0, 1),)),
    "strncmp": _Footprint(reads=((0, 2), (1, 2))),
    **dict.fromkeys(["strlen", "strchr", "strrchr"], _Footprint(reads=((0, Extent.STRING),))),
    **dict.fromkeys(
        ["strcmp", "strspn", "strcspn", "strpbrk", "strstr"], _Footprint(reads=((0, Extent.STRING), (1, Extent.STRING)))
    ),
}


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


def _access(instruction: Instruction, pointer: Value, type: Type) -> Access:
    if isinstance(type, ScalableType):
        return Access(pointer, Extent.OBJECT)
    return Access(pointer, const_int(I64, instruction.block.function.module.layout.store_size(type)))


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


def library_name(call: Instruction) -> str | None:
    """The callee's name, if it is defined elsewhere and may be taken for the C library's function of that name."""
    caller = call.block.function
    callee = caller.module.functions.get(call.callee or "")
    if callee is None or call.site is None or call.site.signature is not callee.signature:
        return None
    if callee.is_definition and "available_externally" not in callee.keywords:
        return None
    refused = '"no-builtins"' in caller.attributes or f'"no-builtin-{callee.name}"' in caller.attributes
    return None if refused or "nobuiltin" in call_attributes(call) else callee.name


def is_modelled_library_call(call: Instruction) -> bool:
    """Whether it is one of the C library's string, memory or maths functions, whose effects are known exactly."""
    footprint = _LIBRARY.get(library_name(call) or "")
    return footprint is not None and _fits(footprint, call) and "strictfp" not in call_attributes(call)


def errno_locator(module: Module) -> str | None:
    """The C library's function that gives the address of `errno`, where the target's is known."""
    return "__errno_location" if "linux" in module.triple and "android" not in module.triple else None


@lru_cache(maxsize=256)
def memory_permissions(argument: str | None) -> dict[str, str]:
    """A `memory(...)` attribute's argument, or None, as `read`, `write`, `readwrite` or `none` for each location."""
    pairs = dict(re.findall(r"(?:(\w+): )?(\w+)", "readwrite" if argument is None else argument))
    default = pairs.get("", "none")
    return {place: pairs.get(place, default) for place in ("argmem", "inaccessiblemem", "errnomem", "other")}


def _call_permissions(call: Instruction) -> dict[str, str]:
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
    may = _call_permissions(call)
    if intrinsic in _INTRINSICS:
        is_volatile = call.arguments[3] is not FALSE
        return _footprint_effects(call, _INTRINSICS[intrinsic])._replace(ordered=is_volatile)
    if is_modelled_library_call(call):
        footprint = _LIBRARY[call.callee or ""]
        sets_errno = footprint.sets_errno and any("write" in permission for permission in may.values())
        return _footprint_effects(call, footprint)._replace(writes_errno=sets_errno)
    reads, writes = _argument_accesses(call, may["argmem"])
    effects = Effects(
        reads,
        writes,
        reads_unknown="read" in may["other"],
        writes_unknown="write" in may["other"],
        reads_errno="read" in may["errnomem"],
        writes_errno="write" in may["errnomem"],
        reads_hidden="read" in may["inaccessiblemem"],
        writes_hidden="write" in may["inaccessiblemem"],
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


def _footprint_effects(call: Instruction, footprint: _Footprint) -> Effects:
    arguments = call.arguments

    def accesses(places: tuple[tuple[int, int | Extent], ...]) -> tuple[Access, ...]:
        return tuple(
            Access(arguments[at], size if isinstance(size, Extent) else arguments[size]) for at, size in places
        )

    return Effects(accesses(footprint.reads), accesses(footprint.writes), may_trap=True)


def _argument_accesses(call: Instruction, permission: str) -> tuple[tuple[Access, ...], tuple[Access, ...]]:
    reads, writes = [], []
    for index, argument in enumerate(call.arguments):
        if not isinstance(argument.type.scalar, PointerType):
            continue
        attributes = argument_attributes(call, index)
        copied = "byval" in attributes
        if copied or ("read" in permission and "readnone" not in attributes and "writeonly" not in attributes):
            reads.append(Access(argument, Extent.OBJECT))
        if not copied and "write" in permission and "readnone" not in attributes and "readonly" not in attributes:
            writes.append(Access(argument, Extent.OBJECT))
    return tuple(reads), tuple(writes)


def _fits(footprint: _Footprint, call: Instruction) -> bool:
    """A program may declare a library function's name with another prototype."""
    arguments = call.arguments
    if footprint.sets_errno:
        return bool(arguments) and all(isinstance(value.type, FloatType) for value in (call, *arguments))
    return all(
        at < len(arguments)
        and isinstance(arguments[at].type, PointerType)
        and (isinstance(size, Extent) or (size < len(arguments) and not isinstance(arguments[size].type, PointerType)))
        for at, size in footprint.reads + footprint.writes
    )
