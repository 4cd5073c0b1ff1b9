"""IEEE 754 and x87 formats, and the fields and classes of a bit pattern in one."""

from enum import StrEnum
from functools import cached_property
from typing import Generic, NamedTuple

from burnish.ir.types import BFLOAT, DOUBLE, FLOAT, FP128, HALF, X86_FP80, Type
from burnish.semantics.algebra import Algebra, B, T


class Rounding(StrEnum):
    """The rounding modes, as LLVM spells them after `round.`."""

    NEAREST = "tonearest"
    NEAREST_AWAY = "tonearestaway"
    DOWN = "downward"
    UP = "upward"
    TO_ZERO = "towardzero"


class FloatFormat(NamedTuple):
    exponent_bits: int
    #: Without the leading one.
    fraction_bits: int
    #: The x87 format stores the leading one, between the exponent and the fraction.
    stores_one: bool = False

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def infinity(self) -> int:
        """As a magnitude: exponent and fraction, with no sign and no stored one."""
        return (1 << self.exponent_bits) - 1 << self.fraction_bits

    @property
    def quiet_bit(self) -> int:
        return 1 << self.fraction_bits - 1

    def magnitude(self, alg: Algebra[T, B], value: int) -> T:
        return alg.const(value, self.exponent_bits + self.fraction_bits)

    def pack(self, alg: Algebra[T, B], negative: B, magnitude: T) -> T:
        sign = alg.from_condition(negative)
        if not self.stores_one:
            return alg.concat(sign, magnitude)
        exponent = alg.extract(magnitude, self.fraction_bits, self.exponent_bits)
        one = alg.from_condition(alg.nonzero(exponent))
        return alg.concat(sign, exponent, one, alg.extract(magnitude, 0, self.fraction_bits))


#: `ppc_fp128` is absent: it is a pair of doubles, whose arithmetic LLVM does not define.
FORMATS: dict[Type, FloatFormat] = {
    HALF: FloatFormat(5, 10),
    BFLOAT: FloatFormat(8, 7),
    FLOAT: FloatFormat(8, 23),
    DOUBLE: FloatFormat(11, 52),
    X86_FP80: FloatFormat(15, 63, stores_one=True),
    FP128: FloatFormat(15, 112),
}


class Float(Generic[T, B]):
    """A bit pattern seen as a number. Each property is built when first asked for."""

    def __init__(self, alg: Algebra[T, B], type: Type, bits: T) -> None:
        self.alg, self.format, self.bits = alg, FORMATS[type.scalar], bits

    @cached_property
    def negative(self) -> B:
        return self.alg.to_condition(self.alg.extract(self.bits, self.alg.bits(self.bits) - 1, 1))

    @cached_property
    def magnitude(self) -> T:
        """Exponent and fraction. Magnitudes are ordered as unsigned integers, with the NaNs above infinity."""
        alg, format = self.alg, self.format
        if not format.stores_one:
            return alg.extract(self.bits, 0, alg.bits(self.bits) - 1)
        exponent = alg.extract(self.bits, format.fraction_bits + 1, format.exponent_bits)
        has_one = alg.to_condition(alg.extract(self.bits, format.fraction_bits, 1))
        # The x87 reads a pseudo-denormal as the least normal exponent, and a missing one as invalid.
        raised = alg.ite(alg.all(has_one, alg.equals(exponent, 0)), alg.like(exponent, 1), exponent)
        return alg.ite(
            alg.any(has_one, alg.equals(exponent, 0)),
            alg.concat(raised, alg.extract(self.bits, 0, format.fraction_bits)),
            format.magnitude(alg, format.infinity | format.quiet_bit),
        )

    @cached_property
    def fraction(self) -> T:
        return self.alg.extract(self.magnitude, 0, self.format.fraction_bits)

    @cached_property
    def biased_exponent(self) -> T:
        return self.alg.extract(self.magnitude, self.format.fraction_bits, self.format.exponent_bits)

    @cached_property
    def is_zero(self) -> B:
        return self.alg.equals(self.magnitude, 0)

    @cached_property
    def is_infinite(self) -> B:
        return self.alg.equals(self.magnitude, self.format.infinity)

    @cached_property
    def is_nan(self) -> B:
        return self.alg.not_(self.below(self.format.infinity + 1))

    @cached_property
    def is_signalling(self) -> B:
        return self.alg.all(self.is_nan, self.below(self.format.infinity | self.format.quiet_bit))

    def below(self, magnitude: int) -> B:
        return self.alg.ult(self.magnitude, self.format.magnitude(self.alg, magnitude))

    def with_sign(self, negative: B) -> T:
        alg = self.alg
        return alg.concat(alg.from_condition(negative), alg.extract(self.bits, 0, alg.bits(self.bits) - 1))

    def precedes(self, other: "Float[T, B]") -> B:
        """The order of numbers, with -0 before +0."""
        alg = self.alg
        return alg.branch(
            self.negative,
            alg.any(alg.not_(other.negative), alg.ult(other.magnitude, self.magnitude)),
            alg.all(alg.not_(other.negative), alg.ult(self.magnitude, other.magnitude)),
        )

    def nan_in(self, format: FloatFormat, quieted: bool) -> T:
        """The magnitude of the NaN of `format` that has the leading bits of this NaN's payload."""
        alg, spare = self.alg, format.fraction_bits - self.format.fraction_bits
        if spare > 0:
            payload = alg.concat(self.fraction, alg.const(0, spare))
        else:
            payload = alg.extract(self.fraction, -spare, format.fraction_bits)
        quiet = alg.or_(payload, alg.like(payload, format.quiet_bit))
        fraction = quiet if quieted else alg.ite(alg.equals(payload, 0), quiet, payload)
        return alg.concat(alg.const(-1, format.exponent_bits), fraction)
