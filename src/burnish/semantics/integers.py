"""Integer instructions and intrinsics, as LLVM 22's Language Reference defines them."""

from collections.abc import Callable

from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.table import Lane, Lanes, Operation, Outcome, Result, lanewise, whole

#: Their second argument makes the result poison for the least integer, or for zero.
EDGE_FLAGGED = frozenset(["abs", "ctlz", "cttz"])
#: The flag that stands for that argument when it is true.
EDGE_POISON = "edge_poison"
WITH_OVERFLOW = tuple(f"{sign}{name}.with.overflow" for sign in "us" for name in ("add", "sub", "mul"))


def _flagged(alg: Algebra[T, B], op: Operation, **conditions: Callable[[], B]) -> B:
    """Poison from each flag that the operation has. The others' conditions are never built."""
    if not op.flags:
        return alg.any()
    return alg.any(*[condition() for flag, condition in conditions.items() if flag in op.flags])


@lanewise("add", commutative=True)
def add(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    poison = _flagged(alg, op, nuw=lambda: alg.uadd_overflows(a, b), nsw=lambda: alg.sadd_overflows(a, b))
    return Outcome(alg.add(a, b), poison)


@lanewise("sub")
def sub(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    poison = _flagged(alg, op, nuw=lambda: alg.usub_overflows(a, b), nsw=lambda: alg.ssub_overflows(a, b))
    return Outcome(alg.sub(a, b), poison)


@lanewise("mul", commutative=True)
def mul(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    poison = _flagged(alg, op, nuw=lambda: alg.umul_overflows(a, b), nsw=lambda: alg.smul_overflows(a, b))
    return Outcome(alg.mul(a, b), poison)


def _poison_divides(alg: Algebra[T, B], op: Operation, a: Lane[T, B], b: Lane[T, B]) -> B:
    """Poison may be taken for any value: for zero, or for the least dividend over -1."""
    if op.name in ("udiv", "urem"):
        return b.poison
    return alg.any(b.poison, alg.all(a.poison, alg.equals(b.value, -1)))


@lanewise("udiv", traps=_poison_divides)
def udiv(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(alg.udiv(a, b), _flagged(alg, op, exact=lambda: alg.nonzero(alg.urem(a, b))), alg.equals(b, 0))


@lanewise("urem", traps=_poison_divides)
def urem(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(alg.urem(a, b), undefined=alg.equals(b, 0))


@lanewise("sdiv", traps=_poison_divides)
def sdiv(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    poison = _flagged(alg, op, exact=lambda: alg.nonzero(alg.srem(a, b)))
    return Outcome(alg.sdiv(a, b), poison, alg.any(alg.equals(b, 0), alg.sdiv_overflows(a, b)))


@lanewise("srem", traps=_poison_divides)
def srem(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(alg.srem(a, b), undefined=alg.any(alg.equals(b, 0), alg.sdiv_overflows(a, b)))


def _shifts_too_far(alg: Algebra[T, B], amount: T) -> B:
    return alg.ult(alg.like(amount, alg.bits(amount) - 1), amount)


@lanewise("shl")
def shl(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    value = alg.shl(a, b)
    lost = _flagged(alg, op, nuw=lambda: alg.ne(alg.lshr(value, b), a), nsw=lambda: alg.ne(alg.ashr(value, b), a))
    return Outcome(value, alg.any(_shifts_too_far(alg, b), lost))


@lanewise("lshr", "ashr")
def shift_right(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    value = alg.lshr(a, b) if op.name == "lshr" else alg.ashr(a, b)
    lost = _flagged(alg, op, exact=lambda: alg.ne(alg.shl(value, b), a))
    return Outcome(value, alg.any(_shifts_too_far(alg, b), lost))


@lanewise("and", commutative=True)
def and_(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(alg.and_(a, b))


@lanewise("or", commutative=True)
def or_(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(alg.or_(a, b), _flagged(alg, op, disjoint=lambda: alg.nonzero(alg.and_(a, b))))


@lanewise("xor", commutative=True)
def xor(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    return Outcome(alg.xor(a, b))


def compare(alg: Algebra[T, B], predicate: str, a: T, b: T) -> B:
    if predicate in ("eq", "ne"):
        return alg.eq(a, b) if predicate == "eq" else alg.ne(a, b)
    less = alg.ult if predicate[0] == "u" else alg.slt
    relation = predicate[1:]
    strict = less(a, b) if relation in ("lt", "ge") else less(b, a)
    return strict if relation in ("lt", "gt") else alg.not_(strict)


#: The predicate that gives the same answer with the operands exchanged, and the one that gives the opposite.
SWAPPED = {"eq": "eq", "ne": "ne"} | {
    sign + one: sign + other for sign in "us" for one, other in [("lt", "gt"), ("gt", "lt"), ("le", "ge"), ("ge", "le")]
}
NEGATED = {"eq": "ne", "ne": "eq"} | {
    sign + one: sign + other for sign in "us" for one, other in [("lt", "ge"), ("ge", "lt"), ("le", "gt"), ("gt", "le")]
}


@lanewise("icmp")
def icmp(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    poison = _flagged(alg, op, samesign=lambda: alg.negative(alg.xor(a, b)))
    return Outcome(alg.from_condition(compare(alg, op.predicate, a, b)), poison)


@lanewise("trunc")
def trunc(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    value, wide = alg.extract(a, 0, op.bits), alg.bits(a)
    poison = _flagged(
        alg, op, nuw=lambda: alg.ne(alg.zext(value, wide), a), nsw=lambda: alg.ne(alg.sext(value, wide), a)
    )
    return Outcome(value, poison)


@lanewise("zext")
def zext(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    return Outcome(alg.zext(a, op.bits), _flagged(alg, op, nneg=lambda: alg.negative(a)))


@lanewise("sext")
def sext(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    return Outcome(alg.sext(a, op.bits))


@lanewise("umin", "umax", "smin", "smax", commutative=True)
def extreme(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    predicate = op.name[0] + ("lt" if op.name.endswith("min") else "gt")
    return Outcome(alg.ite(compare(alg, predicate, a, b), a, b))


@lanewise("ucmp", "scmp")
def three_way(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    less, same, more = (alg.const(value, op.bits) for value in (-1, 0, 1))
    return Outcome(alg.ite(compare(alg, op.name[0] + "lt", a, b), less, alg.ite(alg.eq(a, b), same, more)))


@lanewise("abs")
def absolute(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    poison = _flagged(alg, op, edge_poison=lambda: alg.eq(a, alg.signed_min(a)))
    return Outcome(alg.ite(alg.negative(a), alg.neg(a), a), poison)


@lanewise("ctpop")
def ctpop(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    return Outcome(alg.popcount(a))


@lanewise("ctlz", "cttz")
def count_zeros(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    value = alg.leading_zeros(a) if op.name == "ctlz" else alg.trailing_zeros(a)
    return Outcome(value, _flagged(alg, op, edge_poison=lambda: alg.equals(a, 0)))


@lanewise("bswap", "bitreverse")
def reverse(alg: Algebra[T, B], op: Operation, a: T) -> Outcome[T, B]:
    return Outcome(alg.reverse(a, 8 if op.name == "bswap" else 1))


@lanewise("fshl", "fshr")
def funnel_shift(alg: Algebra[T, B], op: Operation, high: T, low: T, amount: T) -> Outcome[T, B]:
    width = alg.like(amount, op.bits)
    is_power_of_two = op.bits & (op.bits - 1) == 0
    shift = alg.and_(amount, alg.like(amount, op.bits - 1)) if is_power_of_two else alg.urem(amount, width)
    rest = alg.sub(width, shift)
    up, down, unshifted = (shift, rest, high) if op.name == "fshl" else (rest, shift, low)
    return Outcome(alg.ite(alg.equals(shift, 0), unshifted, alg.or_(alg.shl(high, up), alg.lshr(low, down))))


def _wrapping(alg: Algebra[T, B], name: str, a: T, b: T) -> tuple[T, B]:
    """For a name such as `sadd`: the wrapped result, and whether it overflowed."""
    return getattr(alg, name[1:])(a, b), getattr(alg, f"{name}_overflows")(a, b)


def _signed_limit(alg: Algebra[T, B], toward: T) -> T:
    """The least or the greatest value, whichever has the sign of `toward`."""
    least = alg.signed_min(toward)
    return alg.ite(alg.negative(toward), least, alg.invert(least))


@lanewise("uadd.sat", "sadd.sat", commutative=True)
@lanewise("usub.sat", "ssub.sat")
def saturating(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    value, overflows = _wrapping(alg, op.name[:4], a, b)
    limit = _signed_limit(alg, a) if op.name[0] == "s" else alg.like(a, -1 if op.name == "uadd.sat" else 0)
    return Outcome(alg.ite(overflows, limit, value))


@lanewise("ushl.sat", "sshl.sat")
def saturating_shift(alg: Algebra[T, B], op: Operation, a: T, b: T) -> Outcome[T, B]:
    value = alg.shl(a, b)
    signed = op.name[0] == "s"
    restored = alg.ashr(value, b) if signed else alg.lshr(value, b)
    limit = _signed_limit(alg, a) if signed else alg.like(a, -1)
    return Outcome(alg.ite(alg.eq(restored, a), value, limit), _shifts_too_far(alg, b))


@whole(*WITH_OVERFLOW)
def with_overflow(alg: Algebra[T, B], op: Operation, left: Lanes[T, B], right: Lanes[T, B]) -> Result[T, B]:
    values, overflow_bits = [], []
    for a, b in zip(left, right, strict=True):
        value, overflows = _wrapping(alg, op.name[:4], a.value, b.value)
        poison = alg.any(a.poison, b.poison)
        values.append(Lane(value, poison))
        overflow_bits.append(Lane(alg.from_condition(overflows), poison))
    return Result((*values, *overflow_bits), alg.false)
