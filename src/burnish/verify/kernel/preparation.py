"""Rewrites the kernel's copy of a function into the instructions that the executor knows. It does just what it did."""

from collections.abc import Callable

from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.edit import remove, replace_uses
from burnish.ir.model import FAST_MATH, Function, Instruction
from burnish.ir.types import PTR, FunctionType, IntType, VectorType
from burnish.ir.values import ConstInt
from burnish.semantics.attributes import VALUE_METADATA, Role, checked_metadata, row_of
from burnish.semantics.expansions.lanes import expand_lanes
from burnish.semantics.expansions.library import Reading, expand_library_call, has_expansion
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.vector_memory import vector_access_of
from burnish.verify.kernel.call_attributes import Heading, beyond_library, unjustified_by_library
from burnish.verify.kernel.frames import is_ordered
from burnish.verify.kernel.function_attributes import may_touch_frame
from burnish.verify.kernel.inline import insert_intrinsic


def expand_calls(function: Function, is_wanted: Callable[[str], bool], is_source: bool, may_choose: bool) -> None:
    """With `may_choose`, a library call may become just one of the behaviours that the standard allows it."""
    for call in function.having(("call",)):
        if access := vector_access_of(call):
            is_plain = not call.flags & FAST_MATH and (is_source or VALUE_METADATA.isdisjoint(call.metadata))
            if is_plain and _may_expand(call, is_source):
                expand_lanes(call, access)
        elif has_expansion(name := call.callee or "") and is_wanted(name) and library_function(call):
            is_plain = "strictfp" not in function.attributes and (is_source or not _has_claims_in_metadata(call))
            if is_plain and _may_expand(call, is_source):
                expand_library_call(call, Reading(is_source, may_choose, _strlen(function)))


def _has_claims_in_metadata(call: Instruction) -> bool:
    return bool(call.metadata.keys() - checked_metadata(""))


def _may_expand(call: Instruction, is_source: bool) -> bool:
    """An expansion keeps only the attributes of values. The source may lose other claims; the target's must hold."""
    assert call.site is not None
    if call.site.bundles or "musttail" in call.flags:
        return False
    return is_source or not (unjustified_by_library(call) or ("tail" in call.flags and may_touch_frame(call)))


def _strlen(caller: Function) -> Function | None:
    """The library's, if a new call of it would claim nothing more than is known of it."""
    strlen, size = caller.module.functions.get("strlen"), IntType(caller.module.layout.pointer_bits())
    if strlen is None or strlen.is_definition or strlen.signature is not FunctionType(size, (PTR,), False):
        return None
    if strlen.convention or "nobuiltin" in strlen.attributes or any("no-builtin" in name for name in caller.attributes):
        return None
    heading = Heading.of_function(strlen)
    rows = map(row_of, {*heading.result, *heading.parameter(0)} - {"noundef"})
    restricts_values = any(row is None or row.role is Role.VALUE for row in rows)
    return None if restricts_values or beyond_library(strlen, heading, caller) else strlen


def pack_narrow_vectors(function: Function) -> None:
    """A vector whose lanes do not fill their bytes is loaded and stored as the integer that `bitcast` makes of it."""
    for access in function.having(("load", "store")):
        type = (access if access.opcode == "load" else access.operands[0]).type
        if not isinstance(type, VectorType) or not isinstance(type.element, IntType) or type.element.bits % 8 == 0:
            continue
        if is_ordered(access) or "range" in access.metadata:
            continue
        builder, packed = Builder.before(access), IntType(type.count * type.element.bits)
        if access.opcode == "store":
            access.operands[0] = builder.cast("bitcast", access.operands[0], packed)
        else:
            number = builder.load(packed, access.operands[0], access.align)
            number.metadata = access.metadata
            replace_uses(function, {access: builder.cast("bitcast", number, type)})
            remove([access])


def hoist_allocas(function: Function) -> None:
    """One of fixed size that runs at most once goes to the entry. Its lifetime still starts where it stood."""
    late = [item for item in function.having(("alloca",)) if item.block is not function.entry and not item.flags]
    if not late or any(intrinsic_name(call) == "stackrestore" for call in function.having(("call",))):
        return
    cfg, users = CFG(function), function.users()
    for alloca in late:
        if alloca.block not in cfg.loop_of and all(isinstance(count, ConstInt) for count in alloca.operands):
            block, place = alloca.block, alloca.block.instructions.index(alloca)
            function.entry.insert(0, block.instructions.pop(place))
            if all(intrinsic_name(user) != "lifetime.start" for user in users.get(alloca, ())):
                insert_intrinsic(block, place, "lifetime.start", alloca)
