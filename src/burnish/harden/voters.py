"""The arithmetic of votes. Each gives the chosen value, and the condition under which there is one."""

from collections.abc import Sequence
from dataclasses import dataclass

from burnish.harden.builder import Copies, RedundancyBuilder
from burnish.harden.policy import Voter
from burnish.ir.model import Instruction
from burnish.ir.types import (
    DOUBLE,
    I1,
    ArrayType,
    FloatType,
    IntType,
    PointerType,
    StructType,
    Type,
    VectorType,
    shaped_like,
)
from burnish.ir.values import FALSE, TRUE, Value, const_int, parse_float, splat


@dataclass(frozen=True)
class VoteResult:
    value: Value
    is_valid: Value = TRUE


def vote(out: RedundancyBuilder, voter: Voter, copies: Copies) -> VoteResult:
    """Addresses and truth values have no mean or median, and integers no mean: they go by majority."""
    lane = copies[0].type.scalar
    if voter is Voter.BITWISE:
        return VoteResult(bitwise_majority(out, copies))
    if voter is Voter.MEAN and isinstance(lane, FloatType):
        count = out.cast("uitofp", const_int(shaped_like(copies[0].type, IntType(8)), len(copies)), copies[0].type)
        return VoteResult(out.combine("fadd", [out.binary("fdiv", copy, count) for copy in copies]))
    if voter is Voter.MEDIAN and isinstance(lane, IntType | FloatType) and lane is not I1:
        return VoteResult(_median(out, copies))
    return _majority(out, copies)


def _majority(out: RedundancyBuilder, copies: Copies) -> VoteResult:
    """A majority's first member has at most `len - quorum` copies before it, and the rest of a quorum after it."""
    quorum = len(copies) // 2 + 1
    result = VoteResult(copies[0], FALSE)
    for index, candidate in enumerate(copies[: len(copies) - quorum + 1]):
        agreements = [_not(out, out.values_differ([(candidate, other)])) for other in copies[index + 1 :]]
        wins = _at_least(out, quorum - 1, agreements)
        result = VoteResult(out.select(wins, candidate, result.value), out.binary("or", wins, result.is_valid))
    return result


def bitwise_majority(out: RedundancyBuilder, copies: Copies) -> Value:
    type = copies[0].type
    if isinstance(type, StructType | ArrayType):
        whole = copies[0]
        for index, members in enumerate(out.members(copies)):
            member = bitwise_majority(out, members)
            whole = out.insert(Instruction("insertvalue", type, [whole, member], indices=(index,)))
        return whole
    bits = _at_least(out, len(copies) // 2 + 1, [out.bits(copy) for copy in copies])
    if bits.type is type:
        return bits
    return out.cast("inttoptr" if isinstance(type.scalar, PointerType) else "bitcast", bits, type)


def _at_least(out: RedundancyBuilder, count: int, values: Sequence[Value]) -> Value:
    """The bits that are set in at least `count` of the values. `seen[k]` holds those set in more than k so far."""
    seen: list[Value] = []
    for value in values:
        promoted = [value, *(out.binary("and", bits, value) for bits in seen[: count - 1])]
        seen = [out.binary("or", old, new) for old, new in zip(seen, promoted, strict=False)] + promoted[len(seen) :]
    return seen[count - 1]


def _median(out: RedundancyBuilder, copies: Copies) -> Value:
    """By sorting, with integers as signed and NaNs last."""
    ranked = list(copies)
    for end in range(len(ranked) - 1, len(ranked) // 2 - 1, -1):
        for at in range(end):
            left, right = ranked[at : at + 2]
            if isinstance(left.type.scalar, FloatType):
                swaps = out.binary("or", out.fcmp("ogt", left, right), out.fcmp("uno", left, left))
            else:
                swaps = out.icmp("sgt", left, right)
            ranked[at : at + 2] = out.select(swaps, right, left), out.select(swaps, left, right)
    return ranked[len(ranked) // 2]


def within(out: RedundancyBuilder, epsilon: float, copies: Copies) -> VoteResult:
    first = copies[0]
    if not isinstance(first.type.scalar, FloatType):
        return agreement(out, copies)
    limit = _float(out, first.type, epsilon)
    too_far = []
    for other in copies[1:]:
        distance = out.intrinsic("fabs", first.type, out.binary("fsub", first, other))
        is_far = out.binary("and", out.fcmp("ugt", distance, limit), out.fcmp("une", first, other))
        too_far.append(out.any_bit(is_far))
    return VoteResult(first, _not(out, out.combine("or", too_far)))


def agreement(out: RedundancyBuilder, copies: Copies) -> VoteResult:
    return VoteResult(copies[0], _not(out, out.values_differ([copies])))


def _float(out: RedundancyBuilder, type: Type, number: float) -> Value:
    wide = shaped_like(type, DOUBLE)
    lane = parse_float(DOUBLE, repr(float(number)))
    constant = splat(wide, lane) if isinstance(wide, VectorType) else lane
    assert isinstance(type.scalar, FloatType)
    if type is wide:
        return constant
    return out.cast("fptrunc" if type.scalar.bits < DOUBLE.bits else "fpext", constant, type)


def _not(out: RedundancyBuilder, condition: Value) -> Value:
    return out.binary("xor", condition, TRUE)
