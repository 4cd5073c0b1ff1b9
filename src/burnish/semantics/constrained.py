"""The constrained floating-point intrinsics: an entry of the table, with a rounding mode and a rule for exceptions."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from burnish.ir.model import FAST_MATH, Instruction
from burnish.ir.types import METADATA, PPC_FP128, FloatType, ScalableType
from burnish.semantics import generic_intrinsics  # noqa: F401 - it has `ldexp` and `lround`
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.concrete import INTEGERS, Word
from burnish.semantics.formats import FORMATS, Float, Rounding
from burnish.semantics.operations import apply, intrinsic_name, keeps_subnormals, metadata_string
from burnish.semantics.table import Lane, Lanes, Operation

_PREFIX = "experimental.constrained."
#: Of these, `raises_nothing` can tell from the result.
_ARITHMETIC = frozenset(
    ["fadd", "fsub", "fmul", "fdiv", "frem", "fma", "sqrt", "fpext", "fptrunc", "sitofp", "uitofp", "ldexp"]
    + ["rint", "nearbyint", "floor", "ceil", "ftrunc", "round", "roundeven", "minimum", "maximum"]
)
_MODELLED = _ARITHMETIC | {"fcmp", "fptosi", "fptoui", "lround", "llround"}
_RENAMED = {"trunc": "ftrunc", "fcmps": "fcmp"}


class Exceptions(StrEnum):
    """What the program may see of floating-point exceptions, as LLVM spells it after `fpexcept.`."""

    #: Nothing.
    IGNORE = "ignore"
    #: Some may be lost, but none added.
    MAY_TRAP = "maytrap"
    #: Just those that the operation raises.
    STRICT = "strict"


class Constrained(NamedTuple):
    operation: Operation
    exceptions: Exceptions
    #: The mode that the environment is said to have. It is undefined behaviour if it has another.
    declared: Rounding | None
    #: Whether it rounds as the environment happens to.
    is_dynamic: bool
    #: Whether it is a comparison that raises an exception for a quiet NaN too.
    signals: bool


def constrained_of(call: Instruction) -> Constrained | None:
    name = intrinsic_name(call) or ""
    if not name.startswith(_PREFIX) or call.opcode != "call" or not keeps_subnormals(call.block.function):
        return None
    name = name.removeprefix(_PREFIX)
    types = tuple(each.type for each in call.arguments if each.type is not METADATA)
    is_unusual = any(isinstance(type, ScalableType) or type.scalar is PPC_FP128 for type in (call.type, *types))
    if is_unusual or _RENAMED.get(name, name) not in _MODELLED:
        return None
    *settings, exceptions = map(metadata_string, call.arguments[len(types) :])
    predicate = settings.pop() if name.startswith("fcmp") else ""
    # A remainder is never rounded, and its mode "has no effect".
    mode = "".join(settings).removeprefix("round.") if name != "frem" else ""
    operation = Operation(_RENAMED.get(name, name), call.type, types, call.flags & FAST_MATH, predicate)
    declared = None if mode in ("", "dynamic") else Rounding(mode)
    rule = Exceptions(exceptions.removeprefix("fpexcept."))
    return Constrained(operation, rule, declared, mode == "dynamic", name == "fcmps")


def result_in(
    alg: Algebra[T, B], constrained: Constrained, rounding: Rounding, operands: Sequence[Lanes[T, B]]
) -> Lanes[T, B]:
    """Unless exceptions are ignored, as in plain arithmetic, it never passes on a signalling NaN."""
    operation = constrained.operation
    lanes, type = apply(alg, operation._replace(rounding=rounding), operands).lanes, operation.type.scalar
    if not isinstance(type, FloatType) or constrained.exceptions is Exceptions.IGNORE:
        return lanes

    def quieted(value: T) -> T:
        quiet = alg.or_(value, alg.like(value, FORMATS[type].quiet_bit))
        return alg.ite(Float(alg, type, value).is_nan, quiet, value)

    return tuple(Lane(quieted(value), poison) for value, poison in lanes)


def raises_nothing(constrained: Constrained, operands: Sequence[Word]) -> bool:
    """Whether one lane is sure to raise no exception in any mode: its result is exact, and no tiny number."""
    operation = constrained.operation._replace(flags=frozenset())
    typed = zip(operation.operand_types, operands, strict=True)
    floats = [Float(INTEGERS, type, operand) for type, operand in typed if isinstance(type.scalar, FloatType)]
    if any(each.is_nan for each in floats):
        is_quiet = operation.name != "fma" and isinstance(operation.type.scalar, FloatType)
        is_quiet |= operation.name == "fcmp" and not constrained.signals
        return is_quiet and not any(each.is_signalling for each in floats)
    if operation.name not in _ARITHMETIC:
        return operation.name == "fcmp"
    lanes = [(Lane(operand, False),) for operand in operands]
    down, up = (_number(operation, rounding, lanes) for rounding in (Rounding.DOWN, Rounding.UP))
    is_subnormal = not up.is_zero and up.biased_exponent.value == 0
    is_new_infinity = up.is_infinite and not any(each.is_infinite for each in floats)
    return down.magnitude == up.magnitude and not (up.is_nan or is_subnormal or is_new_infinity)


def _number(operation: Operation, rounding: Rounding, operands: Sequence[Lanes[Word, bool]]) -> Float[Word, bool]:
    return Float(
        INTEGERS, operation.type, apply(INTEGERS, operation._replace(rounding=rounding), operands).lanes[0].value
    )
