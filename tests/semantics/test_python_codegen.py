"""Emitted Python source agrees with the algebra of integers on every operation of the table."""

import itertools
import random

import pytest

from burnish.ir.types import I1, IntType
from burnish.semantics.concrete import INTEGERS
from burnish.semantics.operations import apply
from burnish.semantics.python_codegen import HELPERS, PYTHON, render, variable
from burnish.semantics.table import Lane, Operation

BINARY = ["add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"]
BINARY += ["smin", "umax", "sadd.sat", "usub.sat", "sshl.sat"]
UNARY = ["abs", "ctpop", "ctlz", "cttz", "bitreverse"]
FLAGS = [frozenset(), frozenset(["nsw", "exact", "disjoint", "edge_poison"]), frozenset(["nuw", "nneg", "samesign"])]


def operations(bits):
    word, wide = IntType(bits), IntType(bits + 3)
    for flags in FLAGS:
        yield from (Operation(name, word, (word, word), flags) for name in BINARY)
        yield from (Operation(name, word, (word,), flags) for name in UNARY)
        yield from (Operation("icmp", I1, (word, word), flags, each) for each in ("eq", "ne", "ule", "slt", "sge"))
        yield from (Operation(name, wide, (word,), flags) for name in ("zext", "sext"))
        yield Operation("trunc", word, (wide,), flags)
    yield Operation("fshl", word, (word, word, word))
    yield Operation("select", word, (I1, word, word))


def outcome(value, poison, undefined):
    return "undefined" if undefined else "poison" if poison else value


def compiled(op, operands):
    result = apply(PYTHON, op, [(Lane(operand, PYTHON.false),) for operand in operands])
    statements, expressions = render([*result.lanes[0], result.undefined])
    scope = dict(HELPERS)
    exec(f"def run(x0=0, x1=0, x2=0): {'; '.join([*statements, 'return ' + ', '.join(expressions)])}", scope)
    return scope["run"]


@pytest.mark.parametrize("bits", [1, 3, 64])
def test_source_agrees_with_integers_whichever_operands_are_constant(bits):
    rng = random.Random(bits)
    for op in operations(bits):
        widths = [type.bits for type in op.operand_types]
        edges = [[0, 1, (1 << n) - 1, 1 << n - 1, (1 << n - 1) - 1, rng.getrandbits(n), n // 2] for n in widths]
        for is_constant in itertools.product([False, True], repeat=len(widths)):
            fixed = [rng.choice(values) for values in edges]
            run = compiled(
                op,
                [PYTHON.const(fixed[i], n) if is_constant[i] else variable(f"x{i}", n) for i, n in enumerate(widths)],
            )
            for values in itertools.product(*([fixed[i]] if is_constant[i] else edges[i] for i in range(len(widths)))):
                lanes = [(Lane(INTEGERS.const(value, n), False),) for value, n in zip(values, widths, strict=True)]
                (lane,), undefined = apply(INTEGERS, op, lanes)
                assert outcome(*run(*values)) == outcome(lane.value.value, lane.poison, undefined), (op, values)


def test_what_is_needed_twice_is_computed_once():
    a, b = variable("a", 8), variable("b", 8)
    rendered = render([PYTHON.add(a, b), PYTHON.uadd_overflows(a, b)])
    assert rendered == (["t0 = ((a + b) & 255)"], ["t0", "(t0 < a)"])
