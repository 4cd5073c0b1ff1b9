"""Finds what keeps a function from being tested: constructs whose meaning the interpreter does not check."""

import re
from functools import lru_cache

from burnish.ir.alias_scopes import SCOPE_METADATA
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import FloatType, PointerType
from burnish.ir.values import FALSE
from burnish.semantics.effects import argument_attributes, call_attributes
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.vector_memory import Addressing, VectorAccess, vector_access_of
from burnish.verify.testing.library import EXACT_LIBRARY, SETJMPS

#: These are external code like any other: no compiler drops a call of one, or makes one of another.
_TERMINATING = ("abort", "exit", "_exit", "_Exit", "__assert_fail")
#: Names that are reserved to the implementation, and others that LLVM knows.
_RESERVED = re.compile(r"__\w+|_Z[nd]\w+|\w+_unlocked|r?index|[fs]?iprintf|flsl{0,2}|cabs[fl]?")
_HARMLESS_METADATA = frozenset(
    ["dbg", "prof", "llvm.loop", "tbaa", "tbaa.struct", "range", "nonnull", "align", "noundef", "nofpclass"]
    + ["dereferenceable", "dereferenceable_or_null", "unpredictable", "nontemporal", "annotation", "DIAssignID"]
)
_UNCHECKED_ATTRIBUTES = frozenset(
    ["null_pointer_is_valid", "returns_twice", "naked", "allockind", "allocsize", "preallocated"]
    + ["inalloca", "swifterror", "dead_on_return", "allocptr"]
)
#: Each side may answer these as it likes, or they restrict the program in ways that are not checked.
_OPEN_INTRINSICS = ("is.constant", "objectsize", "invariant.start", "stacksave")


def is_library_function(function: Function) -> bool:
    """Whether a compiler may know it by its name, and so fold, drop or exchange its calls."""
    is_known = function.name in LIBRARY_FUNCTIONS or _RESERVED.fullmatch(function.name) is not None
    return is_known and not function.is_local and function.name not in _TERMINATING


def has_relaxed_floats(function: Function) -> bool:
    """Whether passes take it to allow fast-math flags that its instructions lack. The Language Reference is silent."""
    is_relaxed = any(name.endswith('-fp-math"') and value == '"true"' for name, value in function.attributes.items())
    return is_relaxed and any(isinstance(each.type.scalar, FloatType) for each in function.instructions())


@lru_cache(maxsize=256)
def obstacle(function: Function, is_source: bool) -> str | None:
    """To overlook a promise of the target's only hides a difference; to overlook one of the source's invents one."""
    attributes = {*function.attributes, *(name for each in function.arguments for name in each.attributes)}
    if unchecked := attributes & _UNCHECKED_ATTRIBUTES:
        return f"the attribute {min(unchecked)}"
    limits_copies = {"byval", "memory"} <= attributes
    if is_source and ("speculatable" in attributes or "noalias" in function.result_attributes or limits_copies):
        return "a promise about the whole function"
    return next(filter(None, (_obstacle_in(each, is_source) for each in function.instructions())), None)


def _may_be_flat(module: Module, space: int) -> bool:
    """The interpreter runs a machine on which all address spaces are one. LLVM knows more of a real machine."""
    layout = module.layout
    return not module.triple and layout.is_integral(space) and layout.pointer_bits(space) == layout.pointer_bits()


def _obstacle_in(instruction: Instruction, is_source: bool) -> str | None:
    checked = _HARMLESS_METADATA | SCOPE_METADATA if instruction.opcode in ("load", "store") else _HARMLESS_METADATA
    if is_source and not checked.issuperset(instruction.metadata):
        return "metadata that is not checked"
    types = (each.type.scalar for each in (instruction, *instruction.operands))
    spaces = {type.address_space for type in types if isinstance(type, PointerType)} - {0}
    if not all(_may_be_flat(instruction.block.function.module, space) for space in spaces):
        return "an address space"
    if instruction.opcode in ("load", "store"):
        type = instruction.type if instruction.opcode == "load" else instruction.operands[0].type
        return None if instruction.block.function.module.layout.bits(type) else "an access to no bytes"
    if instruction.site is None:
        return None
    name = intrinsic_name(instruction) or ""
    if name in _OPEN_INTRINSICS or (name.startswith("mem") and instruction.arguments[-1] is not FALSE):
        return f"the intrinsic llvm.{name}"
    if name.startswith("lifetime") and {*instruction.site.arguments[-1]} - {"nonnull", "noundef"}:
        return "an attribute of a block that is not yet live"
    if access := vector_access_of(instruction):
        return _obstacle_in_lanes(instruction, access, is_source)
    if name:
        return None
    if instruction.site.bundles or (instruction.callee or "").startswith("llvm.") or "tbaa" in instruction.metadata:
        return "a call with effects that are not modelled"
    attributes = {*call_attributes(instruction)}
    attributes.update(*(argument_attributes(instruction, index) for index in range(len(instruction.arguments))))
    if instruction.callee not in EXACT_LIBRARY | SETJMPS and (unchecked := attributes & _UNCHECKED_ATTRIBUTES):
        return f"the attribute {min(unchecked)}"
    return None


def _obstacle_in_lanes(call: Instruction, access: VectorAccess, is_source: bool) -> str | None:
    """The interpreter does not follow which parameter each lane of a vector of pointers is based on."""
    function = call.block.function
    limits = ("noalias", "readonly", "readnone", "writeonly", "initializes")
    has_limits = "memory" in function.attributes or any(each.attributes.keys() & limits for each in function.arguments)
    is_unchecked = "tbaa" in call.metadata or (access.addressing is Addressing.SCATTERED and has_limits)
    moves_pointers = isinstance(access.lane_types(call)[0], PointerType)
    return "an access to lanes that is not checked" if moves_pointers or (is_source and is_unchecked) else None
