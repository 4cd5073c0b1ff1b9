"""When the table says poison or undefined, against unbounded integers for every operand of three bits."""

import itertools
import math

import pytest

from burnish.ir.types import HALF, I1, IntType
from burnish.semantics.concrete import INTEGERS, Word
from burnish.semantics.operations import apply
from burnish.semantics.symbolic import Terms
from burnish.semantics.table import Lane, Operation
from burnish.smt.solver import Answer

I2, I3, I5 = IntType(2), IntType(3), IntType(5)
UNSIGNED, SIGNED = range(8), range(-4, 4)

#: Whether the result is defined and not poison, from the operands read as unsigned (a, b) and as signed (x, y).
BINARY = {
    "add nuw": lambda a, b, x, y: a + b in UNSIGNED,
    "add nsw": lambda a, b, x, y: x + y in SIGNED,
    "sub nuw": lambda a, b, x, y: a - b in UNSIGNED,
    "sub nsw": lambda a, b, x, y: x - y in SIGNED,
    "mul nuw": lambda a, b, x, y: a * b in UNSIGNED,
    "mul nsw": lambda a, b, x, y: x * y in SIGNED,
    "shl": lambda a, b, x, y: b < 3,
    "shl nuw": lambda a, b, x, y: b < 3 and a << b in UNSIGNED,
    "shl nsw": lambda a, b, x, y: b < 3 and x << b in SIGNED,
    "lshr exact": lambda a, b, x, y: b < 3 and a % 2**b == 0,
    "ashr exact": lambda a, b, x, y: b < 3 and x % 2**b == 0,
    "ushl.sat": lambda a, b, x, y: b < 3,
    "sshl.sat": lambda a, b, x, y: b < 3,
    "or disjoint": lambda a, b, x, y: a | b == a + b,
    "urem": lambda a, b, x, y: b != 0,
    "srem": lambda a, b, x, y: y != 0 and math.trunc(x / y) in SIGNED,
    "udiv exact": lambda a, b, x, y: b != 0 and a % b == 0,
    "sdiv exact": lambda a, b, x, y: y != 0 and x % y == 0 and x // y in SIGNED,
    "icmp samesign": lambda a, b, x, y: (x < 0) == (y < 0),
    "fshl": lambda *_: True,
}
UNARY = {
    "trunc nuw": lambda a, x: a < 4,
    "trunc nsw": lambda a, x: -2 <= x < 2,
    "zext nneg": lambda a, x: x >= 0,
    "uitofp nneg": lambda a, x: x >= 0,
    "abs edge_poison": lambda a, x: abs(x) in SIGNED,
    "ctlz edge_poison": lambda a, x: a != 0,
    "cttz edge_poison": lambda a, x: a != 0,
}
RESULTS = {"icmp": I1, "trunc": I2, "zext": I5, "uitofp": HALF}


@pytest.mark.parametrize("spelling", [*BINARY, *UNARY])
def test_flags_make_poison_exactly_where_the_true_result_is_lost(spelling):
    name, *flags = spelling.split()
    count, is_defined = (3 if name == "fshl" else 2, BINARY[spelling]) if spelling in BINARY else (1, UNARY[spelling])
    op = Operation(name, RESULTS.get(name, I3), (I3,) * count, frozenset(flags), "ult")
    alg, differences = Terms(), []
    for values in itertools.product(UNSIGNED, repeat=count):
        expected = is_defined(*values, *(Word(value, 3).signed for value in values))
        concrete = apply(INTEGERS, op, [(Lane(Word(value, 3), False),) for value in values])
        assert (concrete.undefined or concrete.lanes[0].poison) != expected, values
        symbolic = apply(alg, op, [(Lane(alg.const(value, 3), alg.false),) for value in values])
        fails = alg.any(symbolic.undefined, symbolic.lanes[0].poison)
        differences.append(fails if expected else alg.not_(fails))
    assert alg.solver().check(alg.any(*differences)) is Answer.UNSAT


@pytest.mark.parametrize(("name", "fitting"), [("fptoui", UNSIGNED), ("fptosi", SIGNED)])
def test_a_float_that_does_not_fit_converts_to_poison(name, fitting):
    for sign, magnitude in itertools.product((0, 1), range(0x3800, 0x4A00, 0x3F)):
        number = (1 + magnitude % 1024 / 1024) * 2.0 ** (magnitude // 1024 - 15) * (-1) ** sign
        (lane,) = apply(
            INTEGERS, Operation(name, I3, (HALF,)), [(Lane(Word(sign << 15 | magnitude, 16), False),)]
        ).lanes
        assert lane.poison == (int(number) not in fitting)
        assert lane.poison or lane.value.value == int(number) % 8


def test_select_blocks_the_poison_of_the_other_arm():
    op = Operation("select", I3, (I1, I3, I3))
    arms = [(Lane(Word(1, 3), False),), (Lane(Word(2, 3), True),)]
    poisons = [
        apply(INTEGERS, op, [(Lane(Word(bit, 1), poison),), *arms]).lanes[0].poison
        for bit, poison in [(1, False), (0, False), (1, True)]
    ]
    assert poisons == [False, True, True]


def test_dividing_by_poison_is_undefined():
    good, bad = (Lane(Word(1, 3), False),), (Lane(Word(1, 3), True),)
    op = Operation("udiv", I3, (I3, I3))
    assert apply(INTEGERS, op, [good, bad]).undefined
    assert not apply(INTEGERS, op, [bad, good]).undefined
