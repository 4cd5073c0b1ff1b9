"""What the algebra of partly known integers calls known is so for every value of the unknown bits."""

import itertools
import random

import pytest

from burnish.ir.types import I1, IntType
from burnish.semantics.concrete import INTEGERS, Word
from burnish.semantics.known_bits import KNOWN_BITS, UNKNOWN, Bits
from burnish.semantics.operations import apply
from burnish.semantics.table import Lane, Operation

I4 = IntType(4)
NAMES = ["add", "sub", "mul", "udiv", "srem", "and", "or", "xor", "shl", "lshr", "ashr", "smax", "uadd.sat"]
OPERATIONS = [Operation(name, I4, (I4, I4), frozenset(["nsw", "disjoint"])) for name in NAMES]
OPERATIONS += [Operation("icmp", I1, (I4, I4), predicate=predicate) for predicate in ("eq", "ult", "sge")]


@pytest.mark.parametrize("op", OPERATIONS, ids=lambda op: op.predicate or op.name)
def test_known_bits_and_conditions_hold_for_every_filling(op):
    rng = random.Random(0)
    for _ in range(60):
        masks = [rng.getrandbits(4) & rng.getrandbits(4) for _ in range(2)]
        operands = [Bits(rng.getrandbits(4) & ~mask, mask, 4) for mask in masks]
        (claim,), claimed_undefined = apply(KNOWN_BITS, op, [(Lane(operand, False),) for operand in operands])
        fillings = [[value for value in range(16) if value & ~a.unknown == a.value] for a in operands]
        for values in itertools.product(*fillings):
            (lane,), undefined = apply(INTEGERS, op, [(Lane(Word(value, 4), False),) for value in values])
            assert lane.value.value & ~claim.value.unknown == claim.value.value
            assert claim.poison in (UNKNOWN, lane.poison) and claimed_undefined in (UNKNOWN, undefined)


def test_writing_a_bit_field_makes_its_bits_known():
    cleared = KNOWN_BITS.and_(Bits(0, 0xFF, 8), KNOWN_BITS.const(~7, 8))
    assert KNOWN_BITS.or_(cleared, KNOWN_BITS.const(5, 8)) == Bits(5, 0xF8, 8)
