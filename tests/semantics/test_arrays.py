"""Arrays agree with the algebra of integers on every scalar operation of the table."""

import random

import numpy as np
import pytest

from burnish.rules.signatures import SIGNATURES
from burnish.semantics.arrays import ARRAYS, words
from burnish.semantics.concrete import INTEGERS
from burnish.semantics.expressions import ANY_VALUE, Evaluation, Input, build
from burnish.semantics.table import Lane
from tests.semantics.samples import sample_integer

COUNT = 24


def instructions(bits):
    for name, signature in SIGNATURES.items():
        operands = [
            Input(f"x{at}", 1 if kind == "1" else bits, ANY_VALUE) for at, kind in enumerate(signature.operands)
        ]
        result = {"trunc": bits // 2, "zext": 64, "sext": 64, "ucmp": 5, "scmp": 5}.get(name, bits)
        if result and (name != "bswap" or bits % 16 == 0) and not (name.endswith("ext") and bits == 64):
            for flags in [(), *([flag] for flag in signature.flags)]:
                yield build(name, *operands, bits=result, flags=flags)


def outcome(value, poison, undefined):
    return "undefined" if undefined else "poison" if poison else int(value)


@pytest.mark.parametrize("bits", [1, 5, 8, 16, 32, 48, 64])
def test_arrays_agree_with_integers(bits):
    generator = random.Random(bits)
    for node in instructions(bits):
        columns = {x: [sample_integer(generator, x.bits) for _ in range(COUNT)] for x in node.operands}
        lanes = {x: Lane(words(np.array(values, np.uint64), x.bits), ARRAYS.false) for x, values in columns.items()}
        bulk = Evaluation(ARRAYS, lanes)
        lane = bulk.of(node)
        parts = [np.broadcast_to(part, COUNT) for part in (lane.value.values, lane.poison, bulk.undefined)]
        for row in range(COUNT):
            given = {x: Lane(INTEGERS.const(values[row], x.bits), False) for x, values in columns.items()}
            single = Evaluation(INTEGERS, given)
            expected = outcome(single.of(node).value.value, single.of(node).poison, single.undefined)
            assert outcome(*(part[row] for part in parts)) == expected, (node, node.op.flags, given)
