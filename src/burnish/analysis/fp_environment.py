"""Which instructions depend on the floating-point environment, and which may set or test it.

Without `#pragma STDC FENV_ACCESS`, LLVM takes the rounding mode to be fixed and the exception flags to be unread. GCC
ignores that pragma, so most programs that call `fesetround` lack it, and they work because no compiler moves a whole
loop across the call. Burnish therefore reuses no floating-point result across a call that may reach <fenv.h>.
"""

from collections.abc import Callable, Iterable

from burnish.ir.model import Function, Instruction
from burnish.ir.types import FloatType, IntType
from burnish.semantics.effects import effects_of
from burnish.semantics.formats import FORMATS
from burnish.semantics.libcall_types import State
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

#: These only move a floating-point value, or change its sign.
_MOVES = frozenset(
    ["load", "store", "phi", "select", "freeze", "bitcast", "ret", "fneg", "fabs", "copysign"]
    + ["extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"]
)
#: The instructions and intrinsics whose result may be inexact, apart from conversions of integers.
_ROUNDING = frozenset(
    ["fadd", "fsub", "fmul", "fdiv", "fptrunc", "fma", "fmuladd", "sqrt", "vector.reduce.fadd", "vector.reduce.fmul"]
    + ["rint", "nearbyint", "lrint", "llrint", "ldexp", "pow", "powi", "exp", "exp2", "exp10", "log", "log2", "log10"]
    + ["sin", "cos", "tan", "sincos", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"]
)
#: What the functions on streams write. Any file may have given a stream hooks, as with `fopencookie`.
_STREAMS = State.SYSTEM | State.CAPTURED


def rounds(instruction: Instruction) -> bool:
    """Whether it computes on numbers alone, and its result depends on the rounding mode."""
    if instruction.opcode in ("sitofp", "uitofp"):
        source, result = instruction.operands[0].type.scalar, FORMATS.get(instruction.type.scalar)
        return isinstance(source, IntType) and result is not None and source.bits > result.fraction_bits + 1
    if instruction.site is None:
        return instruction.opcode in _ROUNDING and isinstance(instruction.type.scalar, FloatType)
    types = [argument.type.scalar for argument in instruction.arguments]
    if not types or not all(isinstance(type, IntType | FloatType) for type in types):
        return False
    row = library_function(instruction)
    is_maths = row is not None and row.reads is State.ROUNDING_MODE and not row.accesses_fp_environment
    return is_maths or intrinsic_name(instruction) in _ROUNDING


def computes_on_floats(instruction: Instruction) -> bool:
    """Whether it does more with a floating-point value than to move it, and so may raise an exception."""
    is_floating = any(isinstance(value.type.scalar, FloatType) for value in (instruction, *instruction.operands))
    return is_floating and (intrinsic_name(instruction) or instruction.opcode) not in _MOVES


def environment_barriers(writers: Iterable[Instruction], chunk: Iterable[Instruction]) -> list[Instruction]:
    """Those of `writers` across which `chunk` may round differently, or would have to raise its exceptions again."""
    calls = [writer for writer in writers if may_set_environment(writer)]
    return environment_setters(calls) if calls and uses_environment(chunk) else []


def environment_setters(calls: Iterable[Instruction]) -> list[Instruction]:
    """Those that may set or test it, judged by their callees' bodies too."""
    return [call for call in calls if _may_reach([call], may_set_environment)]


def uses_environment(chunk: Iterable[Instruction]) -> bool:
    return _may_reach(chunk, _uses_environment)


def may_set_environment(instruction: Instruction) -> bool:
    """Judged without the callee's body. LLVM counts the environment as memory that the program cannot name."""
    if instruction.site is None or not effects_of(instruction).writes_hidden:
        return False
    row = library_function(instruction)
    if row is None or row.accesses_fp_environment:
        return True
    # Even `sprintf` runs the conversions that were registered with it.
    return _STREAMS in row.writes or (row.format is not None and not row.format.is_scanf)


def _uses_environment(instruction: Instruction) -> bool:
    """Judged without the callee's body."""
    intrinsic = instruction.site and intrinsic_name(instruction)
    if instruction.site and not intrinsic:
        row = library_function(instruction)
        if row is None or row.accesses_fp_environment or State.ROUNDING_MODE in row.reads:
            return True
    if intrinsic and effects_of(instruction).reads_hidden:
        return True
    return computes_on_floats(instruction)


def _may_reach(instructions: Iterable[Instruction], test: Callable[[Instruction], bool]) -> bool:
    """Whether one of them passes the test. A call whose body is known passes only if something in that body does."""
    pending = [instructions]
    seen: set[Function] = set()
    while pending:
        for instruction in filter(test, pending.pop()):
            callee = instruction.block.function.module.functions.get(instruction.callee or "")
            if callee is None or not callee.is_definition or callee.is_interposable:
                return True
            if callee not in seen:
                seen.add(callee)
                pending.append(callee.instructions())
    return False
