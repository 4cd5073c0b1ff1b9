"""The integer and shuffle intrinsics of SSE to AVX2, BMI and CRC32, as Intel's manual defines them.

Clang's headers write all others of these kinds as plain IR. LLVM does not say when these give poison, so a lane is
poison just where a lane that it is computed from is. Most AVX2 instructions treat each 128-bit half by itself.
"""

from collections.abc import Iterator
from functools import partial, reduce

from burnish.semantics import simd
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.operations import apply
from burnish.semantics.simd import combined, groups, vector
from burnish.semantics.table import Lane, Lanes, Operation, Outcome, Result, lanewise, whole
from burnish.semantics.vectors import choose, tainted


def _named(*names: str) -> list[str]:
    return [f"x86.{name}" for name in names]


def _widths(extension: str, mnemonics: str, suffix: str = "") -> list[str]:
    """Each instruction's 128-bit form in that extension, and its 256-bit form in AVX2."""
    return [name for each in mnemonics.split() for name in _named(f"{extension}.{each}{suffix}", f"avx2.{each}")]


def _also_256(*names: str) -> list[str]:
    return _named(*names, *(f"{name}.256" for name in names))


def _mnemonic(op: Operation) -> str:
    return op.name.split(".")[2]


def _halves(alg: Algebra[T, B], *operands: Lanes[T, B]) -> Iterator[tuple[Lanes[T, B], ...]]:
    """The operands' lanes within each 128 bits."""
    return zip(*(groups(lanes, 128 // alg.bits(lanes[0].value)) for lanes in operands), strict=True)


def _shifted(alg: Algebra[T, B], op: Operation, a: T, count: T) -> T:
    """A count of the width or more shifts every bit out."""
    is_within, amount = alg.ult(count, alg.like(count, op.bits)), alg.resize(count, op.bits)
    if _mnemonic(op).startswith("psra"):
        return alg.ashr(a, alg.ite(is_within, amount, alg.like(a, op.bits - 1)))
    shift = alg.shl if _mnemonic(op).startswith("psll") else alg.lshr
    return alg.ite(is_within, shift(a, amount), alg.like(a, 0))


@whole(*_widths("sse2", "psll.w psll.d psll.q psrl.w psrl.d psrl.q psra.w psra.d"))
@whole(*_widths("sse2", "pslli.w pslli.d pslli.q psrli.w psrli.d psrli.q psrai.w psrai.d"))
def shift_all(alg: Algebra[T, B], op: Operation, lanes: Lanes[T, B], counts: Lanes[T, B]) -> Result[T, B]:
    """By one count: a number, or the low 64 bits of a vector."""
    count = combined(alg, alg.concat, *reversed(counts[: 64 // op.bits]))
    return vector(alg, (combined(alg, partial(_shifted, alg, op), lane, count) for lane in lanes))


@lanewise(*_also_256("avx2.psllv.d", "avx2.psllv.q", "avx2.psrlv.d", "avx2.psrlv.q", "avx2.psrav.d"))
def shift_each(alg: Algebra[T, B], op: Operation, a: T, count: T) -> Outcome[T, B]:
    return Outcome(_shifted(alg, op, a, count))


@lanewise(*_widths("sse2", "pavg.b pavg.w"), commutative=True)
def average(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(simd.halved_sum(alg, a, b, signed=False, carry=1))


@lanewise(*_widths("sse2", "pmulh.w pmulhu.w"), commutative=True)
def multiply_high(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    a, b = (alg.resize(each, 32, signed=_mnemonic(op) == "pmulh") for each in (a, b))
    return Outcome(alg.extract(alg.mul(a, b), 16, 16))


@lanewise(*_widths("ssse3", "pmul.hr.sw", ".128"), commutative=True)
def multiply_rounding(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    product = alg.mul(alg.sext(a, 32), alg.sext(b, 32))
    return Outcome(alg.extract(alg.add(product, alg.like(product, 1 << 14)), 15, 16))


@lanewise(*_widths("ssse3", "psign.b psign.w psign.d", ".128"))
def apply_sign(alg: Algebra[T, B], op: Operation, a: T, sign: T) -> Outcome[T, B]:
    return Outcome(alg.ite(alg.negative(sign), alg.neg(a), alg.ite(alg.equals(sign, 0), alg.like(a, 0), a)))


@whole(*_widths("sse2", "pmadd.wd"), *_widths("ssse3", "pmadd.ub.sw", ".128"))
def multiply_add(alg: Algebra[T, B], op: Operation, left: Lanes[T, B], right: Lanes[T, B]) -> Result[T, B]:
    """Of bytes, the left ones are unsigned and the sum saturates."""
    is_words = op.bits == 32

    def product(a: T, b: T) -> T:
        return alg.mul(alg.resize(a, 32, signed=is_words), alg.sext(b, 32))

    products = tuple(combined(alg, product, *pair) for pair in zip(left, right, strict=True))
    sums = [simd.total(alg, pair) for pair in groups(products, 2)]
    return vector(alg, sums if is_words else (Lane(simd.saturated(alg, a, 16, True), poison) for a, poison in sums))


def _summed_distances(alg: Algebra[T, B], bits: int, left: Lanes[T, B], right: Lanes[T, B]) -> Lane[T, B]:
    def distance(a: T, b: T) -> T:
        return alg.zext(simd.distance(alg, a, b), bits)

    return simd.total(alg, (combined(alg, distance, *pair) for pair in zip(left, right, strict=True)))


@whole(*_widths("sse2", "psad.bw"))
def sum_of_distances(alg: Algebra[T, B], op: Operation, left: Lanes[T, B], right: Lanes[T, B]) -> Result[T, B]:
    return vector(alg, map(partial(_summed_distances, alg, 64), groups(left, 8), groups(right, 8)))


@whole(*_widths("sse41", "mpsadbw"), immediate=True)
def sliding_distances(alg: Algebra[T, B], op: Operation, left: Lanes[T, B], right: Lanes[T, B]) -> Result[T, B]:
    lanes = []
    for half, (a, b) in enumerate(_halves(alg, left, right)):
        control = op.indices[0] >> 3 * half
        window, block = a[control & 4 :], b[4 * (control & 3) :][:4]
        lanes += [_summed_distances(alg, 16, window[start : start + 4], block) for start in range(8)]
    return vector(alg, lanes)


@whole(*_widths("sse2", "packsswb packssdw packuswb", ".128"), *_widths("sse41", "packusdw"))
def pack(alg: Algebra[T, B], op: Operation, left: Lanes[T, B], right: Lanes[T, B]) -> Result[T, B]:
    signed = _mnemonic(op).startswith("packss")
    wide = (lane for a, b in _halves(alg, left, right) for lane in a + b)
    return vector(alg, (Lane(simd.saturated(alg, a, op.bits, signed), poison) for a, poison in wide))


@whole(*_widths("ssse3", "phadd.w phadd.d phadd.sw phsub.w phsub.d phsub.sw", ".128"))
def horizontal(alg: Algebra[T, B], op: Operation, left: Lanes[T, B], right: Lanes[T, B]) -> Result[T, B]:
    name = _mnemonic(op).removeprefix("ph")
    lanes = tuple(lane for a, b in _halves(alg, left, right) for lane in a + b)
    return apply(alg, op._replace(name=f"s{name}.sat" if ".sw" in op.name else name), [lanes[::2], lanes[1::2]])


@whole("x86.sse41.phminposuw")
def least_and_its_place(alg: Algebra[T, B], op: Operation, words: Lanes[T, B]) -> Result[T, B]:
    least, place, zero = words[0].value, alg.const(0, 16), Lane(alg.const(0, 16), alg.false)
    for index, (word, _) in enumerate(words[1:], 1):
        is_less = alg.ult(word, least)
        least, place = alg.ite(is_less, word, least), alg.ite(is_less, alg.const(index, 16), place)
    poison = alg.any(*(word.poison for word in words))
    return vector(alg, [Lane(least, poison), Lane(place, poison), *[zero] * 6])


@whole(*_widths("ssse3", "pshuf.b", ".128"))
def shuffle_bytes(alg: Algebra[T, B], op: Operation, table: Lanes[T, B], indices: Lanes[T, B]) -> Result[T, B]:
    def entry(half: Lanes[T, B], index: Lane[T, B]) -> Lane[T, B]:
        zero = Lane(alg.const(0, 8), index.poison)
        return choose(alg, alg.negative(index.value), zero, simd.looked_up(alg, half, index))

    return vector(alg, (entry(half, index) for half, own in _halves(alg, table, indices) for index in own))


@whole(*_also_256("avx.vpermilvar.ps", "avx.vpermilvar.pd"))
def permute_halves(alg: Algebra[T, B], op: Operation, table: Lanes[T, B], indices: Lanes[T, B]) -> Result[T, B]:
    """A double is chosen by bit 1 of its index."""
    halves, low = _halves(alg, table, indices), int(op.bits == 64)
    return vector(alg, (simd.looked_up(alg, half, index, low) for half, own in halves for index in own))


@whole(*_named("avx2.permd", "avx2.permps"))
def permute(alg: Algebra[T, B], op: Operation, table: Lanes[T, B], indices: Lanes[T, B]) -> Result[T, B]:
    return vector(alg, (simd.looked_up(alg, table, index) for index in indices))


@whole(*_widths("sse41", "pblendvb"), *_named("sse41.blendvps", "sse41.blendvpd"))
@whole(*_named("avx.blendv.ps.256", "avx.blendv.pd.256"))
def blend(alg: Algebra[T, B], op: Operation, clear: Lanes[T, B], set: Lanes[T, B], mask: Lanes[T, B]) -> Result[T, B]:
    lanes = zip(clear, set, mask, strict=True)
    return vector(alg, (tainted(alg, choose(alg, alg.negative(sign), b, a), poison) for a, b, (sign, poison) in lanes))


@whole("x86.sse41.insertps", immediate=True)
def insert_float(alg: Algebra[T, B], op: Operation, into: Lanes[T, B], origin: Lanes[T, B]) -> Result[T, B]:
    [control], lanes, zero = op.indices, list(into), Lane(alg.const(0, 32), alg.false)
    lanes[control >> 4 & 3] = origin[control >> 6]
    return vector(alg, (zero if control >> place & 1 else lane for place, lane in enumerate(lanes)))


def _sign(alg: Algebra[T, B], a: T) -> T:
    return alg.from_condition(alg.negative(a))


@whole(*_widths("sse2", "pmovmskb", ".128"), *_named("sse.movmsk.ps", "sse2.movmsk.pd"))
@whole(*_named("avx.movmsk.ps.256", "avx.movmsk.pd.256"))
def sign_mask(alg: Algebra[T, B], op: Operation, lanes: Lanes[T, B]) -> Result[T, B]:
    def gathered(*values: T) -> T:
        return alg.resize(alg.concat(*(_sign(alg, value) for value in reversed(values))), 32)

    return vector(alg, [combined(alg, gathered, *lanes)])


_FLAGS = ("z", "c", "nzc")


@whole(*(name for flag in _FLAGS for name in _named(f"sse41.ptest{flag}", f"avx.ptest{flag}.256")))
@whole(*(name for flag in _FLAGS for name in _also_256(f"avx.vtest{flag}.ps", f"avx.vtest{flag}.pd")))
def bit_test(alg: Algebra[T, B], op: Operation, left: Lanes[T, B], right: Lanes[T, B]) -> Result[T, B]:
    """Whether the right's bits miss the left's (z), lie within them (c), or neither. Of floats only signs count."""
    kind, _, flag = _mnemonic(op).partition("test")
    a, b = ([lane.value if kind == "p" else _sign(alg, lane.value) for lane in lanes] for lanes in (left, right))
    misses, is_within = (
        alg.equals(reduce(alg.or_, map(alg.and_, masks, b)), 0) for masks in (a, [alg.invert(each) for each in a])
    )
    holds = {"z": misses, "c": is_within, "nzc": alg.not_(alg.any(misses, is_within))}[flag]
    poison = alg.any(*(lane.poison for lane in left + right))
    return vector(alg, [Lane(alg.zext(alg.from_condition(holds), 32), poison)])


@whole("x86.pclmulqdq", immediate=True)
def carryless_multiply(alg: Algebra[T, B], op: Operation, left: Lanes[T, B], right: Lanes[T, B]) -> Result[T, B]:
    [control] = op.indices
    multiply = partial(simd.carryless_product, alg, bits=128)
    product, poison = combined(alg, multiply, left[control & 1], right[control >> 4 & 1])
    return vector(alg, (Lane(alg.extract(product, low, 64), poison) for low in (0, 64)))


@lanewise(*(f"x86.sse42.crc32.{widths}" for widths in ("32.8", "32.16", "32.32", "64.64")))
def checksum(alg: Algebra[T, B], op: Operation, crc: T, data: T) -> Outcome[T, B]:
    return Outcome(alg.resize(simd.checksum_step(alg, crc, data, simd.CRC32C), op.bits))


def _bmi(mnemonic: str) -> list[str]:
    return _named(f"bmi.{mnemonic}.32", f"bmi.{mnemonic}.64")


def _byte(alg: Algebra[T, B], control: T, low: int) -> T:
    return alg.zext(alg.extract(control, low, 8), alg.bits(control))


def _low_bits(alg: Algebra[T, B], a: T, count: T) -> T:
    kept = alg.and_(a, alg.invert(alg.shl(alg.like(a, -1), count)))
    return alg.ite(alg.ult(count, alg.like(a, alg.bits(a))), kept, a)


@lanewise(*_bmi("bzhi"))
def zero_high_bits(alg: Algebra[T, B], op: Operation, a: T, control: T) -> Outcome[T, B]:
    return Outcome(_low_bits(alg, a, _byte(alg, control, 0)))


@lanewise(*_bmi("bextr"))
def extract_field(alg: Algebra[T, B], op: Operation, a: T, control: T) -> Outcome[T, B]:
    start = _byte(alg, control, 0)
    field = alg.ite(alg.ult(start, alg.like(a, op.bits)), alg.lshr(a, start), alg.like(a, 0))
    return Outcome(_low_bits(alg, field, _byte(alg, control, 8)))


def _ranks(alg: Algebra[T, B], mask: T) -> Iterator[tuple[T, T]]:
    """For each place, its bit of the mask, and how far that lies above its rank among the bits that are set."""
    for place in range(alg.bits(mask)):
        clear_below = alg.and_(alg.invert(mask), alg.like(mask, (1 << place) - 1))
        yield alg.and_(mask, alg.like(mask, 1 << place)), alg.popcount(clear_below)


@lanewise(*_bmi("pext"))
def extract_bits(alg: Algebra[T, B], op: Operation, a: T, mask: T) -> Outcome[T, B]:
    return Outcome(reduce(alg.or_, (alg.lshr(alg.and_(a, bit), gap) for bit, gap in _ranks(alg, mask))))


@lanewise(*_bmi("pdep"))
def deposit_bits(alg: Algebra[T, B], op: Operation, a: T, mask: T) -> Outcome[T, B]:
    return Outcome(reduce(alg.or_, (alg.and_(alg.shl(a, gap), bit) for bit, gap in _ranks(alg, mask))))


@whole(*_named("addcarry.32", "addcarry.64", "subborrow.32", "subborrow.64"))
def with_carry(alg: Algebra[T, B], op: Operation, *operands: Lanes[T, B]) -> Result[T, B]:
    """From a carry and two numbers, the next carry and the result."""
    [carry], [a], [b] = operands
    bits, step = alg.bits(a.value), alg.add if "addcarry" in op.name else alg.sub
    parts = a.value, b.value, alg.from_condition(alg.nonzero(carry.value))
    wide, poison = reduce(step, (alg.zext(part, bits + 1) for part in parts)), alg.any(carry.poison, a.poison, b.poison)
    return vector(alg, [Lane(alg.zext(alg.extract(wide, bits, 1), 8), poison), Lane(alg.resize(wide, bits), poison)])
