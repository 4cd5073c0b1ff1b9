"""Decision diagrams against plain integers, on every input at a narrow width."""

import pytest

from burnish.errors import Unsupported
from burnish.semantics.bdd import BddAlgebra
from burnish.semantics.concrete import INTEGERS
from burnish.semantics.expressions import PREDICATES, WELL_DEFINED, Evaluation, Input, build
from burnish.semantics.table import Lane

WORD = Input("x", 8, WELL_DEFINED)
LOW, HIGH = build("trunc", WORD, bits=4), build("trunc", build("lshr", WORD, 4), bits=4)
BINARY = ["add", "sub", "mul", "udiv", "urem", "sdiv", "srem", "and", "or", "xor", "shl", "lshr", "ashr", *PREDICATES]
EXPRESSIONS = [build(name, LOW, HIGH) for name in [*BINARY, "sadd.sat", "smul.with.overflow"]]
EXPRESSIONS += [build(name, WORD) for name in ["ctpop", "ctlz", "cttz", "bitreverse", "abs"]]
EXPRESSIONS += [build("sext", LOW, bits=7), build("fshl", LOW, HIGH, LOW)]


@pytest.mark.parametrize("high_first", [True, False])
@pytest.mark.parametrize("expression", EXPRESSIONS, ids=lambda expression: expression.name)
def test_a_diagram_is_the_table_s_function(expression, high_first):
    alg = BddAlgebra(10**6)
    word = alg.input(8, high_first)
    lane = Evaluation(alg, {WORD: Lane(word, alg.false)}).of(expression)
    for value in range(256):
        plain = Evaluation(INTEGERS, {WORD: Lane(INTEGERS.const(value, 8), False)})
        expected = plain.of(expression)
        here = alg.equals(word, value)
        assert (alg.all(here, lane.poison) == here) == expected.poison
        if not expected.poison and not plain.undefined:
            assert alg.all(here, alg.equals(lane.value, expected.value.value)) == here


def test_multiplication_stops_at_the_limit():
    alg = BddAlgebra(5000)
    word = alg.input(32, True)
    with pytest.raises(Unsupported):
        alg.mul(word, word)
