"""The integer and table intrinsics of AArch64's NEON and CRC32, as the Arm Architecture Reference Manual defines them.

A mnemonic begins with `s` for signed or `u` for unsigned; then `q` saturates, `r` rounds, `d` doubles, `h` halves, and
a final `n` narrows. A lane is poison just where a lane that it is computed from is. The sticky flag that saturation
sets is not modelled, as in LLVM.
"""

from functools import partial, reduce

from burnish.ir.types import IntType
from burnish.semantics import simd
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.operations import apply
from burnish.semantics.simd import combined, exact, groups, saturated, vector
from burnish.semantics.table import LANEWISE, Lane, Lanes, Operation, Outcome, Result, lanewise, whole
from burnish.semantics.vectors import choose, tainted

_GENERIC = {f"{sign}{name}": f"{sign}{name}" for sign in "su" for name in ("min", "max")}
_GENERIC |= {f"{sign}q{name}": f"{sign}{name}.sat" for sign in "su" for name in ("add", "sub")} | {"abs": "abs"}


def _named(mnemonics: str) -> list[str]:
    return [f"aarch64.neon.{mnemonic}" for mnemonic in mnemonics.split()]


def _both_signs(stems: str) -> list[str]:
    return _named(" ".join(sign + stem for sign in "su" for stem in stems.split()))


def _mnemonic(op: Operation) -> str:
    return op.name.rpartition(".")[2]


def _is_signed(op: Operation) -> bool:
    return _mnemonic(op).startswith("s")


@lanewise(*_named(" ".join(_GENERIC)))
def generic(alg: Algebra[T, B], op: Operation, *operands: T) -> Outcome[T, B]:
    name = _GENERIC[_mnemonic(op)]
    return LANEWISE[name](alg, op._replace(name=name), *operands)


@lanewise(*_both_signs("hadd rhadd"), commutative=True)
def average(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(simd.halved_sum(alg, a, b, _is_signed(op), carry=_mnemonic(op).endswith("rhadd")))


@lanewise(*_both_signs("hsub"))
def halved_difference(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(alg.extract(alg.sub(exact(alg, a, _is_signed(op)), exact(alg, b, _is_signed(op))), 1, op.bits))


@lanewise(*_both_signs("abd"), commutative=True)
def distance(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(simd.distance(alg, a, b, _is_signed(op)))


@lanewise(*_named("suqadd usqadd"))
def mixed_sum(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    """The second operand has the other signedness."""
    signed = _is_signed(op)
    return Outcome(saturated(alg, alg.add(exact(alg, a, signed), exact(alg, b, not signed)), op.bits, signed))


@lanewise(*_named("sqabs sqneg"))
def saturating_negation(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    negated = alg.ite(alg.eq(a, alg.signed_min(a)), alg.invert(a), alg.neg(a))
    return Outcome(negated if _mnemonic(op) == "sqneg" else alg.ite(alg.negative(a), negated, a))


@lanewise(*_named("cls"))
def leading_sign_bits(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    return Outcome(alg.sub(alg.leading_zeros(alg.ite(alg.negative(a), alg.invert(a), a)), alg.like(a, 1)))


@lanewise(*_both_signs("mull"), commutative=True)
def long_product(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(alg.mul(alg.resize(a, op.bits, _is_signed(op)), alg.resize(b, op.bits, _is_signed(op))))


@lanewise(*_named("pmul pmull"), commutative=True)
def polynomial_product(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(simd.carryless_product(alg, a, b, op.bits))


@lanewise(*_named("sqdmull sqdmulh sqrdmulh"), commutative=True)
def doubled_product(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    product = alg.mul(exact(alg, a, True), exact(alg, b, True))
    doubled = alg.add(product, product)
    if _mnemonic(op).endswith("h"):
        doubled = simd.shifted_down(alg, doubled, op.bits, rounds=_mnemonic(op) == "sqrdmulh")
    return Outcome(saturated(alg, doubled, op.bits, True))


@lanewise(*_named("raddhn rsubhn"))
def rounded_high_half(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    whole = alg.add(a, b) if _mnemonic(op) == "raddhn" else alg.sub(a, b)
    return Outcome(alg.extract(alg.add(whole, alg.like(whole, 1 << op.bits - 1)), op.bits, op.bits))


@lanewise(*_named("sqxtn uqxtn sqxtun"))
@lanewise(*_named("rshrn sqshrn uqshrn sqshrun sqrshrn uqrshrn sqrshrun"), immediate=True)
def narrow(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    """After a shift to the right, if it has an immediate. With `un`, the result is unsigned."""
    name, signed = _mnemonic(op), _is_signed(op)
    wide = simd.shifted_down(alg, exact(alg, a, signed), sum(op.indices), rounds="rshr" in name)
    if "q" not in name:
        return Outcome(alg.extract(wide, 0, op.bits))
    return Outcome(saturated(alg, wide, op.bits, signed and not name.endswith("un")))


@lanewise(*_both_signs("shl rshl qshl qrshl"), *_named("sqshlu"))
def shift(alg: Algebra[T, B], op: Operation, a: T, count: T) -> Outcome[T, B]:
    """By the signed low byte of the count, and to the right if that is negative."""
    name, signed = _mnemonic(op), _is_signed(op)
    wide = exact(alg, a, signed)
    amount = alg.resize(alg.resize(count, 8), alg.bits(wide), signed=True)
    amount, one = simd.clamped(alg, amount, -op.bits - 1, op.bits), alg.like(wide, 1)
    half = alg.shl(one, alg.invert(amount)) if "rshl" in name else alg.like(wide, 0)
    moved = alg.ite(alg.negative(amount), alg.ashr(alg.add(wide, half), alg.neg(amount)), alg.shl(wide, amount))
    if "q" not in name:
        return Outcome(alg.extract(moved, 0, op.bits))
    return Outcome(saturated(alg, moved, op.bits, signed and name != "sqshlu"))


@lanewise(*_named("vsli vsri"), immediate=True)
def shift_and_insert(alg: Algebra[T, B], op: Operation, into: T, a: T) -> Outcome[T, B]:
    if op.indices[0] >= op.bits:
        return Outcome(into)
    move, places = alg.shl if _mnemonic(op) == "vsli" else alg.lshr, alg.like(a, op.indices[0])
    return Outcome(alg.or_(alg.and_(into, alg.invert(move(alg.like(a, -1), places))), move(a, places)))


@whole(*_named("addp"), *_both_signs("minp maxp"))
def pairwise(alg: Algebra[T, B], op: Operation, left: Lanes[T, B], right: Lanes[T, B]) -> Result[T, B]:
    lanes = left + right
    return apply(alg, op._replace(name=_mnemonic(op).removesuffix("p")), [lanes[::2], lanes[1::2]])


def _widened(alg: Algebra[T, B], op: Operation, lanes: Lanes[T, B], bits: int) -> Lanes[T, B]:
    return tuple(Lane(alg.resize(value, bits, _is_signed(op)), poison) for value, poison in lanes)


@whole(*_both_signs("addlp"))
def long_pairs(alg: Algebra[T, B], op: Operation, lanes: Lanes[T, B]) -> Result[T, B]:
    return vector(alg, (simd.total(alg, pair) for pair in groups(_widened(alg, op, lanes, op.bits), 2)))


@whole(*_both_signs("addv addlv minv maxv"))
def across(alg: Algebra[T, B], op: Operation, lanes: Lanes[T, B]) -> Result[T, B]:
    """LLVM's result has at least 32 bits. Above a sum or a signed number that has fewer, it may hold anything."""
    name = _mnemonic(op).removesuffix("v")
    type = IntType(alg.bits(lanes[0].value) * (2 if name.endswith("l") else 1))
    reduction = Operation(f"vector.reduce.{'add' if 'add' in name else name}", type, ())
    [(value, poison)] = apply(alg, reduction, [_widened(alg, op, lanes, type.bits)]).lanes
    result = alg.resize(value, op.bits)
    if (_is_signed(op) or name == "uadd") and op.bits > type.bits:
        upper = alg.extract(result, type.bits, op.bits - type.bits)
        result = alg.concat(alg.approximate(f"upper bits of {op.name}", upper, *(lane.value for lane in lanes)), value)
    return vector(alg, [Lane(result, poison)])


@whole(*_both_signs("dot"))
def dot_product(alg: Algebra[T, B], op: Operation, sums: Lanes[T, B], *factors: Lanes[T, B]) -> Result[T, B]:
    pairs = zip(*(_widened(alg, op, lanes, op.bits) for lanes in factors), strict=True)
    products = tuple(combined(alg, alg.mul, *pair) for pair in pairs)
    return vector(alg, (simd.total(alg, (start, *four)) for start, four in zip(sums, groups(products, 4), strict=True)))


@whole(*_named("tbl1 tbl2 tbl3 tbl4 tbx1 tbx2 tbx3 tbx4"))
def table_lookup(alg: Algebra[T, B], op: Operation, *operands: Lanes[T, B]) -> Result[T, B]:
    """An index beyond the table gives zero, or for `tbx` the lane of the first operand."""
    *registers, indices = operands
    is_extension = _mnemonic(op).startswith("tbx")
    defaults = registers.pop(0) if is_extension else (Lane(alg.const(0, 8), alg.false),) * len(indices)

    def entry(index: Lane[T, B], found: Lane[T, B], number: int) -> Lane[T, B]:
        is_here = alg.equals(alg.extract(index.value, 4, 4), number)
        return choose(alg, is_here, simd.looked_up(alg, registers[number], index), found)

    lanes = (
        reduce(partial(entry, index), range(len(registers)), tainted(alg, default, index.poison))
        for index, default in zip(indices, defaults, strict=True)
    )
    return vector(alg, lanes)


_CHECKED_BITS = {"b": 8, "h": 16, "w": 32, "x": 64}


@lanewise(*(f"aarch64.crc32{kind}{size}" for kind in ("", "c") for size in _CHECKED_BITS))
def checksum(alg: Algebra[T, B], op: Operation, crc: T, data: T) -> Outcome[T, B]:
    polynomial = simd.CRC32C if op.name[-2] == "c" else simd.CRC32
    return Outcome(simd.checksum_step(alg, crc, alg.resize(data, _CHECKED_BITS[op.name[-1]]), polynomial))
