"""The rarer intrinsics of LLVM 22's Language Reference: subvectors, lane masks, `clmul`, and `frexp` and its kin."""

from burnish.ir.types import IntType, Type
from burnish.semantics import simd
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.floating import NUMERIC, REWRITE_FLAGS, any_nan, fast_math, floating, rewritten, rounded
from burnish.semantics.formats import FORMATS, Float
from burnish.semantics.simd import vector
from burnish.semantics.softfloat import scale_limit
from burnish.semantics.table import (
    IMMEDIATES,
    LANEWISE,
    Lane,
    Lanes,
    Operation,
    Outcome,
    Result,
    lane_types,
    lanewise,
    whole,
)
from burnish.semantics.vectors import choose, tainted

_FACTORS = range(2, 9)


@whole("vector.extract", immediate=True)
def extract_subvector(alg: Algebra[T, B], op: Operation, lanes: Lanes[T, B]) -> Result[T, B]:
    return vector(alg, lanes[op.indices[0] :][: len(lane_types(op.type))])


@whole("vector.insert", immediate=True)
def insert_subvector(alg: Algebra[T, B], op: Operation, lanes: Lanes[T, B], part: Lanes[T, B]) -> Result[T, B]:
    [start] = op.indices
    return vector(alg, lanes[:start] + part + lanes[start + len(part) :])


@whole("vector.splice.left", "vector.splice.right", immediate=True)
def splice(alg: Algebra[T, B], op: Operation, first: Lanes[T, B], second: Lanes[T, B]) -> Result[T, B]:
    start = op.indices[0] if op.name.endswith("left") else len(first) - op.indices[0]
    return vector(alg, (first + second)[start : start + len(first)])


@whole(*(f"vector.interleave{factor}" for factor in _FACTORS))
def interleave(alg: Algebra[T, B], op: Operation, *operands: Lanes[T, B]) -> Result[T, B]:
    return vector(alg, (lane for row in zip(*operands, strict=True) for lane in row))


@whole(*(f"vector.deinterleave{factor}" for factor in _FACTORS))
def deinterleave(alg: Algebra[T, B], op: Operation, lanes: Lanes[T, B]) -> Result[T, B]:
    factor = int(op.name[-1])
    return vector(alg, (lane for start in range(factor) for lane in lanes[start::factor]))


@whole("stepvector")
def steps(alg: Algebra[T, B], op: Operation) -> Result[T, B]:
    return vector(alg, (Lane(alg.const(place, op.bits), alg.false) for place in range(len(lane_types(op.type)))))


@whole("get.active.lane.mask")
def active_lanes(alg: Algebra[T, B], op: Operation, base: Lanes[T, B], limit: Lanes[T, B]) -> Result[T, B]:
    """Whether `base + lane < limit`, in numbers that do not wrap."""
    (first, end), poison = (base[0].value, limit[0].value), alg.any(base[0].poison, limit[0].poison)

    def is_active(place: int) -> B:
        if place >> alg.bits(first):
            return alg.false
        return alg.all(alg.ult(first, end), alg.ult(alg.like(first, place), alg.sub(end, first)))

    return vector(alg, (Lane(alg.from_condition(is_active(at)), poison) for at in range(len(lane_types(op.type)))))


@whole("experimental.cttz.elts", immediate=True)
def leading_zero_lanes(alg: Algebra[T, B], op: Operation, lanes: Lanes[T, B]) -> Result[T, B]:
    count = alg.const(len(lanes), op.bits)
    for place, lane in reversed(list(enumerate(lanes))):
        count = alg.ite(alg.nonzero(lane.value), alg.const(place, op.bits), count)
    is_empty = alg.all(*(alg.equals(lane.value, 0) for lane in lanes)) if op.indices[0] else alg.false
    poison = alg.any(is_empty, *(lane.poison for lane in lanes))
    return Result((Lane(count, poison),), alg.true if len(lanes) >> op.bits else alg.false)


@whole("experimental.vector.extract.last.active")
def last_active(
    alg: Algebra[T, B], op: Operation, lanes: Lanes[T, B], mask: Lanes[T, B], otherwise: Lanes[T, B]
) -> Result[T, B]:
    [found] = otherwise
    for lane, is_on in zip(lanes, mask, strict=True):
        found = choose(alg, alg.to_condition(is_on.value), lane, found)
    return vector(alg, [tainted(alg, found, alg.any(*(each.poison for each in mask)))])


@lanewise("clmul", commutative=True)
def carryless_multiply(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(simd.carryless_product(alg, a, b, op.bits))


@floating("fptrunc.round")
def narrow_with_rounding(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    return Outcome(any_nan(alg, op.type, rounded(alg, op, "fptrunc", a), [Float(alg, op.operand_types[0], a)]))


IMMEDIATES.add("fptrunc.round")


@floating("ldexp")
def scale(alg: Algebra[T, B], op: Operation, a: T, power: T) -> Outcome[T, B]:
    limit = scale_limit(FORMATS[op.type.scalar])
    power = simd.clamped(alg, alg.resize(power, max(alg.bits(power), 32), signed=True), -limit, limit)
    value = rounded(alg, op, "ldexp", a, alg.resize(power, op.bits, signed=True))
    return Outcome(any_nan(alg, op.type, value, [Float(alg, op.type, a)]))


def _on(type: Type, result: Type | None = None, name: str = "") -> Operation:
    return Operation(name, result or type, (type,))


@floating("lround", "llround", "lrint", "llrint")
def nearest_integer(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    """What does not fit gives any value."""
    type = op.operand_types[0].scalar
    integral = rounded(alg, _on(type), "round" if op.name.endswith("round") else "rint", a)
    value, is_outside, _ = LANEWISE["fptosi"](alg, _on(type, op.type.scalar, "fptosi"), integral)
    assert is_outside is not None
    native = alg.ite(is_outside, alg.signed_min(value), value)
    return Outcome(alg.vary(native, "integer out of range", op.bits, lambda choice: alg.ite(is_outside, choice, value)))


def _fraction_and_exponent(alg: Algebra[T, B], type: Type, second: Type, a: Float[T, B]) -> tuple[T, T]:
    """The exponent of an infinity or a NaN is any number."""
    assert isinstance(second, IntType)
    exponent, is_finite = rounded(alg, _on(type, second), "frexp", a.bits), a.below(a.format.infinity)
    exponent = alg.vary(exponent, "exponent", second.bits, lambda choice: alg.ite(is_finite, exponent, choice))
    return any_nan(alg, type, rounded(alg, _on(type), "frexp", a.bits), [a]), exponent


def _fraction_and_whole(alg: Algebra[T, B], type: Type, second: Type, a: Float[T, B]) -> tuple[T, T]:
    integral = rounded(alg, _on(type), "ftrunc", a.bits)
    rest = alg.ite(a.is_infinite, alg.like(integral, 0), rounded(alg, _on(type), "fsub", a.bits, integral))
    fraction = Float(alg, type, rest).with_sign(a.negative)
    return any_nan(alg, type, fraction, [a]), any_nan(alg, type, integral, [a])


@whole("frexp", "modf")
def split(alg: Algebra[T, B], op: Operation, lanes: Lanes[T, B]) -> Result[T, B]:
    """Each number in two parts. The result has all the first parts, and then all the second."""
    types = lane_types(op.type)[0], lane_types(op.type)[-1]
    parts_of = _fraction_and_exponent if op.name == "frexp" else _fraction_and_whole
    columns: tuple[list[Lane[T, B]], ...] = ([], [])
    for lane in lanes:
        value, poison = fast_math(alg, op.flags, types[0], lane)
        for place, part in enumerate(parts_of(alg, *types, Float(alg, types[0], value))):
            if op.flags & REWRITE_FLAGS:
                part = rewritten(alg, op._replace(name=f"{op.name} {place}"), part, [lane.value])
            columns[place].append(fast_math(alg, op.flags, types[place], Lane(part, poison)))
    return vector(alg, columns[0] + columns[1])


NUMERIC.update(["frexp", "modf"])
