"""IEEE 754 arithmetic on bit patterns, in each rounding mode, written over the algebra.

Python integers make it exact arithmetic in every format. Solver terms make it plain bit-vector logic, with no side
condition to carry and no format that the solver lacks. Where the result is a NaN it is the one that x86 gives;
`floating.py` adds the others that LLVM allows.
"""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple

from burnish.ir.types import FloatType, IntType
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.formats import FORMATS, Float, FloatFormat, Rounding

#: Signed exponents of this width hold any product or quotient in any format.
_EXPONENT_BITS = 18
#: `llvm.trunc` shares its name with an instruction, so the table calls it `ftrunc`.
ROUNDINGS = ("floor", "ceil", "ftrunc", "round", "roundeven", "rint", "nearbyint")
#: What `rint` and `nearbyint` do in each mode.
_INTEGRAL = dict(zip(Rounding, ("roundeven", "round", "floor", "ceil", "ftrunc"), strict=True))


class Arithmetic(NamedTuple):
    """One deterministic operation on scalars. It is what an algebra may do faster, or treat as opaque.

    All its operands have one width. So the power of `ldexp` is an integer as wide as the float, within `scale_limit`.
    """

    name: str
    operand_type: IntType | FloatType
    type: IntType | FloatType
    rounding: Rounding = Rounding.NEAREST

    def exactly(self, alg: Algebra[T, B], *operands: T) -> T:
        if isinstance(self.operand_type, IntType):
            return _from_integer(alg, FORMATS[self.type], operands[0], self.name == "sitofp", self.rounding)
        floats = [Float(alg, self.operand_type, operand) for operand in operands]
        if isinstance(self.type, IntType):
            return (_binary_exponent if self.name == "frexp" else _to_integer)(alg, floats[0], self.type.bits)
        if self.name in ROUNDINGS:
            mode = _INTEGRAL[self.rounding] if self.name in ("rint", "nearbyint") else self.name
            exact = _to_integral(alg, floats[0], mode)
        else:
            exact = _OPERATIONS[self.name](alg, *floats)
        return _finish(alg, FORMATS[self.type], floats[:1] if self.name == "ldexp" else floats, exact, self.rounding)


def scale_limit(format: FloatFormat) -> int:
    """Scaling by two to this power, or to its negative, takes every number out of the format's range."""
    return 4 * (format.bias + 1)


class _Number(NamedTuple, Generic[T, B]):
    """A finite number. If it is inexact, its significand's lowest bit is set and lies well below the rounding."""

    negative: B
    #: Of the significand's top bit, whether or not that is set.
    exponent: T
    significand: T


class _Exact(NamedTuple, Generic[T, B]):
    """A result before rounding. An infinity takes the number's sign."""

    number: _Number[T, B]
    infinite: B
    invalid: B
    #: Whether it is the sum of a number and its negative, which is a zero whose sign the rounding decides.
    cancels: B | None = None


def _exponent(alg: Algebra[T, B], value: int) -> T:
    return alg.const(value, _EXPONENT_BITS)


def _differ(alg: Algebra[T, B], a: B, b: B) -> B:
    return alg.branch(a, alg.not_(b), b)


def _padded(alg: Algebra[T, B], a: T, bits: int) -> T:
    """`a` with zeros below it, up to a width of at least `bits`."""
    return alg.concat(a, alg.const(0, bits - alg.bits(a))) if bits > alg.bits(a) else a


def _unpack(alg: Algebra[T, B], a: Float[T, B]) -> _Number[T, B]:
    is_normal = alg.nonzero(a.biased_exponent)
    biased = alg.ite(is_normal, alg.zext(a.biased_exponent, _EXPONENT_BITS), _exponent(alg, 1))
    exponent = alg.sub(biased, _exponent(alg, a.format.bias))
    return _Number(a.negative, exponent, alg.concat(alg.from_condition(is_normal), a.fraction))


def _normalise(alg: Algebra[T, B], number: _Number[T, B]) -> _Number[T, B]:
    """With the significand's top bit set, unless it is zero."""
    significand, bits = number.significand, alg.bits(number.significand)
    shift = []
    for step in reversed([1 << power for power in range((bits - 1).bit_length())]):
        clear = alg.equals(alg.extract(significand, bits - step, step), 0)
        significand = alg.ite(clear, _padded(alg, alg.extract(significand, 0, bits - step), bits), significand)
        shift.append(alg.from_condition(clear))
    return _Number(number.negative, alg.sub(number.exponent, alg.zext(alg.concat(*shift), _EXPONENT_BITS)), significand)


def _amount(alg: Algebra[T, B], count: T, bits: int) -> T:
    """An exponent as the amount by which to shift a value of `bits` bits: from 0 to `bits` - 1."""
    most = _exponent(alg, bits - 1)
    clamped = alg.ite(alg.negative(count), _exponent(alg, 0), alg.ite(alg.slt(most, count), most, count))
    return alg.resize(alg.extract(clamped, 0, bits.bit_length()), bits)


def _sticky(alg: Algebra[T, B], a: T, inexact: B) -> T:
    return alg.or_(a, alg.zext(alg.from_condition(inexact), alg.bits(a)))


def _shift_down(alg: Algebra[T, B], a: T, count: T) -> T:
    amount = _amount(alg, count, alg.bits(a))
    lost = alg.and_(a, alg.invert(alg.shl(alg.like(a, -1), amount)))
    return _sticky(alg, alg.lshr(a, amount), alg.nonzero(lost))


def _rounds_away(alg: Algebra[T, B], rounding: Rounding, negative: B, quarters: T) -> B:
    """Whether a magnitude goes up when its two lowest bits are rounded off."""
    if rounding in (Rounding.NEAREST, Rounding.NEAREST_AWAY):
        half = alg.to_condition(alg.extract(quarters, 1, 1))
        is_no_even_tie = alg.nonzero(alg.and_(quarters, alg.like(quarters, 0b101)))
        return alg.all(half, is_no_even_tie) if rounding is Rounding.NEAREST else half
    return alg.all(alg.nonzero(alg.extract(quarters, 0, 2)), _points_away(alg, rounding, negative))


def _points_away(alg: Algebra[T, B], rounding: Rounding, negative: B) -> B:
    """Whether the mode may round a number of this sign away from zero."""
    directed = {Rounding.DOWN: negative, Rounding.UP: alg.not_(negative), Rounding.TO_ZERO: alg.false}
    return directed.get(rounding, alg.true)


def _round(alg: Algebra[T, B], format: FloatFormat, number: _Number[T, B], rounding: Rounding) -> T:
    """The magnitude that the number is rounded to."""
    precision, width = format.fraction_bits + 1, format.exponent_bits + format.fraction_bits
    _, exponent, wide = _normalise(alg, number._replace(significand=_padded(alg, number.significand, precision + 3)))
    spare = alg.bits(wide) - precision - 2
    significand = _sticky(alg, alg.extract(wide, spare, precision + 2), alg.nonzero(alg.extract(wide, 0, spare)))
    above_least = alg.add(exponent, _exponent(alg, format.bias - 1))
    significand = _shift_down(alg, significand, alg.neg(above_least))
    up = _rounds_away(alg, rounding, number.negative, significand)
    # The leading one, and a carry out of the fraction, each add one to the exponent field.
    field = alg.extract(alg.ite(alg.negative(above_least), _exponent(alg, 0), above_least), 0, format.exponent_bits)
    magnitude = alg.add(_padded(alg, field, width), alg.zext(alg.extract(significand, 2, precision), width))
    magnitude = alg.add(magnitude, alg.zext(alg.from_condition(up), width))
    infinity, largest = alg.const(format.infinity, width), alg.const(format.infinity - 1, width)
    overflowed = alg.ite(_points_away(alg, rounding, number.negative), infinity, largest)
    magnitude = alg.ite(alg.slt(_exponent(alg, format.bias), exponent), overflowed, magnitude)
    return alg.ite(alg.equals(number.significand, 0), alg.const(0, width), magnitude)


def _finish(
    alg: Algebra[T, B], format: FloatFormat, operands: Sequence[Float[T, B]], exact: _Exact[T, B], rounding: Rounding
) -> T:
    rounded = _round(alg, format, exact.number, rounding)
    magnitude = alg.ite(exact.infinite, format.magnitude(alg, format.infinity), rounded)
    magnitude = alg.ite(exact.invalid, format.magnitude(alg, format.infinity | format.quiet_bit), magnitude)
    negative = alg.any(exact.invalid, exact.number.negative)
    if rounding is Rounding.DOWN and exact.cancels is not None:
        negative = alg.any(negative, exact.cancels)
    for operand in reversed(operands):
        magnitude = alg.ite(operand.is_nan, operand.nan_in(format, quieted=True), magnitude)
        negative = alg.branch(operand.is_nan, operand.negative, negative)
    return format.pack(alg, negative, magnitude)


def _sum(alg: Algebra[T, B], a: _Number[T, B], b: _Number[T, B]) -> _Number[T, B]:
    """Of numbers whose exponents and then significands are ordered as their magnitudes are."""
    bits = max(alg.bits(a.significand), alg.bits(b.significand)) + 3
    left, right = (alg.zext(_padded(alg, number.significand, bits), bits + 1) for number in (a, b))
    swap = alg.branch(alg.eq(a.exponent, b.exponent), alg.ult(left, right), alg.slt(a.exponent, b.exponent))
    exponent = alg.ite(swap, b.exponent, a.exponent)
    gap = alg.sub(exponent, alg.ite(swap, a.exponent, b.exponent))
    large, small = alg.ite(swap, right, left), _shift_down(alg, alg.ite(swap, left, right), gap)
    total = alg.add(large, alg.ite(_differ(alg, a.negative, b.negative), alg.neg(small), small))
    negative = alg.branch(
        alg.equals(total, 0), alg.all(a.negative, b.negative), alg.branch(swap, b.negative, a.negative)
    )
    return _Number(negative, alg.add(exponent, _exponent(alg, 1)), total)


def _plus(alg: Algebra[T, B], a: _Exact[T, B], b: _Exact[T, B]) -> _Exact[T, B]:
    total = _sum(alg, a.number, b.number)
    negative = alg.branch(a.infinite, a.number.negative, alg.branch(b.infinite, b.number.negative, total.negative))
    infinite, opposed = alg.any(a.infinite, b.infinite), _differ(alg, a.number.negative, b.number.negative)
    invalid = alg.any(a.invalid, alg.all(a.infinite, b.infinite, opposed))
    cancels = alg.all(opposed, alg.not_(infinite), alg.equals(total.significand, 0))
    return _Exact(total._replace(negative=negative), infinite, invalid, cancels)


def _convert(alg: Algebra[T, B], a: Float[T, B]) -> _Exact[T, B]:
    return _Exact(_unpack(alg, a), a.is_infinite, alg.false)


def _add(alg: Algebra[T, B], a: Float[T, B], b: Float[T, B]) -> _Exact[T, B]:
    return _plus(alg, _convert(alg, a), _convert(alg, b))


def _subtract(alg: Algebra[T, B], a: Float[T, B], b: Float[T, B]) -> _Exact[T, B]:
    negated = _unpack(alg, b)._replace(negative=alg.not_(b.negative))
    return _plus(alg, _convert(alg, a), _Exact(negated, b.is_infinite, alg.false))


def _multiply(alg: Algebra[T, B], a: Float[T, B], b: Float[T, B]) -> _Exact[T, B]:
    x, y = _unpack(alg, a), _unpack(alg, b)
    bits = 2 * alg.bits(x.significand)
    product = alg.mul(alg.zext(x.significand, bits), alg.zext(y.significand, bits))
    exponent = alg.add(alg.add(x.exponent, y.exponent), _exponent(alg, 1))
    infinite = alg.any(a.is_infinite, b.is_infinite)
    number = _Number(_differ(alg, a.negative, b.negative), exponent, product)
    return _Exact(number, infinite, alg.all(infinite, alg.any(a.is_zero, b.is_zero)))


def _fused(alg: Algebra[T, B], a: Float[T, B], b: Float[T, B], c: Float[T, B]) -> _Exact[T, B]:
    def ordered(exact: _Exact[T, B]) -> _Exact[T, B]:
        number = _normalise(alg, exact.number)
        least = _exponent(alg, -(1 << _EXPONENT_BITS - 2))
        exponent = alg.ite(alg.equals(number.significand, 0), least, number.exponent)
        return exact._replace(number=number._replace(exponent=exponent))

    return _plus(alg, ordered(_multiply(alg, a, b)), ordered(_convert(alg, c)))


def _divide(alg: Algebra[T, B], a: Float[T, B], b: Float[T, B]) -> _Exact[T, B]:
    x, y = _normalise(alg, _unpack(alg, a)), _normalise(alg, _unpack(alg, b))
    precision = alg.bits(x.significand)
    dividend, divisor = _padded(alg, x.significand, 2 * precision + 3), alg.zext(y.significand, 2 * precision + 3)
    quotient = alg.extract(alg.udiv(dividend, divisor), 0, precision + 4)
    quotient = _sticky(alg, quotient, alg.nonzero(alg.urem(dividend, divisor)))
    quotient = alg.ite(b.is_infinite, alg.like(quotient, 0), quotient)
    number = _Number(_differ(alg, a.negative, b.negative), alg.sub(x.exponent, y.exponent), quotient)
    invalid = alg.any(alg.all(a.is_zero, b.is_zero), alg.all(a.is_infinite, b.is_infinite))
    return _Exact(number, alg.any(a.is_infinite, b.is_zero), invalid)


def _remainder(alg: Algebra[T, B], a: Float[T, B], b: Float[T, B]) -> _Exact[T, B]:
    """C's `fmod`: the dividend's significand times two to the gap of the exponents, modulo the divisor's."""
    x, y = _unpack(alg, a), _unpack(alg, b)
    precision, gap = alg.bits(x.significand), alg.sub(x.exponent, y.exponent)
    rest, modulus = alg.zext(x.significand, 2 * precision), alg.zext(y.significand, 2 * precision)
    rest, power = alg.urem(rest, modulus), alg.like(rest, 2)
    for place in range(a.format.exponent_bits):
        rest = alg.ite(alg.to_condition(alg.extract(gap, place, 1)), alg.urem(alg.mul(rest, power), modulus), rest)
        power = alg.urem(alg.mul(power, power), modulus)
    smaller = alg.ult(a.magnitude, b.magnitude)
    significand = alg.ite(smaller, x.significand, alg.extract(rest, 0, precision))
    number = _Number(a.negative, alg.ite(smaller, x.exponent, y.exponent), significand)
    return _Exact(number, alg.false, alg.any(a.is_infinite, b.is_zero))


def _square_root(alg: Algebra[T, B], a: Float[T, B]) -> _Exact[T, B]:
    x = _normalise(alg, _unpack(alg, a))
    digits = alg.bits(x.significand) + 3
    radicand = _padded(alg, x.significand, 2 * digits)
    radicand = alg.ite(
        alg.to_condition(alg.extract(x.exponent, 0, 1)), radicand, alg.lshr(radicand, alg.like(radicand, 1))
    )
    root, rest = alg.const(0, 1), alg.const(0, 1)
    for low in reversed(range(0, 2 * digits, 2)):
        trial = alg.concat(alg.const(0, 1), root, alg.const(1, 2))
        rest = alg.resize(alg.concat(rest, alg.extract(radicand, low, 2)), alg.bits(trial))
        too_large = alg.ult(rest, trial)
        rest = alg.ite(too_large, rest, alg.sub(rest, trial))
        root = alg.concat(root, alg.from_condition(alg.not_(too_large)))
    root = _sticky(alg, alg.extract(root, 0, digits), alg.nonzero(rest))
    number = _Number(a.negative, alg.ashr(x.exponent, _exponent(alg, 1)), root)
    return _Exact(number, a.is_infinite, alg.all(a.negative, alg.not_(a.is_zero)))


def _to_integral(alg: Algebra[T, B], a: Float[T, B], mode: str) -> _Exact[T, B]:
    x, places = _unpack(alg, a), a.format.fraction_bits
    exponent = alg.ite(alg.slt(x.exponent, _exponent(alg, places)), _exponent(alg, places), x.exponent)
    quarters = _shift_down(alg, _padded(alg, x.significand, places + 3), alg.sub(exponent, x.exponent))
    [rounding] = (each for each, name in _INTEGRAL.items() if name == mode)
    away = _rounds_away(alg, rounding, a.negative, quarters)
    whole = alg.add(alg.extract(quarters, 2, places + 1), alg.zext(alg.from_condition(away), places + 1))
    return _Exact(_Number(a.negative, exponent, whole), a.is_infinite, alg.false)


def _scaled(alg: Algebra[T, B], a: Float[T, B], power: Float[T, B]) -> _Exact[T, B]:
    x = _unpack(alg, a)
    exponent = alg.add(x.exponent, alg.resize(power.bits, _EXPONENT_BITS, signed=True))
    return _Exact(x._replace(exponent=exponent), a.is_infinite, alg.false)


def _binary_fraction(alg: Algebra[T, B], a: Float[T, B]) -> _Exact[T, B]:
    """The number, scaled to lie from a half up to one."""
    return _Exact(_normalise(alg, _unpack(alg, a))._replace(exponent=_exponent(alg, -1)), a.is_infinite, alg.false)


def _binary_exponent(alg: Algebra[T, B], a: Float[T, B], bits: int) -> T:
    """What undoes that scaling. It is zero for a zero, an infinity and a NaN."""
    exponent = alg.add(_normalise(alg, _unpack(alg, a)).exponent, _exponent(alg, 1))
    is_scaled = alg.all(a.below(a.format.infinity), alg.not_(a.is_zero))
    return alg.ite(is_scaled, alg.resize(exponent, bits, signed=True), alg.const(0, bits))


def _from_integer(alg: Algebra[T, B], format: FloatFormat, a: T, signed: bool, rounding: Rounding) -> T:
    negative = alg.negative(a) if signed else alg.false
    number = _Number(negative, _exponent(alg, alg.bits(a) - 1), alg.ite(negative, alg.neg(a), a))
    return format.pack(alg, negative, _round(alg, format, number, rounding))


def _to_integer(alg: Algebra[T, B], a: Float[T, B], bits: int) -> T:
    """Rounded toward zero. Any value will do for a number that does not fit."""
    x = _unpack(alg, a)
    significand = _padded(alg, x.significand, bits)
    width = alg.bits(significand)
    whole = alg.lshr(significand, _amount(alg, alg.sub(_exponent(alg, width - 1), x.exponent), width))
    whole = alg.ite(a.below(a.format.bias << a.format.fraction_bits), alg.const(0, bits), alg.extract(whole, 0, bits))
    return alg.ite(a.negative, alg.neg(whole), whole)


_OPERATIONS: dict[str, Callable[..., _Exact[Any, Any]]] = {
    "fadd": _add,
    "fsub": _subtract,
    "fmul": _multiply,
    "fdiv": _divide,
    "frem": _remainder,
    "fma": _fused,
    "sqrt": _square_root,
    "fpext": _convert,
    "fptrunc": _convert,
    "canonicalize": _convert,
    "ldexp": _scaled,
    "frexp": _binary_fraction,
}
