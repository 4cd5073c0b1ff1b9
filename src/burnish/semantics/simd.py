"""Arithmetic that the SIMD instruction sets share: exact results in a wider type, saturation, and lookups by index."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce

from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.table import Lane, Lanes, Result

#: The reflected polynomials of CRC-32 and of Castagnoli's CRC-32C.
CRC32, CRC32C = 0xEDB88320, 0x82F63B78


def vector(alg: Algebra[T, B], lanes: Iterable[Lane[T, B]]) -> Result[T, B]:
    return Result(tuple(lanes), alg.false)


def combined(alg: Algebra[T, B], function: Callable[..., T], *lanes: Lane[T, B]) -> Lane[T, B]:
    """A lane that is computed from these, and is poison if any of them is."""
    return Lane(function(*(lane.value for lane in lanes)), alg.any(*(lane.poison for lane in lanes)))


def groups(lanes: Lanes[T, B], size: int) -> Iterator[Lanes[T, B]]:
    return (lanes[start : start + size] for start in range(0, len(lanes), size))


def total(alg: Algebra[T, B], lanes: Iterable[Lane[T, B]]) -> Lane[T, B]:
    return combined(alg, lambda *values: reduce(alg.add, values), *lanes)


def exact(alg: Algebra[T, B], a: T, signed: bool) -> T:
    """In a signed type that holds any product of two such numbers, doubled and rounded."""
    return alg.resize(a, 2 * alg.bits(a) + 2, signed)


def shifted_down(alg: Algebra[T, B], a: T, places: int, rounds: bool = False) -> T:
    """Of a signed number with room to spare. A half is rounded up, if it `rounds`."""
    places = min(places, alg.bits(a) - 1)
    return alg.ashr(alg.add(a, alg.like(a, (rounds << places) >> 1)), alg.like(a, places))


def clamped(alg: Algebra[T, B], a: T, least: int, most: int) -> T:
    """Of a signed number."""
    low, high = alg.like(a, least), alg.like(a, most)
    return alg.ite(alg.slt(a, low), low, alg.ite(alg.slt(high, a), high, a))


def saturated(alg: Algebra[T, B], a: T, bits: int, signed: bool) -> T:
    """The number of a narrower type that is nearest to a signed one."""
    least = -(1 << bits - 1) if signed else 0
    return alg.extract(clamped(alg, a, least, least + (1 << bits) - 1), 0, bits)


def halved_sum(alg: Algebra[T, B], a: T, b: T, signed: bool, carry: int) -> T:
    bits = alg.bits(a)
    a, b = (alg.resize(each, 2 * bits, signed) for each in (a, b))
    return alg.extract(alg.add(alg.add(a, b), alg.like(a, carry)), 1, bits)


def distance(alg: Algebra[T, B], a: T, b: T, signed: bool = False) -> T:
    return alg.ite((alg.slt if signed else alg.ult)(b, a), alg.sub(a, b), alg.sub(b, a))


def carryless_product(alg: Algebra[T, B], a: T, b: T, bits: int) -> T:
    """Of two polynomials over GF(2), in a result of so many bits."""
    a, product = alg.resize(a, bits), alg.const(0, bits)
    for place in range(alg.bits(b)):
        term = alg.ite(bit(alg, b, place), alg.shl(a, alg.like(a, place)), alg.like(a, 0))
        product = alg.xor(product, term)
    return product


def checksum_step(alg: Algebra[T, B], crc: T, data: T, polynomial: int) -> T:
    """A 32-bit cyclic redundancy check after the data, lowest bit first."""
    bits = max(32, alg.bits(data))
    state = alg.xor(alg.resize(alg.resize(crc, 32), bits), alg.resize(data, bits))
    for _ in range(alg.bits(data)):
        divisor = alg.and_(alg.sext(alg.extract(state, 0, 1), bits), alg.const(polynomial, bits))
        state = alg.xor(alg.lshr(state, alg.like(state, 1)), divisor)
    return alg.resize(state, 32)


def bit(alg: Algebra[T, B], a: T, place: int) -> B:
    return alg.to_condition(alg.extract(a, place, 1))


def looked_up(alg: Algebra[T, B], table: Sequence[Lane[T, B]], index: Lane[T, B], low: int = 0) -> Lane[T, B]:
    """The entry that the index names by its bits from `low` upward. The table's length is a power of two."""
    # As a choice among conditions, its poison would take a decision diagram that is exponential in the table's length.
    poisons = alg.concat(*(alg.from_condition(lane.poison) for lane in reversed(table)))
    place = alg.resize(alg.extract(index.value, low, len(table).bit_length() - 1), len(table))
    values = [lane.value for lane in table]
    while len(values) > 1:
        is_odd, low = bit(alg, index.value, low), low + 1
        values = [alg.ite(is_odd, odd, even) for even, odd in zip(values[::2], values[1::2], strict=True)]
    return Lane(values[0], alg.any(index.poison, bit(alg, alg.lshr(poisons, place), 0)))
