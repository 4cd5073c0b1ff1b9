"""A cost model of rough latencies in cycles, for weighing one part of a function against another."""

from collections.abc import Iterable

from burnish.analysis.block_frequency import Frequencies
from burnish.ir.model import Instruction
from burnish.ir.values import Constant
from burnish.semantics.operations import intrinsic_name

#: A call without arguments is mostly one such as `__errno_location`.
_CALL, _ACCESSOR = 50, 5
_FREE = frozenset(
    ["phi", "freeze", "bitcast", "ptrtoint", "inttoptr", "trunc", "assume", "lifetime.start", "lifetime.end"]
)
DIVISIONS = frozenset(["udiv", "sdiv", "urem", "srem"])
_LIBRARY_INTRINSICS = ["sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "pow", "powi"]
_LIBRARY_INTRINSICS += ["exp", "exp2", "exp10", "log", "log2", "log10", "frem", "memmove"]
_SLOW = {"mul": 3, "fadd": 3, "fsub": 3, "fmul": 4, "fmuladd": 5, "fma": 4, "load": 2, "fdiv": 15, "sqrt": 20}
_SLOW |= dict.fromkeys(_LIBRARY_INTRINSICS, _CALL)
#: Any other opcode takes a few cycles at most.
MAY_BE_EXPENSIVE = DIVISIONS | {"fdiv", "frem", "call", "invoke"}


def mnemonic(instruction: Instruction) -> str:
    return (instruction.site and intrinsic_name(instruction)) or instruction.opcode


def cycles(instruction: Instruction) -> int:
    name = mnemonic(instruction)
    if name in DIVISIONS:
        return 5 if isinstance(instruction.operands[1], Constant) else 25
    if name in ("call", "invoke"):
        return _CALL if instruction.arguments else _ACCESSOR
    return 0 if name in _FREE else _SLOW.get(name, 1)


def expected_cycles(frequencies: Frequencies, instructions: Iterable[Instruction]) -> float:
    """For one call of the function."""
    return sum(frequencies.block[instruction.block] * cycles(instruction) for instruction in instructions)
