"""Converts between instructions and entries of the table of operations, and applies an entry in an algebra."""

import re
from collections.abc import Sequence
from functools import lru_cache

from burnish.ir.builder import Builder
from burnish.ir.model import BINARY, FAST_MATH, LANE_MOVERS, TAIL_MARKERS, Instruction
from burnish.ir.types import I1, I32, PPC_FP128, PointerType, ScalableType, Type, VectorType
from burnish.ir.values import CASTS, TRUE, Aggregate, Constant, ConstInt, Poison, Value, const_int, members_of
from burnish.semantics import integers, vectors  # noqa: F401 - importing them fills the table
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.floating import NUMERIC
from burnish.semantics.integers import EDGE_FLAGGED, EDGE_POISON
from burnish.semantics.table import MEANINGS, Lanes, Operation, Result

_TYPE_SUFFIXES = re.compile(r"(\.((nx)?v\d+)?([ipf]\d+|bf16|ppcf128))+$")
_OTHER_ENVIRONMENT = re.compile(r'\bstrictfp\b|"denormal-fp-math(-f32)?"="(?!ieee(,ieee)?")')
_INSTRUCTIONS = BINARY | CASTS | {"icmp", "fcmp", "fneg", *LANE_MOVERS}
_TRANSFERS = (
    *("llvm.eh.sjlj.", "llvm.eh.return.", "llvm.coro.resume", "llvm.coro.destroy", "llvm.coro.await."),
    *("llvm.experimental.patchpoint", "llvm.experimental.gc.statepoint", "llvm.experimental.deoptimize"),
)


@lru_cache(maxsize=4096)
def _base_name(callee: str) -> str | None:
    if callee.startswith(_TRANSFERS):
        return None
    name = _TYPE_SUFFIXES.sub("", callee.removeprefix("llvm."))
    return "ftrunc" if name == "trunc" else name


def intrinsic_name(instruction: Instruction) -> str | None:
    """`memcpy` for a call of `llvm.memcpy.p0.p0.i64`; None for anything but an intrinsic.

    Those that jump or run other code, as `__builtin_longjmp` does, count as calls of unknown functions.
    """
    callee = instruction.callee
    return _base_name(callee) if callee and callee.startswith("llvm.") else None


def operation_of(instruction: Instruction) -> Operation | None:
    """The instruction's entry in the table, if it has one. A call's attributes are no part of it.

    Pointers belong to the memory model, so the only operations on them here are those that just move lanes.
    """
    name = intrinsic_name(instruction) if instruction.opcode == "call" else instruction.opcode
    if name not in MEANINGS:
        return None
    types = tuple(operand.type for operand in operands_of(instruction))
    if any(isinstance(type, ScalableType) for type in (instruction.type, *types)):
        return None
    if name not in LANE_MOVERS and any(isinstance(type.scalar, PointerType) for type in types):
        return None
    if (name in NUMERIC or instruction.flags & FAST_MATH) and not _is_ieee(instruction, types):
        return None
    flags, indices = instruction.flags - TAIL_MARKERS, instruction.indices
    if name in EDGE_FLAGGED and instruction.arguments[1] is TRUE:
        flags |= {EDGE_POISON}
    if name == "shufflevector":
        mask = instruction.operands[2]
        assert isinstance(mask, Constant)
        indices = tuple(lane.value if isinstance(lane, ConstInt) else -1 for lane in members_of(mask) or ())
    big_endian = name == "bitcast" and instruction.block.function.module.layout.big_endian
    return Operation(name, instruction.type, types, flags, instruction.predicate, indices, big_endian)


def _is_ieee(instruction: Instruction, operand_types: tuple[Type, ...]) -> bool:
    """The table's floating point is that of the default environment, in which subnormal numbers are kept."""
    if any(type.scalar is PPC_FP128 for type in (instruction.type, *operand_types)):
        return False
    if instruction.opcode == "fneg":
        return True
    return not hasattr(instruction, "block") or not _OTHER_ENVIRONMENT.search(
        str(instruction.block.function.attributes)
    )


def operands_of(instruction: Instruction) -> list[Value]:
    """The operands that the instruction's Operation is applied to."""
    if instruction.opcode == "call":
        return instruction.arguments[:1] if intrinsic_name(instruction) in EDGE_FLAGGED else instruction.arguments
    return instruction.operands[:2] if instruction.opcode == "shufflevector" else instruction.operands


def apply(alg: Algebra[T, B], op: Operation, operands: Sequence[Lanes[T, B]]) -> Result[T, B]:
    return MEANINGS[op.name](alg, op, *operands)


def emit(builder: Builder, op: Operation, operands: Sequence[Value]) -> Instruction:
    """The instruction for `op`: the inverse of `operation_of` and `operands_of`."""
    operands = list(operands)
    if op.name not in _INSTRUCTIONS:
        return _emit_intrinsic(builder, op, operands)
    indices = op.indices
    if op.name == "shufflevector":
        mask = tuple(const_int(I32, index) if index >= 0 else Poison(I32) for index in indices)
        operands, indices = [*operands, Aggregate(VectorType(len(mask), I32), mask)], ()
    return builder.insert(
        Instruction(op.name, op.type, operands, flags=op.flags, predicate=op.predicate, indices=indices)
    )


def _emit_intrinsic(builder: Builder, op: Operation, operands: list[Value]) -> Instruction:
    overloads = [operands[0 if op.name == "is.fpclass" else -1].type]
    if op.name in ("ucmp", "scmp", "fptosi.sat", "fptoui.sat"):
        overloads.insert(0, op.type)
    if op.name in EDGE_FLAGGED:
        operands.append(const_int(I1, EDGE_POISON in op.flags))
    call = builder.intrinsic("trunc" if op.name == "ftrunc" else op.name, op.type, *operands, overloads=overloads)
    call.flags = op.flags - {EDGE_POISON}
    return call
