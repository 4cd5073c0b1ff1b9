"""Which instructions depend on the floating-point environment, and which may set or test it.

Without `#pragma STDC FENV_ACCESS`, LLVM takes the rounding mode to be fixed and the exception flags to be unread. GCC
ignores that pragma, so most programs that call `fesetround` lack it, and they work because no compiler moves a whole
loop across the call. Burnish therefore reuses no floating-point result across a call that may reach <fenv.h>.
"""

from collections.abc import Callable, Iterable

from burnish.ir.model import Function, Instruction
from burnish.ir.types import FloatType
from burnish.semantics.effects import effects_of
from burnish.semantics.libcall_types import State
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

#: These only move a floating-point value, or change its sign.
_MOVES = frozenset(
    ["load", "store", "phi", "select", "freeze", "bitcast", "ret", "fneg", "fabs", "copysign"]
    + ["extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"]
)


def environment_barriers(writers: Iterable[Instruction], chunk: Iterable[Instruction]) -> list[Instruction]:
    """Those of `writers` across which `chunk` may round differently, or would have to raise its exceptions again."""
    calls = [writer for writer in writers if _accesses_environment(writer)]
    if not calls or not uses_environment(chunk):
        return []
    return [call for call in calls if _may_reach([call], _accesses_environment)]


def uses_environment(chunk: Iterable[Instruction]) -> bool:
    return _may_reach(chunk, _uses_environment)


def _accesses_environment(instruction: Instruction) -> bool:
    """Judged without the callee's body. LLVM counts the environment as memory that the program cannot name."""
    if instruction.site is None or not effects_of(instruction).writes_hidden:
        return False
    row = library_function(instruction)
    return row is None or row.accesses_fp_environment


def _uses_environment(instruction: Instruction) -> bool:
    """Judged without the callee's body."""
    intrinsic = instruction.site and intrinsic_name(instruction)
    if instruction.site and not intrinsic:
        row = library_function(instruction)
        if row is None or row.accesses_fp_environment or State.ROUNDING_MODE in row.reads:
            return True
    if intrinsic and effects_of(instruction).reads_hidden:
        return True
    is_floating = any(isinstance(value.type.scalar, FloatType) for value in (instruction, *instruction.operands))
    return is_floating and (intrinsic or instruction.opcode) not in _MOVES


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
