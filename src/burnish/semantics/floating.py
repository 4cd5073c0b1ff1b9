"""Floating-point instructions and intrinsics, as LLVM 22's Language Reference defines them.

A float is its bit pattern. `softfloat.py` does the arithmetic; this file adds the fast-math flags and what LLVM leaves
open: which NaN results, the sign of a zero under `nsz`, and whether `fmuladd` is fused.
"""

from collections.abc import Callable, Sequence
from functools import reduce, wraps
from typing import Any

from burnish.ir.model import FAST_MATH
from burnish.ir.types import FloatType, IntType, Type
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.formats import FORMATS, Float, FloatFormat
from burnish.semantics.softfloat import ROUNDINGS, Arithmetic
from burnish.semantics.table import MEANINGS, Lane, Lanes, Operation, Outcome, Result, lanewise, whole

#: These flags allow rewrites of whole expressions, and so give no set of results for one instruction.
REWRITE_FLAGS = frozenset(["reassoc", "arcp", "contract", "afn"])
#: The operations that read or make a number, where the others only move its bits.
NUMERIC: set[str] = set()
#: In any other operation, the sign of an operand that is zero can only change that of a result that is zero.
_SHOW_SIGN_OF_ZERO = ("fdiv", "copysign")
#: The classes of `is.fpclass`, one for each bit of its mask, as `nofpclass` spells them.
CLASSES = ("snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf")


def fast_math(alg: Algebra[T, B], flags: frozenset[str], type: Type, lane: Lane[T, B]) -> Lane[T, B]:
    """An operand or a result under `nnan`, `ninf` and `nsz`. A phi, select or call applies it to its result."""
    if not isinstance(type.scalar, FloatType) or not flags & FAST_MATH:
        return lane
    a = Float(alg, type, lane.value)
    poison = alg.any(lane.poison, a.is_nan if "nnan" in flags else alg.false)
    poison = alg.any(poison, a.is_infinite if "ninf" in flags else alg.false)
    if "nsz" not in flags:
        return Lane(lane.value, poison)
    value = alg.vary(
        a.bits, "zero sign", 1, lambda sign: alg.ite(a.is_zero, a.with_sign(alg.to_condition(sign)), a.bits)
    )
    return Lane(value, poison)


def floating(*names: str, commutative: bool = False) -> Callable[[Callable[..., Outcome[Any, Any]]], Any]:
    """Register a lanewise operation under the fast-math flags."""

    def register(outcome_of: Callable[..., Outcome[T, B]]) -> Any:
        @wraps(outcome_of)
        def flagged(alg: Algebra[T, B], op: Operation, *operands: T) -> Outcome[T, B]:
            if not op.flags & FAST_MATH:
                return outcome_of(alg, op, *operands)
            typed = zip(op.operand_types, operands, strict=False)
            flags = op.flags if op.name in _SHOW_SIGN_OF_ZERO else op.flags - {"nsz"}
            inputs = [fast_math(alg, flags, type, Lane(a, alg.false)) for type, a in typed]
            value = outcome_of(alg, op, *(lane.value for lane in inputs)).value
            if op.flags & REWRITE_FLAGS and isinstance(op.type.scalar, FloatType):
                value = rewritten(alg, op, value, _sorted(alg, *operands) if commutative else operands)
            result = fast_math(alg, op.flags, op.type, Lane(value, alg.any(*(lane.poison for lane in inputs))))
            return Outcome(result.value, result.poison)

        NUMERIC.update(names)
        return lanewise(*names, commutative=commutative)(flagged)

    return register


def _sorted(alg: Algebra[T, B], a: T, b: T) -> tuple[T, T]:
    return alg.ite(alg.ult(a, b), a, b), alg.ite(alg.ult(a, b), b, a)


def rewritten(alg: Algebra[T, B], op: Operation, exact: T, operands: Sequence[T]) -> T:
    """The exact result, or one known only to be what this operation may give under these flags."""
    name = " ".join([op.name, *sorted(op.flags & REWRITE_FLAGS), str(op.operand_types[0].scalar), str(op.type.scalar)])
    return alg.vary(
        exact,
        "rewrite",
        1,
        lambda used: alg.ite(alg.to_condition(used), alg.approximate(name, exact, *operands), exact),
    )


def any_nan(alg: Algebra[T, B], type: Type, value: T, operands: Sequence[Float[T, B]]) -> T:
    """`value`; or, if it is a NaN, any that LLVM allows: of either sign, with no payload or with an operand's.

    The choice is the NaN itself, so that the same choice gives the same result however the operands are arranged.
    """
    format = FORMATS[type.scalar]

    def outcome(choice: T) -> T:
        wanted, preferred = Float(alg, type, choice), format.magnitude(alg, format.infinity | format.quiet_bit)
        inherited = (
            alg.all(operand.is_nan, alg.eq(wanted.magnitude, operand.nan_in(format, quieted)))
            for operand in operands
            for quieted in (True, False)
        )
        nan = format.pack(alg, wanted.negative, alg.ite(alg.any(*inherited), wanted.magnitude, preferred))
        return alg.ite(Float(alg, type, value).is_nan, nan, value)

    return alg.vary(value, "NaN", alg.bits(value), outcome)


def _floats(alg: Algebra[T, B], op: Operation, *operands: T) -> list[Float[T, B]]:
    return [Float(alg, op.operand_types[0], operand) for operand in operands]


def rounded(alg: Algebra[T, B], op: Operation, name: str, *operands: T) -> T:
    source, target = op.operand_types[0].scalar, op.type.scalar
    assert isinstance(source, IntType | FloatType) and isinstance(target, IntType | FloatType)
    return alg.arithmetic(Arithmetic(name, source, target, op.rounding), *operands)


@floating("fadd", "fmul", commutative=True)
def commuting(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(any_nan(alg, op.type, rounded(alg, op, op.name, a, b), _floats(alg, op, a, b)))


@floating("fsub", "fdiv", "frem", "fma", "sqrt", "fpext", "fptrunc", *ROUNDINGS)
def arithmetic(alg: Algebra[T, B], op: Operation, *operands: T) -> Outcome[T, B]:
    return Outcome(any_nan(alg, op.type, rounded(alg, op, op.name, *operands), _floats(alg, op, *operands)))


@floating("canonicalize")
def canonicalize(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    """Unlike arithmetic, it may not pass on a signalling NaN."""
    value = rounded(alg, op, op.name, a)
    return Outcome(any_nan(alg, op.type, value, _floats(alg, op, value)))


@floating("fmuladd")
def multiply_add(alg: Algebra[T, B], op: Operation, a: T, b: T, c: T) -> Outcome[T, B]:
    split = rounded(alg, op, "fadd", rounded(alg, op, "fmul", a, b), c)
    value = alg.vary(
        split, "fusion", 1, lambda fused: alg.ite(alg.to_condition(fused), rounded(alg, op, "fma", a, b, c), split)
    )
    return Outcome(any_nan(alg, op.type, value, _floats(alg, op, a, b, c)))


@floating("fneg")
def negate(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    return Outcome(alg.xor(a, alg.signed_min(a)))


@floating("fabs")
def absolute(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    return Outcome(alg.and_(a, alg.like(a, (1 << op.bits - 1) - 1)))


@floating("copysign")
def copy_sign(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(Float(alg, op.type, a).with_sign(alg.negative(b)))


@floating("fcmp")
def fcmp(alg: Algebra[T, B], op: Operation, left: T, right: T) -> Outcome[T, B]:
    a, b = _floats(alg, op, left, right)
    unordered, zeros = alg.any(a.is_nan, b.is_nan), alg.all(a.is_zero, b.is_zero)
    relations: dict[str, Callable[[], B]] = {
        "eq": lambda: alg.any(zeros, _same(alg, a, b)),
        "ne": lambda: alg.not_(relations["eq"]()),
        "lt": lambda: alg.all(alg.not_(zeros), a.precedes(b)),
        "gt": lambda: alg.all(alg.not_(zeros), b.precedes(a)),
        "le": lambda: alg.not_(relations["gt"]()),
        "ge": lambda: alg.not_(relations["lt"]()),
    }
    fixed = {"true": alg.true, "false": alg.false, "ord": alg.not_(unordered), "uno": unordered}
    if op.predicate in fixed:
        return Outcome(alg.from_condition(fixed[op.predicate]))
    holds = relations[op.predicate[1:]]()
    answer = alg.any(unordered, holds) if op.predicate[0] == "u" else alg.all(alg.not_(unordered), holds)
    return Outcome(alg.from_condition(answer))


def _same(alg: Algebra[T, B], a: Float[T, B], b: Float[T, B]) -> B:
    return alg.all(alg.eq(a.magnitude, b.magnitude), alg.branch(a.negative, b.negative, alg.not_(b.negative)))


@floating("minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum", commutative=True)
def extreme(alg: Algebra[T, B], op: Operation, left: T, right: T) -> Outcome[T, B]:
    a, b = _floats(alg, op, left, right)
    ordered = alg.ite(a.precedes(b) if op.name.startswith("min") else b.precedes(a), left, right)
    nan = alg.ite(a.is_nan, left, alg.ite(b.is_nan, right, ordered))
    number = alg.ite(a.is_nan, right, alg.ite(b.is_nan, left, ordered))

    def with_signalling(signals: T) -> T:
        return alg.ite(alg.all(alg.to_condition(signals), alg.any(a.is_signalling, b.is_signalling)), nan, number)

    value = nan if op.name.endswith("imum") else number
    if op.name in ("minnum", "maxnum"):
        # A signalling NaN gives a NaN, unless it is taken for a quiet one, as any operation may.
        value = alg.vary(number, "signalling NaN", 1, with_signalling)
    return Outcome(any_nan(alg, op.type, value, [a, b]))


def in_classes(alg: Algebra[T, B], type: Type, value: T, mask: int) -> B:
    """Whether a float is in one of the CLASSES whose bits are set in `mask`."""
    return alg.any(*(test for place, test in enumerate(_classes(alg, Float(alg, type, value))) if mask >> place & 1))


def _classes(alg: Algebra[T, B], a: Float[T, B]) -> list[B]:
    tiny = a.below(1 << a.format.fraction_bits)
    normal, subnormal = alg.all(alg.not_(tiny), a.below(a.format.infinity)), alg.all(tiny, alg.not_(a.is_zero))
    sizes = [a.is_infinite, normal, subnormal, a.is_zero]
    nans = [a.is_signalling, alg.all(a.is_nan, alg.not_(a.is_signalling))]
    negative = [alg.all(a.negative, size) for size in sizes]
    return nans + negative + [alg.all(alg.not_(a.negative), size) for size in reversed(sizes)]


@whole("is.fpclass")
def is_class(alg: Algebra[T, B], op: Operation, values: Lanes[T, B], mask: Lanes[T, B]) -> Result[T, B]:
    wanted = [alg.to_condition(alg.extract(mask[0].value, place, 1)) for place in range(len(CLASSES))]
    lanes = []
    for lane in values:
        tests = _classes(alg, Float(alg, op.operand_types[0], lane.value))
        lanes.append(Lane(alg.from_condition(alg.any(*map(alg.all, wanted, tests))), lane.poison))
    return Result(tuple(lanes), alg.false)


@lanewise("sitofp", "uitofp")
def from_integer(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    return Outcome(rounded(alg, op, op.name, a), alg.negative(a) if "nneg" in op.flags else None)


def _least_magnitude(format: FloatFormat, integer: int) -> int:
    """Of the floats that are not below a positive integer."""
    exponent = integer.bit_length() - 1
    significand = -(-integer << format.fraction_bits >> exponent)
    return min((exponent + format.bias - 1 << format.fraction_bits) + significand, format.infinity)


@lanewise("fptosi", "fptoui", "fptosi.sat", "fptoui.sat")
def to_integer(alg: Algebra[T, B], op: Operation, operand: T) -> Outcome[T, B]:
    a, value = Float(alg, op.operand_types[0], operand), rounded(alg, op, "fptosi", operand)
    least = -(1 << op.bits - 1) if op.name.startswith("fptosi") else 0
    beyond = least + (1 << op.bits)
    fits = alg.branch(
        a.negative, a.below(_least_magnitude(a.format, 1 - least)), a.below(_least_magnitude(a.format, beyond))
    )
    if not op.name.endswith(".sat"):
        return Outcome(value, alg.not_(fits))
    limit = alg.ite(a.negative, alg.like(value, least), alg.like(value, beyond - 1))
    return Outcome(alg.ite(fits, value, alg.ite(a.is_nan, alg.like(value, 0), limit)))


_REDUCTION_STEPS = {
    f"vector.reduce.{name}": step
    for name, step in [("fadd", "fadd"), ("fmul", "fmul"), ("fmin", "minnum"), ("fmax", "maxnum")]
    + [("fminimum", "minimum"), ("fmaximum", "maximum")]
}


@whole(*_REDUCTION_STEPS)
def reduction(alg: Algebra[T, B], op: Operation, *operands: Lanes[T, B]) -> Result[T, B]:
    """In the order of the lanes, after the start value of those that have one."""
    step = op._replace(name=_REDUCTION_STEPS[op.name], operand_types=(op.type, op.type))
    lanes = [lane for operand in operands for lane in operand]
    total = reduce(lambda a, b: MEANINGS[step.name](alg, step, (a,), (b,)).lanes[0], lanes)
    return Result((fast_math(alg, op.flags, op.type, total) if len(lanes) == 1 else total,), alg.false)


NUMERIC.update(["is.fpclass", "sitofp", "uitofp", "fptosi", "fptoui", "fptosi.sat", "fptoui.sat", *_REDUCTION_STEPS])
