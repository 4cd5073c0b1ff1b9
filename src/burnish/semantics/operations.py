"""Converts between instructions and entries of the table of operations, and applies an entry in an algebra."""

import re
from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module

from burnish.ir.builder import Builder
from burnish.ir.model import BINARY, FAST_MATH, LANE_MOVERS, TAIL_MARKERS, Function, Instruction
from burnish.ir.types import I1, I32, PPC_FP128, IntType, PointerType, ScalableType, Type, VectorType
from burnish.ir.values import CASTS, TRUE, Aggregate, Constant, ConstInt, Poison, Value, const_int, members_of
from burnish.semantics import floating, integers, vectors
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.floating import NUMERIC
from burnish.semantics.formats import Rounding
from burnish.semantics.integers import EDGE_FLAGGED, EDGE_POISON, WITH_OVERFLOW
from burnish.semantics.table import IMMEDIATES, LANEWISE, MEANINGS, Lanes, Operation, Result, lane_types

_TYPE_SUFFIXES = re.compile(r"(\.((nx)?v\d+)?([ipf]\d+|bf16|ppcf128))+$")
_SUBNORMAL_MODES, _IEEE_MODES = ('"denormal-fp-math"', '"denormal-fp-math-f32"'), ('"ieee"', '"ieee,ieee"')
#: The other intrinsics are loaded when one is first met, so that `cc` never pays for them.
_BASIC_MODULES = (integers.__name__, vectors.__name__, floating.__name__)
_BASIC = frozenset(name for name, each in {**MEANINGS, **LANEWISE}.items() if each.__module__ in _BASIC_MODULES)
_TARGET_MODULES = {"x86": "x86", "aarch64": "neon"}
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


@lru_cache(maxsize=4096)
def _load_entry(intrinsic: str) -> None:
    """Import the part of the table that would have it."""
    if intrinsic not in _BASIC:
        import_module(f"burnish.semantics.{_TARGET_MODULES.get(intrinsic.partition('.')[0], 'generic_intrinsics')}")


def operation_of(instruction: Instruction) -> Operation | None:
    """The instruction's entry in the table, if it has one. A call's attributes are no part of it.

    Pointers belong to the memory model, so the only operations on them here are those that just move lanes.
    """
    name = intrinsic_name(instruction) if instruction.opcode == "call" else instruction.opcode
    if name and instruction.opcode == "call":
        _load_entry(name)
    if name is None or name not in MEANINGS:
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
    op = Operation(name, instruction.type, types, flags, instruction.predicate, indices, big_endian)
    return op if name in _BASIC else _completed(op, instruction)


def basic_operation_of(instruction: Instruction) -> Operation | None:
    """The same of the part of the table that is always loaded, which `emit` and an algebra of machine words cover."""
    name = intrinsic_name(instruction) if instruction.opcode == "call" else instruction.opcode
    return operation_of(instruction) if name in _BASIC else None


def _completed(op: Operation, call: Instruction) -> Operation | None:
    """With its immediate. None for a use that the entry does not cover."""
    if op.flags and op.name not in NUMERIC:
        return None
    if op.name.startswith("aarch64.") and not all(isinstance(type.scalar, IntType) for type in op.operand_types):
        return None
    if op.name not in IMMEDIATES:
        return op
    last = call.arguments[-1]
    if op.name == "fptrunc.round":
        return op._replace(rounding=Rounding(metadata_string(last).removeprefix("round.")))
    return op._replace(indices=(last.value,)) if isinstance(last, ConstInt) else None


def metadata_string(argument: Value) -> str:
    """`x` for `metadata !"x"`."""
    return str(argument).removeprefix("!").strip('"')


def _is_ieee(instruction: Instruction, operand_types: tuple[Type, ...]) -> bool:
    """The table's floating point is that of the default environment, in which subnormal numbers are kept."""
    if any(type.scalar is PPC_FP128 for type in (instruction.type, *operand_types)):
        return False
    if instruction.opcode == "fneg" or not hasattr(instruction, "block"):
        return True
    function = instruction.block.function
    return "strictfp" not in function.attributes and keeps_subnormals(function)


def keeps_subnormals(function: Function) -> bool:
    return all(function.attributes.get(name, '"ieee"') in _IEEE_MODES for name in _SUBNORMAL_MODES)


def operands_of(instruction: Instruction) -> list[Value]:
    """The operands that the instruction's Operation is applied to."""
    if instruction.opcode == "call":
        name = intrinsic_name(instruction)
        return instruction.arguments[:-1] if name in EDGE_FLAGGED or name in IMMEDIATES else instruction.arguments
    return instruction.operands[:2] if instruction.opcode == "shufflevector" else instruction.operands


def mixes_lanes(op: Operation) -> bool:
    """Whether a lane of the result may be computed from lanes at other places."""
    is_aligned = op.name in LANEWISE or op.name in WITH_OVERFLOW
    return not is_aligned or len({len(lane_types(type)) for type in op.operand_types}) > 1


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
